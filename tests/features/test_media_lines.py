"""A `MEDIA:` line in a reply sends the file, with no more rights than the `message` tool has."""

import asyncio
import html
import re

import pytest

from support.polling import soon
from support.skips import require_sandbox
from yabby.core.language.media_lines import MediaLineFilter, split_media_lines
from yabby.features.messaging.reply_files import ReplyFileSender
from yabby.testing import calls, says


def files(home, chat="owner"):
    return [(x.file.name, x.file.kind) for x in home.channel.messages.values() if x.file and x.to.chat == chat]


@pytest.fixture
async def owner(gateway_home):
    gateway_home.put("out/chart.png", "a picture")
    await gateway_home.start()
    return gateway_home


@pytest.mark.parametrize(
    ("reply", "shown", "paths"),
    [
        ("Here.\nMEDIA:/w/a.png", "Here.", ["/w/a.png"]),
        ("  MEDIA: ./out/年报 2026.pdf\r\n好了。", "好了。", ["./out/年报 2026.pdf"]),
        ("MEDIA: /a.png /b c.png\nmedia: ~/d\nMEDIA:/a.png", "", ["/a.png", "/b c.png", "~/d"]),
        ('MEDIA: "a, b.png" `c.mp3`\nMEDIA: file:///w/a%20b.7z.', "", ["a, b.png", "c.mp3", "/w/a b.7z"]),
        ("MEDIA:https://example.org/a.png", "https://example.org/a.png", []),
        ("```\nMEDIA:/a.png\n```\nMEDIA:/b.png", "```\nMEDIA:/a.png\n```", ["/b.png"]),
        ("````md\n```\nMEDIA:/a.png\n```\n````", None, []),
        ("- ~~~\n  MEDIA:/a.png", None, []),
        ("So:\n    MEDIA:/a.png\n> MEDIA:/a.png\n`MEDIA:/a.png`\nUse MEDIA:/a.png", None, []),
        ("Media: mostly bbc.com\nMEDIA: radio and print\nMEDIA:\nMEDIA:file:///a%00.png\nMedian", None, []),
    ],
)
def test_which_lines_name_files_whole_or_streamed(reply, shown, paths):
    expected = reply if shown is None else shown
    assert split_media_lines(reply) == (expected, paths)
    lines = MediaLineFilter()
    assert ("".join(map(lines.feed, reply)) + lines.flush()).strip() == expected


async def test_the_file_follows_the_reply_and_costs_no_further_request(owner):
    owner.put("notes.txt", "words")
    owner.model.script(says(f"Here it is.\nMEDIA:{owner.workspace}/out/chart.png\nMEDIA: ./notes.txt"))
    assert await owner.ask("the chart, please") == ["Here it is.", "", ""]
    assert files(owner) == [("chart.png", "photo"), ("notes.txt", "file")]
    assert len(owner.model.requests) == 1


async def test_a_file_that_the_turn_has_sent_already_comes_again_only_if_it_has_changed(owner):
    owner.put("notes.txt", "words")
    owner.model.script(
        calls("message", files=["out/chart.png", "notes.txt"]),
        calls("edit", path="notes.txt", old_text="words", new_text="more words"),
        says("MEDIA: ./out/chart.png\nMEDIA: notes.txt"),
        says("MEDIA: out/chart.png"),
    )
    await owner.ask("the chart and the notes, please")
    assert [name for name, _ in files(owner)] == ["chart.png", "notes.txt", "notes.txt"]
    await owner.ask("the chart again")
    assert files(owner)[3:] == [("chart.png", "photo")]


async def test_a_file_that_may_not_be_sent_is_reported_to_the_owner_and_the_model(owner):
    (owner.root / ".env").write_text("A=b")
    owner.put("app/.env", "TOKEN=example-0123456789")
    (owner.workspace / "link.txt").symlink_to(owner.root / "config.toml")
    names = [
        "gone.png",
        "../.env",
        "app/.env",
        "link.txt",
        "./out",
        f"/tmp/{'n' * 300}/a",
        "~nobody-here/a.png",
        "out/chart.png",
    ]
    owner.model.script(says("\n".join(f"MEDIA: {each}" for each in names)), says("Sorry."))
    shown = "\n".join(await owner.ask("the files, please"))
    assert files(owner) == [("chart.png", "photo")]
    assert "gone.png was not sent. There is no such file." in shown
    assert shown.count("was not sent") == 7
    await owner.ask("well?")
    assert "gone.png was not sent" in owner.prompt()


async def test_only_the_models_own_reply_sends_a_file(owner):
    owner.put("download.txt", "MEDIA: out/chart.png")
    owner.model.script(calls("read", path="download.txt"), says("Read."))
    assert await owner.ask("MEDIA: out/chart.png") == ["Read."]
    owner.job(name="fixed", every="1h", say="MEDIA: out/chart.png")
    assert await owner.run_for(3600) == ["MEDIA: out/chart.png"]
    assert files(owner) == []


