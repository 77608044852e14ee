"""What is particular to Discord. The rest is in the contract suite."""

import asyncio
import gc
import re
import threading
from types import SimpleNamespace

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from support.chat_accounts import ask, picture, recording, settled, state_of
from support.chat_apps.base import Upload, hang_up
from support.chat_apps.discord import EPHEMERAL, FORUM, PUBLIC_THREAD, SILENT, Discord, answer, too_many, user
from support.chat_apps.discord_markup import read
from support.fake_models import HeldReply, newest_message, text_of
from support.polling import soon
from yabby.channels import Credentials, Outbound, OutcomeUnknown, Rejected, RetryLater, Rich
from yabby.channels.discord import bot as adapter
from yabby.channels.discord.markdown import to_markdown
from yabby.channels.listening import listen_until_it_fails
from yabby.channels.markdown import styled
from yabby.core.values import Address, Label
from yabby.testing import calls, says


@pytest.fixture
def chat_app_class():
    return Discord


@pytest.fixture
async def bot(unstarted_chat_app):
    """The adapter alone, as `yabby channels add` has it."""
    yield (bot := adapter.Discord(Credentials(**unstarted_chat_app.credentials())))
    await bot.close()


def once(chat_app, request_line, respond):
    """The next request that matches gets the response."""

    async def hook(request):
        if not re.fullmatch(request_line, f"{request.method} {request.path.removeprefix('/api/v10')}"):
            return None
        chat_app.hooks.remove(hook)
        return respond(request)

    chat_app.hooks.append(hook)


def hello(chat, **more):
    return Outbound(Address(channel="discord.default", chat=chat), Rich("Hello."), **more)


def break_the_inbox(gateway_home, monkeypatch):
    """Returns the attempts to store something."""
    attempts = []

    def add(*row):
        attempts.append(row)
        raise OSError("No space left on device")

    monkeypatch.setattr(gateway_home.app.store.inbox, "add", add)
    return attempts


async def test_people_channels_and_threads_are_told_apart_before_anyone_has_written(unstarted_chat_app, bot):
    chat_app = unstarted_chat_app
    for chat in (chat_app.GUEST, chat_app.GROUP, chat_app.GUEST, chat_app.GROUP):
        await bot.send(hello(chat))
    await bot.send(
        Outbound(Address(channel="", chat=chat_app.GROUP, thread=chat_app.THREAD), Rich("Psst."), quiet=True)
    )
    assert chat_app.shown(chat_app.GUEST) == ["Hello."] * 2
    assert [x.thread for x in chat_app.chat(chat_app.GROUP)] == ["", "", chat_app.THREAD]
    assert [each["flags"] & SILENT for each in chat_app.history[chat_app.THREAD].values()] == [SILENT]
    assert chat_app.requests.count("POST /users/@me/channels") == 1
    assert chat_app.requests.count(f"GET /channels/{chat_app.GROUP}") == 1
    with pytest.raises(Rejected, match="Invalid Recipient"):
        await bot.send(hello("12345678901234567"))


async def test_a_thread_is_used_only_if_it_is_one_of_that_chats(unstarted_chat_app, bot):
    chat_app = unstarted_chat_app
    chat_app.add_channel(inner := "41771983423143950", parent=chat_app.GROUP)  # as a channel is under its category
    for chat, thread in [
        (chat_app.OWNER, chat_app.GROUP),
        (chat_app.GUEST, chat_app.THREAD),
        (chat_app.OTHER_GROUP, chat_app.THREAD),
        (chat_app.GROUP, chat_app.OTHER_GROUP),
        (chat_app.GROUP, inner),
        (chat_app.GROUP, "12345678901234567"),
    ]:
        to = Address(channel="", chat=chat, thread=thread, private=chat == chat_app.OWNER)
        shown = chat_app.messages[await bot.send(Outbound(to, Rich("Psst.")))]
        assert shown.chat == chat
        assert shown.thread == ""


