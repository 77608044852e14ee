"""Speech and pictures, as the tools ask for them. Every method can raise `YabbyError`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO, Literal, Protocol

from yabby.core.tool import Meter

Shape = Literal["square", "wide", "tall"]


@dataclass(frozen=True)
class Sound:
    """One channel of 16-bit samples."""

    rate: int
    samples: bytes

    @property
    def seconds(self) -> float:
        return len(self.samples) / 2 / self.rate


@dataclass(frozen=True)
class Transcription:
    text: str
    lines: Sequence[tuple[float, float, str]] = ()
    """With the second at which each begins and ends. Only the local model gives them."""


class Synthesizer(Protocol):
    """A service."""

    def require(self, ending: str) -> None:
        """Raises if it could not make such a file, and says what to install."""

    async def speak(self, text: str, language: str, voice: str | None, take: int, meter: Meter) -> Sound:
        """Each later `take` of one text is spoken a little differently."""

    async def encode(self, sound: Sound, ending: str) -> bytes: ...


class Transcriber(Protocol):
    """A service."""

    @property
    def needs_download(self) -> bool: ...

    def require(self) -> None: ...

    async def transcribe(
        self, file: BinaryIO, name: str, language: str | None, meter: Meter, minutes: int
    ) -> Transcription:
        """It refuses a recording of more `minutes`."""


class ImageGenerator(Protocol):
    """A service."""

    def require(self) -> object: ...

    async def generate(self, prompt: str, shape: Shape, models: Sequence[tuple[str, bytes]], meter: Meter) -> bytes:
        """`models` are pictures to start from, each with its media type."""
