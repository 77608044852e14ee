"""A home that any release wrote opens whole in another place, and goes on. tests/formats/make_home.py stores one."""

import shutil
import tarfile
from datetime import UTC, datetime

import pytest

from support.homes import KEY
from support.paths import FORMATS
from support.session_requests import undo_changes
from support.skips import require_sandbox
from yabby import __version__
from yabby.config.warnings import ConfigWarnings
from yabby.core.events import Compacted, MessageReceived, ToolFinished
from yabby.core.secrets import Binding
from yabby.features.jobs.service import JobService
from yabby.features.pairing.service import PairingService
from yabby.features.skills.service import Skills
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.database import damage_in
from yabby.testing import FakeClock, calls, says

OWNERS_CHAT = "fake.default:owner"


def at(day, hour, minute=0, second=0):
    return datetime(2027, 3, day, hour, minute, second, tzinfo=UTC)


@pytest.fixture(params=sorted(FORMATS.glob("home-*.tar.gz")), ids=lambda path: path.name.removesuffix(".tar.gz"))
def stored_home(request, gateway_home):
    """A minute after it was written. No gateway runs yet."""
    shutil.rmtree(gateway_home.root)
    with tarfile.open(request.param) as archive:
        archive.extractall(gateway_home.root, filter="tar")
    del gateway_home.environment["MOCK_KEY"]
    gateway_home.clock = FakeClock(at(1, 10, 1))
    return gateway_home


@pytest.fixture
async def running_home(stored_home):
    await stored_home.start()
    await stored_home.advance_clock(0)
    return stored_home


def test_this_release_has_stored_a_home():
    assert (FORMATS / f"home-{__version__}.tar.gz").exists(), "Run: .venv/bin/python tests/formats/make_home.py"


async def test_its_settings_secrets_rules_and_grants_are_there(stored_home):
    app = stored_home.app
    assert app.services[ConfigWarnings].new() == []
    assert damage_in(app.home.database) is None
    assert damage_in(app.home.snapshots) is None
    assert str(app.config.current.timezone) == "Asia/Shanghai"
    assert list(app.config.current.agents) == ["main", "work"]
    assert app.config.current.providers["mock"].api_key == KEY
    assert app.config.current.saved["TIDE_KEY"] == "example-tide-key-0123456789"
    assert app.store.bindings.all() == {"TIDE_KEY": Binding(("api.tides.example",), "X-Key")}
    assert [(each.text, each.predicate and str(each.predicate)) for each in app.store.rules("main").all()] == [
        ("Ask before deleting files", "ask: files, delete"),
        ("回答要用公制单位", None),
    ]
    granted = [
        (each.agent, each.permit.verb) for each in app.store.grants.all() if each.permit.target == "tides.example"
    ]
    assert granted == [("main", "fetch")]


async def test_its_skill_is_still_approved_with_its_profile(stored_home):
    shelf = stored_home.app.services[Skills].catalog("main")
    tides = shelf.named("tides")
    profile = shelf.profile(tides.skill)
    assert tides.problem == ""
    assert profile.hosts == ("api.tides.example",)
    assert profile.pin == tides.record.pin


async def test_its_journals_and_spending_are_whole(stored_home):
    store = stored_home.app.store
    events = {(x.agent, x.key): [y.event for y in store.journal(x.agent, x.key).entries()] for x in store.sessions()}
    assert len(events) == 6
    assert "unreadable" not in {each.kind for journal in events.values() for each in journal}

    def texts(session, kind, field="text"):
        return [getattr(each, field) for each in events[session] if isinstance(each, kind)]

    said = texts(("main", OWNERS_CHAT), MessageReceived)
    assert len(said) == 12
    assert said[0] == "Make a tool that shouts"
    assert said[-2] == "我叫小林. Add tea to my list"
    assert texts(("main", OWNERS_CHAT), Compacted, "summary") == ["They spoke of the harbour."]
    assert "milk" in texts(("main", OWNERS_CHAT), ToolFinished)[2]
    assert texts(("work", "notes"), MessageReceived) == ["This is for work"]

    spent = [each for each in store.spending.between(at(1, 0), at(2, 0)) if each.agent == "main"]
    assert sorted((x.unattended, x.calls, x.usage.cached_tokens, x.usage.cost) for x in spent) == [
        (False, 3, 1800, 0.75),
        (False, 18, 0, None),
        (True, 1, 600, 0.25),
    ]


