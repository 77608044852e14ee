"""The skills that come with yabby."""

import json
import os
import random
import re
import shutil
from pathlib import Path

import pytest

import yabby
from support.servers.google_apis import CLIENT, REFRESH, SECRET, FakeGoogle
from support.servers.media_apis import drawn, wav
from support.skill_files import put_skill
from support.skips import require_programs, require_sandbox
from support.tool_calls import approve_call, built_in_tools, read_a_strangers_text
from yabby.core.tool import Tool
from yabby.features.skills.install import findings
from yabby.runtime.tools.toolbox import Toolbox
from yabby.testing import calls, says

SKILLS = Path(yabby.__file__).parent / "skills"
GOOGLE = f"python3 {SKILLS}/youtube-drive/scripts/google.py"
VIDEO = f"python3 {SKILLS}/make-video/scripts/video.py"


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("make a video", "make-video"),
        ("制作视频", "make-video"),
        ("an Excel spreadsheet", "make-document"),
        ("做幻灯片", "make-document"),
        ("upload to YouTube", "youtube-drive"),
        ("整理邮件", "email"),
        ("daily news", "news-digest"),
        ("write a skill", "write-skill"),
    ],
)
async def test_each_is_named_in_the_prompt_and_found_by_what_it_does(home, query, name):
    assert f"A skill, to read: {name}" in await home.use("find_tools", query=query)
    assert name in home.model.requests[0].system_text


async def test_one_that_is_not_set_up_names_the_command_and_the_owners_own_takes_its_place(home):
    home.environment["PATH"] = "/nowhere"
    assert "install tool, or the owner runs: yabby install video" in await home.use("find_tools", query="make-video")
    assert "The owner runs: yabby google login" in await home.use("youtube-drive")
    put_skill(home.workspace / "skills", "news-digest", body="Only cricket.")
    await home.say("/news-digest")
    assert "Only cricket." in home.prompt()
    home.configure(more="[skills.entries.email]\nenabled = false")
    await home.say("/new hello")
    assert "make-video, write-skill, youtube-drive" in home.model.requests[-1].system_text
    assert "email" not in home.model.requests[-1].system_text


def test_the_list_is_of_the_owners_skills_unless_all_are_asked_for(cli_home):
    put_skill(cli_home.root / "skills", "news-digest")
    assert [each["name"] for each in cli_home.json("skills", "list")] == ["news-digest"]
    assert "Built in: email, make-document, make-video, write-skill, youtube-drive." in cli_home.run("skills").stdout
    assert {each["name"]: each["place"] for each in cli_home.json("skills", "list", "--all")} == {
        "news-digest": "home",
        **dict.fromkeys(["email", "make-document", "make-video", "write-skill", "youtube-drive"], "built in"),
    }


def test_they_pass_the_vetting_and_name_only_tools_that_exist():
    tools = {*Toolbox(built_in_tools()).tools, "call_tool"}
    known = tools | {
        x.alias or name for each in built_in_tools() if issubclass(each, Tool) for name, x in each.model_fields.items()
    }
    for path in SKILLS.glob("*/SKILL.md"):
        assert findings.findings({"SKILL.md": path.read_bytes()}) == []
        assert set(re.findall(r"`([a-z]+_[a-z]+)`", path.read_text())) <= known


async def test_the_digest_runs_as_a_daily_job_and_reads_the_owners_sources_unasked(gateway_home, sites):
    [site] = sites(1)
    site.pages["/"] = '<a href="/story">A story</a>'
    gateway_home.allow(site, agent='reflection = "off"')
    await gateway_home.start()
    job = {"name": "news", "schedule": "0 8 * * *", "skill": "news-digest", "message": f"Tides, from {site.url}"}
    gateway_home.model.script(calls("read", path=f"{SKILLS}/news-digest/SKILL.md"), calls("cron", **job), says("Set."))
    await gateway_home.ask(f"Give me the news from {site.url} each morning")
    gateway_home.model.script(
        calls("web_fetch", url=site.url), calls("web_fetch", url=f"{site.url}/story"), says("A story.")
    )
    assert (await gateway_home.run_for(24 * 3600))[-1] == "A story."
    assert len(site.visits) == 2
    assert "news/sent.md" in gateway_home.prompt()


