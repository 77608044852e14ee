"""The Telegram adapter, through its real client library."""

import io
import json
import logging

import pytest
from PIL import Image

from support.fake_models import HeldReply, newest_message
from support.polling import soon
from support.servers.telegram_api import BOT, GROUP, HANG, LOST, OWNER, STRANGER, TOKEN, refusal, styled, units
from yabby.channels.telegram.bot import Telegram
from yabby.core.values import Fault, Label
from yabby.shared.halt import HaltSwitch
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls, fails, says


@pytest.fixture
async def telegram(gateway_home):
    server = gateway_home.use_telegram()
    await gateway_home.start()
    yield server
    assert server.refused == []


async def ask(gateway_home, text=None, **more):
    before = set(gateway_home.telegram.messages)
    gateway_home.telegram.say(text, **more)
    await gateway_home.wait_until_idle()
    return [message for key, message in gateway_home.telegram.messages.items() if key not in before]


def state(gateway_home):
    [line] = gateway_home.gateway.status()["channels"]
    return line


def picture():
    Image.new("RGB", (30, 20), "red").save(data := io.BytesIO(), "jpeg")
    return data.getvalue()


def file(name, **more):
    return {"file_id": name, "file_unique_id": name, "width": 30, "height": 20, "duration": 1, **more}


async def test_it_sets_the_menu_and_answers_commands(gateway_home, telegram):
    [menu] = await soon(lambda: telegram.called("setMyCommands"))
    assert {"stop", "new", "help"} <= {each["command"] for each in json.loads(menu["commands"])}
    for text in ("/start", "/start from-a-link", "/start@Yabby_Bot"):
        assert "Hello!" in (await ask(gateway_home, text))[0]["text"]
    assert "/undo" in (await ask(gateway_home, "/help@Yabby_Bot"))[0]["text"]
    assert await ask(gateway_home, "/help@other_bot") == []
    assert gateway_home.model.requests == []


async def test_fault_25_long_replies_arrive_whole(gateway_home, telegram):
    code = "\n".join(f"x{n} = a < b & c" for n in range(550))
    gateway_home.model.script(says("😀" * 3000), says(f"```py\n{code}\n```"), says("**a** " * 300))
    parts = await ask(gateway_home, "smile")
    assert "".join(each["text"] for each in parts) == "😀" * 3000
    assert len(parts) == 2
    parts = await ask(gateway_home, "code")
    assert "\n".join(text for each in parts for text in styled(each, "pre")) == code
    assert sum(len(styled(each, "bold")) for each in await ask(gateway_home, "bold")) == 300
    assert max(map(units, telegram.shown())) <= 4096


async def test_fault_26_markup_and_no_link_preview(gateway_home, telegram):
    gateway_home.model.script(says("😀 **注意：**明天休息 a<b & c_d [here](https://example.org/?q=1) **see `x`** `y`"))
    [reply] = await ask(gateway_home, "hi")
    assert reply["text"] == "😀 注意：明天休息 a<b & c_d here see x y"
    assert [styled(reply, kind) for kind in ("bold", "text_link", "code")] == [["注意：", "see x"], ["here"], ["y"]]
    assert json.loads(reply["link_preview_options"]) == {"is_disabled": True}


async def test_fault_26_refused_markup_goes_plain_and_a_lost_answer_does_not(gateway_home, telegram):
    gateway_home.model.otherwise = says("**Read** [this](https://example.org)")
    telegram.faults["sendMessage"] = [refusal(400, "Bad Request: can't parse entities: bad offset")]
    [plain] = await ask(gateway_home, "one")
    assert plain["text"] == "Read this (https://example.org)"
    assert plain["entities"] == []

    telegram.faults["sendMessage"] = [LOST]
    first, again = await ask(gateway_home, "two")
    assert first["text"] == "Read this"
    assert again["text"] == "↻ This may be a repeat.\nRead this"
    assert styled(again, "bold") == ["Read"]


async def test_a_rate_limit_in_mid_reply_is_obeyed(gateway_home, telegram):
    telegram.faults["sendMessage"] = [None, refusal(429, "Too Many Requests", retry_after=17)]
    gateway_home.model.script(says("字" * 9000))
    assert "".join(each["text"] for each in await ask(gateway_home, "talk")) == "字" * 9000
    assert 17 in gateway_home.clock.slept


