"""Finding credentials in the text of a file, whatever the file is called.

Nobody has said that such a file holds one, so a value must look the part more plainly than a variable's must.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from skilled.contract.tree import File, Tree
from skilled.plugin.secret_values import KNOWN_SHAPE, is_ordinary, secrets_among

MAX_BYTES = 64 * 1024
_DOCUMENT = re.compile(r".*\.(md|markdown|mdx|rst|html?)|.*[._-](example|sample|template)(\.\w+)?", re.IGNORECASE)
"""What looks like a credential there is an example."""
# These are compiled when they are first used, which for many Skills is never.
_VALUE = r"""(?m)[:=][ \t]*(?:["']([^\s"'\\<>(){}]{8,})["']|([\w+/=.~!@#%^*-]{8,})[ \t]*(?:\r?$| #))"""
_ITS_NAME = (
    r"(?i)(?:(?<!page)(?<!page_)(?<!next)(?<!next_)token|secret|passw(?:or)?d|passphrase"
    r"""|(?:api|access|private|secret|signing|account)[_-]?key)["']?[ \t]*\Z"""
)
_IN_HEADER_OR_ADDRESS = r"(?:Bearer |://[^\s:/@]{1,99}:)([\w+/=.~!#%^*-]{8,})(?=[@\s\"'])"
_TOKEN = rf"[^\w-]({KNOWN_SHAPE.pattern})"
_PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w+/=\s\\]{40,}-----END"
_KEY_FILE = r"(?i)key|token|secret|passw"
_STAND_IN = r"(?i)^[$%^]|example|your|dummy|fake|placeholder|xxxx|0000000|1234567|abcdef|\.\.\.|\*\*\*"
_CODE = r"[a-z_]\w*(\.\w{1,24})+"
_found: dict[tuple[bool, str], list[str]] = {}
"""By a file's hash. Each suite of a plugin has all of its files."""


def secrets_in_file(path: str, file: File) -> list[str]:
    name = posixpath.basename(path)
    if not file.regular or file.size > MAX_BYTES or _DOCUMENT.fullmatch(name) or "node_modules/" in path:
        return []
    if (key := (bool(re.search(_KEY_FILE, name)), file.sha256)) not in _found:
        text = "" if b"\0" in file.data else file.data.decode(errors="replace")
        _found[key] = list(dict.fromkeys(_secrets_in(text, is_key_file=key[0])))
    return _found[key]


def secrets_in_trees(trees: Iterable[Tree]) -> dict[str, str]:
    """By label, which starts with the file's name."""
    labels: dict[str, str] = {}
    for path, file in (entry for tree in trees for entry in tree.items()):
        for secret in secrets_in_file(path, file):
            name = re.sub(r"[^\w.-]", "_", posixpath.basename(path))[:100]
            labels.setdefault(secret, f"{name} {len(labels) + 1}" if name in labels.values() else name)
    return {label: secret for secret, label in labels.items()}


def _secrets_in(text: str, is_key_file: bool) -> Iterator[str]:
    yield from (part for key in re.findall(_PRIVATE_KEY, text) for part in secrets_among({"pem": key}).values())
    values = [token.rstrip(".") for token, _ in re.findall(_TOKEN, f" {text}")] if KNOWN_SHAPE.search(text) else []
    values += re.findall(_IN_HEADER_OR_ADDRESS, text)
    values += [text.strip()] if is_key_file and re.fullmatch(r"[\w+/=.~-]{16,}", text.strip()) else []
    for setting in re.finditer(_VALUE, text):
        before = text[max(setting.start() - 40, 0) : setting.start()]
        if re.search(r"\d", setting[0]) and re.search(_ITS_NAME, before) and not re.fullmatch(_CODE, setting[2] or ""):
            values.append(setting[1] or setting[2])
    for value in values:
        if re.search(r"\d", value) and not (is_ordinary(value) or re.search(_STAND_IN, value)):
            yield value
