"""Deciding what is a credential, from where a value came from, what it is called and what it looks like.

A value that is handed in from the host is one unless it is plainly something else. Any other value, such as one that
is written in the suite, needs a sign that it is one.
"""

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

SHORTEST = 6
"""Hiding a shorter value would garble the text around it."""
LONGEST_WORD = 15
MAX_DEPTH = 8

NameHint = Literal["credential", "perhaps", "public", "none"]
NamedValue = tuple[str, str]

_CREDENTIAL = re.compile(
    r"(token|secret|passw(or)?d|passphrase|passcode|credential|(api|access|private|signing|license)_?key)s?(_|$)"
    r"|(^|_)(authorization|pat|cookies?|pass|pw|pin|creds)$|_pwd$"
)
_ABOUT_ONE = re.compile(r"_(file|path|dir|ur[il]|endpoint|host|name|type|ttl|length|limit|count|helper)$|(^|_)max_")
_PERHAPS = re.compile(r"(^|_)(keys?|auth|salt|seed|session|sig|signature|webhook|dsn|jwt|bearer)(_|$)")
_KEY_OF_A_RECORD = re.compile(r"(project|issue|space|partition|sort|primary|cache|routing|object)_keys?$")
_PUBLIC = re.compile(r"(^|_)(sha|commit|rev|revision|digest|version|model|branch|ref|tag|image|region|host(name)?)$")
KNOWN_PREFIXES = (
    "sk-",
    "sk_live_",
    "rk_live_",
    "gh[pousr]_",
    "github_pat_",
    "glpat-",
    "xox[a-z]-",
    "AKIA",
    "AIza",
    "eyJ",
)
_KNOWN_SHAPE = re.compile(rf"({'|'.join(KNOWN_PREFIXES)})[\w.-]{{16,}}")
_PLACEHOLDERS = re.compile(
    r"postgres(ql)?|mysql|mariadb|mongo(db)?|redis|rabbitmq|elastic|minio(admin)?|admin|root|guest|password|secret"
    r"|change[-_]?(me|it)|example|default|dummy|test(ing)?|local(host)?|ollama|lm-studio|not[-_]needed|unused|empty"
    r"|placeholder|required|optional|true|false|yes|no|on|off|none|null|enabled|disabled|[01]",
    re.IGNORECASE,
)
_SAYS_SO = re.compile(r"(?=.{10,99}$)[\w-]*(secret|passw(or)?d)[\w-]*", re.IGNORECASE)
_WORD = re.compile(r"\d{0,4}([A-Z]{1,20}|[A-Z]?[a-z]{1,20}([A-Z][a-z]{2,20})*)\d{0,4}|\d{0,14}|[a-z]\d+[a-z]|[\dT]+Z?")
_UNSPEAKABLE = re.compile(r"(?=.{10}).*[b-df-hj-np-tv-xz]{6}|\d{15}", re.IGNORECASE)
_URL = re.compile(r"(?<![\w+.-])[a-z][\w+.-]{0,30}://(?:(?P<login>[^/\s]*)@)?[^/?#\s;]*(?P<rest>[^\s\"']*)", re.I)
_PAIR = re.compile(r"""(?<![\w.-])([A-Za-z_][\w.-]*)(?: *= *|: +)(?:(?:Bearer|Basic) )?["']?([^\s;&"'=][^\s;&"']*)""")
_SCHEME = re.compile(r"(Bearer|Basic|Token|Api-?Key) +(\S+)", re.IGNORECASE)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|$)", re.DOTALL)


def names_a_credential(name: str) -> bool:
    return _sign(name) == "credential"


def is_placeholder(value: str) -> bool:
    """Whether it is one of the words that stand where no real password is needed."""
    return bool(_PLACEHOLDERS.fullmatch(value.strip()))


def secrets_handed_in(variables: Mapping[str, str], used_as: str = "") -> dict[str, str]:
    """The credentials in values from the host, by label. `used_as` names the header or variable that they fill."""
    return _labelled(variables, True, used_as)


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    """The credentials in values that are written in the suite, or that stay on the host, by label."""
    return _labelled(variables, False, "")


