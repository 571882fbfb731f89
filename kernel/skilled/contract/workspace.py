"""The workspace as the agent left it, rebuilt from what it was given and what it changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from skilled.contract.evidence import Evidence
from skilled.contract.text_checks import comparable
from skilled.contract.tree import FOLDER, File, Tree, display_name, resolve
from skilled.errors import SkilledError

if TYPE_CHECKING:
    from wcmatch.glob import WcMatcher

MOST_GLOB_CHOICES = 1000


@dataclass(frozen=True)
class Workspace:
    """A trial's files, before and after the agent's work.

    Graders get one with no `skills`: the installed Skill is not the agent's work.

    Asking for something that was not kept raises `SkilledError`, so that no check takes it for absent or empty.
    """

    evidence: Evidence
    inputs: Tree
    skills: Tree

    @cached_property
    def before(self) -> Tree:
        return Tree({**self.evidence.prepared, **self.skills, **self.inputs})

    @cached_property
    def after(self) -> Tree:
        if reason := self.evidence.workspace_not_kept:
            raise SkilledError(f"the workspace was not kept, so it cannot be checked: {reason}")
        deleted = set(self.evidence.deleted)
        kept = {path: file for path, file in self.before.items() if path not in deleted}
        return Tree({**kept, **self.evidence.written})

    def with_attributes(self) -> Tree:
        """`after`, with an entry for every folder, and with the modes, times and hard links that the agent left."""
        entries, known = dict.fromkeys(self.after.folders, FOLDER) | self.after, self.evidence.attributes
        return Tree(
            {path: file.with_attributes(known[path]) if path in known else file for path, file in entries.items()}
        )

    def exists(self, path: str) -> bool:
        """Whether there is a file or folder at `path`, or, if it is a glob, at any that it matches."""
        return any(map(self._is_there, self._meant(path)))

    def is_absent(self, path: str) -> bool:
        """Whether nothing is at `path`.

        A link that dangles or leads out of the workspace neither exists nor is absent.
        """
        return not any(each in self.after or self._is_there(each) for each in self._meant(path))

    def files(self, path: str) -> Iterator[File]:
        """The regular file at `path`, or each that it matches as a glob, through links."""
        return (file for _, file in self.named_files(path))

    def named_files(self, path: str) -> Iterator[tuple[str, File]]:
        """`files`, each with its path."""
        found = {each: file for each in self._meant(path) if (file := self.after.get(self._real(each) or ""))}
        yield from ((name, file) for name, file in found.items() if file.regular)
        require_kept(Tree(found))

    def read(self, path: str) -> bytes | None:
        """The content of the first of `files`. None if there is none."""
        return next((file.data for file in self.files(path)), None)

    def _real(self, path: str) -> str | None:
        return resolve(self.after, path, self.evidence.workspace_path)

    def _is_there(self, path: str) -> bool:
        return self.after.has(path, self.evidence.workspace_path)

    def _meant(self, path: str) -> Iterator[str]:
        """The path itself, then the names that differ from it only in how their letters are encoded, or match it."""
        yield path
        if any(sign in path for sign in "*?{"):
            yield from matching([*self.after, *self.after.folders], [path])
        wanted = comparable(path)
        yield from (name for name in (*self.after, *self.after.folders) if comparable(name) == wanted)


def is_cache_of(path: str, skills: Tree) -> bool:
    """Whether Python left it beside a Skill's scripts when they were run."""
    folder, found, _ = f"{path}/".partition("/__pycache__/")
    return bool(found) and folder in skills.folders


def require_kept(files: Tree) -> None:
    """Raise `SkilledError` if the content of any of the files was not kept."""
    for path, file in files.items():
        if file.kind == "listed":
            reason = file.data.decode(errors="replace")
            raise SkilledError(f"{display_name(path)} was not kept, so it cannot be checked: {reason}")


def matching(paths: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The paths that match any path glob: `**` spans folders, `{a,b}` is either, and dotfiles are not special."""
    globs = [_compiled(pattern) for pattern in patterns]
    return [path for path in paths if any(each.match(comparable(path)) for each in globs)]


def _compiled(pattern: str) -> "WcMatcher[str]":
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.CASE
    try:
        return glob.compile(comparable(pattern), flags=flags, limit=MOST_GLOB_CHOICES)
    except PatternLimitException:
        message = f"the braces in '{pattern:.200}' stand for more than {MOST_GLOB_CHOICES:,} names. Use * instead"
        raise SkilledError(message) from None
