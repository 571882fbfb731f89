"""Drafting from Python, with agents that are idle, messy or dear."""

import json
import shutil

import pytest

from skilled.api import Overrides, SkilledError, hook, load_suite
from skilled.contract.report import Row
from skilled_plugins.authoring.drafting import Draft, DraftOptions, describe, draft
from skilled_plugins.authoring.drafting.session import only_drafting
from skilled_plugins.authoring.drafting.trying import tried_drafts
from support.agents import ScriptedModel
from support.drafts import SKILL_MD, drafter, handing_in, seen, task
from support.machine import bare, needs_bwrap, snapshot
from support.project import rules, says

LAZY = task("Greet Cy.", judge=rules(failure=[says("Hello")]))
PRICED = {
    "name": "chat",
    "model": "openai/m",
    "kwargs": {"prices": {"m": {"input": 1000, "output": 0, "cache_read": 0}}},
}


def statuses(report):
    return {each.id: each.status for each in report.drafts}


@pytest.fixture
def model(project, monkeypatch):
    with ScriptedModel(["Hello."]) as server:
        for name, value in (server.env | {"HOME": str(project.home)}).items():
            monkeypatch.setenv(name, value)
        yield server


def test_it_adds_to_a_suite_without_seeing_its_answers_or_repeating_it(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", token := "tok-8f3a9c2e7b1d4f60")
    first = handing_in(again=task("greet  ann"), Mine=task("Greet Bo."), leak=task(f"Greet {token}."))
    environment = {"pass_env": ["SHOP_TOKEN"], "env": {"SHOP": "1"}, "setup_steps": [{"run": "touch made"}]}
    drafter(project, first, {}, environment=environment)
    project.case("mine", "Greet Ann.", title="ANSWER", expect={"golden_file": "golden.txt"})
    for name in ("golden.txt", ".env"):
        project.write(name, "ANSWER")
    project.write("references/more.md", "More rules.")
    before = snapshot(project.root)
    report = draft(project.root, 3)
    prompt, files, variables = seen(project, 1)
    assert "ANSWER" not in prompt + json.dumps(files) and not {"SHOP", "SHOP_TOKEN", "made"} & {*variables, *files}
    assert "Greet Ann." in files["existing-cases.jsonl"] and "subject/skill/references/more.md" in files
    assert "Greet Bo." in seen(project, 2)[1]["existing-cases.jsonl"]
    assert statuses(report) == {"mine-2": "kept", "again": "refused", "leak": "refused"} and report.exit_code == 0
    assert "same prompt and files" in describe(report) and "held a credential" in describe(report)
    assert token.encode() not in project.stored_bytes()
    assert snapshot(project.root).items() - before.items() == {
        ("evals/cases/mine-2.yaml", report.kept[0].file.read_bytes())
    }
    assert snapshot(project.root).items() >= before.items()


def test_each_draft_gets_one_chance_and_a_reason(project):
    broken = {"broken": "input:\n\tprompt: a", "empty": "", "lazy": LAZY}
    failing = task("Greet Di.", samples={"good": ["Hi"], "bad": ["Ho"]})
    second = handing_in(lazy=LAZY, broken=f"Sorry!\n```yaml\n{task('Greet Bo.')}```", failing=failing)
    report = draft(drafter(project, handing_in(sound=task(), **broken), second).root, 5)
    prompt, files, _ = seen(project, 2)
    assert "Write exactly 4 cases" in prompt and "line 2 is not valid YAML" in prompt
    assert files["refused/lazy.yaml"] == LAZY and len(project.calls()) == 2
    text = describe(report)
    for line in (
        "Kept 2 of the 5 asked for",
        "  broken  task, mended",
        "  empty\n    - it is not a case",
        "  lazy, even after mending\n    - Its checks are passed by an",
        "  failing\n    - Good sample 1 fails",
        "Cost: $2.00",
    ):
        assert line in text
    assert LAZY in (project.output / "drafting-1/dropped/lazy.yaml.txt").read_text()
    assert [case.id for case in load_suite(project.root).cases] == ["broken", "sound"]


def test_spare_drafts_replace_refused_ones_with_no_second_turn(project):
    texts = [LAZY, task("Greet Cy."), *(task(f"Greet {number}.") for number in range(30))]
    reply = "".join(f"Next:\n```yaml\nid: same\n{text}```\n" for text in texts)
    said = []
    report = draft(drafter(project, {"reply": reply}).root, 2, say=said.append)
    assert [each.id for each in report.kept] == ["same-2", "same-3"]
    assert statuses(report)["same"] == "refused" and len(project.calls()) == 1
    assert "Left out, since there were enough: same-4" in describe(report) and "far more cases" in "".join(said)


def test_an_idle_agent_changes_nothing(project):
    before = snapshot(drafter(project, {"reply": "No."}, {"exit_code": 1}).root)
    report = draft(project.root, 2)
    assert (report.exit_code, report.spent.turns, snapshot(project.root)) == (1, 2, before)
    assert "The agent wrote no draft" in describe(report)


def test_the_drafts_of_an_agent_that_read_the_answers_are_left(project):
    case = project.case("mine", expect={"must_contain": ["the secret word"]})
    call = {"role": "tool_call", "tool_call": {"id": "1", "name": "Bash", "arguments": {"command": f"cat {case}"}}}
    result = {"role": "tool_result", "tool_result": {"call_id": "1", "content": case.read_text()}}
    report = draft(drafter(project, handing_in(a=task()) | {"transcript": [call, result]}).root, 1)
    assert not report.drafts and "the agent read" in report.stop.reason


def test_a_cap_stops_before_mending_and_the_same_call_goes_on(project):
    drafter(project, handing_in(a=task(), b=LAZY), handing_in(b=task("Greet Bo.")))
    report = draft(project.root, 2, options=DraftOptions(max_trials=1))
    assert (report.exit_code, statuses(report)) == (3, {"a": "kept", "b": "refused"})
    assert "go on from the 2 drafts" in describe(draft(project.root, 2, options=DraftOptions(dry_run=True)))
    project.case("b", "Mine.", expect={"must_contain": ["x"]})
    report = draft(project.root, 2, options=DraftOptions(max_trials=1))
    assert (report.exit_code, statuses(report), len(project.calls())) == (0, {"a": "kept", "b-2": "kept"}, 2)


@needs_bwrap
def test_drafts_that_the_suite_does_not_list_are_tried_and_not_repeated(project):
    drafter(project, handing_in(a=task()), {}, sandbox="bubblewrap", cases={"files": ["evals/cases/mine.yaml"]})
    project.case("mine", expect={"golden_file": "golden.txt"})
    project.write("golden.txt", "ANSWER")
    report = draft(project.root, 1, options=DraftOptions(tries=1))
    assert "until you add them to cases.files" in describe(report) and report.tried[0].finding == "helps"
    assert b"ANSWER" not in project.stored_bytes()
    assert "same prompt and files" in describe(draft(project.root, 1))


@needs_bwrap
def test_a_drafts_commands_run_only_in_the_sandbox(project):
    mark = project.base / "ran"
    samples = {"good": [{"run": f"touch {mark}; echo Ahoy > a.txt"}], "bad": [{"files": {"a.txt": "Hello"}}]}
    text = task(judge=rules({"command_succeeds": f"touch {mark} || true; grep Ahoy a.txt"}), samples=samples)
    report = draft(drafter(project, handing_in(a=text), sandbox="bubblewrap").root, 1)
    assert "a  task, runs a command" in describe(report) and not mark.exists()


def greeter(request):
    """A model with no tools, as the drafter, the judge and the agent."""
    if "You are writing test cases" in request.text:
        judged = task("Greet Bo.", judge={"type": "agent_judge", "criteria": ["The reply uses the sailors' word."]})
        step = {"text": f"```yaml\nid: judged\n{judged}```\n```yaml\nid: ruled\n{task()}```"}
    elif "sailors' word" in request.text:
        step = {"answer": {"verdicts": [{"criterion": 1, "evidence": "so", "passed": "Ahoy" in request.text}]}}
    else:
        step = {"text": "Ahoy!" if "with Ahoy" in request.text else "Hello!"}
    return step | {"usage": {"input": 100, "output": 1, "cache_read": 0, "cache_write": 0}}


def test_the_caps_cover_turns_judges_and_trials_on_an_engine_without_tools(project, model):
    project.write("SKILL.md", SKILL_MD)
    project.suite(PRICED)
    model.follow(greeter)
    report = draft(project.root, 2, options=DraftOptions(max_cost=0.45))
    assert "Greet a sailor with Ahoy" in model.requests[0].text and "Trigger tests" not in model.requests[0].text
    assert (report.exit_code, statuses(report)) == (3, {"judged": "unchecked", "ruled": "kept"})
    assert report.spent.usage.cost_usd == pytest.approx(0.4) and len(model.requests) == 4
    assert "--max-cost 0.45" in report.stop.reason

    report = draft(project.root, 2, options=DraftOptions(max_trials=8, tries=5))
    assert len(report.kept) == 2 and report.spent.turns == 0 and report.spent.judge_calls + report.spent.trials == 8
    assert report.exit_code == 3 and "--max-trials 8 was reached" in describe(report)

    judged, tried = report.spent.judge_calls, report.spent.trials
    report = draft(project.root, 2, options=DraftOptions(max_trials=2, tries=5))
    assert judged and (report.exit_code, report.spent.turns, report.spent.trials) == (3, 0, 2)
    assert sum(each.counts.first_trials + each.counts.second_trials for each in report.tried) == tried + 2


def test_a_kill_among_the_trials_pays_for_no_draft_or_trial_again(project, model):
    class Killing:
        @hook
        def run_finished(self):
            shutil.copytree(project.output, project.base / "at-the-kill")

    project.write("SKILL.md", SKILL_MD)
    project.suite(PRICED)
    model.follow(lambda request: f"```yaml\n{task()}```" if "samples" in request.text else "Ahoy!")
    draft(project.root, 1, options=DraftOptions(max_trials=2, tries=1), observers=[Killing()])
    shutil.rmtree(project.output)
    (project.base / "at-the-kill").rename(project.output)
    assert "written already" in describe(draft(project.root, 1, options=DraftOptions(tries=1, dry_run=True)))
    report = draft(project.root, 1, options=DraftOptions(tries=1))
    assert (report.exit_code, report.spent.turns, report.spent.trials, len(model.requests)) == (0, 0, 1, 3)
    assert tuple(report.tried[0].counts) == (1, 1, 1, 1)
    assert draft(project.root, 1).spent.turns


def test_a_difference_is_proven_only_with_enough_trials_for_the_number_of_drafts():
    def tried(*cases):
        rows = [
            Row(case_id=str(number), configuration=side, status={"+": "PASS", "-": "FAIL", "?": "SKIP"}[mark])
            for number, case in enumerate(cases)
            for side, marks in zip(("with_skill", "without_skill"), case.split(), strict=True)
            for mark in marks
        ]
        drafts = [Draft(id=str(number)) for number in range(len(cases))]
        return [each.finding + "!" * each.is_beyond_chance for each in tried_drafts(drafts, rows)]

    findings = ["helps", "harms", "always_passes", "never_passes", "same", "not_measured", "not_measured"]
    assert tried("+ -", "- +", "+ +?", "-- -", "+- -+", "+ ?", "? -") == findings
    assert tried("++++ ----") == ["helps!"]
    assert tried("++++ ----", "++++ ++++") == ["helps", "always_passes"]


@needs_bwrap
def test_a_dry_run_writes_nothing_and_finds_the_siblings(project):
    (project.base / ".git").mkdir()
    project.write("../other/place/knots/SKILL.md", "---\nname: knots\ndescription: Ties knots.\n---\n")
    project.write("evals/evals.json", json.dumps({"evals": [{"id": 1, "prompt": "Hi", "expected_output": "Ahoy"}]}))
    before = snapshot(project.root)
    arguments = ["--engine", "codex", "--model", "m", "--sandbox", "bubblewrap", "--try", "--iteration", 2]
    out = project.skilled("init", "--draft", 5, "--dry-run", "--max-trials", 9, *arguments, expect=0).out
    for words in ("ask codex (m),", "prompts of 1 case", "1 other Skill", "up to 20 trials", "--max-trials 9"):
        assert words in out
    assert snapshot(project.root) == before and not project.output.exists()


def test_it_never_chooses_the_bare_machine_for_the_user(project):
    assert "no sandbox that isolates" in bare(project).skilled("init", "--draft", 1, expect=1).err
    assert "--try needs --draft" in project.skilled("init", "--try", expect=1).err


def test_what_cannot_work_is_refused_before_any_call(project):
    drafter(project)
    for message, arguments in {
        "1 to 50 drafts": [51],
        "one engine and one model": [1, Overrides(model=["a", "b"])],
        "takes no 'include'": [1, Overrides(include=["a"])],
        "--try needs": [1, None, DraftOptions(tries=1)],
        "cannot be enforced": [1, Overrides(engine="codex"), DraftOptions(max_cost=1)],
    }.items():
        with pytest.raises(SkilledError, match=message):
            draft(project.root, *arguments)
    with only_drafting(project.output), pytest.raises(SkilledError, match="another command is drafting"):
        draft(project.root, 1)
    project.write("evals/cases/broken.yaml", "input: 3")
    with pytest.raises(SkilledError, match=r"broken\.yaml"):
        draft(project.root, 1)
    assert project.calls() == []
