"""The one scoring path, for validation and for `score`: detokenised output against raw references."""

import logging
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric

from nmt.errors import Argument, Message, NmtError
from nmt.scoring import tokenizers
from nmt.scoring.texts import NamedText, check_references, compose_accents, trim_to_same_length
from nmt.system import Progress
from nmt.text.scripts import UNSPACED_LANGUAGES

log = logging.getLogger(__name__)

_MAX_TER_WORDS = 500  # TER's search for moved phrases takes minutes on a line of a few thousand words.
_MIN_LINES_FOR_WARNINGS = 20  # A shorter text is too little to tell how it is written.
_LINES_BETWEEN_CACHE_CLEARS = 1000


def sentence_statistics(
    metric: Metric, system: NamedText, references: Sequence[NamedText], progress: Progress
) -> np.ndarray:
    """The counts that a metric is computed from, `[lines, counts]`.

    They are taken line by line. Given a whole corpus, sacrebleu would hold the n-grams of every reference at once, at
    50 kB a line.
    """
    statistics = array("d" if isinstance(metric, TER) else "f")  # Only TER has fractions: its references' mean length.
    stage = f"{type(metric).__name__} of {system.name}"
    for done, (hypothesis, *reference_lines) in enumerate(zip(system, *references, strict=True)):
        progress(stage, done, len(system))
        statistics.extend(metric._extract_corpus_statistics([hypothesis], [[line] for line in reference_lines])[0])
        if (done + 1) % _LINES_BETWEEN_CACHE_CLEARS == 0:
            tokenizers.clear_caches()
    return np.asarray(statistics).reshape(len(system), -1)


def corpus_score(metric: Metric, statistics: np.ndarray) -> Any:
    """sacrebleu's result for the whole corpus, from the statistics of its sentences."""
    return metric._compute_score_from_stats(statistics.sum(0, dtype=np.float64).tolist())


class Scorer:
    """Systems and references that have been checked against each other, and the metrics to judge them by."""

    def __init__(
        self,
        systems: Sequence[NamedText],
        references: Sequence[NamedText],
        language: str | None = None,
        lowercase: bool = False,
        tokenize: str | None = None,
        ter: bool = False,
    ) -> None:
        texts = trim_to_same_length([*systems, *references])
        self.references = texts[len(systems) :]
        check_references(self.references)
        self.systems = [compose_accents(text, self.references) for text in texts[: len(systems)]]

        self.language = tokenizers.reference_language(references[0], language)
        self.lowercase = lowercase
        self.tokenize = tokenize or tokenizers.default_tokenizer(self.language)
        tokenizers.check_tokenizer(self.tokenize)
        self.metrics: dict[str, Metric] = {"bleu": self._make_bleu(), "chrf": CHRF(lowercase=lowercase)}
        if ter:
            is_unspaced = self.language in UNSPACED_LANGUAGES
            self.metrics["ter"] = TER(normalized=is_unspaced, asian_support=is_unspaced)
            self._check_ter_lengths(self.metrics["ter"])

    def warn_of_other_conventions(self) -> None:
        """Warn of text that is tokenised or in lower case, where the settings do not allow for that."""
        if len(self.references[0]) < _MIN_LINES_FOR_WARNINGS:
            return
        if self.tokenize == "13a":
            for text in (*self.systems, *self.references):
                if tokenizers.looks_tokenized(text):
                    problem = (
                        f"The text in {text.name} looks tokenised, and sacreBLEU is comparable only on detokenised "
                        "text. If the references and the translations are both tokenised, use "
                    )
                    log.warning(Message(problem, Argument("tokenize", "none"), "."))
        if not self.lowercase and _has_capitals(self.references[0]):
            for text in self.systems:
                if not _has_capitals(text) and any(map(str.islower, text)):
                    advice = Message("To ignore case, use ", Argument("lowercase", True), ".")
                    log.warning(Message(f"There is no capital letter in {text.name}. ", advice))

    def preprocess(self, metric_name: str, text: NamedText) -> NamedText:
        """A text as a metric takes it. sacrebleu tokenises for itself, but has no Moses tokeniser."""
        if metric_name != "bleu" or self.tokenize != "moses":
            return text
        if self.lowercase:
            text = NamedText(text.name, map(str.lower, text))  # Multi30k also changes the case before it tokenises.
        return NamedText(text.name, tokenizers.moses_tokenize(text, self.language, normalize=True))

    def sentence_scores(self, metric_name: str, statistics: np.ndarray) -> list[float]:
        """The score of each sentence by one metric. BLEU leaves out the n-grams that are longer than the sentence."""
        metric = self._make_bleu(effective_order=True) if metric_name == "bleu" else self.metrics[metric_name]
        return [round(metric._compute_score_from_stats(row.tolist()).score, 4) for row in statistics]

    def _check_ter_lengths(self, ter: Metric) -> None:
        for text in (*self.systems, *self.references):
            for number, line in enumerate(text, 1):
                if len(line) <= _MAX_TER_WORDS:  # A line cannot have more words than characters.
                    continue
                words = len(ter._preprocess_segment(line).split())
                if words > _MAX_TER_WORDS:
                    raise NmtError(
                        f"Line {number:,} of {text.name} has {words:,} words, and TER takes at most "
                        f"{_MAX_TER_WORDS} a line.",
                        Message("Split the text into sentences, or drop ", Argument("ter", True), "."),
                    )

    def _make_bleu(self, effective_order: bool = False) -> BLEU:
        tokenize = "none" if self.tokenize == "moses" else self.tokenize  # `preprocess` runs Moses.
        bleu = BLEU(lowercase=self.lowercase, tokenize=tokenize, effective_order=effective_order, force=True)
        if self.tokenize == "moses":
            bleu.tokenizer_signature = f"moses-{self.language}"
        return bleu


def _has_capitals(text: NamedText) -> bool:
    return any(line != line.lower() for line in text)
