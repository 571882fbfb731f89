import io
import zipfile

import pytest

from skilled.contract.file import File
from skilled_plugins.previews import UnreadableDocument, documents, read_document, text_of
from skilled_plugins.previews.plain import table_of
from skilled_plugins.previews.searchable import document_text
from skilled_plugins.previews.xlsx import _number
from support.documents import docx, pdf, png, pptx, xlsx

TEXTS = {
    "a.XLSX": """\
[Sheet: Sales]
row | A | B | C | D
1 | Item | Price | Share | Sold
2 | Tea | $1,234.50 | 13% | 2025-03-01
4 | Total | =SUM(B2:B3)

[Sheet: Spare (hidden)]
[The sheet is empty.]
""",
    "a.docx": "# Quarterly memo\nSales were strong\n1. Hire\n2. Ship\n• Aside\nRegions | \nNorth | 12\n[picture]\n",
    "a.pptx": """\
[Slide 1 of 2]
# Roadmap
• Build
• Launch
[Speaker's notes: Speak slowly]

[Slide 2 of 2]
[A chart of this data:]
 | Q1 | Q2
Users | 10 | 25
[picture: image.png]
""",
    "a.pdf": "[Page 1 of 1]\nInvoice 42\n",
}


@pytest.mark.parametrize(("name", "make"), [*zip(TEXTS, (xlsx, docx, pptx, pdf), strict=True)])
def test_a_document_reads_as_a_person_would_see_it(name, make):
    assert text_of(name, make()) == TEXTS[name]
    with pytest.raises(UnreadableDocument, match=f"not a valid {name[2:].lower()} file"):
        text_of(name, make()[:100])


def test_what_was_filled_into_a_pdf_is_part_of_its_text():
    place = "/Rect [10 10 200 40]"
    annotations = [
        f"<< /Subtype /Widget /FT /Tx /T (name) /V (Ada King) {place} >>",
        f"<< /Subtype /Widget /FT /Btn /T (agrees) /V /Off /AS /Off {place} >>",
        f"<< /Subtype /FreeText /Contents (12 Mill Lane) {place} >>",
        f"<< /Subtype /FreeText /F 2 /Contents (hidden) {place} >>",
    ]
    objects = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(annotations, 5))
    form = pdf(catalog="/AcroForm << /Fields [5 0 R 6 0 R] >>").replace(b"trailer", f"{objects}trailer".encode())
    form = form.replace(b"/MediaBox", b"/Annots [5 0 R 6 0 R 7 0 R 8 0 R] /MediaBox")
    assert (
        text_of("a.pdf", form) == "[Page 1 of 1]\nInvoice 42\n[Form field name: Ada King]\n[Text box: 12 Mill Lane]\n"
    )
    assert document_text("a.pdf", File(form)).readings[0] == "Invoice 42\nAda King\n12 Mill Lane"
    assert text_of("a.pdf", form.replace(b"/AcroForm", b"/NoForm")).endswith("[Text box: 12 Mill Lane]\n")


def test_other_files_are_text_or_nothing():
    assert [text_of("a.txt", "é".encode(encoding)) for encoding in ("utf-8", "utf-8-sig", "utf-16")] == ["é"] * 3
    assert text_of("a.png", png()) is None
    assert text_of("pdf", b"plain") == "plain"


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (2.5, "0", "3"),
        (-1234.5, "#,##0.00;(#,##0.00)", "(1,234.50)"),
        (-5, "0.0;[Red]0.0", "-5.0"),
        (-5, "[$€-407] #,##0", "-€ 5"),
        (1234, '_("$"* #,##0_)', "$1,234"),
        (501, "00000", "00501"),
        (1500000, '0.0,,"M"', "1500000"),
        (12345.678, "0.00E+00", "12345.678"),
    ],
)
def test_a_number_has_its_format_or_none(value, number_format, shown):
    assert _number(value, number_format) == shown


@pytest.mark.parametrize("text", ['a,b\r\n"1,5",2\r\n\r\n', "a;b\n1,5;2", "a\tb\r1,5\t2\r"])
def test_a_table_has_any_usual_delimiter(text):
    assert [[cell.text for cell in row] for row in table_of(text).rows] == [["a", "b"], ["1,5", "2"]]


def with_xml(data, member, before, xml):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(before, xml + before) if name == member else old.read(name)
            new.writestr(name, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return stream.getvalue()


def with_sheet(rows):
    return with_xml(xlsx(), "xl/worksheets/sheet1.xml", b"</sheetData>", rows)


def test_a_small_archive_cannot_take_much_room_or_time(monkeypatch):
    with pytest.raises(UnreadableDocument, match="limit of 64 MiB when it is unpacked"):
        text_of("a.xlsx", with_sheet(b" " * 2**26))
    assert "The rows from 5,002 on are left out" in text_of("a.xlsx", with_sheet(b"<row><c><v>1</v></c></row>" * 5100))
    with monkeypatch.context() as patch:
        patch.setattr(documents, "MOST_SECONDS", 0.2)
        with pytest.raises(UnreadableDocument, match=r"more than the limit of 0\.2 seconds"):
            text_of("a.xlsx", with_sheet(b'<row r="999999999999"><c><v>1</v></c></row>'))
    assert read_document("next.pdf", pdf())[0].image.data.startswith(b"RIFF")


def test_without_the_extra_the_install_command_is_named(monkeypatch):
    monkeypatch.setitem(documents.LIBRARIES, "pdf", "not_installed")
    with pytest.raises(UnreadableDocument, match=r"pip install 'skilled-eval\[documents\]'"):
        text_of("a.pdf", pdf())


def test_a_word_file_shows_its_forms_text_boxes_and_tracked_changes():
    def paragraph(inner):
        return f"<w:p>{inner}</w:p>"

    def run(text, tag="t"):
        return f"<w:r><w:{tag}>{text}</w:{tag}></w:r>"

    form = f"<w:sdt><w:sdtContent>{paragraph(run('Filled in'))}</w:sdtContent></w:sdt>"
    box = paragraph(f"<w:r><w:pict><w:txbxContent>{paragraph(run('Boxed'))}</w:txbxContent></w:pict></w:r>")
    tracked = paragraph(f"<w:del>{run('30', 'delText')}</w:del><w:ins>{run('60')}</w:ins>")
    data = with_xml(docx(), "word/document.xml", b"<w:sectPr", f"{form}{box}{tracked}".encode())
    assert text_of("a.docx", data).endswith("Filled in\nBoxed\n[deleted: 30][inserted: 60]\n")
