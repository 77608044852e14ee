"""The Files page, and the files that a chat shows: each turn's own, at the version of that turn."""

import io
import os
from pathlib import Path

import pytest
from PIL import Image
from playwright.async_api import expect

from support.pdfs import pdf
from support.skips import require_sandbox
from support.web_app import read, say, texts
from yabby.core.changes import digest
from yabby.core.messages import Attachment
from yabby.core.protocols import Reply
from yabby.core.values import Words
from yabby.store.snapshots.store import Snapshots
from yabby.testing import call, calls, says

DOCUMENTS = Path(__file__).parents[2] / "support" / "documents"


def svg(width):
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="10"/>'


def png(width):
    Image.new("RGB", (width, 10), "teal").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def later(home, reply):
    """Return a step of the model's that takes a second. Versions are told apart by their times."""
    return lambda _: home.clock.advance(1) or reply


async def contents(client, page, selector, attribute="href"):
    """Return the content of the file that each of these elements leads to."""
    addresses = [each.attributes[attribute].replace("/files?", "/file?") for each in page.css(selector)]
    return [(await client.get(each)).text for each in addresses]


@pytest.mark.slow
async def test_each_reply_shows_its_own_version_of_a_picture_also_after_a_reload(gateway_home, owner_browser):
    require_sandbox()
    page = await owner_browser.open()
    for count, width in enumerate((40, 70), 1):
        gateway_home.put(f"source-{width}", png(width))
        copy = calls("exec", command=f"cp source-{width} plot.png")
        gateway_home.model.script(later(gateway_home, copy), says("Here is ![it](plot.png)"))
        await say(page, "plot it")
        await expect(page.locator(".is-reply img")).to_have_count(count)
    for _ in range(2):
        await expect(page.locator(".is-reply img").first).to_have_js_property("naturalWidth", 40)
        await expect(page.locator(".is-reply img").last).to_have_js_property("naturalWidth", 70)
        await page.reload()


async def test_versions_within_a_turn_after_the_owners_edit_and_after_a_deletion(gateway_home, web_client):
    overwrite = Reply((Words(text="First: plot.svg"), call("write", path="plot.svg", content=svg(2))))
    gateway_home.model.script(calls("write", path="plot.svg", content=svg(1)), overwrite, says("Second: plot.svg"))
    now = gateway_home.clock.now
    gateway_home.clock.now = lambda: gateway_home.clock.advance(0.001) or now()  # it runs, as a real clock does
    await gateway_home.say("plot it")
    gateway_home.put("plot.svg", svg(3))
    gateway_home.model.script(says("Yours: plot.svg"))
    await gateway_home.say("look")
    (gateway_home.workspace / "plot.svg").unlink()
    await gateway_home.say("thanks")
    page = await read(web_client, "/chat")
    assert await contents(web_client, page, ".is-reply img", "src") == [svg(1), svg(2), svg(3)]
    viewer = await web_client.get(page.css_first(".written a").attributes["href"])
    assert "It has been deleted since." in viewer.text


@pytest.mark.parametrize("edit", [svg(2), svg(22), None])
async def test_a_reply_keeps_its_version_before_any_turn_has_seen_the_owners_edit(gateway_home, web_client, edit):
    gateway_home.model.script(calls("write", path="a.svg", content=svg(1)), says("See a.svg"))
    await gateway_home.say("draw")
    (file := gateway_home.workspace / "a.svg").unlink()
    if edit:
        file.write_text(edit)
        os.utime(file, (0, gateway_home.clock.now().timestamp() + 60))
    assert await contents(web_client, await read(web_client, "/chat"), ".written a") == [svg(1)]


async def test_a_version_whose_copy_is_gone_is_marked_and_not_passed_off(gateway_home, web_client):
    gateway_home.model.script(calls("write", path="a.svg", content=svg(1)), says("See a.svg"))
    await gateway_home.say("draw")
    gateway_home.model.script(later(gateway_home, calls("write", path="a.svg", content=svg(2))), says("Done."))
    await gateway_home.say("again")
    snapshots = gateway_home.app.services[Snapshots]
    with snapshots.transaction():
        snapshots.space.delete([digest(svg(1).encode())])
    assert texts(await read(web_client, "/chat"), ".is-reply .attachment .chip") == ["changed since"]


@pytest.mark.parametrize(
    ("path", "reply", "link"),
    [
        ("totals.csv", "I saved it as totals.csv.", "totals.csv"),
        ("Q3 report.pdf", "The result is in Q3 report.pdf, as asked.", "Q3 report.pdf"),
        ("out.pdf", "已存成out.pdf請查收", "out.pdf"),
        ("报告/第三季度.xlsx", "见**报告/第三季度.xlsx**。", "报告/第三季度.xlsx"),
        ("a (1).tar.gz", "Unpack (a (1).tar.gz)", "a (1).tar.gz"),
        ("deep/down/totals.csv", "I saved the spreadsheet.", None),
        ("totals.csv", "See https://example.org/totals.csv or other/totals.csv or subtotals.csv", None),
    ],
)
async def test_a_written_file_opens_from_its_turn_whatever_the_reply_calls_it(
    gateway_home, web_client, path, reply, link
):
    gateway_home.model.script(says("Hello."), calls("write", path=path, content="made"), says(reply), says("Bye."))
    for text in ("hi", "make it", "bye"):
        await gateway_home.say(text)
    page = await read(web_client, "/chat")
    assert texts(page, ".prose a[href^='/files']") == ([link] if link else [])
    assert await contents(web_client, page, ".written a") == ["made"]
    assert texts(page, ".is-written + .is-message .bubble") == ["bye"]


