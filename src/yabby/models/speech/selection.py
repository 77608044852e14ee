"""Chooses the synthesizer and the transcriber that the settings name."""

from collections.abc import Mapping
from pathlib import Path

from yabby import extras
from yabby.core.errors import UsageError
from yabby.core.media import Synthesizer, Transcriber
from yabby.models.media import HostedModel
from yabby.models.providers import LOCAL, Provider
from yabby.models.speech.hosted import HostedSynthesizer, HostedTranscriber
from yabby.models.speech.local import DEFAULT_WHISPER, LocalSynthesizer, LocalTranscriber, SpeechWorker

AUTO = "auto"


def check(job: str, reference: str, providers: Mapping[str, Provider]) -> None:
    try:
        _hosted(job, reference, providers)
    except UsageError as error:
        raise UsageError(f'speech.{job} is "auto", "local" or a provider\'s model: {error}') from None


def _hosted(job: str, reference: str, providers: Mapping[str, Provider]) -> HostedModel | None:
    """Return the hosted model for a job, or None for the local one, which "auto" prefers if it is installed."""
    name = reference.partition("/")[0].lower()
    if name == LOCAL and job == "tts" and reference.partition("/")[2]:
        raise UsageError("a voice is named under speech.voices.")
    if name == AUTO:
        return None if extras.has("speech") else HostedModel.first_with_a_key(job, providers)
    return None if name == LOCAL else HostedModel.named(job, reference, providers)


class SpeechModels:
    """The speech workers. Voice notes have their own, so that they never wait behind a long recording."""

    def __init__(self, cache: Path) -> None:
        self._for_tools, self._for_notes = SpeechWorker(cache), SpeechWorker(cache)

    def synthesizer(
        self, name: str, providers: Mapping[str, Provider], voices: Mapping[str, str], price: float
    ) -> Synthesizer:
        if hosted := _hosted("tts", name, providers):
            return HostedSynthesizer(self._for_tools, hosted, voices, price)
        return LocalSynthesizer(self._for_tools, voices)

    def transcriber(
        self, name: str, providers: Mapping[str, Provider], price: float, for_notes: bool = False
    ) -> Transcriber:
        if hosted := _hosted("transcribe", name, providers):
            return HostedTranscriber(hosted, price)
        return LocalTranscriber(
            self._for_notes if for_notes else self._for_tools, name.partition("/")[2] or DEFAULT_WHISPER
        )

    async def close(self) -> None:
        await self._for_tools.close()
        await self._for_notes.close()
