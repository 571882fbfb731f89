"""An iteration's report, from its header, the trials that were planned and the rows that there are."""

from collections import Counter
from collections.abc import Mapping, Sequence

from skilled.contract.report import ArmRecord, Report, Row
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.contract.totals import model_name, with_rows


def with_arms(header: Report, arms: Sequence[ArmRecord]) -> Report:
    """The header with these arms, and their engines and models. A matrix has no one configuration."""
    if not arms:
        return header
    first, is_matrix = arms[0], any(arm.agent for arm in arms)
    models = filter(None, (model_name(arm.requested_configuration) for arm in arms))
    return header.model_copy(
        update={
            "arms": list(arms),
            "engine_name": ", ".join(dict.fromkeys(arm.engine for arm in arms)),
            "model_name": ", ".join(dict.fromkeys(models)),
            "requested_configuration": None if is_matrix else first.requested_configuration,
            "applied_configuration": None if is_matrix else first.applied_configuration,
        }
    )


def iteration_report(
    header: Report, reported: Sequence[TrialPlace], rows: Sequence[Row], stop_reason: str | None
) -> Report:
    """The report of the trials that a plan reports, from those of them that have a row."""
    planned = Counter(arm_and_repeat(slot)[0] for _, slot in reported)
    names = _agent_names([arm for arm in header.arms if arm.id in planned])
    arms = [
        arm.model_copy(update={"agent": names.get(arm.id, ""), "planned_trials": planned[arm.id]})
        for arm in header.arms
    ]
    header = _without_other_cases(with_arms(header, arms), {case for case, _ in reported})
    return with_rows(header, rows, len(reported), stop_reason)


def _without_other_cases(header: Report, cases: set[str]) -> Report:
    """A case that the plan did not choose would be shown as one that was never run."""
    if not (known := header.fingerprints):
        return header

    def chosen(by_case: Mapping[str, object]) -> dict[str, object]:
        return {case: value for case, value in by_case.items() if case in cases}

    fingerprints = known.model_copy(update={"cases": chosen(known.cases), "checks": chosen(known.checks)})
    filtered_out = [*header.filtered_out, *(case for case in known.cases if case not in cases)]
    return header.model_copy(
        update={
            "fingerprints": fingerprints,
            "trigger_tests": chosen(header.trigger_tests),
            "filtered_out": filtered_out,
        }
    )


def _agent_names(arms: Sequence[ArmRecord]) -> dict[str, str]:
    """By arm. Rows of one agent, case and configuration would be taken for repeats, so each variant is an agent.

    A baseline that several variants share goes with the first.
    """
    if len({(arm.agent, arm.configuration) for arm in arms}) == len(arms) and len({not a.agent for a in arms}) < 2:
        return {arm.id: arm.agent for arm in arms}
    with_skill = [arm for arm in arms if arm.role != "baseline"]
    variants = Counter(arm.agent for arm in with_skill)
    names = {arm.id: arm.agent if arm.agent and variants[arm.agent] == 1 else arm.id for arm in with_skill}
    alone = {(arm.agent, arm.engine, arm.model): names[arm.id] for arm in reversed(with_skill)}
    return {arm.id: names.get(arm.id) or alone.pop((arm.agent, arm.engine, arm.model), arm.id) for arm in arms}
