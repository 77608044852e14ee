"""What the file tools share: the action that a path amounts to, and errors that say what to try next."""

import difflib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from yabby.core.tool import ToolError
from yabby.core.values import Action, Effect, Label
from yabby.workspace import Workspace


def no_null(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


PathText = Annotated[str, Field(min_length=1), AfterValidator(no_null)]


def file_action(workspace: Workspace, path: str, verb: str, changes: bool) -> Action:
    real = workspace.locate(path)
    target = workspace.show(real)
    if not workspace.holds(real):
        return Action(effect=Effect.IRREVERSIBLE, verb=verb, target=target, caution="it is outside the workspace")
    effect = Effect.LOOK if not changes else Effect.SELF if workspace.is_self(real) else Effect.UNDOABLE
    return Action(effect=effect, verb=verb, target=target)


def label_of(workspace: Workspace, real: Path) -> Label:
    return Label.OWNER if workspace.is_self(real) else Label.UNTRUSTED


@contextmanager
def allowed_path(workspace: Workspace, action: Action) -> Iterator[Path]:
    """The very path that the gate judged, with the system's errors about it put in words for the model."""
    real = workspace.root / action.target
    try:
        yield real
    except FileNotFoundError:
        raise _not_found(workspace, real) from None
    except IsADirectoryError:
        raise ToolError(f"{action.target} is a folder. Name a file in it.", Label.OWNER) from None
    except OSError as error:
        advice = "Nothing was changed. Try another path, or use exec."
        raise ToolError(f"Cannot {action}: {error.strerror or error}. {advice}", Label.OWNER) from None


def _not_found(workspace: Workspace, real: Path) -> ToolError:
    folder = next(each for each in real.parents if each.is_dir())
    missing = f"{workspace.show(real)} does not exist."
    with suppress(OSError):
        names = {name.casefold(): name for name in (os.listdir(folder) if workspace.holds(folder) else [])}
        if near := difflib.get_close_matches(real.relative_to(folder).parts[0].casefold(), names, 1, 0.8):
            meant = folder / names[near[0]]
            return ToolError(f"{missing} Did you mean {workspace.show(meant)}?", label_of(workspace, meant))
    return ToolError(f'{missing} Read the folder "{workspace.show(folder)}" to see what is there.', Label.OWNER)
