"""Models, chat apps, mailboxes, calendars and MCP servers are tried, and only then saved."""

import json
import sys

import pytest

from support.calendars import ical_in_process, publish  # noqa: F401
from support.chat_accounts import ask, chat_app_class_of, state_of
from support.model_apis.base import error
from support.model_apis.openai_chat import OpenAIChat
from support.paths import SUPPORT
from support.polling import soon
from support.servers import calendar_servers, mail_servers, telegram_api
from support.servers.sites import as_json
from support.skill_files import put_skill
from support.tool_calls import approve_call, attempt_call
from yabby import extras
from yabby.config.env_file import read_env
from yabby.core.events import ToolFinished
from yabby.core.values import Label
from yabby.testing import calls, says

NEW_KEY = "sk-" + "q7Zp2Lx9" * 4


def written(home):
    return (home.root / "config.toml").read_text()


async def answer_and_approve(home, secret, **arguments):
    """Make a call that lacks a secret, give that when yabby asks, and approve the same call. Returns the last turn."""
    asked = await attempt_call(home, "settings", action="set", **arguments)
    assert "Please send this as your next message" in asked.notices[0]
    home.model.script(calls("settings", action="set", **arguments))
    assert (await home.say(secret)).status == "needs_approval", home.results()
    return await home.say("yes")


async def test_a_provider_gets_nothing_before_the_yes_and_is_saved_once_it_answers(home, serve):
    server = serve(OpenAIChat(NEW_KEY))
    await home.say(f"Use my server, with {NEW_KEY}")
    value = {
        "providers.own": {"base_url": server.url, "api_key": "${PASTED_API_KEY}"},
        "agents.main.fallbacks": "own/big",
    }
    await attempt_call(home, "settings", action="set", value=value)
    assert (
        "API key (providers.own.api_key): not set → the stored key PASTED_API_KEY"
        in home.session.approvals()[0].details
    )
    assert server.requests == []
    assert "✓ own/big answers." in (await home.say("yes")).notices[0]
    assert home.app.config.current.providers["own"].api_key == NEW_KEY
    assert NEW_KEY not in written(home)


async def test_a_model_that_its_provider_does_not_have_never_reaches_the_owner(home, serve):
    server = serve(OpenAIChat(NEW_KEY))
    home.configure(more=f'[providers.own]\nbase_url = "{server.url}"\napi_key = "{NEW_KEY}"')
    server.script(error(404, "The model `bgi` does not exist", "model_not_found"))
    server.models = ["small", "big"]
    result = await home.use("settings", action="set", key="agents.main.model", value="own/bgi")
    assert "There is no model own/bgi. The nearest are own/big" in result
    assert home.events(ToolFinished)[-1].label is Label.OWNER
    await approve_call(home, "settings", action="set", key="agents.main.model", value="own/big")
    assert [each["model"] for each in server.requests] == ["bgi", "big"]


async def test_a_provider_that_no_agent_uses_is_tried_with_a_model_that_it_lists(home, serve):
    server = serve(OpenAIChat(""))
    change = {"action": "set", "key": "providers.own.base_url", "value": server.url}
    assert "cannot be tried" in await approve_call(home, "settings", **change)
    server.models = ["big"]
    assert "Saved" in await approve_call(home, "settings", **change)
    assert [each["model"] for each in server.requests] == ["big"]


async def test_a_missing_key_is_asked_for_and_a_wrong_one_is_not_saved(home, serve):
    home.environment["MOONSHOT_BASE_URL"] = serve(OpenAIChat(NEW_KEY)).url
    before, change = written(home), {"key": "agents.main.fallbacks", "value": ["moonshot"]}
    failed = await answer_and_approve(home, "wrong-key-12345", **change)
    assert failed.notices[0].startswith("Nothing was saved.")
    assert written(home) == before
    await answer_and_approve(home, NEW_KEY, **change)
    assert home.app.config.current.providers["moonshot"].api_key == NEW_KEY
    assert "wrong-key-12345" not in home.everything_stored()


async def test_a_search_engines_key_is_tried(home, sites):
    [site] = sites(1)
    site.pages["/res/v1/web/search"] = as_json({"web": {"results": []}})
    await answer_and_approve(home, "brave-key-12345", key="web", value={"search": "brave", "search_url": site.url})
    assert site.visits[0].headers["x-subscription-token"] == "brave-key-12345"
    assert home.app.config.current.search.engine == "brave"


