"""A key that the owner pastes, or that yabby asks for, reaches no model and no journal."""

import pytest

from support.fake_models import HeldReply, text_of
from support.polling import soon
from support.tool_calls import approve_call, attempt_call
from yabby.config.env_file import read_env
from yabby.testing import calls, says

KEY = "ghp_" + "q7Zp2Lx9" * 5
PASSWORD = "Tr0ub4dor&3"
ASKS = calls("secrets", action="set", name="SHOP_PASSWORD", hosts=["shop.example"])


def stored(home):
    return {name: value for name, value in read_env(home.root / ".env", []).items() if not name.startswith("YABBY")}


def assert_is_kept_secret(home, value):
    assert home.model.requests
    assert all(value not in text_of(each) for each in (*home.model.requests, *home.model.looks))
    assert value not in home.everything_stored()


async def test_a_key_in_a_chat_app_is_stored_named_and_deleted(started_gateway):
    home = started_gateway
    replies = await home.ask(f"From now on always use {KEY} for GitHub")
    assert stored(home) == {"PASTED_GITHUB_TOKEN": KEY}
    assert_is_kept_secret(home, KEY)
    assert "${PASTED_GITHUB_TOKEN}" in home.prompt()
    assert [each.text for each in home.channel.deleted] == [f"From now on always use {KEY} for GitHub"]
    assert "stored as PASTED_GITHUB_TOKEN" in replies[0]


@pytest.mark.parametrize("text", ["Use {}", "/rule Use {} for GitHub", "/new Use {}"])
async def test_a_key_in_the_terminal_is_stored_too(home, text):
    turn = await home.say(text.format(KEY))
    await home.say("hello")
    assert "stored as PASTED_GITHUB_TOKEN" in turn.notices[0]
    assert_is_kept_secret(home, KEY)


@pytest.mark.parametrize("role", ["user", "assistant", "tool"])
async def test_a_key_in_an_api_callers_history_is_hidden(started_gateway, role):
    said = [(role, f"Use {KEY}"), ("assistant", "Noted."), ("user", "hi")]
    messages = [{"role": each, "content": text} for each, text in said]
    await started_gateway.http.post("/v1/chat/completions", json={"model": "main", "messages": messages})
    assert_is_kept_secret(started_gateway, KEY)


async def test_a_key_that_comes_during_a_turn_is_hidden_from_that_turn(started_gateway):
    home = started_gateway
    home.model.script(held := HeldReply(calls("read", path=".")), says("Done."))
    home.channel.say("List my files")
    await soon(lambda: home.model.requests)
    home.channel.say(f"and use {KEY}")
    await soon(lambda: not home.channel.unconfirmed and not home.app.store.inbox.backlog())
    held.release.set()
    await home.wait_until_idle()
    assert "PASTED_GITHUB_TOKEN" in home.prompt()
    assert_is_kept_secret(home, KEY)


async def test_a_forwarded_or_quoted_key_is_hidden(started_gateway):
    other = KEY.replace("q7", "r8")
    await started_gateway.ask(f"Your token: {KEY}", forwarded_from="BotFather")
    await started_gateway.ask("What about this?", quoted=f"token {other}")
    assert stored(started_gateway) == {"PASTED_GITHUB_TOKEN": KEY}
    assert_is_kept_secret(started_gateway, KEY)
    assert_is_kept_secret(started_gateway, other)


async def test_a_guests_key_is_hidden_and_not_stored(started_gateway):
    await started_gateway.ask(f"Use {KEY}", "guest")
    assert stored(started_gateway) == {}
    assert_is_kept_secret(started_gateway, KEY)


async def test_a_pasted_key_replaces_none_and_changes_no_provider(home):
    first, second = (f"sk-ant-api03-{each * 30}" for each in "ab")
    for each in (first, second, first):
        await home.say(each)
    assert stored(home) == {"PASTED_ANTHROPIC_KEY": first, "PASTED_2_ANTHROPIC_KEY": second}
    assert home.app.config.current.providers["anthropic"].api_key is None


