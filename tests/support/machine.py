"""Deciding what a project's machine has, for the commands that look around."""

import json
import os
import shutil
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from support.agents import AGENTS
from support.plugins import install_plugin

needs_bwrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
_BASICS = ("sh", "true", "env", "printenv", "find", "sort", "cksum")
# It answers with a checksum of each file that it can see, and as a judge passes the only criterion.
LISTER = """
    import json, os
    from skilled.plugin.engine import Applied, Capabilities, Engine, Reply
    from skilled.plugin.sandbox import Command

    class Plugin(Engine):
        capabilities = property(lambda self: Capabilities(reports_activation=True))

        def skill_folder(self, name):
            return "skill"

        def check(self, sandbox):
            return Applied(version="7.0")

        def start(self, sandbox, task):
            class Session:
                def send(self, message, timeout):
                    if task.output_schema:
                        return Reply(json.dumps({"verdicts": [{"criterion": 1, "evidence": "so", "passed": True}]}))
                    listing = sandbox.exec(Command(["sh", "-c", "find . -type f -exec cksum {} +"])).stdout.decode()
                    return Reply(listing, activation="loaded" if "greet" in message else "not_used")
            return Session()
"""


def without_docker(project):
    """So that nothing asks this machine's own engine."""
    project.env["DOCKER_HOST"] = f"unix://{project.base}/docker.sock"
    return project


def bare(project):
    """No agent, no bubblewrap and no Docker."""
    (folder := project.base / "bin").mkdir()
    for name in _BASICS:
        (folder / name).symlink_to(shutil.which(name))
    project.env["PATH"] = str(folder)
    return without_docker(project)


def without_slow_agents(project):
    """Only Claude Code and Codex are left, since each of the others takes seconds to say that it has no credential."""
    slow = {row.program for row in AGENTS.values() if row.starts_slowly} | {"opencode"}
    folders = [Path(folder) for folder in project.env["PATH"].split(os.pathsep)]
    for number, folder in enumerate(folders):
        if any((folder / name).exists() for name in slow):
            folders[number] = project.base / f"bin-{number}"
            folders[number].mkdir()
            for name in set(os.listdir(folder)) - slow:
                (folders[number] / name).symlink_to(folder / name)
    project.env["PATH"] = os.pathsep.join(map(str, folders))
    return project


def with_lister(project):
    install_plugin(project, "engines", "lister", LISTER)
    return project


@contextmanager
def docker_stand_in(project):
    """Answers every request as an engine answers /version. Yields the requests that it got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(f"{self.command} {self.path}")
            body = json.dumps({"ApiVersion": "1.45", "Version": "27.0.1"}).encode()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

        do_POST = do_DELETE = do_GET

    with socketserver.ThreadingUnixStreamServer(f"{project.base}/docker.sock", Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield requests
        finally:
            server.shutdown()


def snapshot(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
