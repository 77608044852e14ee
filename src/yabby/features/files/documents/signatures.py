"""Tells the kinds of file apart by their first bytes, since a name may be missing or wrong."""

import re

_SIGNATURES = {
    "pdf": rb"(?:\xef\xbb\xbf)?\s*%PDF-",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",  # the container of old Office files, and of encrypted new ones
    "tar": rb".{257}ustar(?:\x00|  \x00)",
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "rar": rb"Rar!\x1a\x07",
}


def container_of(start: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, start, re.S)), None)
