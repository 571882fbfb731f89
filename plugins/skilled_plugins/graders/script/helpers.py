"""Which of the files in a script's folder the script may use. Other graders and case files often lie there too."""

import re
from pathlib import PurePosixPath

from skilled.contract.tree import File, Tree, parents
from skilled_plugins.graders.script.interpreter import is_code

_COMMENT_LINE = re.compile(r"^[ \t]*(?:#(?!!)|//).*", re.MULTILINE)
_WORDS = (re.compile(r"\w+"), re.compile(r"[\w-]+"), re.compile(r"[\w.-]+"))
_LISTS_FILES = re.compile(r"/\*|glob|listdir|iterdir|scandir|readdir|\bwalk\b|pytest|unittest|import_module")
_CASE_FILE = re.compile(rb"""(?m)(^|^\{|^\{.*,)\s?["']?input["']?:\s*(\{|\n\s+)\s*["']?(prompt|turns)\b""")
_CASE_LIST = re.compile(rb"(?m)^(cases|for_each):")
_SUITE_FILES = ("eval.yaml", "eval.yml", "evals.json")
_NEVER_READ = re.compile(
    r"(^|/)(SKILL\.md|README(\.\w+)?|\.DS_Store|\.git(ignore|attributes))$|(~|\.swp|\.pyc|\.orig|\.bak)$"
)


def code_reached(name: str, data: bytes, helpers: Tree) -> dict[str, str]:
    """The script and each helper that is code and that something reached names, by path and less comment lines."""
    unread: dict[str, list[str]] = {}
    for path, file in helpers.items():
        if is_code(path, file) and "node_modules/" not in path and path != name:
            unread.setdefault(_known_as(path), []).append(path)
    pending, code = [(name, data)], {}
    while pending:
        path, content = pending.pop()
        code[path] = _COMMENT_LINE.sub("", content.decode(errors="replace"))
        pending += [
            (each, helpers[each].data) for word in sorted(words_in(code[path])) for each in unread.pop(word, ())
        ]
    return code


def words_in(code: str) -> set[str]:
    return {word for pattern in _WORDS for word in pattern.findall(code)}


def _known_as(path: str) -> str:
    """What other code calls a file: a shell by its whole name, an import by less."""
    file = PurePosixPath(path)
    if file.suffix.endswith("sh"):
        return file.name
    return (file.stem in ("__init__", "index") and file.parent.name) or file.stem


def helpers_used(helpers: Tree, code: dict[str, str], in_the_skill: bool) -> Tree:
    """A script can work a name out, so a file counts unless it is plainly there for another reason."""
    text = "\n".join(code.values())
    words, lists_files = words_in(text), bool(_LISTS_FILES.search(text))
    folders = {*re.findall(r"""[/'"]([\w.-]+)(?=[/'"\s])""", text), *re.findall(r"(?:import|from) (\w+)", text)}
    in_the_suite = any(name in helpers for name in _SUITE_FILES)

    def is_used(path: str, file: File) -> bool:
        name = PurePosixPath(path).name
        if name == "SKILL.md" or path in code or name in words:
            return name != "SKILL.md"
        if in_the_skill or name in _SUITE_FILES or _NEVER_READ.search(path) or _is_case_file(name, file):
            return False
        if any(PurePosixPath(folder).name in folders for folder in parents(path)) or "node_modules/" in path:
            return True
        return (lists_files or not is_code(path, file)) and not (in_the_suite and "/" in path)

    return Tree({path: file for path, file in helpers.items() if is_used(path, file)})


def _is_case_file(name: str, file: File) -> bool:
    """A table of a script's own may be called `cases` too, but it has no prompts."""
    if not name.endswith((".yaml", ".yml")):
        return False
    return bool(
        _CASE_FILE.search(data := file.data) or (_CASE_LIST.search(data) and re.search(rb"\b(prompt|turns):", data))
    )
