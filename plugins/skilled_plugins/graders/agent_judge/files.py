"""The workspace's files as a judge may be sent them, and which of them a text names."""

import json
import posixpath
import re

from skilled.contract.text_checks import comparable
from skilled.contract.tree import File, resolve
from skilled.contract.workspace import Workspace
from skilled_plugins.graders.agent_judge.material import bulk_folder


class NotSent(Exception):
    """Why a file cannot go to the judge."""


def require_content(file: File) -> None:
    if not file.regular:
        raise NotSent("it was not kept" if file.kind == "listed" else "it is a link that leads to no file")


def workspace_files(seen: Workspace) -> dict[str, File]:
    """By path. A link stands for the file that it leads to."""
    after, root = seen.after, seen.evidence.workspace_path
    paths = (path for path in sorted(after) if not bulk_folder(f"{path}/x" if after[path].kind == "folder" else path))
    found = {path: after.get(resolve(after, path, root) or "", after[path]) for path in paths}
    return {path: file for path, file in found.items() if file.kind != "folder"}


def named_in(text: str, files: dict[str, File], seen: Workspace) -> set[str]:
    """The files whose path a text has. For one that the agent wrote, its name alone is enough."""
    text = comparable(text)

    def has(name: str) -> bool:
        looks_like_a_path = "." in name or "/" in name
        return (
            looks_like_a_path
            and name in text
            and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text, re.A))
        )

    return {
        path for path in files if has(comparable(posixpath.basename(path) if path in seen.evidence.written else path))
    }


def quoted_path(path: str) -> str:
    return json.dumps(path, ensure_ascii=not path.isprintable())
