"""How a turn of Gemini CLI ended. It reports success after a filter, a broken stream and a change of model alike."""

from skilled_plugins.engines.agent_cli.turn import Turn
from skilled_plugins.engines.gemini import errors, models
from skilled_plugins.engines.gemini.errors import ModelError
from skilled_plugins.engines.gemini.records import Response, TurnRecord
from skilled_plugins.engines.gemini.stream import GeminiStream

_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "OTHER")


def settle(stream: GeminiStream, record: TurnRecord, log: str) -> None:
    """Note the turn's models and its fault. The first fault found stands."""
    turn = stream.turn
    _note_models(stream, record)
    if stream.is_over_limit:
        stream.turn.fail_at_turn_limit()
    for reason in (response.finish_reason or "" for response in record.responses):
        if reason.removeprefix("IMAGE_") in _FILTERS:
            turn.fail("infrastructure", f"a safety filter stopped a request or a reply ({reason})")
    for error in ModelError.after(errors.SUBAGENT_FAILED, log):
        if error.is_the_providers:
            turn.subagent_failed(error.cause(answered=True), error.summary)
    if not turn.finished:
        return
    if stream.result.get("error"):
        _note_error(stream, log)
    else:
        _note_ending(stream, next((each for each in reversed(record.responses) if each.is_streamed), None))


def _note_models(stream: GeminiStream, record: TurnRecord) -> None:
    turn, asked = stream.turn, [*record.models, *record.subagent_models]
    counts = stream.result.get("stats", {}).get("models", {})
    tokens = {name: each.get("total_tokens", 0) for name, each in counts.items()}
    own = models.vouched_for(record.models, asked, tokens)
    for model in dict.fromkeys(own):
        turn.served_by(models.served(model, asked, tokens))
    has_left_planning = any(call.name == "exit_plan_mode" for call in record.calls.values())
    change = models.fallback(stream.named_model, own, has_left_planning)
    # Which model a subagent should have had is not recorded. The CLI's errands, such as a search, may use any.
    if change := change or (record.fallback if stream.has_delegated else None):
        turn.fail("outage", f"{change[0]} did not answer, and the CLI fell back on {change[1]}")
    for model in models.vouched_for(record.subagent_models, asked, tokens):
        turn.used(models.served(model, asked, tokens))


def _note_error(stream: GeminiStream, log: str) -> None:
    turn, kind, message = stream.turn, stream.result["error"].get("type"), stream.result["error"]["message"]
    reported = ModelError.after(errors.AGENT_FAILED, log)
    error = reported[-1] if reported else ModelError(f"{kind}: {message}")
    if error.status:
        turn.fail(error.cause(turn.answered), f"{error.status} {message}", error.retry_after)
    elif reported:
        turn.fail("outage", message if turn.answered else f"{turn.unreachable}: {message}")
    else:
        turn.fail("crash" if turn.requests else "infrastructure", message)


def _note_ending(stream: GeminiStream, last: Response | None) -> None:
    turn, complaint = stream.turn, " ".join(stream.complaints)
    if "Loop detected" in complaint:
        turn.fail("agent", "stopped the agent, which was going round in a loop")
    elif not last or last.calls_a_tool:
        turn.fail("agent", "ended the turn without asking the model for an answer, as it does when the context is full")
    elif not last.finish_reason:
        turn.fail("outage", "the model's reply broke off")
    elif last.finish_reason == "MAX_TOKENS":
        turn.fail("agent", "the answer did not fit the model's limit on output tokens")
    elif stream.result["status"] != "success":
        turn.fail("infrastructure" if last.finish_reason == "STOP" else "agent", complaint)
    elif stream.is_in_reply:
        _keep_only_answer(turn, last.text)


def _keep_only_answer(turn: Turn, text: str) -> None:
    """The events put a try that broke off before the answer, and the CLI's own list of citations after it."""
    if text.strip() and turn.final_message != text and text in turn.final_message:
        turn.transcript.pop()
        turn.say(text)
