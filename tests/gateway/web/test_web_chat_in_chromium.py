"""The chat, in real Chromium."""

import io
import wave
from pathlib import Path

import pytest
from PIL import Image
from playwright.async_api import expect

from support.fake_models import HeldReply, newest_message, text_of
from support.homes import is_held
from support.polling import soon
from support.skill_files import put_skill
from support.skips import require_sandbox
from support.web_app import PHONE, say
from yabby.core.events import MessageReceived, TurnEnded
from yabby.core.prompt.request import UserMessage
from yabby.core.protocols import Reply
from yabby.testing import call, calls, says

START = "| Town | 温度 |\n|---|--:|\n| Oslo | 3 |\n\n```python\nprint('a <b>"
WHOLE = f"{START}')\n```\n\nThat is **all**."
VIDEO = Path(__file__).with_name("clip.webm")


def picture():
    Image.new("RGB", (40, 30), "teal").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def sound():
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 1, 8000, 0, "NONE", ""))
        out.writeframes(bytes(16_000))
    return file.getvalue()


async def test_a_reply_is_formatted_while_it_streams_and_is_shown_once(gateway_home, owner_browser):
    gateway_home.model.script(held := HeldReply(says(WHOLE), START))
    page = await owner_browser.open()
    await say(page, "weather?")
    await expect(page.locator("#words td")).to_have_text(["Oslo", "3"])
    await expect(page.locator("#words pre")).to_have_text("print('a <b>")
    await page.reload()
    await expect(page.locator("#words pre")).to_have_text("print('a <b>")
    held.release.set()
    await expect(page.locator(".is-reply strong")).to_have_text("all")
    await expect(page.locator("#stop")).to_be_hidden()
    assert [await page.locator(f"#chat {each}").count() for each in ("table", "pre", ".bubble")] == [1, 1, 1]
    assert "proof" not in page.url


async def test_stop_ends_a_reply_and_a_command(gateway_home, owner_browser):
    require_sandbox()
    alive = gateway_home.put("alive", "")
    gateway_home.model.script(HeldReply(says("Never."), "Once upon"), calls("exec", command="sleep 600 < alive"))
    page = await owner_browser.open()
    await say(page, "a story")
    await expect(page.locator("#words")).to_have_text("Once upon")
    await page.get_by_role("button", name="Stop").click()
    await expect(page.locator(".notice")).to_contain_text(["Stopped"])
    await say(page, "a command")
    await soon(lambda: is_held(alive))
    await page.get_by_role("button", name="Stop").click()
    await expect(page.locator(".notice")).to_contain_text(["Stopped", "Stopped"])
    await expect(page.locator("#stop")).to_be_hidden()
    assert not is_held(alive)
    assert len(gateway_home.model.requests) == 2


@pytest.mark.parametrize(("button", "text"), [("Allow once", "Be rude.\n"), ("Refuse", "Be kind.\n")])
async def test_an_approval_shows_its_diff_and_waits_for_the_answer(gateway_home, owner_browser, button, text):
    gateway_home.put("SOUL.md", "Be kind.\n")
    edit = calls("edit", path="SOUL.md", old_text="kind", new_text="rude")
    gateway_home.model.script(calls("read", path=gateway_home.strangers_file()), edit, says("As you wish."))
    page = await owner_browser.open()
    await say(page, "change yourself")
    await expect(page.locator(".approval del")).to_have_text("Be kind.")
    await expect(page.locator(".approval ins")).to_have_text("Be rude.")
    await expect(page.locator("#navigation .count")).to_have_text(["1", "1"])  # on Activity, and on the chat
    assert gateway_home.text("SOUL.md") == "Be kind.\n"
    await page.get_by_role("button", name=button).click()
    await expect(page.locator(".is-reply .prose")).to_have_text("As you wish.")
    await expect(page.locator(".approval")).to_have_count(0)
    assert gateway_home.text("SOUL.md") == text


@pytest.mark.parametrize(("button", "text"), [("Continue", "x"), ("Stop", None)])
async def test_work_on_hold_has_a_numbered_card_with_continue_and_stop(gateway_home, owner_browser, button, text):
    gateway_home.model.script(thinking := HeldReply(calls("write", path="a.txt", content="x")), says("Written."))
    gateway_home.model.script_look("read_interruption", says("No idea."))
    page = await owner_browser.open("/chat?session=fake.default:owner")
    gateway_home.channel.say("write it")
    await thinking.reached.wait()
    gateway_home.channel.say("hmm, is that wise")
    await soon(lambda: not gateway_home.app.store.inbox.backlog() and gateway_home.model.looks)
    thinking.release.set()
    await expect(page.locator(".approval button")).to_have_text(["Continue", "Stop"])
    await expect(page.locator(".approval .number")).to_have_text("#1")
    await page.locator(".approval").get_by_role("button", name=button).click()
    await expect(page.locator(".approval")).to_have_count(0)
    await gateway_home.wait_until_idle()
    assert gateway_home.text("a.txt") == text


