"""The web app tells the truth about a reply that stops, stalls or fails, about keys and models, and about a halt."""

import pytest
from playwright.async_api import expect

from support.fake_models import HeldReply
from support.gateway_homes import TOKEN, gateway_table
from support.model_apis.openai_chat import OpenAIChat
from support.polling import soon
from support.web_app import PHONE, read, say, send, texts
from yabby.core.events import MessageReceived
from yabby.core.values import Fault
from yabby.shared.halt import HaltSwitch
from yabby.testing import calls, fails, says

RIGHT, WRONG = "example-right-key-0123456789", "example-wrong-key-0123456789"


@pytest.mark.slow
async def test_a_stopped_reply_stays_marked_as_stopped_and_is_not_in_the_prompt(gateway_home, owner_browser):
    gateway_home.model.script(HeldReply(says("Never."), "Once **upon** a"))
    page = await owner_browser.open()
    await page.clock.install()
    await say(page, "a story")
    await expect(page.locator("#words")).to_have_text("Once upon a")
    await expect(page.locator("#working")).to_be_visible()
    await page.clock.run_for(5_000)
    await expect(page.get_by_text("has paused, and is not finished")).to_be_visible()
    await page.get_by_role("button", name="Stop").click()
    for _ in range(2):
        await expect(page.locator(".is-partial :is(.prose, .chip)")).to_have_text(["Once upon a", "stopped here"])
        await expect(page.locator("#words")).to_be_empty()
        await page.reload()
    await gateway_home.say("go on")
    assert "upon" not in gateway_home.prompt()


@pytest.mark.parametrize(("streamed", "kept"), [("It is Chinese", "It is Chinese"), (f"It is {TOKEN[:20]}", "It is")])
async def test_a_stop_keeps_the_last_letter_but_not_the_start_of_a_secret(gateway_home, web_client, streamed, kept):
    gateway_home.model.script(held := HeldReply(says("Never."), streamed))
    await send(web_client, "which language?")
    await held.reached.wait()
    await send(web_client, "/stop")
    assert texts(await read(web_client, "/chat"), ".is-partial .prose") == [kept]


async def test_a_cut_stream_keeps_its_text_and_says_that_it_is_tried_again(gateway_home, owner_browser):
    cut, second = HeldReply(fails(Fault.PASSING, "the stream was cut"), "Half a"), HeldReply(says("A whole reply."))
    gateway_home.model.script(cut, second)
    page = await owner_browser.open()
    await say(page, "a story")
    cut.release.set()
    await expect(page.locator(".is-partial :is(.prose, .chip)")).to_have_text(["Half a", "broke off here"])
    await expect(page.locator("#working")).to_contain_text("Attempt 2. mock/test failed: the stream was cut")
    second.release.set()
    await expect(page.locator(".is-reply .prose")).to_have_text("A whole reply.")
    await expect(page.locator(".is-partial summary")).to_have_text("An earlier attempt, which broke off")


@pytest.mark.slow
async def test_retry_asks_again_without_repeating_the_message_or_its_work(gateway_home, owner_browser):
    append = calls("write", path="log.txt", content="once", append=True)
    gateway_home.model.script(append, fails(Fault.REJECTED), says("Logged."))
    page = await owner_browser.open()
    await say(page, "log it")
    await expect(page.get_by_role("link", name="Open Settings")).to_have_count(0)
    await page.get_by_role("button", name="Retry").click()
    await expect(page.locator(".is-reply .prose")).to_have_text("Logged.")
    await expect(page.get_by_role("button", name="Retry")).to_have_count(0)
    assert gateway_home.text("log.txt") == "once"
    assert len(gateway_home.events(MessageReceived)) == 1


async def test_retry_works_in_a_chat_app_and_goes_on_after_a_restart(gateway_home):
    await gateway_home.start()
    assert "no failed reply" in (await gateway_home.ask("/retry"))[0]
    gateway_home.model.script(fails(Fault.ACCOUNT), held := HeldReply(says("Never.")), says("Now it works."))
    await gateway_home.ask("hello")
    gateway_home.channel.say("/retry")
    await held.reached.wait()
    await gateway_home.restart()
    await soon(lambda: gateway_home.channel.shown()[-1] == "Now it works.")
    assert "no failed reply" in (await gateway_home.ask("/retry"))[0]


