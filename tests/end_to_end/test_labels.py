"""`skilled label`, and what becomes of a label."""

import json
import shutil

import pytest

from skilled import api
from skilled.run.answers.hidden import hidden_paths, is_in_any
from skilled_plugins.history.labelled import find_labels
from support.machine import with_lister
from support.mcp_client import served
from support.project import rules, says
from support.repositories import commit, git

KEY = "k3y-Zq81xw7Lp0Vb55Tt"
SHAPED = "sk-ant-api03-Xk29fLq8Zr7Tn4Vb1Mw6"


def panel(project, wanted="bye", gate="hi"):
    """The checks: 1 a gate that passes, 2 a rule that wants `wanted`, 3 a model's criterion that passes."""
    if not (project.root / "evals").exists():
        with_lister(project).suite()
    model = {"id": "model", "type": "agent_judge", "engine": "lister", "criteria": ["It is polite"]}
    project.case("greet", "hi", expect={"must_contain": [gate]}, judges=[{"id": "text", **rules(says(wanted))}, model])
    return project


def lines(project):
    return [json.loads(line) for line in (project.root / "evals/labels.jsonl").read_text().splitlines()]


@pytest.mark.ci
def test_a_label_holds_what_is_true_through_regrades_and_clean_ups(project):
    panel(project).run(expect=1)
    verdicts = (project.iteration() / "result.json").read_bytes()
    shown = project.skilled("label", "greet", expect=0).out
    assert '1  pass  the response contains "hi" (gate)' in shown and "3  pass  It is polite (judge model)" in shown
    assert '2  fail  expected: the response contains "bye" (judge text)\n         found: the response does' in shown

    note = f"Rude, and it leaks {KEY} and {SHAPED}.\nSecond line \x1b[2J"
    done = project.skilled("label", "greet", "polite", "--disagree", "-m", note, env={"SERVICE_KEY": KEY}, expect=0)
    assert "labelled fail, but the judge model says pass" in done.out and "credential" in done.err
    project.skilled("label", project.iteration() / "greet/with_skill", "2", "--disagree", expect=0)
    project.skilled("label", "greet", "1", "--agree", expect=0)
    assert [(line["kind"], line["verdict"]) for line in lines(project)] == [
        ("judge", "fail"),
        ("rule", "pass"),
        ("gate", "pass"),
    ]
    hidden = "Rude, and it leaks [redacted SERVICE_KEY] and [redacted credential 1].\nSecond line \x1b[2J"
    assert lines(project)[0]["note"] == hidden
    assert (project.iteration() / "result.json").read_bytes() == verdicts
    listed = project.skilled("label", expect=0).out
    assert "The judge agreed with the labels on 0 of 1 check, and passed 1 that should fail." in listed
    assert "on 1 of 2 checks, and failed 1 that should pass." in listed and "\x1b" not in listed

    # An edited rule or gate is another criterion. The model's is the same one.
    panel(project, wanted="hi", gate="h").skilled("regrade", project.iteration(), expect=0)
    project.run(expect=0)
    project.run(expect=0)
    assert "labelled" in project.skilled("clean", "--keep=1", "--yes", expect=0).out
    assert sorted(path.name for path in project.output.iterdir()) == ["iteration-1", "iteration-2", "iteration-4"]
    [found] = find_labels(project.root)
    assert [each.check.text for each in found.review.checks] == ["It is polite"]
    assert [trial.folder for trial in found.trials.values()] == [project.iteration(2) / "greet/with_skill"]
    assert [label.kind for label in found.unmatched] == ["rule", "gate"]

    with served(project.base, env=project.env) as server:
        reply = server.call("labels", path="greeter")
        assert "outside the workspace" in server.refusal("labels", path="..")
    first = reply["labels"][0]
    assert (first["verdict"], first["machineVerdict"], first["note"][:4]) == ("fail", "pass", "Rude")
    assert (project.base / first["evidence"] / "response.md").read_text() == "hi"

    shutil.rmtree(project.output)
    assert project.skilled("label", expect=0).out.count("its trial is not here") == 3


def test_a_label_means_the_same_after_a_regrade_flips_the_verdict(project):
    project.suite()
    script = 'echo \'{"assertions": [{"text": "It greets", "passed": %s}]}\' >"$EVAL_RESULT_PATH"'
    project.write("evals/check.sh", script % "false")
    project.case("greet", judge={"type": "script", "script_path": "evals/check.sh"})
    project.run(expect=1)
    checks = api.load_suite(project.root).cases[0].checks.fingerprint
    project.skilled("label", "greet", "--disagree", expect=0)
    assert api.load_suite(project.root).cases[0].checks.fingerprint == checks

    project.write("evals/check.sh", script % "true")
    project.skilled("regrade", project.iteration(), expect=0)
    assert "labelled pass, and the check says pass" in project.skilled("label", expect=0).out
    project.skilled("label", "greet", "--withdraw", expect=0)
    assert "no labels yet" in project.skilled("label", expect=0).out
    assert "no label to withdraw" in project.skilled("label", "greet", "--withdraw", expect=1).err


