"""The parts of a view. Every string may hold a user's or an agent's text, and none holds markup."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skilled.contract.report import Row
from skilled.contract.statistics import Estimate
from skilled_plugins.headlines import Tone
from skilled_plugins.view_model.culprits import CulpritView
from skilled_plugins.wording import TRIGGER_TEST, Reason, percent, points, reasons, skipped_assertions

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
"""What can be said of a case, in the order that cases are listed. They are keys too, here and in the page."""
MEANINGS = {
    "regressed": "got worse, and its own trials prove it",
    "suspect": "looks clearly worse, but its own trials do not prove it",
    "improved": "got better, and its own trials prove it",
    "error": "the agent crashed, or ran out of time or turns, which counts as a failure",
    "flaky": "passed in some trials and failed in others",
    "missing": "a trial neither passed nor failed, through no fault of the Skill",
}
"""The labels that do not explain themselves."""


class Bar(NamedTuple):
    """A rate or, if `signed`, a difference of rates."""

    label: str
    estimate: Estimate
    signed: bool = False
    is_reference: bool = False
    """It is what the others are measured against."""
    shown_as: str = ""
    """The value as a table gives it, where that is the difference of two rounded rates."""

    @property
    def value(self) -> str:
        value = self.estimate.value
        return self.shown_as or (f"{points(value)} points" if self.signed else percent(value))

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
    detail: str = ""
    """Its counts, or how it moved."""
    brief: str = ""
    """What to say after its id where it is only listed."""
    is_planned_trigger_test: bool = False
    """For a case that has no trial to say so."""

    @property
    def is_trigger_test(self) -> bool:
        rows = (row for side in self.sides for row in side if row)
        return self.is_planned_trigger_test or any(row.should_trigger is not None for row in rows)

    @property
    def note(self) -> str:
        return ", ".join(filter(None, [TRIGGER_TEST * self.is_trigger_test, self.detail]))

    @property
    def has_failure(self) -> bool:
        """Whether any trial with the Skill as it is now failed."""
        return any(not (row.status == "PASS" or row.is_missing or row.is_baseline) for row in self.subject)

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
        return list(
            dict.fromkeys(item.expected or item.text for row in self.subject for item in skipped_assertions(row))
        )


@dataclass
class ReportView:
    """All that a report says, in the order that a reader asks: what is the answer, what failed, and why.

    Only `methods`, `bars` and `intervals` speak of statistics, and a format shows those on request.
    """

    name: str
    tone: Tone
    headline: str
    sides: Sequence[str]
    cases: list[CaseView]
    summary: str = ""
    alerts: list[str] = field(default_factory=list)
    """What a reader must know before trusting the headline."""
    culprits: list[CulpritView] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    measures: Table = field(default_factory=list)
    arms: Table = field(default_factory=list)
    """For a matrix: a line for each arm or agent."""
    caption: str = ""
    """What the figures in `measures` or `arms` are of."""
    leading_sections: dict[str, list[str]] = field(default_factory=dict)
    """Lists that come before the cases, by title. A title is never a user's text."""
    tables: dict[str, Table] = field(default_factory=dict)
    """Tables that come after the cases, by title."""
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
        """The bars as a table."""
        lines = [(bar.label, bar.value, bar.interval) for bar in self.bars]
        return [("", "Measured", "On new tasks (95% interval)"), *lines] if lines else []

    @property
    def legend(self) -> dict[str, str]:
        """The meaning of each label in use that needs one."""
        return {case.label: MEANINGS[case.label] for case in self.cases if case.label in MEANINGS}

    @property
    def most_trials(self) -> int:
        """On one side of one case."""
        return max((len(side) for case in self.cases for side in case.sides), default=0)

    @property
    def filters(self) -> Counter[str]:
        return Counter(name for case in self.cases for name in self.filters_of(case))

    def filters_of(self, case: CaseView) -> list[str]:
        """`failed` finds every case with a failure, whatever its label."""
        names = [*["failed"] * case.has_failure, case.label, *[f"{TRIGGER_TEST}s"] * case.is_trigger_test]
        return list(dict.fromkeys(names))


def bars(*candidates: tuple[str, Estimate | None]) -> list[Bar]:
    return [Bar(label, estimate, is_reference=label == WITHOUT) for label, estimate in candidates if estimate]


def _grouped(found: Iterable[Reason]) -> dict[str, list[Reason]]:
    groups: dict[str, list[Reason]] = {}
    for reason in found:
        groups.setdefault(reason.what, []).append(reason)
    return groups


def _circumstances(row: Row) -> Iterable[Reason]:
    """Not failures in themselves, but often their cause."""
    if row.denied_tools:
        yield Reason("tool calls were denied", ", ".join(dict.fromkeys(row.denied_tools)))
    if row.refused_hosts:
        yield Reason("the network policy refused hosts", ", ".join(row.refused_hosts))
    if row.skill_activation == "failed":
        yield Reason("the Skill failed to load")
    elif row.skill_activation == "not_used" and row.should_trigger is None and not (row.is_baseline or row.is_missing):
        yield Reason("the Skill did not activate")
