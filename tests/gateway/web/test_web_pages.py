"""What the pages show is whole and true."""

import os
from urllib.parse import unquote

import pytest

from support.homes import KEY
from support.web_app import read, texts
from yabby.core.messages import OWNER, OutboxMessage
from yabby.core.protocols import Reply
from yabby.core.values import Fault
from yabby.store.snapshots.store import Snapshots
from yabby.testing import call, calls, fails, says


async def test_a_card_for_a_skill_names_each_of_its_files(gateway_home, web_client):
    gateway_home.put("letter.txt", "From a stranger.")
    skill = {"name": "a", "description": "B.", "instructions": "C.", "files": {"d.sh": "echo E"}}
    gateway_home.model.script(calls("read", path="letter.txt"), calls("save_skill", **skill))
    await gateway_home.ask("Keep it")
    page = await read(web_client, "/activity")
    assert texts(page, ".approval .diff > .plain") == ["skills/a/SKILL.md", "skills/a/d.sh"]
    assert texts(page, ".approval .diff > .added")[-2:] == ["C.", "echo E"]


async def test_a_command_cannot_hide_a_line_from_its_card_by_looking_like_a_diff(gateway_home, web_client):
    lines = ["echo hello", "--- 2>/dev/null; rm notes", "+++ 2>/dev/null", "@@ -1 +1 @@", "-x"]
    await gateway_home.say("/rule ask before running commands")
    gateway_home.model.script(calls("exec", command="\n".join(lines)))
    await gateway_home.say("go")
    assert [texts(await read(web_client, each), ".approval .diff > *") for each in ("/chat", "/activity")] == [
        lines
    ] * 2


REST = "Undo the rest, over later changes"


@pytest.mark.parametrize(
    ("since", "chips", "buttons"), [("", ["undone"], []), ("a", ["partly undone"], [REST]), ("ab", [], [REST])]
)
async def test_a_change_is_called_undone_only_as_far_as_it_was(gateway_home, web_client, since, chips, buttons):
    gateway_home.model.script(Reply(tuple(call("write", path=name, content="its") for name in "ab")), says("Done."))
    await gateway_home.say("write")
    for name in since:
        gateway_home.put(name, "mine")
    [change] = gateway_home.app.services[Snapshots].change_sets()
    await web_client.post("/activity/undo", json={"id": change.id})
    card = (await read(web_client, "/activity")).css(".doing")[-1]
    assert texts(card, ".buttons .chip") == chips
    assert texts(card, "button") == buttons


async def test_a_night_of_quiet_runs_does_not_hide_what_was_done_before(gateway_home, web_client, monkeypatch):
    monkeypatch.setattr("yabby.features.activity.items._USUALLY_READ", 20)
    await gateway_home.use("write", path="plan.txt", content="run")
    gateway_home.model.otherwise = says("NO_REPLY")
    gateway_home.job(name="Watch", every="1m", message="look")
    await gateway_home.run_for(30 * 60)
    assert texts(await read(web_client, "/activity"), ".doing ins") == ["run"]


async def test_only_notices_that_were_shown_are_marked_as_read(gateway_home):
    gateway_home.table = ""
    gateway_home.configure()
    await gateway_home.start()
    for number in range(70):
        gateway_home.app.store.outbox.add("main", OWNER, OutboxMessage.notice(f"Notice {number:02}"))
    seen = []
    while shown := texts(page := await read(gateway_home.http, "/activity"), "#letters li"):
        seen += shown
        await gateway_home.http.post(
            "/activity/dismiss", json={"id": page.css_first("#letters input").attributes["value"]}
        )
    assert sorted(seen) == [f"Notice {number:02}" for number in range(70)]


async def test_a_key_is_masked_wherever_a_file_is_only_shown(gateway_home, web_client):
    gateway_home.put("skills/x/SKILL.md", f"---\nname: x\ndescription: Uses {KEY}\n---\n")
    for name in ("MEMORY.md", "conf.txt", "page.html"):
        gateway_home.put(name, f"Uses {KEY}")
    viewers = ("/files?path=MEMORY.md", "/files?path=conf.txt", "/frame?path=page.html")
    for path in ("/settings", "/memory?q=uses", *viewers):
        text = (await web_client.get(path)).text
        assert "Uses" in text, path
        assert KEY not in text, path
    assert KEY in (await web_client.get("/files?path=conf.txt&edit=1")).text


async def test_addresses_and_file_names_are_found_in_chinese_prose(gateway_home, web_client):
    gateway_home.put("out/年度报告.pdf", "x")
    gateway_home.model.script(
        says("见https://zh.example/wiki/北京，和https://a.example/x这页。已保存到out/年度报告.pdf。")
    )
    await gateway_home.say("go")
    page = await read(web_client, "/chat")
    links = [
        unquote(each.attributes["href"]).partition("&at=")[0] for each in page.css(".is-reply :is(.prose a, .name)")
    ]
    assert links == ["https://zh.example/wiki/北京", "https://a.example/x", *["/files?path=out/年度报告.pdf"] * 2]


@pytest.mark.parametrize(("head", "encoding"), [("", "utf-8"), ("", "utf-8-sig"), ('<meta charset="gbk">', "gbk")])
async def test_a_page_is_read_in_the_encoding_that_it_names(gateway_home, web_client, head, encoding):
    gateway_home.put("page.html", f"{head}<h1>报告</h1>".encode(encoding))
    assert texts(await read(web_client, "/frame", path="page.html"), "body") == ["报告"]


async def test_every_listed_file_opens_as_itself(gateway_home, web_client):
    names = ["a.txt", "a.txt ", " b.txt", "~", "~root", "50% & #1?+.txt", os.fsdecode("茶.txt".encode("gbk"))]
    for number, name in enumerate(names):
        gateway_home.put(name, f"content {number}")
    shown = []
    for link in (await read(web_client, "/files", path=".")).css("a.row"):
        shown += texts(await read(web_client, link.attributes["href"]), "pre.source")
    assert sorted(shown) == [f"content {number}" for number in range(len(names))]


async def test_a_failed_turn_keeps_its_own_cause_after_a_later_notice(gateway_home, web_client):
    gateway_home.model.otherwise = says("Fine.")
    for number in range(4):
        await gateway_home.ask(f"Task {number}")
    gateway_home.model.script(fails(Fault.ACCOUNT, "the key is wrong"))
    await gateway_home.ask("Tidy up")
    await gateway_home.ask("/compact")
    assert any("the key is wrong" in each for each in texts(await read(web_client, "/activity"), "p.muted"))
