"""Writing a model in CTranslate2's format."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from nmt.errors import Argument, Message, NmtError, import_extra
from nmt.families.exporting.folder import write_export_record
from nmt.families.weight_names import NameTable, WeightNames, to_their_layout
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.positions import position_table
from nmt.vocabulary.imported import ImportedVocabulary

log = logging.getLogger(__name__)

_IMPOSSIBLE = -1e4  # This logit gives a piece no probability at all, and is still finite in float16.


def export(model: TrainedModel, folder: Path) -> None:
    """Write float32 weights, which CTranslate2 can quantise as it loads them, and the SentencePiece model."""
    config = model.config
    if config.decoder == "ssru":
        advice = Message("Try ", Argument("to", "firefox"), ".")
        raise NmtError("CTranslate2 cannot express this model: its decoder is an SSRU (model.decoder).", advice)
    # Only the attention with relative positions in CTranslate2 takes heads of another width.
    has_usual_heads = config.heads * config.d_k == config.d_model
    if config.d_k != config.d_v or not (has_usual_heads or config.positions == "relative"):
        raise NmtError(
            f"CTranslate2 cannot express this model: its heads have d_k = {config.d_k} and d_v = {config.d_v}, "
            f"and both must be d_model / heads = {config.d_model / config.heads:g}.",
            "Translate with nmt itself.",
        )
    specs = import_extra("ctranslate2.specs", "ctranslate2", "Exporting to CTranslate2")
    spec = specs.TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers),
        config.heads,
        pre_norm=config.norm == "pre",
        activation=specs.Activation["GELUTanh" if config.activation == "gelu_tanh" else config.activation.upper()],
        ffn_glu=config.gated,
        rms_norm=config.norm_kind == "rms",
        relative_attention_bias=config.positions == "relative",
    )
    _set_weights(spec, model)
    _set_output(spec.decoder, model)
    spec.decoder.start_from_zero_embedding = config.zero_start
    for stack in (spec.encoder, spec.decoder):
        _set_positions_and_scales(stack, model)
    _set_vocabulary(spec, model)
    spec.config.layer_norm_epsilon = config.norm_epsilon
    spec.validate()
    spec.optimize()  # This stores the tied matrix once.

    folder.mkdir(parents=True, exist_ok=True)
    model.vocabulary.write_files(folder)
    spec.save(str(folder))
    write_export_record(folder, model)
    if model.vocabulary.lowercase:
        log.warning("This model knows only lower case: lowercase the text before SentencePiece encodes it.")
    if isinstance(model.vocabulary, ImportedVocabulary) and model.vocabulary.added:
        log.warning("This model has added tokens, which SentencePiece does not know: cut the text with transformers.")


def _weight_names(config: ModelConfig) -> WeightNames:
    """Each name is a path of attributes and indices into CTranslate2's specification of a model."""
    outside_layers = {
        "embeddings.weight": "decoder.embeddings.weight",
        "embeddings.source_weight": "encoder.embeddings.0.weight",
        "embeddings.positions": "decoder.position_encodings.encodings",
        "output": "decoder.projection",
        "encoder_norm": "encoder.layer_norm",
        "decoder_norm": "decoder.layer_norm",
        "encoder_relative.weight": "encoder.layer.0.self_attention.relative_attention_bias",
        "decoder_relative.weight": "decoder.layer.0.self_attention.relative_attention_bias",
    }
    layer: NameTable = {
        "self_attention.project": "self_attention.linear.0",
        "self_attention.output": "self_attention.linear.1",
        "self_residual.norm": "self_attention.layer_norm",
        "source_attention.query": "attention.linear.0",
        "source_attention.key_value": "attention.linear.1",
        "source_attention.output": "attention.linear.2",
        "source_residual.norm": "attention.layer_norm",
        "feed_forward.expand": ["ffn.linear_0", "ffn.linear_0_noact"] if config.gated else "ffn.linear_0",
        "feed_forward.contract": "ffn.linear_1",
        "feed_forward_residual.norm": "ffn.layer_norm",
    }
    return WeightNames(outside_layers, "{stack}.layer.{layer}", layer, layer)


def _set_weights(spec: Any, model: TrainedModel) -> None:
    for name, tensor in to_their_layout(model.weights, _weight_names(model.config)).items():
        *path, attribute = name.split(".")
        module = spec
        for key in path:
            module = module[int(key)] if key.isdecimal() else getattr(module, key)
        if path[-1] == "layer_norm":
            attribute = {"weight": "gamma", "bias": "beta"}[attribute]
            if model.config.norm_kind == "layer" and not model.config.biases:  # Without one, it would be an RMSNorm.
                module.beta = np.zeros_like(tensor)
        setattr(module, attribute, tensor)
    if not model.config.source_vocab_size:
        spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight


def _set_output(decoder: Any, model: TrainedModel) -> None:
    config, projection = model.config, decoder.projection
    if config.tied:
        projection.weight = decoder.embeddings.weight
    if model.vocabulary.absent:
        projection.bias = projection.bias.copy() if config.output_bias else np.zeros(config.vocab_size, np.float32)
        projection.bias[list(model.vocabulary.absent)] = _IMPOSSIBLE
    if config.output_scale != 1:
        decoder.scale_outputs = config.output_scale


def _set_positions_and_scales(stack: Any, model: TrainedModel) -> None:
    config = model.config
    stack.scale_embeddings = config.scale_embeddings
    if config.positions == "relative":
        for layer in stack.layer:
            layer.self_attention.relative_attention_bias = stack.layer[0].self_attention.relative_attention_bias
            layer.self_attention.relative_attention_max_distance = np.int32(config.relative_distance)
    else:  # CTranslate2's own sinusoids have other frequencies, and start at position 1.
        stack.position_encodings.encodings = position_table(config, model.weights)
    queries_scale = config.d_k**-0.5 if config.scale_attention else 1.0
    for layer in stack.layer:
        layer.self_attention.queries_scale = queries_scale
        if hasattr(layer, "attention"):  # Only the decoder attends to the source.
            layer.attention.queries_scale = queries_scale


def _set_vocabulary(spec: Any, model: TrainedModel) -> None:
    vocabulary, config = model.vocabulary, model.config
    sources = _distinct(vocabulary.source_pieces(range(config.source_vocab_size or config.vocab_size)), vocabulary.unk)
    targets = _distinct(vocabulary.target_pieces(range(config.vocab_size)), vocabulary.unk)
    spec.register_source_vocabulary(sources)
    spec.register_target_vocabulary(targets)
    spec.config.unk_token = targets[vocabulary.unk]
    spec.config.eos_token = targets[vocabulary.eos]
    spec.config.bos_token = spec.config.decoder_start_token = targets[vocabulary.bos]
    spec.config.add_source_eos = True


def _distinct(pieces: list[str], unk: int) -> list[str]:
    """CTranslate2 knows pieces by their names. The ids that a table skips all read as `<unk>`, so they are numbered."""
    return [
        f"<unused {number}>" if piece == "<unk>" and number != unk else piece for number, piece in enumerate(pieces)
    ]
