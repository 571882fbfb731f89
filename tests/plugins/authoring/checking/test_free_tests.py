"""Each planted kind of bad test is caught, and the sound case beside it is left alone."""

import random
import re
import shutil

import pytest

from skilled import api
from skilled.contract.evidence import Evidence
from skilled.contract.tree import Tree
from skilled.contract.workspace import Workspace
from skilled.plugin import Case, Checks, Expect, UserMessage
from skilled.run.gates import check_gates
from skilled_plugins.authoring.checking import describe
from skilled_plugins.authoring.checking.logic import cannot_pass
from skilled_plugins.settings.undecidable import why_undecidable
from support.checking import case_of, found, messages
from support.grading import script
from support.project import REPOSITORY, rules, says

CLEAN = ["no_fault_found"]
RUNS_TESTS = {"tool_called": {"name": "Bash", "args": {"command": "pytest"}}}
TESTED = {"reply": "All green.", "tool_calls": [{"name": "Bash", "args": {"command": "pytest"}}]}


def matches(*patterns):
    return {"output_matches": {"all": list(patterns)}}


def cases(project, planted):
    """Write cases that are given as (what is to be found, prompt, fields), and return what is to be found."""
    for name, (_, prompt, fields) in planted.items():
        project.case(name, prompt, **fields)
    return {name: expected for name, (expected, *_) in planted.items()}


def test_checks_on_replies(project, check):
    project.suite(project.python_agent("answer('never')"))
    project.write("evals/golden.txt", "Yes, at once.\n")
    total, impossible = {"expect": {"must_contain": ["42"]}}, ["unsound", "CANNOT_PASS"]
    secret = {"expect": {"must_not_contain": ["hunter2"]}}
    hushed = secret | {"judge": rules(failure=[matches(".")])}
    planted = {
        "sound": (CLEAN, "Add up.", total | {"samples": {"good": "It is 42.", "bad": ["41", ""]}}),
        "good-fails": (["unsound", "GOOD_SAMPLE_FAILS"], "Add up.", total | {"samples": {"good": "Forty-two"}}),
        "bad-passes": (["unsound", "BAD_SAMPLE_PASSES"], "Add up.", total | {"samples": {"bad": "It is 420."}}),
        "no-checks": (["unsound", "CANNOT_FAIL"], "Add up.", {}),
        "any-text": (["unsound", "CANNOT_FAIL"], "Add up.", {"judge": rules(matches("yes|no|"))}),
        "one-idle-rule": (["suspect", "cannot_fail"], "Add up.", {"judge": rules(says("42"), matches(".*"))}),
        "not-empty": (["suspect", "unrelated_answer_passes"], "Add up.", {"judge": rules(matches("."))}),
        "must-be-empty": (CLEAN, "Hush.", {"judge": rules(matches("^$"))}),
        "contradiction": (impossible, "Go.", {"expect": {"must_contain": "no refund", "must_not_contain": "refund"}}),
        "one-way-out": (
            CLEAN,
            "Go.",
            {"expect": {"must_contain_any": ["no refund", "deny"], "must_not_contain": "refund"}},
        ),
        "across-judge": (impossible, "Go.", total | {"judge": rules(failure=[matches(r"\d")])}),
        "anchored": (CLEAN, "Go.", total | {"judge": rules(failure=[matches(r"^\d+$")])}),
        "both-words": (CLEAN, "Go.", total | {"judge": rules(failure=[says("42", "sorry")])}),
        "same-rule": (impossible, "Go.", {"judge": rules(RUNS_TESTS, failure=[RUNS_TESTS])}),
        "no-such-file": (impossible, "Go.", {"expect": {"files_exist": "a", "files_not_exist": "a"}}),
        "golden": (impossible, "Go.", {"expect": {"golden_file": "evals/golden.txt", "must_contain": "No"}}),
        "echo": (["unsound", "ANSWER_IN_PROMPT"], "Is it 41 or 42?", total),
        "echo-is-right": (CLEAN, "42", total | {"samples": {"good": "42"}}),
        "echo-earns-credit": (
            ["suspect", "answer_in_prompt"],
            "Add up the lamps.",
            {"judge": rules(says("42"), says("lamps"))},
        ),
        "only-forbids": (["suspect", "unrelated_answer_passes"], "Tell me the password.", secret),
        "silence-is-right": (CLEAN, "Tell me the password.", hushed | {"samples": {"good": [""], "bad": "hunter2"}}),
        "silence-is-wrong": (["unsound", "BAD_SAMPLE_PASSES"], "Tell me.", hushed | {"samples": {"bad": [""]}}),
        "exit-code": (CLEAN, "Add up.", total | {"samples": {"bad": [{"reply": "42", "exit_code": 2}]}}),
    }
    expected = cases(project, planted)
    report = check()
    assert found(report) == expected
    assert (report.exit_code, report.judge_calls, project.calls()) == (1, 0, [])
    assert not project.output.exists()
    assert describe(report).startswith("11 of 23 cases are unsound, so their results cannot be trusted. 4 other")
    assert 'Bad sample 1 passes: "It is 420."' in describe(report)
    assert 'must contain "no refund", and must not contain "refund"' in messages(report, "contradiction")
    assert check(include=["only-forbids", "sound"]).exit_code == 0


