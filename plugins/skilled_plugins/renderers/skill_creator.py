"""grading.json, eval_metadata.json and benchmark.json, in the shapes that skill-creator's viewer reads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from skilled.contract.benchmark import measure
from skilled.contract.json_text import object_in_pieces
from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL, Report, Row, RunSummary, Summary
from skilled.contract.scoring import credit
from skilled.plugin import Renderer, Results
from skilled_plugins.headlines import run_headline
from skilled_plugins.label_review import label_review
from skilled_plugins.wording import reasons

if TYPE_CHECKING:
    from skilled.contract.matrix import Matrix

_DELTAS = {"pass_rate": "+.2f", "time_seconds": "+.1f", "tokens": "+.0f"}


class SkillCreator(Renderer):
    """benchmark.json, and each trial's grades and prompt, as skill-creator's viewer reads them."""

    filename = "benchmark.json"

    def render(self, results: Results) -> str:
        return "".join(self.pieces(results))

    def pieces(self, results: Results) -> Iterator[str]:
        review = label_review(results)
        on_labels = [*review.sentences(), *review.lines()] if review else []
        # The notes of a matrix begin with its answer anyway.
        answer = "" if results.report.agents else run_headline(replace(results, reports=[results.report])).text
        return benchmark_json(results.report, answer, on_labels)

    def trial_files(self, row: Row) -> dict[str, bytes]:
        return {"grading.json": grading_json(row), "eval_metadata.json": _eval_metadata(row)}


def _eval_metadata(row: Row) -> bytes:
    """Where the viewer looks for the prompt."""
    return to_json({"eval_name": row.case_id, "prompt": row.prompt})


def _expectations(row: Row) -> list[dict[str, Any]]:
    return [
        {"text": each.text, "passed": each.passed, "evidence": each.evidence or "", "id": each.id}
        | ({"skipped": True} if each.skipped else {})
        for each in (row.grading.assertion_results if row.grading else ())
    ]


def _summary(row: Row) -> Summary:
    return (row.grading and row.grading.summary) or Summary.of([])


def grading_json(row: Row) -> bytes:
    outcome = {"status": row.status, "error": row.error, "gates": row.gates}
    identity = {name: getattr(row.grading, name, None) for name in ("scoring_version", "rubric_id", "skip_reason")}
    return to_json({"expectations": _expectations(row), "summary": _summary(row), **outcome, **identity}, indent=2)


def benchmark_json(report: Report, answer: str = "", on_labels: Sequence[str] = ()) -> Iterator[str]:
    numbers = {case: number for number, case in enumerate(dict.fromkeys(r.case_id for r in report.case_results), 1)}
    matrix = Results([report]).matrix
    run_summary, remarks = _of_matrix(report, matrix) if matrix else _of_one_agent(report)
    metadata = {
        "skill_name": report.skill_name,
        "executor_model": report.model_name,
        "effort": report.effort,
        "judges": report.judges or None,
        "timestamp": report.start_time,
        "evals_run": list(numbers.values()),
        "runs_per_configuration": 1,
    }
    notes = [*filter(None, [answer]), *([] if report.complete else [f"Incomplete: {report.stop_reason}"])]
    # The viewer averages the runs that share a configuration, so in a matrix each arm is one.
    runs = [(row, row.arm if matrix else row.configuration) for row in report.case_results]
    notes += [*remarks, *(f"{row.case_id} ({side}) is missing: {row.error}" for row, side in runs if row.is_missing)]
    # The viewer shows only assertions, and a trial that fails a gate has none that failed.
    notes += (f"{row.case_id} ({side}) failed a gate: {reasons(row)[0]}" for row, side in runs if _failed_a_gate(row))
    head = {"metadata": metadata, "run_summary": run_summary, "notes": [*notes, *on_labels]}
    return object_in_pieces(head, "runs", (_run(row, side, numbers[row.case_id]) for row, side in runs))


def _failed_a_gate(row: Row) -> bool:
    return bool(row.status == "FAIL" and row.gates and row.gates.failures)


def _of_one_agent(report: Report) -> tuple[dict[str, Any], list[str]]:
    """The `run_summary`, and notes on it."""
    summary = report.benchmark.run_summary if report.benchmark else RunSummary()
    deltas = {name: (summary.delta or {}).get(name) for name in _DELTAS}
    sides = {WITH_SKILL: summary.with_skill, WITHOUT_SKILL: summary.without_skill}
    run_summary: dict[str, Any] = {name: measures for name, measures in sides.items() if measures}
    if summary.delta:
        run_summary["delta"] = {
            name: "unknown" if n is None else format(n, _DELTAS[name]) for name, n in deltas.items()
        }
    return run_summary, summary.warnings


def _of_matrix(report: Report, matrix: "Matrix") -> tuple[dict[str, Any], list[str]]:
    """The viewer's own table has room for two arms, so the notes hold ours."""
    from skilled_plugins.matrix_wording import MatrixWords

    words, shared = MatrixWords(matrix), set(matrix.cases)
    rows = [row for row in report.case_results if row.case_id in shared]
    run_summary = {line.arm: measure([row for row in rows if row.arm == line.arm]) for line in matrix.lines}
    return run_summary, words.as_sentences()


def _run(row: Row, configuration: str | None, number: int) -> dict[str, Any]:
    counts = _summary(row)
    result = {
        "pass_rate": credit(row),
        "passed": counts.passed,
        "failed": counts.failed,
        "total": counts.total,
        "time_seconds": row.duration_ms / 1000,
        "tokens": row.tokens_with_cached,
        "errors": int(row.status == "ERROR"),
    }
    return {
        "eval_id": number,
        "eval_name": row.case_id,
        "configuration": configuration,
        "run_number": 1,
        "result": result,
        "expectations": _expectations(row),
    }