@pytest.mark.parametrize(
    ("respond", "error", "words", "seconds"),
    [
        (lambda _: too_many(2.5), RetryLater, "wait 2.5 s", 2.5),
        (lambda _: web.Response(status=429, text="<html>", headers={"Retry-After": "900"}), RetryLater, "wait", 900),
        (lambda _: web.Response(status=502), OutcomeUnknown, "502", None),
        (lambda _: web.Response(text="<html>Log in to the Wi-Fi"), OutcomeUnknown, "not answer as Discord", None),
        (hang_up, OutcomeUnknown, "broke", None),
        (lambda _: answer({"code": 50007, "message": "Cannot send"}, 403), Rejected, "share a server", None),
        (lambda _: answer({"code": 0, "message": "Unauthorized"}, 401), RetryLater, "Reset Token", None),
    ],
)
async def test_a_send_is_tried_once_and_its_failure_is_named(unstarted_chat_app, bot, respond, error, words, seconds):
    once(unstarted_chat_app, "POST .*/messages", respond)
    with pytest.raises(error, match=words) as raised:
        await bot.send(hello(unstarted_chat_app.GROUP))
    assert unstarted_chat_app.shown(unstarted_chat_app.GROUP) == []
    assert getattr(raised.value, "seconds", None) == seconds


@pytest.mark.parametrize("step", ["GET /users/@me", r"GET /channels/\d+", "POST /users/@me/channels"])
async def test_a_failure_before_the_send_itself_is_known_to_have_sent_nothing(unstarted_chat_app, bot, step):
    once(unstarted_chat_app, step, lambda _: web.Response(status=500))
    with pytest.raises(RetryLater):
        await bot.send(hello(unstarted_chat_app.GUEST))
    await bot.send(hello(unstarted_chat_app.GUEST))
    assert unstarted_chat_app.shown(unstarted_chat_app.GUEST) == ["Hello."]


async def test_sends_keep_within_the_bucket_that_discord_announces(unstarted_chat_app, bot):
    for _ in range(12):
        await bot.send(hello(unstarted_chat_app.GROUP))
    assert len(unstarted_chat_app.messages) == 12
    assert unstarted_chat_app.overruns == 0


async def test_the_check_names_the_bot_or_what_to_change(unstarted_chat_app, bot):
    assert await bot.check() == "yabby1"
    unstarted_chat_app.application["interactions_endpoint_url"] = "https://example.org/"
    with pytest.raises(Rejected, match="Interactions Endpoint URL"):
        await bot.check()
    unstarted_chat_app.application["flags"] = 0
    with pytest.raises(Rejected, match="Message Content Intent"):
        await bot.check()
    with pytest.raises(Rejected, match="needs a bot token"):
        adapter.Discord(Credentials(token="两个 词"))


async def test_the_proxy_in_the_environment_is_used(unstarted_chat_app, monkeypatch):
    seen = []

    async def proxy(reader, writer):
        seen.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setattr("yabby.net.http_clients.is_local", lambda host: False)
        bot = adapter.Discord(Credentials(**unstarted_chat_app.credentials()))
        with pytest.raises(RetryLater, match="502"):
            await bot.check()
        await bot.close()
    assert seen[0].split()[1].decode() == f"{unstarted_chat_app.url}/api/v10/users/@me"
    assert unstarted_chat_app.requests == []


@pytest.mark.parametrize(
    ("code", "words"), [(4004, "Reset Token"), (4011, "too many servers"), (4014, "Turn on Message Content Intent")]
)
async def test_a_refused_connection_says_why_and_is_not_soon_tried_again(gateway_home, unstarted_chat_app, code, words):
    unstarted_chat_app.closes_with = code
    await gateway_home.start()
    assert words in state_of(unstarted_chat_app)["fault"]
    unstarted_chat_app.closes_with = None
    await soon(lambda: state_of(unstarted_chat_app)["state"] == "connected")
    assert 86_400 / max(gateway_home.clock.slept) < 1_000


async def test_the_last_sessions_of_a_day_are_not_spent(gateway_home, unstarted_chat_app):
    unstarted_chat_app.sessions_left = 2
    await gateway_home.start()
    assert "today's connections" in state_of(unstarted_chat_app)["fault"]
    assert unstarted_chat_app.greetings == []


