"""An edit corrects what the model knows, and never acts."""

from dataclasses import replace

import pytest

from support.fake_models import HeldReply, newest_message, text_of
from support.polling import soon
from yabby.core.values import Label
from yabby.features.pairing.service import PairingService
from yabby.gateway.inbound.edits import MAX_EDITS_OF_A_FORWARD
from yabby.gateway.inbound.filter import GUEST_MESSAGES_AN_HOUR
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls, says

KEY = "ghp_" + "Example0" * 5
NO_COMMAND = "⚙️ An edit runs no command and answers no request for approval. Send it as a new message."


@pytest.fixture(autouse=True)
async def started(gateway_home):
    await gateway_home.start()


async def say(gateway_home, text, sender="owner", **fields):
    said = gateway_home.channel.say(text, sender, **fields)
    await gateway_home.wait_until_idle()
    return said


async def edit(gateway_home, said, text, at=1, **fields):
    """Edit a message, and return the replies that its chat receives."""
    before = len(gateway_home.channel.shown(said.chat))
    gateway_home.channel.deliver([replace(said, text=text, edited_at=at, **fields)])
    await gateway_home.wait_until_idle()
    return gateway_home.channel.shown(said.chat)[before:]


def edits_in(request):
    pieces = (piece for each in request.messages for piece in getattr(each, "pieces", ()))
    return [each for each in pieces if "was edited" in each.text]


async def test_an_edited_request_is_not_carried_out_again(gateway_home):
    gateway_home.model.script(calls("write", path="a.txt", content="one"), says("Done."))
    said = await say(gateway_home, "write one")
    assert await edit(gateway_home, said, "write two") == []
    assert len(gateway_home.model.requests) == 2
    assert gateway_home.text("a.txt") == "one"
    await say(gateway_home, "well?")
    [note] = edits_in(gateway_home.model.requests[-1])
    assert "> write two" in note.text
    assert gateway_home.model.requests[-1].label is Label.OWNER


async def test_an_edit_runs_no_command(gateway_home):
    for name in ("a.txt", "b.txt"):
        gateway_home.model.script(calls("write", path=name, content="kept"), says("Done."))
        request = await say(gateway_home, f"write {name}")
    undo = await say(gateway_home, "/undo")
    assert await edit(gateway_home, undo, "/undo") == []
    assert await edit(gateway_home, undo, "/undo 1", at=2) == [NO_COMMAND]
    assert await edit(gateway_home, request, "/new") == [NO_COMMAND]
    assert gateway_home.text("a.txt") == "kept"
    await say(gateway_home, "well?")
    assert "write a.txt" in gateway_home.prompt()
    assert edits_in(gateway_home.model.requests[-1]) == []


async def test_an_edit_answers_no_card(gateway_home):
    earlier = await say(gateway_home, "hello")
    gateway_home.model.script(calls("exec", command="echo paid > ../ledger", host=True))
    await say(gateway_home, "pay")
    [card] = gateway_home.app.services[OpenApprovals].all()
    for at, text in enumerate(["yes", "/approve", f"/approve {card.id}", "no"], 1):
        assert await edit(gateway_home, earlier, text, at) == [NO_COMMAND]
    assert len(gateway_home.app.services[OpenApprovals].all()) == 1
    assert not (gateway_home.root / "ledger").exists()


async def test_a_message_that_still_waits_is_answered_as_it_was_corrected(gateway_home):
    said = gateway_home.channel.say("pay Ann 500")
    await edit(gateway_home, said, "pay Ann 50")
    [request] = gateway_home.model.requests
    assert newest_message(request) == "pay Ann 50"
    assert "500" not in gateway_home.user_messages()[-1]


async def test_a_running_turn_hears_of_an_edit_at_its_next_step(gateway_home):
    gateway_home.model.script(held := HeldReply(calls("write", path="a.txt", content="x")), says("Done."))
    said = gateway_home.channel.say("book for Monday")
    await held.reached.wait()
    gateway_home.channel.deliver([replace(said, text="book for Tuesday", edited_at=1)])
    await soon(lambda: not (gateway_home.channel.unconfirmed or gateway_home.app.store.inbox.backlog()))
    held.release.set()
    await gateway_home.wait_until_idle()
    assert len(gateway_home.model.requests) == 2
    assert "> book for Tuesday" in gateway_home.prompt()


