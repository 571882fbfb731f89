"""A simulated user over the Chat Completions protocol."""

from typing import Any, ClassVar

from skilled.contract.usage import Usage
from skilled.plugin.credentials import Access
from skilled_plugins.simulators.chat import ChatUser, ModelReply
from skilled_plugins.simulators.http import HttpRequest


class OpenAIUser(ChatUser):
    """A simulated user that calls OpenAI's Chat Completions API, or a gateway that speaks it."""

    vendor: ClassVar[str] = "openai"
    vendor_url: ClassVar[str] = "https://api.openai.com/v1"

    def call(self, account: Access, base_url: str, role: str, question: str) -> HttpRequest:
        headers = {"authorization": f"Bearer {account.api_key}"} if account.api_key else {}
        messages = [{"role": "system", "content": role}, {"role": "user", "content": question}]
        return HttpRequest(f"{base_url}/chat/completions", headers, {"model": account.model, "messages": messages})

    def read(self, body: Any) -> ModelReply:
        choice = body["choices"][0]
        complete = choice.get("finish_reason") not in ("length", "content_filter")
        return ModelReply((choice["message"].get("content") or "").strip(), _usage(body.get("usage")), complete)


def _usage(counts: Any) -> Usage:
    """Its prompt tokens include those read from the cache."""
    if not counts:
        return Usage()
    cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Usage(
        status="reported",
        input_tokens=max(counts["prompt_tokens"] - cached, 0),
        output_tokens=counts["completion_tokens"],
        cache_read_tokens=cached,
    )
