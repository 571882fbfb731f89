"""The helper process that starts a trial's commands, on Pythons and machines where something is missing."""

import os
import pty
import subprocess
import sys
from contextlib import closing, contextmanager

import psutil
import pytest

from skilled.contract.evidence import FaultError
from skilled.errors import SkilledError
from skilled.plugin import Command
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap, provider
from skilled_plugins.sandboxes.host import supervisors
from skilled_plugins.sandboxes.none import NoSandbox
from support.machine import needs_bwrap
from support.project import SKILLED, wait_for


@contextmanager
def supervisor_after(code, monkeypatch):
    """A sandbox whose supervisor runs on a Python that has first run `code`."""
    *python, start, folder = supervisors.SUPERVISOR
    monkeypatch.setattr(supervisors, "SUPERVISOR", (*python, f"import os, sys\n{code}\n{start}", folder))
    supervisors.close_pools()
    try:
        with closing(NoSandbox(type="none").prepare([], print)) as host:
            yield host.open()
    finally:
        supervisors.close_pools()


def parent_of_commands(host):
    with closing(host.open()) as sandbox:
        return psutil.Process(int(sandbox.exec(Command(["sh", "-c", "echo $PPID"])).stdout))


def test_runs_share_supervisors_and_each_still_ends_what_is_its_own():
    first, second = (NoSandbox(type="none").prepare([], print) for _ in range(2))
    assert parent_of_commands(first) == parent_of_commands(second)
    left_open, in_use = first.open(), second.open()
    ended, alive = (
        int(each.exec(Command(["sh", "-c", "sleep 600 >&- 2>&- & echo $!"])).stdout) for each in (left_open, in_use)
    )
    first.close()
    assert (psutil.pid_exists(ended), os.path.exists(left_open.workspace)) == (False, False)
    assert (psutil.pid_exists(alive), os.path.exists(in_use.workspace)) == (True, True)
    in_use.close()
    supervisor = parent_of_commands(second)
    second.close()
    with closing(NoSandbox(type="none").prepare([], print)) as third:
        assert parent_of_commands(third) == supervisor


@pytest.mark.parametrize("victim", [lambda supervisor: supervisor, psutil.Process.parent])
def test_a_process_that_was_killed_between_runs_does_not_harm_the_next(victim):
    with closing(NoSandbox(type="none").prepare([], print)) as host:
        killed = victim(supervisor := parent_of_commands(host))
    killed.kill()
    killed.wait(30)
    with closing(NoSandbox(type="none").prepare([], print)) as host:
        assert parent_of_commands(host) != supervisor


def test_a_fork_of_the_program_has_its_own_supervisors_and_a_kill_leaves_no_runs_folder(tmp_path):
    script = """
import os
from skilled.plugin import Command
from skilled_plugins.sandboxes.none import NoSandbox
def show_supervisor():
    sandbox = NoSandbox(type="none").prepare([], print).open()
    os.write(1, sandbox.exec(Command(["sh", "-c", "echo $PPID"])).stdout)
    sandbox.close()
show_supervisor()
if os.fork():
    os.wait()
show_supervisor()
os.kill(os.getpid(), 9)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=os.environ | {"TMPDIR": tmp_path})
    before, in_fork, after = done.stdout.split()
    assert before == after != in_fork
    wait_for(lambda: not os.listdir(tmp_path))


def test_a_supervisor_that_cannot_start_gives_its_own_error(monkeypatch):
    with (
        pytest.raises(FaultError, match="No module named '_missing'") as raised,
        supervisor_after("import _missing", monkeypatch),
    ):
        pass
    assert raised.value.fault.cause == "setup"


def test_a_supervisor_that_fails_later_gives_its_own_error(monkeypatch):
    code = "def spawn(*_, **__): raise NotImplementedError('not on this platform')\nos.posix_spawnp = spawn"
    with supervisor_after(code, monkeypatch) as sandbox:
        for attempt in (lambda: sandbox.exec(Command(["true"])), sandbox.close):
            with pytest.raises(FaultError, match="NotImplementedError: not on this platform"):
                attempt()


def test_a_warning_is_neither_an_answer_nor_the_reason_for_a_kill(monkeypatch):
    with supervisor_after("print('a warning.', file=sys.stderr)", monkeypatch) as sandbox:
        assert sandbox.exec(Command(["echo", "hi"])).stdout == b"hi\n"
        with pytest.raises(FaultError, match="was killed"):
            sandbox.exec(Command(["sh", "-c", "kill -KILL $PPID"]))


@pytest.mark.parametrize("sandbox", ["none", pytest.param("bubblewrap", marks=needs_bwrap)])
def test_a_command_leads_its_own_group_and_cannot_reach_the_users_terminal(project, sandbox):
    agent = """
        try:
            os.close(os.open("/dev/tty", os.O_RDWR))
        except OSError:
            answer(f"no terminal, leader: {os.getpgrp() == os.getpid()}")
    """
    project.suite(project.python_agent(agent), sandbox)
    project.case("a", expect={"must_contain": ["no terminal, leader: True"]})
    ours, terminal = pty.openpty()
    with open(ours), open(terminal):
        argv = ["setsid", "--ctty", "--wait", "sh", "-c", f": </dev/tty && exec {SKILLED} run"]
        done = subprocess.run(argv, cwd=project.root, env=project.env, stdin=terminal, capture_output=True)
    assert done.returncode == 0, done


@pytest.mark.parametrize(
    ("printed", "switch", "blamed"),
    [
        ("bwrap: setting up uid map: Permission denied", "1", {"namespaces", "AppArmor"}),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "1", {"namespaces", "AppArmor"}),
        ("bwrap: Creating new namespace failed: Operation not permitted", "0", {"namespaces"}),
        ("bwrap: Can't find source path /opt/gone: No such file or directory", "1", set()),
        ("python3: error while loading shared libraries: libpython3.so", "1", set()),
    ],
)
def test_bubblewrap_blames_only_what_could_be_the_cause(tmp_path, monkeypatch, printed, switch, blamed):
    (tmp_path / "bwrap").write_text(f'#!/bin/sh\necho "{printed}" >&2; exit 1')
    (tmp_path / "bwrap").chmod(0o755)
    (tmp_path / "switch").write_text(f"{switch}\n")
    monkeypatch.setattr(provider, "APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(SkilledError, match=printed) as raised:
        Bubblewrap(type="bubblewrap").prepare([], print)
    assert {word for word in ("namespaces", "AppArmor") if word in str(raised.value)} == blamed
