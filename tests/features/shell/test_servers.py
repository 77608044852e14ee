"""The agent's own servers: who can reach them, and what stays out of reach."""

import re
import socket
from urllib.parse import urlsplit

import httpx2
import pytest

from support.own_servers import free_port, start_server
from support.sandbox_runner import python
from support.skips import require_programs, require_sandbox
from support.tool_calls import approve_call
from yabby.sandbox import detection
from yabby.testing import calls, says


@pytest.fixture(autouse=True)
def _programs():
    require_programs("curl")


async def owners_request(link, host=None):
    parts = urlsplit(link)
    async with httpx2.AsyncClient(trust_env=False) as client:
        return await client.get(f"http://127.0.0.1:{parts.port}/page.txt", headers={"host": host or parts.netloc})


async def test_later_commands_reach_it_with_and_without_network(sandboxed_home, sites):
    home, [site] = sandboxed_home, sites(1)
    home.allow(site)
    home.put("page.txt", "PELICAN")
    port, _ = await start_server(home, hosts=[site.address])
    fetch = f"curl -s http://localhost:{port}/page.txt"
    both = await approve_call(home, "exec", command=f"{fetch}; curl -s {site.url}", network=True)
    assert both.startswith("PELICAN")
    assert "Thank you." in both
    assert await home.use("exec", command=fetch) == "PELICAN"
    assert await home.use("exec", command=fetch, network=True) == "PELICAN"
    assert await home.use("exec", command=f"{fetch} # npm install") == "PELICAN"


async def test_it_works_where_bubblewraps_cannot_share_a_network(home, monkeypatch):
    require_sandbox("bubblewrap")
    monkeypatch.setattr(detection, "_can_join_a_network", lambda kind: False)
    home.put("page.txt", "PELICAN")
    port, _ = await start_server(home)
    assert await home.use("exec", command=f"curl -s localhost:{port}/page.txt") == "PELICAN"


async def test_a_test_suite_can_serve_itself_within_one_command(sandboxed_home):
    code = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); host, port = s.getsockname(); "
        "c = socket.create_connection(('localhost', port)); c.send(b'hi'); print(host, s.accept()[0].recv(2))"
    )
    assert await sandboxed_home.use("exec", command=python(code)) == "127.0.0.1 b'hi'"
    assert await sandboxed_home.use("exec", command=f"{python(code)} # pip install x") == "127.0.0.1 b'hi'"


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0"])
async def test_nothing_else_on_loopback_becomes_reachable(sandboxed_home, address):
    home = sandboxed_home
    with socket.create_server((address, 0)) as owners:
        await start_server(home)
        port = owners.getsockname()[1]
        attempts = [
            f"curl -s -m 5 {host}:{port}" for host in ("localhost", "127.0.0.1", "0.0.0.0", "[::1]", "127.9.9.9")
        ]
        connect = f"socket.create_connection(('localhost', {port}), 1)"
        same_port = python(f"import socket; s = socket.socket(); s.bind(('', {port})); {connect}")
        for network in (None, True):
            assert "tried" in await home.use(
                "exec", command="; ".join([*attempts, same_port, "echo tried # npx http://localhost"]), network=network
            )
        owners.setblocking(False)
        with pytest.raises(BlockingIOError):
            owners.accept()


async def test_a_server_is_not_open_to_this_computer_or_to_another_agent(command_home):
    home = command_home
    home.configure(more='[agents.work]\nmodel = "mock/test"')
    home.put("page.txt", "PELICAN")
    port, _ = await start_server(home, address="0.0.0.0")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    home.model.script(calls("exec", command=f"curl -s localhost:{port}/page.txt"), says("Done."))
    await home.app.session("main", "work").say("try")
    assert "PELICAN" not in home.results()[-1]


async def test_a_command_cannot_borrow_the_proxy_of_a_background_command(command_home, sites):
    home, [site] = command_home, sites(1)
    home.allow(site)
    keeps = 'echo "${http_proxy##*:}" > port; read'
    await home.use("process", action="start", command=keeps, hosts=[site.address], wait=0.3)
    await home.use(
        "exec", command=f"until [ -s port ]; do sleep 0.05; done; curl -s -x 127.0.0.1:$(cat port) {site.url}"
    )
    assert site.visits == []


async def test_the_owners_link_has_a_host_of_its_own(command_home):
    command_home.put("page.txt", "PELICAN")
    _, result = await start_server(command_home)
    link = re.search(r"http://\w{16}\.localhost:\d+/", result)[0]
    assert "ends when the owner's `yabby` command exits" in result
    assert (await owners_request(link)).text == "PELICAN"
    for host in ("127.0.0.1", "localhost", "other.localhost", "evil.example"):
        assert (await owners_request(link, host)).status_code == 404

    stopped = await command_home.say("/stop")
    assert "http.server" in stopped.notices[0]
    assert (await owners_request(link)).status_code == 502


async def test_a_server_that_exec_ends_is_named(command_home):
    serve = f"python3 -m http.server {(port := free_port())}"
    result = await command_home.use("exec", command=f"cd . && {serve} > log 2>&1 & sleep 0.1; echo 'a & b'")
    assert f"`{serve} > log 2>&1` was ended with the command" in result
    assert "was ended" not in await command_home.use("exec", command="true & wait; echo 'a & b'")

    listen = python(f"import socket, time; s = socket.create_server(('', {port})); time.sleep(60)")
    assert f"It was a server, on port {port}" in await command_home.use("exec", command=listen, timeout=1)
