"""Runs the commands that the files in deploy/ contain, with local hosts, ports and paths."""

import datetime
import json
import os
import re
import shutil
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import fsspec
import pandas as pd
import pytest

from tests.deploy.manifests import DEPLOY, MANUAL, compose_config, kubernetes, pods_of, program
from tests.deploy.processes import PATH, PATIENCE, ROOT, corpus_in, free_port, listeners

# Stand-ins for SLURM, which run a job's script here and now.
SBATCH = '#!/bin/sh\ncp "$1" job.sh\nbash job.sh >job.log 2>&1 &\necho "Submitted batch job $!"\n'
SCANCEL = '#!/bin/sh\necho "$1" >cancelled\n'  # The worker ends with its scheduler.

AIRFLOW_OUTCOMES = """
import datetime, json, os, runpy, sys, types
module = runpy.run_path(sys.argv[1])
tasks = module["daskcluster_nightly"]().task_dict
assert tasks["fit"].downstream_task_ids == {"label"} and tasks["fit"].retries
run = types.SimpleNamespace(logical_date=None, run_after=datetime.datetime(2030, 1, 31))
outcomes = []
for os.environ["STATUS"] in sys.argv[2:]:
    try:
        outcomes.append(tasks["fit"].python_callable(*tasks["fit"].op_args, dag_run=run))
    except Exception as error:
        outcomes.append(type(error).__name__)
print(json.dumps(outcomes))
"""


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "results").mkdir()
    return {"DATA": str(corpus_in(tmp_path / "data")), "RESULTS": str(tmp_path / "results")}


@pytest.fixture
def tls_directory(processes, tmp_path):
    """The key and certificate that the manual's commands make."""
    (commands,) = re.findall(r"^mkdir .*dask-tls\nopenssl .*", MANUAL, re.MULTILINE)
    program("openssl")
    assert processes.run(["sh", "-ec", commands], {"HOME": str(tmp_path)})[0] == 0
    return tmp_path / "dask-tls"


def localised(text, replacements):
    replacements = {"/opt/daskcluster": ROOT, **replacements}
    pattern = "|".join(map(re.escape, replacements))
    return re.sub(pattern, lambda found: str(replacements[found[0]]), text)


def launch(processes, members, replacements):
    """Start each (words, variables), and wait for the last: the job."""
    for words, env in members:
        words = [localised(word, replacements) for word in words]
        # Without either flag, Dask listens on every interface.
        assert words[0] != "dask" or re.search("--host.127.0.0.1|--interface lo", " ".join(words))
        job = processes.start(words, {key: localised(env[key], replacements) for key in env})
    assert job.wait(PATIENCE) == 0, processes.logs()
    assert "Receive client connection" in processes.logs()
    assert set(re.findall(r"(\w+)://127\.0\.0\.1", processes.logs())) - {"http"} == {"tls"}
    assert {own.ip for each in processes.started for own in listeners(each.pid)} == {"127.0.0.1"}


def assert_published(results):
    store, path = fsspec.url_to_fs(results, use_listings_cache=False)
    (marker,) = store.glob(f"{path}/topics/*/_SUCCESS")
    labels = pd.read_parquet(marker.replace("_SUCCESS", "labels"), filesystem=store)
    assert (len(labels), labels["cluster"].nunique()) == (900, 6)


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def test_compose(processes, folders, tls_directory):
    services = compose_config()
    members = [services[name] for name in ("scheduler", "worker", "job")]
    members[0]["command"][members[0]["command"].index("--host") + 1] = "127.0.0.1"
    here = {"//scheduler": "//127.0.0.1", "eth0": "lo", "8786": free_port()}
    here |= {"/data": folders["DATA"], "/results": folders["RESULTS"]}
    here["/etc/dask-tls"] = tls_directory
    launch(processes, [(own["command"], own.get("environment", {})) for own in members], here)
    assert_published(folders["RESULTS"])


