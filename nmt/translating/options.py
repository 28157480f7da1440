"""The options of a translation. `Options` declares each once, for the Python keywords, their checks and the flags."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Number
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict, get_args

from msgspec import Meta

from nmt.engines.search_config import EXACT, FAST, SearchConfig, default_rule
from nmt.errors import Argument, Message, MessageLike, NmtError
from nmt.system.checks import check, describe

MAX_BEAM = 1000
ON_BY_DEFAULT = ("paragraphs", "protect", "recase", "retry")  # These options are on, unless `bare` turns them all off.
# A glossary or a memory is one or more files of pairs, or the pairs themselves.
PathOrPairs = str | Path | Sequence[str | Path] | Mapping[str, str] | None
_NOT_NEGATIVE = Meta(ge=0)


class Option(NamedTuple):
    """The documentation of an option, and the values that it allows."""

    meaning: str
    group: str | None = "Search"  # The help lists the option under this title. With None, only Python has the option.
    limits: Meta = _NOT_NEGATIVE  # These apply if the option is a number.


class Options(TypedDict, total=False):
    """The keywords of `Translator.translate`. `None` means the default."""

    source: Annotated[str | None, Option("Translate from this language.", "Languages")]
    target: Annotated[
        str | None,
        Option("Translate into this language. With both, and no run that fits, Firefox's models do.", "Languages"),
    ]

    beam: Annotated[
        int | None,
        Option("Keep this many hypotheses; 1 is greedy. The model sets the default.", limits=Meta(ge=1, le=MAX_BEAM)),
    ]
    alpha: Annotated[
        float | None,
        Option("Use this exponent in the length penalty. The model sets the default.", limits=Meta(ge=0, le=10)),
    ]
    n_best: Annotated[
        int | None, Option("Give this many translations of each line, with scores.", limits=Meta(ge=1, le=MAX_BEAM))
    ]
    exact: Annotated[bool | None, Option("Give up no hypothesis that could still win. This seldom changes a line.")]
    fast: Annotated[bool | None, Option("Give up hypotheses much sooner. This changes about a third of the lines.")]
    no_repeat_ngram: Annotated[int | None, Option("Never repeat a sequence of this many pieces.")]
    min_length: Annotated[int | None, Option("Write at least this many pieces before ending a sentence.", None)]
    max_length: Annotated[
        int | None,
        Option(
            "Write at most this many pieces. The default is the input's length, or twice that if pretrained, plus 50.",
            limits=Meta(ge=1),
        ),
    ]

    glossary: Annotated[PathOrPairs, Option("Make the translation use the terms in this file.", "Real text")]
    memory: Annotated[
        PathOrPairs,
        Option(
            "Take exact matches from this translation memory, and follow its similar sentences. Repeat it for more.",
            "Real text",
        ),
    ]
    align: Annotated[bool | None, Option("Add word alignments to the `jsonl` output.", "Real text")]
    paragraphs: Annotated[
        bool | None, Option("Translate a line sentence by sentence. This is on by default.", "Real text")
    ]
    protect: Annotated[
        bool | None, Option("Copy through what the model cannot read. This is on by default.", "Real text")
    ]
    recase: Annotated[
        bool | None, Option("Read sentences in capitals as ordinary text. This is on by default.", "Real text")
    ]
    retry: Annotated[bool | None, Option("Try again when a check finds a problem. This is on by default.", "Real text")]
    bare: Annotated[
        bool | None,
        Option(
            "Turn off those four, which leaves the paper's search. A glossary or a memory still applies.", "Real text"
        ),
    ]

    sample: Annotated[bool | None, Option("Sample translations instead of searching for the best.", "Sampling")]
    temperature: Annotated[
        float | None, Option("Divide the logits by this number. The default is 1.", "Sampling", limits=Meta(gt=0))
    ]
    top_k: Annotated[
        int | None, Option("Sample only from this many of the likeliest pieces.", "Sampling", limits=Meta(ge=1))
    ]
    seed: Annotated[int | None, Option("The same seed gives the same samples. The default is 0.", "Sampling")]

    quiet: Annotated[bool | None, Option("Log nothing about single lines or their problems.", None)]


# This maps the name of each option to its type and its `Option`.
OPTIONS = {name: (hint.__origin__, hint.__metadata__[0]) for name, hint in Options.__annotations__.items()}
_NUMERIC_TYPES = {
    name: Annotated[get_args(value_type)[0], option.limits]
    for name, (value_type, option) in OPTIONS.items()
    if value_type in (int | None, float | None)
}
_SEARCH_OPTIONS = {field.name for field in fields(SearchConfig)}


@dataclass(frozen=True)
class TranslationConfig:
    """The options of one call, checked and with their defaults filled in."""

    search: SearchConfig
    source: str | None = None
    target: str | None = None
    glossary: PathOrPairs = None
    memory: PathOrPairs = None
    align: bool = False
    paragraphs: bool = True
    protect: bool = True
    recase: bool = True
    retry: bool = True
    bare: bool = False
    quiet: bool = False

    @classmethod
    def from_options(cls, options: Options, beam: int, alpha: float) -> "TranslationConfig":
        """Check `options`, and fill in the defaults. `beam` and `alpha` are the model's defaults for those two."""
        if unknown := options.keys() - OPTIONS.keys():
            raise TypeError(f"Got an unexpected keyword argument {min(unknown)!r}.")
        values: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        _check_sampling(values)
        values = {"beam": 1 if values.get("sample") else beam, "alpha": alpha} | values
        _check_numbers(values)
        if values.get("bare"):
            values = dict.fromkeys(ON_BY_DEFAULT, False) | values

        exact, fast = values.pop("exact", False), values.pop("fast", False)
        if exact and fast:
            raise NmtError(
                Message(Argument("exact", True), " does not go with ", Argument("fast", True), "."), "Drop one."
            )
        if exact or fast:
            values["stopping"] = EXACT if exact else FAST
        else:
            values["stopping"] = default_rule(values["alpha"], alpha, values.get("min_length", 0))

        search = SearchConfig(**{name: values.pop(name) for name in _SEARCH_OPTIONS & values.keys()})
        if search.n_best > search.beam and not search.sample:
            raise NmtError(
                Message(Argument("n_best", search.n_best), f" is more than the beam of {search.beam}."),
                Message("Add ", Argument("beam", search.n_best), "."),
            )
        return cls(search, **values)


