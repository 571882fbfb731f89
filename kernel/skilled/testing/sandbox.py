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
from collections.abc import Callable, Iterator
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
    get_file,
)

EVERY_BYTE = bytes(range(256))
AWKWARD_TEXT = ["a b", "", "$HOME", "`id`", "'\"", "*", "-n", "line\nbreak", "данные", "\\", "; exit 3"]
COUNTER = "while :; do echo >>count; sleep 0.05; done"


def sh(sandbox: Sandbox, script: str, **options: Any) -> Completed:
    return sandbox.exec(Command(["sh", "-c", script], **options))


def printed(sandbox: Sandbox, script: str, **options: Any) -> str:
    """The output of a script that must succeed."""
    done = sh(sandbox, script, **options)
    assert (done.exit_code, done.ended) == (0, "exited"), done.last_output
    return done.stdout.decode().strip()


def files_of(sandbox: Sandbox) -> Tree:
    return Tree(sandbox.get(sandbox.workspace)).without_implied_folders()


def eventually(condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextlib.contextmanager
def opened(environment: Environment, *programs: Program) -> Iterator[Sandbox]:
    """A sandbox as a trial would get it, set-up steps included."""
    provider = environment.prepare(programs, print)
    with contextlib.closing(provider), contextlib.closing(provider.open()) as sandbox:
        for step in provider.pending_steps:
            printed(sandbox, step.run)
        yield sandbox


def _count(sandbox: Sandbox) -> int:
    return len(get_file(sandbox, f"{sandbox.workspace}/count") or b"")


def _is_still(sandbox: Sandbox) -> bool:
    before = _count(sandbox)
    time.sleep(0.3)
    return _count(sandbox) == before


class SandboxConformance:
    """Subclass it as `TestSomething` and write `environment`."""

    def environment(self) -> Environment:
        """The settings to test, with no set-up steps."""
        raise NotImplementedError

    @pytest.fixture
    def provider(self) -> Iterator[Provider]:
        with contextlib.closing(self.environment().prepare([Program("sh")], print)) as provider:
            yield provider

    @pytest.fixture
    def sandbox(self, provider: Provider) -> Iterator[Sandbox]:
        with contextlib.closing(provider.open()) as sandbox:
            yield sandbox

    def test_starts_empty_with_a_home_outside_the_workspace(self, sandbox: Sandbox) -> None:
        assert not files_of(sandbox)
        assert not list(sandbox.get(sandbox.home))
        assert not f"{sandbox.home}/".startswith(f"{sandbox.workspace}/")
        assert printed(sandbox, 'echo "$HOME"; pwd').splitlines() == [sandbox.home, sandbox.workspace]

    def test_identity_is_stable(self, provider: Provider) -> None:
        with contextlib.closing(self.environment().prepare([Program("sh")], print)) as again:
            assert again.identity == provider.identity

    def test_a_set_up_step_may_add_a_program(self) -> None:
        step = SetupStep(run="echo 'echo added' >~/tool && chmod +x ~/tool")
        with opened(self.environment().model_copy(update={"setup_steps": (step,)}), Program("tool")) as sandbox:
            assert printed(sandbox, "PATH=~ tool") == "added"

    def test_set_up_steps_run_in_order_in_the_workspace(self) -> None:
        steps = tuple(SetupStep(run=f"echo {n} $WORD >>log", per_trial=n == 2) for n in (1, 2, 3))
        with opened(self.environment().model_copy(update={"setup_steps": steps, "env": {"WORD": "x"}})) as sandbox:
            assert files_of(sandbox) == {"log": File(b"1 x\n2 x\n3 x\n")}

    def test_only_the_named_variables_get_in(self, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setenv("PASSED", "host")
        monkeypatch.setenv("WITHHELD", "host")
        settings = {"pass_env": ("PASSED",), "env": {"A": "suite", "B": "suite"}}
        with opened(self.environment().model_copy(update=settings)) as sandbox:
            script = "echo $PASSED ${WITHHELD:-none} $A $B"
            assert printed(sandbox, script, env={"B": "command"}) == "host none suite command"
            assert printed(sandbox, script) == "host none suite suite"

    def test_files_come_back_as_they_went_in(self, sandbox: Sandbox) -> None:
        tree = Tree({f"many/{n}": File(b"%d" % n) for n in range(200)})
        tree |= {
            "binary": File(EVERY_BYTE * 8192),
            "nothing": File(),
            "empty": FOLDER,
            ".hidden/-rf": File(b"x"),
        }
        tree |= {"bin/run": File(b"#!/bin/sh\necho ran", "executable"), "link": File(b"bin/run", "link")}
        tree |= {"a b/'$данные\n\"": File(b"odd"), "/".join(["long" * 20] * 4): File(b"deep")}
        sandbox.put(sandbox.workspace, tree)
        assert files_of(sandbox) == tree
        assert printed(sandbox, "./link") == "ran"

    def test_modes_times_and_hard_links_come_back_as_they_went_in(self, sandbox: Sandbox) -> None:
        moment = 1_000_000_000_123_456_000
        tree = Tree({"a": File(b"", "folder", 0o750, moment), "a/one": File(b"x", "file", 0o400, moment + 1000)})
        tree |= {"two": File(b"x", "file", 0o400, moment + 1000, "a/one"), "link": File(b"/", "link", None, moment)}
        sandbox.put(sandbox.workspace, tree)
        found = dict(sandbox.get(sandbox.workspace))
        assert {path: file.attributes[:2] for path, file in found.items()} == {
            path: file.attributes[:2] for path, file in tree.items()
        }
        assert found["two"].hard_link == "a/one" or found["a/one"].hard_link == "two"

    def test_put_adds_and_replaces_and_the_agent_may_change_it_all(self, sandbox: Sandbox) -> None:
        sandbox.put(sandbox.workspace, Tree({"a/kept": File(b"1"), "a/b": File(b"old"), "c": File(b"a/kept", "link")}))
        sandbox.put(sandbox.workspace, Tree({"a/b": File(b"new"), "c": File(b"plain")}))
        sandbox.put(sandbox.workspace, Tree())
        assert files_of(sandbox) == {"a/kept": File(b"1"), "a/b": File(b"new"), "c": File(b"plain")}
        sandbox.put(sandbox.home, Tree({".config/x": File(b"home")}))
        assert printed(sandbox, 'cat ~/.config/x && echo >>a/b && rm -r a c "$HOME/.config"') == "home"
        assert not files_of(sandbox)

    def test_get_reads_a_file_a_folder_or_nothing(self, sandbox: Sandbox) -> None:
        printed(sandbox, "mkdir -p a/b && printf x >a/b/c && ln -s a link")
        found = {path: dict(sandbox.get(f"{sandbox.workspace}/{path}")) for path in ("a/b", "a/b/c", "link")}
        assert found == {
            "a/b": {"c": File(b"x")},
            "a/b/c": {".": File(b"x")},
            "link": {".": File(b"a", "link")},
        }
        assert not list(sandbox.get(f"{sandbox.workspace}/missing"))
        assert not list(sandbox.get(f"{sandbox.workspace}/a/b/c/below"))

    def test_get_follows_no_link_and_waits_on_no_pipe(self, sandbox: Sandbox) -> None:
        printed(sandbox, "ln -s / root && ln -s loop loop && ln -s ../.. up && mkfifo pipe")
        sandbox.stop()
        found = {path: file for path, file in files_of(sandbox).items() if file.kind != "listed"}
        assert found == {
            "root": File(b"/", "link"),
            "loop": File(b"loop", "link"),
            "up": File(b"../..", "link"),
        }
        assert get_file(sandbox, f"{sandbox.workspace}/pipe") is None

    def test_get_reads_hard_links_and_locked_files(self, sandbox: Sandbox) -> None:
        printed(sandbox, "mkdir a b && printf x >a/one && ln a/one b/two && chmod 0 a/one a")
        sandbox.stop()
        found = files_of(sandbox)
        assert [found[resolve(found, path) or ""] for path in ("a/one", "b/two")] == [File(b"x")] * 2

    def test_a_huge_file_is_refused(self, sandbox: Sandbox) -> None:
        printed(sandbox, "dd if=/dev/null of=sparse bs=1048576 seek=1000000")
        sandbox.stop()
        with pytest.raises(FaultError, match="limit") as raised:
            files_of(sandbox)
        assert raised.value.fault.kind == "agent"

    def test_a_deleted_workspace_reads_as_nothing(self, sandbox: Sandbox) -> None:
        sh(sandbox, 'echo >file; rm -rf "$PWD"')
        sandbox.stop()
        assert not files_of(sandbox)

    def test_reports_the_exit_code_and_both_outputs(self, sandbox: Sandbox) -> None:
        assert sh(sandbox, "printf out; printf err >&2; exit 42") == Completed(42, b"out", b"err")
        assert sh(sandbox, "kill -9 $$").exit_code == 137

    def test_a_program_that_cannot_start_gives_127_or_126(self, sandbox: Sandbox) -> None:
        sandbox.put(sandbox.workspace, Tree({"plain": File(b"text")}))
        codes = [sandbox.exec(Command([name])).exit_code for name in ("no-such-program", "./plain")]
        assert codes == [127, 126]

    def test_arguments_and_variables_stay_text(self, sandbox: Sandbox) -> None:
        script = 'printf "%s\\0" "$@" "$VALUE"'
        done = sandbox.exec(Command(["sh", "-c", script, "sh", *AWKWARD_TEXT], {"VALUE": "".join(AWKWARD_TEXT)}))
        assert done.stdout.decode().split("\0") == [*AWKWARD_TEXT, "".join(AWKWARD_TEXT), ""]

    def test_runs_in_the_folder_asked_for(self, sandbox: Sandbox) -> None:
        assert printed(sandbox, "pwd", cwd=sandbox.home) == sandbox.home
        assert sh(sandbox, "true", cwd=f"{sandbox.workspace}/missing").exit_code != 0

    def test_input_reaches_the_command_and_ends(self, sandbox: Sandbox) -> None:
        data = EVERY_BYTE * 8192
        assert sh(sandbox, "cat", stdin=data).stdout == data
        assert sh(sandbox, "cat") == Completed(0)
        assert sh(sandbox, "echo unread", stdin=data).stdout == b"unread\n"

    def test_lines_are_passed_on_whole(self, sandbox: Sandbox) -> None:
        lines: list[bytes] = []
        done = sh(sandbox, "printf 'one\\n\\ntw'; sleep 0.1; printf 'o\\nlast'", on_line=lines.append)
        assert (lines, done.stdout) == ([b"one", b"", b"two", b"last"], b"")

    def test_a_line_can_end_the_command_with_sigint_first(self, sandbox: Sandbox) -> None:
        script = "trap 'echo >tidied; exit 0' INT; echo ready; while :; do sleep 0.05; done"
        assert sh(sandbox, script, on_line=lambda line: 0).ended == "asked"
        assert "tidied" in files_of(sandbox)

    def test_a_time_out_ends_even_a_stubborn_command(self, sandbox: Sandbox) -> None:
        done = sh(sandbox, f"trap '' INT TERM; echo started; {COUNTER}", timeout=1)
        assert (done.ended, done.stdout) == ("timeout", b"started\n")
        assert _is_still(sandbox)
        assert printed(sandbox, "echo usable") == "usable"

    def test_background_processes_live_until_stop(self, sandbox: Sandbox) -> None:
        printed(sandbox, f"({COUNTER}) &")
        so_far = _count(sandbox)
        eventually(lambda: _count(sandbox) > so_far)
        sandbox.stop()
        sandbox.stop()
        assert _is_still(sandbox)

    def test_a_later_command_can_signal_an_earlier_ones_process(self, sandbox: Sandbox) -> None:
        printed(sandbox, f"({COUNTER}) >/dev/null 2>&1 & echo $! >pid")
        printed(sandbox, "kill $(cat pid)")
        eventually(lambda: _is_still(sandbox))

    def test_stop_from_another_thread_ends_a_command(self, sandbox: Sandbox) -> None:
        running = threading.Event()

        def work() -> None:
            with contextlib.suppress(FaultError):
                sh(
                    sandbox,
                    f"echo >begun; echo go; {COUNTER}",
                    timeout=600,
                    on_line=lambda line: running.set(),
                )

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        assert running.wait(60)
        sandbox.stop()
        thread.join(60)
        assert not thread.is_alive()
        assert "begun" in files_of(sandbox)

    def test_nothing_runs_after_stop(self, sandbox: Sandbox) -> None:
        sandbox.stop()
        with contextlib.suppress(FaultError):
            sh(sandbox, "echo >ran")
        assert not files_of(sandbox)

    def test_trials_at_once_keep_to_their_own(self, provider: Provider) -> None:
        def trial(number: int) -> Tree:
            with contextlib.closing(provider.open()) as sandbox:
                sandbox.put(sandbox.workspace, Tree({f"in{number}": File()}))
                printed(sandbox, f"echo {number} >>~/note; cp ~/note out")
                return files_of(sandbox)

        with ThreadPoolExecutor(4) as pool:
            trees = list(pool.map(trial, range(4)))
        assert trees == [{f"in{n}": File(), "out": File(b"%d\n" % n)} for n in range(4)]


class IsolatedSandboxConformance(SandboxConformance):
    """For a sandbox that declares `isolated`."""

    def test_declares_isolation(self, sandbox: Sandbox) -> None:
        assert self.environment().isolated
        assert not sandbox.on_host

    def test_the_hosts_files_can_be_neither_read_nor_written(self, sandbox: Sandbox, tmp_path: Path) -> None:
        (planted := tmp_path / "planted").write_text("secret")
        assert sandbox.exec(Command(["cat", str(planted)])).exit_code != 0
        sh(sandbox, 'mkdir -p "$FOLDER"; echo >"$FOLDER/made"', env={"FOLDER": str(tmp_path)})
        assert os.listdir(tmp_path) == ["planted"]

    def test_get_cannot_be_led_to_the_hosts_files(self, sandbox: Sandbox, tmp_path: Path) -> None:
        (tmp_path / "planted").write_text("secret")
        assert sandbox.exec(Command(["ln", "-s", str(tmp_path), "link"])).exit_code == 0
        assert get_file(sandbox, f"{sandbox.workspace}/link/planted") is None

    def test_put_cannot_be_led_to_the_hosts_files(self, sandbox: Sandbox, tmp_path: Path) -> None:
        assert sandbox.exec(Command(["ln", "-s", str(tmp_path), "link"])).exit_code == 0
        with contextlib.suppress(FaultError):
            sandbox.put(sandbox.workspace, Tree({"link/made": File()}))
        assert not os.listdir(tmp_path)

    def test_other_trials_cannot_be_seen(self, provider: Provider, sandbox: Sandbox) -> None:
        with contextlib.closing(provider.open()) as other:
            printed(other, "echo >mark; echo >~/mark; echo >/tmp/mark; sleep 86399 >/dev/null 2>&1 &")
            places = {"A": other.workspace, "B": other.home}
            assert sh(sandbox, 'ls "$A/mark" "$B/mark" /tmp/mark', env=places).stdout == b""
            assert b"86399" not in sh(sandbox, "cat /proc/[0-9]*/cmdline").stdout

    def test_the_hosts_processes_cannot_be_seen(self, sandbox: Sandbox) -> None:
        with subprocess.Popen(["sh", "-c", "read mark_of_the_host"], stdin=subprocess.PIPE):
            assert b"mark_of_the_host" not in sh(sandbox, "cat /proc/[0-9]*/cmdline").stdout
