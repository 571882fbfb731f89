"""The rules that a proposal must keep to get a trial."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from skilled import api
from skilled.contract.tree import FOLDER, File, Tree, display_name, parents, resolve
from skilled.errors import InvalidInput, SkilledError
from skilled.plugin import Suite
from skilled.plugin.credentials import secrets_among
from skilled.plugin.files import write_folder
from skilled.plugin.frontmatter import Frontmatter, split_frontmatter
from skilled.plugin.scratch import ScratchFolder
from skilled.plugin.skill_layout import levels_up
from skilled.plugin.skill_md import MAX_BYTES
from skilled_plugins.patches import changed_lines, changed_paths
from skilled_plugins.plans.optimize.proposing.copying import Copying
from skilled_plugins.plans.optimize.proposing.edits import Dropped, with_description
from skilled_plugins.plans.optimize.proposing.gaming import forbidden_trick
from skilled_plugins.skills.excluded_files import is_secret
from skilled_plugins.wording import one_line

MOST_FILES, MOST_CHARACTERS = 4, 6_000
_LONG_WORD = re.compile(r"\w[\w.-]{14,}\w")
_PLAIN_PATH = re.compile(r"\w[\w .+-]{0,80}(/\w[\w .+-]{0,80}){0,5}")


class EditRules:
    """The rules for one suite and goal. The suite has all of its cases, held out or not."""

    def __init__(self, suite: Suite, only_description: bool) -> None:
        assert suite.skill
        self.only_description = only_description
        self._skill, self._copying = suite.skill, Copying(suite.cases, suite.skill.files)

    def require_fit(self, parent: Tree, files: Tree, markers: Collection[str] = ()) -> None:
        """Raises `Dropped`. `markers` stand where the run has hidden a credential."""
        if not (changed := changed_paths(parent, files)):
            raise Dropped("it changes nothing")
        if len(changed) > MOST_FILES:
            raise Dropped(f"it changes more than {MOST_FILES} files")
        for path in changed:
            self._require_plain_text(path, parent.get(path), files.get(path))
        self._require_same_frontmatter(parent, files, changed)
        if trick := forbidden_trick(parent, files, changed):
            raise Dropped(trick)
        added = _added_text(parent, files, changed)
        edited = {path: files[path] for path in changed if path in files}
        is_secret_file = any(is_secret(path, file) for path, file in edited.items() if path not in parent)
        has_key = any(secrets_among({"word": word}) for word in _LONG_WORD.findall(added))
        if is_secret_file or has_key or any(each in added for each in markers):
            raise Dropped("it holds a credential")
        if copied := self._copying.what_is_copied(file.data.decode() for file in edited.values()):
            raise Dropped(f"it copies a case's {copied}")
        self._require_valid(files, new=edited.keys() - self._skill.files.keys())

    def _require_plain_text(self, path: str, before: File | None, after: File | None) -> None:
        place = self._skill.folder.resolve() / path
        if any(file and file.kind == "link" for file in (before, after)) or Path(os.path.realpath(place)) != place:
            raise Dropped("it makes or changes a link, which could lead out of the Skill")
        if not all(_is_text(file) for file in (before, after) if file):
            raise Dropped("it changes a file that is very large, or is not UTF-8 text")
        if path in self._skill.files:
            return
        is_taken = os.path.lexists(place) or any((self._skill.folder / each).is_file() for each in parents(path))
        if is_taken or not _PLAIN_PATH.fullmatch(path):
            raise Dropped("it adds a file that is hidden, has an odd name, or would replace one that is not installed")

    def _require_same_frontmatter(self, parent: Tree, files: Tree, changed: list[str]) -> None:
        """Its other keys can grant tools and run hooks, and tasks cannot show that a description fires too often."""
        before, after = (_parts(tree, self.only_description) for tree in (parent, files))
        if self.only_description and (before != after or changed != [resolve(parent, "SKILL.md")]):
            raise Dropped("it changes more than the description")
        if self.only_description and Frontmatter(parent).description == Frontmatter(files).description:
            raise Dropped("it changes nothing")
        if before[0] != after[0]:
            raise Dropped("it changes the frontmatter of SKILL.md")

    def _require_valid(self, files: Tree, new: Collection[str]) -> None:
        with self._on_disk(files) as folder:
            if problems := [each for each in _problems(folder) if each not in self._known_problems]:
                raise Dropped(f"it does not validate: {one_line(problems[0])}")
            if left_out := sorted({*new} - self._installed(folder).keys() if new else ()):
                raise Dropped(f"it adds {display_name(left_out[0])}, which would not be installed with the Skill")

    def _installed(self, folder: Path) -> Tree:
        with suppress(ValueError, SkilledError):
            return self._skill.other_version(folder).files
        return Tree()

    @cached_property
    def _known_problems(self) -> list[str]:
        with self._on_disk(self._skill.files) as folder:
            return _problems(folder)

    @contextmanager
    def _on_disk(self, files: Tree) -> Iterator[Path]:
        """A copy in a repository of its own, with the files outside it that it links to."""
        own = "above/" * levels_up(self._skill.shared) + self._skill.folder.name
        placed = {posixpath.normpath(f"{own}/{path}"): file for path, file in (self._skill.shared | files).items()}
        with closing(ScratchFolder()) as scratch:
            try:
                write_folder(scratch.path, Tree({".git": FOLDER, **placed}).without_attributes())
            except (NotADirectoryError, IsADirectoryError, FileExistsError):
                raise Dropped("it has a file and a folder of the same name") from None
            yield Path(scratch.path, own)


def _problems(folder: Path) -> list[str]:
    try:
        return [problem.message for problem in api.validate_skill(folder, strict=True)]
    except InvalidInput as invalid:
        return [problem.message for problem in invalid.problems]


def _is_text(file: File) -> bool:
    with suppress(UnicodeDecodeError):
        return file.regular and file.size <= MAX_BYTES and "\0" not in file.data.decode()
    return False


def _parts(files: Tree, without_description: bool) -> tuple[str | None, str]:
    """The frontmatter and the body of SKILL.md."""
    text = Frontmatter(files).source.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return split_frontmatter(with_description(text, "") if without_description else text)


def _added_text(parent: Tree, files: Tree, changed: list[str]) -> str:
    """Raises `Dropped` for too large an edit. Of a paragraph on one long line, only what differs counts."""
    added, removed = [], 0
    for path in changed:
        for lines in changed_lines(parent.get(path), files.get(path)):
            old, new = (re.findall(r"\s*\S+|\s+", each.decode().replace("\r", "")) for each in lines)
            start = _same_at_start(old, new)
            end = _same_at_start(old[start:][::-1], new[start:][::-1])
            added.append("".join(new[start : len(new) - end]))
            removed += len("".join(old[start : len(old) - end]))
    if max(len(text := "\n".join(added)), removed) > MOST_CHARACTERS:
        raise Dropped(f"it adds or removes more than {MOST_CHARACTERS:,} characters")
    return text


def _same_at_start(old: list[str], new: list[str]) -> int:
    shortest = min(len(old), len(new))
    return next((index for index in range(shortest) if old[index] != new[index]), shortest)
