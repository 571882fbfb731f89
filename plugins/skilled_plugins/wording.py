"""Numbers, trials and reasons in words, for every kind of plugin that talks to people."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skilled.contract.report import Assertion, Grading, Row
from skilled.contract.scoring import by_judge
from skilled.contract.text_checks import abridged
from skilled.contract.usage import Usage, total

UNKNOWN, NO_CHANGE, TRIGGER_TEST = "unknown", "none seen", "trigger test"
ACTIVATIONS = {
    "loaded": "activated",
    "failed": "failed to load",
    "not_used": "not activated",
    "unknown": "activation unknown",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *first, last = [*items] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def percent(share: float) -> str:
    """A share in whole percent. Only all and none read as 100% and 0%."""
    return f"{_whole_percent(share)}%"


def _whole_percent(share: float) -> int:
    # A mean must read the same in whatever order it was added up. Halves go up, so 7 of 8 less 1 of 8 is 75 points.
    whole = math.floor(round(share * 100, 6) + 0.5)
    return min(max(whole, 1), 99) if 0 < share < 1 else whole


def points(difference: float) -> str:
    """A difference of rates, signed. Only no difference reads as 0, so that no interval falsely seems to reach it."""
    size = max(math.floor(round(abs(difference) * 100, 6) + 0.5), 1)
    return f"{math.copysign(size, difference):+.0f}" if round(difference, 9) else "0"


def rate_change(first: float, second: float) -> str:
    """One rate less another, from their rounded figures, so that the three add up as they are shown."""
    if whole := _whole_percent(first) - _whole_percent(second):
        return f"{whole:+} point{'s' * (abs(whole) > 1)}"
    return "under 1 point" if round(first - second, 9) else NO_CHANGE


def chance(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def money(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit and len(text) <= limit * 20 else line[: limit - 1] + "…"


def excerpt(text: str, limit: int) -> str:
    """The start and the end of a long text."""
    return abridged(text.replace("\r\n", "\n"), limit, slack=40)


def table_as_lines(table: Sequence[Sequence[str]]) -> list[str]:
    """For a format that has only plain lines. The first row is the heading."""
    return [
        f"{name}: "
        + ", ".join(
            f"{title[0].lower()}{title[1:]} {cell}" for title, cell in zip(table[0][1:], cells, strict=True) if cell
        )
        for name, *cells in table[1:]
    ]


class Reason(NamedTuple):
    """One thing that went wrong in a trial, and what showed it. For a check: what was expected, and what was found."""

    what: str
    evidence: str = ""

    def __str__(self) -> str:
        return f"{self.what} — {self.evidence}" if self.evidence else self.what


def reasons(row: Row) -> list[Reason]:
    """Why a trial did not pass. Skipped assertions were never checked, so they are not reasons."""
    return [] if row.status == "PASS" else list(_reasons(row)) or [Reason("no reason was recorded")]


def _reasons(row: Row) -> Iterator[Reason]:
    grading = row.grading or Grading()
    if error := row.error or grading.error_reason:
        kind = f"{row.error_kind} error" if row.error_kind else "error"
        yield Reason("not measured" if row.error_cause == "not_offered" else kind, error)
    if gates := row.gates:
        yield from (_unmet(each.expected or gates.expectation(each.rule), each.detail) for each in gates.failures)
    # A judge that passed by its threshold did not fail the trial, whatever it found.
    failed = [(judge, each) for judge, each in by_judge(row) if not (judge and each.status == "PASS")]
    for judge, each in failed or [("", grading)]:
        whose = f" (judge {judge})" if judge else ""
        unmet = [item for item in each.assertion_results if not item.passed and not item.skipped]
        yield from (_unmet((item.expected or item.text) + whose, telling_evidence(item)) for item in unmet)
        if each.fail_reason and not unmet:
            yield Reason(each.fail_reason + whose)
    if row.status == "SKIP" and grading.skip_reason:
        yield Reason("skipped", grading.skip_reason)


def _unmet(expected: str, found: str) -> Reason:
    """Alone, a statement of what was expected would read as true."""
    return Reason(f"expected: {expected}", f"found: {found}") if found else Reason(f"not met: {expected}")


def not_offered(rows: Iterable[Row]) -> Iterator[str]:
    """A sentence for each cause that kept the Skill from the model."""
    causes = Counter(row.error or "" for row in rows if row.is_missing and row.error_cause == "not_offered")
    for cause, trials in causes.items():
        yield f"{count(trials, 'trial')} went unmeasured, because {one_line(cause, 600).rstrip('.')}."


def telling_evidence(item: Assertion) -> str:
    """What an assertion found. Nothing if that only repeats the text, or only confirms a pass."""
    return "" if (item.self_evident and item.passed) or item.evidence == item.text else item.evidence or ""


def skipped_assertions(row: Row) -> list[Assertion]:
    return [item for _, grading in by_judge(row) for item in grading.assertion_results if item.skipped]


def trigger_tests(rows: Iterable[Row]) -> set[str]:
    """The ids of the cases that only test whether the Skill activates."""
    return {row.case_id for row in rows if row.should_trigger is not None}


def by_kind(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The trials under what their cases are called. Where there are trigger tests, the others are tasks."""
    triggers = trigger_tests(rows)
    kinds: dict[str, list[Row]] = {"task" if triggers else "case": [], TRIGGER_TEST: []}
    for row in rows:
        kinds[TRIGGER_TEST if row.case_id in triggers else "task" if triggers else "case"].append(row)
    return {noun: some for noun, some in kinds.items() if some}


