"""How often `run --against` raises the alarm and at what cost: its own scheduler on simulated agents.

    python contrib/benchmarks/verdicts.py [--repeats N] [SUITE ...]
    python contrib/benchmarks/verdicts.py --fixed [--repeats N] [SUITE ...]
    python contrib/benchmarks/verdicts.py --skills 1 5 20 [--repeats N] [SUITE ...]

Every run is seeded, so the figures repeat. Every figure that falls short of its target is listed, and the exit code
is 1 if sampling error cannot explain one of them. To tune the scheduler, use another --seed than the one for the docs.
"""

import argparse
import heapq
import itertools
import math
import random
import statistics
import sys
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from skilled.contract.contrast import decide
from skilled.contract.statistics import ALPHA, CaseCounts
from skilled_plugins.plans.against.scheduler import Scheduler, StoredScore

SOLID, BROKEN, FAILING, FLAKY = 0.98, 0.05, 0.03, (0.6, 0.7, 0.8)
POOR = (0.1, 0.3, 0.5, 0.7)


@dataclass(frozen=True)
class Suite:
    """`rates` is mixed (a quarter flaky, a tenth failing, the rest solid), flaky, coins, poor or solid.

    Each case has `stored` trials of the old Skill, made by a model that has since got `better`, `worse` or
    `worse at one`, if `drift` says so. They are from the last few hours unless `outdated`. With `readers`, only so many
    cases ever meet the edit, each in the share `reading` of its trials.
    """

    cases: int = 20
    rates: str = "mixed"
    parallelism: int = 1
    checks: int = 1
    missing: float = 0.0
    stored: int = 0
    drift: str = ""
    outdated: bool = False
    readers: int | None = None
    reading: float = 1.0

    def pass_rates(self, rng):
        if self.rates == "mixed":
            flaky, failing = math.ceil(self.cases / 4), round(self.cases / 10)
            solid = self.cases - flaky - failing
            return rng.choices(FLAKY, k=flaky) + [FAILING] * failing + [SOLID] * solid
        return rng.choices({"flaky": FLAKY, "coins": [0.5], "poor": POOR, "solid": [SOLID]}[self.rates], k=self.cases)

    def trial(self, rng, rate):
        """With several checks, each holds on its own, and they all do at the case's pass rate."""
        if rng.random() < self.missing:
            return None
        held = sum(rng.random() < rate ** (1 / self.checks) for _ in range(self.checks))
        return held / self.checks

    def stored_trials(self, rng, old):
        """A model that has got better failed half of the cases outright. One that has got worse passed them all.

        One that has got worse at one case passed the one that the edit fixes.
        """
        if self.drift == "worse at one":
            old = [SOLID if rate == BROKEN else rate for rate in old]
        elif self.drift:
            old = [SOLID if self.drift == "worse" else rng.choice([FAILING, rate]) for rate in old]
        scores = ([self.trial(rng, rate) for _ in range(self.stored)] for rate in old)
        stored = ([StoredScore(score) for score in each if score is not None] for each in scores)
        return {case: each for case, each in enumerate(stored) if each}

    def reached(self, rng, old, new):
        """The cases that read what changed: those that fell, then those that rose, and others by chance."""
        falls = [round(before - now, 9) for before, now in zip(old, new, strict=True)]
        order = sorted(range(self.cases), key=lambda case: (falls[case] <= 0, -abs(falls[case]), rng.random()))
        return set(order[: self.readers])


