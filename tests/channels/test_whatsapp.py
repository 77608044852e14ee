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

from support.chat_accounts import ask, picture, recording, settled, state_of
from support.chat_apps.base import Upload
from support.chat_apps.whatsapp import DEVICE, WhatsApp, hidden, read
from support.fake_models import newest_message, text_of
from support.polling import soon
from yabby.channels import Rich
from yabby.channels.markdown import styled
from yabby.channels.whatsapp import account
from yabby.channels.whatsapp.markup import to_markup
from yabby.config import routing
from yabby.core.errors import YabbyError
from yabby.core.values import Label
from yabby.features.providers.channel_check import try_channel
from yabby.shared.halt import HaltSwitch
from yabby.store.inbox import Inbox
from yabby.testing import calls, says

BOT = "4915100000000"


@pytest.fixture
def chat_app_class():
    return WhatsApp


def stored(gateway_home):
    with closing(sqlite3.connect(gateway_home.root / "state.db")) as database:
        return "".join(database.iterdump())


async def test_fault_38_a_contact_gets_no_reply_and_no_code_and_an_echo_starts_no_loop(gateway_home, chat_app):
    chat_app.echoes = True
    await ask(chat_app, "Hi, it is me, are you a bot?", sender=chat_app.STRANGER)
    chat_app.deliver({"conversation": "Dinner at eight?"}, chat_app.OWNER, chat_app.STRANGER)
    chat_app.deliver({"conversation": "See you there"}, chat_app.OWNER, chat_app.GUEST)
    chat_app.deliver({"conversation": "My status"}, chat_app.OWNER, "status@broadcast")
    chat_app.deliver({"conversation": "To my list"}, chat_app.GUEST, "1700000000@broadcast")
    await settled(chat_app)
    assert chat_app.messages == {}
    assert gateway_home.model.requests == []
    assert gateway_home.app.store.pairings.all() == []
    assert [each for each in (chat_app.STRANGER, "Dinner", "are you a bot") if each in stored(gateway_home)] == []

    gateway_home.put("b.ogg", recording())
    gateway_home.model.script(calls("message", files=["b.ogg"]), says("Sent."))
    await ask(chat_app, "a voice note, please")
    await gateway_home.restart()
    for sent, message in chat_app.raw:
        chat_app.deliver(message, chat_app.OWNER, chat_app.OWNER, DEVICE, ID=sent)
    chat_app.deliver(
        chat_app.raw[-1][1], chat_app.OWNER, chat_app.OWNER, device=DEVICE + 1
    )  # a second yabby on the same number
    await settled(chat_app)
    assert chat_app.shown() == ["", "Sent."]
    assert len(gateway_home.model.requests) == 2


@pytest.mark.slow
async def test_the_owner_is_heard_from_any_other_device_and_under_either_id(gateway_home, chat_app):
    chat_app.deliver({"conversation": "from the desktop"}, chat_app.OWNER, chat_app.OWNER, device=3)
    await settled(chat_app)
    chat_app.deliver({"conversation": "by number"}, chat_app.OWNER, f"{chat_app.OWNER}@s.whatsapp.net", alt=False)
    await settled(chat_app)
    chat_app.deliver(
        {"conversation": "by a hidden id that is not known"}, chat_app.STRANGER, chat_app.STRANGER, alt=False
    )
    await settled(chat_app)
    assert chat_app.shown() == ["OK.", "OK."]
    assert len(chat_app.messages) == 2
    assert chat_app.typing == []


@pytest.mark.slow
async def test_in_a_group_the_owners_number_means_the_owner_and_the_agent_has_a_name(gateway_home, chat_app):
    me = hidden(chat_app.OWNER)
    to_the_owner = {"participant": me, "quotedMessage": {"conversation": "I am late"}, "stanzaID": "3A"}
    assert (
        await ask(chat_app, f"@{me[:-4]} where?", sender=chat_app.GUEST, group=chat_app.GROUP, mentionedJID=[me]) == []
    )
    assert await ask(chat_app, "again?", sender=chat_app.GUEST, group=chat_app.GROUP, **to_the_owner) == []
    assert await ask(chat_app, "my yabby is slow", group=chat_app.GROUP) == []
    assert len(await ask(chat_app, "Yabby，几点了", group=chat_app.GROUP)) == 1
    assert newest_message(gateway_home.model.requests[0]).endswith("几点了")
    to_the_agent = {**to_the_owner, "quotedMessage": chat_app.raw[0][1]}
    assert len(await ask(chat_app, "why?", sender=chat_app.GUEST, group=chat_app.GROUP, **to_the_agent)) == 1