def test_kubernetes(processes, folders, tls_directory, s3_server, s3_bucket):
    fsspec.filesystem("s3").put(folders["DATA"], f"{s3_bucket}/data", recursive=True)
    pods, members = pods_of(*kubernetes("daskjob.yaml")), []
    for name, pod in pods.items():
        (container,) = pod["containers"]
        env = {each["name"]: each["value"] for each in container.get("env", []) if "value" in each}
        env |= s3_server if "envFrom" in container else {}
        env |= {} if name == "scheduler" else {"DASK_SCHEDULER_ADDRESS": "tcp://127.0.0.1:8786"}
        members.append((container["args"], env))
    here = {"$(POD_IP)": "127.0.0.1", "$(DASK_WORKER_NAME)": "one", "s3://your-bucket": s3_bucket}
    here |= {"8786": free_port(), "8787": free_port()}
    here |= {"topics-scheduler": "127.0.0.1", "/etc/dask-tls": tls_directory}
    launch(processes, members, here)
    assert_published(f"{s3_bucket}/results")
    probe = pods["scheduler"]["containers"][0]["readinessProbe"]["httpGet"]["path"]
    opener, server_url = build_opener(ProxyHandler({})), f"http://127.0.0.1:{here['8787']}"
    with opener.open(server_url + probe) as answer:
        assert answer.status == 200
    with pytest.raises(HTTPError, match="404"):
        opener.open(f"{server_url}/info/main/logs.html")


def test_slurm(processes, folders):
    pytest.importorskip("dask_jobqueue")
    folder = processes.folder
    write_script(folder / "sbatch", SBATCH)
    write_script(folder / "scancel", SCANCEL)
    sizes = ["--interface", "lo", "--jobs", 1, "--cores", 1, "--memory", "4GiB", "--queue", "night"]
    job = ["--", "run", ROOT / "jobs/nightly-corpus.toml"]
    words = [sys.executable, DEPLOY / "slurm.py", *sizes, *job]
    status, printed = processes.run(words, folders | {"PATH": f"{folder}:{PATH}"})
    assert status == 0, printed
    assert_published(folders["RESULTS"])
    script = (folder / "job.sh").read_text()
    assert "#SBATCH -p night" in script
    assert "tls://127.0.0.1:" in script
    assert (folder / "cancelled").exists()
    assert "Traceback" not in printed
    assert not os.path.exists(re.search(r"--tls-key (\S+)", script)[1])


def test_cron_prints_only_a_failure(processes, folders):
    here = {"/srv/data": folders["DATA"], "/srv/results": folders["RESULTS"]}
    text = (DEPLOY / "crontab").read_text().replace("/opt/daskcluster/.venv", sys.prefix)
    *settings, entry = [line for line in localised(text, here).splitlines() if line[0] != "#"]
    assert "%" not in entry  # cron would end the command there.
    words = ["env", "-i", *settings, "/bin/sh", "-c", entry.split(maxsplit=5)[5]]
    assert processes.run(words) == (0, "")
    assert_published(folders["RESULTS"])
    shutil.rmtree(folders["DATA"])
    assert "ended with status 2" in processes.run(words)[1]


def test_airflow_retries_only_what_is_worth_it(processes, folders, command, monkeypatch):
    python, folder = Path(program("airflow")).resolve().with_name("python"), processes.folder
    write_script(folder / "daskcluster", '#!/bin/sh\necho "$@" >arguments\nexit $STATUS\n')
    env = {"PATH": f"{folder}:{PATH}", "AIRFLOW_HOME": str(folder / "airflow")}
    words = [python, "-c", AIRFLOW_OUTCOMES, DEPLOY / "airflow_dag.py", 0, 1, 2, 3, 143]
    status, printed = processes.run(words, env | {"DASKCLUSTER_JOBS": str(ROOT / "jobs")})
    assert status == 0, printed
    retried, final = "CalledProcessError", "AirflowFailException"
    assert json.loads(printed.splitlines()[-1]) == [None, retried, final, final, retried]
    for name, value in folders.items():
        monkeypatch.setenv(name, value)
    assert command(*(folder / "arguments").read_text().split())[0] == 0
    assert os.listdir(f"{folders['RESULTS']}/topics") == [str(datetime.date(2030, 1, 31))]


def test_the_entry_point_gives_a_writable_copy_of_the_kernels(processes, tmp_path):
    (tmp_path / "image/kernels").mkdir(parents=True)
    (tmp_path / "image/kernels/index").write_text("compiled")
    script = shutil.copy(DEPLOY / "entrypoint.sh", tmp_path / "image")
    words = ["sh", script, "sh", "-c", 'cat "$NUMBA_CACHE_DIR/index"; exit 3']
    assert processes.run(words, {"TMPDIR": str(tmp_path)}) == (3, "compiled")
    assert (tmp_path / "kernels/index").exists()


def test_the_jobs_that_compile_the_kernels_run(processes):
    assert processes.run([sys.executable, DEPLOY / "compile_kernels.py"]) == (0, "")
