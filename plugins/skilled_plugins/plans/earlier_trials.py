"""Finding the trials of earlier runs that were given what a trial would be given today."""

import time
from collections.abc import Collection, Iterator

from skilled.contract.identity import digest
from skilled.contract.report import ArmRecord, Report
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.plugin import StoredIteration

DAY_SECONDS = 24 * 3600


def inputs_of(header: Report, arm: ArmRecord) -> dict[str, str]:
    """For each case, one fingerprint of all that its agent gets on an arm: Skills, engine, environment and case."""
    shared = digest(arm.fingerprints.model_dump(mode="json"))
    cases = header.fingerprints.cases if header.fingerprints else {}
    return {case: digest([shared, case, parts]) for case, parts in cases.items()}


def oldest_start(days: float) -> float:
    return time.time() - days * DAY_SECONDS


def recent_trials(
    source: StoredIteration, arms: Collection[ArmRecord], days: float
) -> Iterator[tuple[str, TrialPlace]]:
    """The inputs and the place of each trial on these arms that is no older, and was not lost to an outage."""
    inputs, oldest = {arm.id: inputs_of(source.manifest.header, arm) for arm in arms}, oldest_start(days)
    for (case, slot), stored in source.stored.items() if arms else ():
        evidence, given = stored.evidence, inputs.get(arm_and_repeat(slot)[0], {}).get(case)
        if given and evidence.started_at >= oldest and not (evidence.fault and evidence.fault.kind == "infrastructure"):
            yield given, (case, slot)
