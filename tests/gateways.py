"""Homes with a gateway. `Resident` runs it in this process on a scripted model; `Served` runs the real command."""

import asyncio
import json
import subprocess
import time
from contextlib import AsyncExitStack
from datetime import timedelta

import httpx2

import telegrams
from homes import YABBY, Home, Terminal, until
from yabby.app import App
from yabby.app import Home as Paths
from yabby.app.remote import Remote
from yabby.core.jobs import Order
from yabby.core.protocols import Reply
from yabby.core.request import ToolMessage, UserMessage
from yabby.core.values import Words
from yabby.gateway import Gateway
from yabby.net.client import tls
from yabby.testing import FakeChannel, FakeClock, ScriptedModel

TOKEN = "example-gateway-token-0123456789"
FAKE = '[channels.fake.default]\nowners = ["owner"]\nguests = ["guest"]\ngroups = ["club"]\n'


def telegram_table(server, owners=(telegrams.OWNER,)):
    return (
        f'[channels.telegram.default]\ntoken = "{telegrams.TOKEN}"\napi_base = "{server.url}"\n'
        f"owners = {json.dumps(owners)}\nguests = [{telegrams.GUEST}]\ngroups = [{telegrams.GROUP}]\n"
    )


def gateway_table(more=""):
    return f'[gateway]\nport = 0\ntoken = "{TOKEN}"\n{more}\n'


async def soon(holds):
    deadline = time.monotonic() + 30
    while not (value := holds()):
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.005)
    return value


def newest_message(request):
    pieces = [piece for each in request.messages if isinstance(each, UserMessage) for piece in each.pieces]
    return next((each.text for each in reversed(pieces) if each.kind == "message"), "")


def text_of(request):
    said = [each.text for each in request.messages if isinstance(each, UserMessage | ToolMessage)]
    return "\n".join([request.system_text, *said])


class Held:
    """A step of the model's that waits to be released. It streams `start` first."""

    def __init__(self, then, start=""):
        self.then, self.start = then, start
        self.reached, self.release = asyncio.Event(), asyncio.Event()


class HoldableModel(ScriptedModel):
    """For sessions that run side by side, `on` scripts those whose newest message has a cue."""

    def __init__(self, *window):
        super().__init__(*window)
        self._cues = {}

    def on(self, cue, *steps):
        self._cues.setdefault(cue, []).extend(steps)

    def seen(self, cue):
        return [each for each in self.requests if cue in newest_message(each)]

    async def complete(self, request, listener):
        if cued := next((steps for cue, steps in self._cues.items() if steps and cue in newest_message(request)), None):
            self._steps.insert(0, cued.pop(0))
        if not (self._steps and isinstance(self._steps[0], Held)):
            return await super().complete(request, listener)
        held = self._steps.pop(0)
        self.requests.append(request)
        listener.text(held.start)
        held.reached.set()
        await held.release.wait()
        if not isinstance(held.then, Reply):
            raise held.then
        words = "".join(each.text for each in held.then.parts if isinstance(each, Words))
        listener.text(words.removeprefix(held.start))
        return held.then


class SteppedClock(FakeClock):
    """A sleeper wakes only once the test has moved the time on."""

    sleepers = 0

    async def sleep(self, seconds):
        end = self.now() + timedelta(seconds=seconds)
        self.sleepers += 1
        try:
            await soon(lambda: self.now() >= end)
        finally:
            self.sleepers -= 1


class Resident(Home):
    def __init__(self, folder):
        self.channel, self.table = FakeChannel(), FAKE
        self.telegram = self.gateway = self.http = None
        self.wakes, self.models = 0, {}
        self._running = AsyncExitStack()
        super().__init__(folder)
        self.model = HoldableModel()

    def configure(self, *, channel="", gateway="", more="", **options):
        super().configure(more=f"{gateway_table(gateway)}{self.table}{channel}\n{more}", **options)

    def use_telegram(self):
        self.telegram = telegrams.Telegram()
        self.table = telegram_table(self.telegram)
        self.configure()
        return self.telegram

    async def start(self):
        models = {"mock/test": self.model, "mock/spare": self.spare, **self.models}
        self._app = App(self.environment, clock=self.clock, models=models, tools=self.tools, resident=True)
        self.gateway = Gateway(self._app, adapters={"fake": lambda credentials: self.channel})
        remote = await self._running.enter_async_context(self.gateway.running())
        client = httpx2.AsyncClient(
            base_url=remote.url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, verify=tls(), timeout=30
        )
        self.http = await self._running.enter_async_context(client)
        await soon(lambda: all(each.state != "connecting" for each in self.gateway.lines.by_name.values()))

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

    async def quiet(self):
        """Wait until all that was said has been taken, worked on and answered."""
        gateway, store = self.gateway, self.app.store

        def is_quiet():
            coming = self.channel.unconfirmed or (self.telegram and self.telegram.updates)
            working = gateway.dispatcher.tasks or gateway.courier.tasks or self.app.tasks
            return not (coming or working or any(each.channel for each in store.outbox.backlog()))

        await soon(is_quiet)

    async def later(self, seconds):
        """Move the clock on at one go, and return what the owner is then sent."""
        before = len(self.channel.shown())
        self.clock.advance(seconds)
        self.gateway.tick()
        await self.quiet()
        return self.channel.shown()[before:]

    async def live(self, seconds):
        """Let the time pass as it really does: the gateway wakes whenever it has said that it would."""
        before, end = len(self.channel.shown()), self.clock.now() + timedelta(seconds=seconds)
        await self.later(0)
        while (left := (end - self.clock.now()).total_seconds()) > 0:
            nap = self.gateway.upkeep.seconds_to_sleep()
            self.wakes += nap is not None and nap <= left
            await self.later(left if nap is None else min(left, nap))
        return self.channel.shown()[before:]

    def job(self, **order):
        return self.app.jobs.add(self.app.jobs.draft(Order(**order))).job

    def runs(self, job):
        return self.app.store.jobs.runs(getattr(job, "id", job), 10_000)[::-1]

    async def ask(self, text, sender="owner", **facts):
        """Say it on the fake channel, and return what that chat is sent for it."""
        chat = facts.get("chat", sender)
        before = len(self.channel.shown(chat))
        self.channel.say(text, sender, **facts)
        await self.quiet()
        return self.channel.shown(chat)[before:]

    async def chat(self, text, user="api", **body):
        messages = [{"role": "user", "content": text}]
        return await self.http.post(
            "/v1/chat/completions", json={"model": "main", "user": user, "messages": messages, **body}
        )

    def heard(self):
        """The user messages of the latest request."""
        return [each.text for each in self.model.requests[-1].messages if isinstance(each, UserMessage)]


class Served(Terminal):
    def __init__(self, folder):
        self.telegram, self.process = telegrams.Telegram(), None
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
