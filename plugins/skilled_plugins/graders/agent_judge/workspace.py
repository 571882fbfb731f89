"""The judge's workspace: the agent's, with nothing in it that could configure the judge."""

import os
import re
from collections.abc import Callable

from skilled.contract.tree import File, Tree
from skilled.contract.workspace import Workspace
from skilled.plugin import Engine, GraderError
from skilled.plugin.conventions import installed_conventions

INERT = ".inert"
_GIT_SETTINGS = (".git/config", ".git/hooks")  # Both name commands, and agents run git as they start.


def judge_workspace(seen: Workspace, material: Tree, skills: Tree, engine: Engine) -> Workspace:
    """The files that a judge gets. What was not kept is left out, and the list of changed files says so."""
    kept = Tree({path: file for path, file in seen.with_attributes().items() if file.kind != "listed"})
    work = Tree({**_disarmed(kept, _renamer(engine), seen.evidence.workspace_path), **material})
    if clashes := sorted(skills.keys() & work.keys()):
        raise GraderError(f"the judge's Skill and the work both have {clashes[0]}; give that Skill a 'target'")
    replaced = [path for path in seen.evidence.prepared if path not in skills]
    evidence = seen.evidence.model_copy(update={"written": work, "deleted": replaced, "attributes": {}})
    return Workspace(evidence, Tree(), skills)


def _renamer(engine: Engine) -> Callable[[str], str]:
    """A name that already has the ending gets it once more, so that no two files come to share a name."""
    host_folder = engine.skill_folder("any").partition("/")[0]
    hidden = [host_folder] if host_folder.startswith(".") and host_folder != "." else []
    # One agent may read another's files, and a custom engine may be any of them.
    settings = [*installed_conventions().settings, *engine.conventions.settings, *_GIT_SETTINGS]
    names = "|".join(map(re.escape, [*settings, *hidden, *engine.own_paths()]))
    pattern = re.compile(rf"(?<![^/])(?:{names})(?:{re.escape(INERT)})*(?![^/])", re.IGNORECASE)
    return lambda path: pattern.sub(lambda found: found[0] + INERT, path)


def _disarmed(tree: Tree, rename: Callable[[str], str], root: str | None) -> Tree:
    def retargeted(file: File) -> File:
        if file.kind != "link":
            return file
        target = os.fsdecode(file.data)
        start = root if root and target.startswith(f"{root}/") else target if target.startswith("/") else ""
        return File(os.fsencode(start + rename(target.removeprefix(start))), "link", *file.attributes)

    return Tree({rename(path): retargeted(file) for path, file in tree.items()})
