"""A simulated user over the Chat Completions protocol."""

from skilled_plugins.simulators.chat import ChatUser


class OpenAIUser(ChatUser):
    """A simulated user that calls OpenAI's Chat Completions API, or a gateway that speaks it."""

    speaks = "openai"
