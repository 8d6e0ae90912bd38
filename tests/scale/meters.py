"""Counts what a cluster does, and upsets it at a chosen point of a job."""

import time
from collections import Counter
from contextlib import contextmanager

import dask
from distributed import SchedulerPlugin


def _worker_totals(dask_worker):
    spilling = getattr(dask_worker.data, "cumulative_metrics", {})
    return {
        "worker_seconds": time.process_time(),
        "tasks": dask_worker.state.executed_count,
        "moved_bytes": dask_worker.transfer_outgoing_bytes_total,
        "spilled_bytes": spilling.get(("disk-write", "bytes"), 0),
        "unspilled_bytes": spilling.get(("disk-read", "bytes"), 0),
    }


def _totals(client):
    totals = Counter(wall_seconds=time.perf_counter())
    for own in client.run(_worker_totals).values():
        totals.update(own)
    # A local scheduler is one thread of this process, which also carries the client's messages.
    totals["scheduler_seconds"] = client.run_on_scheduler(time.thread_time)
    totals["client_seconds"] = time.process_time() - totals["scheduler_seconds"]
    return totals


@contextmanager
def metered(client):
    """Yield a counter that afterwards holds the CPU seconds, tasks and bytes spent inside."""
    spent, before = Counter(), _totals(client)
    yield spent
    spent.update(_totals(client))
    spent.subtract(before)


class _Trigger(SchedulerPlugin):
    def __init__(self, tasks, action):
        self.left, self.action = tasks, action

    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if (start, finish) == ("processing", "memory"):
            self.left -= 1
            if self.left == 0:
                self.action(worker)


@contextmanager
def after_tasks(cluster, tasks, action):
    """Call `action` with the address of the worker that ends the `tasks`-th task from now."""
    trigger = _Trigger(tasks, action)
    cluster.scheduler.add_plugin(trigger, name="trigger")
    try:
        # Some seconds after a death, Dask closes that supervisor if its worker is dead again.
        with dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}):
            yield
    finally:
        cluster.scheduler.remove_plugin("trigger")
    assert trigger.left <= 0, f"the job ended {trigger.left} tasks too soon"


def killing(cluster):
    """Return an action that kills one of this cluster's workers. Its supervisor starts another."""

    def kill(address):
        cluster.workers[cluster.scheduler.workers[address].name].process.kill()

    return kill
