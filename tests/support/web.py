"""Servers of a test's own. The web server can also stand in for a user's proxy."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if (self.headers["Connection"], self.headers["Upgrade"]) == ("Upgrade", "websocket"):
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.wfile.write(self.rfile.read(4))
            return
        self._answer(b"a-page-of-ours")

    def do_POST(self):
        self._answer(self.rfile.read(int(self.headers["Content-Length"])))

    def do_CONNECT(self):
        """It serves what comes through the tunnel itself."""
        self._answer(b"")
        self.close_connection = False
        if tls := getattr(self.server, "tls_in_tunnels", None):
            self.request = tls.wrap_socket(self.request, server_side=True)
            self.setup()

    def _answer(self, body):
        self.server.seen.append((self.command, self.path, self.headers))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def web_server(host="127.0.0.1", tls=None):
    """It has `address`, `port`, and in `seen` each request's method, path and headers. A POST is echoed."""
    with ThreadingHTTPServer((host, 0), _Handler) as server:
        server.seen, server.port, server.address = [], server.server_port, f"{host}:{server.server_port}"
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def mcp_server():
    """The URL of a real MCP server, whose tool `look` answers with the Authorization header."""
    import uvicorn
    from mcp.server import MCPServer
    from mcp.server.mcpserver import Context

    real = MCPServer("real")

    @real.tool()
    def look(context: Context) -> str:
        return context.request_context.request.headers["authorization"]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(real.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        web.should_exit = True
        thread.join()


def certificates(folder, address):
    """The file of a new authority, and the TLS settings of a server at an IP address that it vouches for."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    leaf = f"-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{address}"
    for name, more in (("ca", "-addext keyUsage=keyCertSign"), ("server", leaf)):
        make = f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(folder / "server.pem", folder / "server.key")
    return str(folder / "ca.pem"), tls
