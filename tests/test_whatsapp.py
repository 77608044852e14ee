"""What is particular to a linked device: it sees all of its owner's WhatsApp, and must answer next to none of it."""

import asyncio
import itertools
import json
import sqlite3
import sys
from asyncio.subprocess import PIPE
from contextlib import closing

import psutil
import pytest

from apps.base import Upload
from apps.whatsapp import DEVICE, WhatsApp, hidden, read
from chatting import ask, picture, recording, settled, state_of
from gateways import newest_message, soon, text_of
from yabby.app import directory
from yabby.app.trials import try_channel
from yabby.channels import Rich, whatsapp
from yabby.channels.markdown import styled
from yabby.channels.whatsapp import account
from yabby.channels.whatsapp.dialect import written
from yabby.core.errors import YabbyError
from yabby.core.values import Label
from yabby.store.inbox import Inbox
from yabby.testing import calls, says

BOT = "4915100000000"


@pytest.fixture
def fake():
    return WhatsApp


def stored(resident):
    with closing(sqlite3.connect(resident.root / "state.db")) as database:
        return "".join(database.iterdump())


async def test_fault_38_a_contact_gets_no_reply_and_no_code_and_an_echo_starts_no_loop(resident, app):
    app.echoes = True
    await ask(app, "Hi, it is me, are you a bot?", sender=app.STRANGER)
    app.deliver({"conversation": "Dinner at eight?"}, app.OWNER, app.STRANGER)
    app.deliver({"conversation": "See you there"}, app.OWNER, app.GUEST)
    app.deliver({"conversation": "My status"}, app.OWNER, "status@broadcast")
    app.deliver({"conversation": "To my list"}, app.GUEST, "1700000000@broadcast")
    await settled(app)
    assert app.messages == {}
    assert resident.model.requests == []
    assert resident.app.store.pairings.all() == []
    assert [each for each in (app.STRANGER, "Dinner", "are you a bot") if each in stored(resident)] == []

    resident.put("b.ogg", recording())
    resident.model.script(calls("message", files=["b.ogg"]), says("Sent."))
    await ask(app, "a voice note, please")
    await resident.restart()
    for sent, message in app.raw:
        app.deliver(message, app.OWNER, app.OWNER, DEVICE, ID=sent)
    app.deliver(app.raw[-1][1], app.OWNER, app.OWNER, device=DEVICE + 1)  # a second yabby on the same number
    await settled(app)
    assert app.shown() == ["", "Sent."]
    assert len(resident.model.requests) == 2


@pytest.mark.slow
async def test_the_owner_is_heard_from_any_other_device_and_under_either_id(resident, app):
    app.deliver({"conversation": "from the desktop"}, app.OWNER, app.OWNER, device=3)
    await settled(app)
    app.deliver({"conversation": "by number"}, app.OWNER, f"{app.OWNER}@s.whatsapp.net", alt=False)
    await settled(app)
    app.deliver({"conversation": "by a hidden id that is not known"}, app.STRANGER, app.STRANGER, alt=False)
    await settled(app)
    assert app.shown() == ["OK.", "OK."]
    assert len(app.messages) == 2
    assert app.typing == []


@pytest.mark.slow
async def test_in_a_group_the_owners_number_means_the_owner_and_the_agent_has_a_name(resident, app):
    me = hidden(app.OWNER)
    to_the_owner = {"participant": me, "quotedMessage": {"conversation": "I am late"}, "stanzaID": "3A"}
    assert await ask(app, f"@{me[:-4]} where?", sender=app.GUEST, group=app.GROUP, mentionedJID=[me]) == []
    assert await ask(app, "again?", sender=app.GUEST, group=app.GROUP, **to_the_owner) == []
    assert await ask(app, "my yabby is slow", group=app.GROUP) == []
    assert len(await ask(app, "Yabby，几点了", group=app.GROUP)) == 1
    assert newest_message(resident.model.requests[0]).endswith("几点了")
    to_the_agent = {**to_the_owner, "quotedMessage": app.raw[0][1]}
    assert len(await ask(app, "why?", sender=app.GUEST, group=app.GROUP, **to_the_agent)) == 1


@pytest.mark.slow
async def test_a_dedicated_number_pairs_strangers_and_writes_without_a_sign(resident, unstarted):
    app, me = unstarted, hidden(BOT)
    app.linked, app.is_signed = BOT, False
    resident.configure(channel='options = { number = "Dedicated" }')
    await resident.start()
    assert "pairing approve" in (await ask(app, "hi", sender=app.STRANGER))[0].text
    assert len(await ask(app, f"@{me[:-4]} the time?", group=app.GROUP, mentionedJID=[me])) == 1
    assert newest_message(resident.model.requests[0]).endswith("\nthe time?")
    assert [each.text for each in await ask(app, "hi")] == ["OK."]
    await soon(lambda: app.typing)


