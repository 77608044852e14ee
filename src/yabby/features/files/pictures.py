"""Prepares pictures for a model or a preview. Their libraries are imported when first needed."""

import base64
import io
import re

from yabby.core.tool import ToolError
from yabby.core.values import Image

LONGEST_SIDE = 1568  # providers scale anything larger down, and some refuse it
MAX_PIXELS = 170_000_000
_LARGEST_PNG = 1_000_000
_HEIF = rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)"
_IMAGE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftypavif|" + _HEIF, re.S
)


def is_image(start: bytes) -> bool:
    return bool(_IMAGE.match(start) and re.search(rb"[\x00-\x08\x1a\xff]", start))  # text can start with "GIF89a" too


def image(data: bytes, longest_side: int = LONGEST_SIDE) -> tuple[Image, str]:
    """Return the picture, upright, scaled down and without its metadata, and a line about it."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    if re.match(_HEIF, data, re.S):
        from pi_heif import register_heif_opener

        register_heif_opener()
    Pillow.MAX_IMAGE_PIXELS = MAX_PIXELS
    try:
        with Pillow.open(io.BytesIO(data)) as source:
            about = f"A {source.format} picture of {source.width}x{source.height} pixels."
            if source.width * source.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            is_photo = source.format in ("JPEG", "MPO", "HEIF")
            source.draft(None, (2 * longest_side, 2 * longest_side))
            upright = ImageOps.exif_transpose(source)
            if upright.mode.startswith("I"):  # 16 bits of grey, which convert() would clip to white
                upright = upright.convert("I").point(lambda value: value / 256)
            upright = upright.convert("RGBA")
            upright.thumbnail((longest_side, longest_side))
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Pillow.DecompressionBombError) as error:
        raise ToolError(f"The picture cannot be opened: {error}. Ask the owner for another copy.") from None
    picture = Pillow.alpha_composite(Pillow.new("RGBA", upright.size, "white"), upright).convert("RGB")
    for form in ("jpeg",) if is_photo else ("png", "jpeg"):
        encoded = io.BytesIO()
        picture.save(encoded, form, quality=85)
        if encoded.tell() <= _LARGEST_PNG:
            break
    return Image(media_type=f"image/{form}", base64=base64.b64encode(encoded.getvalue()).decode()), about
