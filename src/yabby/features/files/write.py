"""The `write` tool. It replaces only what the model has seen, and keeps a file's encoding and line ends."""

import os
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from yabby.core import skill_file
from yabby.core.notices import Notice
from yabby.core.policy.gate import Decision
from yabby.core.script_file import is_script
from yabby.core.text import counted
from yabby.core.text_file import EncodingError, TextFile, decode, decode_any
from yabby.core.tool import Conversation, Output, ScriptDraft, Tool, ToolError, seen_part, version_of
from yabby.core.values import Action, Label, Text
from yabby.features.files import paths
from yabby.workspace import Workspace, is_note, templates
from yabby.workspace.approved import lines_of
from yabby.workspace.disk import open_file, read_file, replace_file
from yabby.workspace.file_view import FileView


class Write(Tool):
    """Create a file, or replace one that you have read. Makes missing folders."""

    name: ClassVar[str] = "write"
    listed: ClassVar[bool] = True

    path: paths.PathText
    content: Text
    append: bool | None = Field(default=None, description="Add to its end")

    def action(self, workspace: Workspace, view: FileView) -> Action:
        with paths.explain_os_errors(workspace, workspace.locate(self.path), self.path) as real:
            if not workspace.holds(real):  # the model must learn nothing about this file before the gate has decided
                return self._outside(workspace, real)
            action = paths.file_action(workspace, self.path, "write", lambda real, before: self._after(before))
            if view.decision(action) is not Decision.REFUSE:  # now, so that the owner is not asked in vain
                self._require_nothing_lost(workspace, real, self._before(real), view)
        return action

    def _outside(self, workspace: Workspace, real: Path) -> Action:
        action = paths.file_action(workspace, self.path, "write", lambda real, before: b"")
        if self.append or not real.is_file():
            return action
        status = real.stat()
        caution = Notice.plural(
            "{why}, and it replaces the {n} byte that is there",
            "{why}, and it replaces the {n} bytes that are there",
            status.st_size,
            why=action.caution,
        )
        return action.model_copy(update={"caution": caution, "carries": (f"{status.st_size}:{status.st_mtime_ns}",)})

    def draft(self) -> ScriptDraft | None:
        if self.append:
            return None
        if self.path.casefold().endswith("/skill.md"):
            found = skill_file.read(self.content.encode(), "")
            return ScriptDraft(self.path, self.content, found.description, is_skill=True)
        return ScriptDraft(self.path, self.content) if is_script(self.path, self.content[:2].encode()) else None

    async def run(self, workspace: Workspace, action: Action, view: FileView, conversation: Conversation) -> Output:
        with paths.explain_os_errors(workspace, workspace.root / action.target, self.path) as real:
            before = self._before(real)
            if workspace.holds(real) or not conversation.approved:  # otherwise the card has said what is replaced
                self._require_nothing_lost(workspace, real, before, view)
            workspace.require_copy(real)
            replace_file(real, data := self._after(before))
        is_known = not self.append or not before or view.has_seen(action.target, before)
        done = f"Added to {self.path}." if self.append else f"Wrote {counted(len(data), 'byte')} to {self.path}."
        version = version_of(action.target, data) if is_known else ""
        return Output(done + paths.encoding_remark(decode_any(before)), Label.OWNER, seen=version)

    def _before(self, real: Path) -> bytes:
        """Return the file's content. A file that is too large to read is represented by its size and its time."""
        if not os.path.lexists(real):
            return b""
        with open_file(real) as file:
            status = os.fstat(file.fileno())
        if status.st_size > paths.MAX_MEGABYTES * 1_000_000 and not self.append:
            return f"\0{status.st_size} {status.st_mtime_ns}".encode()
        return read_file(real, paths.MAX_MEGABYTES)

    def _after(self, before: bytes | None) -> bytes:
        file = decode_any(before or b"")
        if self.append:
            return (before or b"") + paths.encode_for_file(self.path, file.encode_appended, self.content)
        if "\0" in file.text:
            file = TextFile("")
        text = self.content if "\r" in self.content else file.edited(self.content)
        return paths.encode_for_file(self.path, file.encode, text.removeprefix("\ufeff") if file.has_bom else text)

    def _require_nothing_lost(self, workspace: Workspace, real: Path, before: bytes, view: FileView) -> None:
        harmless = (self.content.encode(), *map(str.encode, templates().values()))
        if self.append or not before.strip() or before in harmless:
            return
        name = workspace.show(real)
        if is_note(name) or real == workspace.locate("MEMORY.md"):
            if dropped := lines_of(before) - lines_of(f"{self.content}\n{templates()['MEMORY.md']}".encode()):
                problem = f"Not run: it would drop {len(dropped):,} of the lines in {self.path}."
                raise ToolError(f"{problem} To add lines, use append=true. To change one, use edit.", Label.OWNER)
        elif not view.has_seen(name, before):
            problem = f"Not run: {self.path} exists, and you have not seen it as it is now."
            if view.decision(paths.file_action(workspace, self.path, "read")) is not Decision.ALLOW:
                raise ToolError(f"{problem} Read it first.", Label.OWNER)
            shown, is_whole = _shown(real, before, view)
            advice = "Write again" if is_whole else "Read it to its end, and write again"
            text = f"{problem} {advice} with all that should stay, or use append=true or edit. It holds:\n{shown}"
            seen = seen_part(version_of(name, before), has_start=True, has_end=is_whole)
            raise ToolError(text, view.approved.label(real, before), seen)


def _shown(real: Path, data: bytes, view: FileView) -> tuple[str, bool]:
    """Return what can be shown of the file, and whether that is all of it."""
    try:
        text = view.mask(real, decode(data).plain)
    except EncodingError:
        return f"[{real.stat().st_size:,} bytes that cannot be shown as text.]", True
    start = text.encode()[: view.budget].decode(errors="ignore")
    return (text, True) if start == text else (f"{start}\n[{len(text) - len(start):,} more characters follow.]", False)
