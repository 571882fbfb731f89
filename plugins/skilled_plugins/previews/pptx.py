"""A presentation's slides: their text, tables, pictures and charts' data, from top to bottom, and the notes."""

import io
from collections.abc import Iterator
from typing import Any

import pptx
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes import group, picture

from skilled_plugins.previews.content import CellTable, ContentBlock, Paragraph, Part, Picture, StyledText, note


def read(data: bytes, pictures: bool) -> Iterator[Part]:
    slides = pptx.Presentation(io.BytesIO(data)).slides
    for number, slide in enumerate(slides, 1):
        blocks = list(_blocks(slide.shapes))
        if slide.has_notes_slide and (frame := slide.notes_slide.notes_text_frame) and frame.text.strip():
            blocks.append(note(f"Speaker's notes: {frame.text}", frame.text))
        yield Part("slide", f"Slide {number} of {len(slides)}", blocks)


def _blocks(shapes: Any) -> Iterator[ContentBlock]:
    for shape in sorted(shapes, key=lambda shape: (_kind(shape) != "heading", shape.top or 0, shape.left or 0)):
        if isinstance(shape, group.GroupShape):
            yield from _blocks(shape.shapes)
        elif isinstance(shape, picture.Picture):
            yield _picture(shape)
        elif getattr(shape, "has_table", False):
            yield CellTable.of([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        elif shape.has_text_frame:
            yield from (_paragraph(each, _kind(shape)) for each in shape.text_frame.paragraphs if each.text.strip())


def _kind(shape: Any) -> str:
    placeholder = shape.placeholder_format.type if shape.is_placeholder else None
    if placeholder in (PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE):
        return "heading"
    return "item" if placeholder in (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT) else "text"


def _paragraph(paragraph: Any, kind: Any) -> Paragraph:
    runs = [StyledText(run.text, bool(run.font.bold), bool(run.font.italic)) for run in paragraph.runs]
    if "".join(run.text for run in runs) != paragraph.text:  # It has line breaks or fields, which are not runs.
        runs = [StyledText(paragraph.text.replace("\v", "\n"))]
    return Paragraph(runs, kind, paragraph.level + 1)


def _picture(shape: Any) -> ContentBlock:
    if not (id := shape._pic.blip_rId):
        return note("A picture that is linked, not included.")
    image = shape.part.related_part(id)
    return Picture(str(image.partname), image.blob, "".join(shape._pic.xpath("p:nvPicPr/p:cNvPr/@descr")))


def _chart(chart: Any) -> Iterator[ContentBlock]:
    title = f" “{chart.chart_title.text_frame.text}”" if chart.has_title else ""
    try:
        rows = [
            row
            for plot in chart.plots
            for row in (
                ["", *map(str, plot.categories)],
                *(
                    [each.name, *("" if value is None else f"{value:.15g}" for value in each.values)]
                    for each in plot.series
                ),
            )
        ]
    except (ValueError, NotImplementedError):  # The library knows only some kinds of chart.
        rows = []
    yield note(f"A chart{title}{' of this data:' if rows else '.'}", title[2:-1])
    if rows:
        yield CellTable.of(rows)
