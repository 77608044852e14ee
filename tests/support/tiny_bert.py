"""A BERT model of one layer and four words."""

import json

import numpy as np

WIDTH = 8
DENSE = ("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense")
FORMATS = {
    "F32": lambda values: values,
    "F16": lambda values: values.astype(np.float16),
    "BF16": lambda values: (values.view(np.uint32) >> 16).astype(np.uint16),
}


def tiny_bert():
    """Return weights in eighths, which every format holds exactly."""
    layer = "encoder.layer.0"
    shapes = {f"embeddings.{each}_embeddings.weight": (4, WIDTH) for each in ("word", "position", "token_type")}
    for name in (*DENSE, "intermediate.dense", "output.dense"):
        shapes |= {f"{layer}.{name}.weight": (WIDTH, WIDTH), f"{layer}.{name}.bias": (WIDTH,)}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.weight": (WIDTH,), f"{name}.LayerNorm.bias": (WIDTH,)}
    random = np.random.default_rng(0)
    return {name: (random.integers(-8, 8, shape) / 8).astype(np.float32) for name, shape in shapes.items()}


def states_from(folder, dtype):
    import onnxruntime

    from yabby.models.embedding import convert

    header, data = {}, b""
    for name, values in tiny_bert().items():
        stored = FORMATS[dtype](values).tobytes()
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [len(data), len(data + stored)]}
        data += stored
    start = json.dumps(header).encode()
    (weights := folder / f"{dtype}.safetensors").write_bytes(len(start).to_bytes(8, "little") + start + data)
    settings = {"layer_norm_eps": 1e-12, "num_attention_heads": 2, "hidden_size": WIDTH, "num_hidden_layers": 1}
    (config := folder / "config.json").write_text(json.dumps(settings))
    convert.to_onnx(config, weights, model := folder / f"{dtype}.onnx")
    return onnxruntime.InferenceSession(model).run(None, {"input_ids": np.array([[0, 3, 1]], np.int64)})[0]
