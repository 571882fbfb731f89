"""A stand-in for an OpenSandbox server and the agent inside its sandboxes, written from the SDK's client.

Each sandbox is a bubblewrap with the host's /usr. Entering it takes root.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

KEY = "stand-in-key"
PATH = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
NOW = "2030-01-01T00:00:00Z"


class Box:
    def __init__(self, folders):
        self.root = Path(tempfile.mkdtemp())
        (self.root / "tmp").mkdir()
        system = [word for top in ("/usr", "/bin", "/lib", "/lib64", *folders) for word in ("--ro-bind-try", top, top)]
        argv = [
            "bwrap",
            "--bind",
            self.root,
            "/",
            *system,
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--unshare-pid",
        ]
        self.process = subprocess.Popen(
            [*argv, "--info-fd", "1", "sh", "-c", "echo ready >&2; read end"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=PATH,
        )
        assert self.process.stderr.readline() == b"ready\n"
        self.pid = json.loads(self.process.stdout.read1())["child-pid"]

    def argv(self, command):
        return ["nsenter", f"--target={self.pid}", "--mount", "--pid", "--root", "--wd", "sh", "-c", command]

    def remove(self):
        os.kill(self.pid, signal.SIGKILL)
        self.process.communicate()
        shutil.rmtree(self.root, ignore_errors=True)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self):
        url, body = urlsplit(self.path), self.body()
        _, first, *rest = url.path.split("/")
        if first == "v1":
            self.manage(rest[1:], body)
        elif box := self.server.boxes.get(first):
            getattr(self, {"command": "run_command"}.get(rest[-1], rest[-1]))(box, body or parse_qs(url.query))
        else:
            self.send(404, {"code": "NOT_FOUND", "message": "no such sandbox"})

    do_GET = do_POST = do_DELETE = answer

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def send(self, status, content=b"", kind="application/json"):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def manage(self, path, body):
        server = self.server
        if self.headers["OPEN-SANDBOX-API-KEY"] != KEY:
            self.send(401, {"code": "INVALID_API_KEY", "message": "the key is not valid"})
        elif not path:
            server.created.append(json.loads(body))
            server.boxes[name := os.urandom(4).hex()] = Box(server.folders)
            self.send(202, {"id": name, "status": {"state": "Running"}, "createdAt": NOW, "entrypoint": []})
        elif self.command == "DELETE":
            if box := server.boxes.pop(path[0], None):
                box.remove()
            self.send(204)
        elif path[1] == "renew-expiration":
            server.renewals += 1
            self.send(200, json.loads(body))
        else:
            self.send(200, {"endpoint": f"127.0.0.1:{server.server_port}/{path[0]}"})

    def ping(self, box, query):
        self.send(200)

    def command_events(self, box, request):
        argv, variables = box.argv(request["command"]), self.server.path | request.get("envs", {})
        if request.get("background"):
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            threading.Thread(target=subprocess.Popen(argv, env=variables, **quiet).wait, daemon=True).start()
            return [{"type": "execution_complete"}]
        ran = subprocess.run(argv, env=variables, capture_output=True, text=True, errors="replace")
        events = [
            {"type": kind, "text": line} for kind in ("stdout", "stderr") for line in getattr(ran, kind).splitlines()
        ]
        failure = {"type": "error", "error": {"ename": "CommandExecError", "evalue": str(ran.returncode)}}
        return [*events, failure if ran.returncode else {"type": "execution_complete"}]

    def run_command(self, box, body):
        events = self.command_events(box, json.loads(body))
        stream = "".join(f"data: {json.dumps(event | {'timestamp': 0})}\n\n" for event in events)
        self.send(200, stream.encode(), "text/event-stream")

    def upload(self, box, body):
        boundary = b"--" + self.headers.get_param("boundary").encode()
        parts = [part.partition(b"\r\n\r\n")[2][:-2] for part in body.split(boundary)[1:-1]]
        for metadata, data in zip(parts[::2], parts[1::2], strict=True):
            (box.root / json.loads(metadata)["path"].lstrip("/")).write_bytes(data)
        self.send(200)

    def download(self, box, query):
        start, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        data = (box.root / query["path"][0].lstrip("/")).read_bytes()[start : last + 1]
        self.send(206, data, "application/octet-stream")


class StandIn(ThreadingHTTPServer):
    def __init__(self, programs=()):
        """Its sandboxes also have these of the host's programs, as an image might."""
        super().__init__(("127.0.0.1", 0), Handler)
        found = [Path(shutil.which(name)) for name in programs]
        self.path = {"PATH": ":".join([*(str(each.parent) for each in found), PATH["PATH"]])}
        self.folders = [top for each in found for top in (each.parent, each.resolve().parents[1])]
        self.boxes, self.created, self.renewals = {}, [], 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        while self.boxes:
            self.boxes.popitem()[1].remove()
