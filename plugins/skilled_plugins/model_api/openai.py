"""OpenAI's Chat Completions protocol, which local servers speak too."""

import base64
from typing import Any

from skilled.contract.usage import Usage
from skilled_plugins.model_api.endpoint import Endpoint
from skilled_plugins.model_api.exchange import ChatMessage, Ending, HttpRequest, ModelAnswer, ModelQuestion

_ENDINGS: dict[str, Ending] = {
    "length": "cut off",
    "model_length": "cut off",
    "content_filter": "filtered",
    "error": "failed",
    "abort": "failed",
    "insufficient_system_resource": "failed",
}


def write(endpoint: Endpoint, question: ModelQuestion) -> HttpRequest:
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    system = [{"role": "system", "content": question.system}] if question.system else []
    schema: dict[str, Any] = {"name": "answer", "strict": True, "schema": question.schema}
    body: dict[str, Any] = {
        "model": endpoint.model,
        "messages": [*system, *({"role": each.role, "content": _content(each)} for each in question.messages)],
        # OpenAI's newer models refuse the name that other servers know.
        "max_completion_tokens" if endpoint.provider == "openai" else "max_tokens": question.max_tokens,
        "reasoning_effort": question.effort,
        "response_format": question.schema and {"type": "json_schema", "json_schema": schema},
    }
    return HttpRequest(endpoint.url("/chat/completions"), headers, {key: value for key, value in body.items() if value})


def _content(message: ChatMessage) -> str | list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = []
    for name, media_type, data in message.pictures:
        url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
        blocks += [{"type": "text", "text": name}, {"type": "image_url", "image_url": {"url": url}}]
    return [*blocks, {"type": "text", "text": message.text}] if blocks else message.text


def read(body: Any) -> ModelAnswer:
    """May raise whatever indexing a body of another shape raises."""
    choice = body["choices"][0]
    content = choice["message"].get("content") or choice["message"].get("refusal") or ""
    text = content if isinstance(content, str) else "".join(part["text"] for part in content if part["type"] == "text")
    model, ending = str(body.get("model") or "") or None, _ENDINGS.get(choice.get("finish_reason"), "finished")
    return ModelAnswer(text, _usage(body.get("usage")), model, ending)


def _usage(counts: Any) -> Usage:
    """Its prompt tokens include those read from the cache. Some servers count a model's thinking only in the total."""
    if not counts:
        return Usage()
    cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Usage(
        status="reported",
        input_tokens=max(counts["prompt_tokens"] - cached, 0),
        output_tokens=max(counts["completion_tokens"], (counts.get("total_tokens") or 0) - counts["prompt_tokens"]),
        cache_read_tokens=cached,
    )
