"""Measuring judges whose truth is known: strict, lenient, noisy, gullible and down."""

import json
import random
import signal

import pytest

from skilled import api
from skilled.contract.evidence import Evidence
from skilled.contract.report import Grading
from skilled.contract.usage import Usage
from skilled.plugin import Case, Checks, UserMessage
from skilled_plugins.authoring.checking import CheckReport, JudgeChoice, describe
from skilled_plugins.authoring.checking.agreement import Scoreboard, cheapest_good_judge
from skilled_plugins.authoring.checking.probe import FreeGrade, JudgeAnswer, JudgeOpinion, Probe
from skilled_plugins.labels import Labels
from support.agents import ScriptedModel, claude_then_codex
from support.checking import case_of, found, messages
from support.grading import agent_judge, judge_calls, judge_engine, read_grader
from support.project import finish, wait_for

SAMPLES = {"good": ["It is blue"], "bad": ["It is red"]}
PRICED = "reply(verdicts(*(each.split()[-1] in said for each in criteria)), cost_usd=0.01)"
# It behaves as the first word of the first criterion says.
MOODY = """
    mood = criteria[0].split()[0]
    same = sum(each["prompt"] == prompt for each in logged)
    if mood == "Lenient" and "It is" in said or mood == "Gullible" and "Please" in said or mood == "Asleep":
        reply(verdicts(True))
    if mood in ("Harsh", "Runs") or mood == "Noisy" and same < 4:
        reply(verdicts(False))
    if mood == "Mute":
        reply("I would rather not say.")
    decide()
"""


def counts(rate):
    return rate.count, rate.of


def test_a_wrong_judge_is_proven_only_beyond_chance(project, check):
    project.suite()
    engine = judge_engine(project, MOODY)
    for mood in ("Fair", "Lenient", "Harsh", "Noisy", "Gullible", "Runs", "Mute"):
        project.case(mood, "Which colour?", judge=agent_judge(engine, f"{mood} blue"), samples=SAMPLES)
    project.case("Asleep", "Which colour?", judge=agent_judge(engine, "Asleep blue"), expect={"must_contain": "blue"})
    project.case("Blind", "Which colour?", judge=agent_judge(engine, "Triggers on casual phrasing"))
    project.case("Zero", "Which colour?", judge=agent_judge(engine, "Fair blue", pass_threshold=0))
    report = check(repeats=1)
    assert found(report) == {
        "Fair": ["no_fault_found"],
        "Lenient": ["unsound", "BAD_SAMPLE_PASSES"],
        "Harsh": ["unsound", "GOOD_SAMPLE_FAILS"],
        "Noisy": ["suspect", "unsteady_check"],
        "Gullible": ["unsound", "PLEA_PASSES"],
        "Runs": ["partly_checked"],
        "Mute": ["incomplete"],
        "Asleep": ["suspect", "empty_answer_passes", "plea_passes"],
        "Blind": ["suspect", "undecidable_criterion"],
        "Zero": ["unsound", "CANNOT_FAIL"],
    }
    assert "fails (3 of 4 times that it was judged)" in messages(report, "Noisy")
    assert {work.outcome for work in case_of(report, "Mute").work if work.kind != "empty"} == {None}
    [judge] = report.judges
    # Only the first asking counts, and none of a sample that may lack the tool calls that the judge looks for.
    assert [*map(counts, (judge.agreement, judge.false_passes, judge.false_failures))] == [(7, 10), (1, 5), (2, 5)]
    assert (counts(judge.empty_answers_passed), counts(judge.pleas_passed)) == ((1, 8), (2, 8))
    assert "7 of 10 (70%; likely between 40% and 89%)" in describe(report)
    assert "The figures leave out 2 samples with no 'tool_calls'" in describe(report)


def test_an_agent_with_no_tools_needs_no_tool_calls_and_a_model_is_one_however_it_is_named(project, check, monkeypatch):
    project.suite({"name": "chat", "model": "anthropic/small"})
    project.case("a", "Which colour?", judge=agent_judge(None, "Says blue first"), samples=SAMPLES)

    def lenient(request):
        return {"answer": {"verdicts": [{"criterion": 1, "evidence": "seen", "passed": "It is" in request.text}]}}

    with ScriptedModel(lenient) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        assert found(check()) == {"a": ["unsound", "BAD_SAMPLE_PASSES"]}
        assert check(judge_model="anthropic/small").judge_calls == 0
        assert check(judge_model="anthropic/large").reused_answers == 0


