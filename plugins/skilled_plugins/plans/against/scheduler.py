"""Which trial or pair of trials to run next, and when to stop. It runs nothing itself."""

import math
import random
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from skilled.contract.statistics import ALPHA
from skilled.contract.verdict import Answer
from skilled_plugins.plans.against import offers
from skilled_plugins.plans.against.betting import SUSPICION, Bet, BettingTest
from skilled_plugins.plans.against.both_tests import BothTests, Side
from skilled_plugins.plans.against.drift import Drift
from skilled_plugins.plans.against.priors import BROKEN, WEAKENED, SidesTally, if_harmed, if_unchanged
from skilled_plugins.plans.against.score import Score
from skilled_plugins.plans.against.set_aside import SetAside

Sides = tuple[Side, ...]
OLD: Sides = ("old",)
NEW: Sides = ("new",)
PAIR: Sides = ("old", "new")

SINGLE_AT_FIRST = 0.25
"""The share of the cases whose first trial is sure to be a single one."""
CLEAR_SUSPECT = 2.55
"""A case interrupts the first round if its next trial is worth this many times as much as that of an untried case."""
LOOKS_BROKEN = 7
"""How many times as well a break must explain a case's trials as anything else, to be worth confirming."""
SIDE_INTEREST = 0.15
AFTER_A_GAIN = 2
"""How many times as much the search for harm is worth once the edit is known to have changed something."""
TRIALS_PER_CASE, SPARE_TRIALS, MOST_TRIALS_OF_A_CASE = 20, 80, 120
TRIES_TO_MEASURE = 3
HINT = math.log(3)
"""With this much evidence of harm, a run whose alpha is smaller gets more trials to reach its proof."""
MOST_TO_CONFIRM = 3


class ScheduledTrial(NamedTuple):
    """One trial: the nth of a case on one side, counting from 1."""

    case: int
    side: Side
    n: int


class StoredScore(NamedTuple):
    """A trial of the old Skill from an earlier run, and whether today's edit would have spared it."""

    score: float
    spared: bool | None = None


@dataclass
class _Purchase:
    """A single trial or a pair. A pair has the bets of each set of tests that there was at its launch."""

    trials: list[ScheduledTrial]
    bets: list[tuple[Bet, Bet]] = field(default_factory=list)
    scores: dict[Side, Score] = field(default_factory=dict)
    spared: dict[Side, bool | None] = field(default_factory=dict)

    @property
    def case(self) -> int:
        return self.trials[0].case


