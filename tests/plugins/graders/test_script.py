import codecs
import json
import shutil
import sys

import pytest

from skilled.contract.evidence import Evidence
from skilled.plugin import GraderError
from skilled.testing.grader import GraderConformance
from support.containers import needs_bubblewrap
from support.grading import grade, host, read_grader, script, tool_use, tree
from support.project import SKILL_MD

LONG = Evidence(final_message="é" * 100_000)


def run(project, content, evidence=None, name="check.sh", **settings):
    return grade(script(project, f"evals/graders/{name}", content, **settings), evidence, project)


def writes(result, then=""):
    return (
        f"cat >\"$EVAL_RESULT_PATH\" <<'END'\n{result if isinstance(result, str) else json.dumps(result)}\nEND\n{then}"
    )


class TestConformance(GraderConformance):
    @pytest.fixture(autouse=True)
    def _scripts(self, project):
        self.project = project
        self.blocks = [script(project, f"evals/{word}.sh", f"grep {word} out.txt") for word in ("hello", "bye")]

    def grader(self):
        return read_grader(self.blocks[0], self.project)

    def changed_grader(self):
        return read_grader(self.blocks[1], self.project)

    def good(self):
        return Evidence(written=tree({"out.txt": "hello"}))

    def bad(self):
        return Evidence()

    def environment(self):
        return host()


def test_gets_the_response_the_exit_code_the_transcript_and_the_files(project):
    code = """\
import json, os
env = os.environ
assert env["EVAL_FINAL_MESSAGE"] == open(env["EVAL_FINAL_MESSAGE_PATH"], encoding="utf-8").read()
tool = json.load(open(env["EVAL_TRANSCRIPT_PATH"]))[0]["tool_call"]["name"]
print(json.dumps([env["EVAL_FINAL_MESSAGE"], env["EVAL_EXIT_CODE"], os.listdir(), tool]))
"""
    message = "$(touch x) 'a'\n\"ü\"\n"
    evidence = Evidence(final_message=message, exit_code=3, transcript=tool_use("Bash", {}), written=tree({"a": ""}))
    (assertion,) = run(project, code, evidence, "check.py").assertion_results
    assert json.loads(assertion.evidence) == [message, "3", ["a"], "Bash"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("check.sh", "words=(ok); [[ -n $words ]] && echo $words"),
        ("CHECK.PY", "print('ok')"),
        ("check.sh", f"#!{sys.executable}\nprint('ok')"),
        ("check", "#! /usr/bin/env -S A=ok sh -e\necho $A"),
        ("check.sh", codecs.BOM_UTF8 + b"#!/bin/sh\r\nif true; then\r\n  echo ok\r\nfi\r\n"),
        pytest.param(
            "check.mjs",
            "import 'node:fs'; console.log('ok')",
            marks=pytest.mark.skipif(not shutil.which("node"), reason="`node` is not installed"),
        ),
    ],
)
def test_the_shebang_or_else_the_extension_picks_the_interpreter(project, name, content):
    grading = run(project, content, name=name)
    assert (grading.status, grading.assertion_results[0].evidence) == ("PASS", "ok")


def test_helpers_travel_and_only_code_has_its_line_ends_changed(project):
    project.write("evals/graders/lib/words.sh", b"word() {\r\n  echo ok\r\n}\r\n")
    project.write("evals/graders/wanted.csv", b"a\r\n")
    project.write("evals/graders/.venv/pyvenv.cfg", "")
    (project.root / "evals/graders/shared.sh").symlink_to(project.write("../common.sh", "echo shared"))
    code = 'cd "$(dirname "$0")"; . lib/words.sh; word; . ./shared.sh; wc -c <wanted.csv; test ! -e .venv'
    grading = run(project, code)
    assert (grading.status, grading.assertion_results[0].evidence.split()) == ("PASS", ["ok", "shared", "3"])


@pytest.mark.parametrize(
    ("content", "evidence"),
    [
        ("echo out; echo err >&2; exit 3", "out\nerr\n(exited 3)"),
        ("./what-the-agent-should-have-built 2>/dev/null", "(exited 127)"),
        (writes({"assertions": []}, "exit 1"), "(exited 1)"),
        (writes('{"assertions": [', "exit 1"), "(exited 1)"),
    ],
)
def test_a_script_that_fails_is_a_fail(project, content, evidence):
    grading = run(project, content)
    assert (grading.status, [each.evidence for each in grading.assertion_results]) == ("FAIL", [evidence])


def test_a_script_that_times_out_fails_and_its_unfinished_list_earns_nothing(project):
    content = "trap 'exit 0' INT\n" + writes({"assertions": [{"text": "a", "passed": True}]}, "sleep 60 & wait")
    grading = run(project, content, timeout_seconds=0.3)
    assert (grading.status, grading.summary.passed, grading.summary.total) == ("FAIL", 0, 1)
    assert "timed out after 0.3 s" in grading.assertion_results[0].evidence


@pytest.mark.parametrize("line", ["#!/no/such/shell", "#!/usr/bin/env no-such-shell", "#!{root}/SKILL.md"])
def test_a_script_that_cannot_start_is_a_grader_error(project, line):
    with pytest.raises(GraderError, match=r"check\.sh cannot start"):
        run(project, line.format(root=project.root))


