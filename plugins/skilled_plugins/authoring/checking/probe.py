"""A piece of work on which a case's checks are tried, and the grades that it gets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skilled.contract.evidence import Evidence
from skilled.contract.report import Assertion, Grading, JudgeResult, Row
from skilled.contract.scoring import score_panel
from skilled.contract.usage import Usage
from skilled.plugin import Arm, Case, Grader
from skilled_plugins.authoring.checking.report import WorkKind
from skilled_plugins.labels import TrialCheck, Truth

ASKS_FOR_PROOF = 5
"""A judge that is right half of the time is wrong five times in a row with a chance of 3%."""


class FreeGrade(NamedTuple):
    """What the checks that call no model say of a piece of work."""

    verdict: Truth | None
    reasons: Sequence[str] = ()
    """Why it failed, or why there is no verdict."""
    checks: Sequence[TrialCheck] = ()
    """Those behind a failed gate too, where they could lead to a finding."""
    left_out: Sequence[str] = ()
    """The checks that had no part in it, as notes for the user."""


class JudgeAnswer(NamedTuple):
    """A judge's grading of a piece of work, and what it cost when it was made."""

    grading: Grading
    usage: Usage | None = None

    @property
    def passed(self) -> bool:
        return self.grading.status == "PASS"


@dataclass(eq=False)
class JudgeOpinion:
    """What one agent judge says of a piece of work."""

    judge: Grader
    side: int
    """0 for the suite's own judges, and from 1 for their rivals."""
    answers: dict[int, JudgeAnswer] = field(default_factory=dict)
    """By the number of the asking, from 0."""
    missing: str | None = None
    """Why an answer could not be had."""

    @property
    def judge_name(self) -> str:
        engine = self.judge.agent
        assert engine
        return f"{engine.name} {engine.model.name}" if engine.model.name else engine.name


@dataclass(eq=False)
class Probe:
    """Work that no agent is called for: a sample, a made-up answer, or a stored trial, whole or damaged."""

    case: Case
    kind: WorkKind
    name: str
    evidence: Evidence
    arm: Arm
    knows_tools: bool = True
    """False if it does not say which tools were called."""
    stored_row: Row | None = None
    is_rough: bool = False
    """In a dry run: it lacks what only a sandbox could make, so it is counted and not graded."""
    free: FreeGrade = FreeGrade(None)  # noqa: RUF009
    is_unsteady: bool = False
    """A script gave it two different verdicts."""
    opinions: list[JudgeOpinion] = field(default_factory=list)

    @property
    def wanted(self) -> Truth:
        """The verdict that raises no doubt."""
        return "pass" if self.kind in ("good", "stored") else "fail"

    @property
    def own_opinions(self) -> list[JudgeOpinion]:
        return [each for each in self.opinions if not each.side]

    @property
    def is_for_judges(self) -> bool:
        """Whether the case's verdict on it is up to an agent judge."""
        return self.free.verdict == "pass" and any(judge.agent for judge in self.case.checks.judges)

    @property
    def verdicts(self) -> list[Truth]:
        """That of the checks which were tried, once for each time that the judges answered."""
        return list(self._judged() if self.is_for_judges else filter(None, [self.free.verdict]))

    @property
    def outcomes(self) -> list[Truth]:
        """Those of `verdicts` that are the whole case's: a check that was left out could undo a pass."""
        return [each for each in self.verdicts if each == "fail" or not self.free.left_out]

    @property
    def outcome(self) -> Truth | None:
        return next(iter(self.outcomes), None)

    @property
    def is_always_wrong(self) -> bool:
        return bool(self.outcomes) and self.wanted not in self.outcomes

    @property
    def is_surely_wrong(self) -> bool:
        """Whether chance is ruled out as well."""
        return self.is_always_wrong and (not self.is_for_judges or len(self.outcomes) >= ASKS_FOR_PROOF)

    def criteria(self) -> Iterator[Assertion]:
        """What the suite's own judges said of each criterion, when they were first asked."""
        answers = (each.answers[0] for each in self.own_opinions if 0 in each.answers)
        return (criterion for answer in answers for criterion in answer.grading.assertion_results)

    def _judged(self) -> Iterator[Truth]:
        opinions = self.own_opinions
        for number in sorted(opinions[0].answers) if opinions else ():
            if all(number in each.answers for each in opinions):
                gradings = (each.answers[number].grading for each in opinions)
                members = [JudgeResult(status=each.status or "ERROR", result=each) for each in gradings]
                yield "pass" if score_panel("", members).status == "PASS" else "fail"
