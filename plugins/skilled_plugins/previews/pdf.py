"""PDF pages as text and as pictures. A browser's own viewer would run a PDF's scripts and follow its links."""

import ctypes
import io
from collections.abc import Callable, Iterator

import pypdfium2
from pypdfium2 import raw

from skilled_plugins.previews.content import BREAK_IN_A_WORD, ContentBlock, Paragraph, Part, Picture, StyledText, note

MOST_DRAWN = 12
LONGER_SIDE_PIXELS = 1400


def read(data: bytes, pictures: bool) -> Iterator[Part]:
    with pypdfium2.PdfDocument(data) as document:
        document.init_forms()  # Or the values of a form that was filled in would not be drawn.
        for number, page in enumerate(document, 1):
            lines = page.get_textpage().get_text_range().splitlines()
            shown = (StyledText(line.replace(BREAK_IN_A_WORD, "-"), stored=line) for line in lines if line.strip())
            blocks: list[ContentBlock] = [Paragraph([line]) for line in shown]
            blocks += _filled_in(page)
            title = f"Page {number} of {len(document)}"
            image = _drawn(page, title) if pictures and number <= MOST_DRAWN else None
            yield Part("page", title, blocks or [note("The page has no text.")], image)


def _filled_in(page: pypdfium2.PdfPage) -> Iterator[Paragraph]:
    """The form fields and text boxes that a reader sees. They are annotations, and no part of the page's text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind, label, value = raw.FPDFAnnot_GetSubtype(annotation), "Text box", ""
        if kind == raw.FPDF_ANNOT_FREETEXT:
            value = _text(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        elif kind == raw.FPDF_ANNOT_WIDGET:
            form = page.pdf.formenv
            label = f"Form field {_text(raw.FPDFAnnot_GetFormFieldName, form, annotation)}"
            value = _text(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
        is_shown = not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
        raw.FPDFPage_CloseAnnot(annotation)
        if is_shown and value not in ("", "Off"):  # "Off" is a box that is not ticked.
            yield note(f"{label}: {value}", value)


def _text(get: Callable[..., int], *arguments: object) -> str:
    """PDFium first says how many bytes a text takes, and then writes it."""
    buffer = ctypes.create_string_buffer(size := get(*arguments, None, 0))
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return "\n".join(buffer.raw.decode("utf-16-le", "replace").rstrip("\0").splitlines())


def _drawn(page: pypdfium2.PdfPage, title: str) -> Picture:
    image, saved = page.render(scale=LONGER_SIDE_PIXELS / max(page.get_size())).to_pil(), io.BytesIO()
    image.save(saved, "WEBP", quality=70, method=1)
    return Picture("page.webp", saved.getvalue(), title)
