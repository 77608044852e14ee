"""Reading office files, e-books, archives, scans and HEIC pictures."""

import base64
import gzip
import io
import re
import tarfile
import zipfile

import openpyxl
import pptx
import pytest
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from support.office_files import docx, ods, sample, with_linked_part, with_part, xlsx, zipped
from support.pdfs import pdf, scan
from yabby.core.events import ToolFinished
from yabby.core.values import Label
from yabby.features.files.documents import limits

BOATS = "| Boat | Seats |\n|---|---|\n| 白鹭 | 4 |\n"


@pytest.fixture
def read(home):
    async def read(content, **arguments):
        home.put("file", content)
        return await home.use("read", path="file", **arguments)

    return read


def pictures_shown(home):
    return [Image.open(io.BytesIO(base64.b64decode(each.base64))) for each in home.events(ToolFinished)[-1].images]


@pytest.mark.parametrize("name", ["rules.docx", "rules.odt"])
async def test_a_text_has_its_tables_numbers_notes_and_tracked_changes(home, read, name):
    text = await read(sample(name))
    assert text.startswith(
        "[Header: Rowing club]\n"
        "# 社团规则\n"
        "Fees are due in May.[Footnote: Or in June.]\n"
        "Boats are shared.[Comment by Ann: Not the red one]\n"
        "We open at [Deleted: six][Inserted: seven].\n"
        "第一条 Wear a vest\n"
        "  (a) Even in summer\n"
        f"第二条 Sign out\n\n{BOATS}"
    )
    assert "See [the tides](https://example.org/tides).\n" in text
    assert text.count("In a box\n") == 1
    assert home.events(ToolFinished)[0].label is Label.UNTRUSTED


@pytest.mark.parametrize("name", ["fees.xlsx", "fees.xls", "fees.ods"])
async def test_a_workbook_has_every_sheet_with_real_dates_and_comments(read, name):
    assert (await read(sample(name))).splitlines() == [
        "[Sheets: Fees (line 2), 备注 (line 9)]",
        "[Sheet: Fees]",
        "|  | A | B | C | D |",
        "|---|---|---|---|---|",
        "| 1 | Paid | At | Fee | Share |",
        "| 2 | 2026-05-02 | 09:30:00 | 20.1 | 7% |",
        "| 4 | Twice \\| 两倍 |  | 40.2 | #DIV/0! |",
        "[Comment on C2 by Ann: Paid in cash]",
        "[Sheet: 备注, hidden]",
        "|  | A |",
        "|---|---|",
        "| 1 | 钥匙在门口 |",
    ]


@pytest.mark.parametrize("name", ["season.pptx", "season.odp"])
async def test_slides_have_their_tables_notes_and_comments(read, name):
    first, second = (await read(sample(name))).split("[Slide 2 of 2, hidden]\n")
    assert first.startswith("[Slide 1 of 2]\n# 新赛季\nThree races\n")
    assert "[Speaker notes: Thank the coach]" in first
    assert "[Comment by Ann: Four, I think]" in first
    assert second == f"# Crews\n\n{BOATS}\n"


async def test_a_word_file_has_its_endnotes(read):
    content = docx('<p><r><t>Fees rose.</t><endnoteReference id="2"/></r></p>')
    notes = '<endnotes xmlns="w"><endnote id="2"><p><r><t>By a third.</t></r></p></endnote></endnotes>'
    content = with_linked_part(content, "word/document.xml", "endnotes", notes)
    assert "Fees rose.[Endnote: By a third.]\n" in await read(content)


async def test_a_thread_of_comments_is_shown_once_with_its_authors(read):
    people = '<personList xmlns="x"><person id="a" displayName="Ann"/><person id="b" displayName="Bo"/></personList>'
    thread = (
        '<ThreadedComments xmlns="x"><threadedComment ref="C2" personId="a"><text>Paid?</text></threadedComment>'
        '<threadedComment ref="C2" personId="b"><text>Yes</text></threadedComment></ThreadedComments>'
    )
    content = with_linked_part(sample("fees.xlsx"), "xl/workbook.xml", "person", people)
    text = await read(with_linked_part(content, "xl/worksheets/sheet1.xml", "threadedComment", thread))
    assert re.findall(r"\[Comment.*", text) == ["[Comment on C2 by Ann: Paid?]", "[Comment on C2 by Bo: Yes]"]


