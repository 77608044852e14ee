"""`MediaModels`: chooses the models for speech and pictures from the settings in force."""

from yabby.config.source import ConfigSource
from yabby.core.media import ImageGenerator, Synthesizer, Transcriber
from yabby.models.media import HostedModel, speech_model
from yabby.models.pictures import HostedImageGenerator
from yabby.models.speech.hosted import HostedSynthesizer, HostedTranscriber
from yabby.models.speech.local import DEFAULT_WHISPER, LocalSynthesizer, LocalTranscriber, SpeechWorker


class MediaModels:
    def __init__(self, config: ConfigSource) -> None:
        self._config, cache = config, config.home.cache / "speech"
        # Voice notes have their own worker, so that they never wait behind a long recording.
        self._for_tools, self._for_notes = SpeechWorker(cache), SpeechWorker(cache)

    def synthesizer(self) -> Synthesizer:
        table = (config := self._config.current).settings.speech
        if hosted := speech_model("tts", table.tts, config.providers):
            return HostedSynthesizer(self._for_tools, hosted, table.voices, table.price)
        return LocalSynthesizer(self._for_tools, table.voices)

    def transcriber(self, for_voice_notes: bool = False) -> Transcriber:
        table = (config := self._config.current).settings.speech
        if hosted := speech_model("transcribe", table.transcribe, config.providers):
            return HostedTranscriber(hosted, table.price)
        worker = self._for_notes if for_voice_notes else self._for_tools
        return LocalTranscriber(worker, table.transcribe.partition("/")[2] or DEFAULT_WHISPER)

    def image_generator(self) -> ImageGenerator:
        table = (config := self._config.current).settings.images
        model = HostedModel.first_with_a_key("images", config.providers)
        if table.model:
            model = HostedModel.named("images", table.model, config.providers)
        return HostedImageGenerator(model, table.price, config.settings.web.allow_private)

    async def close(self) -> None:
        await self._for_tools.close()
        await self._for_notes.close()


def synthesizer(models: MediaModels) -> Synthesizer:
    return models.synthesizer()


def transcriber(models: MediaModels) -> Transcriber:
    return models.transcriber()


def image_generator(models: MediaModels) -> ImageGenerator:
    return models.image_generator()
