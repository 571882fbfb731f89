"""A sandbox whose commands get a few more variables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from skilled.plugin.sandbox import Command, Completed, Sandbox


class _WithVariables:
    def __init__(self, sandbox: Sandbox, variables: Mapping[str, str]) -> None:
        self._sandbox, self._variables = sandbox, variables

    def exec(self, command: Command) -> Completed:
        return self._sandbox.exec(replace(command, env={**command.env, **self._variables}))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sandbox, name)


def with_variables(sandbox: Sandbox, variables: Mapping[str, str]) -> Sandbox:
    """The same sandbox. Only the commands that are run through the result get the variables."""
    return cast(Sandbox, _WithVariables(sandbox, variables)) if variables else sandbox
