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
from nmt.scoring.texts import Text, aligned, check_references, composed
from nmt.system import Progress
from nmt.text.scripts import UNSPACED_LANGUAGES

log = logging.getLogger(__name__)

MOST_WORDS_FOR_TER = 500  # in a line; its search for moved phrases takes minutes on a few thousand


def count(metric: Metric, system: Text, references: Sequence[Text], progress: Progress) -> np.ndarray:
    """The counts that a metric is computed from, `[lines, counts]`.

    Given a whole corpus, sacrebleu would hold the n-grams of every reference at once, at 50 kB a line.
    """
    counts = array("d" if isinstance(metric, TER) else "f")  # only TER has fractions: its references' mean length
    stage = f"{type(metric).__name__} of {system.name}"
    for done, (line, *wanted) in enumerate(zip(system, *references, strict=True)):
        progress(stage, done, len(system))
        counts.extend(metric._extract_corpus_statistics([line], [[one] for one in wanted])[0])
        if done % 1000 == 999:
            tokenizers.forget_lines()
    return np.asarray(counts).reshape(len(system), -1)


def total(metric: Metric, counts: np.ndarray) -> Any:
    """sacrebleu's result for the whole corpus."""
    return metric._compute_score_from_stats(counts.sum(0, dtype=np.float64).tolist())


class Scorer:
    """Checked systems and references, and the metrics to judge them by."""

    def __init__(
        self,
        systems: Sequence[Text],
        references: Sequence[Text],
        language: str | None = None,
        lowercase: bool = False,
        tokenize: str | None = None,
        ter: bool = False,
    ) -> None:
        texts = aligned([*systems, *references])
        self.references = texts[len(systems) :]
        check_references(self.references)
        self.systems = [composed(text, self.references) for text in texts[: len(systems)]]
        self.language = tokenizers.language_of(references[0], language)
        self.lowercase = lowercase
        self.tokenize = tokenize or tokenizers.default_tokenizer(self.language)
        tokenizers.check_tokenizer(self.tokenize)
        self.metrics: dict[str, Metric] = {"bleu": self._bleu(), "chrf": CHRF(lowercase=lowercase)}
        if ter:
            unspaced = self.language in UNSPACED_LANGUAGES
            self.metrics["ter"] = TER(normalized=unspaced, asian_support=unspaced)
            self._check_lengths(self.metrics["ter"])

    def warn_of_other_conventions(self) -> None:
        if len(self.references[0]) < 20:
            return  # too little to tell
        for text in (*self.systems, *self.references):
            if self.tokenize == "13a" and tokenizers.looks_tokenized(text):
                log.warning(
                    Message(
                        f"The text in {text.name} looks tokenised, and sacreBLEU is comparable only on detokenised "
                        "text. If the references and the translations are both tokenised, use ",
                        Argument("tokenize", "none"),
                        ".",
                    )
                )
        for text in self.systems if _has_capitals(self.references[0]) and not self.lowercase else ():
            if not _has_capitals(text) and any(map(str.islower, text)):
                way_out = Message("To ignore case, use ", Argument("lowercase", True))
                log.warning(Message(f"There is no capital letter in {text.name}. ", way_out, "."))

    def prepared(self, metric: str, text: Text) -> Text:
        """A text as a metric takes it. sacrebleu tokenises for itself, but has no Moses tokeniser."""
        if metric != "bleu" or self.tokenize != "moses":
            return text
        lines = Text(text.name, map(str.lower, text)) if self.lowercase else text  # first, as Multi30k does
        return Text(text.name, tokenizers.moses(lines, self.language, normalize=True))

    def sentence_scores(self, metric: str, counts: np.ndarray) -> list[float]:
        """BLEU leaves out the n-grams that are longer than the sentence."""
        judge = self._bleu(effective_order=True) if metric == "bleu" else self.metrics[metric]
        return [round(judge._compute_score_from_stats(row.tolist()).score, 4) for row in counts]

    def _check_lengths(self, ter: Metric) -> None:
        for text in (*self.systems, *self.references):
            for number, line in enumerate(text, 1):
                words = len(ter._preprocess_segment(line).split()) if len(line) > MOST_WORDS_FOR_TER else 0
                if words > MOST_WORDS_FOR_TER:
                    raise NmtError(
                        f"Line {number:,} of {text.name} has {words:,} words, and TER takes at most "
                        f"{MOST_WORDS_FOR_TER} a line.",
                        Message("Split the text into sentences, or drop ", Argument("ter", True), "."),
                    )

    def _bleu(self, effective_order: bool = False) -> BLEU:
        tokenize = "none" if self.tokenize == "moses" else self.tokenize
        bleu = BLEU(lowercase=self.lowercase, tokenize=tokenize, effective_order=effective_order, force=True)
        if self.tokenize == "moses":
            bleu.tokenizer_signature = f"moses-{self.language}"
        return bleu


def _has_capitals(text: Text) -> bool:
    return any(line != line.lower() for line in text)
