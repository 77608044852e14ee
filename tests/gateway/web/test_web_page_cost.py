"""A page costs no more for a long past. `benchmarks/web.py` times it; here the work is counted."""

from yabby.store import event_reader, journal


async def test_a_chat_of_5000_events_reads_and_sends_as_much_as_one_of_50(gateway_home, web_client, monkeypatch):
    await gateway_home.say("hello", "pattern"), await gateway_home.say("hello again", "pattern")
    turn = gateway_home.app.session("pattern").journal.events[-4:]
    assert [each.kind for each in turn] == ["message_received", "model_asked", "model_replied", "turn_ended"]
    for key, turns in (("shorter", 13), ("longest", 1250)):
        gateway_home.app.store.journal("main", key).append(gateway_home.clock.now(), *turn * turns)
    await gateway_home.restart()
    decoded, decode = [], event_reader.decode
    for module in (event_reader, journal):
        monkeypatch.setattr(module, "decode", lambda *row: decoded.append(row) or decode(*row))

    async def work(key):
        decoded.clear()
        page = await gateway_home.http.get("/chat", params={"session": key})
        return len(decoded), len(page.text), page.text.count('class="bubble')

    short, long = await work("shorter"), await work("longest")
    assert short[2] == 13
    assert long[2] == 13
    assert long[0] <= short[0] + 5, (short, long)
    assert long[1] < short[1] * 1.05, (short, long)
