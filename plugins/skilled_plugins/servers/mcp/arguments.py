"""A tool's arguments. Those of a run are the fields of `api.Request`, as JSON and in camelCase."""

import json
import operator
import os
from functools import reduce
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, create_model, model_validator
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from skilled import api
from skilled.plugin import Block
from skilled.plugin.credentials import is_placeholder, names_a_credential, secrets_among

ShortText = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
MOST_ENTRIES = 100
MAX_SETTING_LENGTH = 4096
SHORTEST_SOUGHT = 16  # A shorter value of one of the server's variables could be in an argument by chance.
SET_BY_SERVER = {
    "output_dir": "each run has a folder of its own, which the reply names",
    "resume": "a run is known by its idempotencyKey, so give that and resume to skilled_start",
}
"""The fields of a request that a client cannot set, and why."""


class Arguments(Block):
    """The arguments of one call. An unknown one is refused, since a mistyped cap would cost money."""

    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, strict=True, use_attribute_docstrings=True
    )


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _short_settings(settings: dict[str, object]) -> dict[str, object]:
    if any(len(json.dumps(setting)) > MAX_SETTING_LENGTH for setting in settings.items()):
        raise ValueError(f"each setting should have at most {MAX_SETTING_LENGTH} characters")
    return settings


def _json_type(kind: Any) -> Any:
    """A type as a client writes it, with limits: a path is text, and a tuple is a list."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind in (str, Path) or (origin is Annotated and parts[0] is str):
        return ShortText
    if origin in (Union, UnionType):
        either = reduce(operator.or_, map(_json_type, parts))
        if set(parts) == {str, tuple[str, ...], NoneType}:  # As a union, it would give an error for each kind.
            return Annotated[_json_type(tuple[str, ...] | None), BeforeValidator(_listed, either)]
        return either
    if origin is tuple:
        return Annotated[list[_json_type(parts[0])], Field(max_length=MOST_ENTRIES)]  # type: ignore[misc]
    return Annotated[kind, Field(max_length=MOST_ENTRIES), AfterValidator(_short_settings)] if origin is dict else kind


def _argument(field: FieldInfo) -> tuple[Any, Any]:
    limits = [each for each in field.metadata if not isinstance(each, BeforeValidator)]
    default = field.get_default(call_default_factory=True)
    kind = Annotated[(_json_type(field.annotation), *limits, Field(description=field.description))]  # type: ignore[valid-type]
    return kind, [*default] if isinstance(default, tuple) else default


if TYPE_CHECKING:

    class _RequestFields(Arguments):
        path: str | None
        paths: list[str]
        loader: str | None
        regrade: str | None
        failed: bool
        reuse_baseline: bool
        reuse_from: list[str]
        drop_caps: bool

else:
    _RequestFields = create_model(
        "_RequestFields",
        __base__=Arguments,
        **{name: _argument(field) for name, field in api.Request.model_fields.items() if name not in SET_BY_SERVER},
    )


class RunArguments(_RequestFields):
    """What a client asks to have run: every field of a request but those that the server sets."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_the_server_sets(cls, data: Any) -> Any:
        for name, reason in SET_BY_SERVER.items():
            if isinstance(data, dict) and to_camel(name) in data and name not in cls.model_fields:
                raise ValueError(f"{to_camel(name)} cannot be given: {reason}")
        return data

    def given(self) -> dict[str, Any]:
        """The fields that the client gave, by their names in a request, without a tool's other arguments."""
        return {name: getattr(self, name) for name in RunArguments.model_fields if name in self.model_fields_set}

    def request(self, **fields: Any) -> api.Request:
        """The request, with `fields` in place of the client's."""
        return api.Request(**self.given() | fields)

    def refuse_credentials(self) -> None:
        """A job's arguments are stored, and shown to any client. The message never repeats the value."""
        known = [value for value in secrets_among(os.environ).values() if len(value) >= SHORTEST_SOUGHT]
        for name, value in self.given().items():
            for key, item in value.items() if isinstance(value, dict) else [(name, value)]:
                text = item if isinstance(item, str) else json.dumps(item)
                is_named = names_a_credential(key) and not (text.startswith("${") or is_placeholder(text))
                if is_named or secrets_among({key: text}) or any(secret in text for secret in known):
                    place = to_camel(name) + (f".{key}" if isinstance(value, dict) else "")
                    raise api.SkilledError(
                        f"{place} seems to hold a credential, and a run's arguments are stored. "
                        "Give it to the server as an environment variable instead"
                    )
