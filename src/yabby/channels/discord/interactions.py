"""Handles Discord's slash commands and buttons. Each is acknowledged at once, and answered in a later message."""

import asyncio
import logging

from discord.http import Route

from yabby.channels import ChannelError, Host, Inbound, Rich
from yabby.channels.common import Json
from yabby.channels.discord import events
from yabby.channels.discord.api import DiscordApi
from yabby.channels.discord.markdown import NO_PINGS, SUPPRESS_EMBEDS, to_markdown
from yabby.core.text import one_line

_MESSAGE, _NO_CHANGE, _UPDATE = 4, 6, 7
_EPHEMERAL = 64
_ARGUMENT = {"type": 3, "name": "text", "description": "What follows the command", "required": False}

log = logging.getLogger(__name__)


class Interactions:
    def __init__(self, api: DiscordApi) -> None:
        self._api, self._is_registered = api, False

    async def register(self, host: Host) -> None:
        if self._is_registered or not host.commands:
            return
        menu = [
            {"name": name, "description": text[:100], "options": [_ARGUMENT], "contexts": [0, 1]}  # servers, and direct
            for name, text in host.commands.items()
        ]
        try:
            application = await self._api.get("/oauth2/applications/@me")
            await self._api.call(Route("PUT", "/applications/{id}/commands", id=application["id"]), json=menu)
            self._is_registered = True
        except ChannelError as fault:
            log.warning("Discord's slash commands could not be registered: %s", fault)

    def receive(self, interaction: Json, host: Host, answers: asyncio.TaskGroup) -> None:
        if interaction["type"] not in (events.COMMAND, events.PRESS):
            return
        answer = _ephemeral_reply("That could not be stored. Please try again.")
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
        return _ephemeral_reply("I do not answer in this channel.")
    return _ephemeral_reply(one_line(inbound.text, 200))


def _ephemeral_reply(text: str) -> Json:
    flags = _EPHEMERAL | SUPPRESS_EMBEDS
    data = {"content": to_markdown(Rich(text)), "flags": flags, "allowed_mentions": NO_PINGS}
    return {"type": _MESSAGE, "data": data}
