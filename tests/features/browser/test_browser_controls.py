"""Double and right clicks, lists that take several options, and text whose lines matter."""

from urllib.parse import parse_qs

import pytest

from support.agent_browser import AgentBrowser, paths
from yabby.core.events import Answer

CODE = "def tide(hour):\n    if hour:\n\t\treturn '高  潮'\n\n    return None"


@pytest.fixture
def site(sites):
    return sites(1)[0]


@pytest.fixture
def agent_browser(home, site):
    (agent_browser := AgentBrowser(home, site)).grant(site)
    return agent_browser


async def test_code_keeps_its_lines_when_read_and_when_typed(site, agent_browser):
    coloured = CODE.replace("def", "<span class=k>def</span>").replace("tide", "<a href=/tide>tide</a>")
    site.pages["/"] = f"""<p>Call <code>tide</code> so:</p><ul><li><pre><code>{coloured}</code></pre></li></ul>
        <code>one<br>&nbsp; two</code><form method=post action=/save>
        <textarea name=a aria-label=Source>x\n  y</textarea>
        <input aria-label=Name><button>Save</button></form>"""
    page = await agent_browser.visit(site.url)
    assert "Call tide so:" in page
    assert f"```\n{CODE}\n```" in page
    assert "link “tide” /tide" in page
    assert "one\n  two" in page
    assert "“Source” =]\n```\nx\n  y\n```" in page
    assert "only one line" in await agent_browser.do("type", "Name", text=CODE)
    assert CODE in await agent_browser.do("type", "Source", text=CODE)
    await agent_browser.do("click", "Save")
    assert [parse_qs(x.body) for x in site.visits if x.path == "/save"] == [{"a": [CODE.replace("\n", "\r\n")]}]


@pytest.mark.slow
@pytest.mark.parametrize("has_a_foreign_frame", [False, True])
async def test_an_editor_and_a_frame_keep_lines_too(home, sites, has_a_foreign_frame):
    site, other = sites(2)
    (agent_browser := AgentBrowser(home, site, other)).grant(site)
    other.pages["/"] = "<pre>in\n  a frame</pre>"
    frame = f"<iframe src={other.url}></iframe>" if has_a_foreign_frame else ""
    site.pages["/"] = f"<div contenteditable aria-label=Editor>x</div><textarea aria-label=Box></textarea>{frame}"
    assert ("in\n  a frame" in await agent_browser.visit(site.url)) == has_a_foreign_frame
    for name in ("Editor", "Box"):
        await agent_browser.do("type", name, text="if a:\n    b\nc")
    assert (await agent_browser.do("snapshot")).count("```\nif a:\n    b\nc\n```") == 2


@pytest.mark.slow
async def test_double_and_right_clicks_reach_the_page(site, agent_browser):
    site.pages[
        "/"
    ] = """<p ondblclick="out.append(' opened')" oncontextmenu="out.append(' menu'); return false">notes.txt</p>
        <button onclick="out.append(' click' + event.detail)">Count</button><p id=out>Seen:</p>"""
    await agent_browser.visit(site.url)
    await agent_browser.do("double_click", text="notes.txt")
    await agent_browser.do("right_click", text="notes.txt")
    assert "Seen: opened menu click1 click2" in await agent_browser.do("dblclick", "Count")


@pytest.mark.slow
@pytest.mark.parametrize(("action", "event"), [("double_click", "ondblclick"), ("right_click", "oncontextmenu")])
async def test_such_a_click_asks_before_it_deletes(site, agent_browser, action, event):
    site.pages["/"] = f"""<button {event}="fetch('/api/7', {{method: 'POST'}})">Delete video</button>
        <p {event}="fetch('/videos/8/delete', {{method: 'POST'}})">Tides</p>"""
    await agent_browser.visit(site.url)
    assert "Not sent yet" in await agent_browser.do(action, text="Tides")
    card = await agent_browser.asks(action, "Delete video")
    assert paths(site) == ["/"]
    await agent_browser.answer(card)
    assert paths(site) == ["/", "/api/7"]


@pytest.mark.slow
async def test_such_a_click_needs_the_grant_that_a_click_needs(home, site):
    site.pages["/"] = "<a href=/next>Next</a>"
    await (agent_browser := AgentBrowser(home, site)).visit(site.url)
    for action in ("double_click", "right_click"):
        await agent_browser.answer(await agent_browser.asks(action, "Next"), Answer.NO)
    assert paths(site) == ["/"]


@pytest.mark.slow
async def test_a_double_clicks_second_press_does_not_confirm_what_the_first_has_opened(site, agent_browser):
    site.pages["/"] = """<button onclick="this.hidden = true; next.hidden = false">Options</button>
        <button id=next hidden onclick="fetch('/api/7', {method: 'POST'})">Delete video</button>
        <p><button onclick="confirm('Go on?') && fetch('/asked')">Ask</button>"""
    await agent_browser.visit(site.url)
    assert "clicked only once" in await agent_browser.do("double_click", "Options")
    assert "A dialog asks" in await agent_browser.do("double_click", "Ask")
    assert "A dialog asks" not in await agent_browser.do("dismiss")
    assert paths(site) == ["/"]


@pytest.mark.slow
async def test_several_options_are_chosen_and_one_that_deletes_asks(site, agent_browser):
    site.pages["/"] = """<form method=post action=/apply><select name=do multiple aria-label=Steps>
        <option value=1 selected>Archive<option value=2>Tag<option value=3>Star<option value=4>Delete them</select>
        <select aria-label=Size><option>S<option>M</select><button>Apply</button></form>"""
    await agent_browser.visit(site.url)
    assert "exactly one" in await agent_browser.do("select", "Size", options=["S", "M"])
    assert "no option “Sing”" in await agent_browser.do("select", "Steps", options=["Tag", "Sing"])
    assert "by its words" in await agent_browser.do("select", "Steps", options=["Tag", "4"])
    await agent_browser.do("select", "Steps", options=["Tag", "Delete them"])
    await agent_browser.answer(await agent_browser.asks("click", "Apply"), Answer.NO)
    await agent_browser.do("select", "Steps", options=["Tag", "Star"])
    await agent_browser.do("click", "Apply")
    assert [x.body for x in site.visits if x.path == "/apply"] == ["do=2&do=3"]