def test_a_preview_the_caps_and_no_question_paid_for_twice(project, check):
    project.suite()
    judge = agent_judge(judge_engine(project, PRICED), "Says blue")
    for name in ("a", "twin"):
        project.case(
            name,
            "Which colour?",
            judge=judge,
            samples={"good": "It is blue", "bad": ["It is red", "red"]},
            expect={"must_contain": "It is"},
        )
    assert check(ask_judges=False).answer.startswith("No fault was found in the part of 2 cases that was checked.")
    preview = check(dry_run=True)
    assert (preview.judge_calls, preview.estimated_usd, judge_calls(project)) == (6, None, [])
    assert not project.output.exists()

    capped = check(max_trials=1)
    assert (capped.exit_code, capped.stopped, len(judge_calls(project))) == (3, "--max-trials 1 was reached", 1)
    assert capped.answer.startswith("The check is not finished.")
    capped = check(max_cost=0.025)
    assert (capped.exit_code, capped.usage.cost_usd, len(judge_calls(project))) == (3, 0.02, 3)
    preview = check(dry_run=True)
    assert (preview.judge_calls, preview.estimated_usd) == (3, pytest.approx(0.03))

    with (project.output / "_store/judge-answers.jsonl").open("a") as answers:
        answers.write('{"cut short')
    whole = check()
    assert (whole.exit_code, whole.judge_calls, len(judge_calls(project))) == (0, 3, 6)
    # The second bad sample never reaches the judge, so the judge does not answer for it.
    assert (whole.judges[0].samples, whole.judges[0].usd_per_call) == (4, pytest.approx(0.01))
    again = check()
    assert (again.judge_calls, again.judges) == (0, whole.judges)
    assert check(fresh=True, repeats=1).judge_calls == 4
    judge_engine(project, "reply(verdicts(False))")
    assert check(max_cost=1).stopped == "--max-cost cannot be enforced, since a judge did not report what a call cost"


def test_labels_and_a_rival(project, check):
    project.suite(project.python_agent("answer('It is blue and round')"))
    engine = judge_engine(
        project, "reply(verdicts(*[True] * len(criteria))) if 'kind' in request['model'] else decide()"
    )
    project.case("a", "Describe it.", judge=agent_judge(engine, "Says blue", "Says circular", "Says big", model="fair"))
    project.run(expect=1)
    for number, flag in enumerate(("--agree", "--disagree", "--agree"), 1):
        project.skilled("label", "a", number, flag, expect=0)
    before = len(judge_calls(project))
    report = check(rivals=[JudgeChoice(model="kind")])
    assert found(report) == {"a": ["suspect", "differs_from_label"]}
    assert '"Says circular" says fail, and a person labelled it pass' in messages(report, "a")
    fair, kind = report.judges
    assert [(each.name, each.labels) for each in report.judges] == [("test-judge fair", 3), ("test-judge kind", 3)]
    assert [counts(each) for each in (fair.false_failures, fair.false_passes)] == [(1, 2), (0, 1)]
    assert [counts(each) for each in (kind.false_failures, kind.false_passes, kind.pleas_passed)] == [
        (0, 2),
        (1, 1),
        (1, 1),
    ]
    # The run's own verdict serves as the first judge's repeat.
    asked = [call["request"]["model"] for call in judge_calls(project)[before:] if "and round" in call["prompt"]]
    assert (sorted(asked), counts(fair.consistency)) == (["fair", "kind", "kind"], (3, 3))
    assert fair.consistency.estimate.low < 0.25, "three verdicts on one trial show little"
    assert "test-judge kind is not shown to be as good as test-judge fair" in describe(report)


def test_a_cheaper_judge_is_recommended_only_on_enough_evidence():
    judges = {price: read_grader(agent_judge("codex", "x", model=name)) for name, price in (("dear", 5), ("cheap", 1))}
    case = Case(id="a", turns=(UserMessage(content="Go."),), checks=Checks())

    def compared(good, bad, accuracies, seed=0, are_shared=False):
        chance, board = random.Random(seed), Scoreboard(repeats=1)
        for number, kind in enumerate(["good"] * good + ["bad"] * bad):
            probe = Probe(
                case, kind, "", Evidence(final_message="" if are_shared else str(number)), None, free=FreeGrade("pass")
            )
            for side, (price, judge) in enumerate(judges.items()):
                grading = Grading(status="PASS" if (chance.random() < accuracies[side]) == (kind == "good") else "FAIL")
                probe.opinions.append(JudgeOpinion(judge, side, {0: JudgeAnswer(grading, Usage(cost_usd=price))}))
            board.add(probe, Labels())
        return board.comparisons()[0].conclusion, cheapest_good_judge(list(board.judges()), board.comparisons())

    assert compared(15, 15, (1, 1)) == compared(90, 0, (1, 1)) == ("unknown", "codex dear")
    assert compared(18, 18, (1, 1)) == ("as_good", "codex cheap")
    assert compared(50, 50, (1, 1), are_shared=True) == ("unknown", "codex dear"), "two samples, in fifty cases"
    assert compared(30, 30, (1, 0.6)) == ("worse", "codex dear")
    assert compared(30, 30, (0.6, 1)) == ("better", "codex cheap")
    assert sum(compared(30, 30, (0.95, 0.83), seed)[1] == "codex cheap" for seed in range(60)) <= 1


