"""`{{column}}` in a text. It is filled in one pass, so a value is never read as a placeholder."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from skilled.errors import did_you_mean
from skilled.plugin.block import UnquotedScalar, regex
from skilled_plugins.loaders.eval_yaml.rows.table import column_name

_BRACES = re.compile(r"\{\{(\{\{[^{}\n]{1,200}\}\})\}\}|\{\{([^{}\n]{1,200})\}\}")
_NAME = re.compile(r"\w[\w -]*")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_IN_PATTERN = re.compile(r"[\\.+*?()|\[\]{}^$]")
_WORD, _WORDS = re.compile(r"[\w.,:+/@=%-]*"), re.compile(r"[\w .,:+/@=%-]*")
_UNQUOTED_SHELL = re.compile(r"""(?:[^\\'"]|\\.|'[^']*'|"(?:[^\\"]|\\.)*")*+""", re.DOTALL)
_NESTED_SHELL = re.compile(r"""<<|`|\$[({['"]|\(\(|\[\[|(?:^|[\s;&|(])#[^\n]*['"\0]|[\\$]\0""")


class Placeholder(NamedTuple):
    """One `{{column}}`, or `{{column | number}}`."""

    column: str
    is_number: bool = False

    def __str__(self) -> str:
        return f"{{{{{self.column}}}}}"

    def value(self, values: Mapping[str, Any]) -> str:
        if not isinstance(value := values.get(self.column), str):
            what = "has no value" if value is None else "should be one text or number"
            raise ValueError(f"the column '{self.column}' {what}")
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise ValueError(f"the column '{self.column}' holds half of a character")
        if self.is_number and not _NUMBER.fullmatch(value):
            raise ValueError(f"the column '{self.column}' should be a number such as 7 or 1.5, not {value!r:.60}")
        return UnquotedScalar(value) if self.is_number else value


def names_in(text: str) -> Iterator[str]:
    """What a text has in double braces, as the names of columns."""
    return (column_name(found[2].partition("|")[0]) for found in _BRACES.finditer(text) if found[2])


@dataclass(frozen=True)
class Template:
    """A text of the case. It has one more of the `literals` than of the `placeholders`, which lie between them."""

    literals: tuple[str, ...]
    placeholders: tuple[Placeholder, ...]

    @classmethod
    def of(cls, text: str, columns: Collection[str], captured: Collection[str] = ()) -> Self:
        """Raises ValueError for what looks like a column and is none: a check for that text could never fail."""
        literals, placeholders, end = [""], [], 0
        for found in _BRACES.finditer(text):
            literals[-1] += text[end : found.start()]
            end = found.end()
            if placeholder := found[2] and _placeholder(found[2].strip(), columns, captured):
                placeholders.append(placeholder)
                literals.append("")
            else:
                literals[-1] += found[1] or found[0]
        return cls((*literals[:-1], literals[-1] + text[end:]), tuple(placeholders))

    def joined(self, values: Sequence[str]) -> str:
        return self._format % tuple(values)

    @cached_property
    def _format(self) -> str:
        return "%s".join(literal.replace("%", "%%") for literal in self.literals)

    def with_each(self, stand_in: str) -> str:
        return stand_in.join(self.literals)

    def fill(self, values: Mapping[str, Any]) -> "Filled":
        given = [placeholder.value(values) for placeholder in self.placeholders]
        return Filled(self, given, self.joined(given))

    @cached_property
    def fits_pattern(self) -> bool:
        """Whether each placeholder stands where a group may, and so not in brackets or after a backslash."""
        with suppress(ValueError):
            capturing, plain = (int(regex(self.with_each(group)).groups) for group in ("(x)", "(?:x)"))
            return capturing == plain + len(self.placeholders)
        return False

    @cached_property
    def shell_quotes(self) -> list[str | None]:
        """For each placeholder, what precedes it of the quoted text that it is in. None where that is hard to tell."""
        quotes: list[str | None] = []
        for count in range(1, len(self.literals)):
            before = "\0".join([*self.literals[:count], ""])
            quotes.append(None if _NESTED_SHELL.search(before) else _UNQUOTED_SHELL.sub("", before[:-1], count=1))
        return quotes


