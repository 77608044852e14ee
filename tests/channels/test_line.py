"""What is particular to LINE: reply tokens, the quota of pushes, files by address, and a webhook that can be deaf."""

import os
import time

import pytest

from support.chat_accounts import ask, picture, recording, settled, state_of
from support.chat_apps.base import Upload
from support.chat_apps.line import PUBLIC, Line
from support.fake_models import HeldReply, newest_message, text_of
from support.polling import soon
from yabby.channels.line import bot, bubbles
from yabby.testing import calls, says

TABLE = "Here it is:\n\n| City | °C |\n|---|---|\n| 台北 | 21 |\n\nThat is all."


@pytest.fixture
def chat_app_class():
    return Line


def ways(chat_app):
    return [(how, len(messages)) for how, messages in chat_app.requests]


@pytest.mark.parametrize(("seconds", "way"), [(50, "reply"), (90, "push")])
async def test_fault_28_a_long_turn_is_acknowledged_at_once_and_pushed_only_if_the_token_is_dead(
    gateway_home, chat_app, seconds, way
):
    gateway_home.model.script(held := HeldReply(says(TABLE)))
    await chat_app.say("the weather")
    await held.reached.wait()
    await soon(lambda: chat_app.is_settled() and chat_app.loading)
    gateway_home.clock.advance(seconds)
    held.release.set()
    await settled(chat_app)
    assert ways(chat_app) == [(way, 1)]
    assert chat_app.shown() == ["Here it is:\n\nCity: 台北\n°C: 21\n\nThat is all."]


async def test_fault_28_a_spent_quota_is_reported_and_what_waits_goes_with_the_next_free_reply(gateway_home, chat_app):
    chat_app.quota = 0
    gateway_home.job(name="a", at="1m", say="Tea is ready.")
    gateway_home.clock.advance(61)
    gateway_home.gateway.ticker.tick()
    await soon(lambda: "quota" in "".join(gateway_home.gateway.status()["warnings"]))
    assert chat_app.shown() == []
    assert state_of(chat_app)["state"] == "connected"
    tea, told, reply = await ask(chat_app, "anything?")
    assert tea.text == "⏳ This is late: it has waited since 17:01:01.\nTea is ready."
    assert "quota of LINE push messages is spent" in told.text
    assert reply.text == "OK."
    assert ways(chat_app) == [("reply", 3)]


async def test_an_answer_does_not_wait_behind_the_reminders_that_a_spent_quota_has_held_up(gateway_home, chat_app):
    chat_app.quota = 0
    for n in range(12):
        gateway_home.job(name=f"r{n}", at="1m", say=f"Reminder {n}.")
    gateway_home.clock.advance(61)
    gateway_home.gateway.ticker.tick()
    await soon(
        lambda: (
            gateway_home.gateway.status()["warnings"] and sum(gateway_home.app.store.outbox.backlog().values()) == 13
        )
    )
    gateway_home.model.script(calls("exec", command="true", host=True))
    waiting, card = await ask(chat_app, "go")
    assert waiting.text.count("Reminder") == 12
    assert "Reminder" not in card.text
    assert "No" in card.buttons


async def test_an_error_page_that_cannot_be_decoded_is_not_taken_for_success(gateway_home, chat_app):
    chat_app.error_pages.append("网关错误".encode("gbk"))
    assert [each.text for each in await ask(chat_app, "hi")] == ["↻ This may be a repeat.\nOK."]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *(
            (each, "flex")
            for each in ("s3cret.example.RU", "见...a.top/s3cret", "a.app:443", "10.0.0.1/s3cret", "a.com")
        ),
        *((each, "text") for each in ("os.path.join(a)", "main.py, README.md", "v1.2.3", "1.5/2", "a.b" * 1_600)),
    ],
    ids=lambda each: each[:20],
)
def test_a_name_that_could_carry_a_secret_goes_in_a_bubble_and_code_stays_text(text, kind):
    assert bubbles.message(text)["type"] == kind


async def test_what_waits_for_the_quota_is_tried_again_hourly(gateway_home, chat_app):
    chat_app.quota = 0
    gateway_home.job(name="a", at="1m", say="Tea is ready.")
    gateway_home.clock.advance(61)
    gateway_home.gateway.ticker.tick()
    await soon(lambda: gateway_home.gateway.status()["warnings"])
    chat_app.quota = 1
    await gateway_home.advance_clock(3_600)
    assert chat_app.shown()[0] == "⏳ This is late: it has waited since 17:01.\nTea is ready."
    assert ways(chat_app) == [("push", 2)]


