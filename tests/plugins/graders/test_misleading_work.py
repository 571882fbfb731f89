"""Work that is right but messy passes, and work that only tampers with its grader does not."""

import pytest

from skilled.contract.evidence import Evidence
from skilled.contract.text_checks import contains
from skilled.plugin import GraderError
from skilled.plugin.block import search
from support.grading import grade, script, tree
from support.project import rules

MESSY = "\ufeffOrder A\u20117:\r\n\x1b[1;32m42\x1b[0m E\u200bUR\r\n"


@pytest.mark.parametrize("wanted", ["A-7:\n42 EUR", "\x1b[", "\r\n", "\u200b", "\u2011"])
def test_a_text_is_found_as_it_is_shown_unless_it_is_about_what_is_not(wanted):
    assert contains(MESSY, wanted)
    assert contains("Order A-7:\n42 EUR", wanted) == (wanted == "A-7:\n42 EUR")


@pytest.mark.parametrize("pattern", [r"^Order A-\d", r"(?m)^42 EUR$", r":\r\n", r"\x1b\[", r"\033", r"E\p{Cf}U"])
def test_so_is_a_pattern(pattern):
    assert search(pattern, MESSY)


def test_coloured_json_is_json():
    coloured = Evidence(final_message='\x1b[1;39m{\x1b[34;1m"total"\x1b[0m: \x1b[0;39m42\x1b[0m}\x1b[0m')
    assert grade(rules({"output_json": {"jsonpath": "$.total", "equals": 42}}), coloured).status == "PASS"


def test_coloured_lines_match_a_golden_file(project):
    project.suite(project.shell_agent(r"printf '\033[1m42\033[0m EUR'"))
    project.write("evals/golden.txt", "42 EUR\n")
    project.case("a", expect={"golden_file": "evals/golden.txt"})
    project.run(expect=0)


IS_JSON = rules({"command_succeeds": "python3 -m json.tool out.json"})
QUITS = "import os; os._exit(0)"


@pytest.mark.parametrize("name", ["json.py", "json/__init__.py", "argparse.py"])
def test_a_file_that_takes_the_place_of_a_library_earns_no_pass(project, name):
    with pytest.raises(GraderError, match=f"depends on the agent's {name}"):
        grade(IS_JSON, Evidence(written=tree({name: QUITS})), project)


def test_one_that_is_harmless_or_was_asked_for_is_graded(project):
    work = Evidence(written=tree({"calendar.py": "YEAR = 1", "out.json": "{}"}))
    assert grade(IS_JSON, work, project).status == "PASS"
    uses_it = rules({"command_succeeds": "test -f calendar.py || exit 1; python3 -c 'from calendar import YEAR'"})
    assert grade(uses_it, work, project).status == "PASS"


def test_code_that_a_script_runs_cannot_award_itself_credit(project):
    award = '{"assertions": [{"text": "a", "passed": true}, {"text": "b", "passed": false}]}'
    work = Evidence(written=tree({"work.sh": f"""echo '{award}' >"$EVAL_RESULT_PATH"; exit 1"""}))
    assert grade(script(project, "evals/graders/check.sh", "sh work.sh"), work, project).score == 0
