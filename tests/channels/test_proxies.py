"""Every chat app behind a proxy, mostly a SOCKS5 one. The fakes go by a name that only the proxy can resolve."""

import asyncio
import os
import re
from base64 import b64encode

import pytest
from aiohttp import web

from support.chat_accounts import APPS, ask, chat_app_class_of, state_of
from support.chat_apps.base import Upload
from support.servers.socks_server import HOST, SocksServer
from yabby.channels import ChannelError, Credentials, RetryLater
from yabby.channels.kinds import adapter
from yabby.channels.telegram.bot import Telegram
from yabby.net.command_proxy import pipe
from yabby.net.http_clients import tls
from yabby.net.proxy_certificates import authority_pem, server_context_for
from yabby.testing import calls, says


@pytest.fixture(params=[each for each in APPS if each != "whatsapp"])
def chat_app_class(request):
    return chat_app_class_of(request.param)


def only(*names):
    return pytest.mark.parametrize("chat_app_class", [pytest.param(chat_app_class_of(x), id=x) for x in names])


@pytest.fixture
async def proxy(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with SocksServer() as server:
        monkeypatch.setenv("all_proxy", f"socks://{server.address}/")  # as GNOME writes it
        yield server


@pytest.fixture
def remote_app(proxy, gateway_home, unstarted_chat_app):
    server = getattr(unstarted_chat_app, "_server", unstarted_chat_app)
    server.url = server.url.replace("127.0.0.1", HOST)
    gateway_home.table = unstarted_chat_app.table()
    gateway_home.configure()
    return unstarted_chat_app


async def check(chat_app):
    bot = adapter(chat_app.kind)(Credentials(**chat_app.credentials()))
    try:
        return await bot.check()
    finally:
        await bot.close()


async def test_messages_and_files_go_both_ways_through_it(gateway_home, proxy, remote_app, monkeypatch):
    proxy.login = ("lin", "p@ss/w:rd")
    monkeypatch.setenv("all_proxy", f"socks5://lin:p%40ss%2Fw%3Ard@{proxy.address}")
    gateway_home.put("out.pdf", b"%PDF going out")
    gateway_home.model.script(calls("message", text="Here:", files=["out.pdf"]), says("Done."))
    await gateway_home.start()
    assert state_of(remote_app)["state"] == "connected"
    replies = await ask(remote_app, "", file=Upload("file", "in.pdf", b"%PDF coming in"))
    assert [each.read_bytes() for each in (gateway_home.workspace / "inbox").iterdir()] == [b"%PDF coming in"]
    assert replies[-1].text == "Done."
    assert set(proxy.asked) == {HOST}
    if remote_app.kind in ("wechat", "wecom"):  # which encrypt their files
        assert re.search(rb"GET /(c2c/download|files/)", proxy.carried)
        assert replies[-2].file.data == b"%PDF going out"
        return
    assert b"%PDF coming in" in proxy.carried
    if remote_app.kind != "line":  # which fetches a file from the gateway
        assert b"%PDF going out" in proxy.carried


@pytest.mark.parametrize("form", ["socks://{}/", "socks5h://{}", "SOCKS5://{}"])
async def test_each_way_to_write_it_lets_the_proxy_resolve_the_name(gateway_home, proxy, remote_app, monkeypatch, form):
    monkeypatch.setenv("all_proxy", form.format(proxy.address))
    await gateway_home.start()
    assert state_of(remote_app)["state"] == "connected"
    assert set(proxy.asked) == {HOST}


@only("discord", "feishu-socket", "line", "slack")
async def test_certificates_are_checked_through_it(gateway_home, proxy, remote_app, monkeypatch, tmp_path):
    await web.TCPSite(remote_app._runner, "127.0.0.1", 0, ssl_context=server_context_for(HOST)).start()
    remote_app.url = f"https://{HOST}:{remote_app._runner.addresses[-1][1]}"
    with pytest.raises(RetryLater, match=r"cannot be reached.*certificate"):
        await check(remote_app)
    (authority := tmp_path / "authority.pem").write_bytes(authority_pem())
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    gateway_home.table = remote_app.table()
    gateway_home.configure()
    tls.cache_clear()
    try:
        await gateway_home.start()
        assert [each.text for each in await ask(remote_app, "hi")] == ["OK."]
    finally:
        tls.cache_clear()


async def test_a_server_on_this_computer_is_reached_directly(proxy, chat_app):
    assert [each.text for each in await ask(chat_app, "hi")] == ["OK."]
    assert proxy.asked == []


@only("discord", "feishu-socket", "slack")
async def test_so_is_one_that_a_remote_service_points_to(gateway_home, proxy, remote_app):
    remote_app.url = remote_app.url.replace(HOST, "127.0.0.1")  # the settings keep the name
    await gateway_home.start()
    assert [each.text for each in await ask(remote_app, "hi")] == ["OK."]
    assert set(proxy.asked) == {HOST}


@pytest.mark.parametrize("fault", ["refuses", "hangs up", "wants another password", "is off"])
async def test_a_proxy_that_fails_means_that_nothing_was_sent(proxy, remote_app, monkeypatch, fault):
    proxy.fault, proxy.login = fault, ("lin", "other" if fault == "wants another password" else "hunter2")
    monkeypatch.setenv("all_proxy", f"socks5://lin:hunter2@{proxy.address}")
    if fault == "is off":
        proxy.stop_listening()
    with pytest.raises(RetryLater, match="cannot be reached") as raised:
        await check(remote_app)
    assert "hunter2" not in str(raised.value)


@only("discord", "line", "slack")
async def test_a_password_that_spoils_the_address_is_not_shown(proxy, remote_app, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks5://lin:hunter2/x@{proxy.address}")
    with pytest.raises(RetryLater, match="address cannot be read"):
        await check(remote_app)


@only("telegram")
async def test_a_silent_proxy_is_given_up(proxy, remote_app, monkeypatch):
    monkeypatch.setattr(Telegram, "timeout_seconds", 0.2)
    proxy.fault = "is silent"
    with pytest.raises(ChannelError):
        await asyncio.wait_for(check(remote_app), 10)


@only("discord", "feishu-socket", "line", "slack")
async def test_an_http_proxy_gets_its_password(gateway_home, remote_app, monkeypatch):
    heads, port = [], int(remote_app.credentials()["api_base"].rpartition(":")[2])

    async def serve(reader, writer):
        heads.append(head := await reader.readuntil(b"\r\n\r\n"))
        from_app, to_app = await asyncio.open_connection("127.0.0.1", port)
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            to_app.write(head)
        await asyncio.gather(pipe(reader, to_app), pipe(from_app, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        monkeypatch.setenv("http_proxy", f"http://lin:p%40ss@127.0.0.1:{server.sockets[0].getsockname()[1]}")
        await gateway_home.start()
        assert [each.text for each in await ask(remote_app, "hi")] == ["OK."]
        await gateway_home.close()
    assert [each for each in heads if b64encode(b"lin:p@ss") not in each] == []


@pytest.mark.slow
@only("whatsapp")
@pytest.mark.parametrize("is_exempt", [False, True])
async def test_whatsapps_library_is_told_of_it(gateway_home, proxy, unstarted_chat_app, monkeypatch, is_exempt):
    monkeypatch.setenv("https_proxy", f"socks5h://lin:secret@{proxy.address}")
    monkeypatch.setenv("no_proxy", "localhost; *.whatsapp.com" if is_exempt else "localhost")
    await gateway_home.start()
    assert unstarted_chat_app.proxy == ("" if is_exempt else f"socks5://lin:secret@{proxy.address}")
