"""Conditions on the text of files."""

from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from skilled.contract.file import File
from skilled.contract.tree import display_name
from skilled.errors import SkilledError
from skilled.plugin import Work
from skilled.plugin.block import Many, Pattern, WorkspacePath
from skilled.plugin.files import MIB
from skilled_plugins.graders.rule_based.conditions import ConditionResult, OutputContains, OutputMatches, Search, Source
from skilled_plugins.previews import is_document
from skilled_plugins.previews.content import DamagedDocument, UnreadableDocument
from skilled_plugins.previews.gate import require_reader
from skilled_plugins.previews.plain import decoded
from skilled_plugins.previews.searchable import SearchableText, document_text

MAX_SEARCHED_BYTES = 64 * MIB
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF-")  # zip, old Office files, gzip and PDF.


def _readable(path: str) -> str:
    require_reader(path)
    return path


class FileTextContains(OutputContains):
    """A condition on the literal texts in a file, or in all the files that a glob matches."""

    reads: ClassVar[Source] = "files"
    _finds: ClassVar[Callable[[SearchableText, str], bool]] = SearchableText.contains

    path: Annotated[WorkspacePath, AfterValidator(_readable)]

    @property
    def _search(self) -> Search:
        return super()._search._replace(subject=self.path)

    def examine(self, work: Work) -> ConditionResult:
        found: dict[str, str] = {}
        unread: list[tuple[str, SkilledError]] = []
        remarks: list[str] = []
        for name, text in _texts(work, self.path):
            if isinstance(text, SkilledError):
                unread.append((name, text))
                continue
            wanted = (item for item in (*self.all, *self.any, *self.not_) if item not in found)
            found |= {item: name for item in wanted if type(self)._finds(text, item)}
            remarks.append(text.remark)
        result = self._search.examine(found.__contains__)
        holders = dict.fromkeys(found[item] for item in self.not_ if item in found)
        if unread and not (holders or (result.holds and not self.not_)):
            return _unsettled(unread)
        if not remarks:
            return ConditionResult(False, f"there is no file {self.path}")
        notes = [f"in {name}" for name in holders if name != self.path]
        notes += filter(None, remarks if len(remarks) == 1 and not (holders or result.holds) else ())
        return ConditionResult(result.holds, f"{result.evidence} ({', '.join(notes)})") if notes else result


class FileMatches(FileTextContains, OutputMatches):
    """A condition on the patterns that a file's text matches."""

    _finds: ClassVar[Callable[[SearchableText, str], bool]] = SearchableText.matches

    # Said again, since the first base would make them plain texts.
    all: Many[Pattern] = ()
    any: Many[Pattern] = ()
    not_: Many[Pattern] = Field((), alias="not")


def plain_text(file: File) -> str:
    """Raises `UnreadableDocument` for a file that is too large."""
    if file.size > MAX_SEARCHED_BYTES:
        raise UnreadableDocument(f"it is larger than the limit of {MAX_SEARCHED_BYTES // MIB} MiB")
    return (decoded(data := file.data) or data.decode("utf-8-sig", errors="replace")).replace("\r\n", "\n")


def _texts(work: Work, path: str) -> Iterator[tuple[str, SearchableText | SkilledError]]:
    """What can be read of each file, one at a time, and why the rest cannot."""
    try:
        for name, file in work.workspace.named_files(path):
            try:
                yield display_name(name), (text := _text(name, file))
                if text.is_cut:
                    raise UnreadableDocument("it is too long to be read whole")
            except UnreadableDocument as error:
                yield display_name(name), error
    except SkilledError as not_kept:
        yield path, not_kept


def _text(name: str, file: File) -> SearchableText:
    if is_document(name):
        return document_text(name, file)
    if next(file.chunks(), b"").startswith(_PACKED):
        raise UnreadableDocument("it is packed, and only files named xlsx, docx, pptx or pdf are unpacked")
    return SearchableText([plain_text(file)])


def _unsettled(unread: list[tuple[str, SkilledError]]) -> ConditionResult:
    """A damaged file is the agent's doing. A limit of ours is not."""
    for name, error in unread:
        if not isinstance(error, DamagedDocument):
            raise SkilledError(f"{name} cannot be checked: {error}") if isinstance(error, UnreadableDocument) else error
    return ConditionResult(None, "{} cannot be read: {}".format(*unread[0]))
