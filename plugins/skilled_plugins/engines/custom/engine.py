"""The engine, and its conversation with an agent over either transport."""

import math
import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from skilled.contract.evidence import FaultError
from skilled.errors import SkilledError, did_you_mean
from skilled.plugin import Applied, Capabilities, Engine, Program, Reply, Sandbox, Session, Task
from skilled.plugin.block import MaybeEmpty, Text
from skilled.plugin.conventions import Conventions
from skilled.plugin.credentials import (
    Access,
    access,
    fingerprinted,
    header_secrets,
    names_a_credential,
    secrets_among,
    secrets_filled_into,
    secrets_handed_in,
    variables_named_in,
)
from skilled.plugin.skill_layout import levels_up
from skilled_plugins.engines.custom import local
from skilled_plugins.engines.custom.placeholders import NAMES, Values, fill, is_fixed, names_in, public, with_json_texts
from skilled_plugins.engines.custom.result import SessionResult, as_reply
from skilled_plugins.engines.custom.settings import OUTPUT_FILE, CustomSettings


class Custom(Engine):
    """Runs any command, or calls any HTTP service, as the agent."""

    # The command may be any agent, so these are the well-known ones that have no built-in engine.
    conventions = Conventions(
        settings=[".cursor", ".cursorrules", ".opencode", "opencode.json", "opencode.jsonc"],
        skill_folders=[".opencode/skills"],
    )

    name: Text = "custom"
    custom: CustomSettings
    kwargs: dict[Text, MaybeEmpty] = Field(default_factory=dict)  # type: ignore[assignment]

    @model_validator(mode="after")
    def _placeholders_can_be_filled(self) -> Self:
        known = self._kwargs
        for name in self.custom.placeholders:
            if name.startswith("kwargs.") and name not in known:
                raise ValueError(f"${{{name}}} is not set in 'kwargs'. {did_you_mean(name, known) if known else ''}")
        for name in (name for template in self.custom.public_templates for name in names_in(template)):
            public(known.get(name, ""))
        if self.version:
            raise ValueError("a custom engine has no 'version' that could be checked")
        return self

    @property
    def _kwargs(self) -> dict[str, str]:
        return {f"kwargs.{key}": value for key, value in (self.custom.kwargs | self.kwargs).items()}

    @cached_property
    def capabilities(self) -> Capabilities:
        structured = self.custom.response_format == "session_result"
        return Capabilities(
            multi_turn=self.custom.conversation_mode == "stateful",
            batches=self.custom.conversation_mode == "batch",
            reports_activation=structured,
            reports_cost=structured,
            reports_tokens=structured,
            reports_tool_calls=structured,
            in_sandbox=self.custom.local is not None,
            treats_skills_alike=not any("${skill_dir" in text for text in self.custom.templates),
        )

    @property
    def shared_by_trials(self) -> str | None:
        from skilled.plugin.sharing import private_model_server, service_behind

        if self.custom.http:
            return "the agent's HTTP service"
        if self.custom.local and any("://" in word for word in self.custom.local.args):
            return "the address in the agent's arguments"
        settings = self.custom.env | self._kwargs
        # Placeholders are left out here: the model's address and the host's variables are looked at in their place.
        written = {name: value for name, value in settings.items() if not names_in(value)}
        named = variables_named_in([*self.custom.templates, *settings.values()])
        model = self.model_access()
        return private_model_server(model.base_url) or service_behind(written | named, model.provider)

    def skill_folder(self, name: str) -> str:
        return "."

    def skill_folder_with(self, name: str, shared: Collection[str]) -> str:
        """Only an agent that is told where the Skill is can do without having it at the top of the workspace."""
        return f".skills/{'_/' * (levels_up(shared) - 1)}{name}" if "skill_dir" in self.custom.placeholders else "."

    def programs(self) -> Sequence[Program]:
        names = local.host_programs(self.custom.local, self.filled_kwargs()) if self.custom.local else {}
        return [Program(name) for name in names]

    def model_addresses(self) -> Sequence[str] | None:
        return [address] if (address := self.model_access().base_url) else None

    def own_paths(self) -> Sequence[str]:
        return (self.custom.local.input_file, OUTPUT_FILE) if self.custom.local else ()

    def secrets(self) -> Mapping[str, str]:
        settings = self.custom
        literal = {name: value for name, value in (settings.env | self._kwargs).items() if not names_in(value)}
        named = variables_named_in([*settings.templates, *self._kwargs.values()])
        found = secrets_among(literal) | secrets_handed_in(named) | secrets_filled_into(settings.env | self._kwargs)
        found |= (
            header_secrets(settings.http.headers) | secrets_filled_into({"url": settings.http.url})
            if settings.http
            else {}
        )
        return found | (self.model_access().secrets() if "api_key" in self.custom.placeholders else {})

    def filled_kwargs(self) -> dict[str, str]:
        return {name: fill(value, {}) for name, value in self._kwargs.items()}

    def model_access(self) -> Access:
        return (
            access(self.model)
            if self.model.name or self.model.provider
            else Access(None, None, self.model.base_url, None)
        )

    def check(self, sandbox: Sandbox) -> Applied:
        settings, kwargs, model = self.custom, self.filled_kwargs(), self.model_access()
        for template in settings.templates:
            fill(template, dict.fromkeys(NAMES, "") | kwargs)  # Raises for a host variable that is not set.
        if "api_key" in self.custom.placeholders and not model.api_key:
            variable = f"{(model.provider or '<provider>').upper()}_API_KEY"
            raise SkilledError(f"${{api_key}} has no value: name engine.model.provider and set {variable}")
        if self.model.effort and "effort" not in self.custom.placeholders:
            raise SkilledError(
                f"the custom engine would not use the effort '{self.model.effort}'. "
                "Hand it to your agent with ${effort} in an argument, a variable, a header or the request body"
            )
        env = {name: fill(value, kwargs) for name, value in settings.env.items() if is_fixed(value)}
        details = {"program": local.check_programs(settings.local, kwargs, sandbox, env)} if settings.local else {}
        named = variables_named_in([*settings.templates, *self._kwargs.values()])
        details |= fingerprinted("variable", {name: named[name] for name in named.keys() - self.secrets().keys()})
        protocol = "local" if settings.local else "http"
        return Applied(protocol, model.provider, model.model, details=details, effort=self.model.effort)

    def start(self, sandbox: Sandbox, task: Task) -> Session:
        return _Session(self, sandbox, task)


