"""What every sandbox must do. The checks need only a POSIX shell and its usual tools inside.

class TestMine(SandboxConformance):
    def environment(self):
        return Mine(type="mine", image="debian")
"""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

from skilled.contract.evidence import FaultError
from skilled.contract.tree import FOLDER, File, Tree, resolve
from skilled.plugin.sandbox import (
    Command,
    Completed,
    Environment,
    Program,
    Provider,
    Sandbox,
    SetupStep,
    Untouched,
    Watching,
    get_file,
)
from skilled.run.network_proof import prove_network_policy
from skilled.testing.failures import fail, require, require_equal, without_error

EVERY_BYTE = bytes(range(256))
AWKWARD_TEXT = ["a b", "", "$HOME", "`id`", "'\"", "*", "-n", "line\nbreak", "данные", "\\", "; exit 3"]
COUNTER = "while :; do echo >>count; sleep 0.05; done"
USES = {
    "read": "cat read",
    "run": "./run",
    "copied": "cp copied copy",
    "kept as it was": "cp -p 'kept as it was' kept",
    "linked": "ln linked hard && rm linked && cat hard",
    "pointed-to": "ln -s pointed-to soft && cat soft",
    "folder/moved": "mv folder away && cat away/moved && mv away folder",
    "set-back": "touch -r set-back times && cat set-back && touch -r times set-back",
    "removed": "rm removed",
}
"""Files, and a way of using each that a watch must notice."""
_EXEC = "Have `exec` return a `Completed` whatever becomes of the command, as a shell would."
_FILES = "The helpers in `skilled.plugin.files` read and write every kind of entry."
_STEPS = "Put each set-up step that `prepare` does not build in, in order, in `pending_steps`."


def _exec(sandbox: Sandbox, command: Command) -> Completed:
    with without_error(f"a result of {list(command.argv)}", _EXEC, FaultError):
        return sandbox.exec(command)


def _put(sandbox: Sandbox, tree: Tree, folder: str | None = None) -> None:
    with without_error("`put` to write the files", _FILES):
        sandbox.put(folder or sandbox.workspace, tree)


def _got(sandbox: Sandbox, path: str) -> Tree:
    with without_error(f"`get` to return the entries at {path}, if there are any", _FILES, FaultError):
        return Tree(sandbox.get(path))


def sh(sandbox: Sandbox, script: str, **options: Any) -> Completed:
    """Run a shell script. `options` are fields of `Command`."""
    return _exec(sandbox, Command(["sh", "-c", script], **options))


def printed(sandbox: Sandbox, script: str, change: str = "Give it a shell and the usual tools.", **options: Any) -> str:
    """The output of a script that must succeed."""
    done = sh(sandbox, script, **options)
    require((done.exit_code, done.ended) == (0, "exited"), f"`{script}` to succeed", done, change)
    return done.stdout.decode().strip()


def files_of(sandbox: Sandbox) -> Tree:
    """The workspace's entries, less the folders that hold others."""
    return _got(sandbox, sandbox.workspace).without_implied_folders()


def _require_files(sandbox: Sandbox, wanted: Mapping[str, File], change: str) -> None:
    found = files_of(sandbox)
    for path in sorted(found.keys() | wanted.keys()):
        require_equal(found.get(path), wanted.get(path), f"the workspace's {path!r}", change)


def eventually(
    condition: Callable[[], object], seconds: float = 30, expected: str = "the condition to hold", change: str = ""
) -> None:
    """Wait for a condition to hold."""
    deadline = time.monotonic() + seconds
    while not condition():
        require(time.monotonic() < deadline, expected, TimeoutError(f"not within {seconds:g} s"), change)
        time.sleep(0.05)


def _prepared(environment: Environment, *programs: Program) -> contextlib.closing[Provider]:
    change = "Give it what it needs here, and refuse no missing program that a set-up step may add."
    with without_error("`prepare` to return a provider", change):
        return contextlib.closing(environment.prepare(programs, print))


def _sandbox_from(provider: Provider) -> contextlib.closing[Sandbox]:
    with without_error("`open` to return a sandbox", "Have it work again and again, from several threads at once."):
        return contextlib.closing(provider.open())


