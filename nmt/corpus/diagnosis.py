"""The wording of warnings about faults in the data, and the faults of a given set, which is never cleaned."""

from collections.abc import Callable, Iterator, Sequence

from nmt.corpus.chunks import SentencePair
from nmt.corpus.hashing import hash_words
from nmt.corpus.misalignment import Misalignment
from nmt.corpus.noise.repairs import fix_encoding, is_garbled, is_tokenized
from nmt.corpus.noise.swaps import SideOdds
from nmt.errors import Argument, Message, MessageLike, NmtError
from nmt.text.normalizing import normalize

MAX_EXAMPLES = 2
_MAX_EXAMPLE_CHARACTERS = 70
_MIN_FAULTY_PAIRS = 3


def format_examples(pairs: Sequence[SentencePair]) -> str:
    """The first few pairs as indented lines, for the end of a warning."""
    return "".join(
        f"\n  line {pair.line:,}: {_shorten(pair.source)} ⇒ {_shorten(pair.target)}" for pair in pairs[:MAX_EXAMPLES]
    )


def misalignment_warning(name: str, misalignment: Misalignment, *, was_dropped: bool) -> str:
    """Describe a misaligned stretch of the file called `name`."""
    shift = misalignment.shift
    if shift is None:
        symptom = "the two sides no longer agree"
    else:
        distance = "1 line" if abs(shift) == 1 else f"{abs(shift)} lines"
        position = "below" if shift > 0 else "above"
        symptom = f"each translation seems to stand {distance} {position} its source"
    extent = f"to about line {misalignment.last_line:,}" if misalignment.last_line else "on"
    outcome = " Those pairs were dropped." if was_dropped else ""
    return (
        f"{name}: the sides slip out of alignment near line {misalignment.first_line:,}. From there {extent}, "
        f"{symptom}.{outcome} Look for a missing or extra line, and prepare the data again."
    )


def swap_warnings(name: str, pairs: Sequence[SentencePair], side_odds: SideOdds) -> Iterator[MessageLike]:
    """Refuse a given set that runs against the training data, and yield a warning if only some of its pairs do."""
    sources = hash_words([normalize(pair.source) for pair in pairs])
    targets = hash_words([normalize(pair.target) for pair in pairs])
    is_swapped = side_odds.are_clearly_swapped(sources, targets)
    swapped = [pair for pair, pair_is_swapped in zip(pairs, is_swapped, strict=True) if pair_is_swapped]
    if _are_many(swapped, pairs, min_share=0.6):
        languages = Message(Argument("source"), " and ", Argument("target"))
        raise NmtError(
            f"{name}: the sides are swapped.",
            Message("Exchange the files' names or the columns, or correct ", languages, ".", format_examples(swapped)),
        )
    if _are_many(swapped, pairs, min_share=0.02):
        yield (
            f"{name}: about {len(swapped) / len(pairs):.0%} of the pairs seem to have their sides swapped. "
            f"Turn them round.{format_examples(swapped)}"
        )


def text_warnings(name: str, pairs: Sequence[SentencePair]) -> Iterator[MessageLike]:
    """Yield warnings about a given set whose text is untranslated, tokenised or garbled."""
    identical = [pair for pair in pairs if pair.source == pair.target and any(map(str.isalpha, pair.source))]
    if _are_many(identical, pairs, min_share=0.05):
        yield (
            f"{name}: about {len(identical) / len(pairs):.0%} of the pairs have identical sides. "
            f"Remove them if they are untranslated.{format_examples(identical)}"
        )
    tokenized = _pairs_with(is_tokenized, pairs)
    if _are_many(tokenized, pairs, min_share=0.3):
        yield (
            f"{name} seems to be tokenised already, so its BLEU would not compare with others'. "
            f"Give the raw text.{format_examples(tokenized)}"
        )
    garbled = _pairs_with(lambda line: is_garbled(line) or fix_encoding(line) != line, pairs)
    if _are_many(garbled, pairs, min_share=0.05):
        yield Message(
            f"{name}: about {len(garbled) / len(pairs):.0%} of the pairs have garbled characters, as from "
            "reading text in the wrong encoding. Check ",
            Argument("encoding"),
            f", or export the file again.{format_examples(garbled)}",
        )


def _are_many(suspects: Sequence[SentencePair], pairs: Sequence[SentencePair], *, min_share: float) -> bool:
    return len(suspects) >= max(_MIN_FAULTY_PAIRS, min_share * len(pairs))


def _pairs_with(has_fault: Callable[[str], bool], pairs: Sequence[SentencePair]) -> list[SentencePair]:
    return [pair for pair in pairs if has_fault(pair.source) or has_fault(pair.target)]


def _shorten(line: str) -> str:
    if len(line) <= _MAX_EXAMPLE_CHARACTERS:
        return line
    return line[: _MAX_EXAMPLE_CHARACTERS - 1] + "…"
