"""The results of a run on several arms, from the short notation of rows.py."""

from itertools import zip_longest

from skilled.contract.report import ArmRecord, Fingerprints, Report, configuration_of
from skilled.contract.totals import with_rows
from skilled.plugin import Results
from support.rows import rows


def arm(agent, cases, role="candidate", id=None, model=None, **fields):
    """An arm and its trials. The nth letter of a case is its trial in the nth iteration. `fields` go to the rows."""
    name = id or f"{agent}-{configuration_of(role)}"
    record = ArmRecord(id=name, role=role, engine="engine", model=model or agent or None, agent=agent)
    named = cases if isinstance(cases, dict) else {f"c{n}": outcomes for n, outcomes in enumerate(cases)}
    return record, [rows({case: each}, record.configuration, arm=name, **fields) for case, each in named.items()]


def matrix_of(*arms, stopped=False):
    """With `stopped`, every case was planned on every arm in every iteration."""
    cases = [trials for _, each in arms for trials in each]
    planned = {trials[0].case_id: {} for trials in cases if trials}
    header = Report(
        skill_name="greeter",
        arms=[record.model_copy(update={"planned_trials": len(planned) * stopped}) for record, _ in arms],
        fingerprints=Fingerprints(skill={"SKILL.md": "hash"}, cases=planned),
        case_results=[],
    )
    iterations = [list(filter(None, each)) for each in zip_longest(*cases)]
    size, reason = (len(planned) * len(arms), "interrupted") if stopped else (0, None)
    return Results([with_rows(header, each, size or len(each), reason) for each in iterations])