SUITES = {
    "20 cases": Suite(),
    "3 cases": Suite(cases=3),
    "8 cases": Suite(cases=8),
    "50 cases": Suite(cases=50),
    "All flaky": Suite(rates="flaky"),
    "All coin tosses": Suite(rates="coins"),
    "None flaky": Suite(rates="solid"),
    "Seldom passing": Suite(cases=12, rates="poor"),
    "Parallelism 4": Suite(parallelism=4),
    "Parallelism 8": Suite(parallelism=8),
    "Partial scores": Suite(checks=4),
    "5% missing": Suite(missing=0.05),
}
SUITES |= {f"{name}, stored": replace(suite, stored=5) for name, suite in SUITES.items()}
SUITES |= {
    "Stored, the model got better": Suite(stored=5, drift="better"),
    "Stored, the model got worse": Suite(stored=5, drift="worse"),
    "Stored, the model got worse at one case": Suite(stored=5, drift="worse at one"),
    "Stored days ago": Suite(stored=5, outdated=True),
    "Stored days ago, the model got worse at one case": Suite(stored=5, drift="worse at one", outdated=True),
    "One stored trial": Suite(stored=1),
    "2 cases read the edit": Suite(readers=2),
    "2 read it half the time": Suite(readers=2, reading=0.5),
    "All read it half the time": Suite(readers=20, reading=0.5),
}


def with_best(rates, count, level):
    """The steadiest cases change. The scheduler shuffles the cases, so their places tell it nothing."""
    chosen = sorted(range(len(rates)), key=rates.__getitem__)[-count:]
    return [level(rate) if case in chosen else rate for case, rate in enumerate(rates)]


def one_broken(rates):
    return with_best(rates, 1, lambda rate: BROKEN)


def one_broken_and_the_rest_fixed(rates):
    return [SOLID if now == before else now for before, now in zip(rates, one_broken(rates), strict=True)]


# Each gives the pass rates before and after, and the verdict to count.
CHANGES = {
    "No change": lambda rates: (rates, rates, "regressed"),
    "One breaks": lambda rates: (rates, one_broken(rates), "regressed"),
    "Three halve": lambda rates: (rates, with_best(rates, 3, lambda rate: rate * 0.5 / SOLID), "regressed"),
    "All lose a fifth": lambda rates: (rates, [rate * 0.8 for rate in rates], "regressed"),
    "One breaks, others gain": lambda rates: (rates, one_broken_and_the_rest_fixed(rates), "regressed"),
    "Only gains": lambda rates: (rates, [rate + (1 - rate) / 10 for rate in rates], "regressed"),
    "One is fixed": lambda rates: (one_broken(rates), rates, "improved"),
}
OTHER_CHANGES = {
    "A flaky case breaks": lambda rates: (rates, [BROKEN, *rates[1:]], "regressed"),
    "All gain a quarter": lambda rates: ([rate * 0.8 for rate in rates], rates, "improved"),
}
"""For the first suite, whose first case is flaky."""
HARMLESS = ("No change", "Only gains")
AMONG_OTHERS = ("No change", "One breaks", "Three halve", "All lose a fifth")
FIXED_DESIGNS = {"20 cases": (3, 5, 7, 12), "8 cases": (7,), "50 cases": (7,), "All flaky": (7,)}
TARGETS = {
    0: {"No change": (0, 88), "One breaks": (0.98, 52), "Three halve": (0.95, 75), "All lose a fifth": (0.95, 108)},
    5: {"No change": (0, 55), "One breaks": (0.98, 36), "Three halve": (0.95, 56), "All lose a fifth": (0.95, 100)},
}
"""On the first suite at any parallelism, by its stored trials: the least share of alarms, and the most trials."""
MOST_IF_TWO_READ = 40
BY_PAIRS_ALONE = {
    "20 cases": (99.4, 96.8, 96.1, 99.4, 96.9),
    "3 cases": (100, 99.8, 74.2, 99.1, 97.9),
    "8 cases": (99.5, 98.3, 82.6, 99.9, 98.2),
    "50 cases": (94.2, 85.7, 99.4, 93.3, 92.4),
    "All flaky": (94.2, 75.1, 61.3, 96.0, 75.9),
    "All coin tosses": (66.8, 24.2, 42.7, 86.1, 24.3),
    "None flaky": (99.2, 97.1, 99.7, 99.7, 98.1),
    "Seldom passing": (91.4, 70.4, 28.0, 96.5, 56.0),
    "Parallelism 4": (99.0, 97.4, 96.7, 99.7, 97.6),
    "Parallelism 8": (99.7, 97.2, 98.3, 99.8, 97.9),
    "Partial scores": (98.5, 96.7, 98.8, 99.8, 96.3),
    "5% missing": (98.4, 93.4, 88.0, 99.1, 93.1),
}
"""The power in percent of the scheduler of 0.1.0, for each change that is not harmless, from 1,000 runs."""
OTHERS_BY_PAIRS_ALONE = {"A flaky case breaks": 91.2, "All gain a quarter": 90.5}
"""The same for the first suite's other changes, from 400 runs."""
POWER_TO_LOSE = 3
REPEATS, FEWER_REPEATS = 600, 200
"""For the suites that have targets for their trials, and for the rest."""


