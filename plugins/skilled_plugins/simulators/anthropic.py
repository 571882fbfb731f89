"""A simulated user over the Messages protocol."""

from skilled_plugins.simulators.chat import ChatUser


class AnthropicUser(ChatUser):
    """A simulated user that calls Anthropic's Messages API, or a gateway that speaks it."""

    speaks = "anthropic"
    max_tokens = 4096
