"""A job and its results, as a model is told of them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from skilled import api
from skilled.contract.benchmark import tally
from skilled.contract.folders import SUMMARY, VERDICT
from skilled.contract.report import Report, Row
from skilled.contract.summary import RepositorySummary
from skilled.contract.totals import judges_of
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError, did_you_mean
from skilled.plugin import Results, StoredIteration
from skilled.plugin.documents import Document, display_path
from skilled.plugin.files import MIB
from skilled_plugins.headlines import run_headline
from skilled_plugins.matrix_wording import MatrixWords
from skilled_plugins.optimization.folders import REPORT, read_report
from skilled_plugins.repository_wording import headline
from skilled_plugins.servers.mcp.jobs import Job, JobStatus
from skilled_plugins.servers.mcp.replies import ToolReply
from skilled_plugins.servers.mcp.served_folder import MAX_RESULTS_MIB
from skilled_plugins.verdict_wording import seen_change
from skilled_plugins.view_model import run_view
from skilled_plugins.view_model.optimization import optimization_view
from skilled_plugins.wording import Spending, reasons, table_as_lines


class GradedTrial(NamedTuple):
    """A row, and where its trial lies."""

    iteration: int
    """Its iteration's place in the run, from 1."""
    folder: str
    slot: str
    row: Row


def status(job: Job) -> ToolReply:
    """How far a job has got, and what was asked of it."""
    return _status(job, job.status())


def _status(job: Job, now: JobStatus) -> ToolReply:
    progress, spec = now.model_dump(exclude={"warnings"}), job.spec.model_dump(exclude_defaults=True)
    return {"runId": job.id, **progress, **spec, "outputDir": display_path(job.output_dir)}


def findings(job: Job, offset: int = 0, skill: str | None = None, methods: bool = False) -> ToolReply:
    """A job's status, totals and trials. The status is read first, so a run that is over comes with all its trials."""
    reply = _status(job, now := job.status())
    if skill and not job.spec.arguments.paths:
        raise SkilledError("'skill' is for a repository's run, and this is the run of one suite")
    if job.spec.goal:
        return _optimization(job, now, reply, offset)
    if job.spec.arguments.paths and job.workspace.inside(job.output_dir / SUMMARY).exists():
        summary = api.read_summary(job.output_dir)
        if not skill:
            return reply | _repository(summary, offset) | {"warnings": now.warnings}
        iterations = _iterations_of(skill, summary, job)
    else:
        iterations = job.iterations()
    if not iterations:
        return reply | ({"error": reply["reason"]} if reply["state"] == "failed" else {"trials": []})
    if not skill and job.is_superseded_by(iterations[0]):
        reply["exitCode"] = None  # It was that of other grades.
    trials = [
        GradedTrial(number, display_path(iteration.folder), slot, stored.row)
        for number, iteration in enumerate(iterations, 1)
        for (_, slot), stored in sorted(iteration.stored.items())
        if stored.row
    ]
    header, rows = iterations[0].manifest.header, [trial.row for trial in trials]
    # While a resumed run is going, the verdict on disk is the old one.
    has_verdict = reply["exitCode"] is not None and (file := iterations[-1].folder / VERDICT).exists()
    verdict = Document.from_json(file, MAX_RESULTS_MIB * MIB).read(Verdict) if has_verdict else None
    results = Results([_report(iteration) for iteration in iterations], verdict=verdict)
    matrix = results.matrix
    reply = {"answer": run_headline(results).text, **reply, **_setting(header, rows, bool(matrix))}
    mixtures = {arm.id for arm in header.arms if arm.role == "mixture"}
    reply |= {"totals": _totals(rows, mixtures), "warnings": [*now.warnings, *header.warnings]}
    reply |= {"matrix": _matrix(MatrixWords(matrix))} if matrix else {}
    reply |= {"verdict": _verdict(verdict)} if verdict else {}
    reply |= {"methods": _methods(results)} if methods else {}
    candidates = {arm.id for arm in header.arms if arm.role == "candidate"}
    trials.sort(key=lambda trial: (trial.row.status == "PASS", trial.row.arm not in candidates))
    return reply | {"trials": [_trial(trial, bool(matrix), len(iterations) > 1) for trial in trials[offset:]]}


def _repository(summary: RepositorySummary, offset: int) -> ToolReply:
    skills = [skill.model_dump(exclude_none=True) for skill in summary.skills[offset:]]
    return {"answer": headline(summary), "verdict": summary.verdict, "skills": skills}


def _iterations_of(skill: str, summary: RepositorySummary, job: Job) -> list[StoredIteration]:
    if skill not in (names := [each.name for each in summary.skills]):
        raise SkilledError(f"the run has no Skill '{skill}'. {did_you_mean(skill, names)}")
    stored = job.workspace.stored_iterations(job.output_dir / skill)
    return [each for each in reversed(stored) if each.manifest.part_of == summary.run_id]


