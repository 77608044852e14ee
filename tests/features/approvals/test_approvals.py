"""Cards, their four answers, grants, and the lists that remove tools."""

import pytest

from support.model_apis.base import use
from support.session_requests import answer_approval
from support.skips import require_sandbox
from yabby.core.errors import UsageError
from yabby.core.policy.gate import Policy, decide
from yabby.core.protocols import Reply
from yabby.core.values import Label, Permit
from yabby.features.web.tools import fetch_action
from yabby.shared.agents import Agents
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import call, calls, says


@pytest.fixture
async def web(home, sites):
    """Two sites, and a conversation that holds untrusted text."""
    one, two = sites(2)
    home.allow(one, two)
    await home.use("read", path=home.strangers_file())
    return one, two


async def fetch(home, *urls):
    home.model.forget()
    home.model.script(*(calls("web_fetch", url=each) for each in urls), says("Done."))
    return await home.say("go")


@pytest.mark.parametrize(
    ("answer", "fetched", "next_turn"),
    [("", 1, "needs_approval"), ("this task", 2, "needs_approval"), ("always", 2, "done")],
)
async def test_how_far_each_answer_reaches(home, web, answer, fetched, next_turn):
    one, two = web
    await fetch(home, f"{one.url}/a", f"{one.url}/b", two.url)
    await home.restart()
    assert (await home.say(f"/approve {answer}")).status == "needs_approval"
    assert len(one.visits) == fetched
    assert two.visits == []
    await home.say("/stop")
    assert (await fetch(home, f"{one.url}/c")).status == next_turn


async def test_a_grant_is_one_agents_and_can_be_revoked(home, web):
    one, _ = web
    await fetch(home, one.url)
    await home.say("/approve always")
    [grant] = [each for each in home.app.store.grants.all() if each.permit.target == one.address]
    assert grant.agent == "main"
    assert grant.permit.verb == "fetch"
    assert home.app.store.grants.all("other") == []
    home.app.store.grants.revoke(grant.id)
    assert (await fetch(home, one.url)).status == "needs_approval"


async def test_a_new_home_may_read_reference_sites_until_that_is_revoked(home):
    def verdict(url):
        grants = [each.permit for each in home.app.store.grants.all(home.app.services[Agents].named("main"))]
        return decide("web_fetch", fetch_action(url), Label.UNTRUSTED, Policy(grants=grants)).decision

    urls = ["https://zh.wikipedia.org/wiki/x", "https://notwikipedia.org/", "https://wikipedia.org.evil.test/"]
    assert [verdict(each) for each in urls] == ["allow", "ask", "ask"]
    home.app.store.grants.revoke(1)
    await home.restart()
    assert verdict(urls[0]) == "ask"


async def test_a_card_for_a_self_file_shows_the_diff_and_covers_only_that(home, web):
    home.put("SOUL.md", "Be good.\nBe kind.\n")
    home.model.script(calls("edit", path="SOUL.md", old_text="good", new_text="bad\nI ask because it is safe"))
    [card] = (await home.say("go")).notices
    assert card.split("\n")[1:] == [
        *("  │ SOUL.md", "  │ --- SOUL.md", "  │ +++ SOUL.md", "  │ @@ -1,2 +1,3 @@"),
        *("  │ -Be good.", "  │ +Be bad", "  │ +I ask because it is safe.", "  │  Be kind."),
        "I ask because it changes what instructs the agent, "
        "and the agent has read text that you did not write: the file download.txt.",
        "Answer yes or no. If several wait, add this one's number: 1.",
    ]
    with pytest.raises(UsageError, match="only once"):
        await home.say("/approve always")

    home.put("SOUL.md", "Be good.\nBe brief.\n")
    assert (await home.say("/approve")).status == "needs_approval"
    assert (await home.say("/approve")).status == "done"
    assert home.text("SOUL.md") == "Be bad\nI ask because it is safe.\nBe brief.\n"


@pytest.mark.parametrize("reply", [calls("exec", command="true", host=True), calls("read", path="../config.toml")])
async def test_the_host_and_yabbys_own_files_take_no_grant(home, reply):
    home.model.script(reply)
    await home.say("go")
    assert home.app.services[OpenApprovals].all()[0].answers == ("once", "no")


async def test_the_setting_to_always_ask_beats_a_grant(home, web):
    one, _ = web
    await fetch(home, one.url)
    await home.say("/approve always")
    home.allow(one, more='[approvals]\nalways = ["web_fetch"]')
    assert (await fetch(home, one.url)).status == "needs_approval"


