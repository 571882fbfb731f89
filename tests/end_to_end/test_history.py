"""`skilled history` and `skilled clean`."""

import json
import os
import shutil
import subprocess

import pytest

from skilled.plugin.locks import locked
from skilled_plugins.history.cleaning import plan_cleanup
from skilled_plugins.history.skills import read_history
from support.machine import snapshot
from support.project import REPOSITORY, SKILL_MD, SKILLED, Project, rules, says
from support.repositories import commit, git


def greeter(project):
    """`polite` passes while the Skill says hello, and `steady` always."""
    project.write("SKILL.md", SKILL_MD.replace("greeter", project.root.name))
    project.suite(project.shell_agent("tail -1 SKILL.md | tee said.txt"))
    project.case("polite", judge=rules(says("hello")))
    project.case("steady", judge=rules(says("Say")))
    return project


def runs(project, *words):
    [skill] = json.loads(project.skilled("history", "--format=json", *words, expect=0).out)["skills"]
    return skill["runs"]


def left(folder):
    return sorted(int(path.name.split("-")[1]) for path in folder.glob("iteration-*"))


def test_each_run_has_its_commit_its_counts_and_what_changed(project):
    assert "no stored runs" in greeter(project).skilled("history", expect=0).out
    first = commit(project.root)
    project.run(expect=0)
    project.skilled("label", "polite", "--agree", expect=0)
    project.run("--include-case-name=steady", "--event-log=events.jsonl", expect=0)
    (project.root / "events.jsonl").unlink()
    project.write("SKILL.md", SKILL_MD.replace("hello", "goodbye"))
    project.case("polite", "good morning", judge=rules(says("hello")))
    project.run("--iteration=2", expect=1)
    second = commit(project.root)
    project.case("polite", "good morning", judge=rules(says("goodbye")))
    project.skilled("regrade", project.iteration(), expect=0)
    (project.root / "evals/cases/steady.yaml").rename(project.root / "evals/cases/renamed.yaml")
    project.run("--max-trials=1", expect=3)

    found = runs(project)[::-1]
    assert [(run["commit"]["id"], run["commit"]["has_edits"]) for run in found] == [
        *[(first, False)] * 2,
        *[(first, True)] * 2,  # A regrade is of the work of its source.
        (second, True),
    ]
    assert [[*run["arms"][0]["tasks"].values()] for run in found] == [
        [2, 0, 0],
        [1, 0, 0],
        [2, 2, 0],
        [2, 0, 0],
        [1, 0, 0],
    ]
    assert [run["state"] for run in found] == [*["finished"] * 4, "unfinished"]
    changes = [run["changes"] and " ".join(run["changes"]) for run in found]
    assert changes[:2] == [None, []] and "SKILL.md" in changes[2] and "polite changed: prompt" in changes[2]
    assert "judges of polite" in changes[3]
    assert changes[4] == "Cases were added: renamed Cases were removed: steady"
    assert not any("polite" in line for run in runs(project, "--case=steady") for line in run["changes"] or ())

    text = project.skilled("history", expect=0).out
    assert f"{first[:7]} + edits  2 of 4" in text and "polite   ✓ · ✗ ✓ ✓" in text and "iteration-3 to 4" in text
    part = project.skilled("compare", project.iteration(1), project.iteration(4), expect=0).out
    assert "The later run has 2 iterations, and this covers only 1." in part.splitlines()[0]
    assert "Did you mean 'polite'" in project.skilled("history", "--case=polit", expect=1).err

    (project.iteration(1) / "result.json").write_text("{")
    (project.iteration(2) / "_store/run.json").write_text("{")
    damaged = project.skilled("history", "--limit=9", expect=0)
    assert "iteration-2" in damaged.err and f"{first[:7]}          2 of 2" in damaged.out


def test_a_skill_that_git_ignores_has_no_commit(project):
    (project.base / ".gitignore").write_text("*\n")
    commit(project.base)
    greeter(project).run(expect=0)
    assert runs(project)[0]["commit"] is None and not git(project.base, "status", "--porcelain")


def test_a_repository_has_a_history_for_each_skill_and_each_keeps_its_newest(tmp_path):
    (tmp_path / "skills").mkdir()
    one, two = (greeter(Project(tmp_path / "skills", name)) for name in ("one", "two"))
    for folder in (tmp_path, tmp_path, two.root):
        one.run(cwd=folder, expect=0)
    output = tmp_path / "skilled-workspace"

    def counts(path):
        return {skill.name: len(skill.runs) for skill in read_history(path).skills}

    assert counts(tmp_path) == counts(tmp_path / "skills") == {"one": 2, "two": 3}
    assert counts(output) == {"one": 2, "two": 2}
    assert counts(two.root) == {"two": 3} and counts(output / "one") == {"one": 2}
    assert "several Skills have a case 'polite'" in one.skilled("label", "polite", cwd=tmp_path, expect=1).err
    one.skilled("clean", "--keep=1", "--yes", cwd=tmp_path, expect=0)
    assert (left(output / "one"), left(output / "two"), left(two.output)) == ([2], [2], [1])
    one.skilled("report", output, expect=0)