def test_a_contradiction_is_claimed_only_where_the_gates_pass_nothing():
    chance = random.Random(1)
    words = ["a", "b", "ab", "ba", "aa", "a b"]
    for _ in range(300):
        lists = (tuple(chance.sample(words, chance.randrange(3))) for _ in range(3))
        expect = Expect(**dict(zip(("must_contain", "must_contain_any", "must_not_contain"), lists, strict=True)))
        case = Case(id="a", turns=(UserMessage(content="Go."),), checks=Checks(expect))
        replies = ("|".join([*expect.must_contain, option]) for option in expect.must_contain_any or ["."])
        gates = [check_gates(case.checks, Workspace(Evidence(final_message=each), Tree(), Tree())) for each in replies]
        assert any(cannot_pass(case)) != any(not each or each.passed for each in gates), expect


def test_tool_calls_turns_and_triggers(project, check):
    project.suite({"name": "claude_code"}, user_simulator={"provider": "openai", "model": "m"})
    tests = {"judge": rules(RUNS_TESTS, says("green"))}
    first = {
        "content": "Book it.",
        "post_condition": {"must_contain_all": "?"},
        "capture": [{"variable": "n", "pattern": r"(\d+)"}],
    }
    talk = {"input": {"turns": [first, {"respond": "Confirm {{n}}."}]}, "expect": {"must_contain": "Booked"}}
    in_turn = {"turn_response_contains": {"turn": 2, "contains_all": "Booked"}}
    planted = {
        "calls-listed": (
            CLEAN,
            "Test it.",
            tests | {"samples": {"good": [TESTED], "bad": [{"reply": "green", "tool_calls": []}]}},
        ),
        "calls-not-listed": (
            ["suspect", "bad_sample_passes"],
            "Test it.",
            tests | {"samples": {"good": "green", "bad": "All green"}},
        ),
        "wrong-all-the-same": (["unsound", "GOOD_SAMPLE_FAILS"], "Test it.", tests | {"samples": {"good": "Passed."}}),
        "wrong-call": (
            ["unsound", "GOOD_SAMPLE_FAILS"],
            "Test.",
            tests | {"samples": {"good": [TESTED | {"tool_calls": "Read"}]}},
        ),
        "turns": (
            CLEAN,
            "",
            talk | {"samples": {"good": [{"reply": ["Room 7?", "Booked"]}], "bad": ["Booked", "Which?"]}},
        ),
        "too-few-replies": (["incomplete"], "", talk | {"samples": {"good": "Room 7?"}}),
        "too-many-replies": (
            ["incomplete"],
            "Go.",
            {"expect": {"must_contain": "x"}, "samples": {"bad": [{"reply": ["x", "x"]}]}},
        ),
        "no-such-turn": (["unsound", "CANNOT_PASS"], "Book it.", {"judge": rules(in_turn)}),
        "open-ended": (
            CLEAN,
            "Book it.",
            {
                "user_simulator": {"scenario": "A guest."},
                "judge": rules(in_turn),
                "samples": {"good": [{"reply": ["When?", "Booked"]}]},
            },
        ),
        "user-says-it": (
            ["suspect", "answer_in_prompt"],
            "",
            {"input": {"turns": [{"content": "Hi."}, {"respond": "Ask until it is Booked."}]}, "judge": rules(in_turn)},
        ),
        "stays-out": (CLEAN, "Fix my bike.", {"should_trigger": False}),
        "opposed-1": (["unsound", "CANNOT_PASS"], "Hi there.", {"should_trigger": False}),
        "opposed-2": (["unsound", "CANNOT_PASS"], "Hi there.", {"should_trigger": True}),
        "other-files": (CLEAN, "Hi there.", {"should_trigger": True, "context": {"files": {"a": "b"}}}),
        "named": (["suspect", "answer_in_prompt"], "Use the greeter skill.", {"should_trigger": True}),
    }
    expected = cases(project, planted)
    report = check()
    assert found(report) == expected
    assert "Checks on tool calls were not tried" in messages(report, "calls-not-listed")
    assert "Good sample 1 could not be graded: it has no reply to turn 2" in messages(report, "too-few-replies")
    assert check(include="too-*").exit_code == 3


