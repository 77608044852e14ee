"""The process that fetches and runs an embedding model: `python -m yabby.models.embedding.worker NAME FOLDER`.

It answers each line of JSON, a list of texts, with a line of base64 floats.
"""

import base64
import shutil
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from yabby.models.hugging_face import download_file, list_files
from yabby.models.workers import serve

MAX_TOKENS = 160
MODEL_FILE = "model.onnx"
_READY_MADE = ("onnx/model_quint8_avx2.onnx", "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


def obtain(name: str, folder: Path) -> None:
    """Download the model if need be. Its file is put in place last, and so marks the folder as complete."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "download.lock"):
        if (folder / MODEL_FILE).exists():
            return
        listing, get = list_files(name, timeout=10), partial(download_file, name, folder=folder / "download")
        get("tokenizer.json").replace(folder / "tokenizer.json")
        if ready := next((each for each in _READY_MADE if each in listing), None):
            draft = get(ready)
        else:
            from yabby.models.embedding import convert

            convert.check(config := get("config.json"))
            convert.to_onnx(config, get("model.safetensors"), draft := folder / "download" / MODEL_FILE)
        draft.replace(folder / MODEL_FILE)
        shutil.rmtree(folder / "download")


class Encoder:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        self._session = onnxruntime.InferenceSession(folder / MODEL_FILE, options, ["CPUExecutionProvider"])

    def encode(self, text: str) -> Any:
        """Embed one text. Batching would waste time on padding, and make a vector depend on the others in its batch."""
        import numpy as np

        *start, end = self._tokenizer.encode(text[: 10 * MAX_TOKENS]).ids
        ids = np.array([[*start[: MAX_TOKENS - 1], end]], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {each.name: known[each.name] for each in self._session.get_inputs()})[0]
        return states[0].mean(axis=0).astype(np.float32)


def main(name: str, folder: str) -> None:
    @cache
    def encoder() -> Encoder:
        if not Path(folder, MODEL_FILE).exists():
            obtain(name, Path(folder))
        return Encoder(Path(folder))

    serve(lambda texts: {"vectors": [base64.b64encode(encoder().encode(each).tobytes()).decode() for each in texts]})


if __name__ == "__main__":
    main(*sys.argv[1:])
