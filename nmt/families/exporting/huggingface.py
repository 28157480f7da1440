"""Write a model in the layout of its family in transformers, which loads it with no code of ours."""

from pathlib import Path
from typing import Any

import numpy as np

from nmt.errors import NmtError, named
from nmt.families import weight_names as layout
from nmt.families.exporting.folder import export_folder
from nmt.families.exporting.model_card import model_card
from nmt.families.huggingface.files import CARD, CONFIG, TOKENIZER_CONFIG, write_json
from nmt.families.huggingface.importing import FAMILIES
from nmt.store.models import TrainedModel
from nmt.store.tensors import write_tensors


def export(model: TrainedModel, out: Path) -> None:
    """Write the weights, the tokenizer's files and a model card."""
    shape, vocabulary, kind = model.config, model.vocabulary, layout.of(model.config)
    if kind == "marian" and (reasons := _obstacles(model)):
        raise NmtError(
            f"Hugging Face's Marian layout cannot express this model: {'; '.join(reasons)}. "
            f"Train with the paper's values, such as model.norm=post, or try {named('to', 'ctranslate2')}."
        )
    ids = {"pad_token_id": vocabulary.pad, "decoder_start_token_id": vocabulary.bos, "eos_token_id": vocabulary.eos}
    pad, eos = vocabulary.target_pieces([vocabulary.pad, vocabulary.eos])
    with export_folder(out, model) as folder:
        tensors = {layout.OUTPUT_BIAS: np.zeros((1, shape.vocab_size), np.float32)} if kind == "marian" else {}
        write_tensors(
            folder / "model.safetensors", tensors | layout.split(model.weights, shape, kind), {"format": "pt"}
        )
        config, tokenizer = FAMILIES[kind].describe(model, folder)
        write_json(folder / CONFIG, {"model_type": kind, "is_encoder_decoder": True} | ids | config)
        write_json(folder / "generation_config.json", ids | _search(model))
        tokenizer |= {"pad_token": pad, "eos_token": eos, "model_max_length": shape.max_positions}
        write_json(folder / TOKENIZER_CONFIG, tokenizer | {"clean_up_tokenization_spaces": False})
        (folder / CARD).write_bytes(model_card(model).encode(errors="backslashreplace"))


def _obstacles(model: TrainedModel) -> list[str]:
    shape = model.config
    found = {
        "it is pre-norm (model.norm), and the layout is post-norm": shape.norm == "pre",
        "its positions are learned (model.positions), and the layout's are sinusoids": shape.positions == "learned",
        f"d_k is {shape.d_k} and d_v is {shape.d_v}, and both must be d_model / heads": not (
            shape.heads * shape.d_k == shape.heads * shape.d_v == shape.d_model
        ),
        "it reads lowercased text, and the layout's tokenizer keeps case": model.vocabulary.lowercase,
    }
    return [reason for reason, applies in found.items() if applies]


def _search(model: TrainedModel) -> dict[str, Any]:
    """Our bans and beam. The length penalty stays transformers' own, since it has not the paper's form."""
    vocabulary = model.vocabulary
    forced = vocabulary.targets if vocabulary.tags_target else ()
    tags = {vocabulary.language_tokens(language, language).decoder_prompt[-1] for language in forced}
    return {
        "num_beams": model.metadata.beam,
        "max_length": model.config.max_positions,
        "forced_eos_token_id": vocabulary.eos,
        "suppress_tokens": [piece for piece in vocabulary.banned if piece not in tags],  # the caller forces a tag
        "begin_suppress_tokens": [vocabulary.eos],
    } | ({"renormalize_logits": True} if vocabulary.absent else {})