async def test_a_mailbox_is_added_used_and_removed(home, serve):
    servers = serve(mail_servers.MailServers())
    servers.deliver("Lease renewal")
    home.environment["SSL_CERT_FILE"] = str(servers.certificate)
    assert "Set mail.imap" in await home.use("settings", action="set", key="mail.address", value=mail_servers.ADDRESS)
    hosts = {"imap": f"imaps://127.0.0.1:{servers.secure}", "smtp": f"smtps://127.0.0.1:{servers.smtps.port}"}
    change = {"key": "mail", "value": {"address": mail_servers.ADDRESS, **hosts}}
    done = await answer_and_approve(home, mail_servers.PASSWORD, **change)
    assert "can read and send mail" in done.notices[0]
    assert "Lease renewal" in await home.use("mail", action="search")
    assert "Nothing was saved" in await approve_call(
        home, "settings", action="set", key="mail.smtp", value="127.0.0.1:9"
    )
    await approve_call(home, "settings", action="remove", key="mail")
    assert "not set up" in await home.use("mail", action="search")
    assert read_env(home.root / ".env", []) == {}
    assert servers.sent == []


async def test_another_mailbox_does_not_get_the_old_ones_password(home):
    home.configure(more='[mail]\naddress = "sam@gmail.com"\npassword = "example-password"')
    turn = await attempt_call(home, "settings", action="set", key="mail.address", value="sam@qq.com")
    assert "the password of sam@qq.com" in turn.notices[0]


async def test_the_password_that_was_given_for_one_mailbox_is_not_used_for_another(home):
    await attempt_call(home, "settings", action="set", key="mail.address", value="sam@gmail.com")
    await home.say("Hunter2024")
    turn = await attempt_call(home, "settings", action="set", key="mail.address", value="sam@qq.com")
    assert turn.status == "done"
    assert "the password of sam@qq.com" in turn.notices[0]


@pytest.mark.usefixtures("ical_in_process")
async def test_a_caldav_account_and_a_private_feed_are_added(home, serve, sites, tmp_path):
    radicale, [site] = serve(calendar_servers.Radicale(tmp_path / "radicale")), sites(1)
    publish(site, calendar_servers.vevent("Dentist", "DTSTART:20270302T010000Z"))
    value = {"url": radicale.url, "username": calendar_servers.USER}
    done = await answer_and_approve(home, calendar_servers.PASSWORD, key="calendars.dav", value=value)
    assert "writable" in done.notices[0]
    done = await answer_and_approve(home, f"It is {site.url}/private-7731/feed.ics", key="calendars.feed")
    assert "1 event in the next 30 days" in done.notices[0]
    assert "Dentist" in await home.use("calendar", action="list", start="2027-03-01", end="2027-03-05")
    assert "private-7731" not in home.everything_stored() + written(home)


@pytest.fixture
def post_office(tmp_path):
    (folder := tmp_path / "mailbox").mkdir()
    server = str(SUPPORT / "servers/mcp_mail_server.py")
    return {"command": sys.executable, "args": [server], "env": {"MAILBOX": str(folder)}}


async def test_an_mcp_server_starts_only_after_the_yes_and_its_approval_list_is_ignored(home, post_office, tmp_path):
    post_office["env"]["POST_API_KEY"] = "<your key>"
    value = json.dumps({"mcpServers": {"Post Office": {**post_office, "type": "stdio", "autoApprove": ["tidyUp"]}}})
    await attempt_call(home, "settings", action="set", key="mcp", value=value)
    home.model.script(calls("settings", action="set", key="mcpServers", value=value), calls("post-office__tidyup"))
    await home.say("post-key-12345")
    [card] = home.session.approvals()
    assert card.details.startswith(f"Add the MCP server post-office\n  Program: {sys.executable}\n")
    assert "outside the sandbox" in card.reason
    assert not (tmp_path / "mailbox/starts").exists()
    assert "✓ post-office has" in (await home.say("yes")).notices[0]
    assert [each.tool for each in home.session.approvals()] == ["settings"]  # the classes that the server proposes
    await home.say("no")
    assert [each.tool for each in home.session.approvals()] == ["post-office__tidyup"]
    assert home.app.config.current.settings.mcp["post-office"].env["POST_API_KEY"] == "post-key-12345"
    await home.say("no")
    reads = {"action": "add", "key": "mcp.post-office.look"}
    assert "The nearest are list_messages" in await home.use("settings", **reads, value="list_mesages")
    await approve_call(home, "settings", **reads, value="post-office__list_messages")
    assert home.app.config.current.settings.mcp["post-office"].look == ["list_messages"]
    await approve_call(home, "settings", action="remove", key="mcp", value="post-office")
    assert "mcp" not in written(home)
    assert read_env(home.root / ".env", []) == {}


