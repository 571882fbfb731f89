"""Running Python in a fork of a process that has skilled loaded, which spares most of a short command's time."""

import atexit
import hashlib
import io
import itertools
import os
import resource
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from skilled.plugin.variables import LIBRARY_PATHS
from support.fork_client import receive_number, request_fork, stand_in
from support.fork_server import NO_PYDANTIC_PLUGINS

ALWAYS_REAL = bool(os.environ.get("SKILLED_NO_FORKS"))
AT_START = {"LANG": "C.UTF-8"} | {name: os.environ[name] for name in LIBRARY_PATHS if name in os.environ}
# What each server loads beside skilled. Each module makes every fork of its server slower.
SERVERS = {
    "first": [],
    "second": [],
    "large": [
        *(f"skilled_plugins.servers.{name}" for name in ("mcp.server", "mcp.worker", "view.server")),
        "skilled_plugins.executors.dask",
        *(f"distributed.cli.dask_{name}" for name in ("scheduler", "worker")),
    ],
}
_SERVE = "import sys; sys.path.append(sys.argv[1]); from support.fork_server import main; main(*sys.argv[2:])"
# Two take turns, so that one command and the next differ in how they order a set, as real processes do.
_turns = itertools.cycle(["first", "second"])
_folder, _starting = None, threading.Lock()


def servers():
    """The folder of the servers' sockets. They start with the first call, unless `use_servers` came before it."""
    with _starting:
        if not _folder:
            use_servers(tempfile.mkdtemp(prefix="forks-", dir="/tmp"))  # Short, as the path of a socket must be.
            atexit.register(shutil.rmtree, _folder)
            for name, modules in SERVERS.items():
                atexit.register(_start_server(f"{_folder}/{name}", modules).communicate)
    return _folder


def use_servers(folder):
    global _folder
    _folder = folder


def _start_server(address, modules):
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE, Path(__file__).parents[1], str(listener.fileno()), *modules],
            pass_fds=[listener.fileno()],
            cwd="/",
            env=AT_START | NO_PYDANTIC_PLUGINS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,  # Python notes at its start what kind of file each stream is.
            stderr=subprocess.PIPE,
        )


def _address(large):
    return f"{servers()}/{'large' if large else next(_turns)}"


def forking_python(large=False):
    """A command that does as Python does, for another program to start."""
    return [sys.executable] if ALWAYS_REAL else stand_in(_address(large))


def _is_first_use(arguments):
    """A fork could hide a bad import, so the first use of each command or program is a new process."""
    use = arguments[:3] if arguments[0] == "-P" else arguments[:2]
    with suppress(FileExistsError):
        Path(servers(), hashlib.sha256(repr(use).encode()).hexdigest()).touch(exist_ok=False)
        return True
    return False


def start_python(arguments, cwd, env, *, real=False, log=None, limits=None, start_new_session=False, **options):
    """Start `python ARGUMENTS`, as a fork unless it must be `real`, as it must with any other option of `Popen`.

    It prints to pipes, or to the file `log`. `limits` has a number for each `RLIMIT_` that is to be lowered.
    """
    if not (real or options or ALWAYS_REAL or _is_first_use(arguments)):
        large = any(word in ("mcp", "view") or "dask" in word for word in arguments)
        return Fork(_address(large), arguments, cwd, env, log, start_new_session, limits)
    if limits:
        options["preexec_fn"] = lambda: [resource.setrlimit(kind, (most, most)) for kind, most in limits.items()]
    return subprocess.Popen(
        [sys.executable, *arguments],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=log or subprocess.PIPE,
        stderr=log or subprocess.PIPE,
        encoding="utf-8",
        start_new_session=start_new_session,
        **options,
    )


def _readable(files, timeout):
    with selectors.DefaultSelector() as selector:
        for file in files:
            selector.register(file, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(timeout)]


class Fork:
    """What tests use of a `Popen`, for a child of a fork server."""

    returncode = stdout = stderr = None

    def __init__(self, address, arguments, cwd, env, log, new_session, limits):
        self.args, self._printed = arguments, {}
        with ExitStack() as theirs:
            descriptors = {0: theirs.enter_context(open(os.devnull)).fileno()}
            for number, name in ((1, "stdout"), (2, "stderr")):
                if log:
                    descriptors[number] = log.fileno()
                else:
                    ours, descriptors[number] = os.pipe()
                    theirs.callback(os.close, descriptors[number])
                    setattr(self, name, stream := open(ours, encoding="utf-8"))  # noqa: SIM115
                    self._printed[stream] = bytearray()
            variables = {name: os.fspath(value) for name, value in env.items()}
            request = (arguments, os.path.abspath(cwd), variables, descriptors, new_session, limits)
            self.pid, self._connection = request_fork(address, *request)

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not _readable([self._connection], timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._connection:
                self.returncode = receive_number(self._connection)
        return self.returncode

    def communicate(self, timeout=None):
        deadline = time.monotonic() + (timeout or 86_400)
        while streams := [stream for stream in self._printed if not stream.closed]:
            if not (ready := _readable(streams, deadline - time.monotonic())):
                raise subprocess.TimeoutExpired(self.args, timeout)
            for stream in ready:
                self._printed[stream] += (data := os.read(stream.fileno(), 1 << 16))
                if not data:
                    stream.close()
        self.wait(deadline - time.monotonic())
        return tuple(io.TextIOWrapper(io.BytesIO(data), "utf-8").read() for data in self._printed.values())

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
