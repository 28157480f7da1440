"""`prepare`: from a corpus's name, a recipe or files to the data that training reads."""

import difflib
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from nmt.corpus import published
from nmt.corpus.building import Builder, suitable_size
from nmt.corpus.cleaning import MAX_RATIO, clean
from nmt.corpus.inputs import (
    Corpus,
    HeldOut,
    ReadOptions,
    as_inputs,
    held_out_files,
    held_out_inputs,
    on_disk,
    open_files,
    open_held_out,
)
from nmt.corpus.parts import laid_out
from nmt.corpus.prepared import DROPPED, FORMAT_VERSION, RECORD
from nmt.corpus.readers import InputFile, Rows
from nmt.corpus.report import PrepareReport
from nmt.errors import Argument, Call, Message, NmtError
from nmt.families.loading import open_vocabulary
from nmt.recipe.reading import find_recipe, load_recipe
from nmt.recipe.settings import DataSettings
from nmt.store.claims import claim_folder, protect_inputs
from nmt.system import Progress
from nmt.system.cores import usable_cores
from nmt.text.languages import base_language
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.learned import learn_vocabulary

log = logging.getLogger(__name__)

_YAML = (".yaml", ".yml")
_MOST_WARNINGS = 20
_MOST_CORES = 16  # one process reads the files, and cannot feed more


