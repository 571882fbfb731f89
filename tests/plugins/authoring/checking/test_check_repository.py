import shutil

from support.project import REPOSITORY


def test_a_repository_with_a_broken_suite_and_filters(project):
    shutil.copytree(REPOSITORY / "contrib/examples/help-desk", desk := project.base / "desk")
    (desk / "skills/refunds/evals/cases/loose.yaml").write_text(
        "tags: [new]\ninput: {prompt: Is it 30 days?}\nexpect: {must_contain: 30 days}"
    )
    out = project.skilled("check", cwd=desk, expect=1).out
    assert out.startswith("1 of 7 cases is unsound")
    assert "refunds/loose  (skills/refunds/evals/cases/loose.yaml)" in out
    assert project.skilled("check", "--tag", "new", cwd=desk, expect=1).out.startswith("1 of 1 case is unsound")
    assert "Did you mean 'new'?" in project.skilled("check", "--tag", "neww", cwd=desk, expect=1).err
    only = project.skilled("check", "--include-case-name", "*-time", cwd=desk, expect=0).out
    assert only.startswith("No fault was found in 2 cases.")
    assert (
        "no case in any suite matches 'x'"
        in project.skilled("check", "--include-case-name", "x", cwd=desk, expect=1).err
    )
    (desk / "skills/refunds/evals/cases/loose.yaml").write_text("input: {promt: Hi}")
    out = project.skilled("check", cwd=desk, expect=1).out
    assert out.startswith(
        "The check is not finished. So far, none of 4 cases is proven unsound. 1 suite could not be read."
    )
    assert "loose.yaml:1" in out