async def test_typing_progress_and_a_streamed_reply(gateway_home, telegram):
    thinking, writing = (
        HeldReply(calls("find_tools")),
        HeldReply(says("Once **upon** a time.\n\n" + "x" * 5000), start="Once **upon**"),
    )
    gateway_home.model.script(thinking, writing)
    telegram.say("a story")
    await soon(lambda: telegram.called("sendChatAction"))
    assert telegram.shown() == []
    [progress] = await soon(lambda: gateway_home.clock.advance(1) or telegram.chat())
    assert progress["text"] == "⏳ thinking\n/stop ends it"
    assert progress["disable_notification"] == "true"

    thinking.release.set()
    await soon(lambda: gateway_home.clock.advance(1) or telegram.shown() == ["Once upon …"])
    [draft] = telegram.chat()
    writing.release.set()
    await gateway_home.wait_until_idle()
    assert "".join(telegram.shown()) == "Once upon a time.\n\n" + "x" * 5000
    assert telegram.chat()[0]["message_id"] == draft["message_id"]
    assert "disable_notification" not in draft


async def test_a_stream_that_breaks_off_leaves_nothing_behind(gateway_home, telegram):
    gateway_home.model.script(held := HeldReply(fails(Fault.PASSING), start="Wrong start"), says("Right."))
    telegram.say("hi")
    await held.reached.wait()
    await soon(lambda: gateway_home.clock.advance(1) or telegram.shown() == ["Wrong start …"])
    held.release.set()
    await gateway_home.wait_until_idle()
    assert telegram.shown() == ["Right."]


async def test_buttons_approve_once_and_only_for_the_owner(gateway_home, telegram):
    gateway_home.model.script(calls("exec", command="echo '**x** <b>' >> ../ledger", host=True), says("Paid."))
    [card] = await ask(gateway_home, "pay")
    assert "echo '**x** <b>' >> ../ledger" in card["text"]
    assert card["entities"] == []
    card = dict(card)
    telegram.press(card, "Allow once", STRANGER)
    await gateway_home.wait_until_idle()
    assert len(gateway_home.app.services[OpenApprovals].all()) == 1

    telegram.press(card, "Allow once")
    telegram.press(card, "Allow once")
    await gateway_home.wait_until_idle()
    assert (gateway_home.root / "ledger").read_text() == "**x** <b>\n"
    assert "Paid." in telegram.shown()
    await soon(lambda: telegram.called("answerCallbackQuery") and not telegram.chat()[0]["buttons"])


async def test_always_makes_a_grant(gateway_home, telegram):
    gateway_home.model.script(calls("message", text="Hello, club.", to=GROUP), says("Sent."))
    [card] = await ask(
        gateway_home, "tell them", forward_origin={"type": "hidden_user", "sender_user_name": "Eve", "date": 1}
    )
    telegram.press(card, "Always")
    await gateway_home.wait_until_idle()
    assert telegram.shown(GROUP) == ["Hello, club."]
    assert str(gateway_home.app.store.grants.all()[-1].permit) == "message telegram.default:-500"


async def test_fault_27_topics(gateway_home, telegram):
    opening = {"message_id": 42, "date": 1, "chat": {"id": GROUP, "type": "supergroup"}, "from": BOT}
    topic = {
        "is_topic_message": True,
        "reply_to_message": {**opening, "forum_topic_created": {"name": "T", "icon_color": 1}},
    }
    assert await ask(gateway_home, "chatter", group=GROUP, message_thread_id=42, **topic) == []
    [answer] = await ask(gateway_home, "@yabby_bot in FORTYTWO", group=GROUP, message_thread_id=42, **topic)
    [general] = await ask(gateway_home, "问一下@yabby_bot好吗", group=GROUP, message_thread_id=1, is_topic_message=True)
    assert answer["message_thread_id"] == "42"
    assert "message_thread_id" not in general
    assert "FORTYTWO" not in gateway_home.prompt()

    gateway_home.model.script(calls("message", text="A note."))
    assert [
        each["message_thread_id"]
        for each in await ask(gateway_home, "note", message_thread_id=7, is_topic_message=True)
    ] == ["7", "7"]


async def test_a_reply_to_the_bot_counts_as_a_mention_and_is_quoted(gateway_home, telegram):
    said = {"message_id": 5, "date": 1, "chat": {"id": GROUP, "type": "supergroup"}, "from": BOT, "text": "It is BLUE."}
    [answer] = await ask(gateway_home, "why?", group=GROUP, reply_to_message=said, message_thread_id=5)
    assert "> It is BLUE." in gateway_home.prompt()
    assert "message_thread_id" not in answer