@pytest.mark.slow
async def test_a_dedicated_number_pairs_strangers_and_writes_without_a_sign(gateway_home, unstarted_chat_app):
    chat_app, me = unstarted_chat_app, hidden(BOT)
    chat_app.linked, chat_app.is_signed = BOT, False
    gateway_home.configure(channel='options = { number = "Dedicated" }')
    await gateway_home.start()
    assert "pairing approve" in (await ask(chat_app, "hi", sender=chat_app.STRANGER))[0].text
    assert len(await ask(chat_app, f"@{me[:-4]} the time?", group=chat_app.GROUP, mentionedJID=[me])) == 1
    assert newest_message(gateway_home.model.requests[0]).endswith("\nthe time?")
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK."]
    await soon(lambda: chat_app.typing)


@pytest.mark.slow
async def test_what_others_wrote_is_untrusted_and_what_nobody_said_is_passed_over(gateway_home, chat_app):
    for message, flags in [
        ({"reactionMessage": {"text": "👍"}}, {}),
        ({"protocolMessage": {"type": "REVOKE"}}, {}),
        ({"senderKeyDistributionMessage": {"groupID": "1"}}, {}),
        ({"stickerSyncRmrMessage": {}}, {}),
        ({"conversation": "edited"}, {"IsEdit": True}),
    ]:
        chat_app.deliver(message, chat_app.OWNER, chat_app.OWNER, **flags)
    await settled(chat_app)
    assert gateway_home.model.requests == []
    await ask(chat_app, "/stop all", isForwarded=True)
    assert gateway_home.model.requests[0].label == Label.UNTRUSTED
    assert gateway_home.app.services[HaltSwitch].is_on is False

    quoted = {"viewOnceMessageV2": {"message": chat_app.with_file(Upload("photo", "a.jpg", picture()), "the caption")}}
    await ask(chat_app, "what is it?", quotedMessage=quoted, participant=hidden(chat_app.OWNER))
    assert "the caption" in gateway_home.prompt()
    assert len(gateway_home.model.requests[-1].messages[-1].images) == 1
    chat_app.deliver(
        {"pollCreationMessageV3": {"name": "Tea?", "options": [{"optionName": "Yes"}]}}, chat_app.OWNER, chat_app.OWNER
    )
    chat_app.deliver(
        {"contactMessage": {"vcard": "FN:Sam\nPHOTO;BASE64:AAAA\n BBBB\nTEL:12"}}, chat_app.OWNER, chat_app.OWNER
    )
    chat_app.deliver(
        {"locationMessage": {"degreesLatitude": 1.5, "degreesLongitude": 2.5}}, chat_app.OWNER, chat_app.OWNER
    )
    info = chat_app.deliver({"orderMessage": {"orderID": "1"}}, chat_app.OWNER, chat_app.OWNER)["Info"]
    chat_app.fire("UndecryptableMessage", {"Info": info, "IsUnavailable": True})
    await soon(lambda: text_of(gateway_home.model.requests[-1]).count("cannot read") == 2)
    heard = text_of(gateway_home.model.requests[-1])
    assert "- Yes" in heard
    assert "Phone: 12" in heard
    assert "1.5, 2.5" in heard
    assert "BBBB" not in heard


@pytest.mark.slow
async def test_what_cannot_be_stored_waits_in_the_spool_across_a_restart(gateway_home, chat_app, monkeypatch):
    def refuse(*_):
        raise YabbyError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "add", refuse)
        await chat_app.say("hello")
        await soon(lambda: state_of(chat_app)["fault"] == "The disk is full.")
        await gateway_home.close()
    assert chat_app.connections == 1
    await gateway_home.start()
    await settled(chat_app)
    assert chat_app.shown() == ["OK."]


def warnings_of_loss(chat_app):
    return [each for each in chat_app.shown() if "may be lost" in each]


def device_of():
    [device] = [x for x in psutil.Process().children() if "yabby.channels.whatsapp.device" in x.cmdline()]
    return device


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "warnings"), [("kill", 1), ("terminate", 0)])
async def test_the_owner_is_warned_once_if_the_device_ends_without_a_handover(gateway_home, chat_app, ending, warnings):
    getattr(device_of(), ending)()
    await soon(lambda: chat_app.connections == 2 and state_of(chat_app)["state"] == "connected")
    await settled(chat_app)
    await gateway_home.restart()
    await ask(chat_app, "hi")
    assert len(warnings_of_loss(chat_app)) == warnings


