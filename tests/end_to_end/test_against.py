import json
import shutil
import signal
import subprocess

import pytest

from support.project import REPOSITORY, SKILL_MD, Project, finish, rules, says, wait_for

CASES = [f"case-{n}" for n in range(6)]
# It obeys lines of the installed Skill such as "fail case-2". Its log shows every trial that was paid for.
AGENT = """
skill=$(cat skill/SKILL.md)
echo "$1" 2>/dev/null >> '{log}'
case "$skill" in
  *"fail $1"*) echo no ;;
  *"weaken $1"*) echo alpha ;;
  *"hang $1"*) while [ -e '{hold}' ]; do touch '{hold}-reached'; sleep 0.05; done; echo alpha beta ;;
  *) echo alpha beta ;;
esac
"""


@pytest.fixture
def project(project):
    """Six cases that pass, and a copy of the Skill in ../old."""
    write_suite(project)
    for case in CASES:
        project.case(case, prompt=case, judge=rules(says("alpha"), says("beta")))
    shutil.copytree(project.root, project.base / "old")
    return project


def write_suite(project):
    agent = project.shell_agent(AGENT.format(log=project.base / "calls.log", hold=project.base / "hold"))
    project.suite(agent, skills=[{"path": ".", "target": "skill"}], cases={"parallelism": 1})


def edit(project, line, folder="."):
    project.write(f"{folder}/SKILL.md", f"{SKILL_MD}{line}\n")


def verdict(project):
    return json.loads((project.iteration() / "verdict.json").read_bytes())


def suspects(project):
    return {case["case_id"]: case["confirmed"] for case in verdict(project)["cases"] if case["suspect"]}


def git(project, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=project.root, env=project.env, check=True, capture_output=True)


def commit(project):
    git(project, "init")
    git(project, "add", "-A")
    git(project, "commit", "-m", "Save")


def test_a_broken_case_is_named_and_every_trial_is_kept(project):
    edit(project, "fail case-2")
    result = project.run("--against", "../old", expect=1)
    found = verdict(project)
    before, now = (found["cases"][2][side] for side in ("old_trials", "new_trials"))
    assert f"Regressed: case-2 passed {before} of {before} before and 0 of {now} now." in result.out
    assert (found["verdict"], found["alpha"], suspects(project)) == ("regressed", 0.05, {"case-2": True})
    assert found["trials"] == len(project.calls()) == len(list(project.iteration().glob("case-*/*/*/outputs")))
    assert project.statuses() == dict.fromkeys(CASES, "PASS") | {"case-2": "FAIL"}
    answers = [project.iteration() / f"case-2/{slot}/outputs/response.md" for slot in (f"old/{before}", f"new/{now}")]
    assert [path.read_text().strip() for path in answers] == ["alpha beta", "no"]


def test_the_exit_code_follows_the_verdict_and_not_single_trials(project):
    edit(project, "fail case-2", "../old")
    edit(project, "fail case-2, reworded")
    project.run("--against", "../old", expect=0)
    assert (verdict(project)["verdict"], project.statuses()["case-2"]) == ("no_change_found", "FAIL")
    assert "What changed in the Skill: SKILL.md." in verdict(project)["notes"]


def test_a_fixed_case_is_an_improvement(project):
    edit(project, "fail case-4", "../old")
    out = project.run("--against", "../old", "--parallelism=4", expect=0).out
    assert out.startswith("Improved: ") and "case-4 passed 0 of" in out


def test_a_case_that_fails_on_both_sides_can_still_regress(project):
    edit(project, "weaken case-1", "../old")
    edit(project, "fail case-1")
    assert "met 50% of its checks before and 0% now" in project.run("--against", "../old", expect=1).out


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_in_parallel_in_an_isolating_sandbox(project):
    edit(project, "fail case-2")
    project.run("--against", "../old", "--sandbox=bubblewrap", "--parallelism=8", expect=1)
    assert suspects(project) == {"case-2": True}


def test_a_revision_is_read_without_touching_the_working_tree(project):
    commit(project)
    edit(project, "fail case-2")
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    project.run("--against", "HEAD", expect=1)
    assert suspects(project) == {"case-2": True}
    assert {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()} == before
    assert not list(project.tmp.iterdir())


def test_the_old_side_runs_the_current_suite_and_never_sees_its_own(project):
    edit(project, "Edited.")
    project.write("../old/evals/eval.yaml", "not: [a suite")
    project.suite(
        project.shell_agent("ls skill; cat skill/SKILL.md >/dev/null"), skills=[{"path": ".", "target": "skill"}]
    )
    project.run("--against", "../old", "--include-case-name=case-0", expect=3)
    assert (project.iteration() / "case-0/old/1/outputs/response.md").read_text().split() == ["SKILL.md"]


