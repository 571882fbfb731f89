import subprocess

from skilled.api import load_suite
from skilled.plugin.files import write_folder
from skilled_plugins.loaders.eval_yaml.git import FEWEST_TO_PACK


def git(folder, *arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


def repositories(project, **files_by_case):
    project.suite()
    for number in range(FEWEST_TO_PACK):
        project.write(f"evals/app/part {number}.txt", f"text {number}")
    for name, files in files_by_case.items():
        project.case(name, context={"repo_fixture": "evals/app", "files": files, "git": {"init": True}})
    return {case.id: case.inputs for case in load_suite(project.root).cases}


def test_cases_share_one_pack_of_their_fixture_and_each_has_a_sound_repository(project, tmp_path):
    inner = project.write("evals/app/library/code.txt", "inner").parent
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
        git(inner, *arguments)
    trees = repositories(project, a={"task.md": "one"}, b={"task.md": "two"})

    first, second = ([file for path, file in tree.items() if path.endswith(".pack")] for tree in trees.values())
    assert len(first) == 1 and first[0] is second[0]
    assert sum(path.startswith(".git/objects/") for path in trees["b"]) < 10
    (folder := tmp_path / "copy").mkdir()
    write_folder(folder, trees["b"])
    assert git(folder, "fsck", "--full") + git(folder, "status", "--porcelain") == ""
    assert git(folder, "show", "HEAD:task.md", "HEAD:part 7.txt") == "twotext 7"


def test_the_text_that_a_case_replaces_is_not_in_its_repository(project, tmp_path):
    (folder := tmp_path / "copy").mkdir()
    write_folder(folder, repositories(project, a={"part 7.txt": "broken"})["a"])
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=folder)
    assert b"broken" in objects and b"text 7" not in objects
