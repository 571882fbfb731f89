"""verdict.json: the answer of `run --against`."""

from typing import Literal

from pydantic import Field

from skilled.contract.statistics import Estimate
from skilled.contract.usage import Count, Record

Answer = Literal["regressed", "improved", "no_change_found", "incomplete"]
IncompleteReason = Literal[
    "stopped_early",
    "missing_trials",
    "not_offered",
    "nothing_passed",
    "never_loaded",
    "nothing_shared",
    "too_few_trials",
    "unproven_drop",
    "not_compared",
]
"""Why there is no answer. More trials of the same run can cure only the first two."""
BisectionState = Literal["finished", "stopped_early", "missing_trials"]


class CaseVerdict(Record):
    """One case's raw counts on both sides. Trials were chosen adaptively, so they are no estimates of its rates."""

    case_id: str
    old_passes: Count
    old_trials: Count
    new_passes: Count
    new_trials: Count
    missing: Count = 0
    stored_passes: Count = 0
    stored_trials: Count = 0
    """Trials of the old Skill from earlier runs. They helped to choose trials, and are in no other count."""
    spared: bool = False
    """None of its trials read anything that changed."""
    old_score: float | None = None
    """The mean assertion credit, if the case has a judge."""
    new_score: float | None = None
    suspect: bool
    """The case seems to have got worse. A confirmed case is a suspect too."""
    confirmed: bool
    """The case's own pairs prove that it got worse, allowing for the number of cases."""
    improved: bool = False
    """The case seems to have got better."""
    improvement_confirmed: bool = False
    """The case's own pairs prove that it got better, allowing for the number of cases."""

    @property
    def passed_before(self) -> bool:
        """Whether the old Skill passed it. Without a fresh trial of that, a spared or a stored one can show it."""
        return bool(self.old_passes if self.old_trials else self.stored_passes or (self.spared and self.new_passes))

    @property
    def could_fall(self) -> bool:
        """Whether it had a pass or some credit to lose. Without a fresh old trial, the new ones speak for it."""
        if self.old_trials:
            return bool(self.old_passes or self.old_score)
        return bool(self.stored_passes or self.new_passes or self.new_score)


class Culprit(Record):
    """An edit that caused a regression, or seems to have."""

    file: str
    """Its path from the Skill's folder. That of a shared file or of another Skill starts with `../`."""
    diff: str
    """From the Skill without this edit to the Skill as it is. Lines that start with `#` tell what a patch cannot."""
    confirmed: bool
    """Trials that had no say in the choice of this edit prove that undoing it helps the first of `cases`."""
    line: Count | None = None
    end_line: Count | None = None
    """Where it is in the file now, if that has lines. Lines that were removed are marked by the next."""
    other_files: list[str] = Field(default_factory=list)
    """The other files that it changes, as a move does."""
    cases: list[str] = Field(default_factory=list)
    """The case on which it was traced, and then the others that it seems to explain."""
    partner: str | None = None
    """The `place` of a second culprit for the same cases. Both have to be undone, unless `only_together`."""
    only_together: bool = False
    undone_passes: Count = 0
    undone_trials: Count = 0
    kept_passes: Count = 0
    kept_trials: Count = 0
    """The trials that tested it, with it undone and kept. One passes if it does as the old version did."""
    summary: str = ""
    """What the trials showed, in plain words."""

    @property
    def place(self) -> str:
        """Its file and lines, in words."""
        lines = f" lines {self.line}-{self.end_line}" if self.line != self.end_line else f" line {self.line}"
        others = len(self.other_files)
        return self.file + lines * bool(self.line) + f" (with {others:,} more file{'s' * (others > 1)})" * bool(others)


class Bisection(Record):
    """How the search for the cause of a regression went. Its trials are in no other figure of the verdict."""

    state: BisectionState
    parts: Count
    """How many parts of the change can reach the cases that fell."""
    trials: Count
    unexplained: list[str] = Field(default_factory=list)
    """The cases that seem to have got worse, and for which no culprit is confirmed."""
    summary: str
    """The answer in plain words."""


class Verdict(Record):
    """Whether a change to the Skill made it worse, and what showed that."""

    verdict: Answer
    incomplete_reason: IncompleteReason | None = None
    alpha: float
    trials: Count
    stored_trials: Count = 0
    """The trials of earlier runs that helped to choose these."""
    summary: str
    """The answer in plain words."""
    notes: list[str] = Field(default_factory=list)
    models_differ: bool = False
    """The two sides ran on different models. The first note names them."""
    difference: Estimate | None = None
    """The pass rate now less before, from each case's first trial on each side. None unless every case had both."""
    cases: list[CaseVerdict]
    bisection: Bisection | None = None
    """With `--bisect`, after a regression."""
    culprits: list[Culprit] = Field(default_factory=list)

    @property
    def can_resume(self) -> bool:
        """Whether resuming the run could give it an answer, or go on with the search for a cause."""
        if self.bisection:
            return self.bisection.state != "finished"
        return self.verdict == "incomplete" and self.incomplete_reason in (None, "stopped_early", "missing_trials")
