"""The paper's model, as nmt trains it from random weights. Transformers can hold it in the Marian layout."""

from pathlib import Path

from nmt.families import marian
from nmt.families.base import Json
from nmt.families.huggingface.files import write_json
from nmt.recipe.settings import ModelSettings
from nmt.store.models import TrainedModel
from nmt.vocabulary import Vocabulary, learned

_FIXED_IN_THE_LAYOUT = ("gated", "norm_kind", "norm_epsilon", "biases", "scale_attention", "tied")


class Paper(marian.Marian):
    title = "the paper's model"
    vocabulary_class = learned.LearnedVocabulary

    def recognizes(self, folder: Path, hf_config: Json) -> bool:
        """Once it is exported, the model has Marian's files, and is read back as one of that family."""
        return False

    def export_obstacles(self, model: TrainedModel) -> list[str]:
        config, obstacles = model.config, []
        if config.decoder == "ssru":
            obstacles.append("its decoder is an SSRU (model.decoder), and the layout's has self-attention")
        elif config.zero_start:
            obstacles.append("its decoder starts from zeros, and the layout's starts from a piece")
        if config.norm == "pre":
            obstacles.append("it is pre-norm (model.norm), and the layout is post-norm")
        if config.positions != "sinusoidal":
            obstacles.append(f"its positions are {config.positions} (model.positions), and the layout's are sinusoids")
        for key in _FIXED_IN_THE_LAYOUT:
            value, fixed = getattr(config, key), getattr(ModelSettings(), key)
            if value != fixed:
                obstacles.append(f"model.{key} is {value}, and the layout has only {fixed}".lower())
        if not config.heads * config.d_k == config.heads * config.d_v == config.d_model:
            obstacles.append(f"d_k is {config.d_k} and d_v is {config.d_v}, and both must be d_model / heads")
        if model.vocabulary.lowercase:
            obstacles.append("it reads lowercased text, and the layout's tokenizer keeps case")
        if not isinstance(model.vocabulary, learned.LearnedVocabulary | marian.MarianVocabulary):
            obstacles.append(f"it has the vocabulary of {model.vocabulary.family}, which the layout cannot read")
        return obstacles

    def write_vocabulary(self, vocabulary: Vocabulary, folder: Path) -> None:
        """The layout wants a SentencePiece model for each side, and takes the ids from a table."""
        if isinstance(vocabulary, marian.MarianVocabulary):  # The data was prepared with such a model's vocabulary.
            vocabulary.write_files(folder)
            return
        for name in (marian.SOURCE_MODEL, marian.TARGET_MODEL):
            (folder / name).write_bytes(vocabulary.files[learned.MODEL])
        pieces = vocabulary.target_pieces(range(len(vocabulary)))
        write_json(folder / marian.TABLE, {piece: number for number, piece in enumerate(pieces)})