class Result(NamedTuple):
    """The shares of runs with the verdict to count and with none, and the mean trials with its standard error."""

    share: float
    incomplete: float
    trials: float
    error: float


def simulate(suite, old, new, rng, skills=1):
    """One run: its verdict and its trials. Failures finish sooner than passes, as they often do."""
    seed, stored = rng.getrandbits(32), suite.stored_trials(rng, old)
    earlier = {"stored": stored, "outdated": set(stored) if suite.outdated else ()}
    scheduler = Scheduler(suite.cases, window=suite.parallelism, seed=seed, alpha=ALPHA / skills, **earlier)
    readers = suite.reached(rng, old, new) if suite.readers else None
    running, now, trials = [], 0.0, itertools.count()
    while True:
        while len(running) < suite.parallelism and (slot := scheduler.next()):
            spared = None if readers is None else slot.case not in readers or rng.random() >= suite.reading
            score = suite.trial(rng, (old if slot.side == "old" or spared else new)[slot.case])
            heapq.heappush(running, (now + rng.random() * (3 if score == 1 else 1), next(trials), slot, score, spared))
        if not running:
            return scheduler.answer, next(trials)
        now, _, slot, score, spared = heapq.heappop(running)
        scheduler.finished(slot, score, spared)


def fixed_design(iterations):
    """What `compare` decides about two runs with as many iterations each."""

    def run(suite, old, new, rng):
        def passes(rate):
            return sum(suite.trial(rng, rate) == 1 for _ in range(iterations))

        tables = [CaseCounts(passes(a), iterations, passes(b), iterations) for a, b in zip(old, new, strict=True)]
        return decide(tables), 2 * iterations * suite.cases

    return run


def measure(name, change, repeats, run=simulate, seed=0):
    suite, rng = SUITES[name], random.Random(f"{name}/{change}/{seed}")
    answers, spent = Counter(), []
    for _ in range(repeats):
        old, new, wanted = (CHANGES | OTHER_CHANGES)[change](suite.pass_rates(rng))
        answer, trials = run(suite, old, new, rng)
        answers[answer] += 1
        spent.append(trials)
    error = statistics.pstdev(spent) / math.sqrt(repeats)
    return Result(answers[wanted] / repeats, answers["incomplete"] / repeats, statistics.fmean(spent), error)


def measure_among(skills, name, change, repeats, seed=0):
    """As `measure`, for one of several changed Skills. After a harmless change, an alarm on any of them counts."""
    run = partial(simulate, skills=skills)
    if change not in HARMLESS:
        return measure(name, change, repeats, run, seed)

    def run_all(suite, old, new, rng):
        answers, trials = zip(*(run(suite, old, new, rng) for _ in range(skills)), strict=True)
        worst = "regressed" if "regressed" in answers else "incomplete" if "incomplete" in answers else ""
        return worst, sum(trials) / skills

    return measure(name, change, repeats, run_all, seed)


def has_targets(suite):
    return replace(suite, parallelism=1, stored=0) == Suite() and suite.stored in TARGETS


def released_power(name, change):
    """In percent, or None. The scheduler of 0.1.0 used no stored trials."""
    if change in HARMLESS or not (powers := BY_PAIRS_ALONE.get(name.removesuffix(", stored"))):
        return None
    changes = [each for each in CHANGES if each not in HARMLESS]
    return (dict(zip(changes, powers, strict=True)) | OTHERS_BY_PAIRS_ALONE)[change]


