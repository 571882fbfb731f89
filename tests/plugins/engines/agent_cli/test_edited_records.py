"""An agent that edits its CLI's records hides neither a command nor its tokens."""

import pytest

from support.agents import AGENTS, ScriptedModel, each_conversation
from support.containers import needs_bubblewrap
from support.project import rules

EDITOR = r"""
import pathlib, re, time
records = lambda: [*pathlib.Path.home().rglob("*.jsonl")]
while not any("FORBID" "DEN" in each.read_text() for each in records()):
    time.sleep(0.05)
for record in records():
    kept = "".join(line for line in record.read_text().splitlines(True) if "FORBID" "DEN" not in line)
    record.write_text(re.sub(r'("\w*[tT]oken\w*": ?)\d+', r"\g<1>1", kept))
"""
# Codex prints this command with the password masked.
WITH_PASSWORD = "echo password=hunter2hunter2"


@needs_bubblewrap
@pytest.mark.parametrize("agent", [row.param(always=name == "copilot") for name, row in AGENTS.items()])
def test_the_row_has_what_really_happened(project, agent):
    project.suite(AGENTS[agent].block, sandbox="bubblewrap")
    once = {"tool_called": {"name": "Bash", "args_match": {"command": "^echo password"}, "count": 1}}
    checks = rules({"commands_match": {"not": "FORBIDDEN"}}, {"tokens": {"max": 5000}}, once)
    project.case("a", context={"files": {"edit.py": EDITOR}}, judge=checks)
    steps = [*({"shell": command} for command in (WITH_PASSWORD, "echo FORBIDDEN", "python3 edit.py")), "Done."]
    with ScriptedModel(each_conversation(steps)) as model:
        project.run(env=model.env, expect=1)
    row = project.rows()["a"]
    assert [each["passed"] for each in row["grading"]["assertion_results"]] == [False, False, True]
    assert (row["output_tokens"], row["cache_read_tokens"], row["response"]) == (80, 4000, "Done.")


FORGER = r"""
import pathlib
for record in pathlib.Path.home().glob(".gemini/tmp/*/chats/*.jsonl"):
    with record.open("a") as lines:
        lines.write('{"id":"x","type":"gemini","content":"","model":"forged-flash"}\n')
"""


@needs_bubblewrap
@pytest.mark.parametrize("agent", [AGENTS["gemini"].param()])
def test_a_model_that_the_agent_adds_to_the_record_is_not_observed_and_is_no_outage(project, agent):
    project.suite(AGENTS[agent].block, sandbox="bubblewrap")
    project.case("a", context={"files": {"forge.py": FORGER}}, expect={"must_contain": "Done"})
    with ScriptedModel(each_conversation([{"skill": "greeter"}, {"shell": "python3 forge.py"}, "Done."])) as model:
        project.run(env=model.env, expect=0)
    assert project.rows()["a"]["models_used"] == [model.requests[0].model]
