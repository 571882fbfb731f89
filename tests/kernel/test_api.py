import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skilled import api
from support.project import REPOSITORY, SKILL_MD, rules, says
from support.repositories import commit

PAGE = (REPOSITORY / "docs/python-api.md").read_text()
EXAMPLES = {
    "documented": "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)),
    "released": Path(__file__).with_name("released_api_examples.txt").read_text(),
}


@pytest.fixture
def greeter(project):
    project.suite(project.python_agent("answer(prompt)"))
    for name in "abc":
        project.case(name, judge=rules(says("hello")))
    return project


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.ci
def test_the_examples_run(project, name):
    shutil.copytree(REPOSITORY / "contrib/examples/refund-policy", project.base / "refund-policy")
    done = subprocess.run(
        [sys.executable, "-c", EXAMPLES[name]], cwd=project.base, env=project.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "typo.yaml:2: expect.must_contian" in done.stdout
    assert (project.base / "before/iteration-1/report.xml").exists()


def test_every_name_and_field_is_documented():
    assert [name for name in (*api.__all__, *api.Request.model_fields) if f"`{name}" not in PAGE] == []


def test_the_released_signatures_and_attributes_hold(greeter, capfd):
    overrides = api.Overrides(model="m", provider="p", engine_kwargs={}, sandbox="none", baseline=False, exclude=["c"])
    suite = api.load_suite(greeter.root, overrides, within=greeter.base.resolve(), run_git=True)
    assert (api.validate_skill(greeter.root, True), suite.warnings, len(suite.cases)) == ([], (), 2)
    options = {"output_dir": greeter.base / "out", "formats": ["junit"], "keep_workspaces": True, "executor": "local"}
    stopped = api.run_suite(suite, api.Options(max_trials=3, executor_kwargs={}, **options), 2, ())
    assert (stopped.exit_code, bool(stopped.stop), stopped.results.verdict) == (3, True, None)
    outcome = api.run_suite(suite, api.Options(resume=True, max_trials=4, **options), iterations=2)
    results = outcome.results
    assert (outcome.exit_code, outcome.stop, list(outcome.render_errors), len(greeter.calls())) == (0, None, [], 4)
    assert [folder.name for folder in outcome.folders] == ["iteration-1", "iteration-2"]
    assert [file.name for file in outcome.files if file.name.startswith("report")] == ["report.xml"]
    assert results.report is results.reports[1] and results.evidence(results.rows[0]).final_message == "hello"
    assert len(api.read_results(greeter.base / "out", 1).rows) == 4
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: api.Overrides(sandbx="docker"), "Did you mean 'sandbox'"),
        (lambda: api.Options(max_costs=1), "Did you mean 'max_cost'"),
        (lambda: api.Request(max_cost=float("nan")), "max_cost"),
        (lambda: api.Request(iterations=0), "iterations"),
        (lambda: api.Request(reuse_from=["out"]), "needs --reuse-baseline"),
        (lambda: api.Request().replace(modle="m"), "Did you mean 'model'"),
    ],
)
def test_a_wrong_field_is_refused(make, message):
    with pytest.raises(api.SkilledError, match=message):
        make()


def test_what_would_be_ignored_is_refused(greeter):
    suite, request = api.load_suite(greeter.root), api.Request(path=greeter.root)
    for message, call in {
        "iterations": lambda: api.run_suite(suite, iterations=0),
        "--iteration": lambda: api.run(request.replace(against=str(greeter.root), iterations=2)),
        "event_log": lambda: api.run_suite(suite, api.Options(event_log=greeter.base / "events")),
        "give a Request to `run`": lambda: api.run_suite(suite, request),
        "takes a suite": lambda: api.run_suite(request),
        "run_git=False": lambda: api.prepare(request, run_git=False).run(),
    }.items():
        with pytest.raises(api.SkilledError, match=message):
            call()
    assert not greeter.output.exists()


def test_a_prepared_run_runs_once(greeter):
    prepared = api.prepare(api.Request(path=greeter.root, include="a"))
    assert prepared.preview().trials == {"a": 1} and not greeter.output.exists()
    assert prepared.run().exit_code == 0
    with pytest.raises(api.SkilledError, match="Prepare the request again"):
        prepared.run()
    assert len(api.stored_iterations(greeter.output)) == 1


def test_it_says_whether_a_skill_changed(greeter):
    other = greeter.write("../other/SKILL.md", SKILL_MD.replace("greeter", "other"))
    greeter.suite(skills=[{"path": "."}, {"path": "../other", "target": "other"}])
    request = api.Request(path=greeter.root, against="HEAD")
    (greeter.base / ".gitignore").write_text(greeter.root.name)
    commit(greeter.base)
    (greeter.base / ".gitignore").unlink()
    assert api.skill_change(request) == "new"
    commit(greeter.base)
    greeter.case("d")
    assert api.skill_change(request) == "unchanged"
    other.write_text(other.read_text() + "More.")
    assert api.skill_change(request) == "changed"
    with pytest.raises(api.SkilledError, match="needs --against"):
        api.skill_change(request.replace(against=None))
