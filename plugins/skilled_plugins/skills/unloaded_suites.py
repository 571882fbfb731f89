"""The files of the suites that a run does not load: those of the Skills around the one that it tests."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from skilled.plugin import yaml_data
from skilled.plugin.documents import MAX_YAML_BYTES, texts_in
from skilled.plugin.sources import read_file
from skilled.plugin.walk import is_test_name
from skilled_plugins.skills.bounds import Bounds

_ALWAYS_OWN = ("script_path", "repo_fixture", "apply_diff", "golden_file", "config_ref", "for_each")
_COLUMN = re.compile(r"\{\{[^{}]+\}\}")
_NAMES_FILES = re.compile("|".join([*_ALWAYS_OWN, "attachments", "skills"]).encode())


class UnloadedSuite(NamedTuple):
    """What a Skill's own suite keeps from the agent."""

    paths: frozenset[Path]
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


def suite_of(folder: Path, bounds: Bounds) -> UnloadedSuite:
    """For the Skill or plugin in a folder. A suite that is broken gives what can be made out."""
    return bounds.once(("unloaded suite", folder), lambda: _read(folder, bounds))


def _read(folder: Path, bounds: Bounds) -> UnloadedSuite:
    paths: set[Path] = set()
    own: dict[str, Any] = {}
    for file in _suite_files(folder, bounds):
        settings = _data(file)
        roots = dict.fromkeys([folder, folder if file.is_relative_to(folder) else file.parents[2]])
        listed = cases.get("files") if isinstance(cases := settings.get("cases"), dict) else None
        patterns = [str(root / each) for root in roots for each in texts_in(listed or [])]
        found = [each for pattern in patterns if _is_inside(pattern, bounds) for each in _matches(pattern)]
        found += (f"{file.parent}/cases/{name}" for name in _names_in(f"{file.parent}/cases") if name.endswith("ml"))
        entries = settings.pop("skills", None)
        for entry in entries if isinstance(entries, list) else ():
            path = str(entry.get("path", ".")) if isinstance(entry, dict) else None
            own = entry if path and any(bounds.real(root / path, unpack=False) == folder for root in roots) else own
        documents = [settings, *(_data(each, _NAMES_FILES) for each in found)]
        names = {name for data in documents for name in _named(data, folder)}
        named = {path for name in names for root in roots for path in _for_any_row(root, name, bounds)}
        # A Skill's evals/ is never installed in any case, and most of these lie there.
        tests, every = f"{folder}/evals/", map(os.path.normpath, (str(file), *found, *named))
        own_files = (Path(each) for each in every if not each.startswith(tests) or os.path.islink(each))
        paths |= {real for path in own_files if (real := bounds.real(path, unpack=False))}
    include, exclude = (tuple(texts_in(own.get(key) or [])) for key in ("include", "exclude"))
    return UnloadedSuite(frozenset(path for path in paths if not folder.is_relative_to(path)), include, exclude)


def _for_any_row(root: Path, name: str, bounds: Bounds) -> list[str]:
    """The paths that a name may mean. One that is nothing but a `{{column}}` could be any file, so it gives none."""
    if len(parts := _COLUMN.split(name)) == 1:
        return [str(root / name)]
    pattern = os.path.join(glob.escape(str(root)), "*".join(map(glob.escape, parts)))
    is_narrow = "".join(parts).strip("./") and bounds.real(root / os.path.dirname(parts[0]))
    return [path for path in glob.glob(pattern) if os.path.basename(path) != "SKILL.md"] if is_narrow else []


def _suite_files(folder: Path, bounds: Bounds) -> Iterator[Path]:
    """A suite lies in its Skill, or under the Skill's name in a test folder above it. It may be only its cases."""

    def tests_in(above: Path) -> dict[Path, Collection[str]]:
        def look() -> dict[Path, Collection[str]]:
            names = dict.fromkeys(["evals", *filter(is_test_name, _names_in(above))])
            return {above / name: {*_names_in(bounds.real(above / name))} for name in names}

        return bounds.once(("tests", above), look)

    around = (each for above in bounds.at_and_above(folder)[1:] for each in tests_in(above).items())
    apart = (tests / folder.name for tests, names in around if folder.name in names)
    for home in (folder, folder / "evals", *apart) if bounds.real(folder) else ():
        names = _names_in(home)
        usual = [home / "eval.yaml"] if "cases" in names and home != folder else []
        files = [home / name for name in names if name in ("eval.yaml", "eval.yml")] or usual
        yield from (file for file in files if bounds.real(file, unpack=False))


def _names_in(folder: str | Path | None) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder) if folder else []
    return []


def _is_inside(pattern: str, bounds: Bounds) -> bool:
    """A thousand cases share a few folders."""
    folder = os.path.dirname(pattern)
    is_plain = bounds.once(("inside", folder), lambda: bounds.real(Path(folder))) and not os.path.islink(pattern)
    return bool(is_plain or bounds.real(Path(pattern)))


def _matches(pattern: str) -> list[str]:
    return [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)


def _data(file: str | Path, holding: re.Pattern[bytes] | None = None) -> dict[str, Any]:
    with suppress(ValueError, yaml_data.YamlError):
        source = read_file(file, MAX_YAML_BYTES)
        if (not holding or holding.search(source)) and isinstance(data := yaml_data.parse(source), dict):
            return data
    return {}


def _named(data: object, folder: Path, parent: str = "") -> Iterator[str]:
    """An attachment, and the folder of a grading script, stay with the Skill if it refers to them."""
    for key, value in data.items() if isinstance(data, dict) else ():
        if not isinstance(value, str):
            yield from _named(value, folder, key)
        elif "\0" not in value:
            is_judges = key == "path" and parent in ("attachments", "skills") and not _is_used(value, folder)
            yield from [value] if key in _ALWAYS_OWN or is_judges else ()
            beside = os.path.dirname(value)
            yield from [beside] if key == "script_path" and not _is_used(f"{beside}/", folder) else ()
    for item in data if isinstance(data, list) else ():
        yield from _named(item, folder, parent)


def _is_used(name: str, folder: Path) -> bool:
    if name.removeprefix("./") in ("scripts/", "hooks/", "bin/"):
        return True
    with suppress(ValueError):
        return os.fsencode(name.removeprefix("./")) in read_file(folder / "SKILL.md", MAX_YAML_BYTES)
    return False
