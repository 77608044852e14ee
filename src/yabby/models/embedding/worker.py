"""The process that runs a prepared embedding model: `python -m yabby.models.embedding.worker FOLDER`.

It answers each line of JSON, a text, with its embedding. It takes about 95 MB because it reads words and
their vectors from disk as they are needed, and imports little: add no import here without measuring it.
"""

import base64
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from yabby.models.embedding import files
from yabby.models.embedding.vocabulary import DiskTokenizer
from yabby.models.worker_loop import serve

MAX_TOKENS = 160


class WordTable:
    """The vectors of the vocabulary. They are read and not mapped, since mapped pages would stay in the process."""

    def __init__(self, path: Path) -> None:
        mapped = np.load(path, mmap_mode="r")
        self._start, self._row_bytes, self._type = mapped.offset, mapped.strides[0], mapped.dtype
        self._file = os.open(path, os.O_RDONLY)

    def rows(self, ids: list[int]) -> NDArray[Any]:
        rows = (os.pread(self._file, self._row_bytes, self._start + each * self._row_bytes) for each in ids)
        return np.frombuffer(b"".join(rows), self._type).reshape(1, len(ids), -1)


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = DiskTokenizer(folder)
        self._words = WordTable(path) if (path := folder / files.WORD_TABLE).exists() else None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena, options.enable_mem_pattern = 1, False, False
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(folder / files.GRAPH, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, text: str) -> dict[str, Any]:
        """Embed one text. Batching would waste time on padding, and make a vector depend on the others in its batch."""
        *start, end = self._tokenizer.tokens(text[: 10 * MAX_TOKENS])
        tokens = [*start[: MAX_TOKENS - 1], end]
        ids = np.array([[each.id for each in tokens]], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        if self._words:
            known[files.WORD_ROWS] = self._words.rows(ids[0].tolist())
        states = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        written = [at for at, each in enumerate(tokens) if each.end > each.start]
        return {
            "vector": base64.b64encode(states.mean(axis=0).astype(np.float32).tobytes()).decode(),
            "token_vectors": base64.b64encode(states[written].astype(np.float32).tobytes()).decode(),
            "spans": [tokens[at][1:] for at in written],
        }


def main(folder: str) -> None:
    encoder = cache(lambda: Encoder(Path(folder)))
    serve(lambda text: encoder().encode(text))


if __name__ == "__main__":
    main(*sys.argv[1:])
