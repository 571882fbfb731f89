"""Which Skill takes whose prompts, counted from the trigger tests of one suite or of many."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic import Field

from skilled.contract.report import ArmRecord, Report, Row
from skilled.contract.usage import Count, Record


class SkillChoices(Record):
    """How often one agent chose one Skill. A prompt is a Skill's own if its suite says that it should fire on it."""

    skill: str
    agent: str = ""
    """In a matrix: the engine and model."""
    own_trials: Count = 0
    """The measured trials of its own prompts."""
    own_chosen: Count = 0
    own_unmeasured: Count = 0
    lost_to: dict[str, Count] = Field(default_factory=dict)
    """How often each Skill was chosen instead of it."""
    lost_to_none: Count = 0
    other_trials: Count = 0
    """The trials in which it was installed and was not wanted: other Skills' prompts, and those its suite rules out."""
    false_fires: Count = 0
    fired_on: dict[str, Count] = Field(default_factory=dict)
    """Whose prompts it fired on. Its other false fires are on prompts that its own suite rules out."""
    unclaimed: Count = 0
    """How often it was chosen for a prompt that only other Skills are said to leave alone. That may well be right."""

    @property
    def mistakes(self) -> int:
        return self.own_trials - self.own_chosen + self.false_fires


class _Trial(NamedTuple):
    """A row of a trigger test, with what its report says of it."""

    skill: str
    arm: ArmRecord
    prompt: object
    """Equal for two cases that give one agent the same words and files."""
    row: Row


def count_choices(runs: Iterable[tuple[Report, Iterable[Row]]]) -> list[SkillChoices]:
    """An entry for each Skill that the rows' trigger tests had. A trial that several suites share counts once."""
    trials = [trial for report, rows in runs for trial in _trials(report, rows)]
    tally, seen = _Tally(trials), set[str | None]()
    for trial in trials:
        if trial.row.should_trigger:
            tally.add_own(trial)
        if _is_measured(trial.row) and trial.row.sample_id not in seen:
            seen.update(filter(None, [trial.row.sample_id]))
            tally.add_for_all(trial)
    return tally.entries() if any(_is_measured(trial.row) for trial in trials) else []


def _trials(report: Report, rows: Iterable[Row]) -> Iterator[_Trial]:
    arms, cases = {arm.id: arm for arm in report.arms}, report.fingerprints.cases if report.fingerprints else {}
    for row in rows:
        if row.should_trigger is not None and (arm := arms.get(row.arm or "")):
            parts = frozenset(part for part in cases.get(row.case_id, {}).items() if part[0] != "limits")
            yield _Trial(report.skill_name, arm, (arm.agent, row.prompt, parts), row)


def _is_measured(row: Row) -> bool:
    return row.skills_chosen is not None and row.status in ("PASS", "FAIL")


class _Tally:
    """The counts so far."""

    def __init__(self, trials: Iterable[_Trial]) -> None:
        self._entries: dict[tuple[str, str], SkillChoices] = {}
        self._said: dict[tuple[object, bool | None], set[str]] = {}
        """The Skills that should, and that should not, fire on each prompt."""
        self._arms: dict[int, ArmRecord] = {}
        self._claimed = Counter[int]()
        """For each arm, its trials of prompts that are some Skill's own. They count for all of its Skills at once."""
        for trial in trials:
            self._said.setdefault((trial.prompt, trial.row.should_trigger), set()).add(trial.skill)
            self._arms[id(trial.arm)] = trial.arm
        self._installed = {key: {*arm.skill_folders, *arm.fingerprints.siblings} for key, arm in self._arms.items()}

    def add_own(self, trial: _Trial) -> None:
        entry, row = self._entry(trial.arm, trial.skill), trial.row
        if not _is_measured(row):
            entry.own_unmeasured += 1
            return
        entry.own_trials += 1
        if row.skill_activation != "not_used":
            entry.own_chosen += 1
        elif row.skills_chosen:
            _add(entry.lost_to, row.skills_chosen)
        else:
            entry.lost_to_none += 1

    def add_for_all(self, trial: _Trial) -> None:
        owners, ruled_out = (self._said.get((trial.prompt, wanted), set()) for wanted in (True, False))
        installed, chosen = self._installed[id(trial.arm)], set(trial.row.skills_chosen or ())
        self._claimed[id(trial.arm)] += bool(owners)
        for skill in (owners or ruled_out) & installed:
            self._entry(trial.arm, skill).other_trials += -1 if owners else 1
        for skill in chosen - owners:
            entry = self._entry(trial.arm, skill)
            if owners or skill in ruled_out:
                entry.false_fires += 1
                entry.other_trials += skill not in installed  # Such as one among the case's own files.
                _add(entry.fired_on, sorted(owners))
            else:
                entry.unclaimed += 1

    def entries(self) -> list[SkillChoices]:
        """Those with the most mistakes first."""
        for key, arm in self._arms.items():
            for skill in self._installed[key]:
                self._entry(arm, skill).other_trials += self._claimed[key]
        return sorted(self._entries.values(), key=lambda each: (-each.mistakes, each.skill.casefold(), each.agent))

    def _entry(self, arm: ArmRecord, skill: str) -> SkillChoices:
        if (key := (arm.agent, skill)) not in self._entries:
            self._entries[key] = SkillChoices(skill=skill, agent=arm.agent)
        return self._entries[key]


def _add(counts: dict[str, int], names: Iterable[str]) -> None:
    for name in names:
        counts[name] = counts.get(name, 0) + 1