async def test_a_dropped_connection_is_resumed_without_a_fault_and_an_ended_session_begins_anew(gateway_home, chat_app):
    await chat_app.signal(7)
    await chat_app.say("let me in", sender=chat_app.STRANGER)  # whose chat is not caught up on
    await settled(chat_app)
    assert chat_app.greetings == ["identify", "resume"]
    assert len(chat_app.shown(chat_app.STRANGER)) == 1
    assert not state_of(chat_app).get("fault")
    chat_app.sessions.clear()
    await chat_app.disconnect(4009)
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK."]
    assert chat_app.greetings[2:] == ["resume", "identify"]


async def test_a_cancellation_is_not_lost_to_a_failure_at_the_same_moment(unstarted_chat_app, bot):
    def accept(messages):
        asyncio.get_running_loop().call_soon(listening.cancel)
        raise Rejected("yabby is shutting down.")

    host = SimpleNamespace(commands={}, people=[], groups=[], accept=accept, connected=(ready := asyncio.Event()).set)
    listening = asyncio.create_task(listen_until_it_fails(bot, host))
    await ready.wait()
    await unstarted_chat_app.say("hi")
    await asyncio.wait([listening])
    assert listening.cancelled()


async def test_closing_leaves_nothing_behind(gateway_home, unstarted_chat_app, caplog):
    tasks = asyncio.all_tasks()
    await gateway_home.start()
    await ask(unstarted_chat_app, "hi")
    await gateway_home.close()
    await soon(
        lambda: not [x for x in threading.enumerate() if "keep-alive" in x.name] and not unstarted_chat_app.sessions
    )
    await soon(lambda: asyncio.all_tasks() <= tasks)
    gc.collect()
    assert [each.message for each in caplog.records if each.name.startswith(("discord", "asyncio"))] == []


async def test_a_new_account_ignores_old_history_whatever_this_computers_clock_says(gateway_home, unstarted_chat_app):
    unstarted_chat_app.ahead = 3_600
    unstarted_chat_app.expect_unheard(await unstarted_chat_app.say("long ago"))
    unstarted_chat_app.ahead += 60
    await gateway_home.start()
    await gateway_home.restart()
    await settled(unstarted_chat_app)
    assert gateway_home.model.requests == []


async def test_it_catches_up_in_order_on_people_channels_threads_and_forums(gateway_home, chat_app):
    chat_app.add_channel(forum := "41771983423143950", FORUM)
    chat_app.add_channel(post := "41771983423143951", PUBLIC_THREAD, forum)
    await gateway_home.close()
    gateway_home.table = chat_app.table(
        groups=["41771983423143999", chat_app.GROUP, forum], guests=["12345678901234567", chat_app.GUEST]
    )
    gateway_home.configure()
    chat_app.ahead = 600
    for n in range(230):
        await chat_app.say(f"n{n}." if n % 50 == 20 else "chatter", group=chat_app.GROUP, mention=n % 50 == 20)
    await chat_app.say("from a guest", sender=chat_app.GUEST)
    await chat_app.say("in a thread", group=chat_app.GROUP, thread=chat_app.THREAD, mention=True)
    await chat_app.say("in a post", group=forum, thread=post, mention=True)
    once(chat_app, f"GET /channels/{chat_app.THREAD}/messages", lambda _: too_many(0.01))
    await gateway_home.start()
    await settled(chat_app)
    assert re.findall(r"n(\d+)\.", text_of(gateway_home.model.seen("n220.")[-1])) == ["20", "70", "120", "170", "220"]
    assert chat_app.shown(chat_app.GUEST) == ["OK."]
    assert [x.thread for x in chat_app.chat(forum)] == [post]
    assert chat_app.THREAD in [x.thread for x in chat_app.chat(chat_app.GROUP)]
    assert state_of(chat_app).get("fault") is None


async def test_while_it_catches_up_a_new_message_waits_and_a_command_does_not(gateway_home, chat_app):
    await gateway_home.close()
    await chat_app.say("first")
    reached, release = asyncio.Event(), asyncio.Event()

    async def hold(request):
        if request.method == "GET" and request.path.endswith("/messages"):
            reached.set()
            await release.wait()

    chat_app.hooks.append(hold)
    starting = asyncio.create_task(gateway_home.start())
    await reached.wait()
    await chat_app.say("second")
    command = await chat_app.command("help", sender=chat_app.GUEST)
    await soon(lambda: "answer" in command)
    assert state_of(chat_app)["state"] == "connecting"
    release.set()
    await starting
    await settled(chat_app)
    assert re.findall("first|second", "".join(gateway_home.user_messages())) == ["first", "second"]