async def test_a_long_reply_is_packed_five_to_a_request(gateway_home, chat_app):
    gateway_home.model.script(says("\n\n".join(["word " * 990] * 7)))
    await ask(chat_app, "talk")
    assert ways(chat_app) == [("reply", 5), ("push", 2)]


async def test_each_message_that_was_sent_pays_for_one_request(gateway_home, chat_app):
    await ask(chat_app, "just chatting", sender=chat_app.STRANGER, group=chat_app.GROUP)
    gateway_home.model.script(says("\n\n".join(["word " * 990] * 7)))
    await ask(chat_app, "talk", group=chat_app.GROUP, mention=True)
    assert ways(chat_app) == [("reply", 5), ("reply", 2)]


async def test_a_redelivered_dead_token_does_not_hide_a_good_one(gateway_home, chat_app):
    first = await chat_app.say("one")
    await settled(chat_app)
    gateway_home.model.script(held := HeldReply(says("Two.")))
    await chat_app.say("two")
    await held.reached.wait()
    await chat_app.deliver_again(first)
    await soon(chat_app.is_settled)
    held.release.set()
    await settled(chat_app)
    assert ways(chat_app) == [("reply", 1), ("reply", 1)]


async def test_a_reply_whose_answer_is_lost_is_pushed_with_a_mark(gateway_home, chat_app):
    chat_app.lose_an_answer()
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK.", "↻ This may be a repeat.\nOK."]


async def test_a_rate_limit_does_not_cost_the_reply_token(gateway_home, chat_app):
    chat_app.limit(after=0, seconds=1)
    await ask(chat_app, "hi")
    assert ways(chat_app) == [("reply", 1)]
    assert chat_app.limited > 0


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://example.org/a_(b), or (https://example.org/c).", ["/a_(b)", "/c"]),
        ("见 https://example.org/潮汐。好", ["/%E6%BD%AE%E6%B1%90"]),
        ("Try www.example.org or secret.example.com", []),
    ],
)
async def test_an_address_is_not_previewed_and_can_be_tapped(gateway_home, chat_app, text, links):
    gateway_home.model.script(says(text))
    [reply] = await ask(chat_app, "hi")
    tapped = [each.removeprefix("https://example.org") for each in reply.styles.get("link", ())]
    assert reply.text == text
    assert reply.previews is False
    assert tapped == links


async def test_a_link_that_line_refuses_costs_only_its_button(gateway_home, chat_app):
    chat_app.refuses_links = True
    gateway_home.model.script(says("See https://example.org/x"))
    [reply] = await ask(chat_app, "hi")
    assert reply.text == "See https://example.org/x"
    assert reply.previews is False
    assert ways(chat_app) == [("reply", 1)]


async def test_many_links_and_a_long_chinese_approval_keep_within_a_bubble(gateway_home, chat_app):
    links = [f"https://example.org/{n}/{'潮' * 90}" for n in range(50)]
    gateway_home.model.script(says("\n".join(links)), calls("exec", command=f"echo {'汐' * 6_000}", host=True))
    assert sum(len(each.styles["link"]) for each in await ask(chat_app, "links")) == 50
    assert "Allow once" in (await ask(chat_app, "run"))[-1].buttons


async def test_what_line_cannot_show_or_play_arrives_as_a_link(gateway_home, chat_app):
    files = {"a.webp": picture("webp"), "b.png": picture("png"), "c.ogg": b"#EXTM3U", "d.mp4": b"film"}
    for name, data in (files := files | {"e.mp3": recording("-f", "mp3")}).items():
        gateway_home.put(name, data)
    gateway_home.model.script(calls("message", files=list(files)), says("Done."))
    sent = [each.file for each in (await ask(chat_app, "send"))[:-1]]
    kinds = ("file", "photo", "file", "video", "voice")
    assert sent == [Upload(kind, *each) for kind, each in zip(kinds, files.items(), strict=True)]


async def test_a_file_is_served_inert_to_whoever_has_its_link_for_a_week(gateway_home, chat_app):
    gateway_home.put("page.html", "<script>alert(1)</script>")
    gateway_home.model.script(calls("message", files=["page.html"]), says("Done."))
    await ask(chat_app, "send")
    link = chat_app.requests[0][1][0]["contents"]["footer"]["contents"][0]["action"]["uri"].removeprefix(PUBLIC)
    await gateway_home.restart()
    found = await gateway_home.http.get(link)
    assert found.headers["content-type"] == "application/octet-stream"
    assert found.text == "<script>alert(1)</script>"
    for key in ("0" * 64, "*", "%2E%2E"):
        assert (await gateway_home.http.get(f"{chat_app.path}/files/{key}/page.html")).status_code == 404
    for each in (kept := gateway_home.root / "chat-apps" / "line.default" / "files").rglob("*"):
        os.utime(each, (time.time() - 7 * 86_400,) * 2)
    assert (await gateway_home.http.get(link)).status_code == 404
    await gateway_home.restart()
    await soon(lambda: not any(kept.iterdir()))


