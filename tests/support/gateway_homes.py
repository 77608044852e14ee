"""Temporary homes with a gateway, which runs either in the test's process or as the real command."""

import json
import subprocess
from contextlib import AsyncExitStack
from datetime import timedelta

import httpx2

from support.fake_models import HoldableModel
from support.homes import YABBY, CliHome, Home
from support.polling import soon, until
from support.servers import telegram_api
from yabby.app import App
from yabby.app.remote import Remote
from yabby.config.home import Home as Paths
from yabby.core.prompt.request import UserMessage
from yabby.features.jobs.model import JobSpec
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.gateway.gateway import Gateway
from yabby.gateway.run import run_gateway
from yabby.net.http_clients import tls
from yabby.shared.host_process import HostProcess
from yabby.testing import FakeChannel, FakeClock

TOKEN = "example-gateway-token-0123456789"
FAKE = '[channels.fake.default]\nowners = ["owner"]\nguests = ["guest"]\ngroups = ["club"]\n'


def telegram_table(server, owners=(telegram_api.OWNER,)):
    return (
        f'[channels.telegram.default]\ntoken = "{telegram_api.TOKEN}"\napi_base = "{server.url}"\n'
        f"owners = {json.dumps(owners)}\nguests = [{telegram_api.GUEST}]\ngroups = [{telegram_api.GROUP}]\n"
    )


def gateway_table(more=""):
    return f'[gateway]\nport = 0\ntoken = "{TOKEN}"\n{more}\n'


class SteppedClock(FakeClock):
    """A clock whose `sleep` returns only after the test has advanced the time far enough."""

    sleepers = 0

    async def sleep(self, seconds):
        end = self.now() + timedelta(seconds=seconds)
        self.sleepers += 1
        try:
            await soon(lambda: self.now() >= end)
        finally:
            self.sleepers -= 1


class GatewayHome(Home):
    """A home whose gateway runs in this process, on a scripted model and a fake channel."""

    def __init__(self, folder):
        self.channel, self.table = FakeChannel(), FAKE
        self.telegram = self.gateway = self.http = None
        self.wakes, self.models = 0, {}
        self._running = AsyncExitStack()
        super().__init__(folder)
        self.model = HoldableModel()

    def configure(self, *, channel="", gateway="", more="", **options):
        super().configure(more=f"{gateway_table(gateway)}{self.table}{channel}\n{more}", **options)

    def use_no_chat_app(self):
        self.table = ""
        self.configure()

    def use_telegram(self):
        self.telegram = telegram_api.FakeBotApi()
        self.table = telegram_table(self.telegram)
        self.configure()
        return self.telegram

    async def start(self):
        models = {"mock/test": self.model, "mock/spare": self.spare, **self.models}
        self._app = App(
            self.environment, clock=self.clock, models=models, tools=self.tools, features=self.features, is_gateway=True
        )
        self.gateway = self._app.services[Gateway]
        running = run_gateway(self._app.services, adapters={"fake": lambda credentials: self.channel})
        remote = await self._running.enter_async_context(running)
        client = httpx2.AsyncClient(
            base_url=remote.url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, verify=tls(), timeout=30
        )
        self.http = await self._running.enter_async_context(client)
        await soon(lambda: all(each.state != "connecting" for each in self.gateway.channels.by_name.values()))

    async def close(self):
        await self._running.aclose()
        await super().close()

    async def restart(self):
        await self.close()
        await self.start()

    def keep_the_port(self):
        settings = self.root / "config.toml"
        settings.write_text(settings.read_text().replace("port = 0", f"port = {self.http.base_url.port}"))

    async def end(self):
        await self.close()
        if self.telegram:
            self.telegram.close()

    async def wait_until_idle(self):
        """Wait until every message has been received, worked on and answered."""
        gateway, store = self.gateway, self.app.store

        def is_quiet():
            coming = self.channel.unconfirmed or (self.telegram and self.telegram.updates)
            working = gateway.dispatcher.tasks or gateway.sender.tasks or self.app.services[HostProcess].tasks
            return not (coming or working or any(each.channel for each in store.outbox.backlog()))

        await soon(is_quiet)

    async def advance_clock(self, seconds):
        """Advance the clock in one step, and return the messages that the owner then receives."""
        before = len(self.channel.shown())
        self.clock.advance(seconds)
        self.gateway.ticker.tick()
        await self.wait_until_idle()
        return self.channel.shown()[before:]

    async def run_for(self, seconds):
        """Advance the clock through each time at which the gateway plans to wake. Return what the owner receives."""
        before, end = len(self.channel.shown()), self.clock.now() + timedelta(seconds=seconds)
        await self.advance_clock(0)
        while (left := (end - self.clock.now()).total_seconds()) > 0:
            nap = self.gateway.ticker.seconds_to_sleep()
            self.wakes += nap is not None and nap <= left
            await self.advance_clock(left if nap is None else min(left, nap))
        return self.channel.shown()[before:]

    def job(self, **order):
        return self.app.services[JobService].add(self.app.services[JobService].draft(JobSpec(**order))).job

    def runs(self, job):
        return self.app.services[JobStore].runs(getattr(job, "id", job), 10_000)[::-1]

    async def ask(self, text, sender="owner", **facts):
        """Send a message on the fake channel, and return the replies that the same chat receives."""
        chat = facts.get("chat", sender)
        before = len(self.channel.shown(chat))
        self.channel.say(text, sender, **facts)
        await self.wait_until_idle()
        return self.channel.shown(chat)[before:]

    async def chat(self, text, user="api", **body):
        messages = [{"role": "user", "content": text}]
        return await self.http.post(
            "/v1/chat/completions", json={"model": "main", "user": user, "messages": messages, **body}
        )

    def user_messages(self):
        """Return the texts of the user messages in the model's latest request."""
        return [each.text for each in self.model.requests[-1].messages if isinstance(each, UserMessage)]


class GatewayProcess(CliHome):
    """A home for running the real `yabby gateway` against a fake model API and a fake Telegram."""

    def __init__(self, folder):
        self.telegram, self.process = telegram_api.FakeBotApi(), None
        self.table = telegram_table(self.telegram)
        super().__init__(folder)

    def configure(self, *, more="", **options):
        super().configure(more=f"{gateway_table()}{self.table}\n{more}", **options)

    @property
    def remote(self):
        return Remote.find(Paths(self.root, self.root))

    def launch(self):
        with (self.folder / "stderr").open("ab") as log:
            self.process = subprocess.Popen(
                [YABBY, "gateway"], env=self.environment, stdin=subprocess.DEVNULL, stderr=log
            )
        self._started.append(self.process)

    def serve(self):
        self.launch()
        until(lambda: self.remote or self.process.poll() is not None)
        assert self.remote, (self.folder / "stderr").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        super().close()
        self.telegram.close()
