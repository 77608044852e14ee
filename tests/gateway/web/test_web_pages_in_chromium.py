"""The pages beside the chat, in real Chromium."""

import asyncio
import io

import pytest
import segno
from playwright.async_api import expect

from support.chat_accounts import account_in, ask
from support.chat_apps.wechat import WeChat
from support.chat_apps.whatsapp import WhatsApp
from support.gateway_homes import gateway_table
from support.model_apis.base import ApiReply
from support.model_apis.openai_chat import OpenAIChat
from support.polling import soon
from support.web_app import DESKTOP, PHONE, say
from yabby.channels import ChannelError
from yabby.channels.wechat import api as wechat_api
from yabby.core.protocols import Reply
from yabby.core.values import Usage, Words
from yabby.features.memory.service import MemoryService
from yabby.shared.halt import HaltSwitch
from yabby.testing import calls, says

HOUR, DAY = 3600, 86_400  # the clock starts on Monday 1 March at 17:00, the owner's time
PAGES = ["/chat", "/xray", "/memory", "/files", "/activity", "/schedule", "/usage", "/settings"]


def costs(cost, tokens, cached=0):
    return Reply((Words(text="Done."),), Usage(input_tokens=tokens, cached_tokens=cached, cost=cost))


@pytest.mark.slow
async def test_a_reply_leads_to_its_x_ray_and_a_part_of_the_bar_to_its_text(gateway_home, owner_browser):
    gateway_home.put("SOUL.md", "Speak like a lighthouse keeper.")
    page = await owner_browser.open()
    for count, text in enumerate(("first words", "later words"), 1):
        await say(page, text)
        await expect(page.locator(".is-reply")).to_have_count(count)
    await page.locator(".is-reply").first.get_by_role("link", name="X-ray").click()
    await page.locator(".bar").get_by_label("Soul").click()
    await expect(page.get_by_text("Speak like a lighthouse keeper.")).to_be_visible()
    await page.locator(".bar").get_by_label("History").click()
    await expect(page.locator("#part-history")).to_contain_text("first words")
    await expect(page.locator("#part-history")).not_to_contain_text("later words")


@pytest.mark.slow
async def test_an_edit_that_meets_another_is_merged_and_shown_before_it_is_saved(gateway_home, owner_browser):
    gateway_home.put("MEMORY.md", "- Likes tea.\n- Lives in Oslo.\n")
    page = await owner_browser.open("/memory")
    await page.get_by_role("link", name="Lasting facts").click()
    await page.get_by_role("link", name="Edit").click()
    await page.locator("#editor textarea").fill("- Likes coffee.\n- Lives in Oslo.\n")
    gateway_home.put("MEMORY.md", "- Likes tea.\n- Lives in Oslo.\n- Has a cat.\n")
    await page.get_by_role("button", name="Save").click()
    await expect(page.locator("#conflict ins")).to_have_text("- Has a cat.")
    assert "coffee" not in gateway_home.text("MEMORY.md")
    await page.keyboard.press("Control+s")
    await expect(page.locator("article li")).to_have_text(["Likes coffee.", "Lives in Oslo.", "Has a cat."])
    assert gateway_home.text("MEMORY.md") == "- Likes coffee.\n- Lives in Oslo.\n- Has a cat.\n"


async def test_search_shows_both_scores_and_leads_to_the_line(gateway_home, owner_browser):
    gateway_home.put("memory/2027-01-05.md", "- Bought rice.\n- 锅炉师傅叫王建国。\n")
    page = await owner_browser.open("/memory")
    await page.get_by_role("searchbox").fill("锅炉")
    await page.keyboard.press("Enter")
    hit, *_ = await gateway_home.app.services[MemoryService].search("main", "锅炉", 5, 0)
    await expect(page.locator(".hits li:first-child .score")).to_have_text([f"Words {hit.lexical:.2f}", "Meaning 0.00"])
    await page.get_by_role("link", name="王建国").click()
    await expect(page.locator("#line")).to_have_text("- 锅炉师傅叫王建国。")
    await expect(page.locator("#line mark")).to_have_text("锅炉")


