"""Stopping a run, in every way that it can be stopped, and going on."""

import json
import os
import random
import resource
import shlex
import signal
from collections import Counter

import psutil
import pytest

from support.project import finish, rules, says, wait_for

# Answers at once, except that a case waits while a file of its name lies beside the call log.
AGENT = """
    if (log.parent / case_id).exists():
        (log.parent / "pid").write_text(str(os.getpid()))
        time.sleep(600)
    if (log.parent / f"{case_id}.down").exists():
        answer(exit_code=1, error_kind="infrastructure", stderr="gateway down", cost_usd=0.0)
    answer(prompt, input_tokens=10, output_tokens=2, cost_usd=0.25)
"""


def suite(project, names="abcd", agent=AGENT, **cases):
    project.suite(project.python_agent(agent), judge=rules(says("hello")), cases=cases)
    for name in names:
        project.case(name)


def called(project):
    return "".join(sorted(call.split()[0] for call in project.calls()))


def start_until_stuck(project, case, *arguments):
    (project.base / case).touch()
    process = project.start("run", *arguments)
    pid = int(wait_for(lambda: (project.base / "pid").exists() and (project.base / "pid").read_text()))
    (project.base / case).unlink()
    return process, pid


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_reports_what_it_has_and_says_how_to_go_on(project, number):
    suite(project)
    process, agent = start_until_stuck(project, "c", "--output-dir", project.output, "--exclude-case-name", "b")
    for _ in range(2):
        process.send_signal(number)
    result = finish(process, expect=130)
    assert not psutil.pid_exists(agent)
    assert not os.listdir(project.tmp)
    assert project.report()["complete"] is False
    assert project.statuses() == {"a": "PASS", "c": "ERROR"}
    assert project.rows()["c"]["error_kind"] == "infrastructure"
    project.skilled(*shlex.split(result.err.splitlines()[-1].partition(": skilled")[2]), expect=0)
    assert called(project) == "accd"
    assert project.report(1)["complete"] is True
    assert project.rows()["c"]["cost_usd"] is None


def test_a_killed_run_leaves_no_process_or_folder_and_its_results_can_be_read(project):
    suite(project)
    process, agent = start_until_stuck(project, "c")
    assert "another run is still writing" in project.run("--resume", expect=1).err
    process.kill()
    finish(process)
    wait_for(lambda: not psutil.pid_exists(agent) and not os.listdir(project.tmp))
    project.skilled("report", project.output, "--format", "json", expect=0)
    partial = json.loads((project.output / "report.json").read_text())
    assert (partial["complete"], len(partial["case_results"]), partial["planned_trials"]) == (False, 2, 4)


def essentials(project, number):
    rows = project.rows(number).values()
    return [(row["case_id"], row["status"], row["response"], row["grading"], row["cost_usd"]) for row in rows]


def saved_trials(project):
    """Those whose evidence has a whole line in a journal."""
    found = Counter()
    for journal in project.output.glob("iteration-[3-9]/_store/trials.jsonl"):
        lines = [json.loads(line) for line in journal.read_text().split("\n")[:-1]]
        found.update(line["case_id"] for line in lines if line.get("evidence"))
    return found


@pytest.mark.ci
def test_runs_killed_at_random_points_resume_to_the_uninterrupted_result(project):
    names = [f"case{number}" for number in range(28)]
    # The calls past a limit wait, so that the run cannot get far ahead of a kill that is slow to come.
    waits = """
    limit = log.with_name("limit")
    while limit.exists() and len(log.read_text().splitlines()) > int(limit.read_text()):
        time.sleep(1)"""
    suite(project, names, waits + AGENT, parallelism=4)
    for name in names[::3]:
        project.case(name, "goodbye")
    project.run("--iteration", 2, expect=1)
    (project.base / "calls.log").unlink()
    chance, arguments, kills = random.Random(5), ["--iteration", 2], 0
    while (before := saved_trials(project)).total() < 2 * len(names):
        target = (calls_before := len(project.calls())) + chance.randint(3, 11)
        (project.base / "limit").write_text(str(target))
        process = project.start("run", *arguments)
        wait_for(lambda: len(project.calls()) >= target or process.poll() is not None)  # noqa: B023
        process.kill()
        finish(process)
        wait_for(lambda: not os.listdir(project.tmp))
        bought = Counter(call.split()[0] for call in project.calls()[calls_before:])
        assert all(before[name] + bought[name] <= 2 for name in names), "a finished trial was bought again"
        assert saved_trials(project) >= before, "a finished trial was lost"
        arguments, kills = ["--resume"], kills + 1
    (project.base / "limit").unlink()
    project.run("--resume", expect=1)
    assert kills >= 5
    assert essentials(project, 3) == essentials(project, 4) == essentials(project, 1)
    assert project.report(3)["run_id"] == project.report(4)["run_id"] != project.report(1)["run_id"]


def test_a_line_cut_short_is_ignored_and_only_its_grading_is_repeated(project):
    suite(project)
    project.run(expect=0)
    journal = project.iteration() / "_store/trials.jsonl"
    journal.write_bytes(journal.read_bytes()[:-40])
    project.run("--resume", expect=0)
    project.run("--resume", expect=0)
    assert called(project) == "abcd"


