"""The fixtures that any test can use. tests/conftest.py loads this module as a pytest plugin."""

import os
import subprocess

import pytest

from support.chat_accounts import account_in, state_of
from support.gateway_homes import GatewayHome, GatewayProcess
from support.homes import CliHome, Home
from support.openclaw_homes import OpenClawHome
from support.sandbox_runner import limit_landlock
from support.servers.sites import Site
from support.skips import require_programs, require_sandbox
from support.web_app import OwnerBrowser, chromium_process, connected_to, logged_in


@pytest.fixture
async def home(tmp_path):
    """A home that runs yabby in this process on a scripted model, with no gateway."""
    home = Home(tmp_path)
    yield home
    await home.close()


@pytest.fixture
def serve():
    """A function that takes a running loopback server and returns it. The server is closed after the test."""
    servers = []

    def start(server):
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def sites(serve):
    """A function that starts the given number of loopback sites."""
    return lambda count: [serve(Site()) for _ in range(count)]


@pytest.fixture
def cli_home(request, tmp_path):
    """A home for running the real `yabby` command against a fake model API."""
    cli_home = CliHome(tmp_path)
    cli_home.may_fork = not any(map(request.node.get_closest_marker, ("slow", "real_model")))
    yield cli_home
    cli_home.close()


@pytest.fixture(params=["bubblewrap", "landlock", "landlock 1", pytest.param("landlock 6", marks=pytest.mark.slow)])
def sandboxed_home(request, home, monkeypatch):
    """A `home` in each kind of sandbox. Landlock is also tried as older kernels offer it."""
    kind, _, version = request.param.partition(" ")
    require_sandbox(kind)
    if version:
        limit_landlock(int(version), monkeypatch)
    home.sandbox = kind
    home.configure()
    return home


@pytest.fixture
async def gateway_home(tmp_path):
    """A home whose gateway runs in this process once the test calls `start`."""
    gateway_home = GatewayHome(tmp_path)
    yield gateway_home
    await gateway_home.end()


@pytest.fixture
async def unstarted_chat_app(gateway_home, chat_app_class):
    """A fake chat app with an account in `gateway_home`. The test module's `chat_app_class` fixture chooses the app."""
    async with account_in(gateway_home, chat_app_class) as chat_app:
        yield chat_app


@pytest.fixture
async def chat_app(gateway_home, unstarted_chat_app):
    """The fake chat app of `unstarted_chat_app`, with the gateway started and connected to it."""
    await gateway_home.start()
    assert state_of(unstarted_chat_app)["state"] == "connected"
    return unstarted_chat_app


@pytest.fixture
async def web_client(gateway_home):
    """An HTTP client that is logged in to the web app of a running `gateway_home`."""
    await gateway_home.start()
    async with logged_in(gateway_home) as client:
        yield client


@pytest.fixture(scope="module")
def chromium_address(tmp_path_factory):
    with chromium_process(tmp_path_factory.mktemp("chromium")) as address:
        yield address


@pytest.fixture
async def owner_browser(gateway_home, chromium_address):
    """Real Chromium on the web app of `gateway_home`. A fault in any tab fails the test."""
    async with connected_to(chromium_address) as browser:
        yield (owner_browser := OwnerBrowser(browser, gateway_home))
    assert owner_browser.faults == []


@pytest.fixture
def gateway_process(tmp_path):
    """A home for running the real `yabby gateway` against a fake model API and a fake Telegram."""
    gateway_process = GatewayProcess(tmp_path)
    yield gateway_process
    gateway_process.close()


@pytest.fixture
def x_display():
    """The name of a private X display."""
    require_programs("Xvfb")
    reading, writing = os.pipe()
    command = ["Xvfb", "-displayfd", str(writing), "-screen", "0", "800x600x24", "-nolisten", "tcp", "-noreset", "-wr"]
    with subprocess.Popen(command, pass_fds=[writing], stderr=subprocess.DEVNULL) as server:
        os.close(writing)
        with open(reading) as number:
            yield f":{int(number.readline())}"
        server.terminate()


@pytest.fixture
async def started_gateway(gateway_home):
    """A `gateway_home` whose gateway is running with the default settings."""
    await gateway_home.start()
    return gateway_home


@pytest.fixture
async def idle_gateway(gateway_home):
    """A running `gateway_home` with the heartbeat and reflection off, so that only the test schedules work."""
    gateway_home.configure(agent='heartbeat = "off"\nreflection = "off"')
    await gateway_home.start()
    return gateway_home


@pytest.fixture
def openclaw(request, home):
    """An OpenClaw home to import into `home`, which keeps its own settings unless the test calls `afresh`."""
    return OpenClawHome(home, getattr(request, "param", "files"))


@pytest.fixture(params=["bubblewrap", "landlock"])
def command_home(request, home):
    """A `home` in the two sandboxes as this kernel offers them, with only the system's programs on the PATH."""
    require_sandbox(request.param)
    home.sandbox, home.environment["PATH"] = request.param, "/usr/bin:/bin"
    home.configure()
    return home
