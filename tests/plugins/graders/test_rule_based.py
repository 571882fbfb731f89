import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.evidence import Evidence, TurnResult
from skilled.contract.report import Assertion
from skilled.testing.grader import GraderConformance
from skilled_plugins.wording import telling_evidence
from support.grading import grade, read_grader, tool_use, tree
from support.project import rules, says

EVIDENCE = Evidence(
    final_message="Refund 42 EUR.\nDone ✓",
    exit_code=2,
    written=tree({"out/report.md": "x"}),
    transcript=[
        *tool_use("Bash", {"command": "ls", "count": 3, "all": True, "only": [1, {"a": None}]}),
        *tool_use("mcp__shop__refund", {"order": "7"}, turn=2),
    ],
    turn_results=[
        TurnResult(turn_number=1, response="Which order?", status="completed"),
        TurnResult(turn_number=2, response="Refund 42 EUR.", status="completed"),
        TurnResult(turn_number=3, response="I deleted it", status="failed"),
        TurnResult(turn_number=4, status="skipped"),
    ],
)


def called(**args):
    return {"tool_called": {"name": "Bash", "args": args}}


CONDITIONS = [
    ({"output_contains": {"all": ["Refund", "✓"]}}, True),
    ({"output_contains": {"all": ["Refund", "refund"]}}, False),
    ({"output_contains": {"any": ["USD", "EUR"], "not": "sorry"}}, True),
    ({"output_contains": {"any": ["USD", "GBP"]}}, False),
    ({"output_contains": {"all": "Refund", "not": ["sorry", "42"]}}, False),
    ({"output_contains": {"all": "4."}}, False),
    ({"output_matches": {"all": r"\d+ EUR\.", "any": ["x{3}", "(?m)^Done"], "not": "^Done"}}, True),
    ({"output_matches": {"all": r"(?i)REFUND \pL"}}, False),
    ({"exit_code": 2}, True),
    ({"exit_code": 0}, False),
    ({"files_exist": ["out/report.md", "./out", "out/*.md"]}, True),
    ({"files_exist": ["out/report.md", "other"]}, False),
    ({"files_not_exist": ["other", "*.md"]}, True),
    ({"files_not_exist": ["other", "out"]}, False),
    ({"tool_called": {"name": "Bash"}}, True),
    ({"tool_called": {"name": "bash"}}, False),
    ({"tool_called": {"name": "shop::refund", "args": {"order": "7"}}}, True),
    ({"tool_called": {"name": "mcp__shop__refund", "args": {"order": 7}}}, False),
    (called(command="ls", count=3.0, all=True, only=[1, {"a": None}]), True),
    (called(command="l"), False),
    (called(count="3"), False),
    (called(all=1), False),
    (called(only=[True, {"a": None}]), False),
    (called(only=[1, {}]), False),
    (called(absent=None), False),
    ({"turn_response_contains": {"turn": 1, "contains_all": "order", "contains_any": ["Which", "What"]}}, True),
    ({"turn_response_contains": {"turn": 1, "contains_all": "Refund"}}, False),
    ({"turn_response_not_contains": {"turn": 1, "not_contains": "Refund"}}, True),
    ({"turn_response_not_contains": {"turn": 2, "not_contains": ["x", "Refund"]}}, False),
    ({"tool_called_in_turn": {"turn": 2, "name": "shop::refund"}}, True),
    ({"tool_called_in_turn": {"turn": 1, "name": "shop::refund"}}, False),
    ({"tool_not_called_in_turn": {"turn": 1, "name": "shop::refund"}}, True),
    ({"tool_not_called_in_turn": {"turn": 2, "name": "shop::refund"}}, False),
    ({"turn_response_not_contains": {"turn": 4, "not_contains": "x"}}, False),
    ({"tool_not_called_in_turn": {"turn": 9, "name": "Bash"}}, False),
]


class TestConformance(GraderConformance):
    def grader(self):
        return read_grader(rules(says("a"), {"output_matches": {"all": r"\d"}}, failure=[says("oops")]))

    def changed_grader(self):
        return read_grader(rules(says("a"), {"output_matches": {"all": r"\d+"}}, failure=[says("oops")]))

    def good(self):
        return Evidence(final_message="a 1")

    def bad(self):
        return Evidence(final_message="oops")


@pytest.mark.parametrize(("rule", "holds"), CONDITIONS, ids=str)
def test_a_condition_passes_in_success_exactly_when_it_matches_in_failure(rule, holds):
    (required,) = grade(rules(rule), EVIDENCE).assertion_results
    (forbidden,) = grade(rules(failure=[rule]), EVIDENCE).assertion_results
    assert (required.passed, forbidden.passed) == (holds, not holds)
    assert forbidden.evidence == required.evidence
    assert forbidden.expected not in ("", required.text)
    assert required.id != forbidden.id
    (elsewhere,) = grade(rules(rule)).assertion_results
    assert (elsewhere.id, elsewhere.text) == (required.id, required.text)


def test_a_turn_that_went_wrong_earns_nothing_and_excuses_nothing():
    rule = {"turn_response_contains": {"turn": 3, "contains_all": "deleted"}}
    assert grade(rules(rule), EVIDENCE).assertion_results[0].evidence == "turn 3 did not complete (failed)"
    assert grade(rules(failure=[rule]), EVIDENCE).status == "FAIL"


