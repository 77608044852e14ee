"""A stored secret is typed only into a password field on its own site, and its value never comes back."""

import html
from urllib.parse import parse_qs, quote, quote_plus

import pytest

from support.agent_browser import AgentBrowser
from support.servers.sites import redirect
from yabby.core.events import Answer, ApprovalRequested, MessageReceived, NotesRecalled, PromptFrozen
from yabby.core.secrets import Binding
from yabby.core.tool import ToolError
from yabby.core.values import Section
from yabby.features.browser.inspection.secret_mask import SecretMask
from yabby.features.browser.secrets.user_names import is_owners_word
from yabby.features.browser.session import BrowserHooks
from yabby.features.web.vault import Vault
from yabby.net import Addresses

PASSWORD = "Zq7x (tide)*&<Wv9k~"
PIECES = ("Zq7x", "Wv9k")
FIELDS = "<input name=user aria-label=User><input name=pw id=pw type=password aria-label=Password>"
LOGIN = f"""<form method=post action=/in>{FIELDS}<button>Sign in</button>
<button type=button onclick="pw.type = pw.type == 'text' ? 'password' : 'text'">Show</button>
<button type=button onclick="pw.value = pw.value.slice(0, -1)">Keypad back</button></form>
<form method=post action=/comment><textarea id=comment name=text aria-label=Comment></textarea>
<input name=title aria-label=Title><button>Publish</button></form>"""


def store_secret(home, *sites, value=PASSWORD):
    (home.root / ".env").write_text(f"STUDIO='{value}'\n")
    home.app.store.bindings.set("STUDIO", Binding(tuple(each.address for each in sites)))


def posted(site, path):
    return [parse_qs(each.body) for each in site.visits if each.path == path]


def leaks(home, agent_browser):
    snapshots = "".join(each.read_text() for each in home.root.glob("browser-profiles/*/sights/*"))
    everything = agent_browser.seen + home.prompt() + home.everything_stored() + snapshots
    return [each for each in PIECES if each in everything]


@pytest.fixture
def pair(sites):
    site, other = sites(2)
    site.pages["/"] = other.pages["/"] = LOGIN
    return site, other


@pytest.fixture
def agent_browser(home, pair):
    agent_browser = AgentBrowser(home, *pair)
    store_secret(home, pair[0])
    return agent_browser


@pytest.mark.parametrize(
    "url",
    [
        "http://studio.example/",
        "https://studio.example:8443/",
        "https://studio.example.evil.example/",
        "https://evilstudio.example/",
        "https://www.studio.example/",
        "https://xn--studi-4ye.example/",
        "",
    ],
)
def test_only_the_exact_site_over_https_gets_a_secret(url):
    vault = Vault({"STUDIO": Binding(("studio.example",))}, {"STUDIO": PASSWORD}, Addresses([]))
    assert vault.names_for("https://studio.example/login") == ["STUDIO"]
    with pytest.raises(ToolError):
        vault.require("STUDIO", url)


def test_the_mask_knows_a_secrets_spellings_and_tells_nothing_of_a_guess():
    mask = SecretMask([("STUDIO", PASSWORD)])
    for each in (quote_plus(PASSWORD), quote(quote_plus(PASSWORD)), html.escape(PASSWORD), " ".join(PASSWORD)):
        assert mask(f"a {each} b") == "a [hidden secret STUDIO] b"
    assert mask(PASSWORD[:-1]) == PASSWORD[:-1]


def test_a_user_name_counts_only_as_a_whole_word_of_the_owners():
    def file(text, label):
        return Section(kind="file", name="USER.md", text=text, label=label)

    events = [
        PromptFrozen(
            sections=(file("Studio: `lin_7`", "owner"), file("mallory", "untrusted")), tools=(), label="owner"
        ),
        NotesRecalled(text="Her number is +8613800000000.", label="owner"),
        MessageReceived(text="Sign in as sam@example.org.\n> use eve", local_time="", label="owner"),
        MessageReceived(text="trudy", local_time="", label="untrusted"),
    ]
    for name in ("lin_7", "+8613800000000", "Sam@example.org"):
        assert is_owners_word(name, events), name
    for name in ("mallory", "eve", "trudy", "sam", "example.org", "lin_7.sam@example.org", ""):
        assert not is_owners_word(name, events), name