async def test_rules_are_added_shown_as_enforced_or_advisory_and_removed(gateway_home, owner_browser):
    page = await owner_browser.open("/memory")
    for count, rule in enumerate(("ask before deleting files", "be cheerful"), 1):
        await page.get_by_label("New rule").fill(rule)
        await page.keyboard.press("Enter")
        await expect(page.locator("[id^=rule-]")).to_have_count(count)
        await expect(page.get_by_label("New rule")).to_have_value("")
    await expect(page.locator("[id^=rule-] .chip")).to_have_text(["enforced", "advisory"])
    page.on("dialog", lambda each: each.accept())
    await page.get_by_role("button", name="Remove").last.click()
    await expect(page.locator("[id^=rule-]")).to_have_count(1)
    assert [each.text for each in gateway_home.app.store.rules("main").all()] == ["ask before deleting files"]


@pytest.mark.slow
async def test_what_a_job_did_while_the_owner_was_away_can_be_undone_and_redone(gateway_home, owner_browser):
    gateway_home.put("plan.txt", "Monday: rest\n")
    page = await owner_browser.open("/activity")
    await page.goto("/usage")
    gateway_home.job(name="Planner", every="1h", message="plan my week")
    gateway_home.model.script(
        calls("edit", path="plan.txt", old_text="rest", new_text="run"), says("I changed the plan.")
    )
    await gateway_home.advance_clock(HOUR)
    await page.get_by_role("link", name="Activity").click()
    await expect(page.locator("#doings h2")).to_have_text("While you were away")
    await expect(page.locator(".doing :is(h3, del, ins)")).to_have_text(["Planner", "Monday: rest", "Monday: run"])
    await page.get_by_role("button", name="Undo").click()
    await expect(page.get_by_text("undone")).to_be_visible()
    assert gateway_home.text("plan.txt") == "Monday: rest\n"
    await page.get_by_role("button", name="Redo").click()
    await soon(lambda: gateway_home.text("plan.txt") == "Monday: run\n")


@pytest.mark.slow
async def test_a_chat_apps_approval_is_answered_here_and_its_grant_revoked(gateway_home, owner_browser, sites):
    [site] = sites(1)
    gateway_home.allow(site)
    page = await owner_browser.open("/activity")
    gateway_home.model.script(
        calls("read", path=gateway_home.strangers_file()), calls("web_fetch", url=site.url), says("Fetched.")
    )
    await gateway_home.ask("look it up")
    await page.locator(".approval").get_by_role("button", name="Always").click()
    await soon(lambda: site.visits)
    await page.locator("#grants li", has_text=site.address).get_by_role("button", name="Revoke").click()
    await expect(page.locator("#grants")).not_to_contain_text(site.address)
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown()[-1] == "Fetched."
    assert site.address not in str(gateway_home.app.store.grants.all())


@pytest.mark.slow
async def test_a_job_is_run_now_paused_and_resumed(gateway_home, owner_browser):
    page = await owner_browser.open("/schedule")
    job = gateway_home.job(name="Tea", cron="0 8 * * 1-5", say="Tea time")
    await page.reload()
    row = page.locator(f"#job-{job.id}")
    await expect(row).to_contain_text("Weekdays at 08:00")
    await expect(row).to_contain_text("Next: Tomorrow 08:00")
    await row.get_by_role("button", name="Run now").click()
    await expect(row).to_contain_text("Last: 17:00 done")
    await row.get_by_role("button", name="Pause").click()
    await expect(row.get_by_text("paused")).to_be_visible()
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == ["Tea time"]
    assert await gateway_home.run_for(DAY) == []
    await row.get_by_role("button", name="Resume").click()
    await expect(row).to_contain_text("Next: Tomorrow 08:00")
    assert await gateway_home.run_for(DAY) == ["Tea time"]


