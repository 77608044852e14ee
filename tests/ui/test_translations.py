"""The web app's three languages."""

import ast
import re
from pathlib import Path

import pytest
from jinja2 import Environment, nodes

import yabby
from yabby.core.notices import Notice
from yabby.sessions.chat_commands import ChatCommands
from yabby.ui.web.translations import catalogue, language, preferred

SOURCE = Path(yabby.__file__).parent


def texts_on_pages():
    for path in SOURCE.glob("*/*/templates/*.html"):
        for call in Environment().parse(path.read_text("utf-8")).find_all(nodes.Call):
            if getattr(call.node, "name", "") == "_":
                yield call.args[0].value
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and re.fullmatch(r"_|.*\.(?:_)?language", ast.unparse(node.func)):
                yield node.args[0].value


def test_every_text_on_a_page_has_its_chinese_and_none_is_left_over():
    assert set(texts_on_pages()) == set(catalogue()["pages"])


def test_a_translation_is_chinese_and_has_the_values_of_its_english():
    for table in catalogue().values():
        for english, (simplified, traditional) in table.items():
            values = [set(re.findall(r"\{(\w+)\}", each)) for each in (english, simplified, traditional)]
            assert values[1] == values[2], english
            assert values[0] ^ values[1] in (set(), {"name", "month"}, {"advice"}), english  # said another way
            assert english not in (simplified, traditional) or english in ("API", "Webhook"), english
            simplified.encode("gbk"), traditional.encode("cp950")  # neither has the other's characters


async def test_every_translated_notice_is_one_that_the_source_has(home):
    trees = [ast.parse(each.read_bytes()) for each in SOURCE.rglob("*.py")]
    written = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    summaries = {each.summary for each in home.app.services[ChatCommands].values()}
    assert set(catalogue()["notices"]) - written - summaries == set()


@pytest.mark.parametrize(
    ("accepted", "chosen", "shown"),
    [
        ("zh-CN,zh;q=0.9,en;q=0.8", None, "zh-Hans"),
        ("zh-TW", None, "zh-Hant"),
        ("ZH-hk", None, "zh-Hant"),
        ("zh-Hans-HK", None, "zh-Hans"),
        ("en-GB,zh;q=0.5", None, "en"),
        ("ja, zh-Hant;q=0.5", None, "zh-Hant"),
        ("", None, "en"),
        ("zh-CN", "en", "en"),
        ("zh-CN", "klingon", "zh-Hans"),
    ],
)
def test_the_language_is_the_chosen_one_or_the_browsers(accepted, chosen, shown):
    assert preferred(chosen, accepted) == shown


def test_a_notices_values_stay_as_they_are():
    notice = Notice("Saved to {name}: {text}", name="{n}.md", text="it only looks")
    translated = language("zh-Hans").translate(Notice.lines([notice, Notice("Something new.")]))
    assert "{n}.md" in translated
    assert "it only looks" in translated
    assert "Saved" not in translated
    assert translated.endswith("\nSomething new.")
