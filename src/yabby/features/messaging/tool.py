"""The `message` tool, and the service that sends for it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field

from yabby.config import routing
from yabby.config.home import MAIN
from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.language.control_words import visible_text
from yabby.core.messages import OWNER, Attachment, OutboxMessage
from yabby.core.notices import Notice
from yabby.core.tool import CallKey, Output, Tool, ToolError
from yabby.core.values import Action, Address, Effect, FileKind, Label, Permit, Recovery, Section, Text
from yabby.features.files.paths import Paths, explain_os_errors, file_stamps
from yabby.features.messaging.chat_notes import ChatNotes
from yabby.runtime.reply_files import ReportChats
from yabby.runtime.tools.toolbox import Toolbox
from yabby.shared.host_process import HostProcess
from yabby.shared.push_subscriptions import PushSubscriptions
from yabby.store.journal import Journal
from yabby.store.store import Store
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file, replace_file

MAX_FILES = 10
MAX_MEGABYTES = 100
WAIT_SECONDS = 60

_KINDS: dict[str, FileKind] = {
    **dict.fromkeys((".jpg", ".jpeg", ".png", ".webp"), "photo"),
    **dict.fromkeys((".ogg", ".oga", ".opus"), "voice"),
    **dict.fromkeys((".mp3", ".m4a"), "audio"),
    ".mp4": "video",
}


@dataclass
class Messenger:
    """Sends text and files to the chats that one agent may write to. Its methods raise `ToolError`."""

    _config: ConfigSource
    _store: Store
    _process: HostProcess
    _journal: Journal
    _chat_notes: ChatNotes
    _report_chats: ReportChats
    _push: PushSubscriptions

    def find(self, to: str | None) -> Address:
        accounts = self._config.current.accounts
        known = [chat for each in accounts.values() for chat in each.chats_of(self._journal.agent)]
        here = self._journal.state.turn.chat
        if here and here.channel in accounts and accounts[here.channel].admits(here):
            known = list(dict.fromkeys([here, *known]))
        if chat := routing.chat_named(known, to or "owner"):
            return chat
        if (to or "owner").strip().lower() == "owner" and self._push.all() and not self._journal.public:
            return OWNER
        if not known:
            advice = "The web app shows a file whose path you link in your reply. The owner can run `yabby setup`."
            raise ToolError(f"Nothing was sent: no chat app is set up. {advice}", Label.OWNER)
        names = ", ".join(f"{chat} (the owner)" if chat.private else str(chat) for chat in known)
        raise ToolError(f"Nothing was sent. You can write only to these: {names}.", Label.OWNER)

    def notify(self, key: str, text: str, paths: Sequence[str]) -> str:
        """Put a message in the web app's chat, as unread. Web Push then tells the owner of it."""
        journal, state, key = self._journal, self._journal.state, f"{self._journal.digest[:12]}-{key}"
        links = [f"[{Path(each).name}](<{each}>)" for each in paths]
        words = "\n".join([visible_text(self._config.current.secrets.mask(text)), *links]).strip()
        session = (self._report_chats.session_of(state.task) or MAIN) if state.task else journal.key
        source = f"Your job “{state.task.name}”" if state.task else "You"
        with self._store.transaction():
            if state.last_reply and not self._store.outbox.has(key):
                self._chat_notes.add(journal.agent, OWNER, source, words, state.last_reply.label, state.links, session)
                self._store.outbox.add(
                    journal.agent, OWNER, OutboxMessage(kind="reply", text=words, session=session), key
                )
        return "It is in the owner's web app, which notifies their devices."

    async def send(self, key: str, chat: Address, text: str, files: Sequence[tuple[str, FileKind, bytes]]) -> str:
        outbox, key = self._store.outbox, f"{self._journal.digest[:12]}-{key}"
        text, state = visible_text(self._config.current.secrets.mask(text)), self._journal.state
        label = state.last_reply.label if state.last_reply else Label.UNTRUSTED
        reply = partial(OutboxMessage, kind="reply", label=label, unprompted=bool(state.task) or state.turn.unattended)
        messages = {key: reply(text=text)} if text.strip() else {}
        for at, (name, kind, data) in enumerate(files):
            copy = f"{key}-{at}"
            messages[copy] = reply(file=Attachment(kind=kind, name=name, handle=copy))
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


class MessageTool(Tool):
    """Send text, a file, a photo or a voice note to a chat app such as Telegram. Your reply needs no sending."""

    name: ClassVar[str] = "message"
    for_subagents: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.KEYED
    changes_files: ClassVar[bool] = False

    text: Text = Field(default="", max_length=100_000, description="Markdown")
    files: Paths = Field(default=[], max_length=MAX_FILES, description="Paths; an .ogg goes as a voice note")
    to: Annotated[str, BeforeValidator(str)] | None = Field(default=None, description="A chat's id; default: the owner")
    as_file: bool = Field(default=False, description="Send pictures and sound unchanged, as files")

    def action(self, messenger: Messenger, workspace: Workspace) -> Action:
        if not self.text.strip() and not self.files:
            raise ToolError("Give text, files or both.", Label.OWNER)
        self._paths(workspace)
        return self.action_for(messenger.find(self.to), workspace)

    def action_for(self, chat: Address, workspace: Workspace) -> Action:
        stamps = file_stamps(workspace, self.files)
        if chat == OWNER or chat.private:  # no rule against sending is meant to keep things from the owner
            target = Notice("the owner") if chat == OWNER else Notice("the owner at {chat}", chat=chat)
            return Action(effect=Effect.UNDOABLE, verb="message", target=target, carries=stamps)
        return Action(
            effect=Effect.REACH_OUT,
            account="messages",
            verb="send to",
            target=str(chat),
            caution=Notice("someone other than the owner would read it"),
            permits=(Permit(verb="message", target=str(chat)),),
            carries=stamps,
        )

    async def run(self, messenger: Messenger, workspace: Workspace, key: CallKey) -> Output:
        chat, files = messenger.find(self.to), await self.read_files(workspace)
        if chat == OWNER:
            paths = [workspace.show(real) for _, real in self._paths(workspace)]
            return Output(messenger.notify(key, self.text, paths), Label.OWNER)
        return Output(await messenger.send(key, chat, self.text, files), Label.OWNER)

    async def read_files(self, workspace: Workspace) -> list[tuple[str, FileKind, bytes]]:
        """Return each file's name, kind and content."""
        files = []
        for path, real in self._paths(workspace):
            kind = "file" if self.as_file else _KINDS.get(real.suffix.lower(), "file")
            with explain_os_errors(workspace, real, path):
                files.append((real.name, kind, await asyncio.to_thread(read_file, real, MAX_MEGABYTES)))
        return files

    def _paths(self, workspace: Workspace) -> list[tuple[str, Path]]:
        found = [(path, workspace.locate(path)) for path in self.files]
        if outside := [path for path, real in found if not workspace.can_read(real)]:
            raise ToolError(f"Nothing was sent: {outside[0]} is outside the workspace. Copy it in first.", Label.OWNER)
        return found


def chat_apps_section(toolbox: Toolbox, config: Config, journal: Journal) -> Section | None:
    hint = 'To send a file to a chat app, use call_tool: {"name": "message", "arguments": {"files": [PATH]}}'
    has_chats = "message" in toolbox.tools and any(each.chats_of(journal.agent) for each in config.accounts.values())
    return Section.setting("chat apps", hint) if has_chats else None
