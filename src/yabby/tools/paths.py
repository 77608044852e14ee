"""What the file tools share: the action that a path amounts to, and errors that say what to try next."""

import difflib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from yabby.core.changes import diff, digest
from yabby.core.rules import FILES
from yabby.core.tool import ToolError
from yabby.core.values import Action, Effect, Label, Permit, Rewrite
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file

MAX_MEGABYTES = 50


def no_null(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


PathText = Annotated[str, Field(min_length=1), AfterValidator(no_null)]


def file_action(
    workspace: Workspace, path: str, verb: str, result: Callable[[Path, bytes | None], bytes] | None = None
) -> Action:
    """`result` gives a changed file's new content from its old. It is called only for a self file, to show the diff."""
    real = workspace.locate(path)
    action = Action(
        effect=Effect.UNDOABLE if result else Effect.LOOK, account=FILES, verb=verb, target=workspace.show(real)
    )
    if not workspace.holds(real):
        # yabby's own files hold the keys and the grants, so no grant covers them.
        permits = () if workspace.is_private(real) else (Permit(verb="change" if result else "read", target=str(real)),)
        caution = "it is outside the workspace and the folders that the owner has lent"
        return action.model_copy(update={"effect": Effect.IRREVERSIBLE, "caution": caution, "permits": permits})
    if not result or not workspace.is_self(real):
        return action
    with explained(workspace, real, path):
        before = read_file(real, MAX_MEGABYTES) if os.path.lexists(real) else None
        after = result(real, before)
    shown = diff(action.target, before or b"", after)
    rewrite = Rewrite(before=None if before is None else digest(before), after=digest(after), diff=shown)
    return action.model_copy(update={"effect": Effect.SELF, "rewrite": rewrite})


@contextmanager
def explained(workspace: Workspace, real: Path, path: str) -> Iterator[Path]:
    """Puts the system's errors about `real` in words for the model.

    They name it by `path`, the model's own spelling: where a link leads is a stranger's text like any other.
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
        names = {name.casefold(): name for name in (os.listdir(folder) if workspace.holds(folder) else [])}
        if near := difflib.get_close_matches(real.relative_to(folder).parts[0].casefold(), names, 1, 0.8):
            return ToolError(f"{path} does not exist. Did you mean {workspace.show(folder / names[near[0]])}?")
    return ToolError(f"{path} does not exist. Read the folder above it to see what is there.", Label.OWNER)
