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

import telegrams
from chatting import APPS, account_in, ask, fake_of, state_of
from gateways import newest_message, soon
from homes import YABBY
from yabby import extras
from yabby.channels.guides import GUIDES
from yabby.cli import channels, install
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
async def adding(resident, *arguments):
    process = await asyncio.create_subprocess_exec(
        YABBY, "channels", "add", *arguments, env=resident.environment, stdin=PIPE, stdout=PIPE, stderr=STDOUT
    )
    try:
        yield Dialogue(process)
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@asynccontextmanager
async def not_set_up(resident, name):
    """The settings have only the fake's address."""
    async with account_in(resident, fake_of(name)) as app:
        base = app.credentials().get("api_base")
        resident.table = f'[channels.{app.kind}.default]\napi_base = "{base}"\n' if base else ""
        resident.configure()
        yield app


def answers(app):
    return [app.credentials().get(each.key, "") for each in GUIDES[app.kind].fields]


def saved(resident, kind, account="default"):
    return tomllib.loads((resident.root / "config.toml").read_text())["channels"][kind][account]


@pytest.mark.slow
@pytest.mark.parametrize("name", [each for each in APPS if each != "whatsapp"])
async def test_add_refuses_wrong_credentials_saves_right_ones_and_meets_the_owner(resident, name):
    resident.clock = FakeClock(datetime.now(UTC))  # the command has the real one
    async with not_set_up(resident, name) as app, adding(resident, app.kind.upper()) as talk:
        wrong = [each[:-1] + "X" if each in app.secrets() else each for each in answers(app)]
        talk.type(*wrong)
        await talk.until("✗ .*\n.*Try again")
        assert set(saved(resident, app.kind)) == {"api_base"}
        talk.type("y", *(f' "{each}" ' for each in answers(app)), app.OWNER if app.has_webhook else "")
        if not app.has_webhook:
            code = (await talk.until(r"this number: (\d+)\n"))[1]
            await app.say("12345678", app.STRANGER)
            await app.say(code)
        assert await talk.end() == 0
        assert app.shown() == [GREETING]
        assert saved(resident, app.kind)["owners"] == [app.OWNER]
        public = talk.said + (resident.root / "config.toml").read_text()
        assert [
            each for each in {*app.secrets(), *wrong} - {"", app.credentials().get("app_id")} if each in public
        ] == []
        await resident.start()
        await app.say("hello")
        await soon(lambda: "OK." in app.shown())
        await resident.quiet()
        [request] = resident.model.requests
        assert newest_message(request) == "hello"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["telegram", "line"])
async def test_with_a_gateway_running_the_owner_is_found_by_their_pairing_code(resident, name):
    async with not_set_up(resident, name) as app:
        await resident.start()
        async with adding(resident, name) as talk:
            talk.type(*answers(app), "")
            await talk.until("Which code does it answer")
            await soon(lambda: state_of(app)["state"] == "connected")
            await ask(app, "me first", sender=app.STRANGER)
            talk.type((await ask(app, "hi"))[0].text.lower())
            assert await talk.end() == 0
            assert saved(resident, name)["owners"] == [app.OWNER]
        await soon(lambda: app.shown()[-1].endswith(GREETING))
        assert [each.text for each in await ask(app, "hello")] == ["OK."]


def drawn(said):
    """The last QR code in the output, as rows of dark and light."""
    lines = [each for each in said.rpartition("20 seconds or so.\n")[2].split("\n") if re.fullmatch("[ ▀▄█]+", each)]
    return [[int(each in dark) for each in line] for line in lines for dark in ("▀█", "▄█")][:-1]


@pytest.mark.slow
@pytest.mark.parametrize("has_gateway", [False, True])
async def test_whatsapp_is_linked_by_a_qr_code_and_its_number_becomes_the_owner(resident, has_gateway):
    async with not_set_up(resident, "whatsapp") as app:
        app.linked = None
        if has_gateway:
            await resident.start()
        async with adding(resident, "whatsapp") as talk:
            talk.type("")
            await talk.until("Scan this(.*\n){14}")
            app.fire("code", "2@second")
            await talk.until("Scan this(.*\n){14}")
            assert drawn(talk.said) == [list(row) for row in segno.make_qr("2@second").matrix_iter(border=2)]
            app.scan(app.OWNER)
            assert await talk.end() == 0
            assert saved(resident, "whatsapp")["owners"] == [app.OWNER]
        if not has_gateway:
            await resident.start()
        await soon(lambda: [each for each in app.shown() if each.endswith(GREETING)])
        assert (await ask(app, "hello"))[-1].text == "OK."
        assert "to its owners" not in "".join(app.shown())


@pytest.mark.slow
def test_a_second_account_gets_its_own_agent_and_variable_and_not_the_first_ones_bot(served):
    served.table = served.table.replace(telegrams.TOKEN, "${TELEGRAM_BOT_TOKEN_WORK}")
    served.table = served.table.replace("telegram.default", "telegram.home")
    served.table += f'[channels.telegram.work]\napi_base = "{served.telegram.url}"\n'
    served.configure(more="[agents.work]")
    (served.root / ".env").write_text("TELEGRAM_BOT_TOKEN_WORK=7:the-first-bots-token\n")
    typed = ["7:the-first-bots-token", "y", "", "y", telegrams.TOKEN, "@sam", "y", "", telegrams.OWNER]
    options = ["--account", "Work", "--agent", "WORK"]
    done = served.run("channels", "add", "telegram", *options, stdin="".join(f"{x}\n" for x in typed).encode())
    causes = ["bot of telegram.home", "It needs the Bot token", "not a user name"]
    assert done.returncode == 0
    for cause in causes:
        assert cause in done.stdout
    assert saved(served, "telegram", "work")["token"] == "${TELEGRAM_BOT_TOKEN_WORK_2}"
    assert "7:the-first-bots-token" in (served.root / ".env").read_text()
    listed = served.json("channels", "list")[1]
    assert [listed[key] for key in ("name", "agent", "state", "owners")] == ["telegram.work", "work", "off", ["1001"]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pigeon"], "Name one of telegram"),
        (["line", "--agent", "x"], "no agent x"),
        (["line", "--account=a.b"], "only"),
    ],
)
def test_a_wrong_kind_agent_or_name_changes_nothing(terminal, arguments, cause):
    before = (terminal.root / "config.toml").read_text()
    done = terminal.run("channels", "add", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
    assert (terminal.root / "config.toml").read_text() == before


def test_add_offers_to_install_what_is_missing(home, monkeypatch):
    monkeypatch.setattr("os.environ", home.environment)
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    monkeypatch.setattr("builtins.input", lambda prompt: "n")
    assert install.for_a_chat_app("slack")[0][-1] == "--extra=slack"
    with pytest.raises(extras.MissingError, match="yabby install feishu"):
        channels.add("lark", "default", None)


def test_the_manifest_is_printed_as_json(terminal):
    assert json.loads(terminal.run("channels", "manifest").stdout)["settings"]["socket_mode_enabled"] is True