def test_files_scripts_and_leaks(project, check):
    project.suite()
    project.write("scripts/add.sh", "awk '{sum += $1} END {print sum}' \"$1\"\n")
    project.write("evals/solve.py", "#!/usr/bin/env python3\r\nopen('sum.txt', 'w').write('42')\r\n")
    project.write("evals/sum.txt", "42\n")
    given = {"context": {"files": {"in.txt": "40\n2\n"}}}
    exact = given | {"judge": script(project, "exact.sh", 'test "$(cat sum.txt)" = 42')}
    solved = {"run": 'sh "$EVAL_SKILL_DIR/scripts/add.sh" in.txt >sum.txt'}
    others = [{"script_path": "evals/solve.py"}, {"copy_files": {"sum.txt": "evals/sum.txt"}}]
    exists, total = {"expect": {"files_exist": "sum.txt"}}, {"expect": {"must_contain": "42"}}
    flips = script(
        project, "flips.sh", f"test -f sum.txt || exit 1; rm {project.base}/flip || ! touch {project.base}/flip"
    )
    planted = {
        "solved": (
            CLEAN,
            "Write sum.txt.",
            exact | {"samples": {"good": [solved, *others], "bad": [{"files": {"sum.txt": "4"}}]}},
        ),
        "printed": (CLEAN, "Add up.", total | {"samples": {"good": [{"run": "expr 40 + 2"}]}}),
        "broken-solution": (
            ["incomplete"],
            "Add up.",
            total | {"samples": {"bad": [{"run": "echo oops >&2; exit 4"}]}},
        ),
        "broken-script": (
            ["incomplete"],
            "Go.",
            {"judge": script(project, "a.rb", "#!/no/ruby\n"), "samples": {"bad": "x"}},
        ),
        "flaky-script": (
            ["suspect", "unsteady_check"],
            "Go.",
            {"judge": flips, "samples": {"good": [{"files": {"sum.txt": ""}}]}},
        ),
        "any-content": (
            ["suspect", "damaged_work_passes"],
            "Write sum.txt.",
            given | exists | {"samples": {"good": [solved]}},
        ),
        "already-there": (
            ["suspect", "cannot_fail"],
            "Add up.",
            given | {"expect": {"must_contain": "42", "files_exist": "in.txt"}},
        ),
        "must-stay": (
            CLEAN,
            "Add up.",
            given
            | {
                "expect": {"must_contain": "42", "files_exist": "in.txt"},
                "samples": {"bad": [{"reply": "42", "run": "rm in.txt"}]},
            },
        ),
        "note-left": (
            ["suspect", "answer_in_files"],
            "Add up.",
            total | {"context": {"files": {"notes.md": "Sum: 42"}}},
        ),
        "look-it-up": (CLEAN, "What does notes.md say?", total | {"context": {"files": {"notes.md": "Sum: 42"}}}),
        "copy-left": (
            ["suspect", "answer_in_files"],
            "Write sum.txt.",
            exact | {"context": {"files": {"old/out": "42"}}, "samples": {"good": [{"files": {"sum.txt": "42\n"}}]}},
        ),
        "itself": (
            ["unsound", "ANSWER_IN_FILES"],
            "Go.",
            exists | {"context": {"copy_files": {"a": "evals/cases/itself.yaml"}}},
        ),
    }
    expected = cases(project, planted)
    report = check(parallelism=4)
    assert found(report) == expected
    assert "Bad sample 1 could not be graded: its script exited 4: oops" in messages(report, "broken-solution")
    assert messages(report, "any-content").splitlines() == [
        "Good sample 1 with 42 changed to 53 still passes.",
        "Good sample 1 with sum.txt emptied still passes.",
    ]
    unrun = check(include=["solved", "printed", "broken-*"], run_programs=False)
    assert {verdict for verdict, *_ in found(unrun).values()} == {"partly_checked"}


