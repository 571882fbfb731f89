"""The parts of a view. Every string may hold a user's or an agent's text, and none holds markup."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from skilled.contract.coverage import never_ran
from skilled.contract.report import Row
from skilled.contract.statistics import Estimate
from skilled.plugin import Results
from skilled_plugins.verdict_wording import points
from skilled_plugins.wording import Reason, percent, reasons, skipped_assertions

Tone = Literal["bad", "warn", "good", "plain"]
Table = list[tuple[str, ...]]
"""The first row is the heading."""

WITH, WITHOUT, BEFORE, AFTER = "With the Skill", "Without", "Before", "After"

NOT_RUN, STILL_PASSING = "not run", "still passing"
LABELS: dict[str, Tone] = {
    "regressed": "bad",
    "failed": "bad",
    "error": "bad",
    "suspect": "warn",
    "did worse": "warn",
    "flaky": "warn",
    "missing": "warn",
    "still failing": "warn",
    "improved": "good",
    "did better": "plain",
    "added": "plain",
    "removed": "plain",
    NOT_RUN: "plain",
    STILL_PASSING: "plain",
    "passed": "good",
}
"""What can be said of a case, in the order that cases are listed. They are keys too, here and in page.js."""


class Bar(NamedTuple):
    """A rate or, if `signed`, a difference of rates."""

    label: str
    estimate: Estimate
    signed: bool = False
    is_reference: bool = False
    """It is what the others are measured against."""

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
class CaseView:
    """A case, with its label and its trials."""

    id: str
    label: str
    sides: Sequence[Sequence[Row | None]]
    """Its trials, for each of the view's sides. None holds the place of an iteration that lacks one."""
    subject: Sequence[Row]
    """The trials that the label is about."""
    note: str = ""
    brief: str = ""
    """What to say after its id where it is only listed."""

    @property
    def tone(self) -> Tone:
        return LABELS[self.label]

    @property
    def is_news(self) -> bool:
        return self.label not in ("passed", STILL_PASSING, NOT_RUN)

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
    def speaker(self) -> str:
        """Who gave `wrong_response`."""
        return "The agent"

    @property
    def skipped(self) -> list[str]:
        return list(dict.fromkeys(item.text for row in self.subject for item in skipped_assertions(row)))


@dataclass
class ReportView:
    """All that a report says, in the order that a reader asks: did it get better, what failed, and why."""

    name: str
    tone: Tone
    headline: str
    sides: Sequence[str]
    cases: list[CaseView]
    summary: str = ""
    alerts: list[str] = field(default_factory=list)
    """What a reader must know before trusting the headline."""
    findings: list[str] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    measures: Table = field(default_factory=list)
    arms: Table = field(default_factory=list)
    """For a matrix: a line for each arm or agent."""
    caption: str = ""
    """What the figures in `arms` are of."""
    leading_sections: dict[str, list[str]] = field(default_factory=dict)
    """Lists that come before the cases, by title. A title is never a user's text."""
    sections: dict[str, list[str]] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        order = {label: place for place, label in enumerate(LABELS)}
        self.cases.sort(key=lambda case: order[case.label])
        self.leading_sections, self.sections = (
            {title: lines for title, lines in each.items() if lines} for each in (self.leading_sections, self.sections)
        )

    @property
    def intervals(self) -> Table:
        """The bars as a table, unless `arms` has their figures."""
        lines = [] if self.arms else [(bar.label, bar.value, bar.interval) for bar in self.bars]
        return [("", "Measured", "On new tasks (95% interval)"), *lines] if lines else []

    @property
    def has_lift(self) -> bool:
        """Whether it is of one agent and its baseline. The first finding is then the verdict on the lift."""
        return list(self.sides) == [WITH, WITHOUT]

    @property
    def filters(self) -> Counter[str]:
        return Counter(name for case in self.cases for name in self.filters_of(case))

    def filters_of(self, case: CaseView) -> list[str]:
        """In a run, `failed` finds every case that the headline counts a failure of."""
        is_failure = list(self.sides) != [BEFORE, AFTER] and case.label in ("error", "flaky")
        return ["failed", case.label] if is_failure else [case.label]


def trigger_mark(rows: Iterable[Row]) -> str:
    return "trigger test" if any(row.should_trigger is not None for row in rows) else ""


def one_sided_labels(before: Results, after: Results) -> Callable[[str, str], str]:
    """Labels a case that seems `added` or `removed`. It is neither if the other run stopped before it."""
    unrun = {
        change: {row.case_id for row in never_ran(side.reports)}
        for change, side in (("added", before), ("removed", after))
    }
    return lambda case_id, change: NOT_RUN if case_id in unrun[change] else change


def bars(*candidates: tuple[str, Estimate | None], signed: bool = False) -> list[Bar]:
    return [Bar(label, estimate, signed, label == WITHOUT) for label, estimate in candidates if estimate]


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
