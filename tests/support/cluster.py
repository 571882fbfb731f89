"""A real Dask scheduler and workers, as separate processes on loopback."""

import json
import os
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

from support.forked import start_python
from support.project import wait_for

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_MAIN = "from distributed.cli.dask_{} import main; main()"


class Cluster:
    """Each worker has a folder of its name, which holds its TMPDIR. `tls` is a certificate and its key."""

    def __init__(self, folder, tls=None):
        self.folder, self._processes = Path(folder), []
        self._tls = ["--tls-ca-file", tls[0], "--tls-cert", tls[0], "--tls-key", tls[1]] if tls else []
        self._tls += ["--protocol", "tls"] if tls else []
        file = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "scheduler", ["--port", "0", "--scheduler-file", file], {})
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def worker(self, name, *arguments, threads=2, **variables):
        options = [self.address, "--no-nanny", "--nthreads", threads, "--memory-limit", "0", *arguments]
        return self._start("worker", name, options, variables)

    def wait_for(self, *workers):
        for worker in workers:
            wait_for(lambda worker=worker: "Registered to" in worker.log.read_text())

    def _start(self, kind, name, arguments, variables):
        home = self.folder / name
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        env = {"PATH": path, "HOME": str(home), "TMPDIR": str(home / "tmp"), "LANG": "C.UTF-8", **variables}
        argv = ["-P", "-c", _MAIN.format(kind), *map(str, [*_LOOPBACK, *self._tls, *arguments])]
        with (home / "log").open("w") as log:
            process = start_python(argv, home, env, log=log)
        process.log, process.tmp = home / "log", home / "tmp"
        self._processes.append(process)
        return process

    def stop_workers(self):
        while len(self._processes) > 1:
            kill(self._processes.pop())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop_workers()
        kill(self.scheduler)


def kill(process):
    process.kill()
    process.wait()


class Tap:
    """A relay in front of the scheduler that keeps all that a client sends."""

    def __init__(self, address):
        self.sent, self._port = [], int(address.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, scheduler = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                self.sent.append(record := bytearray())
                for ends in ((client, scheduler, record), (scheduler, client, bytearray())):
                    threading.Thread(target=_relay, args=ends, daemon=True).start()

    def close(self):
        self._listener.close()


def _relay(source, target, record):
    with source, suppress(OSError):
        while data := source.recv(1 << 16):
            record += data
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
