"""The proof that undoing one part helps a case, on trials that had no say in the choice of that part.

A coin decides whether a trial has the part undone. Evidence starts at 1, and all of it is staked on telling the coin
from the result: a share q1 on "undone" after a good trial, and q0 on "kept" after a bad one, at even odds. On average
a trial multiplies it by 1 + (q1 + q0 - 1) * (the rate with the part undone - the rate with it kept). Both shares are
at least a half, so if undoing does not help, the evidence ever reaches 1/alpha with a chance of at most alpha
(Ville's inequality). That holds however the shares are chosen from earlier trials, and however the agent drifts.
"""

from dataclasses import dataclass

from skilled_plugins.plans.bisect.belief import CauseRates, MixtureTally, Undone

BOLDEST = 0.96
FEWEST_A_SIDE = 2
"""The coin may fall the same way every time. That would be a proof, but none that a reader could see."""


@dataclass
class Confirmation:
    """The test of one part on one case, in mixtures that both have the parts `also_undone` undone."""

    case: int
    part: int
    also_undone: Undone
    alpha: float
    evidence: float = 1.0
    undone: MixtureTally = MixtureTally()  # noqa: RUF009
    kept: MixtureTally = MixtureTally()  # noqa: RUF009
    proven: bool = False

    def mixture(self, is_undone: bool) -> Undone:
        return self.also_undone | {self.part} if is_undone else self.also_undone

    def settle(self, is_undone: bool, went_well: bool, expected: CauseRates) -> None:
        """`expected` must come from earlier trials alone."""
        _, unharmed, harmed = expected
        share = unharmed / (unharmed + harmed) if went_well else (1 - harmed) / (2 - unharmed - harmed)
        share = min(max(share, 0.5), BOLDEST)
        self.evidence *= 2 * (share if is_undone == went_well else 1 - share)
        if is_undone:
            self.undone = self.undone.after(went_well)
        else:
            self.kept = self.kept.after(went_well)
        self.proven = self.evidence * self.alpha >= 1 and min(self.undone.good, self.kept.bad) >= FEWEST_A_SIDE

    def could_be_proven_by(self, trials: int) -> bool:
        return self.evidence * (2 * BOLDEST) ** trials * self.alpha >= 1
