"""Sends the files that a reply names in `MEDIA:` lines, with the checks and the rights of the `message` tool."""

import asyncio
import os
from dataclasses import dataclass

from yabby.config.source import ConfigSource
from yabby.core.events import (
    CallRefused,
    Event,
    FilesAttached,
    ModelReplied,
    NoteAdded,
    NoticeGiven,
    Outcome,
    ToolFinished,
    ToolStarted,
)
from yabby.core.messages import OWNER
from yabby.core.notices import Notice
from yabby.core.policy.gate import Decision
from yabby.core.services import Services
from yabby.core.text import one_line
from yabby.core.tool import ToolError
from yabby.core.values import Action, Address, Label, ReplyFile, short_id
from yabby.features.messaging.tool import MAX_FILES, MAX_MEGABYTES, MessageTool
from yabby.runtime.reply_files import Judge, ReplyFiles, ReportChats
from yabby.runtime.tools.toolbox import Toolbox
from yabby.store.journal import Journal
from yabby.workspace import Workspace
from yabby.workspace.disk import replace_file
from yabby.workspace.project_secrets import is_env_file

_NOT_IN_PUBLIC = Notice("Files cannot be sent in this chat.")
_TOO_MANY = Notice("A reply can have {limit} files at most.", limit=MAX_FILES)
_UNUSABLE = Notice("It must be a file of up to {limit} MB, in a folder that the agent works in.", limit=MAX_MEGABYTES)
_USE_THE_TOOL = (
    "Your reply has arrived, but these files need the owner's approval, and were not sent: {paths}. "
    'To ask for it, use call_tool: {{"name": "message", "arguments": {{"files": [PATH], "to": "{to}"}}}}'
)


class _NotSentError(Exception):
    def __init__(self, why: Notice, *events: Event) -> None:
        self.why, self.events = why, events


class _NeedsApprovalError(_NotSentError):
    pass


@dataclass
class ReplyFileSender(ReplyFiles):
    """Copies the files to the outbox's folder. The commit of `FilesAttached` then queues them, exactly once."""

    _journal: Journal
    _workspace: Workspace
    _config: ConfigSource
    _report_chats: ReportChats
    _services: Services

    async def attach(self, reply: ModelReplied, judge: Judge) -> list[Event]:
        if self._journal.public:
            note = NoteAdded(text=f"Your MEDIA line sent nothing. {_NOT_IN_PUBLIC}", label=Label.OWNER)
            return [FilesAttached(label=Label.OWNER), note, NoticeGiven(text=_NOT_IN_PUBLIC, public=True)]
        chat, paths = self._chat(), reply.media_paths
        files: list[ReplyFile] = []
        events: list[Event] = []
        to_approve: list[str] = []
        for path in paths[:MAX_FILES]:
            try:
                files.append(await self._attach(path, chat, judge, events))
            except _NotSentError as error:
                if isinstance(error, _NeedsApprovalError) and not self._journal.state.turn.was_asked_about_files:
                    to_approve.append(path)
                else:
                    events += [*error.events, *_not_sent(path, error.why, reply.label)]
        if left_out := paths[MAX_FILES:]:
            events += _not_sent(", ".join(left_out), _TOO_MANY, reply.label)
        if to_approve:
            to = chat if chat and chat.channel else "owner"
            events.append(NoteAdded(text=_USE_THE_TOOL.format(paths=", ".join(to_approve), to=to), label=reply.label))
        return [FilesAttached(files=tuple(files), asks_model=bool(to_approve), label=reply.label), *events]

    def _chat(self) -> Address | None:
        """Return the chat that may get the reply, or None if only a terminal or the web app shows it."""
        state = self._journal.state
        if state.task:
            return self._report_chats.chat_of(state.task)
        return state.turn.chat or (OWNER if state.wake_count else None)

    async def _attach(self, path: str, chat: Address | None, judge: Judge, events: list[Event]) -> ReplyFile:
        """Return the file, and add to `events` what the log shows of its sending."""
        message, real = MessageTool(files=[path]), self._workspace.locate(path)
        if is_env_file(str(real)):
            raise _NotSentError(Notice("It holds secrets."))
        try:
            [(name, kind, data)] = await self._services.call(message.read_files)
            file = ReplyFile(path=self._workspace.show(real), name=name, kind=kind)
            if not chat:
                return file
            action = self._services.call(message.action_for, chat)
        except ToolError:
            is_missing = self._workspace.can_read(real) and not os.path.lexists(real)
            raise _NotSentError(Notice("There is no such file.") if is_missing else _UNUSABLE) from None
        if self._was_sent(action, chat):
            return file
        if message.name not in self._services[Toolbox].tools:
            raise _NotSentError(Notice("The settings do not give this agent the message tool."))
        verdict, call_id = judge(message.name, action), short_id()
        why = Notice("It needs approval, because {why}.", why=verdict.reason)
        if verdict.decision is Decision.ASK:
            raise _NeedsApprovalError(why)
        if verdict.decision is Decision.REFUSE:
            refused = CallRefused(call_id=call_id, tool=message.name, action=action, reason=verdict.reason)
            raise _NotSentError(Notice("It was refused, because {why}.", why=verdict.reason), refused)
        copy = f"{self._journal.digest[:12]}-{call_id}"
        try:
            await asyncio.to_thread(replace_file, self._config.home.outbox / copy, data, 0o600)
        except OSError as error:
            raise _NotSentError(Notice.of(error.strerror or "")) from None
        events += [
            ToolStarted(
                call_id=call_id, tool=message.name, action=action, reason=verdict.reason, recovery=message.recovery
            ),
            ToolFinished(call_id=call_id, outcome=Outcome.OK, text="Attached to the reply.", label=Label.OWNER),
        ]
        return file.model_copy(update={"copy_name": copy})

    def _was_sent(self, action: Action, chat: Address) -> bool:
        """Whether this turn has sent the action's file to that chat already, and it has not changed since."""
        events = self._journal.events[self._journal.state.turn.began_at :]
        finished = {x.call_id for x in events if isinstance(x, ToolFinished) and x.outcome is Outcome.OK}
        sent = (
            x.action
            for x in events
            if isinstance(x, ToolStarted) and x.tool == MessageTool.name and x.call_id in finished
        )
        return any(
            each.verb == action.verb
            and (chat == OWNER or each.target == action.target)
            and action.carries[0] in each.carries
            for each in sent
        )


def _not_sent(path: str, why: Notice, label: Label) -> list[Event]:
    """Return the events that tell both the owner and the model."""
    notice = Notice("{name} was not sent. {why}", name=one_line(path, 300), why=why)
    return [NoticeGiven(text=notice), NoteAdded(text=str(notice), label=label)]
