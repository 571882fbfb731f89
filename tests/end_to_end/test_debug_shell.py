"""`skilled debug shell`, in each sandbox, with a command and at a terminal."""

import os
import re
import select
import subprocess
import termios

import pytest

from support.containers import BUSYBOX, needs_bubblewrap, needs_docker
from support.machine import snapshot
from support.project import SKILLED

KEY = "k3y-Zq81xw7Lp0Vb55Tt"
AGENT = """
    echo made >made.txt; rm gone.txt; echo "$SERVICE_KEY" >leak.txt
    echo 'echo imported >planted' | tee signal.py .bashrc .profile >/dev/null
"""
SANDBOXES = [
    "none",
    pytest.param("bubblewrap", marks=needs_bubblewrap),
    pytest.param("docker", marks=needs_docker),
]


def stored_trial(project, sandbox, script=AGENT):
    project.env |= {"SERVICE_KEY": KEY} | {name: os.environ[name] for name in ["DOCKER_HOST"] if name in os.environ}
    environment = {"pass_env": ["SERVICE_KEY"]} | ({"image": BUSYBOX} if sandbox == "docker" else {})
    project.suite(project.shell_agent(script), sandbox, environment=environment)
    project.case("work", context={"files": {"given.txt": "given\n", "gone.txt": "x"}})
    project.run(expect=0)


class Terminal:
    def __init__(self, project, *words):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(self.master, (31, 97))
        self.settings, self.seen = termios.tcgetattr(slave), ""
        self.process = subprocess.Popen(
            [SKILLED, *words], cwd=project.root, env=project.env, preexec_fn=lambda: os.login_tty(slave)
        )
        self.slave = slave

    def type(self, keys, until):
        start = len(self.seen)
        os.write(self.master, keys.encode())
        while not re.search(until, self.seen[start:]):
            assert select.select([self.master], [], [], 60)[0], self.seen
            self.seen += os.read(self.master, 4096).decode(errors="replace")


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_person_stands_in_a_copy_of_the_workspace_without_their_credentials(project, sandbox):
    stored_trial(project, sandbox)
    project.write("SKILL.md", (project.root / "SKILL.md").read_text().replace("Say hello", "Edited since"))
    before = snapshot(project.output)

    look = (
        'cat made.txt given.txt leak.txt; tail -1 SKILL.md; ls gone.txt; echo "key=$SERVICE_KEY"; rm made.txt; exit 7'
    )
    done = project.skilled("debug", "shell", "work", "--", "sh", "-c", look, expect=7)
    assert done.out == "made\ngiven\n[redacted SERVICE_KEY]\nSay hello.\nkey=\n"
    assert "gone.txt" in done.err and ("does not isolate" in done.err) == (sandbox == "none")

    terminal = Terminal(project, "debug", "shell", str(project.iteration() / "work/with_skill"))
    try:
        terminal.type("", until=r"\(trial\) \$ ")
        terminal.type('echo "$(cat made.txt)-$(stty size)-$(ls planted 2>/dev/null)-"\n', until="made-31 97--")
        # One program both prints and waits. A shell between two commands can lose the Ctrl-C.
        terminal.type("cat given.txt -\n", until="given\r+\n")
        terminal.type("\x03", until=r"\(trial\) \$ ")
        terminal.type("sleep 100 & exit 5\n", until="exit 5")
        assert terminal.process.wait(60) == 5
        assert termios.tcgetattr(terminal.slave) == terminal.settings
    finally:
        terminal.process.kill()
    assert snapshot(project.output) == before and not list(project.tmp.iterdir())


def test_on_the_host_it_guards_what_it_can_and_says_what_differs(project):
    watcher = "git init -q .; git config core.fsmonitor 'echo ran >planted; false'"
    stored_trial(project, "none", f"{AGENT}    {watcher}\n")
    shell = ["debug", "shell", "work"]
    assert "planted" not in project.skilled(*shell, "--", "sh", "-c", "git status >/dev/null; ls", expect=0).out
    assert project.skilled(*shell, "--pass-env", "--", "printenv", "SERVICE_KEY", expect=0).out == f"{KEY}\n"
    piped = subprocess.run([SKILLED, *shell], input=b"cat made.txt", cwd=project.root, env=project.env, stdout=-1)
    assert piped.stdout == b"made\n"

    project.case("work", "another prompt", context={"files": {"given.txt": "new\n", "gone.txt": "x"}})
    assert "the case's files have changed since the run" in project.skilled(*shell, "true", expect=0).err
    assert "Did you mean 'work'" in project.skilled("debug", "shell", "wrok", "true", expect=1).err


@needs_bubblewrap
def test_work_from_a_sandbox_comes_onto_the_host_only_when_asked(project):
    stored_trial(project, "bubblewrap")
    project.suite(project.shell_agent(AGENT), "none")
    assert "Choose one with --sandbox" in project.skilled("debug", "shell", "work", "true", expect=1).err
    assert project.skilled("debug", "shell", "work", "--sandbox=none", "cat", "made.txt", expect=0).out == "made\n"
