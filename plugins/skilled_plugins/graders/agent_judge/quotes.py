"""Whether a verdict could have come from the work that the judge was shown, rather than from the judge."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from urllib.parse import unquote

from skilled.contract.workspace import Workspace
from skilled.plugin.files import MIB
from skilled_plugins.graders.agent_judge.material import WorkText

MAX_SEARCHED_BYTES = 16 * MIB
MAX_ESCAPINGS = 4
OVERLAP_BYTES = 32 * 1024
_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrtbf])")
_ENTITY = re.compile(r"&#?\w{1,8};")
_NOT_ALPHANUMERIC = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_UNICODE_SPACE = re.compile(r"[\x85\xa0\u2000-\u200f\u2028-\u202f\u205f\u2060\u3000\ufeff]")


def alphanumerics(text: str) -> bytes:
    """The letters and digits, which stay the same however a text is spaced, punctuated, quoted or escaped."""
    for _ in range(MAX_ESCAPINGS):
        before, text = text, _ESCAPE.sub(_unescaped, _ENTITY.sub(lambda found: html.unescape(found[0]), unquote(text)))
        if text == before:
            break
    if not text.isascii():  # JSON escapes some characters as two.
        text = _UNICODE_SPACE.sub("", text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return text.encode().translate(None, _NOT_ALPHANUMERIC).lower()


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(code, 16)) if (code := escape[1] or escape[2]) else " "


@dataclass(frozen=True)
class VerdictLikeTexts:
    """The texts in the work that look as if they hold a verdict."""

    texts: Sequence[bytes] = ()
    is_complete: bool = True
    """False if the agent left a file or a picture that could not be searched."""

    @classmethod
    def of(
        cls, parts: Sequence[WorkText], workspace: Workspace | None, has_pictures: bool = False
    ) -> "VerdictLikeTexts":
        """`workspace` is None for a judge that cannot read files."""
        found, is_complete = [], not has_pictures
        shown = (part.data.decode(errors="replace") for part in parts)
        for text in chain(shown, _file_texts(workspace) if workspace else ()):
            is_complete &= text is not None
            if text and b"verdicts" in (letters := alphanumerics(text)) and b"criterion" in letters:
                found.append(letters)
        return cls(found, is_complete)

    def holds(self, fields: Iterable[str]) -> bool:
        """Whether one text has them all, in any order."""
        wanted = set(map(alphanumerics, fields))
        return any(all(field in text for field in wanted) for text in self.texts)

    def may_hold(self, fields: Iterable[str]) -> bool:
        return not self.is_complete or self.holds(fields)


def _file_texts(workspace: Workspace) -> Iterator[str | None]:
    """The names, then the files in pieces, smallest first. None for a file of the agent's that may hide a text."""
    yield "\n".join(workspace.after)
    left, written = MAX_SEARCHED_BYTES, workspace.evidence.written
    for path, file in sorted(workspace.after.items(), key=lambda entry: entry[1].size):
        left, piece = left - file.size, b""
        is_opaque = left < 0
        for chunk in () if is_opaque else file.chunks():
            piece, is_opaque = piece[-OVERLAP_BYTES:] + chunk, is_opaque or b"\0" in chunk
            yield piece.decode(errors="replace")
        if is_opaque and path in written:
            yield None
