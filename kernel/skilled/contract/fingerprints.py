"""Saying in words how two runs' inputs differ."""

from collections.abc import Collection, Iterator, Mapping

from skilled.contract.identity import digest
from skilled.contract.report import Fingerprints, Parts
from skilled.contract.tree import Tree, display_name

MAX_NAMED = 8
NOT_COVERED = (
    "No fingerprint covers the model behind its name, credentials, host variables that the suite does not name, "
    "programs on the host, network services, or what a script reads outside its own folder."
)
_ENVIRONMENT_PARTS = {"type": "the kind of sandbox", "built": "what the image holds"}
_ENGINE_PARTS = {
    "name": "engine",
    "model": "model",
    "applied model": "model",
    "version": "engine version",
    "version found": "engine version",
    "effort": "reasoning effort",
}


def differences(before: Fingerprints, after: Fingerprints) -> list[str]:
    """One line for each input that changed. Cases that only one side has are not changes."""
    return list(_differences(before, after))


def _differences(before: Fingerprints, after: Fingerprints) -> Iterator[str]:
    for label, old, new in (
        ("The Skill", before.skill, after.skill),
        ("The other Skills", before.other_skills, after.other_skills),
        ("The names or descriptions of the sibling Skills", before.siblings, after.siblings),
        ("The environment", _in_plain_words(before.environment), _in_plain_words(after.environment)),
    ):
        if old != new:
            yield f"{label} changed: {changed_parts(old, new)}"
    yield from _engine_differences(before.engine, after.engine)
    by_change: dict[str, list[str]] = {}
    for case, new in after.cases.items():
        if (old := before.cases.get(case, new)) != new:
            by_change.setdefault(changed_parts(old, new), []).append(case)
    for change, cases in by_change.items():
        yield f"The inputs of {first_few(cases)} changed: {change}"
    if cases := rechecked(before, after):
        yield f"The gates or judges of {first_few(cases)} changed"


def _in_plain_words(environment: Parts) -> Parts:
    return {_ENVIRONMENT_PARTS.get(name, name): part for name, part in environment.items()}


def _engine_differences(old: Parts, new: Parts) -> Iterator[str]:
    """Several parts can stand for one thing. The settings of two different engines are not compared."""
    if things := dict.fromkeys(thing for part, thing in _ENGINE_PARTS.items() if old.get(part) != new.get(part)):
        *first, last = things
        yield (
            f"The agent has a different {', '.join(first)} and {last}" if first else f"The agent has a different {last}"
        )
    settings = [{part: value for part, value in side.items() if part not in _ENGINE_PARTS} for side in (old, new)]
    if old.get("name") == new.get("name") and settings[0] != settings[1]:
        yield f"The engine set-up changed: {changed_parts(*settings)}"


def rechecked(before: Fingerprints, after: Fingerprints) -> list[str]:
    """The cases that both sides have, but check differently."""
    return [case for case, new in after.checks.items() if before.checks.get(case, new) != new]


def attributed(lines: Mapping[str, Collection[str]]) -> list[str]:
    """What is said of each agent, as one list. A line that does not hold for all begins with those it is about."""
    about: dict[str, list[str]] = {}
    for agent, own in lines.items():
        for line in dict.fromkeys(own):
            about.setdefault(line, []).append(agent)
    return [line if len(agents) == len(lines) else f"{first_few(agents)}: {line}" for line, agents in about.items()]


def file_parts(files: Tree) -> Parts:
    """A fingerprint with a part for each file."""
    return {display_name(path): digest([files[path].kind, sha256]) for path, sha256 in files.hashes.items()}


def changed_parts(old: Parts, new: Parts) -> str:
    """The names of the parts that differ."""
    return first_few(
        [
            name + (" (added)" if name not in old else " (removed)" if name not in new else "")
            for name in sorted(old.keys() | new.keys())
            if old.get(name) != new.get(name)
        ]
    )


def first_few(names: Collection[str]) -> str:
    """Some names in a line, with a count in place of the rest of a long list."""
    shown = ", ".join(list(names)[:MAX_NAMED])
    return shown if len(names) <= MAX_NAMED else f"{shown} and {len(names) - MAX_NAMED} more"