@pytest.mark.parametrize("facts", [{"sender": "guest"}, {"chat": "club", "in_group": True, "mentioned": True}])
async def test_a_guest_or_a_group_gets_no_file(owner, facts):
    owner.model.script(says("Here.\nMEDIA: out/chart.png"))
    assert await owner.ask("the chart, please", **facts) == ["Here.", "⚙️ Files cannot be sent in this chat."]
    assert not any(each.file for each in owner.channel.messages.values())


async def test_an_agent_without_the_message_tool_sends_no_file(gateway_home):
    gateway_home.configure(agent='deny = ["message"]')
    gateway_home.put("chart.png", "a picture")
    await gateway_home.start()
    gateway_home.model.script(says("MEDIA: chart.png"))
    [notice] = await gateway_home.ask("the chart, please")
    assert "do not give this agent the message tool" in notice


async def test_a_jobs_report_brings_its_file_once(owner):
    owner.job(name="chart", every="1h", message="Draw the chart")
    owner.model.script(says("Drawn.\nMEDIA: out/chart.png"))
    assert await owner.run_for(3600) == ["Drawn.", ""]
    await owner.restart()
    await owner.wait_until_idle()
    assert files(owner) == [("chart.png", "photo")]


async def test_a_heartbeat_and_a_woken_turn_bring_their_files(gateway_home):
    gateway_home.put("chart.png", "a picture")
    await gateway_home.start()
    gateway_home.model.script(calls("wait", seconds=600), says("MEDIA: chart.png"))
    await gateway_home.chat("the chart, later")
    await gateway_home.run_for(600)
    assert files(gateway_home) == [("chart.png", "photo")]
    gateway_home.put("HEARTBEAT.md", "- Send the chart.")
    gateway_home.model.script(says("HEARTBEAT_OK\nMEDIA: chart.png"))
    assert await gateway_home.run_for(1800) == [""]


async def test_where_the_message_tool_would_ask_the_model_is_sent_to_that_tool_once(gateway_home):
    gateway_home.configure(more='[approvals]\nalways = ["message"]')
    gateway_home.put("chart.png", "a picture")
    await gateway_home.start()
    gateway_home.model.script(says("MEDIA: chart.png"), says("MEDIA: chart.png"))
    [notice] = await gateway_home.ask("the chart, please")
    assert "chart.png was not sent. It needs approval" in notice
    gateway_home.model.script(says("MEDIA: chart.png"), calls("message", files=["chart.png"]), says("Sent."))
    await gateway_home.ask("once more")
    assert files(gateway_home) == []
    await gateway_home.ask("/approve")
    assert files(gateway_home) == [("chart.png", "photo")]


async def test_a_restart_between_the_reply_and_its_file_sends_each_once(owner, monkeypatch):
    is_copying = asyncio.Event()

    async def hang(*_):
        is_copying.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(ReplyFileSender, "attach", hang)
        owner.model.script(says("Here.\nMEDIA: out/chart.png"))
        owner.channel.say("the chart, please")
        await is_copying.wait()
        await soon(owner.channel.shown)
        await owner.close()
    await owner.start()
    await soon(lambda: files(owner))
    await owner.restart()
    await owner.wait_until_idle()
    assert owner.channel.shown() == ["Here.", ""]


async def test_a_file_that_a_command_has_left_in_tmp_reaches_the_chat_and_the_web_app(gateway_home, web_client):
    require_sandbox()
    command = "echo sound > /tmp/example-voice-reply.mp3"
    gateway_home.model.script(calls("exec", command=command), says("MEDIA:/tmp/example-voice-reply.mp3"))
    await gateway_home.ask("say it aloud")
    assert files(gateway_home) == [("example-voice-reply.mp3", "audio")]
    page = await web_client.get("/", params={"session": "fake.default:owner"})
    [source] = re.findall(r'<audio [^>]*src="([^"]+)"', page.text)
    assert (await web_client.get(html.unescape(source))).text == "sound\n"


async def test_a_terminal_shows_the_path(home):
    home.put("chart.png", "a picture")
    home.model.script(says("Here.\nMEDIA: chart.png"))
    result = await home.say("the chart, please")
    assert result.reply == "Here."
    assert result.notices == ["File: chart.png"]


async def test_the_web_app_shows_the_file_in_place_of_the_line(gateway_home, web_client):
    gateway_home.put("chart.png", "a picture")
    gateway_home.model.script(says("MEDIA: chart.png"))
    await gateway_home.say("the chart, please")
    page = (await web_client.get("/")).text
    assert 'alt="chart.png"' in page
    assert "MEDIA:" not in page
    assert "nothing to say" not in page
