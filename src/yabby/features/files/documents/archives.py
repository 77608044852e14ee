"""Lists the entries of zip and tar archives. Nothing is written to disk."""

import bz2
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from yabby.core.text import counted
from yabby.features.files.documents import limits

_IS_ENCRYPTED, _HAS_UTF8_NAME = 0x1, 0x800


def zip_entries(archive: zipfile.ZipFile) -> Iterator[str]:
    from yabby.core.text_file import decode_any

    entries = archive.infolist()
    # Windows writes names in the computer's own encoding, such as GBK, and does not say which.
    unmarked = {each: each.filename.encode("cp437") for each in entries if not each.flag_bits & _HAS_UTF8_NAME}
    codec = decode_any(b"\n".join(unmarked.values())).codec
    for entry in entries:
        name = unmarked[entry].decode(codec, "replace") if entry in unmarked else entry.filename
        locked = ", needs a password" if entry.flag_bits & _IS_ENCRYPTED else ""
        yield _one_line(name if entry.is_dir() else f"{name} ({counted(entry.file_size, 'byte')}{locked})")


def tar_entries(data: bytes, container: str | None) -> Iterator[str]:
    unpacked = _opener(container)(io.BytesIO(data))
    if container != "tar" and unpacked.read(512)[257:262] != b"ustar":
        raise limits.DocumentError(
            f"This is one file compressed with {container}, not an archive. Unpack it with exec."
        )
    unpacked.seek(0)
    with tarfile.open(fileobj=unpacked, mode="r:", errors="replace") as archive:
        for entry in archive:
            about = f"link to {entry.linkname}" if entry.issym() or entry.islnk() else counted(entry.size, "byte")
            yield _one_line(f"{entry.name}/" if entry.isdir() else f"{entry.name} ({about})")
            # The next entry can be reached only by unpacking all that comes before it.
            if archive.offset > limits.MAX_TAR_MEGABYTES * 1_000_000:
                yield f"[The list stops here: the archive unpacks to more than {limits.MAX_TAR_MEGABYTES:,} MB.]"
                return


def _opener(container: str | None) -> Callable[[io.BytesIO], Any]:
    match container:
        case "gzip":
            return gzip.open
        case "bzip2":
            return bz2.open
        case "xz":
            return lzma.open
        case "zstd":
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd
            return zstd.open
    return lambda file: file


def _one_line(entry: str) -> str:
    return entry.replace("\n", "\\n").replace("\r", "\\r")
