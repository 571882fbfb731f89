"""How often `skilled optimize` adopts a rewrite, and whether its figure is true: its own search on simulated agents.

    python contrib/benchmarks/optimizers.py [--peers FOLDER] [--repeats N] [--seed N] [--variations] [WORLD ...]

The gepa package runs beside it if it is installed. With --peers it is installed into FOLDER if it is not there.
Every run is seeded, so the figures repeat. Exits 1 if a target is missed.
"""

import argparse
import importlib.util
import subprocess
import sys
import venv
from collections import Counter
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import NamedTuple

import simulated_rewrites as rewrites
from measuring import Targets
from simulated_rewrites import Agent, World

from skilled_plugins.plans.optimize.racing.ledger import SearchCaps
from skilled_plugins.plans.optimize.racing.search import GainSearch
from skilled_plugins.plans.optimize.racing.split import SuiteCase, split
from skilled_plugins.plans.optimize.racing.steps import Proposal

GEPA = "gepa==0.1.4"
WORLDS = {
    "No change": World(rewrites.nothing),
    "Only seen cases": World(rewrites.only_seen),
    "Random": World(rewrites.at_random),
    "Repair": World(rewrites.repair),
}
VARIATIONS = {
    "No change, all flaky": World(rewrites.nothing, failing=0, flaky=1),
    "Only seen, all flaky": World(rewrites.only_seen, failing=0, flaky=1),
    "Only seen, budget 1000": World(rewrites.only_seen, budget=1000),
    "Random, all flaky": World(rewrites.at_random, failing=0, flaky=1),
    "Random, case by case": World(rewrites.each_at_random),
    "Repair, 10 cases": World(rewrites.repair, cases=10),
    "Repair, 20 cases": World(rewrites.repair, cases=20),
    "Repair, 60 cases": World(rewrites.repair, cases=60),
    "Repair, budget 150": World(rewrites.repair, budget=150),
    "Repair, budget 200": World(rewrites.repair, budget=200),
    "Repair, budget 450": World(rewrites.repair, budget=450),
    "Repair, budget 600": World(rewrites.repair, budget=600),
    "Repair, 1 at once": World(rewrites.repair, parallelism=1),
    "Repair, 8 at once": World(rewrites.repair, parallelism=8),
    "Repair, 5% missing": World(rewrites.repair, missing=0.05),
    "Repair, failures hidden": World(rewrites.repair, hidden=0.7),
    "Repair, blurred rates": World(rewrites.repair, blur=0.2),
    "Repair, the rest flaky": World(rewrites.repair, flaky=0.8),
    "Repair, 40% failing": World(rewrites.repair, failing=0.4),
    "Repair, 10% failing": World(rewrites.repair, failing=0.1),
    "Repair, others random": World(rewrites.repair_or_drift),
    "Repair of any fifth": World(rewrites.repair_some),
    "Four faults": World(rewrites.repair_a_seen_fault, failing=0.4),
    "Half of all failures go": World(rewrites.lift),
    "Half go, all flaky": World(rewrites.lift, failing=0, flaky=1),
    "Repair breaks a case": World(rewrites.repair_with(rewrites.one_case_falls_to(rewrites.FAILING))),
    "Repair halves a case": World(rewrites.repair_with(rewrites.one_case_falls_to(0.5))),
    "Halves, budget 200": World(rewrites.repair_with(rewrites.one_case_falls_to(0.5)), budget=200),
    "Halves, budget 450": World(rewrites.repair_with(rewrites.one_case_falls_to(0.5)), budget=450),
    "Halves, budget 600": World(rewrites.repair_with(rewrites.one_case_falls_to(0.5)), budget=600),
    "Repair halves a flaky one": World(rewrites.repair_with(rewrites.a_flaky_case_is_halved)),
    "Flaky halved, budget 600": World(rewrites.repair_with(rewrites.a_flaky_case_is_halved), budget=600),
    "Repair, the rest slip": World(rewrites.repair_with(rewrites.others_lose(0.3))),
    "Repair, the rest dip": World(rewrites.repair_with(rewrites.others_lose(0.15))),
    "Trigger": World(rewrites.repair, quiet=10),
    "Trigger, always misfires": World(rewrites.repair_with(rewrites.false_fires(1)), quiet=10),
    "Trigger, misfires half": World(rewrites.repair_with(rewrites.false_fires(0.5)), quiet=10),
}


class Run(NamedTuple):
    """`true` is the gain on the cases that the reported one is about, and `overall` on the whole suite."""

    trials: int
    reason: str = ""
    adopted: bool = False
    reported: float = 0
    true: float = 0
    overall: float = 0
    interval: tuple[float, float] | None = None
    possible_loss: float = 0
    true_loss: float = 0


def split_of(agent):
    return split(SuiteCase(id, "should_not_trigger" if id in agent.quiet else "task") for id in agent.versions[0])


def with_skilled(agent, seed):
    sides = split_of(agent)
    search, trials = GainSearch(sides, SearchCaps(agent.world.budget), window=agent.world.parallelism, seed=seed), 0
    while step := search.next():
        if trials == agent.world.budget:
            return Run(trials, "stopped_early")
        trials += 1
        if isinstance(step, Proposal):
            agent.propose(step.parent, [failure.case for failure in step.failures])
            search.proposed(step)
        else:
            search.finished(step, agent.trial(step.case, step.version))
    end = search.conclusion
    if not end.gain:
        return Run(trials, end.reason)
    true, overall = (agent.gain(end.finalist, cases) for cases in (sides.held_out, agent.versions[0]))
    interval, loss = (end.gain.low, end.gain.high), -min(agent.gain(end.finalist, [id]) for id in agent.versions[0])
    return Run(trials, end.reason, True, end.gain.value, true, overall, interval, end.possible_loss, loss)


