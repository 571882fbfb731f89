"""Finding credentials in the content of a file, whatever the file is called.

Nobody has said that such a file holds one, so a value must look the part more plainly than a variable's must.
Each pattern starts with plain text and never goes back, so that a search is quick and takes linear time.
"""

import binascii
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from skilled.contract.file import File, windows
from skilled.plugin.secret_values import KNOWN_PREFIXES, is_ordinary, secrets_among

MOST_IN_ONE_FILE = 200
"""A search stops just past it, since each credential slows the storing of every trial."""
LONGEST = 16 * 1024
"""Of a credential with what stands before it. The windows of a search overlap by that much."""
# These are compiled when they are first used, which for many commands is never.
_KINDS_OF_KEY = (b"api", b"access", b"private", b"secret", b"signing", b"account")
_KINDS_OF_TOKEN = (b"api", b"access", b"refresh", b"auth", b"bearer", b"session")
_ANY_TOKEN = rb"token(?<!pagetoken)(?<!page_token)(?<!nexttoken)(?<!next_token)"
_NAMES = (
    rb"token(?:%s)" % b"|".join(rb"(?<=%stoken)|(?<=%s[ _-]token)" % (kind, kind) for kind in _KINDS_OF_TOKEN),
    rb"secret",
    rb"pass(?:w(?:or)?d|phrase)",
    rb"key(?:%s)" % b"|".join(rb"(?<=%skey)|(?<=%s[ _-]key)" % (kind, kind) for kind in _KINDS_OF_KEY),
)
_VALUE = (
    rb"""["'`*]{0,3}+(?:[ \t]*+(?P<sign>[:=])|[ \t]++is\b|[ \t]*+[|>]|[ \t\0])(?:\*\*)?[ \t]*+"""
    rb"""(?:["'`](?P<quoted>[^\0- "'`\\<>(){}]{8,}+)(?=["'`])|(?P<bare>[\w+/=.~!@#%^*-]{8,}+))"""
)
_IN_HEADER_OR_ADDRESS = (
    rb"Bearer ([\w+/=.~!#%^*-]{8,}+)(?![(\[{$])",
    rb"Basic (?<=ion: Basic )([\w+/=]{12,}+)",
    rb"://[^\s:/@]{1,99}+:([\w+/=.~!#%^*-]{8,}+)@",
)
_PRIVATE_KEY = rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----[\w+/=\s\\]{40,}+-----END"
_KEY_FILE = r"(?i)key|token|secret|passw"
_STAND_IN = (
    r"(?i)^[$%^]|example|your|dummy|fake|placeholder|xxxx|0000000|1234567|abcdef|\.\.\.|\*\*\*|^0x[\da-f]{40}$"
    r"|eyJzdWIiOiIxMjM0NTY3ODkw"  # The JSON web token that tutorials copy from jwt.io.
)
_CODE = rb"[a-z_]\w*(\.\w{1,24})+"
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_IS_BASE64 = bytes(byte in _BASE64 for byte in range(256))
_IS_TEXT = bytes(32 <= byte < 127 or byte in b"\0\t\r\n" for byte in range(256))
_found: dict[tuple[bool, str], list[str]] = {}
"""By a file's hash. Each suite of a plugin has all of its files."""


class Candidates:
    """What looks like a credential in the parts of one file."""

    def __init__(self) -> None:
        self._credentials, self._tokens = dict[str, None](), dict[str, None]()

    def search(self, window: bytes) -> None:
        """In text, in the text within binary data, and in what its base64 spells."""
        for text in (readable := _readable(window), _readable(_decoded(readable))):
            _keep(self._credentials, _known_by_shape(text))
            _keep(self._credentials, _known_by_place(text))
            _keep(self._tokens, _named(text, [_ANY_TOKEN]))

    def secrets(self) -> list[str]:
        """A long list of values that are only called tokens is data, such as ids or a model's vocabulary."""
        found = self._credentials | self._tokens
        return list(found if len(found) <= MOST_IN_ONE_FILE else self._credentials)


