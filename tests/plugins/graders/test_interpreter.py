"""An interpreter is looked for only when a script may not have started."""

from types import SimpleNamespace

import pytest

from skilled.plugin import Command, Completed
from skilled_plugins.graders.script.interpreter import run_script


@pytest.mark.parametrize(
    ("exit_codes", "started", "outcome"),
    [
        ([1], ["bash check.sh"], ("bash", 1)),
        ([127, 0], ["bash check.sh", "sh bash"], ("bash", 127)),
        ([127, 1, 0], ["bash check.sh", "sh bash", "sh check.sh"], ("sh", 0)),
    ],
)
def test_a_script_runs_once_with_the_first_interpreter_that_is_installed(exit_codes, started, outcome):
    seen = []

    def run(command):
        seen.append(f"{command.argv[0]} {command.argv[-1]}")
        return Completed(exit_codes[len(seen) - 1])

    interpreter, done = run_script(SimpleNamespace(exec=run), "check.sh", b"true", Command(["check.sh"]))
    assert (seen, (*interpreter, done.exit_code)) == (started, outcome)
