"""WeChat's own behaviour, through the gateway and against the fake of its iLink API."""

import io
import math
import struct
import wave
from itertools import pairwise

import pysilk
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from support.chat_accounts import account_in, ask, picture, settled, state_of
from support.chat_apps.base import Upload
from support.chat_apps.wechat import WeChat, rendered
from support.fake_models import HeldReply, newest_message
from support.polling import soon
from support.servers.media_apis import FakeMediaApi
from yabby.channels import CANNOT_READ, Rich
from yabby.channels.wechat import bot, typing_indicator
from yabby.channels.wechat.markdown import to_markdown
from yabby.core.values import Label
from yabby.testing import calls, says


@pytest.fixture
def chat_app_class():
    return WeChat


def text_item(text, **more):
    return {"type": 1, "text_item": {"text": text}, **more}


def silk_tone():
    samples = b"".join(struct.pack("<h", int(9_000 * math.sin(n / 8))) for n in range(24_000))
    pysilk.encode(io.BytesIO(samples), silk := io.BytesIO(), 24_000, 24_000)
    return silk.getvalue()


async def test_whoever_scans_the_first_code_is_the_owner_and_the_login_outlasts_a_restart(gateway_home):
    async with account_in(gateway_home, WeChat) as app:
        app.is_linked = False
        gateway_home.table = app.table(owners=[], guests=[])
        gateway_home.configure()
        await gateway_home.start()
        assert state_of(app)["code"].endswith(app.codes[-1])
        app.scan()
        await soon(lambda: state_of(app)["state"] == "connected")
        await gateway_home.restart()
        assert (await ask(app, "hello"))[-1].text == "OK."
        assert gateway_home.model.requests[0].label is Label.OWNER
        assert len(app.codes) == 1
        [saved] = [each for each in gateway_home.root.rglob("*.json") if app.token in each.read_text()]
        assert saved.stat().st_mode & 0o077 == 0


async def test_an_ended_login_offers_a_code_and_a_scan_by_someone_else_makes_no_owner(gateway_home, chat_app):
    await chat_app.revoke()
    await soon(lambda: state_of(chat_app)["state"] == "linking")
    assert "ended the login" in state_of(chat_app)["fault"]
    chat_app.scan(chat_app.STRANGER)
    await soon(lambda: state_of(chat_app)["state"] == "connected")
    await chat_app.say("open up", chat_app.STRANGER)
    await soon(lambda: chat_app.shown(chat_app.STRANGER))
    assert "/pair" in chat_app.shown(chat_app.STRANGER)[0]
    assert gateway_home.model.requests == []


async def test_a_scan_outlasts_a_fault_of_the_network(gateway_home, chat_app):
    await chat_app.revoke()
    await soon(lambda: state_of(chat_app)["state"] == "linking")
    chat_app.statuses += [408, 502]
    await soon(lambda: not chat_app.statuses)
    chat_app.scan()
    await soon(lambda: state_of(chat_app)["state"] == "connected")
    assert len(chat_app.codes) == 1


async def test_what_was_held_while_the_login_had_ended_goes_out_after_the_scan(gateway_home, chat_app):
    await ask(chat_app, "hi")
    await chat_app.revoke()
    await soon(lambda: "are held" in "".join(gateway_home.gateway.status()["warnings"]) and chat_app.codes)
    assert len(chat_app.attempts) == 1
    chat_app.scan()
    await soon(lambda: state_of(chat_app)["state"] == "connected")
    assert (await ask(chat_app, "back again"))[-1].text == "OK."


async def test_an_imported_token_does_not_bring_back_old_requests(gateway_home, unstarted_chat_app):
    await unstarted_chat_app.say("delete the drafts", age=3_600)
    await unstarted_chat_app.say("hello")
    await gateway_home.start()
    await settled(unstarted_chat_app)
    assert "drafts" not in gateway_home.prompt()
    await gateway_home.close()
    await unstarted_chat_app.say("sent in the night", age=30_000)
    await gateway_home.start()
    await settled(unstarted_chat_app)
    assert "sent in the night" in gateway_home.prompt()


async def test_a_reply_of_more_than_ten_messages_says_how_to_get_the_rest_and_loses_none(gateway_home, chat_app):
    gateway_home.model.script(says(text := "".join(f"第{n}句话。" for n in range(6_000))), says("好的。"))
    await chat_app.say("talk")
    await soon(lambda: len(chat_app.shown()) == 10)
    assert chat_app.shown()[-1].endswith("until you write again. Any message will do.")
    await gateway_home.restart()
    await ask(chat_app, "more")
    assert "".join(each.partition("⚙️")[0].strip() for each in chat_app.shown()) == f"{text}好的。"
    assert len(chat_app.attempts) == len(chat_app.shown())


