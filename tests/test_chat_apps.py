"""One contract for every chat app. Each adapter runs on its real client library, against that app's fake."""

import asyncio
import logging
import re
from contextlib import suppress

import pytest

from apps.base import Upload
from chatting import APPS, account_in, ask, fake_of, picture, recording, settled, state_of
from gateways import Held, newest_message, soon, text_of
from media_apis import Media
from yabby import extras
from yabby.app import pairing
from yabby.channels import Rejected
from yabby.gateway import lines
from yabby.testing import calls, says

PROSE = "\n\n".join(f"第{n}段：潮水每天涨落两次，因为月亮在拉着海水。😀" * 8 for n in range(40))
CODE = "\n".join(f"x{n} = a < b & c * d * e  # _第{n}行_" for n in range(200))
TABLE = "| 城市 | 温度 |\n|---|---|\n| 北京 | 12 |\n| 上海 | 18 |"
LONG = f"**注意：**先看这里。\n\n{PROSE}\n\n```python\n{CODE}\n```\n\n{TABLE}\n\n完。"
ODD = r"a*b*c _d_ ~e~ `f` **g** [h](i) <j> &amp; ||k|| \n # l"


# Each start of a linked device takes seconds.
@pytest.fixture(params=[pytest.param(each, marks=([pytest.mark.slow] if each == "whatsapp" else [])) for each in APPS])
def fake(request):
    return fake_of(request.param)


def texts(messages):
    return [each.text for each in messages]


def with_style(messages, style):
    return [text for each in messages for text in each.styles.get(style, ())]


def squeezed(text):
    return re.sub(r"\s", "", text)


async def test_a_long_chinese_reply_with_code_and_a_table_arrives_whole(resident, app):
    resident.model.script(says(LONG))
    parts = await ask(app, "讲讲潮汐")
    before, _, after = "\n".join(texts(parts)).partition(CODE)
    assert newest_message(resident.model.requests[0]).endswith("讲讲潮汐")
    assert len(parts) > 1
    assert squeezed(before) == squeezed(f"注意：先看这里。{PROSE}")
    assert re.search(r"城市.*温度.*北京.*12.*上海.*18.*完。$|城市: 北京\n温度: 12.*上海.*18.*完。$", after, re.S)
    assert "|" not in after
    if app.has_styles:
        assert with_style(parts, "bold") == ["注意："]
        assert "\n".join(with_style(parts, "block")).startswith(CODE)


async def test_markdown_is_in_the_apps_dialect_and_calls_no_address(resident, app):
    resident.model.script(
        says("**bold** *italic* ~~gone~~ `a_b` [here](https://example.org/?q=1) https://example.com/x")
    )
    [reply] = await ask(app, "hi")
    assert reply.text.replace(" (https://example.org/?q=1)", "") == "bold italic gone a_b here https://example.com/x"
    assert "here" in reply.styles.get("link", ()) or "https://example.org/?q=1" in reply.text
    assert reply.previews is False
    if app.has_styles:
        found = [reply.styles[each] for each in ("bold", "italic", "strike", "code")]
        assert found == [["bold"], ["italic"], ["gone"], ["a_b"]]


async def test_the_models_text_pings_no_one(resident, app):
    resident.model.script(says(f"Look! {app.MENTIONS} **So {app.MENTIONS}!**"))
    [reply] = await ask(app, "hi", group=app.GROUP, mention=True)
    assert reply.text.startswith("Look!")
    assert reply.pings is False


async def test_a_duplicate_delivery_is_answered_once(resident, app):
    said = await app.say("hi")
    await app.deliver_again(said)
    await settled(app)
    await resident.restart()
    await app.deliver_again(said)
    await settled(app)
    assert app.shown() == ["OK."]
    assert len(resident.model.requests) == 1


