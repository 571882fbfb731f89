"""How often `--bisect` names the edit that caused a regression, and at what cost.

Its own search runs on simulated agents, after `--against`'s own scheduler has said "regressed" of 20 cases.

    python contrib/benchmarks/culprits.py [--repeats N] [--seed TEXT] [WORLD ...]

Every run is seeded, so the figures repeat. Tune on another seed than the default. Exits 1 if a target is missed.
"""

import argparse
import heapq
import itertools
import random
import sys
from dataclasses import dataclass
from statistics import fmean

from verdicts import SOLID, SUITES, Suite

from skilled.contract.statistics import ALPHA
from skilled_plugins.plans.against.scheduler import Scheduler
from skilled_plugins.plans.bisect.fallen import fallen_cases
from skilled_plugins.plans.bisect.search import CauseSearch

BUDGET, WANTED = 40, 0.9


@dataclass(frozen=True)
class World:
    """So many `cases` go from passing at the rate `good` to `bad`, and the rest of the suite stays as it was.

    `harm` says how the `culprits` act: any of them does the harm, all together do, or each on a case of its own.
    """

    parts: int = 16
    culprits: int = 1
    harm: str = "any"
    cases: int = 1
    good: float = SOLID
    bad: float = 0.05
    suite: Suite = SUITES["20 cases"]
    entangled: bool = False
    """Two harmless parts need each other, so that every case that fell fails if only one is undone."""
    has_target: bool = False

    def rate(self, order, case, undone):
        """`order` has the parts, the culprits first."""
        if self.entangled and (order[-1] in undone) != (order[-2] in undone):
            return 0
        kept = [part not in undone for part in order[: self.culprits]]
        is_harmed = kept[case] if self.harm == "own" else all(kept) if self.harm == "all" else any(kept)
        return self.bad if is_harmed else self.good


WORLDS = {
    "One case breaks": World(has_target=True),
    "Three cases break": World(cases=3, has_target=True),
    "With stored trials": World(suite=SUITES["20 cases, stored"], has_target=True),
    "8 trials at once": World(suite=SUITES["Parallelism 8"], has_target=True),
    "5% of trials missing": World(suite=SUITES["5% missing"], has_target=True),
    "A flaky case breaks (70% to 5%)": World(good=0.7),
    "Three cases halve (98% to 50%)": World(cases=3, bad=0.5),
    "A flaky case falls (70% to 30%)": World(good=0.7, bad=0.3),
    "Two culprits, a case each": World(culprits=2, cases=2, harm="own"),
    "Two culprits, the same case": World(culprits=2),
    "Two that only harm together": World(culprits=2, harm="all"),
    "Two harmless parts need each other": World(entangled=True),
    "Three culprits, the same case": World(culprits=3),
    "No culprit: a false alarm": World(culprits=0, cases=3, good=0.7, bad=0.2),
    "4 parts": World(parts=4),
    "64 parts": World(parts=64),
}


def carry_out(chooser, suite, rate_of, rng):
    """Run the trials of a scheduler or a search. Failures finish sooner than passes."""
    running, now, order = [], 0.0, itertools.count()
    while True:
        while len(running) < suite.parallelism and (trial := chooser.next()):
            score = suite.trial(rng, rate_of(trial))
            heapq.heappush(running, (now + rng.random() * (3 if score == 1 else 1), next(order), trial, score))
        if not running:
            return
        now, _, trial, score = heapq.heappop(running)
        chooser.finished(trial, score)


def regression(world, rng):
    """The old pass rates, of which the last ones fell, and a scheduler that has proved it.

    A true false alarm is too rare to wait for. With no culprit, the new side has bad luck until the verdict.
    """
    suite = world.suite
    while True:
        steady = suite.pass_rates(rng)[: -world.cases]
        rates = {"old": steady + [world.good] * world.cases, "new": steady + [world.bad] * world.cases}
        stored = suite.stored_trials(rng, rates["old"])
        scheduler = Scheduler(suite.cases, window=suite.parallelism, seed=rng.getrandbits(32), stored=stored)
        carry_out(scheduler, suite, lambda trial: rates[trial.side][trial.case], rng)  # noqa: B023
        if scheduler.answer == "regressed":
            return rates["old"], scheduler


def simulate(world, rng):
    """One search: its culprits, the parts that it confirmed, and its trials."""
    (rates, scheduler), order = regression(world, rng), rng.sample(range(world.parts), world.parts)
    fallen = fallen_cases(scheduler, lambda case: range(world.parts))
    numbers, unharmed = [*fallen], len(rates) - world.cases

    def rate_of(trial):
        case = numbers[trial.case]
        return rates[case] if case < unharmed else world.rate(order, case - unharmed, trial.undone)

    search = CauseSearch([*fallen.values()], window=world.suite.parallelism, seed=rng.getrandbits(32))
    carry_out(search, world.suite, rate_of, rng)
    confirmed = {part for found in search.findings() for part, test in found.tests.items() if test.proven}
    return set(order[: world.culprits]), confirmed, search.trials


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help="; ".join(WORLDS).replace("%", "%%"))
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--seed", default="reported")
    options, missed = parser.parse_args(), []
    if unknown := set(options.worlds) - set(WORLDS):
        parser.error(f"no such world: {', '.join(sorted(unknown))}")
    print(f"| World | All confirmed | Within {BUDGET} trials | Some confirmed | A wrong one | Mean trials |")
    print("| --- " * 6 + "|")
    for name in options.worlds or WORLDS:
        world, rng = WORLDS[name], random.Random(f"{options.seed}/{name}")
        runs = [simulate(world, rng) for _ in range(options.repeats)]
        right = fmean(bool(found) and found == true for true, found, _ in runs)
        soon = fmean(bool(found) and found == true and trials <= BUDGET for true, found, trials in runs)
        some = fmean(bool(found & true) for true, found, _ in runs)
        wrong = fmean(bool(found - true) for true, found, _ in runs)
        trials = fmean(trials for _, _, trials in runs)
        print(f"| {name} | {right:.1%} | {soon:.1%} | {some:.1%} | {wrong:.1%} | {trials:.0f} |", flush=True)
        if wrong > ALPHA or (world.has_target and soon < WANTED):
            missed.append(name)
    if missed:
        print(f"Missed a target: {'; '.join(missed)}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
