"""The process that downloads an embedding model, and rewrites it so that it runs in little memory.

`python -m yabby.models.embedding.prepare NAME SOURCE FOLDER` does that for any line of JSON, and answers when it is
done. It takes several times the model's size in memory, which is why the worker does not do it.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from filelock import FileLock
from onnx import helper, numpy_helper

from yabby.models.embedding import convert, files, vocabulary
from yabby.models.hugging_face import download_file, list_files
from yabby.models.worker_loop import serve

_READY_MADE = ("onnx/model_quint8_avx2.onnx", "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


def prepare(name: str, source: Path, folder: Path) -> None:
    """Fill `folder` from the model in `source`. If the two are the same, the model is downloaded to there first."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "download.lock"):
        if (folder / files.GRAPH).exists():
            return
        if source == folder and not (source / files.MODEL).exists():
            _download(name, source)
        vocabulary.split(json.loads((source / files.TOKENIZER).read_bytes()), folder)
        _split_graph(onnx.load(source / files.MODEL), folder)
        if source == folder:
            (source / files.MODEL).unlink()


def _download(name: str, folder: Path) -> None:
    listing, get = list_files(name, timeout=10), partial(download_file, name, folder=folder / "download")
    get(files.TOKENIZER).replace(folder / files.TOKENIZER)
    if ready := next((each for each in _READY_MADE if each in listing), None):
        draft = get(ready)
    else:
        convert.check(config := get("config.json"))
        convert.to_onnx(config, get("model.safetensors"), draft := folder / "download" / files.MODEL)
    draft.replace(folder / files.MODEL)
    shutil.rmtree(folder / "download")


def _split_graph(model: onnx.ModelProto, folder: Path) -> None:
    """Move the table of word vectors, which is most of the model, to a file. The graph then takes a text's rows."""
    graph = model.graph
    constants = {each.name: each for each in graph.initializer}
    uses = [name for node in graph.node for name in node.input]
    lookups = [
        node
        for node in graph.node
        if node.op_type == "Gather" and node.input[1] == "input_ids" and uses.count(node.input[0]) == 1
        if node.input[0] in constants
    ]
    if lookups:
        lookup = max(lookups, key=lambda node: constants[node.input[0]].dims[-1])
        table = constants[lookup.input[0]]
        np.save(folder / files.WORD_TABLE, numpy_helper.to_array(table))
        graph.input.append(helper.make_tensor_value_info(files.WORD_ROWS, table.data_type, [1, None, table.dims[-1]]))
        lookup.CopyFrom(helper.make_node("Identity", [files.WORD_ROWS], lookup.output))
        graph.initializer.remove(table)
    (folder / files.WEIGHTS).unlink(missing_ok=True)  # onnx would append to what an interrupted run has left
    onnx.save(model, draft := folder / "draft.onnx", save_as_external_data=True, location=files.WEIGHTS)
    draft.replace(folder / files.GRAPH)


def main(name: str, source: str, folder: str) -> None:
    def answer(_: object) -> dict[str, Any]:
        prepare(name, Path(source), Path(folder))
        return {}

    serve(answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
