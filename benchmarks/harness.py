"""What every benchmark shares: the workloads, timing, and the table of results."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED = Path(__file__).parents[2] / "shared"
SCRATCH = Path(os.environ.get("BENCH_DIR", Path(tempfile.gettempdir()) / "bench"))
COMMAND = [str(Path(sys.executable).with_name("daskcluster"))]


@cache
def workloads():
    """Return the module of workload generators that is kept with the public data."""
    spec = importlib.util.spec_from_file_location("workloads", SHARED / "workloads.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def corpus(rows=400_000):
    """Return the folder of the stretched newsgroups corpus, writing it on first use."""
    folder = SCRATCH / ("corpus" if rows == 400_000 else f"corpus-{rows}")
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        workloads().corpus(unfinished, rows)
        unfinished.rename(folder)
    return folder


def timed(function, repeat=1):
    """Return the best wall time of `repeat` calls, and the last result."""
    seconds = []
    for _ in range(repeat):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


class Run(NamedTuple):
    seconds: float
    peak_bytes: int  # Of the process and its children together.
    own_peak_bytes: int
    stdout: str
    processes: int  # All that were ever seen, itself included.


def run(command):
    """Run a command to its end, start-up included, and watch its memory."""
    peak, own_peak, seen = 0, 0, set()
    with tempfile.TemporaryFile("w+") as stdout:
        start = time.perf_counter()
        process = psutil.Popen([str(word) for word in command], stdout=stdout)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                seen.update(member.pid for member in family)
                sizes = [member.memory_info().rss for member in family]
                peak, own_peak = max(peak, sum(sizes)), max(own_peak, sizes[0])
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.05)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        stdout.seek(0)
        return Run(seconds, peak, own_peak, stdout.read(), len(seen))


def report(what, figure, target=""):
    """Print one row of the results, as Markdown."""
    print(f"| {what} | {figure} | {target} |", flush=True)


def compare(what, ours, peer_name, peer, target="", note=""):
    """Print a peer's seconds as a ratio to ours."""
    figure = f"{peer / ours:.1f}x {peer_name} ({ours:.3g} s against {peer:.3g} s)"
    report(what, f"{figure}; {note}" if note else figure, target)
