"""What a caller may ask of a search. `Options` declares it, for the keywords, the checks and the flags alike."""

import math
from collections.abc import Mapping
from dataclasses import field, make_dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict

from nmt.errors import NmtError, named

WIDEST_BEAM = 1000
Table = str | Path | Mapping[str, str] | None  # a file of pairs, or the pairs


class Option(NamedTuple):
    meaning: str
    default: Any = None
    least: float = 0
    most: float = math.inf
    group: str | None = "Search"  # where `--help` lists it; with None, only Python has it


class Options(TypedDict, total=False):
    """The keywords of `Translator.translate`. `None` means the default."""

    source: Annotated[str | None, Option("The text's language, for a model that has several.", group="Languages")]
    target: Annotated[str | None, Option("The language to write, for a model that has several.", group="Languages")]
    beam: Annotated[int | None, Option("Hypotheses kept; 1 is greedy. Default: the model's.", None, 1, WIDEST_BEAM)]
    alpha: Annotated[float | None, Option("The length penalty's exponent. Default: the model's.", most=10)]
    n_best: Annotated[int | None, Option("Give this many translations of each line, with scores.", 1, 1, WIDEST_BEAM)]
    fast: Annotated[bool | None, Option("Drop the beams that fall well behind.", False)]
    no_repeat_ngram: Annotated[int | None, Option("Never repeat a run of this many pieces.", 0)]
    min_length: Annotated[int | None, Option("Pieces before the end of the sentence may come.", 0, group=None)]
    max_length: Annotated[int | None, Option("Most pieces in an output. Default: the input's + 50.", least=1)]
    paragraphs: Annotated[bool | None, Option("Split every line into sentences, and join their translations.", False)]
    protect: Annotated[bool | None, Option("Carry placeholders, addresses and tags through.", False, group="Real text")]
    glossary: Annotated[Table, Option("A file of terms that the translation must use.", group="Real text")]
    memory: Annotated[Table, Option("A translation memory, which answers exact matches.", group="Real text")]
    recase: Annotated[bool | None, Option("Read sentences in capitals as ordinary text.", False, group="Real text")]
    align: Annotated[bool | None, Option("Add the links between words to `jsonl`.", False, group="Real text")]
    sample: Annotated[bool | None, Option("Draw translations by chance.", False, group="Sampling")]
    temperature: Annotated[float | None, Option("Divides the logits. Default: 1.", 1.0, group="Sampling")]
    top_k: Annotated[int | None, Option("Draw only among this many likeliest pieces.", least=1, group="Sampling")]
    seed: Annotated[int | None, Option("The same seed gives the same draws. Default: 0.", 0, group="Sampling")]
    quiet: Annotated[bool | None, Option("Give no warnings about single lines.", False, group=None)]


OPTIONS = {name: (hint.__origin__, hint.__metadata__[0]) for name, hint in Options.__annotations__.items()}
_SEARCHING = {name for name, (_, option) in OPTIONS.items() if option.group not in ("Languages", "Real text")}
_SEARCHING -= {"paragraphs", "quiet"}
_Fields: Any = make_dataclass(
    "_Fields",
    [(name, kind, field(default=o.default, compare=name in _SEARCHING)) for name, (kind, o) in OPTIONS.items()],
    frozen=True,
)


class Settings(_Fields):
    """Every option as an attribute, checked, and with its default filled in. Equal settings search alike."""

    @property
    def plain(self) -> bool:
        """Whether a line needs nothing but the search."""
        return not (self.protect or self.recase or self.align) and self.glossary is None and self.memory is None

    @classmethod
    def of(cls, options: Options, beam: int, alpha: float) -> "Settings":
        """Check `options`, and complete them with the model's `beam` and `alpha`."""
        given: dict = {name: value for name, value in options.items() if value is not None}
        for name in ("beam", "fast") if given.get("sample") else ("temperature", "top_k", "seed"):
            if name in given and given[name] is not False and (name, given[name]) != ("beam", 1):
                way_out = "does not go with {}. Drop one" if given.get("sample") else "needs {}. Add it"
                raise NmtError(f"{named(name)} {way_out.format(named('sample', True))}.")
        return cls(**{"beam": 1 if given.get("sample") else beam, "alpha": alpha} | given)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if not (isinstance(self.temperature, Real) and 0 < float(self.temperature) < math.inf):
            way_out = f"Give a number above 0, or {named('beam', 1)} for no chance"
            raise NmtError(f"{named('temperature')} is {self.temperature}. {way_out}.")
        for name, (kind, option) in OPTIONS.items():
            if (value := getattr(self, name)) is None or kind in (bool | None, str | None, Table):
                continue
            wanted, number = (Integral, "a whole number") if kind == int | None else (Real, "a number")
            if not (isinstance(value, wanted) and option.least <= value < math.inf):
                raise NmtError(f"{named(name)} is {value!r}. Give {number}, {option.least} or more.")
            if value > option.most:
                raise NmtError(f"{named(name)} is {value}. Give {option.most} or less.")
        if self.n_best > self.beam and not self.sample:
            way_out = f"Add {named('beam', self.n_best)}"
            raise NmtError(f"{named('n_best', self.n_best)} is more than the beam of {self.beam}. {way_out}.")
