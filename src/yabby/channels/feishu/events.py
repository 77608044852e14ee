"""Converts Feishu's events to `Inbound` messages, and fetches the messages that they quote or forward."""

import asyncio
import json
import logging
import re
from contextlib import suppress
from dataclasses import replace

from lark_oapi.api.im.v1 import GetMessageRequest

from yabby.channels import CANNOT_READ, ChannelError, Host, Inbound
from yabby.channels.common import PARSE_ERRORS, Json, skipping_unreadable
from yabby.channels.feishu.api import FeishuApi
from yabby.channels.feishu.cards import without_buttons
from yabby.channels.feishu.content import Content, content_of
from yabby.channels.saved_state import SavedState

LOOKUP_SECONDS = 2
"""The time for one event's look-ups. Feishu wants its acknowledgement within three seconds."""

_ME = "@_me"
_NOT_FETCHED = "(A message that could not be fetched.)"

log = logging.getLogger(__name__)


class FeishuEvents:
    def __init__(self, api: FeishuApi, app_id: str, direct_chats: SavedState) -> None:
        self._api, self._app_id, self._direct_chats = api, app_id, direct_chats
        self._in_order = asyncio.Lock()  # keeps a message from overtaking one that waits for a look-up
        self._names: dict[str, str] = {}
        self._threads_quoted: set[str] = set()
        self.chats_of_threads: dict[str, str] = {}

    async def handle(self, payload: bytes, me: str, host: Host) -> Json:
        """Store an event's message, and return the answer for Feishu. `me` is the bot's open id."""
        deadline = asyncio.get_running_loop().time() + LOOKUP_SECONDS
        message = None
        async with self._in_order:
            with skipping_unreadable(self._api.faults.title):
                event = json.loads(payload)
                kind = event["header"]["event_type"]
                if kind == "im.message.receive_v1":
                    message = await self._message(event["event"], me, host, deadline)
                elif kind == "card.action.trigger":
                    message = _press(event)
            if not message:
                return {}
            host.accept([message])
        if message.thread and message.quoted and (message.mentioned or not message.in_group):
            self._threads_quoted.add(message.thread)
        return await self._after_press(event["event"], message, deadline) if kind == "card.action.trigger" else {}

    async def _after_press(self, press: Json, message: Inbound, deadline: float) -> Json:
        with suppress(*PARSE_ERRORS):  # removing the buttons is only cosmetic
            if press["action"]["value"]["chat"] == message.chat:
                [shown] = await self._look_up(press["context"]["open_message_id"], deadline)
                return {"card": {"type": "raw", "data": without_buttons(json.loads(shown["body"]["content"]))}}
        return {}

    async def _message(self, event: Json, me: str, host: Host, deadline: float) -> Inbound:
        raw, message = event["message"], _inbound(event, me)
        if message.from_bot or (message.in_group and message.chat not in host.groups):
            return message  # every call counts against a monthly quota
        if message.in_group or message.sender in host.people:
            if not message.in_group and raw.get("chat_id"):
                self._direct_chats.set(message.sender, raw["chat_id"])
            if message.thread:
                self.chats_of_threads[message.thread] = self._direct_chats.get(message.chat, message.chat)
            if raw["message_type"] == "merge_forward":
                message = replace(message, text=_read(await self._look_up(message.id, deadline)).text)
            elif raw["message_type"] == "interactive":  # the event may have only a request to update the app
                whole = _read(await self._look_up(message.id, deadline)).text
                message = message if whole in ("", _NOT_FETCHED, CANNOT_READ) else replace(message, text=whole)
            if raw.get("parent_id"):
                message = self._replying(message, raw["parent_id"], await self._look_up(raw["parent_id"], deadline))
        if message.sender not in self._names and (message.mentioned or not message.in_group):
            found = await self._look_up(message.id, deadline) or [{}]
            self._names[message.sender] = _sender(found[0]).get("sender_name") or ""
        return replace(message, sender_name=self._names.get(message.sender, ""))

    def _replying(self, message: Inbound, parent: str, found: list[Json]) -> Inbound:
        is_mine = bool(found) and _sender(found[0]).get("id") == self._app_id
        message = replace(message, mentioned=message.mentioned or is_mine)
        if parent == message.thread and parent in self._threads_quoted:  # all of a thread replies to its first message
            return message
        content = _read(found)
        return replace(message, quoted=content.summary, quoted_attachments=() if is_mine else content.attachments)

    async def _look_up(self, message_id: str, deadline: float) -> list[Json]:
        """Return a message, and any that are merged into it. The list is empty if the look-up fails or is late."""
        request = GetMessageRequest.builder().message_id(message_id).card_msg_content_type("user_card_content")
        try:
            async with asyncio.timeout_at(deadline):
                items = (await self._api.call(request.with_sender_name("true").build())).get("items") or []
        except (ChannelError, TimeoutError) as fault:
            log.info("The message %s could not be fetched: %s", message_id, str(fault) or "it took too long")
            return []
        return sorted(items, key=lambda each: bool(each.get("upper_message_id")))


