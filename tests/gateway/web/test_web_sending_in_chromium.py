"""What the owner sends arrives once and in order, and what is not sent is not lost."""

import asyncio

import pytest
from playwright.async_api import expect

from support.polling import soon
from support.servers.media_apis import FakeMediaApi, wav
from support.web_app import read, say, send, texts
from yabby.core.events import MessageReceived

FILE = {"name": "big.bin", "mimeType": "", "buffer": bytes(2_000_000)}


def received(home, session="main"):
    return [each.text for each in home.app.session(session).journal.events if isinstance(each, MessageReceived)]


def uploads(home):
    return [each.stat().st_size for each in home.workspace.glob("inbox/*")]


async def lose_the_answer(route):
    await route.fetch()
    await route.abort()


async def slow_uploads(page, bytes_a_second):
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Network.enable")
    speeds = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": bytes_a_second}
    await devtools.send("Network.emulateNetworkConditions", speeds)
    return lambda: devtools.send("Network.emulateNetworkConditions", speeds | {"uploadThroughput": -1})


async def start_a_slow_upload(page):
    speed_up = await slow_uploads(page, 200_000)
    await page.locator("input[type=file]").set_input_files(FILE)
    await say(page, "here it is")
    await page.wait_for_function("() => document.querySelector('#outgoing progress')?.value > 0")
    return speed_up


@pytest.mark.parametrize(("reloads", "more"), [(False, ""), (True, ""), (True, "and the rent")])
async def test_a_message_whose_answer_was_lost_is_not_taken_twice(gateway_home, owner_browser, reloads, more):
    page = await owner_browser.open()
    field = page.locator("#composer textarea")
    await page.route("**/chat/send*", lose_the_answer, times=1)
    await say(page, "pay the bill")
    await expect(field).to_have_value("pay the bill")
    if reloads:
        await page.reload()
        await expect(field).to_have_value("pay the bill")
    await say(page, f"pay the bill\n{more}")
    await page.wait_for_function("() => sessionStorage.getItem('yabby-outgoing') === '[]'")
    assert received(gateway_home) == ["pay the bill", *filter(None, [more])]


@pytest.mark.slow
async def test_a_reload_while_a_message_is_on_its_way_neither_loses_nor_doubles_it(gateway_home, owner_browser):
    async def never_answer(route):
        await route.fetch()
        await asyncio.Event().wait()

    page = await owner_browser.open()
    await page.route("**/chat/send*", never_answer, times=1)
    await say(page, "pay the bill")
    await expect(page.locator(".bubble")).to_have_count(1)
    async with page.expect_response("**/chat/send*"):
        await page.reload()
    await expect(page.locator("#composer textarea")).to_have_value("")
    assert received(gateway_home) == ["pay the bill"]


@pytest.mark.slow
async def test_a_follow_up_waits_behind_a_file_of_60_megabytes(gateway_home, owner_browser):
    page = await owner_browser.open()
    speed_up = await slow_uploads(page, 5_000_000)
    await page.evaluate("""() => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(60_000_000)], "big.bin"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }""")
    await say(page, "here it is")
    await say(page, "what is in it?")
    await expect(page.locator("#outgoing li .clip")).to_have_text(["big.bin · here it is", "what is in it?"])
    await page.wait_for_function("() => document.querySelector('#outgoing progress').value > 0.02")
    assert received(gateway_home) == []
    await speed_up()
    await expect(page.locator(".bubble")).to_have_text(["here it is", "what is in it?"])
    assert uploads(gateway_home) == [60_000_000]


@pytest.mark.slow
async def test_cancel_ends_an_upload_and_gives_the_words_back(gateway_home, owner_browser):
    page = await owner_browser.open()
    await start_a_slow_upload(page)
    await say(page, "what is in it?")
    await page.get_by_role("button", name="Cancel").first.click()
    await expect(page.locator("#composer textarea")).to_have_value("here it is\nwhat is in it?")
    await expect(page.locator("#outgoing li, #picked li")).to_have_count(0)
    await say(page, "never mind")
    await expect(page.locator(".bubble")).to_have_text(["never mind"])
    assert uploads(gateway_home) == []


