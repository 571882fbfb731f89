"""The base for a plugin's block of a suite file, and field types for it."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

from skilled.contract.text_checks import as_shown, comparable
from skilled.contract.tree import is_inside
from skilled.errors import SkilledError

T = TypeVar("T")
B = TypeVar("B", bound="Block")
MAX_SECONDS = 7 * 24 * 3600


class UnquotedScalar(str):
    """A YAML scalar written without quotes. It is text until a field asks for something else."""

    __slots__ = ()


class UnknownKey(NamedTuple):
    """Stands in for an unknown key's value, to carry the keys that were allowed into the error."""

    allowed: frozenset[str]


@cache
def keys_of(block: type[BaseModel]) -> frozenset[str]:
    """The keys that a block accepts."""
    by_name = block.model_config.get("validate_by_name") or block.model_config.get("populate_by_name")
    keys = (key for name, field in block.model_fields.items() for key in _keys_in(field.validation_alias or name))
    return frozenset([*keys, *(block.model_fields if by_name else ())])


def _keys_in(alias: str | AliasPath | AliasChoices) -> Iterator[str]:
    for choice in alias.choices if isinstance(alias, AliasChoices) else [alias]:
        yield choice if isinstance(choice, str) else str(choice.path[0])


class Block(BaseModel):
    """A block of settings: a frozen pydantic model, in which a key without a value counts as absent.

    Unknown keys are errors, since a mistyped check that never runs is a false PASS.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = keys_of(cls)
        if keys.issuperset(data) and None not in data.values():
            return dict(data)
        if cls.model_config.get("extra") != "forbid":
            return {key: value for key, value in data.items() if value is not None}
        return {
            key: value if key in keys else UnknownKey(keys)
            for key, value in data.items()
            if value is not None or key not in keys
        }

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """pydantic would keep each `cached_property`, and a judge with other rules would then have the old rubric."""
        copy = super().model_copy(update=update, deep=deep)
        for name in vars(copy).keys() - type(self).model_fields.keys() if update else ():
            del vars(copy)[name]
        return copy


def exactly_one(block: B, *keys: str) -> B:
    """The block, if it was given exactly one of these keys. Otherwise it raises ValueError, as a validator should."""
    given = [key for key in block.model_fields_set if key in keys and _is_something(getattr(block, key))]
    if len(given) != 1:
        several = f", but has {' and '.join(sorted(given, key=keys.index))}" if given else ""
        raise ValueError(f"needs exactly one of {', '.join(keys)}{several}")
    return block


def _is_something(value: object) -> bool:
    return bool(value) if isinstance(value, tuple) else value is not None


_WORDS: dict[str, JsonValue] = {"true": True, "false": False, "null": None, "~": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?([0-9]{1,99}\.[0-9]*|\.[0-9]+|[0-9]{1,99}(?=[eE]))([eE][-+]?[0-9]{1,2})?")


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if not isinstance(value, UnquotedScalar):
        return value
    if _INTEGER.fullmatch(value):
        return int(value)
    return float(value) if _DECIMAL.fullmatch(value) else _WORDS.get(value.lower(), str(value))


def _inside(path: str) -> str:
    if not is_inside(path):
        raise ValueError(f"'{path}' must be a relative path inside the workspace")
    if "\\" in path:
        raise ValueError(f"'{path}' should separate folders with '/'")
    return _usable_glob(posixpath.normpath(path))


def _usable_glob(pattern: str) -> str:
    """Otherwise too many choices in braces would be found only after the agent had been paid."""
    if "{" in pattern:
        from skilled.contract.workspace import matching

        try:
            matching([], [pattern])
        except SkilledError as error:
            raise ValueError(str(error)) from None
    return pattern


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"'{name}' is not the name of a variable")
    return name


@cache
def regex(pattern: str) -> Any:
    """Compile with RE2: the dialect that suites are written in, and one that cannot hang."""
    import re2

    if "\b" in pattern:
        raise ValueError("holds a backspace, which is what \\b means between double quotes. Use single quotes")
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"'{pattern}' is not an RE2 pattern: {reason}") from None


def search(pattern: str, text: str) -> Any:
    """The first match in the text's comparable spelling, or None.

    A pattern that names a character by its number, or is only a space, is about the spelling and sees it as written.
    """
    escapes = pattern.replace("\\\\", "")
    if pattern.isspace() or re.search(r"\\[x0]", escapes):
        return regex(pattern).search(text)
    if not re.search(r"\\r|\\p\{?C|:cntrl:", escapes):  # These name what is not shown.
        text = as_shown(text, pattern)
    return regex(_comparable_pattern(pattern)).search(comparable(text))


@cache
def _comparable_pattern(pattern: str) -> str:
    """Escapes and the ends of ranges stay, since respelling those would change what they mean."""

    def respelled(part: re.Match[str]) -> str:
        if characters := part["set"]:
            return re.sub(r"(\\.|.-.)|[^\\](?:(?!.-.)[^\\])*", lambda each: each[1] or comparable(each[0]), characters)
        return comparable(part[0]) if part["plain"] else part[0]

    return re.sub(r"\\.|(?P<set>\[(?:\\.|[^]\\])*])|(?P<plain>[^\\[]+)", respelled, pattern)


Text = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
Positive = Annotated[int, Field(gt=0, lt=2**31)]
Pattern = Annotated[Text, AfterValidator(lambda pattern: regex(pattern) and pattern)]
WorkspacePath = Annotated[Text, AfterValidator(_inside)]
PathGlob = Annotated[Text, AfterValidator(_usable_glob)]
VariableName = Annotated[str, AfterValidator(_variable)]
MaybeEmpty = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Variables = dict[VariableName, MaybeEmpty]
Data = Annotated[JsonValue, BeforeValidator(_typed)]
"""Free-form data, in which `3` is a number and `"3"` is text."""
Many = Annotated[tuple[T, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
"""A list, for which one item may be written alone."""
