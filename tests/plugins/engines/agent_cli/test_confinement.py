"""The confinement that is put around a whole CLI on the bare host."""

import os
import subprocess

import pytest

from skilled.plugin import Command
from skilled_plugins.engines.agent_cli import confinement
from support.agents import needs_codex
from support.machine import needs_bwrap

pytestmark = needs_bwrap


def test_a_command_writes_only_where_it_may_and_cannot_uncover_the_answers(rig):
    rig.write({"evals [*]/case": "zebra", "-labels": "zebra", "notes": "plain"})
    (rig.home / "link").symlink_to(rig.home / "evals [*]")
    sandbox = rig.open()
    script = f"""
        cd {rig.home}; umount link ./-labels; mount -o remount,rw /
        cat link/case ./-labels notes /proc/{os.getpid()}/root$PWD/-labels
        touch new link/new {sandbox.workspace}/../new {sandbox.workspace}/new
    """
    hidden = [f"{rig.home}/{name}" for name in ("link", "-labels", "missing")]
    done = sandbox.exec(confinement.confined(Command(["sh", "-c", script]), [sandbox.workspace], hidden))

    assert done.stdout == b"plain"
    assert [*rig.home.rglob("new"), *rig.workspace.parent.rglob("new")] == [rig.workspace / "new"]


def test_a_command_can_end_its_own_processes_and_not_the_users(rig):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as users:
        script = f"kill {users.pid}; sleep 99 & kill $! && echo ended"
        assert rig.open().exec(confinement.confined(Command(["sh", "-c", script]), [], [])).stdout == b"ended\n"
    assert users.returncode == 0


def test_a_server_that_a_command_leaves_runs_on_and_ends_with_the_trial(rig):
    sandbox = rig.open()
    script = "(until [ -e go ]; do sleep .02; done; exec 9>held; flock 9; touch went; sleep 99) >/dev/null 2>&1 &"
    assert not sandbox.exec(confinement.confined(Command(["sh", "-c", script]), [sandbox.workspace], [])).exit_code
    assert not sandbox.exec(Command(["sh", "-c", "touch go; until [ -e went ]; do sleep .02; done"])).exit_code
    sandbox.stop()
    subprocess.run(["flock", "-n", rig.workspace / "held", "true"], check=True)


def test_an_interrupted_command_is_waited_for(rig):
    code = (
        "import signal, time; signal.signal(2, lambda *_: (time.sleep(.1), exit(3))); print(flush=True); time.sleep(99)"
    )
    command = Command(["python3", "-c", code], on_line=lambda _: 0)
    assert rig.open().exec(confinement.confined(command, [], [])).exit_code == 3


@pytest.mark.parametrize(
    ("bwrap", "reason"),
    [
        (None, None),
        ("exit 127", "it needs bubblewrap (bwrap), which is missing"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "a write outside the workspace was not refused"),
    ],
)
def test_it_is_tried_before_it_is_trusted(rig, bwrap, reason):
    if bwrap:
        rig.program("bwrap", bwrap)
    assert confinement.obstacle(rig.open()) == reason


@needs_codex
def test_where_bubblewrap_does_not_nest_codex_hides_the_answers_itself(rig, monkeypatch):
    monkeypatch.setattr(confinement, "can_nest", lambda _: False)
    rig.write({"evals/case": "zebra", "notes": "PLAIN"})
    script = [{"shell": f"cd {rig.home}; cat evals/case notes"}, "Hi."]
    rig.send("codex", script, hidden_paths=[f"{rig.home}/evals"])
    assert ("zebra" in rig.seen, "PLAIN" in rig.seen) == (False, True)
