"""Handles Discord's slash commands and buttons. Each is acknowledged at once, and answered in a later message."""

import asyncio
import logging
from collections.abc import Mapping

from discord.http import Route

from yabby.channels import ChannelError, Host, Inbound, Rich
from yabby.channels.common import Json
from yabby.channels.discord import events
from yabby.channels.discord.api import DiscordApi
from yabby.channels.discord.markdown import NO_PINGS, SUPPRESS_EMBEDS, to_markdown
from yabby.core.notices import Notice
from yabby.core.text import one_line

_MESSAGE, _NO_CHANGE, _UPDATE = 4, 6, 7
_EPHEMERAL = 64

log = logging.getLogger(__name__)


class Interactions:
    def __init__(self, api: DiscordApi) -> None:
        self._api = api
        self._registered: Mapping[str, str] = {}
        self._tried: Mapping[str, str] = {}

    def update_menu(self, host: Host, tasks: asyncio.TaskGroup, is_new_connection: bool = False) -> None:
        """Register the commands if they have changed, as with the owner's language. A new connection tries again."""
        if (commands := host.commands) != (self._registered if is_new_connection else self._tried):
            self._tried = commands
            tasks.create_task(self._register(commands, host.translate(Notice("What follows the command"))))

    async def _register(self, commands: Mapping[str, str], about_the_argument: str) -> None:
        argument = {"type": 3, "name": "text", "description": about_the_argument, "required": False}
        menu = [
            {"name": name, "description": text[:100], "options": [argument], "contexts": [0, 1]}  # servers, and direct
            for name, text in commands.items()
        ]
        try:
            application = await self._api.get("/oauth2/applications/@me")
            await self._api.call(Route("PUT", "/applications/{id}/commands", id=application["id"]), json=menu)
            self._registered = commands
        except ChannelError as fault:
            log.warning("Discord's slash commands could not be registered: %s", fault)

    def receive(self, interaction: Json, host: Host, answers: asyncio.TaskGroup) -> None:
        if interaction["type"] not in (events.COMMAND, events.PRESS):
            return
        answer = _ephemeral_reply(host.translate(Notice("That could not be stored. Please try again.")))
        try:
            host.accept([inbound := events.from_interaction(interaction)])
            answer = _answer_to(inbound, interaction["type"], host)
        finally:
            answers.create_task(self._answer(interaction, answer))

    async def _answer(self, interaction: Json, answer: Json) -> None:
        path = "/interactions/{webhook_id}/{webhook_token}/callback"  # by these names, each has a bucket to itself
        route = Route("POST", path, webhook_id=interaction["id"], webhook_token=interaction["token"])
        try:
            async with asyncio.timeout(3):
                await self._api.call(route, json=answer)
        except (ChannelError, TimeoutError) as fault:
            log.warning("A Discord command or button was not answered in time. %s", fault)


def _answer_to(inbound: Inbound, kind: int, host: Host) -> Json:
    if kind == events.PRESS:
        if inbound.sender not in host.people:
            return {"type": _NO_CHANGE}
        return {"type": _UPDATE, "data": {"components": [], "allowed_mentions": NO_PINGS}}
    if inbound.in_group and inbound.chat not in host.groups:
        return _ephemeral_reply(host.translate(Notice("I do not answer in this channel."), inbound.chat))
    return _ephemeral_reply(one_line(inbound.text, 200))


def _ephemeral_reply(text: str) -> Json:
    flags = _EPHEMERAL | SUPPRESS_EMBEDS
    data = {"content": to_markdown(Rich(text)), "flags": flags, "allowed_mentions": NO_PINGS}
    return {"type": _MESSAGE, "data": data}
