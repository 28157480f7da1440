"""From lines of text to their translations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import islice
from pathlib import Path
from typing import TypeVar, Unpack

from nmt.engines.choice import choose_engine
from nmt.engines.generator import Generator
from nmt.errors import NmtError
from nmt.families.loading import open_model
from nmt.store.models import TrainedModel
from nmt.system import Progress
from nmt.translating.alphabet import Alphabet
from nmt.translating.context import ChosenHeads, Context
from nmt.translating.jobs import JobRunner
from nmt.translating.options import Options, TranslationConfig
from nmt.translating.pipeline import translate_lines
from nmt.translating.problems import ProblemReport
from nmt.translating.translation import Translation

Lines = TypeVar("Lines")
_LINES_AT_ONCE = 10_000


class Translator:
    """A model, or an ensemble, ready to translate. Several threads may call it at once."""

    def __init__(
        self,
        model: TrainedModel | Sequence[TrainedModel],
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        workers: int | None = None,
    ) -> None:
        """`workers` batches are translated side by side, by default one for each of `threads`."""
        models = [model] if isinstance(model, TrainedModel) else list(model)
        _check_ensemble(models)
        self._engine = choose_engine(models, device, precision, threads, workers)
        self.precision, self.vocabulary, self._metadata = (
            self._engine.precision,
            models[0].vocabulary,
            models[0].metadata,
        )
        self._generator = Generator(self._engine, self.vocabulary)
        self._heads = ChosenHeads(models)
        self._run: JobRunner | None = None
        self._alphabet = Alphabet(self.vocabulary)

    @classmethod
    def load(
        cls,
        model: str | Path | Sequence[str | Path] | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
    ) -> "Translator":
        """Open a run, a model folder or a pretrained model; several for an ensemble; by default the newest run."""
        names = [model] if model is None or isinstance(model, str | Path) else model
        models = [open_model(name) for name in names]
        return cls(models, device=device, precision=precision, threads=threads)

    def translate(self, lines: Iterable[str], **options: Unpack[Options]) -> list[str]:
        """The best translation of each line."""
        return [found[0].text for chunk in self.stream(_chunks(lines), **options) for found in chunk]

    def search(self, lines: Iterable[str], **options: Unpack[Options]) -> list[list[Translation]]:
        """The `n_best` translations of each line, best first, or as many samples. A blank line has one, empty."""
        return [found for chunk in self.stream(_chunks(lines), **options) for found in chunk]

    def stream(
        self, chunks: Iterable[Sequence[str]], *, progress: Progress | None = None, **options: Unpack[Options]
    ) -> Iterator[list[list[Translation]]]:
        """`search` for each chunk of lines as it arrives. Problems and seeds count lines through all the chunks."""
        context, report, done = self.context(options), ProblemReport(), 0
        for lines in chunks:
            results = translate_lines(context, _not_one_string(lines), done, progress)
            for number, (best, *_) in enumerate(results, done + 1):
                report.add(number, best.problems)
            yield results
            done += len(lines)
        if not context.config.quiet:
            report.log()

    def translate_file(
        self,
        path: str | Path,
        out: str | Path,
        *,
        kind: str | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
        **options: Unpack[Options],
    ) -> Counter[str]:
        """Translate a document or a file of lines, by `kind` or else by its extension. Returns counts of problems."""
        from nmt.translating.files.job import FileJob

        job = FileJob(Path(path), Path(out), options, kind=kind, encoding=encoding)
        with job.claimed():
            return job.run(self, progress)

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str | Sequence[int]],
        *,
        alpha: float | None = None,
        source: str | None = None,
        target: str | None = None,
        align: bool = False,
    ) -> list[Translation]:
        """Score given translations: text, or `target_ids` as a search returns them. Too long a pair scores NaN."""
        from nmt.translating.given import score

        context = self.context({"alpha": alpha, "source": source, "target": target, "align": align})
        return score(context, list(_not_one_string(sources)), list(_not_one_string(targets)))

    def batched(self, run: JobRunner) -> "Translator":
        """This translator, calling `run(job, items)` for each `job(items)`: a server merges its requests there."""
        view = copy(self)
        view._run = run
        return view

    def context(self, options: Options) -> Context:
        """What the pipeline needs to translate with these options. It is for this package's own use."""
        config = TranslationConfig.of(options, self._metadata.beam, self._metadata.alpha)
        return Context(self._generator, self._metadata, self._alphabet, self._heads, config, self._run)


def _check_ensemble(models: Sequence[TrainedModel]) -> None:
    if not models:
        raise NmtError("There is no model to translate with.", "Give at least one.")
    first = models[0]
    for other in models[1:]:
        names = f"{other.folder or 'One model'} and {first.folder or 'another'}"
        if (other.vocabulary.digest, other.config.vocab_size) != (first.vocabulary.digest, first.config.vocab_size):
            raise NmtError(
                f"{names} have different vocabularies.", "Train an ensemble's models on the same prepared data."
            )
        if other.metadata.target_language != first.metadata.target_language:
            raise NmtError(f"{names} translate into different languages.", "Give models of one direction.")


def _not_one_string(lines: Lines) -> Lines:
    if isinstance(lines, str):
        raise TypeError("Give a list of lines, not one string.")
    return lines


def _chunks(lines: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(_not_one_string(lines))
    return iter(lambda: list(islice(remaining, _LINES_AT_ONCE)), [])
