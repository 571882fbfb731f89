"""A step as each protocol sends it: the whole body, and the events of a stream."""

import json
import uuid
from collections.abc import Callable
from typing import Any

from skilled_plugins.testing.scripted_model.request import Protocol, Request
from skilled_plugins.testing.scripted_model.step import Call, Step, Tokens, said

Json = dict[str, Any]
Wire = tuple[Json, list[Json]]
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_GOOGLE_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def refusal(step: Step, protocol: Protocol) -> Json:
    if protocol == "gemini":
        code = step.status or 400
        usual = {"code": code, "message": f"scripted {code}", "status": _GOOGLE_STATUSES.get(code, "INTERNAL")}
        return {"error": usual | (step.error or {})}
    kind = _ERROR_TYPES.get(step.status or 0, "api_error")
    return {"type": "error", "error": step.error or {"type": kind, "message": f"scripted {step.status}"}}


def stream(events: list[Json], protocol: Protocol, cut: bool) -> str:
    if protocol in ("chat", "gemini"):
        frames = [f"data: {json.dumps(event)}" for event in events] + ["data: [DONE]"] * (protocol == "chat")
    else:
        frames = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    return "".join(f"{frame}\n\n" for frame in (frames[:1] if cut else frames))


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def _messages(step: Step, request: Request) -> Wire:
    text, calls = said(step, request)
    blocks: list[Json] = [] if text is None else [{"type": "text", "text": text}]
    blocks += [{"type": "tool_use", "id": _id("toolu"), "name": call.name, "input": call.input} for call in calls]
    tokens = step.usage or Tokens(input=0, output=0, cache_read=0, cache_write=0)  # The protocol requires them.
    usage = {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
    }
    stop = {"stop_reason": step.stop or ("tool_use" if calls else "end_turn"), "stop_sequence": None}
    head = {"id": _id("msg"), "type": "message", "role": "assistant", "model": step.model or request.model}
    opening: Json = head | {
        "content": [],
        "stop_reason": None,
        "usage": usage | {"output_tokens": min(tokens.output, 1)},
    }
    return head | stop | {"content": blocks, "usage": usage}, [
        {"type": "message_start", "message": opening},
        *(event | {"index": index} for index, block in enumerate(blocks) for event in _block_events(block)),
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": tokens.output}},
        {"type": "message_stop"},
    ]


def _block_events(block: Json) -> list[Json]:
    if block["type"] == "text":
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    return [
        {"type": "content_block_start", "content_block": empty},
        {"type": "content_block_delta", "delta": delta},
        {"type": "content_block_stop"},
    ]


def _responses(step: Step, request: Request) -> Wire:
    text, calls = said(step, request)
    content: list[Json] = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
    items = ([] if text is None else [message]) + [_response_call(call) for call in calls]
    head = {"id": _id("resp"), "object": "response", "model": step.model or request.model}
    ending: Json = {"status": "completed"}
    if step.error:
        items, ending = [], {"status": "failed", "error": step.error}
    elif step.stop:
        reason = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}[step.stop]
        ending = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    whole = head | ending | {"output": items, "usage": step.usage and _response_usage(step.usage)}
    return whole, [
        {"type": "response.created", "response": head | {"status": "in_progress"}},
        *(event | {"output_index": index} for index, item in enumerate(items) for event in _item_events(item)),
        {"type": f"response.{ending['status']}", "response": whole},
    ]


def _item_events(item: Json) -> list[Json]:
    """Some clients read a message's text only from its deltas."""
    added = {"type": "response.output_item.added", "item": item | {"content": []}}
    deltas = [{"type": "response.output_text.delta", "delta": part["text"]} for part in item.get("content", ())]
    return [*[added] * bool(deltas), *deltas, {"type": "response.output_item.done", "item": item}]


def _response_usage(tokens: Tokens) -> Json:
    return {
        "input_tokens": tokens.read,
        "output_tokens": tokens.output,
        "total_tokens": tokens.read + tokens.output,
        "input_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
    }


def _response_call(call: Call) -> Json:
    item = {"call_id": _id("call"), "name": call.name} | ({"namespace": call.namespace} if call.namespace else {})
    if isinstance(call.input, str):
        return item | {"type": "custom_tool_call", "id": _id("ctc"), "input": call.input}
    return item | {"type": "function_call", "id": _id("fc"), "arguments": json.dumps(call.input)}


def _chat(step: Step, request: Request) -> Wire:
    text, calls = said(step, request)
    message: Json = {"role": "assistant", "content": text}
    for index, call in enumerate(calls):
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        entry = {"index": index, "id": _id("call"), "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    usage = step.usage and {
        "prompt_tokens": step.usage.read,
        "completion_tokens": step.usage.output,
        "total_tokens": step.usage.read + step.usage.output,
        "prompt_tokens_details": {"cached_tokens": step.usage.cache_read},
    }
    reasons = {"max_tokens": "length", "refusal": "content_filter", None: "tool_calls" if calls else "stop"}
    end = {"index": 0, "finish_reason": reasons[step.stop]}
    head = {"id": _id("chatcmpl"), "created": 0, "model": step.model or request.model}
    chunk = head | {"object": "chat.completion.chunk"}
    return head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}, [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [end | {"delta": {}}], "usage": usage},
    ]


def _gemini(step: Step, request: Request) -> Wire:
    text, calls = said(step, request)
    parts: list[Json] = [{"text": text}] if text else []
    parts += [{"functionCall": {"name": call.name, "args": call.input}} for call in calls]
    head = {"responseId": _id("resp"), "modelVersion": step.model or request.model}
    reason = {"max_tokens": "MAX_TOKENS", "refusal": "SAFETY", None: "STOP"}[step.stop]
    usage = {"usageMetadata": _gemini_usage(step.usage)} if step.usage else {}

    def piece(parts: list[Json], ends: bool) -> Json:
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        body: Json = head | {"candidates": [candidate | {"finishReason": reason} if ends else candidate]}
        body |= usage if ends else {}
        return {"response": body} if request.is_wrapped else body

    return piece(parts, ends=True), [piece(parts, ends=False), piece([{"text": ""}], ends=True)]


def _gemini_usage(tokens: Tokens) -> Json:
    return {
        "promptTokenCount": tokens.read,
        "cachedContentTokenCount": tokens.cache_read,
        "candidatesTokenCount": tokens.output - tokens.reasoning,
        "thoughtsTokenCount": tokens.reasoning,
        "totalTokenCount": tokens.read + tokens.output,
    }


REPLIES: dict[Protocol, Callable[[Step, Request], Wire]] = {
    "messages": _messages,
    "responses": _responses,
    "chat": _chat,
    "gemini": _gemini,
}
