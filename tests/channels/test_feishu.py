"""What is particular to Feishu and Lark. The contract for every app is in test_chat_app_contract.py."""

import asyncio
import io
import json
import os
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from support.chat_accounts import account_in, ask, picture, recording, settled, state_of
from support.chat_apps.base import Upload
from support.chat_apps.feishu import SENSITIVE, FeishuSocket, FeishuWebhook, Refusal
from support.chat_apps.feishu_wire import encrypted, shown_card, signed
from support.fake_models import HeldReply, newest_message, text_of
from support.polling import soon
from yabby.channels import Credentials, Outbound, Rejected, Rich, Span
from yabby.channels.kinds import adapter
from yabby.core.errors import YabbyError
from yabby.core.values import Address
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.inbox import Inbox
from yabby.testing import calls, says


class LarkSocket(FeishuSocket):
    kind = "lark"


@pytest.fixture
def chat_app_class():
    return FeishuSocket


by_webhook = pytest.mark.parametrize("chat_app_class", [FeishuWebhook])
both_ways = pytest.mark.parametrize("chat_app_class", [FeishuSocket, FeishuWebhook])


async def hear(chat_app, kind, content, **how):
    """Deliver it, and return what the model was last asked."""
    chat_app.waiting.append(chat_app.message(kind, content, **how))
    await settled(chat_app)
    return (chat_app.gateway_home.model.requests or [None])[-1]


def latest(request):
    return request.messages[-1].text


@pytest.mark.parametrize("chat_app_class", [LarkSocket])
async def test_lark_is_feishu_at_another_host(chat_app):
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK."]
    for kind, host in (("feishu", "open.feishu.cn"), ("lark", "open.larksuite.com")):
        with pytest.raises(Rejected, match=f"app_id and a secret.*https://{host}/app"):
            adapter(kind)(Credentials(app_id="cli_a"))


async def test_the_socket_is_pinged_and_an_event_in_several_frames_is_joined(gateway_home, chat_app):
    await ask(chat_app, text := "".join(f"第{n}句。" for n in range(600)))
    assert newest_message(gateway_home.model.requests[0]).endswith(text)
    assert chat_app.pings == 1


async def test_an_account_with_a_socket_takes_no_webhook(gateway_home, chat_app):
    body = json.dumps(chat_app.message("text", {"text": "hi"})).encode()
    assert (await chat_app.post(body, signed(body, ""))).status_code == 404
    assert (await chat_app.post(json.dumps({"type": "url_verification", "challenge": "c"}))).status_code == 404


async def test_a_refused_socket_names_the_cause_and_spends_no_calls(chat_app):
    chat_app.is_full = True
    await chat_app.go_down()
    await chat_app.come_back()
    await soon(lambda: chat_app.calls.count("endpoint") > 5)
    assert "too many connections" in state_of(chat_app)["fault"]
    assert chat_app.calls.count("info") == 1
    chat_app.is_full = False
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK."]


@both_ways
async def test_what_cannot_be_stored_is_not_acknowledged(chat_app, monkeypatch):
    def full(*_):
        raise YabbyError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "add", full)
        await chat_app.say("hi")
        await soon(lambda: chat_app.failed_deliveries > 1)
    await settled(chat_app)
    assert chat_app.shown().count("OK.") == 1


@by_webhook
async def test_the_challenge_is_answered_only_if_it_is_encrypted_with_the_key(chat_app):
    test = {"type": "url_verification", "challenge": 'a"b', "token": "verification"}
    assert (await chat_app.post(encrypted(test, chat_app.key))).json() == {"challenge": 'a"b'}
    assert (await chat_app.post(encrypted(test, "other"))).status_code == 401
    assert (await chat_app.post(json.dumps(test))).status_code == 401


