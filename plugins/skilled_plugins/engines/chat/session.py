"""A conversation with a bare model. Each turn sends all of it again."""

from dataclasses import replace

from skilled.contract.evidence import Fault
from skilled.contract.usage import Usage
from skilled.plugin import Reply, Sandbox, Task
from skilled_plugins.engines.chat import WHO, Chat
from skilled_plugins.engines.chat.skill_prompt import skill_prompt
from skilled_plugins.model_api.client import ask, certificates
from skilled_plugins.model_api.endpoint import Endpoint
from skilled_plugins.model_api.exchange import ChatMessage, ModelAnswer, ModelQuestion

SILENT_SECONDS = 60
"""A time-out this long tells of the server. A shorter one is a limit on the answer, which the case chose."""
# A baseline gets this too. With no system prompt, a server may put in one of its own.
_ROLE = "You are a helpful assistant."


class ChatSession:
    """The `Session` of the `chat` engine."""

    def __init__(self, engine: Chat, sandbox: Sandbox, task: Task) -> None:
        self._engine, self._pictures, options = engine, task.pictures, engine.kwargs
        certificates()  # Loaded now, or the first trials would seem slower than the rest.
        skills, self._warnings = skill_prompt(sandbox, task.skill_folders)
        self._so_far = ModelQuestion(
            system="" if task.output_schema else "\n\n".join(filter(None, [_ROLE, skills])),
            messages=(),
            schema=task.output_schema,
            max_tokens=options.max_tokens,
            effort=engine.model.effort,
            caches_system=bool(skills),
            more=options.body | ({} if options.temperature is None else {"temperature": options.temperature}),
        )

    def send(self, message: str, timeout: float) -> Reply:
        earlier = self._so_far.messages
        messages = [*earlier, ChatMessage("user", message, () if earlier else self._pictures)]
        endpoint = self._engine.endpoint()
        answer = ask(endpoint, replace(self._so_far, messages=messages), timeout, WHO)
        self._so_far = replace(self._so_far, messages=[*messages, ChatMessage("assistant", answer.text)])
        return Reply(
            final_message=answer.text,
            usage=self._priced(answer),
            model=answer.model,
            warnings=[*self._warnings, *_other_model(endpoint, answer)],
            fault=_fault(answer, timeout),
            waited_seconds=answer.waited_seconds,
        )

    def _priced(self, answer: ModelAnswer) -> Usage:
        usage, price = answer.usage, self._engine.price
        if answer.text and not usage.tokens:  # A server that does not count sends zeros.
            return Usage()
        return usage.model_copy(update={"cost_usd": price.cost_of(usage)}) if price and usage != Usage() else usage


def _other_model(endpoint: Endpoint, answer: ModelAnswer) -> list[str]:
    """A server that has one model answers to any name. A vendor only spells out its aliases."""
    asked, answered = ((name or "").rpartition("/")[2].casefold() for name in (endpoint.model, answer.model))
    if endpoint.is_vendors or asked in answered or answered in asked:
        return []
    return [f"{endpoint.origin} was asked for the model '{endpoint.model}', and says that '{answer.model}' answered"]


def _fault(answer: ModelAnswer, timeout: float) -> Fault | None:
    if answer.fault and answer.fault.cause == "timeout" and timeout >= SILENT_SECONDS:
        return Fault(cause="infrastructure", message=answer.fault.message)
    if answer.ending == "cut off" and not answer.fault:
        limits = "kwargs.max_tokens, or the server's own limit or context"
        return Fault(
            cause="agent", message=f"the reply was cut off after {answer.usage.output_tokens:,} tokens ({limits})"
        )
    return answer.fault
