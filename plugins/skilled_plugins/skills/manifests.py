"""Claude Code's plugins, as a plugin.json or a marketplace.json declares them."""

import codecs
import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jiter

from skilled.contract.tree import is_inside
from skilled.plugin.documents import display_path
from skilled.plugin.files import MIB
from skilled.plugin.sources import naming_path, read_file
from skilled_plugins.skills.bounds import Bounds
from skilled_plugins.skills.selection import MANIFESTS

FORMAT = "claude_code"
MANIFEST, MARKETPLACE = f"{MANIFESTS}/plugin.json", f"{MANIFESTS}/marketplace.json"
ABOUT = ("$schema", "version", "description", "author", "homepage", "repository", "license", "keywords", "displayName")
"""The keys of a manifest that change nothing for the agent."""
_OF_THE_ENTRY = ("source", "strict", "category", "tags")


@dataclass(frozen=True, eq=False)
class DeclaredPlugin:
    """A plugin whose files have not been read."""

    root: Path
    manifest: Mapping[str, Any]
    """Its plugin.json, with what a marketplace adds."""
    places: Mapping[str, Path]
    """Its Skills: each one's folder within it, and the real folder."""

    @property
    def name(self) -> str:
        return str(self.manifest["name"])


def is_plugin_root(folder: Path) -> bool:
    """Whether a resolved folder is the root of one plugin, and is not simply a Skill. A broken manifest counts."""
    try:
        return plugin_at(folder, Bounds.around(folder)) is not None
    except ValueError:
        return (folder / MANIFEST).is_file() and not (folder / "SKILL.md").exists()


def plugin_at(folder: Path, bounds: Bounds) -> DeclaredPlugin | None:
    """The plugin whose root is a folder, unless a marketplace declares several there. Raises ValueError."""
    if (folder / "SKILL.md").exists():
        return None
    declared = (
        [each for each in _declared(above, bounds) if each.root == folder] for above in _highest_first(folder, bounds)
    )
    found = next(filter(None, declared), [])
    return found[0] if len(found) == 1 else None


def plugin_of(skill: Path, bounds: Bounds) -> tuple[DeclaredPlugin, str] | None:
    """The plugin that installs a Skill, and its folder there. Of several, the nearest. Raises ValueError."""
    found = [each for above in _highest_first(skill, bounds) for each in _by_skill(above, bounds).get(skill, ())]
    return max(found, key=lambda each: skill.is_relative_to(each[0].root) * len(each[0].root.parts), default=None)


def paths_in(value: object) -> list[str]:
    """The paths that a key of a manifest gives, less those that leave the plugin."""
    written = value if isinstance(value, list) else [value]
    return [posixpath.normpath(path) for path in written if isinstance(path, str) and is_inside(path or ".")]


def _highest_first(folder: Path, bounds: Bounds) -> list[Path]:
    """So a marketplace comes before the plugin.json that it adds to."""
    return bounds.at_and_above(folder)[::-1]


def _by_skill(folder: Path, bounds: Bounds) -> dict[Path, list[tuple[DeclaredPlugin, str]]]:
    def index() -> dict[Path, list[tuple[DeclaredPlugin, str]]]:
        found: dict[Path, list[tuple[DeclaredPlugin, str]]] = {}
        for plugin in _declared(folder, bounds):
            for place, real in plugin.places.items():
                found.setdefault(real, []).append((plugin, place))
        return found

    return bounds.once(("Skills of plugins", folder), index)


def _declared(folder: Path, bounds: Bounds) -> list[DeclaredPlugin]:
    """The plugins of a folder's marketplace, and its own."""

    def read() -> list[DeclaredPlugin]:
        listed = [_plugin(root, entry, root == folder, bounds) for root, entry in _entries(folder, bounds)]
        if all(each.root != folder for each in listed) and _json(folder / MANIFEST, bounds) is not None:
            listed.append(_plugin(folder, {}, False, bounds))
        return listed

    return bounds.once(("plugins", folder), read)


def _entries(folder: Path, bounds: Bounds) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Those of a marketplace whose source is a folder of this repository."""
    marketplace = _json(folder / MARKETPLACE, bounds) or {}
    entries, metadata = marketplace.get("plugins"), marketplace.get("metadata")
    base = paths_in(metadata.get("pluginRoot")) if isinstance(metadata, dict) else []
    for entry in entries if isinstance(entries, list) else ():
        for source in paths_in(entry.get("source")) if isinstance(entry, dict) else ():
            is_bare = base and not str(entry["source"]).startswith(".")
            if root := bounds.real(folder / base[0] / source if is_bare else folder / source, unpack=False):
                yield root, {key: value for key, value in entry.items() if key not in _OF_THE_ENTRY}


def _plugin(root: Path, entry: dict[str, Any], shares_root: bool, bounds: Bounds) -> DeclaredPlugin:
    own = _json(root / MANIFEST, bounds)
    manifest = {"name": root.name, **entry, **(own or {})}
    for key in ("skills", "commands", "agents") if own else ():
        if own and paths_in(entry.get(key)) and paths_in(own.get(key)):
            manifest[key] = [f"./{path}" for path in dict.fromkeys([*paths_in(own[key]), *paths_in(entry[key])])]
    listed = {place: real for path in paths_in(manifest.get("skills")) for place, real in _skills(root, path, bounds)}
    # Plugins that share a marketplace's own folder have only the Skills that they list.
    usual = {} if listed and shares_root and "skills" in entry else dict(_skills(root, "skills", bounds))
    is_one_skill = not (listed or usual) and bounds.real(root / "SKILL.md")
    places = {".": root} if is_one_skill and (root / "SKILL.md").is_file() else usual | listed
    return DeclaredPlugin(root, manifest, places)


def _skills(root: Path, path: str, bounds: Bounds) -> Iterator[tuple[str, Path]]:
    """The Skill at a path, or else those directly below it."""
    if not ((folder := bounds.real(root / path)) and folder.is_dir()):
        return
    below = (posixpath.normpath(f"{path}/{name}") for name in sorted(os.listdir(folder)))
    for place in [path] if (folder / "SKILL.md").is_file() else below:
        if (real := bounds.real(root / place, unpack=False)) and (real / "SKILL.md").is_file():
            yield place, real


def _json(path: Path, bounds: Bounds) -> dict[str, Any] | None:
    if not (bounds.real(path) and path.exists()):
        return None
    with naming_path(display_path(path)):
        source = read_file(path, 16 * MIB)
        try:
            data = jiter.from_json(source.removeprefix(codecs.BOM_UTF8))  # As for the agent, a key may be repeated.
        except ValueError as error:
            raise ValueError(f"is not valid JSON: {error}") from None
        if not isinstance(data, dict):
            raise ValueError("should hold a JSON object")
    return data
