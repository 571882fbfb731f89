"""Finding out what the agent did to its workspace."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skilled.contract.file import FOLDER, Attributes, File
from skilled.contract.tree import Tree, parents
from skilled.contract.workspace import is_cache_of
from skilled.plugin.sandbox import Sandbox
from skilled.plugin.spool import Spool
from skilled.run.staging import StartingWorkspace, list_workspace


@dataclass
class Changes:
    """What the agent changed in its workspace, as in the fields of `Evidence` with these names."""

    written: Tree = field(default_factory=Tree)
    originals: Tree = field(default_factory=Tree)
    deleted: list[str] = field(default_factory=list)
    attributes: dict[str, Attributes] = field(default_factory=dict)


def find_changes(sandbox: Sandbox, start: StartingWorkspace, engine_paths: Sequence[str]) -> Changes:
    """The engine's own files and the Skills' untouched ones are left out, with the folders that only they need."""
    changes, spool = Changes(), Spool()
    given = Tree({**start.prepared, **start.inputs}) if start.prepared else start.inputs
    folders, untouched = Tree(), set[str]()
    below_engine_paths = tuple(f"{path}/" for path in engine_paths)
    for path, found in list_workspace(sandbox):
        if f"{path}/".startswith(below_engine_paths) or (path not in given and is_cache_of(path, start.skills)):
            untouched.add(path)
            continue
        first = found.hard_link and _first_name(found.hard_link, changes.written, given, start.skills)
        file = first.with_attributes(found.attributes) if first else found
        if file.kind == "folder":
            folders[path] = file
        elif given.get(path) == file:
            changes.attributes[path] = file.attributes
        elif path in start.skills and path not in given and start.skills[path].same_content(file):
            untouched.add(path)
        else:
            changes.written[path] = file if first else spool.keep(file)
            if (original := given.get(path) or start.skills.get(path)) and original.regular:
                changes.originals[path] = original
    ours = start.skills.folders.union(*map(parents, engine_paths)) - given.folders - given.keys()
    _add_folders(changes, folders, given, ours)
    still_there = untouched.union(
        path for path in changes.attributes if path not in folders or given.get(path) == FOLDER
    )
    changes.deleted = sorted((given.keys() | start.skills.keys()) - still_there - changes.written.keys())
    return changes


def _first_name(path: str, *trees: Tree) -> File | None:
    """An archive holds the content of a file with several names only once."""
    return next((tree[path] for tree in trees if path in tree), None)


def _add_folders(changes: Changes, folders: Tree, given: Tree, ours: frozenset[str]) -> None:
    filled = {path.rpartition("/")[0] for paths in (changes.written, changes.attributes) for path in paths}
    for path in sorted(folders, reverse=True):  # A folder comes after all that is in it.
        if path in filled or given.get(path) == FOLDER:
            changes.attributes[path] = folders[path].attributes
        elif path not in ours:
            changes.written[path] = folders[path]
        else:
            continue
        filled.add(path.rpartition("/")[0])