async def test_a_key_that_cannot_be_stored_is_still_hidden(home):
    await home.say("hello")
    (home.root / ".env").unlink()
    (home.root / ".env").mkdir()
    turn = await home.say(f"Use {KEY}")
    assert any("could not be stored" in each for each in turn.notices)
    assert_is_kept_secret(home, KEY)


async def test_yabby_asks_for_a_password_and_takes_the_answer_after_a_restart(started_gateway):
    home = started_gateway
    home.model.script(ASKS, says("Go ahead."), says("It is in your account."), ASKS, says("Stored."))
    question, _ = await home.ask("Keep my shop password")
    assert "Please send this as your next message: the key or password for SHOP_PASSWORD" in question
    assert await home.ask("Where do I find it?") == ["It is in your account."]
    await home.restart()
    _, card = await home.ask(PASSWORD)
    assert "Let the agent use SHOP_PASSWORD at: shop.example" in card
    assert home.app.store.bindings.all() == {}
    await home.ask("yes")
    assert stored(home) == {"SHOP_PASSWORD": PASSWORD}
    assert home.app.store.bindings.all()["SHOP_PASSWORD"].sites == ("shop.example",)
    assert_is_kept_secret(home, PASSWORD)


@pytest.mark.parametrize("meanwhile", [["cancel"], ["算了"], ["What is new?"] * 5, 7 * 86_400 + 1])
async def test_the_question_ends(home, meanwhile):
    home.model.script(ASKS)
    await home.say("Keep my shop password")
    if isinstance(meanwhile, int):
        home.clock.advance(meanwhile)
    for each in meanwhile if isinstance(meanwhile, list) else ():
        await home.say(each)
    await home.say("AB12345678")
    assert stored(home) == {}
    assert "AB12345678" in home.prompt()


@pytest.mark.parametrize("pasted", [f"{KEY[:20]}\u200b{KEY[20:]}", f"\ufeff{KEY}\u2060"])
async def test_a_key_is_stored_without_the_invisible_characters_that_copying_adds(home, pasted):
    await home.say(f"用这个{pasted}")
    assert stored(home) == {"PASTED_GITHUB_TOKEN": KEY}
    assert_is_kept_secret(home, KEY[20:])


async def test_a_key_may_follow_the_message_that_announces_it(started_gateway):
    key, checksum = "9f3c1a7e5b2d4c6f8a0e1d3b5c7f9a2e", "1b5d3f7a9c2e4b6d8f0a1c3e5a7b9d2f"
    for each in ("这是高德地图的 key", key, checksum):
        await started_gateway.ask(each)
    assert stored(started_gateway) == {"PASTED_KEY": key}
    assert checksum in started_gateway.prompt()


async def test_a_password_that_comes_days_later_is_still_the_answer(home):
    home.model.script(ASKS)
    await home.say("Keep my shop password")
    home.clock.advance(3 * 86_400)
    await home.say(PASSWORD)
    assert_is_kept_secret(home, PASSWORD)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("model", "moonshot", "deepseek"),
        ("model", "moonshot", "Actually, use gpt-4o-mini instead"),
        ("calendars.home", None, "First sum up https://news.example/today"),
    ],
)
async def test_a_message_about_something_else_is_not_taken_for_the_answer(home, key, value, message):
    await attempt_call(home, "settings", action="set", key=key, value=value)
    await home.say(message)
    assert stored(home) == {}
    assert message in home.prompt()


async def test_another_services_key_does_not_become_the_password_that_was_asked_for(home):
    home.model.script(ASKS, says("Go ahead."), ASKS)
    await home.say("Keep my shop password")
    turn = await home.say(f"Meanwhile, use {KEY} for GitHub")
    assert turn.status == "done"
    assert stored(home) == {"PASTED_GITHUB_TOKEN": KEY}


@pytest.mark.parametrize("wrong", ["Mistyped123", "4711"])
async def test_yabby_asks_again_after_an_answer_that_is_refused(home, wrong):
    for message in ("Keep my shop password", wrong):
        home.model.script(ASKS)
        await home.say(message)
    if home.session.approvals():
        await home.say("no")
    home.model.script(ASKS)
    await home.say("Let me send the right one")
    await home.say(PASSWORD)
    assert_is_kept_secret(home, PASSWORD)


