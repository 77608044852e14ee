"""Conversations can be found, renamed, pinned, archived and deleted, and the owner gets back to where they were."""

import pytest
from playwright.async_api import expect

from support.fake_models import HeldReply
from support.polling import soon
from support.web_app import PHONE, read, say, send, texts
from yabby.core.protocols import Reply
from yabby.features.memory.forget import Forget
from yabby.features.memory.service import MemoryService
from yabby.testing import call, calls, says

A, B = "web:0000000a", "web:0000000b"


async def sidebar(client, group=".sessions"):
    return texts(await read(client, "/sidebar"), f"{group} > a .clip:first-child")


async def change(client, session, do, **fields):
    return (await client.post("/sessions", params={"session": session}, json={"do": do, **fields})).json()


async def test_rename_pin_and_archive(gateway_home, web_client):
    await gateway_home.say("About apples", A)
    gateway_home.clock.advance(1)
    await gateway_home.say("About boats", B)
    assert await sidebar(web_client) == ["Main chat", "About boats", "About apples"]
    await change(web_client, A, "rename", title="  <b>果园</b>\n plans ")
    await change(web_client, A, "pin")
    await gateway_home.restart()
    assert await sidebar(gateway_home.http) == ["Main chat", "<b>果园</b> plans", "About boats"]
    await change(gateway_home.http, A, "rename", title="")
    await change(gateway_home.http, B, "archive")
    assert await sidebar(gateway_home.http) == ["Main chat", "About apples"]
    archived = await read(gateway_home.http, "/sessions", show="archived")
    assert texts(archived, ".conversations .row .clip:first-child") == ["About boats"]
    await send(gateway_home.http, "one more thing", B)
    assert "About boats" in await sidebar(gateway_home.http)
    assert "100 characters" in (await change(gateway_home.http, A, "rename", title="x" * 101))["error"]["message"]


async def test_forget_reaches_a_title(gateway_home, web_client):
    await gateway_home.say("hello", A)
    await change(web_client, A, "rename", title="Trip to Zanzibar")
    await gateway_home.session.run(Forget("Zanzibar"))
    assert "Zanzibar" not in gateway_home.everything_stored()


async def test_the_main_chat_stays_first_and_jobs_fold_away_under_readable_names(gateway_home, web_client):
    await gateway_home.say("hello")
    for number in range(35):
        gateway_home.clock.advance(1)
        await gateway_home.say(f"chat {number}", f"web:{number:08}")
    gateway_home.job(name="Digest", every="1h", message="digest")
    await gateway_home.advance_clock(3600)
    await gateway_home.http.post("/hooks/agent", json={"message": "ping"})
    await gateway_home.wait_until_idle()
    chats = await sidebar(web_client)
    assert chats[0] == "Main chat"
    assert "Digest" not in chats
    assert "Digest" in await sidebar(web_client, "#job-sessions")
    for group in ("chats", "jobs"):
        shown = " ".join(texts(await read(web_client, "/sessions", show=group), ".conversations .row"))
        assert not any(key in shown for key in ("web:", "cron:", "hook:", "fake.default"))


async def test_a_chat_that_begins_with_a_file_is_named_after_it(gateway_home, web_client):
    uploaded = await web_client.post("/chat/upload", params={"session": A, "name": "Q3 报告.txt"}, content=b"x")
    await send(web_client, "", A, files=[uploaded.json()["path"]])
    page = await read(web_client, "/chat", session=A)
    assert texts(page, "h1") == ["Q3 报告.txt"]
    assert texts(page, ".is-attachment .name") == ["Q3 报告.txt"]


@pytest.mark.parametrize(
    ("query", "found", "marked"),
    [
        ("PLUMB", ["The sink"], ["plumb"]),
        ("cafe thursday", ["The sink"], ["Café", "Thursday"]),
        ("锅炉", ["家裡的事"], ["鍋爐"]),
        ("sink", ["The sink"], ["sink"]),
        ('"100%"', ["家裡的事"], ['"100%"']),
        ("input_tokens", [], []),
    ],
)
async def test_search_finds_words_in_any_case_or_script(gateway_home, web_client, query, found, marked):
    gateway_home.model.script(
        says(f"{'Well… ' * 200}The plumber is at the Café on Thursday."), says('鍋爐 "100%" 好了')
    )
    await gateway_home.say("The sink", A)
    await gateway_home.say("家裡的事", B)
    page = await read(web_client, "/sessions", q=query)
    assert texts(page, ".conversations .row .clip:first-child") == found
    assert texts(page, ".found mark") == marked


