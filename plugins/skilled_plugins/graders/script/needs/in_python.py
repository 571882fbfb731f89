"""The modules and programs that Python code needs."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace

from skilled_plugins.graders.script.needs.in_shell import programs_in_line
from skilled_plugins.graders.script.needs.need import Need

_CHANGES_PATH = re.compile(r"^.*\b(?:sys\.path\b(?:\.(?:insert|append|extend)|.*=)|addsitedir\().*", re.MULTILINE)
_CATCHES = re.compile(r"ImportError|ModuleNotFoundError|Exception")
_RUNNERS = (
    "os.system",
    "os.popen",
    *(f"subprocess.{name}" for name in ("run", "call", "check_call", "check_output", "Popen")),
)
_ENDS = re.compile(r"\b(raise|exit|_exit|fail|die)\b")
_FILE_NAME = "a grading script"
warnings.filterwarnings("ignore", module=_FILE_NAME)  # Such as of a bad escape, which is for its own Python to say.


def first_path_change(code: str) -> int | None:
    """The line from which imports may be found in the workspace. A path made from `__file__` is the script's own."""
    own = {"__file__", "EVAL_SKILL_DIR"}
    for name, value in re.findall(r"(?m)^\s*(\w+)\s*=(.*)", code):
        own |= {name} if own.intersection(re.findall(r"\w+", value)) else set()
    for change in _CHANGES_PATH.finditer(code):
        if not own.intersection(re.findall(r"\w+", change[0])) or re.search(r"""cwd|['"]\.?['"]""", change[0]):
            return code.count("\n", 0, change.start()) + 1
    return None


def python_needs(code: str) -> Iterator[Need]:
    changed_at = first_path_change(code)
    try:
        module = ast.parse(code, _FILE_NAME)
    except (SyntaxError, ValueError, RecursionError):  # The sandbox's Python may be newer than ours.
        for name in re.findall(r"(?m)^(?:import|from) (\w+)", code):
            yield Need("python", name, from_workspace=changed_at is not None, statement=f"import {name}")
        return
    runners = _runners(module)
    for node, need in _statements(module.body, Need("python", "")):
        is_later = changed_at is not None and (node.lineno >= changed_at or not need.is_reached)
        for name, statement in _imports(node):
            yield replace(need, name=name, statement=statement, from_workspace=is_later)
        for command in _commands(node, runners) if isinstance(node, ast.Expr | ast.Assign | ast.Assert) else ():
            yield from (replace(each, is_reached=need.is_reached) for each in _programs(command))
    yield from (need for command in _commands(module, runners) for need in _programs(command))


def _statements(body: list[ast.stmt], need: Need) -> Iterator[tuple[ast.stmt, Need]]:
    """Each statement, with what holds for a need in its place. An import that has a fallback is passed over."""
    for node in body:
        yield node, need
        if isinstance(node, ast.Try):
            handlers = [each for each in node.handlers if not each.type or _CATCHES.search(ast.unparse(each.type))]
            if all(_ENDS.search(ast.unparse(each.body[-1])) for each in handlers):
                yield from _statements(node.body, replace(need, is_silent=need.is_silent or bool(handlers)))
            elif not any(each.type and "Exception" not in ast.unparse(each.type) for each in handlers):
                yield from _statements(node.body, need)  # It may report the error as a failed assertion.
            rest = [*(each for handler in node.handlers for each in handler.body), *node.orelse, *node.finalbody]
        else:
            rest = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.stmt)]
        yield from _statements(rest, replace(need, is_reached=False))


def _imports(node: ast.stmt) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Import):
        yield from ((each.name.partition(".")[0], f"import {each.name}") for each in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module.partition(".")[0], ast.unparse(node)


def _runners(module: ast.Module) -> set[str]:
    """The names by which the code runs a command: the library's, and its own functions that hand one straight on."""
    names = {*_RUNNERS}
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and node.module == "subprocess":
            names.update(each.asname or each.name for each in node.names)
        elif isinstance(node, ast.FunctionDef) and node.args.args:
            given = (ast.unparse(command) for command in _commands(node, names))
            names.update([node.name] * (node.args.args[0].arg in given))
    return names


def _commands(node: ast.AST, runners: set[str]) -> Iterator[ast.expr]:
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call) and each.args)
    return (call.args[0] for call in calls if ast.unparse(call.func) in runners)


def _programs(command: ast.expr) -> Iterator[Need]:
    """A command is a list of words, a text, or a text with values filled in."""
    parts = getattr(command, "elts", None) or getattr(command, "values", None) or [command]
    if isinstance(parts[0], ast.Constant) and isinstance(parts[0].value, str):
        yield from programs_in_line(parts[0].value)