@dataclass
class _Session:
    engine: Custom
    sandbox: Sandbox
    task: Task
    _session_id: str = ""
    _has_begun: bool = False

    def send(self, message: str, timeout: float) -> Reply:
        if self._has_begun and not self._session_id:
            raise FaultError("infrastructure", "a stateful agent must return a 'session_id' for the next turn")
        self._has_begun = True
        timeout = min(timeout, self.engine.custom.timeout_seconds or timeout)
        result = self._call(self._values(message, timeout), timeout)
        self._session_id = result.session_id or self._session_id
        return as_reply(result, message, self.sandbox, self.task)

    def _call(self, values: Values, timeout: float) -> SessionResult:
        settings = self.engine.custom
        if settings.local:
            return local.call(settings, settings.local, self.sandbox, self.task, values, timeout)
        from skilled_plugins.engines.custom import http

        assert settings.http, "the settings have one transport"
        return http.call(settings, settings.http, self.sandbox, values, timeout)

    def _values(self, message: str, timeout: float) -> dict[str, JsonValue]:
        task, workspace, command = self.task, self.sandbox.workspace, self.engine.custom.local
        model = self.engine.model_access()
        request: dict[str, Any] = {
            "case_id": task.case_id,
            "variant": task.configuration,
            "workspace": workspace,
            "model": "/".join(filter(None, (model.provider, model.model))) if model.model else "",
            **({"session_id": self._session_id} if self._session_id else {}),
            "messages": [{"role": "user", "content": text} for text in (*task.earlier_messages, message)],
            "max_turns": task.max_turns,
            "timeout_seconds": math.ceil(timeout),
        }
        kwargs = self.engine.filled_kwargs()
        secret = {*filter(names_a_credential, kwargs), *secrets_among(kwargs)}
        if told := {name.removeprefix("kwargs."): kwargs[name] for name in kwargs.keys() - secret}:
            request["kwargs"] = dict(sorted(told.items()))
        skill = task.skill_folders.get(task.skill or "")
        values: Values = {
            "kwargs": {},
            **request,
            **kwargs,
            "session_input": request,
            "session_id": self._session_id,
            "prompt": message,
            "skill_dir": posixpath.normpath(f"{workspace}/{skill}") if skill else "",
            "input_file": f"{workspace}/{command.input_file}" if command else "",
            "output_file": f"{workspace}/{command.output_file or OUTPUT_FILE}" if command else "",
            "model_provider": model.provider or "",
            "model_name": model.model or "",
            "effort": self.engine.model.effort or "",
            "base_url": model.base_url or "",
            "api_key": model.api_key or "",
        }
        return with_json_texts(values)
