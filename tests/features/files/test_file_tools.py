"""The tools that read, write and edit files."""

import base64
import io
import os

import pytest
from PIL import Image

from support.pdfs import pdf
from yabby.core.events import ToolFinished
from yabby.core.protocols import Reply
from yabby.core.values import Call
from yabby.workspace import disk


async def test_a_long_file_comes_in_pages_that_add_up_to_all_of_it(home):
    home.put("long.txt", text := "".join(f"第{n}行 line\n" for n in range(6000)))
    pages, offset = [], 1
    while offset:
        page, _, more = (await home.use("read", path="long.txt", offset=offset)).partition("[These are lines")
        pages.append(page)
        offset = more and int(more.partition("offset=")[2].rstrip(".]"))
    assert "".join(pages) == text
    assert len(pages) == 3
    for page in pages:
        assert len(page.encode()) <= 32_000


async def test_pages_shrink_with_the_models_window(home):
    home.model.context_window = 8_000
    home.put("long.txt", "line\n" * 6000)
    assert "offset=801" in await home.use("read", path="long.txt")


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        ("\ufeffa\r\nb\r\n", {}, "a\nb\n"),
        ("a\nb\nc\n", {"offset": "2", "limit": 1}, "b\n[These are lines 2-2. For more, read with offset=3.]"),
        ("a\nb\n", {"offset": 0, "limit": None}, "a\nb\n"),
        ("GIF89a is a format\n", {}, "GIF89a is a format\n"),
        ("", {}, "[It is empty.]"),
        ("a\n", {"offset": 5}, "There are fewer than 5 lines. Use a smaller offset."),
        ("x" * 100_000 + "\nnext", {"offset": 2}, "next"),
    ],
    ids=range(7),
)
async def test_reading_text(home, content, arguments, expected):
    home.put("a.txt", content)
    assert await home.use("read", path="a.txt", **arguments) == expected


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("你好你好\n".encode() + b"\xff", "Line 2 is damaged"),
        (b"\0\1\2", "not text"),
        (b"x" * 100_000, "Cut after 32,000 bytes"),
        (b"\x89PNG\r\n\x1a\nbroken", "picture cannot be opened"),
        (b"%PDF-1.7 broken", "PDF is damaged"),
        (pdf("x", password="p"), "needs a password"),
        (pdf(""), "page is blank"),
    ],
    ids=range(7),
)
async def test_what_cannot_be_read_says_what_to_try(home, content, advice):
    home.put("file", content)
    assert advice in await home.use("read", path="file")


async def test_missing_files_and_pipes(home):
    home.put("docs/Question.txt", "")
    os.mkfifo(home.workspace / "pipe")
    assert "Did you mean docs/Question.txt?" in await home.use("read", path="docs/question.text")
    assert "Read the folder above" in await home.use("read", path="docs/no/such")
    assert "not a regular file" in await home.use("read", path="pipe")
    assert "not a regular file" in await home.use("write", path="pipe", content="x")
    assert "is a folder" in await home.use("write", path="docs", content="x")


async def test_reading_a_folder(home):
    home.put("d/b.txt", "12345")
    home.put("d/A/x", "")
    (home.workspace / "d" / "c").symlink_to("nowhere")
    assert await home.use("read", path="d") == "A/\nb.txt (5 bytes)\nc (link)\n"


async def test_reading_a_pdf_by_page(home):
    home.put("paper", pdf("Tides", "The moon", "The end"))
    result = await home.use("read", path="paper", offset=2, limit=1)
    assert result == "[Page 2 of 3]\nThe moon\n[These are pages 2-2. For more, read with offset=3.]"


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF"])
async def test_a_photo_is_turned_upright_and_scaled_down(home, form):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    Image.new("RGB", (3136, 1568), "blue").save(home.workspace / "photo", form, exif=sideways)
    await home.use("read", path="photo")
    [image] = home.events(ToolFinished)[0].images
    sent = Image.open(io.BytesIO(base64.b64decode(image.base64)))
    assert sent.size == (784, 1568)
    assert sent.get_format_mimetype() == image.media_type


async def test_sixteen_bit_grey_keeps_its_shade(home):
    Image.new("I;16", (4, 4), 0x4000).save(home.workspace / "scan.png")
    await home.use("read", path="scan.png")
    sent = Image.open(io.BytesIO(base64.b64decode(home.events(ToolFinished)[0].images[0].base64)))
    assert sent.getpixel((0, 0)) == (64, 64, 64)


async def test_a_bad_byte_spoils_only_the_page_that_holds_it(home):
    home.put("log", b"a\nb\n\xff\n")
    assert (await home.use("read", path="log", limit=2)).startswith("a\nb\n")
    assert (await home.use("read", path="log")).startswith("Line 3 is damaged")


async def test_write_makes_folders_keeps_permissions_and_finds_the_owners_spelling(home):
    home.put("run.sh", "old").chmod(0o750)
    home.put("Soul.md", "old")
    await home.use("write", path="SOUL.md", content="new")
    await home.use("write", path="run.sh", content="new")
    await home.use("write", path="a/b/c.txt", content="一\r\n")
    assert (home.workspace / "a/b/c.txt").read_bytes() == "一\r\n".encode()
    assert (home.workspace / "run.sh").stat().st_mode & 0o777 == 0o750
    assert home.text("Soul.md") == "new"
    assert "SOUL.md" not in os.listdir(home.workspace)


