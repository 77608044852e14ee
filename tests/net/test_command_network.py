"""Commands with network, and the `http` tool."""

import json
import re
import shlex

import pytest

from support.servers.sites import as_json, redirect
from support.skips import require_programs, require_sandbox
from yabby.config.env_file import read_env
from yabby.core.secrets import Binding
from yabby.testing import calls

TOKEN = "s3cret/token+WALRUS"


def ask_proxy(*lines):
    """Speaks to the proxy with bash alone."""
    request = shlex.quote("".join(f"{each}\\r\\n" for each in lines))
    return f"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf {request} >&3; cat <&3"


@pytest.mark.parametrize("tunnel", [False, True])
async def test_a_command_reaches_the_approved_hosts_alone(sandboxed_home, sites, tunnel):
    approved, other, unlisted = sites(3)
    sandboxed_home.allow(approved, other)
    for name, site in (("a", approved), ("b", other), ("c", unlisted)):
        opening = (
            [f"CONNECT {site.address} HTTP/1.1", "", "GET /x HTTP/1.0"] if tunnel else [f"GET {site.url}/x HTTP/1.0"]
        )
        sandboxed_home.put(name, ask_proxy(*opening, "Host: elsewhere.test", ""))
    result = await sandboxed_home.use("exec", command="bash a; bash b; bash c", hosts=[approved.address, unlisted.url])

    assert [each.path for each in approved.visits] == ["/x"]
    assert other.visits == []
    assert unlisted.visits == []
    assert tunnel or approved.visits[0].headers["host"] == approved.address
    assert "Thank you." in result
    assert f"[{other.address} is not among this command's hosts" in result
    assert f"{unlisted.address} is a private address" in result


async def test_a_program_that_ignores_the_proxy_gets_nowhere_and_is_told(sandboxed_home, sites):
    [site] = sites(1)
    sandboxed_home.allow(site)
    direct = f"exec 3<>/dev/tcp/127.0.0.1/{site.port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3"
    assert "localhost has only the servers that you start" in await sandboxed_home.use(
        "exec", command=f"set -e; {direct}", hosts=site.address
    )
    assert site.visits == []


async def test_a_background_command_keeps_its_proxy(sandboxed_home, sites):
    require_programs("curl")
    [site] = sites(1)
    sandboxed_home.allow(site)
    command = f"read; curl -s {site.url}/late"
    started = await sandboxed_home.use("process", action="start", command=command, network=True, wait=0)
    await sandboxed_home.use("process", action="close", id=re.search(r"Process (\w+)", started)[1], wait=30)
    assert [each.path for each in site.visits] == ["/late"]


@pytest.mark.parametrize(
    ("command", "hosts"),
    [
        ("uv publish", "connect pypi.org, connect files.pythonhosted.org"),
        ("git clone https://GitHub.com/a/b.git", "connect github.com"),
    ],
)
async def test_the_card_names_the_hosts(home, command, hosts):
    require_sandbox()
    await home.use("read", path=home.strangers_file())
    assert "name the hosts" in await home.use("exec", command="git pull", network=True)
    home.model.script(calls("exec", command=command, network=True))
    assert f"you would allow: {hosts}.\n" in (await home.say("go")).notices[0]


@pytest.fixture
def api(home, sites):
    api, home.other = sites(2)
    home.allow(api, home.other)
    (home.root / ".env").write_text(f"TOKEN='{TOKEN}'\nUNBOUND=another-secret\n")
    api.pages["/echo"] = lambda visit: as_json(vars(visit))
    return api


@pytest.mark.parametrize(
    ("how", "sent"),
    [
        ({}, lambda visit: visit.headers["authorization"] == f"Bearer {TOKEN}"),
        ({"header": "X-Api-Key"}, lambda visit: visit.headers["x-api-key"] == TOKEN),
        ({"query": "key"}, lambda visit: visit.path == "/echo?a=1&key=s3cret%2Ftoken%2BWALRUS"),
    ],
)
async def test_a_secret_is_added_for_its_host_and_is_never_seen(home, api, how, sent):
    home.app.store.bindings.set("TOKEN", Binding((api.address,), **how))
    result = await home.use("http", url=f"{api.url}/echo?a=1", secret="token")
    assert sent(api.visits[0])
    assert "[hidden secret TOKEN]" in result
    assert f"by name: TOKEN (for {api.address})" in home.prompt()

    home.model.script(calls("http", url=f"{api.url}/echo?a=1", secret="token", offset=result.index("[hidden") + 3))
    await home.say("read on")
    await home.say("/approve")
    assert len(api.visits) == 2
    assert "WALRUS" not in home.prompt() + home.everything_stored()


async def test_a_secret_goes_nowhere_else(home, api):
    home.app.store.bindings.set("TOKEN", Binding((api.address, "example.org")))
    api.pages["/away"] = redirect(f"{home.other.url}/x")
    assert "redirecting to" in await home.use("http", url=f"{api.url}/away", secret="TOKEN")
    for arguments, cause in [
        ({"url": home.other.url}, "is only for"),
        ({"url": "https://example.org.evil.test/"}, "is only for"),
        ({"url": "http://example.org/"}, "only over https"),
        ({"url": api.url, "headers": {"Host": "evil.test"}}, "cannot be set"),
        ({"url": api.url, "headers": {"A": "b\r\nC: d"}}, "cannot be set"),
        ({"url": api.url, "secret": "UNBOUND"}, "no such secret"),
        ({"url": api.url, "secret": "MOCK_KEY"}, "no such secret"),
    ]:
        assert cause in await home.use("http", **{"secret": "TOKEN", **arguments})
    assert len(api.visits) == 1
    assert home.other.visits == []


async def test_acting_on_an_account_asks_even_the_owner(home, api):
    home.app.store.bindings.set("TOKEN", Binding((api.address,)))
    home.model.script(calls("http", url=f"{api.url}/issues", method="post", body={"title": "潮"}, secret="TOKEN"))
    assert (await home.say("file an issue")).status == "needs_approval"
    assert api.visits == []
    await home.say("/approve")
    [visit] = api.visits
    assert json.loads(visit.body) == {"title": "潮"}
    assert visit.headers["content-type"] == "application/json"


@pytest.mark.slow
def test_the_secrets_commands(cli_home):
    (cli_home.root / ".env").write_text("# mine\r\ngithub=old-value-123\r\nOTHER=kept-as-it-is")
    value = 'it\'s a \\ "$odd" #value'
    done = cli_home.run("secrets", "set", "github", "--host", "https://API.github.com/", stdin=f"{value}\n".encode())
    assert done.returncode == 0
    assert value not in done.stderr + cli_home.everything_stored()
    assert cli_home.json("secrets", "list") == [
        {"name": "GITHUB", "hosts": ["api.github.com"]},
        {"name": "OTHER", "hosts": []},
    ]
    assert read_env(cli_home.root / ".env", []) == {"OTHER": "kept-as-it-is", "GITHUB": value}
    assert (cli_home.root / ".env").stat().st_mode & 0o777 == 0o600

    assert cli_home.run("secrets", "set", "SHORT", stdin=b"abc").returncode == 2
    assert [cli_home.run("secrets", "rm", "github").returncode for _ in range(2)] == [0, 2]
    assert (cli_home.root / ".env").read_text() == "# mine\nOTHER=kept-as-it-is\n"