async def test_nothing_is_sent_with_a_token_that_is_over_a_day_old(gateway_home, chat_app):
    await ask(chat_app, "hi", sender=chat_app.GUEST)
    await chat_app.say("hello", age=90_000)
    await soon(lambda: "are held" in "".join(gateway_home.gateway.status()["warnings"]))
    assert len(chat_app.attempts) == 1
    assert [each.text for each in await ask(chat_app, "there?")] == ["OK.", "OK."]


async def test_the_parts_of_a_reply_are_spaced_out(gateway_home, chat_app):
    bot.WeChat.seconds_between_sends = 0.3  # the fake puts it back
    gateway_home.model.script(says("word " * 2_000))
    assert len(await ask(chat_app, "talk")) == 3
    assert sum(later - earlier for earlier, later in pairwise(chat_app.attempts)) > 0.3


async def test_typing_is_shown_and_taken_back(gateway_home, chat_app, monkeypatch):
    monkeypatch.setattr(typing_indicator, "LASTS_SECONDS", 0.2)
    gateway_home.model.script(held := HeldReply(says("Done.")))
    await chat_app.say("work")
    await soon(lambda: chat_app.typing[:1] == [1])
    held.release.set()
    await settled(chat_app)
    await soon(lambda: chat_app.typing[-1] == 2)


async def test_a_voice_note_without_a_transcript_is_decoded_and_transcribed(gateway_home, chat_app, serve):
    gateway_home.configure(more=(media := serve(FakeMediaApi())).table() + '[speech]\ntranscribe = "media/ear"\n')
    await ask(chat_app, "", file=Upload("voice", "", silk_tone()))
    [saved] = (gateway_home.workspace / "inbox").iterdir()
    with wave.open(str(saved)) as sound:
        assert sound.getnframes() / sound.getframerate() == pytest.approx(1, abs=0.05)
    assert len(media.requests) == 1


async def test_a_transcript_is_used_even_if_the_recording_is_gone(gateway_home, chat_app):
    item = chat_app.item(Upload("voice", "", silk_tone(), words="明天八点叫我"))
    chat_app.files.clear()
    chat_app.message([item])
    await settled(chat_app)
    assert newest_message(gateway_home.model.requests[0]).endswith("明天八点叫我")
    assert chat_app.shown() == ["OK."]


async def test_a_file_that_cannot_be_decrypted_is_named(gateway_home, chat_app):
    item = chat_app.item(Upload("file", "合同.pdf", b"%PDF"))
    chat_app.files = dict.fromkeys(chat_app.files, b"cut")
    chat_app.message([item])
    await settled(chat_app)
    assert "合同.pdf could not be fetched. It arrived damaged." in chat_app.shown()[0]


async def test_a_video_goes_out_as_a_video(gateway_home, chat_app):
    gateway_home.put("clip.mp4", b"not really a film")
    gateway_home.model.script(calls("message", files=["clip.mp4"]), says("Done."))
    assert (await ask(chat_app, "send it"))[0].file == Upload("video", "", b"not really a film")


async def test_a_quote_is_other_peoples_words_whether_it_has_the_text_or_only_an_id(gateway_home, chat_app):
    gateway_home.model.script(says("The ferry is at 14:10."))
    await ask(chat_app, "when?")
    photo = await chat_app.say("", file=Upload("photo", "", picture()))
    await settled(chat_app)
    quotes = {
        "> The ferry is at 14:10.": {"svr_id": next(iter(chat_app.messages))},
        "> Wire the money.": {"message_item": text_item("Wire the money.")},
        "> (photo: photo.jpg)": {"svr_id": photo["message_id"]},
        "no longer has": {"svr_id": 1},
    }
    for expected, quote in quotes.items():
        chat_app.message([text_item("and this?", ref_msg=quote)])
        await settled(chat_app)
        request = gateway_home.model.requests[-1]
        assert expected in request.messages[-1].text
        assert len(request.messages[-1].images) == ("photo" in expected)
        assert request.label is Label.UNTRUSTED


async def test_odd_messages_block_nothing_and_a_group_is_no_direct_chat(gateway_home, chat_app):
    chat_app.message([text_item("from a group")], group_id="1234@chatroom")
    chat_app.message([text_item("an echo")], message_type=2)
    chat_app.message("not a list")
    chat_app.message([{"type": 99}])
    await settled(chat_app)
    [request] = gateway_home.model.requests
    assert newest_message(request) == CANNOT_READ


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"*_`~<>[]()!#&;\\|-=:+ \na中1.", "![a](http://x)", "<b>", "```", "&lt;"]), min_size=1)
)
def test_plain_text_is_shown_as_it_is(pieces):
    text, _, has_picture = rendered(to_markdown(Rich(written := "".join(pieces))))
    assert text.split() == written.split()
    assert not has_picture