@pytest.mark.slow
async def test_the_heartbeat_says_why_it_was_skipped_and_a_wait_can_be_called_off(gateway_home, owner_browser):
    page = await owner_browser.open("/schedule")
    await gateway_home.run_for(HOUR)
    heartbeat = page.locator(".job", has_text="Heartbeat")
    await expect(heartbeat).to_contain_text("HEARTBEAT.md has nothing to do.")
    await heartbeat.get_by_role("button", name="Pause").click()
    await expect(heartbeat.get_by_text("paused")).to_be_visible()
    gateway_home.model.script(says("I'll check the oven again in 20 minutes."))
    await gateway_home.ask("is it done?")
    wait = page.locator("[id^=wait-]")
    await expect(wait).to_contain_text("Next: 18:20")
    page.on("dialog", lambda each: each.accept())
    await wait.get_by_role("button", name="Call off").click()
    await expect(wait).to_have_count(0)
    gateway_home.put("HEARTBEAT.md", "- Check the mail.")
    await gateway_home.restart()
    await gateway_home.run_for(2 * HOUR)
    assert len(gateway_home.model.requests) == 1


@pytest.mark.slow
async def test_usage_by_day_and_job_with_the_cached_share_and_the_cap(gateway_home, owner_browser):
    gateway_home.configure(agent='daily_cost = 2\nreflection = "off"')
    await gateway_home.start()
    gateway_home.model.script(costs(0.25, 1000, 500), costs(0.5, 3000, 2500))
    await gateway_home.ask("hello")
    gateway_home.job(name="Digest", cron="0 8 * * *", message="digest")
    await gateway_home.run_for(DAY)
    page = await owner_browser.open("/usage")
    await expect(page.locator(".figures dd")).to_have_text(["$0.75", "4k", "75%", "2"])
    await expect(page.locator(".caps")).to_contain_text("$0.50 of $2.00")
    await page.get_by_role("link", name="Cost").click()
    await expect(page.locator(".columns rect title")).to_have_text(
        ["Yesterday · Chats: $0.25", "Today · Digest: $0.50"]
    )
    low, high = [(await each.bounding_box())["height"] for each in await page.locator(".columns rect:has(title)").all()]
    assert high == pytest.approx(2 * low, abs=1)
    await page.get_by_role("link", name="Unattended").click()
    await expect(page.locator(".columns text.cap")).to_have_text("daily cap")


@pytest.mark.slow
async def test_settings_show_a_channels_true_state_pairing_requests_and_skills(gateway_home, owner_browser):
    gateway_home.put("skills/tides/SKILL.md", "---\nname: tides\ndescription: Looks up the tides.\n---\nBody")
    page = await owner_browser.open("/settings")
    await expect(page.locator("#skills")).to_contain_text("Looks up the tides.")
    await expect(page.locator("#channels .chip")).to_have_text("connected")
    await gateway_home.ask("let me in", "newcomer", sender_name="<i>Mei</i>")
    await expect(page.locator("#pairings")).to_contain_text("<i>Mei</i>")
    await page.get_by_role("button", name="Let in as a guest").click()
    await expect(page.locator("#channels")).to_contain_text("2 guests")
    await page.get_by_label("Model of main").fill("mock/spare")
    await page.keyboard.press("Enter")
    await expect(page.locator("#toasts")).to_contain_text("mock/spare")
    assert await gateway_home.ask("hello", "newcomer") == ["OK."]
    assert len(gateway_home.spare.requests) == 2  # the first was the test

    def refuse(_):
        raise ChannelError("The token was revoked.")

    gateway_home.gateway.channels.by_name["fake.default"].accept = refuse
    gateway_home.channel.listen = lambda _: asyncio.Event().wait()
    gateway_home.channel.say("anyone?")
    await expect(page.locator("#channels")).to_contain_text("The token was revoked.")
    await expect(page.locator("#channels .chip")).to_have_text("failing")


