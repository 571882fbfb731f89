"""A suite's cases as working cases and held-out ones."""

from collections.abc import Sequence

from skilled.contract.identity import digest
from skilled.plugin import Case
from skilled_plugins.optimization.cases import HOLDOUT, OF_SIBLING
from skilled_plugins.plans.optimize.racing.split import Kind, Split, SuiteCase, split

_KINDS: dict[bool | None, Kind] = {None: "task", True: "should_trigger", False: "should_not_trigger"}


def split_cases(cases: Sequence[Case]) -> Split:
    """A case with the very prompt and files of a held-out one is held out too, or the proposer would see that one."""
    sides = split(map(_for_split, cases))
    given = {case.id: what_is_given(case) for case in cases}
    hidden = {given[case_id] for case_id in sides.held_out}
    working, same = (tuple(each for each in sides.working if (given[each] in hidden) == side) for side in (False, True))
    return sides._replace(working=working, held_out=sides.held_out + same)


def what_is_given(case: Case) -> str:
    """A digest of all that a case shows the agent."""
    return digest(case.fingerprint | {"limits": ""})


def lacking_trigger_tests(sides: Split, cases: Sequence[Case]) -> str | None:
    """What is missing, if anything. A description that always fires would win on prompts that are all meant for it."""
    wanted = {case.id: case.checks.should_trigger for case in cases}
    for side, ids in (("working", sides.working), ("held-out", sides.held_out)):
        if lacking := {True, False} - {wanted[case_id] for case_id in ids}:
            kind = f"`should_trigger: {str(lacking.pop()).lower()}`"
            return f"the {side} cases have no trigger test with {kind}, and both kinds are needed. Add some"
    return None


def _for_split(case: Case) -> SuiteCase:
    kind = "sibling" if OF_SIBLING in case.tags else _KINDS[case.checks.should_trigger]
    return SuiteCase(case.id, kind, tagged=HOLDOUT in map(str.casefold, case.tags))