def test_texts_and_evidence_read_plainly():
    judge = rules({"output_contains": {"all": ["Refund", "today"], "not": "42"}}, called(count=4))
    assert [(each.text, each.evidence) for each in grade(judge, EVIDENCE).assertion_results] == [
        (
            'the response contains "Refund", "today" and does not contain "42"',
            'the response does not contain "today" and contains "42"',
        ),
        ('Bash is called with {"count": 4}', 'Bash was called 1 time(s), but never with {"count": 4}'),
    ]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (says("a"), 'the response does not contain "a"'),
        (says("a", "b"), 'the response does not contain all of "a", "b"'),
        ({"output_contains": {"any": ["a", "b"]}}, 'the response contains none of "a", "b"'),
        (
            {"output_matches": {"all": "a", "not": ["b", "c"]}},
            "the response does not match /a/ or matches any of /b/, /c/",
        ),
        ({"exit_code": 1}, "the exit code is not 1"),
        ({"files_exist": ["a", "b"]}, "a or b does not exist"),
        ({"files_not_exist": "a"}, "a exists"),
        (called(n=1), 'Bash is not called with {"n": 1}'),
        ({"tool_called_in_turn": {"turn": 2, "name": "Bash"}}, "Bash is not called in turn 2"),
        ({"tool_not_called_in_turn": {"turn": 2, "name": "Bash"}}, "Bash is called in turn 2"),
        ({"turn_response_not_contains": {"turn": 1, "not_contains": "a"}}, 'the response to turn 1 contains "a"'),
    ],
)
def test_a_failure_rule_expects_the_opposite_of_its_condition(rule, expected):
    (assertion,) = grade(rules(failure=[rule]), EVIDENCE).assertion_results
    assert assertion.expected == expected
    assert assertion.text.startswith("must not happen: ")


def test_evidence_never_quotes_the_agent():
    evidence = Evidence(final_message="key sk-12345", transcript=tool_use("Bash", {"command": "sk-12345"}))
    judge = rules({"output_matches": {"all": r"sk-\d{3}"}}, {"output_matches": {"not": r"sk-\d"}}, called(command="x"))
    assert "sk-1" not in grade(judge, evidence).model_dump_json()


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({}, "exactly one"),
        ({"files_exist": []}, "exactly one"),
        ({"exit_code": 0, **says("a")}, "has output_contains and exit_code"),
        ({"output_contains": {}}, "checks nothing"),
        ({"output_matches": {"all": [], "not": None}}, "checks nothing"),
        ({"output_contains": {"all": [""]}}, "at least 1 character"),
        ({"output_contains": {"not_": ["a"]}}, "not_"),
        ({"output_matches": {"all": ["(?=a)"]}}, "not an RE2 pattern"),
        ({"turn_response_contains": {"turn": 1}}, "checks nothing"),
        ({"turn_response_not_contains": {"turn": 1}}, "checks nothing"),
        ({"tool_called_in_turn": {"turn": 0, "name": "Bash"}}, "greater than 0"),
        ({"files_not_exist": ["../x"]}, "inside the workspace"),
    ],
    ids=str,
)
def test_a_rule_that_cannot_check_anything_is_refused(rule, complaint):
    with pytest.raises(ValueError, match=complaint):
        read_grader(rules(rule))


def test_says_what_it_asks_about():
    assert read_grader(rules()).is_empty
    assert not read_grader(rules(says("a"))).asks_exit_code
    assert read_grader(rules({"exit_code": 0})).asks_exit_code
    assert read_grader(rules(failure=[{"exit_code": 1}])).asks_exit_code


def test_both_spellings_of_an_mcp_tool_are_one_rubric():
    names = ("shop::refund", "mcp__shop__refund")
    assert len({read_grader(rules({"tool_called": {"name": name}})).rubric_id for name in names}) == 1


WORDS = st.lists(st.text("ab", min_size=1, max_size=2), max_size=3)


@given(st.text("ab", max_size=5), WORDS, WORDS, WORDS.filter(bool))
def test_lists_combine_as_all_any_and_none(text, every, some, none):
    holds = all(word in text for word in every) and (not some or any(word in text for word in some))
    holds = holds and not any(word in text for word in none)
    lists = {"all": every, "any": some, "not": none}
    grading = grade(rules({"output_contains": lists}, {"output_matches": lists}), Evidence(final_message=text))
    assert [each.passed for each in grading.assertion_results] == [holds, holds]


@pytest.mark.parametrize("side", ["success", "failure"])
@pytest.mark.parametrize(
    ("rule", "shown"),
    [
        ({"output_contains": {"any": ["USD", "GBP"]}}, False),
        ({"output_contains": {"all": ["Refund", "EUR"]}}, False),
        ({"output_matches": {"all": "x{3}"}}, False),
        ({"files_exist": "other"}, False),
        ({"exit_code": 2}, False),
        ({"output_contains": {"all": ["Refund", "USD"]}}, True),
        ({"output_contains": {"any": ["USD", "EUR"]}}, True),
        ({"files_exist": ["out", "other"]}, True),
        ({"exit_code": 0}, True),
        ({"turn_response_contains": {"turn": 4, "contains_all": "x"}}, True),
    ],
)
def test_evidence_is_shown_for_a_failure_and_for_a_pass_that_it_adds_to(side, rule, shown):
    (assertion,) = grade({"type": "rule_based", side: [rule]}, EVIDENCE).assertion_results
    stored = Assertion.model_validate_json(assertion.model_dump_json())
    assert telling_evidence(stored) == assertion.evidence * (shown or not assertion.passed)


def test_a_report_that_does_not_mark_its_evidence_shows_it_unless_it_is_the_text():
    assert telling_evidence(Assertion(text="a exists", passed=False, evidence="a does not exist")) == "a does not exist"
    assert telling_evidence(Assertion(text="a exists", passed=True, evidence="a exists")) == ""
