"""The workspace as the agent left it, rebuilt from what it was given and what it changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from skilled.contract.evidence import Evidence
from skilled.contract.tree import LISTED, Tree, resolve
from skilled.errors import SkilledError


@dataclass(frozen=True)
class Workspace:
    evidence: Evidence
    inputs: Tree
    skills: Tree

    @cached_property
    def before(self) -> Tree:
        return Tree({**self.evidence.prepared, **self.skills, **self.inputs})

    @cached_property
    def after(self) -> Tree:
        deleted = set(self.evidence.deleted)
        kept = {path: file for path, file in self.before.items() if path not in deleted}
        return Tree({**kept, **self.evidence.written})

    def exists(self, path: str) -> bool:
        """Whether there is a file or folder at `path`, or, if it is a glob, at any that it matches."""
        return any(self.after.has(each) and not self._leads_out(each) for each in self._meant(path))

    def is_absent(self, path: str) -> bool:
        """A link that dangles or leads out of the workspace neither exists nor is absent."""
        return not any(each in self.after or self.after.has(each) for each in self._meant(path))

    def read(self, path: str) -> bytes | None:
        """A file's content, through links. None if there is no such file."""
        file = self.after.get(resolve(self.after, path) or "")
        if file and file.kind == "listed" and not self._leads_out(path):
            raise SkilledError(f"{path} was made by a set-up step and is too large to keep for checks")
        return file.data if file and file.regular else None

    def _meant(self, path: str) -> list[str]:
        """A glob passes over the installed Skill, whose files would otherwise count as the agent's work."""
        if not any(sign in path for sign in "*?{"):
            return [path]
        work = Tree({name: file for name, file in self.after.items() if self.skills.get(name) is not file})
        return [path, *matching([*work, *work.folders], [path])]

    def _leads_out(self, path: str) -> bool:
        return self.evidence.written.get(resolve(self.after, path) or "") == LISTED


def matching(paths: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The paths that match any glob. `**` spans folders, and dotfiles are not special."""
    if not patterns:
        return []
    from wcmatch import glob

    return glob.globfilter(paths, patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.CASE)
