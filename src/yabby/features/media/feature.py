"""Registers the media feature."""

from yabby.features.feature import Feature
from yabby.features.media.models import MediaModels, image_generator, synthesizer, transcriber
from yabby.features.media.pictures import Desktop, ImageGenerate, ScreenTool
from yabby.features.media.speech import Transcribe, Tts

FEATURE = Feature(
    tools=[ScreenTool, ImageGenerate, Tts, Transcribe],
    services=[MediaModels],
    private_turn_services=[synthesizer, transcriber, image_generator, Desktop],
)
