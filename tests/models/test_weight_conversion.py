"""Weights are converted alike, whichever float format a model's makers saved them in."""

import json

import numpy as np
import pytest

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


@pytest.mark.parametrize("dtype", ["F16", "BF16"])
def test_an_embedding_model_in_half_precision_gives_the_same_vectors(tmp_path, dtype):
    assert np.array_equal(states_from(tmp_path, dtype), states_from(tmp_path, "F32"))


def test_smollm3_keeps_its_template_and_its_call_tags_visible(tmp_path):
    import gguf

    from yabby.models.local import convert

    header = json.dumps(
        {"model.norm.weight": {"dtype": "F32", "shape": [WIDTH], "data_offsets": [0, 4 * WIDTH]}}
    ).encode()
    (weights := tmp_path / "model.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + bytes(4 * WIDTH)
    )
    sizes = ("num_hidden_layers", "max_position_embeddings", "hidden_size", "intermediate_size", "num_attention_heads")
    config = dict.fromkeys((*sizes, "num_key_value_heads", "bos_token_id", "eos_token_id"), 1)
    config |= {"model_type": "smollm3", "vocab_size": 3, "rms_norm_eps": 1e-6, "rope_theta": 5e6}
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {"a": 0}, "merges": [["a", "a"]]},
        "added_tokens": [
            {"id": 1, "content": "<|im_end|>", "special": True},
            {"id": 2, "content": "<tool_call>", "special": False},
        ],
    }
    for name, value in {"config": config, "tokenizer": tokenizer, "tokenizer_config": {}}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(value))
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")

    convert.check(tmp_path / "config.json", tmp_path / "tokenizer.json", "some/repo")
    convert.to_gguf(tmp_path, [weights], tmp_path / "model.gguf", lambda *_: None)
    fields = gguf.GGUFReader(tmp_path / "model.gguf").fields
    assert fields["general.architecture"].contents() == "smollm3"
    assert fields["tokenizer.chat_template"].contents() == "{{ messages }}"
    assert fields["tokenizer.ggml.token_type"].contents()[1:] == [gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED]
