"""The part of the contract that needs a real process: across kill -9, no message is lost in silence or doubled."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from support.chat_accounts import APPS, chat_app_class_of
from support.model_apis.base import ApiReply, use
from support.polling import soon
from support.skips import require_sandbox
from yabby.testing import FakeClock

# Webhooks go to a gateway in the test's process, and WhatsApp's device process has kill tests of its own.
KINDS = [each for each in APPS if each not in ("line", "feishu-webhook", "whatsapp")]
REPEAT = "↻ This may be a repeat.\n"


@pytest.fixture(params=KINDS)
async def chat_app(request, gateway_process):
    gateway_process.clock, gateway_process.gateway = FakeClock(datetime.now(UTC)), None  # as the fakes expect
    await (app := chat_app_class_of(request.param)(gateway_process)).start()
    gateway_process.table = app.table()
    gateway_process.configure()
    yield app
    gateway_process.kill()
    await app.close()
    assert app.refused == []


async def start(process):
    await asyncio.to_thread(process.serve)
    async with asyncio.timeout(60):
        while (await process.remote.ask("status"))["channels"][0]["state"] != "connected":
            await asyncio.sleep(0.1)


@pytest.mark.slow
async def test_a_kill_in_a_turn_and_another_in_a_send_lose_nothing_and_double_nothing(gateway_process, chat_app):
    require_sandbox()
    model = gateway_process.server
    model.script(ApiReply("One."), use("exec", command="echo paid >> ledger; sleep 300"))
    await start(gateway_process)
    await chat_app.say("alpha")
    await soon(lambda: "One." in chat_app.shown())
    await chat_app.say("bravo")
    await soon(lambda: gateway_process.text("ledger"))
    await chat_app.say("charlie")
    await soon(lambda: b"charlie" in (gateway_process.root / "state.db-wal").read_bytes())
    await gateway_process.remote.ask("status")  # which is answered once that write is committed
    gateway_process.kill()
    await chat_app.say("delta")

    await start(gateway_process)
    if not chat_app.has_backlog:
        await chat_app.say("delta")
        await soon(lambda: "If you wrote, send it again." in "".join(chat_app.shown()))
    await soon(lambda: "delta" in json.dumps(model.requests[-1]) and chat_app.shown()[-1] == "OK.")
    async with asyncio.timeout(30):
        while (await gateway_process.remote.ask("status"))["working"]:
            await asyncio.sleep(0.1)

    def kill_once_the_reply_is_shown():
        if is_the_moment := chat_app.shown()[-1] == "Five.":
            gateway_process.kill()
            del chat_app.loses_this_answer
        return is_the_moment

    chat_app.loses_this_answer = kill_once_the_reply_is_shown
    model.script(ApiReply("Five."), ApiReply("Six."))
    await chat_app.say("echo-five")
    await soon(lambda: gateway_process.process.poll() is not None)
    await start(gateway_process)
    await chat_app.say("foxtrot")
    await soon(lambda: "Six." in chat_app.shown())

    heard = json.dumps(model.requests[-1])
    assert [heard.count(each) for each in ("alpha", "bravo", "charlie", "delta", "echo-five", "foxtrot")] == [1] * 6
    assert gateway_process.text("ledger") == "paid\n"
    assert [chat_app.shown().count(each) for each in ("One.", "Five.", "Six.")] == [1, 1, 1]
    assert chat_app.shown().count(f"{REPEAT}Five.") == (not chat_app.ignores_repeats)
