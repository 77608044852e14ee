"""The docs' examples work."""

import re
import subprocess
import sys
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from support.paths import ROOT
from support.polling import until
from support.skips import require_sandbox
from yabby.config import loader, routing
from yabby.config.home import Home
from yabby.features.feature import Feature
from yabby.testing import says

DOCS = ROOT / "docs"
CHINESE_APPS = ["wechat", "wecom", "dingtalk", "qq"]


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)[1]


def test_the_tool_example_runs():
    code = example("guides/writing-a-tool.md", "python")
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stderr == ""


@pytest.mark.slow
def test_the_channel_example_answers_a_message(gateway_process):
    site, chat, page = gateway_process.folder / "site", gateway_process.folder / "chat", "guides/writing-a-channel.md"
    (site / "folder-1.0.dist-info").mkdir(parents=True)
    (site / "folder-1.0.dist-info/METADATA").write_text("Name: folder\nVersion: 1.0\n")
    entry = example(page, "ini").replace("project.entry-points.", "").replace('"', "")
    (site / "folder-1.0.dist-info/entry_points.txt").write_text(entry)
    (site / "yabby_folder.py").write_text(example(page, "python"))
    chat.mkdir()
    (chat / "1.in").write_text("你好", "utf-8")
    gateway_process.environment["PYTHONPATH"], gateway_process.table = (
        str(site),
        example(page, "toml").replace("/srv/chat", str(chat)),
    )
    gateway_process.configure()
    gateway_process.server.script("Hello, **you**.")
    gateway_process.serve()
    until(lambda: [each.read_text() for each in chat.glob("*.out")] == ["Hello, you."])
    assert "你好" in gateway_process.server.requests[0]["messages"][-1]["content"]


def local_links(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    links = [x.attrGet("href") or x.attrGet("src") for block in blocks for x in block.children or ()]
    return [unquote(each) for each in links if each and not urlsplit(each).scheme]


def test_every_link_leads_to_a_file_and_a_heading_and_every_page_is_linked():
    pages, linked = [*DOCS.parent.glob("README*.md"), *DOCS.rglob("*.md")], set()
    for page in pages:
        for link in local_links(page):
            path, _, anchor = link.partition("#")
            linked.add(target := (page.parent / path).resolve() if path else page)
            assert target.exists(), f"{page.name}: {link}"
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings], (page.name, link)
    assert [each.name for each in pages if each.resolve() not in linked] == []


def test_the_settings_example_loads_without_a_warning(tmp_path):
    assert loader.load(Home(tmp_path, tmp_path), {"MY_KEY": "k"}, example("start/settings.md", "toml")).warnings == ()


def test_the_channel_example_loads_without_a_warning(tmp_path):
    loaded = loader.load(
        Home(tmp_path, tmp_path), {"TELEGRAM_BOT_TOKEN": "t"}, example("guides/chat-apps/README.md", "toml")
    )
    assert loaded.warnings == ()
    assert loaded.settings.channels["telegram"]["default"].chats["1001:7"] == "work"


@pytest.mark.parametrize(
    "app", ["whatsapp", "line", "feishu", "slack", *CHINESE_APPS, *(f"{each}.zh" for each in CHINESE_APPS)]
)
def test_a_chat_apps_example_has_known_keys_and_ids_of_its_kind(tmp_path, app):
    text = example(f"guides/chat-apps/{app}.md", "toml")
    loaded = loader.load(Home(tmp_path, tmp_path), dict.fromkeys(re.findall(r"\$\{(\w+)", text), "k"), text)
    [account] = routing.accounts(loaded.settings).values()
    assert loaded.warnings == ()
    assert list(account.id_problems()) == []
    assert len(account.table.owners) == 1


@pytest.mark.parametrize("page", ["skills.md", "mcp.md", "browser.md", "media.md", "mail.md"])
def test_the_other_pages_settings_load_without_a_warning(tmp_path, page):
    assert loader.load(Home(tmp_path, tmp_path), {"MY_KEY": "k"}, example(f"guides/{page}", "toml")).warnings == ()


def test_the_skill_example_has_the_profile_that_it_asks_for(cli_home):
    cli_home.put("skills/tides/SKILL.md", example("guides/skills.md", "markdown"))
    assert cli_home.json("skills", "show", "tides")["profile"] == [
        "reach api.tides.example",
        "use, without seeing, TIDE_KEY (for api.tides.example)",
    ]


async def test_the_own_tool_example_runs(home, sites):
    require_sandbox()
    [site] = sites(1)
    site.pages["/job"] = "It is ready."
    home.allow(site)
    home.put("tools/wait_ready.sh", example("guides/own-tools.md", "bash"))
    await home.say(f"Watch {site.url}/job")
    assert await home.use("wait_ready", url=f"{site.url}/job") == "It is ready."


def example_under(heading):
    """Run the Python example under a heading of extending.md, and return the names that it defines."""
    text = (DOCS / "contributing/extending.md").read_text("utf-8").partition(f"## {heading}\n")[2]
    names = {}
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], names)
    return names


async def test_the_example_of_a_built_in_tool_gets_its_service(home):
    home.features = [example_under("A tool")["FEATURE"]]
    assert await home.use("count_sessions") == "1"


async def test_the_example_of_a_job_kind_runs_and_reports(gateway_home):
    gateway_home.features = [Feature(services=[example_under("A kind of job")["ReviewJob"]])]
    gateway_home.configure(agent='heartbeat = "off"\nreflection = "off"')
    gateway_home.model.script(says("A quiet week."))
    await gateway_home.start()
    assert await gateway_home.run_for(6 * 24 * 3600) == ["A quiet week."]
    assert [each.status for each in gateway_home.runs("review:main")] == ["ok"]


def test_the_files_and_names_that_the_docs_mention_exist():
    source = ROOT / "src/yabby"
    pages = "\n".join(each.read_text("utf-8") for each in DOCS.rglob("*.md"))
    inside = "\n".join(each.read_text("utf-8") for each in (DOCS / "contributing").glob("*.md"))
    paths = {
        *re.findall(r"`(\w+/[\w/]*(?:\.py|\.toml|\.json|/))`", inside),
        *re.findall(r"\btests/[\w/]+(?:\.\w+)?", pages),
    }
    assert [each for each in paths if not ((source / each).exists() or (ROOT / each).exists() or "NAME" in each)] == []
    code = "\n".join(each.read_text("utf-8") for each in source.rglob("*.py"))
    names = {part for each in re.findall(r"`([A-Z][a-z]\w+(?:\.\w+)?)`", inside) for part in each.split(".")} - {"None"}
    assert [each for each in names if not re.search(rf"(?:class|def) {each}\b", code)] == []