def without_secrets(value: str, secrets: Mapping[str, str]) -> str:
    """What stays the same when the credentials in a value are replaced by new ones."""
    for secret in sorted(filter(None, secrets.values()), key=len, reverse=True):
        value = value.replace(secret, "")
    return value


def redacted(text: str, secrets: Mapping[str, str]) -> str:
    """A message with each credential's label in its place."""
    for label, secret in sorted(secrets.items(), key=lambda each: -len(each[1])):
        text = text.replace(secret, f"[redacted {label}]") if len(secret) >= SHORTEST else text
    return text


def in_base64(secret: str) -> list[str]:
    """A credential as a part of longer data, such as `user:token` in the header that `curl -v` prints.

    Three bytes make four characters, so there are three spellings. Each leaves out the characters that depend on the
    neighbours.
    """
    value = os.fsencode(secret)
    spellings = (base64.b64encode(bytes(before) + value).decode() for before in range(3))
    return [text[(4 * before + 2) // 3 : 4 * (before + len(value)) // 3] for before, text in enumerate(spellings)]


def _labelled(variables: Mapping[str, str], handed_in: bool, used_as: str) -> dict[str, str]:
    """A whole value has its variable's name as its label. The label of a part starts with that name and a space."""
    found: dict[str, str] = {}
    for name, value in variables.items():
        sign = _sign(used_as if _sign(used_as) in ("credential", "perhaps") and not names_a_credential(name) else name)
        parts = {part: kind for kind, part in _parts(value.strip(), sign, handed_in, 0)}
        if name.upper().endswith("_HEADERS"):
            parts |= {part: kind for kind, part in _in_headers(value)}
        for number, (part, kind) in enumerate(parts.items()):
            is_whole = part == value.strip() or (kind == "token" and name not in found)
            label = name if is_whole else f"{name} {kind}"
            found[label if is_whole or label not in found else f"{label} {number}"] = part
    return found


@lru_cache(maxsize=1024)  # Each suite of a repository goes through all the variables.
def _sign(name: str) -> NameHint:
    name = re.sub(r"[\W\d_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()
    if _CREDENTIAL.search(name):
        return "public" if _ABOUT_ONE.search(name) else "credential"
    if _PUBLIC.search(name):
        return "public"
    return "perhaps" if _PERHAPS.search(name) and not _KEY_OF_A_RECORD.search(name) else "none"


def _parts(value: str, sign: NameHint, handed_in: bool, depth: int) -> Iterator[NamedValue]:
    """A value that is a credential, and each part of it that could be printed without the rest."""
    if _is_path(value):
        return
    if scheme := _SCHEME.fullmatch(value):
        yield from (("token", part) for _, part in _parts(scheme[2], "credential", handed_in, depth))
        with suppress(ValueError):
            yield from _in_login(base64.b64decode(scheme[2], validate=True).decode())
    elif _URL.fullmatch(value):
        yield from _in_addresses(value, handed_in or sign in ("credential", "perhaps"))
    elif (fields := _json_fields(value)) is not None and depth < MAX_DEPTH:
        yield from [("part", value)] * (sign == "credential" and bool(fields))
        for name, field in fields:
            inherits = not name and sign != "public"
            yield from _parts(field.strip(), sign if inherits else _sign(name), handed_in, depth + 1)
    else:
        inner = list(_in_text(value, handed_in or sign == "credential"))
        says_so = handed_in and sign == "none" and bool(_SAYS_SO.fullmatch(value)) and not is_placeholder(value)
        if (says_so or _is_credential(value, sign, handed_in)) and (sign != "none" or not inner):
            yield "part", value
        yield from inner


def _is_credential(value: str, sign: NameHint, handed_in: bool) -> bool:
    if is_placeholder(value) or value.startswith("${"):
        return False
    if sign == "credential":
        # What the user keeps on the host under such a name is their password, however weak it is.
        return handed_in or not (len(value) <= LONGEST_WORD and re.fullmatch(r"[a-z]+|[A-Z]+", value))
    if sign == "perhaps":
        is_a_name = len(value) <= LONGEST_WORD or (len(value) <= 2 * LONGEST_WORD and value.isidentifier())
        return not (is_a_name and is_ordinary(value)) or _sign(value) in ("credential", "perhaps")
    if _KNOWN_SHAPE.fullmatch(value):
        return not is_ordinary(value)
    return handed_in and sign == "none" and len(value) >= SHORTEST and not is_ordinary(value)


def is_ordinary(value: str) -> bool:
    """Whether it is made of words and numbers, as names, regions, versions and sentences are."""
    if re.search(r"[!#$%^&*]", value) and re.search(r"\d", value) and re.fullmatch(r"\S{8,}", value):
        return False  # What a site asks of a password.
    pieces = re.split(r"[\W_]+", re.sub(r"[^\x00-\x7f]", " ", value))
    return all(len(piece) <= 64 and _WORD.fullmatch(piece) and not _UNSPEAKABLE.match(piece) for piece in pieces)


def _is_path(value: str) -> bool:
    """A random key may start with a slash too, but not with the name of a folder."""
    top = re.match(r"/[^/\0]+", value)
    is_absolute = top is not None and (os.path.isdir(top[0]) or is_ordinary(value))
    return "\n" not in value and "://" not in value and (is_absolute or value.startswith(("./", "../", "~/")))


def _json_fields(value: str) -> list[tuple[str, str]] | None:
    """The texts in a JSON object or list, each with its key if it has one."""
    try:
        pending = [("", json.loads(value))] if value.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None
    if pending is None:
        return None
    fields = []
    for name, data in pending:
        if isinstance(data, str) and data:
            fields.append((name, data))
        elif isinstance(data, dict | list):
            pending += data.items() if isinstance(data, dict) else ((name, item) for item in data)
    return fields


def _in_text(text: str, is_doubtful: bool) -> Iterator[NamedValue]:
    """In a key file, a list, a connection string or a few lines of settings."""
    text = text.replace("\\n", "\n")
    for key in _PRIVATE_KEY.findall(text):
        yield from (("part", line) for line in key.split() if len(line) >= SHORTEST)
    yield from _in_addresses(text, is_doubtful)
    text = _URL.sub(" ", _PRIVATE_KEY.sub(" ", text))
    for name, value in _PAIR.findall(text):
        if not _is_path(value) and _is_credential(value, _sign(name), is_doubtful):
            yield "part", value
    words = re.split(r"[\s,;]+", _PAIR.sub(" ", text))
    if is_doubtful and len(words) > 1:
        yield from (("part", word) for word in words if not _is_path(word) and _is_credential(word, "none", True))


def _in_headers(text: str) -> Iterator[NamedValue]:
    """`name=value,name=value`, with values escaped as in a URL. A service may call its key's header anything."""
    for name, _, value in (header.partition("=") for header in text.split(",")):
        for spelling in dict.fromkeys([value.strip(), unquote(value).strip()]):
            if spelling and re.fullmatch(r"[\w.-]+", name.strip()):
                yield from _parts(spelling, _sign(name), True, 0)


def _in_addresses(text: str, is_doubtful: bool) -> Iterator[NamedValue]:
    """A webhook has its key in the path, and a signed address in the query."""
    for address in _URL.finditer(text):
        yield from _in_login(address["login"] or "")
        path, _, query = address["rest"].partition("?")
        pairs = [("", step) for step in path.split("/") if ";" not in step] + _PAIR.findall(f"{path} {query}")
        for name, value in pairs:
            if _is_credential(value, _sign(name), is_doubtful):
                yield from (("part", each) for each in (value, unquote(value)))


def _in_login(login: str) -> Iterator[NamedValue]:
    """`user:password`, or a token in the user's place."""
    user, _, password = login.partition(":")
    if _is_credential(user, "none" if password else "perhaps", True):
        yield "user", user
    if password and not is_placeholder(password) and "${" not in password and password != "x-oauth-basic":
        is_distinct = len(password) >= SHORTEST and password != user
        spellings = [password, unquote(password)] if is_distinct else [f"{login}@"]
        yield from (("password", each) for each in spellings)
