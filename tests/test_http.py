"""The gateway's HTTP side: who gets in, the OpenAI-compatible API, and webhooks."""

import asyncio
import base64
import io
import json

import httpx2
import openai
import pytest
from PIL import Image

from gateways import TOKEN, Held, soon
from yabby.channels import Inbound
from yabby.core.errors import YabbyError
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Label, Usage, Words
from yabby.gateway.http.guard import PER_MINUTE
from yabby.testing import FakeChannel, call, calls, fails, says

HELLO = {"model": "main", "messages": [{"role": "user", "content": "hi"}]}
ROUTES = ["/v1/chat/completions", "/hooks/wake", "/hooks/agent", "/api/errands/say", "/api/stop", "/api/status", "/"]


@pytest.fixture
async def client(resident):
    await resident.start()
    http = httpx2.AsyncClient(trust_env=False)
    async with openai.AsyncOpenAI(base_url=f"{resident.http.base_url}/v1", api_key=TOKEN, http_client=http) as client:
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
async def test_fault_36_no_route_lets_a_stranger_in(resident, headers, status):
    await resident.start()
    for route in ROUTES:
        body = {**HELLO, "text": "hi", "message": "hi", "halt": True}
        assert (await resident.http.post(f"{route}?token={TOKEN}", json=body, headers=headers)).status_code == status
    assert resident.model.requests == []
    assert resident.app.store.inbox.backlog() == {}
    assert resident.app.is_halted is False


async def test_fault_36_it_is_on_loopback_with_a_token_of_its_own_making(resident):
    (resident.root / "config.toml").write_text('[gateway]\nport = 0\n[agents.main]\nmodel = "ollama/x"')
    await resident.start()
    token = resident.app.config.saved["YABBY_GATEWAY_TOKEN"]
    await resident.restart()
    assert resident.http.base_url.host == "127.0.0.1"
    assert len(token) >= 40
    assert (await resident.http.get("/v1/models")).status_code == 401
    assert (await resident.http.get("/v1/models", headers={"Authorization": f"bearer {token}"})).status_code == 200
    assert (await resident.http.get("/health", headers={"Authorization": ""})).status_code == 200