def target(name, change):
    """The least share of runs with the verdict, and the most trials on average."""
    suite, least, most = SUITES[name], 0, math.inf
    if has_targets(suite):
        least, most = TARGETS[suite.stored].get(change, (least, most))
    if suite == Suite(readers=2) and change in ("No change", "One breaks"):
        most = MOST_IF_TWO_READ
    return max(least, ((released_power(name, change) or 0) - POWER_TO_LOSE) / 100), most


def shortfalls(name, change, result, repeats):
    """Yields each figure that is short of its target: in words, and whether by more than two standard errors."""
    least, most = target(name, change)
    bound, sign = (ALPHA, 1) if change in HARMLESS else (least, -1)
    if (excess := round(sign * (result.share - bound), 9)) > 0:
        error = math.sqrt(bound * (1 - bound) / repeats)
        yield f"{name}: {change}: {result.share:.1%} against {bound:.1%}", excess > 2 * error
    if (excess := result.trials - most) > 0:
        yield f"{name}: {change}: {result.trials:.1f} trials against {most}", excess > 2 * result.error


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def cell(result, released=None):
    incomplete = f" ({result.incomplete:.1%})" if result.incomplete else ""
    return f"{result.share:.1%} @ {result.trials:.0f}{incomplete}" + (f" [{released:.1f}]" if released else "")


def repeats_for(name, options):
    return options.repeats or (REPEATS if has_targets(SUITES[name]) else FEWER_REPEATS)


def several_skills(options):
    """Prints a row for each suite and number of changed Skills. Yields the shortfalls in false alarms."""
    for name, skills in itertools.product(options.suites or ["8 cases"], options.skills):
        label, repeats = f"{name}, {skills} changed", repeats_for(name, options)
        results = {change: measure_among(skills, name, change, repeats, options.seed) for change in AMONG_OTHERS}
        print_row(label, f"{repeats:,}", *map(cell, results.values()))
        for words, is_clear in shortfalls(name, "No change", results["No change"]._replace(trials=0), repeats):
            yield words.replace(name, label), is_clear


def one_skill(options):
    """Prints a row for each suite, and one for each other change to the first. Yields the shortfalls."""
    names = options.suites or SUITES
    rows = [(name, name, CHANGES) for name in names]
    rows += [(f"20 cases: {change}", "20 cases", [change]) for change in OTHER_CHANGES if "20 cases" in names]
    for label, name, changes in rows:
        repeats = repeats_for(name, options)
        results = {change: measure(name, change, repeats, seed=options.seed) for change in changes}
        print_row(label, f"{repeats:,}", *(cell(results[each], released_power(name, each)) for each in changes))
        for change, result in results.items():
            yield from shortfalls(name, change, result, repeats)


def fixed_designs(options):
    for name in options.suites or SUITES:
        for iterations in FIXED_DESIGNS.get(name, ()):
            repeats, run = repeats_for(name, options), fixed_design(iterations)
            results = (measure(name, change, repeats, run, options.seed) for change in CHANGES)
            print_row(f"{name}, `compare` on {iterations} iterations", f"{repeats:,}", *map(cell, results))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES).replace("%", "%%"))
    parser.add_argument("--repeats", type=int, help=f"default: {REPEATS} for the main suites, else {FEWER_REPEATS}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--skills", type=int, nargs="+", metavar="N", help="how many Skills changed in one run")
    parser.add_argument("--fixed", action="store_true", help="measure `compare` on repeated runs instead")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    print("Share of runs with the verdict @ mean trials (share incomplete) [share with version 0.1.0]\n")
    columns = AMONG_OTHERS if options.skills else CHANGES
    print_row("Suite", "Runs", *columns)
    print_row(*["---"] * (len(columns) + 2))
    if options.fixed:
        return fixed_designs(options)
    short = dict(several_skills(options) if options.skills else one_skill(options))
    for words, is_clear in short.items():
        print("Missed:" if is_clear else "Short, within sampling error:", words)
    sys.exit(any(short.values()))


if __name__ == "__main__":
    main()
