"""A small process that starts one trial's commands and, when told, ends all that they started.

It is a subreaper, so a process that detaches itself still becomes its child and cannot be missed or mistaken
for another trial's. It also cleans up when its socket closes, which covers skilled being killed.

This file runs on its own, with the standard library alone. In the mode `supervise` it is one supervisor, and in `serve`
it forks one for each socket that it is sent, which is much quicker. Its standard error is that same socket, so that
skilled can say why it failed. Requests are marshalled, since importing json would add a third to its start.
"""

import contextlib
import fcntl
import marshal
import os
import select
import signal
import socket
import sys

HEADER_BYTES = 8
DONE = b"\0"
"""The answer to a request that skilled waits for. No error message holds it."""
PR_SET_CHILD_SUBREAPER = 36
MARKER = "SKILLED_SANDBOX"
_DEFAULT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ)


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends. Linux only."""
    if sys.platform == "linux":
        import ctypes  # skilled imports this file too.

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as status:
            found += [int(name)] if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid() else []
    return found


def _kill(pid: int, number: int = signal.SIGKILL) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def _run(*argv: str) -> bytes:
    import subprocess

    return subprocess.run(argv, capture_output=True, env={"PATH": os.defpath}).stdout


def remove(folder: str) -> None:
    """Remove a folder, whatever an agent has left in it."""
    try:
        _remove(folder)
    except (OSError, RecursionError):  # Read-only folders, and very deep ones.
        _run("chmod", "-R", "u+rwx", folder)
        _run("rm", "-rf", folder)


def _remove(folder: str) -> None:
    with os.scandir(folder) as entries:
        for entry in list(entries):
            (_remove if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    os.rmdir(folder)


class Supervisor:
    """The parent of one trial's commands. A socket brings the requests `start`, `signal`, `listen`, `kill_all`."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._running: dict[int, int] = {}  # A command's pid, and the pipe that waits for its exit code.
        self._groups: list[int] = []

    def run(self) -> None:
        """Handle requests until the socket closes, then end every process."""
        adopt_orphans()
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        try:
            while True:
                ready = select.select([self._channel.fileno(), woken], [], [])[0]
                if woken in ready:
                    os.read(woken, 4096)
                    self._reap(os.WNOHANG)
                if self._channel.fileno() in ready and not self._handle_request():
                    return
        finally:
            self.kill_all()

    def _handle_request(self) -> bool:
        """Carry out one request. False once skilled has gone."""
        message, descriptors = _receive(self._channel)
        if not message:
            return False
        request, *details = marshal.loads(message)
        if request == "start":
            self._start(descriptors, *details)
        elif request == "listen":
            _send_listener(descriptors[0], *details)
        elif request == "signal":
            for pid in self._running:
                _kill(-pid, details[0])
        else:
            self.kill_all()
            for folder in details:
                remove(folder)
            self._channel.send(DONE)
        return True

    def _start(self, descriptors: list[int], argv: list[str], env: dict[str, str], cwd: str) -> None:
        status, *streams = descriptors
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        actions = [(os.POSIX_SPAWN_DUP2, stream, number) for stream, number in zip(streams, (1, 2, 0), strict=False)]
        try:
            os.chdir(cwd)
            os.putenv("PATH", env.get("PATH", os.defpath))  # The search uses ours, not the child's.
            env |= {} if sys.platform == "linux" else {MARKER: str(os.getpid())}
            # Many builds of Python lack setsid here. Our session has no terminal, and only its leader could get one.
            pid = os.posix_spawnp(argv[0], argv, env, file_actions=actions, setpgroup=0, setsigdef=_DEFAULT_SIGNALS)
            self._running[pid] = status
            self._groups.append(pid)
        except (OSError, ValueError) as error:
            os.write(streams[1], f"{argv[0]:.200}: {error}\n".encode(errors="replace"))
            _report(status, 127 if isinstance(error, FileNotFoundError) else 126)
        for stream in streams:
            os.close(stream)

    def _reap(self, first_wait: int) -> bool:
        """Collect the children that have ended. Returns whether any is left."""
        try:
            pid, status = os.waitpid(-1, first_wait)
            while pid:
                if pid in self._running:
                    code = os.waitstatus_to_exitcode(status)
                    _report(self._running.pop(pid), code if code >= 0 else 128 - code)
                pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return False
        return True

    def kill_all(self) -> None:
        """End every process that the trial's commands started."""
        if os.getpid() == 1:  # In a namespace of its own, where no process can fork faster than this.
            _kill(-1)
        if sys.platform == "linux":
            # Each child that dies hands us its own. Usually there is none, and this is one system call.
            while self._reap(os.WNOHANG) and sum(map(_kill, _children())):
                self._reap(0)
        elif self._groups:
            self._kill_by_marker()
        self._groups.clear()

    def _kill_by_marker(self) -> None:
        """End processes by their group or by a variable that they inherit, since macOS has no subreapers."""
        marker = f"{MARKER}={os.getpid()}".encode()
        listing = (line.split() for line in _run("ps", "-AEww", "-o", "pid=,command=").splitlines())
        for pid in [*(-group for group in self._groups), *(int(words[0]) for words in listing if marker in words)]:
            _kill(pid)
        while self._running:
            self._reap(0)


