"""Markdown and code as HTML that is safe inside our page: every tag and attribute in it is one of ours."""

import re
import time
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from skilled_plugins.pages.neighbours import Neighbours, picture_type
from skilled_plugins.pages.room import Publish

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token
    from pygments.lexer import Lexer

COLOURING_SECONDS, LONGEST_COLOURED = 1, 30_000
LONGEST_COLOURED_LINE = 2000
_LANGUAGES = {
    **{name: name for name in ("bash", "c", "cpp", "css", "diff", "go", "html", "ini", "java", "javascript", "json")},
    **{name: name for name in ("jsx", "kotlin", "python", "r", "ruby", "rust", "sql", "swift", "toml", "tsx")},
    **{name: name for name in ("typescript", "xml", "yaml")},
    "cs": "csharp",
    "h": "c",
    "htm": "html",
    "ipynb": "json",
    "js": "js",
    "jsonl": "json",
    "kt": "kotlin",
    "mjs": "js",
    "py": "python",
    "rb": "ruby",
    "rs": "rust",
    "sh": "bash",
    "svg": "xml",
    "ts": "ts",
    "yml": "yaml",
}
_COLOURS = {
    "Token.Comment": "comment",
    "Token.Generic.Deleted": "number",
    "Token.Generic.Inserted": "string",
    "Token.Keyword": "keyword",
    "Token.Literal.Number": "number",
    "Token.Literal.String": "string",
    "Token.Name.Tag": "keyword",
}
_FRONTMATTER = re.compile(r"\A---\n(\w[^\n]*:.*?\n)---\n", re.DOTALL)


def code(text: str, language: str) -> Markup | None:
    """Text with its syntax coloured. None for a language that we do not colour, and for text that is slow to."""
    if (
        language not in _LANGUAGES
        or len(text) > LONGEST_COLOURED
        or max(map(len, text.split("\n"))) > LONGEST_COLOURED_LINE
    ):
        return None
    lexer, tokens = _lexer(_LANGUAGES[language]), []
    deadline = time.thread_time() + COLOURING_SECONDS
    for kind, value in lexer.get_tokens(text):
        tokens.append((_colour(kind), value))
        if len(tokens) % 16 == 0 and time.thread_time() > deadline:
            return None
    spans = ((colour, escape("".join(value for _, value in same))) for colour, same in groupby(tokens, lambda t: t[0]))
    return Markup("".join(f"<span class={colour}>{html}</span>" if colour else html for colour, html in spans))


@cache
def _lexer(name: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(name, stripnl=False, ensurenl=False)


@cache
def _colour(kind: object) -> str:
    return next((colour for start, colour in _COLOURS.items() if str(kind).startswith(start)), "")


def markdown(text: str, neighbours: Neighbours, publish: Publish, keep_breaks: bool = False) -> Markup:
    """HTML in it stays text, links lead nowhere, and the only pictures are files beside it."""
    text = _FRONTMATTER.sub(lambda found: f"````yaml\n{found[1]}````\n", text.replace("\r\n", "\n"))
    return Markup(_parser(keep_breaks).render(text, {"neighbours": neighbours, "publish": publish}))


@cache
def _parser(keep_breaks: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"html": False, "breaks": keep_breaks, "maxNesting": 20})
    # The work's headings must not become part of the outline of our page.
    rules: dict[str, Callable[[Token, Any], str]] = {
        "heading_open": lambda token, _: f"<p class={token.tag}>",
        "heading_close": lambda token, _: "</p>",
        "link_open": lambda token, _: Markup('<u title="{}">').format(str(token.attrs["href"])[:300]),
        "link_close": lambda token, _: "</u>",
        "fence": _fence,
        "image": _image,
    }
    for name, rule in rules.items():
        parser.add_render_rule(name, _as_render_rule(rule))
    return parser


def _as_render_rule(rule: "Callable[[Token, Any], str]") -> Callable[..., str]:
    def render(renderer: object, tokens: "Sequence[Token]", index: int, options: object, env: Any) -> str:
        return str.__str__(rule(tokens[index], env))

    return render


def _fence(token: "Token", env: Any) -> str:
    return Markup("<pre>{}</pre>").format(code(token.content, token.info.strip().lower()) or token.content)


def _image(token: "Token", env: Any) -> str:
    address = str(token.attrs["src"])
    found = env["neighbours"].find(address)
    if found and (media_type := picture_type(found[0])) and (name := env["publish"](found[1])):
        return Markup('<img data-file="{}" data-type="{}" alt="{}">').format(
            name, media_type, token.content or found[0]
        )
    return Markup('<u title="{}">[picture, not loaded: {}]</u>').format(address[:300], token.content or address[:80])
