"""Progress, the summary and `show`: on a terminal, and in a pipe."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pyarrow.parquet as pq
import pytest
from rich.cells import cell_len

from daskcluster.engine.progress import block_counter
from daskcluster.report.progress import Passes, Progress
from jobs.demo import messages
from tests.report.samples import HOSTILE, SPELT

STAGES = ["read", "start", "features", "cluster", "describe", "write", "quality", "publish"]
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:[349]\d|10\d)[;m]")
COMMAND = [sys.executable, "-m", "daskcluster"]


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLUMNS", "80")


def on_a_terminal(*words):
    """Run a command, which must succeed, and return all that it sent to its terminal."""
    screen, line = pty.openpty()
    sent = b""
    with subprocess.Popen([*COMMAND, *map(str, words)], stdout=line, stderr=line) as process:
        os.close(line)
        with open(screen, "rb", buffering=0) as reader, suppress(OSError):  # Linux's end of a pty.
            while chunk := reader.read(4096):
                sent += chunk
    assert process.returncode == 0, sent
    return sent.decode()


def test_a_pipe_gets_plain_lines_and_show_repeats_the_summary(command, inbox, tmp_path):
    status, stdout, stderr = command("text", inbox, "-k", 6, "-o", tmp_path / "out")
    assert status == 0
    assert re.findall(r"^(\w+): [\d.]+ s$", stderr, re.MULTILINE) == [*STAGES, "report"]
    assert stdout.startswith("900 rows in 6 clusters\n")
    assert not {"\x1b", "\r"} & set(stdout + stderr)
    assert command("show", tmp_path / "out") == (0, stdout, "")


def test_quiet_and_json_leave_only_the_summary(command, inbox, tmp_path):
    _, stdout, stderr = command("text", inbox, "-k", 6, "-o", tmp_path / "out", "--quiet", "--json")
    assert json.loads(stdout) == json.loads((tmp_path / "out/summary.json").read_text())
    assert stderr == ""


def test_json_logs_count_the_blocks_on_a_cluster(command, inbox, tmp_path, cluster, monkeypatch):
    monkeypatch.setattr("daskcluster.report.progress.SECONDS_BETWEEN_LINES", 0)
    where = "--scheduler", cluster.scheduler_address, "--block-size", "50kB"
    *_, stderr = command("text", inbox, "-k", 6, "-o", tmp_path / "o", *where, "--log-format=json")
    events = [json.loads(line) for line in stderr.splitlines()]
    assert [one["stage"] for one in events if one["event"] == "stage_finished"][:-1] == STAGES
    *_, last = (one for one in events if one["event"] == "progress" and one["stage"] == "write")
    assert last["blocks_done"] == last["blocks"] == len([*tmp_path.glob("o/labels/*")]) > 1
    assert last["seconds_left"] == 0


@pytest.mark.parametrize("k", ["6", "many"])
def test_a_refusal_is_a_json_line_too(command, tmp_path, k):
    words = "text", tmp_path / "absent", "-k", k, "-o", tmp_path / "out", "--log-format", "json"
    status, _, stderr = command(*words)
    assert (status, json.loads(stderr.splitlines()[-1])["level"]) == (2, "error")


def test_time_left_follows_the_pace_of_this_pass():
    passes = Passes(0, 0)
    passes.advance(2, 10, now=4)
    assert str(passes) == "pass 1, 2 of 10 blocks, about 16 s left in it"
    passes.advance(10, 10, now=20)
    passes.advance(1, 10, now=21)
    assert (passes.number, passes.seconds_left) == (2, 9)


def test_the_live_bar_shows_the_counts(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with Progress(False, "text") as progress, progress.stage("features"):
        block_counter.get()(3, 8)
        progress._bar.refresh()
    assert re.search("features .* pass 1, 3 of 8 blocks", ESCAPE.sub("", capsys.readouterr().err))


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_asked_not_to(inbox, tmp_path, monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    sent = on_a_terminal("text", inbox, "-k", 6, "-o", tmp_path / "out")
    assert "900 rows in 6 clusters" in sent
    assert bool(COLOUR.search(sent)) == (not no_color)


def test_a_terminal_gets_a_screen_of_clusters_and_a_pipe_all(results, command, monkeypatch):
    assert len(command("show", results("thousand").path)[1].splitlines()) > 1000
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "60")
    shown = ESCAPE.sub("", command("show", results("thousand").path)[1])
    assert "and 950 smaller" in shown
    assert max(map(cell_len, shown.splitlines())) <= 60


def test_a_narrow_terminal_drops_further_terms_whole(results, command, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "72")
    shown = ESCAPE.sub("", command("show", results("text").path)[1])
    for cluster in results("text").clusters:
        further = re.search(rf"{cluster['name']}  \((.*)\)\n", shown)[1].split(", ")
        assert len(further) < 4
        assert set(further) <= set(cluster["terms"])


@pytest.mark.parametrize("name", ["text", "reduced"])
def test_one_cluster_is_shown_with_its_rows(results, command, name):
    result = results(name)
    cluster, (status, stdout, _) = result.cluster(2), command("show", result.path, "--cluster", 2)
    assert (status, stdout.splitlines()[0]) == (0, f"Cluster 2: {cluster['name']}")
    for typical in cluster["typical"]:
        assert typical["text"] in stdout
        assert result.labels()["cluster"][typical["row"]].as_py() == 2
    assert json.loads(command("show", result.path, "--cluster", 2, "--json")[1]) == cluster
    status, _, stderr = command("show", result.path, "--cluster", 99)
    assert status == 2
    assert "no cluster 99" in stderr


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("chosen", r"\n4 .* chosen"),
        ("tree", r"Hierarchy +ward linkage, exact, over 400 rows"),
        ("drifted", r"New +6 \("),
        ("unplaced", r"Unplaced +2 of 2 rows, 100.0%: no known term"),
        ("plane", r"Agreement +ARI 1.000, NMI 1.000, against kind"),
    ],
)
def test_the_summary_says_what_applies(results, command, name, expected):
    assert re.search(expected, command("show", results(name).path)[1])


@pytest.mark.parametrize("name", ["hostile text", "hostile table"])
@pytest.mark.parametrize("terminal", ["0", "1"])
def test_hostile_text_cannot_steer_the_terminal(results, command, monkeypatch, name, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("COLUMNS", "400")
    path = results(name).path
    for words in (["show", path], ["show", path, "--cluster", 0], ["show", f"{path}{HOSTILE}"]):
        shown = re.sub(r"\x1b\[[\d;]*m", "", "".join(command(*words)[1:]))
        assert SPELT in shown or r"$\bad{$<b>\x1b[2J" in shown
        assert not {"\x1b", "\x9b", "\u202e"} & set(shown)


def test_a_terminal_without_unicode_gets_spelt_characters(results, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert r"\u5feb\u9012" in on_a_terminal("show", results("hostile text").path, "--cluster", 0)


def test_ctrl_c_is_not_lost_in_a_finaliser():
    code = """
