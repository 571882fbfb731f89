"""Choosing the program that runs a script, so that it needs no run bit."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from skilled.contract.tree import File
from skilled.plugin import Command, Completed, GraderError, Sandbox

POWERSHELL = "pwsh"
BY_EXTENSION = {
    ".sh": ("bash", "sh"),
    ".bash": ("bash",),
    ".zsh": ("zsh",),
    ".py": ("python3", "python"),
    ".js": ("node",),
    ".mjs": ("node",),
    ".cjs": ("node",),
    ".rb": ("ruby",),
    ".pl": ("perl",),
    ".ps1": (POWERSHELL,),
}
_MAY_NOT_HAVE_STARTED = (126, 127)
"""Exit codes that could as well be the script's own verdict."""
_SHELLS = ("sh", "bash", "dash", "zsh")
_SYNTAX_CHECKS = {
    "python": ("-c", "import sys; compile(open(sys.argv[1], 'rb').read(), '', 'exec')"),
    "node": ("--check",),
    **dict.fromkeys(_SHELLS, ("-n",)),
    **dict.fromkeys(("ruby", "perl"), ("-c",)),
}
# The script is the last argument, and after `-Command` that would be run as code.
_POWERSHELL_CHECK = (
    'SCRIPT=$2 exec "$1" -NoProfile -Command '
    "'[void][scriptblock]::Create((Get-Content -Raw -LiteralPath $env:SCRIPT))'"
)
QUIET_POWERSHELL = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "NO_COLOR": "1"}
# `command -v` vouches for any path that exists, even one that cannot be run.
IS_INSTALLED = 'found=$(command -v "$1") && case $found in */*) [ -f "$found" ] && [ -x "$found" ]; esac'


def command_lines(name: str, data: bytes) -> list[list[str]]:
    """The ways to run a script, best first, each less the script's path."""
    if data.startswith(b"#!") and (words := os.fsdecode(data[2:].partition(b"\n")[0]).split()):
        return [words]
    programs = BY_EXTENSION.get(PurePosixPath(name).suffix.lower(), ())
    return [[program, *("-NoProfile", "-NonInteractive", "-File") * (program == POWERSHELL)] for program in programs]


def powershell_of(name: str, data: bytes) -> str | None:
    """The program that runs a script, if that is PowerShell."""
    return next((_program(argv) for argv in command_lines(name, data) if _family(argv) == POWERSHELL), None)


def is_code(path: str, file: File) -> bool:
    has_shebang = file.data.startswith((b"#!", codecs.BOM_UTF8 + b"#!"))
    return file.regular and (has_shebang or PurePosixPath(path).suffix.lower() in BY_EXTENSION)


def language(name: str, code: str) -> str | None:
    """`shell` for any shell, and otherwise the interpreter's name less its version."""
    ways = command_lines(name, code.encode(errors="replace"))
    family = _family(ways[0]) if ways else None
    return "shell" if family in _SHELLS else family


def run_script(sandbox: Sandbox, name: str, data: bytes, command: Command) -> tuple[list[str], Completed]:
    """Run a command that names only the script, with the first interpreter that is installed. Returns that too."""
    choices = command_lines(name, data)
    for argv in choices:
        done = sandbox.exec(replace(command, argv=[*argv, *command.argv]))
        is_installed = Command(["sh", "-c", IS_INSTALLED, "sh", _program(argv)])
        if done.exit_code not in _MAY_NOT_HAVE_STARTED or not sandbox.exec(is_installed).exit_code:
            return argv, done
    raise GraderError(f"{name} cannot start: {_program(choices[0])} is not installed in the sandbox")


def compiles(sandbox: Sandbox, argv: Sequence[str]) -> bool:
    """Whether a syntax error was someone else's, such as that of a program which the agent wrote."""
    *interpreter, script = argv
    if _family(interpreter) == POWERSHELL:
        checking = ["sh", "-c", _POWERSHELL_CHECK, "sh", _program(interpreter), script]
        return not sandbox.exec(Command(checking, QUIET_POWERSHELL)).exit_code
    check = _SYNTAX_CHECKS.get(_family(interpreter))
    return not check or not sandbox.exec(Command([*interpreter, *check, script])).exit_code


def _family(argv: list[str]) -> str:
    return PurePosixPath(_program(argv)).name.rstrip("0123456789.")


def _program(argv: list[str]) -> str:
    if PurePosixPath(argv[0]).name != "env":
        return argv[0]
    return next((word for word in argv[1:] if not word.startswith("-") and "=" not in word), argv[0])