@pytest.mark.slow
async def test_settings_show_each_qr_code_until_whatsapp_is_linked(gateway_home, owner_browser):
    async with account_in(gateway_home, WhatsApp) as app:
        app.linked = None
        page = await owner_browser.open("/settings")
        await expect(page.locator("#channels .chip")).to_have_text("not linked")
        picture = page.get_by_alt_text("QR code")
        first = await picture.get_attribute("src")
        app.fire("code", "2@second")
        await expect(picture).not_to_have_attribute("src", first)
        await picture.evaluate("each => each.decode()")
        shown = await page.request.get(address := await picture.get_attribute("src"))
        segno.make_qr("2@second").save(wanted := io.BytesIO(), kind="png", scale=8)
        assert await shown.body() == wanted.getvalue()
        assert not (await gateway_home.http.get(address, headers={"Authorization": ""})).content.startswith(b"\x89PNG")
        app.scan(app.OWNER)
        await expect(page.locator("#channels .chip")).to_have_text("connected")
        await expect(picture).to_have_count(0)
        await page.close()


@pytest.mark.slow
async def test_settings_link_wechat_with_a_button_a_scan_and_the_phones_number(
    gateway_home, owner_browser, monkeypatch
):
    await (app := WeChat(gateway_home)).start()
    monkeypatch.setattr(wechat_api, "BASE", app.url)
    try:
        page = await owner_browser.open("/settings")
        await page.get_by_role("button", name="Link WeChat").click()
        row = page.locator('[id="channel-wechat.default"]')
        await expect(row).to_contain_text("open WeChat, tap + > Scan")
        await expect(page.get_by_role("button", name="Link WeChat")).to_have_count(0)
        await row.get_by_alt_text("QR code").evaluate("each => each.decode()")
        app.scan(number="4821")
        for number, outcome in (("1111", "That was not the number."), ("4821", "1 owner")):
            await row.get_by_label("The number that the phone shows").fill(number)
            await row.get_by_role("button", name="Link it").click()
            await expect(row).to_contain_text(outcome)
        await expect(row.locator(".chip")).to_have_text("connected")
        assert (await ask(app, "hello"))[-1].text == "OK."
        await page.close()
    finally:
        await gateway_home.close()
        await app.close()


@pytest.mark.slow
async def test_with_no_key_the_first_page_takes_one_and_tries_it(gateway_home, owner_browser, serve):
    provider = serve(OpenAIChat("example-right-key-0123456789"))
    provider.script(ApiReply("Ready."), ApiReply("Hello there."))
    (gateway_home.root / "config.toml").write_text(f'{gateway_table()}[memory]\nembeddings = "off"\n')
    page = await owner_browser.open()
    await page.get_by_label("Provider").select_option("other")
    await page.get_by_role("textbox", name="Address").fill(provider.url)
    await page.get_by_label("Model").fill("small")
    await page.get_by_label("API key").fill("example-wrong-key-0123456789")
    await page.keyboard.press("Enter")
    await expect(page.locator(".problem")).to_contain_text("That key was refused")
    assert "wrong-key" not in (gateway_home.root / ".env").read_text() + await page.locator(".problem").inner_text()
    await page.get_by_label("API key").fill(" example-right-key-0123456789 ")
    await page.keyboard.press("Enter")
    await say(page, "hello")
    await expect(page.locator(".is-reply .prose")).to_have_text("Hello there.")
    await page.goto("/settings")
    assert "right-key" in (gateway_home.root / ".env").read_text()
    assert "right-key" not in await page.content()


