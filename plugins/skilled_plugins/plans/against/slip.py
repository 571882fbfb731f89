"""How large a slip across all the cases a run rules out.

Had every case lost a share of its passes, `now - (1 - share) * before` would average at most 0 in every pair, however
it was chosen. So would `now - (1 - share)` in a single trial, since no case passed more often than always. A bet on
that is as valid as the main test.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping

from skilled.contract.statistics import ALPHA
from skilled_plugins.plans.against.scheduler import ScheduledTrial, Scheduler

STAKES = (0.25, 0.7)
"""Splitting the stake spares us from picking its size."""
ON_A_FIRST_TRIAL = 0.3


def slip_ruled_out(
    scheduler: Scheduler, passed: Mapping[ScheduledTrial, bool | None], without_gains: Collection[int] = ()
) -> float | None:
    """The least share of their passes that the cases cannot all have lost.

    The cases in `without_gains` were picked by their results, so they can only count against the bound.
    """
    outcomes = Counter[tuple[float, bool, bool]]()
    is_steady: dict[int, bool] = {}
    for trial in (trial for trial in scheduler.launched if trial.side == "new"):
        partner, steady = scheduler.partners.get(trial), is_steady.get(trial.case)
        before, now = passed.get(partner) if partner else True, passed.get(trial)
        if before is None or now is None:
            continue
        # A single trial of a flaky case would only lose. What is staked on it is settled by the trials before it.
        weight = 1 if partner or steady else ON_A_FIRST_TRIAL if steady is None else 0
        if trial.case not in without_gains or not now:
            outcomes[weight, before, now] += 1
        is_steady[trial.case] = steady is not False and before and now

    def evidence(share: float, stake: float) -> float:
        gains = ((times, weight * (now - (1 - share) * before)) for (weight, before, now), times in outcomes.items())
        return sum(times * math.log1p(stake * gain) for times, gain in gains)

    enough, shares = math.log(len(STAKES) / ALPHA), (percent / 100 for percent in range(1, 100))
    return next((share for share in shares if any(evidence(share, stake) >= enough for stake in STAKES)), None)
