"""A cut against the original, on fresh pairs of trials."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from skilled_plugins.plans.optimize.racing import harm
from skilled_plugins.plans.optimize.racing.beliefs import VersionTally
from skilled_plugins.plans.optimize.shorter.belief import Cut
from skilled_plugins.plans.optimize.shorter.bound import Pairs, largest_loss
from skilled_plugins.plans.optimize.shorter.trials import WHOLE, CutTrials, Steps


@dataclass
class CutCheck:
    """A cut against the original, in whole rounds."""

    cut: Cut
    alpha: float
    rounds: int = 0
    pairs: Pairs = field(default_factory=Pairs)
    original_passes: Counter[str] = field(default_factory=Counter)
    cut_passes: Counter[str] = field(default_factory=Counter)
    harmed: list[str] = field(default_factory=list)
    """The cases that turned out to need a part of the cut."""
    suspects: list[str] = field(default_factory=list)
    """Those that may need one, though the trials ran out before that was likely."""

    @property
    def largest_loss(self) -> float:
        return largest_loss(self.pairs, self.alpha)

    @property
    def largest_loss_of_a_case(self) -> float:
        sides = self.original_passes, self.cut_passes
        return harm.largest_loss_of_a_case(
            (VersionTally(sides[0][case], self.rounds), VersionTally(sides[1][case], self.rounds)) for case in sides[0]
        )

    @property
    def is_informative(self) -> bool:
        """Whether it rules out the loss of a third of the original's passes."""
        return self.largest_loss * sum(self.pairs) < self.original_passes.total() / 3

    def run_round(self, trials: CutTrials, cases: Sequence[str]) -> Steps[None]:
        scores = yield from trials.run_pairs(WHOLE, self.cut, cases)
        passes = [(original == 1, cut == 1) for original, cut in scores]
        self.rounds, self.pairs = self.rounds + 1, self.pairs.plus(passes)
        for case, (original, cut) in zip(cases, passes, strict=True):
            self.original_passes[case] += original
            self.cut_passes[case] += cut
