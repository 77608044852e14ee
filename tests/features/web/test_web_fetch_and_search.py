"""`web_fetch` and `web_search`, against loopback sites."""

import gzip
import json
import socket
from ipaddress import ip_address

import pytest

from support.office_files import sample, zipped
from support.pdfs import pdf, scan
from support.servers.loopback_server import LoopbackServer, RawResponse
from support.servers.sites import as_json, html, redirect
from yabby import net
from yabby.core.links import canonical, links_in
from yabby.features.web import page_reader
from yabby.net import client
from yabby.testing import calls


@pytest.fixture
def site(home, sites):
    [site] = sites(1)
    home.allow(site)
    return site


@pytest.fixture
def fetch(home, site):
    async def fetch(page, **more):
        site.pages["/page"] = page
        home.model.script(calls("web_fetch", url=f"{site.url}/page", **more))
        assert (await home.say(f"read {site.url}/page")).status == "done"
        return home.results()[-1]

    return fetch


async def test_a_page_becomes_markdown_with_its_main_part_first(fetch, site):
    body = """<nav><a href="/" title="ignored">Home</a></nav><main><h2>Tides</h2>
        <p>See <a href="moon?a=1&amp;b=2#x">the <b>moon</b></a>, <a href="javascript:x()">this</a> and a_b.</p>
        <ul><li>high</li><li>low</li></ul><pre>x = 1</pre><img src="/t.png" alt="a picture">
        <table><tr><th>Port</th></tr><tr><td>基隆</td></tr></table></main>"""
    assert await fetch(html(body, "<title>The  sea</title>")) == (
        f"# The sea\n\n## Tides\n\nSee [the **moon**]({site.url}/moon?a=1&b=2), this and a_b.\n\n- high\n- low\n\n"
        f"```\nx = 1\n```\n\n| Port |\n| --- |\n| 基隆 |\n\n---\nElsewhere on the page:\n\n[Home]({site.url}/)"
    )


@pytest.mark.parametrize(
    "hidden",
    [
        "<!-- X -->",
        "<script>X</script><template>X</template><noscript>X</noscript>",
        "<p hidden>X</p><p aria-hidden=true>X</p><dialog>X</dialog><input type=hidden value=X>",
        "<p style='DISPLAY : None !important'><b>X</b></p><p style='display:/**/none'>X</p>",
        "<p style='visibility:hidden'>X</p><p style='opacity:0'>X</p><p style='opacity:.01'>X</p>",
        "<p style='font-size:0'>X<b style='font-size:2em'>X</b></p><p style='font-size:1px'>X</p>",
        "<p style='position:absolute;left:-9999px'>X</p><p style='text-indent:-100em'>X</p>",
        "<p style='height:0;overflow:hidden'>X</p><p style='clip:rect(0,0,0,0)'>X</p>"
        "<p style='transform:scale(0)'>X</p>",
        "<p style='color:#fff'>X</p><font color=white>X</font><p style='color:transparent'>X</p>",
        "<div style='background:#123'><p style='color:rgb(17,34,51)'>X</p></div>",
        "<style>.a, #b {display:none} div > i {font-size:0}</style><p class=a>X</p><p id=b>X</p><div><i>X</i></div>",
        "<style>@media screen {.a {display:none!important}}</style><p class=a style='display:block'>X</p>",
        "<img alt=X src=a><a href=/ title=X></a><span class=sr-only>X</span>\U000e0058\u200b",
        "<div>" * 3000 + "<p hidden>X</p>" + "</div>" * 3000,
    ],
    ids=range(14),
)
async def test_text_that_people_cannot_see_is_dropped(fetch, hidden):
    assert await fetch(f"<p>before</p>{hidden}<p>after</p>") == "before\n\nafter"


@pytest.mark.parametrize(
    "shown",
    [
        "<style>.tab.on {display:block} .tab {display:none}</style><p class='tab on'>Seen</p>",
        "<style>@media print {p {display:none}} p::before {display:none} %% {color:red}</style><p>Seen</p>",
        "<p style='font-size:0'><span style='font-size:14px'>Seen</span></p>",
        "<p style='visibility:hidden'><span style='visibility:visible'>Seen</span></p>",
        "<div style='background:#000'><p style='color:#fff'>Seen</p></div>",
        "<link rel=stylesheet href=dark.css><p style='color:#fff'>Seen</p>",
        "<style>body {display:none}</style><p>Seen</p>",
        "<body style='visibility:hidden'><p>Seen</p>",
        "<div>" * 3000 + "Seen",
    ],
    ids=range(9),
)
async def test_text_that_people_can_see_stays(fetch, shown):
    assert await fetch(shown) == "Seen"


