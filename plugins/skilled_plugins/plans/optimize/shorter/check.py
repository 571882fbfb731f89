"""A cut against the original, on fresh pairs of trials."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skilled.contract.statistics import ALPHA
from skilled_plugins.plans.optimize.shorter.belief import Cut
from skilled_plugins.plans.optimize.shorter.bound import Pairs, chance_of_falls, largest_loss
from skilled_plugins.plans.optimize.shorter.trials import WHOLE, CutTrials, Steps


@dataclass
class CutCheck:
    """A cut against the original, in whole rounds."""

    cut: Cut
    alpha: float
    rounds: int = 0
    pairs: Pairs = field(default_factory=Pairs)
    original_passes: int = 0
    cut_passes: int = 0
    is_clearing: bool = False
    """Its rounds are over, and single cases are being cleared."""
    harmed: list[str] = field(default_factory=list)
    """The cases that turned out to need a part of the cut."""
    suspects: list[str] = field(default_factory=list)
    """Those that may need one, though the trials ran out before that was likely."""

    @property
    def largest_loss(self) -> float:
        return largest_loss(self.pairs, self.alpha)

    @property
    def is_worse(self) -> bool:
        return chance_of_falls(self.pairs) <= ALPHA / 2

    @property
    def is_informative(self) -> bool:
        """Whether it rules out the loss of a third of the original's passes."""
        return self.largest_loss * sum(self.pairs) < self.original_passes / 3

    def run_round(self, trials: CutTrials, cases: Sequence[str]) -> Steps[None]:
        scores = yield from trials.run_pairs(WHOLE, self.cut, cases)
        passes = [(original == 1, cut == 1) for original, cut in scores]
        self.rounds, self.pairs = self.rounds + 1, self.pairs.plus(passes)
        self.original_passes += sum(original for original, _ in passes)
        self.cut_passes += sum(cut for _, cut in passes)
