"""What the text at a place in a case is used as, by the field that it will be read into."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

from skilled.errors import SkilledError
from skilled.plugin import Block, Grader, registry
from skilled.plugin.block import Data, Pattern, WorkspacePath
from skilled_plugins.loaders.eval_yaml.schema import CaseFile

Keys = tuple[str | int, ...]
Use = Literal["text", "turn", "check", "data", "pattern", "path", "glob", "shell", "jsonpath", "setting"]
_BY_VALIDATOR: Sequence[tuple[object, Use]] = [
    (get_args(Pattern)[-1], "pattern"),
    (get_args(WorkspacePath)[-1], "path"),
    (get_args(Data)[-1], "data"),
]
_BY_FIELD: dict[str, Use] = {"run": "shell", "command": "shell", "jsonpath": "jsonpath", "collect_artifacts": "glob"}
_JUDGES_SETTINGS = ("type", "engine", "model", "skills")


def own_place(place: Keys) -> Keys:
    """A place among a list's defaults, as the place in the case that it fills."""
    return place[1:] if place[:1] == ("defaults",) else place


def use_of(case: dict[str, Any], place: Keys) -> Use:
    """A `setting` chooses a plugin, or may name the host's variables, so no row has a say in it."""
    first, *rest = keys = [key for key in own_place(place) if isinstance(key, str)]
    if first == "mcp":
        return "text" if keys[-1] == "config_ref" else "setting"
    if first in ("judge", "judges"):
        return "setting" if rest[:1] and rest[0] in _JUDGES_SETTINGS else _in(_grader(case, place), rest) or "check"
    if first == "samples":
        from skilled_plugins.loaders.eval_yaml.samples import SamplesBlock

        return _in(SamplesBlock, rest) or "text"
    if keys[:2] == ["input", "turns"] and keys[2:] in (["content"], ["respond"]):
        return "turn"
    return _in(CaseFile, keys) or ("check" if first in ("expect", "id") or "post_condition" in keys else "text")


def _grader(case: dict[str, Any], place: Keys) -> type[Block]:
    """That of the judge around a place. What is wrong with its `type` is said when the case is validated."""
    block: Any = case
    for key in place[: len(place) - len(own_place(place)) + (2 if "judges" in place[:2] else 1)]:
        block = block[key]
    with suppress(SkilledError):
        return registry.load_class("graders", str(block.get("type")), Grader) if isinstance(block, dict) else Block
    return Block


def _in(annotation: object, keys: Sequence[str]) -> Use | None:
    """The use of what lies under some keys of a value of this type, if the types give it one."""
    parts = list(_parts(annotation))
    if use := next((use for validator, use in _BY_VALIDATOR if validator in parts), None):
        return use
    # A rule names its block in this way, to be imported late. `short` is the key that a lone text stands for.
    deferred = next((part for part in parts if hasattr(part, "short") and hasattr(part, "model")), None)
    if not (keys := keys or [*filter(None, [deferred and deferred.short])]):
        return None
    if mapping := next((part for part in parts if get_origin(part) is dict), None):
        return _in(get_args(mapping)[1], keys[1:])
    blocks = [deferred.model] if deferred else [each for each in parts if _is_block(each)]
    for field in (
        each for block in blocks for name, each in block.model_fields.items() if keys[0] in (name, each.alias)
    ):
        if keys[0] == "schema" and keys[1:]:
            return "pattern" if keys[-1] == "pattern" else "setting" if keys[-1].startswith("$") else "data"
        return _in(field.rebuild_annotation(), keys[1:]) or (None if keys[1:] else _BY_FIELD.get(keys[0]))
    return None


def _is_block(part: object) -> bool:
    return isinstance(part, type) and not get_origin(part) and issubclass(part, Block)


def _parts(annotation: object) -> Iterator[Any]:
    """A type, and all that it is made of through unions, lists and annotations."""
    yield annotation
    for argument in () if get_origin(annotation) is dict else get_args(annotation):
        yield from _parts(argument)
