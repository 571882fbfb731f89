"""The scheduler's choices as trials of the two Skills."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue, PositiveInt

from skilled.contract.fingerprints import changed_parts
from skilled.contract.folders import STORE
from skilled.contract.report import WITH_SKILL, Row
from skilled.contract.slots import TrialKey, TrialPlace
from skilled.contract.statistics import ALPHA
from skilled.contract.usage import Record
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError
from skilled.plugin import Arm, Case, Manifest, Plan, Request, Skill, StoredIteration, Suite, Trial
from skilled.plugin.documents import Document
from skilled.plugin.files import MAX_TREE_BYTES, write_atomically
from skilled.plugin.listing import listing_digest
from skilled_plugins.plans.against import words
from skilled_plugins.plans.against.betting import fewest_pairs
from skilled_plugins.plans.against.earlier import earlier_skills
from skilled_plugins.plans.against.lost_trials import LostTrials
from skilled_plugins.plans.against.old_name import with_name
from skilled_plugins.plans.against.pair_log import PairLog
from skilled_plugins.plans.against.scheduler import ScheduledTrial, Scheduler, StoredScore
from skilled_plugins.plans.against.score import Score, score
from skilled_plugins.plans.against.spared import SkillEdit
from skilled_plugins.plans.against.stored import PastTrial, stored_trials
from skilled_plugins.plans.own_trials import refuse_other_trials
from skilled_plugins.verdict_wording import too_small
from skilled_plugins.wording import count

VERDICTS = "the number of Skills tested together"
USUAL_TRIALS_OF_A_CASE = 5
RECENT_SECONDS = 6 * 3600
"""For so long, the model is taken to be the one that made a stored trial."""


class _Steering(Record):
    """What the choice of trials depends on, besides their scores. A resume keeps it, so that it asks for the same."""

    window: PositiveInt
    stored: dict[str, list[PastTrial]]
    outdated: frozenset[str] = frozenset()


class Against(Plan):
    """The Skill and an earlier version of it, alone or in pairs, until it is known whether it got worse."""

    def __init__(self, suite: Suite, request: Request) -> None:
        self._earlier = earlier = earlier_skills(request.against or "", suite)
        super().__init__(suite, request.replace(against=earlier.name))
        self.verdicts_in_run = int(str(request.plan_kwargs.get(VERDICTS, 1)))
        agent = suite.agents[0]
        before = replace(agent, skill=earlier.skill, other_skills=earlier.other_skills, siblings=earlier.siblings)
        self.arms = new, old = Arm.of("new", "candidate", agent), Arm.of("old", "reference", before)
        self._arms = {"new": new, "old": old}
        reached = tuple(case for case in suite.cases if new.differs_from(old, case))
        self._unreached = len(suite.cases) - len(reached) if reached else 0
        if self._unreached:
            self.suite = replace(suite, cases=reached)
        self._edit = SkillEdit(self.suite, new, old)
        self._scheduled: dict[TrialKey, ScheduledTrial] = {}
        self._rows: dict[ScheduledTrial, Row] = {}

    @classmethod
    def complete(cls, request: Request, stored: Manifest | None) -> Request:
        # One Skill of a repository's run keeps its share of the false alarms when it is resumed alone.
        kept = {VERDICTS: stored.choices[VERDICTS]} if stored and VERDICTS in stored.choices else {}
        refuse_other_trials("--against", request, request.plan_kwargs not in ({}, kept))
        # What it stood for when the run began: HEAD may have moved since.
        against = request.against or (stored and stored.choices.get("against"))
        return request.replace(baseline=False, against=against, plan_kwargs=kept)

    @property
    def _alpha(self) -> float:
        return ALPHA / self.verdicts_in_run

    def reported(self) -> list[TrialPlace]:
        """Each case's first trial of the Skill as it is now."""
        return [Trial(case, self._arms["new"], repeat=1).place for case in self.suite.cases]

    def first_trials(self) -> list[str]:
        return [case.id for case in self.suite.cases]

    def choices(self) -> dict[str, JsonValue]:
        earlier = self._earlier
        digest = earlier.skill.files.digest if earlier.skill else None
        chosen: dict[str, JsonValue] = {"against": earlier.name, "the earlier Skill": digest}
        if earlier.other_edits:
            chosen["the other earlier Skills"] = {other.name: other.files.digest for other in earlier.other_skills}
        if self.verdicts_in_run > 1:
            chosen[VERDICTS] = self.verdicts_in_run
        return chosen

    def warnings(self) -> Iterator[str]:
        cases, cap = len(self.suite.cases), self.request.max_trials
        if not any(self.arms[0].differs_from(self.arms[1], case) for case in self.suite.cases):
            yield (
                "The two versions of the Skill have the same files, so any difference will be chance. "
                "If the edit is committed already, stop and name the commit before it, such as HEAD~1."
            )
        if warning := too_small(cases):
            yield warning
        if cap is not None and cap < (usual := USUAL_TRIALS_OF_A_CASE * cases + fewest_pairs(self._alpha)):
            yield (
                f"--max-trials {cap} may leave the verdict incomplete: finding no change in this suite takes about "
                f"{usual} trials, or fewer if the old Skill has stored trials or the edit reaches few cases."
            )

    def begin(self, iterations: Sequence[StoredIteration]) -> None:
        [iteration] = iterations
        steering, cases = _steering(iteration, self.suite.at_once.planned), list(enumerate(self.suite.cases))
        self.window, self._stored = steering.window, steering.stored
        self._lost = LostTrials(iteration.folder)
        self._missing_before = {
            place: row
            for place, stored in iteration.stored.items()
            if (row := stored.row) and score(row) is None and row.error_cause != "interrupted"
        }
        self._scheduler = Scheduler(
            len(cases),
            window=steering.window,
            seed=iteration.manifest.run_id,
            alpha=self._alpha,
            stored={n: self._stored_scores(case) for n, case in cases if self._stored.get(case.id)},
            outdated={n for n, case in cases if case.id in steering.outdated},
            admit=PairLog(iteration, [case.id for _, case in cases]).admit,
            triggers={n for n, case in cases if case.checks.should_trigger is not None and self._edit.can_spare(case)},
            stops=self._lost.stops,
        )

    def _stored_scores(self, case: Case) -> list[StoredScore]:
        def spared(read: list[str] | None) -> bool | None:
            row = Row(case_id=case.id, configuration=WITH_SKILL, status="PASS", skill_files_read=read)
            return self._edit.spared(case, row)

        return [StoredScore(each.score, spared(each.skill_files_read)) for each in self._stored[case.id]]

    def next(self) -> Trial | None:
        while scheduled := self._scheduler.next():
            arm = self._arms[scheduled.side]
            case = with_name(self.suite.cases[scheduled.case], self._arms["new"].skill_name, arm.skill_name)
            trial = Trial(case, arm, repeat=scheduled.n, observe_reads=self._edit.can_spare(case))
            if not self._lost.was_lost(scheduled):
                self._scheduled[trial.key] = scheduled
                return trial
            if trial.place in self._missing_before:
                self._rows[scheduled] = self._missing_before[trial.place]
            self._hear(scheduled, None)
        return None

    def finished(self, trial: Trial, row: Row) -> None:
        if row.error_cause != "interrupted":
            self._rows[scheduled := self._scheduled.pop(trial.key)] = row
            self._hear(scheduled, score(row), self._edit.spared(trial.case, row))

    def _hear(self, scheduled: ScheduledTrial, earned: Score, spared: bool | None = None) -> None:
        self._scheduler.finished(scheduled, earned, spared)
        self._lost.save(self._scheduler)

    def verdict(self) -> Verdict:
        stored = {case: [each.passed for each in trials] for case, trials in self._stored.items()}
        verdict = words.conclude(self._scheduler, [case.id for case in self.suite.cases], self._rows, stored)
        notes = [*verdict.notes, *self._shared_alpha(verdict), *self.what_changed()]
        return verdict.model_copy(update={"alpha": self._alpha, "notes": notes})

    def what_changed(self) -> Iterator[str]:
        new, old = self.arms
        if old.skill_name != new.skill_name:
            yield f"The Skill was named '{old.skill_name}' before."
        sides = ((old, self._earlier.skill), (new, self.suite.skill))
        yield from self._earlier.notes(changed_parts(*(_listed_beside(skill, arm) for arm, skill in sides)))
        if self._unreached:
            others = count(self._unreached, "other case")
            yield f"Only the trigger tests were run, since the change cannot reach {others}."

    def _shared_alpha(self, verdict: Verdict) -> Iterator[str]:
        if self.verdicts_in_run == 1:
            return
        yield (
            f"{self.verdicts_in_run:,} Skills were tested together. Each needed stronger proof, "
            f"so that the chance of any false alarm among them stays within {ALPHA:.0%}."
        )
        if verdict.verdict != "regressed" and self._scheduler.tests[0].worse.proven_alone:
            yield "Tested alone, this Skill would have been found to have got worse. Run it by itself to settle that."