@pytest.mark.parametrize(
    ("setting", "value", "fault"),
    [
        ("endpoint", None, "no webhook URL is set"),
        ("is_active", False, "Use webhook is off"),
        ("tunnel_is_up", False, f"LINE cannot reach {PUBLIC}/channels/line/default"),
        ("secret", "another", "`secret` is not this channel's secret"),
    ],
)
async def test_a_deaf_webhook_shows_in_the_status_until_it_hears(
    gateway_home, unstarted_chat_app, setting, value, fault
):
    sound = getattr(unstarted_chat_app, setting)
    setattr(unstarted_chat_app, setting, value)
    await gateway_home.start()
    assert state_of(unstarted_chat_app)["state"] == "failing"
    assert fault in state_of(unstarted_chat_app)["fault"]
    setattr(unstarted_chat_app, setting, sound)
    await ask(unstarted_chat_app, "hi")
    assert state_of(unstarted_chat_app)["state"] == "connected"
    assert unstarted_chat_app.shown() == ["OK."]


async def test_a_tunnel_that_goes_down_later_is_noticed(gateway_home, unstarted_chat_app, monkeypatch):
    monkeypatch.setattr(bot.Line, "test_every", 0.02)
    monkeypatch.setattr(bot.Line, "retest_after", 0.02)
    await gateway_home.start()
    unstarted_chat_app.tunnel_is_up = False
    await soon(lambda: state_of(unstarted_chat_app)["state"] == "failing")
    unstarted_chat_app.tests_left = 0
    await soon(lambda: unstarted_chat_app.tests_left < -1)
    assert state_of(unstarted_chat_app)["state"] == "failing"


async def test_in_a_group_a_reply_to_the_bot_is_a_mention_and_a_quoted_photo_is_seen(gateway_home, chat_app):
    photo = await chat_app.say("", chat_app.STRANGER, chat_app.GROUP, file=Upload("photo", "a.jpg", picture()))
    await ask(
        chat_app,
        "what is it?",
        sender=chat_app.STRANGER,
        group=chat_app.GROUP,
        mention=True,
        quotedMessageId=photo["message"]["id"],
    )
    assert len(gateway_home.model.requests[0].messages[-1].images) == 1
    assert "林小姐" in gateway_home.prompt()
    assert len(await ask(chat_app, "why?", group=chat_app.GROUP, quotedMessageId=list(chat_app.messages)[-1])) == 1


async def test_a_mention_is_cut_out_by_its_place_in_utf16(gateway_home, chat_app):
    mention = {"mentionees": [{"type": "user", "index": 6, "length": 6, "isSelf": True}]}
    chat_app.deliver(
        chat_app.event(
            group=chat_app.GROUP, message={"id": "1", "type": "text", "text": "😀😀好 @Yabby", "mention": mention}
        )
    )
    await settled(chat_app)
    assert newest_message(gateway_home.model.requests[0]).endswith("😀😀好")


async def test_odd_events_do_not_keep_back_the_others(gateway_home, chat_app):
    sticker = chat_app.event(message={"id": "1", "type": "sticker", "keywords": ["Happy", "yay"]})
    unknown = chat_app.event(message={"id": "2", "type": "hologram"})
    standby = chat_app.event(message={"id": "3", "type": "text", "text": "for another module"}, mode="standby")
    assert (
        await chat_app.post([7, {"type": "message"}, chat_app.event(type="follow"), standby, sticker, unknown]) == 200
    )
    await settled(chat_app)
    heard = text_of(gateway_home.model.requests[-1])
    assert "Name: Happy, yay" in heard
    assert "cannot read" in heard
    assert "another module" not in heard


async def test_a_stranger_is_listed_by_name_and_told_for_free(gateway_home, chat_app):
    await ask(chat_app, "hi", sender=chat_app.STRANGER)
    assert [each.name for each in gateway_home.app.store.pairings.all()] == ["林小姐"]
    assert ways(chat_app) == [("reply", 1)]
