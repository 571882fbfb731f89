"""Hiding the value of the variable that says which side a trial is on, should the agent have printed it."""

import re

from pydantic import JsonValue

from skilled.contract.evidence import Evidence, Message
from skilled.contract.tree import File, Tree
from skilled.plugin.files import MIB
from skilled_plugins.graders.agent_judge.texts import map_texts
from skilled_plugins.settings.variant import VARIANT

_VALUE = "with(?:out)?_skill"
_AFTER_ITS_NAME, _ANYWHERE = rf"({VARIANT}\W{{1,80}}){_VALUE}", rf"(){_VALUE}"
_HIDDEN = r"\1hidden"


def without_variant(evidence: Evidence) -> Evidence:
    """Where the conversation names the variable, its value goes wherever it stands. Otherwise, only after its name."""
    is_named = VARIANT in evidence.final_message or any(
        VARIANT in each.model_dump_json() for each in evidence.transcript
    )
    pattern = _ANYWHERE if is_named else _AFTER_ITS_NAME
    update: dict[str, object] = {
        "written": Tree({path: _in_file(file, pattern) for path, file in evidence.written.items()})
    }
    if is_named:
        update["final_message"] = _in_data(evidence.final_message)
        update["transcript"] = [_in_message(each) for each in evidence.transcript]
    return evidence.model_copy(update=update)


def _in_file(file: File, pattern: str) -> File:
    if not file.regular or file.size > MIB or b"_skill" not in (data := file.data) or b"\0" in data:
        return file
    return File(re.sub(pattern.encode(), _HIDDEN.encode(), data), file.kind, *file.attributes)


def _in_message(message: Message) -> Message:
    if message.role == "user":
        return message
    call, result = message.tool_call, message.tool_result
    return message.model_copy(
        update={
            "content": _in_data(message.content),
            "tool_call": call and call.model_copy(update={"arguments": _in_data(call.arguments)}),
            "tool_result": result and result.model_copy(update={"content": _in_data(result.content)}),
        }
    )


def _in_data(value: JsonValue) -> JsonValue:
    return map_texts(value, lambda text: re.sub(_ANYWHERE, _HIDDEN, text))