def trial_facts(row: Row) -> dict[str, str]:
    least = "at least " if row.usage_status == "partial" else ""
    judge = row.judge_usage
    facts = {
        "Time": duration(row.duration_ms / 1000),
        "Tokens": f"{least}{row.input_tokens:,} in, {row.output_tokens:,} out" if row.usage_known else UNKNOWN,
        "Cached": f"{row.cache_read_tokens:,} read, {row.cache_write_tokens:,} written"
        if row.cache_read_tokens or row.cache_write_tokens
        else "",
        "Cost": UNKNOWN if row.cost_usd is None else money(row.cost_usd),
        "Judge's cost": judge and (UNKNOWN if judge.cost_usd is None else money(judge.cost_usd)),
        "Skill": not row.is_baseline and ACTIVATIONS[row.skill_activation or "unknown"],
        "Reused from": row.reused_from,
    }
    return {name: value for name, value in facts.items() if isinstance(value, str) and value}


@dataclass
class Spending:
    """What a run paid for the calls of agents, judges and simulated users, in words."""

    usage: Usage | None = None
    """None until there has been a call."""

    def add(self, row: Row) -> None:
        self.usage = total([self.usage, row.paid_usage])

    @property
    def calls(self) -> bool:
        return self.usage is not None

    @property
    def cached_tokens(self) -> int:
        return self.usage.cached_tokens if self.usage else 0

    @property
    def tokens_text(self) -> str:
        usage = self.usage or Usage(status="reported")
        return {"unavailable": UNKNOWN, "partial": f"at least {usage.tokens:,}"}.get(usage.status, f"{usage.tokens:,}")

    @property
    def cost_text(self) -> str:
        usage = self.usage or Usage(cost_usd=0.0)
        return UNKNOWN if usage.known_usd is None else "at least " * (usage.cost_usd is None) + money(usage.known_usd)


def estimate(earlier_trials: int, seconds: float | None, cost_usd: float | None) -> str:
    if seconds is None:
        return "No estimate: there is no earlier run with this engine and model in that folder."
    price = "cost unknown" if cost_usd is None else f"about ${max(cost_usd, 0.01 * (cost_usd > 0)):.2f}"
    time = f"{seconds / 60:.0f} min" if seconds > 120 else f"{seconds:.1f} s"
    return f"Estimate from {earlier_trials} earlier trials: about {time}, {price}."
