"""All that a script and the helpers which it names need."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath

from skilled_plugins.graders.script.interpreter import language
from skilled_plugins.graders.script.needs.in_node import node_needs
from skilled_plugins.graders.script.needs.in_python import first_path_change, python_needs
from skilled_plugins.graders.script.needs.in_shell import commands_run, sources_the_workspace
from skilled_plugins.graders.script.needs.need import Need
from skilled_plugins.graders.script.needs.shell_syntax import ShellCommand, ShellScript

_INSTALLS = re.compile(
    r"/activate\b|\b(pip3?|pipx|uv|poetry|npm|yarn|pnpm|cargo|go|gem|make|setup\.py)\b[\s'\",-]+(install|link|sync)\b"
)
_MESSAGE = re.compile(r"\b(echo|printf|print|exit|raise|error|log|die|fail)\b.*")
_SEARCH_PATHS = {"program": r"""(?<![\w-])PATH['"\]]*\s*(\+?=|:)""", "python": "PYTHONPATH", "node": "NODE_PATH"}


def needs_of(name: str, code: Mapping[str, str]) -> list[Need]:
    """`code` has the script, under `name`, and its helpers."""
    everything = "\n".join(code.values())
    installs = bool(_INSTALLS.search(_MESSAGE.sub("", everything)))
    redirected = {kind for kind, sign in _SEARCH_PATHS.items() if installs or re.search(sign, everything)}
    shells = {path: ShellScript(text) for path, text in code.items() if language(path, text) == "shell"}
    functions = {function for script in shells.values() for function in script.functions}
    if any(sources_the_workspace(script, code) for script in shells.values()):
        redirected.add("program")
    changes_path = {path for path, text in code.items() if first_path_change(text)}

    def in_context(need: Need, path: str) -> Need:
        if need.kind in redirected:  # Only the script's own complaint can show that its search failed.
            is_reached = need.is_reached and need.kind != "program"
            need = replace(need, is_reached=is_reached, is_silent=False, from_workspace=True)
        # The script may also copy the agent's module to where it is found.
        if need.kind == "python" and (changes_path - {path} or re.search(rf"\b{need.name}\.py\b", everything)):
            need = replace(need, from_workspace=True)
        return replace(need, is_reached=need.is_reached and path == name, may_be_installed=installs)

    needs = (
        in_context(need, path)
        for path, text in code.items()
        for need in (_in_shell(shells[path], code) if path in shells else _in_code(language(path, text), text))
        if need.kind != "program" or need.name not in functions
    )
    return list(dict.fromkeys(needs))


def _in_code(kind: str | None, text: str) -> Iterator[Need]:
    return python_needs(text) if kind == "python" else node_needs(text) if kind == "node" else iter(())


def _in_shell(script: ShellScript, code: Mapping[str, str]) -> Iterator[Need]:
    for program, command in commands_run(script):
        yield program
        for need in _run_by(command, code):
            is_reached = need.is_reached and program.is_reached
            yield replace(need, is_reached=is_reached, is_silent=need.is_silent or program.is_silent)


def _run_by(command: ShellCommand, code: Mapping[str, str]) -> Iterator[Need]:
    """What `python3` or `node` needs for the module, the helper or the inline code that a command gives it."""
    interpreter, *words = command.words
    kind = language("", f"#!{interpreter}")
    after = dict(pairwise(words))
    helpers = [
        text for path, text in code.items() if words and PurePosixPath(words[0]).name == PurePosixPath(path).name
    ]
    if kind == "python" and words[:1] == ["-m"] and words[1:]:
        text, is_inline = f"import {words[1]}", True
    else:
        inline = after.get("-c" if kind == "python" else "-e") or command.here_document
        text, is_inline = (helpers[0], False) if helpers else (inline, True)
    for need in _in_code(kind, text):
        # Inline code looks for modules in the current folder, which is the workspace.
        from_workspace = need.from_workspace or (is_inline and need.kind != "program")
        yield replace(need, interpreter=interpreter, from_workspace=from_workspace)
