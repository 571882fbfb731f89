"""A case with placeholders, and what each place in it allows a value to be."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from skilled.plugin import UserMessage
from skilled_plugins.loaders.eval_yaml.rows.placeholders import Filled, Template, names_in
from skilled_plugins.loaders.eval_yaml.rows.uses import Keys, Use, use_of

_SPELLINGS: Mapping[Use, Callable[[Filled], str]] = {
    "check": Filled.as_check,
    "data": Filled.as_data,
    "pattern": Filled.as_pattern,
    "path": Filled.as_path,
    "glob": partial(Filled.as_path, is_glob=True),
    "shell": Filled.as_shell,
    "jsonpath": Filled.as_jsonpath,
}


class PlacedError(ValueError):
    """What is wrong at one place of the case."""

    def __init__(self, place: Keys, error: object) -> None:
        super().__init__(str(error))
        self.place = place


def _texts(data: Any, place: Keys = ()) -> Iterator[tuple[Keys, str, bool]]:
    """Each text that has double braces, with its place and whether it is the key there."""
    if isinstance(data, str) and "{{" in data:
        yield place, data, False
    for key, item in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        if isinstance(key, str) and "{{" in key:
            yield (*place, key), key, True
        yield from _texts(item, (*place, key))


def columns_named(data: dict[str, Any]) -> set[str]:
    return {name for _, text, _ in _texts(data) for name in names_in(text)}


def _captured(data: dict[str, Any]) -> set[str]:
    def entries(block: Any, key: str) -> list[Any]:
        return found if isinstance(block, dict) and isinstance(found := block.get(key), list) else []

    captures = (capture for turn in entries(data.get("input"), "turns") for capture in entries(turn, "capture"))
    return {str(capture.get("variable")) for capture in captures if isinstance(capture, dict)}


@dataclass(frozen=True)
class Slot:
    """A text of the case that has to be filled in."""

    place: Keys
    template: Template
    use: Use
    is_key: bool


class CaseTemplate:
    """A case's data, which gives one case for each row. What is wrong with it for every row is in `errors`."""

    def __init__(self, data: dict[str, Any], columns: Collection[str]) -> None:
        self._data, self._captured = data, _captured(data)
        self.slots: list[Slot] = []
        self.errors: list[PlacedError] = []
        for place, text, is_key in _texts(data):
            try:
                self.slots += self._slot(place, text, is_key, columns)
            except ValueError as error:
                self.errors.append(PlacedError(place, error))
        self._values = {slot.place: slot for slot in self.slots if not slot.is_key}
        self._keys = {slot.place: slot for slot in self.slots if slot.is_key}
        self._with_keys = {place[:-1] for place in self._keys}
        self._ways = {slot.place[:length] for slot in self.slots for length in range(len(slot.place) + 1)}

    def _slot(self, place: Keys, text: str, is_key: bool, columns: Collection[str]) -> list[Slot]:
        use = "path" if is_key else use_of(self._data, place)
        template = Template.of(text, columns, self._captured if use == "turn" else ())
        if template.placeholders and is_key and place[-2:-1] not in (("files",), ("copy_files",)):
            raise ValueError("a column can be in the name of a file, but in no other key")
        if template.placeholders and use == "setting":
            raise ValueError("a column cannot be used in this setting")
        return [] if template.literals == (text,) else [Slot(place, template, use, is_key)]

    def fill(self, values: Mapping[str, Any]) -> tuple[dict[str, Any], list[Filled]]:
        """The data of one row's case, and the texts in it that were filled in. Raises `PlacedError`."""
        texts: list[Filled] = []

        def text(slot: Slot) -> str:
            try:
                texts.append(slot.template.fill(values))
                return self._spelled(texts[-1], slot.use)
            except ValueError as error:
                raise PlacedError(slot.place, error) from None

        def filled(data: Any, place: Keys) -> Any:
            if place not in self._ways:
                return data
            if isinstance(data, list):
                return [filled(item, (*place, index)) for index, item in enumerate(data)]
            if not isinstance(data, dict):
                return text(self._values[place]) if place in self._values else data
            if place not in self._with_keys:
                return {key: filled(item, (*place, key)) for key, item in data.items()}
            keys = [text(self._keys[*place, key]) if (*place, key) in self._keys else key for key in data]
            if len({*keys}) < len(keys):
                raise PlacedError(place, "two files would have the same name")
            return {new: filled(item, (*place, key)) for new, (key, item) in zip(keys, data.items(), strict=True)}

        return filled(self._data, ()), texts

    def _spelled(self, text: Filled, use: Use) -> str:
        if use == "turn" and self._captured and _variables(text.text) != _variables(text.template.with_each("\0")):
            raise ValueError("a value holds {{...}}, which a case with 'capture' would fill in again")
        return _SPELLINGS[use](text) if use in _SPELLINGS else text.text


def _variables(text: str) -> list[str]:
    return UserMessage.model_construct(content=text).variables
