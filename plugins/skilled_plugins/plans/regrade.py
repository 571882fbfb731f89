"""`regrade`: today's gates and judges on what the agent did before."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from skilled import api
from skilled.contract.fingerprints import changed_parts, first_few
from skilled.contract.report import ArmRecord, Fingerprints, Report
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.errors import SkilledError
from skilled.plugin import Arm, Case, Manifest, Request, StoredIteration, Suite, Trial
from skilled_plugins.plans.every_case import EveryCase

_OF_THE_AGENT = ("engine", "model", "provider", "effort", "baseline", "iterations", "output_dir")


class Regrade(EveryCase):
    """The trials of a stored iteration, graded again. Those that cannot be stay in the plan, for a resume to run."""

    source: StoredIteration
    _never_planned: frozenset[TrialPlace] = frozenset()

    def __init__(self, suite: Suite, request: Request) -> None:
        super().__init__(suite, request)
        self.source = api.stored_iteration(request.regrade or "")
        self._old = self.source.manifest.header.fingerprints or Fingerprints()
        self._changed = {case.id: why for case in suite.cases if (why := self._change(case))}
        if variants := self._variants():
            self._records = {record.id: record for record in variants}
            self.arms = [self._variant_arm(record) for record in variants]
            chosen = {(case, arm_and_repeat(slot)[0]) for case, slot in self.source.manifest.reported}
            self._never_planned = frozenset(product(self._old.cases, self._records)) - chosen
        else:
            self._records = {arm.id: self._record_for(arm) for arm in self.arms}
        ours = {record.id: arm_id for arm_id, record in self._records.items()}
        self._stored = {
            (case, ours[arm_and_repeat(slot)[0]]): (case, slot)
            for case, slot in self.source.manifest.reported
            if arm_and_repeat(slot)[0] in ours and case not in self._changed and self._is_whole((case, slot))
        }
        self._is_edited = not variants and bool(self.arms[0].fingerprints.skill.items() - self._old.skill.items())
        self._calls_agent = request.resume and any(map(self._needs_agent, super().trials()))
        if variants and self._calls_agent:
            raise SkilledError("the missing trials are of variants of the Skill, which only their own plan can run")
        self.arms = self.arms if self._calls_agent else [*map(self._as_stored, self.arms)]
        self.size = sum(request.resume or place in self._stored for place in self.reported())
        if not self.size:
            raise SkilledError("\n  ".join([f"nothing in {self.source.folder.name} can be regraded", *self.warnings()]))

    @classmethod
    def complete(cls, request: Request, stored: Manifest | None) -> Request:
        if stored and request.output_dir:
            return request.replace(regrade=request.output_dir / str(stored.source))
        if given := [name for name in _OF_THE_AGENT if getattr(request, name) is not None]:
            raise SkilledError(f"a regrade keeps the run's own '{given[0]}', so that cannot be given")
        source = api.stored_iteration(request.regrade or "")
        manifest = source.manifest
        return request.over(manifest.overrides).replace(
            baseline=any(arm.role == "baseline" for arm in manifest.header.arms),
            path=request.path or source.suite_file,
            loader=request.loader or manifest.loader,
            output_dir=source.folder.parent,
            formats=request.formats or manifest.formats,
        )

    def _change(self, case: Case) -> str | None:
        if case.id not in self._old.cases:
            return "it is new"
        # Limits decide when the agent is stopped, not what it is asked.
        old, new = ({**parts, "limits": ""} for parts in (self._old.cases[case.id], case.fingerprint))
        return None if old == new else f"its inputs changed ({changed_parts(old, new)})"

    def _variants(self) -> list[ArmRecord]:
        """The stored report's arms, if its plan set more side by side than the suite alone makes."""
        reported = {arm_and_repeat(slot)[0] for _, slot in self.source.manifest.reported}
        stored = [record for record in self.source.manifest.header.arms if record.id in reported]
        usual = Counter((role, agent.label) for agent in self.suite.agents for role in ("candidate", "baseline"))
        return stored if Counter((str(record.role), record.agent) for record in stored) - usual else []

    def _variant_arm(self, record: ArmRecord) -> Arm:
        agent = next((each for each in self.suite.agents if each.label == record.agent), self.suite.agents[0])
        return Arm.of(record.id, record.role, replace(agent, label=record.agent))

    def _arms_for(self, case: Case) -> list[Arm]:
        return [arm for arm in super()._arms_for(case) if (case.id, arm.id) not in self._never_planned]

    def _record_for(self, arm: Arm) -> ArmRecord:
        """The stored arm that stood in its place, whatever its plan called it."""
        stored = self.source.manifest.header.arms
        if record := next((each for each in stored if (each.role, each.agent) == (arm.role, arm.agent)), None):
            return record
        raise SkilledError(f"{self.source.folder.name} has no trials for the arm '{arm.id}'")

    def _is_whole(self, place: TrialPlace) -> bool:
        return place in self.source.stored and not self.source.damage(place)

    def _as_stored(self, arm: Arm) -> Arm:
        """With the Skill as it was then."""
        skilled = (each for each in self.arms if each.role != "baseline" and each.agent == arm.agent)
        candidate = next(skilled, self.arms[0]) if arm.role == "baseline" else arm
        layout = self.source.skills(self._records[candidate.id].id)
        layout = replace(layout, folders=layout.folders or candidate.skills.folders)  # Format 1 did not store them.
        tested = layout.files_of(self.suite.skill.name if self.suite.skill else None)
        return replace(arm, skills=layout if arm is candidate else arm.skills, tested_skill=tested)

    def _needs_agent(self, trial: Trial) -> bool:
        if trial.place not in self._stored:
            return True
        evidence = self.source.stored[self._stored[trial.place]].evidence
        return self.suite.retry_policy.needs_agent(evidence, trial.case.checks)

    def advice(self) -> Iterator[str]:
        return iter(())

    def warnings(self) -> Iterator[str]:
        if self._calls_agent:
            return
        yield from (f"{case} is not regraded: {why}" for case, why in self._changed.items())
        for place in self.source.stored:
            if damage := self.source.damage(place):
                yield f"{place[0]} is not regraded: {damage}"
        regraded = {record.id for record in self._records.values()}
        if left_out := {arm_and_repeat(slot)[0] for _, slot in self.source.manifest.reported} - regraded:
            yield f"These arms were never started, and are left out: {first_few(sorted(left_out))}"
        if self._is_edited:
            yield "The Skill has been edited since: these are trials of the earlier one"
        if gone := self._old.cases.keys() - {case.id for case in self.suite.cases} - {*self.suite.filtered_out}:
            yield f"No longer in the suite, and left out: {first_few(sorted(gone))}"

    def stored_header(self) -> Report | None:
        if self._calls_agent:
            return None
        inputs = {
            case.id: case.fingerprint if case.id in self._changed else self._old.cases[case.id]
            for case in self.suite.cases
        }
        return self.source.manifest.header.model_copy(
            update={
                "arms": [record.model_copy(update={"id": arm_id}) for arm_id, record in self._records.items()],
                "fingerprints": self._old.model_copy(update={"cases": inputs}),
                "warnings": [],
            }
        )

    def trials(self) -> Iterator[Trial]:
        return (trial for trial in super().trials() if self.request.resume or trial.place in self._stored)

    def reused(self, trial: Trial) -> tuple[StoredIteration, TrialPlace] | None:
        return (self.source, self._stored[trial.place]) if trial.place in self._stored else None
