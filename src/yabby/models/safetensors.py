"""Reads a safetensors file. The library of that name cannot hand BF16 to numpy."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STORED = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32, "I64": np.int64}


def read_tensors(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(bytes(data[:8]), "little")
    for name, about in json.loads(bytes(data[8:start])).items():
        if name != "__metadata__":
            first, last = about["data_offsets"]
            yield name, data[start + first : start + last].view(_STORED[about["dtype"]]).reshape(about["shape"])


def as_float32(stored: NDArray[Any]) -> NDArray[np.float32]:
    is_bf16 = stored.dtype == np.uint16
    return np.asarray((stored.astype(np.uint32) << 16).view(np.float32) if is_bf16 else stored, np.float32)
