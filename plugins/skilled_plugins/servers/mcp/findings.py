"""A job and its results, as a model is told of them."""

from collections.abc import Sequence

from skilled.contract.benchmark import tally
from skilled.contract.folders import VERDICT
from skilled.contract.report import WITH_SKILL, Row
from skilled.contract.totals import judges_of
from skilled.contract.verdict import Verdict
from skilled.plugin.documents import Document, display_path
from skilled.plugin.files import MIB
from skilled.run.store import iterations_in
from skilled_plugins.servers.mcp.bounds import ToolReply
from skilled_plugins.servers.mcp.jobs import Job
from skilled_plugins.servers.mcp.served_folder import MAX_RESULTS_MIB
from skilled_plugins.verdict_wording import seen_change
from skilled_plugins.wording import Spending, reasons

Trials = Sequence[tuple[str, Row]]
"""Each with its folder below the case's."""


def status(job: Job) -> ToolReply:
    standing, ticket = job.standing().model_dump(), job.ticket.model_dump(exclude_defaults=True)
    return {"runId": job.id, **standing, **ticket, "outputDir": display_path(job.folder)}


def findings(job: Job, offset: int = 0) -> ToolReply:
    """The status is read first, so a run that is said to be over comes with all its trials."""
    reply = status(job)
    job.workspace.check_outputs(job.folder)
    if not (iterations := iterations_in(job.folder)):
        return reply | ({"error": reply["reason"]} if reply["state"] == "failed" else {"trials": []})
    iteration, folder = iterations[0], display_path(iterations[0].folder)
    trials = [(slot, stored.row) for (_, slot), stored in sorted(iteration.stored.items()) if stored.row]
    header = iteration.manifest.header
    if judges := judges_of([row for _, row in trials]):
        header = header.model_copy(update={"judge_configurations": judges})
    setting = {"engine": header.engine_name, "model": header.model_name, "effort": header.effort}
    reply |= {name: value for name, value in {**setting, "judge": header.judges}.items() if value}
    reply |= {"totals": _totals(trials), "warnings": header.warnings}
    # While a resumed run is going, the verdict on disk is the old one.
    if reply["exitCode"] is not None and (iteration.folder / VERDICT).exists():
        reply["verdict"] = _verdict(Document.from_json(iteration.folder / VERDICT, MAX_RESULTS_MIB * MIB).read(Verdict))
    trials.sort(key=lambda trial: (trial[1].status == "PASS", not _is_current(trial[0])))
    return reply | {"trials": [_trial(folder, slot, row) for slot, row in trials[offset:]]}


def _is_current(slot: str) -> bool:
    """Whether the trial had the Skill as it is now."""
    return slot == WITH_SKILL or slot.startswith("new/")


def _totals(trials: Trials) -> ToolReply:
    spending = Spending()
    sides: dict[str, list[Row]] = {}
    for slot, row in trials:
        spending.add(row)
        sides.setdefault(slot.partition("/")[0], []).append(row)
    counts = {side: tally(rows)._asdict() for side, rows in sides.items()}
    return {**counts, "tokens": spending.tokens_text, "cost": spending.cost_text}


def _verdict(verdict: Verdict) -> ToolReply:
    moved = [case for case in verdict.cases if case.suspect or case.improved or seen_change(case)]
    moved.sort(key=lambda case: (not case.confirmed, not case.suspect))
    return verdict.model_copy(update={"cases": moved}).model_dump(mode="json", exclude_none=True)


def _trial(folder: str, slot: str, row: Row) -> ToolReply:
    facts = {
        "caseID": row.case_id,
        "configuration": slot,
        "status": row.status,
        "errorKind": row.error_kind,
        "skillActivation": row.skill_activation,
        "reasons": [str(reason) for reason in reasons(row)],
        "response": row.status != "PASS" and row.response,
        "deniedTools": row.denied_tools,
        "warnings": row.warnings,
        "evidence": f"{folder}/{row.case_id}/{slot}/outputs",
    }
    return {name: value for name, value in facts.items() if value}