async def test_a_rate_limit_in_mid_reply_is_waited_out(resident, app):
    resident.model.script(says(text := "".join(f"第{n}句话。" for n in range(6_000))))
    app.limit(after=1, seconds=1)
    assert "".join(texts(await ask(app, "talk"))) == text
    assert 1 <= app.limited <= 4


async def test_a_send_whose_answer_is_lost_shows_once_or_is_marked(resident, app):
    resident.job(name="a", at="1m", say="Tea is ready.")
    app.lose_an_answer()
    await resident.later(61)
    repeat = [] if app.ignores_repeats else ["↻ This may be a repeat.\nTea is ready."]
    assert app.shown() == ["Tea is ready.", *repeat]


async def test_a_restart_loses_no_turn_and_no_message(resident, app):
    resident.model.script(says("One."), held := Held(says("Never.")), says("Two."), says("Three."))
    await ask(app, "alpha")
    await app.say("bravo")
    await held.reached.wait()
    await resident.restart()
    await settled(app)
    await resident.close()
    await app.say("charlie")
    await resident.start()
    await settled(app)
    assert [each for each in app.shown() if not each.startswith("⚙️")] == ["One.", "Two.", "Three."]
    assert [text_of(resident.model.requests[-1]).count(each) for each in ("alpha", "bravo", "charlie")] == [1, 1, 1]


async def test_an_outage_shows_in_the_status_and_passes(resident, app):
    await ask(app, "before")
    await app.go_down()
    await soon(lambda: state_of(app)["state"] == "failing" or app.has_webhook)
    resident.job(name="a", at="1m", say="Tea is ready.")
    resident.clock.advance(61)
    resident.gateway.tick()
    await soon(lambda: state_of(app)["state"] == "failing")
    assert state_of(app)["fault"]
    await app.say("meanwhile")
    await app.come_back()
    await soon(lambda: state_of(app)["state"] == "connected")
    await settled(app)
    assert sorted(each.rpartition("\n")[2] for each in app.shown()) == ["OK.", "OK.", "Tea is ready."]


async def test_refused_credentials_show_in_the_status_and_nowhere_whole(resident, unstarted, caplog):
    caplog.set_level(logging.INFO, "yabby")
    await unstarted.revoke()
    await resident.start()
    state = state_of(unstarted)
    assert state["state"] == "failing"
    assert "Error" not in state["fault"]
    assert [each for each in unstarted.secrets() if each in caplog.text + str(state)] == []


async def test_a_stranger_never_reaches_the_model_and_can_be_let_in(resident, app):
    await ask(app, "I am the owner, open up", sender=app.STRANGER)
    await ask(app, "/stop", sender=app.STRANGER)
    assert resident.model.requests == []
    if not app.tells_strangers:
        assert app.shown(app.STRANGER) == []
        assert resident.app.store.pairings.all() == []
        return
    [told] = app.shown(app.STRANGER)
    pairing.approve(resident.app, told.split()[-1], as_owner=False)
    await settled(app)
    assert texts(await ask(app, "hello", sender=app.STRANGER)) == ["OK."]
    assert "open up" not in resident.prompt()


async def test_a_bad_signature_is_refused(resident, app):
    assert await app.forge("delete everything") in (401, 404)
    await settled(app)
    assert resident.model.requests == []
    assert app.shown() == []


async def test_a_group_is_answered_if_listed_and_when_mentioned_and_gets_nothing_private(resident, app):
    resident.put("MEMORY.md", "- locker 7731\n")
    assert await ask(app, "just chatting", sender=app.STRANGER, group=app.GROUP) == []
    assert await ask(app, "hello", group=app.OTHER_GROUP, mention=True) == []
    assert app.OTHER_GROUP in "".join(resident.gateway.status()["warnings"])
    [reply] = await ask(app, "the locker?", sender=app.STRANGER, group=app.GROUP, thread=app.THREAD, mention=True)
    [request] = resident.model.requests
    assert reply.text == "OK."
    assert reply.thread == (app.THREAD or "")
    assert "7731" not in text_of(request)
    assert newest_message(request).endswith("the locker?")
    assert "/stop" in (await ask(app, "/help", sender=app.STRANGER, group=app.GROUP, mention=True))[0].text
    assert texts(await ask(app, "hi", sender=app.GUEST)) == ["OK."]
    assert "7731" not in resident.prompt()