def _listed_beside(skill: Skill | None, arm: Arm) -> dict[str, str]:
    """A fingerprint of how each sibling is listed, those that come with the Skill's plugin too."""
    if not (skill and skill.plugin) or skill.is_plugin:
        return arm.fingerprints.siblings
    members = (each for place, each in skill.plugin.skills.items() if place != skill.place)
    listed = {each.name: listing_digest(each.files, arm.engine.skill_listing) for each in members}
    return listed | arm.fingerprints.siblings


def _steering(iteration: StoredIteration, window: int) -> _Steering:
    path = iteration.folder / STORE / "steering.json"
    with suppress(SkilledError):
        return Document.from_json(path, MAX_TREE_BYTES).read(_Steering)
    old = next(arm for arm in iteration.manifest.header.arms if arm.role == "reference")
    stored = stored_trials(iteration, old)
    outdated = frozenset(case for case, trials in stored.items() if _are_outdated(trials))
    steering = _Steering(window=window, stored=stored, outdated=outdated)
    write_atomically(path, steering.model_dump_json().encode())
    return steering


def _are_outdated(trials: Sequence[PastTrial]) -> bool:
    """Whether some are old, and no recent pass shows that the model has not got worse at their case."""
    since, newest = time.time() - RECENT_SECONDS, max(trials, key=lambda trial: trial.started_at)
    return any(trial.started_at < since for trial in trials) and not (newest.started_at >= since and newest.passed)