@pytest.mark.parametrize(
    "mark",
    [
        {"forward_origin": {"type": "user", "date": 1, "sender_user": {"id": 9, "is_bot": False, "first_name": "Eve"}}},
        {"forward_origin": {"type": "channel", "date": 1, "message_id": 1, "chat": {"id": -9, "type": "channel"}}},
        {"forward_origin": {"type": "a kind to come", "date": 1}},
        {"forward_origin": {"type": "user"}},
        {"forward_date": 1},
        {"via_bot": {"id": 9, "is_bot": True, "first_name": "Inline"}},
    ],
)
async def test_a_forward_is_untrusted_and_no_command(gateway_home, telegram, mark):
    assert [each["text"] for each in await ask(gateway_home, "/stop all", **mark)] == ["OK."]
    assert gateway_home.model.requests[-1].label == Label.UNTRUSTED
    assert gateway_home.app.services[HaltSwitch].is_on is False


async def test_fault_38_bots_service_messages_and_unreadable_updates_are_passed_over(gateway_home, telegram):
    telegram.push(message={"message_id": 1})
    telegram.push(a_kind_to_come={})
    telegram.say("OK.", **{"from": BOT})
    telegram.say(None, pinned_message={"message_id": 1, "date": 1, "chat": {"id": OWNER, "type": "private"}})
    assert len(await ask(gateway_home, "hello")) == 1
    assert len(gateway_home.model.requests) == 1
    assert gateway_home.model.requests[0].label is Label.OWNER


async def test_photos_files_and_voice_come_in(gateway_home, telegram):
    telegram.files |= {"small": b"", "large": picture(), "doc": b"text", "voice": b"OggS"}
    await ask(gateway_home, caption="what is this?", photo=[file("small"), file("large")])
    assert [each.media_type for each in gateway_home.model.requests[-1].messages[-1].images] == ["image/jpeg"]
    await ask(gateway_home, document=file("doc", file_name="../../SOUL.md"))
    await ask(gateway_home, voice=file("voice"))
    saved = {each.name: each.read_bytes() for each in (gateway_home.workspace / "inbox").iterdir()}
    assert saved == {"1--photo.jpg": picture(), "2--.._.._SOUL.md": b"text", "3--voice.ogg": b"OggS"}
    assert "a voice note, saved as inbox/3--voice.ogg" in gateway_home.prompt()

    notice, reply = await ask(
        gateway_home, caption="KEPT", document=file("x", file_name="film.mkv", file_size=30_000_000)
    )
    why = "It is larger than 20 MB, the most that yabby takes from this app."
    assert notice["text"] == f"⚙️ film.mkv could not be fetched. {why}"
    assert reply["text"] == "OK."
    assert "KEPT" in gateway_home.prompt()


async def test_a_photo_that_the_provider_refuses_does_not_poison_the_chat(gateway_home, telegram):
    telegram.files["p"] = picture()
    gateway_home.model.script(fails(Fault.IMAGE))
    await ask(gateway_home, photo=[file("p")])
    await ask(gateway_home, "hi")
    assert telegram.shown() == ["OK.", "OK."]
    assert [each.has_images for each in gateway_home.model.requests] == [True, False, False]


async def test_photos_files_and_voice_go_out(gateway_home, telegram):
    for name, content in {"a.jpg": picture(), "tall.png": b"x", "b.ogg": b"OggS", "报告.pdf": b"%PDF"}.items():
        gateway_home.put(name, content)
    telegram.faults["sendPhoto"] = [None, refusal(400, "Bad Request: PHOTO_INVALID_DIMENSIONS")]
    gateway_home.model.script(calls("message", text="Here:", files=["a.jpg", "tall.png", "b.ogg", "报告.pdf"]))
    text, photo, tall, voice, report, _ = await ask(gateway_home, "send them")
    assert text["text"] == "Here:"
    assert photo["photo"] == ("a.jpg", picture())
    assert voice["voice"] == ("b.ogg", b"OggS")
    assert tall["document"] == ("tall.png", b"x")
    assert report["document"] == ("报告.pdf", b"%PDF")
    assert gateway_home.results() == ["Sent to telegram.default:1001."]


