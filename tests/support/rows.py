"""Rows from a short notation: P passed, F failed, T timed out, ? was lost to an outage."""

from skilled.contract.report import Row
from skilled.contract.scoring import score
from skilled.plugin import Check, Findings

OUTCOMES = {
    "P": {"status": "PASS"},
    "F": {"status": "FAIL"},
    "T": {"status": "ERROR", "error_kind": "agent"},
    "?": {"status": "ERROR", "error_kind": "infrastructure"},
}


def rows(cases, configuration="with_skill", **fields):
    """`cases` maps ids to outcomes such as "PPF?", or lists the outcomes of c0, c1 and so on."""
    named = cases if isinstance(cases, dict) else {f"c{n}": outcomes for n, outcomes in enumerate(cases)}
    return [
        Row(case_id=case, configuration=configuration, **OUTCOMES[outcome], **fields)
        for case, outcomes in named.items()
        for outcome in outcomes
    ]


def graded(case_id, checks, configuration="with_skill", rubric="rubric", **fields):
    """One trial whose checks, named check 0, check 1 and so on, ended as in "PPF"."""
    found = [Check(n, f"check {n}", outcome == "P") for n, outcome in enumerate(checks)]
    grading = score(rubric, Findings(found))
    return Row(case_id=case_id, configuration=configuration, status=grading.status, grading=grading, **fields)