def _inbound(event: Json, me: str) -> Inbound:
    message, sender = event["message"], event["sender"]["sender_id"]["open_id"]
    mentions = message.get("mentions") or []
    mine = {each["key"]: each.get("name") or "" for each in mentions if (each.get("id") or {}).get("open_id") == me}
    kind, in_group = message["message_type"], message.get("chat_type") != "p2p"
    names = _names(mentions) | dict.fromkeys(mine, _ME)
    content = content_of(message["message_id"], kind, message.get("content", ""), names)
    text = content.text
    if mine:
        text = re.sub(rf"\A{_ME}[\s,:，：]*|{_ME}\Z", "", text).strip() or ("" if content.attachments else text)
        text = text.replace(_ME, f"@{next(iter(mine.values()))}")
    return Inbound(
        id=message["message_id"],
        chat=message["chat_id"] if in_group else sender,
        # A thread is written to by a reply to its first message, so that message's id names it.
        thread=(message.get("root_id") or message["message_id"]) if message.get("thread_id") else "",
        sender=sender,
        text=text,
        in_group=in_group,
        mentioned=bool(mine),
        from_bot=event["sender"].get("sender_type", "user") != "user" or sender == me,
        forwarded_from={"merge_forward": "a chat", "interactive": "a card"}.get(kind),
        attachments=content.attachments,
        items=content.items,
    )


def _press(event: Json) -> Inbound:
    value, sender = event["event"]["action"]["value"], event["event"]["operator"]["open_id"]
    in_group = value["chat"].startswith("oc_")
    return Inbound(
        id=f"press:{event['header']['event_id']}",
        chat=value["chat"] if in_group else sender,
        thread=value["thread"] if in_group or value["chat"] == sender else "",
        sender=sender,
        text=value["command"],
        in_group=in_group,
        mentioned=True,
    )


def _names(mentions: list[Json]) -> dict[str, str]:
    return {"@_all": "@all"} | {each.get("key", ""): f"@{each.get('name') or 'someone'}" for each in mentions}


def _sender(item: Json) -> Json:
    return item.get("sender") or {}


def _read(found: list[Json]) -> Content:
    """Read looked-up messages. Feishu gives out no file from inside a merged forward, so such files are only named."""
    merged = [each for each in found[1:] if each.get("msg_type") != "merge_forward"]
    if merged:
        authors = (_sender(each).get("sender_name") or _sender(each).get("id") or "someone" for each in merged)
        return Content("\n".join(f"{author}: {_read([x]).summary}" for author, x in zip(authors, merged, strict=True)))
    if not found or found[0].get("deleted"):
        return Content(_NOT_FETCHED)
    item = found[0]
    raw, names = (item.get("body") or {}).get("content", ""), _names(item.get("mentions") or [])
    return content_of(item.get("message_id", ""), item.get("msg_type", ""), raw, names)