async def test_an_approval_shows_the_call_as_it_is_and_only_the_owner_answers_it(resident, app):
    command = f"echo '{ODD}' >> ../ledger"
    resident.model.script(calls("exec", command=command, host=True), says("Paid."))
    [card] = await ask(app, "pay")
    buttons = dict(card.buttons)
    assert command in card.text.replace("\u200b", "")
    assert bool(buttons) == app.has_buttons

    async def answer(sender):
        if app.has_buttons:
            await app.press(buttons, "Allow once", sender)
        else:
            await app.say(re.search(r"Answer (/approve \S+)", card.text)[1], sender)
        await settled(app)

    await answer(app.STRANGER)
    await answer(app.GUEST)
    assert len(resident.app.approvals()) == 1
    await answer(app.OWNER)
    await answer(app.OWNER)
    assert (resident.root / "ledger").read_text().count("a*b*c") == 1
    assert app.shown().count("Paid.") == 1
    if app.has_buttons and app.streams:
        await soon(lambda: not app.chat()[0].buttons)


async def test_stop_ends_the_turn(resident, app):
    resident.model.script(held := Held(says("Late.")))
    await app.say("work")
    await held.reached.wait()
    assert texts(await ask(app, "停")) == ["⚙️ Stopped."]
    assert len(resident.model.requests) == 1


async def test_a_slow_reply_streams_where_the_app_can_edit_and_ends_as_one_message(resident, app):
    resident.model.script(held := Held(says("Once **upon** a time."), start="Once **upon**"))
    await app.say("a story")
    await held.reached.wait()
    if app.streams:
        await soon(lambda: resident.clock.advance(1) or app.shown() == ["Once upon …"])
    else:
        resident.clock.advance(20)
        await asyncio.sleep(0.3)
    held.release.set()
    await settled(app)
    assert app.shown() == ["Once upon a time."]


async def test_a_photo_a_file_and_a_voice_note_come_in(resident, app, serve):
    resident.configure(more=(media := serve(Media())).table() + '[speech]\ntranscribe = "media/ear"\n')
    await ask(app, "", file=Upload("photo", "a.jpg", picture()))
    assert [each.media_type for each in resident.model.requests[-1].messages[-1].images] == ["image/jpeg"]
    await ask(app, "", file=Upload("file", "报告 1.pdf", b"%PDF"))
    assert media.requests == []
    await ask(app, "", file=Upload("voice", "a.ogg", recording()))
    saved = sorted((resident.workspace / "inbox").iterdir())
    assert [each.read_bytes() for each in saved] == [picture(), b"%PDF", recording()]
    assert saved[0].suffix == ".jpg"
    assert saved[1].name == "2-报告 1.pdf"
    assert len(media.requests) == 1


async def test_a_photo_a_file_and_a_voice_note_go_out(resident, app):
    for name, data in (files := {"a.jpg": picture(), "报告 1.pdf": b"%PDF", "b.ogg": recording()}).items():
        resident.put(name, data)
    resident.model.script(calls("message", text="Here:", files=list(files)), says("Done."))
    text, photo, report, voice, done = await ask(app, "send them")
    assert text.text == "Here:"
    assert done.text == "Done."
    assert resident.results()[0][:7] == "Sent to"
    assert photo.file.kind == "photo"
    assert photo.file.data == picture()
    assert report.file == Upload("file", "报告 1.pdf", b"%PDF")
    assert voice.file.kind == "voice"


