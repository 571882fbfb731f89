"""Results for a renderer to show: each kind of run, with a text of your choice in every field."""

from collections.abc import Sequence
from typing import Any

from skilled.contract.evidence import Attempt, Evidence, Message, ToolCall, ToolResult, TurnResult
from skilled.contract.report import (
    WITH_SKILL,
    WITHOUT_SKILL,
    ArmRecord,
    Configuration,
    GateFailure,
    Gates,
    JudgeResult,
    Report,
    Row,
)
from skilled.contract.scoring import GATE_FAILED, Check, Findings, not_judged, score
from skilled.contract.tree import File, Tree
from skilled.contract.verdict import CaseVerdict, Verdict
from skilled.plugin.renderer import Results

AWKWARD = (
    "</script><img src=x onerror=alert(1)> <!-- ]]> &amp; \"'` ``` | {{7*7}} ![a](//example.test/a.png) @octocat "
    "данные 中文 🙂 \x00\x1b[31m\x9b\u202e\uffff\r\n\n# Heading\n::error::injected ##[error]"
)


def row(case_id: str, passed: bool = True, text: str = "says hello", **fields: Any) -> Row:
    grading = score("rubric", Findings([Check("criterion", text, passed, text)]))
    usual = {
        "configuration": WITH_SKILL,
        "status": grading.status,
        "grading": grading,
        "prompt": text,
        "response": text,
    }
    return Row(case_id=case_id, **usual | fields)


def report(rows: Sequence[Row], text: str = "greeter", **fields: Any) -> Report:
    return Report(skill_name=text, engine_name=text, model_name=text, case_results=list(rows), **fields)


def every_outcome(text: str) -> list[Row]:
    """A row for each way that a trial can end. The case that fails an assertion is named `text`."""
    halted = score(
        "rubric", Findings([Check(1, text, False, text), Check(2, f"later {text}", False, skipped=True)], text)
    )
    gates = Gates(passed=False, failures=[GateFailure(rule=text, detail=text)], configured_rules=[text])
    member = JudgeResult(id=text, type=text, status="FAIL", result=halted)
    turn = TurnResult(turn_number=1, content=text, response=text, status="failed", reason=text)
    return [
        row(text, False, text, title=text, denied_tools=[text], warnings=[text], skill_activation="not_used"),
        row("passes", True, text, title=text, input_tokens=1200, output_tokens=34, cost_usd=0.25, reused_from=text),
        row("halts", False, text, grading=halted, judge_results=[member], turn_results=[turn]),
        row("gated", False, text, gates=gates, grading=not_judged("rubric", "SKIP", GATE_FAILED)),
        row("loops", status="ERROR", grading=None, error=text, error_kind="agent"),
        row("lost", status="ERROR", grading=None, error=text, error_kind="infrastructure"),
        row("retried", True, text, attempts=[Attempt(error_kind="agent", error=text)]),
        row("skips", status="SKIP", grading=not_judged("rubric", "SKIP", text)),
        row("fires", True, text, should_trigger=True, skill_activation="loaded"),
    ]


def evidence(text: str) -> Evidence:
    return Evidence(
        transcript=[
            Message(role="user", content=text),
            Message(role="tool_call", tool_call=ToolCall(name=text, arguments={text: [text]})),
            Message(role="tool_result", tool_result=ToolResult(status=text, content=text)),
            Message(role="assistant", content=text),
        ],
        written=Tree({text: File(text.encode()), "caf\udce9.bin": File(bytes(range(256)))}),
        deleted=[text],
    )


def matrix(text: str) -> Report:
    """Two models, each with the Skill and without. The first is the one of the other kinds of run."""
    arms = [
        ArmRecord(
            id=f"{name}-{role}",
            role=role,
            engine=text,
            model=model,
            agent=model,
            requested_configuration=Configuration(engine=text, model=model),
        )
        for name, model in (("first", text), ("second", f"other {text}"))
        for role in ("candidate", "baseline")
    ]
    rows = [
        one.model_copy(update={"arm": arm.id, "configuration": arm.configuration})
        for arm in arms
        for one in every_outcome(text)
        if arm.role == "candidate" or one.should_trigger is None
    ]
    return report(rows, text, arms=arms)


def kinds_of_run(text: str) -> dict[str, Results]:
    rows = every_outcome(text)
    seen = Configuration(model=f"other {text}", version=text)
    single = report(rows, text, warnings=[text], observed_configuration=seen)
    baseline = report([*rows, *(one.model_copy(update={"configuration": WITHOUT_SKILL}) for one in rows[:-1])], text)
    stopped = report(rows[:2], text, complete=False, stop_reason=text, planned_trials=len(rows))
    broken = CaseVerdict(
        case_id=text, old_passes=7, old_trials=7, new_passes=0, new_trials=7, suspect=True, confirmed=True
    )
    verdict = Verdict(verdict="regressed", alpha=0.05, trials=14, summary=text, notes=[text], cases=[broken])

    def read(_: Row) -> Evidence:
        return evidence(text)

    return {
        "single": Results([single], read),
        "baseline": Results([baseline], read),
        "repeated": Results([baseline, baseline, stopped], read),
        "matrix": Results([matrix(text)], read),
        "against": Results([report(rows[:1], text)], read, verdict, [row(text, True, text)] * 7, rows[:1] * 7),
        "bare": Results([Report(case_results=[Row(case_id=text, status="FAIL")])]),
        "empty": Results([Report(case_results=[])]),
    }