async def test_a_turn_that_was_declined_has_no_retry(gateway_home, web_client):
    gateway_home.model.script(fails(Fault.DECLINED))
    await gateway_home.say("hello")
    assert texts(await read(web_client, "/chat"), "#failure") == []


@pytest.fixture
def provider(gateway_home, serve):
    """A provider that comes late in the form's list, and is the main agent's with a model that is not its default."""
    server = serve(OpenAIChat(RIGHT))
    gateway_home.environment["GROQ_BASE_URL"] = server.url
    settings = f'{gateway_table()}[memory]\nembeddings = "off"\n[agents.main]\nmodel = "groq/my-model"\n'
    (gateway_home.root / "config.toml").write_text(settings)
    (gateway_home.root / ".env").write_text(f"GROQ_API_KEY={WRONG}\n")
    return server


@pytest.mark.slow
async def test_a_refused_key_leads_to_settings_where_a_new_one_keeps_the_model(gateway_home, owner_browser, provider):
    page = await owner_browser.open(locale="zh-CN")
    await say(page, "你好")
    await expect(page.locator(".notice").last).to_contain_text("密钥被拒绝")
    await expect(page.locator("#chat")).not_to_contain_text("HTTP 401")
    await page.locator("#failure a").click()
    await expect(page.locator("[name=provider]")).to_have_value("groq")
    await expect(page.locator(".key-form [name=model]")).to_have_value("my-model")
    await page.locator("[name=key]").fill(f"{WRONG}-2")
    await page.keyboard.press("Enter")
    await expect(page.locator(".key-form .problem")).to_have_text("密钥被拒绝。请检查后重新粘贴。")
    await page.locator("[name=key]").fill(RIGHT)
    await page.keyboard.press("Enter")
    await expect(page.locator("#toasts")).to_contain_text("groq/my-model")
    await page.locator("[data-returns]").click()
    await page.locator("#failure button").click()
    await expect(page.locator(".is-reply .prose")).to_have_text("OK.")
    assert 'model = "groq/my-model"' in (gateway_home.root / "config.toml").read_text()


async def test_a_key_without_a_model_keeps_the_one_in_use(gateway_home, provider, web_client):
    answer = await web_client.post("/settings/key", json={"provider": "groq", "key": RIGHT, "use": True})
    assert answer.json()["told"] == "groq/my-model answers, and is saved."
    assert (await read(web_client, "/settings")).css_first("[name=use][checked]") is None


@pytest.mark.parametrize(("model", "cause"), [("mock/spare", "no such model"), ("anthropic/x", "no key for anthropic")])
async def test_a_model_that_does_not_answer_is_not_saved(gateway_home, web_client, model, cause):
    gateway_home.spare.script(fails(Fault.ACCOUNT, "there is no such model"))
    answer = await web_client.post("/settings/model", json={"agent": "main", "model": model})
    assert cause in answer.json()["error"]["message"]
    assert 'model = "mock/test"' in (gateway_home.root / "config.toml").read_text()


async def test_with_no_key_every_way_to_an_empty_chat_tells_of_the_download(gateway_home, web_client):
    (gateway_home.root / "config.toml").write_text(gateway_table())
    for route, query in (("/", {}), ("/chat", {}), ("/chat", {"session": "web:0000000a"})):
        assert texts(await read(web_client, route, **query), "h1") == ["Welcome"]
    link = (await read(web_client, "/chat")).css_first("main a[href^='/chat']").attributes["href"]
    chat = (await web_client.get(link)).text
    assert 'id="composer"' in chat
    assert "2.5 GB" in chat


@pytest.mark.slow
async def test_a_long_command_on_a_phone_plainly_has_more(gateway_home, owner_browser):
    gateway_home.configure(more='[approvals]\nalways = ["exec"]')
    gateway_home.model.script(calls("exec", command="\n".join([*(f"echo {n}" for n in range(60)), "rm -r notes"])))
    page = await owner_browser.open(**PHONE)
    await say(page, "tidy up")
    more = page.locator(".approval summary")
    await expect(more).to_have_text("Show the rest: 45 more lines")
    await expect(more).to_be_in_viewport()
    await expect(page.get_by_role("button", name="Allow once")).to_be_in_viewport()
    await more.tap()
    await expect(page.locator(".approval").get_by_text("rm -r notes")).to_be_visible()
    assert await page.locator(".approval .diff").evaluate("(each) => each.scrollHeight - each.clientHeight") == 0


