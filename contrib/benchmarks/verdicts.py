"""How often `run --against` raises the alarm and at what cost: its own scheduler on simulated agents.

    python contrib/benchmarks/verdicts.py [--repeats N] [SUITE ...]
    python contrib/benchmarks/verdicts.py --skills 1 5 20 [--repeats N] [SUITE ...]

Every run is seeded, so the figures repeat. Exits 1 if a target is missed.
"""

import argparse
import heapq
import itertools
import math
import random
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial

from skilled.contract.contrast import decide
from skilled.contract.statistics import ALPHA, CaseCounts
from skilled_plugins.plans.against.scheduler import Scheduler

SOLID, FAILING, FLAKY = 0.98, 0.03, (0.6, 0.7, 0.8)


@dataclass(frozen=True)
class Suite:
    """`rates` is mixed (a quarter flaky, a tenth failing, the rest solid), flaky, coins or solid."""

    cases: int = 20
    rates: str = "mixed"
    parallelism: int = 1
    checks: int = 1
    missing: float = 0.0

    def pass_rates(self, rng):
        if self.rates == "mixed":
            flaky, failing = math.ceil(self.cases / 4), round(self.cases / 10)
            solid = self.cases - flaky - failing
            return rng.choices(FLAKY, k=flaky) + [FAILING] * failing + [SOLID] * solid
        return rng.choices({"flaky": FLAKY, "coins": [0.5], "solid": [SOLID]}[self.rates], k=self.cases)

    def trial(self, rng, rate):
        """With several checks, each holds on its own, and they all do at the case's pass rate."""
        if rng.random() < self.missing:
            return None
        held = sum(rng.random() < rate ** (1 / self.checks) for _ in range(self.checks))
        return held / self.checks


SUITES = {
    "20 cases": Suite(),
    "3 cases": Suite(cases=3),
    "8 cases": Suite(cases=8),
    "50 cases": Suite(cases=50),
    "All flaky": Suite(rates="flaky"),
    "All coin tosses": Suite(rates="coins"),
    "None flaky": Suite(rates="solid"),
    "Parallelism 8": Suite(parallelism=8),
    "Partial scores": Suite(checks=4),
    "5% missing": Suite(missing=0.05),
}


def with_best(rates, count, level):
    """The steadiest cases change. The scheduler shuffles the cases, so their places tell it nothing."""
    chosen = sorted(range(len(rates)), key=rates.__getitem__)[-count:]
    return [level(rate) if case in chosen else rate for case, rate in enumerate(rates)]


def one_broken(rates):
    return with_best(rates, 1, lambda rate: 0.05)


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
HARMLESS = ("No change", "Only gains")
AMONG_OTHERS = ("No change", "One breaks", "Three halve", "All lose a fifth")
FIXED_DESIGNS = {"20 cases": (3, 5, 7, 12), "8 cases": (7,), "50 cases": (7,), "All flaky": (7,)}
# On the first suite: the least share of alarms, and the most trials on average.
TARGETS = {
    "No change": (0, 140),
    "One breaks": (0.94, 90),
    "Three halve": (0.85, 140),
    "All lose a fifth": (0.9, 140),
}


def simulate(suite, old, new, rng, skills=1):
    """One run: its verdict and its trials. Failures finish sooner than passes, as they often do."""
    window = math.ceil(suite.parallelism / 2)
    scheduler = Scheduler(suite.cases, window=window, seed=rng.getrandbits(32), alpha=ALPHA / skills)
    running, now, trials = [], 0.0, itertools.count()
    while True:
        while len(running) < suite.parallelism and (slot := scheduler.next()):
            score = suite.trial(rng, (old if slot.side == "old" else new)[slot.case])
            heapq.heappush(running, (now + rng.random() * (3 if score == 1 else 1), next(trials), slot, score))
        if not running:
            return scheduler.answer, next(trials)
        now, _, slot, score = heapq.heappop(running)
        scheduler.finished(slot, score)


def fixed_design(iterations):
    """What `compare` decides about two runs with as many iterations each."""

    def run(suite, old, new, rng):
        def passes(rate):
            return sum(suite.trial(rng, rate) == 1 for _ in range(iterations))

        tables = [CaseCounts(passes(a), iterations, passes(b), iterations) for a, b in zip(old, new, strict=True)]
        return decide(tables), 2 * iterations * suite.cases

    return run


def measure(name, change, repeats, run=simulate):
    """The share of runs with the verdict to count, the share that were incomplete, and the mean trials."""
    suite, rng = SUITES[name], random.Random(f"{name}/{change}")
    answers, spent = Counter(), 0
    for _ in range(repeats):
        old, new, wanted = CHANGES[change](suite.pass_rates(rng))
        answer, trials = run(suite, old, new, rng)
        answers[answer] += 1
        spent += trials
    return answers[wanted] / repeats, answers["incomplete"] / repeats, spent / repeats


def measure_among(skills, name, change, repeats):
    """As `measure`, for one of several changed Skills. After a harmless change, an alarm on any of them counts."""
    run = partial(simulate, skills=skills)
    if change not in HARMLESS:
        return measure(name, change, repeats, run)

    def run_all(suite, old, new, rng):
        answers, trials = zip(*(run(suite, old, new, rng) for _ in range(skills)), strict=True)
        worst = "regressed" if "regressed" in answers else "incomplete" if "incomplete" in answers else ""
        return worst, sum(trials) / skills

    return measure(name, change, repeats, run_all)


def misses(name, change, share, trials):
    least, most = TARGETS.get(change, (0, math.inf)) if SUITES[name] == Suite() else (0, math.inf)
    return share < least or trials > most or (change in HARMLESS and share > 0.05)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_results(label, results):
    cells = (
        f"{share:.1%} @ {trials:.0f}" + (f" ({incomplete:.1%})" if incomplete else "")
        for share, incomplete, trials in results
    )
    print_row(label, *cells)


def several_skills(names, counts, repeats):
    """Prints a row for each suite and number of changed Skills. Yields the cells with too many false alarms."""
    for name, skills in itertools.product(names, counts):
        results = {change: measure_among(skills, name, change, repeats) for change in AMONG_OTHERS}
        print_results(f"{name}, {skills} changed", results.values())
        if results["No change"][0] > ALPHA:
            yield f"{name}, {skills} changed: No change"


def one_skill(names, repeats):
    """Prints a row for each suite and fixed design. Yields the cells that miss their target."""
    for name in names:
        results = {change: measure(name, change, repeats) for change in CHANGES}
        print_results(name, results.values())
        for change, (share, _, trials) in results.items():
            if misses(name, change, share, trials):
                yield f"{name}: {change}"
        for iterations in FIXED_DESIGNS.get(name, ()):
            fixed = (measure(name, change, repeats, fixed_design(iterations)) for change in CHANGES)
            print_results(f"{name}, `compare` on {iterations} iterations", fixed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES).replace("%", "%%"))
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--skills", type=int, nargs="+", metavar="N", help="how many Skills changed in one run")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    print("Share of runs with the verdict @ mean trials (share incomplete)\n")
    columns = AMONG_OTHERS if options.skills else CHANGES
    print_row("Suite", *columns)
    print_row(*["---"] * (len(columns) + 1))
    if options.skills:
        missed = list(several_skills(options.suites or ["8 cases", "20 cases"], options.skills, options.repeats))
    else:
        missed = list(one_skill(options.suites or SUITES, options.repeats))
    sys.exit(f"Missed the target for {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