@pytest.mark.parametrize("stored", sorted(REPOSITORY.glob("tests/fixtures/format-*")), ids=lambda path: path.name)
def test_runs_of_released_versions_have_a_history_and_can_be_cleaned(stored, tmp_path):
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True, symlinks=True)
    for folder in {path.parents[2] for path in tmp_path.rglob("_store/run.json")}:
        history = read_history(folder)
        for run in (run for skill in history.skills for run in skill.runs):
            assert any(run.tasks(arm).total for arm in run.arms) and run.commit is None
        assert history.skills and not history.damaged
        assert not any("did not write" in reason for reason in plan_cleanup(folder, 0).spared.values())


@pytest.mark.ci
def test_clean_says_what_it_will_remove_and_leaves_all_that_is_in_doubt(project):
    greeter(project).run("--format=html", expect=0)
    for number in range(2, 8):
        shutil.copytree(project.iteration(1), project.iteration(number))
        file = project.iteration(number) / "_store/run.json"
        manifest = json.loads(file.read_text()) | {"run_id": str(number)}
        manifest["header"]["start_time"] += str(number)
        file.write_text(json.dumps(manifest))
    (project.iteration(2) / "feedback.json").write_text("mine")
    (project.iteration(3) / "polite/with_skill/outputs/notes.md").write_text("mine")
    (project.iteration(4) / "result.json").unlink()  # Killed.
    (project.iteration(5) / "result.json").unlink()
    (project.base / "disk").mkdir()
    project.iteration(6).rename(elsewhere := project.base / "disk/moved")
    project.iteration(6).symlink_to(elsewhere)
    (project.iteration(8) / "another-tool").mkdir(parents=True)
    project.run("--iteration=2", expect=0)  # 9 and 10.
    project.run("--iteration=2", expect=0)
    project.skilled("regrade", project.iteration(11), expect=0)
    before = snapshot(project.base)

    with locked(project.iteration(5) / "_store/trials.jsonl"):
        said = project.skilled("clean", "--keep=1", "--dry-run", expect=0).out
    for reason in ("feedback.json", "notes.md", "is unfinished", "is running", "is a link", "iteration-13 took over"):
        assert reason in said
    assert "Would remove 3 runs" in said and "iteration-9 to 10" in said
    assert "Add --yes" in project.skilled("clean", "--keep=1", expect=1).err
    assert "one iteration" in project.skilled("clean", project.iteration(1), "--keep=0", "-y", expect=1).err
    assert "Nothing was removed" in at_a_terminal(project, "n")
    assert snapshot(project.base) == before

    cleanup = plan_cleanup(project.root, 1)
    project.skilled("label", project.iteration(9) / "polite", "--agree", expect=0)
    assert [run.name for run in cleanup.brought_up_to_date().carry_out()] == ["iteration-7", "iteration-1"]
    project.skilled("label", project.iteration(9) / "polite", "--withdraw", expect=0)
    assert "Removed 1 run." in at_a_terminal(project, "y")
    assert left(project.output) == [2, 3, 4, 5, 6, 8, 11, 12, 13]


def test_clean_leaves_a_kept_workspace_in_which_someone_has_worked(project):
    greeter(project).run("--no-delete", expect=0)
    (workspace := project.iteration() / "polite/with_skill/outputs/workspace").mkdir(exist_ok=True)
    (workspace / "fix.py").write_text("mine")
    assert plan_cleanup(project.root, 0).to_remove
    os.utime(workspace / "fix.py", (later := (workspace / "fix.py").stat().st_mtime + 3600, later))
    assert [*plan_cleanup(project.root, 0).spared.values()] == [
        "skilled did not write iteration-1/polite/with_skill/outputs/workspace/fix.py"
    ]


def at_a_terminal(project, answer):
    master, slave = os.openpty()
    os.write(master, f"{answer}\n".encode())
    with open(master, "rb"), open(slave, "rb") as keys:
        command = [SKILLED, "clean", "--keep=1"]
        return subprocess.check_output(command, cwd=project.root, env=project.env, stdin=keys, text=True)


def test_cleaning_reads_no_whole_report_and_holds_no_trial(project, monkeypatch):
    project.suite()
    project.case("polite", expect={"must_contain": ["hello"]})
    project.run(expect=0)
    monkeypatch.setattr("skilled.api.read_results", None)
    (run,) = plan_cleanup(project.root, 0).to_remove
    assert "stored" not in vars(run.iterations[0])
