"""The proxy variables as desktops and people set them."""

import json

import httpx2
import pytest

from support.servers.loopback_server import LoopbackServer, RawResponse
from support.servers.socks_server import HOST, SocksServer
from yabby.net.http_clients import blocking_download_client, proxy_for, service_client
from yabby.net.proxy_variables import respell

PROXY = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def no_other_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "other"),
    [
        ("localhost,127.0.0.0/8,::1,*.corp.example", "api.corp.example", "api.notcorp.example"),
        ("<local>; .corp.example ;", "corp.example", "corp.example.org"),
        ("[::1] 93.184.0.0/16 fe80::/10", "93.184.216.34", "93.185.0.1"),
        ("93.184.*", "93.184.216.34", "193.184.216.34"),
        ("api.example:443", "api.example", "api.example:8443"),
        ("'https://API.example/'", "api.example", "example.org"),
    ],
)
def test_odd_exceptions_are_understood(monkeypatch, no_proxy, exempt, other):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(f"https://{exempt}/v1") is None
    assert proxy_for(f"https://{other}/v1") == PROXY


def test_a_library_that_reads_the_variables_itself_can_start(monkeypatch):
    environment = {
        "ALL_PROXY": "socks://127.0.0.1:1080/",
        "https_proxy": "127.0.0.1:8",
        "no_proxy": "a.org; [::1] <local>",
    }
    respell(environment)
    assert environment["no_proxy"] == "a.org,[::1],<local>"
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    httpx2.Client().close()


def test_a_model_mirror_on_this_computer_is_reached_directly(monkeypatch, serve):
    class Mirror(LoopbackServer):
        def answer(self, path, headers, body):
            return RawResponse(json.dumps(path).encode())

    monkeypatch.setenv("http_proxy", PROXY)
    with blocking_download_client() as client:
        assert client.get(f"{serve(Mirror()).url}/a").json() == "/a"


async def test_a_socks_proxy_that_hangs_up_is_a_failed_connection(monkeypatch):
    async with SocksServer() as socks:
        socks.fault = "hangs up"
        monkeypatch.setenv("all_proxy", f"socks://{socks.address}")
        async with service_client(f"http://{HOST}") as client:
            with pytest.raises(httpx2.ProxyError):
                await client.get(f"http://{HOST}")
