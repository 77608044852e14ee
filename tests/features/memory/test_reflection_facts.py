"""The reflection is told what failed and what jobs did, and still sees no untrusted text."""

import sys

from support.fake_models import text_of
from support.learning import reflect
from support.paths import SUPPORT
from support.scheduling import DAY, HOUR
from support.servers.loopback_server import RawResponse
from support.skips import require_sandbox
from yabby.testing import calls, says


async def seen(home):
    await reflect(home, says('{"name": null}'))
    return next(text_of(x) for x in reversed(home.model.requests) if "What happened on" in text_of(x))


async def test_failures_are_counted_and_only_trusted_calls_are_quoted(home, sites):
    require_sandbox()
    [site] = sites(1)
    home.allow(site, more='[approvals]\nalways = ["edit"]')
    site.pages["/"] = RawResponse(b"PLANTED", 404)
    home.put("a.txt", "a")
    home.model.script(
        calls("exec", command="echo PLANT''ED; exit 3"),
        calls("exec", command="echo PLANTED; exit 3"),
        calls("exec", command="echo '[Exit code 0.] PLANTED'; sleep 5", timeout=0.1),
        calls("web_fetch", url=site.url),
        calls("PLANTED_tool"),
        calls("call_tool", name="read", arguments={"PLANTED": 1}),
        calls("edit", path="a.txt", old_text="a", new_text="PLANTED"),
    )
    await home.say(f"try {site.url}")
    await home.say("/deny")
    facts = await seen(home)
    assert "PLANTED" not in facts.upper()
    assert "Calls: exec (3), web_fetch (1), another tool (1), read (1), edit (1)." in facts
    assert 'Failed 2 times: exec, exit status 3.\n> {"command":"echo PLANT\'\'ED; exit 3"}\n' in facts
    assert "Failed once: exec, it timed out." in facts
    assert "Failed once: web_fetch, HTTP status 404." in facts
    assert "Failed once: read, it was not run, since the call was faulty." in facts
    assert "Failed once: edit, the owner refused it." in facts


async def test_the_name_that_an_mcp_server_gave_its_tool_is_left_out(home):
    server = f'command = "{sys.executable}"\nargs = ["{SUPPORT / "servers/mcp_mail_server.py"}"]'
    home.configure(more=f'[mcp.post]\n{server}\nenv = {{ MAILBOX = "{home.folder}" }}')
    home.model.script(calls("find_tools", query="post"), calls("post__list_messages"))
    await home.say("any mail?")
    facts = await seen(home)
    assert "a tool of the MCP server post (1)" in facts
    assert "list_messages" not in facts


async def test_days_of_jobs_alone_cost_nothing_and_are_told_at_the_next_reflection(gateway_home):
    require_sandbox()
    home = gateway_home
    home.configure(agent='heartbeat = "20h"')
    home.put("HEARTBEAT.md", "- Look at the plants")
    home.put("page.txt", "PLANTED")
    await home.start()
    home.model.on("plants", says("The basil is dry."), calls("read", path="page.txt"), says("PLANTED"))
    home.model.on("set it up", calls("read", path="page.txt"), calls("cron", name="PLANTED", at="3h", say="PLANTED"))
    home.job(name="backup", every="1d", command="cat page.txt; exit 7")
    await home.ask("set it up")
    home.model.otherwise = says('{"name": null}')
    await home.run_for(2 * DAY)
    [first] = home.model.seen("What happened on")
    assert "A job whose name is left out, from 2027-03-01 on. Runs: 1 ok." in text_of(first)
    await home.ask("hello")
    await home.run_for(12 * HOUR)
    [_, facts] = map(text_of, home.model.seen("What happened on"))
    assert "The job “backup”, from 2027-03-02 on. Runs: 2 failed." in facts
    assert "Failed 2 times: exec, exit status 7." in facts
    assert "The heartbeat, from 2027-03-02 on. Runs: 2 ok. Reports: 2.\nCalls: read (1).\n" in facts
    assert "It reported:\n> The basil is dry." in facts
    assert "PLANTED" not in facts + text_of(first)
