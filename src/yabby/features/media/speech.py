"""The `tts` and `transcribe` tools."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from yabby.core.errors import YabbyError
from yabby.core.language import speech
from yabby.core.media import Sound, Synthesizer, Transcriber, Transcription
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.secrets import Secrets
from yabby.core.text import one_line
from yabby.core.tool import CallKey, Meter, Output, OutputBudget, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Recovery, Text
from yabby.features.files.paths import PathText, explain_os_errors, input_path, new_path, output_path, save_file
from yabby.features.media.models import MediaModels
from yabby.workspace import Workspace
from yabby.workspace.disk import open_file

MAX_TAKES = 5
MAX_CHARACTERS = 20_000
MAX_MINUTES, MAX_MEGABYTES = 180, 2_000
ENDINGS = (".wav", ".ogg", ".opus", ".mp3", ".m4a", ".flac")

_PIECE_LENGTH, _VERIFIED_PIECE_LENGTH = 1_500, 350
"""The characters that are spoken at once. With verify, only a piece that came out wrong is spoken again."""
_PAUSE_SECONDS = 0.3

Language = Annotated[str, AfterValidator(speech.language_code)]


@contextmanager
def media_errors() -> Iterator[None]:
    try:
        yield
    except YabbyError as error:
        raise ToolError(str(error)) from None


@dataclass(frozen=True)
class _Take:
    sound: Sound
    match: speech.Match
    meant: str
    heard: str
    number: int


class Tts(Tool):
    """Text to speech: save a voice reading a text aloud, as an audio file for a voice note or a voice-over. With
    verify it listens to the result, and tries up to 5 times if that differs from the text."""

    name: ClassVar[str] = "tts"
    overridable: ClassVar[bool] = True
    recovery: ClassVar[Recovery] = Recovery.REPEAT

    text: Text = Field(min_length=1, max_length=MAX_CHARACTERS)
    path: PathText | None = Field(default=None, description=".wav, .mp3, .m4a, or .ogg for a voice note")
    language: Language | None = Field(default=None, description="Such as de; English and Chinese are detected")
    voice: str | None = Field(default=None, max_length=100, description="Default: by the language")
    verify: bool = False

    @classmethod
    def check_setup(cls, models: MediaModels) -> None:
        models.synthesizer().require(".wav")

    def action(self, workspace: Workspace) -> Action:
        if self.path:
            output_path(workspace, self.path, ENDINGS)
        return Action(effect=Effect.UNDOABLE, verb="make the speech", target=self.path or Notice("a new file"))

    async def run(
        self,
        workspace: Workspace,
        synthesizer: Synthesizer,
        transcriber: Transcriber,
        meter: Meter,
        clock: Clock,
        key: CallKey,
    ) -> Output:
        real = output_path(workspace, self.path or new_path("media", clock.now(), key, ".wav"))
        ending, language = real.suffix.lower(), self.language or speech.language_of(self.text)
        pieces = list(speech.split_for_speech(self.text, _VERIFIED_PIECE_LENGTH if self.verify else _PIECE_LENGTH))
        if not pieces:
            raise ToolError("Not run: the text has no words.", Label.OWNER)
        with media_errors():
            synthesizer.require(ending)
            if self.verify:
                transcriber.require()
                takes = [await self._best_take(each, language, synthesizer, transcriber, meter) for each in pieces]
                sounds = [each.sound for each in takes]
            else:
                takes, sounds = [], [await synthesizer.speak(each, language, self.voice, 0, meter) for each in pieces]
            rate = sounds[0].rate
            whole = Sound(rate, bytes(2 * int(rate * _PAUSE_SECONDS)).join(each.samples for each in sounds))
            saved = await save_file(workspace, real, await synthesizer.encode(whole, ending))
        text = f"{saved} It lasts {whole.seconds:.1f} s."
        if not (wrong := [each for each in takes if not each.match.is_good]):
            retries = sum(each.number for each in takes)
            if self.verify:
                text += f" Verified: it was heard as written{f', after {retries} more takes' if retries else ''}."
            return Output(text, Label.OWNER)
        lines = [f"Written: {each.meant}\nHeard: {one_line(each.heard, 600) or '(nothing)'}" for each in wrong[:5]]
        advice = "The best take was kept. If the difference matters, reword that part, and call tts again."
        text += f" NOT verified: it was still heard otherwise after {MAX_TAKES} takes."
        return Output("\n".join([text, *lines, advice]))

    async def _best_take(
        self, text: str, language: str, synthesizer: Synthesizer, transcriber: Transcriber, meter: Meter
    ) -> _Take:
        takes: list[_Take] = []
        while len(takes) < MAX_TAKES and not any(each.match.is_good for each in takes):
            sound = await synthesizer.speak(text, language, self.voice, len(takes), meter)
            file = io.BytesIO(await synthesizer.encode(sound, ".wav"))
            heard = (await transcriber.transcribe(file, "take.wav", language, meter, MAX_MINUTES)).text
            takes.append(_Take(sound, speech.compare_speech(text, heard), text, heard, len(takes)))
        return max(takes, key=lambda each: each.match)


class Transcribe(Tool):
    """Speech to text: listen to an audio or video file, such as a recording or voice note, and write down what is
    said. It can save that as text or as subtitles."""

    name: ClassVar[str] = "transcribe"
    overridable: ClassVar[bool] = True
    recovery: ClassVar[Recovery] = Recovery.REPEAT

    path: PathText
    language: Language | None = Field(default=None, description="Such as zh; default: detected")
    save_as: PathText | None = Field(default=None, description="A .txt, .md or .srt file")

    @classmethod
    def check_setup(cls, models: MediaModels) -> None:
        models.transcriber().require()

    def action(self, workspace: Workspace) -> Action:
        input_path(workspace, self.path)
        if self.save_as:
            output_path(workspace, self.save_as, (".txt", ".md", ".srt"))
        return Action(effect=Effect.UNDOABLE, verb="transcribe", target=self.path)

    async def run(
        self,
        workspace: Workspace,
        transcriber: Transcriber,
        meter: Meter,
        secrets: Secrets,
        clock: Clock,
        key: CallKey,
        budget: OutputBudget,
    ) -> str:
        real = input_path(workspace, self.path)
        with media_errors(), explain_os_errors(workspace, real, self.path), open_file(real) as file:
            transcriber.require()
            if real.stat().st_size > MAX_MEGABYTES * 1_000_000:
                raise ToolError(f"It is over the limit of {MAX_MEGABYTES:,} MB. ffmpeg can take the sound out of it.")
            transcript = await transcriber.transcribe(file, real.name, self.language, meter, MAX_MINUTES)
        if not transcript.text:
            return "No speech was heard in it."
        shown = secrets.mask(transcript.text).encode()
        if not self.save_as and len(shown) <= budget:
            return transcript.text
        target = output_path(workspace, self.save_as or new_path("media", clock.now(), key, ".txt"))
        content = "\n".join(words for _, _, words in transcript.lines) or transcript.text
        if target.suffix.lower() == ".srt":
            if not transcript.lines:
                raise ToolError("Not saved: only the local model gives times. Save it as .txt.", Label.OWNER)
            content = _subtitles(transcript)
        saved = await save_file(workspace, target, f"{content}\n".encode())
        return f"{saved}\n{shown[: budget // 2].decode(errors='ignore')}{'…' if len(shown) > budget // 2 else ''}"


def _subtitles(transcript: Transcription) -> str:
    def stamp(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02},{milliseconds % 1000:03}"

    numbered = enumerate(transcript.lines, 1)
    return "\n".join(f"{at}\n{stamp(start)} --> {stamp(end)}\n{words}\n" for at, (start, end, words) in numbered)
