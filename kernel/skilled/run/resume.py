"""Taking up a stored run, provided that it would still be the same experiment."""

from collections.abc import Iterable, Iterator, Sequence

from skilled.contract.fingerprints import differences, first_few
from skilled.contract.report import ArmRecord, Configuration, Fingerprints
from skilled.contract.slots import arm_and_repeat
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.plan import Manifest
from skilled.plugin.request import Options
from skilled.run.budget import Budget
from skilled.run.store import Iteration
from skilled.run.stored_runs import StoredRun, sources_of


def resumed_budget(run: Sequence[Iteration], options: Options) -> Budget:
    """The caps of a resume. One that is not given anew is the run's own, or else that of its source."""
    manifests = (each.manifest for each in (run[0], *sources_of(run[0])) if not options.drop_caps)
    if not (capped := next(filter(_has_caps, manifests), None)):
        return Budget(options.max_trials, options.max_cost)
    return Budget(options.max_trials or capped.max_trials, options.max_cost or capped.max_cost)


def count_earlier_spending(run: StoredRun, budget: Budget) -> None:
    """Charge the budget with what a run spent before the resume, and its sources too if they had caps."""
    sources = sources_of(run[0])
    sources = sources if any(_has_caps(each.manifest) for each in sources) else []
    for index, iteration in enumerate([*sources, *run], -len(sources)):
        budget.recall_lost(iteration.journal.lost_calls() if budget.max_cost else 0)
        asked = {arm.id: arm.requested_configuration or Configuration() for arm in iteration.manifest.header.arms}
        for (case, slot), stored in iteration.stored.items():
            agent = asked.get(arm_and_repeat(slot)[0], Configuration())
            budget.recall((index, case, slot), stored.evidence, stored.row, (agent.engine, agent.model))


def _has_caps(manifest: Manifest) -> bool:
    return manifest.max_trials is not None or manifest.max_cost is not None


def require_same(stored: Iteration, wanted: Manifest, can_regrade: bool) -> None:
    """Refuse a resume that would measure something else, and name each difference."""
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
    """The report's own fingerprints are those of the first arm, so what they show is not said again."""
    before, after = ({arm.id: arm for arm in each.header.arms if not arm.added_later} for each in (old, new))
    if (then := _agents(before.values())) != (now := _agents(after.values())):
        yield f"The engines or models changed from {then} to {now}"
    elif old.plan != new.plan:
        yield f"It was started with the plan '{old.plan}', not '{new.plan}'"
    elif _has_baseline(before.values()) != _has_baseline(after.values()):
        yield "The baseline was switched on or off"
    elif before.keys() != after.keys():
        yield f"The arms changed from {first_few(before)} to {first_few(after)}"
    said = set(differences(*(each.header.fingerprints or Fingerprints() for each in (old, new))))
    for arm in after.values():
        # Format 1 kept the fingerprint of an earlier Skill only among the plan's choices.
        if (stored := before.get(arm.id)) and (stored.role != "reference" or stored.fingerprints.skill):
            changes = differences(stored.fingerprints, arm.fingerprints)
            yield from (f"{line} (in the arm '{arm.id}')" for line in changes if line not in said)
            said.update(changes)


def _agents(arms: Iterable[ArmRecord]) -> str:
    return ", ".join(dict.fromkeys(arm.agent for arm in arms if arm.agent)) or "a single one"


def _has_baseline(arms: Iterable[ArmRecord]) -> bool:
    return any(arm.role == "baseline" for arm in arms)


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
