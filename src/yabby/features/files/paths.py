"""Helpers for tools that use files: the action that a path amounts to, and errors that say what to try next."""

import asyncio
import difflib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import AfterValidator, Field

from yabby.core.changes import diff, digest
from yabby.core.notices import Notice
from yabby.core.text import counted
from yabby.core.text_file import EncodingError, TextFile
from yabby.core.tool import ONE_OR_MANY, ToolError
from yabby.core.values import FILES, Action, Effect, Label, Permit, Rewrite
from yabby.workspace import Workspace
from yabby.workspace.disk import open_file, read_file, replace_file

MAX_MEGABYTES = 50
_CONVERT = "Leave that out, or first convert the file to UTF-8 with iconv, if the owner's programs can read that."


def no_null(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


PathText = Annotated[str, Field(min_length=1), AfterValidator(no_null)]
Paths = Annotated[list[PathText], ONE_OR_MANY]


def input_path(workspace: Workspace, path: str) -> Path:
    """Return the real path of a file whose content a tool hands on. The file must be one that the agent can read."""
    if not workspace.can_read(real := workspace.locate(path)):
        raise ToolError(f"Not run: {path} is outside the workspace. Copy it in first.", Label.OWNER)
    with explain_os_errors(workspace, real, path), open_file(real):
        return real


def file_stamps(workspace: Workspace, paths: Sequence[str]) -> tuple[str, ...]:
    """Return a stamp of each file, for `Action.carries`. No command can set a file's ctime back."""
    marks = []
    for path in paths:
        with explain_os_errors(workspace, input_path(workspace, path), path) as real:
            status = real.stat()
        marks.append(f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")
    return tuple(marks)


def output_path(workspace: Workspace, path: str, endings: Sequence[str] = ()) -> Path:
    """Return the real path at which a tool may save what it has made or fetched."""
    if not workspace.holds(real := workspace.locate(path)) or workspace.is_self(real):
        raise ToolError(f"Not run: {path} is outside the workspace, or instructs you. Choose another.", Label.OWNER)
    if endings and real.suffix.lower() not in endings:
        raise ToolError(f"Not run: the path must end in one of {' '.join(endings)}", Label.OWNER)
    workspace.require_copy(real)
    return real


def new_path(folder: str, moment: datetime, key: str, ending: str) -> str:
    """Return a path for the output of a call that names none."""
    return f"{folder}/{moment:%Y%m%d}-{key}{ending}"


def free_path(workspace: Workspace, name: str) -> Path:
    """Return an unused path for a file whose name someone else has chosen."""
    stem, ending = os.path.splitext(name.lstrip(".") or "file")
    names = (f"downloads/{stem}-{n}{ending}" if n > 1 else f"downloads/{stem}{ending}" for n in count(1))
    return output_path(workspace, next(each for each in names if not os.path.lexists(workspace.locate(each))))


async def save_file(workspace: Workspace, real: Path, data: bytes | BinaryIO) -> str:
    with explain_os_errors(workspace, real, shown := workspace.show(real)):
        await asyncio.to_thread(replace_file, real, data)
        return f"Saved {shown} ({counted(real.stat().st_size, 'byte')})."


def encode_for_file(path: str, encode: Callable[[str], bytes], text: str, advice: str = _CONVERT) -> bytes:
    """Encode text for the file at `path`, or raise `ToolError` with `advice` if its encoding cannot hold the text."""
    try:
        return encode(text)
    except EncodingError as error:
        raise ToolError(f"{path} was not changed. {error}. {advice}", Label.OWNER) from None


def encoding_remark(file: TextFile) -> str:
    return "" if file.is_utf8 else f" It stays in its encoding, {file.encoding}."


def file_action(
    workspace: Workspace, path: str, verb: str, result: Callable[[Path, bytes | None], bytes] | None = None
) -> Action:
    """Return the action on a file. `result` maps old content to new, and is called only for a self file's diff."""
    real = workspace.locate(path)
    effect = Effect.UNDOABLE if result else Effect.LOOK
    action = Action(effect=effect, account=FILES, verb=verb, target=workspace.show(real))
    if not (workspace.holds(real) if result else workspace.can_read(real)):
        # yabby's own files hold the keys and the grants, so no grant covers them.
        permits = () if workspace.is_private(real) else (Permit(verb="change" if result else "read", target=str(real)),)
        caution = Notice("it is outside the workspace and the folders that the owner has lent")
        return action.model_copy(update={"effect": Effect.IRREVERSIBLE, "caution": caution, "permits": permits})
    if not result or not workspace.is_self(real):
        return action
    with explain_os_errors(workspace, real, path):
        before = read_file(real, MAX_MEGABYTES) if os.path.lexists(real) else None
        after = result(real, before)
    shown = diff(action.target, before or b"", after)
    rewrite = Rewrite(before=None if before is None else digest(before), after=digest(after), diff=shown)
    return action.model_copy(update={"effect": Effect.SELF, "rewrite": rewrite})


@contextmanager
def explain_os_errors(workspace: Workspace, real: Path, path: str) -> Iterator[Path]:
    """Put the system's errors about `real` in words for the model.

    The errors name the file by `path`, the model's own spelling, because a link's target is a stranger's text.
    """
    try:
        yield real
    except FileNotFoundError:
        raise _not_found(workspace, real, path) from None
    except IsADirectoryError:
        raise ToolError(f"{path} is a folder. Name a file in it.", Label.OWNER) from None
    except OSError as error:
        advice = "Nothing was changed. Try another path, or use exec."
        raise ToolError(f"Cannot use {path}: {error.strerror}. {advice}", Label.OWNER) from None


def _not_found(workspace: Workspace, real: Path, path: str) -> ToolError:
    folder = next(each for each in real.parents if each.is_dir())
    with suppress(OSError):
        names = {name.casefold(): name for name in (os.listdir(folder) if workspace.can_read(folder) else [])}
        if near := difflib.get_close_matches(real.relative_to(folder).parts[0].casefold(), names, 1, 0.8):
            return ToolError(f"{path} does not exist. Did you mean {workspace.show(folder / names[near[0]])}?")
    return ToolError(f"{path} does not exist. Read the folder above it to see what is there.", Label.OWNER)
