"""What a person would see in a file: its text, or a document's sheets, pages and slides."""

from skilled_plugins.previews.content import Part, UnreadableDocument, as_text
from skilled_plugins.previews.documents import is_document, read_document
from skilled_plugins.previews.plain import decoded

__all__ = ["Part", "UnreadableDocument", "is_document", "read_document", "text_of"]


def text_of(name: str, data: bytes) -> str | None:
    """The text of a file, also of an xlsx, docx, pptx or PDF file. None for any other file that is not text.

    Raises `UnreadableDocument` for a document that is damaged or past a limit, or if the extra is not installed.
    """
    return as_text(read_document(name, data, pictures=False)) if is_document(name) else decoded(data)
