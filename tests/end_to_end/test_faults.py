"""Signals, killed processes and full disks in wide runs: nothing finished is lost, bought twice or blamed wrongly."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess

import psutil
import pytest

from support.containers import needs_bubblewrap
from support.project import PRELUDE, SKILLED, finish, rules, says, wait_for

KEY = "sk-live-Qw3rTy9ZxCv8BnM7aSdF6gHjK5lPoI4uYt2ReW1q"
# Each call costs $1. While the file `hold` exists, every case but the first waits.
AGENT = """
    while case_id != "c00" and (log.parent / "hold").exists():
        time.sleep(0.05)
    answer(prompt, cost_usd=1.0)
"""
JUDGE = """
while (log.parent / "hold-judge").exists():
    time.sleep(0.05)
answer(json.dumps({"verdicts": [{"criterion": 1, "evidence": "it greets", "passed": True}]}), cost_usd=0.01)
"""
# Spreads a credential, and leaves a detached process behind.
CARELESS = """
    echo "$MY_TOKEN" | tee "file-$MY_TOKEN" >&2
    setsid sleep 600 &
    echo "hello $MY_TOKEN"
"""


def suite(project, count, engine=None, judge=None, cases=(), **settings):
    engine, judge = engine or project.python_agent(AGENT), judge or rules(says("hello"))
    project.suite(engine, judge=judge, cases={"parallelism": 16, **dict(cases)}, **settings)
    for number in range(count):
        project.case(f"c{number:02}")


def paid_judge(project):
    project.write("evals/judge.py", PRELUDE.format(log=str(project.base / "judge.log")) + JUDGE)
    local = {"command": "python3", "args": ["-SE", "evals/judge.py", "${input_file}"]}
    return {"type": "agent_judge", "criteria": ["It greets"], "engine": {"name": "judge", "custom": {"local": local}}}


@contextlib.contextmanager
def held(project, until, *arguments, file="hold"):
    """A command whose agents or judges are waiting."""
    (project.base / file).touch()
    process = project.start(*arguments)
    try:
        wait_for(until)
        yield process
    finally:
        process.kill()
        (project.base / file).unlink()


def finished_samples(project):
    journals = {path: path.read_text().split("\n")[:-1] for path in project.output.glob("*/_store/trials.jsonl")}
    entries = ((path, json.loads(line)) for path, lines in journals.items() for line in lines)
    return {
        (path, entry["case_id"], entry["slot"]): entry["evidence"]["sample_id"]
        for path, entry in entries
        if entry.get("evidence") and not entry["evidence"].get("fault")
    }


def processes_of(project):
    """Other tests run beside this one, so its processes are known by a variable or by their arguments."""
    mark = str(project.base) + os.sep
    return [
        each
        for each in psutil.process_iter(["cmdline", "environ"])
        if mark in " ".join([*(each.info["cmdline"] or ()), (each.info["environ"] or {}).get("MARK", "")])
    ]


@pytest.mark.parametrize(
    ("sandbox", "arguments"),
    [
        ("none", "--iteration 2"),
        ("none", "--against ../old --max-trials 16"),
        pytest.param("bubblewrap", "--baseline", marks=needs_bubblewrap),
    ],
)
def test_signals_at_random_points_lose_nothing_and_leave_nothing(project, sandbox, arguments):
    project.write("evals/checks/check.sh", "#!/bin/sh\ncat file-*")
    environment = {"pass_env": ["MY_TOKEN"], "env": {"MARK": str(project.base) + os.sep}}
    judge = {"type": "script", "script_path": "evals/checks/check.sh"}
    suite(project, 8, project.shell_agent(CARELESS), judge, sandbox=sandbox, environment=environment)
    shutil.copytree(project.root, project.base / "old")
    project.env["MY_TOKEN"] = KEY
    chance, command, printed, kept = random.Random(arguments), ["run", *arguments.split()], "", {}
    for number in chance.sample([signal.SIGINT, signal.SIGTERM, signal.SIGKILL], 3):
        process, enough = project.start(*command, start_new_session=True), len(kept) + chance.randint(1, 4)
        wait_for(lambda p=process, n=enough: len(finished_samples(project)) >= n or p.poll() is not None)
        if process.returncode is None:
            chance.choice([os.kill, os.killpg])(process.pid, number)
        printed += finish(process).text
        assert kept.items() <= finished_samples(project).items()
        kept = finished_samples(project)
        command = ["run", "--resume", *arguments.split()]
    printed += project.skilled(*command).text
    assert kept.items() <= finished_samples(project).items()
    assert list(project.statuses().values()) == ["PASS"] * 8
    assert KEY not in printed + project.stored_bytes().decode(errors="replace")
    wait_for(lambda: not processes_of(project) and not os.listdir(project.tmp))


def test_a_stopped_job_can_be_terminated(project):
    suite(project, 6)
    with held(project, lambda: len(project.calls()) == 6, "run") as process:
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        process.send_signal(signal.SIGTERM)
        process.send_signal(signal.SIGCONT)
        finish(process, expect=130, timeout=60)


def only_agent(process):
    [agent] = [each for each in psutil.Process(process.pid).children(True) if "agent.py" in " ".join(each.cmdline())]
    return agent


def test_an_agent_does_not_outlive_its_supervisor(project):
    suite(project, 3, cases={"parallelism": 1})
    with held(project, lambda: len(project.calls()) == 2, "run") as process:
        (agent := only_agent(process)).parent().kill()
        wait_for(lambda: len(project.calls()) == 3 and not agent.is_running())
        process.terminate()
        finish(process, expect=130)
    assert project.rows()["c01"]["error_kind"] == "infrastructure"
    assert not os.listdir(project.tmp)


def test_an_agent_ended_from_outside_is_missing_data(project):
    suite(project, 2, cases={"parallelism": 1})
    with held(project, lambda: len(project.calls()) == 2, "run") as process:
        only_agent(process).terminate()
        finish(process, expect=1)
    assert project.rows()["c01"]["error_kind"] == "infrastructure"


def test_an_interrupted_regrade_resumes_without_calling_the_agent(project):
    suite(project, 4)
    project.run(expect=0)
    suite(project, 4, judge=paid_judge(project), cases={"parallelism": 1})
    judging = (project.base / "judge.log").exists
    with held(project, judging, "regrade", project.iteration(), file="hold-judge") as process:
        process.terminate()
        finish(process, expect=130)
    project.run("--resume", expect=0)
    assert len(project.calls()) == len(project.rows()) == 4


def test_a_judge_that_was_cut_off_does_not_spoil_the_cost_cap(project):
    suite(project, 3, judge=paid_judge(project))
    with held(project, (project.base / "judge.log").exists, "run", "--max-cost", 100, file="hold-judge") as process:
        process.terminate()
        finish(process, expect=130)
    project.run("--resume", "--max-cost", 100, expect=0)
    assert len(project.calls()) == 3


def test_retries_at_once_stay_under_the_cost_cap(project):
    agent = """
        while case_id != "c00" and len(log.read_text().splitlines()) < 6:
            time.sleep(0.05)
        answer(prompt, exit_code=int(case_id != "c00" and calls() == 1), cost_usd=1.0)
    """
    suite(project, 10, project.python_agent(agent), cases={"retry_policy": {"max_retries": 1}})
    project.run("--max-cost", 6, expect=3)
    assert len(project.calls()) == 6


def test_a_regrade_does_not_make_trials_look_cheap(project):
    suite(project, 1)
    project.run(expect=0)
    suite(project, 8, judge=paid_judge(project))
    project.skilled("regrade", project.iteration())
    project.run("--resume", "--max-cost", 3, expect=3)
    assert len(project.calls()) <= 1 + 3


def test_a_regrade_keeps_its_judges_under_a_cost_cap_and_a_resume_grades_the_rest(project):
    silent = project.shell_agent("echo hello")  # It reports no cost, and is not called again.
    suite(project, 5, silent)
    project.run(expect=0)
    suite(project, 5, silent, judge=paid_judge(project))
    judged = lambda: len((project.base / "judge.log").read_text().splitlines())  # noqa: E731
    assert "--max-cost" in project.skilled("regrade", "--max-cost", 0.025, expect=3).text
    assert judged() == 2
    project.run("--resume", "--max-cost", 1, expect=0)
    assert judged() == len(project.rows(2)) == 5


def test_no_part_of_a_credential_survives_a_cut(project):
    engine = project.shell_agent('printf "%s %0$1d" "$MY_TOKEN" 0 >&2; exit 1')
    suite(project, 0, engine, environment={"pass_env": ["MY_TOKEN"]})
    for padding in (962, 975, 65_500):
        project.case(f"c{padding}", str(padding))
    printed = project.run(env={"MY_TOKEN": KEY}, expect=1).text
    assert KEY[-16:] not in printed + project.stored_bytes().decode()


def test_a_file_that_cannot_be_copied_out_does_not_stop_the_run(project):
    suite(project, 2, project.python_agent('open(b"\\xe9" * 100, "w").close()\nanswer(prompt)'))
    project.run("--no-delete", expect=0)


def test_a_reader_that_has_gone_changes_nothing(project):
    suite(project, 2)
    process = project.start("run")
    process.stdout.close()
    finish(process, expect=0)
    assert project.report()["complete"]


@pytest.fixture
def small_disk():
    if os.geteuid():
        pytest.skip("mounting a disk needs root")
    with contextlib.ExitStack() as mounts:

        def mount(folder, size):
            folder.mkdir(exist_ok=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
            mounts.callback(subprocess.run, ["umount", "--lazy", folder], check=True)

        yield mount


def test_a_trial_that_fills_the_disk_does_not_fail_its_neighbour(project, small_disk):
    small_disk(project.tmp, "8m")
    script = f"""
        until_there() {{ until [ -e "{project.base}/$1" ]; do sleep 0.05; done; }}
        if [ "$1" = hog ]; then
            until_there ready; cat /dev/zero >big; touch {project.base}/full; until_there tried
        else
            touch {project.base}/ready; until_there full; echo hello >out; touch {project.base}/tried
            until_there {project.output.name}/iteration-1/hog/with_skill/grading.json; cat out
        fi
    """
    suite(project, 1, project.shell_agent(script))
    project.case("hog", "hog")
    project.run(expect=1)
    assert {case: row["error_kind"] for case, row in project.rows().items()} == {
        "c00": "infrastructure",
        "hog": "agent",
    }


def test_a_read_only_output_folder_is_refused_before_anything_is_spent(project):
    suite(project, 2)
    project.output.mkdir(0o555)
    ordinary = [] if os.geteuid() else ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    done = subprocess.run(
        [*ordinary, SKILLED, "run"], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "Permission denied" in done.stderr
    assert project.output.name in done.stderr
    assert not project.calls()


def test_a_credential_saved_with_its_line_end_is_hidden_without_it(project):
    suite(project, 1, project.shell_agent("echo hello $MY_TOKEN"), environment={"pass_env": ["MY_TOKEN"]})
    printed = project.run(env={"MY_TOKEN": KEY + "\n"}, expect=0).text
    assert KEY not in printed + project.stored_bytes().decode()