async def test_fault_23_polling_recovers_from_conflicts_and_a_hang_and_status_shows_it(gateway_home, monkeypatch):
    monkeypatch.setattr(Telegram, "poll_seconds", 0.1)
    monkeypatch.setattr(Telegram, "timeout_seconds", 1)
    telegram, seen = gateway_home.use_telegram(), []
    telegram.faults["getUpdates"] = [refusal(409, "Conflict: terminated by other getUpdates request")] * 10 + [HANG]
    sleep = gateway_home.clock.sleep
    monkeypatch.setattr(gateway_home.clock, "sleep", lambda seconds: seen.append(state(gateway_home)) or sleep(seconds))
    await gateway_home.start()
    assert [each["text"] for each in await ask(gateway_home, "hello?")] == ["OK."]
    assert {each["state"] for each in seen[:11]} == {"failing"}
    assert "(409)" in seen[9]["fault"]
    assert "Timed out" in seen[10]["fault"]
    assert state(gateway_home)["state"] == "connected"


async def test_a_webhook_that_another_program_left_is_removed_with_its_backlog_kept(gateway_home):
    telegram = gateway_home.use_telegram()
    telegram.faults["getUpdates"] = [refusal(409, "Conflict: can't use getUpdates method while webhook is active")]
    await gateway_home.start()
    await ask(gateway_home, "hello?")
    assert telegram.called("deleteWebhook") == [{}]
    assert "set a webhook" in telegram.shown()[0]
    assert telegram.shown()[1:] == ["OK."]


async def test_fault_37_a_failed_call_does_not_show_the_token_and_a_new_one_works_at_once(gateway_home, caplog):
    caplog.set_level(logging.WARNING)
    telegram, wrong = gateway_home.use_telegram(), "42:a-token-that-was-revoked"
    gateway_home.table = gateway_home.table.replace(TOKEN, wrong)
    gateway_home.configure()
    await gateway_home.start()
    assert state(gateway_home)["fault"] == "Telegram refuses the token. Get a new one from @BotFather."

    gateway_home.table = gateway_home.table.replace(wrong, TOKEN)
    gateway_home.configure()
    gateway_home.gateway.ticker.tick()
    telegram.faults["sendMessage"] = [refusal(502, f"Bad gateway for /bot{TOKEN}/sendMessage")]
    await ask(gateway_home, f"my token is {TOKEN}")
    assert "Bad gateway" in caplog.text
    for token in (TOKEN, wrong):
        assert token not in caplog.text + gateway_home.everything_stored() + gateway_home.prompt() + str(
            gateway_home.gateway.status()
        )


async def test_a_reply_to_a_photo_shows_the_photo(gateway_home, telegram):
    telegram.files["p"] = picture()
    shown = telegram.say(sender=STRANGER, group=GROUP, photo=[file("p")])
    await ask(gateway_home, "@yabby_bot what is this?", group=GROUP, reply_to_message=shown)
    assert gateway_home.model.requests[-1].has_images


async def test_what_it_cannot_read_or_follow_is_said(gateway_home, telegram):
    await ask(gateway_home, a_kind_to_come={"x": 1})
    assert "cannot read" in gateway_home.prompt()
    assert [each["text"] for each in await ask(gateway_home, "stop", quote={})] == ["⚙️ Nothing is running."]
    assert "now has the id -100500" in (await ask(gateway_home, group=GROUP, migrate_to_chat_id=-100500))[0]["text"]


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


def rich(*blocks):
    return {"rich_message": {"blocks": list(blocks)}}


async def test_a_rich_message_arrives_as_markdown_with_its_pictures(gateway_home, telegram):
    telegram.files["p"] = picture()
    link = {"type": "url", "text": {"type": "bold", "text": "the map"}, "url": "https://example.org/m"}
    inner = {"type": "list", "items": [{"label": "•", "blocks": [paragraph("pegs")]}]}
    task = {"label": "1.", "has_checkbox": True, "is_checked": True, "blocks": [paragraph("tent"), inner]}
    message = rich(
        {"type": "heading", "size": 2, "text": "Trip"},
        paragraph("See ", link, {"type": "custom_emoji", "custom_emoji_id": "1", "alternative_text": "🗺"}),
        {"type": "list", "items": [task]},
        {"type": "table", "cells": [[{"text": "Day"}, {"text": "a|b"}], [{"text": "Mon"}, {}]], "caption": "Days"},
        {"type": "pre", "language": "sh", "text": "ls"},
        {"type": "blockquote", "blocks": [paragraph("Go early")], "credit": "Ann"},
        {"type": "details", "summary": "More", "blocks": [{"type": "mathematical_expression", "expression": "x^2"}]},
        {"type": "collage", "blocks": [{"type": "photo", "photo": [file("p")], "caption": {"text": "The bay"}}]},
        {"type": "a_kind_to_come", "text": {"type": "a_style_to_come", "text": "Still read"}},
        {"type": "list", "items": 7},
    )
    await ask(gateway_home, **message)
    [request] = gateway_home.model.requests
    assert newest_message(request).split("\n\n") == [
        "## Trip",
        "See the map (https://example.org/m)🗺",
        "1. [x] tent\n  • pegs",
        "| Day | a\\|b |\n| Mon |  |\nDays",
        "```sh\nls\n```",
        "> Go early\n— Ann",
        "More\n$$x^2$$",
        "The bay",
        "Still read",
        "(a part that yabby cannot read)",
    ]
    assert request.has_images


