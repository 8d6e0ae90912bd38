"""A cluster that cannot run a job is refused before the work."""

import os
import shutil
import sys
from importlib.metadata import version

import dask.array as da
import numpy as np
import pytest
from distributed import Client

from daskcluster import StandardScaler, cluster_text
from daskcluster.errors import InputError, RunError
from tests.deploy.processes import QUIET, ROOT, free_port, listeners, small_cluster, wait_until

HIDDEN = """
import sys
class Hider:
    def find_spec(name, path=None, target=None):
        if name == "daskcluster":
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
sys.meta_path.insert(0, Hider)
"""


@pytest.fixture
def shared():
    with small_cluster(1) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def join(shared, processes):
    """Adds a worker process beside the sound one, and returns its address."""

    def start(*flags, before=(), env=None):
        known, scheduler = set(shared.nthreads()), shared.scheduler.address
        words = ["dask", "worker", scheduler, "--host", "127.0.0.1", "--no-nanny", *QUIET]
        processes.start([*before, *words, *flags], env)
        shared.wait_for_workers(len(known) + 1, timeout=300)
        return (set(shared.nthreads()) - known).pop()

    return start


@pytest.fixture
def mounting(processes):
    """Returns the words that run a command with mounts of its own."""
    if not shutil.which("unshare") or processes.run(["unshare", "--mount", "true"])[0]:
        pytest.skip("this user may not make mount namespaces")
    return lambda script: ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def test_a_worker_with_another_version_of_a_library(join, inbox, tmp_path):
    record = tmp_path / "site/scipy-0.1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: scipy\nVersion: 0.1\n")
    worker = join(env={"PYTHONPATH": str(record.parent)})
    expected = f"on worker {worker}: scipy is 0.1 there and {version('scipy')} here. Install"
    with pytest.raises(RunError, match=expected):
        cluster_text(inbox, tmp_path / "out", 3, dry_run=True)
    with pytest.raises(RunError, match=expected):
        StandardScaler().fit(da.ones((4, 2), chunks=2))


def test_a_worker_with_another_checkout_or_none(shared, join, inbox, tmp_path):
    copy = tmp_path / "other/daskcluster"
    shutil.copytree(ROOT / "daskcluster", copy, ignore=shutil.ignore_patterns("__pycache__"))
    with open(copy / "cli.py", "a") as file:
        file.write("# Changed.\n")
    worker = join(env={"PYTHONPATH": str(copy.parent)})
    with pytest.raises(RunError, match=rf"{worker}: daskcluster is build \w+ there and build"):
        cluster_text(inbox, tmp_path / "out", 3)
    shared.retire_workers([worker])
    worker = join("--preload", HIDDEN)
    with pytest.raises(RunError, match=f"{worker}: daskcluster is missing there"):
        cluster_text(inbox, tmp_path / "out", 3)


def test_a_scheduler_without_the_package(processes, inbox, tmp_path):
    port = free_port()
    words = ["dask", "scheduler", "--host", "127.0.0.1", "--port", port, *QUIET]
    scheduler = processes.start([*words, "--preload", HIDDEN])
    wait_until(lambda: port in {own.port for own in listeners(scheduler.pid)})
    with pytest.raises(RunError, match="on the scheduler: daskcluster is missing there"):
        cluster_text(inbox, tmp_path / "out", 3, scheduler=f"tcp://127.0.0.1:{port}")


def test_a_worker_that_cannot_reach_the_files(join, mounting, inbox, tmp_path):
    private, frozen = tmp_path / "private", tmp_path / "frozen"
    (private / "results").mkdir(parents=True)
    frozen.mkdir()
    shutil.copy(inbox, private)
    script = f"mount -t tmpfs none {private}; mount --bind -o ro {frozen} {frozen}"
    worker = join(before=mounting(script))
    for source, out, expected in [
        (private / inbox.name, tmp_path / "out", f"Cannot read {private / inbox.name}"),
        (inbox, private / "results/out", f"Cannot write {private}/results/out"),
        (inbox, frozen / "out", f"Cannot write {frozen}"),
    ]:
        for dry_run in (True, False):
            with pytest.raises(InputError, match=f"^1 of 2 workers .* On {worker}: {expected}"):
                cluster_text(source, out, 3, dry_run=dry_run)
    assert os.listdir(private / "results") == os.listdir(frozen) == []


def test_a_worker_with_a_read_only_install_and_home(shared, join, mounting, tmp_path):
    (home := tmp_path / "home").mkdir()
    script = "; ".join(f"mount --rbind -o ro {path} {path}" for path in (sys.prefix, ROOT, home))
    homely = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    sound = list(shared.nthreads())
    worker = join(before=mounting(script), env=homely)
    shared.retire_workers(sound)
    rows = np.random.default_rng(0).normal(size=(100, 3))
    scaler = StandardScaler().fit(da.from_array(rows, chunks=(50, 3)))
    np.testing.assert_allclose(scaler.var_, rows.var(axis=0))

    def cache_paths():
        module = sys.modules["daskcluster.kernels.moments"]
        kernels = [each for each in vars(module).values() if getattr(each, "signatures", None)]
        return {kernel.stats.cache_path for kernel in kernels}

    assert shared.run(cache_paths) == {worker: {None}}  # It compiled them, with nowhere to save.