class Scheduler:
    """Tries the new side of every case, then buys single trials to find suspects and pairs to prove them.

    Trials that depend on results are launched while fewer than `window` are unsettled. They are settled in the order
    of launch, since failures often finish sooner, and each choice is made at a fixed point in that order. So the same
    scores give the same run, whichever trial finishes first.

    `stored`, `outdated` and `triggers` go by the number of the case. The model may have changed since the stored trials
    of an `outdated` one. `admit` is asked at the launch of each pair, and a pair that it refuses only steers. `stops`
    has the number of `settled` purchases at each earlier end of a run that is resumed. The trials that were lost by
    then are handed out again at that point.
    """

    def __init__(
        self,
        cases: int,
        *,
        window: int = 1,
        seed: int | str = 0,
        alpha: float = ALPHA,
        stored: Mapping[int, Sequence[StoredScore]] | None = None,
        outdated: Collection[int] = (),
        triggers: Collection[int] = (),
        admit: Callable[[ScheduledTrial, ScheduledTrial], bool] = lambda old, new: True,
        stops: Sequence[int] = (),
    ) -> None:
        self.alpha, self.stored, self._outdated = alpha, stored or {}, outdated
        scores = {case: [each.score for each in trials] for case, trials in self.stored.items()}
        self._well_known = offers.well_known(map(len, scores.values()), cases)
        self.tests = [BothTests(cases, alpha, scores, outdated)]
        """As measured, and once a trial is missing also as if all such had failed, and passed."""
        self.set_aside, self._drift = SetAside(triggers), Drift()
        self.dropped_stored = False
        """The fresh trials of the old Skill disagreed with the stored ones, which steer nothing from then on."""
        self.partners: dict[ScheduledTrial, ScheduledTrial] = {}
        """The old trial of each pair that is evidence, by its new one."""
        self.settled = 0
        self.lost: list[ScheduledTrial] = []
        """The missing trials that it has gone on without."""
        self._stops = stops
        self._not_retried: list[list[ScheduledTrial]] = []
        self._retries: deque[list[ScheduledTrial]] = deque()
        self._cases, self._window, self._random, self._admit = cases, window, random.Random(seed), admit
        self._purchases: dict[ScheduledTrial, _Purchase] = {}
        self._unsettled: deque[_Purchase] = deque()
        self._ready: deque[ScheduledTrial] = deque()
        self._last: Counter[tuple[int, Side]] = Counter()
        self._running: Counter[int] = Counter()
        self._launched: Counter[int] = Counter()
        self._losses: Counter[int] = Counter()
        self._under_way = self._spent_aside = 0
        self._lacking: dict[Side, dict[int, None]] = {"old": {}, "new": {}}
        self._untried: deque[int] = deque()
        for place, case in enumerate(self._random.sample(range(cases), cases)):
            if place < SINGLE_AT_FIRST * cases or case in self.stored or case in triggers:
                self._launch(case, NEW)
            else:
                self._untried.append(case)
        self._fill_window()

    def next(self) -> ScheduledTrial | None:
        """None until another trial finishes."""
        return self._ready.popleft() if self._ready else None

    def finished(self, scheduled: ScheduledTrial, score: Score, spared: bool | None = None) -> None:
        """`spared` is whether the trial met nothing that changed, if that is known."""
        purchase = self._purchases[scheduled]
        purchase.scores[scheduled.side], purchase.spared[scheduled.side] = score, spared
        while self._unsettled and len(self._unsettled[0].scores) == len(self._unsettled[0].trials):
            self._settle(self._unsettled.popleft())
            self._fill_window()
            if self.settled in self._stops and self.answer != "regressed":
                self._retry_lost()

    @property
    def launched(self) -> Collection[ScheduledTrial]:
        """The trials so far, in the order of their launch."""
        return self._purchases.keys()

    @property
    def most_trials(self) -> int:
        return round((TRIALS_PER_CASE * self._cases + SPARE_TRIALS) * self._stretch)

    @property
    def _stretch(self) -> float:
        """The pairs that a proof takes grow with the logarithm of 1/alpha. A harmless edit seldom pays for that."""
        if self.alpha < ALPHA and any(both.worse.evidence >= HINT or both.worse.proven for both in self.tests):
            return math.log(self.alpha, ALPHA)
        return 1

    @property
    def done(self) -> bool:
        return not self._unsettled

    @property
    def never_measured(self) -> list[int]:
        return [case for case in range(self._cases) if self._side_lacking(case)]

    def confirms(self, case: int) -> bool:
        return all(case in both.worse.confirmed for both in self.tests)

    @property
    def answer(self) -> Answer:
        """A regression stands once it is proven. Any other answer needs every case and the whole run."""
        found, *others = {both.answer for both in self.tests}
        settled = found == "regressed" or (self.done and not self.never_measured)
        return found if settled and not others else "incomplete"

    def _fill_window(self) -> None:
        while self._under_way < self._window and self._retries:
            self._start(self._retries.popleft())
        while self._under_way < self._window and (choice := self._choose()):
            self._launch(*choice)

    def _retry_lost(self) -> None:
        """Nothing need be supposed of a trial that is run again. If its partner's score is known, it only steers."""
        measured, *supposed = self.tests
        for other in supposed:
            measured.worse.lower_to(other.worse)
            measured.better.lower_to(other.better)
        self._retries.extend(self._not_retried)
        self.tests, self._not_retried, self._losses = [measured], [], Counter()
        self._fill_window()

    def _launch(self, case: int, sides: Sides) -> None:
        self._last.update((case, side) for side in sides)
        self._launched[case] += len(sides)
        self._start([ScheduledTrial(case, side, self._last[case, side]) for side in sides])

    def _start(self, trials: list[ScheduledTrial]) -> None:
        """A pair is given with its old trial first."""
        purchase = _Purchase(trials.copy())
        if len(trials) == len(PAIR):
            if self._admit(*trials):
                purchase.bets = [both.bet(purchase.case) for both in self.tests]
                self.partners[trials[1]] = trials[0]
            self._random.shuffle(trials)
        self._unsettled.append(purchase)
        self._running[purchase.case] += 1
        self._under_way += len(trials)
        self._purchases.update(dict.fromkeys(trials, purchase))
        self._ready.extend(trials)

    def _settle(self, purchase: _Purchase) -> None:
        case, scores = purchase.case, purchase.scores
        self._running[case] -= 1
        self._under_way -= len(scores)
        self.settled += 1
        if lost := [trial for trial in purchase.trials if scores[trial.side] is None]:
            self.lost += lost
            self._not_retried.append(lost)
            self._losses[case] += 1
            if len(self.tests) == 1:
                self.tests += [self.tests[0].supposing(filling) for filling in (0, 1)]
        self._note_reads(purchase)
        for place, both in enumerate(self.tests):
            bets = purchase.bets[place if place < len(purchase.bets) else 0] if purchase.bets else None
            both.settle(case, scores, bets, left_out=case in self.set_aside)
        self._note_what_lacks(case)
        if case in self.stored and not self.tests[0].worse.proven:
            self._check_stored(case)

    def _has_room_for(self, trials: int) -> bool:
        return len(self._purchases) + trials <= self.most_trials

    def _check_stored(self, case: int) -> None:
        self._drift.update(case, self.tests[0].worse.beliefs.tallies[case])
        if self._drift.is_likely and self._has_room_for(self._cases):  # An old trial of every case.
            dropped, self.stored, self.dropped_stored, self._well_known = self.stored, {}, True, 0
            for both in self.tests:
                both.drop_stored(self.set_aside)
            for each in dropped:
                self._note_what_lacks(each)

    def _note_what_lacks(self, case: int) -> None:
        for cases in self._lacking.values():
            cases.pop(case, None)
        if (side := self._side_lacking(case)) and self._is_open(case):
            self._lacking[side][case] = None

    def _note_reads(self, purchase: _Purchase) -> None:
        case, measured = purchase.case, self.tests[0].scores[purchase.case]
        sides = [trial.side for trial in purchase.trials]
        seen = [(score, purchase.spared[side]) for side in sides if (score := purchase.scores[side]) is not None]
        if seen and not any(measured.values()):  # Stored trials alone never set a case aside.
            seen += [each for each in self.stored.get(case, ()) if each.spared is not None]
        for score, spared in seen:
            self.set_aside.see(case, spared, passed=score == 1)
        self._spent_aside += len(sides) * (case in self.set_aside)

    def _side_lacking(self, case: int) -> Side | None:
        """Recent stored trials stand in for the old side if the new one has passed: the model may have got better."""
        scores = self.tests[0].scores[case]
        if not scores["new"]:
            return "new"
        stand_in = case in self.stored and case not in self._outdated and 1 in scores["new"]
        return None if scores["old"] or case in self.set_aside or stand_in else "old"

    def _is_open(self, case: int) -> bool:
        """A case whose trials keep going missing is given up."""
        if self._launched[case] >= MOST_TRIALS_OF_A_CASE * self._stretch:
            return False
        return case not in self._losses or self._losses[case] < TRIES_TO_MEASURE + self._measured(case)

    def _measured(self, case: int) -> int:
        return min(map(len, self.tests[0].scores[case].values()))

    def _first_free(self, cases: Iterable[int], sides: Sides) -> tuple[int, Sides] | None:
        return next(((case, sides) for case in cases if not self._running[case] and self._is_open(case)), None)

    def _choose(self) -> tuple[int, Sides] | None:
        is_proven = all(both.worse.proven for both in self.tests)
        if self._untried:
            return (self._untried.popleft(), NEW) if is_proven else self._first_round()
        room = self.most_trials - len(self._purchases)
        if is_proven:
            return self._after_proof() if room >= len(PAIR) else None
        if room < len(PAIR) + len(self._lacking["old"]):  # Without these the run would have no answer.
            return self._first_free(self._lacking["old"], OLD) if room > 0 else None
        if choice := self._first_free(self._lacking["new"], NEW):
            return choice
        for test, is_worse, interest in self._open_tests():
            if self._awaits_proof(test, is_worse):
                return None
            least = offers.least_worth(test, self._spent / self._stretch, self._well_known) / interest
            offer, to_go_ahead = offers.best_offer(test, self._running, self._is_open)
            if offer and offer.worth >= max(least, to_go_ahead):
                return offer.case, _sides(offer, is_worse)
            if to_go_ahead >= least:
                return None
        return self._first_free(self._lacking["old"], OLD) or self._first_free(self.set_aside.in_doubt(), NEW)

    @property
    def _spent(self) -> int:
        """The trials so far, less those of cases that were set aside."""
        return len(self._purchases) - self._spent_aside

    def _first_round(self) -> tuple[int, Sides]:
        """A harmless edit needs an old trial of each case anyway, and in a pair it is evidence too."""
        test = self.tests[0].worse
        if test.proven or self._awaits_proof(test, True) or self.set_aside.is_most:
            return self._untried.popleft(), NEW
        offer, to_go_ahead = offers.best_offer(test, self._running, self._is_open)
        is_clear = to_go_ahead > CLEAR_SUSPECT * offers.best_buy(test, SidesTally())[0]
        if not is_clear or not self._has_room_for(len(PAIR) * (1 + self._cases)):
            return self._untried.popleft(), PAIR
        if offer and offer.worth >= to_go_ahead:
            return offer.case, _sides(offer, True)
        return self._untried.popleft(), NEW  # If the suspect under way is proven, no old trial will be needed.

    def _open_tests(self) -> Iterator[tuple[BettingTest, bool, float]]:
        """Harm comes first. Supposed outcomes are followed up only on a strong hint, or to reach agreement."""
        agreed = len(self.tests) == 1 or len({both.answer for both in self.tests}) == 1
        for is_worse in (True, False):
            for both in self.tests:
                if not both.worse.proven and not (test := both.worse if is_worse else both.better).proven:
                    interest = SIDE_INTEREST if agreed and both.filling is not None else 1.0
                    yield test, is_worse, interest * (AFTER_A_GAIN if both.better.proven else 1)

    def _awaits_proof(self, test: BettingTest, is_worse: bool) -> bool:
        """Whether the pairs under way may be all that it takes. Only the latest are looked at, to bound the work."""
        latest = islice(reversed(self._unsettled), self._window)
        return test.could_prove([each.bets[0][not is_worse] for each in latest if each.bets])

    def _after_proof(self) -> tuple[int, Sides] | None:
        """Show whether the failing cases passed before. If a few look broken outright, more pairs can name them."""
        lacking, beliefs = self._lacking["old"], self.tests[0].worse.beliefs
        while lacking:
            del lacking[case := next(iter(lacking))]
            is_unclear = case not in self.stored or beliefs.harmed(case) >= SUSPICION
            if is_unclear and 1 not in self.tests[0].scores[case]["new"] and not self._running[case]:
                return case, OLD
        broken = (case for tally, cases in beliefs.alike.items() if _looks_broken(tally) for case in cases)
        if len(few := list(islice(broken, MOST_TO_CONFIRM + 1))) > MOST_TO_CONFIRM:
            return None
        choice = self._first_free((case for case in few if not self.confirms(case)), PAIR)
        # One failure may be luck, and a single trial is the cheaper way to find out.
        return (choice[0], NEW) if choice and beliefs.tallies[choice[0]].failed_now < 2 else choice


def _sides(offer: offers.Offer, is_worse: bool) -> Sides:
    """In the test for an improvement, the old side is the one that may have fallen."""
    return PAIR if offer.kind == "pair" else NEW if (offer.kind == "now") == is_worse else OLD


def _looks_broken(tally: SidesTally) -> bool:
    always_passed = tally.passed_before + tally.passed_stored and not tally.failed_before + tally.failed_stored
    if always_passed and tally.failed_now and not tally.passed_now:
        return True
    return if_harmed(tally, BROKEN).fit > LOOKS_BROKEN * max(if_harmed(tally, WEAKENED).fit, if_unchanged(tally).fit)
