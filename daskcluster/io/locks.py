"""Lets one run at a time write a result. A dead run's lock blocks nobody."""

import errno
import fcntl
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil

from daskcluster.errors import InputError, RunError
from daskcluster.io.failures import attempt, redact
from daskcluster.io.storage import (
    filesystem,
    is_local,
    list_directory,
    make_folder,
    read_if_present,
    remove,
    write_bytes,
)

LOCK_PREFIX = "lock"
HEARTBEAT_SECONDS = 2.0
SILENT_BEATS = 15  # A holder on another host that misses this many is taken for dead.


class LockedError(InputError):
    """Another run is writing the same result."""

    def __init__(self, out: str) -> None:
        super().__init__(
            f"Another run is writing {redact(out)}. Wait for it to end, or choose another output."
        )


@contextmanager
def locked(folder: str, out: str) -> Iterator[Callable[[], None]]:
    """Hold the lock kept in `folder`. Yields a check that raises if it has since been lost."""
    # `flock` excludes only this host's processes on NFS with nolock and Lustre with localflock.
    host_lock = _file_lock(folder, out) if is_local(folder) else nullcontext()
    with host_lock, _lease(folder, out) as confirm:
        yield confirm


@contextmanager
def _file_lock(folder: str, out: str) -> Iterator[None]:
    """The kernel releases this lock when its process dies."""
    path = f"{folder}/{LOCK_PREFIX}"

    def is_current(descriptor: int) -> bool:
        return os.path.exists(path) and os.path.samestat(os.fstat(descriptor), os.stat(path))

    def acquire() -> int:
        os.makedirs(folder, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not is_current(descriptor):  # Its holder removed it just before letting go.
                raise OSError(errno.ESTALE, "the lock was replaced")
        except OSError as error:
            os.close(descriptor)
            raise LockedError(out) if isinstance(error, BlockingIOError) else error from None
        return descriptor

    descriptor = attempt("write", out, acquire)
    try:
        yield
    finally:
        with suppress(OSError):
            if is_current(descriptor):
                os.remove(path)
                os.rmdir(folder)  # Fails while a checkpoint is there.
        os.close(descriptor)


@contextmanager
def _lease(folder: str, out: str) -> Iterator[Callable[[], None]]:
    """A lease is a numbered file that its holder keeps rewriting.

    The highest number holds. Taking over means creating the next, which only one run can do.
    """
    number = _newest_lease(folder)
    if number and _holder_lives(f"{folder}/{LOCK_PREFIX}-{number}"):
        raise LockedError(out)
    name, holder = f"{LOCK_PREFIX}-{number + 1}", {**_this_process(), "run": uuid4().hex}
    url, stopped = f"{folder}/{name}", threading.Event()

    def content() -> bytes:
        return json.dumps({**holder, "beat": time.time()}).encode()

    def create() -> None:
        store, path = filesystem(url)
        with suppress(FileExistsError):
            if is_local(url):  # fsspec's "create" is not atomic on a file system.
                with open(path, "xb") as file:
                    file.write(content())
            else:
                store.pipe_file(path, content(), mode="create")

    def is_ours() -> bool:
        return _newest_lease(folder) == number + 1 and _holder(url).get("run") == holder["run"]

    def beat() -> None:
        while not stopped.wait(HEARTBEAT_SECONDS):
            with suppress(InputError, RunError):  # `confirm` notices if the lease lapses.
                if is_ours():
                    write_bytes(url, content())

    def confirm() -> None:
        if not is_ours():
            raise _lost(out)

    make_folder(folder)
    attempt("write", out, create)
    if not is_ours():
        raise LockedError(out)
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield confirm
    finally:
        stopped.set()
        heart.join()
        with suppress(InputError, RunError):
            if is_ours():
                remove(folder, [f"{LOCK_PREFIX}-{earlier}" for earlier in _leases(folder)])


def _lost(out: str) -> RunError:
    return RunError(f"This run lost its lock on {redact(out)}, so it wrote nothing. Run it again.")


def _leases(folder: str) -> list[int]:
    names = (name.partition("-") for name in list_directory(folder))
    return sorted(int(n) for prefix, _, n in names if prefix == LOCK_PREFIX and n.isdecimal())


def _newest_lease(folder: str) -> int:
    return max(_leases(folder), default=0)


def _holder(url: str) -> dict[str, Any]:
    content = read_if_present(url)
    with suppress(ValueError):  # A kill or a power cut can truncate a lease file.
        return dict(json.loads(content or "{}"))
    return {}


def _this_process() -> dict[str, Any]:
    # Containers may share a host name while each numbers its own processes.
    namespace = "/proc/self/ns/pid"
    numbering = os.stat(namespace).st_ino if os.path.exists(namespace) else 0
    host = f"{socket.gethostname()}:{psutil.boot_time()}:{numbering}"
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    kernel = boot_id.read_text().strip() if boot_id.exists() else host
    return {"host": host, "kernel": kernel, "pid": os.getpid()}


def _holder_lives(url: str) -> bool:
    """Watch for a heartbeat, which needs no agreement between clocks."""
    first, current = _holder(url), _this_process()
    if (
        is_local(url)
        and first.get("kernel") == current["kernel"]
        and first["host"] != current["host"]
    ):
        return False  # Another container of this kernel, whose `flock` the caller has acquired.
    deadline = time.monotonic() + SILENT_BEATS * HEARTBEAT_SECONDS
    while first and time.monotonic() < deadline and not _died_here(first):
        time.sleep(HEARTBEAT_SECONDS / 4)
        if (latest := _holder(url)) != first:
            return bool(latest)
    return False


def _died_here(holder: dict[str, Any]) -> bool:
    if holder["host"] != _this_process()["host"]:
        return False
    try:
        return bool(psutil.Process(holder["pid"]).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True
