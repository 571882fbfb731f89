"""Which earlier folder each Skill came from."""

import os
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from skilled.plugin.skill_md import ALIKE, MAX_BYTES, phrases_of_skill, share_in_common, skill_name
from skilled.plugin.sources import read_file
from skilled_plugins.plans.against.old_tree import OldTree, is_own_folder

NEARLY_THE_SAME = 0.9
T = TypeVar("T")


class _Likeness(NamedTuple):
    """The signs that two folders hold one Skill, the strongest first."""

    same_name: bool
    same_folder: bool
    alike: bool
    same_folder_name: bool
    nearly_the_same: bool

    def __bool__(self) -> bool:
        return self.same_name or self.same_folder or self.alike


class Renames:
    """Two folders are paired only if each is the other's one best match, so a split or a merger is never guessed at.

    It goes by the files alone, so it does not matter whether a move was committed or staged.
    """

    def __init__(self, old: OldTree) -> None:
        self._old = old
        self._doubts: dict[Path, list[Path]] = {}

    def origin(self, folder: Path) -> Path | None:
        """The folder that a Skill had then. None if it is new, or if there is doubt."""
        if not os.path.isfile(folder / "SKILL.md"):
            return folder if self._old.has(folder) else self._origin_of_contents(folder)
        if self._has_stayed(folder):
            return folder
        if (found := self._moves.get(folder)) or folder in self._now:
            return found
        return folder if self._old.has(folder / "SKILL.md") else None

    def doubts(self, folder: Path) -> list[Path]:
        """The earlier folders that a Skill with no origin may have come from."""
        return self._doubts.get(folder, [])

    def behind_link(self, folder: Path) -> Path | None:
        """The Skill that a link led to then, if that link has been pointed at this one since."""
        for now, then in self._repointed:
            if folder.is_relative_to(now):
                self._old.fetch([file := then / folder.relative_to(now) / "SKILL.md"])
                if os.path.isfile(self._old.place(file)):
                    return file.parent
        return None

    def _has_stayed(self, folder: Path) -> bool:
        if not self._old.has(folder / "SKILL.md"):
            return False
        place = self._old.place(folder)
        return _read(place / "SKILL.md") == _read(folder / "SKILL.md") or skill_name(place) == skill_name(folder)

    def _origin_of_contents(self, folder: Path) -> Path | None:
        """A plugin's folder has moved with its Skills."""
        inside = ((now, then) for now, then in self._moves.items() if now.is_relative_to(folder))
        depths = ((then, len(now.relative_to(folder).parts)) for now, then in inside)
        origins = {Path(*then.parts[:-depth]) for then, depth in depths}
        return next((each for each in origins if len(origins) == 1 and not each.exists()), None)

    @cached_property
    def _repointed(self) -> list[tuple[Path, Path]]:
        old, links = self._old, self._old.links_to_folders()
        old.fetch(link / "SKILL.md" for link in links)
        ends = ((_real(link), old.path_of(_real(old.place(link)))) for link in links)
        return [(now, then) for now, then in ends if now != then]

    @cached_property
    def _now(self) -> set[Path]:
        return set(self._old.skills_now())

    @cached_property
    def _moves(self) -> dict[Path, Path]:
        """The origin of each Skill that has another folder or another name."""
        old, then = self._old, set(self._old.skills_then())
        old.fetch(folder / "SKILL.md" for folder in then)
        stayed = set(filter(self._has_stayed, then & self._now))
        names_now = {folder: skill_name(folder) for folder in self._now - stayed}
        names_then = {folder: skill_name(old.place(folder)) for folder in then - stayed}
        only_now, only_then = _unique(names_now), _unique(names_then)
        moves = {folder: only_then[name] for name, folder in only_now.items() if name in only_then}
        rest_now, rest_then = names_now.keys() - moves.keys(), names_then.keys() - set(moves.values())
        if not (rest_now and rest_then):
            return moves
        old.fetch(folder / part for folder in rest_then for part in (".", "evals"))
        share = _Shares(stayed)

        def likeness(now: Path, then: Path) -> _Likeness:
            same = share.of(now, old.place(then))
            is_named = names_now[now] == names_then[then]
            return _Likeness(is_named, now == then, same >= ALIKE, now.name == then.name, same >= NEARLY_THE_SAME)

        return moves | self._best_matches({(now, then): likeness(now, then) for now in rest_now for then in rest_then})

    def _best_matches(self, pairs: dict[tuple[Path, Path], _Likeness]) -> dict[Path, Path]:
        matches: dict[Path, Path] = {}
        taken: set[Path] = set()
        for level in sorted(set(filter(None, pairs.values())), reverse=True):
            free = [
                (now, then)
                for (now, then), likeness in pairs.items()
                if likeness == level and now not in matches and now not in self._doubts and then not in taken
            ]
            sure = set.intersection(*({*_unique({pair: pair[side] for pair in free}).values()} for side in (0, 1)))
            for now, then in sorted(free):
                taken.add(then)
                if (now, then) in sure:
                    matches[now] = then
                else:
                    self._doubts.setdefault(now, []).append(then)
        return matches


class _Shares:
    """How much two Skills have in common, leaving aside what other Skills have too, as from a template."""

    def __init__(self, others: Collection[Path]) -> None:
        self._others = others
        self._common = {phrase for folder in others for phrase in phrases_of_skill(folder)}
        self._known: dict[Path, tuple[set[Hashable], set[Hashable]]] = {}

    def of(self, one: Path, other: Path) -> float:
        """From 0 to 1: of the phrases of SKILL.md, or of the other files if that is more."""
        sides = zip(self._features(one), self._features(other), strict=True)
        return max(share_in_common(a, b) for a, b in sides)

    def _features(self, folder: Path) -> tuple[set[Hashable], set[Hashable]]:
        if folder not in self._known:
            files = ((path, _read(folder / path)) for path in _files(folder))
            own = ((path, data) for path, data in files if all(_read(each / path) != data for each in self._others))
            contents: set[Hashable] = {(path, hash(data)) for path, data in own if data}
            self._known[folder] = phrases_of_skill(folder) - self._common, contents
        return self._known[folder]


def _files(folder: Path) -> Iterator[Path]:
    for above, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name == "evals" or is_own_folder(above, name)]
        yield from (Path(above, name).relative_to(folder) for name in files if name != "SKILL.md")


def _read(path: Path) -> bytes:
    """Nothing for a file that is missing or large."""
    with suppress(ValueError):
        return read_file(path, MAX_BYTES)
    return b""


def _unique(keys: Mapping[T, Hashable]) -> dict[Hashable, T]:
    """The items that are alone in having their key, by key."""
    counts = Counter(keys.values())
    return {key: item for item, key in keys.items() if counts[key] == 1}


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