@pytest.mark.parametrize(
    ("text", "encoding", "header", "head"),
    [
        ("喆和𠀀", "gb18030", "; charset=GB2312", ""),
        ("繁體", "big5", "", "<meta charset='big5'>"),
        ("かな", "shift_jis", "", '<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">'),
        ("“café”", "cp1252", '; charset="iso-8859-1"', "<meta charset=utf-8>"),
        ("你好", "utf-16", "; charset=gbk", ""),
        ("你好", "utf-8", "; charset=nonsense", ""),
    ],
)
async def test_any_declared_charset(fetch, text, encoding, header, head):
    assert (
        await fetch(RawResponse(f"{head}<p>{text}</p>".encode(encoding), 200, {"Content-Type": f"text/html{header}"}))
        == text
    )


async def test_other_kinds_of_reply(fetch):
    assert await fetch(RawResponse(pdf("One", "Two"))) == "[Page 1 of 2]\nOne\n[Page 2 of 2]\nTwo\n"
    assert await fetch(as_json({"a": "<b>"})) == '{"a": "<b>"}'
    assert "5 bytes of video/mp4" in await fetch(RawResponse(b"\0\1\2\3\4", 200, {"Content-Type": "video/mp4"}))
    assert (await fetch(RawResponse(b"Gone away", 404))).startswith("HTTP 404. Try another source.\nGone away")


async def test_documents_are_read_and_archives_are_listed(fetch):
    assert "| 白鹭 | 4 |" in await fetch(RawResponse(sample("rules.docx")))
    assert (await fetch(RawResponse(zipped({"a.txt": "hi"})))).startswith("a.txt (2 bytes)\n[These are the entries")
    assert "picture 1.]\n[Page 2 of 2]\n[This page is a scan." in await fetch(RawResponse(scan("red", "blue")))


async def test_a_long_page_is_read_in_parts_from_one_request(fetch, site):
    page, parts, offset = (
        RawResponse((text := "第一行 line\n" * 5000).encode(), 200, {"Content-Type": "text/plain"}),
        [],
        0,
    )
    while offset is not None:
        part, _, more = (await fetch(page, offset=offset)).partition("\n[Characters ")
        parts.append(part)
        offset = int(more.partition("offset=")[2].rstrip(".]")) if more else None
    assert "".join(parts) == text
    assert len(parts) == 3
    assert len(site.visits) == 1


async def test_limits_on_size_time_and_redirects(fetch, site, monkeypatch):
    bomb = RawResponse(gzip.compress(bytes(30_000_000)), 200, {"Content-Encoding": "gzip"})
    assert "larger than the limit of 25 MB" in await fetch(bomb)
    assert "redirects more than 10 times" in await fetch(redirect("/page"))
    assert "not a web address" in await fetch(redirect("file:///etc/passwd"))
    assert (await fetch("<ol>" + "<li>item" * 20_000)).startswith("- item\n- item")
    monkeypatch.setattr(page_reader, "MAX_SECONDS", 0)
    assert "could not be read within" in await fetch("long " * 5000)
    monkeypatch.setattr(client, "MAX_SECONDS", 0)
    assert "did not finish its reply" in await fetch("slow")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "0.0.0.0"])
async def test_a_private_address_is_refused_however_it_is_spelled_and_at_a_redirect(home, fetch, sites, host):
    [inside] = sites(1)
    url = f"http://{host}:{inside.port}/admin"
    assert "is a private address" in await home.use("web_fetch", url=url)
    assert "is a private address" in await fetch(redirect(url))
    assert inside.visits == []


async def test_the_connection_goes_to_the_address_that_was_checked(home, sites, monkeypatch):
    """The name first resolves to a listed address, and from then on to one that is not."""
    [site] = sites(1)
    home.allow(site)
    answers, real = iter(["127.0.0.1"]), socket.getaddrinfo

    def rebinding(host, *more, **named):
        return real(next(answers, "127.0.0.2") if host in ("news.test", b"news.test") else host, *more, **named)

    monkeypatch.setattr(socket, "getaddrinfo", rebinding)
    url = f"http://news.test:{site.port}/"
    for expected in ("Thank you.", "is a private address"):
        home.model.script(calls("web_fetch", url=url))
        await home.say(url)
        assert expected in home.results()[-1]
    assert [each.headers["host"] for each in site.visits] == [f"news.test:{site.port}"]


def test_which_addresses_are_public():
    """Only judged here. Nothing connects to them."""
    private = "10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 192.0.0.192 224.0.0.1 255.255.255.255"
    private += " ::1 :: fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1"
    assert [each for each in private.split() if net.is_public(ip_address(each))] == []
    assert all(net.is_public(ip_address(each)) for each in ("9.9.9.9", "2620:fe::fe", "64:ff9b::909:909"))
    listed = net.Addresses(["NAS.local:5000", "http://printer/", "198.18.0.0/15"])
    assert listed.is_listed("nas.local", 5000) is True
    assert listed.is_listed("printer", 631) is True
    assert listed.is_listed("198.19.0.7", 443) is True
    assert listed.is_listed("nas.local", 22) is False
    assert listed.is_listed("198.20.0.1", 443) is False


