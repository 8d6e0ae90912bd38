"""An Airflow 3 DAG: fits the night's topics, then labels new files with them.

Airflow's workers need DATA and RESULTS, and the `daskcluster` command on PATH. It may be in an
environment of its own.
"""

import datetime
import os
import subprocess
from pathlib import Path

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

JOBS = Path(os.environ.get("DASKCLUSTER_JOBS", "/opt/daskcluster/jobs"))
NOT_WORTH_A_RETRY = {2: "the input or the job file is wrong", 3: "a quality gate failed"}


@task(retries=2, retry_delay=datetime.timedelta(minutes=10))
def run_job(name, dag_run=None):
    date = dag_run.logical_date or dag_run.run_after  # A run started by hand has no logical date.
    command = ["daskcluster", "run", JOBS / name, "--date", f"{date:%Y-%m-%d}"]
    # An earlier try may have published its result and then lost its worker.
    ended = subprocess.run([*command, "--skip-finished", "--log-format", "json"], check=False)
    if reason := NOT_WORTH_A_RETRY.get(ended.returncode):
        raise AirflowFailException(f"{name}: {reason}. The log above says more.")
    ended.check_returncode()


@dag(schedule="15 2 * * *", start_date=datetime.datetime(2026, 1, 1), max_active_runs=1)
def daskcluster_nightly():
    fit = run_job.override(task_id="fit")("nightly-corpus.toml")
    label = run_job.override(task_id="label")("daily-assignment.toml")
    fit >> label


daskcluster_nightly()
