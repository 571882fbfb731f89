"""What a search can hope to prove, known before any trial."""

import math
from typing import Literal, NamedTuple

from skilled_plugins.plans.optimize.racing.final import (
    MOST_PAIRS_OF_A_CASE,
    ample_for_final,
    fewest_for_final,
    trials_to_check,
)
from skilled_plugins.plans.optimize.racing.race import PATIENCE, PATIENCE_WITH_LEADER, trials_to_lead
from skilled_plugins.plans.optimize.racing.split import Split

FEWEST_WORKING, FEWEST_HELD_OUT = 3, 3
TRIALS_OF_POOR_CANDIDATE = 7
EVEN_GAIN_OF_ONE_PAIR = 2.6
"""On cases that pass half the time, n pairs prove an even gain of this over the root of n in four runs of five."""


class Outlook(NamedTuple):
    """Gains are in shares of the held-out cases' trials, so 0.1 is ten points."""

    decline: Literal["too_few_cases", "too_few_trials"] | None
    fewest_trials: int
    """The least budget: it pays for one candidate and its final test."""
    ample_trials: int
    """With this budget the search runs out of patience before it runs out of trials."""
    candidates: int
    """About how many the budget pays for."""
    smallest_gain: float
    """One held-out case that always failed now always passes."""
    smallest_even_gain: float
    """The same for a gain spread evenly over flaky cases, if the first candidate has it."""


def outlook(split: Split, trials: int | None) -> Outlook:
    """`trials` is None under a cap on cost alone, which is then taken to be ample."""
    working, held_out = len(split.working), len(split.held_out)
    racing = 2 * working + 1 + trials_to_lead(split.working)
    fewest = racing + fewest_for_final(split)
    ample = fewest + TRIALS_OF_POOR_CANDIDATE * (PATIENCE - 1)
    trials = ample if trials is None else trials
    # The race goes on after it has a leader, and only its own reserve is sure to be left.
    for_final = max(
        trials - racing - TRIALS_OF_POOR_CANDIDATE * PATIENCE_WITH_LEADER,
        min(trials - racing, ample_for_final(split)),
    )
    pairs = min((for_final - trials_to_check(split)) / 2 - held_out, MOST_PAIRS_OF_A_CASE * held_out)
    lacks_kind = any(split.must_not_fire.issuperset(side) for side in (split.working, split.held_out))
    too_small = working < FEWEST_WORKING or held_out < FEWEST_HELD_OUT or lacks_kind
    return Outlook(
        decline="too_few_cases" if too_small else "too_few_trials" if trials < fewest else None,
        fewest_trials=fewest,
        ample_trials=ample,
        candidates=max(0, 1 + (min(trials, ample) - fewest) // TRIALS_OF_POOR_CANDIDATE),
        smallest_gain=1 / max(held_out, 1),
        smallest_even_gain=min(1, EVEN_GAIN_OF_ONE_PAIR / math.sqrt(max(pairs, 1))),
    )
