"""Telling an author's own top-level notes from a mistyped key."""

from collections.abc import Mapping

from skilled.errors import Problem
from skilled.plugin.block import Block, keys_of
from skilled.plugin.documents import Document
from skilled.suite.context import Context
from skilled.suite.schema import CaseFile, Cases, Constraints, Defaults, EvalFile, Expect
from skilled.suite.turns import Input

NEAR = 0.75
_PARTS: Mapping[type[Block], Mapping[str, type[Block]]] = {
    CaseFile: {"expect": Expect, "input": Input, "constraints": Constraints, "context": Context},
    EvalFile: {"cases": Cases, "cases.defaults": Defaults, "cases.defaults.expect": Expect},
}


def set_notes_aside(document: Document, model: type[Block]) -> tuple[list[Problem], list[Problem]]:
    """Take the unknown top-level keys out of a document. Returns the errors and the warnings."""
    errors, warnings = [], []
    for key in [key for key in document.data if key not in keys_of(model)]:
        del document.data[key]
        if hint := _meant(key, model):
            errors.append(document.problem([key], f"unknown key. {hint}"))
        else:
            warnings.append(document.problem([key], "unknown key, taken as a note"))
    return errors, warnings


def _meant(key: str, model: type[Block]) -> str | None:
    import difflib

    word, real = key.lower(), sorted(keys_of(model))
    if near := difflib.get_close_matches(word, real, 1, NEAR) or [
        name for name in real if sorted(name) == sorted(word)
    ]:
        return f"Did you mean '{near[0]}'?"
    homes = [name for name, part in _PARTS[model].items() if word in keys_of(part)]
    return f"It belongs under '{homes[0]}'." if homes else None