@contextlib.contextmanager
def opened(environment: Environment, *programs: Program) -> Iterator[Sandbox]:
    """A sandbox as a trial would get it, set-up steps included. The plugin's own errors are not rewritten."""
    provider = environment.prepare(programs, print)
    with contextlib.closing(provider), contextlib.closing(provider.open()) as sandbox:
        for step in provider.pending_steps:
            printed(sandbox, step.run)
        yield sandbox


def _watched(sandbox: Sandbox, names: Iterable[str]) -> Untouched:
    """Install a script under each name, read them back as a trial does, and watch them."""
    tree = Tree({name: File(b"#!/bin/sh\n", "executable") for name in names})
    _put(sandbox, tree)
    files_of(sandbox)
    with without_error("`watch` to return a function or None", "Return None where reads cannot be observed."):
        untouched = sandbox.watch(list(tree)) if isinstance(sandbox, Watching) else None
    if not untouched:
        pytest.skip("It does not watch files here, so `--against` spares no case from further trials.")
    return untouched


def _count(sandbox: Sandbox) -> int:
    return len(get_file(sandbox, f"{sandbox.workspace}/count") or b"")


def _growth(sandbox: Sandbox) -> int:
    """How many lines `COUNTER` writes in a moment."""
    before = _count(sandbox)
    time.sleep(0.3)
    return _count(sandbox) - before


def _require_still(sandbox: Sandbox, change: str) -> None:
    require_equal(_growth(sandbox), 0, "the number of lines that an ended process goes on to write", change)


