"""Builds an 8-bit ONNX graph from a BERT model's safetensors, without torch, for hubs that serve no ONNX file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.models.safetensors import as_float32, read_tensors


def check(config: Path) -> None:
    settings = json.loads(config.read_bytes())
    if (settings.get("model_type"), settings.get("hidden_act")) != ("bert", "gelu"):
        raise YabbyError(Notice("it has no ONNX file, and only BERT models can be converted"))


def to_onnx(config: Path, weights: Path, target: Path) -> None:
    """Write the graph to `target`. It takes one text at a time, and so needs no padding and no mask."""
    settings = json.loads(config.read_bytes())
    tensors = {name.removeprefix("bert."): as_float32(each) for name, each in read_tensors(weights)}
    graph = _Graph(tensors, settings["layer_norm_eps"])
    heads, width = settings["num_attention_heads"], settings["hidden_size"]
    add, constant = graph.add, graph.constant

    words, scales = _quantize(graph.weights["embeddings.word_embeddings.weight"])
    rows = add("Cast", add("Gather", constant(words), "input_ids"), to=TensorProto.FLOAT)
    token_type = graph.weights["embeddings.token_type_embeddings.weight"][0]
    positions = graph.weights["embeddings.position_embeddings.weight"] + token_type
    used = add("Slice", constant(positions), constant(np.array([0])), add("Shape", "input_ids", start=1))
    state = graph.norm(add("Mul", rows, add("Gather", constant(scales[:, None]), "input_ids")), used, "embeddings")

    split, joined = constant(np.array([1, -1, heads, width // heads])), constant(np.array([1, -1, width]))
    scale = constant(np.array((width // heads) ** -0.5, np.float32))
    for layer in (f"encoder.layer.{number}" for number in range(settings["num_hidden_layers"])):
        query, key, value = (
            add("Transpose", add("Reshape", graph.dense(state, f"{layer}.attention.self.{name}"), split), perm=axes)
            for name, axes in {"query": [0, 2, 1, 3], "key": [0, 2, 3, 1], "value": [0, 2, 1, 3]}.items()
        )
        attention = add("MatMul", add("Softmax", add("Mul", add("MatMul", query, key), scale)), value)
        mixed = add("Reshape", add("Transpose", attention, perm=[0, 2, 1, 3]), joined)
        state = graph.norm(graph.dense(mixed, f"{layer}.attention.output.dense"), state, f"{layer}.attention.output")
        inner = add("Gelu", graph.dense(state, f"{layer}.intermediate.dense"))
        state = graph.norm(graph.dense(inner, f"{layer}.output.dense"), state, f"{layer}.output")

    given = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
    result = helper.make_tensor_value_info(state, TensorProto.FLOAT, [1, "tokens", width])
    whole = helper.make_graph(graph.nodes, "bert", [given], [result], graph.constants)
    sets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(whole, opset_imports=sets, ir_version=9), target)


class _Graph:
    def __init__(self, weights: dict[str, NDArray[Any]], epsilon: float) -> None:
        self.weights, self._epsilon = weights, epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(values, name := f"c{len(self.constants)}"))
        return name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name := f"n{len(self.nodes)}"], **attributes))
        return name

    def dense(self, state: str, name: str) -> str:
        # Values above 63 overflow on processors without VNNI.
        weights, scales = _quantize(self.weights[f"{name}.weight"], largest=63)
        bias = self.weights[f"{name}.bias"]
        inputs = (self.constant(weights.T.copy()), self.constant(scales), "", self.constant(bias))
        return self.add("DynamicQuantizeMatMul", state, *inputs, domain="com.microsoft")

    def norm(self, one: str, other: str, name: str) -> str:
        factors = (self.constant(self.weights[f"{name}.LayerNorm.{each}"]) for each in ("weight", "bias"))
        return self.add("LayerNormalization", self.add("Add", one, other), *factors, epsilon=self._epsilon)


def _quantize(rows: NDArray[Any], largest: int = 127) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = (np.maximum(np.maximum(rows.max(axis=1), -rows.min(axis=1)), 1e-8) / largest).astype(np.float32)
    batches = (slice(at, at + 4096) for at in range(0, len(rows), 4096))
    return np.concatenate([np.rint(rows[each] / scales[each, None]).astype(np.int8) for each in batches]), scales