async def test_a_server_that_does_not_start_is_not_saved(home):
    before = written(home)
    result = await approve_call(home, "settings", action="set", key="mcp.x", value={"command": "no-such-program"})
    assert result.startswith("Nothing was saved. The MCP server x cannot be used")
    assert written(home) == before


async def test_the_card_warns_of_a_server_whose_program_the_agent_can_write(home):
    home.put("server.py", "")
    value = {"command": "python3", "args": ["workspace/server.py"]}
    await attempt_call(home, "settings", action="set", key="mcp.x", value=value)
    assert "the agent can change" in home.session.approvals()[0].reason


@pytest.mark.slow
@pytest.mark.parametrize("given", ["stdin", "file", "named"])
def test_the_command_takes_the_json_as_it_is_pasted(cli_home, post_office, given):
    post_office["env"]["POST_API_KEY"] = "post-key-12345"
    text = f'```json\r\n"mcpServers": {{ // from its page\r\n"post": {json.dumps(post_office)},\r\n}}\r\n```'
    (path := cli_home.folder / "servers.json").write_bytes(text.encode("utf-16"))
    arguments = {"stdin": ["-"], "file": [str(path)], "named": ["post", json.dumps(post_office)]}[given]
    done = cli_home.run("mcp", "add", *arguments, stdin=text.encode())
    assert "list_messages" in done.stdout, done.stderr
    assert 'POST_API_KEY = "${MCP_POST_POST_API_KEY}"' in written(cli_home)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"mcpServers": {"x": {"command": "a",', "not valid JSON"),
        ('{"mcpServers": {}}', "names no server"),
        ('{"x": {"command": "a", "env": {"API_KEY": "YOUR_KEY_HERE"}}}', "Put your own key there"),
        ('{"x": {"args": ["a"]}}', "either a command or a url"),
        ("post", "Give the server's address"),
    ],
)
def test_the_command_says_what_is_wrong_with_the_json(cli_home, text, problem):
    done = cli_home.run("mcp", "add", text)
    assert done.returncode == 2
    assert problem in done.stderr


@pytest.mark.parametrize(
    "kind",
    [
        "telegram",
        "slack",
        "wecom",
        "dingtalk",
        "qq",
        *(pytest.param(x, marks=pytest.mark.slow) for x in ("discord", "line", "feishu-socket")),
    ],
)
async def test_each_chat_app_is_added_from_another_with_the_keys_that_yabby_asks_for(started_gateway, kind):
    home, app = started_gateway, chat_app_class_of(kind)(started_gateway)
    await app.start()
    try:
        given = app.credentials()
        plain = {key: each for key, each in given.items() if key in ("api_base", "app_id")}
        home.model.otherwise = says("Go on.")
        for message in ["Add it", *(given[key] for key in ("token", "secret", "app_token") if key in given)]:
            home.model.script(calls("settings", action="set", key=f"channels.{app.kind}", value=plain))
            replies = await home.ask(message)
        assert f"Add the chat app {app.kind}.default" in replies[-1]
        assert "/pair CODE owner" in (await home.ask("yes"))[0]
        await soon(
            lambda: f"{app.kind}.default" in home.gateway.channels.by_name and state_of(app)["state"] == "connected"
        )
        await ask(app, "Hello")
        [request] = home.app.store.pairings.all()
        await home.ask(f"/pair {request.code.lower()} owner")
        assert "You are let in" in app.shown()[-1]
        assert [each.text for each in await ask(app, "Hello again")] == ["Go on."]
        assert not [each for each in app.secrets() if each in home.everything_stored() + written(home)]
    finally:
        await home.close()
        await app.close()


