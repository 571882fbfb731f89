"""One scripted reply, and its translation into the tools of whichever agent is asking."""

import json
import shlex
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from skilled_plugins.testing.scripted_model.request import Request


class Tokens(BaseModel):
    """The usage that a reply reports. By default it is the same for all, so that sums are easy to check."""

    model_config = ConfigDict(extra="forbid")

    input: int = 100
    output: int = 20
    cache_read: int = 1000
    cache_write: int = 300

    @property
    def read(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Step(BaseModel):
    """One reply of the model.

    `shell`, `skill`, `answer` and `tool: mcp__server__name` mean the same to Claude Code, Codex and opencode.
    """

    model_config = ConfigDict(extra="forbid")

    text: str | None = None
    tool: str | None = None
    input: JsonValue = Field(default_factory=dict)
    namespace: str | None = None
    shell: str | None = None
    skill: str | None = None
    choose_skill: bool = False
    also: list["Step"] = Field(default_factory=list)
    answer: JsonValue = None
    status: int | None = None
    error: dict[str, JsonValue] | None = None
    stop: Literal["max_tokens", "refusal"] | None = None
    cut: bool = False
    sleep: float = 0
    model: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    usage: Tokens | None = Field(default_factory=Tokens)


class Call(NamedTuple):
    """A tool call in a reply."""

    name: str
    input: Any
    namespace: str | None = None


def said(step: Step, request: Request) -> tuple[str | None, list[Call]]:
    """The reply's text and its tool calls. It has at least one of them."""
    if step.answer is not None:
        if "StructuredOutput" in request.tools:
            return step.text, [Call("StructuredOutput", step.answer)]
        return json.dumps(step.answer), []
    calls = [call for each in (step, *step.also) if (call := _call(each, request))]
    return step.text if calls else step.text or "", calls


def _call(step: Step, request: Request) -> Call | None:
    if step.choose_skill:
        step = step.model_copy(update={"skill": request.best_skill})
    if "bash" in request.tools:
        return _for_opencode(step)
    return _for_codex(step, request) if request.protocol == "responses" else _for_claude(step, request)


def _for_claude(step: Step, request: Request) -> Call | None:
    if step.skill:
        return Call("Skill", {"skill": request.listed_name(step.skill)})
    if step.shell:
        return Call("Bash", {"command": step.shell})
    return Call(step.tool, step.input) if step.tool else None


def _for_opencode(step: Step) -> Call | None:
    if step.skill:
        return Call("skill", {"name": step.skill})
    if step.shell:
        return Call("bash", {"command": step.shell})
    return Call(step.tool.removeprefix("mcp__").replace("__", "_"), step.input) if step.tool else None


def _for_codex(step: Step, request: Request) -> Call | None:
    command = f"cat {shlex.quote(request.skill_file(step.skill))}" if step.skill else step.shell
    name, arguments = ("exec_command", {"cmd": command}) if command else (step.tool, step.input)
    if not name:
        return None
    is_mcp = name.startswith("mcp__")
    if (command or is_mcp) and "exec" in request.tools:  # Most models reach Codex's tools through JavaScript.
        return Call("exec", f"text(await tools.{name.replace('-', '_')}({json.dumps(arguments)}))")
    if is_mcp:
        namespace, _, name = name.rpartition("__")
        return Call(name, arguments, namespace)
    return Call(name, arguments, step.namespace)
