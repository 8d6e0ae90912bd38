"""Small runs, and a way to kill one just before any of its changes to storage."""

import itertools
import multiprocessing
import os
import signal
import sys

import numpy as np
from fsspec.asyn import sync_wrapper

from daskcluster.io.append import appending
from daskcluster.io.publish import publishing
from daskcluster.io.store import save_state
from daskcluster.io.tables import list_table_files, open_table
from daskcluster.io.writing import write_parquet

_LOCAL_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir"}
_PRELOADED_MODULES = ["s3fs", "daskcluster.pipeline.api", "daskcluster.pipeline.tables.kind"]


def publish(out, names, text):
    with publishing(out, inputs=[], overwrite=True) as stage:
        for name in names:
            stage.write(name, text.encode())


def append(out, folder):
    with appending(out, list_table_files([folder])) as log:
        if log.new_files:
            source = open_table([], files=log.new_files, span_files=False, block_size=400)
            for piece, url in zip(source.pieces, log.part_urls(source.pieces), strict=True):
                write_parquet(piece.read(), url)
            log.write("summary.json", b"{}")
    return log


def save(folder, value):
    save_state(folder, {"value": value, "a": np.full(3, value), "b": np.full(2, value)})


def killed_at(step, function, *arguments, path_filter=""):
    """Run `function` in another process, and say whether it got as far as change number `step`.

    Only changes to a path that contains `path_filter` count. The first argument is the output.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *_PRELOADED_MODULES])
    child = context.Process(
        target=_run, args=(dict(os.environ), step, path_filter, function, arguments)
    )
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


def _run(environment, step, path_filter, function, arguments):
    os.environ.update(environment)
    changes = itertools.count()

    def count_change(paths):
        if path_filter in str(paths) and next(changes) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    if arguments[0].startswith("s3://"):
        from s3fs import S3FileSystem

        call = S3FileSystem._call_s3

        async def counted(self, method, *positional, **named):
            if method.startswith(("put", "delete", "copy", "complete")):
                count_change(named.get("Key"))
            return await call(self, method, *positional, **named)

        S3FileSystem._call_s3 = counted
        S3FileSystem.call_s3 = sync_wrapper(counted)
    else:
        sys.addaudithook(lambda event, paths: event in _LOCAL_CHANGES and count_change(paths))
    function(*arguments)
