"""The search for a cut, and its check. It knows parts and cases only by number and id, and runs nothing itself.

1. Cut everything, and put back each part that a working case turns out to need.
2. Do the same for the held-out cases, which can only add to what is kept.
3. Prove that what is kept makes a difference, since otherwise the cases cannot speak for any cut.
4. Check the cut against the original, in rounds of fresh pairs. These alone give the bound on the loss.
5. Clear each case of harm, as a finalist's are.
6. With the trials that are left, find out which of the kept parts each case needs.
"""

import math
import random
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Literal

from skilled.contract.statistics import ALPHA
from skilled_plugins.plans.optimize.racing import clearing
from skilled_plugins.plans.optimize.racing.beliefs import BROKEN, odds
from skilled_plugins.plans.optimize.shorter.belief import LIKELY, ODDS_OF_NEED, SURE, SUSPECT, Cut, NeedBelief
from skilled_plugins.plans.optimize.shorter.bound import Pairs, chance_of_falls, largest_loss, proves_loss
from skilled_plugins.plans.optimize.shorter.check import CutCheck
from skilled_plugins.plans.optimize.shorter.tracing import Tracing
from skilled_plugins.plans.optimize.shorter.trials import AT_ONCE, WHOLE, CutTrials, Steps, scale

Ending = Literal[
    "cut", "all_needed", "never_passes", "no_difference", "worse", "suspect", "uncertain", "too_few_trials"
]

SUSPECTS_AT_ONCE = 3
ODDS_FROM_OTHERS = 0.3
"""What is added to the odds of needing a part that another case needs."""
WORTH_A_TRIAL, WORTH_AFTER_CHECK = 0.07, 0.1
"""The least that a trial must be expected to tell, in bits."""
PROOF_PAIRS, MOST_PROOF_PAIRS = 6, 24
HINT_OF_LOSS = 0.2
"""A loss that chance would give at most this often earns the check more rounds."""
SMALL_LOSS, LARGE_LOSS, MOST_ROUNDS = 0.05, 0.15, 25
USUAL_PAIRS = 50
"""With fewer, a check that leaves room for a large loss goes on before any case is traced."""
FEWEST_PAIRS = 14
"""A check with fewer is seldom informative."""
FIRST_CHECK_SHARE = 0.8
"""Of the chance of a wrong bound. Each later check has this share of what is left."""
CUT_CLEARED = 1.8
"""Two passes in a row. It is less than for a finalist, since the search has tried every case without these parts."""
FALLEN = 20
"""The odds of harm at which the part that a case lacks is looked for."""
TRIALS_TO_CLEAR = 2
"""For each case. A check that is already informative leaves that many."""
TRIALS_TO_TRACE = 8
"""For one case, at most."""


def fewest_trials(parts: int, cases: int) -> int:
    """What a search takes if one part is needed and nothing is flaky."""
    return (
        2 * cases * (1 + _fewest_rounds(cases)) + 2 * PROOF_PAIRS + SUSPECTS_AT_ONCE * (2 + math.ceil(math.log2(parts)))
    )


def _fewest_rounds(cases: int) -> int:
    return math.ceil(FEWEST_PAIRS / cases)


def usual_trials(parts: int, cases: int) -> int:
    """A budget that usually finds the cut and checks it."""
    return fewest_trials(parts, cases) + max(3 * cases, 2 * FEWEST_PAIRS) + TRIALS_TO_CLEAR * cases + 5 * parts


