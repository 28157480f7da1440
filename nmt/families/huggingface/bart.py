"""The keys and the weight names that Marian and M2M100 share, since transformers derives both from BART."""

from nmt.families.base import Json
from nmt.families.huggingface.files import OUTPUT_MATRIX, activation_from_hf, activation_to_hf
from nmt.families.weight_names import NameTable, WeightNames
from nmt.store.config import ModelConfig
from nmt.store.tensors import Tensors

SHARED_EMBEDDINGS = "model.shared.weight"
SOURCE_EMBEDDINGS = "model.encoder.embed_tokens.weight"
TARGET_EMBEDDINGS = "model.decoder.embed_tokens.weight"
OUTPUT_BIAS = "final_logits_bias"

# The fields of a `ModelConfig`, and the keys of `config.json` that say the same.
_CONFIG_KEYS = {
    "vocab_size": "vocab_size",
    "d_model": "d_model",
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "dropout": "dropout",
    "heads": "encoder_attention_heads",
    "d_ff": "encoder_ffn_dim",
    "scale_embeddings": "scale_embedding",
    "max_positions": "max_position_embeddings",
}
_LAYER: NameTable = {
    "self_attention.project": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "self_attention.output": "self_attn.out_proj",
    "self_residual.norm": "self_attn_layer_norm",
    "source_attention.query": "encoder_attn.q_proj",
    "source_attention.key_value": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "source_attention.output": "encoder_attn.out_proj",
    "source_residual.norm": "encoder_attn_layer_norm",
    "feed_forward.expand": "fc1",
    "feed_forward.contract": "fc2",
    "feed_forward_residual.norm": "final_layer_norm",
}


def read_config(hf_config: Json, tensors: Tensors) -> Json:
    for size in ("attention_heads", "ffn_dim"):
        if hf_config[f"encoder_{size}"] != hf_config[f"decoder_{size}"]:
            raise ValueError(f"encoder_{size} differs from decoder_{size}")
    values = {ours: hf_config[theirs] for ours, theirs in _CONFIG_KEYS.items()}
    values["d_k"] = values["d_v"] = values["d_model"] // values["heads"]
    values["activation"] = activation_from_hf(hf_config["activation_function"])
    values["tied"] = hf_config.get("tie_word_embeddings", True) or OUTPUT_MATRIX not in tensors
    return values


def hf_config(config: ModelConfig) -> Json:
    return {theirs: getattr(config, ours) for ours, theirs in _CONFIG_KEYS.items()} | {
        "decoder_attention_heads": config.heads,
        "decoder_ffn_dim": config.d_ff,
        "activation_function": activation_to_hf(config.activation),
        "tie_word_embeddings": config.tied,
    }


def embedding_names(config: ModelConfig) -> list[str]:
    if config.source_vocab_size:
        return [TARGET_EMBEDDINGS]
    return [SHARED_EMBEDDINGS, SOURCE_EMBEDDINGS, TARGET_EMBEDDINGS]


def weight_names(config: ModelConfig) -> WeightNames:
    outside_layers = {
        "embeddings.weight": embedding_names(config)[0],
        "embeddings.source_weight": SOURCE_EMBEDDINGS,
        "output.weight": OUTPUT_MATRIX,
        "output.bias": OUTPUT_BIAS,
        "encoder_norm": "model.encoder.layer_norm",
        "decoder_norm": "model.decoder.layer_norm",
    }
    return WeightNames(outside_layers, "model.{stack}.layers.{layer}", _LAYER, _LAYER, row_vectors=(OUTPUT_BIAS,))
