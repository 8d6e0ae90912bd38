"""A job changes no process-wide setting, even while it runs."""

import copy
import logging
import os
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.execute import _thread_count
from daskcluster.engine.logs import filter_dask_logs
from daskcluster.engine.scheduler import open_scheduler


def get_process_state():
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.batched")]
    return {
        "config": copy.deepcopy(dask.config.config),
        "environment": dict(os.environ),
        "log_levels": [one.level for logger in loggers for one in (logger, *logger.handlers)],
        "warning_filters": list(warnings.filters),
    }


def test_concurrent_jobs_each_have_their_own_thread_count():
    barrier, expected = threading.Barrier(2, timeout=60), get_process_state()

    def run_job(thread_count):
        with open_scheduler("threads", thread_count, None, 0):
            barrier.wait()
            observed = _thread_count(), get_process_state()
            barrier.wait()
        return observed

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run_job, (3, 5))) == [(3, expected), (5, expected)]
    assert get_process_state() == expected


def test_a_local_cluster_configures_only_its_workers(monkeypatch):
    import daskcluster.engine.local_cluster  # noqa: F401 (importing distributed adds its defaults)

    for name in ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"):
        monkeypatch.delenv(name, raising=False)
    expected, setting = get_process_state(), "distributed.worker.memory.target"
    with open_scheduler("local", 1, 10**9, 10**10) as client:
        assert client.submit(lambda: dask.config.get(setting)).result() == 2**24 / 10**9
        assert get_process_state() == expected
    assert get_process_state() == expected


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_shared_value_is_sent_without_a_warning_or_a_setting(client, monkeypatch):
    values = np.random.default_rng(0).random(1_500_000)
    assert len(pickle.dumps(values)) > 10**7
    with monkeypatch.context() as patch:
        patch.delattr(dask.config, "set")
        actual = Blocks.of([0, -1], client).map(lambda index, shared: shared[index], values)
        assert actual.gather() == [values[0], values[-1]]


def test_the_log_filter_spares_other_threads(caplog):
    logger = logging.getLogger("test_process_state")
    with filter_dask_logs(logging.ERROR, logger.name), ThreadPoolExecutor(1) as pool:
        logger.warning("dropped")
        logger.error("severe")
        pool.submit(logger.warning, "other thread").result()
    logger.warning("afterwards")
    assert caplog.messages == ["severe", "other thread", "afterwards"]
