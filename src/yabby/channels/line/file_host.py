"""Keeps outgoing files for a week where the gateway serves them, since LINE takes URLs and no uploads."""

import hmac
import io
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import cast
from urllib.parse import quote

from PIL import Image, ImageDraw

from yabby.channels import File
from yabby.channels.audio import seconds_of
from yabby.channels.common import Json
from yabby.channels.line import bubbles
from yabby.channels.pictures import as_jpeg, thumbnail
from yabby.core.values import FileKind
from yabby.processes import run_blocking
from yabby.workspace.disk import replace_file

KEPT_FOR = 7 * 86_400
MAX_PHOTO_BYTES = 10_000_000

_CONVERTED = {".ogg": "ogg", ".oga": "ogg", ".opus": "ogg", ".wav": "wav", ".flac": "flac"}


class FileHost:
    def __init__(self, folder: Path, secret: str) -> None:
        self._folder, self._secret = folder, secret.encode()

    def find(self, key: str) -> File | None:
        path = next(self._folder.glob(f"{key}/*/*"), None) if re.fullmatch("[0-9a-f]{64}", key) else None
        if path and time.time() - path.stat().st_mtime < KEPT_FOR:
            return File(path, path.name, cast(FileKind, path.parent.name))
        return None

    def delete_expired(self) -> None:
        for each in self._folder.glob("*"):
            if time.time() - each.stat().st_mtime >= KEPT_FOR:
                shutil.rmtree(each, ignore_errors=True)

    def message(self, file: File, key: str, webhook: str) -> Json:
        """Publish a file, and return the message that shows it. A file that LINE cannot show or play becomes a link."""

        def url(name: str, kind: FileKind, data: bytes | Path) -> str:
            place = hmac.new(self._secret, f"{key}/{kind}/{name}".encode(), "sha256").hexdigest()
            path = self._folder / place / kind / name
            with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as source:
                replace_file(path, source, 0o600, durable=False)
            return f"{webhook.rstrip('/')}/files/{place}/{quote(name, '')}"

        suffix = Path(file.name).suffix.lower()
        is_photo = file.kind == "photo" and file.path.stat().st_size <= MAX_PHOTO_BYTES
        if is_photo and (small := thumbnail(file.path, 800)):
            whole, preview = url(file.name, "photo", file.path), url("small.jpg", "photo", small.jpeg)
            return {"type": "image", "originalContentUrl": whole, "previewImageUrl": preview}
        if file.kind == "video" and suffix == ".mp4":
            whole, preview = url(file.name, "video", file.path), url("play.jpg", "photo", _play_icon())
            return {"type": "video", "originalContentUrl": whole, "previewImageUrl": preview}
        if file.kind in ("voice", "audio") and (seconds := seconds_of(file.path)):
            audio = {"type": "audio", "duration": round(seconds * 1000)}
            if suffix in (".m4a", ".mp3"):
                return {**audio, "originalContentUrl": url(file.name, "audio", file.path)}
            if mp3 := _as_mp3(file.path, suffix):
                return {**audio, "originalContentUrl": url("voice.mp3", "audio", mp3)}
        return bubbles.download(file.name, url(file.name, "file", file.path))


def _play_icon() -> bytes:
    sign = Image.new("RGB", (320, 180), "#333")
    ImageDraw.Draw(sign).regular_polygon((160, 90, 30), 3, rotation=30, fill="white")
    return as_jpeg(sign)


def _as_mp3(path: Path, suffix: str) -> bytes | None:
    """Convert a recording. Its format is named, so that ffmpeg cannot take the model's file for a playlist."""
    if suffix in _CONVERTED:
        command = ["ffmpeg", "-v", "quiet", "-f", _CONVERTED[suffix], "-i", "pipe:", "-vn", "-f", "mp3", "pipe:"]
        with suppress(OSError), path.open("rb") as sound:
            done = run_blocking(command, stdin=sound, timeout=120)
            return None if done.returncode else done.stdout
    return None
