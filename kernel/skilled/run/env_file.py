"""Reading a file of variables that the user has named. No message shows a value."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skilled.plugin.documents import display_path, refuse

MAX_BYTES = 64 * 1024
MAX_VALUE_LENGTH = 32 * 1024
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(rf"\$\{{({_NAME})(?::-([^}}]*))?\}}|\$({_NAME})")
_CURLY_QUOTES = tuple("\u2018\u2019\u201c\u201d")


@dataclass(frozen=True)
class EnvFile:
    """The variables in a file of NAME=value lines."""

    path: Path
    variables: Mapping[str, str] = field(repr=False)
    notice: str
    """What it sets, by name."""

    @classmethod
    def read(cls, path: Path, own: Mapping[str, str] = os.environ) -> "EnvFile":
        """Raises `InvalidInput`. Its values may refer to the user's `own` variables.

        A name with no value is passed over, as a template leaves it.
        """
        found: dict[str, str] = {}
        for line, name, value, is_literal in _assignments(path):
            try:
                found[name] = _checked(value if is_literal else _filled(value, {**own, **found}))
            except ValueError as error:
                raise refuse(path, f"the value of {name} {error}", line) from None
        # Programs get the file's own bytes, whatever the locale.
        variables = {name: os.fsdecode(text.encode(errors="surrogateescape")) for name, text in found.items() if text}
        replaced = [name for name, value in variables.items() if own.get(name, value) not in (value, "")]
        notice = f"Loaded from {display_path(path)}: {', '.join(variables) or 'nothing'}."
        notice += f" In place of your own: {', '.join(replaced)}." * bool(replaced)
        empty = [name for name in found if name not in variables]
        notice += f" Empty, and so left out: {', '.join(empty)}." * bool(empty)
        return cls(path.absolute(), variables, notice)


def _assignments(path: Path) -> Iterator[tuple[int, str, str, bool]]:
    """Each with its line, and whether its value is in single quotes."""
    from dotenv.parser import parse_stream

    for name, value, (source, start), failed in parse_stream(io.StringIO(_text(path), newline=None)):
        line = start + source[: len(source) - len(source.lstrip())].count("\n")
        if failed or (name is not None and (value is None or not re.fullmatch(_NAME, name))):
            raise refuse(path, "should be NAME=value, with any quotes closed", line)
        if name and value is not None:
            yield line, name, value, source.partition("=")[2].lstrip().startswith("'")


def _text(path: Path) -> str:
    """It may be a pipe, as password managers give one."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise refuse(path, f"is larger than the limit of {MAX_BYTES // 1024} KiB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise refuse(path, f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise refuse(path, "is not UTF-8; save it as UTF-8") from None


def _filled(value: str, known: Mapping[str, str]) -> str:
    advice = "If the $ is part of the value, put the value in single quotes"

    def fill(reference: re.Match[str]) -> str:
        name, default, bare = reference.groups()
        if bare and bare in known:  # Tools disagree on what that means.
            raise ValueError(f"has $NAME in it. For a variable, write ${{NAME}}. {advice}")
        if name and default is None and name not in known:
            raise ValueError(f"refers to a variable that is not set. {advice}")
        return reference[0] if bare else known.get(name) or default or ""

    return _REFERENCE.sub(fill, value)


def _checked(value: str) -> str:
    if "\0" in value:
        raise ValueError("holds a NUL")
    if value.startswith(_CURLY_QUOTES):
        raise ValueError("starts with a curly quote. Use straight ones")
    if len(value) > MAX_VALUE_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_VALUE_LENGTH:,} characters")
    return value