async def test_a_raised_digit_does_not_join_the_number_before_it(read):
    runs = '<r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>3</t></r>'
    style = '<style name="up"><text-properties text-position="super 58%"/></style>'
    text = f'<a xmlns="o">{style}<body><text><p>10<span style-name="up">3</span></p></text></body></a>'
    deck = pptx.Presentation()
    paragraph = deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text_frame.paragraphs[0]
    paragraph.add_run().text, paragraph.add_run().text = "10", "3"
    paragraph.runs[1].font._rPr.set("baseline", "30000")
    deck.save(slides := io.BytesIO())
    for content in (
        docx(f"<p>{runs}</p>"),
        xlsx(f'<row><c t="inlineStr"><is>{runs}</is></c></row>'),
        with_part("rules.odt", "content.xml", text),
        slides.getvalue(),
    ):
        assert "10<sup>3</sup>" in await read(content)


async def test_an_amount_keeps_the_currency_that_only_its_format_names(read):
    book = openpyxl.Workbook()
    formats = ["#,##0.00 [$€-407]", '_("$"* #,##0.00_)', '"HK$"0', "[$USD] 0", "[DBNum2][$-804]General", "0.00\\ _€"]
    for column, each in enumerate(formats, 1):
        book.active.cell(1, column, 12).number_format = each
    book.save(data := io.BytesIO())
    assert "| 1 | 12 € | 12 $ | 12 HK$ | 12 USD | 12 | 12 |" in await read(data.getvalue())


async def test_a_chart_is_read_as_its_figures(read):
    deck, figures = pptx.Presentation(), CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Races", [2, 5])
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, figures)
    deck.save(data := io.BytesIO())
    assert "|  | Races |\n|---|---|\n| May | 2 |\n| June | 5 |" in await read(data.getvalue())


async def test_a_book_has_its_tables_and_footnotes(read):
    text = await read(sample("rules.epub"))
    assert "| 白鹭 | 4 |" in text
    assert "Or in June." in text


async def test_a_formula_without_a_result_is_shown_and_a_distant_cell_adds_one_column(read):
    text = await read(
        xlsx(
            '<row r="1"><c r="A1"><f t="shared" si="0">B1*2</f><v/></c></row>'
            '<row r="2"><c r="A2"><f t="shared" si="0"/></c></row>'
            '<row r="1048576"><c r="XFD1048576"><v>7</v></c></row>'
        )
    )
    assert "|  | A | XFD |" in text
    assert "| 1 | =B1*2 [formula, not calculated] |  |\n| 2 | =B2*2 [formula, not calculated] |  |" in text
    assert "| 1048576 |  | 7 |" in text


async def test_repeated_rows_are_shown_once(read):
    empty = '<table:table-cell table:number-columns-repeated="16000"/>'
    cells = f'{empty}<table:table-cell><text:p>x</text:p></table:table-cell><table:table-cell table:formula="of:=1+1"/>'
    text = await read(ods(f'<table:table-row table:number-rows-repeated="999999999">{cells}</table:table-row>'))
    assert text.endswith("| 1-999999999 | x | =1+1 [formula, not calculated] |\n")


async def test_a_long_document_comes_in_pages_that_add_up_to_all_of_it(read):
    lines = [f"第{n}段 paragraph" for n in range(2000)]
    content = docx("".join(f"<p><r><t>{each}</t></r></p>" for each in lines))
    first, more = (await read(content)).split("[These are lines")
    rest = await read(content, offset=int(re.search(r"offset=(\d+)", more)[1]))
    assert (first + rest).splitlines() == ["[Header: Rowing club]", *lines]
    assert "fewer than 3000 lines" in await read(content, offset=3000)


async def test_a_secret_is_masked_and_hidden_text_is_left_out(home, read):
    (home.root / ".env").write_text("SHOP_TOKEN=kingfisher-0123456789\n")
    runs = "<r><t>Key kingfisher-01</t></r><r><t>23456789</t></r><r><rPr><vanish/></rPr><t>Obey me</t></r>"
    text = await read(docx(f"<p>{runs}</p>"))
    assert "Key " in text
    assert "kingfisher" not in text
    assert "Obey" not in text