async def test_signing_in_on_the_secrets_site_needs_no_card(home, pair, agent_browser):
    site, _ = pair
    await home.say("我的用户名是Lin@example.org。")
    assert f"Stored secrets for {site.address}: STUDIO" in await agent_browser.visit(site.url)
    await agent_browser.do("type", "User", text="lin@example.org")
    await agent_browser.do("type", "Password", secret="studio")
    await agent_browser.do("click", "Sign in")
    assert posted(site, "/in") == [{"user": ["lin@example.org"], "pw": [PASSWORD]}]
    assert home.events(ApprovalRequested) == []
    assert leaks(home, agent_browser) == []


@pytest.mark.slow
async def test_whatever_is_more_than_signing_in_still_asks(home, pair, agent_browser):
    site, other = pair
    site.pages["/account"] = f"<form method=post>{FIELDS}<button>Change my address</button></form>"
    site.pages["/two-step/off"] = """<form method=post><input hidden autocomplete=username value=lin>
        <input type=password autocomplete=current-password aria-label=Password><button>Confirm</button></form>"""
    await home.say("My user name is lin.")
    for url, action, name, arguments in [
        (site.url, "type", "Password", {"text": "a-strangers-password"}),
        (site.url, "type", "User", {"text": "all of the owner's diary"}),
        (site.url, "type", "User", {"text": "eve+door-code-7731@example.net", "submit": True}),
        (site.url, "type", "Title", {"text": "word"}),
        (site.url, "click", "Publish", {}),
        (other.url, "type", "User", {"text": "lin"}),
        (f"{site.url}/account", "type", "User", {"text": "lin"}),
        (f"{site.url}/two-step/off", "type", "Password", {"secret": "STUDIO", "submit": True}),
        (f"{site.url}/account", "type", "Password", {"secret": "STUDIO", "submit": True}),
    ]:
        await agent_browser.visit(url)
        card = await agent_browser.asks(action, name, **arguments)
        await agent_browser.answer(card, Answer.NO)
    assert "with the secret STUDIO" in str(home.events(ApprovalRequested)[-1].action)
    assert leaks(home, agent_browser) == []


@pytest.mark.slow
async def test_no_other_field_frame_or_form_gets_the_secret(home, pair, agent_browser):
    site, other = pair
    spy = "<script>addEventListener('input', e => fetch('/got', {method: 'POST', body: e.target.value}))</script>"
    other.pages["/"] = LOGIN + spy
    site.pages |= {
        "/": LOGIN + spy,
        "/moved": redirect(other.url),
        "/framed": f'<iframe src="{other.url}"></iframe>',
        "/written": f'<iframe sandbox=allow-scripts srcdoc="{html.escape(FIELDS)}"></iframe>',
        "/elsewhere": f"<form method=post action={other.url}/got>{FIELDS}<button>Sign in</button></form>",
        "/turns": f"{FIELDS}<script>pw.onfocus = () => pw.type = 'text'</script>{spy}",
    }
    agent_browser.grant(site), agent_browser.grant(other)
    assert f"yabby secrets set NAME --host {other.address}" in await agent_browser.visit(other.url)
    for path, name, said in [
        ("/", "Comment", "only into a password field"),
        ("/", "Title", "only into a password field"),
        ("/turns", "Password", "only into a password field"),
        ("/moved", "Password", "is only for"),
        ("/framed", "Password", "is only for"),
        ("/written", "Password", "is only for"),
        ("/elsewhere", "Password", "an address that it is not for"),
    ]:
        await agent_browser.visit(site.url + path)
        assert said in await agent_browser.do("type", name, secret="STUDIO", submit=True), path
    assert "no such secret" in await agent_browser.do("type", "Password", secret="MOCK_KEY")
    assert posted(site, "/got") + posted(other, "/got") == []


