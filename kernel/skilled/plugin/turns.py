"""The user's side of a case: its turns, with their post-conditions and captures."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from skilled.plugin.block import Block, Many, Pattern, Seconds, Text, VariableName, exactly_one, regex

VARIABLE = re.compile(r"\{\{\s*([A-Za-z_][A-Za-z0-9_]*)\s*\}\}")

MAX_EXCHANGES = 12
"""With a simulated user, when the suite sets no limit."""


class PostCondition(Block):
    """What the response to one turn must say for the conversation to go on."""

    must_contain_all: Many[Text] = ()
    must_contain_any: Many[Text] = ()
    must_not_contain: Many[Text] = ()
    on_fail: Literal["fail", "skip_remaining"] = "fail"

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.must_contain_all or self.must_contain_any or self.must_not_contain):
            raise ValueError("checks nothing: it needs must_contain_all, must_contain_any or must_not_contain")
        return self


def _one_group(pattern: str) -> str:
    if "value" not in regex(pattern).groupindex and regex(pattern).groups != 1:
        raise ValueError("needs exactly one group, or a group named 'value'")
    return pattern


def _jsonpath(path: str) -> str:
    from skilled.plugin.json_path import compiled

    compiled(path, strict=False)
    return path


class Capture(Block):
    """A value to take from a response, which later turns use as `{{variable}}`."""

    variable: VariableName
    pattern: Annotated[Pattern, AfterValidator(_one_group)] | None = None
    jsonpath: Annotated[Text, AfterValidator(_jsonpath)] | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        return exactly_one(self, "pattern", "jsonpath")


class UserMessage(Block):
    """One turn of the user's: a fixed `content`, or in `respond` an instruction to the simulated user."""

    role: Literal["user"] = "user"
    content: Text | None = None
    respond: Text | None = None
    timeout_seconds: Seconds | None = None
    post_condition: PostCondition | None = None
    capture: tuple[Capture, ...] = ()

    @model_validator(mode="after")
    def _one_author(self) -> Self:
        return exactly_one(self, "content", "respond")

    @property
    def text(self) -> str:
        return self.content or self.respond or ""

    @property
    def variables(self) -> list[str]:
        """The names that its text has as `{{name}}`."""
        return VARIABLE.findall(self.text)
