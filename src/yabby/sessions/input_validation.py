"""What is checked and spelled out before the owner's message is handed on. It loads nothing of the runtime."""

import os

from yabby.core.errors import UsageError

MAX_MESSAGE_CHARACTERS = 1_000_000


def check_length(text: str) -> None:
    if not text.strip():
        raise UsageError("The message is empty.")
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise UsageError(f"A message may have {MAX_MESSAGE_CHARACTERS:,} characters. Put longer text in a file.")


def model_from_anywhere(model: str | None) -> str | None:
    """The gateway has another working directory."""
    return os.path.abspath(model) if model and model.lower().endswith(".gguf") and os.path.isfile(model) else model


def folder_from_anywhere(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))