def test_labels_from_two_branches_merge_and_stay_with_their_work(project):
    panel(project).run(expect=1)
    project.skilled("label", "greet", "1", "--agree", expect=0)
    commit(project.root)
    git(project.root, "switch", "--quiet", "--create", "other")
    project.skilled("label", "greet", "2", "--agree", expect=0)
    commit(project.root)
    git(project.root, "switch", "--quiet", "main")
    project.skilled("label", "greet", "3", "--agree", expect=0)
    commit(project.root)
    git(project.root, "merge", "--quiet", "other", "--message", "Merge")
    assert len(lines(project)) == 3

    (project.root / "evals/labels.jsonl").unlink()  # As on a branch that has none.
    assert "its trial of greet is labelled" in project.skilled("clean", "--keep=0", "--yes", expect=0).out


@pytest.mark.parametrize("place", ["evals/eval.yaml", "eval.yaml", "tests/eval.yaml"])
def test_labels_are_kept_from_the_agent_wherever_the_suite_lies(project, place):
    settings = {"environment": {"type": "none"}, "cases": {"files": ["evals/cases/a.yaml"]}}
    with_lister(project).write(place, settings | {"engine": {"name": "lister"}})
    project.case("a", "greet", judge=rules(says("SKILL.md")))
    project.run(place, expect=0)
    project.skilled("label", "a", "--agree", "--in", place, expect=0)
    [file] = project.root.rglob("labels.jsonl")
    assert file.parent.name == ("tests" if "tests" in place else "evals")
    suite = api.load_suite(project.root / place, api.Overrides(engine="codex"))
    assert is_in_any(str(file.resolve()), hidden_paths(suite))
    project.run(place, expect=0)
    assert project.rows(2)["a"]["response"] == project.rows(1)["a"]["response"]


def test_it_never_guesses_which_trial_or_check_is_meant(project):
    panel(project).run("--iteration=2", expect=1)
    refusal = project.skilled("label", "greet", "1", "--agree", expect=1).err
    assert "iteration-1/greet/with_skill" in refusal and "iteration-2/greet/with_skill" in refusal
    trial = project.iteration() / "greet/with_skill/outputs/response.md"
    for words, reason in [
        (["--agree"], "Name one of the trial's 3 checks"),
        (["t", "--agree"], "fits the checks 1, 2, 3"),
        (["0", "--agree"], "has no check '0'"),
        (["1", "--agree", "--fail"], "Give one of"),
        (["1", "-m", "a note"], "Give one of"),
        (["1", "--pass", "--suite", "nowhere.yaml"], "nowhere.yaml is gone"),
    ]:
        assert reason in project.skilled("label", trial, *words, expect=1).err
    assert not (project.root / "evals/labels.jsonl").exists()


def test_every_format_shows_both_verdicts_and_how_often_the_judge_agreed(project):
    panel(project).run(expect=1)
    project.skilled("label", "greet", "polite", "--disagree", "-m", "Curt <script>alert(1)</script>", expect=0)
    formats = ["text", "markdown", "junit", "html", "json"]
    printed = project.skilled("regrade", project.iteration(), *(f"--format={name}" for name in formats), expect=1).out
    pages = [(project.iteration() / f"report.{ending}").read_text() for ending in ("txt", "md", "xml", "html")]
    assert "the response contains &#34;hi&#34;" in pages[-1]  # A gate that passed.
    notes = " ".join(json.loads((project.iteration() / "benchmark.json").read_text())["notes"])
    compared = project.skilled("compare", project.iteration(1), project.iteration(2), expect=0).out
    for page in (printed, project.skilled("report", expect=0).out, compared, notes, *pages):
        assert "The judge agreed with the labels on 0 of 1 check, and passed 1 that should fail." in page
        assert "labelled fail, but the judge model says pass" in page and "Curt" in page
    assert not any("<script>alert" in page for page in pages[1:])
    report = json.loads((project.iteration() / "report.json").read_text())
    assert report["labels"]["agreement"]["judge"] == {"agreed": 0, "wrongly_passed": 1, "wrongly_failed": 0}
    assert report["case_results"][0]["judge_results"][1]["status"] == "PASS"


def test_skill_creators_viewer_gets_the_answer_and_the_gate_that_failed(project):
    panel(project, gate="ahoy").run(expect=1)
    answer, gate = json.loads((project.iteration() / "benchmark.json").read_text())["notes"]
    assert answer == "1 of 1 case failed."
    assert gate.startswith('greet (with_skill) failed a gate: expected: the response contains "ahoy" — found: ')


def test_a_repositorys_report_says_how_often_the_judge_agreed(project):
    panel(project).skilled("run", expect=1, cwd=project.base)
    project.skilled("label", "greet", "polite", "--disagree", expect=0)
    formats = [f"--format={name}" for name in ("markdown", "junit", "html")]
    project.skilled("report", output := project.base / "skilled-workspace", *formats, expect=0)
    pages = [(output / f"report.{ending}").read_text() for ending in ("md", "xml", "html")]
    for page in (project.skilled("report", output, expect=0).out, *pages):
        assert "The judge agreed with the labels on 0 of 1 check" in page
