"""`Delta`: one version of a file, stored as its difference from another version, its base."""

import sys
from typing import NamedTuple

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BLOCK_BYTES = 65_536
_SHORTEST_PREFIX = 8  # zstd refuses a shorter one
_WINDOW_LOG = 28  # a match may lie as far back as two files of the largest size that is copied
_FAR_BYTES = 250_000


class Delta(NamedTuple):
    head: int
    tail: int
    """The numbers of bytes that both versions start and end with. Most changes leave zstd only a line between them."""
    middle: bytes
    """The rest, compressed with the rest of the base as its dictionary."""

    @classmethod
    def between(cls, base: bytes, data: bytes) -> "Delta":
        shorter = min(len(base), len(data))
        head = _common_length(base, data, shorter, at_end=False)
        tail = _common_length(base, data, shorter - head, at_end=True)
        known, middle = base[head : len(base) - tail], data[head : len(data) - tail]
        options: dict[int, int] = {
            zstd.CompressionParameter.window_log: _WINDOW_LOG,
            zstd.CompressionParameter.enable_long_distance_matching: len(known) > _FAR_BYTES,
            zstd.CompressionParameter.checksum_flag: True,
        }
        return cls(head, tail, zstd.compress(middle, options=options, zstd_dict=_as_prefix(known)))

    def apply(self, base: bytearray) -> None:
        """Turn the base into this version. Working in place saves a copy of the file for each link of a chain."""
        middle = slice(self.head, len(base) - self.tail)
        options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _WINDOW_LOG}
        base[middle] = zstd.decompress(self.middle, _as_prefix(base[middle]), options)


def _as_prefix(known: bytes | bytearray) -> tuple[zstd.ZstdDict, int] | None:
    return zstd.ZstdDict(known, is_raw=True).as_prefix if len(known) >= _SHORTEST_PREFIX else None


def _common_length(one: bytes, other: bytes, limit: int, at_end: bool) -> int:
    """Return how many bytes, up to `limit`, the two start or end with. Blocks are compared, since that is done in C."""

    def block(data: bytes, start: int, size: int) -> bytes:
        return data[len(data) - start - size : len(data) - start] if at_end else data[start : start + size]

    length, size = 0, _BLOCK_BYTES
    while size:
        if length + size <= limit and block(one, length, size) == block(other, length, size):
            length += size
        else:
            size //= 2
    return length
