"""A plugin with a shared file and rival Skills gets the right single verdict, through the Action's script too."""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest

from skilled import api
from support.action import Runner
from support.agents import SKILL_FOLDERS, ScriptedModel, claude_then_codex
from support.project import REPOSITORY
from support.repositories import commit, git

EXAMPLE = REPOSITORY / "contrib/examples/help-desk"
STAND_IN = runpy.run_path(str(EXAMPLE / "evals/stand_in.py"))
PROMPTS = [re.search(r"prompt: (.*)", case.read_text())[1] for case in EXAMPLE.glob("skills/*/evals/cases/*.yaml")]
# The edits of the example's README, by the case that each breaks.
EDITS = {
    "crushed-parcel": ("skills/deliveries/SKILL.md", "takes.", "takes. Also for a parcel that arrived crushed."),
    "refund-deadline": ("shared/deadlines.md", "30 days", "3 days"),
}


@pytest.fixture
def runner(tmp_path):
    """The example, checked out as for a pull request that has changed nothing yet."""
    runner = Runner(tmp_path)
    shutil.rmtree(runner.skill.root)
    shutil.copytree(EXAMPLE, runner.origin, dirs_exist_ok=True)
    commit(runner.origin)
    runner.pull_request()
    runner.context["inputs.path"] = "."
    runner.base()
    return runner


def edit(folder, *cases):
    git(folder, "checkout", "--quiet", ".")
    for path, old, new in map(EDITS.get, cases):
        (folder / path).write_text((folder / path).read_text().replace(old, new))


def verdicts(output):
    return {skill["name"]: skill["verdict"] for skill in json.loads((output / "summary.json").read_bytes())["skills"]}


def verdict_of(output, skill):
    return json.loads((output / skill / "iteration-1/verdict.json").read_bytes())


def confirmed(output):
    return [case["case_id"] for case in verdict_of(output, "refunds")["cases"] if case["confirmed"]]


def test_it_runs_with_no_key_and_the_action_gives_one_verdict(runner):
    assert runner.skill.run(cwd=runner.checkout, expect=0).err.count("without its plugin") == 1
    assert set(verdicts(runner.checkout / "skilled-workspace").values()) == {"passed"}
    assert not git(runner.checkout, "status", "--short")

    edit(runner.checkout, "refund-deadline")
    result = runner.step("run", expect=1)
    reports = Path(runner.output("reports"))
    assert runner.output("verdict") == "regressed" and confirmed(reports) == ["refund-deadline"]
    assert verdicts(reports) == {"refunds": "regressed", "deliveries": "no_change_found", "opening-hours": "unchanged"}
    assert {"report.html", "report.xml", "report.md", "run.tar.gz"} < {path.name for path in reports.iterdir()}
    assert "file=skills/refunds/evals/cases/refund-deadline.yaml" in result.err
    assert (runner.temp / "summary").read_text().strip() == (reports / "report.md").read_text().strip()
    assert verdict_of(reports, "refunds")["alpha"] == 0.025


@pytest.mark.ci
def test_a_rival_is_caught_by_trigger_tests_alone_and_a_skill_resumed_alone_keeps_its_share(runner):
    output = runner.checkout / "skilled-workspace"
    edit(runner.checkout, "crushed-parcel")
    runner.skill.run("--against=HEAD", cwd=runner.checkout, expect=1)
    assert [(case["case_id"], case["confirmed"]) for case in verdict_of(output, "refunds")["cases"]] == [
        ("crushed-parcel", True)
    ]

    edit(runner.checkout, "refund-deadline")
    options = ["--against=HEAD", "--include-case-name=refund-deadline", "--include-case-name=late-parcel"]
    output = runner.temp / "capped"
    runner.skill.run(*options, "--max-trials=3", f"--output-dir={output}", cwd=runner.checkout, expect=3)
    runner.skill.run("--resume", "--drop-caps", f"--output-dir={output}/deliveries", cwd=runner.checkout, expect=0)
    assert verdict_of(output, "deliveries")["alpha"] == 0.025
    assert (
        verdicts(output)["deliveries"] == "no_change_found"
        and "no_change_found" in (output / "report.json").read_text()
    )
    resumed = api.read_repository_results(output).summary.skills[1]
    assert (resumed.verdict, resumed.trials) == ("no_change_found", verdict_of(output, "deliveries")["trials"])


def model_that_reads(request):
    """It chooses by the descriptions that the CLI lists, and answers from what the CLI lets it read."""
    text = request.text.replace("\\n", "\n")
    prompt = next(prompt for prompt in PROMPTS if prompt in text)
    listed = dict(
        re.findall(r"^- (?:help-desk:)?(refunds|deliveries|opening-hours): (.*?)(?: \(file: .*)?$", text, re.M)
    )
    name = STAND_IN["choose"](listed, prompt)
    if request.position == 0:
        return {"skill": name}
    if request.position == 1 and (link := STAND_IN["LINK"].search(text, text.rfind("# " + name.title()))):
        told = re.search(r"Base directory for this skill: (\S+)", text)
        folder = told[1] if told else f"{SKILL_FOLDERS['codex']}/{name}"
        return {"shell": f"cat {folder}/{link[1]}"}
    return STAND_IN["quote"](name, text)


@claude_then_codex
def test_the_action_gives_the_right_verdict_through_a_real_agent(runner, agent):
    """Both edits are run at once, and only until there is proof, since every trial starts the agent."""
    filters = [f"--include-case-name={case}" for case in EDITS]
    runner.context["inputs.args"] = "\n".join([f"--engine={agent}", "--engine-kwarg=bypass_sandbox=true", *filters])
    runner.context["inputs.max-trials"] = "14"
    with ScriptedModel(model_that_reads) as model:
        runner.step("run", **model.env)
        assert (runner.output("verdict"), model.requests) == ("unchanged", [])
        edit(runner.checkout, *EDITS)
        runner.step("run", expect=1, **model.env)
    assert runner.output("verdict") == "regressed"
    cases = verdict_of(Path(runner.output("reports")), "refunds")["cases"]
    assert [(case["old_passes"] == case["old_trials"] > 0, case["new_passes"]) for case in cases] == [(True, 0)] * 2
