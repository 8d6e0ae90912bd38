"""Fits the costs of the text job to small runs, checks them on a larger one, and projects them."""

import math

import numpy as np
from distributed import Client
from scipy.optimize import nnls

from benchmarks.harness import SCRATCH, corpus, report
from daskcluster import cluster_text
from daskcluster.engine.rows import block_spans
from daskcluster.engine.scheduler import local_cluster
from tests.scale.meters import metered

# Each cost's title, its unit, and whether it can grow with the documents in a block.
COSTS = {
    "worker_seconds": ("Workers' CPU seconds", 1, True),
    "moved_bytes": ("MB moved between workers", 1e6, True),
    "tasks": ("Tasks", 1, False),
    "scheduler_seconds": ("Scheduler's CPU seconds", 1, False),
    "client_seconds": ("Client's CPU seconds", 1, False),
}
FITTED = [(2, 4), (2, 64), (8, 8), (8, 32)]  # Files of 25,000 documents, and blocks.
DOCUMENT_BYTES = 1070
NETWORK_BYTES_PER_SECOND = 125e6  # Assumed for each worker: 1 Gbit/s.


def measure(client, paths, blocks=None):
    """Return the terms of a run (1, millions of documents, blocks) and what it spent."""
    out, size = SCRATCH / "cost", blocks and len(paths) * 25_000 * DOCUMENT_BYTES // blocks
    with metered(client) as spent:
        result = cluster_text(paths, out, 20, block_size=size, max_iter=2, overwrite=True)
    return [1, result.summary["rows"] / 1e6, len(list((out / "labels").iterdir()))], spent


def fit(runs):
    """Return each cost's share per job, per million documents and per block."""
    terms = np.array([own for own, _ in runs], float)
    return {
        cost: nnls(terms * [1, by_rows, 1], [spent[cost] for _, spent in runs])[0]
        for cost, (_, _, by_rows) in COSTS.items()
    }


def projected(model, millions, blocks, workers):
    """Return the seconds that the busiest worker, the scheduler and the client each need."""
    cost = {name: rates @ [1, millions, blocks] for name, rates in model.items()}
    # Between the two workers of the fit, half of a task's inputs were in place already.
    moved = cost["moved_bytes"] * 2 * (1 - 1 / workers)
    work = cost["worker_seconds"] + moved / NETWORK_BYTES_PER_SECOND
    busiest = work * math.ceil(blocks / workers) / blocks
    return busiest, cost["scheduler_seconds"], cost["client_seconds"]


def in_all(busiest, scheduler, client):
    return client + max(busiest, scheduler)


def rounded(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def constants(model, terms, spent):
    header = ["Cost", "Per job", "Per million documents", "Per block", "Predicted", "Measured"]
    rows = [
        [title, *(rounded(value / unit) for value in (*rates, rates @ terms, spent[cost]))]
        for (cost, (title, unit, _)), rates in zip(COSTS.items(), model.values(), strict=True)
    ]
    per_task = 1e3 * spent["scheduler_seconds"] / spent["tasks"]
    return (
        f"{table(header, rows)}\nThe last two columns are for {terms[1]:g} million documents in "
        f"{terms[2]} blocks, which were not part of the fit.\n"
        f"There the scheduler spent {per_task:.1f} ms on each task.\n"
    )


def projections(model):
    header = ["Documents", "Blocks", "Workers", "Busiest worker", "Scheduler", "Client"]
    rows = []
    for millions in (100, 1000):
        size = millions * 10**6 * DOCUMENT_BYTES
        blocks = len(block_spans(millions * 10**6, size))
        for workers in (10, 100, 1000):
            parts = projected(model, millions, blocks, workers)
            fixed = projected(model, millions, size // 2**26, workers)
            seconds = (f"{value:,.0f} s" for value in (*parts, in_all(*parts), in_all(*fixed)))
            rows.append([f"{millions:,} million", f"{blocks:,}", f"{workers:,}", *seconds])
    return table([*header, "Projected job", "With blocks of 64 MB"], rows)


def cost_model(checked_rows=400_000):
    """Also writes the figures of docs/scaling.md to cost-model.md in the scratch folder."""
    files = sorted(corpus().iterdir())
    with local_cluster(2) as cluster, Client(cluster) as client:
        measure(client, files[:2], 4)  # Workers load the kernels.
        model = fit([measure(client, files[:count], blocks) for count, blocks in FITTED])
        terms, spent = measure(client, sorted(corpus(checked_rows).iterdir()))
    (SCRATCH / "cost-model.md").write_text(
        f"{constants(model, terms, spent)}\n{projections(model)}"
    )
    predicted = in_all(*projected(model, *terms[1:], 2))
    figure = f"predicts {predicted:.3g} s; took {spent['wall_seconds']:.3g} s"
    report(f"The cost model on {checked_rows:,} documents, outside its fit", figure)
