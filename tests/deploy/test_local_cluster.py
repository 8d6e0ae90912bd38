"""The cluster of `--scheduler local`: who can join it, and how its workers start and stop."""

import os
import socket
import ssl
import sys
import time

import dask
import psutil
import pytest
from distributed import Security
from distributed.comm import get_address_host_port

from daskcluster.engine.connect import connected, is_encrypted
from daskcluster.engine.scheduler import ALLOCATOR, local_cluster, open_scheduler
from daskcluster.errors import RunError
from tests.deploy.processes import PATIENCE as TIMEOUT_SECONDS
from tests.deploy.processes import listeners, wait_until

UNGUARDED_SCRIPT = """
import sys
import daskcluster

print("script body")
result = daskcluster.cluster_text(sys.argv[1], "out", 6, memory_limit="1GB", workers=1, quiet=True)
print(len(result.labels()))
"""
BUSY_CLUSTER = """
import time
from daskcluster.engine.scheduler import open_scheduler

with open_scheduler("local", 1, 10**9, 0) as client:
    future = client.submit(time.sleep, 600)
    print(*client.run(lambda dask_worker: dask_worker.local_directory).values(), flush=True)
    future.result()
"""


@pytest.fixture(scope="module")
def local_client():
    with open_scheduler("local", 1, 10**9, 0) as client:
        yield client


def receives_handshake(address, context):
    """Dask sends its handshake first, to any peer that it accepts."""
    with socket.create_connection(get_address_host_port(address), TIMEOUT_SECONDS) as connection:
        try:
            with context.wrap_socket(connection) as stream:
                return bool(stream.recv(1))
        except ssl.SSLError, ConnectionError:
            return False


def test_scheduler_and_workers_accept_only_the_key_of_their_run(local_client):
    without_key = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    other_key = Security.temporary().get_connection_args("client")["ssl_context"]
    for context in (without_key, other_key):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    contexts = [local_client.connection_args["ssl_context"], without_key, other_key]
    for address in (local_client.scheduler.address, *local_client.nthreads()):
        assert address.startswith("tls://127.0.0.1:")
        assert [receives_handshake(address, one) for one in contexts] == [True, False, False]


def test_a_worker_has_one_port_and_no_key_in_its_arguments_or_environment(local_client):
    ((address, pid),) = local_client.run(os.getpid).items()
    assert listeners(pid) == {get_address_host_port(address)}
    process = psutil.Process(pid)
    assert "PRIVATE KEY" not in str([process.cmdline(), process.environ()])


def test_a_worker_starts_with_the_allocator_variables_and_the_import_path(local_client):
    environment, import_path = local_client.submit(lambda: (dict(os.environ), sys.path)).result()
    for name, value in (ALLOCATOR | {"OPENBLAS_NUM_THREADS": 1}).items():
        assert environment[name] == os.environ.get(name, str(value))
    assert os.path.dirname(os.path.dirname(pytest.__file__)) in import_path


def test_a_worker_above_its_memory_limit_is_restarted():
    def allocate_and_sleep():
        retained = b"x" * 300 * 10**6
        time.sleep(TIMEOUT_SECONDS)
        return len(retained)

    with (
        dask.config.set({"distributed.comm.require-encryption": True}),  # It needs no key files.
        local_cluster(1, 300 * 10**6) as cluster,
        connected(cluster) as client,
    ):
        (first_address,) = client.nthreads()
        future = client.submit(allocate_and_sleep)
        wait_until(lambda: first_address not in cluster.scheduler.workers)
        future.cancel()
        assert client.submit(abs, -1).result(TIMEOUT_SECONDS) == 1
        (pid,) = client.run(os.getpid).values()
    assert not psutil.pid_exists(pid)


def test_a_worker_that_cannot_start_is_an_error(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(RunError, match="exited with status 1 during start-up"), local_cluster(2):
        pass


def test_workers_exit_and_remove_their_spill_directory_when_the_client_is_killed(processes):
    client = processes.start([sys.executable, "-c", BUSY_CLUSTER])
    wait_until(lambda: client.log.read_text().endswith("\n"))
    spill_directory = client.log.read_text().strip()
    assert os.path.isdir(spill_directory)
    (worker,) = psutil.Process(client.pid).children()
    client.kill()

    def has_exited():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_exited)
    assert not os.path.exists(spill_directory)


def test_a_script_without_a_main_guard_runs_once(processes, inbox):
    script = processes.folder / "script.py"
    script.write_text(UNGUARDED_SCRIPT)
    assert processes.run([sys.executable, script, inbox]) == (0, "script body\n900\n")


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [("tls", True), ("wss", True), ("gateway", True), ("tcp", False), ("ws", False)],
)
def test_encrypted_schemes(scheme, expected):
    assert is_encrypted(f"{scheme}://127.0.0.1:8786") is expected
