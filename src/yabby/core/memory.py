"""The results of a memory search, and the interfaces through which the loop and the tools use memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Protocol

from yabby.core.events import Event
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.values import Label


@dataclass(frozen=True)
class SearchWeights:
    lexical: float = 0.7
    semantic: float = 0.3


@dataclass(frozen=True)
class MemoryHit:
    path: str
    """A file, or `sessions/KEY`, where the line is an event's place in the journal."""
    line: int
    text: str
    score: float
    lexical: float
    semantic: float
    day: date | None
    is_relevant: bool
    """Whether it is worth showing unasked."""
    label: Label
    digest: str
    """The digest of the file as it was indexed, or empty for a conversation."""
    replaced_on: date | None = None
    """The day of the note that has changed this fact, if a subject's page says so."""
    is_successor: bool = False
    """Whether it is a hit only because a page says that it has replaced one."""
    history: Sequence["MemoryHit"] = ()
    """The page's lines that say so. `replaced_on` and `is_successor` can be trusted only as far as these can."""

    def __str__(self) -> str:
        when = f" ({self.day})" if self.day and str(self.day) not in f"{self.path} {self.text}" else ""
        outdated = f" (newer note on this: {self.replaced_on})" if self.replaced_on else ""
        return f"{self.path}:{self.line}{when} {self.text}{outdated}"


@dataclass(frozen=True)
class RecalledNotes:
    hits: Sequence[MemoryHit] = ()
    has_untrusted: bool = False
    """Whether untrusted lines match too. They were left out, so that the conversation stays trusted."""


@dataclass(frozen=True)
class TranscriptEntry:
    session: str
    seq: int
    at: datetime
    event: Event
    public: bool


def saved_notice(name: str, text: str) -> Notice:
    return Notice("Saved to {name}: {text}", name=name, text=one_line(text, 200))


@dataclass(frozen=True)
class Embedding:
    vector: bytes
    """The text's meaning, as float32."""
    token_vectors: bytes = b""
    """The meaning of each token in its context, as rows of float32. Only a local model gives these."""
    spans: Sequence[Sequence[int]] = ()
    """Where each token starts and ends in the text."""


class Embedder(Protocol):
    name: str
    batch_size: int

    @property
    def needs_download(self) -> bool: ...

    @property
    def seconds_to_start(self) -> float:
        """How much longer than usual the next answer is worth waiting for."""

    async def embed(self, texts: Sequence[str]) -> list[Embedding]:
        """Raises `YabbyError`."""

    async def close(self) -> None: ...


class Memory(Protocol):
    """One agent's memory, as a private session sees it."""

    async def search(self, query: str, limit: int) -> list[MemoryHit]:
        """Search the notes and past conversations."""

    async def recall(self, message: str, known: Callable[[], tuple[str, Label]]) -> RecalledNotes:
        """Return the few notes that bear on `message` and are not in the prompt, whose text and label `known` gives."""

    async def remember(self, lines: Sequence[str], label: Label, lasting: bool = True) -> str:
        """Add lines to MEMORY.md or, if untrusted or not `lasting`, to today's note.

        Returns the file's name. Raises `ToolError`.
        """


class SelfFiles(Protocol):
    """The files in the prompt that say who the agent and its owner are, as a private session sees them."""

    def includes(self, path: str) -> bool: ...

    async def read(self) -> dict[str, str]:
        """Return the approved text of each that may be changed. A rule, or a change that waits, leaves one out."""

    async def replace(self, name: str, before: str, after: str) -> str:
        """Write a text that counts as the owner's, and return the changed lines. Raises `ToolError`."""
