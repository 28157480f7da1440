"""Reading a checkpoint that transformers saved. Whatever differs between families comes from their modules."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmt.errors import NmtError
from nmt.families import FAMILIES, families_of_type, get_family
from nmt.families.base import Json, TransformersFamily
from nmt.families.exporting.folder import exported_metadata
from nmt.families.huggingface.files import CARD, CONFIG, OUTPUT_MATRIX, open_tensors, read_json
from nmt.families.weight_names import from_their_layout
from nmt.store.config import PAPER, ModelConfig
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.store.tensors import Tensors
from nmt.vocabulary import Vocabulary

_LICENCE_IN_CARD = re.compile(r"\A---\s*\n(?:(?!---).*\n)*?license:\s*(?:- )?['\"]?([\w.+-]{1,64})")
_FETCH_AGAIN = "Copy or download the model again."


def import_model(folder: Path) -> TrainedModel:
    family, hf_config = _recognize(folder)
    tensors = open_tensors(folder)
    try:
        config = ModelConfig.from_dict(family.read_config(hf_config, tensors) | {"family": family.name})
        if config.encoder_layers + config.decoder_layers > len(tensors):
            raise ValueError("its configuration has more layers than its weights have")
        needed = _needed_tensors(tensors, config, family)
        weights = from_their_layout(needed, config, family.weight_names(config), family.feature_order(config))
        vocabulary = family.read_vocabulary(folder, hf_config, config, **_special_ids(hf_config, config))
        _check_vocabulary_size(vocabulary, config)
    except KeyError as error:
        raise NmtError(f"{folder} lacks {error} in {CONFIG} or its weights.", _FETCH_AGAIN) from error
    except (ArithmeticError, AttributeError, IndexError, RuntimeError, TypeError) as error:
        raise NmtError(f"{folder / CONFIG} does not describe the weights.", _FETCH_AGAIN) from error
    except ValueError as error:
        raise NmtError(f"nmt cannot run the model in {folder}: {error}.", "Use it through transformers.") from error
    return TrainedModel(config, weights, vocabulary, _read_metadata(folder, config, family), folder)


def possible_families(folder: Path, name: str) -> list[TransformersFamily]:
    """The families that have the `model_type` of the checkpoint in `folder`, which errors call `name`."""
    model_type = read_json(folder / CONFIG).get("model_type")
    if families := families_of_type(model_type):
        return families
    if model_type:
        problem = f"{name} is a model of type {model_type!r}."
    else:
        problem = f"{name} is not a transformers model ({CONFIG} has no model_type)."
    *others, last = (get_family(family).title for family in FAMILIES if family != PAPER)
    raise NmtError(problem, f"Besides its own models, nmt runs {', '.join(others)} and {last}: try google-t5/t5-small.")


def _recognize(folder: Path) -> tuple[TransformersFamily, Json]:
    """The checkpoint's family, and its configuration with that family's defaults filled in."""
    given = {key: value for key, value in read_json(folder / CONFIG).items() if value is not None}
    candidates = ((family, family.config_defaults | given) for family in possible_families(folder, str(folder)))
    return next((family, hf_config) for family, hf_config in candidates if family.recognizes(folder, hf_config))


def _needed_tensors(tensors: Tensors, config: ModelConfig, family: TransformersFamily) -> Tensors:
    """The tensors without those that nothing uses, and with one copy of the embeddings under its first name."""
    embedding_names = family.embedding_names(config)
    copies = [name for name in embedding_names if name in tensors]
    if not all(np.array_equal(tensors[name], tensors[copies[0]]) for name in copies[1:]):
        raise ValueError("its encoder's and its decoder's embeddings differ, though its configuration ties them")
    if config.tied and OUTPUT_MATRIX in tensors:
        # It serves only if there is no other copy. Some checkpoints hold a stale one, which transformers passes over.
        copies.append(OUTPUT_MATRIX)

    unused = {*copies, *family.unused_tensors(tensors, config)}
    stored_as = {name: name for name in tensors if name not in unused}
    if copies:
        stored_as[embedding_names[0]] = copies[0]
    shapes = {name: tensors.shapes[stored] for name, stored in stored_as.items()}
    return Tensors(shapes, lambda name: tensors[stored_as[name]], tensors.file_signature)


def _special_ids(hf_config: Json, config: ModelConfig) -> dict[str, int]:
    pad, bos, eos = hf_config["pad_token_id"], hf_config["decoder_start_token_id"], hf_config["eos_token_id"]
    if isinstance(eos, list) and len(eos) == 1:
        [eos] = eos
    if not all(isinstance(number, int) and 0 <= number < config.vocab_size for number in (pad, bos, eos)):
        raise ValueError(f"its padding, start and end ids ({pad}, {bos}, {eos}) are not all in its vocabulary")
    return {"pad": pad, "bos": bos, "eos": eos}


def _check_vocabulary_size(vocabulary: Vocabulary, config: ModelConfig) -> None:
    if len(vocabulary) != config.vocab_size:
        raise ValueError(f"its vocabulary has {len(vocabulary):,} pieces and its weights have {config.vocab_size:,}")
    if (vocabulary.source_size or len(vocabulary)) > (config.source_vocab_size or config.vocab_size):
        raise ValueError("its source vocabulary has more pieces than its weights have")


def _read_metadata(folder: Path, config: ModelConfig, family: TransformersFamily) -> ModelMetadata:
    """What an export of ours noted, or else the paper's search (§6.1). The licence is the model card's."""
    metadata = exported_metadata(folder)
    if metadata is None:
        source, target = family.read_languages(folder)
        # No checkpoint says how long its sources were. Half the positions leave room for a longer translation.
        longest = config.max_positions // 2
        metadata = ModelMetadata(
            source_language=source, target_language=target, longest_source=longest, beam=4, alpha=0.6
        )
    card = (folder / CARD).read_text("utf-8-sig", "replace") if (folder / CARD).is_file() else ""
    licence = _LICENCE_IN_CARD.match(card)
    return replace(metadata, licence=licence[1] if licence else metadata.licence or family.licence)
