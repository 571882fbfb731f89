"""A file that holds a list of cases, taken apart. This needs none of the plugins or fixtures that they name."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skilled.errors import Problem
from skilled.plugin.documents import Document, Place
from skilled_plugins.loaders.eval_yaml.expansion import MAX_EXPANDED, TOO_LARGE, first_message, made_id, weight

TAKEN_WHOLE = ("title", "description", "input", "user_simulator", "should_trigger", "for_each")
"""A case has these from the defaults only if it lacks them. The other keys are joined once they have been read."""
_NOT_FOR_TRIGGER_TESTS = ("expect", "judge", "judges", "samples", "user_simulator")


@dataclass(kw_only=True)
class ListedCase(Document):
    """One case of a list. Its data has what it takes whole from the defaults, and the rest of them as `defaults`."""

    file: Document
    index: int
    inherited: frozenset[str]
    """The keys that only the defaults have."""
    identity: object
    """What tells it from the others if it has no id: its title, or else what the agent is given."""

    def problem(self, place: Place, message: str) -> Problem:
        key = place[0] if place else None
        start: Place = [] if key == "defaults" else ["defaults"] if key in self.inherited else ["cases", self.index]
        return self.file.problem([*start, *place], message)


def listed_cases(file: Document, problems: list[Problem], warnings: list[Problem]) -> Iterator[Document]:
    """Each case of the file. What is wrong with its shape is added to `problems`."""
    entries, defaults = file.data.get("cases"), file.data.get("defaults") or {}
    found = [*_other_keys(file, warnings), *_shape_problems(file, entries, defaults)]
    problems += found
    file.data = None  # From here on only its lines are needed.
    if not (isinstance(entries, list) and isinstance(defaults, dict)):
        return
    if weight(defaults) * len(entries) > MAX_EXPANDED:
        problems.append(file.problem(["defaults"], TOO_LARGE))
        return
    for index, entry in enumerate(entries):
        if isinstance(entry, dict):
            yield _listed(file, index, entry, _given(defaults))


def _given(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}


def _listed(file: Document, index: int, entry: dict[str, Any], defaults: dict[str, Any]) -> ListedCase:
    own = _given(entry)
    if "should_trigger" in own:
        defaults = {key: value for key, value in defaults.items() if key not in _NOT_FOR_TRIGGER_TESTS}
    whole = {key: value for key, value in defaults.items() if key in TAKEN_WHOLE}
    data = entry | whole | own | {"defaults": {key: value for key, value in defaults.items() if key not in whole}}
    identity = own.get("title") or [data.get("input"), own.get("context"), own.get("user_simulator")]
    if "id" not in own and "for_each" not in data:
        name = own.get("title") or first_message(data)
        data["id"] = made_id(file.path.stem, name if isinstance(name, str) else "", identity)
    inherited = frozenset(defaults.keys() - own.keys())
    return ListedCase(file.path, data, file=file, index=index, inherited=inherited, identity=identity)


def _other_keys(file: Document, warnings: list[Problem]) -> Iterator[Problem]:
    """Any but these two is a note, unless it may have been meant to hold for the cases."""
    if not (others := [key for key in file.data if key not in ("cases", "defaults")]):
        return
    from skilled_plugins.loaders.eval_yaml.unknown_keys import beside_a_list

    for key in others:
        if hint := beside_a_list(key):
            yield file.problem([key], f"unknown key beside 'cases'. {hint}")
        elif key not in ("title", "description"):
            warnings.append(file.problem([key], "unknown key, taken as a note"))


def _shape_problems(file: Document, entries: Any, defaults: Any) -> Iterator[Problem]:
    if not isinstance(defaults, dict):
        yield file.problem(["defaults"], "should be a mapping of keys to values")
    elif defaults.get("should_trigger") and (extra := [key for key in _NOT_FOR_TRIGGER_TESTS if defaults.get(key)]):
        yield file.problem(["defaults", extra[0]], "would never be used, since every case is a trigger test")
    if not (isinstance(entries, list) and entries):
        yield file.problem(["cases"], "should be a list of at least one case")
        return
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict):
            yield file.problem(["cases", index], "should be a mapping of keys to values")
        for key in ("cases", "defaults") if isinstance(entry, dict) else ():
            yield from [file.problem(["cases", index, key], "belongs at the top of the file")] if key in entry else ()
