"""`regrade`: today's gates and judges on what the agent did before."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from pydantic import JsonValue

from skilled.api import SkilledError
from skilled.contract.fingerprints import changed_parts, some
from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL, Fingerprints, Report
from skilled.run.attempts import needs_agent
from skilled.run.executor import Bench, Runner
from skilled.run.header import file_parts, planned_judges, trigger_tests
from skilled.run.journal import Stored
from skilled.run.plan import EveryCase
from skilled.run.store import Iteration
from skilled.run.trial import Setup, Trial
from skilled.suite.case import Case
from skilled.suite.skill import Staging
from skilled.suite.suite import Suite


def check_judges(suite: Suite) -> None:
    """Refuse judges that cannot work here. The agent under test need not."""
    if (setup := Setup.of(suite)).judge_engines:
        first, *others = setup.judge_engines
        with closing(Bench(Setup(setup.environment, first, judge_engines=tuple(others)))) as bench:
            bench.check()


class Regrade(EveryCase):
    """Trials that cannot be regraded stay in the plan, and are run only by a resume."""

    def __init__(self, suite: Suite, source: Iteration, resumed: bool = False) -> None:
        super().__init__(suite)
        self._source, self._old = source, source.manifest.header.fingerprints or Fingerprints()
        self.skills = Staging(source.skills(), self.skills.folders)
        self._changed = {case.id: why for case in suite.cases if (why := self._change(case))}
        self._stored_slots = {
            (case, WITHOUT_SKILL if slot == WITHOUT_SKILL else WITH_SKILL): (case, slot)
            for case, slot in source.manifest.reported
            if source.can_lend((case, slot)) and case not in self._changed
        }
        stored = sum(slot in self._stored_slots for slot in self.reported)
        self.size, self._may_act = len(self.reported) if resumed else stored, resumed
        if not self.size:
            raise SkilledError("\n  ".join([f"nothing in {source.folder.name} can be regraded", *self._warnings()]))

    def choices(self) -> dict[str, JsonValue]:
        return {"regrade_of": self._source.folder.name}

    def _change(self, case: Case) -> str | None:
        if case.id not in self._old.cases:
            return "it is new"
        # Limits decide when the agent is stopped, not what it is asked.
        old, new = ({**parts, "limits": ""} for parts in (self._old.cases[case.id], case.fingerprint))
        return None if old == new else f"its inputs changed ({changed_parts(old, new)})"

    def _warnings(self) -> Iterator[str]:
        yield from (f"{case} is not regraded: {why}" for case, why in self._changed.items())
        for case, slot in self._source.stored:
            if damage := self._source.damage((case, slot)):
                yield f"{case} is not regraded: {damage}"
        if self.suite.skill and file_parts(self.suite.skill.files).items() - self._old.skill.items():
            yield "The Skill has been edited since: these are trials of the earlier one"
        if gone := self._old.cases.keys() - {case.id for case in self.suite.cases}:
            yield f"No longer in the suite, and left out: {some(sorted(gone))}"

    def header(self, runner: Runner, hidden: Sequence[str] | None) -> Report:
        if self._may_act and any(map(self._needs_agent, super().trials())):
            return super().header(runner, hidden)
        if not isinstance(runner, Bench):
            runner.check()  # Benches elsewhere take no work before it.
        cases, old = self.suite.cases, self._source.manifest.header
        inputs = {case.id: case.fingerprint if case.id in self._changed else self._old.cases[case.id] for case in cases}
        checks = {case.id: case.checks.fingerprint for case in cases}
        fingerprints = self._old.model_copy(update={"cases": inputs, "checks": checks})
        today = {"judge_configurations": planned_judges(self.suite), "trigger_tests": trigger_tests(self.suite)}
        return old.model_copy(update=today | {"fingerprints": fingerprints, "warnings": list(self._warnings())})

    def _needs_agent(self, trial: Trial) -> bool:
        if not self.is_free(trial):
            return True
        evidence = self._source.stored[self._stored_slots[trial.place]].evidence
        return needs_agent(trial, evidence, self.suite.settings.cases.retry_policy)

    def trials(self) -> Iterator[Trial]:
        for trial in super().trials():
            if self.is_free(trial) and trial.slot == WITH_SKILL:
                yield replace(trial, skills=self.skills)
            elif self.is_free(trial) or self._may_act:
                yield trial

    def is_free(self, trial: Trial) -> bool:
        return trial.place in self._stored_slots

    def inherited(self, trial: Trial) -> Stored:
        return self._source.lend(self._stored_slots[trial.place])
