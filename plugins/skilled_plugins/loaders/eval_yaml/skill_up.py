"""What suites that were written for skill-up say, and ours have no need to."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from skilled.errors import Problem
from skilled.plugin import Block, Environment, SetupStep
from skilled.plugin.block import Text, keys_of
from skilled.plugin.documents import Document
from skilled_plugins.settings.variant import VARIANT

_REFERENCE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_OF_OPENSANDBOX = ("sandbox_template", "use_server_proxy", "metadata")


class IdleKeys(Block):
    """The keys of `environment` that have no effect, or have one only on OpenSandbox."""

    agent_home: Literal["inherited", "temporary"] | None = Field(None, description="The home is always temporary.")
    cleanup_sessions: bool | None = Field(None, description="Sessions are always removed.")
    sandbox_template: Text | None = None
    use_server_proxy: bool | None = None
    metadata: dict[str, str] | None = None


def remove_idle_keys(document: Document) -> Iterator[Problem]:
    """Take them out of an eval.yaml. It gives a warning for each that its author may think has an effect."""
    environment, engine = document.data.get("environment"), document.data.get("engine")
    if isinstance(environment, dict):
        for key in keys_of(IdleKeys) - {*(_OF_OPENSANDBOX if environment.get("type") == "opensandbox" else ())}:
            environment.pop(key, None)
    if isinstance(engine, dict):
        if engine.pop("entry", None):
            yield document.problem(["engine", "entry"], "has no effect. To run another program, use a custom engine")
        if isinstance(model := engine.get("model"), dict) and model.pop("params", None):
            yield document.problem(["engine", "model", "params"], "has no effect. An engine's settings are its kwargs")


def completed(environment: Environment) -> Environment:
    """With the variable that names the side, and with its PATH filled in. Raises ValueError."""
    if VARIANT in (*environment.env, *environment.pass_env):
        raise ValueError(f"{VARIANT} is set for each trial, so it cannot be given")
    if any(VARIANT in word for word in environment.entrypoint):
        raise ValueError(f"the entrypoint is not given {VARIANT}. Start its service in a set-up step instead")
    # Such a step cannot be built into an image that both sides use.
    steps = (
        each.model_copy(update={"per_trial": True}) if reads_variant(each) else each for each in environment.setup_steps
    )
    update: dict[str, Any] = {"setup_steps": tuple(steps)}
    if "PATH" in environment.env:
        update["env"] = environment.env | {"PATH": _search_path(environment.env)}
    return environment.model_copy(update=update).with_configuration_in(VARIANT)


def reads_variant(step: SetupStep) -> bool:
    files = (file for each in step.files for file in each.tree.values() if file.regular)
    return VARIANT in step.run or any(VARIANT.encode() in file.data for file in files)


def _search_path(env: dict[str, str]) -> str:
    """`$PATH` itself is left to the sandbox, which knows its own."""

    def fill(reference: re.Match[str]) -> str:
        if (name := reference[1] or reference[2]) == "PATH":
            return "$PATH"
        if "$" in env.get(name, "$"):
            raise ValueError(f"env.PATH may refer only to $PATH and to plain values of env. Write out {reference[0]}")
        return env[name]

    return _REFERENCE.sub(fill, env["PATH"])
