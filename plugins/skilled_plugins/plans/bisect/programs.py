"""Which hunks of a program or a data file belong together. Half of one edit seldom runs, so doubt joins them.

It goes by indentation, brackets and names, which most languages share.
"""

import keyword
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

_NAME = re.compile(r"[^\W\d]\w*")
_COMMON = {*keyword.kwlist, "self", "this", "const", "let", "function", "echo", "print", "true", "false"}
_DEFINED = re.compile(
    r"(?:\b(?:def|class|function|func|fn|sub|const|let|var|as|for|import|read)[ \t]+|&)(\w+)"
    r"|^[ \t]*(?:\w+[ \t]+)?(\w+)[ \t]*(?::?=|\(\)[ \t]*\{)",
    re.MULTILINE,
)
_BEGINS_BLOCK = re.compile(r"^(?:[\w@]|[ \t]+(?:async[ \t]+)?(?:def|function)\b)", re.MULTILINE)
_GOES_ON = re.compile(r"^(?:else|elif|except|finally|then|do)\b", re.MULTILINE)
_OPENS = re.compile(r"[(\[{]|/\*|<\w|\b(?:then|do|case)\b")
_CLOSES = re.compile(r"[)\]}]|\*/|</|/>|\b(?:fi|elif|done|esac|end)\b")
_QUOTED = re.compile(r"\"[^\"\n]*\"|'[^'\n]*'")
_QUOTES = ('"', "'''", "`")
_COMMENT = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)


def belonging_together(stretches: Sequence[tuple[str, str]], hunks: Sequence[int]) -> Iterator[list[int]]:
    """Groups of `hunks`, which are the numbers of the edited ones among all of a file's `stretches`."""
    code = [(_COMMENT.sub("", old), _COMMENT.sub("", new)) for old, new in stretches]
    if any(_left_open(code[hunk][0]) != _left_open(code[hunk][1]) for hunk in hunks):
        yield list(hunks)
        return
    for hunk, following in pairwise(hunks):
        if not _BEGINS_BLOCK.search(_GOES_ON.sub(" ", "".join(new for _, new in code[hunk + 1 : following]))):
            yield [hunk, following]
    names = {hunk: [{*_NAME.findall(side)} - _COMMON for side in code[hunk]] for hunk in hunks}
    changed = {name for old, new in names.values() for name in old ^ new}
    changed |= {name for hunk in hunks for found in _DEFINED.findall("\n".join(code[hunk])) for name in found}
    users: dict[str, list[int]] = {}
    for hunk, (old, new) in names.items():
        for name in changed & (old | new):
            users.setdefault(name, []).append(hunk)
    yield from users.values()


def _left_open(text: str) -> tuple[int, ...]:
    """The brackets, blocks and quotes that some lines open and do not close."""
    bare = _QUOTED.sub("", text)
    return len(_OPENS.findall(bare)) - len(_CLOSES.findall(bare)), *(text.count(quote) % 2 for quote in _QUOTES)
