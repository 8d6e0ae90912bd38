"""A scheduler, two workers, a client and an S3 server, each on its own host, over mutual TLS."""

import json
import shutil
import sys
from types import SimpleNamespace

import pandas as pd
import pyarrow.parquet as pq
import pytest
import trustme

from daskcluster import cluster_text
from jobs.demo import messages
from tests import s3_server
from tests.deploy.hosts import make_hosts
from tests.deploy.processes import QUIET, Processes, wait_until

JOB = ["daskcluster", "text", "-k", 6, "--block-size", "30kB", "--no-report", "--quiet"]
INPUT = "s3://tests/inbox.parquet"
UPLOAD = """
import s3fs
store = s3fs.S3FileSystem()
store.mkdir("tests")
store.put_file("inbox.parquet", "tests/inbox.parquet")
"""
DOWNLOAD = "import s3fs; s3fs.S3FileSystem().get('tests/out', 'out', recursive=True)"
TASKS_BY_WORKER = """
import daskcluster.engine.tls, distributed, json, sys
daskcluster.engine.tls.dask_setup()
with distributed.Client(sys.argv[1]) as client:
    client.wait_for_workers(2)
    print(json.dumps(client.run(lambda dask_worker: dask_worker.state.executed_count)))
"""
# Dask speaks first, to whomever it accepts.
GREETED = """
import socket, ssl, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname = False
context.load_verify_locations("authority.pem")
if sys.argv[2:]:
    context.load_cert_chain(sys.argv[2])
with context.wrap_socket(socket.create_connection((sys.argv[1], 8786))) as connection:
    try:
        print(bool(connection.recv(1)))
    except OSError:
        print(False)
"""


def certificate(folder, authority, role, name=None):
    """Return the variables that give `role` a certificate."""
    path = folder / f"{name or role}.pem"
    authority.issue_cert(f"{role}.test").private_key_and_cert_chain_pem.write_to_path(path)
    return {
        "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": str(folder / "authority.pem"),
        f"DASK_DISTRIBUTED__COMM__TLS__{role.upper()}__CERT": str(path),
        f"DASK_DISTRIBUTED__COMM__TLS__{role.upper()}__KEY": str(path),
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (`weed`) is not on PATH: install seaweedfs from conda-forge")
    folder, authority = tmp_path_factory.mktemp("site"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    tls = {role: certificate(folder, authority, role) for role in ("scheduler", "worker", "client")}
    ports = s3_server.free_ports("127.0.0.1")
    with Processes(folder) as processes:
        hosts = make_hosts(processes, ["storage", "scheduler", "worker-1", "worker-2", "client"])

        def start(host, words, env=None):
            return processes.start([*hosts[host].enter, *words], env)

        def on_client(words, env=tls["client"]):
            return processes.run([*hosts["client"].enter, *words], keys | env)

        store, own = hosts["storage"].address, hosts["scheduler"].address
        keys = s3_server.environment_for(f"http://{store}:{ports['-s3.port']}")
        (folder / "s3").mkdir()
        server = start("storage", s3_server.server_command(folder / "s3", ports, store))
        address = f"tls://{own}:8786"
        shared = [*QUIET, "--preload", "daskcluster.engine.tls"]
        start("scheduler", ["dask", "scheduler", "--host", address, *shared], tls["scheduler"])
        for name in ("worker-1", "worker-2"):
            words = ["dask", "worker", address, "--host", hosts[name].address, "--nthreads", 1]
            start(name, [*words, "--no-nanny", *shared], keys | tls["worker"])
        sockets = [*hosts["storage"].enter, "ss", "-Hltn", f"sport = {ports['-s3.port']}"]
        wait_until(lambda: server.poll() is not None or processes.run(sockets)[1])
        pq.write_table(messages(), folder / "inbox.parquet")
        assert on_client([sys.executable, "-c", UPLOAD]) == (0, "")
        assert on_client([sys.executable, "-c", TASKS_BY_WORKER, address])[0] == 0
        yield SimpleNamespace(
            folder=folder,
            hosts=hosts,
            address=address,
            start=start,
            on_client=on_client,
            logs=processes.logs,
        )
    s3_server.remove_sockets(ports)


def test_a_job_on_s3_gives_the_labels_of_a_run_on_threads(site, tmp_path):
    login = f"s3://{s3_server.ACCESS_KEY}:{s3_server.SECRET_KEY}@"  # Allowed, since this is TLS.
    words = [*JOB, INPUT, "-o", f"{login}tests/out", "--scheduler", site.address]
    status, printed = site.on_client(words)
    assert status == 0, printed
    _, printed = site.on_client([sys.executable, "-c", TASKS_BY_WORKER + DOWNLOAD, site.address])
    tasks = {worker.rpartition(":")[0]: count for worker, count in json.loads(printed).items()}
    assert set(tasks) == {f"tls://{site.hosts[name].address}" for name in ("worker-1", "worker-2")}
    assert all(tasks.values())
    cluster_text(site.folder / "inbox.parquet", tmp_path / "out", 6, block_size="30kB")
    there, here = (pd.read_parquet(folder / "out/labels") for folder in (site.folder, tmp_path))
    pd.testing.assert_frame_equal(there, here)
    assert s3_server.SECRET_KEY not in site.logs() + (site.folder / "out/summary.json").read_text()


def test_the_scheduler_refuses_a_client_with_no_certificate(site):
    words = [sys.executable, "-c", GREETED, site.hosts["scheduler"].address]
    assert site.on_client([*words, "client.pem"]) == (0, "True\n")
    assert site.on_client(words) == (0, "False\n")


def test_a_certificate_of_another_authority_ends_in_one_message(site):
    stranger = certificate(site.folder, trustme.CA(), "client", "stranger")
    words = [*JOB, "inbox.parquet", "-o", "refused", "--scheduler", site.address]
    status, printed = site.on_client(words, stranger)
    assert status == 1
    assert "it refused this client" in " ".join(printed.split())
    assert "Traceback" not in printed


def test_credentials_in_a_url_never_cross_a_plain_connection(site):
    own = site.hosts["scheduler"].address
    site.start("scheduler", ["dask", "scheduler", "--host", own, "--port", 9786, *QUIET])
    source = INPUT.replace("//", f"//{s3_server.ACCESS_KEY}:{s3_server.SECRET_KEY}@")
    words = [*JOB, source, "-o", "plain", "--scheduler", f"tcp://{own}:9786"]
    status, printed = site.on_client(words, {})
    assert (status, "unencrypted" in printed) == (2, True), printed
    assert s3_server.SECRET_KEY not in site.logs()