async def test_one_very_long_line_is_folded_too_and_loses_nothing(gateway_home, web_client):
    gateway_home.configure(more='[approvals]\nalways = ["exec"]')
    gateway_home.model.script(calls("exec", command=(command := f"echo {'a' * 5000}; rm -r notes")))
    await gateway_home.say("tidy up")
    page = await read(web_client, "/chat")
    assert texts(page, ".approval summary") == ["Show the rest: 1 more line"]
    assert "".join(texts(page, ".approval .diff span")).replace("……", "") == command


async def test_a_card_that_asks_again_says_that_the_file_has_changed(gateway_home, web_client):
    gateway_home.put("SOUL.md", "Be kind.\n")
    edit = calls("edit", path="SOUL.md", old_text="kind", new_text="brief")
    gateway_home.model.script(calls("read", path=gateway_home.strangers_file()), edit)
    await gateway_home.say("change yourself")
    assert "has changed" not in texts(await read(web_client, "/chat"), ".approval")[0]
    gateway_home.put("SOUL.md", "Be kind.\nBe bold.\n")
    await gateway_home.say("/approve")
    assert "the file has changed since you were first asked" in texts(await read(web_client, "/chat"), ".approval")[0]


@pytest.mark.slow
async def test_halt_says_what_it_stops_and_its_words_go_when_it_ends(gateway_home, owner_browser):
    gateway_home.model.script(held := HeldReply(says("Never.")))
    page = await owner_browser.open()
    gateway_home.job(name="Digest", every="1h", say="news")
    await say(page, "a long task")
    await held.reached.wait()
    await page.get_by_role("link", name="Settings").click()
    questions = []
    page.once("dialog", lambda each: questions.append(each.message) or each.dismiss())
    await page.get_by_role("button", name="Halt every agent").click()
    assert "The work in these chats is stopped: Main chat" in questions[0]
    assert "do not run meanwhile: Digest" in questions[0]
    assert not gateway_home.app.services[HaltSwitch].is_on

    page.once("dialog", lambda each: each.accept())
    await page.get_by_role("button", name="Halt every agent").click()
    await expect(page.locator("#halted")).to_contain_text("halted")
    await page.get_by_role("link", name="Chat", exact=True).click()
    await say(page, "hello")
    await expect(page.locator("#composer .problem")).to_contain_text("halted")
    await gateway_home.http.post("/api/resume")
    await expect(page.get_by_text("halted")).to_have_count(0)
    await expect(page.locator("#composer textarea")).to_have_value("hello")


async def test_slots_missed_in_a_halt_name_the_halt_and_later_ones_do_not(gateway_home, web_client):
    job = gateway_home.job(name="Digest", every="1h", say="news")
    await web_client.post("/settings/halt", json={"halt": True})
    await gateway_home.advance_clock(5 * 3600 + 60)
    await web_client.post("/settings/halt", json={"halt": False})
    await gateway_home.advance_clock(0)
    await gateway_home.advance_clock(5 * 3600)
    assert [each.report.cause for each in gateway_home.runs(job) if each.status == "missed"] == [
        "You had halted every agent.",
        "yabby was not running, or the run before had not ended.",
    ]


async def test_schedule_gives_a_slot_that_a_halt_has_missed_its_own_time(gateway_home, web_client):
    job = gateway_home.job(name="Digest", every="13h", message="digest")

    async def facts():
        return texts(await read(web_client, "/schedule"), f"#job-{job.id} .facts > span")

    assert (await facts())[0].endswith("06:00")
    await web_client.post("/settings/halt", json={"halt": True})
    await gateway_home.advance_clock(20 * 3600)
    assert (await facts())[0] == "Overdue since 06:00"
    assert len((await read(web_client, "/schedule")).css(f"#job-{job.id} .is-coming")) == 2
    await web_client.post("/settings/halt", json={"halt": False})
    await gateway_home.advance_clock(0)
    assert (await facts())[:2] == ["Next: 19:00", "Last: 06:00 missed"]
