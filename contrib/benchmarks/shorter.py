"""What `optimize --goal shorter` cuts, and whether its bound holds: its own search on simulated agents.

    python contrib/benchmarks/shorter.py [--repeats N] [--trials N] [--seed N] [WORLD ...]

A Skill has 12 sections, of which 4 matter. Of 30 cases, 19 pass 98% of the time, 8 pass 60% to 80%, and 3 pass 3%.
Twelve are held out. Without a section that it needs, a case keeps 3% of its pass rate, unless the world says otherwise.
Every run is seeded, so the figures repeat. Exits 1 if a target is missed.
"""

import argparse
import math
import random
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from skilled_plugins.plans.optimize.shorter.search import CutSearch

SECTIONS, MATTER, CASES, HELD_OUT = 12, 4, 30, 12
BROKEN, HALVED = 0.03, 0.5


@dataclass
class World:
    """A need is some sections, of which one must be there, and the share of the pass rate that is left otherwise."""

    rates: list
    matter: list
    others: list
    needs: list = field(default_factory=lambda: [[] for _ in range(CASES)])

    def rate(self, cut, case):
        return self.rates[case] * math.prod(left for sections, left in self.needs[case] if cut.issuperset(sections))

    def loss(self, cut):
        return sum(self.rates[case] - self.rate(cut, case) for case in range(CASES)) / CASES

    def spread(self, sections, cases=range(CASES), left=BROKEN):
        """The cases take turns, so that each needs one of the sections."""
        for case in cases:
            self.needs[case].append(([sections[case % len(sections)]], left))

    def steady_case(self, among=range(CASES)):
        return max(among, key=self.rates.__getitem__)


def one_each(world):
    world.spread(world.matter)


def half_need_nothing(world):
    world.spread(world.matter, range(CASES // 4, CASES * 3 // 4 + 1))


def one_for_all_and_one_each(world):
    world.spread(world.matter[:1])
    world.spread(world.matter[1:])


def either_of_two(world):
    one_each(world)
    for needs in world.needs[::MATTER]:
        needs[0][0].append(world.others[0])


def one_case_alone(among, left=BROKEN):
    def make(world):
        world.spread(world.matter[1:])
        world.spread(world.matter[:1], [world.steady_case(among)], left)

    return make


def one_halves(world):
    for case in range(CASES):
        world.spread(world.matter, [case], BROKEN if case % MATTER else HALVED)


def all_halve(world):
    world.spread(world.matter, left=HALVED)


def all_flaky(world):
    world.rates = [0.6 + case % 3 / 10 for case in range(CASES)]
    one_each(world)


def others_help_a_little(world):
    one_each(world)
    for section in world.others:
        world.spread([section], left=0.98)


def ignored(world):
    pass


def coin_tosses(world):
    world.rates = [0.5] * CASES


def idle(world):
    world.rates = [0] * CASES


NATURAL = {
    "Each case needs one": one_each,
    "Half need none": half_need_nothing,
    "All need one, and each another": one_for_all_and_one_each,
}
VARIATIONS = {
    "Two stand in for each other": either_of_two,
    "One for one working case": one_case_alone(range(CASES - HELD_OUT)),
    "One for one held-out case": one_case_alone(range(CASES - HELD_OUT, CASES)),
    "One only halves its cases": one_halves,
    "One only halves one case": one_case_alone(range(CASES), HALVED),
    "All four only halve": all_halve,
    "Every case is flaky": all_flaky,
    "The other eight each add 2%": others_help_a_little,
}
NO_DIFFERENCE = {"The Skill is ignored": ignored, "Coin tosses": coin_tosses, "An idle agent": idle}
WORLDS = NATURAL | VARIATIONS | NO_DIFFERENCE


def simulate(name, seed, trials=300):
    """The world, and the search when it is over or the cap has stopped it."""
    rng = random.Random(f"{name}/{seed}")
    rates = rng.sample([0.98] * 19 + rng.choices((0.6, 0.7, 0.8), k=8) + [0.03] * 3, CASES)
    sections = rng.sample(range(SECTIONS), SECTIONS)
    WORLDS[name](world := World(rates, sections[:MATTER], sections[MATTER:]))
    cases = [str(case) for case in range(CASES)]
    sizes = [rng.randint(50, 500) for _ in sections]
    search = CutSearch(sizes, cases[:-HELD_OUT], cases[-HELD_OUT:], trials, str(seed))
    steps, scores = search.steps(), None
    with suppress(StopIteration):
        while len(wanted := steps.send(scores)) <= search.trials.left:
            scores = [float(rng.random() < world.rate(cut, int(case))) for cut, case in wanted]
    return world, search


def measure(name, seeds, trials):
    sums = Counter()
    for seed in seeds:
        world, search = simulate(name, seed, trials)
        sums["trials"] += search.trials.spent
        sums[search.ending] += 1
        if search.ending != "cut":
            continue
        cut, bound = search.cut, search.checks[-1].largest_loss
        lacking = [left for needs in world.needs for sections, left in needs if cut.issuperset(sections)]
        sums["needed"] += (is_harmful := any(left <= HALVED for left in lacking))
        sums["six"] += len(cut) >= 6 and not is_harmful
        sums["covered"] += world.loss(cut) <= bound
        sums["bound"] += bound
        sums["loss"] += world.loss(cut)
        likely = search.tracing.likely_needs()
        for case, needs in enumerate(world.needs):
            true = {part for sections, left in needs if left <= HALVED for part in sections if part not in cut}
            named, probable = set(search.tracing.needs[str(case)]), set(likely.get(str(case), ()))
            sums.update(probable=len(probable), probable_right=len(probable & true))
            sums.update(named=len(named), right=len(named & true), true=len(true) * (world.rates[case] > HALVED))
    return sums


def share(part, whole):
    return f"{part / whole:.1%}" if whole else "-"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS), metavar="WORLD")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="That of the first run.")
    options = parser.parse_args()
    titles = "Proposes|6+ cut, none needed|Needed one cut|Bound holds|Mean bound|True loss|"
    titles += "Needs named|Right|Named as probable|Right|Trials"
    print(f"| World | {titles.replace('|', ' | ')} |\n{'| --- ' * 12}|")
    missed, runs = [], options.repeats
    for name in options.worlds:
        sums = measure(name, range(options.seed, options.seed + runs), options.trials)
        cuts = sums["cut"]
        cells = [share(sums[key], runs) for key in ("cut", "six", "needed")]
        cells += [share(sums[key], cuts) for key in ("covered", "bound", "loss")]
        cells += [share(sums["right"], sums["true"]), share(sums["right"], sums["named"])]
        cells += [share(sums["probable_right"], sums[key]) for key in ("true", "probable")] + [sums["trials"] // runs]
        print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)
        if (
            sums["covered"] < 0.95 * cuts
            or (name in NATURAL and (sums["six"] < 0.75 * runs or sums["needed"] > 0.05 * runs))
            or (name in NO_DIFFERENCE and cuts > 0.05 * runs)
        ):
            missed.append(name)
    print(f"\nMissed a target: {', '.join(missed)}" if missed else "\nEvery target was met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
