"""The store misbehaves: another process writes, a commit fails, or a row is damaged."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager

import pytest

from support.fake_models import HeldReply
from support.polling import soon
from yabby.core.errors import YabbyError
from yabby.testing import calls, says


async def test_another_writer_does_not_freeze_the_gateway_or_lose_a_reply(gateway_home):
    await gateway_home.start()
    gateway_home.model.script(held := HeldReply(says("Here it is.")))
    gateway_home.channel.say("hello")
    await held.reached.wait()
    with closing(sqlite3.connect(gateway_home.root / "state.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        held.release.set()
        await soon(lambda: gateway_home.app.store.database.is_briefly_locked)
        assert (await gateway_home.http.get("/health")).status_code == 200  # on the loop that would stand still
        other.execute("ROLLBACK")
    await soon(lambda: gateway_home.channel.shown() == ["Here it is."])
    assert len(gateway_home.model.requests) == 1


async def test_a_file_whose_delivery_could_not_be_noted_is_not_reported_as_lost(gateway_home, monkeypatch):
    await gateway_home.start()
    outbox, failures = gateway_home.app.store.outbox, [YabbyError("The disk is full.")]
    settle, transaction = outbox.finish, gateway_home.app.store.transaction
    settled = []

    @contextmanager
    def failing_commit():
        with transaction():
            yield
            if settled and failures:
                raise failures.pop()

    monkeypatch.setattr(outbox, "finish", lambda *given: (settled.append(given), settle(*given)))
    monkeypatch.setattr(gateway_home.app.store, "transaction", failing_commit)
    gateway_home.put("report.txt", "figures")
    gateway_home.model.script(calls("message", files=["report.txt"]))
    turn = asyncio.create_task(gateway_home.say("send it"))
    await soon(lambda: not failures)
    await soon(lambda: gateway_home.gateway.ticker.tick() or turn.done())
    assert gateway_home.results()[-1].startswith("Sent to")
    assert list((gateway_home.root / "outbox").iterdir()) == []


@pytest.mark.parametrize("damage", ["version = 0", "version = 'x'", "version = 99", "kind = 'mod?l_asked'", "at = 'x'"])
async def test_one_damaged_row_does_not_disable_the_session(home, damage):
    await home.say("WALRUS")
    await home.close()
    with closing(sqlite3.connect(home.root / "state.db")) as database, database:
        database.execute(f"UPDATE events SET {damage} WHERE kind = 'model_asked'")
    assert (await home.say("hello")).status == "done"
    assert "WALRUS" in home.prompt()
    assert (await home.say("/new")).notices == ["Started a fresh conversation."]