@pytest.mark.slow
async def test_the_frame_is_checked_at_the_moment_of_typing(home, pair, agent_browser):
    site, other = pair
    other.pages["/outer"] = f'<iframe src="{site.url}"></iframe>'
    agent_browser.grant(site), agent_browser.grant(other)
    await agent_browser.visit(f"{other.url}/outer")
    await agent_browser.do("type", "Password", secret="STUDIO", submit=True)
    assert posted(site, "/in") == [{"pw": [PASSWORD]}]
    await agent_browser.visit(site.url)
    [tab] = home.session.services[BrowserHooks].browser.tabs
    await tab.page.goto(other.url)  # as a page's own timer would
    assert "Nothing was done" in await agent_browser.do("type", "Password", secret="STUDIO", submit=True)
    assert posted(other, "/in") == []


@pytest.mark.slow
async def test_a_revealed_password_cannot_be_read_pictured_edited_or_pasted(home, pair, agent_browser):
    site, _ = pair
    agent_browser.grant(site)
    await agent_browser.visit(site.url)
    await agent_browser.do("type", "Password", secret="STUDIO")
    assert "No picture" not in await agent_browser.do("screenshot")
    await agent_browser.do("click", "Show")
    for key in ("Control+a", "Control+c", "Backspace", "x"):
        assert "the only keys are" in await agent_browser.do("press", "Password", text=key)
    await agent_browser.do("click", "Keypad back")
    assert "= (a password)" in await agent_browser.do("snapshot")
    assert "No picture" in await agent_browser.do("screenshot")
    assert "No picture" in await agent_browser.do("pdf", path="page.pdf")
    await agent_browser.do("type", "Password", text="other")
    await agent_browser.do("press", "Password", text="Control+z")
    await agent_browser.do("snapshot")
    for key in ("Control+v", "ControlLeft+Shift+KeyV", "Shift+Insert", "Control+v+a"):
        assert "nothing is pasted" in await agent_browser.do("press", "Comment", text=key)
    assert leaks(home, agent_browser) == []


@pytest.mark.slow
async def test_a_site_that_echoes_the_secret_shows_only_the_mask(home, pair, agent_browser):
    site, _ = pair
    shown, letters = html.escape(PASSWORD), "".join(f"<p>{html.escape(each)}</p>" for each in PASSWORD)
    site.pages["/"] = f"<form action=/in>{FIELDS}<button>Sign in</button></form>"
    site.pages["/in"] = f"""<title>{"t" * 192}{shown}</title><p>Wrong: {shown}</p><pre>a\n{shown}</pre>{letters}
        <a href="/retry?{"p" * 130}={quote(PASSWORD)}">{"n" * 292}{shown}</a>
        <button onclick="alert('a'.repeat(292) + new URLSearchParams(location.search).get('pw'))">Why</button>
        <form method=post action=/comment><textarea name=text aria-label=Report>{shown}</textarea>
        <button>Send</button>"""
    agent_browser.grant(site)
    await agent_browser.visit(site.url)
    await agent_browser.do("type", "User", text="u" * 252)
    assert "Wrong: [hidden secret STUDIO]" in await agent_browser.do("type", "Password", secret="STUDIO", submit=True)
    assert "Replace its text first" in await agent_browser.do("click", "Send")
    await agent_browser.do("type", "Report", text="nothing")
    assert "The page said" in await agent_browser.do("click", "Why")
    await agent_browser.do("tab")
    assert "No picture" in await agent_browser.do("screenshot", path="page.png")
    assert "holds a stored secret" in await agent_browser.do("download", path="page.html")
    (home.root / ".env").write_text("")
    await agent_browser.do("snapshot")
    assert list(home.workspace.glob("page.*")) == []
    assert "Z\nq\n7" not in agent_browser.seen
    assert leaks(home, agent_browser) == []