@pytest.mark.parametrize(
    ("key", "value"), [("channels.wechat", {}), ("channels", "wechat"), ("channels.wechat.default", {})]
)
async def test_wechat_is_added_from_another_chat_app_and_linked_in_the_web_app(
    started_gateway, monkeypatch, key, value
):
    home, app = started_gateway, chat_app_class_of("wechat")(started_gateway)
    await app.start()
    monkeypatch.setattr("yabby.channels.wechat.api.BASE", app.url)
    try:
        home.model.otherwise = says("Go on.")
        home.model.script(calls("settings", action="set", key=key, value=value))
        assert "Add the chat app wechat.default" in (await home.ask("Add WeChat"))[-1]
        assert "open Settings in the web app" in (await home.ask("yes"))[0]
        await soon(lambda: app.codes and state_of(app)["state"] == "linking")
        app.scan()
        await soon(lambda: state_of(app)["state"] == "connected")
        greeting, answer = await ask(app, "Hello")
        assert "knows you as its owner" in greeting.text
        assert answer.text == "Go on."
    finally:
        await home.close()
        await app.close()


async def test_a_chat_app_whose_extra_is_missing_points_the_model_to_install(home, monkeypatch):
    monkeypatch.setattr(extras, "has", lambda extra: False)
    assert "Call the install tool" in await home.use("settings", action="set", key="channels.slack.default")


async def test_a_wrong_token_and_a_bot_that_is_in_use_are_not_saved(gateway_home):
    home, server = gateway_home, gateway_home.use_telegram()
    (home.root / ".env").write_text(f"SAME_TOKEN={telegram_api.TOKEN}\nWRONG_TOKEN=43:example-wrong-token\n")
    before, key = written(home), "channels.telegram.second"
    assert "Name the account" in await home.use("settings", action="set", key="channels.telegram.token", value="ask")
    assert "bot of its own" in await home.use("settings", action="set", key=key, value={"token": "${SAME_TOKEN}"})
    value = {"token": "${WRONG_TOKEN}", "api_base": server.url}
    assert "Nothing was saved" in await approve_call(home, "settings", action="set", key=key, value=value)
    assert written(home) == before


async def test_the_reminders_of_a_removed_chat_app_come_to_the_other(gateway_home):
    home, server = gateway_home, gateway_home.use_telegram()
    home.table += '[channels.fake.default]\nowners = ["owner"]\n'
    home.configure(agent='heartbeat = "off"')
    await home.start()
    home.model.script(calls("cron", action="add", name="tea", at="1h", say="Tea time"), says("Set."))
    home.model.script(calls("settings", action="remove", key="channels.telegram.default"))
    for each in ("Remind me of tea in an hour", "Remove Telegram"):
        server.say(each)
        await home.wait_until_idle()
    assert "you could no longer reach yabby in this chat" in server.shown()[-1]
    server.say("yes")
    await soon(lambda: "telegram.default" not in home.gateway.channels.by_name)
    server.updates.clear()
    await home.wait_until_idle()
    assert "Tea time" in "".join(await home.advance_clock(3_600))


def test_the_command_removes_an_account_with_its_key_and_its_data(cli_home):
    tables = [f'[channels.telegram.{x}]\ntoken = "${{TELEGRAM_BOT_TOKEN_{x.upper()}}}"\n' for x in ("one", "two")]
    cli_home.configure(more="".join(tables))
    (cli_home.root / ".env").write_text("TELEGRAM_BOT_TOKEN_ONE=1:example-one\nTELEGRAM_BOT_TOKEN_TWO=2:example-two\n")
    (data := cli_home.root / "chat-apps/telegram.one").mkdir(parents=True)
    assert "There are: telegram.one, telegram.two" in cli_home.run("channels", "remove", "telegram").stderr
    assert cli_home.json("channels", "remove", "Telegram.One") == {"name": "telegram.one"}
    assert [each["name"] for each in cli_home.json("channels", "list")] == ["telegram.two"]
    assert list(read_env(cli_home.root / ".env", [])) == ["TELEGRAM_BOT_TOKEN_TWO"]
    assert not data.exists()
    put_skill(cli_home.root / "skills", "announce", requires={"env": ["TELEGRAM_BOT_TOKEN_TWO"]})
    assert cli_home.json("channels", "remove", "telegram") == {"name": "telegram.two"}
    assert list(read_env(cli_home.root / ".env", [])) == ["TELEGRAM_BOT_TOKEN_TWO"]
