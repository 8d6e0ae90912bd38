"""Keeps one broken TLS connection from breaking the others. It is also a Dask preload module.

From 3.4, OpenSSL leaves a failed write in a queue that the whole thread shares, and Python does not
empty it: https://github.com/python/cpython/issues/148594. The next read of any other connection
then fails as well. Dask serves them all on one thread, so a peer that leaves can cut off the rest.
"""

import ssl
from contextlib import suppress

from tornado.iostream import IOStream, SSLIOStream

_SPARE = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def dask_setup(server: object = None) -> None:
    """Empty OpenSSL's error queue whenever a TLS stream of this process closes."""
    SSLIOStream.close_fd = _close_and_forget  # type: ignore[assignment]


def _close_and_forget(stream: SSLIOStream) -> None:
    IOStream.close_fd(stream)
    with suppress(ssl.SSLError):  # Python has no call for it, but empties the queue on this error.
        _SPARE.set_ciphers("no such cipher")
