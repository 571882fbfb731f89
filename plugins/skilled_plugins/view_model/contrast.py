"""The words for a comparison of repeated runs."""

from collections.abc import Iterator, Sequence

from skilled.contract.contrast import Contrast
from skilled.contract.fingerprints import first_few
from skilled.contract.repeats import analyse
from skilled.contract.report import Row
from skilled_plugins import verdict_wording as wording
from skilled_plugins.view_model.figures import in_common
from skilled_plugins.wording import chance, count, percent, trigger_tests


def findings(contrast: Contrast, before: Sequence[Row], after: Sequence[Row]) -> Iterator[str]:
    """`before` and `after` are the trials with the Skill."""
    answer, cases = contrast.verdict, list(map(wording.as_verdict, contrast.cases))
    if answer in ("regressed", "improved"):
        yield f"The {'fall' if answer == 'regressed' else 'rise'} is more than luck would explain."
    yield from wording.other_changes(answer, cases, trigger_tests([*before, *after]))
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
    compared = {case.case_id for case in cases}
    yield from wording.missing_trials([row for row in (*before, *after) if row.case_id in compared])
    if contrast.shared_samples:
        shared = count(contrast.shared_samples, "trial")
        yield f"Left out of the verdict and each case's counts, since both sides hold the same work: {shared}."
    if contrast.regraded:
        regraded = first_few(contrast.regraded)
        yield f"The checks changed, not the Skill: the same work was graded differently in {regraded}."


def methods(contrast: Contrast, before: Sequence[Row], after: Sequence[Row]) -> Iterator[str]:
    if contrast.verdict != "incomplete":
        way, p = ("rise", contrast.p_improved) if contrast.verdict == "improved" else ("fall", contrast.p_regressed)
        yield f"An exact test of single cases and of their total gives {chance(p)} for a {way}."
        yield f"A change counts at p = {contrast.alpha:.2g} or less."
    then, now = (analyse(side).with_skill for side in in_common(before, after))
    pairs = [(old, new) for old in then.tries for new in now.tries if old.k == new.k > 1] if then and now else []
    for old, new in pairs[-1:]:
        yield (
            f"Given {new.k} tries, {percent(new.any_passes)} of the tasks pass at least once (pass@{new.k}, was "
            f"{percent(old.any_passes)}) and {percent(new.all_pass)} pass every time (pass^{new.k}, was "
            f"{percent(old.all_pass)})."
        )
