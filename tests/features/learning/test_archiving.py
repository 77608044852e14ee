"""Own skills and tools that have gone unused are offered for archiving, with no model call."""

import pytest

from support.learning import cards, reflect
from support.scheduling import DAY, restart_after
from support.skill_files import put_skill
from support.skips import require_sandbox
from support.web_app import logged_in, read
from yabby.features.jobs.model import JobSpec
from yabby.features.jobs.service import JobService
from yabby.features.skills.install.installer import SkillInstaller
from yabby.features.skills.records import SkillRecord, SkillRecords
from yabby.features.skills.service import Skills

TOOL = "#!/bin/sh\n# description: Says hello.\necho hello\n"


async def after(home, days):
    """Reflect after some days, and return what the open cards would archive."""
    home.clock.advance(days * DAY)
    await reflect(home)
    return [path for each in cards(home) for path in each.arguments["paths"]]


async def answer(home, word):
    return "\n".join((await home.say(f"{cards(home)[0].number} {word}")).notices)


@pytest.fixture
async def stocked(home):
    put_skill(home.workspace / "skills", "tides", {"scripts/get.sh": "echo high"})
    home.put("tools/greet.sh", TOOL).chmod(0o755)
    await after(home, 0)
    return home


async def test_one_card_moves_them_all_and_undo_brings_them_back(stocked):
    assert await after(stocked, 89) == []
    await stocked.restart()
    assert await after(stocked, 1) == ["skills/tides", "tools/greet.sh"]
    assert stocked.model.requests == []
    assert stocked.text("tools/greet.sh") == TOOL
    told = await answer(stocked, "yes")
    assert told.startswith("Archived skills/tides, tools/greet.sh.")
    assert stocked.text("skills/.archive/2027-05-30/tides/scripts/get.sh") == "echo high"
    assert stocked.text("tools/.archive/2027-05-30/greet.sh") == TOOL
    await stocked.say("hello", "fresh")
    assert "tides" not in stocked.prompt()
    assert "greet" not in stocked.prompt()
    assert cards(stocked) == []
    await stocked.say("/undo")
    assert stocked.app.services[Skills].catalog("main").named("tides").problem == ""
    assert (stocked.workspace / "tools/greet.sh").stat().st_mode & 0o100
    assert not (stocked.workspace / "skills/.archive").exists()
    assert await after(stocked, 100) == []


async def test_a_no_lasts_a_year(stocked):
    await after(stocked, 90)
    await answer(stocked, "no")
    assert await after(stocked, 364) == []
    assert len(await after(stocked, 1)) == 2


async def test_what_has_changed_since_the_card_stays(stocked):
    await after(stocked, 90)
    stocked.put("skills/tides/notes.md", "new")
    assert "Left skills/tides alone" in await answer(stocked, "yes")
    assert stocked.text("skills/tides/scripts/get.sh") == "echo high"
    assert stocked.text("tools/greet.sh") is None


async def test_what_is_used_needed_changed_or_installed_is_not_offered(home):
    names = ["read", "run", "edited", "in-a-job", "in-the-beat", "in-a-skill", "installed", "suggested"]
    for name in names:
        put_skill(home.workspace / "skills", f"is-{name}", body="Use is_helper." if name == "read" else "Go.")
    put_skill(home.root / "skills", "shared")
    home.put("tools/is_helper.sh", TOOL)
    home.put("skills/is-run/more.md", "Then follow is-in-a-skill.")
    home.put("HEARTBEAT.md", "- 每天用is-in-the-beat看一下")
    jobs, records = home.app.services[JobService], SkillRecords(home.app.config.home.skill_records)
    jobs.add(jobs.draft(JobSpec(cron="0 9 1 1 *", skill="is-in-a-job")))
    with records.changing() as kept:
        kept[records.key(home.workspace / "skills/is-installed")] = SkillRecord(hash="", source="clawhub:x")
    await after(home, 0)
    await after(home, 60)
    await home.use("read", path="skills/is-read/SKILL.md")
    await home.say("/is-run")
    await home.say("is-suggested looks up the tides?")
    home.put("skills/is-edited/more.md", "More.")
    assert await after(home, 30) == ["skills/is-suggested"]
    await answer(home, "no")
    assert await after(home, 61) == [f"skills/is-{each}" for each in ("in-a-skill", "read", "run")] + [
        "tools/is_helper.sh"
    ]


async def test_a_tool_that_was_called_is_not_offered(stocked):
    require_sandbox()
    await after(stocked, 60)
    assert "hello" in await stocked.use("greet")
    assert await after(stocked, 30) == ["skills/tides"]


async def test_the_nightly_run_sends_the_card_once_also_on_idle_days(gateway_home):
    gateway_home.configure(agent='heartbeat = "off"')
    put_skill(gateway_home.workspace / "skills", "tides")
    await gateway_home.start()
    await gateway_home.run_for(DAY)
    [told] = await restart_after(gateway_home, 90 * DAY)
    assert "│ skills/tides" in told
    assert await gateway_home.run_for(2 * DAY) == []
    assert gateway_home.model.requests == []
    async with logged_in(gateway_home) as client:
        assert "skills/tides" in (await read(client, "/activity")).html
        assert "skills/tides" in (await read(client, "/chat", session="reflection")).html
    button = list(gateway_home.channel.messages.values())[-1].buttons[0]
    assert "Archived skills/tides" in (await gateway_home.ask(button.command))[0]


async def test_what_has_come_into_use_since_the_card_stays(stocked):
    await after(stocked, 90)
    await stocked.say("/tides")
    jobs = stocked.app.services[JobService]
    jobs.add(jobs.draft(JobSpec(every="1d", command="tools/greet.sh")))
    assert (await answer(stocked, "yes")).count("alone: it is in use again") == 2
    assert stocked.text("tools/greet.sh") == TOOL


async def test_a_command_that_runs_them_from_their_own_folders_uses_them(stocked):
    require_sandbox()
    await after(stocked, 60)
    await stocked.use("exec", command="cd skills; sh tides/scripts/get.sh; cd ../tools; ./greet.sh")
    assert await after(stocked, 30) == []


async def test_a_skill_that_another_agent_runs_by_name_is_not_offered(stocked):
    stocked.configure(more=f'[agents.other]\nmodel = "mock/test"\n[skills]\nfolders = ["{stocked.workspace}/skills"]')
    stocked.app.config.refresh()
    catalog, installer = stocked.app.services[Skills].catalog("other"), stocked.app.services[SkillInstaller]
    installer.approve(await installer.review_approval(catalog.named("tides"), catalog, ()), None)
    await after(stocked, 60)
    await stocked.app.session("main", "other").say("/tides")
    assert "Follow the MOON" in stocked.prompt()
    assert await after(stocked, 30) == ["tools/greet.sh"]
