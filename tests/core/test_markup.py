"""From markdown to messages that fit, with nothing lost."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yabby.channels import Rich
from yabby.channels.markdown import styled
from yabby.channels.splitting import split, utf16_length


def pieces(rich, style):
    return [rich.text[each.start : each.end] for each in rich.spans if each.style == style]


def parts(rich, most):
    return list(split(rich, most, lambda part: utf16_length(part.plain().text) <= most))


@pytest.mark.parametrize(
    ("markdown", "text", "bold"),
    [
        ("**注意：**明天休息", "注意：明天休息", ["注意："]),
        ("请看**“这个”**东西，和**那个（乙）**吧", "请看“这个”东西，和那个（乙）吧", ["“这个”", "那个（乙）"]),
        ("a<b & c_d <b>x</b> snake_case_name", "a<b & c_d <b>x</b> snake_case_name", []),
        ("2 * 3 * 4，三 * 四", "2 * 3 * 4，三 * 四", []),
        ("# Plan\n\n1. one\n   - sub\n2. **two**", "Plan\n\n1. one\n   • sub\n2. two", ["Plan", "two"]),
        ("see [1]\n\n[1]: https://example.org/a", "see [1]\n\n[1]: https://example.org/a", []),
        ("[the file](notes/报告.md)", "the file (notes/报告.md)", []),
        ("#", "#", []),
        ("**5**kg, *so* and ~~not~~ a\\_b", "5kg, so and not a_b", ["5"]),
        ("10. ten\n9. nine\n\n---\n1. a\n1. b\n\n+ more", "10. ten\n9. nine\n\n———\n\n1. a\n2. b\n\n+ more", []),
    ],
)
def test_fault_26_markdown_reads_as_it_was_meant(markdown, text, bold):
    rich = styled(markdown)
    assert rich.text == text
    assert pieces(rich, "bold") == bold


@pytest.mark.parametrize(
    "text",
    [
        "价格是3*4元，另一个是5*6元，体积是长*宽*高",
        "2*3*4 = 24, and 2**10 or 3**2",
        "138****5678和139****1234",
        "删除*.log和*.tmp文件, src/**/*.py and lib/**/*.js",
        "3~~5天，或者7~~9天",
        "__init__.py and __main__.py",
        r"C:\Users\me\.ssh and \\nas\share\_old and C:\_a, or \d+\.\d+",
        "| command | does |\n|---|---|\n| `ps | grep x` | finds it |",
    ],
)
def test_fault_26_numbers_globs_paths_and_cells_stay_as_they_are(text):
    assert styled(text).text == text


def test_fault_26_a_table_lines_up_or_becomes_a_list():
    narrow = styled("| 城市 | T |\n|---|---|\n| 台北 | 25 |\n| Oslo city | -3 |")
    assert pieces(narrow, "block") == ["城市       T\n---------  --\n台北       25\nOslo city  -3"]
    wide = styled(f"| 名 | 说明 |\n|---|---|\n| 甲 | {'长' * 30} |\n| 乙 | [x](https://example.org) |")
    assert wide.plain().text == f"名: 甲\n说明: {'长' * 30}\n\n名: 乙\n说明: x (https://example.org)"


def test_a_picture_is_only_a_link_and_plain_text_keeps_addresses():
    rich = styled("![chart](https://example.org/c.png?d=1) and <https://example.org/b>")
    assert rich.plain() == Rich("chart (https://example.org/c.png?d=1) and https://example.org/b")


def test_what_is_nested_too_deeply_stays_as_it_is():
    for markdown in (">" * 300 + " deep", "- " * 300 + "deep", "**a " * 300 + "deep" + " a**" * 300):
        assert "deep" in styled(markdown).text


def test_fault_25_code_stays_code_in_every_part():
    code = "\n".join(f"    print({n})  # <b> & `x`" for n in range(350))
    found = parts(styled(f"Here:\n\n```python\n{code}\n```"), 4096)
    assert len(found) == 3
    assert "\n".join(text for part in found for text in pieces(part, "block")) == code
    assert {each.value for part in found for each in part.spans} == {"python"}


@pytest.mark.parametrize("character", ["😀", "👨‍👩‍👧", "🇹🇼", "👍🏽", "é"])
def test_fault_25_no_character_is_cut_in_two(character):
    found = parts(Rich(character * 40), 25)
    assert "".join(each.text for each in found) == character * 40
    assert {each.text.replace(character, "") for each in found} == {""}


_MARKDOWN = st.lists(st.sampled_from([*"ab 字。😀\n*_`>|-#~", "\n\n", "```", "**", "[x](http://e.org)"]), max_size=120)


@given(_MARKDOWN.map("".join), st.integers(25, 80))
def test_parts_fit_and_lose_nothing(markdown, most):
    rich = styled(markdown)
    found = parts(rich, most)
    assert "".join("".join(each.text for each in found).split()) == "".join(rich.text.split())
    for part in found:
        assert 0 < utf16_length(part.plain().text) <= most
        assert all(0 <= each.start < each.end <= len(part.text) for each in part.spans)
