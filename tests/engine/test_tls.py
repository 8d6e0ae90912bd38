import asyncio
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from tornado.iostream import SSLIOStream, StreamClosedError

from daskcluster.engine import tls


def secured_pair():
    authority, (near, far) = trustme.CA(), socket.socketpair()
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    client = ssl.create_default_context()
    authority.issue_cert("localhost").configure_cert(server)
    authority.configure_trust(client)
    with ThreadPoolExecutor() as pool:
        joining = pool.submit(client.wrap_socket, far, server_hostname="localhost")
        return server.wrap_socket(near, server_side=True), joining.result()


def test_a_peer_that_leaves_does_not_break_other_connections():
    (doomed, leaver), (healthy, stayer) = secured_pair(), secured_pair()

    async def write_to_the_leaver():
        stream = SSLIOStream(doomed)
        await stream.wait_for_handshake()
        leaver.close()
        await stream.write(b"anyone there?")

    tls.dask_setup()
    with pytest.raises(StreamClosedError):
        asyncio.run(write_to_the_leaver())
    with healthy, stayer:
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)