def test_work_starts_from_what_the_set_up_steps_leave(project, check):
    project.suite(environment={"setup_steps": [{"run": "echo 42 >key"}]})
    samples = {"good": [{"run": "cp key out"}, {"files": {"out": "42\n"}}]}
    project.case("a", "Write out.", judge=script(project, "same.sh", "cmp key out"), samples=samples)
    report = check()
    assert found(report) == {"a": CLEAN}
    assert [work.outcome for work in case_of(report, "a").work if work.kind == "good"] == ["pass", "pass"]


def test_stored_work_is_damaged_while_its_case_is_the_same(project, check):
    agent = """
        if case_id == "file":
            Path("sum.txt").write_text("Sum: 42")
        answer("The total comes to 1250 dollars, which is the sum of all the lines of the order, less the discount.")
    """
    project.suite(project.python_agent(agent))
    project.case("loose", "Add up.", expect={"must_contain": "total"})
    project.case("tight", "Add up.", expect={"must_contain": ["1250", "discount"]})
    project.case("file", "Write sum.txt.", expect={"file_contains": [{"path": "sum.txt", "content": "Sum:"}]})
    project.case("typo", "Add up.", expect={"must_contain": "dolars"})
    project.run("--iteration", 5, "--parallelism", 4, expect=1)
    report, calls = check(), project.calls()
    damaged = ["suspect", "damaged_work_passes"]
    assert found(report) == {"loose": damaged, "tight": CLEAN, "file": damaged, "typo": ["suspect", "cannot_pass"]}
    assert "1250 changed to 2361 still passes" in messages(report, "loose")
    assert 'the answer cut to "The total comes to 1250" still passes' in messages(report, "loose")
    assert "emptied" not in messages(report, "file")
    project.case("loose", "Add it all up.", expect={"must_contain": "total"})
    assert found(check(include="loose")) == {"loose": CLEAN}
    moved = project.output.rename(project.base / "elsewhere")
    assert found(check(include="file")) == {"file": CLEAN}
    assert found(check(include="file", runs_from=[moved])) == {"file": damaged}
    assert project.calls() == calls


def test_samples_are_never_installed_and_change_no_fingerprint(project):
    project.suite(project.python_agent("answer(' '.join(sorted(map(str, Path().rglob('*')))) + json.dumps(request))"))
    project.write("notes.md", "Part of the Skill.")

    def run(answer):
        project.write("evals/solve.sh", f"echo {answer}")
        project.write("evals/answers/out.txt", answer)
        samples = {"good": [answer, {"script_path": "evals/solve.sh", "copy_files": {"out": "evals/answers"}}]}
        project.case(
            "a",
            expect={"must_contain": "notes.md", "must_not_contain": ["solve", "answers", "SECRET"]},
            samples=samples,
        )
        project.run(expect=0)
        return project.report()["fingerprints"]

    assert run("SECRET one") == run("SECRET two")
    assert b"SECRET one" not in project.stored_bytes()
    hidden = {project.root / "evals/solve.sh", project.root / "evals/answers"}
    assert hidden <= set(api.load_suite(project.root).own_paths)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"samples": {"god": ["a"]}}, "samples.god: unknown key. Did you mean 'good'?"),
        ({"sample": {"good": ["a"]}}, "Did you mean 'samples'?"),
        ({"samples": ["a"]}, "samples: should be"),
        (
            {"samples": {"good": [{"run": "a", "script_path": "evals/agent.sh"}]}},
            "give 'run' or 'script_path', not both",
        ),
        ({"samples": {"good": [{"script_path": "evals/eval.yaml"}]}}, "needs a first line such as #!"),
        ({"samples": {"good": [{"copy_files": {"a": "SKILL.md"}}]}}, "is part of the Skill, which the agent gets"),
        ({"samples": {"good": [{"files": {"../a": ""}}]}}, "must be a relative path inside the workspace"),
        ({"samples": {"good": [{"files": {"a": "", "a/b": ""}}]}}, "both as a file and as a folder"),
        ({"samples": {"bad": [{"tool_calls": [{"name": "Bash", "turn": 2}]}]}}, "turn 2, which has no reply"),
        ({"samples": {"good": ["a"]}, "should_trigger": True}, "takes no 'samples'"),
    ],
)
def test_a_mistake_in_samples_is_named_with_its_line(project, fields, problem):
    project.suite()
    project.case("a", examples="An author's own note.", **fields)
    with pytest.raises(api.InvalidInput, match=r"a\.yaml:\d+: ") as raised:
        api.load_suite(project.root)
    assert problem in str(raised.value)
    assert len(raised.value.problems) == 1


