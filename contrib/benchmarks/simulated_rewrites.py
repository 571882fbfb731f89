"""Simulated agents whose Skill is being rewritten. A version of the Skill is a pass rate for each case."""

import random
from collections.abc import Callable
from dataclasses import dataclass

SOLID, FAILING, FLAKY = 0.98, 0.03, (0.6, 0.7, 0.8)
GOOD_PROPOSALS = 1 / 8


def nothing(agent, rates, seen):
    return rates


def only_seen(agent, rates, seen):
    """The cases that the proposer was shown now pass, and no others change."""
    return rates | dict.fromkeys(seen, SOLID)


def at_random(agent, rates, seen):
    """All rates move together, by a normal step with a mean of -2 points and a deviation of 5."""
    step = agent.random.gauss(-0.02, 0.05)
    return {case: min(max(rate + step, 0), 1) for case, rate in rates.items()}


def each_at_random(agent, rates, seen):
    """Each rate takes its own step, with a mean of -5 points and a deviation of 25."""
    return {case: min(max(rate + agent.random.gauss(-0.05, 0.25), 0), 1) for case, rate in rates.items()}


def repair(agent, rates, seen):
    """A fifth of the cases share a fault, which one proposal in eight repairs. The other proposals change nothing."""
    return rates | dict.fromkeys(agent.faulty, SOLID) if agent.random.random() < GOOD_PROPOSALS else rates


def repair_with(side_effect):
    """As `repair`, but it always comes with a side effect."""

    def rewrite(agent, rates, seen):
        repaired = repair(agent, rates, seen)
        return rates if repaired == rates else repaired | side_effect(agent, rates)

    return rewrite


def repair_or_drift(agent, rates, seen):
    repaired = repair(agent, rates, seen)
    return at_random(agent, rates, seen) if repaired is rates else repaired


def repair_some(agent, rates, seen):
    """One proposal in eight repairs its own fifth of all the cases, most of which passed anyway."""
    cases = agent.random.sample(list(rates), len(rates) // 5)
    return rates | dict.fromkeys(cases, SOLID) if agent.random.random() < GOOD_PROPOSALS else rates


def repair_a_seen_fault(agent, rates, seen):
    """The failing cases have four faults. One proposal in four repairs that of a case which it was shown."""
    failing = [case for case, rate in agent.versions[0].items() if rate == FAILING]
    if (case := agent.random.choice(seen)) not in failing or agent.random.random() >= 1 / 4:
        return rates
    return rates | dict.fromkeys(failing[failing.index(case) % 4 :: 4], SOLID)


def lift(agent, rates, seen):
    """One proposal in eight does away with half of every case's failures."""
    is_good = agent.random.random() < GOOD_PROPOSALS
    return {case: (1 + rate) / 2 for case, rate in agent.versions[0].items()} if is_good else rates


def one_case_falls_to(rate):
    return lambda agent, rates: {agent.random.choice([case for case in rates if rates[case] == SOLID]): rate}


def a_flaky_case_is_halved(agent, rates):
    case = agent.random.choice([case for case in rates if agent.versions[0][case] in FLAKY])
    return {case: rates[case] / 2}


def false_fires(share):
    return lambda agent, rates: {agent.random.choice(agent.quiet): 1 - share}


def others_lose(share):
    """A share of their passes. At 30% that is about what the repair gained."""
    return lambda agent, rates: {case: (1 - share) * rate for case, rate in rates.items() if case not in agent.faulty}


@dataclass(frozen=True)
class World:
    """`failing` and `flaky` are shares of the cases, and the rest are solid. `quiet` solid cases must not fire.

    `hidden` is the share of a rewrite's failures that go missing. With `blur`, each case's rates are off by up to
    that much, so that they are not those that the search expects.
    """

    rewrite: Callable
    cases: int = 30
    budget: int = 300
    failing: float = 0.2
    flaky: float = 0.25
    parallelism: int = 4
    missing: float = 0.0
    hidden: float = 0.0
    quiet: int = 0
    blur: float = 0.0


class Agent:
    """One run's suite and versions. The faulty cases are the fifth with the lowest rates."""

    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        failing, flaky = round(world.failing * world.cases), round(world.flaky * world.cases)
        rates = [FAILING] * failing + self.random.choices(FLAKY, k=flaky) + [SOLID] * (world.cases - failing - flaky)
        self.random.shuffle(rates)
        original = {f"case-{number}": rate for number, rate in enumerate(rates)}
        self.versions = [original]
        self.faulty = sorted(original, key=original.get)[: world.cases // 5]
        self.quiet = [case for case, rate in original.items() if rate == SOLID][: world.quiet]
        self._offsets = {case: self.random.uniform(-world.blur, world.blur) for case in original}

    def propose(self, parent, seen):
        self.versions.append(self.world.rewrite(self, self.versions[parent], seen))
        return len(self.versions) - 1

    def rate(self, case, version):
        return min(max(self.versions[version][case] + self._offsets[case], 0), 1)

    def trial(self, case, version):
        passed = self.random.random() < self.rate(case, version)
        missing = self.world.missing + self.world.hidden * (version > 0 and not passed)
        return None if self.random.random() < missing else float(passed)

    def gain(self, version, cases):
        return sum(self.rate(case, version) - self.rate(case, 0) for case in cases) / len(cases)
