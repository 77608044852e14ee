"""`Messenger`: sends text and files to the chats that one agent may write to. Its methods raise `ToolError`."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from yabby.config import routing
from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.language.control_words import visible_text
from yabby.core.messages import Attachment, FileKind, OutboxMessage
from yabby.core.tool import ToolError
from yabby.core.values import Address, Label, Section
from yabby.features.messaging.chat_notes import ChatNotes
from yabby.runtime.tools.toolbox import Toolbox
from yabby.shared.host_process import HostProcess
from yabby.store.journal import Journal
from yabby.store.store import Store
from yabby.workspace.disk import replace_file

WAIT_SECONDS = 60


@dataclass
class Messenger:
    _config: ConfigSource
    _store: Store
    _process: HostProcess
    _journal: Journal
    _chat_notes: ChatNotes

    def find(self, to: str | None) -> Address:
        accounts = self._config.current.accounts
        known = [chat for each in accounts.values() for chat in each.chats_of(self._journal.agent)]
        here = self._journal.state.turn.chat
        if here and here.channel in accounts and accounts[here.channel].admits(here):
            known = list(dict.fromkeys([here, *known]))
        if chat := routing.chat_named(known, to or "owner"):
            return chat
        if not known:
            advice = "The web app shows a file whose path you link in your reply. The owner can run `yabby setup`."
            raise ToolError(f"Nothing was sent: no chat app is set up. {advice}", Label.OWNER)
        names = ", ".join(f"{chat} (the owner)" if chat.private else str(chat) for chat in known)
        raise ToolError(f"Nothing was sent. You can write only to these: {names}.", Label.OWNER)

    async def send(self, key: str, chat: Address, text: str, files: Sequence[tuple[str, FileKind, bytes]]) -> str:
        outbox, key = self._store.outbox, f"{self._journal.digest[:12]}-{key}"
        text, state = visible_text(self._config.current.secrets.mask(text)), self._journal.state
        messages = {key: OutboxMessage(kind="reply", text=text)} if text.strip() else {}
        for at, (name, kind, data) in enumerate(files):
            copy = f"{key}-{at}"
            messages[copy] = OutboxMessage(kind="reply", file=Attachment(kind=kind, name=name, handle=copy))
            if not outbox.has(copy):  # a copy, so that what is sent is what was there when the gate allowed it
                await asyncio.to_thread(replace_file, self._config.home.outbox / copy, data, 0o600)
        with self._store.transaction():
            if state.task and state.last_reply and not all(map(outbox.has, messages)):
                words = "\n".join([text, *(f"(the file {name})" for name, _, _ in files)]).strip()
                source, label = f"Your job “{state.task.name}”", state.last_reply.label
                self._chat_notes.add(self._journal.agent, chat, source, words, label, found=state.links)
            for name, message in messages.items():
                outbox.add(self._journal.agent, chat, message, name)
        if not self._process.is_gateway:
            return f"Queued for {chat}, and not sent yet: that needs `yabby gateway` to be running."
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(WAIT_SECONDS):
                    while not all(outbox.outcome(name)[0] for name in messages):
                        await asyncio.sleep(0.05)
        except asyncio.CancelledError:
            if not self._process.is_closing:  # after a stop, what has not been sent yet must not be
                outbox.withdraw(*messages)
            raise
        outcomes = {each.file.name if each.file else "the text": outbox.outcome(x) for x, each in messages.items()}
        if failures := [f"{what}: {failure}" for what, (_, failure) in outcomes.items() if failure]:
            raise ToolError(f"Not sent: {'; '.join(failures)}")
        if all(is_done for is_done, _ in outcomes.values()):
            return f"Sent to {chat}."
        return f"Queued for {chat}, which does not take it just now. It will be tried again: do not send it twice."


def chat_apps_section(toolbox: Toolbox, config: Config, journal: Journal) -> Section | None:
    hint = 'To send a file to a chat app, use call_tool: {"name": "message", "arguments": {"files": [PATH]}}'
    has_chats = "message" in toolbox.tools and any(each.chats_of(journal.agent) for each in config.accounts.values())
    return Section.setting("chat apps", hint) if has_chats else None
