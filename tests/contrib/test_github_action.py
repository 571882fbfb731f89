"""The action's shell steps, run as a runner would run them, on shallow clones of a throwaway repository."""

import json
import re
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from support.action import ACTION, AWKWARD, FOLDER, STEPS, Runner
from support.project import REPOSITORY, Project, wait_for
from support.repositories import OFFLINE_PIP, git

needs_linters = pytest.mark.skipif(
    not (shutil.which("actionlint") and shutil.which("shellcheck")), reason="actionlint or shellcheck is not installed"
)


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


@pytest.mark.ci
def test_installs_itself_finds_a_regression_and_keeps_the_reports(runner):
    runner.pull_request(runner.break_skill)
    runner.context["steps.python.outputs.python-path"] = sys.executable
    runner.step("install", **OFFLINE_PIP)
    assert list(runner.temp.glob("skilled-venv-*/lib/*/site-packages/skilled_plugins/**/skilled-improve/SKILL.md"))
    runner.base()
    result = runner.step("run", expect=1, **OFFLINE_PIP)
    assert runner.output("verdict") == "regressed" and "::error" in result.err
    reports = Path(runner.value(STEPS[None]["with"]["path"]))
    assert {"report.html", "report.xml", "report.md", "verdict.json"} < {path.name for path in reports.iterdir()}
    with tarfile.open(reports / "run.tar.gz") as archive:
        assert "run/iteration-1/a:b/old/1/outputs/transcript.json" in archive.getnames()
    assert re.fullmatch(r"skilled-\w+", runner.value(STEPS[None]["with"]["name"]))
    assert "egressed" in (runner.temp / "summary").read_text() and not git(runner.checkout, "status", "--short")


def test_a_later_job_gets_the_scores_of_an_earlier_one_and_nothing_that_was_said(runner):
    runner.pull_request(runner.break_skill)
    runner.base()
    runner.step("name")
    key, prefix, file = (runner.value(STEPS["restore"]["with"][name]) for name in ("key", "restore-keys", "path"))
    assert (
        re.fullmatch(r"[\w-]+", key) and key.startswith(prefix) and file == runner.value(STEPS["save"]["with"]["path"])
    )
    Path(file).write_text("damaged")
    verdicts = []
    for _ in range(2):
        runner.step("run", expect=1)
        verdicts.append(json.loads(Path(runner.output("reports"), "verdict.json").read_bytes()))
    assert [each["stored_trials"] for each in verdicts] == [0, verdicts[0]["cases"][0]["old_trials"]]
    assert runner.context["steps.run.outputs.stored"] and "hello" not in Path(file).read_text()


def test_a_cap_fails_the_job_and_arguments_stay_text(runner):
    runner.pull_request(runner.break_skill)
    runner.context |= {"inputs.max-trials": "2", "inputs.args": "--model=${HOME}"}
    runner.base()
    assert "Only a suite may refer to a variable" in runner.step("run", expect=1).err
    model = f"a b {AWKWARD.replace('${IFS}', ' ')}"
    runner.context["inputs.args"] = f"\n  --model={model}\r\n\n"
    runner.step("run", expect=3)
    assert runner.output("verdict") == "incomplete"
    assert json.loads(Path(runner.output("reports"), "result.json").read_bytes())["model_name"] == model


def test_an_unchanged_skill_costs_nothing_but_bad_input_is_still_refused(runner):
    runner.pull_request(lambda: runner.skill.case("another"))
    runner.base()
    runner.step("run")
    assert (runner.output("verdict"), runner.output("reports")) == ("unchanged", "")
    runner.context["inputs.max-cost"] = "$5"
    assert "--max-cost" in runner.step("run", expect=1).err
    runner.context["inputs.max-cost"] = ""
    refused = {"--model=a\n--model=b": "more than one", "--against=HEAD": "cannot hold --against"}
    for args, reason in (refused | {"--model a": "--name=value"}).items():
        runner.context["inputs.args"] = args
        assert reason in runner.step("run", expect=1).err and not runner.output("reports")


def test_a_new_skill_runs_once_and_a_cancelled_job_stops_it(runner):
    def add_skill():
        new = Project(runner.origin, "new")
        new.suite(new.shell_agent(f"touch '{runner.temp}/started'; sleep 60"))
        new.case("a")

    runner.pull_request(add_skill)
    runner.context["inputs.path"] = "new/evals/eval.yaml"
    runner.base()
    process = runner.start("run")
    wait_for(lambda: (runner.temp / "started").exists() or process.poll() is not None)
    process.send_signal(signal.SIGTERM)
    assert runner.finish("run", process, None).code > 128
    assert runner.output("verdict") == "new"
    assert json.loads(Path(runner.output("reports"), "result.json").read_bytes())["stop_reason"] == "interrupted"


def test_the_base_of_a_merge_commit_is_its_parent_whatever_the_event_says(runner):
    tip = runner.pull_request()
    runner.context["github.event.pull_request.base.sha"] = runner.first
    assert runner.base() == tip


def test_the_base_of_a_head_is_where_it_branched(runner):
    runner.pull_request(check_out=AWKWARD)
    assert runner.base() == runner.first


def test_a_checkout_without_the_pull_request_is_not_passed_as_unchanged(runner):
    runner.pull_request(runner.break_skill, check_out="main")
    assert "does not hold the pull request" in runner.step("base", expect=1).err


def test_other_bases(runner):
    runner.pull_request()
    head = runner.context.pop("github.event.pull_request.head.sha")
    del runner.context["github.event.pull_request.base.sha"]
    runner.context["github.event.before"] = "0" * 40
    assert "Set the input 'against'" in runner.step("base", expect=1).err
    runner.context["github.event.before"] = runner.first
    assert runner.base() == runner.first
    runner.context["inputs.against"] = AWKWARD
    assert runner.base() == head
    for missing in ("missing", "--upload-pack=touch ran"):
        runner.context["inputs.against"] = missing
        assert "could not be fetched" in runner.step("base", expect=1).err


def test_no_expression_reaches_a_script():
    assert not any("${{" in step.get("run", "") for step in STEPS.values())


@needs_linters
def test_the_linters_accept_it_and_the_documented_workflow(tmp_path):
    """actionlint reads only the inputs and outputs of an action, so its steps are also put in a workflow."""
    shutil.copytree(FOLDER, tmp_path / "skilled/contrib/github-action")
    documented = re.search(r"```yaml\n(.*?)```", (REPOSITORY / "docs/ci.md").read_text(), re.DOTALL)[1]
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    (workflows / "steps.yml").write_text(yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}))
    (workflows / "documented.yml").write_text(re.sub(r"OWNER/(\S+)@\w+", r"./\1", documented))
    git(tmp_path, "init", "--quiet")
    for command in (["actionlint"], ["shellcheck", "--external-sources", *FOLDER.glob("*.sh")]):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
