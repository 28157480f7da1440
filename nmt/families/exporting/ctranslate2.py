"""Write a model in CTranslate2's format."""

import logging
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from nmt.errors import NmtError, import_extra
from nmt.families import weight_names as layout
from nmt.families.exporting.folder import export_folder
from nmt.store.models import TrainedModel
from nmt.store.positions import position_table

log = logging.getLogger(__name__)


def export(model: TrainedModel, out: Path) -> None:
    """Write float32 weights, which CTranslate2 can quantise as it loads them, and the SentencePiece model."""
    vocabulary, config = model.vocabulary, model.config
    if config.positions != "relative" and not config.heads * config.d_k == config.heads * config.d_v == config.d_model:
        raise NmtError(
            f"CTranslate2 cannot express this model: its heads have d_k = {config.d_k} and d_v = {config.d_v}, "
            f"and both must be d_model / heads = {config.d_model / config.heads:g}. Run it with `nmt translate`."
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
    _fill(spec, model)

    targets = _distinct(vocabulary.target_pieces(range(config.vocab_size)), vocabulary.unk)
    sources = _distinct(vocabulary.source_pieces(range(config.source_vocab_size or config.vocab_size)), vocabulary.unk)
    spec.register_source_vocabulary(sources)
    spec.register_target_vocabulary(targets)
    spec.config.unk_token, spec.config.eos_token = targets[vocabulary.unk], targets[vocabulary.eos]
    spec.config.bos_token = spec.config.decoder_start_token = targets[vocabulary.bos]
    spec.config.add_source_eos, spec.config.layer_norm_epsilon = True, config.norm_epsilon
    spec.validate()
    spec.optimize()  # stores the tied matrix once
    with export_folder(out, model) as folder:
        spec.save(str(folder))
    if vocabulary.lowercase:
        log.warning("This model knows only lower case: lowercase the text before SentencePiece encodes it.")


def _fill(spec: Any, model: TrainedModel) -> None:
    config = model.config
    for name, tensor in layout.split(model.weights, config, "ctranslate2").items():
        *path, leaf = name.split(".")
        setattr(reduce(_step, path, spec), leaf, tensor)
    embeddings, projection = spec.decoder.embeddings, spec.decoder.projection
    if config.tied:
        projection.weight = embeddings.weight
    if not config.source_vocab_size:
        spec.encoder.embeddings[0].weight = embeddings.weight
    if absent := list(model.vocabulary.absent):
        projection.bias = projection.bias.copy() if config.output_bias else np.zeros(config.vocab_size, np.float32)
        projection.bias[absent] = -1e4  # no chance at all, and finite in float16
    if config.output_scale != 1:
        spec.decoder.scale_outputs = config.output_scale
    for stack in (spec.encoder, spec.decoder):
        stack.scale_embeddings = config.scale_embeddings
        if config.positions != "relative":  # CTranslate2's own sinusoids have other frequencies and start at position 1
            stack.position_encodings.encodings = position_table(config, model.weights)
        for layer in stack.layer if config.positions == "relative" else ():
            layer.self_attention.relative_attention_bias = stack.layer[0].self_attention.relative_attention_bias
            layer.self_attention.relative_attention_max_distance = np.int32(config.relative_distance)
        for layer in () if config.scale_attention else stack.layer:
            layer.self_attention.queries_scale = getattr(layer, "attention", layer.self_attention).queries_scale = 1.0


def _step(spec: Any, key: str) -> Any:
    return spec[int(key)] if key.isdecimal() else getattr(spec, key)


def _distinct(pieces: list[str], unk: int) -> list[str]:
    """CTranslate2 knows pieces by name. Ids that an imported table skips all read as unknown, so number them."""
    return [f"<unused {n}>" if piece == "<unk>" and n != unk else piece for n, piece in enumerate(pieces)]
