"""`--against` and `compare --fail-on-regression` pass only if they could have shown a regression."""

import json
import shutil
import subprocess

import pytest

from skilled.contract.compare import compare_runs
from skilled.contract.report import Fingerprints
from skilled.plugin import Results
from skilled.testing.results import report
from support.project import SKILL_MD
from support.reports import run_of, single
from support.rows import graded, rows

# It loads the Skill unless some installed Skill says "take over", and answers as the Skill says.
AGENT = """
texts = {path.parent.name: path.read_text() for path in Path("skills").glob("*/SKILL.md")}
loads = prompt == "hello" and not any("take over" in text for text in texts.values())
model = "opus" if "use opus" in texts["greeter"] else "haiku"
answer("bye" if "say bye" in texts["greeter"] else "hello", skills_used=["greeter"] * loads, model=model)
"""


def stopped(results):
    return Results([each.model_copy(update={"complete": False}) for each in results.reports])


def scored(checks, times):
    return Results([report([graded(case, checks, prompt="go") for case in "abc"])] * times)


@pytest.mark.parametrize("times", [1, 5], ids=["single", "repeated"])
def test_what_a_comparison_could_have_shown(times):
    def run(outcomes, **fields):
        named = outcomes if isinstance(outcomes, dict) else {f"c{n}": each for n, each in enumerate(outcomes)}
        return run_of({case: each * times for case, each in named.items()}, **fields)

    def answer(before, after):
        found = compare_runs(before.reports, after.reports)
        assert (found.verdict == "incomplete") == bool(found.incomplete_reason)
        return found.incomplete_reason or found.verdict

    unused, loaded = {"skill_activation": "not_used"}, {"skill_activation": "loaded"}
    assert answer(run("FF"), run("FT")) == "nothing_passed"
    assert answer(scored("FF", times), scored("FF", times)) == "nothing_passed"
    assert answer(run("PP", **unused), run("PP", **unused)) == "never_loaded"
    assert answer(run("PP", **loaded), run("PP", skill_activation="failed")) == "never_loaded"
    assert answer(run("FF", **unused), run("PP", **unused)) == "never_loaded"
    assert answer(run("PP"), stopped(run("P"))) == "stopped_early"
    assert answer(run("PP"), stopped(run("P?"))) == "stopped_early"
    assert answer(stopped(run("P")), run("PF")) == "stopped_early"
    assert answer(run({"a": "P"}), run({"b": "P"})) == "nothing_shared"
    assert answer(run("P?"), run("PF")) == "missing_trials"
    assert answer(run("P?"), run("P?", error_cause="not_offered")) == "not_offered"

    assert answer(run("PP"), stopped(run("F"))) == "regressed"
    assert answer(run("PP", **loaded), run("FF", **unused)) == "regressed"
    assert answer(scored("PPF", times), scored("PFF", times)) == "regressed"
    assert answer(run("FF", **unused), run("PP", **loaded)) == "improved"
    assert answer(scored("PF", times), scored("PF", times)) == "no_change_found"
    assert answer(*[run("PP", skill_activation="unknown")] * 2) == "no_change_found"
    assert answer(*[run("PP", should_trigger=False, **unused)] * 2) == "no_change_found"


def test_passes_without_the_skill_test_nothing():
    run = run_of("F", "P")
    assert compare_runs(run.reports, run.reports).incomplete_reason == "nothing_passed"


def test_a_suite_that_installs_no_skill_need_not_load_one():
    run = single(*rows("P", skill_activation="not_used"), fingerprints=Fingerprints())
    assert compare_runs(run.reports, run.reports).verdict == "no_change_found"


def test_repeats_that_could_never_prove_a_regression_do_not_pass():
    assert compare_runs(*[run_of(["PP"]).reports] * 2).incomplete_reason == "too_few_trials"


@pytest.fixture
def project(project):
    project.write("../rival/SKILL.md", SKILL_MD.replace("greeter", "rival"))
    listed = [{"path": ".", "target": "skills/greeter"}, {"path": "../rival", "target": "skills/rival"}]
    project.suite(project.python_agent(AGENT), skills=listed)
    return project


def against(project, old="../old", *, expect):
    result = project.run("--against", old, "--format=junit", expect=expect)
    assert ("<error" in (project.iteration() / "report.xml").read_text()) == (expect == 3)
    assert "--resume" not in result.text
    return json.loads((project.iteration() / "verdict.json").read_bytes())


@pytest.mark.parametrize(
    ("line", "case", "reason"),
    [
        ("say bye", {"expect": {"must_contain": ["hello"]}}, "nothing_passed"),
        ("take over", {"expect": {"must_contain": ["hello"]}}, "never_loaded"),
        ("", {"prompt": "unrelated", "should_trigger": False}, None),
    ],
)
def test_against_and_compare_agree_on_what_was_tested(project, line, case, reason):
    project.write("SKILL.md", f"{SKILL_MD}{line}\n")
    project.case("a", **case)
    shutil.copytree(project.root, project.base / "old")
    assert against(project, expect=3 if reason else 0)["incomplete_reason"] == reason
    sides = project.iteration(), project.iteration() / "result.json"
    out = project.skilled("compare", *sides, "--fail-on-regression", "--format=json", expect=3 if reason else 0).out
    assert json.loads(out)["incompleteReason"] == reason


def test_a_rivals_edit_is_caught_against_a_revision(project):
    project.case("a", should_trigger=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "greeter", "rival"], ["commit", "-m", "Save"]):
        subprocess.run(["git", *identity, *command], cwd=project.base, env=project.env, check=True, capture_output=True)
    project.write("../rival/SKILL.md", SKILL_MD.replace("greeter", "rival") + "take over\n")
    assert against(project, "HEAD", expect=1)["notes"][-1].endswith("may be the cause of a difference: rival.")


def test_a_verdict_says_first_that_the_models_differ(project):
    project.case("a", expect={"must_contain": ["hello"]})
    shutil.copytree(project.root, project.base / "old")
    project.write("SKILL.md", f"{SKILL_MD}use opus, say bye\n")
    found = against(project, expect=1)
    assert found["models_differ"] and found["summary"].startswith("The two sides ran on different models. Regressed")
    assert "haiku before; opus now" in found["notes"][0]


def test_a_capped_run_counts_what_never_ran_and_cannot_pass_the_gate(project):
    for name in "abcd":
        project.case(name, expect={"must_contain": ["hello"]})
    project.run(expect=0)
    assert "1 of 1 graded, 3 not run, between 25% and 100%" in project.run("--max-trials=1", expect=3).out
    out = project.skilled("compare", project.iteration(1), project.iteration(2), "--fail-on-regression", expect=3).out
    assert "Not run: b, c, d" in out and "removed" not in out.lower()
