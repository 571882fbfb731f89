"""A web server of a test's own, which can also stand in for a user's proxy."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self._answer(b"a-page-of-ours")

    def do_POST(self):
        self._answer(self.rfile.read(int(self.headers["Content-Length"])))

    def do_CONNECT(self):
        """It serves what comes through the tunnel itself."""
        self._answer(b"")
        self.close_connection = False

    def _answer(self, body):
        self.server.seen.append((self.command, self.path, self.headers))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def web_server(host="127.0.0.1"):
    """It has `address`, `port`, and in `seen` each request's method, path and headers. A POST is echoed."""
    with ThreadingHTTPServer((host, 0), _Handler) as server:
        server.seen, server.port, server.address = [], server.server_port, f"{host}:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
