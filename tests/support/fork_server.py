"""A program that loads skilled once, then forks a process for each command line of Python's that it is sent.

`main` takes a listening socket and more modules to load, and ends when its standard input does.
The child runs to its end, so that threads, exit handlers and the exit code are as in any process.
multiprocessing's fork server would skip the exit handlers, and import pytest in each child.
"""

import atexit
import fcntl
import gc
import importlib
import marshal
import os
import pkgutil
import resource
import runpy
import select
import signal
import socket
import sys
import tempfile
from contextlib import suppress

from support.fork_client import send_number, stand_in, with_python
from support.plugins import PLUGIN_PREFIX

# Programs, and what few commands need and would make every fork slower.
LEFT_OUT = {"__main__", "testing", "servers", "dask", "opensandbox"}
# Python, the loader, the C library or a module reads these once, when a process starts.
READ_AT_START = ("PYTHON", "PYDANTIC", "LANG", "LC_", "TZ", "LD_", "DYLD_", "DASK")
NO_PYDANTIC_PLUGINS = {"PYDANTIC_DISABLE_PLUGINS": "__all__"}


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


def load(modules):
    gc.disable()
    import_package("skilled")
    import_package("skilled_plugins")
    for name in modules:
        importlib.import_module(name)
    build_schemas(sys.modules["pydantic"].BaseModel)
    for kind in sys.modules["skilled.plugin.registry"].KINDS:
        sys.modules["skilled.entry_points"].aliases(kind)
    templates = sys.modules["skilled_plugins.pages.templating"].environment()
    for name in templates.list_templates():
        templates.get_template(name)
    gc.freeze()  # Or each child would copy every page that its collector looks at.
    gc.enable()


def report_exits(clients):
    for pid in list(clients):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with clients.pop(pid) as client, suppress(ConnectionError):
                send_number(client, os.waitstatus_to_exitcode(status))


def serve(listener):
    """Fork for each client, and send it the exit code later. Returns its connection, and only in a child."""
    clients = {}
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while sys.stdin not in (ready := select.select([listener, woken, sys.stdin], [], [])[0]):
        if woken in ready:
            woken.recv(4096)
            report_exits(clients)
        if listener in ready:
            connection = listener.accept()[0]
            if not (pid := os.fork()):
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                signal.set_wakeup_fd(-1)
                for each in (listener, woken, wake, *clients.values()):
                    each.close()
                return connection
            clients[pid] = connection
    os._exit(0)


def become(connection):
    """Take on all that the client asks for. Returns Python's arguments and variables."""
    with connection, connection.makefile("rb") as request:
        received = socket.recv_fds(connection, 1, 64)[1]
        numbers, arguments, cwd, env, new_session, limits = marshal.loads(request.read())
        if new_session:
            os.setsid()
        send_number(connection, os.getpid())
    clear_of_numbers = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(numbers) + 1) for descriptor in received]
    for descriptor in received:
        os.close(descriptor)
    for number, descriptor in zip(numbers, clear_of_numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, limit))
    os.chdir(cwd)
    return list(arguments), env


def read_at_start(env):
    found = {name: value for name, value in (NO_PYDANTIC_PLUGINS | env).items() if name.startswith(READ_AT_START)}
    found.pop("PYTHON", None)  # The Action's own, which means nothing to Python.
    folder = found.get("PYTHONPATH", "")
    # The plugins of `install_plugin` replace no module that is loaded here.
    if os.path.isdir(folder) and all(name.startswith((PLUGIN_PREFIX, "__pycache__")) for name in os.listdir(folder)):
        del found["PYTHONPATH"]
    return found


def run(arguments, env):
    """Do as `python ARGUMENTS` does, or become that where a fork would differ."""
    words = arguments
    for option in (["-P"], ["-X", "utf8"]):
        words = words[len(option) :] if words[: len(option)] == option else words
    is_understood = not words[0].startswith("-") or (arguments[0] == "-P" and words[0] in ("-c", "-m"))
    if not is_understood or read_at_start(env) != read_at_start(dict(os.environ)):
        os.execve(sys.executable, [sys.executable, *arguments], env)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    if "PYTHONPATH" in env:
        sys.path.insert(0, env["PYTHONPATH"])
        entry_points = sys.modules["skilled.entry_points"]
        for cached in (entry_points._installed, entry_points.points, entry_points.names):
            cached.cache_clear()
    match words:
        case ["-c", code, *rest]:
            sys.argv[:] = ["-c", *rest]
            exec(code, {"__name__": "__main__"})
        case ["-m", module, *rest]:
            sys.argv[1:] = rest
            sys.modules.pop(module, None)
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case _:
            sys.argv[:] = words
            runpy.run_path(words[0], run_name="__main__")


def leave(codes):
    """The last exit handler. Freeing every module after it would take longer than most commands do."""
    for code in codes:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        os._exit(code)


def main(descriptor, *modules):
    sys.path.pop()  # The tests' folder, which was only there for this module to be found.
    atexit.register(leave, codes := [])
    listener, failure = socket.socket(fileno=int(descriptor)), None
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
        return  # No test needed it.
    try:
        load(modules)
    except Exception as error:
        failure = error  # Each child raises it, where a test will show it.
    if jobs := sys.modules.get("skilled_plugins.servers.mcp.jobs"):
        jobs._DETACHED = with_python(jobs._DETACHED, stand_in(listener.getsockname()))
    arguments, env = become(serve(listener))
    if failure:
        raise failure
    try:
        run(arguments, env)
    except SystemExit as end:
        if isinstance(end.code, int):
            codes.append(end.code)
        raise
    codes.append(0)
