"""Search, Usage, Activity and Schedule show what is true."""

import pytest
from playwright.async_api import expect

from support.fake_models import HeldReply
from support.polling import soon
from support.skips import require_sandbox
from support.web_app import PHONE, read, send, texts
from yabby.core.protocols import Reply
from yabby.core.values import Usage, Words
from yabby.testing import calls, says


def uses(tokens):
    return Reply((Words(text="Done."),), Usage(input_tokens=tokens, cost=tokens / 1000))


async def test_search_marks_the_match_sets_neighbours_apart_and_names_skipped_files(gateway_home, web_client):
    long = f"- {'Nothing much happened. ' * 30}The plumbers fixed the <boiler>."
    gateway_home.put("memory/2027-01-05.md", f"- Bought rice.\n  {long}\n  - Fed the cat.\n- Train was late.\n")
    gateway_home.put("memory/damaged.md", b"\x00\xff\x00\x01" * 100)
    page = await read(web_client, "/memory", q="plumber boiler")
    assert texts(page, ".found mark") == ["plumbers", "boiler"]
    assert len(texts(page, ".found")) == 1
    assert texts(page, ".found")[0].index("plumbers") < 40
    assert texts(page, ".neighbours li") == ["Bought rice.", "Fed the cat."]
    assert texts(page, "#skipped li")[0].startswith("memory/damaged.md was not searched.")


@pytest.mark.slow
async def test_a_match_far_down_a_file_and_a_line_is_in_view(gateway_home, owner_browser):
    gateway_home.put(
        "memory/2027-01-05.md", "- 无事。\n" * 200 + f"- {'今天天气很好。' * 130}鍋爐修好了。\n" + "- 无事。\n" * 200
    )
    page = await owner_browser.open("/memory?q=锅炉", **PHONE)
    await page.locator(".found mark").click()
    await expect(page.locator("#line mark")).to_have_text("鍋爐")
    await expect(page.locator("#line mark")).to_be_in_viewport()


@pytest.mark.slow
async def test_usage_shows_a_day_by_job_and_model_and_keeps_jobs_of_one_name_apart(gateway_home, owner_browser):
    gateway_home.configure(agent='reflection = "off"')
    await gateway_home.start()
    gateway_home.model.script(uses(100), uses(200)), gateway_home.spare.script(uses(300))
    await gateway_home.ask("hello")
    first = gateway_home.job(name="Digest", cron="0 8 * * *", message="news")
    second = gateway_home.job(name="Digest", cron="0 9 * * *", message="mail", model="mock/spare")
    await gateway_home.run_for(86_400)
    page = await owner_browser.open("/usage", **PHONE)
    rows = page.locator("#day tbody th")
    await expect(page.locator("#day h2")).to_contain_text("Today")
    await expect(rows).to_have_text([f"Digest ({second.id})mock/spare", f"Digest ({first.id})mock/test", "In all"])
    await page.locator(".columns").get_by_label("Yesterday", exact=True).tap()
    await expect(rows).to_have_text(["Chatsmock/test"])


async def test_activity_sorts_by_the_end_and_does_not_call_the_owners_edits_news(gateway_home, web_client):
    since = int(gateway_home.clock.now().timestamp() * 1000)
    gateway_home.model.on("long", calls("write", path="a.txt", content="x"), held := HeldReply(says("Long.")))
    gateway_home.model.on("short", calls("write", path="b.txt", content="x"), says("Short."))
    await send(web_client, "long", "slow")
    await held.reached.wait()
    gateway_home.clock.advance(60)
    await send(web_client, "short", "quick")
    await soon(lambda: gateway_home.app.store.unread.counts())
    gateway_home.clock.advance(60)
    held.release.set()
    await soon(lambda: not gateway_home.app.session("slow").is_working)
    gateway_home.clock.advance(60)
    await web_client.post("/files", params={"path": "c.txt"}, json={"text": "mine", "version": "", "base": ""})
    page = await read(web_client, "/activity", since=since)
    assert texts(page, "#doings :is(h2, h3)") == ["While you were away", "slow", "quick", "Today", "Your edit"]
    await read(web_client, "/chat", session="quick")
    page = await read(web_client, "/activity", since=since)
    assert texts(page, "#doings :is(h2, h3)") == ["While you were away", "slow", "Today", "Your edit", "quick"]


async def test_every_number_that_activity_uses_is_on_a_card(gateway_home, web_client):
    gateway_home.model.script(calls("write", path="a.txt", content="x"))
    await gateway_home.say("make a list")
    number = (await read(web_client, "/activity")).css_first(".doing [name=id]").attributes["value"]
    await web_client.post("/activity/undo", json={"id": number})
    undo, turn = texts(await read(web_client, "/activity"), ".change-number")
    assert turn == f"Change {number}"
    assert undo.endswith(f"Undoes change {number}: make a list")
    assert f"undo change {number}" in (await web_client.get("/activity/log")).text


async def test_a_job_shows_its_id_and_is_removed_without_opening_a_fold(gateway_home, owner_browser):
    await gateway_home.start()
    job = gateway_home.job(name="Tea", every="1h", say="Tea time")
    page = await owner_browser.open("/schedule", **PHONE)
    page.on("dialog", lambda each: each.accept())
    await expect(page.locator(f"#job-{job.id} h3")).to_contain_text(job.id)
    await page.get_by_role("button", name="Remove").tap()
    await expect(page.locator(f"#job-{job.id}")).to_have_count(0)


async def test_usage_says_at_least_while_some_calls_of_a_model_have_no_price(gateway_home, web_client):
    gateway_home.model.script(Reply((Words(text="Done."),), Usage(input_tokens=10)), uses(500))
    await gateway_home.say("one"), await gateway_home.say("two")
    assert "≥ $0.50" in texts(await read(web_client, "/usage"), "#day tbody tr")[0]


async def test_activity_describes_a_changed_picture_in_the_owners_language(gateway_home, web_client):
    gateway_home.put("plot.png", b"\x89PNG\x00\xff")
    gateway_home.model.script(calls("exec", command="echo more >> plot.png"))
    require_sandbox()
    await gateway_home.say("change it")
    await web_client.post("/settings/language", json={"language": "zh"})
    [diff] = texts(await read(web_client, "/activity"), ".diff")
    assert "字节" in diff


async def test_a_form_feed_stays_within_its_line_of_a_diff(gateway_home, web_client):
    gateway_home.model.script(calls("write", path="a.txt", content="one\ftwo\nthree\n"))
    await gateway_home.say("write it")
    first, second = texts(await read(web_client, "/activity"), ".diff .added")
    assert first.startswith("one")
    assert first.endswith("two")
    assert second == "three"
