"""The process that fetches voices, runs Whisper, and reads and writes sound files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from filelock import FileLock

from yabby.core.notices import Notice
from yabby.models.hugging_face import download_file, list_files
from yabby.models.worker_loop import RefusalError, serve

VOICES = "rhasspy/piper-voices"

_RATE = 16_000
# Playlists and the like are left out, since with those a file could have FFmpeg open other files or addresses.
_PLAIN_FORMATS = "wav,w64,aiff,caf,ogg,mp3,flac,aac,amr,mov,matroska,avi,asf,flv,mpegts"
_CODECS = {".ogg": "libopus", ".opus": "libopus", ".mp3": "mp3", ".m4a": "aac", ".flac": "flac"}
_QUALITIES = ("medium", "high", "low", "x_low")
_BESIDE_THE_MODEL = ("config.json", "tokenizer.json", "preprocessor_config.json", "vocabulary.json", "vocabulary.txt")


@contextmanager
def _downloading(what: str, folder: Path) -> Iterator[Path]:
    import httpx2
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "download.lock"):
            yield folder / "download"
            shutil.rmtree(folder / "download", ignore_errors=True)
    except (httpx2.HTTPError, HfHubHTTPError, LocalEntryNotFoundError, ConnectionError) as error:
        cause = str(error).strip().partition("\n")[0][:150]
        raise RefusalError(
            Notice("{what} could not be downloaded ({why}). Set HF_ENDPOINT if you use a mirror.", what=what, why=cause)
        ) from None


def fetch_voice(name: str, language: str, folder: str) -> dict[str, Any]:
    with _downloading(
        Notice("The voice {name}", name=name) if name else Notice("The voice for {language}", language=language),
        Path(folder),
    ) as scratch:
        every = [each for each in list_files(VOICES, timeout=20) if each.endswith(".onnx")]
        fitting = [x for x in every if (Path(x).stem == name if name else x.startswith(f"{language}/"))]
        if not fitting:
            wanted = (
                Notice("the voice {name}", name=name)
                if name
                else Notice("a voice for the language {language}", language=language)
            )
            advice = Notice(
                "yabby config set speech.voices.{language} NAME, with a piper voice or its .onnx file",
                language=language,
            )
            raise RefusalError(
                Notice(
                    "The model hub, or its mirror, does not serve {wanted}. The owner can run: {advice}",
                    wanted=wanted,
                    advice=advice,
                )
            )
        chosen = next((x for quality in _QUALITIES for x in fitting if f"/{quality}/" in x), fitting[0])
        for each in (f"{chosen}.json", chosen):  # the model last, so that it marks the voice as whole
            path = download_file(VOICES, each, scratch).replace(Path(folder, Path(each).name))
    return {"path": str(path)}


def fetch_whisper(name: str, folder: str) -> dict[str, Any]:
    """Download a Whisper model if need be, and convert it unless it is already in CTranslate2's format."""
    if (model := Path(folder, "model.bin")).exists():
        return {}
    if name.startswith(("/", "~")):
        raise RefusalError(Notice("speech.transcribe names {name}, which has no model.bin.", name=name))
    with _downloading(name, Path(folder)) as scratch:
        if model.exists():
            return {}
        listing = list_files(name, timeout=20)
        is_ready = model.name in listing
        for each in (*_BESIDE_THE_MODEL, "generation_config.json", model.name if is_ready else "model.safetensors"):
            if each in listing:
                download_file(name, each, scratch)
        if not is_ready:
            from yabby.models.speech import convert

            convert.to_ctranslate2(scratch)
        for each in (*_BESIDE_THE_MODEL, model.name):
            if (scratch / each).exists():
                (scratch / each).replace(Path(folder, each))
    return {}


@lru_cache(maxsize=1)
def _whisper(folder: str) -> Any:
    from faster_whisper import WhisperModel

    return WhisperModel(folder, device="cpu", compute_type="int8", local_files_only=True)


def _frames(file: Any) -> Iterator[av.AudioFrame]:
    """Yield the audio frames, skipping any bad packet, such as lies between two files that were joined."""
    for packet in file.demux(audio=0):
        with suppress(av.FFmpegError):
            for frame in packet.decode():
                frame.pts = None
                yield frame


def _samples(source: str, minutes: int) -> Any:
    chunks, count = [], 0
    with (
        suppress(av.FFmpegError),
        av.open(source, options={"format_whitelist": _PLAIN_FORMATS}, metadata_errors="ignore") as file,
    ):
        if not file.streams.audio:
            raise RefusalError(Notice("The file has no sound."))
        for _, frames in groupby(_frames(file), lambda each: (each.sample_rate, each.layout.name, each.format.name)):
            resampler = av.AudioResampler("s16", "mono", _RATE)
            for frame in (x for each in frames for x in resampler.resample(each)):
                chunks.append(frame.to_ndarray()[0])
                if (count := count + frame.samples) > minutes * 60 * _RATE:
                    raise RefusalError(
                        Notice("The recording is longer than the limit of {minutes} minutes.", minutes=minutes)
                    )
    if not chunks:
        raise RefusalError(Notice("The file is damaged, or is no sound or video file."))
    return np.concatenate([*chunks, np.zeros(_RATE // 2, np.int16)]).astype(np.float32) / 32768


def transcribe(name: str, folder: str, source: str, language: str | None, minutes: int) -> dict[str, Any]:
    samples = _samples(source, minutes)
    fetch_whisper(name, folder)
    model = _whisper(folder)
    if language and language not in model.supported_languages:
        raise RefusalError(Notice("{name} does not know the language {language}.", name=name, language=language))
    # Whisper makes up words for silence, and repeats itself if it is fed its own text.
    found, _ = model.transcribe(samples, language, vad_filter=True, condition_on_previous_text=False)
    return {"lines": [(each.start, each.end, each.text) for each in found]}


def encode(source: str, target: str) -> dict[str, Any]:
    codec = _CODECS[Path(target).suffix]
    with av.open(source) as wav, av.open(target, "w") as out:
        stream = out.add_stream(codec, rate=48_000, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = 32_000 if codec == "libopus" else 96_000
        for frame in wav.decode(audio=0):
            frame.pts = None
            out.mux(stream.encode(frame))
        out.mux(stream.encode(None))
    return {}


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    jobs: dict[str, Any] = {each.__name__: each for each in (fetch_voice, fetch_whisper, transcribe, encode)}
    return dict(jobs[request.pop("job")](**request))


if __name__ == "__main__":
    serve(_answer)
