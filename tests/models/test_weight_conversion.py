"""Weights are converted alike, whichever float format a model's makers saved them in."""

import json

import numpy as np
import pytest

from support.tiny_bert import WIDTH, states_from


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
