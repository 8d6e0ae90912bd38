"""The report's time on the corpus and size on inputs that strain it; how soon Ctrl-C stops."""

import os
import signal
import subprocess
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bench_corpus import ours
from benchmarks.harness import COMMAND, SCRATCH, SHARED, corpus, report
from daskcluster import cluster_table, cluster_text


def added_time(rows=400_000):
    """Rows are quoted while labels are written, so the page's own stage is not the whole cost."""
    whole, summary = ours(corpus(rows), 20)
    bare, _ = ours(corpus(rows), 20, "--no-report", "--no-examples")
    figure = f"{whole.seconds - bare.seconds:.2f} s; its stage {summary['seconds']['report']:.2f} s"
    report("Time that the report adds to the corpus job", figure, "1 s")


def size():
    rng = np.random.default_rng(0)
    names = [f"{at} {'<column>' * 40}" for at in range(4000)]
    wide = pa.table(list(rng.normal(size=(4000, 1000))), names=names)
    headlines = pq.read_table(SHARED / "data/text/chinese_news.parquet")["text"].to_pylist()
    documents = ["<".join(rng.choice(headlines[:200], 100)) for _ in range(3000)]
    cases = {
        "k=4,000": (cluster_text, pq.read_table(SHARED / "data/text/stackoverflow.parquet"), 4000),
        "4,000 columns with long names": (cluster_table, wide, 100),
        "long Chinese documents, k=500": (cluster_text, pa.table({"text": documents}), 500),
    }
    SCRATCH.mkdir(parents=True, exist_ok=True)
    source, out = SCRATCH / "strain.parquet", SCRATCH / "strain"
    for name, (job, table, k) in cases.items():
        pq.write_table(table, source)
        seconds = job(source, out, k, overwrite=True).summary["seconds"]["report"]
        figure = f"{(out / 'report.html').stat().st_size / 1e6:.1f} MB, in {seconds:.1f} s"
        report(f"Report of {name}", figure, "8 MB")


def ctrl_c(rows=400_000):
    for scheduler in ("threads", "local"):
        command = [*COMMAND, "text", corpus(rows), "-k", "20", "-o", SCRATCH / "interrupted"]
        command += ["--scheduler", scheduler, "--overwrite"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as job:
            next(line for line in job.stderr if line.startswith("start"))
            time.sleep(1)  # Into the middle of the tokenising.
            sent = time.perf_counter()
            os.killpg(job.pid, signal.SIGINT)
            job.communicate()
        figure = f"{time.perf_counter() - sent:.1f} s, status {job.returncode}"
        report(f"From Ctrl-C to exit, on {scheduler}", figure)


BENCHMARKS = [added_time, size, ctrl_c]