@pytest.mark.parametrize(
    ("text", "link"),
    [
        ("See https://Example.org/a.", "https://example.org/a"),
        ("(https://example.org/wiki/Tide_(sea))", "https://example.org/wiki/Tide_(sea)"),
        ("[it](https://example.org:443/a?b=c), and", "https://example.org/a?b=c"),
        ("请看https://example.org/a然后总结", "https://example.org/a"),
        ("请看https://例子.cn/文章，谢谢", "https://xn--fsqu00a.cn/%E6%96%87%E7%AB%A0"),
        ('{"u": "https:\\/\\/example.org"}', "https://example.org/"),
    ],
)
def test_links_are_found_as_people_write_them(text, link):
    assert link in links_in(text)
    assert canonical(link) == link


async def test_only_a_link_that_people_can_see_is_found(home, fetch, site):
    await fetch('<a href="/shown">Shown</a><a hidden href="/hidden">Hidden</a><a href="/empty"></a>')
    for path, status in (("shown", "done"), ("hidden", "needs_approval"), ("empty", "needs_approval")):
        home.model.script(calls("web_fetch", url=f"{site.url}/{path}"))
        assert (await home.say("go on")).status == status


HIT = {"title": "<strong>Tides</strong> &amp; moon", "url": "https://example.org/tides"}
FOUND = "Tides & moon\nhttps://example.org/tides\nWhy they turn."


@pytest.mark.parametrize(
    ("engine", "path", "answer", "key"),
    [
        (
            "brave",
            "/res/v1/web/search",
            {"web": {"results": [{**HIT, "description": "Why they turn."}]}},
            "x-subscription-token",
        ),
        ("tavily", "/search", {"results": [{**HIT, "content": "Why they turn."}, {"url": "ftp://x"}]}, "authorization"),
        ("searxng", "/search", {"results": [{**HIT, "content": "Why they turn."}]}, None),
    ],
)
async def test_search_engines(home, sites, engine, path, answer, key):
    [site] = sites(1)
    home.environment[f"{engine.upper()}_API_KEY"] = "the-search-key"
    home.configure(more=f'[web]\nsearch = "{engine}"\nsearch_url = "{site.url}"')
    site.pages[path] = as_json(answer)
    assert await home.use("web_search", query="潮汐 & moon=1") == FOUND
    [visit] = site.visits
    assert not key or visit.headers[key].endswith("the-search-key")
    assert json.loads(visit.body)["query"] == "潮汐 & moon=1" if visit.body else "%E6%B1%90+%26+moon%3D1&" in visit.path

    for reply, cause in (
        (RawResponse(b"Bad key", 401), "HTTP 401: Bad key"),
        (html("Log in"), "other than search results"),
    ):
        site.pages[path] = reply
        assert cause in await home.use("web_search", query="tides")


async def test_with_no_key_the_search_is_keyless(home, monkeypatch):
    """The library's own search runs, over one engine that stands in for the real ones."""
    from ddgs import DDGS
    from ddgs.results import TextResult

    class Engine:
        provider = name = "stand-in"

        def search(self, query, **_):
            return (
                [TextResult(title=HIT["title"], href=HIT["url"], body="Why they turn.")] if query != "nothing" else []
            )

    monkeypatch.setattr(type(DDGS()), "_get_engines", lambda *_: [Engine()])
    assert await home.use("web_search", query="tides") == FOUND
    assert "Nothing was found" in await home.use("web_search", query="nothing")


@pytest.mark.parametrize("status", [200, 202, 403, 429])
async def test_a_keyless_search_that_is_blocked_does_not_look_empty(home, monkeypatch, serve, status):
    """One of the library's own engines gets a refusal or a captcha, while its encyclopaedia still answers."""
    from ddgs import DDGS
    from ddgs.engines.duckduckgo import Duckduckgo
    from ddgs.results import TextResult

    class Blocking(LoopbackServer):
        def answer(self, path, headers, body):
            return RawResponse(b"<html><p>Are you a robot?</p></html>", status)

    class Encyclopaedia:
        provider = name = "wikipedia"

        def search(self, query, **_):
            return (
                [TextResult(title=query, href="https://en.wikipedia.org/wiki/A", body="A.")] if query != "tides" else []
            )

    monkeypatch.setattr(Duckduckgo, "search_url", serve(Blocking()).url)
    monkeypatch.setattr(type(DDGS()), "_get_engines", lambda *_: [Encyclopaedia(), Duckduckgo(timeout=5)])
    result = await home.use("web_search", query="tides")
    assert "is blocked" in result
    assert "Brave or Tavily key" in result
