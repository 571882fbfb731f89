"""Which of a Skill's files it uses: those that SKILL.md names, those that they name, and so on."""

import posixpath
import re

from skilled.contract.tree import File, Tree, parents, resolve
from skilled.plugin.files import MIB

TEST_FOLDER = re.compile(
    r"(.*[-_.])?(evals?|evaluations?|tests?|benchmarks?|promptfoo|workspace|results|logs)|iteration-\d+", re.IGNORECASE
)
SAMPLE_FOLDERS = ("references", "assets", "templates", "examples")
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh")
_PATH = re.compile(r"[\w.-]+(?:/[\w.-]+)*/?")


def text_of(file: File) -> str:
    return file.data[: 4 * MIB].decode(errors="replace") if file.regular else ""


def used_by_skill(files: Tree) -> set[str]:
    """It errs towards use, since a Skill that lacks a file would be blamed for it."""
    named_as: dict[str, set[str]] = {}
    for path in files:
        for name in _names(path):
            named_as.setdefault(name, set()).add(path)
    used, waiting = {"SKILL.md"}, ["SKILL.md"]
    while waiting:
        path = waiting.pop()
        found = files.keys() & {resolve(files, path)}
        for word in _words(path, files[path]):
            # Of several files with one name, a word that is the whole path of one means only that one.
            exact = files.keys() & {word, posixpath.normpath(posixpath.join(posixpath.dirname(path), word))}
            parts = word.split("/")
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            found |= exact or next((named_as[ending] for ending in endings if ending in named_as), set())
        waiting += found - used
        used |= found
    return used


def _names(path: str) -> set[str]:
    """The ways to name a file: by the end of its path, as a module, or by a folder that is not for tests."""
    parts, (module, ending) = path.split("/"), posixpath.splitext(path)
    names = {"/".join(parts[start:]) for start in range(len(parts))}
    if ending in _CODE:
        names |= {module, module.replace("/", "."), f"import {posixpath.basename(module)}"} - {parts[0]}
    if parts[-1] == "SKILL.md" or any(map(TEST_FOLDER.fullmatch, parts[:-1])):
        names.remove(parts[-1])  # A Skill that speaks of such a file in general does not mean this one.
    for folder in parents(path):
        is_for_tests = TEST_FOLDER.fullmatch(posixpath.basename(folder))
        names |= {folder, f"{folder}/"} if "/" in folder else set() if is_for_tests else {f"{folder}/"}
        if is_for_tests:
            break
    return names


def _words(path: str, file: File) -> set[str]:
    text = text_of(file)
    words = {word.rstrip(".") for word in _PATH.findall(text) if len(word) < 1024}
    words |= {f"{folder}/" for folder in words.intersection(SAMPLE_FOLDERS)}
    if path.endswith(_CODE):
        words |= {f"{folder}/" for folder in re.findall(r"""["']([\w-]+)["']""", text)}
        imports = re.findall(r"^.*\b(?:import|require|source)\b.*$", text, re.MULTILINE)
        words |= {f"import {name}" for line in imports for name in re.findall(r"[\w-]+", line)}
    return words