def test_a_capped_run_resumes_against_the_same_commit_and_buys_nothing_twice(project):
    commit(project)
    edit(project, "fail case-2")
    result = project.run("--against", "HEAD", "--max-trials=15", "--parallelism=4", expect=3)
    assert "--max-trials 15 may leave the verdict incomplete" in result.err
    assert (verdict(project)["verdict"], verdict(project)["trials"], len(project.calls())) == ("incomplete", 15, 15)
    commit(project)
    project.run("--resume", "--max-trials=1000", "--parallelism=1", expect=1)
    finished = verdict(project)
    assert (finished["trials"], suspects(project)) == (len(project.calls()), {"case-2": True})
    project.run("--resume", "--parallelism=8", expect=1)
    assert (verdict(project), len(project.calls())) == (finished, finished["trials"])


def test_a_cap_after_the_proof_leaves_the_verdict_standing(project):
    edit(project, " ".join(f"fail {case}" for case in CASES[:3]))
    project.run("--against", "../old", "--max-trials=28", expect=1)
    assert (verdict(project)["verdict"], verdict(project)["trials"]) == ("regressed", 28)


def test_stored_trials_stand_in_for_old_ones_and_a_resume_keeps_those_that_it_began_with(project):
    project.run("--iteration=3", expect=0)
    edit(project, "Reworded.")
    project.run("--against", "../old", "--max-trials=4", expect=3)
    for number in (1, 2, 3):
        shutil.rmtree(project.output / f"iteration-{number}")
    assert "18 stored trials of the old Skill" in project.run("--resume", "--max-trials=99", expect=0).out
    found = json.loads((project.output / "iteration-4/verdict.json").read_bytes())
    assert (found["summary"], found["difference"]) == ("No change found in 6 cases.", None)
    assert min((case["old_trials"], case["stored_passes"]) for case in found["cases"]) == (0, 3)


def test_an_interrupted_trial_is_neither_a_failure_nor_missing(project):
    edit(project, "hang case-3")
    (project.base / "hold").touch()
    process = project.start("run", "--against", "../old")
    wait_for((project.base / "hold-reached").exists)
    process.send_signal(signal.SIGINT)
    finish(process, expect=130)
    hung = verdict(project)["cases"][3]
    assert (verdict(project)["verdict"], hung["new_trials"], hung["missing"]) == ("incomplete", 0, 0)
    (project.base / "hold").unlink()
    project.run("--resume", expect=0)
    assert verdict(project)["trials"] == len(project.calls()) - 1


def test_a_resume_is_refused_when_the_old_skill_has_changed(project):
    project.run("--against", "../old", "--max-trials=2", expect=3)
    edit(project, "fail case-2", "../old")
    assert "'the earlier Skill' changed" in project.run("--resume", expect=1).err
    assert len(project.calls()) == 2


def test_what_is_worth_knowing_is_said_before_spending(project):
    result = project.run("--against", "../old", "--include-case-name=case-[01]", "--dry-run", expect=0)
    assert "too small" in result.err and "the same files" in result.err
    assert not project.calls()


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("nowhere", "'nowhere' is not a folder"),
        ("", "against: should not be empty"),
        ("..", "'..' has no SKILL.md"),
        ("backup", "'backup' is inside the Skill"),
    ],
)
def test_a_bad_old_is_refused_before_spending(project, old, message):
    project.write("backup/SKILL.md", SKILL_MD)
    assert message in project.run("--against", old, expect=1).err
    assert not project.calls() and not project.output.exists()


# The example's agent slips at random. Here each slip follows from the case, the side and how often both were
# seen, so the agent is as flaky as ever and the test is not. The run's id still shuffles the six cases, so after a
# change to the scheduler, check that all 720 orders give these verdicts.
SEEDED = """\
import json, random, runpy, sys
from pathlib import Path
edited = "(edited)" in Path(sys.argv[2], "SKILL.md").read_text("utf-8")
name = json.loads(Path(sys.argv[1]).read_text("utf-8"))["case_id"] + (" new" if edited else " old")
with Path({counts!r}, name).open("ab") as calls:
    calls.write(b".")
    random.seed(f"1 {{name}} {{calls.tell()}}")
runpy.run_path({agent!r}, run_name="__main__")
"""


@pytest.fixture
def example(tmp_path):
    project, source = Project(tmp_path, "refund-policy"), REPOSITORY / "contrib/examples/refund-policy"
    shutil.copytree(source, project.root, dirs_exist_ok=True)
    project.write("evals/stand_in.py", SEEDED.format(counts=str(tmp_path), agent=str(source / "evals/stand_in.py")))
    commit(project)
    return project


def run_edited(example, before, after, expect):
    text = (example.root / "SKILL.md").read_text()
    assert before in text
    example.write("SKILL.md", text.replace(before, after) + "\n(edited)\n")
    return example.run("--against=HEAD", "--engine-kwarg=slip=0.15", "--parallelism=1", expect=expect)


@pytest.mark.slow
def test_the_example_with_a_flaky_agent_is_quiet_after_a_harmless_edit(example):
    assert "No change found" in run_edited(example, "first rule that fits", "first rule that applies", expect=0).out
    assert any(0 < case["new_passes"] < case["new_trials"] for case in verdict(example)["cases"])


@pytest.mark.ci
def test_the_example_with_a_flaky_agent_names_the_case_that_a_bad_edit_broke(example):
    result = run_edited(example, "Unopened items at most 30", "Unopened items less than 30", expect=1)
    assert "Regressed: refund-day-30 passed" in result.out
