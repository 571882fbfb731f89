"""PDF pages as text and as pictures. A browser's own viewer would run a PDF's scripts and follow its links."""

import io
from collections.abc import Iterator

import pypdfium2

from skilled_plugins.previews.content import ContentBlock, Paragraph, Part, Picture, StyledText, note

MOST_DRAWN = 12
LONGER_SIDE_PIXELS = 1400


def read(data: bytes, pictures: bool) -> Iterator[Part]:
    with pypdfium2.PdfDocument(data) as document:
        document.init_forms()  # Or the values of a form that was filled in would not be drawn.
        for number, page in enumerate(document, 1):
            lines = page.get_textpage().get_text_range().splitlines()
            blocks: list[ContentBlock] = [Paragraph([StyledText(line)]) for line in lines if line.strip()]
            title = f"Page {number} of {len(document)}"
            image = _drawn(page, title) if pictures and number <= MOST_DRAWN else None
            yield Part("page", title, blocks or [note("The page has no text.")], image)


def _drawn(page: pypdfium2.PdfPage, title: str) -> Picture:
    image, saved = page.render(scale=LONGER_SIDE_PIXELS / max(page.get_size())).to_pil(), io.BytesIO()
    image.save(saved, "WEBP", quality=70, method=1)
    return Picture("page.webp", saved.getvalue(), title)