async def test_files_of_a_sub_agent_and_of_an_approved_call_are_listed_and_many_are_folded(gateway_home, web_client):
    gateway_home.model.on("delegate", calls("sessions_spawn", task="Do ten"), says("Done."))
    gateway_home.model.on("Do ten", Reply(tuple(call("write", path=f"{n}.txt", content="x") for n in range(10))))
    await gateway_home.say("delegate")
    page = await read(web_client, "/chat")
    rest = await web_client.get(page.css_first(".is-written details").attributes["data-load"])
    assert texts(page, ".written li") == [f"{n}.txt" for n in range(8)]
    assert rest.text.count("<li>") == 2

    gateway_home.configure(more='[approvals]\nalways = ["write"]')
    gateway_home.model.script(calls("write", path="late.txt", content="x"))
    await gateway_home.say("write", "other")
    gateway_home.clock.advance(60)
    await gateway_home.say("/approve", "other")
    assert texts(await read(web_client, "/chat", session="other"), ".is-reply + .is-written li") == ["late.txt"]


async def test_a_received_file_is_shown_and_downloaded_under_its_senders_name(gateway_home, web_client):
    gateway_home.channel.files["h"] = b"x"
    await gateway_home.ask("", attachments=(Attachment(kind="file", name="bill.txt", handle="h"),))
    await web_client.post("/chat/upload", params={"name": "1-note.txt"}, content=b"x")
    own = ["12-monkeys.pdf", "2026-plan.txt", "202701-report.pdf", "accede-plan.pdf"]
    for name in (*own, "0a1b2c-agenda.txt"):
        gateway_home.put(f"inbox/{name}", "x")
    page = await read(web_client, "/files", path="inbox")
    assert texts(page, ".rows .grow") == ["1-note.txt", *own, "agenda.txt", "bill.txt"]
    download = await web_client.get(page.css(".rows a")[-1].attributes["href"].replace("/files?", "/file?"))
    assert download.headers["content-disposition"] == 'attachment; filename="bill.txt"'


@pytest.mark.parametrize(
    "content",
    ['名,n\n"a,b",<i>\n'.encode(), '名;n\r\n\r\n"a,b";<i>\r\n'.encode("utf-8-sig"), "名\tn\na,b\t<i>".encode("utf-16")],
)
async def test_a_table_is_previewed_however_it_was_saved(gateway_home, web_client, content):
    gateway_home.put("T.CSV", content)
    assert texts(await read(web_client, "/files", path="T.CSV"), ".sheet :is(th, td)") == ["名", "n", "a,b", "<i>"]


@pytest.mark.slow
async def test_documents_and_pictures_have_previews(gateway_home, web_client):
    for name in ("fees.xlsx", "rules.docx", "locked.xlsx", "sideways.heic"):
        gateway_home.put(name, (DOCUMENTS / name).read_bytes())
    gateway_home.put("long.pdf", pdf(*(f"Page text {n}" for n in range(1, 8))))
    assert "钥匙在门口" in texts(await read(web_client, "/files", path="fees.xlsx"), "article td")
    assert texts(await read(web_client, "/files", path="rules.docx"), "article h1") == ["社团规则"]
    assert "no preview" in texts(await read(web_client, "/files", path="locked.xlsx"), ".note")[0]
    pages = (await read(web_client, "/files", path="long.pdf", **{"from": 6})).css(".pdf-page")
    assert ["Page text 7" in each.attributes["alt"] for each in pages] == [False, True]
    thumbnail = (await read(web_client, "/files")).css_first(".thumbnail img")
    sizes = [
        Image.open(io.BytesIO((await web_client.get(x.attributes["src"])).content)).size for x in (pages[0], thumbnail)
    ]
    assert max(sizes[0]) > 1000
    assert max(sizes[1]) <= 128


async def test_no_route_serves_what_is_outside_the_workspace(gateway_home, web_client):
    (gateway_home.workspace / "link.png").symlink_to(gateway_home.root / "config.toml")
    for route in ("/files", "/file", "/file/picture", "/file/page", "/frame"):
        for path in ("../config.toml", "link.png"):
            assert (await web_client.get(route, params={"path": path, "at": 1})).status_code == 404, (route, path)


async def test_an_open_file_shows_that_it_has_changed_and_by_whom(gateway_home, owner_browser):
    gateway_home.put("plan.md", "rest\n")
    page = await owner_browser.open("/files?path=plan.md&edit=1")
    await page.clock.install()
    await page.reload()
    await page.locator("#editor textarea").fill("my words")
    gateway_home.model.script(calls("edit", path="plan.md", old_text="rest", new_text="run"))
    await gateway_home.say("Change the plan", "web:0000000a")
    await page.clock.run_for(3_000)
    await expect(page.locator("#watched")).to_contain_text("This file has changed since you opened it.")
    await expect(page.locator("#watched")).to_contain_text("Written by the agent in “Change the plan”")
    await expect(page.locator("#editor textarea")).to_have_value("my words")


async def test_a_files_page_says_who_wrote_it_and_notices_a_change_from_outside(gateway_home, web_client):
    await web_client.post("/files", params={"path": "a.txt"}, json={"text": "mine", "version": "", "base": ""})
    page = await read(web_client, "/files", path="a.txt")
    assert "Edited by you in the web app" in texts(page, "#about-file")[0]
    watch = page.css_first("body").attributes["data-watch"]
    assert "has changed" not in (await web_client.get(watch)).text
    gateway_home.put("a.txt", "from an editor")
    assert "has changed" in (await web_client.get(watch)).text
    assert "by you" not in texts(await read(web_client, "/files", path="a.txt"), "#about-file")[0]