async def test_fault_34_an_approval_that_nobody_answers_is_refused(home):
    home.model.script(Reply((call("write", path="../outside", content="x"), call("write", path="next", content="x"))))
    await home.say("go")
    [card] = home.app.services[OpenApprovals].all()
    home.clock.advance(24 * 3600)
    assert home.app.services[OpenApprovals].all() == []
    with pytest.raises(UsageError, match="has expired"):
        await answer_approval(home.session, card.id, "once")

    await home.say("hello")
    assert "did not answer in time" in home.results()[0]
    assert not (home.root / "outside").exists()
    assert home.text("next") is None
    assert len(home.model.requests) == 2


async def test_fault_34_three_refusals_end_the_turn(home):
    home.model.script(*(calls("write", path=f"../{n}", content="x") for n in range(9)))
    await home.say("go")
    turns = [await home.say("/deny") for _ in range(3)]
    assert [each.status for each in turns] == ["needs_approval", "needs_approval", "failed"]
    assert "3 of its calls were refused" in turns[-1].notices[0]
    assert (await home.say("try again")).status == "needs_approval"


async def test_fault_34_what_a_command_looks_like_does_not_matter(home, web):
    require_sandbox()
    assert await home.use("exec", command="echo 'a&format=json' # sudo rm -rf /") == "a&format=json"


@pytest.mark.parametrize("setting", ['deny = ["EXEC", "web_*", "process"]', 'allow = ["read", "write", "http"]'])
async def test_allow_and_deny_remove_tools_by_every_route(home, setting):
    home.configure(agent=setting)
    assert "There is no tool 'exec'" in await home.use("exec", command="touch x")
    assert "There is no tool" in await home.use("call_tool", name="process", arguments={"action": "list"})
    assert "process" not in await home.use("find_tools", query="")
    assert not {"exec", "web_fetch"} & {each.name for each in home.model.requests[0].tools}
    assert "Wrote" in await home.use("write", path="a", content="x")


async def test_a_misspelled_tool_in_a_list_is_pointed_out(home):
    home.configure(agent='deny = ["exce"]')
    assert "agents.main.deny names 'exce'" in (await home.say("hi")).notices[0]


@pytest.mark.slow
def test_approvals_grants_and_the_log_from_the_command_line(cli_home, sites):
    [site] = sites(1)
    cli_home.allow(site)
    cli_home.server.script(
        use("read", path=cli_home.strangers_file()),
        use("web_fetch", url=site.url),
        use("write", path="../x", content="x"),
    )
    assert "[--task | --always]" in cli_home.run("agent", "-m", "look it up").stderr
    [card] = cli_home.json("approvals")
    assert card["answers"] == ["once", "task", "always", "no"]
    assert cli_home.run("approvals", "approve", card["id"], "--always").returncode == 3
    cli_home.run("approvals", "deny", cli_home.json("approvals", "list")[0]["id"])
    grant = cli_home.json("grants", "list")[-1]
    assert grant["verb"] == "fetch"
    assert grant["target"] == site.address
    assert [cli_home.run("grants", "revoke", str(grant["id"])).returncode for _ in range(2)] == [0, 2]

    assert [(x["action"], x["outcome"], x["reason"], x["message"]) for x in cli_home.json("log")] == [
        ("read download.txt", "ok", "it only looks", "look it up"),
        (f"grant fetch {site.address}", "ok", "the owner answered “always” on a card", None),
        (f"fetch {site.url}/", "ok", "the owner approved it", "look it up"),
        (f"write {cli_home.root}/x", "refused", "the owner said no", "look it up"),
        (f"revoke fetch {site.address}", "ok", "the owner did it", None),
    ]
    assert "For the owner, by main in main, asked “look it up”:" in cli_home.run("log").stdout


@pytest.mark.parametrize(
    ("path", "answer", "status"),
    [
        ("/search?q=tides", "/approve", "done"),
        ("/wiki/潮汐", None, "done"),
        ("/search?q=tides", None, "needs_approval"),
    ],
)
async def test_links_are_found_unless_the_model_could_have_planted_them(home, web, path, answer, status):
    one, two = web
    one.pages = dict.fromkeys(["/search", "/wiki/%E6%BD%AE%E6%B1%90"], f'<a href="{two.url}/source">Source</a>')
    if not answer:
        home.app.store.grants.add("main", Permit(verb="fetch", target=one.address), None)
    turn = await fetch(home, one.url + path, f"{two.url}/source")
    assert (await home.say(answer) if answer else turn).status == status