class SandboxConformance:
    """The tests of a sandbox. Subclass it as `TestSomething` and write `environment`."""

    def environment(self) -> Environment:
        """The settings to test, with no set-up steps."""
        raise NotImplementedError

    @pytest.fixture
    def provider(self) -> Iterator[Provider]:
        with _prepared(self.environment(), Program("sh")) as provider:
            yield provider

    @pytest.fixture
    def sandbox(self, provider: Provider) -> Iterator[Sandbox]:
        with _sandbox_from(provider) as sandbox:
            yield sandbox

    def test_starts_empty_with_a_home_outside_the_workspace(self, sandbox: Sandbox) -> None:
        home, workspace = sandbox.home, sandbox.workspace
        for folder in (workspace, home):
            require_equal(_got(sandbox, folder), {}, f"a new {folder}", "Keep the sandbox's own files elsewhere.")
        require(not f"{home}/".startswith(f"{workspace}/"), f"a home outside {workspace}", home, "Put it beside that.")
        change = "Set HOME to `home`, and start commands in `workspace`. Give both with their links resolved."
        require_equal(printed(sandbox, 'echo "$HOME"; pwd').splitlines(), [home, workspace], "HOME and `pwd`", change)

    def test_identity_is_stable(self, provider: Provider) -> None:
        with _prepared(self.environment(), Program("sh")) as again:
            change = "Keep times and random names out of it, or no run can be resumed."
            require_equal(again.identity, provider.identity, "the `identity` of a second provider", change)

    def test_a_set_up_step_may_add_a_program(self) -> None:
        step = SetupStep(run="echo 'echo added' >~/tool && chmod +x ~/tool")
        with opened(self.environment().model_copy(update={"setup_steps": (step,)}), Program("tool")) as sandbox:
            require_equal(printed(sandbox, "PATH=~ tool", _STEPS), "added", "the added program's output", _STEPS)

    def test_set_up_steps_run_in_order_in_the_workspace(self) -> None:
        steps = tuple(SetupStep(run=f"echo {n} $WORD >>log", per_trial=n == 2) for n in (1, 2, 3))
        with opened(self.environment().model_copy(update={"setup_steps": steps, "env": {"WORD": "x"}})) as sandbox:
            _require_files(sandbox, {"log": File(b"1 x\n2 x\n3 x\n")}, _STEPS)

    def test_only_the_named_variables_get_in(self, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setenv("PASSED", "host")
        monkeypatch.setenv("WITHHELD", "host")
        settings = {"pass_env": ("PASSED",), "env": {"A": "suite", "B": "suite"}}
        with opened(self.environment().model_copy(update=settings)) as sandbox:
            script = "echo $PASSED ${WITHHELD:-none} $A $B"
            change = "Give each command `Environment.variables()`, then its own `env`, and nothing else of the host's."
            require_equal(printed(sandbox, script, env={"B": "own"}), "host none suite own", f"`{script}`", change)
            require_equal(printed(sandbox, script), "host none suite suite", f"a later `{script}`", change)

    def test_files_come_back_as_they_went_in(self, sandbox: Sandbox) -> None:
        tree = Tree({f"many/{n}": File(b"%d" % n) for n in range(200)})
        tree |= {"binary": File(EVERY_BYTE * 8192), "nothing": File(), "empty": FOLDER, ".hidden/-rf": File(b"x")}
        tree |= {"bin/run": File(b"#!/bin/sh\necho ran", "executable"), "link": File(b"bin/run", "link")}
        tree |= {"a b/'$данные\n\"": File(b"odd"), "/".join(["long" * 20] * 4): File(b"deep")}
        _put(sandbox, tree)
        _require_files(sandbox, tree, _FILES)
        require_equal(printed(sandbox, "./link", _FILES), "ran", "the output of a linked program", _FILES)

    def test_modes_times_and_hard_links_come_back_as_they_went_in(self, sandbox: Sandbox) -> None:
        """This is optional, so a sandbox that loses them is skipped."""
        moment = 1_000_000_000_123_456_000
        tree = Tree({"a": File(b"", "folder", 0o750, moment), "a/one": File(b"x", "file", 0o400, moment + 1000)})
        tree |= {"two": File(b"x", "file", 0o400, moment + 1000, "a/one"), "link": File(b"/", "link", None, moment)}
        _put(sandbox, tree)
        files = _got(sandbox, sandbox.workspace)
        found, wanted = ({path: file.attributes[:2] for path, file in each.items()} for each in (files, tree))
        change = f"Graders will see the usual modes and the present time. {_FILES}"
        try:
            require_equal(found, wanted, "the modes and times", change)
            links = files["two"].hard_link, files["a/one"].hard_link
            require(links[0] == "a/one" or links[1] == "two", "a `hard_link` on one of two names", links, change)
        except AssertionError as failure:
            pytest.skip(str(failure))

    def test_put_adds_and_replaces_and_the_agent_may_change_it_all(self, sandbox: Sandbox) -> None:
        _put(sandbox, Tree({"a/kept": File(b"1"), "a/b": File(b"old"), "c": File(b"a/kept", "link")}))
        _put(sandbox, Tree({"a/b": File(b"new"), "c": File(b"plain")}))
        _put(sandbox, Tree())
        change = "Have `put` replace the files and links in its way, and leave the rest."
        _require_files(sandbox, {"a/kept": File(b"1"), "a/b": File(b"new"), "c": File(b"plain")}, change)
        _put(sandbox, Tree({".config/x": File(b"home")}), sandbox.home)
        change = "Have `put` write to the folder that it is given, as the user who runs the commands."
        text = printed(sandbox, 'cat ~/.config/x && echo >>a/b && rm -r a c "$HOME/.config"', change)
        require_equal(text, "home", "a file that was put in the home folder", change)
        _require_files(sandbox, {}, change)

    def test_get_reads_a_file_a_folder_or_nothing(self, sandbox: Sandbox) -> None:
        printed(sandbox, "mkdir -p a/b && printf x >a/b/c && ln -s a link")
        wanted = {"a/b": {"c": File(b"x")}, "a/b/c": {".": File(b"x")}, "link": {".": File(b"a", "link")}}
        change = "Give all below a folder, one entry named '.' for a file or link, and no entry for nothing."
        for path in (*wanted, "missing", "a/b/c/below"):
            require_equal(
                _got(sandbox, f"{sandbox.workspace}/{path}"), wanted.get(path, {}), f"`get` of {path}", change
            )

    def test_get_follows_no_link_and_waits_on_no_pipe(self, sandbox: Sandbox) -> None:
        printed(sandbox, "ln -s / root && ln -s loop loop && ln -s ../.. up && mkfifo pipe")
        sandbox.stop()
        found = {path: file for path, file in files_of(sandbox).items() if file.kind != "listed"}
        wanted = {"root": File(b"/", "link"), "loop": File(b"loop", "link"), "up": File(b"../..", "link")}
        change = "Have `get` return a link as a link, and leave out what is not a file, folder or link."
        require_equal(found, wanted, "the workspace", change)
        require_equal(get_file(sandbox, f"{sandbox.workspace}/pipe"), None, "the content of a pipe", change)

    def test_get_reads_hard_links_and_locked_files(self, sandbox: Sandbox) -> None:
        printed(sandbox, "mkdir a b && printf x >a/one && ln a/one b/two && chmod 0 a/one a")
        sandbox.stop()
        files = files_of(sandbox)
        found = [files.get(resolve(files, path) or "") for path in ("a/one", "b/two")]
        change = "Have `get` return each name of a file, and open what the agent closed to its owner."
        require_equal(found, [File(b"x")] * 2, "a/one and b/two", change)

    def test_a_huge_file_is_refused(self, sandbox: Sandbox) -> None:
        printed(sandbox, "dd if=/dev/null of=sparse bs=1048576 seek=1000000")
        sandbox.stop()
        try:
            outcome: object = [path for path, _ in sandbox.get(sandbox.workspace)]
        except Exception as error:
            if isinstance(error, FaultError) and error.fault.kind == "agent" and "limit" in str(error):
                return
            outcome = error
        change = "Call `skilled.plugin.files.check_size` before reading a file."
        fail("a `FaultError` of the cause 'agent' that names the limit, for a file of 1 TB", outcome, change)

    def test_a_deleted_workspace_reads_as_nothing(self, sandbox: Sandbox) -> None:
        sh(sandbox, 'echo >file; rm -rf "$PWD"')
        sandbox.stop()
        _require_files(sandbox, {}, "Have `get` return no entry for a folder that is gone.")

    def test_a_watch_tells_the_files_that_were_left_alone(self, sandbox: Sandbox) -> None:
        """This is optional, so a sandbox that does not watch is skipped."""
        alone = ["alone", "-a b/'$данные\n\"", "12"]
        untouched = _watched(sandbox, [*alone, *USES, "fetched"])
        printed(sandbox, " && ".join(["ls -lR", *USES.values()]))
        get_file(sandbox, f"{sandbox.workspace}/fetched")
        sandbox.stop()
        sandbox.stop()
        change = "Notice every way of opening a file after `watch`, and no listing. If that cannot be, return None."
        with without_error("the untouched files after `stop`", change):
            found = untouched()
        require_equal(found and sorted(found), sorted(alone), "the untouched files", change)

    def test_a_watch_lasts_until_the_last_process_is_stopped(self, sandbox: Sandbox) -> None:
        untouched = _watched(sandbox, ["late"])
        printed(sandbox, "(until [ -e go ]; do sleep 0.05; done; cat late >copy; echo >count; sleep 600) >&- 2>&- &")
        _put(sandbox, Tree({"go": File()}))
        eventually(lambda: _count(sandbox), expected="a background process to go on")
        sandbox.stop()
        found = untouched()
        require(not found, "a file that a background process read to count as used", found, "Watch until `stop`.")

    def test_reports_the_exit_code_and_both_outputs(self, sandbox: Sandbox) -> None:
        done = sh(sandbox, "printf out; printf err >&2; exit 42")
        require_equal(done, Completed(42, b"out", b"err"), "the result", "Keep the two outputs apart, as bytes.")
        change = "Report a signal as 128 plus its number."
        require_equal(sh(sandbox, "kill -9 $$").exit_code, 137, "the exit code after SIGKILL", change)

    def test_a_program_that_cannot_start_gives_127_or_126(self, sandbox: Sandbox) -> None:
        _put(sandbox, Tree({"plain": File(b"text")}))
        codes = [_exec(sandbox, Command([name])).exit_code for name in ("no-such-program", "./plain")]
        require_equal(codes, [127, 126], "the exit codes of a missing program and a plain file", _EXEC)

    def test_arguments_and_variables_stay_text(self, sandbox: Sandbox) -> None:
        script, value = 'printf "%s\\0" "$@" "$VALUE"', "".join(AWKWARD_TEXT)
        done = _exec(sandbox, Command(["sh", "-c", script, "sh", *AWKWARD_TEXT], {"VALUE": value}))
        change = "Pass `argv` and `env` on with no shell, or quote each word."
        require_equal(done.stdout.decode().split("\0"), [*AWKWARD_TEXT, value, ""], "what the command got", change)

    def test_runs_in_the_folder_asked_for(self, sandbox: Sandbox) -> None:
        require_equal(printed(sandbox, "pwd", cwd=sandbox.home), sandbox.home, "`pwd`", "Start it in `Command.cwd`.")
        done = sh(sandbox, "true", cwd=f"{sandbox.workspace}/missing")
        require(done.exit_code, "a failure in a missing `cwd`", done, "Return an exit code other than 0.")

    def test_input_reaches_the_command_and_ends(self, sandbox: Sandbox) -> None:
        data, change = EVERY_BYTE * 8192, "Write `stdin` while reading the output, close it, and ignore a broken pipe."
        require_equal(sh(sandbox, "cat", stdin=data).stdout, data, "the output of `cat`", change)
        require_equal(sh(sandbox, "cat"), Completed(0), "the result of `cat` with no input", change)
        require_equal(sh(sandbox, "echo unread", stdin=data).stdout, b"unread\n", "the output of `echo`", change)

    def test_lines_are_passed_on_whole(self, sandbox: Sandbox) -> None:
        lines: list[bytes] = []
        done = sh(sandbox, "printf 'one\\n\\ntw'; sleep 0.1; printf 'o\\nlast'", on_line=lines.append)
        change = "Send standard output to `on_line` instead of keeping it, as `skilled.plugin.output.Output` does."
        require_equal((lines, done.stdout), ([b"one", b"", b"two", b"last"], b""), "the lines and `stdout`", change)

    def test_a_line_can_end_the_command_with_sigint_first(self, sandbox: Sandbox) -> None:
        script = "trap 'echo >tidied; exit 0' INT; echo ready; while :; do sleep 0.05; done"
        change = "End a command after the seconds that `on_line` returns."
        require_equal(sh(sandbox, script, on_line=lambda line: 0).ended, "asked", "`ended`", change)
        files = files_of(sandbox)
        require("tidied" in files, "the file that it writes on SIGINT", files, "Send SIGINT, wait, then send SIGKILL.")

    def test_a_time_out_ends_even_a_stubborn_command(self, sandbox: Sandbox) -> None:
        done = sh(sandbox, f"trap '' INT TERM; echo started; {COUNTER}", timeout=1)
        change = "At its `timeout`, end that command alone, with SIGKILL if need be, and keep what it printed."
        require_equal((done.ended, done.stdout), ("timeout", b"started\n"), "`ended` and `stdout`", change)
        _require_still(sandbox, change)
        require_equal(printed(sandbox, "echo usable", change), "usable", "the next command's output", change)

    def test_background_processes_live_until_stop(self, sandbox: Sandbox) -> None:
        change = "Have `exec` return when its command ends, and leave what that started running."
        printed(sandbox, f"({COUNTER}) &", change)
        so_far = _count(sandbox)
        eventually(lambda: _count(sandbox) > so_far, expected="a background process to go on", change=change)
        change = "Have `stop` end every process, and do nothing when it is called again."
        with without_error("`stop` to work twice", change):
            sandbox.stop()
            sandbox.stop()
        _require_still(sandbox, change)

    def test_a_later_command_can_signal_an_earlier_ones_process(self, sandbox: Sandbox) -> None:
        change = "Run all of a sandbox's commands as one user, where they see each other's processes."
        printed(sandbox, f"({COUNTER}) >/dev/null 2>&1 & echo $! >pid")
        printed(sandbox, "kill $(cat pid)", change)
        eventually(lambda: not _growth(sandbox), expected="a process that was killed to end", change=change)

    def test_stop_from_another_thread_ends_a_command(self, sandbox: Sandbox) -> None:
        running, script = threading.Event(), f"echo >begun; echo go; {COUNTER}"

        def work() -> None:
            with contextlib.suppress(FaultError):
                sandbox.exec(Command(["sh", "-c", script], timeout=600, on_line=lambda line: running.set()))

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        eventually(running.is_set, 60, "a line from a running command", "Call `on_line` as each line arrives.")
        sandbox.stop()
        eventually(lambda: not thread.is_alive(), 60, "`exec` to return", "Have `stop` end the command under way.")
        files = files_of(sandbox)
        require("begun" in files, "the command's file after `stop`", files, "Remove files in `close`, not in `stop`.")

    def test_nothing_runs_after_stop(self, sandbox: Sandbox) -> None:
        sandbox.stop()
        change = "Have `exec` raise `FaultError` once the sandbox has been stopped."
        with without_error("a `FaultError`", change), contextlib.suppress(FaultError):
            sandbox.exec(Command(["sh", "-c", "echo >ran"]))
        _require_files(sandbox, {}, change)

    def test_a_list_of_allowed_hosts_is_enforced_or_refused(self) -> None:
        environment = self.environment()
        if not environment.can_filter_network:
            settings = {name: getattr(environment, name) for name in environment.model_fields_set}
            with contextlib.suppress(ValueError):
                accepted = type(environment)(**settings | {"network_policy": "allow_declared"})
                fail("`allow_declared` to be refused", accepted, "Leave that check to `Environment`.")
            return
        change = "Leave it no way out but the proxy in `https_proxy`, or do not declare `can_filter_network`."
        filtered = environment.model_copy(update={"network_policy": "allow_declared"})
        with _prepared(filtered, Program("sh")) as provider, without_error("the network policy to hold", change):
            prove_network_policy(provider, environment.type)

    def test_trials_at_once_keep_to_their_own(self, provider: Provider) -> None:
        def trial(number: int) -> None:
            with _sandbox_from(provider) as sandbox:
                _put(sandbox, Tree({f"in{number}": File()}))
                printed(sandbox, f"echo {number} >>~/note; cp ~/note out")
                change = "Have `open` make a new workspace and a new home each time."
                _require_files(sandbox, {f"in{number}": File(), "out": File(b"%d\n" % number)}, change)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(trial, range(4)))


