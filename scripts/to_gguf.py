"""Converts a small model from Hugging Face for llama.cpp: to_gguf.py MODEL OUT.

It knows SmolLM2 and SmolLM3 chat models and mean-pooled BERT embedders. Unlike llama.cpp's own
converter, it needs no PyTorch.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy to read bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open

Tensor = NDArray[np.float32]


def text_of(model: str, file: str) -> str:
    return Path(hf_hub_download(model, file)).read_text(encoding="utf-8")


def tensors_of(
    model: str, files: list[str], names: gguf.TensorNameMap
) -> Iterator[tuple[str, Tensor]]:
    """The weights, under llama.cpp's names."""
    for file in files:
        with safe_open(hf_hub_download(model, file), "numpy") as weights:
            for name in weights.keys():  # noqa: SIM118  (not a dict)
                if name.startswith("pooler.") or name.endswith("position_ids"):
                    continue
                known = names.get_name(name, try_suffixes=(".weight", ".bias"))
                if known is None:
                    sys.exit(f"llama.cpp has no name for the tensor {name}")
                yield known, weights.get_tensor(name).astype(np.float32)


def add_word_pieces(writer: gguf.GGUFWriter, pieces: list[str]) -> None:
    """WordPiece marks the pieces inside a word, and llama.cpp those that start one."""
    tokens, types = [], []
    for piece in pieces:
        is_control = piece.startswith("[") and piece.endswith("]")
        is_start = not is_control and not piece.startswith("##")
        tokens.append("\u2581" + piece if is_start else piece.removeprefix("##"))
        types.append(gguf.TokenType.CONTROL if is_control else gguf.TokenType.NORMAL)
    writer.add_tokenizer_model("bert")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_bos_token_id(pieces.index("[CLS]"))
    writer.add_sep_token_id(pieces.index("[SEP]"))
    writer.add_unk_token_id(pieces.index("[UNK]"))
    writer.add_pad_token_id(pieces.index("[PAD]"))


def add_bert(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    add_word_pieces(writer, text_of(model, "vocab.txt").removesuffix("\n").split("\n"))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, tensor in tensors_of(model, ["model.safetensors"], names):
        writer.add_tensor(name, tensor)


def add_byte_pairs(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    by_id = {
        number: (token, gguf.TokenType.NORMAL)
        for token, number in tokenizer["model"]["vocab"].items()
    }
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
        by_id[added["id"]] = (added["content"], kind)
    tokens, types = zip(*(by_id[number] for number in range(len(by_id))))
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])


def pair_rotary_rows(tensor: Tensor, head_size: int) -> Tensor:
    """Within a head, Hugging Face rotates row i with row i + half, and llama.cpp neighbours."""
    paired = np.arange(head_size).reshape(2, -1).T.ravel()
    starts = np.arange(0, len(tensor), head_size)
    return tensor[np.add.outer(starts, paired).ravel()]


def add_llama(
    writer: gguf.GGUFWriter,
    model: str,
    config: dict[str, Any],
    files: list[str],
    block_format: str,
) -> None:
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    add_byte_pairs(writer, json.loads(text_of(model, "tokenizer.json")))
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors_of(model, files, names):
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            tensor = pair_rotary_rows(tensor, head_size)
        matrix_format = block_format if name.startswith("blk.") else "Q8_0"
        kind = gguf.GGMLQuantizationType[matrix_format if tensor.ndim > 1 else "F32"]
        writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)


def add_smollm2(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    settings = json.loads(text_of(model, "tokenizer_config.json"))
    writer.add_chat_template(settings["chat_template"])
    writer.add_tokenizer_pre("smollm")
    add_llama(writer, model, config, ["model.safetensors"], "Q8_0")


def add_smollm3(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    """With four bits a weight, since a CPU's speed on it is bound by memory."""
    index = json.loads(text_of(model, "model.safetensors.index.json"))
    writer.add_chat_template(text_of(model, "chat_template.jinja"))
    writer.add_tokenizer_pre("smaug-bpe")
    add_llama(writer, model, config, sorted(set(index["weight_map"].values())), "Q4_0")


def convert(model: str, out: str) -> None:
    config = json.loads(text_of(model, "config.json"))
    if config["model_type"] == "bert":
        add_rest = add_bert
    elif "SmolLM2" in model:
        add_rest = add_smollm2
    elif config["model_type"] == "smollm3":
        add_rest = add_smollm3
    else:
        sys.exit(
            f"cannot convert {model}: name a GGUF file of it, as OWNER/REPOSITORY/FILE.gguf"
        )
    writer = gguf.GGUFWriter(out, config["model_type"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    add_rest(writer, model, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*sys.argv[1:])
