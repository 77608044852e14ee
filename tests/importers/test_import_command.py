"""`yabby import openclaw`: files, the command, and what it promises about both homes."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from support.openclaw_homes import (
    BOT_TOKEN,
    OWNER,
    STATE,
    TELEGRAM,
    OpenClawHome,
    agent,
    both_generations,
    everything_in,
    job,
    user,
)
from yabby.core.errors import UsageError
from yabby.features.jobs.store import JobStore
from yabby.features.skills.service import Skills
from yabby.importers.openclaw.run import import_openclaw
from yabby.sessions.agent_factory import AgentFactory, TurnOptions
from yabby.testing import says


def furnish(openclaw):
    openclaw.configure(**TELEGRAM, agents={"entries": {"main": {}, "work": {"tools": {"deny": ["exec"]}}}})
    openclaw.put("workspace/memory/2026-02-01.md", "- 水獺喜歡蛤蜊。\n")
    openclaw.put("workspace-work/SOUL.md", "Be exact.\n")
    openclaw.put(".env", "FERRY_KEY=invented-ferry-key\n")
    openclaw.heartbeat("- Watch the river.\n")
    openclaw.jobs(job("digest"))
    openclaw.session("main", [user("Where is the ferry?"), agent("At the pier.")], to=OWNER)


def skill(name, more=""):
    return f"---\nname: {name}\ndescription: Does {name}.\n{more}\n---\nUse it.\n"


@both_generations
async def test_the_agent_wakes_up_as_itself_and_the_old_home_is_as_it_was(home, openclaw):
    furnish(openclaw)
    home.model.script(says("Hello."), says("Hello again."))
    await home.say("hi")  # which writes the templates
    before = everything_in(openclaw.root)
    openclaw.move()
    await home.say("hi")
    assert "Be a calm otter." in home.prompt()
    assert home.text("HEARTBEAT.md") == "- Watch the river.\n"
    assert home.text("../workspace-work/SOUL.md") == "Be exact.\n"
    assert home.text("memory/2026-02-01.md") == "- 水獺喜歡蛤蜊。\n"
    assert everything_in(openclaw.root) == before


@both_generations
def test_a_dry_run_writes_nothing_and_says_what_the_real_one_does(home, openclaw):
    furnish(openclaw)
    for _ in range(2):
        before = everything_in(home.folder)
        rehearsed = openclaw.move(dry_run=True)
        assert everything_in(home.folder) == before
        assert openclaw.move() == rehearsed
    assert rehearsed.already_there


def test_a_dry_run_makes_no_home(home, openclaw):
    home.environment["YABBY_HOME"] = str(home.folder / "new")
    assert openclaw.move(dry_run=True).imported
    assert not (home.folder / "new").exists()


@both_generations
def test_a_second_run_adds_nothing_and_undoes_none_of_the_owners_changes(home, openclaw):
    furnish(openclaw)
    openclaw.move()
    store, settings = home.app.store, home.root / "config.toml"
    [listed], [session] = home.app.services[JobStore].all(), store.sessions()
    assert openclaw.move().imported == []

    home.app.services[JobStore].delete(listed.job.id)
    home.put("SOUL.md", "Be a loud goose.")
    (home.workspace / "HEARTBEAT.md").unlink()
    (home.root / ".env").write_text("TELEGRAM_BOT_TOKEN=8:a-newer-token\n")
    settings.write_text(settings.read_text().replace('deny = ["exec"]', "").replace('guests = ["7002"]', ""))
    files_before = everything_in(home.workspace)
    settings_before = settings.read_text()
    env_before = (home.root / ".env").read_text()
    assert openclaw.move().imported == []
    assert everything_in(home.workspace) == files_before
    assert settings.read_text() == settings_before
    assert (home.root / ".env").read_text() == env_before
    assert home.app.services[JobStore].all() == []
    assert store.sessions() == [session]
    assert "Merge the two" in openclaw.left("SOUL.md")


def test_a_template_gives_way_in_any_letter_case_and_nothing_else_does(home, openclaw):
    home.app.session().services[AgentFactory].build(TurnOptions())
    home.put("USER.md", "- Name: Ro\n")
    (openclaw.root / "workspace/SOUL.md").rename(openclaw.root / "workspace/Soul.md")
    openclaw.put("workspace/USER.md", "- Name: Someone else\n")
    openclaw.move()
    assert home.text("SOUL.md") == "Be a calm otter.\n"
    assert home.text("Soul.md") is None
    assert home.text("USER.md") == "- Name: Ro\n"
    assert "is there already" in openclaw.left("USER.md")


def test_copies_of_read_only_files_can_be_written_and_scripts_still_run(home, openclaw):
    openclaw.put("workspace/bin/go.sh", "true\n").chmod(0o4555)
    (openclaw.root / "workspace/SOUL.md").chmod(0o400)
    os.utime(openclaw.root / "workspace/SOUL.md", (1e9, 1e9))
    openclaw.move()
    script, soul = (home.workspace / "bin/go.sh").stat(), (home.workspace / "SOUL.md").stat()
    assert script.st_mode & 0o7777 == 0o755
    assert soul.st_mode & 0o7777 == 0o600
    assert soul.st_mtime == 1e9


def test_links_stay_inside_and_those_that_lead_out_are_named(home, openclaw):
    openclaw.put(".env", "FERRY_KEY=invented-ferry-key\n")
    old = openclaw.root / "workspace"
    (old / "MEMORY.md").symlink_to("../.env")
    (old / "above").symlink_to(openclaw.root)
    (old / "alias.md").symlink_to(old / "SOUL.md")
    os.mkfifo(old / "pipe")
    openclaw.move()
    assert sorted(os.listdir(home.workspace)) == ["SOUL.md", "alias.md"]
    assert os.readlink(home.workspace / "alias.md") == "SOUL.md"
    assert all("leads out" in openclaw.left(each) for each in ("MEMORY.md", "above"))
    assert openclaw.left("pipe")


@pytest.mark.parametrize(
    "start",
    [
        "~/.openclaw",
        "/home/someone/.openclaw",
        "/Users/a b/.clawdbot",
        "C:\\Users\\x\\.openclaw",
        "${HOME}/.openclaw",
        ".",
    ],
)
def test_paths_under_the_old_home_mean_the_folder(home, openclaw, start):
    (home.folder / ".openclaw/desk").mkdir(parents=True)  # another home, which must not be read
    openclaw.put("desk/SOUL.md", "From the desk.")
    openclaw.configure(agents={"defaults": {"workspace": f"{start}/desk"}})
    openclaw.move()
    assert home.text("SOUL.md") == "From the desk."


def test_a_workspace_that_is_the_whole_home_brings_no_secrets(home, openclaw):
    openclaw.put("SOUL.md", "At the top.")
    openclaw.configure(**TELEGRAM, agents={"defaults": {"workspace": "~/.openclaw"}})
    openclaw.move()
    assert os.listdir(home.workspace) == ["SOUL.md"]


def test_skills_come_with_their_keys_and_switches_and_none_is_approved(home, openclaw):
    needs = (
        'metadata: {"openclaw": {"primaryEnv": "FERRY_KEY", "skillKey": "boats", "requires": {"env": ["FERRY_KEY"]}}}'
    )
    openclaw.put("workspace/skills/ferry/SKILL.md", skill("ferry", needs))
    openclaw.put("workspace/.agents/skills/knots/SKILL.md", skill("knots"))
    openclaw.put("skills/noisy/SKILL.md", skill("noisy"))
    entries = {
        "boats": {"apiKey": "invented-ferry-key", "env": {"UNITS": "knots", "PIN": "hunter2hunter2"}},
        "noisy": {"enabled": False},
        "bundled": {"apiKey": "invented-other-key"},
    }
    openclaw.configure(skills={"entries": entries})
    openclaw.move()
    shelf = home.app.services[Skills].catalog("main")
    problems = [shelf.named(each).problem for each in ("ferry", "knots", "noisy")]
    assert problems == ["", "", "It is turned off in the settings."]
    entry = openclaw.loaded.settings.skills.entries["ferry"]
    assert entry.api_key == "invented-ferry-key"
    assert entry.env == {"UNITS": "knots", "PIN": "hunter2hunter2"}
    assert not any(each in str(openclaw.toml) for each in ("invented", "hunter2"))
    assert not (home.root / "skills.json").exists()
    assert "skills install" in openclaw.left("bundled")


def test_rows_that_are_still_in_a_log_are_read_and_nothing_is_made_beside_it(home):
    openclaw = OpenClawHome(home, "sqlite")
    openclaw.jobs(job("old"))
    with closing(sqlite3.connect(openclaw.root / STATE, isolation_level=None)) as running:
        running.execute("INSERT INTO cron_jobs VALUES ('new', NULL, ?, '{}')", [json.dumps(job("new"))])
        saved = {x.name: x.read_bytes() for x in (openclaw.root / "state").iterdir() if not x.name.endswith("-shm")}
    for name, data in saved.items():
        openclaw.put(f"state/{name}", data)
    before = everything_in(openclaw.root)
    openclaw.move()
    assert [each.job.name for each in home.app.services[JobStore].all()] == ["old", "new"]
    assert everything_in(openclaw.root) == before


def test_damaged_stores_are_named_and_the_rest_comes(home, openclaw):
    openclaw.put(STATE, b"not a database" * 100)
    openclaw.put("cron/jobs.json", '{"jobs": [')
    openclaw.put("agents/main/sessions/sessions.json", b"\xff\xfe{")
    openclaw.move()
    assert home.text("SOUL.md") == "Be a calm otter.\n"
    assert all(map(openclaw.left, (STATE, "cron/jobs.json", "sessions.json")))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{agents: ", "not valid JSON5"),
        ("[]", "must hold an object"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0", "not text"),
        ('{"a":' * 60 + "1" + "}" * 60, "50 levels"),
    ],
)
def test_settings_that_cannot_be_read_stop_it_before_anything_is_written(home, openclaw, content, cause):
    openclaw.put("openclaw.json", content)
    before = everything_in(home.root)
    with pytest.raises(UsageError, match=cause):
        openclaw.move()
    assert everything_in(home.root) == before


def test_the_wrong_folder_is_refused(home):
    for folder, cause in (
        (home.folder / "no", "not a folder"),
        (home.folder, "no openclaw.json"),
        (home.root, "overlap"),
    ):
        with pytest.raises(UsageError, match=cause):
            import_openclaw(str(folder), home.environment, home.clock)


@pytest.mark.slow
def test_the_command_reports_in_words_or_json_and_shows_no_secret(cli_home):
    furnish(openclaw := OpenClawHome(cli_home))
    words = cli_home.run("import", "openclaw", str(openclaw.root), "--dry-run")
    assert words.returncode == 0
    assert all(each in words.stdout for each in ("job: digest", "Stop OpenClaw", "nothing was changed"))
    report = cli_home.json("import", "openclaw", str(openclaw.root))
    assert {"kind": "account", "what": "telegram.default"} in report["imported"]
    assert BOT_TOKEN not in words.stdout + str(report) + cli_home.everything_stored()
    assert [each["name"] for each in cli_home.json("cron", "list")] == ["digest"]
    assert "At the pier." in cli_home.run("sessions", "history", f"telegram.default:{OWNER}").stdout
    assert any("ferry" in each["text"] for each in cli_home.json("memory", "search", "ferry"))
    assert cli_home.run("import", "openclaw", str(cli_home.folder / "no")).returncode == 2
