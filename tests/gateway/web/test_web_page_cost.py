"""A page costs no more for a long past. `benchmarks/web.py` times it; here the work is counted."""

import pytest

from support.web_app import read
from yabby.core.values import Fault
from yabby.store import event_reader, journal
from yabby.testing import fails


@pytest.mark.parametrize("has_failed", [False, True])
async def test_a_chat_of_5000_events_costs_as_much_as_one_of_50(gateway_home, web_client, monkeypatch, has_failed):
    await gateway_home.say("hello", "pattern"), await gateway_home.say("hello again", "pattern")
    turn = gateway_home.app.session("pattern").journal.events[-4:]
    assert [each.kind for each in turn] == ["message_received", "model_asked", "model_replied", "turn_ended"]
    gateway_home.model.script(fails(Fault.ACCOUNT, "no credit"))
    pattern = gateway_home.app.session("pattern").journal
    length = len(pattern.events)
    await gateway_home.say("once more", "pattern")
    ending = pattern.events[length:] if has_failed else []
    for key, turns in (("shorter", 13), ("longest", 1250)):
        gateway_home.app.store.journal("main", key).append(gateway_home.clock.now(), *turn * turns, *ending)
    await gateway_home.restart()
    decoded, decode = [], event_reader.decode
    for module in (event_reader, journal):
        monkeypatch.setattr(module, "decode", lambda *row: decoded.append(row) or decode(*row))

    async def work(key):
        decoded.clear()
        page = await gateway_home.http.get("/chat", params={"session": key})
        assert ("/chat/retry" in page.text) == has_failed
        return len(decoded), len(page.text), page.text.count('class="bubble')

    short, long = await work("shorter"), await work("longest")
    assert short[2] == 13
    assert long[2] == 13
    assert long[0] <= short[0] + 5, (short, long)
    assert long[1] < short[1] * 1.05, (short, long)


async def test_a_browser_may_keep_the_scripts_but_no_page_and_not_the_service_worker(web_client):
    script = (await read(web_client, "/chat")).css_first("script[type=module]").attributes["src"]
    answers = [(await web_client.get(x)).raise_for_status() for x in (script, "/static/service-worker.js", "/chat")]
    assert [x.headers["cache-control"] for x in answers] == ["max-age=31536000, immutable", "no-cache", "no-store"]
