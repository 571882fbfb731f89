"""A check runs no script whose verdict could not change a finding, and keeps no work that it has finished with."""

import gc

import pytest

from skilled_plugins.authoring.checking import running
from skilled_plugins.authoring.checking.probe import Probe
from support.checking import found
from support.grading import script

GOOD = {"reply": "Done.", "files": {"out.txt": "right"}}
BAD = {"reply": "Done.", "files": {"out.txt": "wrong"}}
HEEDS_PROMPT = 'case "$EVAL_FINAL_MESSAGE" in Write*|Done*) ;; *) exit 1; esac'


@pytest.mark.parametrize(
    ("code", "samples", "replies", "findings"),
    [
        ("grep -q right out.txt", {"good": [GOOD], "bad": [BAD]}, ["Done."] * 3, ["no_fault_found"]),
        ("grep -q right out.txt", {}, ["Write"], ["no_fault_found"]),
        (HEEDS_PROMPT, {}, ["Write", "", "Thank"], ["suspect", "answer_in_prompt"]),
        ("true", {}, ["Write", "", "Thank"], ["suspect", "cannot_fail"]),
    ],
)
def test_a_script_runs_behind_a_gate_until_wrong_work_fails_it(project, check, code, samples, replies, findings):
    project.suite(project.shell_agent("true"))
    log = project.write("../replies.txt", "")
    judge = script(project, "evals/graders/out.sh", f'echo "${{EVAL_FINAL_MESSAGE%% *}}" >>{log}\n{code}')
    project.case("a", "Write it down.", expect={"files_exist": ["out.txt"]}, judge=judge, samples=samples)
    assert found(check()) == {"a": findings}
    assert log.read_text().splitlines() == replies


def test_the_work_on_a_case_without_an_agent_judge_goes_before_the_next_is_made(project, check, monkeypatch):
    project.suite(project.shell_agent("true"))
    for name in "abc":
        project.case(f"spared-{name}", "Greet me.", expect={"must_contain": ["Hello"]})
    in_memory, case_check = [], running.case_check

    def counting(*arguments):
        ids = {each.case.id for each in gc.get_objects() if type(each) is Probe}
        in_memory.append(sorted(each for each in ids if each.startswith("spared-")))
        return case_check(*arguments)

    monkeypatch.setattr(running, "case_check", counting)
    check(parallelism=1)
    assert in_memory == [["spared-a"], ["spared-b"], ["spared-c"]]
