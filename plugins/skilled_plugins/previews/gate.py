"""The kernel's searches of an xlsx, docx, pptx or PDF file. It finds this module by the file's extension."""

from collections.abc import Collection

from skilled.contract.file import File
from skilled.contract.text_checks import quoted
from skilled.errors import SkilledError
from skilled_plugins.previews.content import DamagedDocument, UnreadableDocument
from skilled_plugins.previews.documents import NEEDS_EXTRA, lacks_extra
from skilled_plugins.previews.searchable import document_text


def require_reader(name: str) -> None:
    """Raises ValueError for a document that could not be read here."""
    if lacks_extra(name):
        raise ValueError(f"'{name}' is a document, and {NEEDS_EXTRA}")


def mismatch(name: str, file: File, wanted: str) -> str | None:
    """What is wrong, or None if it has the text. Raises `SkilledError` if there is no telling."""
    try:
        text = document_text(name, file)
    except DamagedDocument as error:
        return f"cannot be read: {error}"
    except UnreadableDocument as error:
        raise SkilledError(f"{name} cannot be checked: {error}") from None
    if text.contains(wanted):
        return None
    if text.is_cut:
        raise SkilledError(f"{name} cannot be checked: it is too long to be read whole")
    return f"does not contain {quoted([wanted])}" + f" ({text.remark})" * bool(text.remark)


def shows_any(name: str, file: File, texts: Collection[str]) -> bool:
    """Whether one of the texts can be read in it, even across lines. False if it cannot be read."""
    try:
        readings = ["".join(reading.split()) for reading in document_text(name, file).readings]
    except UnreadableDocument:
        return False
    return any("".join(text.split()) in reading for text in texts for reading in readings)
