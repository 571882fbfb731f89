"""A Word document's headings, paragraphs, lists, tables and pictures, in their order."""

import io
from collections import Counter
from collections.abc import Iterator
from typing import Any

import docx
import docx.oxml.ns
import docx.table
import docx.text.paragraph
import docx.text.run

from skilled_plugins.previews.content import CellTable, ContentBlock, Paragraph, Part, Picture, StyledText, note


def read(data: bytes, pictures: bool) -> Iterator[Part]:
    document = docx.Document(io.BytesIO(data))
    _unwrap_content_controls(document.element)
    body = _Body(document)
    if header := list(body.margins(document.sections, "header")):
        yield Part("body", "Header", header)
    yield Part("body", "", list(body.blocks(document)) or [note("The document is empty.")])
    if footer := list(body.margins(document.sections, "footer")):
        yield Part("body", "Footer", footer)
    if comments := [
        Paragraph([StyledText(f"{each.author}: ", bold=True), StyledText(each.text)]) for each in document.comments
    ]:
        yield Part("body", "Comments", [*comments])
    if notes := list(_notes(document)):
        yield Part("body", "Footnotes and endnotes", notes)


def _notes(document: Any) -> Iterator[ContentBlock]:
    """The library does not read these parts."""
    for related in document.part.rels.values():
        if related.reltype.endswith(("/footnotes", "/endnotes")):
            for element in docx.oxml.parse_xml(related.target_part.blob).iter(docx.oxml.ns.qn("w:p")):
                if (paragraph := Paragraph(list(_runs(docx.text.paragraph.Paragraph(element, document))))).text.strip():
                    yield paragraph


def _unwrap_content_controls(root: Any) -> None:
    """The library passes over what they hold, which in a form is all that was filled in."""
    for content in root.xpath(".//w:sdt/w:sdtContent"):
        for child in list(content):
            content.getparent().addprevious(child)


class _Body:
    """Reads paragraphs with what they share: the document's styles, and how far each list has counted."""

    def __init__(self, document: Any) -> None:
        self._styles = {style.style_id: style for style in document.styles}
        related = (each.target_part for each in document.part.rels.values() if each.reltype.endswith("/numbering"))
        self._numbering = next((part.element for part in related), None)
        self._counts = Counter[tuple[int, int]]()

    def margins(self, sections: Any, kind: str) -> Iterator[ContentBlock]:
        """The headers or the footers: a section may have its own, and others for its first and its even pages."""
        for each in (
            getattr(section, pages + kind) for section in sections for pages in ("first_page_", "", "even_page_")
        ):
            if not each.is_linked_to_previous:
                _unwrap_content_controls(each._element)
                yield from self.blocks(each)

    def blocks(self, container: Any) -> Iterator[ContentBlock]:
        for item in container.iter_inner_content():
            if isinstance(item, docx.table.Table):
                yield CellTable([list(_cells(row)) for row in item.rows])
                continue
            if (paragraph := self._paragraph(item)).text.strip():
                yield paragraph
            for boxed in item._p.xpath(".//w:txbxContent[not(ancestor::*[local-name()='Fallback'])]/w:p"):
                yield self._paragraph(docx.text.paragraph.Paragraph(boxed, item))
            for id in item._p.xpath(".//a:blip/@r:embed"):
                if image := item.part.related_parts.get(id):
                    yield Picture(str(image.partname), image.blob)

    def _paragraph(self, item: Any) -> Paragraph:
        runs, style = list(_runs(item)), self._styles.get(item._p.style)
        name = (style and style.name) or ""
        if name == "Title" or (name.startswith("Heading ") and name[8:].isdecimal()):
            return Paragraph(runs, "heading", min(int(name[8:] or 1), 6))
        lists = [*item._p.xpath("w:pPr/w:numPr"), *(style.element.xpath("w:pPr/w:numPr") if style else ())]
        if not (lists and lists[0].numId is not None and lists[0].numId.val):
            return Paragraph(runs)
        depth = min(max(lists[0].ilvl.val, 0), 8) if lists[0].ilvl is not None else 0
        return Paragraph(runs, "item", depth + 1, self._marker(lists[0].numId.val, depth))

    def _marker(self, list_id: int, depth: int) -> str:
        self._counts[list_id, depth] += 1
        for deeper in range(depth + 1, 9):
            del self._counts[list_id, deeper]
        abstract = f"../w:num[@w:numId={list_id}]/w:abstractNumId/@w:val"
        query = f"w:abstractNum[@w:abstractNumId={abstract}]/w:lvl[@w:ilvl={depth}]/w:numFmt/@w:val"
        formats = self._numbering.xpath(query) if self._numbering is not None else []
        return "•" if formats in ([], ["bullet"]) else f"{self._counts[list_id, depth]}."


def _runs(paragraph: Any) -> Iterator[StyledText]:
    """With those in links and tracked changes, which the library's own list leaves out."""
    for element in paragraph._p.xpath("w:r | */w:r | */*/w:r"):
        run = docx.text.run.Run(element, paragraph)
        deleted = "".join(element.xpath("w:delText/text()"))
        text = f"[deleted: {deleted}]" if deleted else run.text
        inserted = text and element.xpath("parent::w:ins")
        yield StyledText(f"[inserted: {text}]" if inserted else text, bool(run.bold), bool(run.italic), run.text)


def _cells(row: Any) -> Iterator[StyledText]:
    """The library repeats a merged cell for each column that it spans."""
    previous = None
    for cell in row.cells:
        yield StyledText("") if cell._tc is previous else StyledText(_text(cell), stored=_text(cell, "stored"))
        previous = cell._tc


def _text(cell: Any, field: str = "text") -> str:
    return "\n".join(
        "\n".join(", ".join(getattr(each, field) or "" for each in _cells(row)) for row in item.rows)
        if isinstance(item, docx.table.Table)
        else "".join(getattr(run, field) for run in _runs(item))
        for item in cell.iter_inner_content()
    )
