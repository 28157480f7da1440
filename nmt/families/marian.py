"""Models in transformers' Marian layout. `opus_mt.py` adds the habits of OPUS-MT, and `paper.py` exports in it.

Marian's positional encodings are the paper's, but with all the sines first and the cosines after them. No layer cares
about the order of the d_model features, so reordering that axis in every tensor turns one model into the other.
"""

import json
import re
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from nmt.families.base import Json, TransformersFamily
from nmt.families.huggingface import bart
from nmt.families.huggingface.added_tokens import added_tokens_config, with_added_tokens
from nmt.families.huggingface.files import TOKENIZER_CONFIG, read_json
from nmt.families.weight_names import WeightNames
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.positions import position_table
from nmt.store.tensors import Tensors
from nmt.text.languages import split_language_tag
from nmt.vocabulary import LanguageTokens, Vocabulary, load_sentencepiece
from nmt.vocabulary.imported import ImportedVocabulary, PieceIds, SideTokenizer, append_characters

SOURCE_MODEL = "source.spm"
TARGET_MODEL = "target.spm"
TABLE = "vocab.json"
TARGET_TABLE = "target_vocab.json"  # It exists only where the target has a table of its own.

# The converter may write its folder's name in place of a language, as in `opus-mt-en` or `out/opus-mt-tc-big-en`.
_LANGUAGE = re.compile(r"(?:.*/)?(?:.*opus-mt-(?:tc-\w+-)?)?([A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,4})*)")


class MarianVocabulary(ImportedVocabulary):
    """A SentencePiece model for each side, a table of ids in JSON, and tags such as `>>deu<<` for the target."""

    family = "marian"
    kind = "marian"
    FILES = (SOURCE_MODEL, TARGET_MODEL, TABLE)
    OPTIONAL_FILES = (TARGET_TABLE,)

    def __init__(self, files: dict[str, bytes], lowercase: bool = False, spare: int = 0, **settings: Any) -> None:
        """Only a vocabulary with added tokens has `spare` rows after those of its table."""
        super().__init__(files, lowercase, **settings)
        if self.added and TARGET_TABLE in files:
            raise ValueError("it has added tokens, whose ids cannot fit both its source's table and its target's")
        self._spare = spare
        source_ids = self._number_rows(_parse_table(files[TABLE]), spare)
        target_ids = _parse_table(files[TARGET_TABLE]) if TARGET_TABLE in files else source_ids
        self._source = SideTokenizer(load_sentencepiece(files[SOURCE_MODEL]), source_ids)
        self._target = SideTokenizer(load_sentencepiece(files[TARGET_MODEL]), target_ids)
        self.unk = self._target.unk
        if TARGET_TABLE in files:
            self.source_size = self._source.size
        tags = [piece for piece in source_ids if piece.startswith(">>") and split_language_tag(piece) == (piece, "")]
        self.targets = sorted(self.languages_of(tag)[1] for tag in tags if self._names_a_language(tag))

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"spare": self._spare} if self._spare else {})

    def split_tag(self, line: str) -> tuple[str, str]:
        return split_language_tag(line) if self.targets else ("", line)

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        return None, tag.removeprefix(">>").removesuffix("<<")

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        prefix = (self._source.ids[f">>{target}<<"],) if target else ()
        return LanguageTokens(prefix, decoder_prompt=(self.bos,))

    def encode_line(self, line: str, *, target: bool) -> list[int]:
        tag, text = self.split_tag(line)
        ids = super().encode_line(self._as_in_training(text, target), target=target)
        if not tag:
            return ids
        side = self._side(target)
        return [side.ids.get(tag, side.unk), *ids]

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> Vocabulary:
        for_source, for_target = characters
        files = {
            SOURCE_MODEL: append_characters(self.files[SOURCE_MODEL], for_source),
            TARGET_MODEL: append_characters(self.files[TARGET_MODEL], for_target),
        }
        if self.source_size:
            additions = [(TABLE, self._source, for_source), (TARGET_TABLE, self._target, for_target)]
        else:
            additions = [(TABLE, self._source, for_source | for_target)]
        for name, side, pieces in additions:
            if added := sorted(pieces - side.ids.keys()):
                table = _parse_table(self.files[name])
                new_ids = {piece: number for number, piece in enumerate(added, max(table.values()) + 1)}
                files[name] = json.dumps(table | new_ids).encode()
        return self._copy_with(files)

    def _names_a_language(self, tag: str) -> bool:
        """Whether a piece of the form `>>…<<` is a tag. A learned vocabulary may have such a piece made of signs."""
        return tag[2].isalpha()

    def _as_in_training(self, text: str, target: bool) -> str:
        """The text with the replacements that the training text had before SentencePiece saw it."""
        return text


