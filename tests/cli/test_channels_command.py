"""`yabby channels`, as the real command, against each app's fake."""

import asyncio
import json
import re
import tomllib
from asyncio.subprocess import PIPE, STDOUT
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
import segno

from support.chat_accounts import APPS, account_in, ask, chat_app_class_of, state_of
from support.fake_models import newest_message
from support.homes import YABBY
from support.polling import soon
from support.servers import telegram_api
from yabby import extras
from yabby.channels.specs import CHANNEL_SPECS
from yabby.channels.wechat import api as wechat_api
from yabby.cli.setup import channels
from yabby.cli.setup.channel_setup import ChannelSetup, settings_to_edit
from yabby.config.source import ConfigSource
from yabby.features.install.plan import for_a_chat_app
from yabby.testing import FakeClock

GREETING = "yabby knows you as its owner."


class Dialogue:
    def __init__(self, process):
        self.process, self.said = process, ""

    def type(self, *answers):
        self.process.stdin.write("".join(f"{each}\r\n" for each in answers).encode())

    async def until(self, pattern):
        start = len(self.said)
        async with asyncio.timeout(90):
            while not (found := re.search(pattern, self.said[start:])):
                piece = await self.process.stdout.read(1 << 16)
                assert piece, self.said
                self.said += piece.decode(errors="replace")
        return found

    async def end(self):
        self.process.stdin.close()
        self.said += (await asyncio.wait_for(self.process.stdout.read(), 90)).decode()
        assert "Traceback" not in self.said, self.said
        assert "Unclosed" not in self.said, self.said
        return await self.process.wait()


@asynccontextmanager
async def adding(gateway_home, *arguments):
    process = await asyncio.create_subprocess_exec(
        YABBY, "channels", "add", *arguments, env=gateway_home.environment, stdin=PIPE, stdout=PIPE, stderr=STDOUT
    )
    try:
        yield Dialogue(process)
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@asynccontextmanager
async def not_set_up(gateway_home, name):
    """The settings have only the fake's address."""
    async with account_in(gateway_home, chat_app_class_of(name)) as chat_app:
        base = chat_app.credentials().get("api_base")
        gateway_home.table = f'[channels.{chat_app.kind}.default]\napi_base = "{base}"\n' if base else ""
        gateway_home.configure()
        yield chat_app


def answers(chat_app):
    return [chat_app.credentials().get(each.key, "") for each in CHANNEL_SPECS[chat_app.kind].fields]


def saved(gateway_home, kind, account="default"):
    return tomllib.loads((gateway_home.root / "config.toml").read_text())["channels"][kind][account]


@pytest.mark.slow
@pytest.mark.parametrize("name", [each for each in APPS if each not in ("whatsapp", "wechat")])
async def test_add_refuses_wrong_credentials_saves_right_ones_and_meets_the_owner(gateway_home, name):
    gateway_home.clock = FakeClock(datetime.now(UTC))  # the command has the real one
    async with not_set_up(gateway_home, name) as chat_app, adding(gateway_home, chat_app.kind.upper()) as talk:
        wrong = [each[:-1] + "X" if each in chat_app.secrets() else each for each in answers(chat_app)]
        talk.type(*wrong)
        await talk.until("✗ .*\n.*Try again")
        assert set(saved(gateway_home, chat_app.kind)) == {"api_base"}
        talk.type("y", *(f' "{each}" ' for each in answers(chat_app)), chat_app.OWNER if chat_app.has_webhook else "")
        if not chat_app.has_webhook:
            code = (await talk.until(r"this number: (\d+)\n"))[1]
            await chat_app.say("12345678", chat_app.STRANGER)
            await chat_app.say(code)
        assert await talk.end() == 0
        assert chat_app.shown() == [GREETING]
        assert saved(gateway_home, chat_app.kind)["owners"] == [chat_app.OWNER]
        public = talk.said + (gateway_home.root / "config.toml").read_text()
        assert [
            each
            for each in {*chat_app.secrets(), *wrong} - {"", chat_app.credentials().get("app_id")}
            if each in public
        ] == []
        await gateway_home.start()
        await chat_app.say("hello")
        await soon(lambda: "OK." in chat_app.shown())
        await gateway_home.wait_until_idle()
        [request] = gateway_home.model.requests
        assert newest_message(request) == "hello"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["telegram", "line"])
async def test_with_a_gateway_running_the_owner_is_found_by_their_pairing_code(gateway_home, name):
    async with not_set_up(gateway_home, name) as chat_app:
        await gateway_home.start()
        async with adding(gateway_home, name) as talk:
            talk.type(*answers(chat_app), "")
            await talk.until("Which code does it answer")
            await soon(lambda: state_of(chat_app)["state"] == "connected")
            await ask(chat_app, "me first", sender=chat_app.STRANGER)
            talk.type((await ask(chat_app, "hi"))[0].text.lower())
            assert await talk.end() == 0
            assert saved(gateway_home, name)["owners"] == [chat_app.OWNER]
        await soon(lambda: chat_app.shown()[-1].endswith(GREETING))
        assert [each.text for each in await ask(chat_app, "hello")] == ["OK."]


def drawn(said):
    """The last QR code in the output, as rows of dark and light."""
    lines = [each for each in said.rpartition("when it expires.\n")[2].split("\n") if re.fullmatch("[ ▀▄█]+", each)]
    return [[int(each in dark) for each in line] for line in lines for dark in ("▀█", "▄█")][:-1]


