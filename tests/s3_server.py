"""A real S3 server on 127.0.0.1: SeaweedFS.

Import the fixtures `s3_server` and `s3_bucket` into a test module or a conftest.py.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import pytest

ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-key"

_START_SECONDS = 90
_PORTS = [
    f"-{service}.port{kind}"
    for service in ("master", "volume", "filer", "s3")
    for kind in ("", ".grpc")
]


def environment_for(endpoint):
    """Return the variables that send an S3 client to `endpoint` and nowhere else."""
    return {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def free_ports(host):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((host, 0))) for _ in _PORTS]
        return {flag: s.getsockname()[1] for flag, s in zip(_PORTS, listeners, strict=True)}


def server_command(folder, ports, host="127.0.0.1"):
    """Write the server's accounts into `folder`, and return the command that starts it."""
    account = {
        "name": "tests",
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "accounts.json").write_text(json.dumps({"identities": [account]}))
    return [
        "weed",
        f"-logdir={folder}",
        "server",
        f"-dir={folder}",
        f"-ip={host}",
        f"-ip.bind={host}",
        "-master.telemetry=false",
        "-master.peers=none",
        "-master.electionTimeout=500ms",
        "-master.heartbeatInterval=100ms",
        "-master.resumeState=false",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=100",
        "-s3",
        f"-s3.config={folder / 'accounts.json'}",
        "-s3.port.iceberg=0",
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]


@contextmanager
def running_server(folder):
    """Yield the client environment of a server whose bucket `tests` takes writes."""
    import s3fs

    ports = free_ports("127.0.0.1")
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    with open(folder / "server.log", "wb") as log:
        server = subprocess.Popen(server_command(folder, ports), cwd=folder, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(ports["-s3.port"]):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"SeaweedFS did not start: see {folder / 'server.log'}")
            time.sleep(0.1)
        store = s3fs.S3FileSystem(
            key=ACCESS_KEY, secret=SECRET_KEY, endpoint_url=endpoint, skip_instance_cache=True
        )
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment_for(endpoint).items():
                patch.setenv(name, value)
            store.mkdir("tests")
            store.pipe_file("tests/ready", b"ready")
        yield environment_for(endpoint)
    finally:
        server.kill()
        server.wait()
        remove_sockets(ports)


def remove_sockets(ports):
    """Remove what a killed server left in /tmp."""
    for port in ports.values():
        for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            leftover.unlink()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """The environment variables that reach a running server. Give them to workers too."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (`weed`) is not on PATH: install seaweedfs from conda-forge")
    pytest.importorskip("s3fs")
    with running_server(tmp_path_factory.mktemp("s3")) as environment:
        yield environment


@pytest.fixture
def s3_bucket(s3_server, monkeypatch):
    """The URL of an empty prefix, with this process and its new children set up to reach it."""
    import s3fs

    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()  # A cached client keeps its old endpoint.
    return f"s3://tests/{uuid4().hex}"
