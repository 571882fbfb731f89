"""Small documents and pictures, made as an agent would make them."""

import datetime
import io


def _saved(document, *arguments, **options):
    document.save(stream := io.BytesIO(), *arguments, **options)
    return stream.getvalue()


def png(colour="teal", size=(120, 60)):
    from PIL import Image

    return _saved(Image.new("RGB", size, colour), "PNG")


def xlsx(price=1234.5):
    import openpyxl
    from openpyxl.styles import Font

    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Sales"
    for row in (["Item", "Price", "Share", "Sold"], ["Tea", price, 0.125, datetime.date(2025, 3, 1)], []):
        sheet.append(row)
    sheet.append(["Total", "=SUM(B2:B3)"])
    sheet["A1"].font, sheet["B2"].number_format, sheet["C2"].number_format = Font(bold=True), '"$"#,##0.00', "0%"
    book.create_sheet("Spare").sheet_state = "hidden"
    return _saved(book)


def docx():
    import docx

    document = docx.Document()
    document.add_heading("Quarterly memo", 1)
    document.add_paragraph("Sales were ").add_run("strong").bold = True
    for text, style in (("Hire", "List Number"), ("Ship", "List Number"), ("Aside", "List Bullet")):
        document.add_paragraph(text, style)
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Regions"
    table.cell(1, 0).text, table.cell(1, 1).text = "North", "12"
    document.add_picture(io.BytesIO(png()))
    return _saved(document)


def pptx():
    import pptx
    from pptx.chart.data import CategoryChartData
    from pptx.enum.chart import XL_CHART_TYPE

    deck, data = pptx.Presentation(), CategoryChartData()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Roadmap", "Build\nLaunch"
    slide.notes_slide.notes_text_frame.text = "Speak slowly"
    data.categories = ["Q1", "Q2"]
    data.add_series("Users", [10, 25])
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 10**6, 10**6, data)
    shapes.add_picture(io.BytesIO(png()), 0, 2 * 10**6)
    return _saved(deck)


def pdf(text="Invoice 42", catalog="", drawing=""):
    """It has no table of its objects, which readers rebuild."""
    content = f"BT /F 24 Tf 40 120 Td ({text}) Tj ET {drawing}"
    font = "<< /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 200] /Contents 4 0 R /Resources << /Font {font} >> >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer << /Root 1 0 R >>\n%%EOF\n".encode()