def _check_sampling(values: dict[str, Any]) -> None:
    """Refuse options of the beam search when sampling, and options of sampling when searching."""
    sampling = Argument("sample", True)
    if values.get("sample"):
        for name, allowed in {"beam": 1, "exact": False, "fast": False}.items():
            if values.get(name, allowed) != allowed:
                raise NmtError(Message(Argument(name), " does not go with ", sampling, "."), "Drop one.")
    else:
        for name in ("temperature", "top_k", "seed"):
            if name in values:
                raise NmtError(Message(Argument(name), " needs ", sampling, "."), "Add it.")


def _check_numbers(values: dict[str, Any]) -> None:
    """Refuse a numeric option that has the wrong type, lies outside its limits or is not finite."""
    for name in values.keys() & _NUMERIC_TYPES.keys():
        value = values[name]
        is_numpy_scalar = isinstance(value, Number) and hasattr(value, "item")
        try:
            check(value.item() if is_numpy_scalar else value, _NUMERIC_TYPES[name])
            if not math.isfinite(value):
                raise ValueError(value)
        except (ValueError, OverflowError):
            advice: MessageLike = f"Give {describe(_NUMERIC_TYPES[name])}."
            if name == "temperature":
                advice = Message(advice, " For the likeliest piece alone, give ", Argument("beam", 1), ".")
            raise NmtError(Message(Argument(name), f" is {value!r}."), advice) from None