async def test_delete_leaves_no_word_on_disk_and_keeps_what_the_chat_made(gateway_home, web_client):
    gateway_home.use_no_chat_app()
    gateway_home.model.on(
        "Zanzibar",
        Reply((call("write", path="list.txt", content="tent"), call("sessions_spawn", task="Study Timbuktu"))),
        says("Quagga."),
    )
    gateway_home.model.on("Timbuktu", says("Okapi."))
    await gateway_home.say("Plan for Zanzibar", A)
    for delay, text in (("1m", "Feed the Quagga"), ("1h", "pack")):
        gateway_home.model.script(calls("cron", action="add", name="Note", at=delay, say=text), says("Set."))
        await gateway_home.say("Remind me for the Okapi", A)
    await gateway_home.advance_clock(60)
    await gateway_home.say("Keep Wombat", B)
    memory = gateway_home.app.services[MemoryService]
    assert await memory.search("main", "Zanzibar", 5, 0)

    assert (await web_client.post("/sessions/delete", params={"session": A})).json()["ok"]
    on_disk = b"".join(x.read_bytes() for x in gateway_home.root.rglob("*") if x.is_file()).lower()
    assert [each for each in (b"zanzibar", b"timbuktu", b"okapi", b"quagga", b"wombat") if each in on_disk] == [
        b"wombat"
    ]
    assert [each.key for each in gateway_home.app.store.sessions()] == [B]
    assert await sidebar(web_client) == ["Main chat", "Keep Wombat"]
    assert texts(await read(web_client, "/chat", session=A), ".block") == []
    assert gateway_home.text("list.txt") == "tent"
    assert texts(await read(web_client, "/activity"), ".doing h3") == ["A deleted chat"]
    await gateway_home.advance_clock(3600)
    assert texts(await read(web_client, "/chat", session=A), ".is-report .prose") == ["pack"]

    await gateway_home.say("Start again", A)
    assert "Zanzibar" not in gateway_home.prompt()
    assert texts(await read(web_client, "/chat", session=A), "h1, .written") == ["Start again"]


async def test_delete_stops_a_running_turn_and_withdraws_its_cards(gateway_home, web_client):
    gateway_home.configure(more='[approvals]\nalways = ["write"]')
    gateway_home.model.script(calls("write", path="a.txt", content="x"), held := HeldReply(says("Never."), "Zanzi"))
    await gateway_home.say("write it", A)
    await send(web_client, "and more", A)
    await held.reached.wait()
    assert (await web_client.post("/sessions/delete", params={"session": A})).json()["ok"]
    assert texts(await read(web_client, "/activity"), ".approval") == []
    assert "Zanzi" not in gateway_home.everything_stored()
    assert await sidebar(web_client) == ["Main chat"]


@pytest.mark.slow
async def test_the_menu_works_by_keyboard_alone(gateway_home, owner_browser):
    page = await owner_browser.open("/chat/new")
    page.on("dialog", lambda each: each.accept())
    await page.keyboard.type("About apples\n")
    menu = page.get_by_role("button", name="Rename, pin, archive or delete")
    await menu.press("Enter")
    await page.keyboard.press("Tab")
    await page.keyboard.type("Orchard\n")
    await expect(page).to_have_title("Orchard · yabby")
    await expect(menu).to_be_focused()
    await page.keyboard.press("Enter")
    for _ in range(5):  # past the title, Rename, Pin and Archive
        await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.locator("h1")).to_have_text("Conversations")
    assert gateway_home.app.store.sessions() == []


@pytest.mark.slow
async def test_delete_leaves_the_chat_even_if_the_tab_hears_of_it_before_the_answer(gateway_home, owner_browser):
    async def answer_late(route):
        answer = await route.fetch()
        await page.wait_for_timeout(500)
        await route.fulfill(response=answer)

    page = await owner_browser.open(f"/chat?session={A}")
    page.on("dialog", lambda each: each.accept())
    await say(page, "About apples")
    await expect(page.locator(".is-reply")).to_have_count(1)
    await page.route("**/sessions/delete*", answer_late)
    await page.get_by_role("button", name="Rename, pin, archive or delete").click()
    await page.get_by_role("button", name="Delete", exact=True).click()
    await expect(page.locator("h1")).to_have_text("Conversations")


