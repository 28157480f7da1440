"""The `Translator`, which is the public way to translate.

A translator holds what is costly to make and is the same for every call: the loaded model, and what has been worked
out about it. Each call combines that with its options into a `Context`, and hands its text to `pipeline.py`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, Unpack

from nmt.engines.generator import Generator
from nmt.engines.probing.verdict import source_checksum
from nmt.engines.selection import choose_engine
from nmt.errors import Argument, Message, NmtError
from nmt.store.models import TrainedModel
from nmt.system import Progress
from nmt.text.normalizing import normalize
from nmt.translating.choosing import ModelNames, open_models
from nmt.translating.context import Context, ModelProfile
from nmt.translating.memory.exact import TranslationMemory
from nmt.translating.model_calls import CallRunner, run_call
from nmt.translating.options import Options
from nmt.translating.pair_files import file_language_codes
from nmt.translating.pipeline import translate_lines
from nmt.translating.problems import ProblemReport
from nmt.translating.translation import Translation
from nmt.vocabulary.direction import Direction, LanguageCodes

Lines = TypeVar("Lines")
_CHUNK_LINES = 10_000


class Translator:
    """A model, or an ensemble, ready to translate. Several threads may call it at once."""

    _languages: LanguageCodes = (None, None)  # These were given to `load`, and serve the calls that name none.

    def __init__(
        self,
        model: TrainedModel | Sequence[TrainedModel],
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        workers: int | None = None,
        quiet: bool = False,
    ) -> None:
        """`workers` is the number of batches that are translated side by side. By default each thread takes one.

        `quiet` leaves out the note on an edited network.
        """
        models = [model] if isinstance(model, TrainedModel) else list(model)
        _check_ensemble(models)
        self.engine = engine = choose_engine(models, device, precision, threads, workers, quiet)
        self.precision = engine.precision
        first = models[0]
        self.vocabulary = first.vocabulary
        self.generator = Generator(engine, first.vocabulary)
        self.profile = ModelProfile(
            first.vocabulary,
            first.metadata,
            first.config,
            # What was cached for a model must not outlive an edit to the network.
            [f"{key} {source_checksum()}" if (key := model.fingerprint) else None for model in models],
            engine.device,
            engine.precision,
            engine.max_positions,
        )
        self._corrections: dict[LanguageCodes, TranslationMemory] = {}

    @classmethod
    def load(
        cls,
        model: ModelNames = None,
        *,
        source: str | None = None,
        target: str | None = None,
        mirror: str | Path | None = None,
        progress: Progress | None = None,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
    ) -> "Translator":
        """Open a run, a model folder or a pretrained model. Several make an ensemble.

        The default is the newest run that fits `source` and `target`, or else Firefox's models for those two, which are
        downloaded from Mozilla or from `mirror`. The translator's calls then need not repeat the languages.
        """
        languages: Options = {"source": source, "target": target}
        translator = cls.for_options(
            model, languages, mirror, progress, device=device, precision=precision, threads=threads
        )
        if languages != {"source": None, "target": None}:
            translator._languages = source, target
            translator.context({})  # This refuses a language that the model does not have.
        return translator

    @classmethod
    def for_options(
        cls, model: ModelNames, options: Options, mirror: str | Path | None, progress: Progress | None, **hardware: Any
    ) -> "Translator":
        """Load a translator for a call with these options, whose faults come before any download. This is not API."""
        first, *others = (cls(step, **hardware) for step in open_models(model, options, mirror, progress, **hardware))
        return cls.chain(first, *others) if others else first

    @staticmethod
    def chain(first: "Translator", second: "Translator") -> "Translator":
        """A translator that goes through the language which `first` writes and `second` reads. It is not public API."""
        return _PivotTranslator(first, second)

    def translate(self, lines: Iterable[str], **options: Unpack[Options]) -> list[str]:
        """The best translation of each line."""
        return [n_best[0].text for chunk in self.stream(_in_chunks(lines), **options) for n_best in chunk]

    def search(self, lines: Iterable[str], **options: Unpack[Options]) -> list[list[Translation]]:
        """Each line's translation and its next best, `n_best` in all, or as many samples. A blank line gets one."""
        return [n_best for chunk in self.stream(_in_chunks(lines), **options) for n_best in chunk]

    def stream(
        self, chunks: Iterable[Sequence[str]], *, progress: Progress | None = None, **options: Unpack[Options]
    ) -> Iterator[list[list[Translation]]]:
        """Yield what `search` would return for each chunk of lines, as the chunks arrive.

        Lines are numbered through all the chunks, both in the report of problems and for the seeds of samples.
        """
        context = self.context(options)
        report = ProblemReport()
        line_offset = 0
        for lines in chunks:
            results = translate_lines(context, _reject_string(lines), line_offset, progress)
            for number, n_best in enumerate(results, line_offset + 1):
                report.add(number, n_best[0].problems)
            yield results
            line_offset += len(lines)
        if not context.options.quiet:
            report.log()

    def translate_file(
        self,
        path: str | Path,
        out: str | Path,
        *,
        kind: str | None = None,
        encoding: str | None = None,
        columns: str | Sequence[str] = (),
        progress: Progress | None = None,
        **options: Unpack[Options],
    ) -> Counter[str]:
        """Translate a document, a folder or a file of lines, and count the lines or segments that have each problem.

        `kind` names the file's format. By default, the extension decides. `columns` names those of a table.
        """
        from nmt.translating.files.job import create_job

        columns = [columns] if isinstance(columns, str) else columns
        job = create_job(Path(path), Path(out), options, kind=kind, encoding=encoding, columns=columns)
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
        """Score existing translations, each given as text or as the `target_ids` that a search returned.

        A pair that is too long for the model scores NaN.
        """
        from nmt.translating.forced_scoring import score_translations

        context = self.context({"alpha": alpha, "source": source, "target": target, "align": align})
        return score_translations(context, list(_reject_string(sources)), list(_reject_string(targets)))

    def add_to_memory(
        self, text: str, translation: str, *, source: str | None = None, target: str | None = None
    ) -> None:
        """Have every later call use this pair, as the newest of any memory. `source` and `target` are its languages.

        The pair is kept for as long as the translator is, and is not written anywhere.
        """
        for name, value in ("text", text), ("translation", translation):
            if not isinstance(value, str):
                raise TypeError(f"Give one string as the {name}.")
            if not normalize(value):
                raise NmtError(Message(Argument(name), " is blank."), "Give a text and its translation.")
        source, target = self._or_loaded(source, target)
        direction = Direction(self.vocabulary, source, target, self.profile.metadata.languages)
        direction.language_tokens()  # This refuses to guess among several languages.
        self._corrections_for(file_language_codes(direction)).add(text, translation)

    def context(self, options: Options) -> Context:
        """Check the options, and gather what the pipeline needs to translate with them. This is not public API."""
        source, target = self._or_loaded(options.get("source"), options.get("target"))
        options = options | {"source": source, "target": target}
        return Context(self.profile, self._runner(options), options, self._corrections_for)

    def _runner(self, options: Options) -> CallRunner:
        return partial(run_call, self.generator)

    def _or_loaded(self, source: str | None, target: str | None) -> LanguageCodes:
        return self._languages[0] if source is None else source, self._languages[1] if target is None else target

    def _corrections_for(self, languages: LanguageCodes) -> TranslationMemory:
        return self._corrections.setdefault(languages, TranslationMemory())


class _PivotTranslator(Translator):
    """Two translators in a row. They have the engines, and this one has none of its own."""

    def __init__(self, first: Translator, second: Translator) -> None:
        from nmt.translating.pivoting import pivot_profile

        self._first, self._second = first, second
        self.profile = pivot_profile(first.profile, second.profile)
        self.precision = self.profile.precision
        self.vocabulary = self.profile.vocabulary
        self._corrections = {}

    def _runner(self, options: Options) -> CallRunner:
        from nmt.translating.pivoting import pivot_runner

        return pivot_runner(self.profile, self._first._runner(options), self._second._runner(options), options)


def _check_ensemble(models: Sequence[TrainedModel]) -> None:
    """Refuse models whose probabilities cannot be averaged."""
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


def _reject_string(lines: Lines) -> Lines:
    """Return `lines`, unless it is one string, which would be translated a character at a time."""
    if isinstance(lines, str):
        raise TypeError("Give a list of lines, not one string.")
    return lines


def _in_chunks(lines: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(_reject_string(lines))
    return iter(lambda: list(islice(remaining, _CHUNK_LINES)), [])  # An empty chunk ends the iteration.
