"""Has a document read by a child process, which a stop or a deadline can end whatever the file holds."""

import asyncio
import base64
import json
import os
from dataclasses import dataclass
from subprocess import DEVNULL

from yabby import processes
from yabby.core.tool import ToolError
from yabby.core.values import Image
from yabby.features.files import pictures
from yabby.features.files.documents import limits
from yabby.features.files.documents.signatures import container_of

_WORKER = f"{__package__}.worker"


@dataclass(frozen=True)
class Excerpt:
    """A run of a document's pages, lines or entries."""

    unit: str
    parts: list[str]
    scans: dict[int, Image]
    """The pictures of scanned pages, by their index in `parts`."""
    has_more: bool


def is_document(start: bytes) -> bool:
    return container_of(start) is not None


async def read(
    data: bytes,
    *,
    first: int = 1,
    max_parts: int | None = None,
    max_bytes: int,
    max_scans: int,
    skips_scans: bool,
    as_pictures: bool = False,
) -> Excerpt:
    """Return the parts from number `first` on, until they exceed `max_bytes`. Raises `ToolError`.

    After `max_scans` scanned pages, further ones come without a picture if `skips_scans`, and else end the excerpt.
    With `as_pictures`, every page of a PDF counts as a scan.
    """
    selection = json.dumps([first, max_parts, max_bytes, max_scans, skips_scans, as_pictures])
    env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # openpyxl imports numpy, whose threads would use up the memory
    try:
        async with asyncio.timeout(limits.MAX_SECONDS):
            done = await processes.run(processes.python_module(_WORKER, selection), data, env=env, stderr=DEVNULL)
    except TimeoutError:
        raise ToolError(str(limits.too_large(f"it takes more than {limits.MAX_SECONDS} s"))) from None
    if done.returncode:
        raise ToolError(str(limits.damaged("file", "the program that reads it crashed")))
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise ToolError(answer["error"])
    scans = {
        index: (await asyncio.to_thread(pictures.image, base64.b64decode(jpeg)))[0] for index, jpeg in answer["scans"]
    }
    return Excerpt(answer["unit"], answer["parts"], scans, answer["has_more"])
