"""Clients for the web app of a `GatewayHome`: real Chromium, and a plain HTTP client that is logged in."""

import os
import re
import subprocess
from contextlib import asynccontextmanager, contextmanager
from secrets import token_hex

import httpx2
import pytest
from playwright.async_api import async_playwright, expect
from selectolax.lexbor import LexborHTMLParser

from support.polling import until
from yabby import extras
from yabby.core.errors import YabbyError
from yabby.net.http_clients import tls

PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_LIGHT = [
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
    *("--no-first-run", "--no-startup-window", "--disable-gpu", "--disable-extensions", "--disable-dev-shm-usage"),
    *("--hide-scrollbars", "--mute-audio"),
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess",
]

expect.set_options(timeout=30_000)


def require_chromium():
    try:
        return extras.browser_program(os.environ.get("CHROMIUM"), os.environ)
    except YabbyError:
        pytest.skip("this computer has no Chromium or Chrome; install one, or name it in CHROMIUM")


def browser_table():
    return f'[browser]\nprogram = "{require_chromium()}"\n'


def ref(snapshot, name):
    """Return the reference of the last element with that name in a page snapshot."""
    found = re.findall(rf"\[(\w+) \w+ “{re.escape(name)}”", snapshot)
    assert found, f"{name!r} is not in:\n{snapshot}"
    return found[-1]


@asynccontextmanager
async def chromium():
    path = require_chromium()
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        await browser.close()


@contextmanager
def chromium_process(profile):
    """Run a Chromium that many tests can connect to, and yield its address. Starting one takes longer than a test."""
    flags = [*_QUIET, *_LIGHT, "--headless", "--no-sandbox", "--remote-debugging-port=0", f"--user-data-dir={profile}"]
    with subprocess.Popen([require_chromium(), *flags], stderr=subprocess.DEVNULL) as process:
        try:
            port_file = profile / "DevToolsActivePort"
            until(lambda: port_file.exists() and "\n" in port_file.read_text())
            yield f"http://127.0.0.1:{port_file.read_text().split()[0]}"
        finally:
            process.terminate()


@asynccontextmanager
async def connected_to(address):
    """Connect to a running Chromium. The contexts that are made here are closed at the end."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(address)
        yield browser
        await browser.close()


async def login_link(gateway_home):
    return f"{gateway_home.http.base_url}{(await gateway_home.http.post('/api/login')).json()['path']}"


class OwnerBrowser:
    """Opens logged-in tabs. `faults` collects script errors, Content Security Policy violations and 500 responses."""

    def __init__(self, browser, gateway_home):
        self._browser, self._gateway_home = browser, gateway_home
        self.faults, self.requested = [], []

    async def open(self, path="/", **options):
        if not self._gateway_home.gateway:
            await self._gateway_home.start()
        context = await self._browser.new_context(base_url=str(self._gateway_home.http.base_url), **(DESKTOP | options))
        context.on("weberror", lambda each: self.faults.append(str(each.error)))
        context.on("console", lambda each: "Security Policy" in each.text and self.faults.append(each.text))
        context.on("response", lambda each: each.status == 500 and self.faults.append(f"500 for {each.url}"))
        context.on("request", lambda each: self.requested.append(each.url))
        page = await context.new_page()
        await page.goto(await login_link(self._gateway_home))
        if path != "/":
            await page.goto(path)
        return page


async def say(page, text):
    await page.locator("#composer textarea").fill(text)
    await page.locator("#send").click()


@asynccontextmanager
async def logged_in(gateway_home):
    """Yield an HTTP client with what a browser has after the login link: the cookie and the proof header."""
    async with httpx2.AsyncClient(
        base_url=gateway_home.http.base_url, trust_env=False, verify=tls(), timeout=30
    ) as client:
        answer = await client.get(await login_link(gateway_home))
        client.headers["X-Yabby-Proof"] = answer.headers["location"].partition("proof=")[2]
        yield client


async def send(client, text, session="main", **fields):
    """Send a message as the chat page does, and return the answer's fields."""
    body = {"id": token_hex(8), "text": text, **fields}
    return (await client.post("/chat/send", params={"session": session}, json=body)).json()


def texts(page, selector):
    return [" ".join(each.text().split()) for each in page.css(selector)]


async def read(client, route, /, **query):
    return LexborHTMLParser((await client.get(route, params=query or None)).raise_for_status().text)