def best_bound(parts: int, cases: int, budget: int) -> float:
    """The bound on the loss if the search goes at its quickest and no pair of the check is split."""
    rounds = min(_fewest_rounds(cases) + (budget - fewest_trials(parts, cases)) // (2 * cases), MOST_ROUNDS)
    return max(largest_loss(Pairs(ties=rounds * cases), ALPHA * FIRST_CHECK_SHARE), SMALL_LOSS)


class CutSearch:
    """One search. What it has found can be read between any two batches."""

    def __init__(
        self,
        sizes: Sequence[int],
        working: Sequence[str],
        held_out: Sequence[str],
        budget: int,
        seed: str,
        saves_something: Callable[[Cut], bool] = bool,
    ) -> None:
        self._random = random.Random(seed)
        self._working = self._random.sample(working, len(working))
        self._cases = [*self._working, *held_out]
        self.trials = CutTrials(self._cases, budget, self._random)
        self.tracing = Tracing(self.trials)
        self._saves_something = saves_something
        # The smallest come back first, so that of two parts that stand in for each other the larger is cut.
        self._order = sorted(range(len(sizes)), key=sizes.__getitem__)
        self.cut: Cut = frozenset(self._order)
        self.put_back_for: dict[int, str] = {}
        """Each kept part, and the case that seemed to need it."""
        self.makes_a_difference = False
        self.checks: list[CutCheck] = []
        self.ending: Ending | None = None

    def steps(self) -> Steps[None]:
        self.ending = yield from self._decide()
        if self.makes_a_difference:
            yield from self.tracing.steps([part for part in self._order if part not in self.cut], self.cut)

    @property
    def lacked_trials(self) -> bool:
        """Whether a larger budget might have given another ending."""
        is_open = self.ending in ("suspect", "uncertain") and self.checks[-1].rounds < MOST_ROUNDS
        return is_open or self.ending == "too_few_trials"

    @property
    def not_cleared(self) -> list[str]:
        return sorted(clearing.not_cleared(self.tallies(), CUT_CLEARED))

    def tallies(self) -> clearing.Tallies:
        """An earlier check lacked all that the latest does, so its trials count for the cases that it did not harm."""
        cuts = {case: [check.cut for check in self.checks if case not in check.harmed] for case in self._cases}
        return {case: (self.trials.tally(case, [WHOLE]), self.trials.tally(case, cuts[case])) for case in self._cases}

    def _decide(self) -> Steps[Ending]:
        if self.trials.budget < fewest_trials(len(self._order), len(self._cases)):
            return "too_few_trials"
        check_and_proof = 2 * len(self._cases) * _fewest_rounds(len(self._cases)) + 2 * PROOF_PAIRS
        yield from self._put_back(self._working, reserve=check_and_proof + len(self._cases) - len(self._working))
        if not any(score for results in self.trials.results.values() for _, score in results):
            return "never_passes"
        yield from self._put_back(self._cases, reserve=check_and_proof)
        if failure := (yield from self._prove_difference()):
            return failure
        self.makes_a_difference = True
        while self._saves_something(self.cut):
            if self.trials.left < 2 * len(self._cases):
                return "too_few_trials"
            if ending := (yield from self._check()):
                return ending
        return "all_needed"

    @property
    def _kept_for_tracing(self) -> int:
        """The check comes first. Once it has had about two rounds, the two share what is left."""
        cases = len(self._cases)
        return min(max((self.trials.budget - TRIALS_TO_TRACE * cases) // 2, cases), TRIALS_TO_TRACE * cases)

    def _put_back(self, cases: Sequence[str], reserve: int) -> Steps[None]:
        """Shrink the cut until none of these cases seems to need a part of it."""
        least = WORTH_AFTER_CHECK if self.checks else WORTH_A_TRIAL
        # Among more cases, more will seem by luck to need a part.
        sure, likely = (1 - (1 - chance) / scale(len(self._cases)) for chance in (SURE, LIKELY))
        while self.cut:
            order = [part for part in self._order if part in self.cut]
            beliefs = self._beliefs(cases, order)
            if found := [(case, part) for case in cases for part in order if beliefs[case].chances[part] >= sure]:
                self.put_back_for.update((part, case) for case, part in found)
                self.cut -= {part for _, part in found}
            elif chosen := _most_telling(beliefs, least)[: max(self.trials.left - reserve, 0)]:
                yield from self.trials.run([(frozenset(order[position:]), case) for case, position in chosen])
            else:
                for case in (case for case in cases if beliefs[case].doubt > likely):
                    self.put_back_for.update(dict.fromkeys(beliefs[case].likely_parts(LIKELY), case))
                self.cut = self.cut.difference(self.put_back_for)
                return

    def _beliefs(self, cases: Sequence[str], order: Sequence[int]) -> dict[str, NeedBelief]:
        """A part that one case seems to need is more likely to be needed by another."""
        usual = dict.fromkeys(order, ODDS_OF_NEED / len(order))
        explained = {case: self.trials.explanations(case, order, WHOLE) for case in cases}
        signs, weight = {}, ODDS_FROM_OTHERS / scale(len(cases))
        for case in cases:
            signs[case] = {
                p: max(chance - usual[p], 0) for p, chance in NeedBelief(explained[case], usual).chances.items()
            }
        total = {part: sum(signs[case][part] for case in cases) for part in order}
        return {
            case: NeedBelief(explained[case], {p: usual[p] + weight * (total[p] - signs[case][p]) for p in order})
            for case in cases
        }

    def _prove_difference(self) -> Steps[Ending | None]:
        """On fresh pairs, since a flaky case can seem to need a part by luck."""
        everything = frozenset(self._order)
        if self.cut == everything:
            return "no_difference"
        cases = cycle(dict.fromkeys(self.put_back_for.values()))
        pairs = Pairs()
        while not proves_loss(pairs, ALPHA):
            more = max(PROOF_PAIRS - sum(pairs), 2)
            if sum(pairs) >= MOST_PROOF_PAIRS:
                return "no_difference"
            if 2 * more > self.trials.left:
                return "too_few_trials"
            scores = yield from self.trials.run_pairs(self.cut, everything, list(islice(cases, more)))
            pairs = pairs.plus((kept > none, none > kept) for kept, none in scores)
        return None

    def _check(self) -> Steps[Ending | None]:
        """None if the cut had to shrink. All the checks of a search share one chance of a wrong bound."""
        alpha = ALPHA * FIRST_CHECK_SHARE * (1 - FIRST_CHECK_SHARE) ** len(self.checks)
        self.checks.append(check := CutCheck(self.cut, alpha))
        one_round = 2 * len(self._cases)
        while self.cut == check.cut and (not check.rounds or self._needs_another_round(check)):
            yield from check.run_round(self.trials, self._random.sample(self._cases, len(self._cases)))
            if self.trials.left >= one_round:
                yield from self._put_back(self._cases, reserve=one_round)
        if self.cut == check.cut:
            could_stand = check.is_informative and not check.is_worse
            yield from self._clear(check) if could_stand else self._put_back(self._cases, reserve=0)
        if self.cut != check.cut:
            check.harmed = sorted({self.put_back_for[part] for part in check.cut - self.cut})
            return None
        check.suspects = self._suspects()
        if check.is_worse:
            return "worse"
        if check.suspects and check.pairs.falls > check.pairs.rises:
            return "suspect"
        if not check.is_informative:
            return "uncertain"
        return "worse" if self.not_cleared else "cut"

    def _clear(self, check: CutCheck) -> Steps[None]:
        """The least standard does not keep to the budget. The run's own cap stops it, so that a resume can go on."""
        at_once = AT_ONCE * scale(len(self._cases))
        check.is_clearing = True
        while self.cut == check.cut:
            tallies, room = self.tallies(), min(self.trials.left - clearing.KEPT_FOR_A_FALL, at_once)
            wanted = clearing.next_trials(tallies, CUT_CLEARED, at_once)
            if not (wanted := wanted or clearing.next_trials(tallies, clearing.WELL_CLEARED, room)):
                return
            yield from self.trials.run([(WHOLE if is_old else check.cut, case) for case, is_old in wanted])
            if fallen := [case for case, both in self.tallies().items() if odds(BROKEN, *both) >= FALLEN]:
                yield from self._put_back(fallen, reserve=0)

    def _suspects(self) -> list[str]:
        beliefs = self._beliefs(self._cases, [part for part in self._order if part in self.cut])
        return sorted(case for case, belief in beliefs.items() if belief.doubt > SUSPECT)

    def _needs_another_round(self, check: CutCheck) -> bool:
        spare = self.trials.left - 2 * len(self._cases)
        if spare < 0 or check.rounds == MOST_ROUNDS or proves_loss(check.pairs, ALPHA):
            return False
        if not check.is_informative:
            return True
        if spare < TRIALS_TO_CLEAR * len(self._cases):
            return False
        if chance_of_falls(check.pairs) <= HINT_OF_LOSS:
            return True
        if sum(check.pairs) < USUAL_PAIRS and check.largest_loss > LARGE_LOSS:
            return True
        return check.largest_loss > SMALL_LOSS and spare >= self._kept_for_tracing


def _most_telling(beliefs: dict[str, NeedBelief], least: float) -> list[tuple[str, int]]:
    """Cases, each with the position to cut from. Few go with a suspect, since the cut is likely to change."""
    trials = {case: belief.best_trial() for case, belief in beliefs.items() if belief.doubt > least / 4}
    worthwhile = sorted((case for case in trials if trials[case][0] >= least), key=lambda c: -trials[c][0])
    suspects = [case for case in worthwhile if beliefs[case].doubt > SUSPECT]
    suspects.sort(key=lambda case: -trials[case][0] * max(beliefs[case].chances.values()))
    most = int((SUSPECTS_AT_ONCE if suspects else AT_ONCE) * scale(len(beliefs)))
    chosen = list(dict.fromkeys(suspects + worthwhile))[:most]
    return [(case, trials[case][1]) for case in chosen]