import signal, time, weakref
from daskcluster import cli

@cli.commands.command()
def work():
    weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
    time.sleep(60)

cli.main()
"""
    stopped = subprocess.run([sys.executable, "-c", code, "work"], capture_output=True)
    assert (stopped.returncode, stopped.stderr) == (130, b"")


@pytest.mark.parametrize("where", ["local", "remote"])
def test_ctrl_c_stops_the_work_and_leaves_nothing(tmp_path, client, where):
    pq.write_table(messages(5000), tmp_path / "in.parquet")
    scheduler = client.scheduler.address if where == "remote" else where
    words = [*COMMAND, "text", tmp_path / "in.parquet", "-k", "6", "-o", tmp_path / "out"]
    words += ["--block-size", "2kB", "--scheduler", scheduler, "--workers", "1"]

    def keys():
        return set(client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks)))

    def tasks():
        return keys() - of_earlier_tests

    def wait_until(holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    of_earlier_tests = keys()
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        assert any(line.startswith("start") for line in process.stderr)
        wait_until(lambda: where == "local" or tasks())
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does: to local workers too.
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Traceback" not in stderr, stderr
    assert "cluster:" not in stderr
    wait_until(lambda: not tasks())
    assert [*tmp_path.iterdir()] == [tmp_path / "in.parquet"]


def test_ctrl_c_is_quiet_while_workers_start(inbox, tmp_path):
    words = [*COMMAND, "text", inbox, "-k", "6", "-o", tmp_path / "out", "--scheduler", "local"]
    with psutil.Popen(words, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        while not any(sum(child.cpu_times()[:2]) > 0.2 for child in process.children()):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert [*tmp_path.iterdir()] == [inbox]
