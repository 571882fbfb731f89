"""The judge's workspace: the agent's, with nothing in it that could configure the judge."""

import os
import re
from collections.abc import Callable

from skilled.contract.tree import File, Tree
from skilled.contract.workspace import Workspace
from skilled.plugin.engine import Engine
from skilled.plugin.grader import GraderError

INERT = ".inert"
_SETTINGS = (
    *("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md", ".cursorrules"),
    *(".claude", ".agents", ".codex", ".opencode", ".gemini", ".cursor"),
    *(".mcp.json", "opencode.json", "opencode.jsonc"),
    *(".git/config", ".git/hooks"),  # Both name commands, and agents run git as they start.
)


def judge_workspace(seen: Workspace, material: Tree, skills: Tree, engine: Engine) -> Workspace:
    rename = _renamer(engine)
    inputs = Tree({**_disarmed(seen.inputs, rename), **material})
    written = _disarmed(seen.evidence.written, rename)
    deleted = [name for path in seen.evidence.deleted for name in {path, rename(path)} - skills.keys()]
    if clashes := sorted(skills.keys() & {*inputs, *written}):
        raise GraderError(f"the judge's Skill and the work both have {clashes[0]}; give that Skill a 'target'")
    return Workspace(seen.evidence.model_copy(update={"written": written, "deleted": deleted}), inputs, skills)


def _renamer(engine: Engine) -> Callable[[str], str]:
    """A name that already has the ending gets it once more, so that no two files come to share a name."""
    host_folder = engine.skill_folder("any").partition("/")[0]
    hidden = [host_folder] if host_folder.startswith(".") and host_folder != "." else []
    names = "|".join(map(re.escape, [*_SETTINGS, *hidden, *engine.own_paths()]))
    pattern = re.compile(rf"(?<![^/])(?:{names})(?:{re.escape(INERT)})*(?![^/])", re.IGNORECASE)
    return lambda path: pattern.sub(lambda found: found[0] + INERT, path)


def _disarmed(tree: Tree, rename: Callable[[str], str]) -> Tree:
    def retargeted(file: File) -> File:
        return File(os.fsencode(rename(os.fsdecode(file.data))), "link") if file.kind == "link" else file

    return Tree({rename(path): retargeted(file) for path, file in tree.items()})
