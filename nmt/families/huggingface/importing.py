"""Read a checkpoint that transformers saved, of any family that has a file here."""

import re
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from nmt.errors import NmtError
from nmt.families import m2m100 as m2m
from nmt.families import marian, t5
from nmt.families import weight_names as layout
from nmt.families.exporting.folder import exported_metadata
from nmt.families.huggingface.files import CARD, CONFIG, open_tensors, read_json
from nmt.store.config import ModelConfig
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.store.positions import position_table
from nmt.store.tensors import Tensors

# By `model_type`. Each has DEFAULTS, FAMILY, `shape`, `vocabulary` and `metadata` to read, and `describe` to write.
FAMILIES = {"marian": marian, "t5": t5, "m2m_100": m2m}
_LICENCE = re.compile(r"\A---\s*\n(?:(?!---).*\n)*?license:\s*(?:- )?['\"]?([\w.+-]{1,64})")


def load(folder: Path) -> TrainedModel:
    family, config = read_config(folder, str(folder))
    tensors = open_tensors(folder)
    try:
        shape = family.shape(config, tensors)
        shape.check()
        weights = layout.joined(_without_copies(tensors, shape), shape)
        vocabulary = family.vocabulary(folder, config, shape, **_special_ids(config, shape))
        if len(vocabulary) != shape.vocab_size:
            raise ValueError(f"its vocabulary has {len(vocabulary):,} pieces and its weights have {shape.vocab_size:,}")
        if (vocabulary.source_size or len(vocabulary)) > (shape.source_vocab_size or shape.vocab_size):
            raise ValueError("its source vocabulary has more pieces than its weights have")
        # The paper's search (§6.1). The longest source is not recorded: this leaves room for a longer translation.
        usual: dict[str, Any] = {"longest_source": shape.max_positions // 2, "beam": 4, "alpha": 0.6}
        usual |= {"source_language": None, "target_language": None} | family.metadata(folder, vocabulary)
    except KeyError as error:
        raise NmtError(f"{folder} lacks {error} in {CONFIG} or its weights. Copy or download it again.") from error
    except (ArithmeticError, AttributeError, IndexError, RuntimeError, TypeError) as error:
        raise NmtError(f"{folder / CONFIG} does not describe the weights. Copy or download the model again.") from error
    except ValueError as error:
        raise NmtError(f"nmt cannot run the model in {folder}: {error}. Use it through transformers.") from error
    metadata = exported_metadata(folder) or ModelMetadata(**usual)
    if (folder / CARD).is_file() and (licence := _LICENCE.match((folder / CARD).read_text("utf-8-sig", "replace"))):
        metadata = replace(metadata, licence=licence[1])
    return TrainedModel(shape, weights, vocabulary, metadata, folder=folder)


def read_config(folder: Path, name: str) -> tuple[ModuleType, dict[str, Any]]:
    config = read_json(folder / CONFIG)
    if not (family := FAMILIES.get(str(kind := config.get("model_type")))):
        found = f"a model of type {kind!r}" if kind else f"not a transformers model ({CONFIG} has no model_type)"
        raise NmtError(
            f"{name} is {found}. Besides its own models, nmt runs OPUS-MT, T5, MADLAD, M2M100 and NLLB: "
            "try google-t5/t5-small."
        )
    return family, family.DEFAULTS | {key: value for key, value in config.items() if value is not None}


def _special_ids(config: dict[str, Any], shape: ModelConfig) -> dict[str, int]:
    pad, bos, eos = config["pad_token_id"], config["decoder_start_token_id"], config["eos_token_id"]
    eos = eos[0] if isinstance(eos, list) and len(eos) == 1 else eos
    if not all(isinstance(number, int) and 0 <= number < shape.vocab_size for number in (pad, bos, eos)):
        raise ValueError(f"its padding, start and end ids ({pad}, {bos}, {eos}) are not all in its vocabulary")
    return {"pad": pad, "bos": bos, "eos": eos}


def _without_copies(tensors: Tensors, shape: ModelConfig) -> Tensors:
    """A checkpoint may store the embeddings under any of their names, and tensors that nothing uses."""
    if shape.encoder_layers + shape.decoder_layers > len(tensors):
        raise ValueError("its configuration has more layers than its weights have")
    prefix = "" if layout.of(shape) == "t5" else "model."
    shared, source, target = (
        f"{prefix}{name}.weight" for name in ("shared", "encoder.embed_tokens", "decoder.embed_tokens")
    )
    names = [target] if shape.source_vocab_size else [shared, source, target]
    copies = [name for name in names if name in tensors]
    if not all(np.array_equal(tensors[name], tensors[copies[0]]) for name in copies[1:]):
        raise ValueError("its encoder's and its decoder's embeddings differ, though its configuration ties them")
    unused = {*copies, shared, layout.UNUSED_BIAS, *([] if shape.output_bias else [layout.OUTPUT_BIAS])}
    unused |= {name for name in tensors if name.endswith(".embed_positions.weights")}  # M2M100 computes them anew
    for name in (name for name in tensors if name.endswith(".embed_positions.weight")):
        if not np.allclose(tensors[name], position_table(shape, {})[:, layout.sines_first(shape.d_model)], atol=0.01):
            raise ValueError("its positional encodings are not Marian's sinusoids")  # even if rounded to 16 bits
        unused.add(name)
    if shape.tied:  # some checkpoints hold a stale output matrix, which transformers used to pass over
        unused.add(layout.OUTPUT)
        copies.append(layout.OUTPUT)
    kept = {name: name for name in tensors if name not in unused}
    if copies and copies[0] in tensors:
        kept[names[0]] = copies[0]
    return Tensors({name: tensors.sizes[kept[name]] for name in kept}, lambda name: tensors[kept[name]], tensors.stamp)
