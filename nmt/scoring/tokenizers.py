"""How BLEU splits a sentence into words. Nothing here downloads anything."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import regex
from sacrebleu.metrics import BLEU
from sacrebleu.tokenizers.tokenizer_base import BaseTokenizer

from nmt.errors import Argument, Message, NmtError, import_extra
from nmt.text.languages import base_language, known_language
from nmt.text.scripts import HAN, HANGUL, KANA

log = logging.getLogger(__name__)

TOKENIZERS = ("13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "moses", "none")
_NOT_13A = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
_NOT_13A |= dict.fromkeys(["th", "lo", "bo", "dz", "my", "km"], "char")  # no spaces between words
_SCRIPTS = {  # language: (letters, the share of a text that gives it away). Japanese is mostly Chinese characters.
    "ja": (KANA, 0.1),
    "ko": (HANGUL, 0.3),
    "zh": (HAN, 0.3),
    "th": (r"\p{Thai}", 0.3),
    "lo": (r"\p{Lao}", 0.3),
    "bo": (r"\p{Tibetan}", 0.3),
    "my": (r"\p{Myanmar}", 0.3),
    "km": (r"\p{Khmer}", 0.3),
}


def default_tokenizer(language: str | None) -> str:
    """The usual tokeniser for a language, or `char` with a warning if that one is not installed."""
    name = _NOT_13A.get(base_language(language), "13a") if language else "13a"
    try:
        check_tokenizer(name)
    except NmtError:
        log.warning("BLEU counts characters. For the usual %s words, run `%s`.", name, _installation(name))
        return "char"
    return name


def check_tokenizer(name: str) -> None:
    if name not in TOKENIZERS:
        raise NmtError(f"There is no tokeniser '{name}'.", f"Choose from {', '.join(TOKENIZERS)}.")
    if name.endswith("-mecab"):
        try:
            BLEU(tokenize=name)
        except RuntimeError as error:
            way_out = Message(f"Run `{_installation(name)}`, or use ", Argument("tokenize", "char"))
            raise NmtError(f"{name} is not installed.", Message(way_out, ".")) from error


def language_of(references: Iterable[str], *claims: str | None) -> str | None:
    """The first claim that names one known language, which a model's `mul` or `ROMANCE` does not.

    Failing that, the script tells the languages that need a tokeniser of their own.
    """
    languages = [base_language(claim) for claim in claims if claim]
    if known := next(filter(known_language, languages), None):
        return known
    sample = "".join("".join(islice(references, 1000)).split())
    for language, (letters, share) in _SCRIPTS.items():
        if len(regex.findall(f"[{letters}]", sample)) > share * len(sample):
            return language
    return next((language for language in languages if language != "mul"), None)


def forget_lines() -> None:
    """Each of sacrebleu's tokenisers keeps its last 65,536 lines, however long they are."""
    for tokenizer in BaseTokenizer.__subclasses__():
        if forget := getattr(tokenizer.__call__, "cache_clear", None):
            forget()


def looks_tokenized(lines: Iterable[str]) -> bool:
    """Whether most of the final full stops stand apart from their word."""
    apart = Counter(line.endswith(" .") for line in map(str.rstrip, lines) if line.endswith("."))
    return apart[True] > 0.8 * apart.total()


def moses(lines: Iterable[str], language: str | None, *, normalize: bool = False, ascii: bool = False) -> Iterator[str]:
    """Moses' tokenizer.perl, after normalize-punctuation.perl or, for `ascii`, replace-unicode-punctuation.perl.

    Text that is tokenised already is left alone, since a second pass would split its `&quot;` and `l'`. To tell,
    `lines` is read twice.
    """
    if language is None:
        raise NmtError(
            "The Moses tokeniser needs the references' language.",
            Message("Give it, as in ", Argument("target", "de"), "."),
        )
    if looks_tokenized(lines):
        return iter(lines)
    sacremoses = import_extra("sacremoses", "moses", "The Moses tokeniser")
    punctuation, tokenizer = sacremoses.MosesPunctNormalizer(language), sacremoses.MosesTokenizer(language)
    if ascii:
        lines = map(punctuation.replace_unicode_punct, lines)
    if normalize:
        lines = (punctuation.normalize(line + "\n") for line in lines)  # a rule for quotes needs the line end
    return (tokenizer.tokenize(line, return_str=True) for line in lines)


def _installation(name: str) -> str:
    return f'pip install "sacrebleu[{name.removesuffix("-mecab")}]"'