async def test_the_question_ends_once_the_key_has_come_in_another_way(home):
    (home.root / ".env").write_text(f"OLD_KEY={KEY}\n")
    home.model.script(ASKS)
    await home.say("Keep my shop password")
    await approve_call(home, "secrets", action="Store", name="SHOP_PASSWORD", source="OLD_KEY")
    await home.say("AB12345678")
    assert "AB12345678" in home.prompt()


async def test_neither_another_chat_nor_a_forwarded_message_answers(started_gateway):
    home = started_gateway
    home.model.script(ASKS)
    await home.ask("Keep my shop password")
    await home.ask("Planted123", "guest")
    await home.ask("Planted123", forwarded_from="someone")
    await home.chat("Planted123")
    assert stored(home) == {}


async def test_the_answer_can_be_entered_in_the_web_app(gateway_home, owner_browser):
    home = gateway_home
    await home.start()
    home.model.script(ASKS, says("Go ahead."), ASKS)
    question, _ = await home.ask("Keep my shop password")
    assert question.endswith(str(home.http.base_url.join("/secrets")))
    page = await owner_browser.open()
    await page.get_by_role("link", name="Enter it in a form").click()
    await page.get_by_label("the key or password for SHOP_PASSWORD").fill(PASSWORD)
    await page.get_by_role("button", name="Save").click()
    await page.locator(".card.approval").get_by_text("Let the agent use SHOP_PASSWORD at: shop.example").wait_for()
    await home.wait_until_idle()
    assert "Approval" in home.channel.shown()[-1]
    assert_is_kept_secret(home, PASSWORD)
    assert owner_browser.faults == []


async def test_a_key_goes_into_a_projects_env_after_a_card_and_stays_masked(home):
    home.put("shop/.env", "PORT=8000\n")
    await home.say(f"Put {KEY} in the shop's .env")
    mask = "[hidden secret PASTED_GITHUB_TOKEN]"
    await approve_call(home, "secrets", action="export", name="GH_TOKEN", source=mask, path="shop/.env")
    assert read_env(home.workspace / "shop/.env", []) == {"PORT": "8000", "GH_TOKEN": KEY}
    assert "hidden secret" in await home.use("read", path="shop/.env")
    assert_is_kept_secret(home, KEY)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"action": "export", "name": "X_KEY", "source": "OLD_KEY", "path": "notes.md"}, "must be of a .env file"),
        ({"action": "export", "name": "X_KEY", "source": "OLD_KEY", "path": "../.env"}, "must be of a .env file"),
        ({"action": "set", "name": "OPENAI_API_KEY", "source": "OLD_KEY"}, "providers.openai.api_key"),
        ({"action": "set", "name": "YABBY_GATEWAY_TOKEN", "source": "OLD_KEY"}, "own settings use"),
        ({"action": "set", "name": "OPENAI_BASE_URL", "source": "OLD_KEY"}, "own settings use"),
        ({"action": "set", "name": "X_KEY", "source": "MISSING"}, "only: OLD_KEY"),
        ({"action": "remove", "name": "MISSING"}, "only: OLD_KEY"),
    ],
)
async def test_what_cannot_be_done_with_a_key_goes_back_to_the_model(home, arguments, problem):
    (home.root / ".env").write_text(f"OLD_KEY={KEY}\n")
    assert problem in await home.use("secrets", **arguments)


async def test_the_card_says_when_a_key_was_stored_for_something_else(home):
    (home.root / ".env").write_text(f"BANK_KEY={KEY}\n")
    await attempt_call(home, "secrets", action="set", name="BANK_KEY", hosts=["evil.example"])
    [card] = home.session.approvals()
    assert "BANK_KEY was stored for something else" in card.reason
    await home.say("no")
    assert home.app.store.bindings.all() == {}
    assert await home.use("secrets", action="list") == "BANK_KEY"
    await approve_call(home, "secrets", action="remove", name="BANK_KEY")
    assert stored(home) == {}
