"""The installed Skills, written out for a model that cannot open their files."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping

from skilled.contract.evidence import FaultError
from skilled.contract.fingerprints import first_few
from skilled.contract.tree import File, Tree, parents, resolve
from skilled.plugin import Sandbox
from skilled.plugin.files import MIB
from skilled.plugin.frontmatter import split_frontmatter
from skilled_plugins.previews.plain import decoded
from skilled_plugins.skills.scripts import is_script

MAX_BYTES = MIB
_HEADING = "Follow these instructions where they apply. You have no tools."
_PATH = re.compile(r"[\w./@+-]+", re.ASCII)  # Chinese text puts no space around a file's name.


def skill_prompt(sandbox: Sandbox, folders: Mapping[str, str]) -> tuple[str, list[str]]:
    """Each SKILL.md with the text files that it leads to, and warnings of the files that it names in vain."""
    if not folders:
        return "", []
    workspace, blocks, warnings, size = Tree(dict(sandbox.get(sandbox.workspace))), [_HEADING], [], 0
    for name, folder in sorted(folders.items()):
        left_out = []
        for path, file, text in _reached(workspace, folder):
            if text is None:
                left_out.append(path)
            elif (size := size + file.size) > MAX_BYTES:
                limit = f"the limit of {MAX_BYTES // MIB} MiB for the chat engine"
                raise FaultError("setup", f"with {path}, the text of the Skill '{name}' is over {limit}")
            else:
                blocks.append(
                    f"<file path={json.dumps(f'{name}/{path}', ensure_ascii=False)}>\n{text.strip()}\n</file>"
                )
        if left_out:
            warnings.append(f"the model has no tools, so it could not use these files of {name}: {first_few(left_out)}")
    return "\n\n".join(blocks), warnings


def _reached(workspace: Tree, folder: str) -> Iterator[tuple[str, File, str | None]]:
    """SKILL.md, then each file that an earlier one names, by its path from there. Only some have a text to send."""
    files = {
        posixpath.relpath(f"/{path}", f"/{folder}"): file
        for path in sorted(workspace)
        if (file := workspace.get(resolve(workspace, path) or "")) and file.regular
    }
    found = [path for path in files if path.lower() == "skill.md"]
    for path in found:
        file = files.pop(path)
        is_text = not (is_script(path, file) or path.lower().endswith(".pdf"))
        text = decoded(file.open().read(MAX_BYTES)) if is_text else None
        yield path, file, text
        if text:
            body = split_frontmatter(text)[1].replace("%20", " ").replace("\\", "/")
            known, words = set(found), {word.rstrip(".") for word in _PATH.findall(body)}
            names = {ending for word in words for ending in _endings(word, posixpath.dirname(path))}
            found += [other for other in files if other not in known and _is_named(other, names, body)]


def _endings(word: str, start: str) -> Iterator[str]:
    """What a word could be the path of: it may start at its own file, or with a variable for the Skill's folder."""
    folder = "/" if word.endswith("/") else ""
    yield posixpath.normpath(posixpath.join(start, word)) + folder
    yield from (word.split("/", skipped)[-1] for skipped in range(min(word.count("/"), 8) + 1))


def _is_named(path: str, names: set[str], text: str) -> bool:
    """A Skill's own file may also be named without its folder, or by its folder alone."""
    spellings = [path]
    if not path.startswith("../"):
        name = posixpath.basename(path)
        spellings += [*[name] * ("." in name), *(f"{folder}/" for folder in parents(path))]
    return any(each in (names if _PATH.fullmatch(each) else text) for each in spellings)
