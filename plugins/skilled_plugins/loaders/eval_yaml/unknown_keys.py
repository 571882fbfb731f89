"""Telling an author's own top-level notes from a mistyped key."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from skilled import entry_points
from skilled.errors import Problem, SkilledError
from skilled.plugin import Block, Expect, Grader, registry
from skilled.plugin.block import keys_of
from skilled.plugin.documents import Document
from skilled_plugins.loaders.eval_yaml.context import Context
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, CasesBlock, Constraints, Defaults, EvalFile, Input

NEAR = 0.75
_HOMES: Mapping[type[Block], Mapping[str, frozenset[str]]] = {
    CaseFile: {
        "under 'expect'": keys_of(Expect),
        "under 'input'": keys_of(Input),
        "under 'constraints'": keys_of(Constraints),
        "under 'context'": keys_of(Context),
        "in one of 'input.turns'": frozenset(("post_condition", "capture")),
        "in eval.yaml": frozenset(("skills", "engine", "environment")),
    },
    EvalFile: {
        "under 'cases'": keys_of(CasesBlock),
        "under 'cases.defaults'": keys_of(Defaults),
        "under 'cases.defaults.expect'": keys_of(Expect),
        "under 'environment'": frozenset(("env", "pass_env", "setup_steps", "network_policy", "allowed_egress")),
        "under 'engine'": frozenset(("model",)),
    },
}


def remove_unknown_keys(document: Document, model: type[Block]) -> tuple[list[Problem], list[Problem]]:
    """Take the unknown top-level keys out of a document. Returns the errors and the warnings."""
    errors, warnings, known = [], [], keys_of(model)
    for key in [key for key in document.data if key not in known]:
        del document.data[key]
        if hint := _mistyped(key.lower(), model) or _misplaced(key.lower(), model, document.data.get("judge")):
            errors.append(document.problem([key], f"unknown key. {hint}"))
        else:
            warnings.append(document.problem([key], "unknown key, taken as a note"))
    return errors, warnings


def beside_a_list(key: str) -> str | None:
    """A hint for a key beside `cases`, if it seems to be meant for them."""
    import difflib

    word = key.lower()
    if near := difflib.get_close_matches(word, ["cases", "defaults"], 1, NEAR):
        return f"Did you mean '{near[0]}'?"
    if word in ("title", "description", "id"):
        return None
    if _mistyped(word, CaseFile) or _misplaced(word, CaseFile, None):
        return "What holds for every case belongs under 'defaults', written as in a case."
    return None


def _mistyped(word: str, model: type[Block]) -> str | None:
    import difflib

    real = sorted(keys_of(model) - {"defaults", "samples" if word == "examples" else ""})  # That is a common note.
    near = difflib.get_close_matches(word, real, 1, NEAR) or [name for name in real if sorted(name) == sorted(word)]
    return f"Did you mean '{near[0]}'?" if near else None


def _misplaced(word: str, model: type[Block], judge: Any) -> str | None:
    homes = {**_HOMES[CaseFile if issubclass(model, CaseFile) else model], "under 'judge'": set(_judge_keys(judge))}
    return next((f"It belongs {home}." for home, keys in homes.items() if word in keys), None)


def _judge_keys(judge: Any) -> Iterator[str]:
    """The keys of the file's own judge, or of any if it names none."""
    named = judge.get("type") if isinstance(judge, dict) else None
    for name in [str(named)] if named else entry_points.names("graders"):
        with suppress(SkilledError):
            yield from keys_of(registry.load_class("graders", name, Grader)) - keys_of(Grader) - {"model"}
