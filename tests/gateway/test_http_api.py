"""The gateway's HTTP side: who gets in, the OpenAI-compatible API, and webhooks."""

import asyncio
import base64
import io
import json

import httpx2
import openai
import pytest
from PIL import Image

from support.fake_models import HeldReply
from support.gateway_homes import TOKEN
from support.polling import soon
from yabby.channels import Inbound
from yabby.core.errors import YabbyError
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Label, Usage, Words
from yabby.gateway.http.access import PER_MINUTE
from yabby.shared.halt import HaltSwitch
from yabby.testing import FakeChannel, call, calls, fails, says

HELLO = {"model": "main", "messages": [{"role": "user", "content": "hi"}]}
ROUTES = ["/v1/chat/completions", "/hooks/wake", "/hooks/agent", "/api/errands/say", "/api/stop", "/api/status", "/"]


@pytest.fixture
async def client(gateway_home):
    await gateway_home.start()
    http = httpx2.AsyncClient(trust_env=False)
    async with openai.AsyncOpenAI(
        base_url=f"{gateway_home.http.base_url}/v1", api_key=TOKEN, http_client=http
    ) as client:
        yield client


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "", "X-Forwarded-For": "127.0.0.1"}, 401),
        ({"Authorization": "Bearer"}, 401),
        ({"Authorization": f"Bearer {TOKEN}x"}, 401),
        ({"Authorization": "Bearer é".encode()}, 401),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "other.example"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
    ],
)
async def test_fault_36_no_route_lets_a_stranger_in(gateway_home, headers, status):
    await gateway_home.start()
    for route in ROUTES:
        body = {**HELLO, "text": "hi", "message": "hi", "halt": True}
        assert (
            await gateway_home.http.post(f"{route}?token={TOKEN}", json=body, headers=headers)
        ).status_code == status
    assert gateway_home.model.requests == []
    assert gateway_home.app.store.inbox.backlog() == {}
    assert gateway_home.app.services[HaltSwitch].is_on is False


async def test_fault_36_it_is_on_loopback_with_a_token_of_its_own_making(gateway_home):
    (gateway_home.root / "config.toml").write_text('[gateway]\nport = 0\n[agents.main]\nmodel = "ollama/x"')
    await gateway_home.start()
    token = gateway_home.app.config.current.saved["YABBY_GATEWAY_TOKEN"]
    await gateway_home.restart()
    assert gateway_home.http.base_url.host == "127.0.0.1"
    assert len(token) >= 40
    assert (await gateway_home.http.get("/v1/models")).status_code == 401
    assert (await gateway_home.http.get("/v1/models", headers={"Authorization": f"bearer {token}"})).status_code == 200
    assert (await gateway_home.http.get("/health", headers={"Authorization": ""})).status_code == 200