def _receive(channel: socket.socket) -> tuple[bytes, list[int]]:
    """A request and the descriptors that came with it. Both are empty once skilled has gone."""
    header, descriptors, _, _ = socket.recv_fds(channel, HEADER_BYTES, 4)
    return header and channel.recv(int(header), socket.MSG_WAITALL), descriptors


def _send_listener(descriptor: int, address: str, port: int) -> None:
    """Send skilled a socket that listens in this network, or else the reason why there is none."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with socket.socket(fileno=descriptor) as answer:
        try:
            with socket.create_server((address, port), family=family, backlog=512) as listener:
                socket.send_fds(answer, [DONE], [listener.fileno()])
        except OSError as error:
            answer.send(os.strerror(error.errno or 0).encode())


def _report(pipe: int, exit_code: int) -> None:
    with contextlib.suppress(OSError):
        os.write(pipe, b"%d" % exit_code)
    os.close(pipe)


def serve(control: socket.socket) -> None:
    """Fork a supervisor for each socket that arrives. Once skilled has gone, remove the folders that it still had."""
    supervisors, folders = set[int](), set[str]()

    def reap(*_: object) -> None:
        """Collect ended supervisors. Any other child was left by one that was killed, and would go on spending."""
        may_have_orphans = False
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                may_have_orphans |= status != 0 or pid not in supervisors
                supervisors.discard(pid)
        for pid in set(_children() if may_have_orphans and sys.platform == "linux" else ()) - supervisors:
            _kill(pid)

    adopt_orphans()
    signal.signal(signal.SIGCHLD, reap)
    with contextlib.suppress(ConnectionError):  # skilled was killed while it waited for the answer.
        while (received := _receive(control))[0]:
            (request, *details), descriptors = marshal.loads(received[0]), received[1]
            if request != "fork":
                (folders.add if request == "watch" else folders.discard)(*details)
                continue
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
            if not (pid := os.fork()):
                _become_supervisor(control, descriptors[0])
            supervisors.add(pid)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            os.close(descriptors[0])
            control.send(DONE)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for pid in supervisors:
        os.waitpid(pid, 0)
    Supervisor(control).kill_all()
    for folder in folders:
        with contextlib.suppress(FileNotFoundError):
            fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)  # A regrade may be at work in it.
            remove(folder)


def _become_supervisor(control: socket.socket, descriptor: int) -> None:
    try:
        control.close()
        os.dup2(descriptor, 2)
        os.setsid()  # Or one trial's commands would share a session with another's.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        Supervisor(_inherited(descriptor)).run()
        os._exit(0)
    except Exception as error:
        os.write(2, f"{type(error).__name__}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(1)


def _inherited(descriptor: int) -> socket.socket:
    """An inherited socket, copied so that commands do not get it and its number is low enough for select()."""
    copy = socket.socket(fileno=os.dup(descriptor))
    os.close(descriptor)
    return copy


def main(mode: str, descriptor: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if mode == "serve":
        serve(_inherited(int(descriptor)))
    else:
        Supervisor(_inherited(int(descriptor))).run()
    os._exit(0)  # skilled is waiting, and there is nothing to flush.
