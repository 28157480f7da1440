"""What a caller may ask of a translator. `Options` declares it, for the keywords, the checks and the flags alike."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Number
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict, get_args

from msgspec import Meta

from nmt.engines.settings import SearchConfig
from nmt.errors import Argument, Message, MessageLike, NmtError
from nmt.system.checks import check, describe

WIDEST_BEAM = 1000
REMEDIES = ("paragraphs", "protect", "recase", "retry")  # These are on, unless `bare` turns them all off.
Table = str | Path | Mapping[str, str] | None  # A table is a file of pairs, or the pairs themselves.
_NOT_NEGATIVE = Meta(ge=0)


class Option(NamedTuple):
    meaning: str
    group: str | None = "Search"  # `--help` lists the option under this title. With None, only Python has it.
    limits: Meta = _NOT_NEGATIVE  # This holds for a number.


class Options(TypedDict, total=False):
    """The keywords of `Translator.translate`. `None` means the default."""

    source: Annotated[str | None, Option("The text's language, for a model that has several.", "Languages")]
    target: Annotated[str | None, Option("The language to write, for a model that has several.", "Languages")]
    beam: Annotated[
        int | None, Option("Hypotheses kept; 1 is greedy. Default: the model's.", limits=Meta(ge=1, le=WIDEST_BEAM))
    ]
    alpha: Annotated[
        float | None, Option("The length penalty's exponent. Default: the model's.", limits=Meta(ge=0, le=10))
    ]
    n_best: Annotated[
        int | None, Option("Give this many translations a line, with scores.", limits=Meta(ge=1, le=WIDEST_BEAM))
    ]
    fast: Annotated[bool | None, Option("Drop the beams that fall well behind.")]
    no_repeat_ngram: Annotated[int | None, Option("Never repeat a run of this many pieces.")]
    min_length: Annotated[int | None, Option("Pieces before the end of the sentence may come.", None)]
    max_length: Annotated[int | None, Option("Most pieces in an output. Default: the input's + 50.", limits=Meta(ge=1))]
    glossary: Annotated[Table, Option("A file of terms that the translation must use.", "Real text")]
    memory: Annotated[Table, Option("A translation memory, which answers exact matches.", "Real text")]
    align: Annotated[bool | None, Option("Add the links between words to `jsonl`.", "Real text")]
    paragraphs: Annotated[bool | None, Option("Translate a line sentence by sentence. Default: on.", "Real text")]
    protect: Annotated[bool | None, Option("Carry over what the model cannot read. Default: on.", "Real text")]
    recase: Annotated[bool | None, Option("Read sentences in capitals as ordinary text. Default: on.", "Real text")]
    retry: Annotated[bool | None, Option("Try again where a check finds a problem. Default: on.", "Real text")]
    bare: Annotated[bool | None, Option("Turn those four off, which leaves the paper's search alone.", "Real text")]
    sample: Annotated[bool | None, Option("Sample translations in place of searching.", "Sampling")]
    temperature: Annotated[float | None, Option("Divides the logits. Default: 1.", "Sampling", Meta(gt=0))]
    top_k: Annotated[int | None, Option("Draw only among this many likeliest pieces.", "Sampling", limits=Meta(ge=1))]
    seed: Annotated[int | None, Option("The same seed gives the same draws. Default: 0.", "Sampling")]
    quiet: Annotated[bool | None, Option("Log nothing about single lines or their problems.", None)]


OPTIONS = {name: (hint.__origin__, hint.__metadata__[0]) for name, hint in Options.__annotations__.items()}
_NUMERIC_TYPES = {
    name: Annotated[get_args(kind)[0], option.limits]
    for name, (kind, option) in OPTIONS.items()
    if kind in (int | None, float | None)
}
_OF_THE_SEARCH = {field.name for field in fields(SearchConfig)}


@dataclass(frozen=True)
class TranslationConfig:
    """The options of one call, checked and with their defaults filled in."""

    search: SearchConfig
    source: str | None = None
    target: str | None = None
    glossary: Table = None
    memory: Table = None
    align: bool = False
    paragraphs: bool = True
    protect: bool = True
    recase: bool = True
    retry: bool = True
    bare: bool = False
    quiet: bool = False

    @classmethod
    def of(cls, options: Options, beam: int, alpha: float) -> "TranslationConfig":
        """Check `options`, and complete them with the model's `beam` and `alpha`."""
        if unknown := options.keys() - OPTIONS.keys():
            raise TypeError(f"Got an unexpected keyword argument {min(unknown)!r}.")
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        _check_sampling(given)
        given = {"beam": 1 if given.get("sample") else beam, "alpha": alpha} | given
        _check_numbers(given)
        if given.get("bare"):
            given = dict.fromkeys(REMEDIES, False) | given
        search = SearchConfig(**{name: given.pop(name) for name in _OF_THE_SEARCH & given.keys()})
        if search.n_best > search.beam and not search.sample:
            way_out = Message("Add ", Argument("beam", search.n_best))
            raise NmtError(
                Message(Argument("n_best", search.n_best), f" is more than the beam of {search.beam}."),
                Message(way_out, "."),
            )
        return cls(search, **given)


def _check_sampling(given: dict[str, Any]) -> None:
    if given.get("sample"):
        for name, harmless in ("beam", 1), ("fast", False):
            if given.get(name, harmless) != harmless:
                raise NmtError(
                    Message(Argument(name), " does not go with ", Argument("sample", True), "."), "Drop one."
                )
    elif unused := [name for name in ("temperature", "top_k", "seed") if name in given]:
        raise NmtError(Message(Argument(unused[0]), " needs ", Argument("sample", True), "."), "Add it.")


def _check_numbers(given: dict[str, Any]) -> None:
    for name in given.keys() & _NUMERIC_TYPES.keys():
        value = given[name]
        try:
            check(value.item() if isinstance(value, Number) and hasattr(value, "item") else value, _NUMERIC_TYPES[name])
            if not math.isfinite(value):
                raise ValueError(value)
        except ValueError:
            advice: MessageLike = f"Give {describe(_NUMERIC_TYPES[name])}."
            if name == "temperature":
                advice = Message(advice, " For the likeliest piece alone, give ", Argument("beam", 1), ".")
            raise NmtError(Message(Argument(name), f" is {value!r}."), advice) from None