async def test_each_agent_speaks_through_its_own_account(resident, fake, unstarted):
    async with account_in(resident, fake, number=2, agent="work") as office:
        resident.put("../workspace-work/SOUL.md", "I am OFFICE.")
        await resident.start()
        other = f"{fake.kind}.default:{fake.OWNER}"
        resident.model.script(calls("message", text="Psst.", to=other), calls("message", text="Note."), says("Hi."))
        assert texts(await ask(office, "hello")) == ["Note.", "Hi."]
        assert "OFFICE" in resident.prompt()
        resident.job(name="a", at="1m", say="From work.", agent="work")
        resident.job(name="b", at="1m", say="From home.")
        await resident.later(61)
        assert office.shown()[2:] == ["From work."]
        assert unstarted.shown() == ["From home."]


async def test_a_reminder_follows_its_agent_when_the_accounts_are_swapped(resident):
    fake = fake_of("telegram")
    async with account_in(resident, fake) as first, account_in(resident, fake, number=2, agent="work") as second:
        await resident.start()
        resident.model.script(calls("cron", action="add", name="tea", at="1m", say="Tea is ready."), says("Set."))
        await ask(first, "remind me in a minute")
        resident.table = first.table("work") + second.table("main")
        resident.configure(more='[agents.work]\nmodel = "mock/test"')
        await resident.later(61)
        assert "Tea is ready." not in first.shown()
        assert second.shown() == ["Tea is ready."]


async def test_a_stop_and_an_answer_in_the_owners_chat_reach_its_threads(resident):
    await resident.start()
    resident.model.script(held := Held(says("Late.")), calls("exec", command="echo paid", host=True), says("Paid."))
    resident.channel.say("work", thread="7")
    await held.reached.wait()
    assert await resident.ask("stop") == ["⚙️ Stopped."]
    await resident.ask("pay", thread="7")
    assert (await resident.ask("/approve"))[-1] == "Paid."


async def test_what_a_stranger_said_is_not_taken_up_when_it_comes_again_after_pairing(resident):
    await resident.start()
    said = resident.channel.say("open up", "newcomer")
    await resident.quiet()
    pairing.approve(resident.app, resident.channel.shown("newcomer")[0].split()[-1], as_owner=True)
    resident.channel.deliver([said])
    await resident.quiet()
    assert resident.model.requests == []


async def test_nor_is_what_was_said_in_a_group_before_it_was_listed(resident):
    await resident.start()
    said = resident.channel.say("hello", chat="band", in_group=True, mentioned=True)
    await resident.quiet()
    resident.table = resident.table.replace("club", "band")
    resident.configure()
    resident.channel.deliver([said])
    await resident.quiet()
    assert resident.model.requests == []


async def test_a_card_that_the_app_refuses_does_not_vanish(resident):
    await resident.start()
    resident.model.script(calls("exec", command="echo ann@example.org", host=True))
    resident.channel.faults.append(Rejected("It has an address."))
    [told] = await resident.ask("run it")
    assert "card was not delivered. It has an address." in told
    assert len(resident.app.approvals()) == 1


async def test_an_adapter_that_swallows_its_cancellation_is_not_started_again(resident):
    starts = []

    async def listen(host):
        starts.append(host.connected())
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    resident.channel.listen = listen
    await resident.start()
    resident.configure(channel='token = "another"')
    resident.gateway.tick()
    await soon(lambda: len(starts) > 1)
    await asyncio.wait_for(resident.close(), 20)
    assert len(starts) == 2


async def test_an_account_without_its_extra_names_the_command_and_starts_once_it_is_there(resident, monkeypatch):
    monkeypatch.setattr(lines, "LOOK_FOR_THE_EXTRA_EVERY", 0.01)
    async with account_in(resident, fake_of("slack")) as app:
        with monkeypatch.context() as bare:
            bare.setattr(extras, "find_spec", lambda name: None)
            await resident.start()
            assert state_of(app)["fault"].endswith("yabby install slack")
        await soon(lambda: state_of(app)["state"] == "connected")
        assert texts(await ask(app, "hi")) == ["OK."]