def _placeholder(inner: str, columns: Collection[str], captured: Collection[str]) -> Placeholder | None:
    name, _, kind = (column_name(part) for part in inner.partition("|"))
    if inner in captured:
        if name in columns:
            raise ValueError(f"{{{{{inner}}}}} is both a column and a captured value. Rename one")
        return None
    if name in columns:
        if kind not in ("", "number"):
            raise ValueError(f"{{{{{inner}}}}}: only '| number' may follow a column's name")
        return Placeholder(name, bool(kind))
    import difflib

    if _NAME.fullmatch(name) or difflib.get_close_matches(name, columns, 1, 0.85):
        as_text = f"For the text itself, write {{{{{{{{{inner}}}}}}}}}"
        raise ValueError(f"the rows have no column '{name}'. {did_you_mean(name, columns)[:300]} {as_text}")
    return None


class Filled(NamedTuple):
    """A template with one row's values. Each method raises ValueError for a value that it cannot keep as text."""

    template: Template
    values: Sequence[str]
    text: str

    def _each(self) -> Iterator[tuple[Placeholder, str]]:
        return zip(self.template.placeholders, self.values, strict=True)

    def require_values(self) -> None:
        """A check for nothing would always hold."""
        if empty := next((placeholder for placeholder, value in self._each() if not value.strip()), None):
            raise ValueError(f"the column '{empty.column}' is empty")

    def as_check(self) -> str:
        self.require_values()
        return self.text

    def as_data(self) -> str:
        """Where any JSON may stand, a text that is nothing but one value keeps that value's type."""
        return self.values[0] if self.template.literals == ("", "") else self.text

    def as_pattern(self) -> str:
        self.require_values()
        if self.values and not self.template.fits_pattern:
            regex(self.template.with_each("x"))
            raise ValueError("a column stands for a whole text, so it cannot be in brackets or follow a backslash")
        return self.template.joined(["(?:" + _IN_PATTERN.sub(r"\\\g<0>", value) + ")" for value in self.values])

    def as_path(self, is_glob: bool = False) -> str:
        self.require_values()
        around = self.template.with_each("")
        is_glob = is_glob or any(sign in around for sign in "*?{")
        signs = "*?{}\\" + "[]" * is_glob + "," * ("{" in around)
        for placeholder, value in self._each():
            if {"", ".", ".."}.intersection(value.split("/")):
                raise ValueError(f"{placeholder} is {value!r:.60}, which is not a name or a path below this folder")
            if sign := next((sign for sign in signs if sign in value), None):
                raise ValueError(f"{placeholder} is {value!r:.60}, and {sign!r} has a meaning in a path")
        return self.text

    def as_jsonpath(self) -> str:
        for placeholder, value in self._each():
            if not re.fullmatch(r"[\w-]+( [\w-]+)*", value):
                raise ValueError(f"{placeholder} is {value!r:.60}. In a JSONPath it may hold only words and numbers")
        return self.text

    def as_shell(self) -> str:
        """Outside quotes, or alone in a pair of them, any value becomes one word. Elsewhere it must be harmless."""
        self.require_values()
        words, template = [], self.template
        for (placeholder, value), quote, after in zip(
            self._each(), template.shell_quotes, template.literals[1:], strict=True
        ):
            if quote == "":
                words.append(shlex.quote(value))
            elif quote in ("'", '"') and after.startswith(quote):
                words.append(f"{quote}{shlex.quote(value)}{quote}")
            elif (_WORDS if quote else _WORD).fullmatch(value):
                words.append(value)
            else:
                advice = f'Start the command with `value={placeholder};` and use "$value"'
                raise ValueError(f"{placeholder} is {value!r:.60}, which the shell could misread there. {advice}")
        return template.joined(words)
