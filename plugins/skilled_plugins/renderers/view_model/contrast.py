"""The words for a comparison of repeated runs."""

from collections.abc import Iterator, Sequence

from skilled.contract.contrast import CaseContrast, Contrast
from skilled.contract.fingerprints import first_few
from skilled.contract.repeats import Rates, analyse, by_case
from skilled.contract.report import Row
from skilled.contract.verdict import CaseVerdict
from skilled.plugin import Results
from skilled_plugins import verdict_wording as wording
from skilled_plugins.renderers.view_model.parts import CaseView, Tone, one_sided_labels
from skilled_plugins.renderers.view_model.verdicts import case_view, tone_of
from skilled_plugins.wording import count, percent

SUSPECT_CHANGE = 0.5


def headline(contrast: Contrast) -> tuple[Tone, str]:
    answer, cases = contrast.verdict, list(map(_as_verdict, contrast.cases))
    return tone_of(answer, cases), wording.headline(answer, contrast.incomplete_reason, cases, contrast.trials)


def findings(contrast: Contrast, before_rows: Sequence[Row], after_rows: Sequence[Row]) -> Iterator[str]:
    answer, cases = contrast.verdict, list(map(_as_verdict, contrast.cases))
    before, after = analyse(before_rows).with_skill, analyse(after_rows).with_skill
    yield from _test(contrast)
    yield from wording.unproven(answer, cases)
    is_green = answer in ("no_change_found", "improved")
    if is_green:
        yield from wording.could_have_missed(cases)
    if contrast.too_few_repeats and (is_green or contrast.incomplete_reason == "too_few_trials"):
        yield (
            "These runs have too few repeats to confirm even a case that broke outright. "
            "Repeat them more (--iteration), or use: skilled run --against OLD"
        )
    if is_green and not (contrast.added or contrast.removed) and (warning := wording.too_small(len(cases))):
        yield warning
    if before and after:
        yield from _tries(before, after)
    if after and after.flaky:
        yield f"Flaky now: {first_few(after.flaky)}."
    yield from wording.missing_trials([*before_rows, *after_rows])
    if contrast.shared_samples:
        yield f"Left out, since both sides hold the same run of the agent: {count(contrast.shared_samples, 'trial')}."
    if contrast.regraded:
        regraded = first_few(contrast.regraded)
        yield f"The checks changed, not the Skill: the same work was graded differently in {regraded}."


def cases(contrast: Contrast, before: Results, after: Results) -> Iterator[CaseView]:
    old, new = (by_case(row for row in side.rows if not row.is_baseline) for side in (before, after))
    yield from (case_view(_as_verdict(case), contrast.verdict, old, new) for case in contrast.cases)
    label = one_sided_labels(before, after)
    for change, case_ids in (("added", contrast.added), ("removed", contrast.removed)):
        for name in case_ids:
            yield CaseView(name, label(name, change), [old.get(name, []), new.get(name, [])], new.get(name, []))


def _test(contrast: Contrast) -> Iterator[str]:
    if contrast.verdict == "regressed":
        yield f"The fall is more than luck would explain ({wording.chance(contrast.p_regressed)})."
    elif contrast.verdict == "improved":
        yield f"The rise is more than luck would explain ({wording.chance(contrast.p_improved)})."
    elif contrast.verdict == "no_change_found" and any(case.change != "same" for case in contrast.cases):
        yield f"The differences could be luck ({wording.chance(contrast.p_regressed)} for a fall)."


def _tries(before: Rates, after: Rates) -> Iterator[str]:
    pairs = [(old, new) for old in before.tries for new in after.tries if old.k == new.k > 1]
    for old, new in pairs[-1:]:
        yield (
            f"Given {new.k} tries, {percent(new.any_passes)} of the tasks pass at least once (pass@{new.k}, was "
            f"{percent(old.any_passes)}) and {percent(new.all_pass)} pass every time (pass^{new.k}, was "
            f"{percent(old.all_pass)})."
        )


def _as_verdict(case: CaseContrast) -> CaseVerdict:
    old, new = case.before, case.after
    rates = case.scores or ((old.rate.value, new.rate.value) if old.rate and new.rate else (0, 0))
    stands_out = case.confirmed or abs(rates[1] - rates[0]) >= SUSPECT_CHANGE
    return CaseVerdict(
        case_id=case.case_id,
        old_passes=old.passes,
        old_trials=old.trials,
        new_passes=new.passes,
        new_trials=new.trials,
        missing=old.missing + new.missing,
        old_score=case.scores[0] if case.scores else None,
        new_score=case.scores[1] if case.scores else None,
        suspect=stands_out and case.change == "worse",
        confirmed=case.confirmed and case.change == "worse",
        improved=stands_out and case.change == "better",
        improvement_confirmed=case.confirmed and case.change == "better",
    )