@pytest.mark.slow
async def test_what_others_wrote_is_untrusted_and_what_nobody_said_is_passed_over(resident, app):
    for message, flags in [
        ({"reactionMessage": {"text": "👍"}}, {}),
        ({"protocolMessage": {"type": "REVOKE"}}, {}),
        ({"senderKeyDistributionMessage": {"groupID": "1"}}, {}),
        ({"stickerSyncRmrMessage": {}}, {}),
        ({"conversation": "edited"}, {"IsEdit": True}),
    ]:
        app.deliver(message, app.OWNER, app.OWNER, **flags)
    await settled(app)
    assert resident.model.requests == []
    await ask(app, "/stop all", isForwarded=True)
    assert resident.model.requests[0].label == Label.UNTRUSTED
    assert resident.app.is_halted is False

    quoted = {"viewOnceMessageV2": {"message": app.with_file(Upload("photo", "a.jpg", picture()), "the caption")}}
    await ask(app, "what is it?", quotedMessage=quoted, participant=hidden(app.OWNER))
    assert "the caption" in resident.prompt()
    assert len(resident.model.requests[-1].messages[-1].images) == 1
    app.deliver({"pollCreationMessageV3": {"name": "Tea?", "options": [{"optionName": "Yes"}]}}, app.OWNER, app.OWNER)
    app.deliver({"contactMessage": {"vcard": "FN:Sam\nPHOTO;BASE64:AAAA\n BBBB\nTEL:12"}}, app.OWNER, app.OWNER)
    app.deliver({"locationMessage": {"degreesLatitude": 1.5, "degreesLongitude": 2.5}}, app.OWNER, app.OWNER)
    info = app.deliver({"orderMessage": {"orderID": "1"}}, app.OWNER, app.OWNER)["Info"]
    app.fire("UndecryptableMessage", {"Info": info, "IsUnavailable": True})
    await soon(lambda: text_of(resident.model.requests[-1]).count("cannot read") == 2)
    heard = text_of(resident.model.requests[-1])
    assert "- Yes" in heard
    assert "TEL:12" in heard
    assert "1.5, 2.5" in heard
    assert "BBBB" not in heard


@pytest.mark.slow
async def test_what_cannot_be_stored_waits_in_the_spool_across_a_restart(resident, app, monkeypatch):
    def refuse(*_):
        raise YabbyError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "add", refuse)
        await app.say("hello")
        await soon(lambda: state_of(app)["fault"] == "The disk is full.")
        await resident.close()
    assert app.connections == 1
    await resident.start()
    await settled(app)
    assert app.shown() == ["OK."]


def warnings_of_loss(app):
    return [each for each in app.shown() if "may be lost" in each]


def device_of():
    [device] = [x for x in psutil.Process().children() if "yabby.channels.whatsapp.device" in x.cmdline()]
    return device


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "warnings"), [("kill", 1), ("terminate", 0)])
async def test_the_owner_is_warned_once_if_the_device_ends_without_a_handover(resident, app, ending, warnings):
    getattr(device_of(), ending)()
    await soon(lambda: app.connections == 2 and state_of(app)["state"] == "connected")
    await settled(app)
    await resident.restart()
    await ask(app, "hi")
    assert len(warnings_of_loss(app)) == warnings


@pytest.mark.slow
@pytest.mark.parametrize("is_restarted", [False, True])
async def test_what_not_even_the_spool_takes_is_answered_later_or_its_loss_is_told(
    resident, app, monkeypatch, is_restarted
):
    def refuse(*_):
        raise YabbyError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "add", refuse)
        device_of().rlimit(psutil.RLIMIT_FSIZE, (0, 0))
        await app.say("first")
        await app.say("second")
        await soon(lambda: state_of(app)["fault"] == "The disk is full.")
        if is_restarted:
            await resident.close()
    if is_restarted:
        await resident.start()
    await soon(lambda: state_of(app)["state"] == "connected")
    await settled(app)
    assert len(warnings_of_loss(app)) == is_restarted
    assert ("second" in stored(resident)) != is_restarted


@pytest.mark.slow
async def test_it_stays_offline_while_the_disk_is_full(resident, unstarted, monkeypatch):
    monkeypatch.setattr(account, "has_room", lambda folder: False)
    await resident.start()
    assert "The disk is full." in state_of(unstarted)["fault"]
    assert unstarted.connections == 0


