"""What spans say, in the names of the GenAI conventions where those have one. What is unknown is left out."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from skilled.contract.evidence import Evidence, ToolCall, ToolResult
from skilled.contract.identity import digest
from skilled.contract.json_text import value_as_text
from skilled.contract.report import ArmRecord, Grading, Row
from skilled.contract.usage import Usage
from skilled.plugin import Case, Trial
from skilled_plugins.wording import excerpt

Attributes = dict[str, str | bool | int | float | None]
NAME_CHARACTERS = 200
TEXT_CHARACTERS = 4000
CONTENT_CHARACTERS = 50_000
_NAME = re.compile(rf"[\w.:/@|-]{{0,{NAME_CHARACTERS}}}")
_HASH_IN_ID = re.compile(r"(?:^|-)([0-9a-f]{10})$")
"""It ends an id that was made from a prompt or from the values in a row."""
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def known(attributes: Attributes) -> Mapping[str, str | bool | int | float]:
    return {name: value for name, value in attributes.items() if value not in (None, "")}


class Content:
    """The only way for what was said to get into a span. One is for one step, whose texts it limits together.

    What it is given has had its credentials removed, so a cut leaves no half of one.
    """

    def __init__(self, is_wanted: bool) -> None:
        self._is_wanted, self._left = is_wanted, CONTENT_CHARACTERS if is_wanted else 0

    def case_id(self, case: Case) -> str:
        """A case that was given no id is named after its prompt. A hash stands for such an id."""
        if self._is_wanted:
            return case.id
        if made := _HASH_IN_ID.search(case.id):
            return made[1]
        opening = f"-{'-'.join(_words(case.prompt[:200])[:3])}-"[:24]
        return digest(case.id)[:10] if opening in f"-{'-'.join(_words(case.id))}-" else case.id

    def text(self, value: JsonValue) -> str | None:
        if self._left <= 0 or value is None:
            return None
        text = excerpt(value_as_text(value), TEXT_CHARACTERS)
        self._left -= len(text)
        return text

    def messages(self, said: list[tuple[str, str]], **more: str) -> str | None:
        """Each is a role and a text."""
        texts = ((role, self.text(text)) for role, text in said)
        kept = [{"role": role, "parts": [{"type": "text", "content": text}], **more} for role, text in texts if text]
        return json.dumps(kept, ensure_ascii=False) if kept else None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower())


def _name(reported: str) -> str:
    """A confused model, or a custom engine, may put a whole command where a tool's name or id belongs."""
    return reported if _NAME.fullmatch(reported) else "_OTHER"


def of_trial(trial: Trial, content: Content) -> Attributes:
    return {
        "skilled.case.id": content.case_id(trial.case),
        "skilled.arm.id": trial.arm.id,
        "skilled.arm.role": trial.arm.role,
        "skilled.iteration": trial.iteration + 1,
        "skilled.repeat": trial.repeat,
    }


def of_row(row: Row) -> Attributes:
    return {
        "skilled.status": row.status,
        "skilled.error.kind": row.error_kind,
        "skilled.skill.activation": row.skill_activation,
        "skilled.sample.id": row.sample_id,
        "skilled.reused_from": row.reused_from,
    }


def error_type(row: Row) -> str | None:
    """A trial that fails its checks has been measured, and is no error."""
    return (row.error_cause or row.error_kind or "_OTHER") if row.status == "ERROR" else None


