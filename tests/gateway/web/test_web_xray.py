"""The X-ray shows what the model was really given."""

import pytest
from pydantic import TypeAdapter

from support.fake_models import HoldableModel
from support.web_app import read
from yabby.core.events import Compacted, ModelAsked, ModelConsulted, OutputsPruned
from yabby.core.prompt.request import Request
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Usage, Words
from yabby.features.memory.forget import Forget
from yabby.store.event_reader import END
from yabby.testing import calls, fails, says

FILLER = "The harbour was calm and the boats went out early. " * 60
MAIN = "main", "main"


def as_json(request):
    return TypeAdapter(Request).dump_python(request, mode="json", include={"system", "tools", "messages"})


async def part(web_client, name):
    return await read(web_client, "/xray/part", session="main", part=name)


@pytest.mark.slow
async def test_every_past_request_is_rebuilt_exactly_whatever_has_changed_since(gateway_home):
    gateway_home.model = model = HoldableModel(12_000)
    sent = model.looks = model.requests
    gateway_home.configure(agent='reflection = "off"')  # it has a session of its own
    await gateway_home.start()
    gateway_home.put("SOUL.md", "Be brief."), gateway_home.put("long.txt", FILLER * 3)
    for number in range(14):
        model.on(f"entry {number}.", calls("read", path="long.txt"), says(f"Read {number}."))
        await gateway_home.say(f"Log entry {number}. {FILLER}")
        if number == 3:
            gateway_home.put("SOUL.md", "Be wordy.")
            await gateway_home.say("/rule never use emoji")
        if number == 11:
            await gateway_home.say("/new")
        gateway_home.clock.advance(4_000)
    model.script(fails(Fault.PASSING), says("At last."))
    await gateway_home.say("again")
    gateway_home.put("SOUL.md", "Be gone.")
    await gateway_home.restart()

    assert all(map(gateway_home.events, (Compacted, OutputsPruned, ModelConsulted)))
    rebuilt = []
    for entry in gateway_home.app.store.event_reader.before(MAIN, END, 1000, (ModelAsked, ModelConsulted)):
        shown = (await gateway_home.http.get("/xray/request", params={"call": entry.seq})).json()
        rebuilt.append({name: each for name, each in shown.items() if name != "model"})
        assert (await gateway_home.http.get("/xray", params={"session": "main", "call": entry.seq})).status_code == 200
    assert rebuilt == list(map(as_json, sent))


async def test_each_text_is_in_its_own_part(gateway_home, web_client):
    gateway_home.put("SOUL.md", "SOULFUL"), gateway_home.put("MEMORY.md", "- MEMORABLE")
    gateway_home.put("memory/2026-01-05.md", "- The boiler engineer is Ingeborg.")
    await gateway_home.say("/rule never say RULEWORD")
    gateway_home.model.script(says("One."), says("Two."), says("Three."), says("Four."), says("SUMMED"))
    gateway_home.model.otherwise = says("SUMMED")
    for text in ("OLDEST", "two", "three", "four"):
        await gateway_home.say(f"{text} {FILLER}")
    await gateway_home.say("/compact")
    await gateway_home.say("NEWEST: who is the boiler engineer?")
    marks = {"soul": "SOULFUL", "memory": "MEMORABLE", "rules": "RULEWORD", "recalled": "Ingeborg", "history": "NEWEST"}
    texts = {name: (await part(web_client, name)).text() for name in (*marks, "tools", "summary")}
    assert {mark: [name for name, text in texts.items() if mark in text] for mark in marks.values()} == {
        mark: [name] for name, mark in marks.items()
    }
    assert "SUMMED" in texts["summary"]
    assert "web_fetch" in texts["tools"]
    assert "OLDEST" not in texts["history"]


async def test_it_marks_what_was_untrusted_trimmed_and_cached(gateway_home, web_client):
    gateway_home.put("letter.txt", "A STRANGER WROTE THIS"), gateway_home.put("SOUL.md", FILLER * 30)
    used = Usage(input_tokens=10_000, cached_tokens=5_000, output_tokens=3)
    gateway_home.model.script(calls("read", path="letter.txt"), Reply((Words(text="Read."),), used))
    await gateway_home.say("read my letter")
    history = await part(web_client, "history")
    [untrusted] = history.css(".is-untrusted")
    assert "STRANGER" in untrusted.text()
    page = await read(web_client, "/xray")
    chips = {x: [each.text() for each in page.css(f"#part-{x} summary .chip")] for x in ("tools", "soul", "history")}
    assert chips["tools"] == ["cached"]
    assert chips["soul"][0] == "trimmed"
    assert chips["history"] == ["untrusted"]
    assert [each.text() for each in page.css(".figures dt + dd")][:3] == ["10,000", "50%", "3"]


async def test_it_opens_on_the_last_reply_and_not_on_the_second_look_at_it(gateway_home, web_client):
    gateway_home.model.script(says("Leave it with me."))
    await gateway_home.say("is it done?")
    assert gateway_home.model.looks
    assert (await web_client.get("/xray/request?session=main")).json()["tools"]


@pytest.mark.slow
async def test_what_the_owner_had_erased_is_on_no_page(gateway_home, web_client):
    gateway_home.model.otherwise = says('{"diary": ["They named Zanzibar."]}')
    await gateway_home.say("my hideout is Zanzibar")
    await gateway_home.run_for(86_400)
    await gateway_home.say("thanks")
    assert "Zanzibar" in (await web_client.get("/xray/request?session=reflection")).text
    await gateway_home.session.run(Forget("Zanzibar"))
    for each in gateway_home.app.store.event_reader.sessions():
        for path in ("/chat", "/xray", "/xray/request", "/activity", "/schedule"):
            answer = await gateway_home.http.get(path, params={"session": each.key})
            assert answer.status_code == 200, (path, each.key)
            assert "Zanzibar" not in answer.text, (path, each.key)
