"""The parts of a story. Every string may hold a user's or an agent's text, and none holds markup."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from skilled.contract.report import Row
from skilled.contract.statistics import Estimate
from skilled_plugins.wording import Reason, percent, reasons, skipped_assertions

Tone = Literal["bad", "warn", "good", "plain"]
Table = list[tuple[str, ...]]
"""The first row is the heading."""

WITH, WITHOUT, BEFORE, AFTER = "With the Skill", "Without", "Before", "After"

LABELS: dict[str, Tone] = {
    "regressed": "bad",
    "failed": "bad",
    "error": "bad",
    "suspect": "warn",
    "flaky": "warn",
    "missing": "warn",
    "improved": "good",
    "changed": "plain",
    "added": "plain",
    "removed": "plain",
    "unchanged": "plain",
    "passed": "good",
}
"""What can be said of a case, in the order that cases are listed."""


class Bar(NamedTuple):
    """A rate or, if `signed`, a difference of rates."""

    label: str
    estimate: Estimate
    signed: bool = False

    @property
    def is_reference(self) -> bool:
        return self.label in (WITHOUT, BEFORE)

    @property
    def value(self) -> str:
        return f"{points(self.estimate.value)} points" if self.signed else percent(self.estimate.value)

    @property
    def interval(self) -> str:
        show = points if self.signed else percent
        return f"{show(self.estimate.low)} to {show(self.estimate.high)}"

    @property
    def places(self) -> list[float]:
        """How far along its axis the low end, the value and the high end lie, in percent."""
        ends = self.estimate.low, self.estimate.value, self.estimate.high
        return [round(50 + 50 * end if self.signed else 100 * end, 1) for end in ends]


@dataclass(frozen=True)
class CaseStory:
    id: str
    label: str
    sides: Sequence[Sequence[Row | None]]
    """Its trials, for each of the story's sides. None holds the place of an iteration that lacks one."""
    subject: Sequence[Row]
    """The trials that the label is about."""
    note: str = ""

    @property
    def tone(self) -> Tone:
        return LABELS[self.label]

    @property
    def is_news(self) -> bool:
        return self.label not in ("passed", "unchanged")

    @property
    def title(self) -> str:
        return next((row.title for side in self.sides for row in side if row and row.title != self.id), "")

    @property
    def why(self) -> list[Reason]:
        """Each reason once, with its first evidence, and the commonest first."""
        first: dict[str, list[Reason]] = {}
        times: Counter[str] = Counter()
        for row in self.subject:
            found = [*reasons(row), *_circumstances(row)] if row.status != "PASS" else []
            for what in dict.fromkeys(reason.what for reason in found):
                times[what] += 1
            first |= _grouped(reason for reason in found if reason.what not in first)
        trials = len(self.subject)
        return [
            reason._replace(what=f"{what} ({number} of {trials} trials)") if trials > 1 else reason
            for what, number in times.most_common()
            for reason in first[what]
        ]

    @property
    def wrong_response(self) -> str:
        """What the agent said in the first trial that did not pass."""
        return next((row.response.strip() for row in self.subject if row.status != "PASS"), "")

    @property
    def skipped(self) -> list[str]:
        return list(dict.fromkeys(item.text for row in self.subject for item in skipped_assertions(row)))


@dataclass
class Story:
    """In the order that a reader asks: did it get better, what failed, and why."""

    name: str
    tone: Tone
    headline: str
    sides: Sequence[str]
    cases: list[CaseStory]
    summary: str = ""
    alerts: list[str] = field(default_factory=list)
    """What a reader must know before trusting the headline."""
    findings: list[str] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    measures: Table = field(default_factory=list)
    sections: dict[str, list[str]] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        order = {label: place for place, label in enumerate(LABELS)}
        self.cases.sort(key=lambda case: order[case.label])
        self.sections = {title: lines for title, lines in self.sections.items() if lines}

    @property
    def intervals(self) -> Table:
        return [("", "Measured", "95% interval"), *((bar.label, bar.value, bar.interval) for bar in self.bars)]

    @property
    def has_lift(self) -> bool:
        """If so, the first finding is the verdict on it."""
        return WITHOUT in self.sides

    @property
    def labels(self) -> Counter[str]:
        return Counter(case.label for case in self.cases)


def points(difference: float) -> str:
    return f"{rounded:+}" if (rounded := round(difference * 100)) else "0"


def chance(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def bars(*candidates: tuple[str, Estimate | None], signed: bool = False) -> list[Bar]:
    return [Bar(label, estimate, signed) for label, estimate in candidates if estimate]


def _grouped(found: Iterable[Reason]) -> dict[str, list[Reason]]:
    groups: dict[str, list[Reason]] = {}
    for reason in found:
        groups.setdefault(reason.what, []).append(reason)
    return groups


def _circumstances(row: Row) -> Iterable[Reason]:
    """Not failures in themselves, but often their cause."""
    if row.denied_tools:
        yield Reason("tool calls were denied", ", ".join(dict.fromkeys(row.denied_tools)))
    if row.skill_activation == "failed":
        yield Reason("the Skill failed to load")
    elif row.skill_activation == "not_used" and row.should_trigger is None and not (row.is_baseline or row.is_missing):
        yield Reason("the Skill did not activate")
