"""Task lists, line breaks in cells and formulas are drawn, and wide tables and long headings can be read on a phone."""

import pytest
from playwright.async_api import expect

from support.web_app import PHONE, read, texts
from yabby.testing import says


async def reply(home, client, text):
    home.model.script(says(text))
    await home.say("go")
    return (await read(client, "/chat")).css_first(".is-reply .prose")


async def test_task_lists_and_line_breaks(gateway_home, web_client):
    text = "- [x] **Tent**\n- [ ] Rope\n- [x](https://example.org)\n\n|a|b|\n|-|-|\n|one<br>two<BR/>three|`<br>`|"
    shown = await reply(gateway_home, web_client, text)
    assert ["checked" in each.attributes for each in shown.css("li input")] == [True, False]
    assert texts(shown, "li") == ["Tent", "Rope", "x"]
    assert len(shown.css("td br")) == 2
    assert texts(shown, "td code") == ["<br>"]


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        (r"So $$\frac{a_1}{b_2} * c * d$$ holds.", ["a1b2*c*d"]),
        ("Thus\n$$\na\n- b\n=\nc\n$$\nand on.", ["a−b=c"]),
        (r"面积是\(\pi r^2\)，即 \[ A < 4 \cdot r \] 和 $x^2$。", ["πr2", "A<4·r", "x2"]),
        ("It costs $5 or $10, 价格$5，原价$10, $$ or $$$.", []),
        (r"Set $HOME/$USER_NAME and `$a^2$`, see \[1\] and \$x^2\$.", []),
        ("The PID is $$ and then run kill -9 $$ now, with $HOME/a=b:$/x set.", []),
        (r"\[ a \\[2pt] b^2 \] and $$x \text{ for all real } y$$", ["ab2", "x for all real y"]),
    ],
)
async def test_formulas_are_drawn_and_prices_are_not(gateway_home, web_client, text, formulas):
    assert texts(await reply(gateway_home, web_client, text), "math") == formulas


@pytest.mark.parametrize(
    "latex",
    [
        r"\href{javascript:alert(1)}{x}",
        r"\text{<img src=x onerror=alert(1)>} \text{&lt;script&gt;}",
        r"\style{position:fixed}{x} \color{red}{y} \class{approval}{z}",
        r"\def\a{\a\a}\a",
        "{" * 900 + "x" + "}" * 900,
        r"\frac{",
    ],
)
async def test_a_formula_brings_no_markup_and_a_broken_one_stays_text(gateway_home, web_client, latex):
    shown = await reply(gateway_home, web_client, f"$${latex}$$ end")
    assert shown.css("img, script, [href], [style], [mathcolor], .approval") == []
    assert shown.css("math") or latex in shown.text()
    assert shown.text().strip().endswith("end")


async def test_on_a_phone_a_wide_chinese_table_scrolls_and_a_long_title_is_whole(gateway_home, owner_browser):
    cell = "这是一段比较长的中文说明文字用来测试"
    gateway_home.model.script(says(f"|名称|说明|优点|缺点|备注|\n|-|-|-|-|-|\n|{'|'.join([cell] * 5)}|"))
    page = await owner_browser.open("/chat?session=web:0000000a", **PHONE)
    await gateway_home.say("Compare the five heating systems for our house in Harbin", "web:0000000a")
    await expect(page.locator("h1")).to_contain_text("Harbin")
    assert (
        await page.locator("td").first.evaluate("(x) => x.clientWidth / parseFloat(getComputedStyle(x).fontSize)") > 10
    )
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert await page.locator("h1").evaluate(
        "(x) => x.scrollWidth <= x.clientWidth && x.scrollHeight < x.clientHeight + 5"
    )


@pytest.mark.parametrize(
    "latex",
    [
        r"\begin{aligned} a &= b \\ c &= d \end{aligned}",
        r"\begin{alignat}{2} a &= b \\ c &= d \end{alignat}",
        r"\begin{gathered} a = b \\ c = d \end{gathered}",
        r"a = b \\ c = d",
        r"a &= b \\ c &= d",
    ],
)
async def test_a_formula_of_several_lines_has_a_row_for_each(gateway_home, web_client, latex):
    assert texts(await reply(gateway_home, web_client, f"$$\n{latex}\n$$"), "mtr") == ["a=b", "c=d"]
