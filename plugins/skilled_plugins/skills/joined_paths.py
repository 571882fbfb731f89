"""The paths that a script joins from its own place, such as `Path(__file__).parents[2] / "lib"`."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator

MOST_LEVELS = 20
_PARTS = re.compile(r"""__dirname(?:, *["'][\w./@+-]{1,250}["']){2,20}""")
_QUOTED = re.compile(r"""["']([^"']+)["']""")
_JOINING = ("str", "fspath", "abspath", "realpath", "normpath", "Path", "join")


def in_javascript(text: str) -> Iterator[str]:
    """From the script's folder."""
    return ("/".join(_QUOTED.findall(call)) for call in _PARTS.findall(text))


def in_python(text: str) -> list[str]:
    """From the script's folder. Nothing is run: only literal parts and plain variables are followed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (reader := _Reader()).visit(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return reader.paths


class _Reader(ast.NodeVisitor):
    """Collects the longest expressions that are paths."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self._variables = {"__file__": "script"}

    def visit(self, node: ast.AST) -> None:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                self._variables |= {name: path} if (path := self._path(value)) else {}
        if path := self._path(node):
            self.paths.append(posixpath.normpath(path))
        else:
            self.generic_visit(node)

    def _path(self, node: ast.AST) -> str | None:
        match node:
            case ast.Name(name):
                return self._variables.get(name)
            case ast.Attribute(start, "parent") | ast.Call(
                ast.Attribute(attr="dirname") | ast.Name("dirname"), [start]
            ):
                return self._joined(start, ast.Constant(".."))
            case ast.Subscript(ast.Attribute(start, "parents"), ast.Constant(int(level))) if level < MOST_LEVELS:
                return self._joined(start, *[ast.Constant("..")] * (level + 1))
            case ast.BinOp(start, ast.Div(), part):
                return self._joined(start, part)
            case ast.Call(ast.Attribute(start, "joinpath" | "resolve" | "absolute"), parts):
                return self._joined(start, *parts)
            case ast.Call(ast.Attribute(attr=name) | ast.Name(name), [start, *parts]):
                return self._joined(start, *parts) if name in _JOINING else None
        return None

    def _joined(self, start: ast.expr, *parts: ast.expr) -> str | None:
        names = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
        path = self._path(start) if len(names) == len(parts) else None
        return posixpath.join(path, *names)[:1000] if path and "\0" not in "".join(names) else None
