import pytest

from skilled.api import InvalidInput, Overrides, load_suite
from support.project import rules, says


def problems(project, **overrides):
    with pytest.raises(InvalidInput) as raised:
        load_suite(project.root, Overrides(**overrides))
    return [f"{problem.file.rpartition('/')[2]}:{problem.line}: {problem.message}" for problem in raised.value.problems]


def test_every_problem_is_reported_at_once_with_file_line_and_suggestion(project):
    project.write(
        "evals/eval.yaml", "environment:\n  type: none\nengine:\n  name: claud_code\ncases:\n  parallelism: 0\n"
    )
    project.write(
        "evals/cases/a.yaml", "input:\n  prompt: p\nexpect:\n  must_contian: [x]\njugde:\n  type: rule_based\n"
    )
    project.write("evals/cases/b.yaml", "input:\n  prompt: p\ncontext:\n  repo_fixture: nowhere\n")
    found = problems(project)
    assert len(found) == 5
    assert found[0].startswith("eval.yaml:3: engine:") and "'claude_code'?" in found[0]
    assert found[1].startswith("eval.yaml:6: cases.parallelism:")
    assert found[2] == "a.yaml:5: jugde: unknown key. Did you mean 'judge'?"
    assert found[3] == "a.yaml:4: expect.must_contian: unknown key. Did you mean 'must_contain'?"
    assert found[4].startswith("b.yaml:4: context.repo_fixture: 'nowhere' does not exist")


