"""Which run a resume continues, and under which caps."""

import shlex
import shutil

import pytest

from skilled import api
from support.mcp_client import served
from support.project import Project, rules, says

AGENT = "answer(prompt, cost_usd=1.0)"


def suite(project, names="abcde", word="hello"):
    project.suite(project.python_agent(AGENT), judge=rules(says(word)))
    for name in names:
        project.case(name)
    return project


def run(project, include=(), iterations=1, **options):
    loaded = api.load_suite(project.root, api.Overrides(include=include))
    return api.run_suite(loaded, api.Options(**options), iterations=iterations)


def numbers(outcome):
    return [int(folder.name.split("-")[1]) for folder in outcome.folders]


def test_the_printed_command_names_its_run_and_keeps_its_cap(project):
    stopped = suite(project).run("--max-cost", 2, expect=3)
    assert "resume with a higher --max-cost" in stopped.err
    printed = shlex.split(stopped.err.splitlines()[-1].partition(": skilled")[2])
    run(project, include=["a", "b"], max_trials=1)
    project.skilled(*printed, expect=3)
    assert len(project.calls()) == 3
    project.skilled(*printed, "--max-cost", 9, expect=0)
    assert (len(project.rows(1)), len(project.rows(2))) == (5, 1)


def test_each_cap_is_kept_as_it_was_last_given(project):
    run(suite(project), max_trials=1, max_cost=3)
    steps = [
        ({}, 1),
        ({"max_trials": 2}, 2),
        ({}, 2),
        ({"max_trials": 9}, 3),
        ({"drop_caps": True, "max_trials": 4}, 4),
    ]
    for options, calls in [*steps, ({}, 4)]:
        assert (run(project, resume=True, **options).exit_code, len(project.calls())) == (3, calls)


def test_a_regrade_hands_on_the_caps_and_what_was_spent_under_them(project):
    run(suite(project), max_cost=2)
    suite(project, word="hell").skilled("regrade", project.iteration())
    project.run("--resume", expect=3)
    assert len(project.calls()) == 2
    project.run("--resume", "--max-cost", 5, expect=0)
    project.run("--resume", expect=0)
    assert (len(project.calls()), len(project.rows(2))) == (5, 5)


def test_mcp_keeps_the_caps_too(project):
    with served(suite(project).root, "--allow-execution", env=project.env) as server:
        for arguments, calls in [({"maxCost": 1}, 1), ({"resume": True, "maxCost": None, "maxTrials": 4}, 1)]:
            reply = server.when_over(server.call("start", path=".", idempotencyKey="k", **arguments)["runId"])
            assert (reply["state"], len(project.calls())) == ("stopped", calls)
            assert "higher --max-cost" in reply["reason"]


def test_it_is_the_newest_unfinished_run_or_the_one_that_is_named(project):
    run(suite(project, "ab"), iterations=2, max_trials=1)
    run(project, max_trials=1)
    run(project, include=["a"])
    assert numbers(run(project, resume=True, max_trials=2)) == [3]
    assert numbers(run(project, iterations=2, resume=True, max_trials=2)) == [1, 2]
    run(project, max_trials=1)
    named = run(project, iterations=2, resume=True, max_trials=4, output_dir=project.iteration(2))
    assert (numbers(named), named.exit_code) == ([1, 2], 0)


def test_suites_that_share_a_folder_are_kept_apart(project):
    other, shared = suite(Project(project.base, "other"), "xy"), project.base / "shared"
    run(suite(project, "ab"), max_trials=1, output_dir=shared)
    with pytest.raises(api.SkilledError, match="of other suites"):
        run(other, resume=True, output_dir=shared)
    run(other, max_trials=1, output_dir=shared)
    project.run("--resume", "--max-trials", 2, "--output-dir", shared, expect=0)
    assert [call[0] for call in project.calls()] == ["a", "x", "b"]
    moved = Project(project.base, "moved")
    shutil.move(other.root / "evals", moved.root)
    assert numbers(run(moved, resume=True, max_trials=2, output_dir=shared)) == [2]
