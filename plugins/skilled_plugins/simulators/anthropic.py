"""A simulated user over the Messages protocol."""

import os
from dataclasses import replace
from typing import Any, ClassVar

from skilled.contract.usage import Usage
from skilled.plugin.credentials import Access
from skilled_plugins.simulators.chat import ChatUser, ModelReply
from skilled_plugins.simulators.http import HttpRequest

MAX_TOKENS = 4096


class AnthropicUser(ChatUser):
    """A simulated user that calls Anthropic's Messages API, or a gateway that speaks it."""

    vendor: ClassVar[str] = "anthropic"
    vendor_url: ClassVar[str] = "https://api.anthropic.com"

    def account(self) -> Access:
        account = super().account()
        through_gateway = account.provider == self.vendor and account.base_url and not account.api_key
        return replace(account, api_key=os.environ.get("ANTHROPIC_AUTH_TOKEN")) if through_gateway else account

    def call(self, account: Access, base_url: str, role: str, question: str) -> HttpRequest:
        headers = {"anthropic-version": "2023-06-01"}
        if account.api_key:
            headers["x-api-key"] = account.api_key
        if account.api_key and not base_url.startswith(self.vendor_url):  # Gateways want one header or the other.
            headers["authorization"] = f"Bearer {account.api_key}"
        messages = [{"role": "user", "content": question}]
        body = {"model": account.model, "max_tokens": MAX_TOKENS, "system": role, "messages": messages}
        return HttpRequest(f"{base_url.removesuffix('/v1')}/v1/messages", headers, body)

    def read(self, body: Any) -> ModelReply:
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        return ModelReply(
            text.strip(), _usage(body.get("usage")), body.get("stop_reason") not in ("max_tokens", "refusal")
        )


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