@pytest.mark.slow
async def test_it_shows_codes_until_one_is_scanned_and_again_once_the_phone_ends_the_link(
    resident, unstarted, monkeypatch
):
    app, unstarted.linked = unstarted, None
    monkeypatch.setattr(whatsapp.WhatsApp, "code_lasts", (30, 0.3))
    await resident.start()
    assert state_of(app)["state"] == "linking"
    assert state_of(app)["code"] == "2@first1"
    app.fire("code", "2@second")
    await soon(lambda: state_of(app).get("code") == "2@second")
    await soon(lambda: state_of(app).get("code") == "2@first2")
    assert state_of(app)["fault"] is None
    app.scan(app.OWNER)
    assert [each.text for each in await ask(app, "hi")] == ["OK."]
    assert "code" not in state_of(app)
    credentials = directory.accounts(resident.app.config.settings)["whatsapp.default"].credentials_in(resident.app.home)
    assert await try_channel("whatsapp", credentials) == f"+{app.OWNER}"
    assert app.connections == 2

    app.linked = None
    app.fire("LoggedOut", {"OnConnect": False})
    await soon(lambda: state_of(app)["state"] == "linking")
    with pytest.raises(YabbyError, match="not linked"):
        await try_channel("whatsapp", credentials)


@pytest.mark.slow
async def test_each_way_of_losing_the_connection_is_named_and_mended(resident, app):
    for kind, facts, fault in [
        ("KeepAliveTimeout", {"ErrorCount": 1}, "stopped answering"),
        ("panic", "runtime error: invalid memory address", "ended: panic: runtime error"),
        ("StreamReplaced", {}, "runs elsewhere"),
        ("ClientOutdated", {}, "newer neonize"),
    ]:
        app.fire(kind, facts)
        await soon(lambda fault=fault: fault in (state_of(app)["fault"] or ""))
        if kind == "KeepAliveTimeout":
            app.fire("KeepAliveRestored", {})
        await soon(lambda: state_of(app)["state"] == "connected")
        await settled(app)
    assert len(warnings_of_loss(app)) == 1  # for the panic alone
    assert [each.text for each in await ask(app, "hi")] == ["OK."]
    assert app.connections == 4


@pytest.mark.slow
async def test_the_device_ends_with_its_input_even_if_the_library_hangs(unstarted, monkeypatch):
    monkeypatch.setenv("NEONIZE_BOT_TAG", "off")
    unstarted.hangs = True
    settings = json.dumps({"name": "yabby", "is_dedicated": False, "commands": []})
    command = [sys.executable, "-m", "yabby.channels.whatsapp.device", settings]
    device = await asyncio.create_subprocess_exec(*command, cwd=unstarted.folder, stdin=PIPE, stdout=PIPE)
    assert json.loads(await device.stdout.readline()) == {"number": unstarted.OWNER}
    device.stdin.close()
    assert await asyncio.wait_for(device.wait(), 30) == 1


@pytest.mark.slow
async def test_a_refusal_is_told_and_so_is_a_file_that_has_expired(resident, app):
    message = app.with_file(Upload("file", "old.pdf", b"%PDF"))
    message["documentMessage"]["directPath"] = "/gone"
    app.deliver(message, app.OWNER, app.OWNER)
    await settled(app)
    assert "old.pdf could not be fetched" in app.shown()[0]
    app.refusal = "failed to get group members: you're not participating in that group"
    await ask(app, "hi", group=app.GROUP, mention=True)
    assert "not participating" in resident.app.store.outbox.failures()[-1].cause


@pytest.mark.slow
async def test_what_it_would_not_show_or_play_goes_as_a_document(resident, app):
    files = {"a.webp": picture("webp"), "b.ogg": b"not Opus", "c.mp3": recording("-f", "mp3"), "d.mp4": b"film"}
    for name, data in files.items():
        resident.put(name, data)
    resident.model.script(calls("message", files=list(files)), says("Done."))
    sent = [each.file for each in (await ask(app, "send"))[:-1]]
    assert [(x.kind, x.data) for x in sent] == list(
        zip(("file", "file", "audio", "video"), files.values(), strict=True)
    )


@pytest.mark.slow
async def test_whoever_links_their_number_becomes_the_owner_if_none_is_named(resident, unstarted):
    app, unstarted.linked, resident.table = unstarted, None, unstarted.table(owners=[])
    resident.configure()
    await resident.start()
    app.scan(app.OWNER)
    await soon(lambda: app.shown() == ["⚙️ yabby knows you as its owner."])
    assert resident.app.config.settings.channels["whatsapp"]["default"].owners == [app.OWNER]