def prepare(
    *inputs: str | Path | Rows,
    out: str | Path | None = None,
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    unconfirmed: bool = False,
    both_directions: bool = False,
    valid: HeldOut = None,
    test: HeldOut = None,
    vocab_size: int | None = None,
    lowercase: bool = False,
    vocabulary: str | Path | Vocabulary | None = None,
    max_length: int | None = None,
    max_ratio: float | None = None,
    mirror: str | Path | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PrepareReport:
    """Clean a corpus, learn its vocabulary and write its ids.

    `inputs` is the name of a corpus, a recipe, or files. With none, it is the recipe `base`. `vocabulary` gives pieces
    to use in place of new ones: those of a prepared folder, a run, a model folder or a pretrained model, which gains
    the characters that it lacks.
    Several sets for `valid` or `test` are joined. Pairs in memory, as tuples or records, may stand for files.
    """
    donor = vocabulary if isinstance(vocabulary, str | Path) else None
    if isinstance(vocabulary, str | Path):
        vocabulary = open_vocabulary(vocabulary) if vocabulary else None
    progress = progress or (lambda *_: None)
    if vocabulary is not None and (vocab_size or (lowercase and not vocabulary.lowercase)):
        unwanted = Message(Argument("vocab_size"), " and ", Argument("lowercase"))
        raise NmtError(
            Message(Argument("vocabulary"), " settles the pieces and their case."), Message("Leave out ", unwanted, ".")
        )
    reading = ReadOptions(source, target, columns, encoding, unconfirmed, both_directions)
    request = _understand(inputs, reading, max_length, max_ratio)
    corpus, paths = None, on_disk(request.files)
    usual = Path(f"{request.folder}-both") if both_directions and request.folder else request.folder
    if not (folder := Path(out) if out else usual):
        corpus = open_files(request.files, reading)
        folder = Path("prepared", f"{corpus.source}-{corpus.target}".replace(",", "+"))
    for path in filter(Path.is_dir, paths):
        if folder.resolve().is_relative_to(path.resolve()):
            raise NmtError(
                f"{folder} lies in {path}, and would be read as input.",
                Message("Name a place outside with ", Argument("out"), "."),
            )

    with ExitStack() as stack:
        partial = stack.enter_context(claim_folder(folder, [*paths, donor], RECORD, FORMAT_VERSION))
        replaced = (folder / RECORD).exists()
        corpus = corpus or request.open(reading, mirror, folder, progress)
        for split, given in ("valid", valid), ("test", test):
            if groups := [held_out_files(each, split, corpus, paths) for each in held_out_inputs(given, split)]:
                protect_inputs(folder, on_disk(chain(*groups)))
                corpus.held_out[split] = [part for group in groups for part in open_held_out(group, corpus, reading)]
        spool = stack.enter_context(tempfile.TemporaryFile(dir=partial))
        builder = Builder(corpus, spool, stack.enter_context((partial / DROPPED).open("wb")), _cores(threads), progress)
        builder.clean(request.max_length, request.max_ratio)
        text = builder.sample(for_vocabulary=vocabulary is None)
        if vocabulary is None:
            progress("Learning the vocabulary", 0, None)
            size = vocab_size or request.vocab_size or suitable_size(builder.ledger.characters, len(set().union(*text)))
            pairs = corpus.directions if len(corpus.directions) > 1 else []
            vocabulary = learn_vocabulary(text, size, lowercase or request.lowercase, pairs)
        elif vocabulary.wordwise:  # ours can spell anything
            if vocabulary.targets or len(corpus.directions) > 1:
                builder.check_languages(vocabulary)
        else:
            vocabulary = builder.fit(vocabulary, extend=_is_model(donor))
        del text
        builder.encode(partial, vocabulary, request.max_length)

    if replaced:
        log.info(f"Replaced the prepared data in {folder}")
    for warning in builder.warnings[:_MOST_WARNINGS]:
        log.warning(warning)
    if unshown := builder.warnings[_MOST_WARNINGS:]:
        log.warning(f"There are {len(unshown):,} more warnings. Prepare fewer files at a time to see them.")
    return PrepareReport(
        folder=folder,
        source_language=corpus.source,
        target_language=corpus.target,
        read=sum(builder.ledger.read),
        skipped=dict(builder.ledger.skipped()),
        dropped=builder.ledger.by_reason(),
        held_out=sum(builder.pairs[split] for split in builder.draw.splits),
        pairs=builder.pairs,
        overlap={given.split: given.overlap() for given in builder.given},
        vocabulary_size=len(vocabulary),
        warnings=[str(warning) for warning in builder.warnings],
        next_step=request.next_step(folder, donor),
        files=builder.ledger.by_file(),
        parts={part.label: len(part.rows) for part in laid_out(builder.counts["train"])},
        unknown_share=builder.unknown_share,
        added_characters=builder.added,
    )


def kept_pairs(
    *inputs: str,
    reading: ReadOptions,
    max_length: int | None,
    max_ratio: float | None,
    mirror: str | None,
    threads: int | None,
) -> Iterator[list[dict[str, str]]]:
    """Yield, in batches, the pairs that cleaning keeps, before any are held out or counted in pieces."""
    request = _understand(inputs, reading, max_length, max_ratio)
    corpus = request.open(reading, mirror, None, lambda *_: None)
    parts = corpus.train
    read = kept = 0
    for chunk in clean(parts, max_length=request.max_length, max_ratio=request.max_ratio, cores=_cores(threads)):
        read, kept = read + len(chunk.kept), kept + int(chunk.kept.sum())
        part = parts[chunk.part]
        direction = {"direction": f"{part.source}-{part.target}"} if len(corpus.directions) > 1 else {}
        yield [{"source": pair.source, "target": pair.target} | direction for pair in chunk.pairs(chunk.kept)]
    reasons = sum((part.skipped for part in parts), Counter[str]())
    skipped = "".join(f", {count:,} skipped as {reason}" for reason, count in reasons.items())
    if not (read or reasons):
        raise NmtError(f"{parts[0].name} has no entries, or only a header.", "Export it again.")
    if not kept:
        check = Message(Argument("source"), ", ", Argument("target"), " and ", Argument("columns"))
        raise NmtError(f"No pairs are left to train on: {read:,} read{skipped}.", Message("Check ", check, "."))
    log.info(f"From {corpus.source} to {corpus.target}: {kept:,} pairs kept, {read - kept:,} dropped{skipped}.")


@dataclass(frozen=True)
class _PrepareRequest:
    """What the inputs ask for: a named corpus with its own or a recipe's settings, or files."""

    files: Sequence[Path | InputFile] = ()
    corpus: published.NamedCorpus | None = None
    recipe: str | None = None
    folder: Path | None = None
    vocab_size: int | None = None
    lowercase: bool = False
    max_length: int = DataSettings.max_length
    max_ratio: float = MAX_RATIO

    def open(self, reading: ReadOptions, mirror: str | Path | None, out: Path | None, progress: Progress) -> Corpus:
        if self.corpus is None:
            return open_files(self.files, reading)
        corpus = self.corpus.open(str(mirror or os.environ.get("NMT_MIRROR", "")) or None, out, progress)
        return corpus.both_ways() if reading.both_directions else corpus

    def next_step(self, folder: Path, donor: str | Path | None) -> Call:
        """The call that trains on the data in `folder`."""
        if _is_model(donor):
            return Call("train", start_from=donor, data=folder, minutes=10)
        if self.recipe is None or self.corpus is None:
            return Call("train", data=folder, minutes=10)
        if self.folder and folder.resolve() == self.folder.resolve() and self.corpus.name != "demo-en-de":
            return Call("train", self.recipe)
        return Call("train", self.recipe, data=folder)


def _understand(
    inputs: Sequence[str | Path | Rows], reading: ReadOptions, max_length: int | None, max_ratio: float | None
) -> _PrepareRequest:
    files = as_inputs(inputs)
    name = str(inputs[0] if on_disk(files[:1]) else files[0]) if files else "base"
    is_file = name == "-" or (Path(name).exists() and not Path(name).is_dir() and not name.endswith(_YAML))
    if len(files) > 1 or (files and (is_file or isinstance(files[0], InputFile))):
        request = _PrepareRequest(files=files)
    elif corpus := published.find(name):
        request = _PrepareRequest((), corpus, corpus.recipe, Path("prepared", name), corpus.vocab_size)
    elif _is_recipe(name):
        request = _from_recipe(name)
    elif Path(name).is_dir():
        request = _PrepareRequest(files=[Path(name)])
    else:
        close = "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name, published.names(), n=1))
        raise NmtError(f"{name}: there is no such file, corpus or recipe.{close}", _choices())
    if corpus := request.corpus:
        for option, given, own in ("source", reading.source, corpus.source), ("target", reading.target, corpus.target):
            if given and base_language(given) != own:
                raise NmtError(
                    Message(Argument(option, given), f": the {option} of {corpus.name} is {own}."), _choices()
                )
    if max_length is not None and not 1 <= max_length < 2**16 - 1:
        raise NmtError(Message(Argument("max_length"), f" is {max_length}, and must be from 1 to 65534."))
    if max_ratio is not None and not max_ratio >= 1:
        raise NmtError(Message(Argument("max_ratio"), f" is {max_ratio}, and must be at least 1."))
    return replace(request, max_length=max_length or request.max_length, max_ratio=max_ratio or request.max_ratio)


def _is_model(donor: str | Path | None) -> bool:
    """A model lends its vocabulary to be fine-tuned, and prepared data to be matched."""
    return bool(donor and not Path(donor, RECORD).exists())


def _is_recipe(name: str) -> bool:
    try:
        return find_recipe(name).suffix in _YAML
    except NmtError:
        return name.endswith(_YAML)


def _from_recipe(name: str) -> _PrepareRequest:
    recipe = load_recipe(name)
    data = recipe.data
    if data.corpus is None:
        call = Call("prepare", "FILE...", out=recipe.data_folder) if recipe.data_folder else Call("prepare", "FILE...")
        raise NmtError(f"{name} has no data.corpus.", Message("Prepare your own files with ", call, "."))
    if not (corpus := published.find(data.corpus)):
        raise NmtError(f"{name}: data.corpus is {data.corpus!r}, which is not a named corpus.", _choices())
    size, ratio = data.vocab_size or corpus.vocab_size, data.max_ratio or MAX_RATIO
    return _PrepareRequest((), corpus, name, recipe.data_folder, size, data.lowercase, data.max_length, ratio)


def _choices() -> str:
    return f"The named corpora are {', '.join(published.names())}, each also reversed, as in demo-de-en."


def _cores(threads: int | None) -> int:
    return threads or usable_cores(min(os.cpu_count() or 1, _MOST_CORES))