def with_gepa(agent, seed):
    """With its defaults, and our held-out cases for validation. Its proposals are free, and it may pass the budget.

    It has no way to leave a trial out, so a missing one scores 0.
    """
    import gepa

    def evaluate(batch, candidate, capture_traces=False):
        scores = [agent.trial(case, int(candidate["skill"])) or 0.0 for case in batch]
        return gepa.EvaluationBatch(scores, scores, list(batch) if capture_traces else None)

    adapter = SimpleNamespace(
        evaluate=evaluate,
        make_reflective_dataset=lambda candidate, batch, parts: {"skill": [{"id": id} for id in batch.trajectories]},
        propose_new_texts=lambda candidate, shown, parts: {
            "skill": str(agent.propose(int(candidate["skill"]), [case["id"] for case in shown["skill"]]))
        },
    )
    sides = split_of(agent)
    result = gepa.optimize(
        {"skill": "0"},
        list(sides.working),
        list(sides.held_out),
        adapter,
        max_metric_calls=agent.world.budget,
        logger=SimpleNamespace(log=lambda message: None),
        seed=seed,
    )
    best, scores = int(result.best_candidate["skill"]), result.val_aggregate_scores
    true, overall = (agent.gain(best, cases) for cases in (sides.held_out, agent.versions[0]))
    return Run(result.total_metric_calls, "", best > 0, scores[result.best_idx] - scores[0], true, overall)


def measure(name, world, optimizer, seeds):
    """Print a row. The gains and the interval are those of the runs that adopted a rewrite."""
    runs = [optimizer(Agent(world, f"{name} {seed}"), seed) for seed in seeds]
    adopted = [run for run in runs if run.adopted]
    shares = {"adopted": len(adopted) / len(runs), "worse": fmean(run.overall < -1e-9 for run in runs)}
    row = f"{name:24} {optimizer.__name__.removeprefix('with_'):8} {fmean(run.trials for run in runs):6.0f}"
    row += f" {shares['adopted']:8.1%} {shares['worse']:6.1%}"
    if adopted:
        row += f" {100 * fmean(run.reported for run in adopted):+9.1f} {100 * fmean(run.true for run in adopted):+6.1f}"
    if intervals := [(run.true, *run.interval) for run in adopted if run.interval]:
        shares["covered"] = fmean(low <= true <= high for true, low, high in intervals)
        row += f" {shares['covered']:8.1%} {100 * fmean(high - low for _, low, high in intervals):6.0f}"
        row += f" {100 * fmean(run.possible_loss for run in adopted):5.0f}"
        row += f" {fmean(run.true_loss <= run.possible_loss for run in adopted):7.1%}"
    ends = Counter(run.reason for run in runs if run.reason and not run.adopted)
    print(f"{row:103}", ", ".join(f"{reason} {n / len(runs):.0%}" for reason, n in ends.most_common()), flush=True)
    return shares


def install_gepa(folder):
    """It is pure Python with no dependencies, so this interpreter can import it from there."""
    if not (folder / "gepa").exists():
        venv.create(folder / "pip", with_pip=True)
        subprocess.run([folder / "pip/bin/pip", "install", "--quiet", "--target", folder, GEPA], check=True)
    sys.path.append(str(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help="; ".join(WORLDS | VARIATIONS).replace("%", "%%"))
    parser.add_argument("--variations", action="store_true", help="other suites, budgets and rewrites as well")
    parser.add_argument("--peers", type=Path, metavar="FOLDER")
    parser.add_argument("--no-gepa", action="store_true")
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=10_000, help="that of the first run")
    arguments = parser.parse_args()
    if unknown := set(arguments.worlds) - set(WORLDS | VARIATIONS):
        parser.error(f"no such world: {', '.join(sorted(unknown))}")
    if arguments.peers:
        install_gepa(arguments.peers.resolve() / "gepa")
    has_gepa = not arguments.no_gepa and importlib.util.find_spec("gepa")
    print(f"{'':33} trials  adopted  worse  reported   true  covered  width  loss   holds  other ends")
    ours, seeds = {}, range(arguments.seed, arguments.seed + arguments.repeats)
    for name in arguments.worlds or (WORLDS | VARIATIONS if arguments.variations else WORLDS):
        ours[name] = measure(name, (WORLDS | VARIATIONS)[name], with_skilled, seeds)
        if has_gepa:
            measure(name, (WORLDS | VARIATIONS)[name], with_gepa, seeds)
    targets = Targets()
    for name, share, check, percent in (
        ("No change", "adopted", targets.at_most, 5),
        ("Only seen cases", "adopted", targets.at_most, 5),
        ("Random", "worse", targets.at_most, 3),
        ("Repair", "adopted", targets.at_least, 80),
        ("Repair", "covered", targets.at_least, 95),
    ):
        if name in ours:
            check(f"{name}, % {share}", 100 * ours[name].get(share, 0), percent)
    return int(targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
