"""One turn of the drafting agent, which is run and stored as the only trial of a suite with no Skill."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from skilled import api
from skilled.contract.evidence import Evidence, Fault
from skilled.contract.exit_codes import FAILED, INCOMPLETE, INTERRUPTED
from skilled.plugin import Agent, Case, Checks, Options, RetryPolicy, Say, StoredIteration, Suite, UserMessage
from skilled.run.hooks import hook
from skilled_plugins.authoring.drafting.brief import Brief
from skilled_plugins.authoring.drafting.reading import drafts_in
from skilled_plugins.authoring.drafting.report import DraftingStop
from skilled_plugins.authoring.drafting.spending import DraftingBudget

SECONDS, SECONDS_A_CASE = 600, 90
STEPS, STEPS_A_CASE = 40, 3


class DraftingTurn(NamedTuple):
    """What the agent left, and why it was kept from finishing, if it was."""

    evidence: Evidence
    stop: DraftingStop | None


class _KeepingDrafts(Checks):
    """An outage that comes after some drafts is no reason to start again, which would lose them."""

    def fault_in(self, evidence: Evidence) -> Fault | None:
        fault = evidence.fault
        return None if fault and fault.cause == "outage" and any(drafts_in(evidence)) else fault


@dataclass
class _Notices:
    """An observer that passes on a run's notices."""

    say: Say

    @hook
    def notice(self, message: str) -> None:
        self.say(message)


def take_turn(brief: Brief, folder: Path, spending: DraftingBudget, say: Say) -> DraftingTurn:
    """Raises `SkilledError` if the agent or the sandbox cannot work here."""
    # Only a workspace that is kept outlasts Ctrl-C.
    options = Options(output_dir=folder, keep_workspaces=True, **spending.left())
    outcome = api.run_suite(_as_suite(brief, options.max_cost), options, observers=[_Notices(say)])
    row = next(iter(outcome.results.rows), None)
    evidence = (row and outcome.results.evidence(row)) or Evidence()
    if row:
        spending.add_turn(row.paid_usage)
    if outcome.stop and outcome.stop.exit_code == INTERRUPTED:
        return DraftingTurn(evidence, DraftingStop(INTERRUPTED, outcome.stop.reason))
    if not (fault := evidence.fault) or fault.kind == "agent":
        return DraftingTurn(evidence, DraftingStop(FAILED, outcome.stop.reason) if outcome.stop else None)
    # Among other faults is that of an agent which read the answers, so its drafts are left.
    work = evidence if fault.cause == "outage" else Evidence()
    return DraftingTurn(work, DraftingStop(FAILED if fault.cause == "setup" else INCOMPLETE, fault.message))


def newest_turn(folder: Path) -> StoredIteration | None:
    return next(iter(api.stored_iterations(folder)), None)


def stored_work(turn: StoredIteration) -> Evidence | None:
    """What the agent left in a turn, if that was stored and `take_turn` would have given it."""
    place = next((place for place in turn.stored if not turn.damage(place)), None)
    evidence = turn.export_trial(place).evidence if place else None
    fault = evidence and evidence.fault
    return None if fault and fault.kind != "agent" and fault.cause not in ("outage", "interrupted") else evidence


def _as_suite(brief: Brief, max_cost: float | None) -> Suite:
    """It keeps the paths that hold the real suite's answers, which a run hides, and nothing that hands in a secret."""
    suite = brief.target.suite
    case = Case(
        id="drafting",
        turns=(UserMessage(content=brief.prompt),),
        inputs=brief.workspace,
        checks=_KeepingDrafts(),
        timeout_seconds=SECONDS + SECONDS_A_CASE * brief.wanted,
        max_turns=STEPS + STEPS_A_CASE * brief.wanted,
        max_cost=max_cost,
    )
    return replace(
        suite,
        environment=suite.environment.model_copy(update={"env": {}, "pass_env": (), "setup_steps": ()}),
        agents=(Agent(suite.engine, None),),
        cases=(case,),
        baseline=False,
        retry_policy=RetryPolicy(backoff_seconds=suite.retry_policy.backoff_seconds),
        formats=(),
        extra_formats=(),
        warnings=(),
    )
