"""Converts the SmolLM2 family from safetensors to GGUF without torch, for hubs that serve no ready-made file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.models.safetensors import as_float32, read_tensors

_QUANTIZED = gguf.GGMLQuantizationType.Q8_0


def check(config: Path, tokenizer: Path, repo: str) -> None:
    """Refuse another model family before its weights are downloaded, since it needs another layout and tokenizer."""
    model, splitter = _json(config), _json(tokenizer).get("pre_tokenizer") or {}
    steps = [each.get("type") for each in splitter.get("pretokenizers", [])]
    if model.get("model_type") != "llama" or model.get("rope_scaling") or steps != ["Digits", "ByteLevel"]:
        raise YabbyError(
            Notice("{repo} has no GGUF file, and yabby can convert only SmolLM2. Look for {repo}-GGUF.", repo=repo)
        )


def to_gguf(folder: Path, weights: list[Path], target: Path, progress: Callable[[int, int], None]) -> None:
    config, draft = _json(folder / "config.json"), target.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "llama")
    _describe(writer, config)
    _add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = [each for path in weights for each in read_tensors(path)]
    for done, (name, stored) in enumerate(tensors):
        progress(done, len(tensors))
        values = as_float32(stored)
        if count := heads.get(name.split(".")[-2]):  # llama.cpp pairs rotary dimensions side by side
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        if not (new_name := names.get_name(name, try_suffixes=(".weight",))):
            raise YabbyError(Notice("the model has a tensor that yabby cannot convert: {name}", name=name))
        if values.ndim == 1:
            writer.add_tensor(new_name, values)
        else:
            writer.add_tensor(new_name, gguf.quantize(values, _QUANTIZED), raw_dtype=_QUANTIZED)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)
    progress(len(tensors), len(tensors))


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    added = {each["id"]: each["content"] for each in tokenizer["added_tokens"]}
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()} | added
    numbers = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens.get(each, f"[unused {each}]") for each in numbers])
    writer.add_token_types([gguf.TokenType.CONTROL if each in added else gguf.TokenType.NORMAL for each in numbers])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := _json(folder / "tokenizer_config.json").get("chat_template"):
        writer.add_chat_template(template)


def _json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
