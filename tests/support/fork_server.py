"""A program that loads skilled once, then forks a process for each command that it is sent.

The child runs the installed script to its end, so that threads, exit handlers and the exit code are as in any process.
multiprocessing's fork server would skip the exit handlers, and import pytest in each child.
"""

import atexit
import gc
import importlib
import os
import pkgutil
import runpy
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from pydantic import BaseModel

from skilled import entry_points
from skilled.plugin.registry import KINDS

# Programs, and what few commands need and would make every fork slower.
LEFT_OUT = {"__main__", "testing", "servers", "dask", "opensandbox"}


def import_package(name):
    module = importlib.import_module(name)
    for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
        if child.name not in LEFT_OUT:
            import_package(f"{name}.{child.name}")


def build_schemas(model):
    if model.__module__.startswith("skilled"):
        model.model_rebuild(raise_errors=False)
    for subclass in model.__subclasses__():
        build_schemas(subclass)


def serve(connection):
    """Answer each request with a pid, and later an exit code. Returns only in a child."""
    with suppress(EOFError):
        while True:
            argv, cwd, env = connection.recv()
            streams = {number: recv_handle(connection) for number in (1, 2)}
            if not (pid := os.fork()):
                connection.close()
                return become(argv, cwd, env, streams)
            for descriptor in streams.values():
                os.close(descriptor)
            connection.send(pid)
            connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def become(argv, cwd, env, streams):
    for number, descriptor in streams.items():
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[:] = argv
    if "PYTHONPATH" in env:
        sys.path.insert(0, env["PYTHONPATH"])
        for cached in (entry_points._installed, entry_points.points, entry_points.names):
            cached.cache_clear()


def leave(codes):
    """The last exit handler. Freeing every module after it would take longer than most commands do."""
    for code in codes:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        os._exit(code)


if __name__ == "__main__":
    atexit.register(leave, codes := [])
    import_package("skilled")
    import_package("skilled_plugins")
    build_schemas(BaseModel)
    for kind in KINDS:
        entry_points.names(kind)
    gc.freeze()  # Or each child would copy every page that its collector looks at.
    serve(Connection(int(sys.argv[1])))
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        if isinstance(end.code, int):
            codes.append(end.code)
        raise