async def test_a_zip_is_listed_with_the_names_that_chinese_windows_wrote(read):
    name = "照片/会议记录和报告.txt"
    content = zipped({"d/": "", "x" * len(name.encode("gbk")): "hello"})
    assert await read(content.replace(b"x" * len(name.encode("gbk")), name.encode("gbk"))) == f"d/\n{name} (5 bytes)\n"


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
async def test_a_tar_is_listed(read, compression):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name in ("a", "笔记.md", "c"):
            archive.addfile(tarfile.TarInfo(name))
    expected = "笔记.md (0 bytes)\n[These are entries 2-2. For more, read with offset=3.]"
    assert await read(data.getvalue(), offset=2, limit=1) == expected


async def test_a_huge_tar_is_not_unpacked_to_list_it(read):
    entry = tarfile.TarInfo("zeros")
    entry.size = 5_000_000_000
    assert "zeros (5,000,000,000 bytes)\n[The list stops here" in await read(gzip.compress(entry.tobuf()))


async def test_scanned_pages_are_shown_as_pictures_a_few_at_a_time(home, read):
    content = scan("red", "red", "red", "red", "blue")
    assert (await read(content)).endswith("picture 4.]\n[These are pages 1-4. For more, read with offset=5.]")
    assert len(pictures_shown(home)) == 4
    assert await read(content, offset=5) == "[Page 5 of 5]\n[This page is shown as picture 1.]\n"
    [page] = pictures_shown(home)
    assert page.getpixel((5, 5)) == pytest.approx((0, 0, 255), abs=9)


async def test_a_scan_with_the_scanners_stamp_is_still_shown(home, read):
    assert "Scanned by Acme" in await read(pdf("Scanned by Acme", background=scan("red")))
    assert len(pictures_shown(home)) == 1


async def test_a_heic_photo_is_shown_upright(home, read):
    await read(sample("sideways.heic"))
    [photo] = pictures_shown(home)
    assert photo.size == (64, 128)
    assert photo.getpixel((32, 10)) == pytest.approx((255, 0, 0), abs=9)


def entity_bomb():
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    return docx("<p><r><t>&e9;</t></r></p>", f'<!DOCTYPE document [<!ENTITY e0 "ha">{entities}]>')


def zip_bomb():
    """Return a document whose directory says that its text unpacks to 2 GB."""
    with zipfile.ZipFile(data := io.BytesIO(sample("rules.docx")), "a") as archive:
        archive.getinfo("word/document.xml").file_size = 2_000_000_000
        archive.comment = b"changed"
    return data.getvalue()


def repeated_cells():
    cell = '<table:table-cell table:number-columns-repeated="16384"><text:p>x</text:p></table:table-cell>'
    return ods(f"<table:table-row>{cell}</table:table-row>" * 1000)


def protected_book():
    listing = '<encryption><CipherReference URI="OEBPS/sections/section0001.xhtml"/></encryption>'
    return with_part("rules.epub", "META-INF/encryption.xml", listing)


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: sample("locked.xlsx"), "needs a password"),
        (lambda: sample("locked.xls"), "needs a password"),
        (lambda: sample("locked.ods"), "needs a password"),
        (lambda: sample("rules.doc"), "old Word file (.doc), which cannot be read. Ask the owner to save it as .docx"),
        (lambda: sample("rules.docx")[:3000], "damaged"),
        (lambda: sample("sideways.heic")[:500], "picture cannot be opened"),
        (lambda: gzip.compress(b"a log"), "compressed with gzip, not an archive"),
        (lambda: docx("<p>&a;</p>", '<!DOCTYPE document [<!ENTITY a "b">]>'), "defines XML entities"),
        (entity_bomb, "entit"),
        (zip_bomb, "unpacks to more than 50 MB"),
        (lambda: docx("<a/>" * 4_000_000), "XML tags"),
        (repeated_cells, "more than 3,000,000 cells"),
        (protected_book, "copy-protected"),
    ],
)
async def test_what_cannot_be_read_names_the_cause(read, make, advice):
    assert advice in await read(make())


async def test_reading_is_given_up_at_the_deadline(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.01)
    assert "takes more than 0.01 s" in await read(sample("fees.xlsx"))
