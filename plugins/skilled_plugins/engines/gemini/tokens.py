"""The tokens of a turn of Gemini CLI, from its result. The records only add to that, since the agent can edit them."""

from skilled.contract.usage import Usage
from skilled_plugins.engines.gemini.records import TurnRecord
from skilled_plugins.engines.gemini.stream import GeminiStream

_COUNTS = {
    "input_tokens": "promptTokenCount",
    "cached": "cachedContentTokenCount",
    "output_tokens": "candidatesTokenCount",
    "total_tokens": "totalTokenCount",
}
"""From the result's names to the provider's."""


def turn_usage(stream: GeminiStream, record: TurnRecord) -> Usage:
    """The total also holds thoughts, which are billed as output, and what the provider's own tools read."""

    def recorded(name: str) -> int:
        return sum(response.counts.get(name, 0) for response in record.responses)

    stats = stream.result.get("stats") or {ours: recorded(theirs) for ours, theirs in _COUNTS.items()}
    if not stats["input_tokens"]:
        return Usage()
    read = stats["input_tokens"] + recorded("toolUsePromptTokenCount")
    return Usage(
        status="reported" if _is_whole(stream, record) else "partial",
        input_tokens=max(read - stats["cached"], 0),
        output_tokens=max(stats["total_tokens"] - read, stats["output_tokens"]),
        cache_read_tokens=stats["cached"],
    )


def _is_whole(stream: GeminiStream, record: TurnRecord) -> bool:
    """A reply that the CLI did not read to its end is neither counted nor recorded, though its start was printed."""
    is_dropped = record.was_in_loop or stream.characters_said > sum(len(each.text) for each in record.responses)
    return stream.turn.finished and not is_dropped and all(each.counts for each in record.responses)
