"""A search's outlook, its candidates' fates and its conclusion, in sentences."""

import shlex
from collections.abc import Iterator, Sequence

from skilled.contract.fingerprints import first_few
from skilled_plugins.optimization.report import Candidate, FinalCase, Gain, GoalName
from skilled_plugins.optimization.wording import gain_in_words
from skilled_plugins.plans.optimize.racing.outlook import FEWEST_HELD_OUT, FEWEST_WORKING, Outlook
from skilled_plugins.plans.optimize.racing.search import SearchEnd
from skilled_plugins.plans.optimize.racing.split import Split
from skilled_plugins.plans.optimize.racing.steps import Fate
from skilled_plugins.wording import count, percent

NOUNS: dict[GoalName, str] = {"quality": "task", "trigger": "trigger test"}
_NO_CHANGE = "No better Skill was found"
_ANSWERS = {
    "not_proven": f"{_NO_CHANGE}: the best edit could not be shown to help on the held-out cases.",
    "worse": f"{_NO_CHANGE}: the best edit seems to make some case worse.",
    "no_net_gain": f"{_NO_CHANGE}: the best edit helps some cases, but showed no gain overall.",
    "held_out_at_ceiling": f"{_NO_CHANGE}: the original passed every held-out trial, so no edit could prove a gain.",
    "at_ceiling": f"{_NO_CHANGE}: the original passed every working case, so there is no failure to learn from.",
    "no_candidate": f"{_NO_CHANGE}: no proposed edit beat the original on the working cases.",
    "too_few_trials": "There is no answer: the cap left too few trials for a final test. Run it anew with more.",
}
_FATES = {
    "unmeasured": "Too many of its trials could not be measured.",
    "no_better": "It was no better on the working cases.",
    "undecided": "It showed no clear gain in the trials that it could be given.",
}
EARLIER_FATES = {
    "lost": "In an earlier search, it showed no gain.",
    "not_proven": "In an earlier search it helped on these cases, but was not proven on others.",
}


def candidate_id(number: int) -> str:
    return f"candidate-{number}"


def why_declined(outlook: Outlook, split: Split, goal: GoalName, max_trials: int | None) -> str | None:
    if outlook.decline == "too_few_cases":
        could_tag = len(split.working + split.held_out) >= FEWEST_WORKING + FEWEST_HELD_OUT
        return (
            f"the suite is too small to prove a gain: it has {count(len(split.working), NOUNS[goal])} to work on and "
            f"{len(split.held_out)} to hold out, and needs at least {FEWEST_WORKING} and {FEWEST_HELD_OUT}. "
            "Add cases, for example with `skilled init --draft`"
            + ", or choose those to hold out with the tag `holdout`"
            * could_tag
        )
    if outlook.decline:
        return (
            f"--max-trials {max_trials} is too few to prove anything: one candidate and its final test take "
            f"{outlook.fewest_trials} trials on this suite, and {outlook.ample_trials} would be ample"
        )
    return None


def outlook_sentences(outlook: Outlook, split: Split, goal: GoalName, max_trials: int | None) -> Iterator[str]:
    yield (
        f"The proposer works from {count(len(split.working), NOUNS[goal])}. "
        f"Another {len(split.held_out)} are held out for the final test."
    )
    if max_trials:
        ample = f" {outlook.ample_trials:,} would be ample." * (max_trials < outlook.ample_trials)
        yield f"{count(max_trials, 'trial')} pay for up to about {count(outlook.candidates, 'candidate')}.{ample}"
    else:
        yield f"A search takes at least {outlook.fewest_trials} trials, and stops early if the cap cannot pay for them."
    yield (
        f"It can hope to prove a gain of about {percent(outlook.smallest_gain).rstrip('%')} points, as when one "
        "held-out case that always failed now passes. A gain that is spread thinly over flaky cases has to be about "
        f"{percent(outlook.smallest_even_gain).rstrip('%')} points."
    )


def earlier_uses(uses: int) -> str:
    if not uses:
        return "No earlier final test of these held-out cases is on record here."
    return (
        f"These held-out cases have been used in {count(uses, 'final test')} before. Each use is another chance of a "
        "lucky result, so add new ones from time to time."
    )


def possible_loss(loss: float) -> str:
    return (
        f"No case was shown to be worse, but a loss of up to {percent(loss).rstrip('%')} points in a single case "
        "could have been missed. Read the diff."
    )


def in_doubt(case: FinalCase) -> str:
    return (
        f"{case.case_id} passed {case.original_passes} of {count(case.original_trials, 'trial')} with the original and "
        f"{case.finalist_passes} of {case.finalist_trials} with the edit, which may be harm or chance. "
        f"After applying it, `skilled run --against HEAD --include-case-name {shlex.quote(case.case_id)}` can tell."
    )


def unproven_lead(cases: Sequence[FinalCase]) -> Iterator[str]:
    """A cap can end the final test of a real repair, and the counts would then seem to contradict the answer."""
    leads = [
        each.finalist_passes * each.original_trials - each.original_passes * each.finalist_trials for each in cases
    ]
    if any(leads) and min(leads) >= 0:
        yield (
            "The edit was ahead in the final test, but by too little for so few trials to rule out luck. "
            "If the cap ended that test, a new search with a higher one may settle it."
        )


def answer(conclusion: SearchEnd, goal: GoalName, held_out: int) -> str:
    if not (gain := conclusion.gain):
        return _ANSWERS.get(conclusion.reason, "")
    what = "description" if goal == "trigger" else "Skill"
    doubt = f" It may have made {first_few(conclusion.in_doubt)} worse." if conclusion.in_doubt else ""
    if gain.low <= 0:
        return (
            f"The new {what} was proven better on at least one of {count(held_out, 'held-out case')}, but its gain "
            f"over all of them is uncertain: {gain_in_words(Gain(**dict(gain)))}.{doubt}"
        )
    return (
        f"A better {what} was found: on {count(held_out, 'held-out case')}, "
        f"its pass rate changed by {gain_in_words(Gain(**dict(gain)))}.{doubt}"
    )


def candidate(fate: Fate, conclusion: SearchEnd) -> Candidate:
    """One that is still being tried is `undecided`, with no trials."""
    name = candidate_id(fate.candidate)
    if fate.outcome == "dropped":
        return Candidate(id=name, fate="dropped", reason=f"{fate.reason[0].upper()}{fate.reason[1:]}.")
    if fate.outcome == "finalist" and conclusion.verdict != "incomplete":
        return _finalist(name, conclusion)
    if fate.outcome == "finalist" or (fate.outcome == "undecided" and not fate.trials):
        return Candidate(id=name, reason="The search stopped before it was judged.")
    if fate.outcome == "superseded":
        return Candidate(id=name, fate="built_on", reason="It was better on the working cases, and was edited further.")
    if fate.outcome == "worse":
        return Candidate(id=name, fate="lost", reason=f"It made a working case worse: {first_few(fate.worse)}.")
    return Candidate(id=name, fate="lost", reason=_FATES[fate.outcome])


def _finalist(name: str, conclusion: SearchEnd) -> Candidate:
    if conclusion.reason == "proven":
        reason = "It was proven better on at least one held-out case, and every case was cleared of harm."
        return Candidate(id=name, fate="proven", reason=reason)
    if conclusion.worse:
        reason = f"It seems to make a case worse: {first_few(conclusion.worse)}."
        return Candidate(id=name, fate="not_proven", reason=reason)
    return Candidate(id=name, fate="not_proven", reason="Its gain on the working cases was not proven on the others.")
