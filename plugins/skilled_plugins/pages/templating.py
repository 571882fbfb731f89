"""The templates, styles and scripts. A page that is served can use them as the one file does."""

import base64
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from skilled import __version__
from skilled.contract.report import Row
from skilled.errors import printable
from skilled_plugins.wording import count, one_line

STYLES = ("page.css", "cases.css", "work.css")
SCRIPTS = ("common.js", "address.js", "hits.js", "trials.js", "cases.js", "keys.js")
"""One module, in this order. They get trials and files from a `source`, such as embedded.js, which must come first."""
_UNUSUAL = re.compile(r"[^\t\n -~]+")
_BLOCK_CHARACTERS = 65_536
_HERE = Path(__file__).parent


def outcome(row: Row | None) -> str:
    if row is None:
        return "not-run"
    return "missing" if row.is_missing else {"PASS": "passed", "FAIL": "failed", "ERROR": "error"}[row.status]


def page(name: str | Template, scripts: tuple[str | Path, ...], **values: Any) -> Iterator[str]:
    """A whole page, in pieces, with its styles and these scripts in it."""
    script = static(*scripts)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    pieces = environment().get_template(name).generate(values, script=script, script_hash=Markup(script_hash))
    return map(_printable, _in_blocks(pieces))


def _in_blocks(pieces: Iterator[str]) -> Iterator[str]:
    """Short pieces are joined, for speed, and long ones are cut, for memory."""
    block, length = list[str](), 0
    for piece in pieces:
        block.append(piece)
        if (length := length + len(piece)) >= _BLOCK_CHARACTERS:
            text, block, length = "".join(block), [], 0
            yield from (text[at : at + _BLOCK_CHARACTERS] for at in range(0, len(text), _BLOCK_CHARACTERS))
    yield "".join(block)


def part(name: str | Template, **values: Any) -> Markup:
    """A part of a page."""
    return Markup(_printable(environment().get_template(name).render(values)))


def static(*names: str | Path) -> Markup:
    return Markup("\n".join((_HERE / "static" / name).read_text(encoding="utf-8") for name in names))


def _printable(text: str) -> str:
    """`printable` is slow on long text that is not all ASCII, so it gets only the unusual parts."""
    return printable(text) if text.isascii() else _UNUSUAL.sub(lambda found: printable(found[0]), text)


@cache
def environment() -> Environment:
    shared = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared.filters.update(outcome=outcome, one_line=one_line, counted=count)
    shared.globals.update(version=__version__, style=static(*STYLES))
    return shared
