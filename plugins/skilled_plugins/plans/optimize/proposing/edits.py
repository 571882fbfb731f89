"""The Skill as the proposer left it: in its workspace, or for a model without tools, in its reply."""

import json
import posixpath
import re

from skilled.contract.evidence import Evidence
from skilled.contract.tree import File, Tree, is_inside, resolve
from skilled.contract.workspace import Workspace
from skilled.plugin.frontmatter import FENCED
from skilled.plugin.skill_md import MAX_BYTES

SKILL = "skill"
MAX_REPLY_CHARACTERS, MOST_BLOCKS = 200_000, 20
_LITTER = re.compile(r"(^|/)(__pycache__|\.git|\.DS_Store|\.\w+_cache)(/|$)|(~|\.(orig|bak|swp))$")
_EDIT = re.compile(r"""(?s)\s*path=["']([^"'\n]+)["']\s*>\s*<old>(.*?)</old>\s*<new>(.*)</new>\s*""")
_DESCRIPTION = re.compile(r"""(?m)^["']?description["']?[ \t]*:.*(?:(?:\n[ \t\r]*)*\n[ \t]+\S.*)*""")


class Dropped(Exception):
    """A proposal that gets no trial. The proposer is shown the reason, so it must tell nothing of a held-out case."""


def edited_in_place(skill: Tree, inputs: Tree, evidence: Evidence) -> Tree:
    if evidence.workspace_not_kept:
        raise Dropped("it left more files than can be kept")
    inside = (each for each in Workspace(evidence, inputs, Tree()).after.items() if each[0].startswith(f"{SKILL}/"))
    found = {path.removeprefix(f"{SKILL}/"): file for path, file in inside if file.kind != "folder"}
    # A patch cannot make or remove an empty file.
    found = {path: file for path, file in found.items() if path in skill or (file.size and not _LITTER.search(path))}
    empty = {path: file for path, file in skill.items() if not file.size}
    return Tree(empty | {path: _like(skill.get(path), file) for path, file in sorted(found.items())})


def edited_by_reply(skill: Tree, reply: str) -> Tree:
    files, reply = Tree(skill), reply[:MAX_REPLY_CHARACTERS].replace("\r\n", "\n")
    for block in _blocks(reply, "<edit ", "</edit>"):
        if not (edit := _EDIT.fullmatch(block)):
            raise Dropped("an <edit> block lacks its path, its <old> or its <new>")
        name = posixpath.normpath(edit[1]).removeprefix(f"{SKILL}/")
        if not (is_inside(name) and (path := resolve(files, name))):
            raise Dropped("it edits a path outside the Skill")
        _write(files, path, _replaced(_text(files.get(path)), edit[2], edit[3]))
    for description in _blocks(reply, "<description>", "</description>")[-1:]:
        path = resolve(files, "SKILL.md") or ""
        _write(files, path, with_description(_text(files.get(path)), " ".join(description.split())))
    return files


def summary_of(reply: str) -> str:
    """The proposer's own words, without the blocks after them."""
    return re.split(r"<edit |<description>|```", reply[:MAX_REPLY_CHARACTERS], maxsplit=1)[0]


def with_description(text: str, description: str) -> str:
    """A SKILL.md with another description, and all else as it was. A JSON string is valid YAML."""
    end = found.end() if (found := FENCED.match(text.removeprefix("\ufeff"))) else 0
    line = f"description: {json.dumps(description, ensure_ascii=False)}"
    return _DESCRIPTION.sub(lambda _: line, text[:end], count=1) + text[end:]


def _blocks(reply: str, opening: str, closing: str) -> list[str]:
    return [part.partition(closing)[0] for part in reply.split(opening)[1:] if closing in part][:MOST_BLOCKS]


def _replaced(text: str, old: str, new: str) -> str:
    if not old.strip():
        return "".join([text, "\n" if text and not text.endswith("\n") else "", new.strip("\n"), "\n"])
    if text.count(old) != 1:  # Models often put the tags on lines of their own.
        old, new = old.strip("\n"), new.strip("\n")
    if text.count(old) != 1:
        raise Dropped("the old text of an <edit> block does not occur exactly once in its file")
    return text.replace(old, new)


def _text(file: File | None) -> str:
    return file.data.decode(errors="surrogateescape").replace("\r\n", "\n") if file else ""


def _write(files: Tree, path: str, text: str) -> None:
    files[path] = _like(files.get(path), File(text.encode(errors="surrogateescape")))


def _like(before: File | None, after: File) -> File:
    """The new content with the old file's mode and line ends, which tools change in passing."""
    if before and before.regular and after.regular and before.same_content(after):
        return before
    if not after.regular or after.size > MAX_BYTES:
        return before if before and before == after else after
    data = after.data
    if before and before.data.count(b"\r\n") == before.data.count(b"\n") > 0:
        data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return File(data, before.kind if before and before.regular else "file")
