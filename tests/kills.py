"""Kills jobs at random moments, spread from start to end, and checks what they leave."""

import json
import random
import subprocess
import sys
import time

import fsspec
import pyarrow.parquet as pq

from daskcluster.io.latest import find_result
from jobs.demo import messages

ROWS_PER_FILE = 500


def start(*words):
    command = [sys.executable, "-m", "daskcluster", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(*words):
    """Run a command, which must succeed, and return its summary."""
    process = start(*words, "--json")
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return json.loads(stdout)


def killed(words, delay):
    """Kill a command `delay` seconds after its first line of progress."""
    with start(*words) as process:
        process.stderr.readline()
        time.sleep(delay)
        process.kill()


def working_seconds(words):
    """Time a command from its first line of progress until it prints its result."""
    with start(*words) as process:
        process.stderr.readline()
        begun = time.monotonic()
        process.stdout.readline()
        seconds = time.monotonic() - begun
        _, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return seconds


def add_file(folder, number):
    table = messages(ROWS_PER_FILE, seed=number)
    ids = range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE)
    folder.mkdir(exist_ok=True)
    pq.write_table(table.set_column(0, "id", [list(ids)]), folder / f"{number}.parquet")


def labelled_ids(out):
    store, path = fsspec.core.url_to_fs(f"{out}/labels", use_listings_cache=False)
    if not store.find(path):
        return []
    return pq.read_table(path, filesystem=store, columns=["id"])["id"].to_pylist()


def kill_runs(folder, root, kills):
    """Kill `run` and run it again. Return how many kills came before the result was finished."""
    for number in range(4):
        add_file(folder / "in", number)
    remote, rng, cut_short = "://" in root, random.Random(0), 0
    job = folder / "job.toml"
    job.write_text('command = "text"\ninput = "in"\nk = 6\noverwrite = true\nblock_size = "40kB"')
    seconds = working_seconds(["run", job, "--set", f"output={root}/out"])
    for kill in range(kills):
        out = f"{root}/out-{kill}" if remote else f"{root}/out"  # S3 results are never replaced.
        words = ["run", job, "--set", f"output={out}", "--set", f"seed={kill + 1}"]
        killed(words, seconds * (kill + rng.random()) / kills * bool(kill))
        finished = find_result(out)
        assert finished or remote
        if finished:
            assert labelled_ids(out) == list(range(4 * ROWS_PER_FILE))
            with fsspec.open(f"{out}/summary.json") as summary:
                cut_short += json.load(summary)["settings"]["seed"] != kill + 1
        else:
            cut_short += 1
        if not (finished and remote):
            assert finish(*words)["rows"] == len(labelled_ids(out)) == 4 * ROWS_PER_FILE
    return cut_short


def kill_appends(folder, root, kills):
    """Kill `assign --append` as files arrive. Return how many kills left files to label."""
    add_file(folder / "arrivals", 0)
    finish("text", folder / "arrivals", "-k", 6, "-o", folder / "model")
    out, rng, cut_short = f"{root}/appended", random.Random(0), 0
    words = ["assign", folder / "arrivals", "--model", folder / "model", "-o", out, "--append"]
    seconds = working_seconds(words)
    for kill in range(kills):
        add_file(folder / "arrivals", 2 * kill + 1)
        add_file(folder / "arrivals", 2 * kill + 2)
        killed(words, seconds * (kill + rng.random()) / kills * bool(kill))
        ids, expected = labelled_ids(out), list(range((2 * kill + 3) * ROWS_PER_FILE))
        assert len(set(ids)) == len(ids)
        assert len(ids) % ROWS_PER_FILE == 0
        cut_short += len(ids) < len(expected)
        assert finish(*words)["appended"]["total_rows"] == len(expected)
        assert sorted(labelled_ids(out)) == expected
    return cut_short
