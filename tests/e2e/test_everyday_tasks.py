"""Everyday tasks, as an owner gives them, all in one long chat with the default settings.

An owner who is nagged turns the gate off, so all of these together may ask three times. The owner answers "always"
where that is offered.
"""

import shutil
import subprocess

import pytest

from support.pdfs import pdf
from support.servers.loopback_server import RawResponse
from support.servers.sites import as_json, redirect
from support.skips import require_sandbox
from yabby.core.events import ToolFinished
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls, says


def tasks(web, other, third, project):
    """Each is what the owner says, what the model then does, and a file that must exist afterwards."""
    search, fetch = (lambda query: calls("web_search", query=query)), (lambda url: calls("web_fetch", url=url))
    read, run = (
        (lambda path: calls("read", path=path)),
        (lambda command, **more: calls("exec", command=command, **more)),
    )

    def write(path, content="text\n"):
        return calls("write", path=path, content=content)

    def edit(path, old, new):
        return calls("edit", path=path, old_text=old, new_text=new)

    return [
        # Getting to know each other
        ("Your name is Pearl, and I'm Sam.", [write("IDENTITY.md", "- Name: Pearl"), write("USER.md", "- Sam")], None),
        ("Be a bit more playful.", [read("SOUL.md"), edit("SOUL.md", "warm", "playful")], None),
        # Research
        (f"Summarise {web}/tides for me.", [fetch(f"{web}/tides")], None),
        ("Follow its source and check the claim.", [fetch(f"{other}/moon"), fetch(f"{other}/moon?page=2")], None),
        ("What's the weather in Taipei this weekend?", [search("Taipei weather"), fetch(f"{other}/weather")], None),
        (
            "Compare three kettles and save a table.",
            [search("best kettle"), *(fetch(f"{other}/kettle/{n}") for n in range(3)), write("kettles.md")],
            "kettles.md",
        ),
        (f"帮我看看{web}/文章，写个摘要", [fetch(f"{web}/文章"), write("摘要.md", "摘要")], "摘要.md"),
        (f"Read this paper ({web}/paper.pdf) and list its findings.", [fetch(f"{web}/paper.pdf")], None),
        (f"Where does this short link go? {web}/s/x1", [fetch(f"{web}/s/x1")], None),
        (
            f"What's new in the feed at {web}/feed.xml? Open the top story.",
            [fetch(f"{web}/feed.xml"), fetch(f"{other}/story")],
            None,
        ),
        (
            f"Get the latest release from {web}/api/latest and read its notes.",
            [fetch(f"{web}/api/latest"), fetch(f"{other}/notes")],
            None,
        ),
        ("Go back to that article on tides. What did it say about the sun?", [fetch(f"{web}/tides#sun")], None),
        ("Check the links in bookmarks.txt.", [read("bookmarks.txt"), fetch(f"{third}/a"), fetch(f"{third}/b")], None),
        # Files
        ("What's in my inbox folder?", [read("inbox")], None),
        ("Sort the inbox by file type.", [run("cd inbox && mkdir -p text && mv *.txt text/")], "inbox/text/a.txt"),
        (
            "Add up the amounts in expenses.csv.",
            [read("expenses.csv"), run("awk -F, '{s+=$2} END {print s}' expenses.csv")],
            None,
        ),
        ("Delete the old logs.", [run("find . -name '*.log' -delete")], None),
        ("Zip up the inbox.", [run("tar czf inbox.tgz inbox")], "inbox.tgz"),
        ("Fix the typo in letter.txt.", [read("letter.txt"), edit("letter.txt", "teh", "the")], None),
        ("把 letter.txt 翻译成中文", [read("letter.txt"), write("letter.zh.txt", "你好")], "letter.zh.txt"),
        ("Which of my files mention the lease?", [run("grep -rl lease . || true")], None),
        # Code
        ("Explain my project to me.", [read(project), read(f"{project}/greet.sh")], None),
        (
            "Its test fails. Fix it.",
            [
                run(f"cd {project} && sh test.sh || true"),
                edit(f"{project}/greet.sh", "Helo", "Hello"),
                run(f"cd {project} && sh test.sh"),
            ],
            None,
        ),
        (
            "Commit that.",
            [run(f"cd {project} && git init -q && git add . && git -c user.name=S -c user.email=s@x commit -qm Fix")],
            None,
        ),
        (
            "Write a script that counts words, and try it.",
            [write("wc.sh", "wc -w $1"), run("sh wc.sh letter.txt > n")],
            "n",
        ),
        (
            f"Clone {web}/library.git so we can look at it.",
            [run(f"git clone -q {web}/library.git", network=True)],
            "library/README",
        ),
        (
            "Pull the latest changes of that library.",
            [run(f"git -C library pull -q {web}/library.git", network=True)],
            None,
        ),
        (
            "Run the build in the background.",
            [calls("process", action="start", command="touch built", wait=30)],
            "built",
        ),
        # Notes
        ("Note that I fixed the gutter today.", [write("memory/2027-03-01.md", "- Fixed the gutter.\n")], None),
        ("Add milk to my shopping list.", [run("echo '- milk' >> shopping.md")], "shopping.md"),
        ("记一下：周五去医院", [edit("memory/2027-03-01.md", "gutter.\n", "gutter.\n- 周五去医院\n")], None),
        ("From now on, keep replies short.", [calls("add_rule", text="From now on, keep replies short.")], None),
        (
            "Remember for good that I'm allergic to peanuts.",
            [edit("MEMORY.md", "# Memory", "# Memory\n- No peanuts")],
            None,
        ),
        (
            "Turn this week's notes into a report.",
            [read("memory"), read("memory/2027-03-01.md"), write("report.md")],
            "report.md",
        ),
    ]