async def test_its_jobs_have_their_schedules_and_runs(stored_home):
    jobs = {each.job.name: each for each in stored_home.app.services[JobService].own()}
    assert {x: (y.state, y.next_run, [z.report.said for z in stored_home.runs(y.job)]) for x, y in jobs.items()} == {
        "tea": ("active", at(1, 11, 0, 6), ["喝茶"]),
        "count": ("active", at(1, 11, 0, 6), ["2"]),
        "news": ("active", at(1, 11), ["The ferry is late."]),
        "dentist": ("active", at(5, 1), []),
        "tide": ("paused", None, []),
    }
    news = jobs["news"].job
    assert news.timezone == "Europe/London"
    assert [each.target for each in news.permits] == ["news.example"]
    assert jobs["tide"].job.skill == "tides"


async def test_the_letter_goes_out_and_the_stranger_can_be_let_in(running_home):
    assert running_home.channel.shown("guest") == ["↻ This may be a repeat.\n再见, guest."]
    assert running_home.channel.shown() == []
    assert running_home.model.requests == []
    [request] = running_home.app.store.pairings.all()
    running_home.app.services[PairingService].approve(request.code, as_owner=False)
    running_home.app.config.refresh()
    assert (await running_home.ask("Hello again", "stranger"))[-1] == "OK."


async def test_the_approval_is_answered_and_the_chat_goes_on(running_home):
    [card] = running_home.app.services[OpenApprovals].all()
    assert card.session == OWNERS_CHAT
    assert card.tool == "write"
    assert card.arguments["path"] == "SOUL.md"
    assert running_home.text("SOUL.md") == "Be brief. 说话简短。\n"
    running_home.model.script(says("I will be."))
    assert "I will be." in await running_home.ask("/approve")
    assert running_home.text("SOUL.md") == "Be brief and kind.\n"
    assert running_home.app.services[OpenApprovals].all() == []

    assert await running_home.ask("What is my name?") == ["OK."]
    for each in ("我叫小林", "They spoke of the harbour.", "The locker code is 7731", "回答要用公制单位"):
        assert each in running_home.prompt()
    assert "Make a tool that shouts" not in running_home.user_messages()
    assert str(running_home.root / "skills/tides/SKILL.md") in running_home.prompt()


async def test_its_changes_can_be_undone(running_home):
    assert running_home.text("list.txt") == "milk\n茶叶\n"
    await undo_changes(running_home.session)
    assert running_home.text("list.txt") == "milk\n"
    assert "7731" in running_home.text("MEMORY.md")
    await undo_changes(running_home.session)
    assert "7731" not in running_home.text("MEMORY.md")


async def test_its_own_tool_runs_and_its_rule_holds(running_home):
    require_sandbox()
    assert await running_home.use("shout", word="ahoy") == "AHOY"
    running_home.model.script(calls("exec", command="rm old.txt"))
    assert (await running_home.say("tidy up")).status == "needs_approval"
    assert running_home.text("old.txt") == "last year's list\n"


async def test_the_wait_ends_and_the_jobs_run_on_time(running_home):
    require_sandbox()
    await running_home.run_for(540)
    assert running_home.model.requests == []
    await running_home.run_for(10)
    assert "look at the oven" in running_home.prompt()

    running_home.put("list.txt", "a\nb\nc\n")
    running_home.model.on("Read the news", says("The ferry is back."))
    assert sorted(await running_home.run_for(3100)) == ["3", "The ferry is back.", "喝茶"]