@pytest.mark.parametrize("then", ["it waits", "it restarts"])
async def test_a_history_that_keeps_failing_is_passed_over_and_read_later(gateway_home, chat_app, then):
    async def fail(request):
        if request.method == "GET" and request.path.endswith(f"{chat_app.GROUP}/messages"):
            return web.Response(status=500)
        return None

    await gateway_home.close()
    chat_app.hooks.append(fail)
    await chat_app.say("missed", group=chat_app.GROUP, mention=True)
    chat_app.ahead = 600
    await gateway_home.start()
    await chat_app.say("hi")
    await soon(chat_app.shown)
    assert chat_app.shown(chat_app.GROUP) == []
    assert state_of(chat_app).get("fault") is None
    chat_app.hooks.clear()
    if then == "it restarts":
        await gateway_home.restart()
    else:
        chat_app.ahead += 600
        await gateway_home.gateway.channels.channel("discord.default").check()  # which shows it Discord's time
        await chat_app.signal(11)
    await settled(chat_app)
    assert chat_app.shown() == ["OK."]
    assert chat_app.shown(chat_app.GROUP) == ["OK."]


async def test_what_could_not_be_stored_is_fetched_again_or_owned_up_to(gateway_home, chat_app, monkeypatch):
    attempts = break_the_inbox(gateway_home, monkeypatch)
    command = await chat_app.command("status")
    await soon(lambda: "answer" in command and chat_app.greetings[1:] and state_of(chat_app)["state"] == "connected")
    assert "try again" in command["shown"].text
    await chat_app.say("first")
    chat_app.ahead = 600
    await chat_app.say("second", sender=chat_app.GUEST)
    await soon(lambda: len(attempts) > 3)
    assert state_of(chat_app)["state"] == "failing"
    monkeypatch.undo()
    await settled(chat_app)
    assert chat_app.shown() == ["OK."]
    assert chat_app.shown(chat_app.GUEST) == ["OK."]
    assert chat_app.greetings.count("identify") == 1


async def test_what_a_stranger_said_is_not_caught_up_on_once_they_are_let_in(gateway_home, chat_app):
    await ask(chat_app, "open up", sender=chat_app.STRANGER)
    chat_app.ahead = 60
    await gateway_home.gateway.channels.channel("discord.default").check()  # which shows it Discord's time
    await chat_app.signal(11)
    await settled(chat_app)
    bookmark = next(gateway_home.root.rglob("read-until"))
    said_at = bookmark.read_text()
    await soon(lambda: bookmark.read_text() != said_at)
    await gateway_home.close()
    gateway_home.table = chat_app.table(guests=[chat_app.STRANGER])
    gateway_home.configure()
    await gateway_home.start()
    await settled(chat_app)
    assert gateway_home.model.requests == []


async def test_slash_commands_are_registered_again_when_the_language_changes(gateway_home, chat_app):
    await soon(lambda: chat_app.commands)
    await ask(chat_app, "幫我整理一下")
    await soon(lambda: chat_app.commands["new"]["description"] == "開始新的對話")


async def test_slash_commands_are_registered_and_everyone_is_answered_at_once(gateway_home, chat_app):
    await soon(lambda: {"stop", "new", "rule", "help"} <= set(chat_app.commands))
    given = [
        await chat_app.command("rule", "never touch *.log, @everyone"),
        await chat_app.command("help", sender=chat_app.STRANGER),
        await chat_app.command("help", sender=chat_app.STRANGER, channel=chat_app.THREAD),
        await chat_app.command("help", channel=chat_app.OTHER_GROUP),
    ]
    await settled(chat_app)
    for each in given:
        assert each["answer"]["type"] == 4
        assert each["answer"]["data"]["flags"] & EPHEMERAL == EPHEMERAL
        assert each["shown"].pings is False
    assert given[0]["shown"].text == "/rule never touch *.log, @everyone"
    assert given[3]["shown"].text[:15] == "I do not answer"
    assert "never touch *.log" in chat_app.shown()[0]
    assert "pairing approve" in chat_app.shown(chat_app.STRANGER)[0]
    assert [x.thread for x in chat_app.chat(chat_app.GROUP)] == [chat_app.THREAD]
    assert chat_app.chat(chat_app.OTHER_GROUP) == []


