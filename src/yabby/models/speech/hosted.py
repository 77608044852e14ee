"""Synthesizes and transcribes speech through OpenAI's audio API, a server that copies it, or Gemini's API."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO

from yabby import extras
from yabby.core.errors import YabbyError
from yabby.core.media import Sound, Transcription
from yabby.core.notices import Notice
from yabby.core.tool import Meter
from yabby.core.values import Usage
from yabby.models.media import HostedModel, inline
from yabby.models.speech.local import SpeechWorker, from_wav

MAX_MEGABYTES, MAX_FOR_GEMINI = 25, 14
"""The largest recording. Gemini takes requests of 20 MB, in which the recording is in base64."""

_TYPES = {
    **dict.fromkeys((".ogg", ".oga", ".opus"), ("ogg", "audio/ogg")),
    **{f".{each}": (each, f"audio/{each}") for each in ("wav", "mp3", "flac", "aac")},
    ".m4a": ("m4a", "audio/mp4"),
    ".mp4": ("mp4", "video/mp4"),
    ".webm": ("webm", "video/webm"),
}
_TASK = "Write down what is said in this recording, word for word and in its own language. Add nothing."
_CHARACTERS_A_MINUTE = 600


@dataclass(frozen=True)
class HostedSynthesizer:
    worker: SpeechWorker
    hosted: HostedModel
    voices: Mapping[str, str]
    price: float

    def require(self, ending: str) -> None:
        if ending != ".wav" and not extras.has("speech"):
            raise extras.MissingError(Notice("Without yabby's speech extra the path must end in .wav."), "speech")

    async def speak(self, text: str, language: str, voice: str | None, take: int, meter: Meter) -> Sound:
        meter.require_room()
        sound = await self._request(text, voice or self.voices.get(language))
        meter.record("speech", str(self.hosted), text, Usage(cost=self.price * sound.seconds / 60))
        return sound

    async def _request(self, text: str, voice: str | None) -> Sound:
        hosted = self.hosted
        if hosted.is_gemini:
            chosen = {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": voice or "Kore"}}}
            parts = await hosted.generate([{"text": text}], {"responseModalities": ["AUDIO"], "speechConfig": chosen})
            kind, data = hosted.file_among(parts)
        else:
            body = {"model": hosted.model, "input": text, "voice": voice or "alloy", "response_format": "wav"}
            kind, data = "audio/wav", await hosted.post("/audio/speech", json=body)
        with hosted.parsing_answer():
            if "wav" in kind:
                return from_wav(data)
            return Sound(int(rate[1]) if (rate := re.search(r"rate=([1-9]\d*)", kind)) else 24_000, data)

    async def encode(self, sound: Sound, ending: str) -> bytes:
        return await self.worker.encode(sound, ending)


@dataclass(frozen=True)
class HostedTranscriber:
    hosted: HostedModel
    price: float
    needs_download = False

    def require(self) -> None:
        pass

    async def transcribe(
        self, file: BinaryIO, name: str, language: str | None, meter: Meter, minutes: int
    ) -> Transcription:
        """Transcribe a recording. Its length is not known here, so each of the `minutes` allows one megabyte."""
        hosted, megabytes = self.hosted, min(minutes, MAX_FOR_GEMINI if self.hosted.is_gemini else MAX_MEGABYTES)
        if not (kind := _TYPES.get(os.path.splitext(name)[1].lower())):
            raise YabbyError(
                Notice("{model} takes only {names}. ffmpeg converts others.", model=hosted, names=" ".join(_TYPES))
            )
        if len(data := file.read(megabytes * 1_000_000 + 1)) > megabytes * 1_000_000:
            raise YabbyError(
                Notice(
                    "{model} takes up to {megabytes} MB. ffmpeg can cut the recording up, or compress it.",
                    model=hosted,
                    megabytes=megabytes,
                )
            )
        meter.require_room()
        if hosted.is_gemini:
            parts = await hosted.generate([{"text": _TASK}, inline(kind[1], data)], {})
            text = "".join(each.get("text", "") for each in parts)
        else:
            hint = "languages[]" if hosted.model.startswith("gpt-transcribe") else "language"
            fields = {"model": hosted.model, "response_format": "json"} | ({hint: language} if language else {})
            sent = {"file": (f"sound.{kind[0]}", data, kind[1])}
            answer = await hosted.post("/audio/transcriptions", data=fields, files=sent)
            with hosted.parsing_answer():
                text = json.loads(answer)["text"].strip()
        meter.record("transcript", str(hosted), name, Usage(cost=self.price * len(text) / _CHARACTERS_A_MINUTE))
        return Transcription(text.strip())
