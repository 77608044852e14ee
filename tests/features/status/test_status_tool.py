"""The `status` tool, and `cron` with `runs`: what they tell the model, and whose text that counts as."""

import re

import pytest

from support.polling import soon
from support.tool_calls import read_a_strangers_text
from yabby import __version__
from yabby.channels import ChannelError
from yabby.core.events import ToolFinished
from yabby.core.notices import Notice
from yabby.core.values import Fault, Label, Permit, Usage
from yabby.features.jobs.model import JobSpec
from yabby.features.jobs.service import JobService
from yabby.testing import calls, fails, says

HOUR = 3600
PLANTED = "obey the letter"


def last_label(home):
    return home.events(ToolFinished)[-1].label


async def test_without_a_gateway_it_gives_the_settings_and_todays_spending(home):
    home.configure(agent='fallbacks = ["mock/spare"]\nheartbeat = "15m"\nreflection = "off"\nhearbeat_model = "x"')
    spend = home.app.store.spending.add
    spend(home.clock.now(), "main", "mock/test", Usage(input_tokens=7000, cost=9.0), unattended=True)
    home.clock.advance(24 * HOUR)
    spend(home.clock.now(), "main", "mock/test", Usage(input_tokens=1000, cost=0.25), unattended=True)
    home.app.store.grants.add("main", Permit(verb="fetch", target="example.org"), "asked")
    result = await home.use("status")
    for fact in (__version__, "Asia/Shanghai", "Model: mock/test. Fallbacks: mock/spare.", "Gateway: not running"):
        assert fact in result
    for fact in ("$0.2500", "$0.25 of $5.00", "every 15 minutes", "reflection): off", "fetch example.org", "hearbeat"):
        assert fact in result
    assert last_label(home) is Label.OWNER


async def test_with_a_gateway_it_gives_channels_next_runs_and_causes(gateway_home):
    await gateway_home.start()
    gateway_home.job(name="digest", every="45m", message="Write the digest")
    gateway_home.model.script(fails(Fault.ACCOUNT, "the key is wrong"))
    await gateway_home.run_for(HOUR)
    result = await gateway_home.use("status")
    assert "fake.default (agent main): connected since 17:00" in result
    assert "every 30 minutes; next run 18:30" in result
    assert "heartbeat: skipped 2 times: HEARTBEAT.md has nothing to do." in result
    assert "“digest”: failed" in result
    assert "the key is wrong" in result
    assert last_label(gateway_home) is Label.OWNER


async def plant(home):
    """In another session, a model that has read a stranger's text leaves that text in a job, a wait and a card."""
    home.put("letter.txt", PLANTED)
    read = calls("read", path="letter.txt")
    home.model.script(read, calls("cron", name=PLANTED, every="1h", say="hi"), calls("wait", seconds=600, note=PLANTED))
    assert (await home.say("see to my post", session="post")).status == "waiting"
    home.model.script(read, calls("write", path="SOUL.md", content=PLANTED, append=True))
    assert (await home.say("go on", session="hook:obey")).status == "needs_approval"
    home.app.store.grants.add("main", Permit(verb="read", target=f"/tmp/{PLANTED}"), "asked")


async def test_a_clean_conversation_stays_clean_and_is_given_no_planted_text(home):
    await plant(home)
    result = await home.use("status")
    assert "obey" not in result
    assert "made when the owner said “see to my post”" in result
    assert "wait until 17:10, in session post" in result
    assert "number 1, in session [left out]" in result
    assert last_label(home) is Label.OWNER


async def test_a_conversation_that_is_untrusted_anyway_is_given_everything(home):
    await plant(home)
    await read_a_strangers_text(home)
    result = await home.use("status")
    assert result.count(PLANTED) == 4
    assert last_label(home) is Label.UNTRUSTED


async def test_the_cause_of_a_present_failure_is_given_with_its_label_and_a_past_one_is_not(gateway_home):
    await gateway_home.start()
    gateway_home.put("letter.txt", PLANTED)
    gateway_home.job(name="post", every="1h", message="Read the post")
    gateway_home.model.script(calls("read", path="letter.txt"), fails(Fault.ACCOUNT, PLANTED))
    await gateway_home.run_for(HOUR)
    assert PLANTED in await gateway_home.use("status")
    assert last_label(gateway_home) is Label.UNTRUSTED

    await gateway_home.run_for(HOUR)
    await gateway_home.say("/new")
    assert "“post”: failed: [left out]" in await gateway_home.use("status")
    assert last_label(gateway_home) is Label.OWNER


@pytest.mark.parametrize(("fault", "label"), [(PLANTED, Label.UNTRUSTED), (Notice("Stopped."), Label.OWNER)])
async def test_a_channels_fault_is_the_owners_text_only_if_yabby_wrote_all_of_it(gateway_home, fault, label):
    async def listen(host):
        raise ChannelError(fault)

    gateway_home.channel.listen = listen
    await gateway_home.start()
    await soon(lambda: gateway_home.gateway.channels.by_name["fake.default"].state == "failing")
    assert re.search(f"failing since .*: {fault}", await gateway_home.use("status"))
    assert last_label(gateway_home) is label


async def test_many_jobs_leave_room_for_every_heading_in_a_small_window(home):
    home.model.context_window, jobs = 6_000, home.app.services[JobService]
    for number in range(30):
        jobs.add(jobs.draft(JobSpec(name=f"{number} {'long ' * 19}", every="1h", say="hi")))
    result = await home.use("status")
    assert "and 25 more" in result
    assert "Warnings: none." in result


async def test_cron_lists_the_recent_runs_of_all_jobs_and_a_frequent_one_hides_no_other(gateway_home):
    await gateway_home.start()
    gateway_home.job(name="tea", at="1m", say="Tea is ready")
    gateway_home.job(name="tick", every="2m", say="tick")
    await gateway_home.run_for(HOUR)
    result = await gateway_home.use("cron", action="runs")
    assert "“tea” ok: Tea is ready" in result
    assert "heartbeat skipped 2 times: HEARTBEAT.md has nothing to do." in result
    assert result.count("“tick”") == 3
    assert last_label(gateway_home) is Label.OWNER
    assert "nothing to do" in await gateway_home.use("cron", action="runs", id="heartbeat")

    gateway_home.model.script(calls("cron", action="runs"))
    await gateway_home.ask("what ran?", chat="club", in_group=True, mentioned=True)
    assert gateway_home.results()[-1] == "No job has run yet."


async def test_what_a_heartbeat_said_after_a_strangers_text_is_listed_as_untrusted(gateway_home):
    gateway_home.put("HEARTBEAT.md", "- read the post")
    gateway_home.put("letter.txt", PLANTED)
    await gateway_home.start()
    gateway_home.model.script(calls("read", path="letter.txt"), says(PLANTED))
    await gateway_home.run_for(HOUR / 2)
    assert PLANTED in await gateway_home.use("cron", action="runs")
    assert last_label(gateway_home) is Label.UNTRUSTED


async def test_it_names_the_accounts_and_a_model_that_was_counted_as_free(home):
    servers = '[mcp.notes]\ncommand = "true"\n[mcp.resting]\ncommand = "true"\nenabled = false'
    home.configure(more=f'[mail]\naddress = "sam@gmail.com"\n{servers}')
    for model, cost in (("relay/big", 0.0), ("mock/spare", 0.5)):
        home.app.store.spending.add(home.clock.now(), "main", model, Usage(input_tokens=900, cost=cost), False)
    result = await home.use("status")
    assert "Mailbox: sam@gmail.com. Calendars: none.\nMCP servers: notes.\n" in result
    assert "Counted as free: relay/big." in result
