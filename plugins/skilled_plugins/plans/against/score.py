"""A trial's rank among others."""

from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed

Score = float | None
"""From 0 for an outright failure to 1 for a full pass. None is a missing trial."""


def score(row: Row) -> Score:
    """Only the order counts: any pass is above any failure, and then more credit is above less."""
    passed, share = first_try_passed(row), credit(row)
    return None if passed is None else (passed + (passed if share is None else share)) / 2