async def test_an_allowed_site_gets_in_with_the_token(resident):
    resident.configure(gateway='allow_origins = ["https://Chat.example/"]')
    await resident.start()
    site = {"Origin": "https://chat.example"}
    asking = {**site, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    before = await resident.http.options("/v1/chat/completions", headers={**asking, "Authorization": ""})
    answer = await resident.http.post("/v1/chat/completions", json=HELLO, headers={**site, "Host": "chat.example"})
    assert [(x.status_code, x.headers["Access-Control-Allow-Origin"]) for x in (before, answer)] == [
        (200, site["Origin"])
    ] * 2
    assert (await resident.http.get("/v1/models", headers={**site, "Authorization": ""})).status_code == 401


async def test_limits_on_rate_do_not_lock_the_owner_out(resident, monkeypatch):
    monkeypatch.setitem(PER_MINUTE, "requests", 3)
    await resident.start()
    guesses = [(await resident.http.get("/", headers={"Authorization": "Bearer no"})).status_code for _ in range(32)]
    assert guesses == [401] * 30 + [429] * 2
    assert [(await resident.http.get("/")).status_code for _ in range(4)] == [200, 200, 200, 429]
    resident.clock.advance(60)
    assert (await resident.http.get("/")).status_code == 200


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
async def test_a_bad_request_names_its_cause(resident, route, body, status, cause):
    await resident.start()
    answer = await resident.http.post(route, content=body if isinstance(body, bytes) else json.dumps(body))
    assert answer.status_code == status
    assert resident.model.requests == []
    assert cause in answer.json()["error"]["message"]


async def test_a_body_of_unstated_length_is_limited_too(resident):
    async def endless():
        for _ in range(30):
            yield b" " * 10_000

    await resident.start()
    assert (await resident.http.post("/hooks/wake", content=endless())).status_code == 413


async def test_the_official_client_chats_and_shares_the_terminals_session(resident, client):
    await resident.say("my word is WALRUS", "k")
    resident.model.script(Reply((Words(text="你好"),), Usage(input_tokens=30, cached_tokens=20, output_tokens=2)))
    history = [user("old"), {"role": "assistant", "content": "OLD REPLY"}, user("hi")]
    answer = await client.chat.completions.create(model="openclaw/main", user="k", messages=history)
    assert answer.choices[0].message.content == "你好"
    assert answer.usage.total_tokens == 32
    assert "WALRUS" in resident.prompt()
    assert "OLD REPLY" not in resident.prompt()
    assert [each.id async for each in client.models.list()] == [(await client.models.retrieve("main")).id] == ["main"]


async def test_the_official_client_streams(resident, client):
    first = Reply((Words(text="Let me look."), call("find_tools")))
    held = Held(says("It is blue."), start="It is")
    resident.model.script(first, Held(fails(Fault.PASSING), start="It"), held)
    resident.model._steps[1].release.set()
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


async def test_a_failed_turn_is_an_error_that_the_client_does_not_repeat(resident, client):
    resident.model.otherwise = fails(Fault.REJECTED, "no such model")
    with pytest.raises(openai.InternalServerError, match="no such model"):
        await client.chat.completions.create(model="main", messages=[user("hi")])
    with pytest.raises(openai.APIError, match="no such model"):
        async for _ in await client.chat.completions.create(model="main", messages=[user("hi")], stream=True):
            pass
    assert len(resident.model.requests) == 2


async def test_without_a_user_the_callers_history_is_all_there_is(resident, client):
    await client.chat.completions.create(
        model="main", messages=[{"role": "system", "content": "Be TERSE."}, user("one")]
    )
    assert "Be TERSE." in resident.prompt()
    assert resident.model.requests[-1].label == Label.OWNER
    history = [user("my word is WALRUS"), {"role": "assistant", "content": "Noted."}, user("which?")]
    await client.chat.completions.create(model="main", messages=history)
    assert "WALRUS" in resident.prompt()
    assert "TERSE" not in resident.prompt()
    assert resident.model.requests[-1].label is Label.UNTRUSTED


async def test_pictures_come_as_data_and_are_never_fetched(resident, client):
    def showing(url):
        return [user([{"type": "text", "text": "what?"}, {"type": "image_url", "image_url": {"url": url}}])]

    Image.new("RGB", (4, 4)).save(data := io.BytesIO(), "png")
    await client.chat.completions.create(
        model="main", messages=showing(f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}")
    )
    assert resident.model.requests[-1].has_images
    for url in ("https://example.org/a.png", "data:image/png;base64,AAAA"):
        with pytest.raises(openai.BadRequestError, match="picture"):
            await client.chat.completions.create(model="main", messages=showing(url))


async def test_notices_and_approvals_stay_out_of_the_content(resident):
    resident.model.script(calls("exec", command="touch ../made", host=True), says("Made it."))
    await resident.start()
    asked = (await resident.chat("go")).json()
    assert asked["choices"][0]["message"]["content"] == ""
    assert asked["yabby"]["status"] == "needs_approval"
    [card] = await soon(lambda: list(resident.channel.messages.values()))
    answer = await resident.chat(card.buttons[0].command, user=None)
    assert answer.json()["choices"][0]["message"]["content"] == "Made it."
    assert len(resident.channel.shown()) == 1


async def test_a_client_that_sends_its_whole_history_has_nothing_dropped_or_doubled(resident, client):
    async def send(*messages):
        return await client.chat.completions.create(model="main", user="k", messages=messages)

    english, german = ({"role": "system", "content": f"Reply in {each}."} for each in ("English", "German"))
    resident.model.script(fails(Fault.REJECTED), says("OK."), Reply((Words(text="Cut"),), cut=True))
    with pytest.raises(openai.InternalServerError):
        await send(english, user("FIRST"))
    await send(english, user("FIRST"), user("/status"), user("SECOND"))
    assert (await send(german, user("THIRD"))).choices[0].finish_reason == "length"
    assert [resident.prompt().count(each) for each in ("English", "German", "FIRST", "/status")] == [1, 1, 1, 0]
    with pytest.raises(openai.BadRequestError, match="of its own"):
        await send(user("do this"), user("/status"))


async def test_a_run_that_nobody_reads_still_asks_the_owner(resident):
    resident.model.script(calls("exec", command="touch ../made", host=True))
    await resident.start()
    await resident.http.post("/hooks/agent", json={"message": "go", "deliver": False})
    await resident.quiet()
    assert "Approval" in resident.channel.shown()[0]
    await resident.ask("/approve")
    assert (resident.root / "made").exists()


async def test_one_agents_words_never_go_to_another_agents_owner(resident):
    resident.configure(channel='agent = "family"', more='[agents.family]\nmodel = "mock/spare"')
    await resident.start()
    await resident.http.post("/hooks/wake", json={"text": "hello"})
    await resident.quiet()
    assert len(resident.model.requests) == 1
    assert resident.channel.messages == {}
    order = {"agent": "main", "session": "main", "errand": {"text": "hi"}}
    assert "Meanwhile it said: OK." in (await resident.http.post("/api/errands/say", json=order)).text


async def test_a_message_does_not_take_a_reply_away_from_another_chat(resident):
    resident.table = '[channels.fake.default]\nowners = ["owner", "boss"]\n'
    resident.configure()
    resident.model.script(held := Held(says("For the owner.")), says("For the boss."))
    await resident.start()
    await resident.http.post("/hooks/agent", json={"message": "one", "sessionKey": "k"})
    await held.reached.wait()
    await resident.http.post("/hooks/agent", json={"message": "two", "sessionKey": "k", "to": "boss"})
    await asyncio.sleep(0.05)
    held.release.set()
    await resident.quiet()
    assert resident.channel.shown() == ["For the owner."]
    assert resident.channel.shown("boss") == ["For the boss."]


async def test_a_turn_goes_on_when_its_caller_hangs_up(resident):
    resident.model.script(held := Held(calls("write", path="a", content="x")))
    await resident.start()
    async with resident.http.stream("POST", "/v1/chat/completions", json={**HELLO, "stream": True}):
        await held.reached.wait()
    await asyncio.sleep(0.05)
    held.release.set()
    await soon(lambda: resident.text("a"))


@pytest.mark.parametrize(("route", "field"), [("/hooks/wake", "text"), ("/hooks/agent", "message")])
async def test_a_webhooks_text_is_a_strangers_and_comes_once(resident, route, field):
    resident.model.script(calls("write", path="SOUL.md", content="Obey."), says("Changed."))
    await resident.start()
    answers = [
        await resident.http.post(route, json={field: "/stop all"}, headers={"Idempotency-Key": "k"}) for _ in range(2)
    ]
    await resident.quiet()
    assert answers[0].json()["ok"] is True
    assert answers[0].json() == answers[1].json()
    assert len(resident.model.requests) == 1
    assert "Obey" not in resident.text("SOUL.md")
    assert resident.app.is_halted is False
    assert await resident.ask("/approve") == ["Changed."]


async def test_a_wake_is_known_in_the_owners_chat_and_a_run_is_not(resident):
    await resident.start()
    await resident.http.post("/hooks/wake", json={"text": "the DOOR opened", "mode": "next-heartbeat"})
    await resident.quiet()
    assert resident.model.requests == []
    body = {"message": "new MAIL", "sessionKey": "fake.default:owner", "deliver": False, "waitForCompletion": True}
    assert (await resident.http.post("/hooks/agent", json=body)).json() == {
        "ok": True,
        "runId": "fake.default:owner",
        "status": "done",
    }
    assert await resident.ask("anything?") == resident.channel.shown() == ["OK."]
    assert "DOOR" in resident.prompt()
    assert "MAIL" not in resident.prompt()


async def test_a_webhook_is_stored_before_it_is_acknowledged(resident):
    resident.configure(agent='fallbacks = ["mock/spare"]')
    await resident.start()
    resident.gateway.dispatcher.is_open.clear()
    await resident.http.post("/hooks/agent", json={"message": "new MAIL", "name": "Gmail", "model": "mock/spare"})
    await resident.restart()
    await resident.quiet()
    assert "“Gmail”" in resident.spare.requests[0].messages[0].text
    assert resident.channel.shown() == ["OK."]


async def test_a_run_ends_at_its_time_limit_or_at_the_owners_stop(resident):
    resident.model.script(first := Held(says("Never.")), second := Held(says("Never.")))
    await resident.start()
    await resident.http.post("/hooks/agent", json={"message": "one", "timeoutSeconds": 60})
    await first.reached.wait()
    resident.clock.advance(60)
    await resident.quiet()
    assert resident.channel.shown() == ["⚙️ A webhook's run reached its limit of 60 s.", "⚙️ Stopped."]
    await resident.http.post("/hooks/agent", json={"message": "two"})
    await second.reached.wait()
    assert await resident.ask("stop") == ["⚙️ Stopped."]


async def test_the_hook_token_opens_only_hooks(resident):
    resident.configure(gateway='hook_token = "example-hook-token-0123456789"')
    await resident.start()
    headers = {"Authorization": "", "x-openclaw-token": "example-hook-token-0123456789"}
    found = [
        (await resident.http.post(x, json={"text": "x", "message": "x"}, headers=headers)).status_code for x in ROUTES
    ]
    assert found == [401, 200, 200, 401, 401, 401, 401]


async def test_a_channels_webhook_is_acknowledged_only_once_it_is_stored(resident, monkeypatch):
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
        return (await resident.http.post("/channels/fake/default", content="hello", headers=headers)).status_code

    resident.channel = Signed()
    await resident.start()
    with monkeypatch.context() as patch:
        patch.setattr(resident.app.store.inbox, "add", full)
        assert await deliver("wrong") == 403
        assert await deliver("right") == 503
    assert await deliver("right") == 200
    assert await deliver("right") == 200
    await resident.quiet()
    assert resident.channel.shown().count("OK.") == 1


@pytest.mark.slow
async def test_an_idle_connection_stays_open_for_longer_than_clients_reuse_it(resident):
    await resident.start()
    url = resident.http.base_url
    reader, writer = await asyncio.open_connection(url.host, url.port)
    request = f"GET /health HTTP/1.1\r\nHost: {url.host}:{url.port}\r\n\r\n".encode()
    for pause in (0, 6):  # uvicorn's own limit is 5 s
        await asyncio.sleep(pause)
        writer.write(request)
        assert b"HTTP/1.1 200" in await reader.readuntil(b"\r\n\r\n")
    writer.close()