async def test_a_rich_message_in_a_group_is_answered_if_it_mentions_the_bot(gateway_home, telegram):
    by_name = {"type": "mention", "text": "@yabby_bot", "username": "yabby_bot"}
    by_id = {"type": "text_mention", "text": "Yabby", "user": BOT}
    assert await ask(gateway_home, group=GROUP, **rich(paragraph("just chatting"))) == []
    assert len(await ask(gateway_home, group=GROUP, **rich(paragraph(by_name, " the tide?")))) == 1
    assert newest_message(gateway_home.model.requests[-1]).endswith("\nthe tide?")
    assert len(await ask(gateway_home, group=GROUP, **rich(paragraph("And you, ", by_id)))) == 1


async def test_a_rich_message_is_the_owners_unless_it_is_forwarded_and_can_be_edited(gateway_home, telegram):
    said = telegram.say(**rich(paragraph("at 14:10")))
    await gateway_home.wait_until_idle()
    assert gateway_home.model.requests[-1].label is Label.OWNER
    telegram.edit(said, **rich(paragraph("at 16:45")))
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Eve"}
    await ask(gateway_home, forward_origin=origin, **rich(paragraph("/stop all")))
    assert "It now reads:\n> at 16:45" in gateway_home.prompt()
    assert newest_message(gateway_home.model.requests[-1]).endswith("not your owner's words.]\n> /stop all")
    assert gateway_home.app.services[HaltSwitch].is_on is False


async def test_a_reply_quotes_a_rich_message_or_a_contact(gateway_home, telegram):
    contact = {"contact": {"phone_number": "12", "first_name": "Ann"}}
    for content, quoted in ((rich(paragraph("Go early")), "> Go early"), (contact, "> (a contact)\n> Name: Ann")):
        shown = telegram.say(sender=STRANGER, group=GROUP, **content)
        await ask(gateway_home, "@yabby_bot and this?", group=GROUP, reply_to_message=shown)
        assert f"replies to this:\n{quoted}" in gateway_home.prompt()


async def test_dice_and_a_live_location_are_the_owners_and_its_moves_are_no_edits(gateway_home, telegram):
    said = telegram.say(location={"latitude": 1.5, "longitude": 2.5, "live_period": 900})
    await gateway_home.wait_until_idle()
    for step in range(3):
        telegram.edit(said, location={"latitude": 7 + step, "longitude": 2.5, "live_period": 900})
    await ask(gateway_home, dice={"emoji": "🎲", "value": 4})
    assert "a live location, whose later moves are not shown)\nCoordinates: 1.5, 2.5" in gateway_home.prompt()
    assert "edited" not in gateway_home.user_messages()[-1]
    assert newest_message(gateway_home.model.requests[-1]) == "(a throw of 🎲, which shows 4)"
    assert gateway_home.model.requests[-1].label is Label.OWNER


async def test_a_checklist_and_a_moving_sticker_are_described(gateway_home, telegram):
    tasks = [{"id": 1, "text": "tent", "completed_by_user": BOT, "completion_date": 5}, {"id": 2, "text": "pegs"}]
    await ask(gateway_home, checklist={"title": "Pack", "tasks": tasks})
    assert "Title: Pack\n> - [x] tent\n> - [ ] pegs" in gateway_home.prompt()
    await ask(gateway_home, sticker=file("s", is_animated=True, is_video=False, type="regular", emoji="👍"))
    assert "(a sticker)\n> Emoji: 👍" in gateway_home.prompt()
    assert telegram.called("getFile") == []