@pytest.mark.slow
async def test_a_mistyped_owner_gets_nothing_and_is_not_heard(resident, unstarted):
    app, unstarted.linked, resident.table = unstarted, None, unstarted.table(owners=["13800138000"])
    resident.configure()
    await resident.start()
    resident.job(name="a", at="1m", say="See the doctor.")
    app.scan(app.OWNER)
    await app.say("who is this?", "13800138000")
    await soon(lambda: f'until "{app.OWNER}" is among its owners' in (state_of(app)["fault"] or ""))
    resident.gateway.tick()
    await soon(resident.app.store.outbox.backlog)
    resident.table = app.table()
    resident.configure()
    resident.gateway.tick()
    assert (await ask(app, "hi"))[-1].text == "OK."
    assert app.shown("13800138000") == []
    assert "who is this" not in resident.prompt()


@pytest.mark.slow
async def test_another_bot_on_the_number_does_not_start_an_endless_loop(resident, app):
    for _ in range(20):
        app.deliver({"conversation": "How can I help?"}, app.OWNER, app.OWNER, device=DEVICE + 1)
        await settled(app)
    await soon(lambda: "another bot" in app.shown()[-1])
    assert len(resident.model.requests) == 15
    assert [each.text for each in await ask(app, "from the phone")] == ["OK."]


@pytest.mark.slow
async def test_an_album_is_one_turn_and_an_hd_photo_one_picture(resident, app):
    def photo(belonging, caption=""):
        facts = {"messageContextInfo": {"messageAssociation": {"associationType": belonging}}}
        return app.with_file(Upload("photo", "a.jpg", picture()), caption) | facts

    resident.gateway.dispatcher.is_open.clear()
    for message in (
        {"albumMessage": {"expectedImageCount": 2}},
        photo("MEDIA_ALBUM", "yabby compare these"),
        photo("MEDIA_ALBUM"),
        photo("HD_IMAGE_DUAL_UPLOAD", "yabby compare these"),
        {"associatedChildMessage": {"message": photo("MOTION_PHOTO", "yabby compare these")}},
    ):
        app.deliver(message, app.OWNER, app.GROUP)
    await soon(app.is_settled)
    resident.gateway.dispatcher.is_open.set()
    await settled(app)
    [request] = resident.model.requests
    assert sum(len(each.images) for each in request.messages) == 2


@pytest.mark.slow
async def test_a_check_with_no_gateway_keeps_the_owners_message_and_writes_down_nobody_elses(resident, app):
    credentials = directory.accounts(resident.app.config.settings)["whatsapp.default"].credentials_in(resident.app.home)
    await resident.close()
    await app.say("a private word", app.STRANGER)
    await app.say("a private word", app.GUEST, app.OTHER_GROUP)
    await app.say("hello")
    await try_channel("whatsapp", credentials)
    assert [each for each in app.folder.rglob("*") if each.is_file() and b"private" in each.read_bytes()] == []
    (app.folder / "arrived" / "1").write_bytes('{"text": "潮'.encode()[:-1])
    await resident.start()
    await settled(app)
    assert app.shown() == ["OK."]


@pytest.mark.parametrize(
    "typed",
    [
        '["+86 138-0013-8000", "+44 (0)7700 900123"]',
        '"0086 13800138000，＋44 7700 900123"',
        '[8613800138000, "447700900123@s.whatsapp.net"]',
        '"8613800138000 447700900123"',
        '["\u202a+86 138 0013 8000\u202c", "44.7700.900123"]',
    ],
)
def test_phone_numbers_are_read_as_people_write_them(home, typed):
    home.configure(more=f"[channels.WhatsApp.default]\nOwners = {typed}")
    assert home.app.config.settings.channels["whatsapp"]["default"].owners == [WhatsApp.OWNER, WhatsApp.GUEST]


def seen(rich):
    styles = {}
    return read(written(rich), styles).replace("\u200b", ""), styles


def test_plain_text_is_shown_as_it_is_whatever_marks_it_has():
    for pieces in itertools.product(["*", "_", "~", "`", "```", "a", " ", "\n", "潮"], repeat=5):
        assert seen(Rich(text := "".join(pieces)))[0] == text


@pytest.mark.parametrize(
    ("markdown", "markup"),
    [
        ("先**注意：**再看", "先 *注意：* 再看"),
        ("**a *b* c**", "*a _b_ c*"),
        ("*.log and **this**", "```*.log``` and *this*"),
        ("snake_case_name, 2*3*4, 好的~", "snake_case_name, 2*3*4, 好的~"),
        ("https://example.org/_a_/~b/~c", "https://example.org/_a_/~b/~c"),
        ("> one\n> two", "> one\n> two"),
        ("``a`b``", "```a`b```"),
    ],
)
def test_markdown_becomes_whatsapps_marks(markdown, markup):
    assert written(styled(markdown)) == markup


def test_a_line_of_a_command_is_not_taken_for_a_quote_or_a_list():
    assert written(Rich("cat a \\\n> b\n- c")) == "cat a \\\n\u200b> b\n\u200b- c"
