"""The interfaces for speech and image generation. Every method can raise `YabbyError`."""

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
    """Each line with the seconds at which it begins and ends. Only the local model gives these."""


class Synthesizer(Protocol):
    """A service that turns text into speech."""

    def require(self, ending: str) -> None:
        """Raise an error that says what to install, if a file with this ending cannot be made."""

    async def speak(self, text: str, language: str, voice: str | None, take: int, meter: Meter) -> Sound:
        """Synthesize the text. Each later `take` of one text is spoken a little differently."""

    async def encode(self, sound: Sound, ending: str) -> bytes: ...


class Transcriber(Protocol):
    """A service that turns speech into text."""

    @property
    def needs_download(self) -> bool: ...

    def require(self) -> None: ...

    async def transcribe(
        self, file: BinaryIO, name: str, language: str | None, meter: Meter, minutes: int
    ) -> Transcription:
        """Transcribe a recording, or refuse it if it is longer than `minutes`."""


class ImageGenerator(Protocol):
    """A service that makes pictures."""

    def require(self) -> object: ...

    async def generate(self, prompt: str, shape: Shape, models: Sequence[tuple[str, bytes]], meter: Meter) -> bytes:
        """Make a picture. `models` are pictures to start from, each with its media type."""
