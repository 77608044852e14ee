"""The child process that reads one document. It takes the file on stdin, and prints an excerpt or an error as JSON."""

import base64
import json
import resource
import signal
import sys
from typing import Any

from yabby.features.files.documents import formats, limits
from yabby.features.files.documents.text import ScannedPage


def main() -> None:
    signal.alarm(2 * limits.MAX_SECONDS)  # in case yabby is killed meanwhile
    if sys.platform == "linux":  # macOS does not enforce this limit
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        wanted = limits.MAX_MEMORY_MEGABYTES * 1_000_000
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard < 0 else min(wanted, hard), hard))
    output, sys.stdout = sys.stdout, sys.stderr  # xlrd prints its warnings
    try:
        answer = _excerpt(sys.stdin.buffer.read(), *json.loads(sys.argv[1]))
    except limits.DocumentError as error:
        answer = {"error": str(error)}
    except MemoryError:
        answer = {"error": str(limits.too_large(f"it takes more than {limits.MAX_MEMORY_MEGABYTES:,} MB of memory"))}
    except Exception as error:  # given a malformed file, the parsers raise errors of every kind
        answer = {"error": str(limits.damaged("file", str(error) or type(error).__name__))}
    json.dump(answer, output)


def _excerpt(
    data: bytes, first: int, max_parts: int | None, max_bytes: int, max_scans: int, skips_scans: bool, as_pictures: bool
) -> dict[str, Any]:
    unit, parts = formats.parts_of(data, first, as_pictures)
    texts: list[str] = []
    scans: list[tuple[int, str]] = []
    size, has_more = 0, True
    for part in parts:
        if len(texts) == max_parts or size > max_bytes:
            break
        if not isinstance(part, ScannedPage):
            text = part
        elif len(scans) < max_scans:
            scans.append((len(texts), base64.b64encode(part.render()).decode()))
            text = f"{part.text}[This page is shown as picture {len(scans)}.]\n"
        elif skips_scans:
            text = f"{part.text}[This page is a scan. To see it, download the file and use read.]\n"
        else:
            break
        texts.append(text)
        size += len(text.encode(errors="replace"))
    else:
        has_more = False
    return {"unit": unit, "parts": texts, "scans": scans, "has_more": has_more}


if __name__ == "__main__":
    main()
