"""How a conformance suite fails: with what it expected, what it found and what to change."""

import contextlib
import pickle
from collections.abc import Iterator
from typing import NoReturn

from skilled.contract.text_checks import abridged

__tracebackhide__ = True
MOST_CHARACTERS = 600


def _short(text: str) -> str:
    return abridged(text, MOST_CHARACTERS, slack=100)


def fail(expected: str, found: object, change: str) -> NoReturn:
    """`found` is shown as a value, unless it is an exception."""
    shown = f"{type(found).__name__}: {found}" if isinstance(found, BaseException) else repr(found)
    raise AssertionError(f"Expected {expected}, but found {_short(shown)}. {change}")


def require(holds: object, expected: str, found: object, change: str) -> None:
    if not holds:
        fail(expected, found, change)


def require_equal(found: object, wanted: object, subject: str, change: str) -> None:
    if found != wanted:
        fail(f"{subject} to be {_short(repr(wanted))}", found, change)


@contextlib.contextmanager
def without_error(expected: str, change: str, *allowed: type[Exception]) -> Iterator[None]:
    """Report an exception from the plugin as a failure, unless it is `allowed`. Its traceback is shown too."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (AssertionError, *allowed)):
            raise
        fail(expected, error, change)


def pickled(plugin: object) -> bytes:
    change = "Define it at the top of a module, and keep no connection, lock or open file on it."
    with without_error("a plugin that can be pickled, to travel to where trials run", change):
        return pickle.dumps(plugin)