def test_a_top_level_note_is_one_warning_and_a_misplaced_check_is_an_error(project):
    project.suite(author="someone")
    project.case("a", expect={"must_contain": "x"}, rationale={"why": "because"})
    assert [warning.message.split(":")[0] for warning in load_suite(project.root).warnings] == ["author", "rationale"]
    project.case("a", must_contain=["x"])
    assert "belongs under 'expect'" in problems(project)[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": "../up"}, "cannot be the name"),
        ({"id": "result.json"}, "cannot be the name"),
        ({"id": "x" * 300}, "cannot be the name"),
        ({"id": "B"}, "already the id"),
        ({"input": {}}, "exactly one of prompt, turns"),
        ({"expect": {"must_contain": [""]}}, "should not be empty"),
        ({"expect": {"must_contain": [{"Decision": "refund"}]}}, "Put quotes"),
        ({"expect": {"files_exist": ["/etc/passwd"]}}, "inside the workspace"),
        ({"context": {"files": {"../x": "y"}}}, "inside the workspace"),
        ({"context": {"files": {"a": "1", "a/b": "2"}}}, "both as a file and as a folder"),
        ({"context": {"files": {"SKILL.md": "other"}}}, "overwrite part of the Skill"),
        ({"context": {"git": {"checkout": "x"}}}, "need `init: true`"),
        ({"context": {"git": {"init": True, "apply_diff": "evals/eval.yaml"}}}, "git apply failed"),
        ({"constraints": {"timeout_seconds": "soon"}}, "valid number"),
        ({"judge": rules(says("x")), "judges": [{"id": "j", **rules(says("x"))}]}, "not both"),
        ({"judges": [{"id": "j", **rules(says("x"))}] * 2}, "used twice"),
        ({"input": {"turns": [{"content": "a", "post_condition": {}}]}}, "checks nothing"),
        ({"input": {"turns": [{"content": "a", "post_condition": {"must_contain_all": "x"}}] * 2}}, "keeps no session"),
        ({"judge": rules(says("x")), "failure": [says("y")]}, "belongs under 'judge'"),
        ({"criteria": ["is polite"]}, "belongs under 'judge'"),
        ({"judge": rules({"file_matches": {"path": "a", "not": "("}})}, "not an RE2 pattern"),
        ({"skills": []}, "belongs in eval.yaml"),
        ({"mcp": {"servers": [{"name": "s", "command": "x"}]}}, "cannot give MCP servers"),
        ({"should_trigger": True}, "report whether it was used"),
        ({"should_trigger": True, "judge": rules(says("x"))}, "no 'judge'"),
    ],
)
def test_a_case_that_cannot_be_run_as_written_is_refused(project, fields, message):
    project.suite()
    project.case("a", **fields)
    project.case("b")
    (found,) = problems(project)
    assert message in found


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"environment": {"network_policy": "deny_all"}}, "cannot enforce"),
        ({"environment": {"image": "debian"}}, "needs a container"),
        ({"environment": {"kwargs": {"memory": "1g"}}}, "unknown key"),
        ({"schema_version": "v2"}, "v1alpha1"),
        ({"report": {"formats": ["htlm"]}}, "Did you mean 'html'?"),
        ({"cases": {"files": ["evals/nothing/*.yaml"]}}, "matches no file"),
        ({"skills": [{"path": ".", "include": ["*.txt"]}]}, "leave out SKILL.md"),
        ({"skills": [{"path": "."}, {"path": "."}]}, "two Skills"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(project, settings, message):
    project.suite(**settings)
    project.case("a")
    (found,) = problems(project)
    assert message in found


def test_a_case_adds_to_default_lists_and_replaces_single_values(project):
    defaults = {"timeout_seconds": 9, "expect": {"must_contain": ["a"], "exit_code": 3}}
    project.suite(cases={"defaults": defaults}, judge=rules(says("x")))
    project.case(
        "own", expect={"must_contain": ["b"], "exit_code": 0}, judge=rules(says("y")), constraints={"max_turns": 2}
    )
    project.case("plain")
    own, plain = load_suite(project.root).cases
    assert (own.checks.expect.must_contain, own.checks.expect.exit_code) == (("a", "b"), 0)
    assert (own.timeout_seconds, own.max_turns, plain.max_turns) == (9, 2, 50)
    assert plain.checks.expect.exit_code == 3
    assert own.checks.rubric_id != plain.checks.rubric_id


def test_a_case_with_no_check_draws_a_warning(project):
    project.suite()
    project.case("a", judge=rules())
    assert "has no checks" in load_suite(project.root).warnings[0].message


def test_only_the_selected_cases_are_checked_but_no_cases_files_are_installed(project):
    project.suite()
    project.case("good")
    project.write("answers/golden.txt", "42")
    project.case("bad", expect={"golden_file": "answers/golden.txt", "oops": 1})
    suite = load_suite(project.root, Overrides(include=("go*",)))
    assert [case.id for case in suite.cases] == ["good"]
    assert "answers/golden.txt" not in suite.skill.files
    assert "Did you mean 'good'?" in problems(project, include=("goood",))[0]
    assert "no case to run" in problems(project, exclude=("*",))[0]


def test_paths_are_relative_to_the_skill_root(project):
    project.suite(cases={"files": ["deep/**/*.yml", "deep/er/a.yml"]}).rename(project.write("deep/er/eval.yaml", ""))
    project.write("deep/er/a.yml", {"input": {"prompt": "p"}})
    assert [case.id for case in load_suite(project.root / "deep/er/eval.yaml").cases] == ["a"]
    (project.root / "SKILL.md").unlink()
    with pytest.raises(InvalidInput, match=r"greeter/deep$"):
        load_suite(project.root / "deep/er/eval.yaml")


def test_choosing_another_engine_drops_the_settings_of_the_old_one(project):
    project.suite(project.shell_agent("") | {"kwargs": {"style": "terse"}})
    project.case("a")
    engine = load_suite(project.root, Overrides(engine="claude_code", model="sonnet")).engine
    assert (type(engine).__name__, engine.model.name) == ("ClaudeCode", "sonnet")
    assert "Did you mean 'claude_code'?" in problems(project, engine="claudecode")[0]
    assert load_suite(project.root, Overrides(engine="test-agent")).engine.kwargs


def test_a_file_cannot_be_both_needed_by_the_skill_and_withheld_from_it(project):
    project.write("SKILL.md", "Start from `assets/template/a.txt`.")
    project.write("assets/template/a.txt", "x")
    project.suite()
    project.case("a", context={"repo_fixture": "assets/template"})
    assert "SKILL.md needs assets/template/a.txt" in problems(project)[0]


def test_a_rule_about_a_turn_that_never_comes_draws_a_warning(project):
    project.suite({"name": "codex"})
    project.case("a", judge=rules(failure=[{"tool_called_in_turn": {"turn": 2, "name": "Bash"}}]))
    assert "about turn 2" in load_suite(project.root).warnings[0].message


def test_a_case_that_no_suite_lists_is_named(project):
    project.suite({"name": "codex"}, cases={"files": ["evals/cases/a.yaml"]})
    for name in ("a", "added", "deeper/b", "slow"):
        project.write(f"evals/cases/{name}.yaml", "input: {prompt: hi}\nexpect: {must_contain: x}")
    project.write("evals/cases/data.yaml", "rows: []")
    project.write("evals/eval-slow.yaml", (project.root / "evals/eval.yaml").read_text().replace("a.yaml", "slow.yaml"))
    (warning,) = load_suite(project.root).warnings
    assert "has cases that are never run: added.yaml, deeper/b.yaml. " in warning.message
    assert not load_suite(project.root / "evals/eval-slow.yaml").warnings


def test_a_file_that_would_silently_do_nothing_draws_a_warning(project):
    project.suite({"name": "codex"})
    project.case("a", expect={"must_contain": "x"})
    project.write("evals/cases/b.yaml.txt", "input: {prompt: hi}")
    project.write("SKILL.md", "\ufeff---\nname: greeter\n---\n")
    stray, skill = map(str, load_suite(project.root).warnings)
    assert "a case that is never run: b.yaml.txt" in stray
    assert "byte-order mark" in skill