@pytest.mark.slow
@pytest.mark.parametrize("is_restarted", [False, True])
async def test_what_not_even_the_spool_takes_is_answered_later_or_its_loss_is_told(
    gateway_home, chat_app, monkeypatch, is_restarted
):
    def refuse(*_):
        raise YabbyError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "add", refuse)
        device_of().rlimit(psutil.RLIMIT_FSIZE, (0, 0))
        await chat_app.say("first")
        await chat_app.say("second")
        await soon(lambda: state_of(chat_app)["fault"] == "The disk is full.")
        if is_restarted:
            await gateway_home.close()
    if is_restarted:
        await gateway_home.start()
    await soon(lambda: state_of(chat_app)["state"] == "connected")
    await settled(chat_app)
    assert len(warnings_of_loss(chat_app)) == is_restarted
    assert ("second" in stored(gateway_home)) != is_restarted


@pytest.mark.slow
async def test_it_stays_offline_while_the_disk_is_full(gateway_home, unstarted_chat_app, monkeypatch):
    monkeypatch.setattr(account, "has_free_space", lambda folder: False)
    await gateway_home.start()
    assert "The disk is full." in state_of(unstarted_chat_app)["fault"]
    assert unstarted_chat_app.connections == 0


@pytest.mark.slow
async def test_it_shows_codes_until_one_is_scanned_and_again_once_the_phone_ends_the_link(
    gateway_home, unstarted_chat_app, monkeypatch
):
    chat_app, unstarted_chat_app.linked = unstarted_chat_app, None
    monkeypatch.setattr(account.WhatsApp, "code_lasts", (30, 0.3))
    await gateway_home.start()
    assert state_of(chat_app)["state"] == "linking"
    assert state_of(chat_app)["code"] == "2@first1"
    chat_app.fire("code", "2@second")
    await soon(lambda: state_of(chat_app).get("code") == "2@second")
    await soon(lambda: state_of(chat_app).get("code") == "2@first2")
    assert state_of(chat_app)["fault"] is None
    chat_app.scan(chat_app.OWNER)
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK."]
    assert "code" not in state_of(chat_app)
    credentials = routing.accounts(gateway_home.app.config.current.settings)["whatsapp.default"].credentials_in(
        gateway_home.app.home
    )
    assert await try_channel("whatsapp", credentials) == f"+{chat_app.OWNER}"
    assert chat_app.connections == 2

    chat_app.linked = None
    chat_app.fire("LoggedOut", {"OnConnect": False})
    await soon(lambda: state_of(chat_app)["state"] == "linking")
    with pytest.raises(YabbyError, match="not linked"):
        await try_channel("whatsapp", credentials)


@pytest.mark.slow
async def test_each_way_of_losing_the_connection_is_named_and_mended(gateway_home, chat_app):
    for kind, facts, fault in [
        ("KeepAliveTimeout", {"ErrorCount": 1}, "stopped answering"),
        ("panic", "runtime error: invalid memory address", "ended: panic: runtime error"),
        ("StreamReplaced", {}, "runs elsewhere"),
        ("ClientOutdated", {}, "newer neonize"),
    ]:
        chat_app.fire(kind, facts)
        await soon(lambda fault=fault: fault in (state_of(chat_app)["fault"] or ""))
        if kind == "KeepAliveTimeout":
            chat_app.fire("KeepAliveRestored", {})
        await soon(lambda: state_of(chat_app)["state"] == "connected")
        await settled(chat_app)
    assert len(warnings_of_loss(chat_app)) == 1  # for the panic alone
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK."]
    assert chat_app.connections == 4


@pytest.mark.slow
async def test_the_device_ends_with_its_input_even_if_the_library_hangs(unstarted_chat_app, monkeypatch):
    monkeypatch.setenv("NEONIZE_BOT_TAG", "off")
    unstarted_chat_app.hangs = True
    settings = json.dumps({"name": "yabby", "is_dedicated": False, "commands": []})
    command = [sys.executable, "-m", "yabby.channels.whatsapp.device", settings]
    device = await asyncio.create_subprocess_exec(*command, cwd=unstarted_chat_app.folder, stdin=PIPE, stdout=PIPE)
    assert json.loads(await device.stdout.readline()) == {"number": unstarted_chat_app.OWNER}
    device.stdin.close()
    assert await asyncio.wait_for(device.wait(), 30) == 1


