"""The parts that `--against` and a comparison of repeated runs tell alike."""

from collections.abc import Mapping, Sequence

from skilled.contract.report import Row
from skilled.contract.statistics import Estimate
from skilled.contract.verdict import Answer, CaseVerdict
from skilled_plugins.renderers.view_model.parts import NOT_RUN, STILL_PASSING, Bar, CaseView, Tone, bars, trigger_mark
from skilled_plugins.verdict_wording import case_counts, seen_change

TONES: dict[Answer, Tone] = {"regressed": "bad", "improved": "good", "no_change_found": "plain", "incomplete": "warn"}
SIGNS: dict[Answer, int] = {"regressed": -1, "improved": 1, "no_change_found": 0}

_Rows = Mapping[str, Sequence[Row]]


def tone_of(answer: Answer, cases: Sequence[CaseVerdict]) -> Tone:
    return "warn" if answer != "regressed" and any(case.suspect for case in cases) else TONES[answer]


def change_bars(label: str, difference: Estimate | None, answer: Answer) -> list[Bar]:
    """A bar for the average change, only where it agrees with the verdict, which is about single cases."""
    return bars((label, difference), signed=True) if difference and difference.sign == SIGNS.get(answer) else []


def case_view(case: CaseVerdict, answer: Answer, old: _Rows, new: _Rows) -> CaseView:
    label, before, now = _label(case, answer), old.get(case.case_id, []), new.get(case.case_id, [])
    doubt = "which could be luck" if label in ("suspect", "did worse", "did better") else ""
    counts = case_counts(case) if label != NOT_RUN else ""
    note = ", ".join(filter(None, [trigger_mark([*before, *now]), counts, doubt]))
    trials = f"{case.old_trials} and {case.new_trials} trials" if label == STILL_PASSING else ""
    return CaseView(case.case_id, label, [before, now], now, note, trials)


def _label(case: CaseVerdict, answer: Answer) -> str:
    if case.suspect:
        return "regressed" if case.confirmed and answer == "regressed" else "suspect"
    if not (case.old_trials and case.new_trials):
        return "missing" if case.missing else NOT_RUN
    if case.improvement_confirmed and answer in ("improved", "regressed"):
        return "improved"
    if change := seen_change(case):
        return "did better" if change > 0 else "did worse"
    return STILL_PASSING if case.new_passes == case.new_trials else "flaky" if case.new_passes else "still failing"