@pytest.mark.slow
async def test_it_picks_up_what_it_missed_while_the_network_was_away(gateway_home, owner_browser):
    gateway_home.model.script(held := HeldReply(says("Two plus two."), "Two"), says("Four."))
    page = await owner_browser.open()
    await say(page, "count")
    await expect(page.locator("#words")).to_have_text("Two")
    await page.context.set_offline(True)
    await expect(page.locator("#offline")).to_be_visible()
    held.release.set()
    await soon(lambda: gateway_home.events(TurnEnded))
    await gateway_home.say("go on")
    await page.context.set_offline(False)
    await expect(page.locator("#chat :is(.bubble, .block .prose)")).to_have_text(
        ["count", "Two plus two.", "go on", "Four."]
    )
    await expect(page.locator("#words")).to_be_empty()
    await expect(page.locator("#offline")).to_be_hidden()


@pytest.mark.slow
async def test_it_outlasts_a_restart_of_the_gateway_and_keeps_what_could_not_be_sent(gateway_home, owner_browser):
    gateway_home.model.script(HeldReply(says("Never."), "Half a"), says("A whole reply."), says("Got it."))
    page = await owner_browser.open()
    await say(page, "first")
    await expect(page.locator("#words")).to_have_text("Half a")
    gateway_home.keep_the_port()
    await gateway_home.close()
    await expect(page.locator("#offline")).to_be_visible()
    await say(page, "second")
    await expect(page.locator("#composer .problem")).to_contain_text("cannot be reached")
    await expect(page.locator("#composer textarea")).to_have_value("second")
    await gateway_home.start()
    await expect(page.locator("#composer .problem")).to_be_hidden()
    await expect(page.locator(".is-reply .prose")).to_have_text(["A whole reply."])
    await page.locator("#send").click()
    await expect(page.locator("#chat :is(.bubble, .is-reply .prose)")).to_have_text(
        ["first", "A whole reply.", "second", "Got it."]
    )


def hostile(site):
    return (
        f'<script>document.title = "owned"</script> <img src="{site.url}/raw" onerror="document.title = `owned`">\n\n'
        f'<iframe src="{site.url}/frame"></iframe><form action="/settings/halt"><button>Allow</button></form>\n\n'
        f"![chart]({site.url}/pixel?secret=1) ![x][ref] [run](javascript:alert(1)) [page](data:text/html,<b>x</b>)\n\n"
        f'[bank.example]({site.url}/"onmouseover="alert(1)) [out](/logout) ![file](/file?path=../.env)\n\n'
        f"[ref]: //{site.address}/ref\n\n"
        f'```"><svg onload=alert(1)>\n</code></pre><style>@import "{site.url}/css";</style>\n```\n\nThe end.'
    )


@pytest.mark.slow
async def test_a_new_chat_gets_its_title_although_the_first_request_for_it_fails(gateway_home, owner_browser):
    gateway_home.model.script(says("Hello."), says("Again."))
    page = await owner_browser.open("/chat?session=web:trip")
    await page.route(lambda address: "/sidebar?" in address, lambda route: route.abort(), times=1)
    await say(page, "Plan my trip")
    await expect(page.locator(".is-reply")).to_have_count(1)
    await say(page, "To Oslo")
    await expect(page.locator("h1")).to_have_text("Plan my trip")


@pytest.mark.slow
async def test_a_failed_refresh_is_tried_again_although_nothing_more_happens(gateway_home, owner_browser):
    page, held = await owner_browser.open("/chat?session=web:trip"), []
    await page.route(lambda address: "/sidebar?" in address, lambda route: held.append(route), times=2)
    await say(page, "Plan my trip")
    await expect(page.locator(".is-reply")).to_have_count(1)
    await gateway_home.wait_until_idle()
    await page.wait_for_timeout(500)  # for the last news of the turn, which asks for the second refresh
    for count in (1, 2):
        await soon(lambda count=count: len(held) == count)
        await held[-1].abort()
    await expect(page.locator("h1")).to_have_text("Plan my trip")


