"""The files that a case starts with: finding them, and choosing their places in the workspace."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from skilled.contract.tree import is_inside
from skilled.plugin.skill_md import SkillMd
from skilled_plugins.loaders.evals_json.checks import brief
from skilled_plugins.loaders.evals_json.draft import CaseDraft
from skilled_plugins.loaders.evals_json.placing import SAME_PATH, places

LEVELS_ABOVE = 4
MOST_PATHS_IN_A_PROMPT = 50
_FILE_PATH = re.compile(r"(?<![\w./-])(?:[\w.-]{1,100}/){1,10}[\w-]{1,100}\.\w{1,10}", re.ASCII)


@dataclass(frozen=True)
class Inputs:
    """Adds input files to drafts.

    Only files under `root` and `also_under` are taken: tests by a stranger must not hand the agent the rest of this
    machine.
    """

    root: Path
    folder: Path
    """Where the tests are written."""
    answers: Sequence[Path]
    """The files that hold checks."""
    also_under: Path | None = None
    """For tests that lie outside their Skill."""

    def add(self, draft: CaseDraft, entries: Sequence[Any]) -> None:
        found: dict[str, Path | str] = {}
        for entry in entries:
            try:
                found |= self._add(draft, entry)
            except ValueError as error:
                draft.obstacles.append(f"the input {brief(entry)} {error}")
        copied = {name: path for name, path in found.items() if isinstance(path, Path)}
        inline = {name: text for name, text in found.items() if isinstance(text, str)}
        draft.copied |= {place: copied[name] for name, place in places(list(copied), draft).items()}
        draft.inline |= {place: inline[name] for name, place in places(list(inline), draft, keeps_folders=True).items()}
        if draft.copied.keys() & draft.inline.keys():
            draft.obstacles.append(SAME_PATH)
        self._note_unlisted(draft)

    def _note_unlisted(self, draft: CaseDraft) -> None:
        """A file among the tests that the prompt names, though the case does not list it, is not given."""
        for name in islice(dict.fromkeys(_FILE_PATH.findall(draft.prompt)), MOST_PATHS_IN_A_PROMPT):
            with suppress(ValueError):
                path = self._first_of(self._places(name))
                is_given = name in draft.inline or any(map(path.is_relative_to, draft.copied.values()))
                if path.is_relative_to(self.folder) and self.folder != self.root and not is_given:
                    draft.losses.append(
                        f"the prompt names {name}, which is not in 'files', so the agent will not have it"
                    )

    def add_folder(self, draft: CaseDraft, name: str) -> None:
        """Add a folder whose path starts where the tests are written. It keeps its name."""
        try:
            path = self._first_of([self.folder / name])
            draft.copied[posixpath.normpath(name) if is_inside(name) else path.name] = path
        except ValueError as error:
            draft.obstacles.append(f"the input {brief(name)} {error}")

    def _add(self, draft: CaseDraft, entry: Any) -> dict[str, Path | str]:
        """The entry's path, with its file or its text."""
        written = entry.get("path") or entry.get("name") if isinstance(entry, dict) else entry
        if not isinstance(written, str) or not written.strip() or "\0" in written:
            raise ValueError("is not a path")
        name = posixpath.normpath(written.replace("\\", "/"))
        if isinstance(entry, dict) and entry.keys() - {"path", "name", "description"}:
            if len(entry) != 2 or not isinstance(entry.get("content"), str) or not is_inside(name):
                raise ValueError("should have a relative 'path' and its 'content' as text")
            return {name: entry["content"]}
        if isinstance(entry, dict) and entry.get("description"):
            draft.notes.append(f"{name}: {entry['description']}")
        if self._is_the_skills(name, draft.prompt):
            draft.losses.append("files of the Skill itself are installed with it, not given as inputs")
            return {}
        path = self._first_of(self._places(name))
        if path in (self.root / "SKILL.md", self.root):
            raise ValueError("would give the Skill to a baseline")
        return {name if is_inside(name) else path.relative_to(self._bound(path) or self.root).as_posix(): path}

    def _places(self, name: str) -> Iterator[Path]:
        yield from (folder / name for folder in (self.root, self.folder, self.root.parent))
        # Written from above the Skill, whose folder had another name then.
        if (rest := name.partition("/")[2]).startswith(f"{self.folder.name}/"):
            yield self.root / rest
        # Written from the top of the repository, or when the tests still lay in the Skill.
        yield from (above / name for start in (self.root, self.folder) for above in start.parents[:LEVELS_ABOVE])
        yield self.folder / name.removeprefix("evals/")

    def _bound(self, path: Path) -> Path | None:
        return next((each for each in (self.root, self.also_under) if each and path.is_relative_to(each)), None)

    def _first_of(self, options: Iterable[Path]) -> Path:
        paths = [Path(os.path.realpath(place)) for place in options]
        if not (path := next((path for path in paths if self._bound(path) and os.path.exists(path)), None)):
            # The message must not tell what exists outside.
            fault = "does not exist in" if self._bound(paths[0]) else "is outside"
            folders = dict.fromkeys(f"{each.name}/" for each in (self.root, self.also_under) if each)
            raise ValueError(f"{fault} {' or '.join(folders)}")
        if any(answer.is_relative_to(path) for answer in self.answers):
            raise ValueError("would show the agent its own checks")
        return path

    def _is_the_skills(self, name: str, prompt: str) -> bool:
        """Whether it is a file of the Skill, which must not reach the baseline, and the prompt does not name it."""
        folder = name.partition("/")[0]
        is_part = folder == "references" or (folder in ("scripts", "assets") and name in self._skill_md)
        return name == "SKILL.md" or (is_part and posixpath.basename(name) not in prompt)

    @cached_property
    def _skill_md(self) -> str:
        return SkillMd.read(self.root).text if (self.root / "SKILL.md").is_file() else ""
