"""The conformance suite catches the mistakes that it is there for."""

import inspect

import pytest

from skilled.contract.evidence import Evidence
from skilled.plugin import Check, Findings, Grader
from skilled.testing.grader import GraderConformance


class Flawed(Grader):
    wanted: str
    flaw: str

    def grade(self, work):
        text, flaw = work.evidence.final_message, self.flaw
        passed = self.wanted in text
        if flaw == "edits the evidence":
            work.evidence.warnings.append("graded")
        if flaw == "needs a first word":
            text.split()[0]
        criterion = [self.wanted, passed] if flaw == "id follows the outcome" else self.wanted
        return Findings([Check(criterion, "has the word", passed, "" if flaw == "gives no reason" else "looked")])

    def rubric(self):
        return {"forgets the criterion": "v1", "hashes an address": id(self)}.get(self.flaw, self.wanted)


class Suite(GraderConformance):
    def __init__(self, flaw):
        self.flaw = flaw

    def grader(self):
        return Flawed(type="flawed", wanted="hello", flaw=self.flaw)

    def changed_grader(self):
        return Flawed(type="flawed", wanted="goodbye", flaw=self.flaw)

    def good(self):
        return Evidence(final_message="hello")

    def bad(self):
        return Evidence(final_message="no")


@pytest.mark.parametrize(
    ("flaw", "check"),
    [
        ("edits the evidence", Suite.test_leaves_the_evidence_as_it_was),
        ("needs a first word", Suite.test_does_not_trip_over_odd_work),
        ("id follows the outcome", Suite.test_an_assertion_keeps_its_id_whatever_the_outcome),
        ("gives no reason", Suite.test_fails_bad_work_and_says_why),
        ("forgets the criterion", Suite.test_a_changed_criterion_changes_an_id_and_the_rubric),
        ("hashes an address", Suite.test_the_rubric_is_the_configuration_alone),
    ],
)
def test_a_flaw_fails_its_check(flaw, check):
    grade = inspect.unwrap(Suite.grade)(Suite(flaw))
    check(Suite("none"), grade)
    with pytest.raises(AssertionError, match=r"^Expected .*, but found "):
        check(Suite(flaw), grade)
