"""The files outside a Skill that it links to, and those that they link to."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skilled.contract.tree import File, Tree
from skilled.plugin.files import MAX_TREE_BYTES, MAX_TREE_FILES, MIB
from skilled.plugin.sources import naming_path, read_file
from skilled.plugin.walk import MAX_TEST_DEPTH, is_test_folder
from skilled_plugins.skills.bounds import Bounds
from skilled_plugins.skills.excluded_files import holds_a_key, is_never_installed, is_secret, listed
from skilled_plugins.skills.links import Link, links_in
from skilled_plugins.skills.other_tests.shapes import RESULTS, is_test_file
from skilled_plugins.skills.selection import may_lead_out
from skilled_plugins.skills.unloaded_suites import UnloadedSuite, suite_of

MAX_FILES_IN_FOLDER = 1000
"""A path to a larger folder is more likely an example than a part of the Skill."""
_SIGNS_OF_A_SUITE = ("eval.yaml", "eval.yml", "evals.json", "cases")
_DOCUMENT = re.compile(r".*\.(md|markdown|mdx|txt|rst)", re.IGNORECASE)


def is_document(path: str) -> bool:
    return bool(_DOCUMENT.fullmatch(path))


@dataclass
class Linked:
    """What following the links of some files has found."""

    files: Tree = field(default_factory=Tree)
    looked_at: set[Path] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, for each file that is linked to and is not installed."""