@pytest.fixture
def google(home, serve):
    require_sandbox()
    google = serve(FakeGoogle())
    home.allow(google, more=f'[skills.entries.youtube-drive]\nenv = {{ GOOGLE_API_URL = "{google.url}" }}')
    keys = {"CLIENT_ID": CLIENT, "CLIENT_SECRET": SECRET, "REFRESH_TOKEN": REFRESH}
    (home.root / ".env").write_text("".join(f"GOOGLE_{name}={value}\n" for name, value in keys.items()))
    return google


async def test_a_video_reaches_youtube_whole_through_a_break_and_a_token_that_runs_out(home, google):
    home.put("a b.mp4", data := random.Random(1).randbytes(21_000_000))
    home.put("about.txt", "\ufeff海水为什么会发光？")
    google.mishaps += ["expire", "cut"]
    command = f"{GOOGLE} youtube 'a b.mp4' --title '潮汐 & tides' --description-file about.txt --tags 海，sea"
    assert "is uploaded, and still processing" in await approve_call(home, "exec", "always", command=command)
    [upload] = google.uploads
    assert upload["data"] == data
    assert upload["type"] == "video/mp4"
    assert upload["about"]["status"] == {"privacyStatus": "private"}
    assert list(upload["about"]["snippet"].values())[:3] == ["潮汐 & tides", "海水为什么会发光？", ["海", "sea"]]

    assert "call wait" in await home.use("exec", command=f"{GOOGLE} status -v1")
    google.state = {"uploadStatus": "processed"}
    assert (
        await home.use("exec", command=f"{GOOGLE} status -v1")
        == "Video -v1 is ready, and private: https://youtu.be/-v1"
    )
    assert "潮汐" in await home.use("exec", command=f"{GOOGLE} recent")
    google.state = {"uploadStatus": "rejected", "rejectionReason": "duplicate"}
    assert "rejected: duplicate" in await home.use("exec", command=f"{GOOGLE} status -v1")
    assert "Nothing was uploaded" in await home.use("exec", command=f"{GOOGLE} youtube 'a b.mp4' --title '<b>'")
    assert (await home.use("exec", command="echo $GOOGLE_REFRESH_TOKEN")).startswith("standin")


async def test_a_file_on_drive_is_shared_only_as_asked(home, google):
    home.put("a.json", '{"token": "x"}')
    result = await approve_call(home, "exec", "always", command=f"{GOOGLE} drive a.json --with sam@example.org")
    assert result == "Uploaded: https://drive.example/f1\nIt can be read by sam@example.org."
    assert "nobody else" in await home.use("exec", command=f"{GOOGLE} drive a.json")
    await home.use("exec", command=f"{GOOGLE} drive a.json --anyone")
    assert google.permissions == [
        {"type": "user", "emailAddress": "sam@example.org", "role": "reader"},
        {"type": "anyone", "role": "reader"},
    ]
    assert google.uploads[0]["data"] == b'{"token": "x"}'
    google.is_revoked = True
    assert "yabby google login" in await home.use("exec", command=f"{GOOGLE} drive a.json")


@pytest.mark.slow
def test_the_owner_signs_in_to_google_with_a_code(cli_home, serve):
    google = serve(FakeGoogle())
    cli_home.configure(more=f'[skills.entries.youtube-drive]\nenv = {{ GOOGLE_API_URL = "{google.url}" }}')
    wrong = cli_home.run("google", "login", stdin=f"{CLIENT}\nwrong\n".encode())
    assert wrong.returncode == 1
    assert "invalid_client" in wrong.stderr
    assert (cli_home.root / ".env").read_text() == ""
    done = cli_home.run("google", "login", stdin=f"{CLIENT}\r\n {SECRET}\r\n".encode())
    assert done.returncode == 0
    assert "enter ABC-DEF" in done.stdout
    assert REFRESH not in done.stdout + done.stderr
    assert cli_home.json("skills", "show", "youtube-drive")["ready"]
    assert cli_home.json("skills", "approve", "youtube-drive", "--yes")["status"] == "approved"