def _report(iteration: StoredIteration) -> Report:
    """The report of the trials so far. The one on disk is written only at the end."""
    return iteration.manifest.report({place: trial.row for place, trial in iteration.stored.items()}, None)


def _methods(results: Results) -> list[str]:
    view = run_view(results)
    return [*view.methods, *table_as_lines(view.intervals)]


def _matrix(words: MatrixWords) -> ToolReply:
    heading, *lines = words.table()
    return {
        "answer": words.headline(),
        "findings": [*words.findings(), *words.other_substitutions()],
        "columns": ["Arm", *heading[1:]],
        "table": [list(line) for line in lines],
        "caption": words.caption(),
        "moreThanLuck": words.proven(),
        "methods": words.methods(),
    }


def _setting(header: Report, rows: Sequence[Row], is_matrix: bool) -> ToolReply:
    """What ran and what judged. No one engine or model stands for a matrix, which lists its arms instead."""
    if judges := judges_of(rows):
        header = header.model_copy(update={"judge_configurations": judges})
    agent: ToolReply = {"engine": header.engine_name, "model": header.model_name, "effort": header.effort}
    if is_matrix:
        agent = {"arms": [arm.model_dump(include={"id", "role", "engine", "model", "agent"}) for arm in header.arms]}
    return {name: value for name, value in {**agent, "judge": header.judges}.items() if value}


def _totals(rows: Sequence[Row], mixtures: Collection[str]) -> ToolReply:
    spending = Spending()
    by_arm: dict[str, list[Row]] = {}
    for row in rows:
        spending.add(row)
        by_arm.setdefault("mixtures" if row.arm in mixtures else str(row.arm), []).append(row)
    counts = {arm: _counts(its_rows) for arm, its_rows in by_arm.items()}
    return {**counts, "tokens": spending.tokens_text, "cost": spending.cost_text}


def _counts(rows: Sequence[Row]) -> ToolReply:
    """Of all the trials, and where some are trigger tests, of each kind."""
    tasks, probes = ([row for row in rows if (row.should_trigger is None) is kind] for kind in (True, False))
    apart = {"tasks": tally(tasks)._asdict(), "triggerTests": tally(probes)._asdict()} if probes else {}
    return {**tally(rows)._asdict(), **apart}


def _verdict(verdict: Verdict) -> ToolReply:
    moved = [case for case in verdict.cases if case.suspect or case.improved or seen_change(case)]
    moved.sort(key=lambda case: (not case.confirmed, not case.suspect))
    return verdict.model_copy(update={"cases": moved}).model_dump(mode="json", exclude_none=True)


def _trial(trial: GradedTrial, is_matrix: bool, is_repeated: bool) -> ToolReply:
    row = trial.row
    facts = {
        "caseID": row.case_id,
        "configuration": row.configuration if is_matrix else trial.slot,
        "arm": is_matrix and row.arm,
        "iteration": is_repeated and trial.iteration,
        "triggerTest": row.should_trigger is not None,
        "status": row.status,
        "errorKind": row.error_kind,
        "skillActivation": row.skill_activation,
        "reusedFrom": row.reused_from,
        "reasons": [str(reason) for reason in reasons(row)],
        "response": row.status != "PASS" and row.response,
        "deniedTools": row.denied_tools,
        "refusedHosts": row.refused_hosts,
        "warnings": row.warnings,
        "evidence": f"{trial.folder}/{row.case_id}/{trial.slot}/outputs",
    }
    return {name: value for name, value in facts.items() if value}


def _optimization(job: Job, now: JobStatus, status: ToolReply, offset: int) -> ToolReply:
    """No trial is listed: whoever edits the Skill next must not learn from the held-out cases."""
    if not ((folder := job.optimization()) and (folder / REPORT).exists()):
        return status | ({"error": now.reason} if now.state == "failed" else {})
    view = optimization_view(report := read_report(folder), is_running=not now.is_over)
    return {
        "answer": view.headline,
        **status,
        "verdict": report.verdict,
        "gain": report.gain.model_dump() if report.gain and report.goal != "shorter" else None,
        "patch": report.patch,
        "notes": report.notes,
        "findings": view.findings,
        "heldOutUses": report.held_out_uses,
        "applied": report.applied,
        "canResume": report.can_resume and now.is_over,
        "warnings": now.warnings,
        **({"parts": [dict(zip(view.parts[0], row, strict=True)) for row in view.parts[1:]]} if view.parts else {}),
        "candidates": [each.model_dump(exclude={"patch"}) for each in report.candidates[offset:]],
    }
