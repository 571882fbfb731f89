import pytest


@pytest.mark.parametrize(
    ("option", "meant"), [("--engine=claude", "claude_code"), ("--sandbox=bubblwrap", "bubblewrap")]
)
def test_a_mistyped_option_is_not_blamed_on_the_suite(project, option, meant):
    project.suite()
    project.case("a")
    error = project.run(option, expect=1).err
    assert f"Did you mean '{meant}'?" in error and "eval.yaml" not in error
