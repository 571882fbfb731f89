"""The files that a case starts with: finding them, and choosing their places in the workspace."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from skilled.contract.tree import is_inside
from skilled.plugin.skill_md import SkillMd
from skilled_plugins.loaders.evals_json.checks import brief
from skilled_plugins.loaders.evals_json.draft import CaseDraft


@dataclass(frozen=True)
class Inputs:
    """Adds input files to drafts.

    Only files under `root` are taken: tests by a stranger must not hand the agent the rest of this machine.
    """

    root: Path
    folder: Path
    """Where the tests are written."""
    answers: Sequence[Path]
    """The files that hold checks."""

    def add(self, draft: CaseDraft, entries: Sequence[Any]) -> None:
        found: dict[str, Path] = {}
        for entry in entries:
            try:
                found |= self._add(draft, entry)
            except ValueError as error:
                draft.obstacles.append(f"the input {brief(entry)} {error}")
        cut = len(_unmentioned_folder(list(found), draft.prompt))
        draft.copied |= {name[cut:]: path for name, path in found.items()}

    def add_folder(self, draft: CaseDraft, name: str) -> None:
        """Add a folder whose path starts where the tests are written. It keeps its name."""
        try:
            path = self._first_of([self.folder / name])
            draft.copied[posixpath.normpath(name) if is_inside(name) else path.name] = path
        except ValueError as error:
            draft.obstacles.append(f"the input {brief(name)} {error}")

    def _add(self, draft: CaseDraft, entry: Any) -> dict[str, Path]:
        written = entry.get("path") or entry.get("name") if isinstance(entry, dict) else entry
        if not isinstance(written, str) or not written.strip() or "\0" in written:
            raise ValueError("is not a path")
        name = posixpath.normpath(written.replace("\\", "/"))
        if isinstance(entry, dict) and entry.keys() - {"path", "name", "description"}:
            if len(entry) != 2 or not isinstance(entry.get("content"), str) or not is_inside(name):
                raise ValueError("should have a relative 'path' and its 'content' as text")
            draft.inline[name] = entry["content"]
        elif self._is_the_skills(name, draft.prompt):
            draft.losses.append("files of the Skill itself are installed with it, not given as inputs")
        else:
            path = self._first_of(self._places(name))
            return {name if is_inside(name) else path.relative_to(self.root).as_posix(): path}
        return {}

    def _places(self, name: str) -> Iterator[Path]:
        yield from (folder / name for folder in (self.root, self.folder, self.root.parent))
        # Written from above the Skill, whose folder had another name then.
        if (rest := name.partition("/")[2]).startswith(f"{self.folder.name}/"):
            yield self.root / rest

    def _first_of(self, places: Iterable[Path]) -> Path:
        paths = [Path(os.path.realpath(place)) for place in places]
        if not (
            path := next((path for path in paths if path.is_relative_to(self.root) and os.path.exists(path)), None)
        ):
            # The message must not tell what exists outside.
            fault = "does not exist in" if paths[0].is_relative_to(self.root) else "is outside"
            raise ValueError(f"{fault} {self.root.name}/")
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


def _unmentioned_folder(names: Sequence[str], prompt: str) -> str:
    """The leading folders that all the files share and the prompt leaves out, so that they lie where it says."""
    shared = posixpath.commonpath([posixpath.dirname(name) for name in names]) if names else ""
    parts = [f"{part}/" for part in shared.split("/") if part]
    kept = next((start for start in range(len(parts)) if _mentions(prompt, parts[start:])), len(parts))
    return "".join(parts[:kept])


def _mentions(prompt: str, folders: Sequence[str]) -> bool:
    """Whether the prompt names these folders. A name such as 'files' counts only with its slash."""
    path = "".join(folders[:2]).removesuffix("/") if folders[1:] else folders[0]
    return any(not re.fullmatch(r"[A-Za-z0-9_-]", before[-1:]) for before in prompt.split(path)[:-1])
