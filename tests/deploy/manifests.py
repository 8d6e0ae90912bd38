"""Reads the files in deploy/."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from tests.deploy.processes import ROOT

DEPLOY = ROOT / "deploy"
MANUAL = (ROOT / "docs/deployment.md").read_text()


def program(name):
    return shutil.which(name) or pytest.skip(f"`{name}` is not on PATH: .ci/run installs it")


def compose_config(path=DEPLOY / "compose.yaml"):
    """Return the services as Compose understands them. This needs no Docker engine."""
    words = [program("docker-compose"), "-f", path, "--profile", "job", "config", "--format=json"]
    env = {"PATH": os.environ["PATH"], "DATA": "/srv/data", "RESULTS": "/srv/results"}
    env["TLS_DIRECTORY"] = "/srv/tls"
    printed = subprocess.run(words, env=env, capture_output=True, check=True).stdout
    return json.loads(printed)["services"]


def kubernetes(name):
    return list(yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text()))


def pods_of(job):
    cluster = job["spec"]["cluster"]["spec"]
    parts = {"scheduler": cluster["scheduler"], "worker": cluster["worker"]}
    return {name: part["spec"] for name, part in (parts | {"job": job["spec"]["job"]}).items()}
