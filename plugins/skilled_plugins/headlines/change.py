"""Did it break?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilled.contract.comparison import CaseChange, Comparison
from skilled.contract.fingerprints import first_few
from skilled.contract.report import WITHOUT_SKILL, Row
from skilled.contract.verdict import Answer, CaseVerdict
from skilled.plugin import Results
from skilled_plugins import verdict_wording
from skilled_plugins.headlines import Headline, Tone, scope_notice
from skilled_plugins.wording import TRIGGER_TEST, count, listed, trigger_tests

TONES: dict[Answer, Tone] = {"regressed": "bad", "improved": "good", "no_change_found": "plain", "incomplete": "warn"}
GRAVEST_TONE_FIRST: list[Tone] = ["bad", "warn", "good", "plain"]
OPENINGS: dict[Answer, str] = {
    "regressed": "Regressed",
    "incomplete": "Incomplete",
    "improved": "Did better",
    "no_change_found": "No regression seen",
}
SAME_INPUTS = "those trials had the same inputs, so the cause is the agent or its model, not the Skill"
POSSIBLE, CANNOT_TELL = "Possible regression", "one trial a side cannot tell a break from luck"


class PairedRows(NamedTuple):
    """A case in one configuration, in two single runs. A side that lacks it has None."""

    change: CaseChange
    old: Row | None
    new: Row | None

    @property
    def is_measured(self) -> bool:
        return bool(self.old and self.new and not (self.old.is_missing or self.new.is_missing))


def comparison_headline(comparison: Comparison, before: Results, after: Results) -> Headline:
    """The answer of `compare`."""
    if comparison.agents:
        answer = _of_agents(comparison, _doubt(before, after))
    elif repeats := comparison.repeats:
        cases, triggers = [*map(verdict_wording.as_verdict, repeats.cases)], trigger_tests([*before.rows, *after.rows])
        answer = verdict_wording.headline(repeats.verdict, repeats.incomplete_reason, cases, triggers)
    else:
        answer = _of_single_runs(comparison, before, after)
    runs = {"The earlier run": before.reports, "The later run": after.reports}
    if before.report.filtered_out == after.report.filtered_out and len({*map(scope_notice, runs.values())}) == 1:
        runs = {"Each run": after.reports}
    scope = " ".join(filter(None, (scope_notice(reports, name) for name, reports in runs.items())))
    answer = verdict_wording.with_doubts(answer, comparison.models_differ, comparison.checks_differ)
    if comparison.verdict in ("regressed", "improved") and _only_the_agent_moved(comparison):
        answer = f"{answer.removesuffix('.')}; {SAME_INPUTS}."
    return Headline(_tone(comparison), answer, scope)


def tone_of(answer: Answer, cases: Sequence[CaseVerdict]) -> Tone:
    only_scores_rose = answer == "improved" and not any(case.new_passes for case in cases)
    has_suspect = answer != "regressed" and any(case.suspect for case in cases)
    return "warn" if only_scores_rose or has_suspect else TONES[answer]


def paired_rows(comparison: Comparison, before: Results, after: Results) -> Iterator[PairedRows]:
    """The cases of a comparison of single runs, with their trials."""
    old, new = ({(row.case_id, row.configuration): row for row in side.report.case_results} for side in (before, after))
    for case in comparison.cases:
        yield PairedRows(case, *(side.get((case.case_id, case.configuration)) for side in (old, new)))


def _doubt(before: Results, after: Results) -> str:
    """What single runs leave open, and the command that settles it."""
    old, new = before.report.fingerprints, after.report.fingerprints
    cure = "two runs with `--iteration 5`" if old and new and old.skill == new.skill else "`skilled run --against OLD`"
    return f"{CANNOT_TELL}; {cure} can"


def _only_the_agent_moved(comparison: Comparison) -> bool:
    """Whether the verdict rests only on trials that had the same inputs on both sides."""
    if parts := [each.comparison for each in comparison.agents if each.comparison]:
        return all(_only_the_agent_moved(part) for part in parts if part.verdict == comparison.verdict)
    if comparison.repeats:
        return comparison.input_changes == [] and not (comparison.models_differ or comparison.checks_differ)
    worse = comparison.verdict == "regressed"
    return all(case.same_inputs for case in comparison.cases if (case.regression if worse else case.improvement))


def _tone(comparison: Comparison) -> Tone:
    if comparison.agents:
        tones = (_tone(each.comparison) for each in comparison.agents if each.comparison)
        return min(tones, key=GRAVEST_TONE_FIRST.index)
    if repeats := comparison.repeats:
        return tone_of(repeats.verdict, [*map(verdict_wording.as_verdict, repeats.cases)])
    return "plain" if comparison.verdict == "improved" else TONES[comparison.verdict]


def _of_agents(comparison: Comparison, doubt: str) -> str:
    verdicts = {each.agent: each.comparison.verdict for each in comparison.agents if each.comparison}
    decisive = [agent for agent, verdict in verdicts.items() if verdict == comparison.verdict]
    agents = f"{len(decisive)} of {count(len(verdicts), 'agent')}"
    if comparison.verdict == "regressed" and comparison.could_be_luck:
        return f"{POSSIBLE} on {agents}: {first_few(decisive)}, but {doubt}."
    return f"{OPENINGS[comparison.verdict]} on {agents}: {first_few(decisive)}."


def _of_single_runs(comparison: Comparison, before: Results, after: Results) -> str:
    """It says what was seen, and whether luck would explain it."""
    if comparison.incomplete_reason not in (None, "unproven_drop"):
        return verdict_wording.headline("incomplete", comparison.incomplete_reason, [])
    pairs = [pair for pair in paired_rows(comparison, before, after) if pair.old and pair.new]
    triggers = trigger_tests([*before.rows, *after.rows])

    def kinds(some: Sequence[PairedRows]) -> Counter[str]:
        nouns = (_noun(pair.change, triggers) for pair in some)
        return Counter(sorted(nouns, key=["case", "task", TRIGGER_TEST, "baseline trial"].index))

    def share(some: Sequence[PairedRows]) -> str:
        return listed(f"{number:,} of {count(kinds(pairs)[noun], noun)}" for noun, number in kinds(some).items())

    measured = [pair for pair in pairs if pair.is_measured]
    worse = [pair for pair in measured if pair.change.regression]
    better = [pair for pair in measured if pair.change.improvement]
    fell, rose = f"{share(worse)} did worse" if worse else "", f"{share(better)} did better" if better else ""
    moves = " and ".join(filter(None, (fell, rose)))
    if comparison.verdict in ("regressed", "improved") and not comparison.could_be_luck:
        proven = f"Regressed: {fell}" if comparison.verdict == "regressed" else f"Improved: {rose}"
        return f"{proven}, which is more than luck would explain."
    if comparison.verdict == "regressed" and worse:
        return f"{POSSIBLE}: {fell}, but {_doubt(before, after)}."
    if comparison.verdict == "regressed":
        lost = share([pair for pair in pairs if pair.change.regression])
        return f"Counted as a regression: {lost} passed before and went unmeasured now."
    if comparison.verdict == "improved":
        return f"{moves}{' and none worse' * (not worse)}, on one trial a side, which could be luck."
    if comparison.verdict == "incomplete":
        return f"Incomplete: {moves} with the same inputs, but {_doubt(before, after)}."
    if moves:
        return f"No change found: {moves} with the same inputs, which luck would explain."
    compared = listed(count(number, noun) for noun, number in kinds(pairs).items())
    return f"No regression seen in {compared}, on one trial a side."


def _noun(case: CaseChange, triggers: set[str]) -> str:
    if case.configuration == WITHOUT_SKILL:
        return "baseline trial"
    return TRIGGER_TEST if case.case_id in triggers else "task" if triggers else "case"
