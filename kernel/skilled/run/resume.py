"""Taking up a stored run, provided that it would still be the same experiment."""

from collections.abc import Iterator

from skilled.contract.fingerprints import differences, first_few
from skilled.contract.report import Fingerprints
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.plan import Manifest
from skilled.plugin.request import Options
from skilled.run.budget import Budget
from skilled.run.store import Iteration
from skilled.run.stored_runs import StoredRun, sources_of


def resumed_budget(run: StoredRun, options: Options) -> Budget:
    """A cap that is not given anew is kept. A run that took over another one's trials hands on its caps."""
    manifests = (each.manifest for each in (run[0], *sources_of(run[0])) if not options.drop_caps)
    if not (capped := next(filter(_has_caps, manifests), None)):
        return Budget(options.max_trials, options.max_cost)
    return Budget(options.max_trials or capped.max_trials, options.max_cost or capped.max_cost)


def count_earlier_spending(run: StoredRun, budget: Budget) -> None:
    """With the caps of a run's source goes what was spent under them."""
    sources = sources_of(run[0])
    sources = sources if any(_has_caps(each.manifest) for each in sources) else []
    for index, iteration in enumerate([*sources, *run], -len(sources)):
        budget.recall_lost(iteration.journal.lost_calls() if budget.max_cost else 0)
        for place, stored in iteration.stored.items():
            budget.recall((index, *place), stored.evidence, stored.row)


def _has_caps(manifest: Manifest) -> bool:
    return manifest.max_trials is not None or manifest.max_cost is not None


def require_same(stored: Iteration, wanted: Manifest, can_regrade: bool) -> None:
    if not (changes := list(_changes(stored.manifest, wanted))):
        return
    folder = display_path(stored.folder)
    only_checks = can_regrade and not any(_changes(stored.manifest, _with_checks_of(stored.manifest, wanted)))
    advice = f"Run `skilled regrade {folder}`, then resume." if only_checks else "Undo that, or start a new run."
    raise SkilledError("\n  ".join([f"cannot resume {folder} without mixing results:", *changes, advice]))


def _with_checks_of(old: Manifest, new: Manifest) -> Manifest:
    before, after = (manifest.header.fingerprints or Fingerprints() for manifest in (old, new))
    fingerprints = after.model_copy(update={"checks": before.checks})
    checks = {"fingerprints": fingerprints, "judge_configurations": old.header.judge_configurations}
    return new.model_copy(update={"header": new.header.model_copy(update=checks)})


def _arm_changes(old: Manifest, new: Manifest) -> Iterator[str]:
    """The report's own fingerprints are those of the first agent, and have been compared."""
    before, after = ({arm.id: arm for arm in each.header.arms if not arm.added_later} for each in (old, new))
    if old.header.agents != new.header.agents:
        yield "The engines or models changed"
    elif old.plan != new.plan:
        yield f"It was started with the plan '{old.plan}', not '{new.plan}'"
    elif before.keys() != after.keys():
        yield "The baseline was switched on or off"
    for arm in after.values():
        if arm.id in before and arm.role == "candidate" and arm.agent in new.header.agents[1:]:
            yield from (f"{line} ({arm.agent})" for line in differences(before[arm.id].fingerprints, arm.fingerprints))


def _changes(old: Manifest, new: Manifest) -> Iterator[str]:
    before, after = (manifest.header.fingerprints or Fingerprints() for manifest in (old, new))
    yield from differences(before, after)
    # A rubric names its judge's engine only where it names no model. Runs of earlier versions name no judge.
    engines = [{judge.engine for judge in manifest.header.judge_configurations} for manifest in (old, new)]
    if before.checks == after.checks and engines[0] and engines[0] != engines[1]:
        yield "The engine of a judge changed"
    if added := [case for case in after.cases if case not in before.cases]:
        yield f"Cases were added: {first_few(added)}"
    if removed := [case for case in before.cases if case not in after.cases]:
        yield f"Cases were removed: {first_few(removed)}"
    yield from _arm_changes(old, new)
    if old.iterations != new.iterations:
        yield f"The number of iterations changed from {old.iterations} to {new.iterations}"
    for name in sorted(old.choices.keys() | new.choices.keys()):
        if old.choices.get(name) != new.choices.get(name):
            yield f"'{name}' changed"