@by_webhook
async def test_the_webhook_refuses_all_else_in_the_same_words(gateway_home, chat_app):
    event = chat_app.message("text", {"text": "hi"})
    body, plain = encrypted(event, chat_app.key), json.dumps(event).encode()
    odd = (b"", b"[]", b"\xff", b"[" * 5_000, b'{"encrypt": 1}', b'{"encrypt": "AAAA"}', encrypted([], chat_app.key))
    posts = [
        (body, {}),
        (body + b" ", signed(body, chat_app.key)),
        (body, signed(body, chat_app.key) | {"X-Lark-Request-Nonce": "another"}),
        (body, signed(body, chat_app.key) | {"X-Lark-Signature": "é".encode()}),
        (plain, signed(plain, chat_app.key)),
        *((each, {}) for each in odd),
    ]
    answers = [await chat_app.post(*each) for each in posts]
    [(status, _)] = {(each.status_code, each.text) for each in answers}
    await settled(chat_app)
    assert status == 401
    assert gateway_home.model.requests == []
    assert "endpoint" not in chat_app.calls


@by_webhook
async def test_an_event_older_than_any_redelivery_is_refused(gateway_home, chat_app):
    async def status(hours, per_second=1_000, sent=None, hide_the_time=False):
        event, then = chat_app.message("text", {"text": "hi"}), int(time.time() - hours * 3_600)
        event["header"]["create_time"] = per_second and str(then * per_second)
        headers = signed(body := encrypted(event, chat_app.key), chat_app.key, then if sent is None else sent)
        if hide_the_time:
            headers["X-Lark-Request-Nonce"] = headers.pop("X-Lark-Request-Timestamp") + headers["X-Lark-Request-Nonce"]
        answer = await chat_app.post(body, headers)
        await settled(chat_app)
        return answer.status_code

    old = [await status(49, None), *[await status(49, each, hide_the_time=True) for each in (1_000, 1_000_000)]]
    assert old == [401] * 3
    assert gateway_home.model.requests == []
    fair = [await status(47), await status(0, None, sent=""), await status(0, 1_000_000, sent="2026-01-02 03:04:05")]
    assert fair == [200] * 3
    assert chat_app.shown() == ["OK."] * 3