async def test_the_command_menu_works_by_keyboard_alone(gateway_home, owner_browser):
    page = await owner_browser.open()
    field, chosen = page.locator("#composer textarea"), page.locator("#commands [aria-selected=true] code")
    await page.keyboard.type("/r")
    first, second, *_ = await page.locator("#commands code:visible").all_inner_texts()
    await expect(chosen).to_have_text(first)
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(field).to_have_value(f"{second} ")
    await field.fill("/rule")  # a whole command, which is also the start of /rules
    await expect(chosen).to_have_count(0)
    await page.keyboard.press("ArrowUp")
    await expect(chosen).to_have_text("/rules")
    await page.keyboard.press("Escape")
    await expect(page.locator("#commands")).to_be_hidden()
    assert gateway_home.model.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("way", ["the browser's Back", "Back on the page", "Chat in the menu"])
async def test_the_owner_returns_to_the_same_place_in_the_same_chat(gateway_home, owner_browser, way):
    await gateway_home.start()
    for number in range(40):
        await gateway_home.say(f"number {number}", A)
    page = await owner_browser.open(f"/chat?session={A}", **PHONE)
    place = page.get_by_text("number 12", exact=True)
    while await page.locator(".earlier").count():  # a button changes height when Chromium's touch emulation ends
        await page.evaluate("scrollTo(0, 0)")
    await place.evaluate("(each) => each.scrollIntoView({ block: 'center' })")
    link = page.locator(".is-message:has-text('number 12') + .is-reply").get_by_role("link", name="X-ray")
    await link.hover()
    top = (await place.bounding_box())["y"]
    await link.click()
    await expect(page.locator("h1")).to_have_text("X-ray")
    if way == "the browser's Back":
        await page.go_back()
    elif way == "Back on the page":
        await page.get_by_label("Back to the chat").click()
    else:
        await page.goto("/usage")
        await page.locator(".menu").tap()
        await page.get_by_role("link", name="Chat", exact=True).click()
    await expect(place).to_be_in_viewport()
    assert (await place.bounding_box())["y"] == pytest.approx(top, abs=3)
    await say(page, "still live")
    await expect(page.get_by_text("still live")).to_be_in_viewport()
    await soon(lambda: len(gateway_home.model.requests) == 41)


@pytest.mark.slow
async def test_a_match_deep_in_a_long_reply_is_marked_and_in_view(gateway_home, owner_browser):
    gateway_home.model.script(says("Filler.\n\n" * 100 + "The plumber comes.\n\n" + "Filler.\n\n" * 100))
    page = await owner_browser.open("/usage")
    await gateway_home.say("The sink", A)
    await page.get_by_label("Search the conversations").click()
    await expect(page.get_by_role("searchbox")).to_be_focused()
    await page.keyboard.type("plumber\n")
    await page.locator(".found").click()
    await expect(page.locator("#chat mark")).to_have_text("plumber")
    await expect(page.locator("#chat mark")).to_be_in_viewport()


async def test_delete_takes_the_sessions_of_the_chats_finished_jobs_with_it(gateway_home, web_client):
    gateway_home.use_no_chat_app()
    for schedule, task in (({"at": "1m"}, "Look up Zanzibar"), ({"every": "1h"}, "Look up Wombat")):
        gateway_home.model.script(calls("cron", action="add", name=task, message=task, **schedule), says("Set."))
        await gateway_home.say(f"{task} on a schedule", A)
    await gateway_home.run_for(3600)
    assert await sidebar(web_client, "#job-sessions") == ["Look up Wombat", "Look up Zanzibar"]
    await web_client.post("/sessions/delete", params={"session": A})
    assert await sidebar(web_client, "#job-sessions") == ["Look up Wombat"]
    assert "Zanzibar" not in gateway_home.everything_stored()


async def test_the_owners_message_from_any_place_ends_archiving_and_a_guests_does_not(gateway_home, web_client):
    async def write():
        await gateway_home.say("from a terminal", A)
        await gateway_home.ask("from the app")
        await gateway_home.ask("from a guest", "guest")

    await write()
    for each in gateway_home.app.store.sessions():
        await change(web_client, each.key, "archive")
    await write()
    [still_archived] = [each for each in gateway_home.app.store.event_reader.sessions() if each.is_archived]
    assert still_archived.public