async def test_a_stop_does_not_wait_behind_an_upload_and_takes_it_back(gateway_home, owner_browser):
    page = await owner_browser.open()
    await start_a_slow_upload(page)
    await say(page, "Stop!")
    await expect(page.locator(".notice")).to_have_text("Nothing is running.")
    await expect(page.locator("#composer textarea")).to_have_value("here it is")
    await expect(page.locator("#picked li")).to_have_text("big.bin")
    await expect(page.locator("#outgoing li")).to_have_count(0)
    assert received(gateway_home) == []


@pytest.mark.slow
async def test_picked_files_and_an_upload_outlast_a_change_of_page(gateway_home, owner_browser):
    page = await owner_browser.open()
    dialogs = []
    page.on("dialog", lambda each: dialogs.append(each.type) or each.dismiss())
    await page.locator("input[type=file]").set_input_files(FILE)
    await page.get_by_label("New chat").click()
    await expect(page.locator("h1")).to_have_text("New chat")
    await expect(page.locator("#picked li")).to_have_count(0)
    await page.get_by_role("link", name="Main chat").click()
    await expect(page.locator("#picked li")).to_have_text("big.bin")
    speed_up = await slow_uploads(page, 200_000)
    await say(page, "here it is")
    await page.get_by_role("link", name="Usage").click()
    await expect(page.locator(".pinned #outgoing li .clip")).to_have_text("big.bin · here it is")
    assert dialogs == []
    await speed_up()
    await soon(lambda: received(gateway_home) == ["here it is"])
    assert uploads(gateway_home) == [2_000_000]


@pytest.mark.slow
async def test_a_voice_note_is_recorded_and_sent_as_sound(gateway_home, owner_browser):
    gateway_home.configure(more="[speech]\nvoice_notes = false")
    page = await owner_browser.open()
    await page.get_by_label("Record a voice note").click()
    await page.get_by_label("Discard the recording").click()
    await page.get_by_label("Record a voice note").click()
    await expect(page.locator("#recording time")).to_have_text("00:01")
    await page.keyboard.press("Enter")
    await expect(page.locator(".is-attachment .name")).to_have_text("Voice note")
    await page.wait_for_function("() => document.querySelector('.is-attachment audio').readyState > 0")
    [recording] = gateway_home.workspace.glob("inbox/*")
    assert recording.read_bytes().startswith(b"\x1a\x45\xdf\xa3")  # WebM


@pytest.mark.parametrize(("spoken", "messages"), [("买牛奶", ["买牛奶"]), ("Stop.", [])])
async def test_a_voice_notes_transcript_is_its_message(gateway_home, web_client, serve, spoken, messages):
    api = serve(FakeMediaApi())
    gateway_home.configure(more=f'{api.table()}\n[speech]\ntranscribe = "media/whisper-1"')
    sound = wav(spoken.encode("utf-16-le"))
    path = (await web_client.post("/chat/upload", params={"name": "voice-note.wav"}, content=sound)).json()["path"]
    await send(web_client, "", files=[path])
    assert received(gateway_home) == messages
    assert len(texts(await read(web_client, "/chat"), ".is-attachment audio")) == len(messages)


async def test_a_voice_note_without_speech_is_reported_in_its_own_chat_alone(gateway_home, web_client, serve):
    gateway_home.configure(more=f'{serve(FakeMediaApi()).table()}\n[speech]\ntranscribe = "media/whisper-1"')
    sound = wav(" ".encode("utf-16-le"))
    path = (await web_client.post("/chat/upload", params={"name": "voice-note.wav"}, content=sound)).json()["path"]
    assert (await send(web_client, "", files=[path]))["notices"] == ["No speech was heard in that voice note."]
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == []
    await soon(lambda: not gateway_home.session.is_working)
    assert texts(await read(web_client, "/chat"), "#working") == []
