"""The repository as a git commit had it, unpacked into a scratch folder as far as it is asked for."""

import os
import posixpath
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from skilled.contract.tree import MAX_LINK_HOPS, File, Tree, parents
from skilled.errors import SkilledError
from skilled.plugin.files import write_folder
from skilled.plugin.scratch import ScratchFolder
from skilled.plugin.sources import Sources
from skilled_plugins.plans.against.commit import FILE_MODES, LINK_MODE, SUBMODULE_MODE, Commit
from skilled_plugins.plans.against.old_tree import OldTree

WRITES_AS_ASKED = 4


class _Entry(NamedTuple):
    about: str
    commit: Commit
    """The revision's own, or that of the submodule which holds it."""


class Revision(OldTree):
    """What a checkout would give. The index and the working tree have no say, so no flag in them can hide an edit.

    Within this class, paths are text and relative to `top`.
    """

    def __init__(self, name: str, commit: Commit) -> None:
        self._folder = ScratchFolder()
        scratch = Path(self._folder.path)
        # A Skill with no name goes by its folder's, and that may be the top.
        super().__init__(name, commit.id, commit.top, scratch / "files" / commit.top.name)
        self.root.mkdir(parents=True)
        self._commit, self._scratch, self._prefix = commit, scratch, os.path.join(commit.top, "")
        self._entries: dict[str, _Entry] = {}
        self._ignored: set[str] = set()
        self._written: set[str] = set()
        self._writes = 0
        self._fetched: set[Path] = set()
        self._kept: set[Path] = set()
        """The places of the ignored files that were put in, and of their folders."""
        try:
            self._add(commit, "")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._folder.close()

    def fetch(self, paths: Iterable[Path]) -> None:
        waiting, done = set(paths) - self._fetched, set[Path]()
        for _ in range(MAX_LINK_HOPS):
            if not (waiting := waiting - done):
                break
            done |= waiting
            inside = list(filter(self._is_inside, waiting))
            waiting = self._unpack(inside)
            for path in filter(self._is_ignored, inside):
                self._copy(path)
        self._fetched |= done

    def fetch_instructions(self) -> None:
        self.fetch(folder / "SKILL.md" for folder in (*self.skills_then(), *self._links()))

    def has(self, path: Path) -> bool:
        if self._is_inside(path) and self._below(self._relative(path)):
            return True
        self.fetch([path])
        return super().has(path) and self.place(path) not in self._kept

    def covers(self, folder: Path) -> bool:
        if not super().covers(folder) or self._is_ignored(folder / "SKILL.md"):
            return False
        path = self._relative(folder)
        clones = (each for each in (path, *parents(path)) if each and os.path.exists(self.top / each / ".git"))
        return all(self._below(each) or self._commit.tracks_now(each) for each in clones)

    def add_ignored(self, files: Tree, folder: Path, origin: Path) -> None:
        for path, file in files.items() if self._ignored else ():
            if self._is_ignored(os.path.normpath(f"{folder}/{path}")):
                self._add_file(Path(os.path.normpath(origin / path)), file)

    def _copy(self, ignored: Path) -> None:
        with suppress(ValueError):  # What cannot be read is not installed now either.
            self.add_ignored(Sources(self.top).copy(str(ignored)), ignored, ignored)

    def _add_file(self, path: Path, file: File) -> None:
        """What the revision has goes first, at the same place or on the way to it."""
        if not self._is_inside(path) or self._below(relative := self._relative(path)):
            return
        if self._entries.keys().isdisjoint([relative, *parents(relative)]) and self.place(path) not in self._kept:
            write_folder(self.root, Tree({relative: file}))
            self._kept.update(self.root / each for each in (relative, *parents(relative)))

    def _is_ignored(self, path: str | Path) -> bool:
        if not (self._ignored and self._is_inside(path)):
            return False
        relative = self._relative(path)
        return not self._ignored.isdisjoint([relative, *parents(relative)])

    def skills_then(self) -> Collection[Path]:
        return self._skills(self._entries)

    def skills_now(self) -> Collection[Path]:
        found = self._skills(dict.fromkeys([*self._commit.files_now(), *self._entries]))
        return [folder for folder in found if os.path.isfile(folder / "SKILL.md")]

    def links_to_folders(self) -> Collection[Path]:
        return [link for link in self._links() if link.is_symlink() and link.is_dir()]

    def _links(self) -> list[Path]:
        return [self.top / path for path, entry in self._entries.items() if entry.about.startswith(LINK_MODE)]

    def _skills(self, files: Collection[str]) -> list[Path]:
        named = (path for path in files if path == "SKILL.md" or path.endswith("/SKILL.md"))
        return [(self.top / path).parent for path in named if not _in_tests(path, "", files)]

    def _add(self, commit: Commit, prefix: str) -> None:
        self._entries |= {prefix + path: _Entry(about, commit) for path, about in commit.entries().items()}
        self._ignored.update(prefix + path for path in commit.ignored_now())
        self._sorted = sorted(self._entries)

    def _unpack(self, paths: Iterable[Path]) -> set[Path]:
        """Returns where the links among them lead."""
        wanted = [(entry, path) for path in map(self._relative, paths) for entry in self._needed_for(path)]
        lacking: dict[Commit, set[str]] = {}
        for entry, _ in wanted:
            if entry not in self._written:
                lacking.setdefault(self._entries[entry].commit, set()).add(entry)
        for commit, entries in lacking.items():
            prefix = self._relative(commit.top)
            self._writes += 1
            if self._writes > WRITES_AS_ASKED:
                entries.update(islice(self._like(min(entries)), 2 * len(self._fetched)))
            inner = (entry.removeprefix(prefix).lstrip("/") for entry in entries)
            commit.write(inner, self.place(commit.top), self._scratch / f"index-{commit.id}")
            self._written |= entries
            for link in filter(self._is_link, entries):
                self._repoint(link)
        # A link may be on the way to the path that is wanted, and then the rest of the way follows it.
        links = ((entry, path[len(entry) + 1 :]) for entry, path in wanted if self._is_link(entry))
        return {self.path_of(_target(self.root / link)) / rest for link, rest in links}

    def _like(self, entry: str) -> Iterator[str]:
        """The files of the same kind that follow one. Writing some ahead spares starting git for each Skill."""
        ending, commit = posixpath.splitext(entry)[1], self._entries[entry].commit
        for path in islice(self._sorted, bisect_left(self._sorted, entry), None) if ending else ():
            about, owner = self._entries[path]
            if path.endswith(ending) and about.startswith(FILE_MODES) and owner is commit and path not in self._written:
                yield path

    def _needed_for(self, path: str) -> Iterator[str]:
        """The files at and below a path, less the suites of Skills. Or the link that is on the way to it."""
        for above in reversed([path, *parents(path)]):
            if above in self._entries and not (self._is_submodule(above) and self._open_submodule(above)):
                yield above
                return
        for entry in self._below(path):
            if not _in_tests(entry, path, self._entries):
                is_opened = self._is_submodule(entry) and self._open_submodule(entry, self._is_in_a_skill(entry))
                yield from self._needed_for(entry) if is_opened else [entry]

    def _is_in_a_skill(self, path: str) -> bool:
        return "SKILL.md" in self._entries or any(f"{above}/SKILL.md" in self._entries for above in parents(path))

    def _is_submodule(self, entry: str) -> bool:
        return self._entries[entry].about.startswith(SUBMODULE_MODE)

    def _below(self, folder: str) -> list[str]:
        if not folder:
            return self._sorted
        return self._sorted[bisect_left(self._sorted, f"{folder}/") : bisect_left(self._sorted, f"{folder}0")]

    def _open_submodule(self, path: str, is_needed: bool = True) -> bool:
        """Put the files of the commit that was pinned in a submodule's place. False if it stays an empty folder."""
        folder, pinned = self.top / path, self._entries[path].about.split()[2]
        if folder.is_dir() and not os.listdir(folder):  # It was never set up, and no checkout would fill it.
            return False
        refusal = f"--against: in revision '{self.name}', {path} is a git submodule whose commit is not here"
        if not os.path.exists(folder / ".git"):
            if not is_needed:
                return False
            raise SkilledError(f"{refusal}. Check the revision out elsewhere and name that folder")
        try:
            self._add(Commit(folder, pinned), f"{path}/")
        except SkilledError:
            raise SkilledError(f"{refusal}. Run `git fetch origin {pinned}` in it") from None
        del self._entries[path]
        self._sorted.remove(path)
        return True

    def _is_link(self, entry: str) -> bool:
        return self._entries[entry].about.startswith(LINK_MODE) and os.path.islink(self.root / entry)

    def _repoint(self, link: str) -> None:
        """Make an unpacked link lead where it would in a checkout."""
        place = self.root / link
        target = Path(os.path.normpath((self.top / link).parent / os.readlink(place)))
        place.unlink()
        is_inside = target.is_relative_to(self.top)
        place.symlink_to(os.path.relpath(self.place(target), place.parent) if is_inside else target)

    def _is_inside(self, path: str | Path) -> bool:
        """As text, which is several times faster than with a `Path`."""
        return f"{path}/".startswith(self._prefix)

    def _relative(self, path: str | Path) -> str:
        return str(path)[len(self._prefix) :]


def _target(link: Path) -> Path:
    return Path(os.path.normpath(link.parent / os.readlink(link)))


def _in_tests(path: str, start: str, files: Collection[str]) -> bool:
    """Whether the way from the folder `start` to a file enters the evals folder of a Skill."""
    return "evals/" in path and any(
        len(above) > len(start) and f"/{above}".endswith("/evals") and f"{above.removesuffix('evals')}SKILL.md" in files
        for above in parents(path)
    )
