"""HTTP servers on the loopback interface."""

import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def serve_http(handler):
    """Run a server with `handler`, and yield its `host:port`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def make_range_handler(get_content):
    """Return a handler that serves byte ranges of `get_content(path)`, or 404 if that is None."""

    class RangeHandler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = get_content(self.path)
            span = re.findall(r"\d+", self.headers.get("Range", ""))
            body = content or b""
            if span:
                body = body[int(span[0]) : int(span[1]) + 1]
            self.send_response_only(404 if content is None else 206 if span else 200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    return RangeHandler
