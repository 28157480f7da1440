"""Writing a model in its family's layout, which transformers loads with no code of ours."""

from pathlib import Path

from nmt.errors import Argument, Message, NmtError
from nmt.families import get_family
from nmt.families.base import Json, TransformersFamily
from nmt.families.exporting.folder import write_export_record
from nmt.families.exporting.model_card import model_card
from nmt.families.huggingface.files import CARD, CONFIG, TOKENIZER_CONFIG, write_json
from nmt.families.weight_names import to_their_layout
from nmt.store.models import TrainedModel
from nmt.store.tensors import write_tensors


def export(model: TrainedModel, folder: Path) -> None:
    """Write the weights, the tokenizer's files and a model card."""
    config, vocabulary, family = model.config, model.vocabulary, get_family(model.config.family)
    if not isinstance(family, TransformersFamily):
        decoder = "an SSRU decoder" if config.decoder == "ssru" else "Marian's own frequencies in its sinusoids"
        advice = Message("Try ", Argument("to", "firefox" if config.decoder == "ssru" else "ctranslate2"), ".")
        raise NmtError(f"No layout of Hugging Face can express this model, which has {decoder}.", advice)
    if obstacles := family.export_obstacles(model):
        other_format = Argument("to", "firefox" if config.decoder == "ssru" else "ctranslate2")
        raise NmtError(
            f"Hugging Face's {family.model_type.title()} layout cannot express this model: {'; '.join(obstacles)}.",
            Message("Train with the paper's values, such as model.norm=post, or try ", other_format, "."),
        )
    folder.mkdir(parents=True, exist_ok=True)
    family.write_vocabulary(vocabulary, folder)
    weights = to_their_layout(model.weights, family.weight_names(config), family.feature_order(config))
    write_tensors(folder / "model.safetensors", {**family.extra_tensors(config), **weights}, {"format": "pt"})

    ids = {"pad_token_id": vocabulary.pad, "decoder_start_token_id": vocabulary.bos, "eos_token_id": vocabulary.eos}
    architecture = {"model_type": family.model_type, "is_encoder_decoder": True}
    write_json(folder / CONFIG, architecture | ids | family.hf_config(model))
    write_json(folder / "generation_config.json", ids | _generation_config(model))
    write_json(folder / TOKENIZER_CONFIG, family.hf_tokenizer_config(model) | _tokenizer_config(model))
    (folder / CARD).write_bytes(model_card(model, family.model_type).encode(errors="backslashreplace"))
    write_export_record(folder, model)


def _tokenizer_config(model: TrainedModel) -> Json:
    """The keys that are the same in every family."""
    pad, eos = model.vocabulary.target_pieces([model.vocabulary.pad, model.vocabulary.eos])
    return {
        "pad_token": pad,
        "eos_token": eos,
        "model_max_length": model.config.max_positions,
        "clean_up_tokenization_spaces": False,
    }


def _generation_config(model: TrainedModel) -> Json:
    """Our bans and our beam. The length penalty stays transformers' own, since it does not have the paper's form."""
    vocabulary = model.vocabulary
    target_tags = set()
    if vocabulary.tags_target:  # The caller forces one of these, so they must not be suppressed.
        target_tags = {vocabulary.language_tokens(code, code).decoder_prompt[-1] for code in vocabulary.targets}
    settings: Json = {
        "num_beams": model.metadata.beam,
        "max_length": model.config.max_positions,
        "forced_eos_token_id": vocabulary.eos,
        "suppress_tokens": [piece for piece in vocabulary.banned if piece not in target_tags],
        "begin_suppress_tokens": [vocabulary.eos],
    }
    if vocabulary.absent:
        settings["renormalize_logits"] = True
    return settings