def of_agent(trial: Trial, arm: ArmRecord | None, evidence: Evidence, content: Content) -> Attributes:
    engine, applied = trial.arm.engine, arm.applied_configuration if arm else None
    answer = content.messages(
        [("assistant", evidence.final_message)], finish_reason="error" if evidence.fault else "stop"
    )
    turns = [turn for turn in evidence.turn_results if turn.status != "skipped"]
    said = [each for turn in turns for each in (("user", turn.content), ("assistant", turn.response))]
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": engine.name,
        "gen_ai.agent.version": (evidence.observed_version or "")[:NAME_CHARACTERS],
        "gen_ai.provider.name": (applied.provider if applied else None) or engine.model.provider,
        "gen_ai.request.model": (applied.model if applied else None) or engine.model.name,
        "gen_ai.response.model": (evidence.observed_model or "")[:NAME_CHARACTERS],
        "gen_ai.input.messages": content.messages(said[:-1]),
        "gen_ai.output.messages": answer,
        "skilled.sample.id": evidence.sample_id,
        "skilled.skill.activation": evidence.skill_activation,
        **of_usage(evidence.usage),
    }


def of_usage(usage: Usage | None) -> Attributes:
    """The conventions count cached tokens as input, and our reports do not."""
    if not usage:
        return {}
    tokens: Attributes = {
        "gen_ai.usage.input_tokens": usage.input_tokens + usage.cached_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens or None,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens or None,
    }
    always: Attributes = {"skilled.usage.status": usage.status, "skilled.usage.cost_usd": usage.cost_usd}
    return always if usage.status == "unavailable" else always | tokens


def of_tool(call: ToolCall, result: ToolResult | None, content: Content) -> Attributes:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": _name(call.name),
        "gen_ai.tool.call.id": _name(call.id),
        "gen_ai.tool.call.arguments": content.text(call.arguments),
        "gen_ai.tool.call.result": content.text(result.content) if result else None,
        "skilled.tool.answered": result is not None,
        "error.type": "tool_error" if result and result.status == "error" else None,
    }


def of_grading(row: Row, earlier: Row | None) -> Attributes:
    """Only what this round used, so that adding up spans counts no token twice."""
    usage, before = row.judge_usage, earlier.judge_usage if earlier else None
    if not usage or usage == before:
        return {"skilled.status": row.status}
    if before:
        cost = None if usage.cost_usd is None or before.cost_usd is None else usage.cost_usd - before.cost_usd
        tokens = {name: getattr(usage, name) - getattr(before, name) for name in _TOKENS}
        usage = usage.model_copy(update={**tokens, "cost_usd": cost})
    models = {each.judged_by.model for each in row.gradings if each.judged_by}
    model = models.pop() if len(models) == 1 else None
    return {"skilled.status": row.status, "gen_ai.request.model": model, **of_usage(usage)}


def evaluations(trial: Trial, row: Row, content: Content) -> Iterator[Attributes]:
    """One for the gates, and one for each judge or for the trigger test."""
    if gates := row.gates:
        yield {
            "gen_ai.evaluation.name": "expect",
            "gen_ai.evaluation.score.label": "pass" if gates.passed else "fail",
            "gen_ai.evaluation.explanation": content.text("\n".join(f"{f.rule}: {f.detail}" for f in gates.failures)),
        }
    gradings = [(each.id or each.type, each.result) for each in row.judge_results]
    if not gradings and row.should_trigger is not None:
        gradings = [("should_trigger", row.grading)]
    elif not gradings:
        gradings = [(judge.id or judge.type, row.grading) for judge in trial.case.checks.judges[:1]]
    for name, grading in gradings:
        if grading and grading.status != "SKIP":
            yield {"gen_ai.evaluation.name": name, **_of_verdict(grading, content)}


def _of_verdict(grading: Grading, content: Content) -> Attributes:
    if grading.status == "ERROR":
        return {"error.type": "grader", "gen_ai.evaluation.explanation": content.text(grading.error_reason)}
    checked = (each for each in grading.assertion_results if not each.skipped)
    lines = (f"{'passed' if each.passed else 'failed'}: {each.text} ({each.evidence})" for each in checked)
    return {
        "gen_ai.evaluation.score.label": (grading.status or "").lower(),
        "gen_ai.evaluation.score.value": grading.score,
        "gen_ai.evaluation.explanation": content.text("\n".join(lines)),
        "skilled.judge.model": grading.judged_by.model if grading.judged_by else None,
    }