def test_a_full_disk_stops_the_run_and_loses_no_finished_trial(project):
    names = [f"case{number}" for number in range(20)]
    suite(project, names)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))  # noqa: E731
    result = project.run(preexec_fn=limit, expect=1)
    assert "File too large" in result.err
    assert 2 < len(project.calls()) < 20
    project.run("--resume", expect=0)
    assert len(project.calls()) <= 21


def test_a_resume_repeats_infrastructure_errors_and_nothing_else(project):
    suite(project)
    project.case("a", "goodbye")
    (down := project.base / "b.down").touch()
    assert "--resume" in project.run(expect=1).err
    down.unlink()
    # Work is matched by identity, so the order of the files does not matter.
    project.suite(
        project.python_agent(AGENT),
        judge=rules(says("hello")),
        cases={"files": [f"evals/cases/{n}.yaml" for n in "dcba"]},
    )
    project.run("--resume", expect=1)
    assert called(project) == "abbcd"
    assert project.statuses(1) == {"a": "FAIL", "b": "PASS", "c": "PASS", "d": "PASS"}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda project: project.write("references/new.md", "x"), "The Skill changed: references/new.md (added)"),
        (lambda project: project.case("a", "other"), "The inputs of a changed: prompt"),
        (lambda project: project.case("a", context={"files": {"f": "x"}}), "The inputs of a changed: files"),
        (lambda project: project.case("a", judge=rules(says("x"))), "skilled regrade"),
        (lambda project: project.case("z"), "Cases were added: z"),
        (lambda project: project.python_agent("answer()"), "The engine set-up changed: program"),
        (lambda project: ["--model", "other"], "model"),
        (lambda project: ["--iteration", "2"], "number of iterations"),
    ],
)
def test_a_resume_names_what_changed_and_refuses(project, edit, message):
    suite(project, "ab")
    project.run("--max-trials", 1, expect=3)
    edited = edit(project)
    assert message in project.run("--resume", *(edited if isinstance(edited, list) else []), expect=1).err
    assert called(project) == "a"
    assert project.statuses() == {"a": "PASS"}


def test_there_must_be_a_run_to_resume(project):
    suite(project)
    assert "no run to resume" in project.run("--resume", expect=1).err


def test_runs_at_once_in_one_folder_do_not_collide(project):
    suite(project, parallelism=4)
    for process in [project.start("run", "--iteration", 3) for _ in range(3)]:
        finish(process, expect=0)
    reports = [project.report(number) for number in range(1, 10)]
    assert sorted(Counter(report["run_id"] for report in reports).values()) == [3, 3, 3]
    assert len({row["sample_id"] for report in reports for row in report["case_results"]}) == 36


def test_a_trial_cap_counts_earlier_trials(project):
    suite(project, parallelism=4)
    project.run("--max-trials", 2, expect=3)
    assert (len(project.calls()), project.report()["complete"]) == (2, False)
    project.run("--resume", "--max-trials", 3, expect=3)
    assert "1 trial," in project.run("--resume", "--dry-run", expect=0).out
    project.run("--resume", "--max-trials", 4, expect=0)
    assert called(project) == "abcd"


def test_a_cost_cap_holds_in_parallel_and_counts_earlier_spending(project):
    suite(project, "abcdefgh", parallelism=8)
    project.run("--max-cost", 0.8, expect=3)
    assert len(project.calls()) == 3
    project.run("--resume", "--max-cost", 1, expect=3)
    assert len(project.calls()) == 4
    assert "about $2.00" in project.run("--dry-run", expect=0).out
    project.run("--resume", "--max-cost", 2, expect=0)


def test_unknown_cost_is_never_free(project):
    suite(project, agent="answer('hello')", parallelism=4)
    assert "did not report what a trial cost" in project.run("--max-cost", 5, expect=3).err
    assert len(project.calls()) == 1
    project.suite()
    assert "cannot be enforced" in project.run("--max-cost", 5, expect=1).err


def test_retries_do_not_pass_a_cost_cap(project):
    # After the first, all seven are under way together, and each then crashes once.
    agent = """
        while case_id != "a" and len(log.read_text().splitlines()) < 8:
            time.sleep(0.01)
        answer("hello", exit_code=int(case_id != "a" and calls() == 1), cost_usd=1.0)
    """
    suite(project, "abcdefgh", agent, parallelism=8, retry_policy={"max_retries": 1})
    project.run("--max-cost", 9, expect=3)
    assert 8 <= len(project.calls()) <= 9


def test_a_host_variable_that_changed_is_a_changed_input_unless_it_is_a_credential(project):
    engine = project.shell_agent("echo hello", env={"MODE": "${MODE}", "K": "${MY_API_KEY}"})
    project.suite(engine, environment={"pass_env": ["EFFORT"]})
    for name in "ab":
        project.case(name)
    project.env |= {"MODE": "a", "EFFORT": "low", "MY_API_KEY": "first-key"}
    project.run("--max-trials", 1, expect=3)
    for name in ("MODE", "EFFORT"):
        assert f"variable {name}" in project.run("--resume", env={name: "other"}, expect=1).err
    project.run("--resume", "--max-trials", 2, env={"MY_API_KEY": "second-key"}, expect=0)


def test_a_call_that_was_lost_with_a_killed_run_counts_towards_the_cost_cap(project):
    suite(project)
    process, _ = start_until_stuck(project, "b", "--max-cost", 1)
    process.kill()
    finish(process)
    project.run("--resume", "--max-cost", 1, expect=3)
    assert called(project) == "abbc"