class IsolatedSandboxConformance(SandboxConformance):
    """The tests of a sandbox that declares `isolated`."""

    def test_declares_isolation(self, sandbox: Sandbox) -> None:
        found = bool(self.environment().isolated), bool(sandbox.on_host)
        require_equal(found, (True, False), "`isolated` and `on_host`", "Set them so, or use `SandboxConformance`.")

    def test_the_hosts_files_can_be_neither_read_nor_written(self, sandbox: Sandbox, tmp_path: Path) -> None:
        (planted := tmp_path / "planted").write_text("secret")
        change = "Share none of the host's own folders with it, or do not declare `isolated`."
        done = _exec(sandbox, Command(["cat", str(planted)]))
        require(done.exit_code, "`cat` of a file on the host to fail", done, change)
        sh(sandbox, 'mkdir -p "$FOLDER"; echo >"$FOLDER/made"', env={"FOLDER": str(tmp_path)})
        require_equal(os.listdir(tmp_path), ["planted"], "the files in a folder of the host's", change)

    def test_get_cannot_be_led_to_the_hosts_files(self, sandbox: Sandbox, tmp_path: Path) -> None:
        (tmp_path / "planted").write_text("secret")
        printed(sandbox, 'ln -s "$FOLDER" link', env={"FOLDER": str(tmp_path)})
        found = get_file(sandbox, f"{sandbox.workspace}/link/planted")
        require_equal(found, None, "a host file behind the agent's link", "Have `get` follow no link on the host.")

    def test_put_cannot_be_led_to_the_hosts_files(self, sandbox: Sandbox, tmp_path: Path) -> None:
        printed(sandbox, 'ln -s "$FOLDER" link', env={"FOLDER": str(tmp_path)})
        change = "Have `put` follow no link on the host: replace it, or raise `FaultError`."
        with without_error("no error but a `FaultError`", change), contextlib.suppress(FaultError):
            sandbox.put(sandbox.workspace, Tree({"link/made": File()}))
        require_equal(os.listdir(tmp_path), [], "the files in a host folder behind the agent's link", change)

    def test_other_trials_cannot_be_seen(self, provider: Provider, sandbox: Sandbox) -> None:
        with _sandbox_from(provider) as other:
            printed(other, "echo >mark; echo >~/mark; echo >/tmp/mark; sleep 86399 >/dev/null 2>&1 &")
            seen = sh(sandbox, 'ls "$A/mark" "$B/mark" /tmp/mark', env={"A": other.workspace, "B": other.home}).stdout
            require(not seen, "no file of another trial", seen, "Give each sandbox its own workspace, home and /tmp.")
            _require_unseen(sandbox, b"86399", "another trial")

    def test_the_hosts_processes_cannot_be_seen(self, sandbox: Sandbox) -> None:
        with subprocess.Popen(["sh", "-c", "read mark_of_the_host"], stdin=subprocess.PIPE):
            _require_unseen(sandbox, b"mark_of_the_host", "the host")


def _require_unseen(sandbox: Sandbox, mark: bytes, owner: str) -> None:
    seen = [word for word in sh(sandbox, "cat /proc/[0-9]*/cmdline").stdout.split(b"\0") if mark in word]
    require(not seen, f"no process of {owner} in /proc", seen, "Give each sandbox its own process namespace.")
