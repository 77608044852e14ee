"""Synthesizes and transcribes speech on this computer. piper is GPL, so it is only ever run as a separate program."""

import asyncio
import io
import os
import re
import shutil
import sys
import tempfile
import wave
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from yabby import extras, processes
from yabby.core.errors import YabbyError
from yabby.core.media import Sound, Transcription
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.tool import Meter
from yabby.models.hugging_face import model_folder
from yabby.models.workers import Worker

# The smallest Whisper that is fit for Chinese.
DEFAULT_WHISPER = "openai/whisper-small"
DEFAULT_VOICES = {"en": "en_US-ljspeech-medium", "zh": "zh_CN-huayan-medium"}
IDLE_SECONDS = 120.0
VOICE_NAME = re.compile(r"[a-z]{2,3}_[A-Z]{2}-\w+-(?:x_low|low|medium|high)")


def as_wav(sound: Sound) -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, sound.rate, 0, "NONE", ""))
        out.writeframes(sound.samples)
    return file.getvalue()


def from_wav(data: bytes) -> Sound:
    """Decode mono 16-bit WAV, whose header may overstate the length. Raises `ValueError` or `EOFError`."""
    try:
        with wave.open(io.BytesIO(data)) as file:
            if (file.getnchannels(), file.getsampwidth()) != (1, 2) or not file.getframerate():
                raise ValueError
            return Sound(file.getframerate(), file.readframes(len(data)))
    except wave.Error:
        raise ValueError from None


class SpeechWorker(Worker):
    def __init__(self, cache: Path) -> None:
        super().__init__("yabby.models.speech.worker")
        self.cache = cache

    async def run_job(self, job: str, **arguments: object) -> dict[str, Any]:
        extras.require("speech")
        answer = await self.ask({"job": job, **arguments}, IDLE_SECONDS)
        if "error" in answer:
            raise YabbyError(answer["error"])
        return answer

    async def encode(self, sound: Sound, ending: str) -> bytes:
        if ending == ".wav":
            return as_wav(sound)
        with tempfile.TemporaryDirectory(prefix="yabby-sound-") as folder:
            (source := Path(folder, "in.wav")).write_bytes(as_wav(sound))
            await self.run_job("encode", source=str(source), target=str(target := Path(folder, f"out{ending}")))
            return target.read_bytes()


@dataclass(frozen=True)
class LocalSynthesizer:
    worker: SpeechWorker
    voices: Mapping[str, str]

    def require(self, ending: str = ".wav") -> None:
        extras.require("speech")

    async def obtain(self, language: str, voice: str | None = None) -> Path:
        """Return a voice's model, downloading it if need be. Only the settings, never a call, can name a file."""
        if voice and not VOICE_NAME.fullmatch(voice):
            raise YabbyError(
                Notice(
                    "{voice} is no piper voice, such as {example}. Leave voice out.",
                    voice=repr(voice),
                    example=DEFAULT_VOICES["en"],
                )
            )
        name = voice or self.voices.get(language) or DEFAULT_VOICES.get(language, "")
        if name.lower().endswith(".onnx"):
            if missing := [x for x in (name, f"{name}.json") if not os.path.isfile(os.path.expanduser(x))]:
                raise YabbyError(
                    Notice(
                        "speech.voices.{language} needs {missing}, and there is no such file.",
                        language=language,
                        missing=missing[0],
                    )
                )
            return Path(name).expanduser()
        folder = self.worker.cache / "voices"
        if ready := sorted(folder.glob(f"{name or f'{language}_*'}.onnx")):
            return ready[0]
        answer = await self.worker.run_job("fetch_voice", name=name, language=language, folder=str(folder))
        return Path(answer["path"])

    async def speak(self, text: str, language: str, voice: str | None, take: int, meter: Meter) -> Sound:
        model = await self.obtain(language, voice)
        slower = ("--length-scale", f"{1 + take * 0.06}", "--noise-w-scale", f"{0.8 - take * 0.1}") if take else ()
        piper = (sys.executable, "-P", "-X", "utf8", "-m", "piper")
        command = [*piper, "-m", str(model), "-f", "-", "--sentence-silence", "0.3", *slower]
        done = await processes.run(command, text.encode())
        with suppress(ValueError, EOFError):
            return from_wav(done.stdout)
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise YabbyError(Notice("piper could not speak with {stem}: {last}", stem=model.stem, last=one_line(last, 300)))

    async def encode(self, sound: Sound, ending: str) -> bytes:
        return await self.worker.encode(sound, ending)


@dataclass(frozen=True)
class LocalTranscriber:
    worker: SpeechWorker
    name: str
    """A model on the hub, or a folder in CTranslate2's format."""

    @property
    def _folder(self) -> Path:
        return model_folder(self.name, self.worker.cache)

    @property
    def needs_download(self) -> bool:
        return not (self._folder / "model.bin").exists() and not self.name.startswith(("/", "~"))

    def require(self) -> None:
        extras.require("speech")

    async def obtain(self) -> None:
        await self.worker.run_job("fetch_whisper", name=self.name, folder=str(self._folder))

    async def transcribe(
        self, file: BinaryIO, name: str, language: str | None, meter: Meter, minutes: int
    ) -> Transcription:
        with tempfile.NamedTemporaryFile(prefix="yabby-sound-") as copy:
            await asyncio.to_thread(shutil.copyfileobj, file, copy)
            copy.flush()
            arguments = {"source": copy.name, "language": language, "minutes": minutes}
            answer = await self.worker.run_job("transcribe", name=self.name, folder=str(self._folder), **arguments)
        lines = [(start, end, text.strip()) for start, end, text in answer["lines"]]
        return Transcription("".join(text for _, _, text in answer["lines"]).strip(), lines)
