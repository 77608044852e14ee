"""Converts SmolLM2 and SmolLM3 from safetensors to GGUF without torch, for hubs that serve no ready-made file."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.models.safetensors import as_float32, read_tensors

_QUANTIZED = gguf.GGMLQuantizationType.Q8_0


@dataclass(frozen=True)
class _Family:
    architecture: gguf.MODEL_ARCH
    splitting_steps: tuple[str, ...]
    """How its tokenizer splits a text, which tells it from other models of the same architecture."""
    splitter: str
    """llama.cpp's name for those steps."""


_FAMILIES = {
    "llama": _Family(gguf.MODEL_ARCH.LLAMA, ("Digits", "ByteLevel"), "smollm"),
    "smollm3": _Family(gguf.MODEL_ARCH.SMOLLM3, ("Split", "ByteLevel"), "llama-bpe"),
}
"""By the `model_type` in config.json."""


def check(config: Path, tokenizer: Path, repo: str) -> None:
    """Refuse another model family before its weights are downloaded, since it needs another layout and tokenizer."""
    model, splitter = _json(config), _json(tokenizer).get("pre_tokenizer") or {}
    steps = tuple(each.get("type") for each in splitter.get("pretokenizers", []))
    family = _FAMILIES.get(model.get("model_type", ""))
    if not family or model.get("rope_scaling") or steps != family.splitting_steps:
        raise YabbyError(
            Notice(
                "{repo} has no GGUF file, and yabby can convert only SmolLM2 and SmolLM3. Look for {repo}-GGUF.",
                repo=repo,
            )
        )


def to_gguf(folder: Path, weights: list[Path], target: Path, progress: Callable[[int, int], None]) -> None:
    config, draft = _json(folder / "config.json"), target.with_suffix(".part")
    family = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(draft, gguf.MODEL_ARCH_NAMES[family.architecture])
    _describe(writer, config)
    _add_tokenizer(writer, folder, config, family)
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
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


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], family: _Family) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    added = {each["id"]: each["content"] for each in tokenizer["added_tokens"]}
    # An added token that is not special, such as <tool_call>, is part of the text. llama.cpp hides control tokens.
    kinds = {
        each["id"]: gguf.TokenType.CONTROL if each.get("special", True) else gguf.TokenType.USER_DEFINED
        for each in tokenizer["added_tokens"]
    }
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()} | added
    numbers = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.splitter)
    writer.add_token_list([tokens.get(each, f"[unused {each}]") for each in numbers])
    writer.add_token_types([kinds.get(each, gguf.TokenType.NORMAL) for each in numbers])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if (template_file := folder / "chat_template.jinja").exists():
        writer.add_chat_template(template_file.read_text("utf-8"))
    elif template := _json(folder / "tokenizer_config.json").get("chat_template"):
        writer.add_chat_template(template)


def _json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
