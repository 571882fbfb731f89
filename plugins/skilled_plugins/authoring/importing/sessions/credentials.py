"""Taking credentials out of the texts of a session, which has no list of them as a run has."""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from skilled.errors import SkilledError
from skilled.plugin.credentials import (
    SHORTEST,
    is_placeholder,
    names_a_credential,
    secrets_among,
    secrets_handed_in,
    stored_keys,
)

MARKER = "[redacted]"
SHORTEST_UNNAMED = 16
_VALUE = r"""(?:"(?P<double>[^"\n]{1,4096})"|'(?P<single>[^'\n]{1,4096})'|(?P<bare>[^\s"',;&`]{1,4096}))"""
_NAMED = re.compile(
    r"(?<![\w.-])(?=(?P<name>--[\w-]{1,80}|[A-Za-z_][\w.-]{0,80}|API key)"
    rf"""(?P<joint>["']? {{0,40}}(?:=>|:=|[:=]) {{0,40}}| is | )(?:(?:Bearer|Basic|Token) )?{_VALUE})"""
)
_NAMED_APART = [
    re.compile(pattern)
    for pattern in (
        r"<(?P<name>[\w.:-]{1,80})>\s{0,80}(?P<value>[^\s<>]{1,4096})\s{0,80}</",
        r"""(?i)\b(?:name|key)["']? ?[:=] ?["']?(?P<name>[\w.:-]{1,80})["']?[,\s]{1,80}"""
        r"""["']?value["']? ?[:=] ?["']?(?P<value>[^\s"'<>]{1,4096})""",
        r"(?<![\w.-])(?P<name>[\w.-]{1,80}): [|>][+-]?\r?\n {1,80}(?P<value>\S{1,4096})(?![^\r\n])",
    )
]
"""An XML element, a name and a value as two fields, and a block of YAML."""
_CODE = re.compile(r".*[(\[{<]|\$[A-Za-z_]\w*$|[A-Za-z_]+(\.[A-Za-z_]+)+\)*$|[A-Za-z_]+\)*:?$|[=*.]+$")
_BY_SHAPE = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(?P<key>(?:(?!-----END)[\s\w+/=\\:,-])+)"
    r"|\b(?:Bearer|Basic) (?P<scheme>(?=[\w.~+/-]*[\d=])[\w.~+/=-]{12,})"
    r"|(?<!\S)(?:-u|--user) ['\"]?[\w.@-]+:(?P<login>(?!\d+\s)[^\s'\"$]{4,})"
    r"|\b(?:mysql\w*|mariadb)\b[^\n]{0,200}? -p['\"]?(?P<option>[^\s'\"$]{4,})"
    r"|hooks\.slack\.com/services/(?P<hook>[\w/]+)"
    r"|(?<![\w-])(?P<prefixed>(?:hf_|npm_|pypi-|ya29\.|SG\.|ASIA|[sr]k_test_|whsec_|xapp-)(?=[\w.-]*\d)[\w.-]{15,}\w)"
)
_ADDRESS = re.compile(r"(?<![\w+.-])[a-z][\w+.-]{0,30}://[^\s\"'<>`]{1,4096}")
_WORD = re.compile(rf"(?<![\w.-])[\w.-]{{{SHORTEST_UNNAMED - 1},}}[\w-]")
_TYPED_WORD = re.compile(r"(?<![\w./+-])(?=[\w+/-]*\d)[\w+][\w+/-]{23,}=*(?![\w/-]|\.\w)")
_PUBLIC_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Scrubber:
    """Replaces credentials with a marker. One that is recognised in any of the texts is replaced in all of them."""

    def __init__(self, typed: Iterable[str], others: Iterable[str]) -> None:
        """What the person `typed` is held to more than `others` are: a random word there is taken for a credential."""
        host = {name: value for name, value in os.environ.items() if len(value) >= SHORTEST_UNNAMED}
        known = {*secrets_among(host).values()}
        with suppress(SkilledError):
            known.update(stored_keys().values())
        for text in typed:
            words = (word for word in _TYPED_WORD.findall(text) if not _PUBLIC_ID.fullmatch(word))
            known.update(secret for word in words for secret in secrets_handed_in({"": word}).values())
            known.update(_found_in(text))
        known.update(secret for text in others for secret in _found_in(text))
        self._known = sorted((each for each in known if len(each) >= SHORTEST), key=len, reverse=True)

    def __call__(self, text: str, has_bare_values: bool = False) -> str:
        """With `has_bare_values` it is no code, so a word without quotes may be a password and not a variable."""
        # A short or plain password is replaced only where it is named, since that word may be anywhere.
        parts, end = [], 0
        for found in _NAMED.finditer(text):
            start, stop = found.span(_value_group(found))
            if start >= end and _is_password(found, has_bare_values):
                parts += [text[end:start], MARKER]
                end = stop
        text = "".join([*parts, text[end:]])
        for secret in self._known:
            text = text.replace(secret, MARKER)
        return text


def _value_group(found: re.Match[str]) -> str:
    return next(group for group in ("double", "single", "bare") if found[group])


def _is_a_name(name: str, value: str) -> bool:
    """As in `<add key="ApiKey" value="...">`."""
    return name.lower() == "key" and value.isalpha() and names_a_credential(value)


def _is_password(found: re.Match[str], has_bare_values: bool) -> bool:
    name, joint, value = found["name"], found["joint"], found[_value_group(found)]
    if not names_a_credential(name) or _is_a_name(name, value):
        return False
    if is_placeholder(value) or re.match(r"\$\{|\$[A-Z_]+$|\{\{|<|[|>][+-]?$", value):
        return False
    if name.lower().endswith("tokens") or (joint in (" ", " is ") and found["bare"] and not name.startswith("--")):
        return False
    is_setting = (name.isupper() and joint == "=") or name.startswith("--") or "passw" in name.lower()
    return not found["bare"] or (
        is_setting and (has_bare_values or (joint == "=" and name.isupper())) and "(" not in value
    )


def _found_in(text: str) -> Iterator[str]:
    for found in _BY_SHAPE.finditer(text):
        secret = found[str(found.lastgroup)].strip()
        yield from [secret] if found.lastgroup != "key" or len(secret) > 2 * SHORTEST_UNNAMED else []
    for word in (*_ADDRESS.findall(text), *_WORD.findall(text)):
        yield from secrets_among({"": word}).values()
    apart = (found.group("name", "value") for pattern in _NAMED_APART for found in pattern.finditer(text))
    for name, value in (*apart, *_cells(text)):
        if name.lower() != "key" and not value.startswith(("${", "{{")):  # As a tag or a column, `key` is an id.
            yield from secrets_among({name: value}).values()
    for found in _NAMED.finditer(text):
        name, value = found["name"], found[_value_group(found)]
        if len(value) < SHORTEST or " " in value or _is_a_name(name, value) or (found["bare"] and _CODE.match(value)):
            continue
        value = value.rstrip(".)") if found["bare"] else value
        # In a sentence, the word after "token" is mostly just the next word.
        if found["joint"] not in (" ", " is ") or (names_a_credential(name) and re.search(r"\d", value)):
            yield from secrets_among({name: value}).values()


def _cells(text: str) -> Iterator[tuple[str, str]]:
    """If the text is a table: each value in a column that is named like a credential, after that name."""
    lines = text.splitlines()
    for delimiter in (each for each in ",;\t" if lines and each in lines[0]):
        with suppress(csv.Error):
            header, *rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            named = [place for place, name in enumerate(header) if len(name) < 40 and names_a_credential(name)]
            yield from ((header[place], row[place]) for row in rows if len(row) == len(header) for place in named)
