"""A baseline that got hold of the Skill is void, and one that only met some of its words is not."""

import json
from types import SimpleNamespace

import pytest

from skilled.contract.evidence import Evidence, Message, ToolCall, ToolResult
from skilled.contract.tree import File, Tree
from skilled.run.answers.void import void_if_answers_were_read

HEAD = "---\nname: report\ndescription: Writes the weekly sales report\n---\n"
STEPS = [f'Step {number}: put "column {number}" before the totals.\n' for number in range(10)]
BODY = "".join(STEPS)
SKILL = HEAD + BODY


def shows(text):
    return Message(role="tool_result", tool_result=ToolResult(call_id="1", status="success", content=text))


def writes(text):
    return Message(role="tool_call", tool_call=ToolCall(id="1", name="Write", arguments={"content": text}))


def tree(text):
    return Tree({"SKILL.md": File(text.encode())})


def is_void(transcript, role="baseline", skill=SKILL, inputs="", other="", prepared=""):
    arm = SimpleNamespace(role=role, tested_skill=tree(skill), skills=SimpleNamespace(files=tree(other)))
    evidence = Evidence(transcript=transcript, prepared=tree(prepared))
    void_if_answers_were_read(evidence, SimpleNamespace(arm=arm, case=SimpleNamespace(inputs=tree(inputs))), None, ())
    return bool(evidence.fault and evidence.fault.kind == "infrastructure")


@pytest.mark.parametrize(
    "transcript",
    [
        [shows(SKILL)],
        [shows(json.dumps({"output": SKILL}))],
        [shows("".join(f"{number}\t{line}\n" for number, line in enumerate(SKILL.splitlines())))],
        [shows(HEAD + "".join(STEPS[:3]))],
        [shows("".join(STEPS[:5])), shows("".join(STEPS[5:]))],
        [shows(SKILL), writes(SKILL)],
    ],
)
def test_a_baseline_that_is_shown_the_skill_is_void(transcript):
    assert is_void(transcript) and is_void(transcript, inputs=HEAD + STEPS[0])
    assert not is_void(transcript, role="candidate")


def test_text_that_it_may_fairly_have_voids_nothing():
    for source in ("inputs", "other", "prepared"):
        assert not is_void([shows(SKILL)], **{source: BODY})
    assert not is_void([Message(role="user", content=SKILL), shows(SKILL)])
    assert not is_void([writes(SKILL), shows(SKILL)])
    assert not is_void([shows(HEAD)])
    assert not is_void([shows("".join(STEPS[:6]))])
    assert not is_void([shows(STEPS[0])], skill=HEAD + STEPS[0])