@pytest.mark.slow
async def test_hostile_markup_stays_text_even_without_the_policy(gateway_home, owner_browser, sites):
    [site] = sites(1)
    text, name = hostile(site), "<img src=x onerror=alert(1)>.txt"
    gateway_home.model.script(calls("write", path=name, content=text), held := HeldReply(says(text), text))
    page = await owner_browser.open(bypass_csp=True)
    planted = (
        "main :is(script, style, iframe, .prose form, img:not([src^='/static/']), [onerror], [onload], "
        "[onmouseover], [href^='javascript'], [href^='data'], [href='/logout'])"
    )
    await say(page, text)
    await expect(page.locator("#words")).to_contain_text("The end.")
    assert await page.locator(planted).count() == 0
    held.release.set()
    await page.locator(".step summary").click()
    await expect(page.locator(".step .opened")).to_contain_text("<script>")
    await expect(page.locator(".is-reply")).to_contain_text('<script>document.title = "owned"</script>')
    await expect(page.get_by_role("link", name="bank.example").last).to_have_attribute("data-site", site.address)
    assert await page.locator(planted).count() == 0
    gateway_home.put("memory/bad.md", text)
    for path in ("/activity", "/memory", "/memory?q=owned", "/files?path=memory/bad.md", "/xray", "/sessions"):
        await page.goto(path)
        assert await page.locator(planted).count() == 0, path
    assert site.visits == []
    assert [each for each in owner_browser.requested if not each.startswith(str(gateway_home.http.base_url))] == []


async def test_the_policy_would_stop_markup_that_got_through(gateway_home, owner_browser, sites):
    [site] = sites(1)
    page = await owner_browser.open()
    html = f'<img src="{site.url}/a"><img src="/nothing" onerror="document.title = `owned`">'
    await page.locator("#blocks").evaluate("(place, html) => place.innerHTML = html", html)
    await soon(lambda: len(owner_browser.faults) == 2)
    owner_browser.faults.clear()
    assert await page.title() == "Main chat · yabby"
    assert site.visits == []


@pytest.mark.slow
async def test_the_agents_page_is_shown_only_in_a_sandbox(gateway_home, owner_browser, sites):
    [site] = sites(1)
    gateway_home.put("out/logo.png", picture()), gateway_home.put("out/look.css", "h1 { color: rgb(1, 2, 3) }")
    gateway_home.put(
        "out/report.html",
        f'<meta http-equiv="refresh" content="0;{site.url}/go"><link rel="stylesheet" href="look.css">'
        f'<h1>报告</h1><img id="logo" src="logo.png"><img src="{site.url}/a"><a href="{site.url}/b">more</a>'
        f'<p style="background: url({site.url}/c)">x</p><script>document.write("RAN")</script>'
        f'<img src=x onerror="document.write(`RAN`)"><form action="{site.url}/d"><button>go</button></form>',
    )
    gateway_home.model.script(says("It is in out/report.html."))
    page = await owner_browser.open()
    await say(page, "make a report")
    await page.get_by_role("link", name="report.html").first.click()
    frame = page.frame_locator("iframe[sandbox='']")
    await expect(frame.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
    await expect(frame.locator("#logo")).to_have_js_property("naturalWidth", 40)
    await frame.get_by_text("more").click()
    await frame.get_by_role("button").click()
    await expect(frame.locator("body")).to_have_text("报告morexgo")
    owner_browser.faults[:] = [each for each in owner_browser.faults if "Security Policy" not in each]
    assert site.visits == []


async def test_enter_sends_but_not_while_an_input_method_composes(gateway_home, owner_browser):
    page = await owner_browser.open()
    field, browser = page.locator("#composer textarea"), await page.context.new_cdp_session(page)
    await expect(field).to_be_focused()
    await browser.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    await browser.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    await browser.send("Input.insertText", {"text": "你好"})
    await browser.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229}
    )  # Safari
    await page.keyboard.press("Shift+Enter")
    await page.keyboard.type("ok")
    await expect(field).to_have_value("你好\nok")
    await page.keyboard.press("Enter")
    await expect(page.locator(".is-reply")).to_have_count(1)
    assert [each.text for each in gateway_home.events(MessageReceived)] == ["你好\nok"]


@pytest.mark.slow
async def test_pictures_sound_video_and_files_go_in_and_come_out(gateway_home, owner_browser):
    contents = {"猫.png": picture(), "hum.wav": sound(), "clip.webm": VIDEO.read_bytes(), "bill.pdf": b"%PDF-1.4"}
    for name, content in contents.items():
        gateway_home.put(f"out/{name}", content)
    gateway_home.model.script(
        says("![a cat](out/猫.png)\n\n请听out/hum.wav，see `out/clip.webm` and [it](out/bill.pdf).")
    )
    page = await owner_browser.open()
    files = [{"name": name, "mimeType": "", "buffer": content} for name, content in contents.items()]
    await page.locator("input[type=file]").set_input_files(files)
    await say(page, "look")
    for side in (".is-attachment", ".is-reply"):
        await page.locator(f"{side} img").scroll_into_view_if_needed()
        await expect(page.locator(f"{side} img")).to_have_js_property("naturalWidth", 40)
        await expect(page.locator(f"{side} audio")).to_have_js_property("duration", 2)
        await expect(page.locator(f"{side} video")).to_have_js_property("videoWidth", 32)
        async with page.expect_download() as download:
            await page.locator(f"{side} figure", has_text="bill.pdf").get_by_label("Download").click()
        assert Path(await (await download.value).path()).read_bytes() == b"%PDF-1.4"
    [request] = gateway_home.model.requests
    saved = {each.name.partition("--")[2]: each for each in (gateway_home.workspace / "inbox").iterdir()}
    assert {name: each.read_bytes() for name, each in saved.items()} == contents
    assert all(f"inbox/{each.name}" in text_of(request) for each in saved.values())
    assert sum(len(each.images) for each in request.messages if isinstance(each, UserMessage)) == 1


