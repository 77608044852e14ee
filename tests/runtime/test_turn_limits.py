"""A turn ends, and what it used is counted, whatever its model's server does."""

import asyncio

import pytest

from support.model_apis.base import AGAIN, ApiReply, EndlessReply, error
from support.model_apis.openai_chat import OpenAIChat, chunks
from support.model_apis.providers import VENDORS, connect
from support.polling import eventually
from support.session_requests import resume_turn
from yabby.core.errors import YabbyError
from yabby.core.events import Compacted, ModelConsulted, ModelFailed
from yabby.core.values import Fault
from yabby.features.memory.reflection_job import Reflect
from yabby.features.usage.report import UsageReport
from yabby.models import hosting
from yabby.runtime import model_attempt
from yabby.shared.daily_budget import DailyBudget
from yabby.testing import fails

KIMI, CLAUDE = "moonshot/kimi-k3", "anthropic/claude-sonnet-5-5"
SPARE = 'fallbacks = ["mock/spare"]'
WORDS = EndlessReply(ApiReply(AGAIN))
KEEP_ALIVE = EndlessReply(ApiReply(AGAIN), 0.01, b": keep-alive\n\n")


def used(home):
    return home.app.services.call(UsageReport, 1, None, False).summed(())[()].usage


def dripping(pause):
    return EndlessReply(ApiReply(AGAIN), pause, chunks({"content": "word"}, finish=None).body)


def endless_replies():
    for reference in VENDORS:
        is_gemini = reference.startswith("gemini")
        yield pytest.param(reference, ApiReply(AGAIN), id=f"{reference} words")
        arguments = {"content": AGAIN} if is_gemini else f'{{"a": "{AGAIN}'
        yield pytest.param(reference, ApiReply(calls=[("write", arguments)]), id=f"{reference} arguments")
    for reference in (KIMI, CLAUDE):
        yield pytest.param(reference, ApiReply(thought=AGAIN), id=f"{reference} reasoning")


@pytest.mark.parametrize(("reference", "say"), list(endless_replies()))
async def test_an_endless_reply_ends_at_the_limit_and_is_counted(home, serve, reference, say):
    [server] = connect(home, serve, reference, agent=f"max_tokens = 3000\n{SPARE}")
    server.script(EndlessReply(say))
    turn = await home.say("go")
    assert turn.status == "failed"
    assert "3,000 uncached tokens (max_tokens)" in turn.notices[-1]
    assert 3000 <= used(home).output_tokens < 3200
    assert used(home).cost > 0
    assert home.spare.requests == []
    assert (await home.say("hi")).reply == "OK."


async def test_an_endless_reply_ends_at_what_is_left_of_the_dollar_limit(home, serve):
    prices = "[providers.moonshot]\ninput_price = 0\noutput_price = 1000"
    [server] = connect(home, serve, KIMI, agent="max_cost = 1", more=prices)
    server.script(*[ApiReply(calls=[("read", {"path": f"{n}.txt"})]) for n in range(6)], WORDS)
    assert "(max_cost)" in (await home.say("go")).notices[-1]
    assert 1 <= used(home).cost < 1.2


async def test_a_limit_below_the_price_of_the_prompt_still_allows_an_answer(home, serve):
    prices = "[providers.moonshot]\ninput_price = 1000\noutput_price = 1"
    [server] = connect(home, serve, KIMI, agent="max_cost = 0.1", more=prices)
    server.script(answer := "A long answer. " * 200)
    assert (await home.say("go")).reply == answer.strip()


async def test_sub_agents_that_stream_at_once_share_the_limit(home, serve):
    [server] = connect(home, serve, KIMI, agent="max_tokens = 20000")
    spawn = ("call_tool", {"name": "sessions_spawn", "arguments": {"task": "Count."}})
    server.script(ApiReply(calls=[spawn] * 3), WORDS, WORDS, WORDS)
    await home.say("go")
    assert len(server.requests) == 4
    assert 12_000 < used(home).output_tokens < 21_000


async def test_an_endless_reply_of_unattended_work_ends_at_the_daily_cap(gateway_home, serve):
    [server] = connect(gateway_home, serve, KIMI, agent="daily_tokens = 3000")
    server.script(ApiReply(calls=[("wait", {"seconds": 600})]), WORDS)
    await gateway_home.start()
    await gateway_home.ask("go")
    await gateway_home.advance_clock(601)
    assert 3000 <= gateway_home.app.services[DailyBudget].spent_today("main").output_tokens < 3200


async def long_conversation(home):
    for number in range(5):
        await home.say(f"Entry {number}.")


async def test_an_endless_summary_is_ended_and_counted(home, serve):
    [server] = connect(home, serve, KIMI, agent=f"max_tokens = 6000\n{SPARE}")
    await long_conversation(home)
    server.script("Nothing.", WORDS)
    turn = await home.say("/compact")
    assert "(max_tokens)" in turn.notices[-1]
    assert home.events(Compacted) == []
    assert 4900 < used(home).output_tokens < 6500


async def test_an_endless_reflection_ends_at_the_daily_cap(home, serve):
    [server] = connect(home, serve, KIMI, agent="daily_tokens = 5000")
    await home.say("I moved to Oslo.")
    server.script(WORDS)
    with pytest.raises(YabbyError, match="the day's cap"):
        await home.session.run(Reflect(str(home.app.config.today())))
    assert 5000 <= home.events(ModelConsulted)[-1].usage.output_tokens < 5200


async def test_a_reply_that_the_owner_stops_is_counted(home, serve):
    [server] = connect(home, serve, KIMI)
    server.script(EndlessReply(ApiReply(AGAIN), 0.01))
    saying = asyncio.create_task(home.say("go"))
    await eventually(lambda: server.repeats > 20)
    await home.say("/stop")
    assert (await saying).status == "stopped"
    assert used(home).output_tokens > 0
    assert used(home).cost > 0