@pytest.mark.parametrize(
    ("variables", "methods"),
    [
        ({"socks_proxy": "http://{}", "all_proxy": "socks5://{}", "http_proxy": "http://{}"}, {b"POST", b"CONNECT"}),
        ({"all_proxy": "{}"}, {b"POST", b"CONNECT"}),
        ({"http_proxy": "http://{}", "no_proxy": "127.0.0.1"}, set()),
    ],
)
async def test_an_http_proxy_is_used_for_calls_and_the_socket(gateway_home, monkeypatch, variables, methods):
    seen = set()

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()

    async def proxy(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        seen.add(head.split()[0])
        from_app, to_app = await asyncio.open_connection(*chat_app.url.removeprefix("http://").split(":"))
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            to_app.write(head)
        await asyncio.gather(copy(reader, to_app), copy(from_app, writer))

    class Host:
        connected = (is_connected := asyncio.Event()).set

    async with (
        await asyncio.start_server(proxy, "127.0.0.1", 0) as server,
        account_in(gateway_home, FeishuSocket) as chat_app,
    ):
        for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setattr("yabby.net.http_clients.is_local", lambda host: False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(f"127.0.0.1:{server.sockets[0].getsockname()[1]}"))
        bot = adapter("feishu")(Credentials(**chat_app.credentials()))
        async with asyncio.TaskGroup() as tasks:
            listening = tasks.create_task(bot.listen(Host()))
            await soon(Host.is_connected.is_set)
            listening.cancel()
        await bot.close()
    assert seen - {b"GET"} == methods


@both_ways
async def test_a_secret_that_is_reset_shows_in_the_status_with_the_next_call(chat_app):
    await chat_app.revoke()
    await chat_app.say("hi")
    await soon(lambda: state_of(chat_app)["state"] == "failing")
    assert "App Secret" in state_of(chat_app)["fault"]


async def test_a_stale_token_is_replaced_at_once(chat_app, caplog):
    await ask(chat_app, "one")
    chat_app.tokens.clear()
    await ask(chat_app, "two")
    assert chat_app.shown() == ["OK."] * 2
    assert chat_app.calls[-3:] == ["send", "token", "send"]
    assert "not delivered" not in caplog.text


@pytest.mark.parametrize(
    ("code", "status", "headers", "seconds"), [(230020, 400, {}, 1), (99991400, 400, {"x-ogw-ratelimit-reset": "7"}, 7)]
)
async def test_the_rate_limits_that_the_sdk_misfiles_are_waited_out(
    gateway_home, chat_app, code, status, headers, seconds
):
    chat_app.faults["send"] = [Refusal(code, "frequency limit", status, headers)]
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK."]
    assert gateway_home.clock.slept[-1] == seconds


async def test_a_spent_quota_is_told_and_loses_nothing(chat_app):
    chat_app.faults["send"] = [Refusal(99991403, "This month's API call quota has been exceeded", 429)]
    await chat_app.say("hi")
    await soon(lambda: chat_app.calls.count("send"))
    await ask(chat_app, "hello?")
    assert chat_app.shown().count("OK.") == 2
    assert "month's API calls" in "".join(chat_app.shown())


async def test_a_lasting_refusal_tells_the_owner_what_to_change(chat_app):
    chat_app.faults["send"] = [Refusal(230013, "Bot has NO availability to this user.")]
    assert await ask(chat_app, "hi", sender=chat_app.GUEST) == []
    assert "app's availability" in chat_app.shown()[0]


async def test_a_refused_card_goes_as_plain_text(gateway_home, chat_app):
    for reply in ("**See** https://example.org", "See https://example.org"):
        gateway_home.model.script(says(reply))
        chat_app.faults["send"] = [Refusal(230099, "Failed to create card content")]
        assert [each.text for each in await ask(chat_app, "hi")] == ["See https://example.org"]
    gateway_home.model.script(says("[See](https://example.org)"))
    chat_app.faults["send"] = [Refusal(230099, "Failed to create card content") for _ in range(2)]
    assert [(each.text, each.styles) for each in await ask(chat_app, "hi")] == [("See (https://example.org)", {})]


WITHHELD = (
    "\n\nYour organisation's filter refused the addresses or numbers at […]. The whole text is in yabby's web app."
)


async def test_what_the_organisations_filter_refuses_is_withheld_and_said_to_be(gateway_home, chat_app):
    reply = (
        "请发到**ann@example.org**或[这里](mailto:bo@example.org)，2026-10-04 09:30 打 +86 138-0013-8000，共 1200 元"
    )
    gateway_home.model.script(says(reply), says(reply))
    assert "ann@example.org" in (await ask(chat_app, "hi"))[0].text
    chat_app.filters = SENSITIVE
    [shown] = await ask(chat_app, "hi")
    assert shown.text == f"请发到[…]或这里 (mailto:[…])，2026-10-04 09:30 打 […]，共 1200 元{WITHHELD}"


async def test_a_stream_and_a_full_card_are_withheld_from_too(gateway_home, chat_app):
    chat_app.filters = SENSITIVE
    gateway_home.model.script(held := HeldReply(says("Call 13800138000 now."), start="Call"), says('""a@b.c' * 3_000))
    await chat_app.say("who?")
    await held.reached.wait()
    await soon(lambda: gateway_home.clock.advance(1) or chat_app.shown() == ["Call …"])
    held.release.set()
    await settled(chat_app)
    assert chat_app.shown() == [f"Call […] now.{WITHHELD}"]
    assert chat_app.calls[-1] == "patch"
    parts = await ask(chat_app, "all of them")
    assert len(parts) == 3
    for part in parts:
        assert part.text.endswith(WITHHELD)


@pytest.mark.parametrize(("reply", "sends"), [("Project Heron", 2), ("Project Heron, ann@example.org", 3)])
async def test_what_the_filter_still_refuses_is_told(gateway_home, chat_app, reply, sends):
    chat_app.filters = {"KEYWORD": "Heron"}
    gateway_home.model.script(says(reply))
    [notice] = await ask(chat_app, "hi")
    assert "not delivered" in notice.text
    assert "organisation's filter" in notice.text
    assert chat_app.calls.count("send") == sends


@pytest.mark.parametrize("more", ["", "; echo " + "字" * 9_500], ids=["short", "long"])
async def test_an_approval_card_that_the_filter_refuses_is_not_shown_altered(gateway_home, chat_app, more):
    chat_app.filters = SENSITIVE
    gateway_home.model.script(calls("exec", command=f"git config user.email ann@example.org{more}", host=True))
    [notice] = await ask(chat_app, "set it")
    assert "organisation's filter" in notice.text
    assert "Answer it in the web app" in notice.text
    assert notice.buttons == {}
    assert "[…]" not in notice.text
    assert len(gateway_home.app.services[OpenApprovals].all()) == 1


async def test_every_part_of_a_long_approval_card_is_plain(gateway_home, chat_app):
    gateway_home.model.script(
        calls("exec", command="curl https://example.org/a/../%62; echo " + "字" * 9_500, host=True)
    )
    first, *_, last = parts = await ask(chat_app, "go")
    assert "https://example.org/a/../%62" in first.text
    assert first.buttons == {}
    assert last.buttons
    assert [each.styles for each in parts] == [{}] * len(parts)


async def test_the_limit_is_on_the_bytes_of_the_request(gateway_home, chat_app):
    for text in ('"' * 9_000, "😀" * 9_000, "<" * 9_000):
        gateway_home.model.script(says(f"**a**{text}"))
        parts = await ask(chat_app, "hi")
        assert "".join(each.text for each in parts) == f"a{text}"
        assert len(parts) > 1


async def test_markdown_in_chinese_prose_lists_and_addresses(gateway_home, chat_app):
    reply = "先**注意：**再，*看*这里\n\n1. 一\n   - 二\n2. :OK: &lt;b&gt;\n\n见https://example.org/a_b_?c=1&d=2。好![图](https://a.org/(1))"
    gateway_home.model.script(says(reply))
    [shown] = await ask(chat_app, "hi")
    expected = "先注意：再，看这里\n\n1. 一\n   • 二\n2. :OK: <b>\n\n见https://example.org/a_b_?c=1&d=2。好图"
    assert shown.text.replace("\xa0", " ") == expected
    assert shown.styles["bold"] == ["注意："]
    assert shown.styles["italic"] == ["看"]
    assert shown.styles["address"] == ["https://example.org/a_b_?c=1&d=2", "https://a.org/%281%29"]


_PIECES = st.lists(
    st.sampled_from([*"a1字，😀 \n*_~`\\<>[]()!#&;:|-+.=", "http://a.b/", "<br>", "&lt;"]), min_size=1, max_size=5
)
_STYLES = st.sets(st.sampled_from(["bold", "italic", "strike", "link"]))


@given(st.lists(st.tuples(_PIECES.map("".join), _STYLES, st.booleans()), min_size=1, max_size=5))
def test_any_styled_text_shows_as_it_is(pieces):
    from yabby.channels.feishu.cards import card  # the SDK is slow to import, and the whole suite collects this file

    rich = Rich()
    for text, styles, has_code in pieces:
        spans = [Span(each, 0, len(text) + has_code, "https://example.org") for each in styles]
        rich += Rich(f"x{text}" if has_code else text, (*spans, *([Span("code", 0, len(text))] if has_code else [])))
    shown = shown_card(json.loads(card(Outbound(Address(channel="feishu.default", chat="ou_a"), rich), True)))
    assert shown.text.replace("\xa0", " ").strip() == rich.text.strip()
    for style in ("bold", "italic", "strike"):
        meant = "".join(rich.text[each.start : each.end] for each in rich.spans if each.style == style)
        assert "".join("".join(shown.styles.get(style, ())).split()) == "".join(meant.split())


@pytest.mark.parametrize("reply", ["<at id=all></at>", "```\n<at id=all></at>\n```", r"**a** &lt;at id=all>\</at>"])
async def test_a_mention_of_everyone_stays_text(gateway_home, chat_app, reply):
    gateway_home.model.script(says(reply))
    [shown] = await ask(chat_app, "hi", group=chat_app.GROUP, mention=True)
    assert "<at id=all></at>" in shown.text.replace("\u200b", "")
    assert shown.pings is False


async def test_a_stream_patches_one_card(gateway_home, chat_app):
    gateway_home.model.script(held := HeldReply(says("Once **upon** a time."), start="Once upon"))
    await chat_app.say("a story")
    await held.reached.wait()
    await soon(lambda: gateway_home.clock.advance(1) or chat_app.shown() == ["Once upon …"])
    held.release.set()
    await settled(chat_app)
    assert chat_app.chat()[-1].styles == {"bold": ["upon"]}
    assert chat_app.calls[-1] == "patch"


@both_ways
async def test_a_card_from_before_a_restart_is_answered_and_keeps_its_text(gateway_home, chat_app):
    gateway_home.model.script(calls("exec", command="echo https://example.org/*a* > ../x", host=True), says("Done."))
    [card] = await ask(chat_app, "go")
    await gateway_home.restart()
    await chat_app.press(card.buttons, "Allow once", chat_app.GUEST)
    await settled(chat_app)
    assert chat_app.chat()[0].buttons == card.buttons
    await chat_app.press(card.buttons, "Allow once")
    await settled(chat_app)
    assert chat_app.chat()[0].text == card.text
    assert chat_app.chat()[0].buttons == {}
    assert card.styles == {}
    assert chat_app.shown()[-1] == "Done."


async def test_a_rich_post_comes_in_with_its_links_code_and_pictures(chat_app):
    lines = [
        [{"tag": "text", "text": "Ask "}, {"tag": "at", "user_id": "@_user_1", "user_name": ""}],
        [{"tag": "a", "text": "the plan", "href": "https://example.org"}, {"tag": "emotion", "emoji_type": "OK"}],
        [{"tag": "code_block", "language": "PYTHON", "text": "x = 1\n"}],
        [{"tag": "img", "image_key": chat_app.resource(picture(), "img")}],
    ]
    request = await hear(
        chat_app, "post", {"title": "Plan", "content": lines}, mentions=[chat_app.mention(1, chat_app.GUEST, "李雷")]
    )
    assert newest_message(request).endswith(
        "Plan\nAsk @李雷\nthe plan (https://example.org)[OK]\n```python\nx = 1\n```"
    )
    assert len(request.messages[-1].images) == 1


@pytest.mark.parametrize("language", [None, "zh_cn"])
async def test_files_with_a_caption_come_in_and_folders_are_named(gateway_home, chat_app, language):
    files = [
        {"file_key": chat_app.resource(x.encode(), "file"), "file_name": f"{x}.txt", "is_folder": False} for x in "ab"
    ]
    folder = {"file_key": "file_folder", "file_name": "Trip", "is_folder": True}
    post = {"title": "", "content": [[{"tag": "text", "text": "compare"}]]}
    said = latest(await hear(chat_app, "post", {"files": [*files, folder]} | ({language: post} if language else post)))
    assert "compare\n(a folder, which yabby cannot open: Trip)" in said
    assert sorted(each.read_bytes() for each in (gateway_home.workspace / "inbox").iterdir()) == [b"a", b"b"]
    assert "a.txt" in latest(await hear(chat_app, "post", {"files": files[:1]}))
    assert "cannot open: Trip" in latest(await hear(chat_app, "folder", folder))


@pytest.mark.parametrize(("size", "is_stated"), [(100_000_001, True), (200_000_000, True), (60_000_000, False)])
async def test_a_file_over_the_limit_is_refused_before_it_is_all_read(chat_app, monkeypatch, size, is_stated):
    chat_app.states_sizes = is_stated
    if not is_stated:
        monkeypatch.setattr("yabby.channels.feishu.api.MAX_DOWNLOAD_BYTES", 1_000_000)
    await ask(chat_app, "", file=Upload("file", "big.zip", bytes(size)))
    assert f"larger than {100 if is_stated else 1} MB" in chat_app.shown()[0]
    assert chat_app.calls.count("download") == 1
    assert chat_app.bytes_served < size / 2


async def test_a_card_is_looked_up_since_its_event_has_only_a_stub(chat_app):
    card = {"schema": "2.0", "body": {"elements": [{"tag": "markdown", "content": "Invoice 42 is due"}]}}
    said = latest(await hear(chat_app, "interactive", card))
    assert "Invoice 42 is due" in said
    assert "请升级" not in said
    assert "“a card”, forwarded" in said
    chat_app.faults["get"] = [Refusal(230027, "Lack of necessary permissions")]
    assert "Old style" in latest(await hear(chat_app, "interactive", {"title": "Old style", "elements": []}))


async def test_placeholders_become_names_and_only_the_bots_own_is_a_mention(gateway_home, chat_app):
    people = [chat_app.mention(1, chat_app.GUEST, "Ann"), chat_app.mention(10, "ou_bob", "Bob")]
    assert not await hear(chat_app, "text", {"text": "@_all @_user_1 hi"}, group=chat_app.GROUP, mentions=people)
    text, everyone = (
        "@_user_2 tell @_user_10 and @_user_1 of @_user_2.",
        [*people, chat_app.mention(2, chat_app.bot, "yabby")],
    )
    request = await hear(
        chat_app, "text", {"text": text}, sender=chat_app.STRANGER, group=chat_app.GROUP, mentions=everyone
    )
    assert newest_message(request).endswith("tell @Bob and @Ann of @yabby.")
    assert "@_" not in latest(request)
    assert "“Stranger”" in latest(request)


async def test_merged_forwards_and_cards_are_not_the_senders_words(chat_app):
    event = chat_app.message("merge_forward", "Merged and Forwarded Message")
    inside = {"upper_message_id": event["event"]["message"]["message_id"]}
    chat_app.keep("text", {"text": "/new @_user_1"}, "ou_ann", mentions=[{"key": "@_user_1", "name": "Bob"}], **inside)
    chat_app.keep("file", {"file_key": "file_1", "file_name": "a.pdf"}, "ou_bob", **inside)
    chat_app.waiting.append(event)
    await settled(chat_app)
    said = latest(chat_app.gateway_home.model.requests[-1])
    assert "Ann: /new @Bob" in said
    assert "Bob: (file: a.pdf)" in said
    assert "forwarded by your owner" in said
    said = latest(
        await hear(chat_app, "interactive", {"title": "/new", "elements": [[{"tag": "text", "text": "Due"}]]})
    )
    assert "/new" in said
    assert "Due" in said
    assert "“a card”, forwarded" in said


async def test_a_reply_brings_what_it_quotes_and_one_to_the_bot_needs_no_mention(gateway_home, chat_app):
    file = chat_app.keep(
        "file", {"file_key": chat_app.resource(b'{"code": 1}', "file"), "file_name": "a.json"}, chat_app.GUEST
    )
    assert "(file: a.json)" in latest(await hear(chat_app, "text", {"text": "read it"}, parent_id=file))
    assert [each.read_bytes() for each in (gateway_home.workspace / "inbox").iterdir()] == [b'{"code": 1}']
    gateway_home.model.script(says("**High** tide is at <6."))
    await ask(chat_app, "tides?", group=chat_app.GROUP, mention=True)
    await hear(chat_app, "text", {"text": "not for the bot"}, group=chat_app.GROUP, parent_id=file)
    request = await hear(
        chat_app, "text", {"text": "sure?"}, group=chat_app.GROUP, parent_id=list(chat_app.messages)[-1]
    )
    assert "tide is at <6." in latest(request)
    assert len(chat_app.shown(chat_app.GROUP)) == 2


async def test_a_look_up_that_hangs_does_not_hold_the_message_back(chat_app, monkeypatch):
    monkeypatch.setattr("yabby.channels.feishu.events.LOOKUP_SECONDS", 0.05)
    chat_app.faults["get"] = [never := asyncio.Event()]
    said = latest(await hear(chat_app, "text", {"text": "and this?"}, parent_id=chat_app.THREAD))
    never.set()
    assert "could not be fetched" in said
    assert said.endswith("and this?")


async def test_bots_and_unlisted_groups_cost_no_calls_and_odd_events_stop_nothing(gateway_home, chat_app):
    before = list(chat_app.calls)
    chat_app.waiting += [chat_app.event("im.chat.updated_v1", {}), chat_app.event("im.message.receive_v1", {}), {}]
    await hear(chat_app, "text", {"text": "hi"}, sender_type="bot", parent_id=chat_app.THREAD)
    await hear(chat_app, "text", {"text": "hi"}, group=chat_app.OTHER_GROUP, parent_id=chat_app.THREAD)
    assert chat_app.calls == before
    assert gateway_home.model.requests == []
    for kind, content in (("hologram", {"topic": "Lunch"}), ("post", "not JSON")):
        assert newest_message(await hear(chat_app, kind, content)).endswith("yabby cannot read.)")


async def test_a_thread_quotes_its_first_message_once_and_outlives_it(gateway_home, chat_app):
    for text in ("one", "two"):
        await ask(chat_app, text, group=chat_app.GROUP, thread=chat_app.THREAD, mention=True)
    assert text_of(gateway_home.model.requests[-1]).count("A topic.") == 1
    chat_app.history[chat_app.THREAD]["deleted"] = True
    await ask(chat_app, "three", group=chat_app.GROUP, thread=chat_app.THREAD, mention=True)
    assert [each.thread for each in chat_app.chat(chat_app.GROUP)] == [chat_app.THREAD, chat_app.THREAD, ""]


async def test_a_thread_in_a_direct_chat_is_answered_there(chat_app):
    root = (await chat_app.say("a topic"))["event"]["message"]["message_id"]
    await settled(chat_app)
    assert [each.thread for each in await ask(chat_app, "more", thread=root)] == [root]


async def test_a_thread_in_a_direct_chat_is_found_after_a_restart_and_only_for_its_person(gateway_home, chat_app):
    await ask(chat_app, "a topic")
    await ask(chat_app, "another", sender=chat_app.GUEST)
    mine, theirs = chat_app.messages
    gateway_home.job(name="a", at="1m", say="In mine.", to=f"{chat_app.OWNER}:{mine}")
    gateway_home.job(name="b", at="1m", say="Not in theirs.", to=f"{chat_app.OWNER}:{theirs}")
    await gateway_home.restart()
    await gateway_home.advance_clock(61)
    assert {each.text: each.thread for each in chat_app.chat()[1:]} == {"In mine.": mine, "Not in theirs.": ""}
    assert chat_app.shown(chat_app.GUEST) == ["OK."]


async def test_a_job_reaches_a_thread_only_in_the_chat_that_it_names(gateway_home, chat_app):
    gateway_home.job(name="a", at="1m", say="For the club.", to=f"{chat_app.GROUP}:{chat_app.THREAD}")
    gateway_home.job(name="b", at="1m", say="For the owner.", to=f"{chat_app.OWNER}:{chat_app.THREAD}")
    await gateway_home.advance_clock(61)
    assert [(each.text, each.thread) for each in chat_app.chat(chat_app.GROUP)] == [("For the club.", chat_app.THREAD)]
    assert chat_app.shown() == ["For the owner."]


async def test_what_cannot_be_a_photo_or_a_voice_note_goes_as_a_file(gateway_home, chat_app):
    Image.new("1", (1, 13_000)).save(tall := io.BytesIO(), "png")
    files = {"tall.png": tall.getvalue(), "a.ogg": recording("-c:a", "flac", "-f", "ogg"), "b.mp4": b"film"}
    for name, data in files.items():
        gateway_home.put(name, data)
    chat_app.faults["file"] = [Refusal(1, "busy", 503)]
    gateway_home.model.script(calls("message", files=list(files)), says("Done."))
    expected = [Upload(kind, *each) for kind, each in zip(("file", "file", "video"), files.items(), strict=True)]
    assert [each.file for each in await ask(chat_app, "send them")] == [*expected, None]


@both_ways
async def test_it_prints_nothing_and_leaves_no_task(gateway_home, chat_app_class, capfd):
    before = asyncio.all_tasks()
    async with account_in(gateway_home, chat_app_class) as chat_app:
        await gateway_home.start()
        await ask(chat_app, "hi")
    await soon(lambda: asyncio.all_tasks() <= before)
    assert capfd.readouterr() == ("", "")


async def test_shared_cards_events_and_tasks_are_described(chat_app):
    task = {"title": "Pack", "content": [[{"tag": "text", "text": "the tent"}]]}
    for kind, content, expected in [
        ("share_user", {"user_id": "ou_1"}, "(a contact)\n> Feishu id: ou_1"),
        ("share_chat", {"chat_id": "oc_1"}, "(a group)\n> Feishu id: oc_1"),
        ("calendar", {"summary": "Yoga", "start_time": "1803891600000"}, "Yoga\n> Start: Mon 2027-03-01 09:00 UTC"),
        ("todo", {"summary": task, "due_time": "9" * 30}, "Task: Pack\n> the tent"),
        ("video_chat", {"topic": "Stand-up"}, "Title: Stand-up"),
    ]:
        assert newest_message(await hear(chat_app, kind, content)).endswith(expected)
