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
    reasoning: int = 0
    """The part of the output that was thinking."""

    @property
    def read(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Step(BaseModel):
    """One reply of the model.

    `shell`, `skill`, `answer` and `tool: mcp__server__name` mean the same to every agent.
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
        for tool in {"StructuredOutput", "structured_output"} & {*request.tools}:
            return step.text, [Call(tool, step.answer)]
        return json.dumps(step.answer), []
    calls = [call for each in (step, *step.also) if (call := _call(each, request))]
    if not calls and "complete_task" in request.tools:  # A subagent of Gemini CLI has no other way to answer.
        return None, [Call("complete_task", {"result": {"response": step.text or ""}})]
    return step.text if calls else step.text or "", calls


def _call(step: Step, request: Request) -> Call | None:
    if step.choose_skill:
        step = step.model_copy(update={"skill": request.best_skill})
    is_codex = request.protocol == "responses" and "bash" not in request.tools
    return _for_codex(step, request) if is_codex else _by_offered_tools(step, request)


def _by_offered_tools(step: Step, request: Request) -> Call | None:
    """Agents differ in what they call the same tool. One that is not on offer is called by its first name here."""

    def offered(*names: str) -> str:
        return next((name for name in names if name in request.tools), names[0])

    is_gemini = request.protocol == "gemini"
    if step.skill:
        tool = "activate_skill" if is_gemini else offered("Skill", "skill")
        key = "name" if is_gemini or "name" in request.parameters(tool) else "skill"
        return Call(tool, {key: request.listed_name(step.skill)})
    if step.shell:
        tool = "run_shell_command" if is_gemini else offered("Bash", "bash", "run_shell_command")
        described = (
            {"description": "a scripted step"} if tool == "bash" and "description" in request.parameters(tool) else {}
        )
        return Call(tool, {"command": step.shell} | described)
    if step.tool and step.tool.startswith("mcp__"):
        server, _, tool = step.tool.removeprefix("mcp__").partition("__")
        return Call(offered(step.tool, f"mcp_{server}_{tool}", f"{server}_{tool}", f"{server}-{tool}"), step.input)
    return Call(step.tool, step.input) if step.tool else None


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
