"""The built-in skill that makes documents, sheets and decks."""

import json
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

import yabby
from support.office_files import sample
from support.skips import require_sandbox

SCRIPTS = Path(yabby.__file__).parent / "skills/make-document/scripts"
TABLE = "| Boat | Seats |\n|---|---|\n| 白鹭 | 4 |\n"


@pytest.fixture
def run(home):
    require_sandbox()

    async def run(command):
        return await home.use("exec", command=f'"$YABBY_PYTHON" {SCRIPTS}/{command}')

    return run


async def test_a_document_has_what_its_markdown_had(home, run):
    Image.new("RGB", (40, 20)).save(home.workspace / "the map.webp")
    lists = "1. One\n   - Inner\n2. Two\n\nThen [go](https://example.org/):\n\n1. Again"
    home.put("a.md", f"# 规则\n**注意：**请签名\n\n{lists}\n\n{TABLE}\n![Map](<the map.webp>)")
    assert "Made out/a.docx" in await run("make.py a.md out/a.docx")
    assert await home.use("read", path="out/a.docx") == (
        "# 规则\n注意：请签名\n1. One\n  - Inner\n2. Two\nThen [go](https://example.org/):\n1. Again\n"
        f"\n{TABLE}\n[Picture: Map]\nMap\n"
    )


async def test_a_deck_has_a_slide_for_each_heading(home, run):
    home.put("a.md", f"# 新赛季\nFor members\n\n## Crews\n- Two boats\n> Thank the coach\n\n{TABLE}")
    await run("make.py a.md a.pptx")
    assert await home.use("read", path="a.pptx") == (
        "[Slide 1 of 2]\n# 新赛季\nFor members\n"
        f"[Slide 2 of 2]\n# Crews\nTwo boats\n\n{TABLE}\n[Speaker notes: Thank the coach]\n"
    )


async def test_text_in_a_cell_never_becomes_a_formula(home, run):
    texts = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "{=A1}", "#N/A", "007", "13800138000", "03/04/2026"]
    home.put(
        "a.csv", f'=Name,Price,Day\n{chr(10).join(texts)}\n茶,"$1,200.50",2026-03-04\nRice,"3,5"\n'.encode("utf-16")
    )
    assert "formulas skip them: B12 (3,5)" in await run("make.py a.csv a.xlsx")
    sheet = openpyxl.load_workbook(home.workspace / "a.xlsx").active
    assert [(each.value, each.data_type) for each in sheet["A"]] == [
        (each, "s") for each in ["=Name", *texts, "茶", "Rice"]
    ]
    assert sheet["A2"].quotePrefix
    assert sheet["B11"].value == 1200.5
    assert sheet["C11"].value.date() == date(2026, 3, 4)


async def test_a_changed_sheet_gets_a_formula_only_where_one_is_asked_for(home, run):
    home.put("fees.xlsx", sample("fees.xlsx"))
    book = openpyxl.load_workbook(home.workspace / "fees.xlsx")
    book["Fees"]["A5"].number_format = "@"
    book.save(home.workspace / "fees.xlsx")
    home.put("changes.json", json.dumps({"Fees": {"C4": "=C2", "C5": {"formula": "SUM(C2:C3)"}, "A5": "1.10"}}))
    await run("change_cells.py fees.xlsx changes.json new.xlsx")
    sheet = openpyxl.load_workbook(home.workspace / "new.xlsx")["Fees"]
    assert (sheet["C4"].value, sheet["C4"].data_type) == ("=C2", "s")
    assert (sheet["C5"].value, sheet["C5"].data_type) == ("=SUM(C2:C3)", "f")
    assert sheet["A5"].value == "1.10"
    assert sheet["C2"].comment.text == "Paid in cash"


async def test_a_slide_that_would_overflow_is_refused(home, run):
    home.put("a.md", "# Everything\n" + "- A line\n" * 40)
    assert 'The slide "Everything" holds too much' in await run("make.py a.md a.pptx")
    assert not (home.workspace / "a.pptx").exists()
