"""The `message` tool."""

import asyncio
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field

from yabby.core.messages import FileKind
from yabby.core.notices import Notice
from yabby.core.tool import CallKey, Output, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Permit, Recovery, Text
from yabby.features.files.paths import Paths, explain_os_errors, file_stamps
from yabby.features.messaging.messenger import Messenger
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file

MAX_FILES = 10
MAX_MEGABYTES = 100

_KINDS: dict[FileKind, tuple[str, ...]] = {
    "photo": (".jpg", ".jpeg", ".png", ".webp"),
    "voice": (".ogg", ".oga", ".opus"),
    "audio": (".mp3", ".m4a"),
    "video": (".mp4",),
}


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
        if (chat := messenger.find(self.to)).private:  # no rule against sending is meant to keep things from the owner
            return Action(effect=Effect.UNDOABLE, verb="message", target=f"the owner at {chat}")
        return Action(
            effect=Effect.REACH_OUT,
            account="messages",
            verb="send to",
            target=str(chat),
            caution=Notice("someone other than the owner would read it"),
            permits=(Permit(verb="message", target=str(chat)),),
            carries=file_stamps(workspace, self.files),
        )

    async def run(self, messenger: Messenger, workspace: Workspace, key: CallKey) -> Output:
        chat = messenger.find(self.to)
        files = []
        for path, real in self._paths(workspace):
            with explain_os_errors(workspace, real, path):
                files.append((real.name, self._kind(real), await asyncio.to_thread(read_file, real, MAX_MEGABYTES)))
        return Output(await messenger.send(key, chat, self.text, files), Label.OWNER)

    def _paths(self, workspace: Workspace) -> list[tuple[str, Path]]:
        found = [(path, workspace.locate(path)) for path in self.files]
        if outside := [path for path, real in found if not workspace.holds(real)]:
            raise ToolError(f"Nothing was sent: {outside[0]} is outside the workspace. Copy it in first.", Label.OWNER)
        return found

    def _kind(self, path: Path) -> FileKind:
        kinds = (kind for kind, endings in _KINDS.items() if path.suffix.lower() in endings and not self.as_file)
        return next(kinds, "file")
