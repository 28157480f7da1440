"""T5 (Raffel et al. 2020), which is asked for a translation by a prompt such as "translate English to German:"."""

import re
from collections.abc import Set
from pathlib import Path
from typing import Any, ClassVar

from nmt.families.base import Json, TransformersFamily, scaled_learning_rate
from nmt.families.huggingface.added_tokens import added_tokens_config, with_added_tokens
from nmt.families.huggingface.files import OUTPUT_MATRIX, TOKENIZER, activation_from_hf, activation_to_hf
from nmt.families.weight_names import NameTable, WeightNames
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.tensors import Tensors
from nmt.text.languages import language_with_script
from nmt.vocabulary import LanguageTokens, Vocabulary, load_sentencepiece
from nmt.vocabulary.imported import ImportedVocabulary, SideTokenizer, append_characters, number_pieces, pieces_of

MODEL = "spiece.model"

# The fields of a `ModelConfig`, and the keys of `config.json` that say the same.
_CONFIG_KEYS = {
    "vocab_size": "vocab_size",
    "d_model": "d_model",
    "d_ff": "d_ff",
    "d_k": "d_kv",
    "d_v": "d_kv",
    "encoder_layers": "num_layers",
    "decoder_layers": "num_decoder_layers",
    "heads": "num_heads",
    "dropout": "dropout_rate",
    "max_positions": "n_positions",
    "norm_epsilon": "layer_norm_epsilon",
    "relative_buckets": "relative_attention_num_buckets",
    "relative_distance": "relative_attention_max_distance",
}
_OUTSIDE_LAYERS: NameTable = {
    "embeddings.weight": "shared.weight",
    "output.weight": OUTPUT_MATRIX,
    "encoder_norm": "encoder.final_layer_norm",
    "decoder_norm": "decoder.final_layer_norm",
    "encoder_relative": "encoder.block.0.layer.0.SelfAttention.relative_attention_bias",
    "decoder_relative": "decoder.block.0.layer.0.SelfAttention.relative_attention_bias",
}
_ATTENTION: NameTable = {
    "self_attention.project": ["0.SelfAttention.q", "0.SelfAttention.k", "0.SelfAttention.v"],
    "self_attention.output": "0.SelfAttention.o",
    "self_residual.norm": "0.layer_norm",
    "source_attention.query": "1.EncDecAttention.q",
    "source_attention.key_value": ["1.EncDecAttention.k", "1.EncDecAttention.v"],
    "source_attention.output": "1.EncDecAttention.o",
    "source_residual.norm": "1.layer_norm",
}
_TRANSLATION_TASK = re.compile(r"translation_(\w+?)_to_(\w+)")


class T5Vocabulary(ImportedVocabulary):
    """One SentencePiece model for both sides, and a prompt before the source that names the languages."""

    family = "t5"
    kind = "t5"
    FILES = (MODEL,)
    has_fast_tokenizer = True

    def __init__(
        self, files: dict[str, bytes], *, prompts: list[list[str]], spare: int = 0, rows: int = 0, **settings: Any
    ) -> None:
        """Each of the `prompts` is a source, a target, and the words that ask for that pair.

        The embedding matrix has rows beyond the pieces. Give their number as `spare`, or that of all its `rows`.
        """
        super().__init__(files, **settings)
        model = load_sentencepiece(files[MODEL])
        self.prompts = prompts
        self._pieces = pieces_of(model)
        self._spare = max(spare, rows - len(self._pieces))
        self._source = self._target = SideTokenizer(model, self._number_rows(number_pieces(self._pieces), self._spare))
        self.unk = self._target.unk
        self._set_languages()

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"spare": self._spare, "prompts": self.prompts}

    def split_tag(self, line: str) -> tuple[str, str]:
        for _, _, words in self.prompts:
            if line.startswith(words):
                return words, line.removeprefix(words)
        return "", line

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        return {words: (source, target) for source, target, words in self.prompts}[tag]

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        prompt = self._prompt(source, target) if target else ""
        return LanguageTokens(tuple(self.encode_line(prompt, target=False)), decoder_prompt=(self.bos,))

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> Vocabulary:
        """T5 learns a pair that it lacks under a new prompt."""
        source, target = language_with_script(source), language_with_script(target)
        prompts = list(self.prompts)
        if self.pairs and (source, target) not in self.pairs:
            prompts.append([source, target, f"translate {source} to {target}:"])
        model = append_characters(self.files[MODEL], characters[0] | characters[1])
        return self._copy_with({MODEL: model}, prompts=prompts)

    def _set_languages(self) -> None:
        self.pairs = [(source, target) for source, target, _ in self.prompts]
        self.sources = sorted({source for source, _ in self.pairs})
        self.targets = sorted({target for _, target in self.pairs})
        self.prompted = bool(self.prompts)

    def _prompt(self, source: str | None, target: str) -> str:
        return {(prompt[0], prompt[1]): prompt[2] for prompt in self.prompts}[source or "", target]


