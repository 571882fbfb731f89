"""Anthropic's Messages protocol."""

import base64
from collections.abc import Mapping
from typing import Any

from skilled.contract.usage import Usage
from skilled_plugins.model_api.endpoint import Endpoint
from skilled_plugins.model_api.exchange import ChatMessage, Ending, HttpRequest, ModelAnswer, ModelQuestion

MAX_TOKENS = 16_000
"""The protocol demands a limit. A model's thinking counts towards it."""
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "cut off",
    "model_context_window_exceeded": "cut off",
    "refusal": "filtered",
}


def write(endpoint: Endpoint, question: ModelQuestion) -> HttpRequest:
    headers = {"anthropic-version": "2023-06-01"}
    if endpoint.key:
        headers["x-api-key"] = endpoint.key
    if endpoint.key and not endpoint.is_vendors:  # Gateways want one header or the other.
        headers["authorization"] = f"Bearer {endpoint.key}"
    cached = [{"type": "text", "text": question.system, "cache_control": {"type": "ephemeral"}}]
    shape = {"type": "json_schema", "schema": _unbounded(question.schema)} if question.schema else None
    output = {"effort": question.effort, "format": shape}
    body = {
        "model": endpoint.model,
        "max_tokens": question.max_tokens or MAX_TOKENS,
        "system": question.system and (cached if question.caches_system else question.system),
        "messages": [{"role": message.role, "content": _content(message)} for message in question.messages],
        "output_config": {key: value for key, value in output.items() if value},
    }
    return HttpRequest(endpoint.url("/v1/messages"), headers, {key: value for key, value in body.items() if value})


def _unbounded(schema: object) -> object:
    """The API refuses a schema that limits the length of a list."""
    if not isinstance(schema, Mapping):
        return schema
    return {key: _unbounded(value) for key, value in schema.items() if key not in ("minItems", "maxItems")}


def _content(message: ChatMessage) -> str | list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = []
    for name, media_type, data in message.pictures:
        source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
        blocks += [{"type": "text", "text": name}, {"type": "image", "source": source}]
    return [*blocks, {"type": "text", "text": message.text}] if blocks else message.text


def read(body: Any) -> ModelAnswer:
    """May raise whatever indexing a body of another shape raises."""
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    model, ending = str(body.get("model") or "") or None, _ENDINGS.get(body.get("stop_reason"), "finished")
    return ModelAnswer(text, _usage(body.get("usage")), model, ending)


def _usage(counts: Any) -> Usage:
    if not counts:
        return Usage()
    return Usage(
        status="reported",
        input_tokens=counts["input_tokens"],
        output_tokens=counts["output_tokens"],
        cache_read_tokens=counts.get("cache_read_input_tokens") or 0,
        cache_write_tokens=counts.get("cache_creation_input_tokens") or 0,
    )
