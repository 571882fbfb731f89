"""Text that the libraries pass over, or give in a form of their own."""

import io

import docx
import openpyxl
from docx.oxml import OxmlElement

from skilled.contract.file import File
from skilled_plugins.previews import text_of
from skilled_plugins.previews.searchable import document_text
from support.documents import pdf


def saved(document):
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def test_a_content_control_in_a_header_is_read():
    document = docx.Document()
    paragraph = document.sections[0].header.add_paragraph("Confidential")._p
    control, content = OxmlElement("w:sdt"), OxmlElement("w:sdtContent")
    paragraph.addprevious(control)
    control.append(content)
    content.append(paragraph)
    assert document_text("a.docx", File(saved(document))).contains("Confidential")


def test_a_hyphen_at_the_end_of_a_line_is_shown_as_one():
    data = pdf("a well-) Tj 0 -30 Td (known fact")
    assert text_of("a.pdf", data) == "[Page 1 of 1]\na well-known fact\n"
    assert all(map(document_text("a.pdf", File(data)).contains, ["well-known", "wellknown"]))


def test_a_sheet_has_its_own_name_whatever_that_ends_in():
    book = openpyxl.Workbook()
    book.active.title = "Costs (hidden)"
    book.create_sheet("Spare").sheet_state = "hidden"
    text = document_text("a.xlsx", File(saved(book)))
    assert (text.contains("Costs (hidden)"), text.contains("Spare (hidden)")) == (True, False)
