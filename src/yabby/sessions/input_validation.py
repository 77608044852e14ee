"""Checks the owner's message and options before they reach a session. It imports little, so commands start fast."""

import os

from yabby.core.errors import UsageError
from yabby.core.notices import Notice

MAX_MESSAGE_CHARACTERS = 1_000_000


def check_message(text: str) -> None:
    if not text.strip():
        raise UsageError(Notice("The message is empty."))
    if len(text) > MAX_MESSAGE_CHARACTERS:
        template = "A message may have {n} characters. Put longer text in a file."
        raise UsageError(Notice(template, n=f"{MAX_MESSAGE_CHARACTERS:,}"))


def absolute_model(model: str | None) -> str | None:
    """Make the path in a model reference absolute, because the gateway has another working directory."""
    return os.path.abspath(model) if model and model.lower().endswith(".gguf") and os.path.isfile(model) else model


def absolute_folder(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))
