"""NLLB-200 (NLLB Team 2022): M2M100's network, with tags such as `deu_Latn` and no table of ids."""

from pathlib import Path

from sentencepiece import SentencePieceProcessor

from nmt.families.base import Json
from nmt.families.huggingface.files import TOKENIZER
from nmt.families.m2m100 import M2M100, MODEL, TABLE, M2M100Vocabulary, read_tags
from nmt.store.models import TrainedModel
from nmt.vocabulary.imported import pieces_of

_SPECIAL_PIECES = ["<s>", "<pad>", "</s>", "<unk>"]


class NllbVocabulary(M2M100Vocabulary):
    family = "nllb"
    FILES = (MODEL,)
    has_fast_tokenizer = True
    keeps_space_before_added = True

    def _pieces_by_id(self, model: SentencePieceProcessor) -> list[str]:
        """The order is SentencePiece's, with fairseq's four special pieces in place of its three."""
        return [*_SPECIAL_PIECES, *pieces_of(model)[3:]]


class Nllb(M2M100):
    title = "NLLB"
    vocabulary_class = NllbVocabulary
    extra_files = (TOKENIZER,)
    licence = "cc-by-nc-4.0"

    def recognizes(self, folder: Path, hf_config: Json) -> bool:
        """M2M100 has tags such as `__de__`. If it has lost its table, NLLB's order of the pieces would be wrong."""
        if (folder / TABLE).exists():
            return False
        return not any(tag.startswith("__") for tag in read_tags(folder)[:1])

    def hf_tokenizer_config(self, model: TrainedModel) -> Json:
        return super().hf_tokenizer_config(model) | {"tokenizer_class": "NllbTokenizer"}