@pytest.mark.slow
@pytest.mark.parametrize("has_gateway", [False, True])
async def test_whatsapp_is_linked_by_a_qr_code_and_its_number_becomes_the_owner(gateway_home, has_gateway):
    async with not_set_up(gateway_home, "whatsapp") as chat_app:
        chat_app.linked = None
        if has_gateway:
            await gateway_home.start()
        async with adding(gateway_home, "whatsapp") as talk:
            talk.type("")
            await talk.until("Scan this(.*\n){14}")
            chat_app.fire("code", "2@second")
            await talk.until("Scan this(.*\n){14}")
            assert drawn(talk.said) == [list(row) for row in segno.make_qr("2@second").matrix_iter(border=2)]
            chat_app.scan(chat_app.OWNER)
            assert await talk.end() == 0
            assert saved(gateway_home, "whatsapp")["owners"] == [chat_app.OWNER]
        if not has_gateway:
            await gateway_home.start()
        await soon(lambda: [each for each in chat_app.shown() if each.endswith(GREETING)])
        assert (await ask(chat_app, "hello"))[-1].text == "OK."
        assert "to its owners" not in "".join(chat_app.shown())


@pytest.mark.slow
@pytest.mark.parametrize("has_gateway", [False, True])
async def test_wechat_is_linked_by_a_qr_code_and_a_number_and_whoever_scans_is_the_owner(gateway_home, has_gateway):
    async with not_set_up(gateway_home, "wechat") as chat_app:
        if has_gateway:
            await gateway_home.start()
        async with adding(gateway_home, "WeChat") as talk:
            await talk.until("Scan this(.*\n){20}")
            chat_app.expire_code()
            await talk.until("Scan this(.*\n){20}")
            link = f"https://example.org/q?qrcode={chat_app.codes[-1]}"
            assert drawn(talk.said) == [list(row) for row in segno.make_qr(link).matrix_iter(border=2)]
            chat_app.scan(number="4821")
            await talk.until("The number that the phone shows")
            talk.type("1111")
            await talk.until("That was not the number")
            talk.type("４８ ２１")
            assert await talk.end() == 0
            assert saved(gateway_home, "wechat")["owners"] == [chat_app.OWNER]
            assert chat_app.token not in talk.said + (gateway_home.root / "config.toml").read_text()
        if not has_gateway:
            await gateway_home.start()
        assert (await ask(chat_app, "hello"))[-1].text == "OK."


async def test_a_new_wechat_account_is_written_although_it_has_no_keys(gateway_home, monkeypatch):
    await (chat_app := chat_app_class_of("wechat")(gateway_home)).start()
    monkeypatch.setattr(wechat_api, "BASE", chat_app.url)
    await gateway_home.start()
    try:
        setup = ChannelSetup(settings_to_edit(gateway_home.app.services[ConfigSource].home), "wechat", "default")
        linking = asyncio.create_task(asyncio.to_thread(setup.run))
        await soon(lambda: chat_app.codes or linking.done())
        chat_app.scan()
        await linking
        assert saved(gateway_home, "wechat") == {"owners": [chat_app.OWNER]}
    finally:
        await gateway_home.close()
        await chat_app.close()


@pytest.mark.slow
def test_a_second_account_gets_its_own_agent_and_variable_and_not_the_first_ones_bot(gateway_process):
    gateway_process.table = gateway_process.table.replace(telegram_api.TOKEN, "${TELEGRAM_BOT_TOKEN_WORK}")
    gateway_process.table = gateway_process.table.replace("telegram.default", "telegram.home")
    gateway_process.table += f'[channels.telegram.work]\napi_base = "{gateway_process.telegram.url}"\n'
    gateway_process.configure(more="[agents.work]")
    (gateway_process.root / ".env").write_text("TELEGRAM_BOT_TOKEN_WORK=7:the-first-bots-token\n")
    typed = ["7:the-first-bots-token", "y", "", "y", telegram_api.TOKEN, "@sam", "y", "", telegram_api.OWNER]
    options = ["--account", "Work", "--agent", "WORK"]
    done = gateway_process.run("channels", "add", "telegram", *options, stdin="".join(f"{x}\n" for x in typed).encode())
    causes = ["bot of telegram.home", "It needs the Bot token", "not a user name"]
    assert done.returncode == 0
    for cause in causes:
        assert cause in done.stdout
    assert saved(gateway_process, "telegram", "work")["token"] == "${TELEGRAM_BOT_TOKEN_WORK_2}"
    assert "7:the-first-bots-token" in (gateway_process.root / ".env").read_text()
    listed = gateway_process.json("channels", "list")[1]
    assert [listed[key] for key in ("name", "agent", "state", "owners")] == ["telegram.work", "work", "off", ["1001"]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pigeon"], "Name one of telegram"),
        (["line", "--agent", "x"], "no agent x"),
        (["line", "--account=a.b"], "only"),
    ],
)
def test_a_wrong_kind_agent_or_name_changes_nothing(cli_home, arguments, cause):
    before = (cli_home.root / "config.toml").read_text()
    done = cli_home.run("channels", "add", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
    assert (cli_home.root / "config.toml").read_text() == before


def test_add_offers_to_install_what_is_missing(home, monkeypatch):
    monkeypatch.setattr("os.environ", home.environment)
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    monkeypatch.setattr("builtins.input", lambda prompt: "n")
    assert for_a_chat_app("slack").python_commands()[0][-1] == "--extra=slack"
    with pytest.raises(extras.MissingError, match="yabby install feishu"):
        channels.add(home.app.home, "lark")


def test_the_manifest_is_printed_as_json(cli_home):
    assert json.loads(cli_home.run("channels", "manifest").stdout)["settings"]["socket_mode_enabled"] is True