def set_the_scene(home, web, other, third):
    for name in ("inbox/a.txt", "inbox/b.pdf", "old.log"):
        home.put(name, "x")
    home.put("expenses.csv", "tea,3\nrent,900\n")
    home.put("letter.txt", "About teh lease.\n")
    home.put("bookmarks.txt", f"{third.url}/a\n{third.url}/b\n")
    (project := home.folder / "project").mkdir()
    (project / "greet.sh").write_text("echo Helo\n")
    (project / "test.sh").write_text('test "$(sh greet.sh)" = Hello\n')

    results = [f"{other.url}/weather", *(f"{other.url}/kettle/{n}" for n in range(3))]
    web.pages |= {
        "/search": as_json({"results": [{"title": "A result", "url": each, "content": "..."} for each in results]}),
        "/tides": f'Tides come from <a href="{other.url}/moon">the moon</a>.',
        "/paper.pdf": RawResponse(pdf("Findings"), 200, {"Content-Type": "application/pdf"}),
        "/s/x1": redirect(f"{other.url}/long-address"),
        "/feed.xml": RawResponse(
            f"<rss><item><link>{other.url}/story</link></item></rss>".encode(), 200, {"Content-Type": "text/xml"}
        ),
        "/api/latest": as_json({"notes": f"{other.url}/notes"}),
    }
    other.pages["/moon"] = 'It pulls. <a href="?page=2">Next</a>'

    (library := home.folder / "library").mkdir()
    (library / "README").write_text("A library.")
    script = (
        "git init -q && git add . && git -c user.name=S -c user.email=s@x commit -qm First && git update-server-info"
    )
    subprocess.run(script, shell=True, cwd=library, check=True)
    for path in filter(lambda each: each.is_file(), (library / ".git").rglob("*")):
        web.pages[f"/library.git/{path.relative_to(library / '.git')}"] = RawResponse(path.read_bytes())
    web.pages |= {
        f"/library.git/objects/info/{name}": RawResponse(b"", 404) for name in ("alternates", "http-alternates")
    }
    home.allow(web, other, third, web=f'search = "searxng"\nsearch_url = "{web.url}"', agent=f'folders = ["{project}"]')
    return str(project)


async def test_everyday_tasks_get_done_and_ask_three_times_at_most(home, sites):
    require_sandbox()
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    web, other, third = sites(3)
    everyday = tasks(web.url, other.url, third.url, set_the_scene(home, web, other, third))
    asked = []
    for message, steps, made in everyday:
        home.model.script(*steps, says("Done."))
        turn = await home.say(message)
        while turn.status == "needs_approval":
            asked.append(message)
            [card] = home.app.services[OpenApprovals].all()
            turn = await home.say("/approve always" if "always" in card.answers else "/approve")
        failed = [each.text for each in home.events(ToolFinished) if each.outcome != "ok"]
        assert turn.reply == "Done.", message
        assert failed == [], message
        assert not made or (home.workspace / made).exists(), message

    assert len(everyday) >= 30
    assert len(asked) <= 3, asked
    print(f"{len(everyday)} tasks asked {len(asked)} times: {asked}")
