"""An xlsx, docx, pptx or PDF file as a judge may see it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from skilled.contract.tree import File
from skilled.plugin import GraderError, Work
from skilled_plugins.graders.agent_judge.files import NotSent, quoted_path, require_content
from skilled_plugins.graders.agent_judge.skill_mentions import SkillMentions
from skilled_plugins.previews import Part, UnreadableDocument, read_document
from skilled_plugins.previews.content import DamagedDocument, Paragraph, Picture, as_text
from skilled_plugins.previews.documents import MOST_BYTES, NEEDS_EXTRA, TOO_LARGE, lacks_extra

MAX_DOCUMENTS = 20


class OpenedDocument(NamedTuple):
    """A document's text, and its pictures with where each stands."""

    text: str
    pictures: tuple[tuple[str, File], ...] = ()
    is_cut: bool = False
    has_credential: bool = False


@dataclass
class DocumentOpener:
    """Opens the documents of one trial. Their text has not been blinded or redacted yet, so it does both."""

    work: Work
    _opened: int = 0

    def open(self, name: str, file: File, pictures: bool = False) -> OpenedDocument:
        """Raises `NotSent` past a limit. That a file is damaged is for the judge to know, and to count."""
        if lack := missing_extra(name):
            raise GraderError(lack)
        # One that is not stored for its credential still has its text read, or the judge could not grade it.
        withheld = self.work.evidence.withheld.get(f"written/{name}") if file.kind == "listed" else None
        require_content(file := withheld or file)
        self._opened += 1
        if self._opened > MAX_DOCUMENTS or file.size > MOST_BYTES:
            raise NotSent(TOO_LARGE if file.size > MOST_BYTES else f"the limit is {MAX_DOCUMENTS} documents")
        try:
            parts = read_document(name, file.data, pictures)
        except DamagedDocument as error:
            return OpenedDocument(self.work.hide_credentials(f"[It cannot be opened: {error}]"))
        except UnreadableDocument as error:
            raise NotSent(str(error)) from None
        hidden = self.work.hide_credentials(whole := as_text(parts))
        text = SkillMentions(self.work.installed, self.work.workspace.after).without_folder(hidden)
        is_cut = any(isinstance(block, Paragraph) and block.marks_a_cut for part in parts for block in part.blocks)
        # The picture of a page would show what was taken out of its text.
        shown = tuple(_pictures(parts)) if text == whole and not withheld else ()
        return OpenedDocument(text, shown, is_cut, bool(withheld) or hidden != whole)


def missing_extra(name: str) -> str | None:
    return f"the judge needs the text of {quoted_path(name)}, and {NEEDS_EXTRA}" if lacks_extra(name) else None


def _pictures(parts: list[Part]) -> Iterator[tuple[str, File]]:
    """Each once, since a logo may be on every slide."""
    seen = {b""}
    for part in parts:
        for picture in (part.image, *part.blocks):
            if isinstance(picture, Picture) and picture.data not in seen:
                seen.add(picture.data)
                yield part.title if part.kind in ("page", "slide") else "", File(picture.data)
