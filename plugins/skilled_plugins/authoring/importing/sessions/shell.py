"""What a shell command shows of the files that it read and wrote."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from skilled_plugins.authoring.importing.sessions.recording import SessionStep

MOST_CHARACTERS = 4000
_PRINT_FILES = {"cat", "head", "tail", "sed", "nl", "wc"}
_CHANGE_NOTHING = {
    *_PRINT_FILES,
    "cd",
    "ls",
    "pwd",
    "echo",
    "printf",
    "grep",
    "rg",
    "jq",
    "cut",
    "file",
    "stat",
    "tree",
}
_ALSO_HARMLESS = re.compile(r"git (status|log|diff|show|branch|ls-files)\b|find (?!.*-(exec|delete|ok|fprint))")
_NOT_A_FILE = re.compile(r"-|\d+$|.*[*?$`]")


def shell_steps(command: str, folder: str, output: str | None) -> Iterator[SessionStep]:
    """`output` is all that it printed, if it succeeded and that is known."""
    start, has_document, _ = command[:MOST_CHARACTERS].partition("<<")
    # What follows the line of a here-document is not made of commands.
    end = command.find("\n", len(start)) if has_document else len(start)
    try:
        commands = _commands(command[: end if 0 <= end <= MOST_CHARACTERS else MOST_CHARACTERS])
    except ValueError:
        commands = [["sh", command]]
    for words in commands:
        if words[0] == "cd" and len(words) == 2:
            folder = posixpath.join(folder, words[1])
        is_whole = len(commands) == 1 and words[0] == "cat" and len(words) == 2
        yield from _steps(words, folder, output if is_whole else None)
    if len(command) > len(start) or "$(" in command:
        yield SessionStep("ran", command)


def after_failure(steps: Iterable[SessionStep]) -> Iterator[SessionStep]:
    """The files that a failed command tried to read may never have existed."""
    return (step._replace(kind="named") if step.kind == "read" else step for step in steps)


def _commands(script: str) -> list[list[str]]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars="();|&\n<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    for word in lexer:
        if word.strip("();|&\n"):
            commands[-1].append(word)
        else:
            commands.append([])
    return [words for words in commands if words]


def _steps(words: Sequence[str], folder: str, content: str | None) -> Iterator[SessionStep]:
    program = posixpath.basename(words[0])
    edits = program == "sed" and any(word.startswith(("-i", "--in-place")) for word in words)
    arguments = [
        (before, word)
        for before, word in pairwise(words)
        if word.strip("<>&") and not _NOT_A_FILE.match(word) and before != "<<"
    ]
    for before, word in arguments[program == "sed" :]:
        path = posixpath.normpath(posixpath.join(folder, word))
        if before in (">", "&>") or program == "tee":
            yield SessionStep("created", path)
        elif before == ">>" or edits:
            yield SessionStep("edited", path)
        elif program in ("rm", "mv") and (program == "rm" or word != words[-1]):
            yield SessionStep("removed", path)
        else:
            yield SessionStep("read", path, content) if program in _PRINT_FILES else SessionStep("named", path)
    if "/" in words[0]:
        yield SessionStep("named", posixpath.normpath(posixpath.join(folder, words[0])))
    if program not in _CHANGE_NOTHING and not _ALSO_HARMLESS.match(" ".join(words)):
        yield SessionStep("ran", " ".join(words))
