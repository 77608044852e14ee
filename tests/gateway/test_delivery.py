"""Replies are delivered in order through outages and restarts, or the failure is reported."""

from support.fake_models import HeldReply
from support.polling import soon
from yabby.channels import OutcomeUnknown, Rejected, RetryLater
from yabby.features.status.report import HomeStatus
from yabby.shared.host_process import HostProcess
from yabby.testing import says


async def test_replies_outlast_an_outage_and_keep_their_order(gateway_home):
    gateway_home.channel.max_chars = 60
    gateway_home.channel.faults = [
        None,
        RetryLater("slow down", 7),
        *[RetryLater("down")] * 30,
        OutcomeUnknown("no answer"),
    ]
    gateway_home.model.script(says("\n\n".join(f"Part {n} of a long reply." for n in range(3))))
    await gateway_home.start()
    assert await gateway_home.ask("talk") == [
        "Part 0 of a long reply.",
        "↻ This may be a repeat.\nPart 1 of a long reply.",
        "Part 2 of a long reply.",
    ]
    assert 7 in gateway_home.clock.slept


async def test_a_reply_that_cannot_be_delivered_is_reported(gateway_home):
    await gateway_home.start()
    gateway_home.channel.faults = [Rejected("The bot was blocked.")]
    assert await gateway_home.ask("hi", "guest") == []
    assert gateway_home.channel.shown() == [
        "⚙️ A reply was not delivered to fake.default:guest. The bot was blocked.",
        "⚙️ > OK.",
    ]
    assert [each["cause"] for each in gateway_home.app.services[HomeStatus].report()["undelivered"]] == [
        "The bot was blocked."
    ]

    gateway_home.channel.faults = [OutcomeUnknown("No answer.")] * 12
    assert await gateway_home.ask("hi") == ["⚙️ A reply was not delivered to fake.default:owner. No answer."]


async def test_a_draft_that_a_restart_left_is_removed_or_the_reply_is_marked(gateway_home):
    for is_known, shown in (
        (True, ["Once upon a time"]),
        (False, ["Once upon …", "↻ This may be a repeat.\nOnce upon a time"]),
    ):
        gateway_home.channel.messages.clear()
        gateway_home.model.script(held := HeldReply(says("Never."), start="Once upon"), says("Once upon a time"))
        await gateway_home.restart()
        gateway_home.channel.say("a story")
        await held.reached.wait()
        await soon(lambda: gateway_home.clock.advance(1) or gateway_home.channel.shown())
        [(chat, sent)] = gateway_home.app.store.outbox.drafts().items()
        gateway_home.gateway.sender.tasks._running.copy().pop().cancel()  # as kill -9 would, with no time to tidy up
        gateway_home.app.services[HostProcess].is_closing = True
        gateway_home.app.store.outbox.save_draft(chat, sent if is_known else None)
        await gateway_home.restart()
        await gateway_home.wait_until_idle()
        assert gateway_home.channel.shown() == shown
