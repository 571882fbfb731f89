"""Running one command in a container."""

import contextlib
import threading
import time

import docker

from skilled.plugin import Command, Completed
from skilled.plugin.output import GRACE_SECONDS, Output
from skilled_plugins.sandboxes.disk import Tick
from skilled_plugins.sandboxes.docker.init_shell import InitShell
from skilled_plugins.sandboxes.docker.stream import STDOUT, ProcessStream

TICK_SECONDS = 0.5
CANNOT_RUN = 126
# The engine cannot signal an exec, so the first line out is its process id. A TLS connection cannot be
# half closed, so input is counted out into a nameless file.
_LAUNCH = """read -r skilled_size || exit
echo $$
if [ "$skilled_size" = 0 ]; then exec </dev/null
else skilled_input=/dev/shm/.input$$
    command -p head -c "$skilled_size" >$skilled_input && exec <$skilled_input || exit 126
    command -p rm $skilled_input
fi
cd "$1" || exit 126
shift
exec "$@"
"""


class ContainerCommand:
    """One command in a container. Signals reach it through the init shell."""

    def __init__(self, api: docker.APIClient, init_shell: InitShell, stopped: threading.Event) -> None:
        self._api, self._init_shell, self._stopped = api, init_shell, stopped
        self._first_line = b""

    def run(self, container: str, user: str, command: Command, tick: Tick) -> Completed:
        argv = ["/bin/sh", "-c", _LAUNCH, "sh", str(command.cwd), *command.argv]
        created = self._api.exec_create(container, argv, stdin=True, user=user, environment=dict(command.env))
        exec_id = created["Id"]
        self._stream = ProcessStream(self._api.exec_start(exec_id, socket=True), self._api.timeout)
        self._output = Output(command)
        with contextlib.closing(self._stream):
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                self._stream.send(b"%d\n" % len(command.stdin) + command.stdin)
            ended_early = self._follow(tick)
        exit_code = exit_code_of(self._api, exec_id)
        return self._output.completed(exit_code if self._pid else CANNOT_RUN, ended_early)

    def _follow(self, tick: Tick) -> bool:
        """Read its output to the end. Returns whether it had to be ended."""
        next_tick = time.monotonic() + TICK_SECONDS
        while self._stream.open and self._output.seconds_left:
            self._read(self._output.seconds_left)
            if time.monotonic() > next_tick:
                next_tick = time.monotonic() + TICK_SECONDS
                self._init_shell.reap()
                tick()
                if self._stopped.is_set():
                    # It began just after everything else was ended.
                    self._signal("KILL")
        if not self._stream.open:
            return False
        self._end()
        return True

    def _end(self) -> None:
        self._read_for(self._api.timeout, until_started=True)
        self._signal("INT")
        self._read_for(GRACE_SECONDS)
        self._signal("KILL")
        self._read_for(self._api.timeout)

    def _read_for(self, seconds: float, until_started: bool = False) -> None:
        deadline = time.monotonic() + seconds
        while self._stream.open and not (until_started and self._pid) and time.monotonic() < deadline:
            self._read(deadline - time.monotonic())

    def _read(self, seconds: float) -> None:
        for descriptor, data in self._stream.receive(min(seconds, TICK_SECONDS)):
            if descriptor != STDOUT:
                self._output.add_stderr(data)
            elif self._first_line.endswith(b"\n"):
                self._output.add_stdout(data)
            else:
                start, newline, rest = data.partition(b"\n")
                self._first_line += start + newline
                if not self._first_line.strip().isdigit():
                    # The engine reports a failure to start here.
                    self._output.add_stderr(self._first_line)
                self._output.add_stdout(rest)

    @property
    def _pid(self) -> int | None:
        line = self._first_line
        return int(line) if line.endswith(b"\n") and line.strip().isdigit() else None

    def _signal(self, name: str) -> None:
        if self._pid:
            self._init_shell.tell(f"kill -{name} -{self._pid} || kill -{name} {self._pid}")


def exit_code_of(api: docker.APIClient, exec_id: str) -> int:
    """Of a command whose output has ended."""
    deadline = time.monotonic() + GRACE_SECONDS + 3
    while (state := api.exec_inspect(exec_id))["Running"] or state["ExitCode"] is None:
        if time.monotonic() > deadline:
            raise OSError("the connection to the command was lost")
        time.sleep(0.01)
    return int(state["ExitCode"])