class Marian(TransformersFamily):
    title = "Marian"
    model_type = "marian"
    length_factor = 1  # This is the layout of our own exports, which translate as the run did.
    vocabulary_class: ClassVar[type[Vocabulary]] = MarianVocabulary
    config_defaults: ClassVar[Json] = {
        "activation_function": "gelu",
        "decoder_start_token_id": 58100,
        "dropout": 0.1,
        "eos_token_id": 0,
        "max_position_embeddings": 1024,
        "pad_token_id": 58100,
        "scale_embedding": False,
        "share_encoder_decoder_embeddings": True,
    }

    def read_config(self, hf_config: Json, tensors: Tensors) -> Json:
        values = bart.read_config(hf_config, tensors) | {"norm": "post", "positions": "sinusoidal"}
        if not hf_config["share_encoder_decoder_embeddings"]:
            values["source_vocab_size"] = hf_config["vocab_size"]
            values["vocab_size"] = hf_config.get("decoder_vocab_size") or hf_config["vocab_size"]
        values["output_bias"] = bart.OUTPUT_BIAS in tensors and bool(tensors[bart.OUTPUT_BIAS].any())
        return values

    def read_vocabulary(self, folder: Path, hf_config: Json, config: ModelConfig, **special_ids: int) -> Vocabulary:
        return with_added_tokens(self.vocabulary_class.read(folder, **special_ids), folder, config.vocab_size)

    def read_languages(self, folder: Path) -> tuple[str | None, str | None]:
        tokenizer_config = read_json(folder / TOKENIZER_CONFIG)

        def language(key: str) -> str | None:
            match = _LANGUAGE.fullmatch(str(tokenizer_config.get(key) or ""))
            return match[1] if match else None

        return language("source_lang"), language("target_lang")

    def embedding_names(self, config: ModelConfig) -> list[str]:
        return bart.embedding_names(config)

    def unused_tensors(self, tensors: Tensors, config: ModelConfig) -> set[str]:
        """Stored positional encodings are not needed, but they have to be the ones that nmt computes."""
        stored_positions = {name for name in tensors if name.endswith(".embed_positions.weight")}
        for name in stored_positions:
            expected = position_table(config, {})[:, self.feature_order(config)]
            if not np.allclose(tensors[name], expected, atol=0.01):  # They may have been rounded to 16 bits.
                raise ValueError("its positional encodings are not Marian's sinusoids")
        unused = stored_positions | {bart.SHARED_EMBEDDINGS}
        if not config.output_bias:
            unused.add(bart.OUTPUT_BIAS)
        return unused

    def weight_names(self, config: ModelConfig) -> WeightNames:
        return bart.weight_names(config)

    def feature_order(self, config: ModelConfig) -> np.ndarray:
        return np.concatenate([np.arange(0, config.d_model, 2), np.arange(1, config.d_model, 2)])

    def extra_tensors(self, config: ModelConfig) -> Mapping[str, np.ndarray]:
        return {bart.OUTPUT_BIAS: np.zeros((1, config.vocab_size), np.float32)}

    def hf_config(self, model: TrainedModel) -> Json:
        config = model.config
        return bart.hf_config(config) | {
            "architectures": ["MarianMTModel"],
            "vocab_size": config.source_vocab_size or config.vocab_size,
            "decoder_vocab_size": config.vocab_size,
            "share_encoder_decoder_embeddings": not config.source_vocab_size,
        }

    def hf_tokenizer_config(self, model: TrainedModel) -> Json:
        vocabulary = model.vocabulary
        settings = {
            "tokenizer_class": "MarianTokenizer",
            "source_lang": model.metadata.source_language,
            "target_lang": model.metadata.target_language,
            "separate_vocabs": vocabulary.source_size is not None,
            # The start piece is never added to a text. It is named so that decoding skips it.
            "bos_token": vocabulary.target_pieces([vocabulary.bos])[0],
            "split_special_tokens": True,  # A "</s>" in the text stays text.
        }
        if isinstance(vocabulary, MarianVocabulary) and vocabulary.added:
            # With `split_special_tokens`, this tokenizer would look for no added token at all.
            settings |= added_tokens_config(vocabulary) | {"split_special_tokens": False}
        return settings


def _parse_table(content: bytes) -> PieceIds:
    ids = json.loads(content)
    if not all(type(number) is int and number >= 0 for number in ids.values()):
        raise ValueError("its table has an id that is not a whole number")
    return ids