def test_assertions_replace_the_exit_code_but_it_can_still_fail_the_case(project):
    listed = [{"text": "a", "passed": True, "evidence": "seen"}, {"text": "b 3/3", "passed": True, "id": "b"}]
    passed = run(project, writes({"assertions": listed}))
    vetoed = run(project, writes({"assertions": listed}, "echo broke >&2; exit 4"))
    mixed = run(project, writes({"assertions": [listed[0] | {"passed": False}, listed[1] | {"text": "b 2/3"}]}))
    assert [(each.status, each.summary.passed) for each in (passed, vetoed, mixed)] == [
        ("PASS", 2),
        ("FAIL", 2),
        ("FAIL", 1),
    ]
    assert vetoed.fail_reason == "check.sh exited 4: broke"
    assert [each.id for each in passed.assertion_results] == [each.id for each in mixed.assertion_results]
    assert passed.assertion_results[1].id == "b"


@pytest.mark.parametrize(
    ("result", "complaint"),
    [
        ("", "not valid JSON"),
        ("{}", "assertions is missing"),
        ("[]", "it should be an object"),
        ('{"assertions": [{"text": "a", "passed": "false"}]}', r"assertions\[0\].passed should be a valid boolean"),
        ('{"assertions": [{"text": "a"}]}', "passed is missing"),
        ('{"assertions": [{"text": "a", "passed": false, "passed": true}]}', "duplicate key"),
    ],
)
def test_an_unusable_result_is_a_grader_error(project, result, complaint):
    with pytest.raises(GraderError, match=complaint):
        run(project, writes(result))


def test_a_long_response_reaches_the_script_whole_as_a_file(project):
    project.write("evals/graders/wc.sh", 'echo "$EVAL_FINAL_MESSAGE"')
    grading = run(project, '# Too long for EVAL_FINAL_MESSAGE.\nwc -c <"$EVAL_FINAL_MESSAGE_PATH"', LONG)
    assert grading.assertion_results[0].evidence == "200000"
    fits = run(project, 'printf %s "$EVAL_FINAL_MESSAGE" | wc -c', Evidence(final_message="x" * 127 * 1024))
    assert fits.assertion_results[0].evidence == str(127 * 1024)


@pytest.mark.parametrize("evidence", [LONG, Evidence(final_message="a\0b")], ids=["long", "NUL"])
@pytest.mark.parametrize("content", ['test -z "$EVAL_FINAL_MESSAGE"', '. "$(dirname "$0")/lib.sh"'])
def test_a_script_that_needs_the_variable_never_gets_it_cut_or_empty(project, content, evidence):
    project.write("evals/graders/lib.sh", 'test -z "${EVAL_FINAL_MESSAGE:-}"')
    with pytest.raises(GraderError, match="EVAL_FINAL_MESSAGE_PATH"):
        run(project, content, evidence)


def test_the_cut_first_line_of_long_errors_is_left_out(project):
    code = "import sys; sys.stderr.write('x' * 100_000 + '\\nthe reason'); sys.exit(1)"
    assert run(project, code, name="check.py").assertion_results[0].evidence == "the reason\n(exited 1)"


def test_the_rubric_is_the_bytes_and_the_timeout(project):
    def rubric(name, content, **settings):
        return read_grader(script(project, name, content, **settings), project).rubric_id

    first = rubric("evals/a.sh", "true\n")
    project.write("evals/lib.sh", "a helper")
    assert first == rubric("evals/elsewhere/b.sh", "true\r\n", timeout_seconds=30)
    assert len({first, rubric("evals/a.sh", "true \n"), rubric("evals/a.sh", "true\n", timeout_seconds=31)}) == 3


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("evals/check.txt", "exit 0", "needs a #! line"),
        ("evals/check.sh", "exit 0".encode("utf-16"), "save it as UTF-8"),
        ("scripts/lint.py", "", "is part of the Skill"),
        ("tests/check.sh", "", "not clear whether the agent should have that folder"),
    ],
)
def test_a_script_that_could_never_grade_is_refused(project, name, content, complaint):
    project.write("SKILL.md", f"{SKILL_MD}```\npython scripts/lint.py\n```\nPut new tests in tests/.\n")
    with pytest.raises(ValueError, match=complaint):
        read_grader(script(project, name, content), project)


@pytest.mark.parametrize("sandbox", ["none", pytest.param("bubblewrap", marks=needs_bubblewrap)])
def test_grading_files_never_reach_the_agent_and_the_skills_own_still_do(project, sandbox):
    project.write("SKILL.md", f"{SKILL_MD}Run tools/format.sh.\n")
    folders = {"root": ".", "scripts": "scripts", "tools": "tools", "checks": "checks", "deep": "scripts/grading"}
    for case, folder in folders.items():
        project.write(f"{folder}/format.sh" if case == "tools" else f"{folder}/helper.sh", "true")
        project.case(case, judge=script(project, f"{folder}/grade.sh", 'ls "$(dirname "$0")"/[fh][oe]*.sh'))
    project.suite(project.shell_agent('find . "$HOME" -name "*.sh" ! -name agent.sh | sort'), sandbox)
    installed = "./helper.sh\n./scripts/helper.sh\n./tools/format.sh"
    project.run(expect=0)
    assert {row["response"].strip() for row in project.rows().values()} == {installed}
    project.run("--include-case-name", "root", expect=0)
    assert project.rows()["root"]["response"].strip() == installed


def test_a_crash_is_graded_only_by_a_script_that_reads_the_exit_code(project):
    project.suite(project.shell_agent("exit 3"))
    project.case("asks", judge=script(project, "evals/asks.sh", 'test "$EVAL_EXIT_CODE" = 3'))
    project.case("silent", judge=script(project, "evals/silent.sh", "true"))
    project.run(expect=1)
    assert project.statuses() == {"asks": "PASS", "silent": "ERROR"}
