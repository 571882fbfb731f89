"""The words for a comparison of repeated runs."""

from collections.abc import Iterator

from skilled.contract.contrast import CaseContrast, Contrast
from skilled.contract.fingerprints import some
from skilled.contract.repeats import Rates, by_case
from skilled.contract.statistics import FEWEST_MOVED_CASES
from skilled.plugin.renderer import Results
from skilled_plugins.renderers.story.against import TONES
from skilled_plugins.renderers.story.parts import CaseStory, Tone, chance
from skilled_plugins.wording import before_and_now, count, percent

MOST_NAMED = 3
SUSPECT_FALL = 0.5


def headline(contrast: Contrast) -> tuple[Tone, str]:
    if not (contrast.trials or contrast.missing):
        return "warn", "Nothing was compared."
    if contrast.verdict == "incomplete":
        why = "missing trials could change the answer" if contrast.missing_could_change else "a run stopped early"
        finding = f"Incomplete: {why}"
    elif contrast.verdict == "no_change_found":
        finding = f"No change found in {count(len(contrast.cases), 'case')}"
    else:
        finding = f"{contrast.verdict.capitalize()}: {_culprits(contrast)}"
    return TONES[contrast.verdict], f"{finding}. {count(contrast.trials, 'trial')}."


def findings(contrast: Contrast, before: Rates | None, after: Rates | None) -> Iterator[str]:
    yield from _test(contrast)
    if contrast.too_few_repeats and contrast.cases:
        yield (
            "These runs have too few repeats to confirm even a case that broke outright. "
            "Repeat them more (--iteration), or use: skilled run --against OLD"
        )
    if 0 < len(contrast.cases) < FEWEST_MOVED_CASES:
        yield f"The suite is too small to speak for other tasks: that takes at least {FEWEST_MOVED_CASES} cases."
    if before and after:
        yield from _tries(before, after)
    if after and after.flaky:
        yield f"Flaky now: {some(after.flaky)}."
    if contrast.missing:
        yield f"Missing because of infrastructure or grader errors: {count(contrast.missing, 'trial')}."
    if contrast.shared_samples:
        yield f"Left out, since both sides hold the same run of the agent: {count(contrast.shared_samples, 'trial')}."
    if contrast.regraded:
        yield f"The checks changed, not the Skill: the same work was graded differently in {some(contrast.regraded)}."


def cases(contrast: Contrast, before: Results, after: Results) -> Iterator[CaseStory]:
    old, new = (by_case(row for row in side.rows if not row.is_baseline) for side in (before, after))
    labelled = [
        *((case.case_id, _label(case), _change(case)) for case in contrast.cases),
        *((case_id, "added", "") for case_id in contrast.added),
        *((case_id, "removed", "") for case_id in contrast.removed),
    ]
    for case_id, label, note in labelled:
        yield CaseStory(case_id, label, [old.get(case_id, []), new.get(case_id, [])], new.get(case_id, []), note)


def _test(contrast: Contrast) -> Iterator[str]:
    if contrast.verdict in ("regressed", "improved"):
        p = contrast.p_regressed if contrast.verdict == "regressed" else contrast.p_improved
        yield f"The change is more than luck would explain ({chance(p)})."
    elif contrast.verdict == "no_change_found" and contrast.difference:
        fall = count(round(-100 * contrast.difference.low), "point")
        yield (
            f"The differences could be luck ({chance(contrast.p_regressed)} for a fall). That does not prove "
            f"that nothing got worse: a fall of up to {fall} in the pass rate is not ruled out."
        )


def _tries(before: Rates, after: Rates) -> Iterator[str]:
    pairs = [(old, new) for old in before.tries for new in after.tries if old.k == new.k > 1]
    for old, new in pairs[-1:]:
        yield (
            f"Given {new.k} tries, {percent(new.any_passes)} of the cases pass at least once (pass@{new.k}, was "
            f"{percent(old.any_passes)}) and {percent(new.all_pass)} pass every time (pass^{new.k}, was "
            f"{percent(old.all_pass)})."
        )


def _culprits(contrast: Contrast) -> str:
    way = "worse" if contrast.verdict == "regressed" else "better"
    named = [f"{case.case_id} {_change(case)}" for case in contrast.cases if case.confirmed and case.change == way]
    if len(named) > MOST_NAMED:
        return f"{len(named)} cases got {way}"
    return "; ".join(named) or f"the cases got {way} together, none standing out"


def _label(case: CaseContrast) -> str:
    if not (case.before.trials and case.after.trials) and (case.before.missing or case.after.missing):
        return "missing"
    if case.change == "same":
        return "unchanged"
    if case.confirmed:
        return "regressed" if case.change == "worse" else "improved"
    fall = case.before.rate.value - case.after.rate.value if case.before.rate and case.after.rate else 0
    return "suspect" if fall >= SUSPECT_FALL else "changed"


def _change(case: CaseContrast) -> str:
    if case.scores:
        return f"met {percent(case.scores[0])} of its checks before and {percent(case.scores[1])} now"
    return before_and_now(case.before.passes, case.before.trials, case.after.passes, case.after.trials)