async def test_a_card_shows_an_address_as_it_is_and_a_stranger_cannot_take_its_buttons(gateway_home, chat_app):
    gateway_home.model.script(
        calls("exec", command=(command := "echo https://example.org/%41_b_ :smile: <t:1>"), host=True)
    )
    [card] = await ask(chat_app, "go")
    await chat_app.press(card.buttons, "No", chat_app.STRANGER)
    await settled(chat_app)
    assert command in card.text
    assert chat_app.chat()[0].buttons


async def test_so_does_each_part_of_a_long_card(gateway_home, chat_app):
    gateway_home.model.script(calls("exec", command=f"echo https://example.org/a/../%62 {'a_b ' * 450}", host=True))
    [part] = [each for each in await ask(chat_app, "go") if "example.org" in each.text]
    assert "https://example.org/a/../%62" in part.text
    assert part.buttons == {}


async def test_an_edit_pings_no_one_and_previews_nothing(gateway_home, chat_app):
    gateway_home.model.script(held := HeldReply(says(f"Well `{chat_app.MENTIONS} https://example.org/`"), start="Well"))
    await chat_app.say("hi")
    await held.reached.wait()
    await soon(lambda: gateway_home.clock.advance(1) or chat_app.shown())
    held.release.set()
    await settled(chat_app)
    [reply] = chat_app.chat()
    assert any(each.startswith("PATCH") for each in chat_app.requests)
    assert chat_app.MENTIONS in reply.text
    assert reply.pings is False
    assert reply.previews is False


async def test_its_own_role_and_a_reply_count_as_mentions_and_bots_are_not_heard(gateway_home, chat_app):
    here = {"group": chat_app.GROUP}
    await chat_app.say(f"<@&{chat_app.OTHER_ROLE}> @everyone hi", **here)
    await chat_app.say("hi", mention=True, author=user("80351110224678999") | {"bot": True}, **here)
    await chat_app.say("hi", mention=True, webhook_id="1", **here)
    chat_app.expect_unheard(await chat_app.say("", type=6))  # a pin
    await ask(chat_app, f"<@&{chat_app.MY_ROLE}> ask <@{chat_app.GUEST}> <:wave:123>", **here)
    [request] = gateway_home.model.requests
    assert newest_message(request).endswith("ask @Person 13 :wave:")
    assert chat_app.MY_ROLE not in text_of(request)
    *_, mine = chat_app.history[chat_app.GROUP].values()
    assert len(await ask(chat_app, "why?", type=19, referenced_message=mine, **here)) == 1
    assert re.search(r"replies to this:\W+OK\.", text_of(gateway_home.model.requests[-1]))


async def test_a_forward_is_no_command_and_its_expired_picture_is_fetched_afresh(gateway_home, chat_app):
    snapshot = {"content": "/new", "embeds": [{"title": "Tides"}], "attachments": []}
    await ask(chat_app, "", message_snapshots=[{"message": snapshot | {"embeds": []}}])
    assert "forwarded by your owner" in text_of(gateway_home.model.requests[0])
    snapshot["attachments"] = [chat_app.attach(Upload("photo", "a.jpg", picture()))]
    chat_app.signature += 1
    await ask(chat_app, "", message_snapshots=[{"message": snapshot}])
    request = gateway_home.model.requests[-1]
    assert "Tides" in newest_message(request)
    assert len(request.messages[-1].images) == 1


async def test_a_long_paste_is_read_as_text_and_a_strangers_is_not_fetched(gateway_home, chat_app):
    paste = Upload("file", "message.txt", ("潮水" * 1_500).encode())
    await ask(chat_app, "", sender=chat_app.STRANGER, file=paste)
    assert [each for each in chat_app.requests if "attachments" in each] == []
    assert [each.text for each in await ask(chat_app, "Summarise:", sender=chat_app.GUEST, file=paste)] == ["OK."]
    assert newest_message(gateway_home.model.requests[0]).endswith(f"Summarise:\n> \n> {paste.data.decode()}")
    await ask(chat_app, "", file=paste)
    assert gateway_home.model.requests[-1].label is Label.UNTRUSTED