class T5(TransformersFamily):
    title = "T5"
    model_type = "t5"
    overflows_float16 = True  # In flan-t5-small, a feed-forward network gives over 80,000 on ordinary sentences.
    vocabulary_class: ClassVar[type[Vocabulary]] = T5Vocabulary
    extra_files: ClassVar[tuple[str, ...]] = (TOKENIZER,)
    config_defaults: ClassVar[Json] = {
        "decoder_start_token_id": 0,
        "dropout_rate": 0.1,
        "eos_token_id": 1,
        "feed_forward_proj": "relu",
        "layer_norm_epsilon": 1e-6,
        "n_positions": 512,
        "pad_token_id": 0,
        "relative_attention_max_distance": 128,
        "relative_attention_num_buckets": 32,
    }

    def read_config(self, hf_config: Json, tensors: Tensors) -> Json:
        """The first T5 ties its output matrix, and scales what goes into it. Later ones do neither."""
        hf_config = {"num_decoder_layers": hf_config["num_layers"]} | hf_config
        is_scaled = bool(hf_config.get("scale_decoder_outputs", hf_config.get("tie_word_embeddings", True)))
        feed_forward = hf_config["feed_forward_proj"]
        activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
        return {ours: hf_config[theirs] for ours, theirs in _CONFIG_KEYS.items()} | {
            "norm": "pre",
            "norm_kind": "rms",
            "positions": "relative",
            "biases": False,
            "scale_embeddings": False,
            "scale_attention": False,
            "activation": activation_from_hf(activation),
            "gated": feed_forward.startswith("gated-"),
            "tied": is_scaled or OUTPUT_MATRIX not in tensors,
            "output_scale": hf_config["d_model"] ** -0.5 if is_scaled else 1.0,
        }

    def read_vocabulary(self, folder: Path, hf_config: Json, config: ModelConfig, **special_ids: int) -> Vocabulary:
        prompts = []
        for name, task in hf_config.get("task_specific_params", {}).items():
            if languages := _TRANSLATION_TASK.fullmatch(name):
                prompts.append([*languages.groups(), task["prefix"].strip()])
        vocabulary = self.vocabulary_class.read(folder, rows=config.vocab_size, prompts=prompts, **special_ids)
        return with_added_tokens(vocabulary, folder, config.vocab_size)

    def embedding_names(self, config: ModelConfig) -> list[str]:
        return ["shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"]

    def unused_tensors(self, tensors: Tensors, config: ModelConfig) -> set[str]:
        return {"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"}  # The first files have it.

    def weight_names(self, config: ModelConfig) -> WeightNames:
        def layer(feed_forward: int) -> NameTable:
            """The names in a layer whose feed-forward network is the sub-layer of this number."""
            dense = f"{feed_forward}.DenseReluDense"
            return {
                **_ATTENTION,
                "feed_forward.expand": [f"{dense}.wi_0", f"{dense}.wi_1"] if config.gated else f"{dense}.wi",
                "feed_forward.contract": f"{dense}.wo",
                "feed_forward_residual.norm": f"{feed_forward}.layer_norm",
            }

        return WeightNames(_OUTSIDE_LAYERS, "{stack}.block.{layer}.layer", layer(1), layer(2))

    def hf_config(self, model: TrainedModel) -> Json:
        config, vocabulary = model.config, model.vocabulary
        assert isinstance(vocabulary, T5Vocabulary)
        feed_forward = activation_to_hf(config.activation)
        if config.gated:
            feed_forward = "gated-gelu" if config.activation == "gelu_tanh" else f"gated-{feed_forward}"
        tasks = {
            f"translation_{source}_to_{target}": {"prefix": f"{words} "} for source, target, words in vocabulary.prompts
        }
        return {theirs: getattr(config, ours) for ours, theirs in _CONFIG_KEYS.items()} | {
            "architectures": ["T5ForConditionalGeneration"],
            "feed_forward_proj": feed_forward,
            "tie_word_embeddings": config.output_scale != 1,
            "task_specific_params": tasks,
        }

    def hf_tokenizer_config(self, model: TrainedModel) -> Json:
        assert isinstance(model.vocabulary, T5Vocabulary)
        return {"tokenizer_class": "T5Tokenizer", "extra_ids": 0} | added_tokens_config(model.vocabulary)

    def fine_tuning_settings(self, config: ModelConfig) -> Json:
        """Most of T5's weights are large, so its steps can be too. It was trained without label smoothing."""
        return {
            "learning_rate": scaled_learning_rate(0.0005, config, d_model=512),
            "label_smoothing": 0.0,
            "batching": "random",
            "batch_tokens": 512,
        }
