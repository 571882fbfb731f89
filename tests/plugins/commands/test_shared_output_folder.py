"""Several Skills run into one output folder."""

from support.project import SKILL_MD, Project


def run_skill(base, name, wanted="hello", folder=None):
    skill = Project(base, folder or name)
    skill.write("SKILL.md", SKILL_MD.replace("greeter", name))
    skill.suite()
    skill.case("a", expect={"must_contain": [wanted]})
    skill.run("--output-dir=../all", expect=int(wanted != "hello"))
    return skill


def test_no_skill_hides_behind_the_one_that_ran_last(tmp_path):
    run_skill(tmp_path, "one")
    run_skill(tmp_path, "two", "goodbye")
    last = run_skill(tmp_path, "three")
    shown = last.skilled("report", "../all", expect=0).out
    for part in ("== one ==\nThe case passed.", "== two ==\n1 of 1 case failed.", "== three ==\nThe case passed."):
        assert part in shown
    for command in (["report", "../all", "--format=junit"], ["compare", "../all", "../all"]):
        assert "two in iteration-2" in last.skilled(*command, expect=1).err


def test_a_skill_that_was_renamed_or_copied_is_still_one_skill(tmp_path):
    run_skill(tmp_path, "one", "goodbye")
    run_skill(tmp_path, "renamed", "goodbye", folder="one")
    last = run_skill(tmp_path, "renamed", folder="copy")
    assert last.skilled("report", "../all", expect=0).out.startswith("The case passed.")
