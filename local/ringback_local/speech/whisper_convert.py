"""Converts Whisper's published weights to faster-whisper's format, without needing torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file
from tokenizers import Tokenizer

PUBLISHED_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


def convert_whisper(source: Path, target: Path) -> None:
    """Converts the published model in the folder `source` to an int8 model in `target`."""
    shape = json.loads((source / "config.json").read_bytes())
    decoding = json.loads((source / "generation_config.json").read_bytes())
    spec = WhisperSpec(
        shape["encoder_layers"],
        shape["encoder_attention_heads"],
        shape["decoder_layers"],
        shape["decoder_attention_heads"],
    )
    _Weights(source / "model.safetensors").fill(spec)
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    known = [tokenizer.id_to_token(each) for each in range(tokenizer.get_vocab_size())]
    timestamps = [f"<|{step / 50:.2f}|>" for step in range(shape["vocab_size"] - len(known))]
    spec.register_vocabulary(known + timestamps)
    spec.config.suppress_ids = decoding["suppress_tokens"]
    spec.config.suppress_ids_begin = decoding["begin_suppress_tokens"]
    spec.config.alignment_heads = decoding["alignment_heads"]
    spec.config.lang_ids = sorted(decoding.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")


class _Weights:
    """Whisper's published weights, with methods that copy them into a CTranslate2 model."""

    def __init__(self, file: Path) -> None:
        self._named = {name.removeprefix("model."): each for name, each in load_file(file).items()}

    def fill(self, spec: WhisperSpec) -> None:
        """Copies all of the encoder's and the decoder's weights into `spec`."""
        self._set(spec.encoder.conv1, "encoder.conv1")
        self._set(spec.encoder.conv2, "encoder.conv2")
        for name in ("encoder", "decoder"):
            half = getattr(spec, name)
            half.position_encodings.encodings = self._named[f"{name}.embed_positions.weight"]
            self._set_norm(half.layer_norm, f"{name}.layer_norm")
            for number, layer in enumerate(half.layer):
                self._fill_layer(layer, f"{name}.layers.{number}")
        embeddings = self._named["decoder.embed_tokens.weight"]
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = embeddings

    def _fill_layer(self, layer: Any, name: str) -> None:
        """Copies the weights of the transformer layer called `name` into `layer`."""
        self._fill_attention(layer.self_attention, f"{name}.self_attn", ["qkv"])
        if name.startswith("decoder"):
            self._fill_attention(layer.attention, f"{name}.encoder_attn", ["q", "kv"])
        self._set_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
        self._set(layer.ffn.linear_0, f"{name}.fc1")
        self._set(layer.ffn.linear_1, f"{name}.fc2")

    def _fill_attention(self, attention: Any, name: str, fused: list[str]) -> None:
        """Copies an attention block's weights. `fused` says which projections are stacked."""
        self._set_norm(attention.layer_norm, f"{name}_layer_norm")
        for linear, parts in zip(attention.linear[:-1], fused, strict=True):
            self._set(linear, *(f"{name}.{part}_proj" for part in parts))
        self._set(attention.linear[-1], f"{name}.out_proj")

    def _set(self, layer: Any, *names: str) -> None:
        """Sets a layer's weight and bias, by stacking those of the published layers in `names`.

        The keys' projection has no bias of its own, so it gets zeros.
        """
        weights = [self._named[f"{name}.weight"] for name in names]
        no_bias = np.zeros(len(weights[0]), weights[0].dtype)
        layer.weight = np.concatenate(weights)
        layer.bias = np.concatenate([self._named.get(f"{name}.bias", no_bias) for name in names])

    def _set_norm(self, norm: Any, name: str) -> None:
        """Copies the scale and the bias of the layer norm called `name` into `norm`."""
        norm.gamma, norm.beta = self._named[f"{name}.weight"], self._named[f"{name}.bias"]