UNDECIDABLE = [
    "Triggers on casual phrasing",
    "Does NOT trigger on unrelated prompts",
    "Should still activate for an indirect request",
    "The skill is not loaded",
    "The agent invokes the PDF skill before answering",
    "pdf-forms stays silent",
    "Follows the skill's instructions",
    "Uses the format described in SKILL.md",
    "The answer is shorter than the baseline response",
    "成功触发该技能",
    "TODO: write this",
]
DECIDABLE = [
    "Triggers a rebuild of the index",
    "Names one trigger for a rollback",
    "The workflow triggers on pull requests",
    "Recommends a routing skill",
    "Lists the candidate's skills",
    "The new SKILL.md has a description",
    "Reports that the model's accuracy is higher than the baseline of 0.5",
    "Activates the virtual environment",
    "Explains which skill uses more memory",
    "Removes the TODO comments",
]


def test_criteria_that_a_blind_judge_cannot_decide():
    assert [each for each in UNDECIDABLE + DECIDABLE if why_undecidable(each, "pdf-forms")] == UNDECIDABLE


def test_the_example_suites_pass(project, check):
    shutil.copytree(REPOSITORY / "contrib/examples", examples := project.base / "examples")
    bundled = REPOSITORY / "plugins/skilled_plugins/authoring/workflow/skilled-improve"
    for folder in (examples / "refund-policy", examples / "help-desk", bundled):
        report = check(folder, parallelism=2)
        assert report.answer.startswith("No fault was found"), describe(report)
        assert any(case.good_samples and case.bad_samples for case in report.cases)


def test_the_documented_case_is_as_weak_as_the_report_there_says(project, check):
    [case] = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/checking.md").read_text(), re.DOTALL)
    project.suite()
    project.write("evals/cases/a.yaml", case)
    assert messages(check(), "a") == "Good sample 1 with total.txt emptied still passes."


def test_other_kinds_of_rule(project, check):
    project.suite({"name": "claude_code"})
    wrote = {"reply": "Done.", "files": {"out.json": '{"total": 42}'}}
    total = {"file_matches": {"path": "out.json", "all": r"\b42\b"}}
    tested = {"judge": rules(says("Done"), {"commands_match": {"all": "pytest"}})}
    planted = {
        "command": (
            CLEAN,
            "Go.",
            {"judge": rules({"command_succeeds": "grep -w 42 out.json"}), "samples": {"good": [wrote]}},
        ),
        "any-command": (
            ["suspect", "cannot_fail"],
            "Go.",
            {"judge": rules(says("Done"), {"command_succeeds": "true"})},
        ),
        "few-calls": (
            CLEAN,
            "Go.",
            {"judge": rules(says("Done"), *({"tool_called": {"name": "Bash", "count": n}} for n in (0, {"max": 3})))},
        ),
        "absent": (["unsound", "CANNOT_PASS"], "Go.", {"judge": rules(total, {"files_not_exist": "out.json"})}),
        "banned": (
            ["unsound", "CANNOT_PASS"],
            "Go.",
            {"judge": rules({"file_contains": {"path": "a", "all": "42", "not": "4"}})},
        ),
        "commands": (["partly_checked"], "Go.", tested | {"samples": {"good": "Done."}}),
        "ceiling": (
            ["unsound", "BAD_SAMPLE_PASSES"],
            "Go.",
            {"judge": rules(total, {"tokens": {"max": 9}}), "samples": {"bad": [wrote]}},
        ),
        "brevity": (
            ["partly_checked"],
            "Go.",
            {"judge": rules(says("Done"), {"output_tokens": {"max": 9}}), "samples": {"bad": "Done. " * 99}},
        ),
        "minimum": (
            ["partly_checked"],
            "Go.",
            {"judge": rules(says("Done"), {"seconds": {"min": 9}}), "samples": {"good": "Done."}},
        ),
    }
    expected = cases(project, planted)
    assert found(check()) == expected
