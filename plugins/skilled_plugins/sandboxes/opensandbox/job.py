"""One command in a remote sandbox. The server has no standard input and mangles output, so both are files."""

import shlex
import time
from collections.abc import Callable

from skilled.plugin import Command, Completed
from skilled.plugin.output import GRACE_SECONDS, KEPT_STDERR_BYTES, MAX_OUTPUT_BYTES, Output
from skilled_plugins.sandboxes.opensandbox.server import ServerSandbox

KILLED = 137
LONGEST_PAUSE_SECONDS = 0.5
_START = 'echo $$ >"$0.pid"; cd "$1" || exit 126; shift; exec "$@"'
# The exit code is read first, so that the sizes are final when there is one.
_STATUS = 'code=$(cat "$1.code" 2>/dev/null); wc -c <"$1.out"; wc -c <"$1.err"; echo $code'
# To its whole group, where `setsid` gave it one: an agent's launcher may not pass a signal on.
_SIGNAL = 'pid=$(cat "$1.pid"); { kill "-$2" "-$pid" || kill "-$2" "$pid"; } 2>/dev/null; true'


class RemoteCommand:
    """A command that has been started in a remote sandbox. Its files all begin with `stem`."""

    def __init__(self, remote: ServerSandbox, stem: str, command: Command) -> None:
        self._remote, self._stem = remote, stem
        self._read = self._stderr_size = 0
        self._exit_code: int | None = None
        start = shlex.join(["sh", "-c", _START, stem, str(command.cwd), *command.argv])
        script = f"$(command -v setsid) {start} <{stem}.in >>{stem}.out 2>>{stem}.err\necho $? >{stem}.code\n"
        files = {"sh": script.encode(errors="surrogateescape"), "in": command.stdin, "out": b"", "err": b""}
        remote.upload({f"{stem}.{suffix}": data for suffix, data in files.items()})
        remote.launch(f"{stem}.sh", command.env)
        self._output = Output(command)

    def wait(self, is_stopped: Callable[[], bool]) -> Completed:
        self._follow(lambda: 0 if is_stopped() else self._output.seconds_left)
        if ended_early := self._exit_code is None and not is_stopped():
            self._end()
        start = max(self._stderr_size - KEPT_STDERR_BYTES, 0)
        for chunk in self._remote.download(f"{self._stem}.err", start, self._stderr_size):
            self._output.add_stderr(chunk)
        return self._output.completed(KILLED if self._exit_code is None else self._exit_code, ended_early)

    def _end(self) -> None:
        for signal in ("INT", "KILL"):
            if self._exit_code is None:
                self._remote.shell(_SIGNAL, self._stem, signal)
                deadline = time.monotonic() + GRACE_SECONDS
                self._follow(lambda: deadline - time.monotonic())  # noqa: B023

    def _follow(self, seconds_left: Callable[[], float]) -> None:
        pause = 0.01
        while self._poll() is None and (left := seconds_left()) > 0:
            time.sleep(min(pause, left))
            pause = min(pause * 2, LONGEST_PAUSE_SECONDS)

    def _poll(self) -> int | None:
        size, self._stderr_size, *code = map(int, self._remote.shell(_STATUS, self._stem))
        end = min(size, MAX_OUTPUT_BYTES + 1)
        for chunk in self._remote.download(f"{self._stem}.out", self._read, end):
            self._output.add_stdout(chunk)
        self._read, self._exit_code = end, code[0] if code else None
        return self._exit_code