@pytest.mark.slow
async def test_a_refusal_is_told_and_so_is_a_file_that_has_expired(gateway_home, chat_app):
    message = chat_app.with_file(Upload("file", "old.pdf", b"%PDF"))
    message["documentMessage"]["directPath"] = "/gone"
    chat_app.deliver(message, chat_app.OWNER, chat_app.OWNER)
    await settled(chat_app)
    assert "old.pdf could not be fetched" in chat_app.shown()[0]
    chat_app.refusal = "failed to get group members: you're not participating in that group"
    await ask(chat_app, "hi", group=chat_app.GROUP, mention=True)
    assert "not participating" in gateway_home.app.store.outbox.failures()[-1].cause


@pytest.mark.slow
async def test_what_it_would_not_show_or_play_goes_as_a_document(gateway_home, chat_app):
    files = {"a.webp": picture("webp"), "b.ogg": b"not Opus", "c.mp3": recording("-f", "mp3"), "d.mp4": b"film"}
    for name, data in files.items():
        gateway_home.put(name, data)
    gateway_home.model.script(calls("message", files=list(files)), says("Done."))
    sent = [each.file for each in (await ask(chat_app, "send"))[:-1]]
    assert [(x.kind, x.data) for x in sent] == list(
        zip(("file", "file", "audio", "video"), files.values(), strict=True)
    )


@pytest.mark.slow
async def test_whoever_links_their_number_becomes_the_owner_if_none_is_named(gateway_home, unstarted_chat_app):
    chat_app, unstarted_chat_app.linked, gateway_home.table = (
        unstarted_chat_app,
        None,
        unstarted_chat_app.table(owners=[]),
    )
    gateway_home.configure()
    await gateway_home.start()
    chat_app.scan(chat_app.OWNER)
    await soon(lambda: chat_app.shown() == ["⚙️ yabby knows you as its owner."])
    assert gateway_home.app.config.current.settings.channels["whatsapp"]["default"].owners == [chat_app.OWNER]


@pytest.mark.slow
async def test_a_mistyped_owner_gets_nothing_and_is_not_heard(gateway_home, unstarted_chat_app):
    chat_app, unstarted_chat_app.linked, gateway_home.table = (
        unstarted_chat_app,
        None,
        unstarted_chat_app.table(owners=["13800138000"]),
    )
    gateway_home.configure()
    await gateway_home.start()
    gateway_home.job(name="a", at="1m", say="See the doctor.")
    chat_app.scan(chat_app.OWNER)
    await chat_app.say("who is this?", "13800138000")
    await soon(lambda: f'until "{chat_app.OWNER}" is among its owners' in (state_of(chat_app)["fault"] or ""))
    gateway_home.gateway.ticker.tick()
    await soon(gateway_home.app.store.outbox.backlog)
    gateway_home.table = chat_app.table()
    gateway_home.configure()
    gateway_home.gateway.ticker.tick()
    assert (await ask(chat_app, "hi"))[-1].text == "OK."
    assert chat_app.shown("13800138000") == []
    assert "who is this" not in gateway_home.prompt()


@pytest.mark.slow
async def test_another_bot_on_the_number_does_not_start_an_endless_loop(gateway_home, chat_app):
    for _ in range(20):
        chat_app.deliver({"conversation": "How can I help?"}, chat_app.OWNER, chat_app.OWNER, device=DEVICE + 1)
        await settled(chat_app)
    await soon(lambda: "another bot" in chat_app.shown()[-1])
    assert len(gateway_home.model.requests) == 15
    assert [each.text for each in await ask(chat_app, "from the phone")] == ["OK."]


@pytest.mark.slow
async def test_an_album_is_one_turn_and_an_hd_photo_one_picture(gateway_home, chat_app):
    def photo(belonging, caption=""):
        facts = {"messageContextInfo": {"messageAssociation": {"associationType": belonging}}}
        return chat_app.with_file(Upload("photo", "a.jpg", picture()), caption) | facts

    gateway_home.gateway.dispatcher.is_open.clear()
    for message in (
        {"albumMessage": {"expectedImageCount": 2}},
        photo("MEDIA_ALBUM", "yabby compare these"),
        photo("MEDIA_ALBUM"),
        photo("HD_IMAGE_DUAL_UPLOAD", "yabby compare these"),
        {"associatedChildMessage": {"message": photo("MOTION_PHOTO", "yabby compare these")}},
    ):
        chat_app.deliver(message, chat_app.OWNER, chat_app.GROUP)
    await soon(chat_app.is_settled)
    gateway_home.gateway.dispatcher.is_open.set()
    await settled(chat_app)
    [request] = gateway_home.model.requests
    assert sum(len(each.images) for each in request.messages) == 2