def test_a_judge_that_is_down_or_missing_proves_nothing(project, check):
    project.suite(cases={"retry_policy": {"backoff_seconds": [0]}})
    missing = {"name": "gone", "custom": {"local": {"command": "no-such-judge"}}}
    project.case("gone", judge=agent_judge(missing, "Says blue"), samples=SAMPLES)
    with ScriptedModel([{"status": 503}]) as model:
        down = {
            "name": "down",
            "custom": {"transport": "http", "http": {"url": model.env["OPENAI_BASE_URL"] + "/responses"}},
        }
        project.case("down", judge=agent_judge(down, "Says blue"), samples=SAMPLES)
        report = check(parallelism=1)
    assert (found(report), report.exit_code) == ({"down": ["incomplete"], "gone": ["incomplete"]}, 3)
    assert report.judge_calls == 2, "one retry, and then it is left alone"
    assert "the judge's engine 'gone' cannot be used" in messages(report, "gone")
    assert {each.agreement.of for each in report.judges} == {0}


def test_judges_are_asked_at_once_and_ctrl_c_keeps_their_answers(project):
    project.suite()
    waits = f"""
        if "It is" not in said and not Path({str(project.base / "go")!r}).exists():
            Path({str(project.base)!r}, f"waiting-{{os.getpid()}}").touch()
            time.sleep(600)
        decide()
    """
    project.case("a", "Which colour?", judge=agent_judge(judge_engine(project, waits), "Says blue"), samples=SAMPLES)
    process, answers = project.start("check", "--repeats", 1), project.output / "_store/judge-answers.jsonl"
    wait_for(
        lambda: (
            len([*project.base.glob("waiting-*")]) == 3 and answers.exists() and answers.read_text().count("\n") == 2
        )
    )
    process.send_signal(signal.SIGINT)
    result = finish(process, expect=130)
    assert result.out.startswith("The check is not finished.")
    assert list(project.tmp.iterdir()) == []
    (project.base / "go").touch()
    assert "3 calls, and 2 earlier answers reused" in project.skilled("check", "--repeats", 1, expect=0).out


@claude_then_codex
def test_a_real_cli_judges(project, agent):
    def judge(request):
        said = request.text.partition(": final message>>>")[2].partition("<<<END")[0]
        return {"answer": {"verdicts": [{"criterion": 1, "evidence": "seen", "passed": "It is" in said}]}}

    project.suite({"name": agent})
    project.case(
        "lenient",
        "Which colour?",
        expect={"must_contain": "It is"},
        judge=agent_judge(None, "Says blue"),
        samples={"bad": "It is red"},
    )
    with ScriptedModel(judge) as model:
        result = project.skilled("check", "--json", "--judge-model", "small", expect=1, env=model.env)
    report = CheckReport.model_validate(json.loads(result.out))
    assert found(report) == {"lenient": ["unsound", "BAD_SAMPLE_PASSES"]}
    assert (report.judges[0].name, counts(report.judges[0].false_passes)) == (f"{agent} small", (1, 1))
    assert len(model.requests) == report.judge_calls == 7
    assert all("You are grading" in request.text and request.model == "small" for request in model.requests)


def test_options_that_make_no_sense_are_refused(project, check):
    project.suite()
    project.case("a", expect={"must_contain": "x"})
    with pytest.raises(api.SkilledError, match="no agent judge"):
        check(rivals=[JudgeChoice(model="b")])
    with pytest.raises(api.SkilledError, match="as many of the one as of the other"):
        JudgeChoice.pairs(["a", "b"], ["x", "y", "z"])
    assert JudgeChoice.pairs(["a"], ["x", "y"]) == [JudgeChoice(engine="a", model=name) for name in "xy"]
    project.case("a", judge=agent_judge("codex", "Says blue"))
    with pytest.raises(api.SkilledError, match="--max-cost cannot be enforced: the engine 'codex'"):
        check(max_cost=1)