@dataclass(frozen=True)
class SharedFiles:
    """Reads files from anywhere in a repository, but never answers or credentials."""

    bounds: Bounds
    withheld: frozenset[Path] = frozenset()
    """The suite's own files and folders."""

    def follow(self, folder: Path, files: Tree, plugin: Path | None = None, is_whole: bool = True) -> Linked:
        """The paths are from `folder`, as the links spell them. With `is_whole`, `files` are all that it has."""
        found, size = Linked(), 0
        waiting = deque((path, file) for path, file in files.items() if "node_modules/" not in path)
        tried, to_plugin = set(files), os.path.relpath(plugin, folder) if plugin else None
        while waiting:
            source, file = waiting.popleft()
            for path, link in self._targets(source, file, to_plugin):
                if path in tried or (is_whole and not path.startswith("..")):
                    continue
                tried.update([path] if link.kind != "word" else ())
                for name, taken in self._linked(path, link, folder, files if is_whole else None, found).items():
                    if name not in found.files and name not in files:
                        found.files[name], size = taken, size + taken.size
                        waiting.append((name, taken))
                if size > MAX_TREE_BYTES or len(found.files) > MAX_TREE_FILES:
                    limits = f"{MAX_TREE_BYTES // MIB} MiB or {MAX_TREE_FILES:,} files"
                    raise ValueError(f"the files that {folder.name} links to are over the limit of {limits}")
        found.files = Tree(sorted(found.files.items()))
        return found

    def read(self, real: Path, most_files: int = MAX_FILES_IN_FOLDER) -> Tree:
        """A folder, or a file as the one entry '.', less what must not be installed. Links are read through."""
        if os.path.isfile(real):
            return Tree({".": file} if (file := self.file(real)) else {})
        tree = Tree()
        for path, place in self._walk(real) if self.is_allowed(real) else ():
            tree.update({path: file} if (file := self.file(place)) else {})
            if len(tree) > most_files:
                return Tree()
        return tree

    def through_link(self, link: Path) -> Tree:
        """What a symbolic link in a Skill leads to. Empty if that cannot be installed."""
        real = self.bounds.real(link)
        return self.read(real) if real and not link.is_relative_to(real) else Tree()

    def file(self, real: Path) -> File | None:
        def read() -> File | None:
            with naming_path(os.path.relpath(real, self.bounds.root)):
                file = File(read_file(real, MAX_TREE_BYTES), "executable" if os.access(real, os.X_OK) else "file")
            is_private = is_secret(str(real), file) or holds_a_key(real.name, file)
            return None if is_private or is_test_file(real.name, file) else file

        return self.bounds.once(("file", real), read) if self.is_allowed(real) else None

    def is_allowed(self, real: Path) -> bool:
        """Whether a path is clear of every suite and its results, as far as its place tells."""
        way = self.bounds.at_and_above(real)
        if not self.withheld.isdisjoint(way[:-1]) or any(map(self._holds_answers, way[:-1])):
            return False
        for skill in (each for each in way[1:] if self._is_skill(each)):
            suite = self.suite_of(skill)
            if not suite.paths.isdisjoint(way) or listed(real.relative_to(skill).as_posix(), suite.exclude):
                return False
        return True

    def suite_of(self, folder: Path) -> UnloadedSuite:
        """Of a Skill or a plugin. An earlier version is run on the present suite, unless its folder has gone."""
        bounds, repository = self.bounds, self.bounds.options.repository

        def read_present() -> UnloadedSuite:
            assert bounds.original
            if not os.path.isdir(now := bounds.original / folder.relative_to(bounds.root)):
                bounds.real(folder / "evals")
                return suite_of(folder, bounds)
            present = Bounds(bounds.original, bounds.options, repository.cache if repository else bounds.cache)
            suite = suite_of(now, present)
            return suite._replace(paths=frozenset(map(bounds.mirrored, suite.paths)))

        return bounds.once(("present suite", folder), read_present) if bounds.original else suite_of(folder, bounds)

    def _is_skill(self, folder: Path) -> bool:
        def look() -> bool:
            return bool(self.bounds.real(folder / "SKILL.md")) and os.path.isfile(folder / "SKILL.md")

        return self.bounds.once(("is a Skill", folder), look)

    def _holds_answers(self, place: Path) -> bool:
        def look() -> bool:
            if is_never_installed(place.parent, place.name):
                return not self._is_skill(place) or place.name != "evals"
            if place.name.endswith("-workspace") and any(place.glob("iteration-*")):
                return True
            signs = [["case.yaml"], ["prompt.md", "graders"], ["task.toml", "tests"], *([name] for name in RESULTS)]
            if not os.path.isdir(place):
                return False
            if any(map(is_test_folder, self.bounds.at_and_above(place)[:-1][: MAX_TEST_DEPTH + 1])):
                signs += [[name] for name in _SIGNS_OF_A_SUITE]
            return any(all(os.path.exists(place / name) for name in each) for each in signs)

        return self.bounds.once(("holds answers", place), look)

    def _walk(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, Path]]:
        for name in sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():
            real = self.bounds.real(folder / name, unpack=False)
            loops = real and (real in above or folder.is_relative_to(real))
            if name.startswith(".") or name == "node_modules" or not real or loops:
                continue
            if os.path.isfile(real):
                yield name, real
            elif self.is_allowed(real):
                yield from ((f"{name}/{path}", place) for path, place in self._walk(real, (*above, folder)))

    def _targets(self, source: str, file: File, to_plugin: str | None) -> Iterator[tuple[str, Link]]:
        """Paths in a Skill's own files may start from their folder or from the Skill's."""
        is_own = not source.startswith("..")
        if is_own and not to_plugin and not may_lead_out(file):
            return
        for link in self.bounds.once(("links", posixpath.basename(source), file), lambda: links_in(source, file)):
            starts = [] if link.kind == "from the plugin" else [posixpath.dirname(source), *[""] * is_own]
            starts += [to_plugin] if to_plugin and link.kind in ("from the plugin", "word") else []
            yield from ((posixpath.normpath(posixpath.join(start, link.path)), link) for start in dict.fromkeys(starts))

    def _linked(self, path: str, link: Link, folder: Path, own: Tree | None, found: Linked) -> Tree:
        place = Path(os.path.normpath(f"{folder}/{path}"))
        if f"{folder}/".startswith(os.path.join(place, "")):
            return Tree()
        if not (real := self.bounds.real(place)):
            if link.kind == "markdown" if self.bounds.options.within else os.path.isfile(place):
                found.left_out[path] = self._outside()
            return Tree()
        found.looked_at |= {place, real} if f"{place}/".startswith(f"{self.bounds.root}/") else {real}
        if own is not None and f"{real}/".startswith(f"{folder}/"):
            # A way back in by the folder's real name. A second SKILL.md could be listed as a second Skill.
            name = real.relative_to(folder).as_posix()
            return Tree({path: own[name]} if name in own and own[name].regular and name != "SKILL.md" else {})
        if not os.path.isfile(real) and (link.kind == "word" or not os.path.isdir(real) or folder.is_relative_to(real)):
            return Tree()
        is_hidden = any(part.startswith(".") for part in os.path.relpath(real, folder).split("/") if part != "..")
        tree = Tree() if is_hidden and not is_document(real.name) else self.read(real)
        if not tree and link.kind != "word":
            reason = "it may hold answers or credentials"
            found.left_out[path] = reason + f", or over {MAX_FILES_IN_FOLDER:,} files" * os.path.isdir(real)
        return Tree({posixpath.normpath(f"{path}/{name}"): file for name, file in tree.items()})

    def _outside(self) -> str:
        if (within := self.bounds.options.within) and not os.path.lexists(self.bounds.root / ".git"):
            return f"it is outside {within}, or outside the Skill's repository"
        if os.path.lexists(self.bounds.root / ".git"):
            return "it is outside the repository"
        return "no folder with a .git or a skilled.yaml holds both it and the Skill"
