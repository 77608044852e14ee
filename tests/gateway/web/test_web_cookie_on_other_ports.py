"""Another server on the same computer is sent the web app's cookie. It can do nothing with what it gets."""

import io

import httpx2
import pytest
from PIL import Image
from playwright.async_api import expect
from starlette.routing import Route

from support.web_app import logged_in, login_link, say
from yabby.gateway.web import site as web_app
from yabby.shared.halt import HaltSwitch
from yabby.testing import says
from yabby.ui.web.logins import Logins

ROUTES = [each for each in web_app.ROUTER.routes if isinstance(each, Route)]
AS_THE_APP = {"sec-fetch-site": "same-origin", "sec-fetch-mode": "navigate", "sec-fetch-dest": "document"}


@pytest.mark.slow
async def test_what_another_port_is_sent_neither_reads_nor_changes_anything(gateway_home, owner_browser, sites):
    [other] = sites(1)
    gateway_home.put("MEMORY.md", "locker 7731")
    page = await owner_browser.open()
    gateway_home.model.script(says(f"Locker 7731. See [the preview]({other.url}/linked)."))
    await say(page, "hello")
    async with page.context.expect_page() as opened:
        await page.get_by_role("link", name="the preview").click()
    await (await opened.value).wait_for_load_state()
    await page.goto(page.url.replace(str(gateway_home.http.base_url), other.url))  # as when the port is typed over
    visits = [each for each in other.visits if each.path != "/favicon.ico"]
    assert len(visits) == 2

    async with httpx2.AsyncClient(base_url=gateway_home.http.base_url, trust_env=False) as replaying:
        for visit in visits:
            assert gateway_home.app.services[Logins].cookie in visit.headers["cookie"]
            headers = {**visit.headers, **AS_THE_APP, "host": gateway_home.http.base_url.netloc.decode()}
            for route in ROUTES:
                method = "GET" if "GET" in route.methods else "POST"
                address = f"{route.path}?path=MEMORY.md&{visit.path.partition('?')[2]}"
                answer = await replaying.request(method, address, headers=headers, json={"halt": True})
                assert answer.status_code == (401 if method == "GET" else 403), route.path
                assert "7731" not in answer.text
                assert "key=" not in answer.text.replace('data-key=""', "")
    assert not gateway_home.app.services[HaltSwitch].is_on


async def test_a_key_reads_only_with_its_own_cookie_and_changes_nothing(gateway_home, web_client):
    key = web_client.headers.pop("X-Yabby-Proof")[:32]
    assert (await web_client.get("/chat", params={"key": key})).status_code == 200
    for wrong in ("", key[:-1], "猜"):
        assert (await web_client.get("/chat", params={"key": wrong})).status_code == 401
    halting = await web_client.post(f"/settings/halt?key={key}", json={"halt": True}, headers={"X-Yabby-Proof": key})
    assert halting.status_code == 403
    async with logged_in(gateway_home) as other:
        del other.headers["X-Yabby-Proof"]
        assert (await other.get("/chat", params={"key": key})).status_code == 401
    web_client.cookies.clear()
    assert (await web_client.get("/chat", params={"key": key})).status_code == 401


async def test_a_text_that_looks_like_a_link_is_not_given_the_key(gateway_home, web_client):
    gateway_home.put("a.md", 'Say href="/chat" and `<img src="/file">`.\n\n```html\n<a href="/chat">\n```')
    for query in ({}, {"edit": 1}):
        page = (await web_client.get("/files", params={"path": "a.md", **query})).text
        assert "key=" not in page.partition("Say ")[2].partition("</article>")[0].partition("</textarea>")[0]


@pytest.mark.slow
async def test_bookmarks_reloads_pictures_and_downloads_work_with_no_key_in_the_address_bar(
    gateway_home, owner_browser
):
    Image.new("RGB", (7, 5)).save(picture := io.BytesIO(), "png")
    gateway_home.put("long.md", "![dot](dot.png)\n\n" + "A line.\n\n" * 300)
    (gateway_home.workspace / "dot.png").write_bytes(picture.getvalue())
    page = await owner_browser.open("/files?path=long.md")
    await expect(page.locator("article img")).to_have_js_property("naturalWidth", 7)
    assert page.url == f"{gateway_home.http.base_url}/files?path=long.md"
    async with page.expect_download() as saving:
        await page.get_by_label("Download").click()
    assert (await (await saving.value).path()).read_text() == gateway_home.text("long.md")

    # A picture that loads late would shift the scroll position by its height, so the rest is tried without one.
    gateway_home.put("long.md", "A line.\n\n" * 300)
    await page.reload()
    await expect(page.locator("article img")).to_have_count(0)
    await expect(page.locator("article p")).to_have_count(300)
    await page.evaluate("scrollTo(0, 900)")
    await page.reload()
    await expect(page.locator("html")).to_have_js_property("scrollTop", 900)
    await page.locator("#navigation nav > a[href^='/usage']").click()
    await expect(page.locator("h1")).to_have_text("Usage")
    await page.go_back()
    await expect(page.locator("html")).to_have_js_property("scrollTop", 900)


@pytest.mark.slow
async def test_a_second_login_replaces_the_first_and_an_ended_one_shows_how_to_log_in(gateway_home, owner_browser):
    # `yabby open` opens a new tab. A tab whose login has ended reloads itself, which could cancel a navigation in it.
    page = await (await owner_browser.open()).context.new_page()
    await page.goto(link := await login_link(gateway_home))
    await page.goto(link)
    await say(page, "hello")
    await expect(page.locator(".is-reply")).to_have_count(1)
    await page.context.clear_cookies()
    page = await page.context.new_page()
    await page.goto("/settings")
    await expect(page.get_by_text("yabby open")).to_be_visible()