@pytest.mark.slow
async def test_a_check_beside_a_running_gateway_starts_no_second_device(gateway_home, chat_app):
    await settled(chat_app)
    credentials = gateway_home.gateway.channels.by_name["whatsapp.default"].credentials
    assert await account.WhatsApp(credentials).check() == f"+{chat_app.OWNER}"
    assert not (chat_app.folder / "interrupted").exists()  # a second device would take the first for a crashed one
    await chat_app.say("hello")
    await settled(chat_app)
    assert chat_app.shown() == ["OK."]


@pytest.mark.slow
async def test_a_check_with_no_gateway_keeps_the_owners_message_and_writes_down_nobody_elses(gateway_home, chat_app):
    credentials = routing.accounts(gateway_home.app.config.current.settings)["whatsapp.default"].credentials_in(
        gateway_home.app.home
    )
    await gateway_home.close()
    await chat_app.say("a private word", chat_app.STRANGER)
    await chat_app.say("a private word", chat_app.GUEST, chat_app.OTHER_GROUP)
    await chat_app.say("hello")
    await try_channel("whatsapp", credentials)
    assert [each for each in chat_app.folder.rglob("*") if each.is_file() and b"private" in each.read_bytes()] == []
    (chat_app.folder / "arrived" / "1").write_bytes('{"text": "潮'.encode()[:-1])
    await gateway_home.start()
    await settled(chat_app)
    assert chat_app.shown() == ["OK."]
    assert sum(gateway_home.clock.slept) < 60  # the reply waited for the connection, and was not retried over and over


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
    assert home.app.config.current.settings.channels["whatsapp"]["default"].owners == [WhatsApp.OWNER, WhatsApp.GUEST]


def seen(rich):
    styles = {}
    return read(to_markup(rich), styles).replace("\u200b", ""), styles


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
    assert to_markup(styled(markdown)) == markup


def test_a_line_of_a_command_is_not_taken_for_a_quote_or_a_list():
    assert to_markup(Rich("cat a \\\n> b\n- c")) == "cat a \\\n\u200b> b\n\u200b- c"


@pytest.mark.slow
async def test_an_encrypted_edit_is_read_and_one_that_cannot_be_is_reported_to_the_model(gateway_home, chat_app):
    said = await chat_app.say("The ferry is at 14:10")
    await settled(chat_app)
    await chat_app.edit(said, "The ferry is at 16:45", is_encrypted=True)
    await ask(chat_app, "when?")
    assert "It now reads:\n> The ferry is at 16:45" in gateway_home.prompt()
    await gateway_home.restart()
    await chat_app.edit(said, "The ferry is at 18:00", is_encrypted=True)
    await ask(chat_app, "and now?")
    assert "could not be decrypted" in gateway_home.prompt()
    assert len(gateway_home.model.requests) == 3


@pytest.mark.slow
async def test_several_contacts_an_event_and_the_start_of_a_live_location_are_described(gateway_home, chat_app):
    contacts = [{"displayName": "Ann", "vcard": "TEL:1"}, {"displayName": "Bo", "vcard": "TEL:2"}]
    for message in [
        {"contactsArrayMessage": {"contacts": contacts}},
        {"eventMessage": {"name": "Picnic", "startTime": 1803891600, "location": {"name": "The park"}}},
        *({"liveLocationMessage": {"degreesLatitude": 1.5 + n, "timeOffset": n}} for n in range(3)),
    ]:
        chat_app.deliver(message, chat_app.OWNER, chat_app.OWNER)
    await ask(chat_app, "seen?")
    heard = gateway_home.prompt()
    assert "Name: Ann\n> Phone: 1\n> (a contact)\n> Name: Bo\n> Phone: 2" in heard
    assert "Title: Picnic\n> Start: Mon 2027-03-01 09:00 UTC\n> Place: The park" in heard
    assert heard.count("Coordinates:") == 1
