"""Every message in the source has its translations, and the script that keeps them finds what it should."""

import ast
import re
from io import BytesIO

import pytest
from babel.messages.pofile import read_po

from support.translations import script
from yabby.translations import ENGLISH, LANGUAGES

Source = script.Source


def catalogue_of(entries):
    return read_po(BytesIO(f'msgid ""\nmsgstr "Language: zh_Hans\\n"\n\n{entries}'.encode()))


def test_every_message_is_translated_and_none_is_left_over():
    """If this fails, run `.venv/bin/python scripts/translations.py`, and translate what it lists."""
    sources = script.extract()
    for code in LANGUAGES.keys() - {ENGLISH}:
        assert list(script.problems(script.read(code), sources)) == [], code


@pytest.mark.parametrize(("code", "encoding"), [("zh-Hans", "gb2312"), ("zh-Hant", "cp950")])
def test_a_chinese_catalogue_has_only_its_own_script_and_no_english_sentence(code, encoding):
    for message in [each for each in script.read(code) if each.id]:
        text = message.string if isinstance(message.string, str) else message.string[0]
        "".join(re.findall("[一-鿿]", text)).encode(encoding)
        assert not re.search(r"\b(?:the|is|was|cannot)\b", re.sub(r"\{\w+\}", "", text)), message.id


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ("", "missing: Saved {name}."),
        ('msgid "Saved {name}."\nmsgstr ""', "untranslated: Saved {name}."),
        ('#, fuzzy\nmsgid "Saved {name}."\nmsgstr "已保存 {name}。"', "fuzzy: Saved {name}."),
        ('msgid "Saved {name}."\nmsgstr "已保存 {file}。"', "other placeholders: Saved {name}."),
        ('msgid "Saved {name}."\nmsgstr "已保存 {name。"', "other placeholders: Saved {name}."),
        ('msgid "Saved {name}."\nmsgstr "已保存 {name}。"\n\nmsgid "Gone."\nmsgstr "没了。"', "obsolete: Gone."),
        ('msgid "Saved {name}."\nmsgstr "已保存 {name}。"\n\n#~ msgid "Gone."\n#~ msgstr "没了。"', "obsolete: Gone."),
    ],
)
def test_each_kind_of_problem_is_found(entries, problem):
    assert list(script.problems(catalogue_of(entries), {Source("Saved {name}.")})) == [problem]


def test_a_reworded_message_keeps_its_translation_as_fuzzy():
    old = catalogue_of('msgid "The file was saved."\nmsgstr "文件已保存。"')
    [message] = [each for each in script.updated(old, {Source("The file is saved.")}) if each.id]
    assert message.string == "文件已保存。"
    assert message.fuzzy


def test_messages_are_found_in_python_and_in_templates():
    code = '''
_FULL = "It is full."
async def _go(turn, argument):
    """Go on. Or not."""
    template = "One." if argument else "Two."
    turn.tell(Notice(template), Notice(_FULL), Notice.plural("{n} file", "{n} files", 2))
    return Action(verb="dig"), Notice.in_context("month", "May"), view.language("Today")
GO = ChatCommand("go", _go)
'''
    plain = {Source(each) for each in ("Go on. Or not.", "Go on", "One.", "Two.", "It is full.", "Today")}
    others = {Source("{n} file", "{n} files"), Source("dig", context="verb"), Source("May", context="month")}
    assert set(script.in_python(ast.parse(code))) == plain | others
    html = '{{ _("Save") }} {{ _.plural("{n} day", "{n} days", 3) }}'
    assert set(script.in_template(html)) == {Source("Save"), Source("{n} day", "{n} days")}