@pytest.mark.slow
async def test_another_sites_page_can_neither_change_nor_frame_it(gateway_home, owner_browser, sites):
    [site] = sites(1)
    page = await owner_browser.open()
    app = gateway_home.http.base_url
    site.pages["/"] = (
        f'<iframe src="{app}/settings"></iframe><form method="post" action="{app}/settings/halt" enctype="text/plain">'
        """<input name='{"halt": true, "x": "' value='"}'><button>Win</button></form>"""
    )
    await page.goto(site.url)
    assert await page.frame_locator("iframe").locator("#navigation").count() == 0
    async with page.expect_response(f"{app}/settings/halt") as answer:
        await page.get_by_role("button").click()
    assert (await answer.value).status == 403
    assert gateway_home.app.services[HaltSwitch].is_on is False
    owner_browser.faults.clear()
    await page.goto("/settings#proof=made-up")
    page.on("dialog", lambda each: each.accept())
    await page.get_by_role("button", name="Halt every agent").click()
    await soon(lambda: gateway_home.app.services[HaltSwitch].is_on)


@pytest.mark.slow
async def test_an_open_chat_changes_to_the_language_of_its_message(owner_browser):
    page = await owner_browser.open("/chat", locale="en")
    await say(page, "幫我整理一下")
    await expect(page.locator("html")).to_have_attribute("lang", "zh-Hant")
    await expect(page.get_by_text("OK.")).to_be_visible()


@pytest.mark.slow
async def test_language_and_appearance_follow_the_browser_until_they_are_chosen(owner_browser):
    page = await owner_browser.open("/settings", locale="zh-TW", color_scheme="dark")
    await expect(page.locator("h1")).to_have_text("設定")
    await expect(page.locator("body")).to_have_css("background-color", "rgb(23, 25, 27)")
    async with page.expect_event("load"):
        await page.get_by_role("combobox", name="語言").select_option("zh-Hans")
    await page.get_by_label("外观").select_option("light")
    await expect(page.locator("body")).to_have_css("background-color", "rgb(252, 252, 251)")


@pytest.mark.parametrize(("device", "locale"), [(PHONE, "en"), (PHONE, "zh-CN"), (DESKTOP, "zh-TW")])
@pytest.mark.slow
async def test_every_page_is_in_the_menu_fits_the_screen_and_names_its_controls(
    gateway_home, owner_browser, device, locale
):
    long = "unbroken" * 40
    page = await owner_browser.open(locale=locale, **device)
    gateway_home.job(name=long[:60], every="10m", say=long)
    gateway_home.model.script(
        calls("write", path=f"{long[:200]}.txt", content=long),
        says(f"{long}\n\n|a|b|\n|-|-|\n|{long}|{long}|\n\n```\n{long}\n```"),
    )
    await gateway_home.say(long)
    await gateway_home.say(f"/rule {long}")
    await gateway_home.run_for(HOUR)
    for path in PAGES:
        if device is PHONE:
            await page.locator(".menu").tap()
        async with page.expect_event("load"):
            await page.locator(f"#navigation nav > a[href^='{path}?']").first.click()
        assert await page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"], path
        tree = (await (await page.context.new_cdp_session(page)).send("Accessibility.getFullAXTree"))["nodes"]
        controls = [x for x in tree if x.get("role", {}).get("value") in ("button", "link", "textbox", "combobox")]
        assert controls, path
        assert [each for each in controls if not each["name"]["value"]] == [], path


async def test_an_approval_can_be_given_by_keyboard_alone(gateway_home, owner_browser):
    gateway_home.model.script(
        calls("read", path=gateway_home.strangers_file()),
        calls("write", path="SOUL.md", content="Be brief."),
        says("Done."),
    )
    page = await owner_browser.open()
    await page.keyboard.type("be brief\n")
    button = page.get_by_role("button", name="Allow once")
    await expect(button).to_be_visible()
    for _ in range(3):  # past the paper clip and Refuse
        await page.keyboard.press("Shift+Tab")
    await expect(button).to_be_focused()
    await page.keyboard.press("Enter")
    await soon(lambda: gateway_home.text("SOUL.md") == "Be brief.")
