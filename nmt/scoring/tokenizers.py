"""How BLEU splits a sentence into words. Nothing here downloads anything."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice

import regex
from sacrebleu.metrics import BLEU
from sacrebleu.tokenizers.tokenizer_base import BaseTokenizer

from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import base_language, known_language
from nmt.text.scripts import HAN, HANGUL, KANA

log = logging.getLogger(__name__)

TOKENIZERS = ("13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "moses", "none")
_STANDARD_TOKENIZER = "13a"
_TOKENIZER_BY_LANGUAGE = {
    "zh": "zh",
    "yue": "zh",
    "ja": "ja-mecab",
    "ko": "ko-mecab",
    **dict.fromkeys(["th", "lo", "bo", "dz", "my", "km"], "char"),  # These put no spaces between words.
}
# Each language has its letters, and the share of a text that gives it away. Japanese comes first, and needs only a
# small share, since it is mostly Chinese characters.
_SCRIPTS = {
    "ja": (KANA, 0.1),
    "ko": (HANGUL, 0.3),
    "zh": (HAN, 0.3),
    "th": (r"\p{Thai}", 0.3),
    "lo": (r"\p{Lao}", 0.3),
    "bo": (r"\p{Tibetan}", 0.3),
    "my": (r"\p{Myanmar}", 0.3),
    "km": (r"\p{Khmer}", 0.3),
}
_SCRIPT_SAMPLE_LINES = 1000
_DETACHED_FULL_STOP_SHARE = 0.8


def default_tokenizer(language: str | None) -> str:
    """The usual tokeniser for a language, or `char` with a warning if that one is not installed."""
    name = _STANDARD_TOKENIZER
    if language:
        name = _TOKENIZER_BY_LANGUAGE.get(base_language(language), _STANDARD_TOKENIZER)
    try:
        check_tokenizer(name)
    except NmtError:
        log.warning("BLEU counts characters. For the usual %s words, run `%s`.", name, _install_command(name))
        return "char"
    return name


def check_tokenizer(name: str) -> None:
    """Refuse a tokeniser that does not exist or is not installed."""
    if name not in TOKENIZERS:
        raise NmtError(f"There is no tokeniser '{name}'.", f"Choose from {', '.join(TOKENIZERS)}.")
    if name.endswith("-mecab"):
        try:
            BLEU(tokenize=name)
        except RuntimeError as error:
            advice = Message(f"Run `{_install_command(name)}`, or use ", Argument("tokenize", "char"), ".")
            raise NmtError(f"{name} is not installed.", advice) from error


def reference_language(references: Iterable[str], *candidates: str | None) -> str | None:
    """The language of the references, for choosing a tokeniser.

    It is the first candidate that names one known language, which a model's `mul` or `ROMANCE` does not. Failing that,
    the script tells the languages that need a tokeniser of their own.
    """
    languages = [base_language(candidate) for candidate in candidates if candidate]
    for language in languages:
        if known_language(language):
            return language
    sample = "".join("".join(islice(references, _SCRIPT_SAMPLE_LINES)).split())
    for language, (letters, min_share) in _SCRIPTS.items():
        if len(regex.findall(f"[{letters}]", sample)) > min_share * len(sample):
            return language
    return next((language for language in languages if language != "mul"), None)


def clear_caches() -> None:
    """Empty the caches of sacrebleu's tokenisers, each of which keeps its last 65,536 lines, however long they are."""
    for tokenizer in BaseTokenizer.__subclasses__():
        if cache_clear := getattr(tokenizer.__call__, "cache_clear", None):
            cache_clear()


def looks_tokenized(lines: Iterable[str]) -> bool:
    """Whether most of the final full stops stand apart from their word."""
    full_stops = detached = 0
    for line in map(str.rstrip, lines):
        if line.endswith("."):
            full_stops += 1
            if line.endswith(" ."):
                detached += 1
    return detached > _DETACHED_FULL_STOP_SHARE * full_stops


def moses_tokenize(
    lines: Iterable[str], language: str | None, *, normalize: bool = False, ascii_punctuation: bool = False
) -> Iterator[str]:
    """Tokenise as Moses' tokenizer.perl does.

    `ascii_punctuation` runs replace-unicode-punctuation.perl first, and `normalize` runs normalize-punctuation.perl.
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
    import sacremoses  # This takes long to load.

    normalizer = sacremoses.MosesPunctNormalizer(language)
    tokenizer = sacremoses.MosesTokenizer(language)
    if ascii_punctuation:
        lines = map(normalizer.replace_unicode_punct, lines)
    if normalize:
        lines = (normalizer.normalize(line + "\n") for line in lines)  # A rule for quotes needs the line end.
    return (tokenizer.tokenize(line, return_str=True) for line in lines)


def _install_command(name: str) -> str:
    return f'pip install "sacrebleu[{name.removesuffix("-mecab")}]"'
