"""Trigger tests that several suites of a repository have in common. Each is run once, and graded for them all."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from skilled.contract.evidence import Evidence
from skilled.contract.identity import digest
from skilled.contract.report import Parts
from skilled.contract.slots import TrialKey, TrialPlace
from skilled.plugin.plan import Plan, StoredTrial
from skilled.plugin.trial import Arm, Trial
from skilled.run.store import Iteration


class _Work(NamedTuple):
    """A stored trial that other suites may grade."""

    folder: Path
    place: TrialPlace
    sample_id: str | None
    answers_for: Sequence[str]
    setting: tuple[Parts, Parts]


@dataclass
class _Repeat:
    """One repeat of a test. A suite takes the repeat with its own number, so no result decides what it is given."""

    work: list[_Work] = field(default_factory=list)
    served: set[str] = field(default_factory=set)
    """The Skills that have had it."""
    under_way: int = 0


@dataclass
class _Test:
    """The same case on the same agent, environment and files, in the suites of these Skills."""

    first: Plan
    skills: set[str] = field(default_factory=set)
    repeats: dict[tuple[int, int], _Repeat] = field(default_factory=dict)


def shared_triggers(plans: Iterable[Plan]) -> dict[Plan, "SharedTriggers"]:
    """For each plan that has a trigger test in common with another."""
    alike: dict[str, list[tuple[Plan, Arm, str]]] = {}
    for plan in plans:
        cases = [case for case in plan.suite.cases if case.checks.should_trigger is not None]
        for arm in (arm for arm in plan.arms if cases and _can_share(arm)):
            setting = [arm.role, arm.engine.model_dump_json(), plan.suite.environment.model_dump_json()]
            for case in cases:
                alike.setdefault(digest([setting, case.fingerprint]), []).append((plan, arm, case.id))
    tests, files, times = dict[object, _Test](), dict[Arm, str](), Counter[object]()
    of_plan: dict[Plan, dict[tuple[str, str], _Test]] = {}
    for key, members in alike.items():
        for plan, arm, case_id in members if members[0][0] is not members[-1][0] else ():
            same = key, files.get(arm) or files.setdefault(arm, _files_digest(arm))
            times[plan, same] += 1  # A suite that has a test twice wants two trials.
            test = tests.setdefault((same, times[plan, same]), _Test(plan))
            test.skills.add(str(arm.skill_name))
            of_plan.setdefault(plan, {})[case_id, arm.id] = test
    return {plan: SharedTriggers(plan, own) for plan, own in of_plan.items()}


def _can_share(arm: Arm) -> bool:
    return arm.role != "baseline" and bool(arm.skill_name) and arm.engine.capabilities.treats_skills_alike


def _files_digest(arm: Arm) -> str:
    layout = arm.among_siblings().skills if arm.trigger_skills else arm.skills
    return digest([layout.files.digest, layout.folders, layout.plugins])


class SharedTriggers:
    """One suite's part in the sharing. Only `take_over` may be called without the lock of the plans."""

    def __init__(self, plan: Plan, tests: dict[tuple[str, str], _Test]) -> None:
        self._tests = tests
        taken = [case_id for (case_id, _), test in tests.items() if test.first.suite.name != plan.suite.name]
        self.paid_by_others = Counter(taken * plan.iterations)
        """For an estimate: how many of each case's first trials an earlier suite will run."""
        self._claimed: set[TrialKey] = set()
        self._readers: dict[Path, Iteration] = {}

    def is_under_way(self, trial: Trial) -> bool:
        """Whether another suite is running it now."""
        return bool(self._repeat(trial).under_way)

    def is_stored(self, trial: Trial, own: Iteration) -> bool:
        """Whether another suite has work that answers it. `own` is the iteration that the trial belongs to."""
        return self._work_for(trial, own) is not None

    def claim(self, trial: Trial) -> Trial:
        """The trial, made to answer for the Skills that have not had it yet. Their suites wait until `release`."""
        if not (test := self._tests.get((trial.case.id, trial.arm.id))):
            return trial
        self._claimed.add(trial.key)
        (repeat := self._repeat(trial)).under_way += 1
        return replace(trial, shared_with=tuple(sorted(test.skills - repeat.served - {trial.arm.skill_name})))

    def offer(self, trial: Trial, own: Iteration, evidence: Evidence) -> None:
        """Hear of a trial's stored work, from this run or from before a resume."""
        (repeat := self._repeat(trial)).served.add(str(trial.arm.skill_name))
        if evidence.answers_for:
            work = _Work(own.folder, trial.place, evidence.sample_id, evidence.answers_for, _setting(own, trial.arm))
            repeat.work.append(work)

    def release(self, trial: Trial) -> None:
        """Hear that a trial is over, however it ended."""
        if trial.key in self._claimed:
            self._claimed.remove(trial.key)
            self._repeat(trial).under_way -= 1

    def take_over(self, trial: Trial, own: Iteration) -> StoredTrial | None:
        """Another suite's work as evidence on this suite's Skill, with nothing charged for it."""
        if not (work := self._work_for(trial, own)):
            return None
        reader = self._readers.get(work.folder)
        known = reader and reader.stored.get(work.place)
        if not (reader and known and known.evidence.sample_id == work.sample_id):
            reader = self._readers[work.folder] = Iteration(work.folder)  # It has been written to since it was read.
        evidence = reader.evidence(work.place).for_skill(str(trial.arm.skill_name))
        evidence.reused_from = f"{work.folder.parent.name}/{work.folder.name}"
        return StoredTrial(evidence)

    def _repeat(self, trial: Trial) -> _Repeat:
        test = self._tests.get((trial.case.id, trial.arm.id))
        return test.repeats.setdefault((trial.iteration, trial.repeat or 1), _Repeat()) if test else _Repeat()

    def _work_for(self, trial: Trial, own: Iteration) -> _Work | None:
        found = (work for work in self._repeat(trial).work if trial.arm.skill_name in work.answers_for)
        return next((work for work in found if work.setting == _setting(own, trial.arm)), None)


def _setting(iteration: Iteration, arm: Arm) -> tuple[Parts, Parts]:
    """The engine and the environment as the checks found them, which their settings alone do not tell."""
    record = next(each for each in iteration.manifest.header.arms if each.id == arm.id)
    return record.fingerprints.engine, record.fingerprints.environment
