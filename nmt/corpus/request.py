"""Working out what the inputs of `prepare` ask for: a named corpus, the corpus of a recipe, or files."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nmt.corpus import published
from nmt.corpus.cleaning import MAX_RATIO
from nmt.corpus.inputs import Corpus, ReadOptions, open_corpus, training_inputs
from nmt.corpus.readers import InputFile, Rows
from nmt.errors import Argument, Call, Message, NmtError
from nmt.recipe.reading import find_recipe, load_recipe
from nmt.recipe.settings import DataSettings
from nmt.system import Progress
from nmt.text.languages import base_language

_DEFAULT_RECIPE = "base"
_RECIPE_SUFFIXES = (".yaml", ".yml")
_LENGTH_LIMIT = 2**16 - 1  # Training holds the lengths of sentences in 16 bits.


@dataclass(frozen=True)
class PrepareRequest:
    """What the inputs ask for: a named corpus with its own or a recipe's settings, or files."""

    files: Sequence[Path | InputFile] = ()
    corpus: published.NamedCorpus | None = None
    recipe: str | None = None
    folder: Path | None = None  # This is where the recipe, or the corpus's name, expects the prepared data.
    vocab_size: int | None = None
    lowercase: bool = False
    max_length: int = DataSettings.max_length
    max_ratio: float = MAX_RATIO
    keep_noise: bool = False

    def open(self, options: ReadOptions, mirror: str | Path | None, out: Path | None, progress: Progress) -> Corpus:
        """Open the files. A named corpus is fetched first, once it is sure that there is room for it at `out`."""
        if self.corpus is None:
            return open_corpus(self.files, options)
        mirror = mirror or os.environ.get("NMT_MIRROR")
        corpus = self.corpus.open(str(mirror) if mirror else None, out, progress)
        return corpus.with_both_directions() if options.both_directions else corpus

    def next_step(self, folder: Path, start_from: str | Path | None) -> Call:
        """The call that trains on the data in `folder`. `start_from` is the model to fine-tune, if there is one."""
        if start_from:
            return Call("train", start_from=start_from, data=folder, minutes=10)
        if self.recipe is None or self.corpus is None:
            return Call("train", data=folder, minutes=10)
        if self.folder and folder.resolve() == self.folder.resolve() and self.corpus.name != "demo-en-de":
            return Call("train", self.recipe)
        return Call("train", self.recipe, data=folder)


def resolve_request(
    inputs: Sequence[str | Path | Rows],
    options: ReadOptions,
    max_length: int | None,
    max_ratio: float | None,
    keep_noise: bool,
) -> PrepareRequest:
    """Check the arguments of `prepare`, and fill in the limits that they leave open."""
    request = _request_from_inputs(inputs)
    if request.corpus:
        _check_languages(request.corpus, options)
    if max_length is not None and not 1 <= max_length < _LENGTH_LIMIT:
        problem = f" is {max_length}, and must be from 1 to {_LENGTH_LIMIT - 1}."
        raise NmtError(Message(Argument("max_length"), problem))
    if max_ratio is not None and not max_ratio >= 1:  # This form refuses NaN too.
        raise NmtError(Message(Argument("max_ratio"), f" is {max_ratio}, and must be at least 1."))
    max_length, max_ratio = max_length or request.max_length, max_ratio or request.max_ratio
    return replace(request, max_length=max_length, max_ratio=max_ratio, keep_noise=keep_noise)


def _request_from_inputs(inputs: Sequence[str | Path | Rows]) -> PrepareRequest:
    """Several inputs are files. A single one may also be the name of a corpus or a recipe."""
    files = training_inputs(inputs)
    if not files:
        return _request_from_name(_DEFAULT_RECIPE)
    if isinstance(files[0], InputFile) or _is_data_file(str(inputs[0])) or len(files) > 1:
        return PrepareRequest(files=files)
    return _request_from_name(str(inputs[0]))


def _request_from_name(name: str) -> PrepareRequest:
    """Take `name` for a corpus, a recipe or a folder of files, in that order."""
    if corpus := published.find(name):
        folder = Path("prepared", name)
        return PrepareRequest(corpus=corpus, recipe=corpus.recipe, folder=folder, vocab_size=corpus.vocab_size)
    if _is_recipe(name):
        return _request_from_recipe(name)
    if Path(name).is_dir():
        return PrepareRequest(files=[Path(name)])
    close_matches = difflib.get_close_matches(name, published.names(), n=1)
    suggestion = f"Did you mean {close_matches[0]}? " if close_matches else ""
    raise NmtError(f"{name}: there is no such file, corpus or recipe.", suggestion + _corpus_choices())


def _request_from_recipe(name: str) -> PrepareRequest:
    recipe = load_recipe(name)
    data = recipe.data
    if data.corpus is None:
        call = Call("prepare", "FILE...", out=recipe.data_folder) if recipe.data_folder else Call("prepare", "FILE...")
        raise NmtError(f"{name} has no data.corpus.", Message("Prepare your own files with ", call, "."))
    corpus = published.find(data.corpus)
    if corpus is None:
        raise NmtError(f"{name}: data.corpus is {data.corpus!r}, which is not a named corpus.", _corpus_choices())
    return PrepareRequest(
        corpus=corpus,
        recipe=name,
        folder=recipe.data_folder,
        vocab_size=data.vocab_size or corpus.vocab_size,
        lowercase=data.lowercase,
        max_length=data.max_length,
        max_ratio=data.max_ratio or MAX_RATIO,
    )


def _check_languages(corpus: published.NamedCorpus, options: ReadOptions) -> None:
    """Refuse languages that contradict the name of the corpus."""
    for side in ("source", "target"):
        requested, actual = getattr(options, side), getattr(corpus, side)
        if requested and base_language(requested) != actual:
            problem = Message(Argument(side, requested), f": the {side} of {corpus.name} is {actual}.")
            raise NmtError(problem, _corpus_choices())


def _is_data_file(name: str) -> bool:
    """Whether `name` is standard input, or a file that exists and is not a recipe."""
    if name == "-":
        return True
    return Path(name).exists() and not Path(name).is_dir() and not name.endswith(_RECIPE_SUFFIXES)


def _is_recipe(name: str) -> bool:
    try:
        return find_recipe(name).suffix in _RECIPE_SUFFIXES
    except NmtError:
        return name.endswith(_RECIPE_SUFFIXES)


def _corpus_choices() -> str:
    return f"The named corpora are {', '.join(published.names())}, each also reversed, as in demo-de-en."
