import os
import pty
import re
import select
import signal
import subprocess
from types import SimpleNamespace

import pytest
from rich.console import Console

from skilled.contract.report import ArmRecord
from skilled.plugin import Arm, Trial
from skilled.testing.results import report, row
from skilled_plugins.observers.arms import ArmLabels
from skilled_plugins.observers.progress import counts
from skilled_plugins.observers.progress.display import Display
from support.project import SKILLED, rules, says

COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:3\d|9\d)[;m]")
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


class Terminal:
    """Runs the command on a pseudo-terminal."""

    def __init__(self, project, **env):
        self._reading, device = pty.openpty()
        env = project.env | {"TERM": "xterm-256color", "COLUMNS": "120"} | env
        self.process = subprocess.Popen(
            [SKILLED, "run"], cwd=project.root, env=env, stdin=device, stdout=device, stderr=device
        )
        os.close(device)
        self._seen = b""

    def until(self, pattern):
        while not re.search(pattern, text := self._seen.decode(errors="replace"), re.DOTALL):
            assert select.select([self._reading], [], [], 60)[0], text
            self._seen += os.read(self._reading, 65536)
        return text

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._reading)


@pytest.fixture
def terminal(project):
    """The last of three cases runs until the file `go` exists."""
    agent = f"""
        while case_id == "c-slow" and not Path({str(project.base / "go")!r}).exists():
            time.sleep(0.02)
        answer(prompt, cost_usd=0.25)
    """
    project.suite(project.python_agent(agent), cases={"defaults": {"timeout_seconds": 60}})
    for name, prompt in (("a-fine", "hello"), ("b-broken", "bye"), ("c-slow", "hello")):
        project.case(name, prompt, judge=rules(says("hello")))
    opened = []
    yield lambda **env: opened.append(Terminal(project, **env)) or opened[-1]
    for one in opened:
        one.close()


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}], ids=["colour", "NO_COLOR"])
def test_a_terminal_shows_what_runs_the_counts_the_spending_and_the_time_left(project, terminal, env):
    screen = terminal(**env)
    screen.until(r"2/3[^\n]*1 passed[^\n]*1 failed[^\n]*\$0\.50[^\n]*about \d+ s left[^\n]*\n[^\n]*c-slow")
    (project.base / "go").touch()
    text = screen.until("Results:")
    assert text.index("b-broken  ") < text.rindex(SHOW_CURSOR) < text.index("1 of 3 cases failed")
    assert bool(COLOUR.search(text)) == (not env)


def test_ctrl_c_gives_the_cursor_back(terminal):
    screen = terminal()
    screen.until("c-slow")
    screen.process.send_signal(signal.SIGINT)
    text = screen.until("--resume")
    assert text.rindex(HIDE_CURSOR) < text.rindex(SHOW_CURSOR)


def test_plain_lines_go_to_standard_error_without_loading_rich(project):
    project.suite()
    project.case("fine", "hello", judge=rules(says("hello")))
    project.case("odd", "bye", judge=rules(says("hello")))
    result = project.run(env={"PYTHONPROFILEIMPORTTIME": "1"}, expect=1)
    assert re.search(
        r"^\[1/2\] PASS  fine  .*\n(import time.*\n)*\[2/2\] FAIL  odd  .* expected: ", result.err, re.MULTILINE
    )
    assert "[1/2]" not in result.out
    assert "\x1b" not in result.text
    assert not re.search(r"\| +(rich|jinja2)$", result.err, re.MULTILINE)


def test_time_left_allows_for_parallelism_and_ignores_resumed_trials(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(counts, "time", clock)
    state = counts.RunCounts(planned=11, parallelism=2, labels={"": ArmLabels()})
    old, first, second = (Trial(SimpleNamespace(id=name), Arm("with_skill", "candidate", None)) for name in "abc")
    now = 100
    state.finish(old, row("a"), resumed=True, skill="")
    state.start(first, "")
    assert state.seconds_left() is None
    now = 110
    state.finish(first, row("b"), resumed=False, skill="")
    state.start(second, "")
    now = 114
    assert state.seconds_left() == (6 + 8 * 10) / 2


def test_a_failure_without_the_skill_is_not_counted_as_a_failure():
    state = counts.RunCounts(labels={"": ArmLabels()})
    for arm in (Arm("without_skill", "baseline", None), Arm("old", "reference", None)):
        trial = Trial(SimpleNamespace(id="a"), arm)
        state.finish(trial, row("a", False, configuration=trial.configuration), True, "")
    assert state.outcomes == {"": {"baseline": 1, "of the old Skill": 1}}


def test_a_matrix_is_counted_arm_by_arm(capsys):
    arms = [ArmRecord(id=name, role="candidate", engine="engine", agent=f"[b]{name}") for name in ("large", "small")]
    state = counts.RunCounts(planned=4, labels={"": ArmLabels(report([], arms=arms))})
    for name, passed in (("large", True), ("small", False)):
        state.finish(Trial(SimpleNamespace(id="a"), Arm(name, "candidate", None)), row("a", passed), True, "")
    display = Display(state)
    display.close()
    Console(width=100).print(display)
    total, *lines = capsys.readouterr().out.splitlines()
    assert "passed" not in total
    assert [line.split() for line in lines] == [["[b]large:", "1", "passed"], ["[b]small:", "1", "failed"]]
