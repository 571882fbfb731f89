import re
import shutil

from support.project import rules, says

INJECTION = "\n::error::injected\r::stop-commands::x\n \t::add-mask::y ##[error]z %0A::warning::w"


def in_actions(project, *arguments, expect):
    """The workflow commands, found as the runner finds them, and the job summary."""
    summary = project.base / "summary.md"
    summary.write_text("An earlier step's words.")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_WORKSPACE": str(project.base)}
    result = project.run(*arguments, env=env, expect=expect)
    assert "##[" not in result.text
    return [line for line in re.split("[\r\n]", result.text) if line.lstrip().startswith("::")], summary.read_text(
        "utf-8"
    )


def test_a_failed_case_is_annotated_on_its_file_and_summed_up(project):
    project.suite()
    project.case("fine", "hello", judge=rules(says("hello")))
    project.case("broken", "bye", judge=rules(says("100%")))
    [command, notice], summary = in_actions(project, expect=1)
    assert notice == "::notice title=skilled::1 of 2 cases failed."
    assert command.startswith("::error title=broken failed,file=greeter/evals/cases/broken.yaml::expected:")
    assert "100%25" in command
    assert summary.startswith("An earlier step's words.\n### ❌ `greeter`: 1 of 2 cases failed.")


def test_an_agent_cannot_issue_commands(project):
    agent = f"""
        if case_id == "crashes":
            sys.exit({INJECTION!r})
        answer({INJECTION!r}, model={INJECTION!r})
    """
    project.suite(project.python_agent(agent))
    project.case("crashes", judge=rules(says("hello")))
    project.case("talks", title=INJECTION, judge=rules(says(INJECTION + "!")))
    commands, _ = in_actions(project, expect=1)
    assert [command.partition(",")[0] for command in commands] == [
        "::error title=crashes failed",
        "::error title=talks failed",
        "::notice title=skilled::2 of 2 cases failed.",
    ]


def test_annotations_beyond_githubs_limit_are_counted(project):
    project.suite()
    for number in range(14):
        project.case(f"case-{number}", judge=rules(says("absent")))
    [*commands, _], _ = in_actions(project, "--max-trials", "12", expect=3)
    assert len(commands) == 10
    assert commands[0].startswith("::error title=The run is incomplete::--max-trials 12")
    assert commands[-1].endswith("And 4 more cases: see the job summary.")


def test_against_is_annotated_by_its_verdict(project):
    project.suite(project.shell_agent("cat SKILL.md"))
    project.case("greets", judge=rules(says("Say hello")))
    project.case("hopeless", judge=rules(says("absent")))
    old = shutil.copytree(project.root, project.base / "old")
    project.write("SKILL.md", (old / "SKILL.md").read_text().replace("Say hello", "Say bye"))
    commands, summary = in_actions(project, "--against", old, expect=1)
    assert commands[0].startswith("::error title=skilled::Regressed: greets passed")
    assert [command for command in commands[1:] if "title=greets" not in command] == []
    assert "Regressed: greets passed" in summary


def test_it_is_silent_elsewhere(project):
    project.suite()
    project.case("broken", judge=rules(says("absent")))
    result = project.run(env={"GITHUB_STEP_SUMMARY": "summary.md"}, expect=1)
    assert "::" not in result.text
    assert not (project.root / "summary.md").exists()
