"""Conditions on JSON in a response or a file."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, JsonValue, PlainSerializer, PlainValidator, model_validator
from pydantic.json_schema import WithJsonSchema

from skilled.contract.json_text import value_as_text
from skilled.contract.text_checks import without_colours
from skilled.contract.tree import display_name
from skilled.errors import SkilledError
from skilled.plugin import Work
from skilled.plugin.block import Data, Pattern, Text, WorkspacePath, search
from skilled.plugin.documents import dotted, parse_strict_json
from skilled_plugins.graders.rule_based.conditions import Condition, ConditionResult, MayNameTurn, NumberOrRange, Source
from skilled_plugins.graders.rule_based.files import plain_text
from skilled_plugins.graders.rule_based.json_schema import Schema, read_schema
from skilled_plugins.graders.rule_based.values import first_of, same_json, shown
from skilled_plugins.previews import UnreadableDocument

# More lenient than Markdown, as agents are: a fence may follow words on its line, or never be closed.
_FENCE = re.compile(
    r"(?ms)(?<![`~])(`{3,9}|~{3,9}) ?(?P<language>\w{0,20})[^\n`~]{0,99}\n(?P<code>.*?)(?:\1[ \t\r]*$|\Z)"
)
_OPENING_LINE, _CLOSING_LINE = re.compile(r"^[ \t]*[\[{]", re.MULTILINE), re.compile(r"[\]}][ \t\r]*$", re.MULTILINE)


def _checked_path(path: str) -> str:
    from skilled.plugin.json_path import compiled

    compiled(path)
    return path


class JsonCondition(Condition):
    """The condition that a text is JSON, and that each value which `jsonpath` selects is as described."""

    jsonpath: Annotated[Text, AfterValidator(_checked_path)] | None = None
    equals: Annotated[tuple[Data, ...], WithJsonSchema({})] = ()
    matches: Pattern | None = None
    schema_: Annotated[
        Schema | None,
        PlainValidator(read_schema, json_schema_input_type=str | dict[str, Any]),
        PlainSerializer(lambda schema: schema.id),
    ] = Field(None, alias="schema")
    count: NumberOrRange | None = None
    """How many values are selected. By default, at least one."""

    @model_validator(mode="before")
    @classmethod
    def _keep_null(cls, data: Any) -> Any:
        """`equals` is kept in a tuple, since `null` is a value here and would otherwise count as absent."""
        return data | {"equals": [data["equals"]]} if isinstance(data, dict) and "equals" in data else data

    @model_validator(mode="after")
    def _counts_something(self) -> Self:
        if self.count and not self.jsonpath:
            raise ValueError("'count' needs a 'jsonpath' that selects what to count, such as $[*]")
        return self

    @property
    @abstractmethod
    def _place(self) -> str: ...

    @property
    def text(self) -> str:
        return f"{self._place} has {self._wanted}"

    @property
    def opposite(self) -> str:
        return f"{self._place} does not have {self._wanted}"

    @property
    def _wanted(self) -> str:
        tests = [f"is {json.dumps(value, ensure_ascii=False)}" for value in self.equals]
        tests += [f"matches /{self.matches}/"] * bool(self.matches)
        tests += [f"fits {self.schema_.title}"] if self.schema_ else []
        that = " and ".join(tests)
        if not self.jsonpath:
            return f"JSON that {that}" if that else "valid JSON"
        if self.count:
            return f"JSON with {self.count.words} value(s) at {self.jsonpath}" + f", each of which {that}" * bool(that)
        return f"JSON in which {self.jsonpath} {that or 'exists'}"

    def _examine(self, subject: str, text: str) -> ConditionResult:
        try:
            data = parse_strict_json(text.encode(errors="replace"))
        except ValueError as error:
            return ConditionResult(False, f"{subject} is not valid JSON: {error}")
        if not self.jsonpath:
            selected: Sequence[tuple[Sequence[str | int], JsonValue]] = [((), data)]
        else:
            from skilled.plugin.json_path import select

            selected = select(self.jsonpath, data)
        number = f"{len(selected):,} value(s) at {self.jsonpath}"
        if not (self.count.has(len(selected)) if self.count else selected):
            return ConditionResult(False, f"{subject} has {number if selected else f'nothing at {self.jsonpath}'}")
        if faults := [fault for place, value in selected for fault in self._faults(place, value)]:
            return ConditionResult(False, f"in {subject}, {first_of(faults, 3, '; ')}")
        values = [f"{_path(place)} is {shown(value)}" for place, value in selected[:1]]
        return ConditionResult(True, f"in {subject}, {values[0]}" if len(selected) == 1 else f"{subject} has {number}")

    def _faults(self, place: Sequence[str | int], value: JsonValue) -> Iterator[str]:
        is_unequal = not all(same_json(value, wanted) for wanted in self.equals)
        if is_unequal or (self.matches and not search(self.matches, value_as_text(value))):
            yield f"{_path(place)} is {shown(value)}"
        for within, fault in self.schema_.faults(value) if self.schema_ else ():
            yield f"{_path([*place, *within])} {fault}"


class OutputJson(JsonCondition, MayNameTurn):
    """A condition on the JSON in the final message, or in the response to one turn."""

    @property
    def _place(self) -> str:
        return f"the response to turn {self.turn}" if self.turn else "the response"

    def examine(self, work: Work) -> ConditionResult:
        result = self.result(work.evidence)
        response = result.response if result else work.evidence.final_message
        work.evidence.require_real(self._place, response)
        if not (found := _json_in(response)):
            return ConditionResult(False, f"{self._place} has no JSON")
        return self._examine(found[0].format(self._place), found[1])


class FileJson(JsonCondition):
    """A condition on the JSON in a file, or in each file that a glob matches."""

    reads: ClassVar[Source] = "files"

    path: WorkspacePath

    @property
    def _place(self) -> str:
        return self.path

    def examine(self, work: Work) -> ConditionResult:
        result = ConditionResult(False, f"there is no file {self.path}")
        for name, file in work.workspace.named_files(self.path):
            try:
                result = self._examine(display_name(name), plain_text(file))
            except UnreadableDocument as error:
                raise SkilledError(f"{display_name(name)} cannot be checked: {error}") from None
            if not result.holds:
                break
        return result


def _json_in(response: str) -> tuple[str, str] | None:
    """Where a response has its JSON, and the text of that. Only one place counts, so offering several is no help."""
    if _is_json(whole := without_colours(response).removeprefix("\ufeff")):
        return "{}", whole
    fences = [(found["language"].lower(), found["code"]) for found in _FENCE.finditer(whole)]
    marked = [code for language, code in fences if language == "json"]
    if blocks := marked or [code for _, code in fences if code.lstrip().startswith(("{", "[")) and _is_json(code)]:
        return "the last JSON block of {}" if blocks[1:] else "{}", blocks[-1]
    start, ends = _OPENING_LINE.search(whole), [found.end() for found in _CLOSING_LINE.finditer(whole)]
    return ("{}", whole[start.start() : ends[-1] if ends else None]) if start else None


def _is_json(text: str) -> bool:
    try:
        parse_strict_json(text.encode(errors="replace"))
    except ValueError:
        return False
    return True


def _path(place: Sequence[str | int]) -> str:
    return dotted(["$", *place])