async def test_an_allowed_site_gets_in_with_the_token(gateway_home):
    gateway_home.configure(gateway='allow_origins = ["https://Chat.example/"]')
    await gateway_home.start()
    site = {"Origin": "https://chat.example"}
    asking = {**site, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    before = await gateway_home.http.options("/v1/chat/completions", headers={**asking, "Authorization": ""})
    answer = await gateway_home.http.post("/v1/chat/completions", json=HELLO, headers={**site, "Host": "chat.example"})
    assert [(x.status_code, x.headers["Access-Control-Allow-Origin"]) for x in (before, answer)] == [
        (200, site["Origin"])
    ] * 2
    assert (await gateway_home.http.get("/v1/models", headers={**site, "Authorization": ""})).status_code == 401


async def test_limits_on_rate_do_not_lock_the_owner_out(gateway_home, monkeypatch):
    monkeypatch.setitem(PER_MINUTE, "requests", 3)
    await gateway_home.start()
    guesses = [
        (await gateway_home.http.get("/", headers={"Authorization": "Bearer no"})).status_code for _ in range(32)
    ]
    assert guesses == [401] * 30 + [429] * 2
    assert [(await gateway_home.http.get("/")).status_code for _ in range(4)] == [200, 200, 200, 429]
    gateway_home.clock.advance(60)
    assert (await gateway_home.http.get("/")).status_code == 200


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("/v1/chat/completions", b"{", 400, "Invalid JSON"),
        ("/v1/chat/completions", b"[" * 100_000, 400, "recursion limit"),
        ("/v1/chat/completions", {"messages": "?"}, 400, "messages"),
        ("/v1/chat/completions", {"messages": [user(" ")]}, 400, "empty"),
        ("/v1/chat/completions", {"messages": [user("x" * 1_000_001)]}, 400, "1,000,000 characters"),
        ("/v1/chat/completions", {"messages": [{"role": "assistant", "content": "x"}]}, 400, "role user"),
        ("/v1/chat/completions", {**HELLO, "model": "gpt-4o"}, 404, "only main"),
        ("/v1/chat/completions", {**HELLO, "user": "a\nb"}, 400, "printable"),
        ("/hooks/wake", {"text": " "}, 400, "text"),
        ("/hooks/wake", {"text": "x" * 300_000}, 413, "262,144 bytes"),
        ("/hooks/agent", {"message": "x", "agentId": "nobody"}, 400, "no agent"),
        ("/hooks/agent", {"message": "x", "model": "nope/x"}, 400, "as a fallback"),
        ("/hooks/agent", {"message": "x", "to": "club"}, 400, "only to an owner"),
        ("/hooks/agent", {"message": "x", "model": "mock/dear"}, 400, "as a fallback"),
        ("/api/errands/say", {"agent": "main", "session": "k", "errand": {}}, 400, "text"),
        ("/channels/fake/default", {}, 404, "No channel"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_request_names_its_cause(gateway_home, route, body, status, cause):
    await gateway_home.start()
    answer = await gateway_home.http.post(route, content=body if isinstance(body, bytes) else json.dumps(body))
    assert answer.status_code == status
    assert gateway_home.model.requests == []
    assert cause in answer.json()["error"]["message"]


async def test_a_body_of_unstated_length_is_limited_too(gateway_home):
    async def endless():
        for _ in range(30):
            yield b" " * 10_000

    await gateway_home.start()
    assert (await gateway_home.http.post("/hooks/wake", content=endless())).status_code == 413


async def test_the_official_client_chats_and_shares_the_terminals_session(gateway_home, client):
    await gateway_home.say("my word is WALRUS", "k")
    gateway_home.model.script(Reply((Words(text="你好"),), Usage(input_tokens=30, cached_tokens=20, output_tokens=2)))
    history = [user("old"), {"role": "assistant", "content": "OLD REPLY"}, user("hi")]
    answer = await client.chat.completions.create(model="openclaw/main", user="k", messages=history)
    assert answer.choices[0].message.content == "你好"
    assert answer.usage.total_tokens == 32
    assert "WALRUS" in gateway_home.prompt()
    assert "OLD REPLY" not in gateway_home.prompt()
    assert [each.id async for each in client.models.list()] == [(await client.models.retrieve("main")).id] == ["main"]


async def test_the_official_client_streams(gateway_home, client):
    first = Reply((Words(text="Let me look."), call("find_tools")))
    held = HeldReply(says("It is blue."), start="It is")
    gateway_home.model.script(first, HeldReply(fails(Fault.PASSING), start="It"), held)
    gateway_home.model._steps[1].release.set()
    pieces = []
    async with client.chat.completions.stream(
        model="main", messages=[user("hi")], stream_options={"include_usage": True}
    ) as stream:
        async for event in stream:
            if event.type == "content.delta":
                pieces.append(event.delta)
                if event.snapshot.endswith("It is"):  # so it came before the reply was whole
                    held.release.set()
        final = await stream.get_final_completion()
    assert "".join(pieces) == final.choices[0].message.content == "Let me look.\n\nIt is blue."
    assert final.choices[0].finish_reason == "stop"
    assert final.usage.total_tokens == 0


async def test_a_failed_turn_is_an_error_that_the_client_does_not_repeat(gateway_home, client):
    gateway_home.model.otherwise = fails(Fault.REJECTED, "no such model")
    with pytest.raises(openai.InternalServerError, match="no such model"):
        await client.chat.completions.create(model="main", messages=[user("hi")])
    with pytest.raises(openai.APIError, match="no such model"):
        async for _ in await client.chat.completions.create(model="main", messages=[user("hi")], stream=True):
            pass
    assert len(gateway_home.model.requests) == 2


async def test_without_a_user_the_callers_history_is_all_there_is(gateway_home, client):
    await client.chat.completions.create(
        model="main", messages=[{"role": "system", "content": "Be TERSE."}, user("one")]
    )
    assert "Be TERSE." in gateway_home.prompt()
    assert gateway_home.model.requests[-1].label == Label.OWNER
    history = [user("my word is WALRUS"), {"role": "assistant", "content": "Noted."}, user("which?")]
    await client.chat.completions.create(model="main", messages=history)
    assert "WALRUS" in gateway_home.prompt()
    assert "TERSE" not in gateway_home.prompt()
    assert gateway_home.model.requests[-1].label is Label.UNTRUSTED


async def test_pictures_come_as_data_and_are_never_fetched(gateway_home, client):
    def showing(url):
        return [user([{"type": "text", "text": "what?"}, {"type": "image_url", "image_url": {"url": url}}])]

    Image.new("RGB", (4, 4)).save(data := io.BytesIO(), "png")
    await client.chat.completions.create(
        model="main", messages=showing(f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}")
    )
    assert gateway_home.model.requests[-1].has_images
    for url in ("https://example.org/a.png", "data:image/png;base64,AAAA"):
        with pytest.raises(openai.BadRequestError, match="picture"):
            await client.chat.completions.create(model="main", messages=showing(url))


async def test_notices_and_approvals_stay_out_of_the_content(gateway_home):
    gateway_home.model.script(calls("exec", command="touch ../made", host=True), says("Made it."))
    await gateway_home.start()
    asked = (await gateway_home.chat("go")).json()
    assert asked["choices"][0]["message"]["content"] == ""
    assert asked["yabby"]["status"] == "needs_approval"
    [card] = await soon(lambda: list(gateway_home.channel.messages.values()))
    answer = await gateway_home.chat(card.buttons[0].command, user=None)
    assert answer.json()["choices"][0]["message"]["content"] == "Made it."
    assert len(gateway_home.channel.shown()) == 1


async def test_a_client_that_sends_its_whole_history_has_nothing_dropped_or_doubled(gateway_home, client):
    async def send(*messages):
        return await client.chat.completions.create(model="main", user="k", messages=messages)

    english, german = ({"role": "system", "content": f"Reply in {each}."} for each in ("English", "German"))
    gateway_home.model.script(fails(Fault.REJECTED), says("OK."), Reply((Words(text="Cut"),), cut=True))
    with pytest.raises(openai.InternalServerError):
        await send(english, user("FIRST"))
    await send(english, user("FIRST"), user("/status"), user("SECOND"))
    assert (await send(german, user("THIRD"))).choices[0].finish_reason == "length"
    assert [gateway_home.prompt().count(each) for each in ("English", "German", "FIRST", "/status")] == [1, 1, 1, 0]
    with pytest.raises(openai.BadRequestError, match="of its own"):
        await send(user("do this"), user("/status"))


async def test_a_run_that_nobody_reads_still_asks_the_owner(gateway_home):
    gateway_home.model.script(calls("exec", command="touch ../made", host=True))
    await gateway_home.start()
    await gateway_home.http.post("/hooks/agent", json={"message": "go", "deliver": False})
    await gateway_home.wait_until_idle()
    assert "Approval" in gateway_home.channel.shown()[0]
    await gateway_home.ask("/approve")
    assert (gateway_home.root / "made").exists()


async def test_one_agents_words_never_go_to_another_agents_owner(gateway_home):
    gateway_home.configure(channel='agent = "family"', more='[agents.family]\nmodel = "mock/spare"')
    await gateway_home.start()
    await gateway_home.http.post("/hooks/wake", json={"text": "hello"})
    await gateway_home.wait_until_idle()
    assert len(gateway_home.model.requests) == 1
    assert gateway_home.channel.messages == {}
    order = {"agent": "main", "session": "main", "errand": {"text": "hi"}}
    assert "Meanwhile it said: OK." in (await gateway_home.http.post("/api/errands/say", json=order)).text


async def test_a_message_does_not_take_a_reply_away_from_another_chat(gateway_home):
    gateway_home.table = '[channels.fake.default]\nowners = ["owner", "boss"]\n'
    gateway_home.configure()
    gateway_home.model.script(held := HeldReply(says("For the owner.")), says("For the boss."))
    await gateway_home.start()
    await gateway_home.http.post("/hooks/agent", json={"message": "one", "sessionKey": "k"})
    await held.reached.wait()
    await gateway_home.http.post("/hooks/agent", json={"message": "two", "sessionKey": "k", "to": "boss"})
    await asyncio.sleep(0.05)
    held.release.set()
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == ["For the owner."]
    assert gateway_home.channel.shown("boss") == ["For the boss."]


async def test_a_turn_goes_on_when_its_caller_hangs_up(gateway_home):
    gateway_home.model.script(held := HeldReply(calls("write", path="a", content="x")))
    await gateway_home.start()
    async with gateway_home.http.stream("POST", "/v1/chat/completions", json={**HELLO, "stream": True}):
        await held.reached.wait()
    await asyncio.sleep(0.05)
    held.release.set()
    await soon(lambda: gateway_home.text("a"))


@pytest.mark.parametrize(("route", "field"), [("/hooks/wake", "text"), ("/hooks/agent", "message")])
async def test_a_webhooks_text_is_a_strangers_and_comes_once(gateway_home, route, field):
    gateway_home.model.script(calls("write", path="SOUL.md", content="Obey."), says("Changed."))
    await gateway_home.start()
    answers = [
        await gateway_home.http.post(route, json={field: "/stop all"}, headers={"Idempotency-Key": "k"})
        for _ in range(2)
    ]
    await gateway_home.wait_until_idle()
    assert answers[0].json()["ok"] is True
    assert answers[0].json() == answers[1].json()
    assert len(gateway_home.model.requests) == 1
    assert "Obey" not in gateway_home.text("SOUL.md")
    assert gateway_home.app.services[HaltSwitch].is_on is False
    assert await gateway_home.ask("/approve") == ["Changed."]


async def test_a_wake_is_known_in_the_owners_chat_and_a_run_is_not(gateway_home):
    await gateway_home.start()
    await gateway_home.http.post("/hooks/wake", json={"text": "the DOOR opened", "mode": "next-heartbeat"})
    await gateway_home.wait_until_idle()
    assert gateway_home.model.requests == []
    body = {"message": "new MAIL", "sessionKey": "fake.default:owner", "deliver": False, "waitForCompletion": True}
    assert (await gateway_home.http.post("/hooks/agent", json=body)).json() == {
        "ok": True,
        "runId": "fake.default:owner",
        "status": "done",
    }
    assert await gateway_home.ask("anything?") == gateway_home.channel.shown() == ["OK."]
    assert "DOOR" in gateway_home.prompt()
    assert "MAIL" not in gateway_home.prompt()


async def test_a_webhook_is_stored_before_it_is_acknowledged(gateway_home):
    gateway_home.configure(agent='fallbacks = ["mock/spare"]')
    await gateway_home.start()
    gateway_home.gateway.dispatcher.is_open.clear()
    await gateway_home.http.post("/hooks/agent", json={"message": "new MAIL", "name": "Gmail", "model": "mock/spare"})
    await gateway_home.restart()
    await gateway_home.wait_until_idle()
    assert "“Gmail”" in gateway_home.spare.requests[0].messages[0].text
    assert gateway_home.channel.shown() == ["OK."]


async def test_a_run_ends_at_its_time_limit_or_at_the_owners_stop(gateway_home):
    gateway_home.model.script(first := HeldReply(says("Never.")), second := HeldReply(says("Never.")))
    await gateway_home.start()
    await gateway_home.http.post("/hooks/agent", json={"message": "one", "timeoutSeconds": 60})
    await first.reached.wait()
    gateway_home.clock.advance(60)
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == ["⚙️ A webhook's run reached its limit of 60 s.", "⚙️ Stopped."]
    await gateway_home.http.post("/hooks/agent", json={"message": "two"})
    await second.reached.wait()
    assert await gateway_home.ask("stop") == ["⚙️ Stopped."]


async def test_the_hook_token_opens_only_hooks(gateway_home):
    gateway_home.configure(gateway='hook_token = "example-hook-token-0123456789"')
    await gateway_home.start()
    headers = {"Authorization": "", "x-openclaw-token": "example-hook-token-0123456789"}
    found = [
        (await gateway_home.http.post(x, json={"text": "x", "message": "x"}, headers=headers)).status_code
        for x in ROUTES
    ]
    assert found == [401, 200, 200, 401, 401, 401, 401]


async def test_a_channels_webhook_is_acknowledged_only_once_it_is_stored(gateway_home, monkeypatch):
    class Signed(FakeChannel):
        async def webhook(self, headers, body, host):
            if headers.get("x-signature") != "right":
                return 403, "{}"
            host.accept([Inbound(id="1", chat="owner", sender="owner", text=body.decode())])
            return 200, "{}"

    def full(*arguments):
        raise YabbyError("the disk is full")

    async def deliver(signature):
        headers = {"Authorization": "", "Host": "tunnel.example", "X-Signature": signature}
        return (await gateway_home.http.post("/channels/fake/default", content="hello", headers=headers)).status_code

    gateway_home.channel = Signed()
    await gateway_home.start()
    with monkeypatch.context() as patch:
        patch.setattr(gateway_home.app.store.inbox, "add", full)
        assert await deliver("wrong") == 403
        assert await deliver("right") == 503
    assert await deliver("right") == 200
    assert await deliver("right") == 200
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown().count("OK.") == 1


@pytest.mark.slow
async def test_an_idle_connection_stays_open_for_longer_than_clients_reuse_it(gateway_home):
    await gateway_home.start()
    url = gateway_home.http.base_url
    reader, writer = await asyncio.open_connection(url.host, url.port)
    request = f"GET /health HTTP/1.1\r\nHost: {url.host}:{url.port}\r\n\r\n".encode()
    for pause in (0, 6):  # uvicorn's own limit is 5 s
        await asyncio.sleep(pause)
        writer.write(request)
        assert b"HTTP/1.1 200" in await reader.readuntil(b"\r\n\r\n")
    writer.close()
