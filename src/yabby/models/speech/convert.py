"""Converts Whisper's weights to CTranslate2's 8-bit format, since CTranslate2's own converter needs PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec

from yabby.core.notices import Notice
from yabby.models.safetensors import as_float32, read_tensors
from yabby.models.worker_loop import RefusalError

_SECONDS_A_TIMESTAMP = 0.02


def to_ctranslate2(folder: Path) -> None:
    """Convert the model in `folder` in place, which replaces its config.json."""
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") != "whisper" or not (folder / "model.safetensors").exists():
        raise RefusalError(Notice("speech.transcribe must name a Whisper model, in safetensors or for faster-whisper."))
    spec = WhisperSpec(*(config[f"{x}_{y}"] for x in ("encoder", "decoder") for y in ("layers", "attention_heads")))
    _Filler(dict(read_tensors(folder / "model.safetensors"))).fill(spec)

    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"] | {each["content"]: each["id"] for each in tokenizer["added_tokens"]}
    words = sorted(ids, key=ids.__getitem__)
    stamps = [f"<|{at * _SECONDS_A_TIMESTAMP:.2f}|>" for at in range(config["vocab_size"] - len(words))]
    spec.register_vocabulary([*words, *stamps])

    generation = json.loads((folder / "generation_config.json").read_bytes())
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.validate()
    spec.optimize("int8")
    spec.save(str(folder))


class _Filler:
    def __init__(self, tensors: dict[str, Any]) -> None:
        self._tensors = tensors

    def _get(self, name: str) -> Any:
        return as_float32(self._tensors[f"model.{name}"]).copy()

    def _linear(self, spec: Any, *names: str) -> None:
        """Fuse the named layers into one. Whisper's key projections have no bias."""
        weights = [self._get(f"{each}.weight") for each in names]
        spec.weight = np.concatenate(weights)
        biases = [
            np.zeros(len(weight), np.float32) if name.endswith("k_proj") else self._get(f"{name}.bias")
            for name, weight in zip(names, weights, strict=True)
        ]
        spec.bias = np.concatenate(biases)

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._get(f"{name}.weight"), self._get(f"{name}.bias")

    def _attention(self, spec: Any, name: str, *groups: str) -> None:
        for linear, group in zip(spec.linear, [*groups, "out"], strict=True):
            self._linear(linear, *(f"{name}.{each}_proj" for each in group.split()))
        self._norm(spec.layer_norm, f"{name}_layer_norm")

    def fill(self, spec: Any) -> None:
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = self._get("decoder.embed_tokens.weight")
        spec.decoder.projection.weight = spec.decoder.embeddings.weight
        for side, half in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            half.position_encodings.encodings = self._get(f"{side}.embed_positions.weight")
            self._norm(half.layer_norm, f"{side}.layer_norm")
            for at, layer in enumerate(half.layer):
                name = f"{side}.layers.{at}"
                self._attention(layer.self_attention, f"{name}.self_attn", "q k v")
                if side == "decoder":
                    self._attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
                self._linear(layer.ffn.linear_0, f"{name}.fc1")
                self._linear(layer.ffn.linear_1, f"{name}.fc2")
                self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
