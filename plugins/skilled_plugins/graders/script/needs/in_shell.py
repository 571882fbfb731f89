"""The programs that shell code needs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from skilled_plugins.graders.script.needs.need import Need
from skilled_plugins.graders.script.needs.shell_syntax import ShellCommand, ShellScript

_NAME = re.compile(r"[A-Za-z_][\w.+-]*|\[\[|/(usr|opt|bin|sbin)/[\w./+-]+")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_WRAPPERS = {"command", "env", "exec", "nice", "nohup", "stdbuf", "sudo", "timeout", "xargs"}
_NOT_COMMANDS = {"for", "select", "case", "function", "coproc"}
_GIVES_UP = {"exit", "return", "false", "echo", "printf", "cat", "continue", "break"}
_ONLY_ASKS = (["--version"], ["-V"], ["-v"], ["--help"], ["version"])


def commands_run(script: ShellScript) -> Iterator[tuple[Need, ShellCommand]]:
    """Each program that the script cannot do without, with the command from its name on."""
    commands = [command for command in script.commands if command.words]
    values = _constants(script)
    called = _surely_called(commands, script.functions)
    looked_up = {name for command in commands for name in _looked_up(command)}
    hidden = {command.words[0] for command in commands if command.hides_errors} & script.functions
    for command in commands:
        if _has_fallback(command, script.functions):
            continue
        is_reached = not command.in_branch and command.function in called
        for words in _unwrapped(_filled(command.words, values)):
            if not _NAME.fullmatch(name := words[0]) or name in script.functions | _NOT_COMMANDS:
                continue
            # A script that looks for a program first, and then uses it outside any branch, gives up without it.
            is_required = name in looked_up and not command.is_conditional and not _looked_up(command)
            if is_required or name not in looked_up:
                is_silent = is_required or command.hides_errors or command.function in hidden
                yield Need("program", name, is_reached, is_silent), replace(command, words=words)


def programs_in_line(line: str) -> Iterator[Need]:
    """For a command line that code in another language may hand to a shell."""
    return (Need("program", need.name, is_reached=False) for need, _ in commands_run(ShellScript(line)))


def sources_the_workspace(script: ShellScript, helpers: Mapping[str, object]) -> bool:
    """Whether it reads shell code that is not its own, and that may define any command."""
    own = {PurePosixPath(path).name for path in helpers}
    sourced = (each.words[1] for each in script.commands if each.words[1:] and each.words[0] in (".", "source"))
    return any(PurePosixPath(path).name not in own for path in sourced)


def _constants(script: ShellScript) -> dict[str, str]:
    """The variables that are set once, as in `JQ=jq` or `JQ=${JQ:-jq}`."""
    pairs = [each.partition("=")[::2] for command in script.commands for each in command.assignments]
    names = [name for name, _ in pairs]
    return {name: re.sub(r"^\$\{\w+:-(.*)\}$", r"\1", value) for name, value in pairs if names.count(name) == 1}


def _filled(words: list[str], values: Mapping[str, str]) -> list[str]:
    variable = _VARIABLE.fullmatch(words[0])
    return [*(values.get(variable[1], "").split() or words[:1]), *words[1:]] if variable else words


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    """The command, and the one that it runs if it is such as `timeout 5 jq`."""
    while words:
        yield words
        if words[0] not in _WRAPPERS or words[1:2] in (["-v"], ["-V"]):
            return
        words = words[1:]
        while words and re.match(r"[-\d{]|\w+=", words[0]):
            words = words[2:] if words[0] in ("-u", "-s", "-C", "-I") else words[1:]


def _surely_called(commands: list[ShellCommand], functions: set[str]) -> set[str | None]:
    """The functions that are called outside any branch. None stands for the script itself."""
    called: set[str | None] = {None}
    while (
        more := {each.words[0] for each in commands if each.function in called and not each.in_branch}
        & functions - called
    ):
        called |= more
    return called


def _looked_up(command: ShellCommand) -> list[str]:
    """The programs of which a command only asks whether they are there."""
    name, *rest = command.words
    if name in ("which", "type", "hash") or (name == "command" and rest[:1] in (["-v"], ["-V"])):
        return [word for word in rest if _NAME.fullmatch(word)]
    return [name] if rest in _ONLY_ASKS and command.hides_errors and _NAME.fullmatch(name) else []


def _has_fallback(command: ShellCommand, functions: set[str]) -> bool:
    """As in `gsed ... || sed ...` and `prettier ... || true`, but not `jq ... || exit 1`."""
    if not (command.otherwise and command.otherwise.words):
        return False
    instead = command.otherwise.words[0]
    return not command.is_captured if instead in ("true", ":") else instead not in _GIVES_UP | functions