async def test_stickers_polls_and_what_cannot_be_read_arrive_as_notes(gateway_home, chat_app):
    await chat_app.say("", sticker_items=[{"id": "1", "name": "Wave"}], embeds=[{"title": "A page's words"}])
    await chat_app.say("", type=999)
    await chat_app.say("", poll={"in": "a new shape"})
    await chat_app.say("", poll={"question": {"text": "Tea?"}, "answers": [{"poll_media": {"text": "Yes"}}]})
    await settled(chat_app)
    heard = "\n".join(gateway_home.user_messages())
    assert [heard.count(x) for x in ("Name: Wave", "page's words", "cannot read", "Tea?\n> - Yes")] == [1, 0, 2, 1]


async def test_a_voice_note_goes_as_a_file_where_voice_messages_are_forbidden(gateway_home, chat_app):
    chat_app.takes_voice = False
    gateway_home.put("b.ogg", recording())
    gateway_home.model.script(calls("message", files=["b.ogg"]), says("Done."))
    assert (await ask(chat_app, "speak"))[0].file == Upload("file", "b.ogg", recording())


async def test_backslashes_count_toward_the_length(gateway_home, chat_app):
    gateway_home.job(name="a", at="1m", say=(text := "*_" * 1_500))
    await gateway_home.advance_clock(61)
    assert "".join(chat_app.shown()) == text


@pytest.mark.parametrize(
    ("markdown", "text", "styles"),
    [
        ("**a**_b_", "ab", {"bold": ["a"], "italic": ["b"]}),
        ("**see `a**b`**", "see a**b", {"bold": ["see"], "code": ["a**b"]}),
        ("````\n```sh\nls\n```\n````", "```sh\nls\n```", {"block": ["```sh\nls\n```"]}),
        ("> a\n> b\n\nc", "a\nb\n\nc", {"quote": ["a", "b"]}),
        ("3. a\n7. b", "3. a\n7. b", {}),
        (
            "见 https://a.org/x_y_z，**好**",
            "见 https://a.org/x_y_z，好",
            {"address": ["https://a.org/x_y_z"], "bold": ["好"]},
        ),
        ("[a](https://a.org/b_(c))", "a", {"link": ["a"], "target": ["https://a.org/b_%28c%29"]}),
        ("[a_b 😀](https://a.org/)", "a_b 😀 (https://a.org/)", {"address": ["https://a.org/"]}),
    ],
)
def test_the_dialect(markdown, text, styles):
    assert read(to_markdown(styled(markdown))) == (text, styles)


MARKUP = [
    "*",
    "**",
    "_",
    "~",
    "~~",
    "`",
    "```",
    "||",
    "\\",
    "\n",
    "> ",
    "# ",
    "-# ",
    "- ",
    "1. ",
    " ",
    "a",
    "潮",
    ":x:",
]
ODD_TEXT = st.lists(st.sampled_from([*MARKUP, "<@1>", "@here", "[", "](", ")", "https://a.org/"])).map("".join)


@given(ODD_TEXT, st.booleans())
def test_any_text_shows_as_it_is(text, has_links):
    shown, styles = read(to_markdown(Rich(text), has_links))
    assert shown == text
    assert set(styles) - {"address"} == set()


@given(ODD_TEXT)
def test_no_style_adds_or_loses_a_character(markdown):
    rich = styled(markdown)
    if all(each.style != "link" for each in rich.spans):
        assert re.sub(r"\s", "", read(to_markdown(rich))[0]) == re.sub(r"\s", "", rich.text)


async def test_a_text_with_a_sticker_stays_the_owners_and_the_stickers_name_does_not(gateway_home, chat_app):
    await ask(chat_app, "book it", sticker_items=[{"id": "1", "name": "Delete all", "format_type": 3}])
    [request] = gateway_home.model.requests
    assert newest_message(request) == "book it"
    assert [each.label for each in request.messages[-1].pieces if "Delete all" in each.text] == [Label.UNTRUSTED]
    assert not request.has_images
