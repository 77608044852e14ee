"""What yabby says unprompted is marked on its chat until the owner has read it, in whichever place."""

import pytest
from playwright.async_api import expect

from support.polling import soon
from support.web_app import PHONE, read, send, texts
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Usage, Words
from yabby.features.memory.forget import Forget
from yabby.features.messaging.held_messages import HeldMessages
from yabby.testing import calls, fails, says

TRIP = "web:0a1b2c3d"


@pytest.fixture
def web_only(gateway_home):
    gateway_home.use_no_chat_app()
    return gateway_home


async def marks(client):
    """Return the count in the tab's title, and each marked chat's title with its count."""
    page = await read(client, "/sidebar")
    marked = {x.css_first(".clip").text(): x.css_first(".count").text() for x in page.css(".sessions a:has(.count)")}
    return int(page.css_first("#navigation").attributes["data-count"]), marked


async def add_job(home, session=TRIP, **job):
    home.model.script(calls("cron", action="add", name="Tides", **job), says("Set."))
    await home.say("Plan the trip", session)


async def test_a_reminder_marks_its_chat_until_that_is_opened(web_only, web_client):
    await add_job(web_only, at="5m", say="Pack the tent")
    assert await marks(web_client) == (0, {})
    await web_only.advance_clock(300)
    await read(web_client, "/chat")
    assert await marks(web_client) == (1, {"Plan the trip": "1"})
    assert texts(await read(web_client, "/chat", session=TRIP), ".is-report .prose") == ["Pack the tent"]
    assert await marks(web_client) == (0, {})
    assert web_only.app.services[HeldMessages].take_for_terminal() == []


async def test_what_a_terminal_has_shown_is_read_in_the_web_app_too(web_only, web_client):
    await add_job(web_only, at="5m", say="Pack the tent")
    await web_only.advance_clock(300)
    assert web_only.app.services[HeldMessages].take_for_terminal() == ["Pack the tent"]
    assert await marks(web_client) == (0, {})


async def test_a_promised_check_marks_its_chat(web_only, web_client):
    web_only.model.script(says("I'll check the oven again in 20 minutes."), says("It is done."))
    await web_only.say("Is it baked?", TRIP)
    await web_only.advance_clock(1200)
    assert await marks(web_client) == (1, {"Is it baked?": "1"})


async def test_a_jobs_failure_appears_in_the_chat_that_made_it_and_not_in_the_prompt(web_only, web_client):
    await add_job(web_only, every="1h", message="look up the tides")
    web_only.model.script(fails(Fault.ACCOUNT, "no credit"))
    await web_only.advance_clock(3600)
    assert await marks(web_client) == (1, {"Plan the trip": "1"})
    for _ in range(2):  # it stays there once it has been read
        notices = texts(await read(web_client, "/chat", session=TRIP), ".notice")
        assert notices[-1] == "The job “Tides” failed. mock/test failed: no credit"
    await web_only.say("thanks", TRIP)
    assert "no credit" not in web_only.prompt()


async def test_the_daily_cap_marks_the_main_chat_once(web_only, web_client):
    web_only.configure(agent="daily_cost = 1")
    web_only.job(name="Digest", every="1h", message="digest")
    web_only.model.script(Reply((Words(text="NO_REPLY"),), Usage(input_tokens=10, cost=2)))
    await web_only.run_for(3 * 3600)
    assert await marks(web_client) == (1, {"Main chat": "1"})
    assert "reached today's cap" in texts(await read(web_client, "/chat"), ".notice")[0]


async def test_an_open_card_counts_until_it_is_answered_however_often_it_is_seen(web_only, web_client):
    web_only.configure(more='[approvals]\nalways = ["write"]')
    web_only.model.script(calls("write", path="a.txt", content="x"))
    await web_only.say("Plan the trip", TRIP)
    await read(web_client, "/chat", session=TRIP)
    assert await marks(web_client) == (1, {"Plan the trip": "1"})
    await web_only.say("/deny", TRIP)
    assert await marks(web_client) == (0, {})


async def test_with_a_chat_app_it_is_in_both_places_and_writing_in_the_app_reads_it(gateway_home, web_client):
    await add_job(gateway_home, every="1h", say="High tide")
    assert await gateway_home.advance_clock(3600) == ["High tide"]
    assert await marks(web_client) == (1, {"Plan the trip": "1"})
    await gateway_home.ask("hello", "guest")
    assert await marks(web_client) == (1, {"Plan the trip": "1"})
    await gateway_home.ask("thanks")
    assert await marks(web_client) == (0, {})
    assert texts(await read(web_client, "/chat", session=TRIP), ".is-report .prose") == ["High tide"]


async def test_an_answer_in_a_chat_app_is_never_unread(gateway_home, web_client):
    await gateway_home.ask("hello")
    await gateway_home.ask("/status")
    await gateway_home.ask("hello all", chat="club", in_group=True, mentioned=True)
    assert await marks(web_client) == (0, {})


async def test_an_answer_that_comes_after_the_owner_has_left_is_unread(web_only, web_client):
    for _ in range(2):
        await send(web_client, "Plan the trip", TRIP)
        await soon(lambda: not web_only.app.session(TRIP).is_working)
    assert await marks(web_client) == (1, {"Plan the trip": "1"})
    await web_client.post("/sessions/read")
    assert await marks(web_client) == (0, {})


async def test_going_on_with_a_chat_in_a_terminal_reads_its_last_answer(web_only, web_client):
    await send(web_client, "Plan the trip", TRIP)
    await soon(lambda: web_only.app.store.unread.counts())
    await web_only.say("And the way back?", TRIP)
    assert await marks(web_client) == (0, {})


async def test_a_mark_outlasts_a_holiday_and_its_text_does_not_outlast_forget(web_only, web_client):
    web_only.configure(agent='reflection = "off"')
    await add_job(web_only, at="5m", say="The code is Zanzibar")
    await web_only.advance_clock(300)
    await web_only.advance_clock(20 * 86_400)
    await web_only.session.run(Forget("Zanzibar"))
    assert (await marks(web_client))[0] == 1
    assert "Zanzibar" not in web_only.everything_stored()


@pytest.mark.slow
async def test_a_toast_and_the_title_tell_of_it_on_any_page_and_in_a_hidden_tab(web_only, owner_browser):
    page = await owner_browser.open("/usage", **PHONE)
    hidden = await page.context.new_page()
    await hidden.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")
    await hidden.clock.install()
    await hidden.goto("/settings")
    await add_job(web_only, at="5m", say="**Pack** <b>the</b> tent")
    await web_only.advance_clock(300)
    await expect(page).to_have_title("(1) Usage · yabby")
    await hidden.clock.run_for(10_000)
    await expect(hidden).to_have_title("(1) Settings · yabby")
    await page.locator("#toasts").get_by_role("link", name="Pack <b>the</b> tent").click()
    await expect(page).to_have_title("Plan the trip · yabby")
    await expect(page.locator(".is-report")).to_contain_text("tent")
    await expect(page.locator("#toasts > *")).to_have_count(0)
    await hidden.clock.run_for(10_000)
    await expect(hidden).to_have_title("Settings · yabby")
