"""BLEU, chrF, TER and comparisons of systems, on sacrebleu."""

from nmt.scoring.report import Score, score
from nmt.scoring.tokenizers import default_tokenizer

__all__ = ["Score", "default_tokenizer", "score"]
