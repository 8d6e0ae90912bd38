"""Joins a running scheduler, or says in bounded time why it cannot."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Security, rpc
from distributed.comm import get_address_host_port
from distributed.utils import LoopRunner

from daskcluster.engine import tls
from daskcluster.engine.logs import filter_dask_logs
from daskcluster.errors import InputError, RunError

_CLOSE_SECONDS = 5
_TLS_SETTINGS = "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, ..._TLS__CLIENT__CERT and ..._CLIENT__KEY"


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Yield a client of an address or a cluster. Other work in this process never picks it up."""
    tls.dask_setup()
    if isinstance(scheduler, str):
        _require_answer(scheduler)
    # Dask logs tracebacks when a connection breaks; `watch.py` reports that as one error.
    with (
        filter_dask_logs(logging.CRITICAL),
        filter_dask_logs(logging.WARNING, "distributed.batched"),  # Also for the root's handlers.
    ):
        client = Client(scheduler, set_as_default=False)
        try:
            yield client
        finally:
            with suppress(TimeoutError):  # `close` times out if the scheduler is unreachable.
                client.close(timeout=_CLOSE_SECONDS)


def _require_answer(address: str) -> None:
    """`Client` would wait for ever on a port that accepts a connection and then says nothing."""
    arguments = _connection_arguments(address)
    limit = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))

    async def ask() -> None:
        async with rpc(address, connection_args=arguments, timeout=limit) as scheduler:
            await asyncio.wait_for(scheduler.identity(n_workers=0), limit)

    try:
        LoopRunner().run_sync(ask)
    except Exception as error:  # Another kind of server may answer with anything.
        timed_out = isinstance(error, TimeoutError) or "Timed out" in str(error)
        cause = f"no answer in {limit:g} s" if timed_out else "it refused this client"
        raise RunError(
            f"Cannot reach a scheduler at {address}: {cause}. Check that it is running there, "
            "whether it takes tcp:// or tls://, and that both sides' certificates are from the "
            "same authority."
        ) from error


def _connection_arguments(address: str) -> dict[str, Any]:
    if "@" in address:
        raise InputError("A scheduler's address takes no user or password. Use tls://HOST:PORT.")
    try:
        get_address_host_port(address, strict=True)
    except ValueError:
        raise InputError(
            f"--scheduler takes auto, threads, local or an address such as tcp://HOST:8786, "
            f"not {address!r}."
        ) from None
    try:
        arguments: dict[str, Any] = Security().get_connection_args("client")
    except OSError as error:
        raise InputError(f"Cannot load the TLS files: {error}. Check {_TLS_SETTINGS}.") from None
    encrypted = is_encrypted(address)
    if encrypted and arguments["ssl_context"] is None:
        raise InputError(f"{address} needs a client certificate. Set {_TLS_SETTINGS}.")
    if arguments["require_encryption"] and not encrypted:
        raise InputError(f"Dask's settings require encryption, which {address} lacks. Use tls://.")
    return arguments


def is_encrypted(address: str) -> bool:
    """Say whether Dask speaks TLS to this address."""
    return address.startswith(("tls://", "wss://", "gateway://"))
