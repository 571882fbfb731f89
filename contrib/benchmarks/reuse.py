"""How often `run --reuse-baseline` claims an effect, and how much it saves: its own checks on simulated agents.

    python contrib/benchmarks/reuse.py [--repeats N]

Every run is seeded, so the figures repeat.
"""

import argparse
import random
from statistics import fmean

from skilled.contract.repeats import paired_tests
from skilled.contract.statistics import CaseCounts, significant
from skilled_plugins.plans.baseline_checks import BothSides, to_run_again

STEADY, FAILING = 0.95, 0.05
# The pass rates, which the cases take in turn: stored, without the Skill today, and with it.
AGENTS = {
    "No effect, same model": [(FAILING,) * 3, (0.5,) * 3, (STEADY,) * 3],
    "No effect, the model got much better": [(FAILING, STEADY, STEADY), (0.5, STEADY, STEADY)],
    "No effect, the model got a little better": [(FAILING, 0.4, 0.4), (0.5, 0.8, 0.8)],
    "No effect, the model got worse": [(STEADY, 0.5, 0.5), (STEADY, FAILING, FAILING), (STEADY,) * 3],
    "Helps every case": [(FAILING, FAILING, STEADY)],
    "Helps half of the cases": [(FAILING, FAILING, STEADY), (STEADY,) * 3, (FAILING, FAILING, 0.7), (0.7,) * 3],
    "Helps flaky cases": [(0.4, 0.4, 0.9)],
}
SIZES = ((8, 1), (20, 1), (20, 3))


def claims(pairs):
    """Whether the report would say that the Skill helps or hurts."""
    cases = {pair.case: [each for each in pairs if each.case == pair.case] for pair in pairs}.values()
    counts = [
        CaseCounts(sum(pair.with_skill for pair in own), len(own), sum(pair.without for pair in own), len(own))
        for own in cases
    ]
    return any(significant(p) and lead for p, lead in paired_tests(counts))


def simulate(agent, cases, iterations, rng):
    """One run: whether it claims an effect, the share of its baseline that it reused, and its claim unchecked."""
    rates = [agent[case % len(agent)] for case in range(cases)] * iterations
    stored, fresh, ours = zip(*([rng.random() < rate for rate in each] for each in rates), strict=True)
    pairs = [BothSides(str(place % cases), ours[place], stored[place], True) for place in range(len(rates))]
    again = {place for places in to_run_again(pairs, fresh.__getitem__, str(rng.random())) for place in places}
    checked = [pair._replace(without=fresh[place]) if place in again else pair for place, pair in enumerate(pairs)]
    return claims(checked), 1 - len(again) / len(pairs), claims(pairs)


def measure(agent, cases, iterations, repeats):
    rng = random.Random(f"{agent}/{cases}/{iterations}")
    runs = (simulate(AGENTS[agent], cases, iterations, rng) for _ in range(repeats))
    return [*map(fmean, zip(*runs, strict=True))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=500)
    repeats = parser.parse_args().repeats
    print("Share of runs with a claim [without the checks], and share of the baseline trials that were reused\n")
    print("| Skill and model |", *(f"{cases} cases{f', {n} iterations' * (n > 1)} |" for cases, n in SIZES))
    print("| --- " * (len(SIZES) + 1) + "|")
    for agent in AGENTS:
        results = (measure(agent, *size, repeats) for size in SIZES)
        print(f"| {agent} |", *(f"{claimed:.1%} [{bare:.0%}], {saved:.0%} |" for claimed, saved, bare in results))


if __name__ == "__main__":
    main()