def secrets_in_file(path: str, file: File) -> list[str]:
    """The credentials in a file's own bytes. What is compressed in it is not unpacked."""
    if not file.regular or "node_modules/" in path:
        return []
    is_key_file = file.size <= LONGEST and bool(re.search(_KEY_FILE, posixpath.basename(path)))
    if (key := (is_key_file, file.sha256)) not in _found:
        candidates = Candidates()
        for _, window in windows(file.chunks(), LONGEST):
            candidates.search(window)
        whole = re.findall(rb"\A\s*+([\w+/=.~-]{16,}+)\s*\Z", file.data) if is_key_file else []
        _found[key] = list(dict.fromkeys([*candidates.secrets(), *_random_looking(whole)]))
    return _found[key]


def _keep(kept: dict[str, None], values: Iterator[str]) -> None:
    while len(kept) <= MOST_IN_ONE_FILE and (value := next(values, None)):
        kept[value] = None


def _runs(data: bytes, is_wanted: bytes, shortest: int) -> Iterator[tuple[int, int]]:
    """Where bytes of one kind follow each other. A pattern would take ten times as long."""
    kinds, end = data.translate(is_wanted) + b"\0", 0
    while (start := kinds.find(b"\1" * shortest, end)) >= 0:
        yield start, (end := kinds.index(0, start))


def _readable(data: bytes) -> bytes:
    """Text as it is. Of binary data, the stretches of text, with those in UTF-16 made plain."""
    if b"\0" not in data:
        return data
    text = b"\n".join(data[start:end] for start, end in _runs(data, _IS_TEXT, 16))
    return re.sub(rb"\0(?:[^\0]\0){4}(?:[^\0]\0)*+", lambda wide: wide[0][1::2], re.sub(rb"\0\0\0+", b"\n", text))


def _decoded(text: bytes) -> bytes:
    """Each long stretch of base64, with the lines that continue it."""
    blocks, last = list[list[bytes]](), 0
    for start, end in _runs(text, _IS_BASE64, 32):
        if not (blocks and text[last:start].isspace()):
            blocks.append([])
        blocks[-1].append(text[start:end])
        if rest := re.compile(rb"\r?\n[ \t]*+([A-Za-z\d+/]{1,31}+)(?![\w+/])").match(text, end):
            blocks[-1].append(rest[1])
        last = end
    joined = (b"".join(lines) for lines in blocks)
    return b"\n".join(binascii.a2b_base64(each[: len(each) - (len(each) % 4 == 1)] + b"==") for each in joined)


def _known_by_shape(text: bytes) -> Iterator[str]:
    for key in re.findall(_PRIVATE_KEY, text):
        yield from secrets_among({"pem": key.decode()}).values()
    for prefix in map(str.encode, KNOWN_PREFIXES):
        for token in re.finditer(rb"%s[\w.-]{16,}+" % prefix, text):
            # Not the end of a word, nor data in base64, which starts as a JSON web token does if it is JSON.
            if not re.search(rb"([\w+-]|base64,|[\w+/]{40}/)\Z", text[max(token.start() - 41, 0) : token.start()]):
                yield from _random_looking([token[0].rstrip(b".")])


def _known_by_place(text: bytes) -> Iterator[str]:
    for pattern in _IN_HEADER_OR_ADDRESS:
        yield from _random_looking(found[1].rstrip(b".") for found in re.finditer(pattern, text))
    yield from _named(text, _NAMES)


def _named(text: bytes, names: Iterable[bytes]) -> Iterator[str]:
    lowered = text.lower()
    for name in names:
        yield from _random_looking(_value_in(text, found) for found in re.finditer(name + _VALUE, lowered))


def _value_in(text: bytes, found: re.Match[bytes]) -> bytes:
    """What follows a name. Unless it is set as in a file of settings, it may be prose or code, and needs more signs."""
    start, end = found.span("quoted" if found["quoted"] else "bare")
    value, after = text[start:end], text[end : end + 2]
    if found["bare"] and (after.startswith((b"(", b"[")) or re.fullmatch(_CODE, value)):
        return b""
    if found["sign"] and (found["quoted"] or after[:1] in b"\r\n" or after == b" #"):
        return value
    is_a_name = len(re.findall(rb"\d+", value)) < 2 and re.search(rb"[a-z]{5}", value)
    return b"" if len(value) < 16 or is_a_name else value.rstrip(b".*")


def _random_looking(values: Iterable[bytes]) -> Iterator[str]:
    for data in values:
        with suppress(UnicodeDecodeError):
            value = data.decode() if len(data) < LONGEST // 2 else ""
            if re.search(r"\d", value) and not (is_ordinary(value) or re.search(_STAND_IN, value)):
                yield value
