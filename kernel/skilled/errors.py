"""Errors that are shown to the user as a message, never as a traceback."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MOST_SHOWN = 200


class SkilledError(Exception):
    """Something the user can put right. The message names the cause and the place."""


class NothingToRun(SkilledError):
    """A request is sound, and leaves no trial to run. The command says so and succeeds."""


class Problem(NamedTuple):
    """One mistake in a user's file, and where it is."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class InvalidInput(SkilledError):
    """Every problem found in the user's files, so that one round of edits can fix them all."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        lines, count = [str(problem) for problem in self.problems[:MOST_SHOWN]], len(self.problems)
        heading = f"{count:,} problems" + (f", of which the first {MOST_SHOWN}:" if count > MOST_SHOWN else ":")
        return lines[0] if count == 1 else "\n  ".join([heading, *lines])


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint to end a message with: the nearest choice, or else all of them."""
    import difflib

    choices = sorted(choices)
    if nearest := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "None is accepted here."


_CONTROLS = (*range(9), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or reorder a line. Newlines and tabs stay."""
    return text.translate(_ESCAPES)


def loggable(text: str) -> str:
    """`printable`, and with nothing that a CI runner would take for a command."""
    return re.sub(r"(?m)^[^\S\n]*:(?=:)|#(?=#(?:vso)?\[)", lambda found: found[0] + "\\", printable(text))