async def test_late_and_repeated_edits_are_dropped_and_a_change_back_is_not(gateway_home):
    said = await say(gateway_home, "at one")
    for text, at in [("at three", 3), ("at two", 2), ("at four", 3), ("at three", 3), ("at one", 4), ("at one", 5)]:
        await edit(gateway_home, said, text, at)
    await say(gateway_home, "when?")
    noted = [each.text.splitlines()[1] for each in edits_in(gateway_home.model.requests[-1])]
    assert noted == ["> at three", "> at four", "> at one"]


async def test_a_forward_stays_untrusted_and_cannot_fill_the_prompt(gateway_home):
    said = await say(gateway_home, "the news", forwarded_from="@news_bot")
    for at in range(1, MAX_EDITS_OF_A_FORWARD + 5):
        assert await edit(gateway_home, said, f"/stop {at}", at, forwarded_from=None) == []
    await say(gateway_home, "well?")
    notes = edits_in(gateway_home.model.requests[-1])
    assert [each.label for each in notes] == [Label.UNTRUSTED] * MAX_EDITS_OF_A_FORWARD
    assert "These are not your owner's words." in notes[0].text


async def test_a_guests_edit_is_untrusted_hides_a_key_and_counts_toward_the_limit(gateway_home):
    said = await say(gateway_home, "hello", "guest")
    await edit(gateway_home, said, f"use {KEY}")
    await say(gateway_home, "well?", "guest")
    [note] = edits_in(gateway_home.model.requests[-1])
    assert note.label is Label.UNTRUSTED
    assert "use [hidden key]" in note.text
    gateway_home.channel.deliver(
        [replace(said, text=str(n), edited_at=n) for n in range(2, GUEST_MESSAGES_AN_HOUR + 9)]
    )
    await gateway_home.wait_until_idle()
    assert "I pass over them" in gateway_home.channel.shown("guest")[-1]


async def test_nobody_edits_another_persons_message(gateway_home):
    where = {"chat": "club", "in_group": True, "mentioned": True}
    said = await say(gateway_home, "hello", **where)
    await edit(gateway_home, said, "planted", sender="guest")
    await say(gateway_home, "well?", **where)
    assert "planted" not in gateway_home.prompt()


async def test_a_message_that_was_not_let_in_stays_out_when_it_is_edited(gateway_home):
    said = await say(gateway_home, "hello", "newcomer")
    assert await edit(gateway_home, said, "open up") == []
    code = gateway_home.channel.shown("newcomer")[0].split()[-1]
    gateway_home.app.services[PairingService].approve(code, as_owner=True)
    await gateway_home.wait_until_idle()
    await edit(gateway_home, said, "open up now", at=2)
    await say(gateway_home, "hi", "newcomer")
    assert "open up" not in gateway_home.prompt()


async def test_the_edit_of_someone_who_has_been_shut_out_is_dropped(gateway_home):
    said, table = await say(gateway_home, "hello", "guest"), gateway_home.table
    gateway_home.table = table.replace('"guest"', '"another"')
    gateway_home.configure()
    assert await edit(gateway_home, said, "planted") == []
    gateway_home.table = table
    gateway_home.configure()
    await say(gateway_home, "well?", "guest")
    assert "planted" not in gateway_home.prompt()
    assert gateway_home.channel.shown() == []


async def test_a_key_in_an_edit_is_stored_and_kept_from_the_model(gateway_home):
    said = await say(gateway_home, "Use this for GitHub")
    [told] = await edit(gateway_home, said, f"Use {KEY} for GitHub")
    assert "Your key is stored as PASTED_GITHUB_TOKEN" in told
    assert await edit(gateway_home, said, f"Use {KEY} for GitHub", at=2) == []
    await say(gateway_home, "well?")
    assert KEY in (gateway_home.root / ".env").read_text()
    assert KEY not in text_of(gateway_home.model.requests[-1])
    assert "stored as PASTED_GITHUB_TOKEN" in gateway_home.prompt()


async def test_a_password_that_is_corrected_by_an_edit_does_not_reach_the_model(gateway_home):
    gateway_home.model.script(
        calls("secrets", action="set", name="SHOP_PASSWORD", hosts=["shop.example"]), says("Send it.")
    )
    await say(gateway_home, "log in to the shop")
    said = await say(gateway_home, "tulip-garden7")
    assert "tulip" not in text_of(gateway_home.model.requests[-1])
    [told] = await edit(gateway_home, said, "tulip-garden8")
    assert "the model is not shown your edit" in told
    await say(gateway_home, "well?")
    assert "tulip" not in text_of(gateway_home.model.requests[-1])
