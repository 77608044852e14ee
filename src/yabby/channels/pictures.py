"""Makes the thumbnails that some apps want along with a picture."""

import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps


@dataclass(frozen=True)
class Thumbnail:
    """A small JPEG, with the width and height of the full picture."""

    jpeg: bytes
    width: int
    height: int


def thumbnail(path: Path, side: int) -> Thumbnail | None:
    """Return None unless the file is a JPEG or a PNG, which are the formats that the apps show."""
    with suppress(OSError, Image.DecompressionBombError), Image.open(path, formats=("JPEG", "PNG")) as stored:
        picture = ImageOps.exif_transpose(stored)
        size = picture.size
        picture.thumbnail((side, side))
        return Thumbnail(as_jpeg(picture), *size)
    return None


def as_jpeg(picture: Image.Image) -> bytes:
    picture.convert("RGB").save(data := io.BytesIO(), "JPEG")
    return data.getvalue()