@pytest.fixture
def video_step(home):
    require_sandbox(), require_programs("ffmpeg", "ffprobe")

    async def step(script=None):
        """Runs the script, and stands in for the browser and the voice. Returns what it asked for, or printed."""
        if script:
            home.put("v/script.md", script)
        printed = await home.use("exec", command=f"{VIDEO} v")
        needed = [json.loads(each)["arguments"] for each in printed.splitlines() if each.startswith("{")]
        for each in needed:
            home.put(each["path"], wav(bytes(24_000)) if "text" in each else drawn(size=(320, 180)))
        return [each["path"].rpartition("/")[2] for each in needed] or printed

    return step


async def test_a_video_script_as_people_save_it_gives_the_same_slides_and_only_changes_are_made_again(home, video_step):
    script = "# 潮汐 <b>\n> 月亮拉着海水，海水就涨起来了。太阳也有份！\n\n## Two\n- a $point\n> Use {\\an8} and <i>.\n"
    assert await video_step(script) == ["01.png", "01.wav", "02.png", "02.wav"]
    assert "潮汐 &lt;b&gt;" in home.text("v/parts/01.html")
    messy = "\ufeff\n" + script.replace("# 潮", "#潮").replace("> 月", "  ＞月").replace("\n\n", "\n\n---\n\n")
    assert (await video_step(messy.replace("\n", "\r\n"))).startswith("Made v/video.mp4: 2 slides, 2 s")
    cues = [each.splitlines()[1:] for each in home.text("v/video.srt").strip().split("\n\n")]
    assert [text.replace("\u2060", "") for _, text in cues] == [
        "月亮拉着海水，海水就涨起来了。",
        "太阳也有份！",
        "Use ｛\\an8} and <i>.",
    ]
    assert cues[2][0] == "00:00:01,100 --> 00:00:01,600"
    assert await video_step(script.replace("Use", "Try")) == ["02.wav"]
    assert await video_step(script.replace("Use", "Try").replace("a $point", "another")) == ["02.png"]


async def test_a_video_script_can_have_numbers_code_and_pictures_with_spaces(home, video_step):
    home.put("v/my pic.png", drawn())
    script = '#3个要点\n> 一\n#2026年计划\n#1 reason\n```sh\n# a comment\n```\n![x](my%20pic.png "t")\n> 二'
    script += "\n| a | *b* |\n|---|---|\n| 1 | 2 |\n2. two"
    assert await video_step(script) == ["01.png", "01.wav", "02.png", "02.wav"]
    shown = ("#1 reason", "<code># a comment", "../my%20pic.png", "<i>b</i></td></tr>\n<tr><td>1", 'data-mark="2.">two')
    assert [each for each in shown if each not in home.text("v/parts/02.html")] == []


async def test_a_bad_video_script_names_its_fault(video_step):
    for script, fault in {
        "Just words": "must begin with a heading",
        "# One\n- silent": "“One” has nothing to say",
        "# One\n![](https://example.org/a.png)\n> Hi": "is not in v",
        "# One\n> Hi\n" * 61: "from 1 to 60",
    }.items():
        assert fault in await video_step(script)


async def test_an_ffmpeg_in_the_owners_home_folder_needs_no_approval(home, video_step):
    (own := home.folder / "bin").mkdir()
    for each in ("ffmpeg", "ffprobe"):
        (own / each).write_text(f'#!/bin/sh\necho {each} >> used\nexec {shutil.which(each)} "$@"')
        (own / each).chmod(0o755)
    home.environment["PATH"] = f"{own}{os.pathsep}{home.environment['PATH']}"
    await read_a_strangers_text(home)
    await video_step("# One\n> Hi")
    assert (await video_step()).startswith("Made")
    assert "ffmpeg" in home.text("v/used")
