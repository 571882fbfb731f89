"""validate, list-cases, report, and what all commands share."""

import json

import pytest

from support.project import Project, rules, says


@pytest.mark.parametrize(
    "arguments",
    [
        ["nonsense"],
        ["run", "--nonsense"],
        ["run", "--parallelism", "0"],
        ["run", "--max-cost", "nan"],
        ["compare"],
        ["run"],
    ],
)
def test_bad_usage_exits_1_with_nothing_on_standard_output(project, arguments):
    result = project.skilled(*arguments, expect=1)
    assert (result.out, "rror" in result.err) == ("", True)


def test_validate_checks_each_path_and_goes_on_after_a_bad_one(project):
    project.suite(note="mine")
    project.case("a", judge=rules(says("x")))
    project.write("other/SKILL.md", "---\nname: other\n---\n")
    result = project.skilled("validate", "other/SKILL.md", "evals/eval.yaml", "--skill", ".", expect=1)
    assert result.out.count("is valid") == 2
    assert "other/SKILL.md:1: the frontmatter needs a 'description'" in result.err
    project.skilled("validate", expect=0)
    assert "note: unknown key" in project.skilled("validate", "--strict", expect=1).err


def test_list_cases_needs_no_plugin_fixture_or_variable(project):
    project.suite({"name": "not-installed"}, sandbox="nor-this")
    project.case("a", title="First\x1b[2J", context={"repo_fixture": "gone"}, judge={"type": "unknown"})
    project.case("b", id="second")
    assert project.skilled("list-cases", expect=0).out.split() == ["a", "First\\x1b[2J", "second"]


def test_a_dry_run_calls_nothing_and_writes_nothing(project):
    project.suite(project.python_agent("answer()"))
    for name in ("a1", "a2", "b"):
        project.case(name)
    result = project.run(
        "--dry-run", "--iteration", 3, "--include-case-name", "a*", "--exclude-case-name", "a2", expect=0
    )
    assert "Would run 3 trials" in result.out
    assert (project.calls(), project.output.exists()) == ([], False)


def test_report_writes_other_formats_but_never_over_its_input(project):
    project.suite()
    project.case("a", judge=rules(says("hello"), failure=[says("hell")]))
    project.run(expect=1)
    project.skilled("report", project.iteration() / "result.json", "--output-dir", "again", expect=0)
    again = json.loads((project.root / "again/report.json").read_text())
    assert again == project.report()
    assert again["case_results"][0]["grading"]["assertion_results"][1]["skipped"] is True
    assert "overwrite" in project.skilled("report", "again/report.json", "--format", "json", expect=1).err


@pytest.mark.parametrize("locale", [{"LANG": "C"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}])
@pytest.mark.ci
def test_spaces_and_other_scripts_work_in_any_locale(tmp_path, locale):
    project = Project(tmp_path, "мой навык 技能")
    project.suite(project.shell_agent('cat "файл 1.txt"; printf "%s\\0\\377" "$1"; touch "$(printf "\\377")"'))
    expect = {"must_contain": ["данные", "こんにちは"]}
    project.case(
        "挨拶 1", "こんにちは", context={"files": {"файл 1.txt": "данные"}}, expect=expect, collect_artifacts="*"
    )
    assert "挨拶 1" in project.run("--format", "junit", "--format", "html", env=locale, expect=0).err
    assert (project.iteration() / "挨拶 1/with_skill/outputs/workspace/файл 1.txt").exists()
    project.skilled("regrade", project.iteration(), env=locale, expect=0)


def test_reports_and_logs_left_in_the_skill_are_never_installed(project):
    project.suite(project.shell_agent("find . -type f | sort"))
    project.case("a", judge=rules(says("SKILL.md")))
    project.write("assets/report.md", "A template of the Skill's own.")
    project.run("--event-log", "events.jsonl", expect=0)
    formats = (word for name in ("json", "html", "markdown", "junit") for word in ("--format", name))
    project.skilled("report", *formats, "--output-dir", "reports", expect=0)
    project.run("SKILL.md", expect=0)
    assert project.rows(2)["a"]["response"].split() == ["./SKILL.md", "./assets/report.md", "./inputs/messages.json"]
