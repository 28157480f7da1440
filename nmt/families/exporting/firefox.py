"""Writing a model as Firefox's engine reads it: Marian's binary format in int8, with a fixed scale for each input."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmt.errors import NmtError
from nmt.families.exporting.firefox_vocabulary import Renumbered, renumber
from nmt.families.exporting.folder import write_export_record
from nmt.families.firefox import vocabulary as vocabulary_files
from nmt.families.firefox.binary import INPUT_SCALE_SUFFIX, write_binary
from nmt.families.firefox.names import marian_names, to_marian_layout
from nmt.families.firefox.options import MarianOptions
from nmt.families.firefox.vocabulary import FirefoxVocabulary
from nmt.store.models import TrainedModel
from nmt.vocabulary import Vocabulary, learned

# This finds the largest absolute input of each of a model's matrices, by the name of its module.
MeasureInputs = Callable[[TrainedModel], Mapping[str, float]]

_WIDTH_MULTIPLE = 64  # The engine multiplies this many inputs at a time.
_MAX_NORM_EPSILON = 1e-4  # The engine's is 1e-6. Up to here, the difference is far below the rounding to int8.
_UNWRITABLE = -100.0  # The engine has no bans but of `<unk>`, so a banned piece gets this bias.
_REQUIRED = {
    "norm": "post",
    "norm_kind": "layer",
    "gated": False,
    "scale_attention": True,
    "scale_embeddings": True,
    "tied": True,
}


def export(model: TrainedModel, folder: Path, measure_inputs: MeasureInputs) -> None:
    """Write the weights and the vocabularies under Mozilla's names. The engine needs no shortlist."""
    if obstacles := _obstacles(model):
        advice = "Train it again without those settings, or translate with nmt itself."
        if model.config.decoder != "ssru":
            advice = "Train or distil a student with model.decoder=ssru, which gives it Marian's positions and start."
        raise NmtError(f"Firefox's format cannot express this model: {'; '.join(obstacles)}.", advice)
    source, target = _renumber_vocabularies(model.vocabulary)
    options = MarianOptions.from_config(model.config, (len(source.old_ids), len(target.old_ids)))
    tensors = to_marian_layout(_renumbered_weights(model, source, target), options)
    matrices = {name: tensor for name, tensor in tensors.items() if len(tensor) > 1}
    vectors = {name: tensor for name, tensor in tensors.items() if name not in matrices}

    folder.mkdir(parents=True, exist_ok=True)
    pair = _pair_in_names(model)
    scales = _input_scales(measure_inputs(model), options)
    write_binary(folder / f"model{pair}.intgemm.alphas.bin", options.to_yaml(), matrices, vectors | scales)
    sides = {"vocab": target} if options.shares_embeddings else {"srcvocab": source, "trgvocab": target}
    for name, side in sides.items():
        (folder / f"{name}{pair}.spm").write_bytes(side.model)
    write_export_record(folder, model)


def _obstacles(model: TrainedModel) -> list[str]:
    """The reasons why the engine cannot run this model, each as a clause."""
    config, vocabulary, obstacles = model.config, model.vocabulary, []
    if config.positions != "marian":
        obstacles.append(f"its positions are {config.positions} (model.positions), and not Marian's sinusoids")
    if not config.zero_start:
        obstacles.append("its decoder starts from a piece, and not from zeros")
    for key, required in _REQUIRED.items():
        if getattr(config, key) != required:
            obstacles.append(f"model.{key} is {getattr(config, key)}, and must be {required}".lower())
    if config.activation not in ("relu", "swish"):
        obstacles.append(f"model.activation is {config.activation}, and must be relu or swish")
    if config.norm_epsilon > _MAX_NORM_EPSILON:
        obstacles.append(f"model.norm_epsilon is {config.norm_epsilon:g}, and must be at most {_MAX_NORM_EPSILON:g}")
    for key in ("d_model", "d_ff"):
        if getattr(config, key) % _WIDTH_MULTIPLE:
            obstacles.append(f"model.{key} is {getattr(config, key)}, and must be a multiple of {_WIDTH_MULTIPLE}")
    if not config.heads * config.d_k == config.heads * config.d_v == config.d_model:
        obstacles.append(f"d_k is {config.d_k} and d_v is {config.d_v}, and both must be d_model / heads")
    if vocabulary.lowercase:
        obstacles.append("it reads lowercased text, and the engine keeps case")
    if not isinstance(vocabulary, learned.LearnedVocabulary | FirefoxVocabulary):
        obstacles.append(f"it has the vocabulary of {vocabulary.family}, which the engine cannot read")
    elif vocabulary.targets:
        obstacles.append("it has to be told its target language, which the engine cannot do")
    return obstacles


def _renumber_vocabularies(vocabulary: Vocabulary) -> tuple[Renumbered, Renumbered]:
    """The source's and the target's, which are the same in most models."""
    files = vocabulary.files
    if isinstance(vocabulary, learned.LearnedVocabulary):
        shared = renumber(files[learned.MODEL], is_bpe=True)
        return shared, shared
    target = files[vocabulary_files.MODEL]
    return renumber(files.get(vocabulary_files.SOURCE_MODEL, target), is_bpe=False), renumber(target, is_bpe=False)


def _renumbered_weights(model: TrainedModel, source: Renumbered, target: Renumbered) -> dict[str, np.ndarray]:
    """The weights with their rows in the new order, and with zeros for any bias that the model lacks."""
    shapes = replace(model.config, biases=True, output_bias=True).weight_shapes
    weights = {
        name: model.weights[name] if name in model.weights else np.zeros(shape, np.float32)
        for name, shape in shapes.items()
    }
    if not all(np.isfinite(weight).all() for weight in weights.values()):
        raise NmtError(f"{model.folder} has weights that are not finite.", "Export an earlier checkpoint.")
    weights["embeddings.weight"] = weights["embeddings.weight"][target.old_ids]
    if model.config.source_vocab_size:
        weights["embeddings.source_weight"] = weights["embeddings.source_weight"][source.old_ids]
    is_banned = np.isin(target.old_ids, model.vocabulary.banned)
    weights["output.bias"] = np.where(is_banned, np.float32(_UNWRITABLE), weights["output.bias"][target.old_ids])
    return weights


def _input_scales(largest_inputs: Mapping[str, float], options: MarianOptions) -> dict[str, np.ndarray]:
    """For each matrix, the factor that takes its largest input to 127."""
    scales = {}
    for module, largest in largest_inputs.items():
        if module == "output":  # The engine looks for the embeddings' name, or for none if it has transposed them.
            names = [*marian_names("embeddings.weight", options), "none"]
        else:
            names = marian_names(f"{module}.weight", options)
        for name in names:
            scales[name + INPUT_SCALE_SUFFIX] = np.full((1, 1), 127 / (largest or 1), np.float32)
    return scales


def _pair_in_names(model: TrainedModel) -> str:
    """As in `.ende`, or nothing for a model that does not know its languages."""
    source, target = model.metadata.languages
    if not source or not target:
        return ""
    return "." + re.sub(r"[^a-z0-9]", "_", f"{source}{target}".lower())[:40]