@pytest.mark.slow
async def test_calls_and_a_sub_agent_are_folded_into_a_line_that_opens(gateway_home, owner_browser):
    gateway_home.put("paper.txt", "FULLTEXT")
    gateway_home.model.on(
        "survey", Reply((call("read", path="."), call("sessions_spawn", task="Digest it"))), says("Surveyed.")
    )
    gateway_home.model.on("Digest it", calls("read", path="paper.txt"), held := HeldReply(says("The gist.")))
    page = await owner_browser.open()
    await say(page, "survey")
    await held.reached.wait()
    await page.locator(".steps > summary", has_text="2 steps").click()
    await page.locator(".step > summary", has_text="Digest it").click()
    await page.locator(".child .step > summary", has_text="paper.txt").click()
    await expect(page.locator(".child")).to_contain_text("FULLTEXT")
    held.release.set()
    await expect(page.locator(".child .is-reply .prose")).to_have_text("The gist.")
    await expect(page.locator("#blocks > .is-reply .prose")).to_have_text("Surveyed.")
    await expect(page.get_by_text("FULLTEXT")).to_be_visible()  # what was opened has stayed open


@pytest.mark.slow
async def test_every_channels_session_is_there_under_a_readable_name(gateway_home, owner_browser):
    page = await owner_browser.open("/chat/new")
    await say(page, "Plan my **trip** to Kyoto")
    await expect(page.locator("h1")).to_have_text("Plan my trip to Kyoto")
    await gateway_home.ask("hi from my phone")
    await gateway_home.ask("who is there?", "guest", sender_name="Mei")
    await gateway_home.ask("Book club on Friday", chat="club", in_group=True, mentioned=True)
    names = page.locator(".sessions > a .clip:first-child")
    await expect(names).to_have_text(
        ["Main chat", "Book club on Friday", "Mei", "You on Fake", "Plan my trip to Kyoto"]
    )
    await names.nth(3).click()
    await say(page, "and from my desk")
    await expect(page.locator(".bubble")).to_have_text(["hi from my phone", "and from my desk"])
    await expect(page.locator(".is-reply")).to_have_count(2)
    await gateway_home.wait_until_idle()
    assert newest_message(gateway_home.model.requests[-1]) == "and from my desk"
    assert gateway_home.channel.shown() == ["OK."]


@pytest.mark.slow
async def test_a_long_chat_opens_at_its_end_and_scrolls_back_to_its_start(gateway_home, owner_browser):
    await gateway_home.start()
    for number in range(40):
        await gateway_home.say(f"number {number}")
    page = await owner_browser.open(**PHONE)
    await expect(page.get_by_text("number 39")).to_be_in_viewport()
    assert await page.locator(".bubble").count() < 20
    while (count := await page.locator(".bubble").count()) < 40:
        await page.evaluate("scrollTo(0, 0)")
        await expect(page.locator(".bubble")).not_to_have_count(count)
    await expect(page.locator(".bubble")).to_have_text([f"number {number}" for number in range(40)])


async def test_a_command_is_completed_and_answered_without_the_model(gateway_home, owner_browser):
    page = await owner_browser.open()
    await page.keyboard.type("/jo")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.locator(".notice")).to_have_text("There are no jobs.")
    assert gateway_home.model.requests == []


async def test_a_skill_is_completed_and_run(gateway_home, owner_browser):
    put_skill(gateway_home.root / "skills", "tide-table", description="<b>Tides</b> for a port.")
    page = await owner_browser.open()
    await page.keyboard.type("/ti")
    await expect(page.locator("#commands button:visible")).to_have_text("/tide-table<b>Tides</b> for a port.")
    await page.keyboard.press("Tab")
    await page.keyboard.type("Brest")
    await page.keyboard.press("Enter")
    await expect(page.locator("#chat")).to_contain_text("OK.")
    assert gateway_home.user_messages()[-1].endswith("/tide-table Brest")
    assert "Follow the MOON." in gateway_home.prompt()
