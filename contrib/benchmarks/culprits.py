"""How often `--bisect` names the edit that caused a regression, and at what cost: its own search on simulated agents.

    python contrib/benchmarks/culprits.py [--repeats N] [WORLD ...]

Every run is seeded, so the figures repeat. Exits 1 if a target is missed.
"""

import argparse
import heapq
import itertools
import random
import sys
from dataclasses import dataclass
from statistics import fmean

from skilled.contract.statistics import ALPHA
from skilled_plugins.plans.bisect.search import FallenCase, Search

LEAD, BUDGET, WANTED = 4, 40, 0.9


@dataclass(frozen=True)
class World:
    """`harm` says how the `culprits` act: any of them does the harm, all together do, or each on a case of its own."""

    parts: int = 16
    culprits: int = 1
    harm: str = "any"
    cases: int = 1
    good: float = 0.98
    bad: float = 0.05
    innocent_cases: int = 0
    """Flaky cases that seemed to fall by chance."""
    parallelism: int = 1
    missing: float = 0.0
    has_target: bool = False

    def rate(self, culprits, case, undone):
        if case >= self.cases:
            return 0.7
        kept = [part not in undone for part in culprits]
        is_harmed = kept[case] if self.harm == "own" else all(kept) if self.harm == "all" else any(kept)
        return self.bad if is_harmed else self.good


WORLDS = {
    "One case breaks": World(has_target=True),
    "Three cases break": World(cases=3, has_target=True),
    "Two more seem to, by chance": World(innocent_cases=2, has_target=True),
    "8 trials at once": World(parallelism=8, has_target=True),
    "5% of trials missing": World(missing=0.05, has_target=True),
    "A flaky case breaks (70% to 5%)": World(good=0.7),
    "Three cases halve (98% to 50%)": World(cases=3, bad=0.5),
    "A flaky case falls (70% to 30%)": World(good=0.7, bad=0.3),
    "Two culprits, a case each": World(culprits=2, cases=2, harm="own"),
    "Two culprits, the same case": World(culprits=2),
    "Two that only harm together": World(culprits=2, harm="all"),
    "Three culprits, the same case": World(culprits=3),
    "No culprit: a false alarm": World(culprits=0, cases=0, innocent_cases=2),
    "4 parts": World(parts=4),
    "64 parts": World(parts=64),
}


def fallen_case(world, old_rate, new_rate, rng):
    """The pairs that made a case a suspect: the old version has won `LEAD` more of them. So they overstate its fall."""
    while True:
        old, new = [], []
        while len(old) < 12:
            old.append(float(rng.random() < old_rate))
            new.append(float(rng.random() < new_rate))
            if sum(old) - sum(new) == LEAD:
                return FallenCase(old, new, range(world.parts))


def simulate(world, rng):
    """One search: its culprits, the parts that it confirmed, and its trials. Failures finish sooner than passes."""
    culprits, everything = rng.sample(range(world.parts), world.culprits), range(world.parts)
    cases = [
        fallen_case(world, world.rate(culprits, case, everything), world.rate(culprits, case, ()), rng)
        for case in range(world.cases + world.innocent_cases)
    ]
    search = Search(cases, window=world.parallelism, seed=rng.getrandbits(32))
    running, now, order = [], 0.0, itertools.count()
    while True:
        while len(running) < world.parallelism and (trial := search.next()):
            passed = rng.random() < world.rate(culprits, trial.case, trial.undone)
            score = None if rng.random() < world.missing else float(passed)
            heapq.heappush(running, (now + rng.random() * (3 if passed else 1), next(order), trial, score))
        if not running:
            confirmed = {part for found in search.findings() for part, test in found.tests.items() if test.proven}
            return set(culprits), confirmed, search.trials
        now, _, trial, score = heapq.heappop(running)
        search.finished(trial, score)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help="; ".join(WORLDS).replace("%", "%%"))
    parser.add_argument("--repeats", type=int, default=200)
    options, missed = parser.parse_args(), []
    print(f"| World | All confirmed | Within {BUDGET} trials | Some confirmed | A wrong one | Mean trials |")
    print("| --- " * 6 + "|")
    for name in options.worlds or WORLDS:
        world, rng = WORLDS[name], random.Random(name)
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
