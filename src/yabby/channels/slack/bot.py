"""`Slack`: the adapter's public methods, and the sending of messages."""

from collections.abc import Collection
from contextlib import suppress

from yabby.channels import Credentials, Host, MarkupRefused, Outbound, Rich
from yabby.channels.adapter import Adapter
from yabby.channels.aiohttp_sessions import service_time
from yabby.channels.bookmark import Bookmark
from yabby.channels.common import Json
from yabby.channels.slack import markup
from yabby.channels.slack.api import Method, SlackApi
from yabby.channels.slack.connection import SlackConnection
from yabby.channels.slack.events import SlackEventReader
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.translations import language

# A preview would call the link's address, and so send what is in it. With parse="none", "@here" stays a word.
_NO_PREVIEWS_OR_PINGS: Json = {"unfurl_links": False, "unfurl_media": False, "parse": "none", "mrkdwn": False}


class Slack(Adapter):
    max_file_bytes = 100_000_000  # Slack takes 1 GB, but a file is held in memory
    has_buttons = True

    def __init__(self, credentials: Credentials) -> None:
        self._api, self._bookmark = SlackApi(credentials, self.resources), Bookmark(credentials.folder)
        self._slash = f"/{credentials.options.get('command', 'yabby').lstrip('/')}"
        self._name = "@yabby"
        self._commands: Collection[str] = ()

    def fits(self, text: Rich) -> bool:
        return len(text.text) <= self.max_chars and markup.fits(text)

    async def check(self) -> str:
        me, _ = await self._api.log_in()
        return " in ".join(filter(None, (f"@{me.get('user', 'yabby')}", me["team"])))

    async def listen(self, host: Host) -> None:
        self._commands = host.commands
        me, ticket = await self._api.log_in()
        self._name = f"@{me.get('user', 'yabby')}"
        reader = SlackEventReader(self._api, me["user_id"], self._slash)
        await SlackConnection(self._api, reader, self._bookmark, host, service_time(ticket.headers)).run(ticket["url"])

    async def send(self, message: Outbound) -> str:
        channel, thread = await self._api.channel_of(message.to.chat), message.to.thread or None
        if not message.file:
            return await self._write(self._api.web.chat_postMessage, message, channel=channel, thread_ts=thread)
        file, comment = await self._api.upload(message.file), markup.fallback(message.text) or None
        with self._api.translate_errors(is_visible=True):
            await self._api.web.files_completeUploadExternal(
                files=[{"id": file, "title": message.file.name}],
                channel_id=channel,
                thread_ts=thread,
                initial_comment=comment,
            )
        return file

    async def edit(self, sent: str, message: Outbound) -> None:
        channel = await self._api.channel_of(message.to.chat)
        await self._write(self._api.web.chat_update, message, channel=channel, ts=sent)

    async def delete(self, chat: Address, sent: str) -> None:
        channel = await self._api.channel_of(chat.chat)
        with self._api.translate_errors(is_visible=True, harmless="message_not_found"):
            await self._api.web.chat_delete(channel=channel, ts=sent)

    async def download(self, attachment: Attachment) -> bytes:
        return await self._api.download(attachment.handle, attachment.name)

    async def _write(self, method: Method, message: Outbound, **where: str | None) -> str:
        async def write(text: Json) -> str:
            with self._api.translate_errors(is_visible=True):
                blocks = [text, *self._footer(message)]
                sent = await method(**where, text=markup.fallback(message.text), blocks=blocks, **_NO_PREVIEWS_OR_PINGS)
                return str(sent["ts"])

        linked = markup.rich_text(message.text, finds_links=not message.verbatim)
        bare = markup.rich_text(message.text, finds_links=False)
        if linked != bare:
            with suppress(MarkupRefused):  # the gateway's plain-text retry would get the same links again
                return await write(linked)
        return await write(bare)

    def _footer(self, message: Outbound) -> list[Json]:
        """Return the blocks under a text: its buttons, or a footnote on how to type a command that it mentions.

        Slack swallows "/undo". The text itself is not reworded, since it may quote something that must not change.
        """
        if message.buttons:
            return [markup.actions(message.buttons)]
        if message.verbatim or not (name := markup.command_in(message.text, self._commands)):
            return []
        typed = f"{self._name} /{name}" if message.to.thread else f"{self._slash} {name}"
        how = Notice("Here, type a command like this: {command}", command=typed)
        return [markup.footnote(language(message.language).translate(how))]
