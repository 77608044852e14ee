"""`MediaModels`: chooses the models for speech and pictures from the settings in force."""

from yabby.config.source import ConfigSource
from yabby.core.media import ImageGenerator, Synthesizer, Transcriber
from yabby.models.media import HostedModel
from yabby.models.pictures import HostedImageGenerator
from yabby.models.speech.selection import SpeechModels


class MediaModels:
    def __init__(self, config: ConfigSource) -> None:
        self._config, self._speech = config, SpeechModels(config.home.cache / "speech")

    def synthesizer(self) -> Synthesizer:
        table = (config := self._config.current).settings.speech
        return self._speech.synthesizer(table.tts, config.providers, table.voices, table.price)

    def transcriber(self, for_voice_notes: bool = False) -> Transcriber:
        table = (config := self._config.current).settings.speech
        return self._speech.transcriber(table.transcribe, config.providers, table.price, for_voice_notes)

    def image_generator(self) -> ImageGenerator:
        table = (config := self._config.current).settings.images
        model = HostedModel.first_with_a_key("images", config.providers)
        if table.model:
            model = HostedModel.named("images", table.model, config.providers)
        return HostedImageGenerator(model, table.price, config.settings.web.allow_private)

    async def close(self) -> None:
        await self._speech.close()


def synthesizer(models: MediaModels) -> Synthesizer:
    return models.synthesizer()


def transcriber(models: MediaModels) -> Transcriber:
    return models.transcriber()


def image_generator(models: MediaModels) -> ImageGenerator:
    return models.image_generator()
