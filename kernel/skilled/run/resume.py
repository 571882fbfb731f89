"""Taking up a stored run, provided that it would still be the same experiment."""

from collections.abc import Iterator

from skilled.contract.fingerprints import differences, some
from skilled.contract.report import Fingerprints
from skilled.errors import SkilledError
from skilled.plugin.documents import shown
from skilled.run.budget import Budget
from skilled.run.options import Options
from skilled.run.store import Iteration, Manifest
from skilled.run.stored_runs import StoredRun, regraded_from


def resumed_budget(run: StoredRun, options: Options) -> Budget:
    """A cap that is not given anew is kept. A regrade has none of its own, and hands on those of its source."""
    manifests = (each.manifest for each in (run[0], *regraded_from(run[0])) if not options.drop_caps)
    if not (capped := next(filter(_has_caps, manifests), None)):
        return Budget(options.max_trials, options.max_cost)
    return Budget(options.max_trials or capped.max_trials, options.max_cost or capped.max_cost)


def count_earlier_spending(run: StoredRun, budget: Budget) -> None:
    """With the caps of a regrade's source goes what was spent under them."""
    sources = regraded_from(run[0])
    sources = sources if any(_has_caps(each.manifest) for each in sources) else []
    for index, iteration in enumerate([*sources, *run], -len(sources)):
        budget.recall_lost(iteration.journal.lost_calls() if budget.max_cost else 0)
        for place, stored in iteration.stored.items():
            budget.recall((index, *place), stored.evidence, stored.row)


def _has_caps(manifest: Manifest) -> bool:
    return manifest.max_trials is not None or manifest.max_cost is not None


def require_same(stored: Iteration, wanted: Manifest) -> None:
    if not (changes := list(_changes(stored.manifest, wanted))):
        return
    folder = shown(stored.folder)
    is_plain = wanted.iterations == 1 and "against" not in wanted.choices  # A regrade is of one iteration.
    only_checks = is_plain and not any(_changes(stored.manifest, _with_checks_of(stored.manifest, wanted)))
    advice = f"Run `skilled regrade {folder}`, then resume." if only_checks else "Undo that, or start a new run."
    raise SkilledError("\n  ".join([f"cannot resume {folder} without mixing results:", *changes, advice]))


def _with_checks_of(old: Manifest, new: Manifest) -> Manifest:
    before, after = (manifest.header.fingerprints or Fingerprints() for manifest in (old, new))
    fingerprints = after.model_copy(update={"checks": before.checks})
    checks = {"fingerprints": fingerprints, "judge_configurations": old.header.judge_configurations}
    return new.model_copy(update={"header": new.header.model_copy(update=checks)})


def _changes(old: Manifest, new: Manifest) -> Iterator[str]:
    before, after = (manifest.header.fingerprints or Fingerprints() for manifest in (old, new))
    yield from differences(before, after)
    # A rubric names its judge's engine only where it names no model. Runs of earlier versions name no judge.
    engines = [{judge.engine for judge in manifest.header.judge_configurations} for manifest in (old, new)]
    if before.checks == after.checks and engines[0] and engines[0] != engines[1]:
        yield "The engine of a judge changed"
    if added := [case for case in after.cases if case not in before.cases]:
        yield f"Cases were added: {some(added)}"
    if removed := [case for case in before.cases if case not in after.cases]:
        yield f"Cases were removed: {some(removed)}"
    if not (added or removed) and set(old.reported) != set(new.reported):
        yield "The baseline or --against was switched on or off"
    if old.iterations != new.iterations:
        yield f"The number of iterations changed from {old.iterations} to {new.iterations}"
    for name in sorted(old.choices.keys() | new.choices.keys()):
        if old.choices.get(name) != new.choices.get(name):
            yield f"'{name}' changed"
