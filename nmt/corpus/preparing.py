"""`prepare`: from a corpus's name, a recipe or files to the data that training reads."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

from nmt.corpus.building import DatasetBuilder, default_vocab_size
from nmt.corpus.chunks import Chunk
from nmt.corpus.cleaning import clean
from nmt.corpus.earlier_data import keep_earlier_data
from nmt.corpus.inputs import (
    Corpus,
    HeldOut,
    ReadOptions,
    find_held_out_files,
    held_out_inputs,
    open_corpus,
    open_held_out,
    paths_on_disk,
)
from nmt.corpus.noise.filtering import NoiseFilter
from nmt.corpus.parent import sentences_of_parent
from nmt.corpus.parts import parts_from_counts
from nmt.corpus.prepared import CLEANED, DROPPED, FORMAT_VERSION, RECORD
from nmt.corpus.readers import Rows
from nmt.corpus.report import PrepareReport
from nmt.corpus.request import PrepareRequest, resolve_request
from nmt.corpus.spool import Spool
from nmt.corpus.statistics import CleaningStatistics, count_skipped
from nmt.errors import Argument, Call, Message, MessageLike, NmtError
from nmt.families.loading import open_vocabulary
from nmt.store.claims import claim_folder, protect_inputs
from nmt.system import Progress, ignore_progress
from nmt.system.cores import usable_cores
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.learned import learn_vocabulary

log = logging.getLogger(__name__)

_MAX_WARNINGS = 20
_MAX_WORKERS = 16  # One process reads the files, and cannot feed more.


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
    keep_noise: bool = False,
    mirror: str | Path | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PrepareReport:
    """Clean a corpus, learn its vocabulary and write its ids.

    `inputs` is the name of a corpus, a recipe, or files. With none, it is the recipe `base`. `vocabulary` gives pieces
    to use in place of new ones: those of a prepared folder, a run, a model folder or a pretrained model, which gains
    the characters that it lacks.
    `keep_noise` leaves copies, stray markup, and pairs that are swapped, misaligned or in another language as they are.
    Several sets for `valid` or `test` are joined. Pairs in memory, as tuples or records, may stand for files.
    """
    vocabulary_source = None
    if isinstance(vocabulary, str | Path):
        vocabulary_source = vocabulary
        vocabulary = open_vocabulary(vocabulary) if vocabulary else None
    if vocabulary is not None:
        _check_vocabulary_options(vocabulary, vocab_size, lowercase)
    progress = progress or ignore_progress
    options = ReadOptions(source, target, columns, encoding, unconfirmed, both_directions)
    request = resolve_request(inputs, options, max_length, max_ratio, keep_noise)
    training_paths = paths_on_disk(request.files)

    corpus = None
    folder = Path(out) if out else _default_folder(request, both_directions)
    if folder is None:
        # The folder is named after the languages, which only the files can tell.
        corpus = open_corpus(request.files, options)
        folder = Path("prepared", f"{corpus.source}-{corpus.target}".replace(",", "+"))
    _check_outside_inputs(folder, training_paths)

    with ExitStack() as stack:
        partial = stack.enter_context(
            claim_folder(folder, [*training_paths, vocabulary_source], RECORD, FORMAT_VERSION)
        )
        replaces_data = (folder / RECORD).exists()
        if corpus is None:
            corpus = request.open(options, mirror, folder, progress)
        _add_held_out_sets(corpus, {"valid": valid, "test": test}, options, training_paths, folder)

        start_from = vocabulary_source if _is_model(vocabulary_source) else None
        seen = sentences_of_parent(Path(start_from), corpus) if start_from and not corpus.published else None
        cores = _count_workers(threads)
        spool = Spool(stack.enter_context(tempfile.TemporaryFile(dir=partial)), progress)
        dropped_file, cleaned_file = (stack.enter_context((partial / name).open("wb")) for name in (DROPPED, CLEANED))
        statistics = CleaningStatistics(corpus.train, dropped_file, cleaned_file)
        builder = DatasetBuilder(corpus, spool, statistics, seen, cores)
        with tempfile.TemporaryFile(dir=partial) as file:
            builder.take(*_clean(corpus, request, Spool(file, progress), cores, progress))
        text = builder.sample(for_vocabulary=vocabulary is None)
        if vocabulary is None:
            progress("Learning the vocabulary", 0, None)
            size = vocab_size or request.vocab_size
            vocabulary = _learn_vocabulary(builder, text, size, lowercase or request.lowercase)
        elif not vocabulary.wordwise:  # Only a pretrained vocabulary may be unable to spell the text.
            vocabulary = builder.adapt_vocabulary(vocabulary, extend=start_from is not None)
        elif vocabulary.targets or len(corpus.directions) > 1:
            builder.check_languages(vocabulary)
        del text  # The sample can be large, and encoding has no use for it.
        builder.encode(partial, vocabulary, request.max_length)
        earlier = keep_earlier_data(folder, partial)

    if earlier:
        log.info(
            f"Replaced the prepared data in {folder}. Runs on the old data find it in {earlier}, until you delete it."
        )
    elif replaces_data:
        log.info(f"Replaced the prepared data in {folder}")
    _log_warnings(builder.warnings)
    return _make_report(builder, folder, vocabulary, request.next_step(folder, start_from))


def kept_pairs(
    *inputs: str,
    reading: ReadOptions,
    max_length: int | None,
    max_ratio: float | None,
    keep_noise: bool,
    mirror: str | None,
    threads: int | None,
) -> Iterator[list[dict[str, str]]]:
    """Yield, in batches, the pairs that cleaning keeps, before any are held out or counted in pieces."""
    request = resolve_request(inputs, reading, max_length, max_ratio, keep_noise)
    corpus = request.open(reading, mirror, None, ignore_progress)
    parts = corpus.train
    read = kept = 0
    with tempfile.TemporaryFile() as file:
        chunks, _ = _clean(corpus, request, Spool(file, ignore_progress), _count_workers(threads), ignore_progress)
        for chunk in chunks:
            read += chunk.size
            kept += int(chunk.kept.sum())
            part = parts[chunk.part_index]
            direction = {"direction": f"{part.source}-{part.target}"} if len(corpus.directions) > 1 else {}
            yield [{"source": pair.source, "target": pair.target, **direction} for pair in chunk.pairs(chunk.kept)]

    skipped_by_reason = count_skipped(parts)
    skipped = "".join(f", {count:,} skipped as {reason}" for reason, count in skipped_by_reason.items())
    if not read and not skipped_by_reason:
        raise NmtError(f"{parts[0].name} has no entries, or only a header.", "Export it again.")
    if not kept:
        advice = Message("Check ", Argument("source"), ", ", Argument("target"), " and ", Argument("columns"), ".")
        raise NmtError(f"No pairs are left to train on: {read:,} read{skipped}.", advice)
    log.info(f"From {corpus.source} to {corpus.target}: {kept:,} pairs kept, {read - kept:,} dropped{skipped}.")


def _clean(
    corpus: Corpus, request: PrepareRequest, spool: Spool, cores: int, progress: Progress
) -> tuple[Iterator[Chunk], NoiseFilter | None]:
    """The chunks of the corpus with their verdicts, and the filter of noise that they pass through, if any does."""
    noise = None if corpus.published or request.keep_noise else NoiseFilter(corpus.train, spool, cores)
    limits: dict[str, Any] = {"max_length": request.max_length, "max_ratio": request.max_ratio}
    return clean(corpus.train, **limits, noise=noise, cores=cores, progress=progress), noise


def _check_vocabulary_options(vocabulary: Vocabulary, vocab_size: int | None, lowercase: bool) -> None:
    """Refuse the options that only a new vocabulary could honour."""
    if vocab_size or (lowercase and not vocabulary.lowercase):
        raise NmtError(
            Message(Argument("vocabulary"), " settles the pieces and their case."),
            Message("Leave out ", Argument("vocab_size"), " and ", Argument("lowercase"), "."),
        )


def _default_folder(request: PrepareRequest, both_directions: bool) -> Path | None:
    """Where the data of a named corpus or a recipe goes. Files have no such place until they are opened."""
    if request.folder and both_directions:
        return Path(f"{request.folder}-both")
    return request.folder


def _check_outside_inputs(folder: Path, input_paths: Sequence[Path]) -> None:
    for path in input_paths:
        if path.is_dir() and folder.resolve().is_relative_to(path.resolve()):
            place = "is an input" if folder.resolve() == path.resolve() else f"lies in {path}"
            raise NmtError(
                f"{folder} {place}, so what is written there would be read as input.",
                Message("Name a place outside with ", Argument("out"), "."),
            )


def _add_held_out_sets(
    corpus: Corpus, sets: dict[str, HeldOut], options: ReadOptions, training_paths: Sequence[Path], out: Path
) -> None:
    """Open the sets that the user gave, and put them in the corpus in place of any that it has."""
    for split, held_out in sets.items():
        groups = [find_held_out_files(item, split, corpus, training_paths) for item in held_out_inputs(held_out, split)]
        if groups:
            protect_inputs(out, paths_on_disk(chain.from_iterable(groups)))
            corpus.held_out[split] = [part for files in groups for part in open_held_out(files, corpus, options)]


def _learn_vocabulary(builder: DatasetBuilder, text: list[str], size: int | None, lowercase: bool) -> Vocabulary:
    """Learn pieces from the sampled text, with language tags if the corpus has several directions."""
    if not size:
        alphabet = set().union(*text)
        size = default_vocab_size(builder.statistics.kept_characters, len(alphabet))
    directions = builder.corpus.directions
    return learn_vocabulary(text, size, lowercase, directions if len(directions) > 1 else [])


def _is_model(vocabulary_source: str | Path | None) -> bool:
    """Whether the vocabulary comes from a model, which is to be fine-tuned, and not from prepared data to match."""
    if not vocabulary_source:
        return False
    return not Path(vocabulary_source, RECORD).exists()


def _log_warnings(warnings: Sequence[MessageLike]) -> None:
    for warning in warnings[:_MAX_WARNINGS]:
        log.warning(warning)
    unshown = len(warnings) - _MAX_WARNINGS
    if unshown > 0:
        log.warning(f"There are {unshown:,} more warnings. Prepare fewer files at a time to see them.")


def _make_report(builder: DatasetBuilder, folder: Path, vocabulary: Vocabulary, next_step: Call) -> PrepareReport:
    corpus, statistics = builder.corpus, builder.statistics
    return PrepareReport(
        folder=folder,
        source_language=corpus.source,
        target_language=corpus.target,
        read=sum(statistics.read),
        skipped=dict(count_skipped(corpus.train)),
        dropped=statistics.dropped_by_reason(),
        cleaned=statistics.cleaned_by_reason(),
        held_out=sum(builder.split_sizes[split] for split in builder.sampler.splits),
        pairs=builder.split_sizes,
        overlap={provided.split: provided.overlap() for provided in builder.provided_sets},
        vocabulary_size=len(vocabulary),
        warnings=[str(warning) for warning in builder.warnings],
        next_step=next_step,
        files=statistics.counts_by_file(),
        parts={part.label: len(part.rows) for part in parts_from_counts(builder.part_counts["train"])},
        unknown_share=builder.unknown_share,
        added_characters=builder.added_characters,
    )


def _count_workers(threads: int | None) -> int:
    return threads or usable_cores(min(os.cpu_count() or 1, _MAX_WORKERS))
