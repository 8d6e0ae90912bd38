"""Hosts that are network namespaces on one switch, with no route to anywhere else."""

import os
import shutil
import subprocess

import pytest

from tests.deploy.processes import wait_until


class Host:
    """Its namespace has no name, so it goes when its processes do."""

    def __init__(self, processes, address):
        self.address = address
        self.pid = processes.start(["unshare", "--net", "sleep", "3600"]).pid
        wait_until(lambda: _namespace(self.pid) != _namespace(os.getpid()))
        self.enter = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def ip(self, *commands):
        lines = "\n".join(commands)
        subprocess.run([*self.enter, "ip", "-batch", "-"], input=lines, text=True, check=True)


def _namespace(pid):
    return os.readlink(f"/proc/{pid}/ns/net")


def make_hosts(processes, names):
    """Return a host for each name, or skip the test."""
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("network namespaces need iproute2 and util-linux")
    trial = "ip link add one type bridge && ip link add two type veth"
    if processes.run(["unshare", "--net", "sh", "-c", trial])[0]:
        pytest.skip("this user may not make network namespaces with a bridge and veth links")
    switch = Host(processes, None)
    switch.ip("link add switch type bridge", "link set switch up")
    hosts = {}
    for number, name in enumerate(names, 1):
        host = hosts[name] = Host(processes, f"192.0.2.{number}")
        switch.ip(
            f"link add port{number} type veth peer name eth0 netns {host.pid}",
            f"link set port{number} master switch up",
        )
        host.ip("link set lo up", f"address add {host.address}/24 dev eth0", "link set eth0 up")
    return hosts
