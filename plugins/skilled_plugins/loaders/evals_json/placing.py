"""Putting a case's input files where its prompt says that they are."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilled.contract.tree import is_inside
from skilled_plugins.loaders.evals_json.draft import CaseDraft

WORKSPACE = "/workspace/"
"""Where a sandbox that isolates has the workspace."""
NEEDS_ISOLATION = f"the prompt's {WORKSPACE} is the workspace only in a sandbox that isolates"
SAME_PATH = "two of its input files would have the same path"
LONGEST_PATH = 400
_FOLDERS_BACKWARDS = re.compile(r"(?:/[A-Za-z0-9_.~@+:-]*)*")
_GOES_ON = re.compile(r"[A-Za-z0-9_-]|\.[A-Za-z0-9]")
_DESTINATION = re.compile(r"\b(to|into|as)\W{1,3}$")


class _Mention(NamedTuple):
    """The prompt has `said` where a file's path, as it is listed, starts with `listed`."""

    listed: str
    said: str


def places(names: Sequence[str], draft: CaseDraft, keeps_folders: bool = False) -> dict[str, str]:
    """The path in the workspace of each listed file. One that the prompt leaves out goes with those that it names.

    `keeps_folders` says that the paths are already those of the workspace, and not those of the tests' own files.
    """
    prompt = draft.prompt.replace("\\", "/")
    cut = 0 if keeps_folders else len(_unmentioned_folder(names, prompt))
    usual = {name: name[cut:] for name in names}
    if not keeps_folders and _are_named_bare(names, prompt):
        return {name: posixpath.basename(name) for name in names}
    settled = {name for name in names if "" in _folders_before(usual[name], prompt)}
    mentions = {name: found for name in names if name not in settled and (found := _mention(name, prompt))}
    shifts = [mention for name, mention in mentions.items() if _is_in_workspace(name, mention, usual[name], draft)]
    placed = dict(usual)
    for name in (name for name in names if name not in settled):
        own = [mentions[name]] if name in mentions else dict.fromkeys(shifts)
        if shift := next((each for each in own if each in shifts and name.startswith(each.listed)), None):
            placed[name] = posixpath.normpath(shift.said.removeprefix(WORKSPACE) + name.removeprefix(shift.listed))
    if len(set(placed.values())) < len(placed):
        draft.obstacles.append(SAME_PATH)
        return usual
    return placed


def _is_in_workspace(name: str, mention: _Mention, usual: str, draft: CaseDraft) -> bool:
    path = mention.said + name.removeprefix(mention.listed)
    if path.startswith(WORKSPACE):
        draft.losses.append(NEEDS_ISOLATION)
    if is_inside(path.removeprefix(WORKSPACE)) and not path.startswith("~"):
        return True
    draft.losses.append(f"the prompt says {path}, which is outside the workspace. The file is at {usual}")
    return False


def _mention(name: str, prompt: str) -> _Mention | None:
    """By the longest end of its path that the prompt has, or else by two or more of its folders."""
    parts = name.split("/")
    for end in range(len(parts), 1, -1) if parts[1:] else [1]:
        is_file = end == len(parts)
        for start in range(end if is_file else end - 1):
            is_bare = start == end - 1
            for said in _folders_before("/".join(parts[start:end]), prompt, is_bare):
                if said or not is_bare:
                    return _Mention("".join(f"{part}/" for part in parts[:start]), said)
    return None


def _folders_before(path: str, prompt: str, is_bare: bool = False) -> Iterator[str]:
    """What leads up to each whole mention of a path. A bare name in a folder after "to" is a file to be written."""
    for found in re.finditer(re.escape(path), prompt):
        before = prompt[max(found.start() - LONGEST_PATH, 0) : found.start()]
        folders = match[0][::-1] if (match := _FOLDERS_BACKWARDS.match(before[::-1])) else ""
        is_whole = not _GOES_ON.match(prompt, found.end()) and not re.fullmatch(r"[A-Za-z0-9_.-]", before[-1:])
        is_output = is_bare and _DESTINATION.search(before.removesuffix(folders))
        if is_whole and not is_output and "://" not in folders:
            yield folders.rpartition(":")[2].removeprefix("@").removeprefix("./")


def _are_named_bare(names: Sequence[str], prompt: str) -> bool:
    """Whether the prompt names each file, and never with a folder."""
    bare = {posixpath.basename(name) for name in names}
    return len(bare) == len(names) and all(set(_folders_before(name, prompt)) == {""} for name in bare)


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
