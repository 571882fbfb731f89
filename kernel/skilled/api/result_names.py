"""Giving each Skill that was found a name that no other has, and that the folder of its results can have."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from skilled.contract.folders import ITERATION, STORE
from skilled.plugin.repository import FoundSkill
from skilled.plugin.walk import is_test_name

MAX_NAME_BYTES = 200
_OURS = re.compile(
    rf"{STORE}|{ITERATION.pattern}|(summary|result|verdict|benchmark)\.\w+|report\..*|con|prn|aux|nul", re.IGNORECASE
)


def with_distinct_names(found: Sequence[FoundSkill], root: Path) -> tuple[FoundSkill, ...]:
    """Sorted by name. Namesakes are told apart by their places, so the order in which they were found is no matter."""
    entries = [replace(each, name=_safe(each.name)) for each in found]
    for qualified in (_as_plugin, _with_skills_place, _with_suites_place, _with_digest):
        entries = _requalified(entries, qualified, root)
    return tuple(sorted(entries, key=lambda each: each.name.casefold()))


def _requalified(
    entries: Sequence[FoundSkill], qualified: Callable[[FoundSkill, Sequence[FoundSkill], Path], str], root: Path
) -> list[FoundSkill]:
    counts = Counter(each.name.casefold() for each in entries)
    namesakes: dict[str, list[FoundSkill]] = {name: [] for name, count in counts.items() if count > 1}
    for each in entries:
        namesakes.get(each.name.casefold(), []).append(each)
    return [
        replace(each, name=_safe(qualified(each, others, root)))
        if (others := namesakes.get(each.name.casefold()))
        else each
        for each in entries
    ]


def _as_plugin(found: FoundSkill, _: Sequence[FoundSkill], root: Path) -> str:
    is_plugin = found.folder and not os.path.lexists(found.folder / "SKILL.md")
    return f"{found.name}-plugin" if is_plugin else found.name


def _with_skills_place(found: FoundSkill, namesakes: Sequence[FoundSkill], root: Path) -> str:
    """`plugins/docs/skills/review` is `docs-review`."""
    if not found.folder or all(each.folder in (found.folder, None) for each in namesakes):
        return found.name
    return "-".join([*_telling_parts(found.folder, root, found.name), found.name])


def _with_suites_place(found: FoundSkill, _: Sequence[FoundSkill], root: Path) -> str:
    """Of a Skill's several suites, `evals/slow/eval.yaml` is `NAME-slow`."""
    if not found.suite:
        return found.name
    start = found.folder if found.folder and found.suite.is_relative_to(found.folder) else root
    parts = _telling_parts(found.suite.with_suffix(""), start, found.name)
    return "-".join([found.name, *(parts or (["evals"] if start != found.folder else []))])


def _with_digest(found: FoundSkill, _: Sequence[FoundSkill], root: Path) -> str:
    places = "\0".join(os.path.relpath(path, root) for path in (found.folder, found.suite) if path)
    return f"{found.name[:40]}-{hashlib.sha256(os.fsencode(places)).hexdigest()[:8]}"


def _telling_parts(path: Path, start: Path, name: str) -> list[str]:
    parts = (part.lstrip(".") for part in Path(os.path.relpath(path, start)).parts)
    return [part for part in parts if part not in ("", "skills", "plugins", name) and not is_test_name(part)]


def _safe(name: str) -> str:
    text = unicodedata.normalize("NFC", name)
    kept = "".join(char if char in "._-" or unicodedata.category(char)[0] in "LMN" else " " for char in text)
    safe = "-".join(kept.split()).encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip(".-") or "skill"
    return f"skill-{safe}" if _OURS.fullmatch(safe) else safe