async def test_a_failed_write_leaves_the_file_as_it_was(home, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    home.put("d/a.txt", "keep")
    home.put("d/locked.txt", "keep").chmod(0o444)
    await home.use("read", path="d/a.txt")
    await home.use("read", path="d/locked.txt")
    assert "read-only" in await home.use("write", path="d/locked.txt", content="new")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in await home.use("write", path="d/a.txt", content="new")
    assert {each.name: each.read_text() for each in (home.workspace / "d").iterdir()} == {
        "a.txt": "keep",
        "locked.txt": "keep",
    }


def test_a_link_swapped_in_after_the_gate_is_not_followed(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "file").write_text("keep")
    (tmp_path / "folder").symlink_to("private")
    (tmp_path / "file").symlink_to("private/file")
    for path in (tmp_path / "folder" / "file", tmp_path / "file"):
        with pytest.raises(OSError, match=r"Not a directory|symbolic links"):
            disk.read_file(path, 1)
        with pytest.raises(OSError, match=r"Not a directory|not a regular file"):
            disk.replace_file(path, b"x")
    assert (tmp_path / "private" / "file").read_text() == "keep"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\nc", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\nc"),
        (b"a\r\nb\nc\rd\xff\xfe\t \n\n", "b", "1\n2", b"a\r\n1\n2\nc\rd\xff\xfe\t \n\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\r\nb\r\n", "a\nb\n", b"a\nb\n"),
        (b"50%\r100%\n", "50%", "x\ny", b"x\ny\r100%\n"),
        (b"a\r\nlast", "last", "x\ny", b"a\r\nx\r\ny"),
        ("价格(.*)$1".encode(), "(.*)", r"\1$&", r"价格\1$&$1".encode()),
    ],
)
async def test_edit_changes_no_byte_outside_the_edit(home, before, old, new, after):
    path = home.put("a.txt", before)
    assert (await home.use("edit", path="a.txt", old_text=old, new_text=new)).startswith("Edited")
    assert path.read_bytes() == after


@pytest.mark.parametrize(
    ("old", "advice"),
    [
        ("same", "first at lines 1 and 3"),
        ("aa", "more than once"),
        ("colour = red", "Line 2 is similar"),
        ("", "Not run"),
    ],
)
async def test_an_edit_that_is_not_exact_changes_nothing(home, old, advice):
    home.put("a.txt", text := "same\ncolor = red\nsame\naaa\n")
    assert advice in await home.use("edit", path="a.txt", old_text=old, new_text="x")
    assert home.text("a.txt") == text


@pytest.mark.parametrize(
    ("text", "old", "difference"),
    [
        (
            "a\nmilk  \neggs",
            "milk\neggs",
            'Line 2, at the end of the line, after "milk": the file has 2 spaces + 1 line',
        ),
        ("if x:\n\tgo()", "if x:\n    go()", "Line 2, at its start: the file has 1 tab, and old_text has 4 spaces."),
        ("if x:\n\tgo()", "    go()", "Line 2, at its start: the file has 1 tab, and old_text has 4 spaces."),
        ("5\u00a0kg", "5 kg", 'after "5": the file has 1 no-break space (U+00A0), and old_text has 1 space.'),
        ("pass\u200bword", "password", "the file has 1 zero width space (U+200B), and old_text has nothing."),
        ("第一章\u3000开始", "第一章 开始", "the file has 1 ideographic space (U+3000)"),
        ("done\r\nnext", "done ", "the file has 1 line end, and old_text has 1 space."),
    ],
    ids=range(7),
)
async def test_an_edit_that_misses_by_unseen_characters_names_them(home, text, old, difference):
    home.put("a.txt", text)
    assert difference in await home.use("edit", path="a.txt", old_text=old, new_text="x")


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("writ", "{}", "Did you mean write?"),
        ("write", '{"file": "a", "content": "x"}', "path: Field required"),
        ("write", '{"path": "a", "content": "x", "mode": "a"}', "mode: Extra inputs"),
        ("write", '{"path": "a\\u0000", "content": "x"}', "NUL"),
        ("write", '["a", "x"]', "one JSON object"),
        ("write", "[" * 5000, "not valid JSON"),
        ("call_tool", '{"name": "call_tool"}', "There is no tool"),
    ],
    ids=range(7),
)
async def test_a_malformed_call_says_how_to_mend_it(home, name, arguments, advice):
    home.model.script(Reply((Call(name=name, arguments=arguments),)))
    assert (await home.say("go")).reply == "OK."
    assert advice in home.results()[0]
    assert home.text("a") is None


async def test_rarer_tools_are_found_and_called_through_the_two_fixed_ones(home):
    assert (await home.use("find_tools", query="")).startswith("process: Run a long command")
    assert '"enum":["start"' in await home.use("find_tools", query="Running servers")
    assert "no background" in await home.use("call_tool", name="process", arguments={"action": "list"})
    assert "no background" in await home.use("process", action="list")
    assert {tuple(tool.name for tool in each.tools) for each in home.model.requests} == {
        (
            "read",
            "write",
            "edit",
            "exec",
            "web_search",
            "web_fetch",
            "add_rule",
            "memory_search",
            "remember",
            "wait",
            "sessions_spawn",
            "remind",
            "find_tools",
            "call_tool",
        )
    }
