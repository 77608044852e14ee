"""The `manual` tool. The questions are model-written."""

import re

import pytest

from support.paths import ROOT
from yabby.core.events import ToolFinished
from yabby.core.values import Label
from yabby.features.manual.pages import PARTS
from yabby.testing import calls


def sections_in(result):
    return re.findall(r"(?m)^## .* \((\S+#\S*)\)$", result)


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("How do I keep you quiet at night?", "guides/jobs"),
        ("connect my gmail", "guides/mail"),
        ("怎么接入飞书", "guides/chat-apps/feishu"),
        ("怎么接入微信", "guides/chat-apps/wechat"),
        ("怎么接入企业微信", "guides/chat-apps/wecom"),
        ("怎么接入钉钉", "guides/chat-apps/dingtalk"),
        ("可以看我的行事曆嗎", "guides/calendar"),
        ("复核", "guides/second-looks"),  # this is known only from the catalogue
    ],
)
async def test_a_question_in_either_language_finds_its_page(home, query, page):
    result = await home.use("manual", query=query)
    assert page in [each.partition("#")[0] for each in sections_in(result)[:3]]
    assert len(result.encode()) <= 9000


async def test_it_is_the_owners_text_and_never_repeats_the_query(home):
    for query in ("heartbeat zebrafinch", "zebrafinch", "jobs#zebrafinch"):
        assert "zebrafinch" not in await home.use("manual", query=query)
    assert {each.label for each in home.events(ToolFinished)} == {Label.OWNER}


async def test_an_empty_query_lists_every_page_for_owners(home):
    listed = {line.partition(":")[0] for line in (await home.use("manual")).splitlines()[1:]}
    files = [
        each
        for part in PARTS
        for each in (ROOT / "docs" / part).rglob("*.md")
        if ".zh" not in each.suffixes
        if each.stem != "figures"
    ]
    assert listed == {each.relative_to(ROOT / "docs").with_suffix("").as_posix() for each in files}


@pytest.mark.parametrize("name", ["guides/own-tools", "docs/guides/own-tools.md", "Own-Tools", "The agent's own tools"])
async def test_a_pages_name_gives_the_whole_page(home, name):
    found = sections_in(await home.use("manual", query=name))
    assert found[:2] == ["guides/own-tools#the-agents-own-tools", "guides/own-tools#writing-the-script"]
    assert found[-1] == "guides/own-tools#limits"


async def test_a_link_in_a_section_can_be_given_as_a_query(home):
    assert "(guides/safety#self-files)" in await home.use("manual", query="guides/jobs#heartbeat")
    assert sections_in(await home.use("manual", query="guides/safety#self-files")) == ["guides/safety#self-files"]


async def test_a_small_window_gets_what_fits_and_the_names_of_the_rest(home):
    home.model.context_window = 8_000
    result = await home.use("manual", query="guides/safety")
    assert len(result.encode()) <= 4000
    assert "More, each to be given as the query: guides/safety#" in result


@pytest.mark.parametrize("tool", ["manual", "status"])
async def test_a_group_and_a_guest_get_neither_the_manual_nor_the_status(gateway_home, tool):
    await gateway_home.start()
    for sender, facts in (("guest", {}), ("owner", {"chat": "club", "in_group": True, "mentioned": True})):
        gateway_home.model.script(calls(tool))
        await gateway_home.ask("tell me", sender, **facts)
        assert "There is no tool" in gateway_home.results()[-1]


@pytest.mark.parametrize(("query", "tool"), [("documentation", "manual"), ("cost", "status"), ("heartbeat", "status")])
async def test_both_are_found_on_demand(home, query, tool):
    assert f'"name":"{tool}"' in await home.use("find_tools", query=query)


def test_the_docker_image_is_built_with_the_manual():
    assert {f"COPY docs/{x} docs/{x}" for x in PARTS} <= set((ROOT / "Dockerfile").read_text().splitlines())


async def test_the_page_on_openclaw_is_for_questions_about_it(home):
    assert "start/openclaw" not in await home.use("manual", query="quiet hours at night, do not disturb")
    assert sections_in(await home.use("manual", query="openclaw activeHours"))[0].startswith("start/openclaw")
