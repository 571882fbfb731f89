"""What a search can hope to prove, known before any trial."""

from typing import Literal, NamedTuple

from skilled_plugins.plans.optimize.racing.final import trials_for_final
from skilled_plugins.plans.optimize.racing.race import PATIENCE, trials_to_lead
from skilled_plugins.plans.optimize.racing.split import Split

FEWEST_WORKING, FEWEST_HELD_OUT = 3, 3
TRIALS_OF_POOR_CANDIDATE = 5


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
    """One held-out case that always failed now always passes. A gain spread over many cases must be larger."""


def outlook(split: Split, trials: int | None) -> Outlook:
    """`trials` is None under a cap on cost alone."""
    working, held_out = len(split.working), len(split.held_out)
    fewest = 2 * working + trials_to_lead(working) + trials_for_final(held_out)
    ample = fewest + TRIALS_OF_POOR_CANDIDATE * (PATIENCE - 1)
    spare = min(ample, ample if trials is None else trials) - fewest
    too_small = working < FEWEST_WORKING or held_out < FEWEST_HELD_OUT
    return Outlook(
        decline="too_few_cases" if too_small else "too_few_trials" if spare < 0 else None,
        fewest_trials=fewest,
        ample_trials=ample,
        candidates=max(0, 1 + spare // TRIALS_OF_POOR_CANDIDATE),
        smallest_gain=1 / max(held_out, 1),
    )
