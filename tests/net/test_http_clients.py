"""The one proxy policy, and that no module goes round it."""

import asyncio
import os
import re
from pathlib import Path
from unittest.mock import MagicMock

import pytest

import yabby
from support.servers.loopback_server import LoopbackServer, RawResponse
from yabby.net import Addresses, http_clients, search
from yabby.net.client import request, request_service
from yabby.net.http_clients import download_client, proxy_for


class Named(LoopbackServer):
    def __init__(self, name, redirect=None):
        super().__init__()
        self.name, self.redirect = name, redirect

    def answer(self, path, headers, body):
        return RawResponse(b"", 302, {"Location": self.redirect}) if self.redirect else RawResponse(self.name, 200)


@pytest.fixture
def proxy(serve, monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("all_proxy", (server := serve(Named(b"proxy"))).url)
    return server


@pytest.fixture
def remote_site(serve, monkeypatch):
    """A loopback server that passes for one on another computer."""
    monkeypatch.setattr(http_clients, "is_local", lambda host: False)
    return serve(Named(b"site"))


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "[::1]", "0.0.0.0", "localhost", "app.localhost"])
def test_a_service_on_this_computer_gets_no_proxy(proxy, host):
    assert proxy_for(f"http://{host}:8000/v1") is None


@pytest.mark.parametrize("host", ["service.example", "not.mylocalhost", "93.184.216.34"])
def test_a_service_elsewhere_gets_the_proxy(proxy, host):
    assert proxy_for(f"https://{host}/v1") == proxy.url


@pytest.mark.parametrize("host", ["192.168.1.2", "10.0.0.5", "100.101.1.2", "[fd00::1]", "searxng", "nas.local"])
def test_a_service_on_the_local_network_gets_no_proxy(proxy, host):
    assert proxy_for(f"http://{host}:8000/") is None


async def test_a_socks_proxy_is_not_bypassed(proxy, remote_site, monkeypatch):
    async def answer_as_socks_proxy(reader, writer):
        for reply in (b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6), b"HTTP/1.0 200 OK\r\n\r\nsocks"):
            await reader.read(65_536)
            writer.write(reply)
        writer.close()

    async with await asyncio.start_server(answer_as_socks_proxy, "127.0.0.1", 0) as server:
        monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert (await request_service(f"{remote_site.url}/")).body == b"socks"


def test_the_keyless_search_lets_a_socks_proxy_resolve_the_names(proxy, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks://127.0.0.1:1080")
    monkeypatch.setattr("ddgs.DDGS", library := MagicMock())
    search._ask_public_engines("tides")
    assert library.call_args.kwargs["proxy"] == "socks5h://127.0.0.1:1080"


async def test_a_request_to_a_configured_service_goes_through_the_proxy(proxy, remote_site):
    assert (await request_service(f"{remote_site.url}/")).body == b"proxy"


async def test_a_request_to_an_address_that_the_agent_chose_does_not(proxy, remote_site):
    assert (await request(Addresses(["127.0.0.1"]), f"{remote_site.url}/")).body == b"site"


async def test_a_download_chooses_the_proxy_anew_after_a_redirect(proxy, remote_site, serve, monkeypatch):
    registry = serve(Named(b"registry", redirect=remote_site.url))
    monkeypatch.setenv("no_proxy", registry.url.removeprefix("http://"))
    async with download_client() as http:
        reply = await http.get(registry.url)
    assert [each.status_code for each in reply.history] == [302]
    assert reply.content == b"proxy"


def test_only_one_module_makes_httpx2_clients():
    source = Path(yabby.__file__).parent
    makes_one = re.compile(
        r"httpx2\.(?:(?:Async)?Client|get|post|request|stream)\(|\(httpx2\.\w*Client,|from httpx2 import"
    )
    makers = [each for each in source.rglob("*.py") if makes_one.search(each.read_text("utf-8"))]
    assert makers == [source / "net/http_clients.py"]
