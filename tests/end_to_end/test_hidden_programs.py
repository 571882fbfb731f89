"""A Skill's program that this machine has, in a sandbox that does not show it."""

import pytest

from support.containers import needs_bubblewrap
from support.project import SKILL_MD, rules, says

pytestmark = needs_bubblewrap
RUNS_THE_PROMPT = """
import subprocess
output = subprocess.run(prompt, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
call = {"role": "tool_call", "tool_call": {"id": "1", "name": "Bash", "arguments": {"command": prompt}}}
answer(output, transcript=[call, {"role": "tool_result", "tool_result": {"call_id": "1", "content": output}}])
"""


def prepare(project, prompt):
    for name in ("tide-table", "unrelated"):
        project.write(f"../tools/{name}", "#!/bin/sh\necho high water", 0o755)
    project.env["PATH"] += f":{project.base}/tools"
    project.write("SKILL.md", SKILL_MD + "Run `tide-table`, or else `nowhere`.\n")
    project.suite(project.python_agent(RUNS_THE_PROMPT), "bubblewrap")
    project.case("a", prompt, judge=rules(says("high water")))


@pytest.mark.parametrize("prompt", ["tide-table", "python3 -c 'import subprocess; subprocess.run([\"tide-table\"])'"])
def test_the_run_stops_with_the_setting_that_shows_it(project, prompt):
    prepare(project, prompt)
    assert "--sandbox-kwarg programs=tide-table" in project.run(expect=1).text
    assert project.rows()["a"]["error_kind"] == "infrastructure"
    project.run("--sandbox-kwarg", "programs=tide-table", expect=0)


def test_a_program_that_the_skill_does_not_name_or_the_machine_lacks_is_the_agents_mistake(project):
    prepare(project, "unrelated; nowhere")
    project.run(expect=1)
    assert project.statuses() == {"a": "FAIL"}
