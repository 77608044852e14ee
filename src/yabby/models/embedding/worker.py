"""The process that fetches and runs an embedding model: `python -m yabby.models.embedding.worker NAME FOLDER`.

It answers each line of JSON, a list of texts, with a line of base64 floats. It ends when its input closes, also in the
middle of a download, so it never outlasts yabby.
"""

import base64
import json
import os
import queue
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from filelock import FileLock

MAX_TOKENS = 160
MODEL_FILE = "model.onnx"
_READY_MADE = ("onnx/model_quint8_avx2.onnx", "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


def obtain(name: str, folder: Path) -> None:
    """The model's file is put in place last, and so marks the folder as whole."""
    from huggingface_hub import HfApi, hf_hub_download

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "download.lock"):
        if (folder / MODEL_FILE).exists():
            return
        listing = [each.rfilename for each in HfApi().model_info(name, timeout=10).siblings or []]

        def get(file: str) -> Path:
            return Path(hf_hub_download(name, file, local_dir=folder / "download"))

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

        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        self._session = onnxruntime.InferenceSession(folder / MODEL_FILE, options, ["CPUExecutionProvider"])

    def encode(self, text: str) -> Any:
        """One text at a time: padding would waste time, and make a vector depend on the others in its batch."""
        import numpy as np

        *start, end = self._tokenizer.encode(text[: 10 * MAX_TOKENS]).ids
        ids = np.array([[*start[: MAX_TOKENS - 1], end]], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {each.name: known[each.name] for each in self._session.get_inputs()})[0]
        return states[0].mean(axis=0).astype(np.float32)


def main(name: str, folder: str) -> None:
    out, requests = os.fdopen(os.dup(1), "w"), queue.SimpleQueue[bytes]()
    os.dup2(2, 1)

    def listen() -> None:
        for line in open(0, "rb", closefd=False):  # noqa: SIM115
            requests.put(line)
        os._exit(0)

    def send(**fields: object) -> None:
        print(json.dumps(fields), file=out, flush=True)

    threading.Thread(target=listen, daemon=True).start()
    os.nice(10)
    try:
        if not Path(folder, MODEL_FILE).exists():
            obtain(name, Path(folder))
        encoder = Encoder(Path(folder))
        while True:
            send(
                vectors=[
                    base64.b64encode(encoder.encode(each).tobytes()).decode() for each in json.loads(requests.get())
                ]
            )
    except Exception as error:  # the hub, the disk and the model's files each have errors of their own
        send(error=f"{type(error).__name__}: {error}"[:500])
        os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