async def test_a_reply_that_a_shutdown_cuts_short_is_asked_for_again(home, serve):
    [server] = connect(home, serve, KIMI, agent=SPARE)
    server.script(EndlessReply(ApiReply(AGAIN), 0.01), "Here.")
    saying = asyncio.create_task(home.say("go"))
    await eventually(lambda: server.repeats)
    saying.cancel()
    await asyncio.wait([saying])
    await home.restart()
    assert (await resume_turn(home.session)).reply == "Here."


@pytest.mark.parametrize("reference", VENDORS)
async def test_a_reply_that_breaks_off_is_counted_and_a_request_that_is_turned_away_is_not(home, serve, reference):
    [server] = connect(home, serve, reference)
    server.script(error(503, "Busy"), ApiReply("four" * 100, broken=True))
    await home.say("go")
    turned_away, broken = home.events(ModelFailed)
    assert turned_away.usage.input_tokens == 0
    assert broken.usage.output_tokens == 100
    assert broken.usage.cost > 0


async def test_a_server_that_reports_no_usage_still_has_tokens_and_a_cost(home, serve):
    [server] = connect(home, serve, KIMI)
    server.script(chunks({"content": "four" * 100}, model="kimi-k3", usage=False))
    usage = (await home.say("go")).usage
    assert usage.input_tokens > 500
    assert usage.output_tokens == 100
    assert usage.cost == pytest.approx((usage.input_tokens * 3 + 100 * 15) / 1e6)


@pytest.fixture
def short_timeouts(monkeypatch):
    monkeypatch.setattr(hosting, "QUIET_SECONDS", 0.3)
    monkeypatch.setattr(hosting, "PROMPT_TOKENS_A_SECOND", 1e9)
    monkeypatch.setattr(hosting, "OWN_TOKENS_A_SECOND", 1000)


@pytest.mark.parametrize(
    ("reference", "step"),
    [
        *((each, EndlessReply(ApiReply(AGAIN), 0.01, b"\n")) for each in VENDORS),
        (KIMI, KEEP_ALIVE),
        (CLAUDE, EndlessReply(ApiReply(AGAIN), 0.01, b'event: ping\ndata: {"type": "ping"}\n\n')),
        (KIMI, EndlessReply(ApiReply(AGAIN), 0.01, b"")),
        (KIMI, EndlessReply(ApiReply(AGAIN), 0.01, chunks({"content": ""}, finish=None).body)),
        (KIMI, dripping(0.05)),
    ],
)
async def test_a_stalled_model_gives_way_to_the_fallback_and_rests(home, serve, short_timeouts, reference, step):
    [server] = connect(home, serve, reference, agent=SPARE)
    server.script(step)
    turn = await home.say("go")
    assert turn.notices[0].startswith(f"Using mock/spare in place of {reference}")
    await home.say("again", session="other")
    assert len(home.spare.requests) == 2
    assert len(home.events(ModelFailed)) == 1


async def test_a_stalled_model_with_no_fallback_is_not_waited_for_again(home, serve, short_timeouts):
    [server] = connect(home, serve, KIMI)
    server.script(KEEP_ALIVE)
    turn = await home.say("go")
    assert turn.status == "failed"
    assert "it wrote nothing" in turn.notices[-1]


async def test_a_summary_waits_for_a_stalled_model_only_once(home, serve, monkeypatch, request):
    [server] = connect(home, serve, KIMI, agent=SPARE)
    await long_conversation(home)
    request.getfixturevalue("short_timeouts")
    server.script(KEEP_ALIVE, KEEP_ALIVE)
    await home.say("/compact")
    assert len(home.events(Compacted)) == 1
    assert len([each for each in home.events(ModelConsulted) if each.fault]) == 1


async def test_a_reply_that_keeps_its_pace_goes_on_past_the_longest_silence(home, serve, monkeypatch):
    monkeypatch.setattr(hosting, "QUIET_SECONDS", 1.5)
    monkeypatch.setattr(hosting, "PROMPT_TOKENS_A_SECOND", 1e9)
    [server] = connect(home, serve, KIMI)
    server.script(slow := chunks(*[{"reasoning_content": "well"}] * 40, {"content": "Here."}))
    slow.seconds = 2.5
    assert (await home.say("go")).reply == "Here."


async def test_the_owners_own_server_has_time_to_read_the_prompt(home, serve, monkeypatch):
    monkeypatch.setattr(hosting, "QUIET_SECONDS", 0.01)
    server = serve(OpenAIChat(None))
    home.configure(model="mine/small", more=f'[providers.mine]\nbase_url = "{server.url}"')
    server.script(slow := chunks({"role": "assistant"}, {"content": "Here."}))
    slow.seconds = 0.5
    assert (await home.say("go")).reply == "Here."


async def test_no_reply_outlasts_the_longest_time(home, serve, monkeypatch):
    monkeypatch.setattr(model_attempt, "LONGEST_SECONDS", 0.3)
    [server] = connect(home, serve, KIMI, agent=SPARE)
    server.script(dripping(0.01))
    assert (await home.say("go")).notices[0].startswith("Using mock/spare")


@pytest.mark.parametrize(("agent", "requests"), [(SPARE, 1), ("", 3)])
async def test_failures_that_each_take_long_are_retried_less(home, agent, requests):
    def times_out(request):
        home.clock.advance(100)
        raise fails(Fault.PASSING, "HTTP 524")

    home.configure(agent=agent)
    home.model.otherwise = times_out
    await home.say("go")
    assert len(home.model.requests) == requests
