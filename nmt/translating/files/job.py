"""Translating one file into another, for the command and for `Translator.translate_file` alike."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.documents.recognition import recognize, structure_of, uncompressed
from nmt.documents.registry import FORMATS, kind_of
from nmt.errors import Argument, Message, NmtError
from nmt.store.claims import claim_file
from nmt.system import Progress
from nmt.text.lines import read_batches
from nmt.text.streams import name_of
from nmt.text.words import INVISIBLE
from nmt.translating.files import paths
from nmt.translating.options import Options
from nmt.translating.problems import ProblemReport

if TYPE_CHECKING:
    from nmt.translating.context import Context, ContextProvider
    from nmt.translating.files.journal import Journal

_TRANSLATIONS_AT_ONCE = 10_000
_LINES_TO_RECOGNIZE = 100
_OPTION_OF_LAYOUT = {"jsonl": ("format", "jsonl"), "score": ("force", None), "n-best": ("n_best", None)}


class FileJob:
    """Make it, enter `claimed`, load the model, and `run`. Whatever can be refused is refused before the model loads.

    With no `out`, the translation goes to standard output. `layout` and `force` are for lines, as `lines.py` has them.
    """

    def __init__(
        self,
        path: Path,
        out: Path | None,
        options: Options,
        *,
        kind: str | None = None,
        encoding: str | None = None,
        layout: str = "text",
        force: Sequence[Path] = (),
    ) -> None:
        self.path, self.out, self.options, self.encoding = path, out, options, encoding
        self.layout, self.force = layout, list(force)
        paths.check_files(path, self.force, out)
        self.kind = self._choose_kind(kind)
        self._may_be_structured = not kind and uncompressed(path).suffix.lower() != ".txt"
        self._total: int | None = None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the output, so that no other process writes it meanwhile."""
        inputs = [self.path, *self.force, *paths.tables(self.options)]
        with claim_file(self.out, inputs) if self.out else nullcontext():
            self._check_catalogue_is_merged()
            if self.kind == "text":
                self._total = paths.count_lines(self.path, self.force, self.encoding, self._read())
            yield

    def run(
        self, translator: "ContextProvider", progress: Progress | None, typed: Iterator[list[str]] | None = None
    ) -> Counter[str]:
        """Write the translation, and return how many lines or segments have each problem."""
        from nmt.translating.files.journal import journal_for

        options = self.options
        if self.kind != "text":
            from nmt.translating.files.documents import ALWAYS

            options = options | ALWAYS
        context, report = translator.context(options), ProblemReport()
        tables = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths.tables(options))]
        job = self.kind, self.layout, context.config, context.languages, tables
        with journal_for(None if typed else self.out, context, job) as journal:
            if self.kind == "text":
                self._lines(context, journal, report, progress, typed)
            else:
                self._document(context, journal, report, progress)
        if not context.config.quiet:
            report.log()
        return report.counts

    def _choose_kind(self, asked: str | None) -> str:
        name, as_text = uncompressed(self.path), Argument("kind", "text")
        if asked and asked not in (*FORMATS, "text"):
            raise NmtError(Message(Argument("kind", asked), " is unknown."), f"Use {', '.join(FORMATS)} or text.")
        if not asked and not kind_of(name) and (structure := structure_of(name)):
            raise self._structured(structure)
        kind = asked or kind_of(name) or "text"
        if kind != "text" and self.layout != "text":
            raise NmtError(
                Message(
                    Argument(*_OPTION_OF_LAYOUT[self.layout]),
                    f" is for lines, and {name_of(self.path)} is read as {kind}.",
                ),
                Message("Drop it, or give ", as_text, "."),
            )
        written = self.out and kind_of(uncompressed(self.out))
        if not asked and kind != "text" and written not in (None, kind):
            way_out = Message("Give both one extension, or add ", Argument("kind", kind))
            raise NmtError(f"{self.path} is {kind}, and {self.out} would be {written}.", Message(way_out, "."))
        return kind

    def _structured(self, structure: str) -> NmtError:
        name, as_text = name_of(self.path), Argument("kind", "text")
        if structure in FORMATS:
            return NmtError(
                f"{name} looks like {structure}.",
                Message("Add ", Argument("kind", structure), ", or ", as_text, " for lines."),
            )
        return NmtError(
            f"{name} looks like {structure}, which nmt cannot write back, and which translating its lines would break.",
            Message("Extract its text first, or add ", as_text, " if its lines are prose."),
        )

    def _existing_catalogue(self) -> str | None:
        """The kind of catalogue that is at `out` now, if one is."""
        if not (self.out and paths.holds_text(self.out)):
            return None
        kind = kind_of(uncompressed(self.out)) or paths.recognize_file(self.out)
        return kind if kind in FORMATS and FORMATS[kind].is_catalogue else None

    def _check_catalogue_is_merged(self) -> None:
        if (existing := self._existing_catalogue()) not in (None, self.kind):
            raise NmtError(
                f"{self.out} may hold people's translations, and {name_of(self.path)}, read as {self.kind}, cannot be "
                "merged into it.",
                Message("Name another place, or add ", Argument("kind", existing), " if the input is that too."),
            )

    def _check_nothing_is_wiped(self) -> None:
        if paths.holds_text(self.out):
            raise NmtError(f"{name_of(self.path)} is empty, so {self.out} is left as it is.", "Check the input.")

    def _read(self) -> Iterator[list[str]]:
        """The lines as they arrive."""
        most = max(1, _TRANSLATIONS_AT_ONCE // (self.options.get("n_best") or 1))
        is_blank = True
        for lines in read_batches(self.path, encoding=self.encoding, most=most):
            if is_blank and not all(map(INVISIBLE.fullmatch, lines)):
                is_blank, beginning = False, "\n".join([*lines[:_LINES_TO_RECOGNIZE], ""])
                if self._may_be_structured and (structure := recognize(beginning)):
                    raise self._structured(structure)
            yield lines
        if is_blank:
            self._check_nothing_is_wiped()

    def _lines(
        self,
        context: "Context",
        journal: "Journal",
        report: ProblemReport,
        progress: Progress | None,
        typed: Iterator[list[str]] | None,
    ) -> None:
        from nmt.translating.files.journal import in_chunks
        from nmt.translating.files.lines import noting_wrapped_lines, translate_chunk

        def show(stage: str, done: int, _: int | None) -> None:
            if progress:
                progress(stage, done, self._total)

        chunks, done = typed or self._read(), 0
        if not (typed or self.force or context.config.quiet or context.config.bare):
            chunks = noting_wrapped_lines(chunks)
        if self.out and not typed:
            chunks = in_chunks(chain.from_iterable(chunks), len, context)
        with paths.writing(self.out) as write:
            for chunk in paths.paired(chunks, self.force, self.encoding):
                results = journal.result(chunk, partial(translate_chunk, context, self.layout, chunk, done, show))
                write("".join(f"{record}\n" for record, _ in results).encode(errors="backslashreplace"))
                for number, (_, problems) in enumerate(results, done + 1):
                    report.add(number, problems)
                done += len(results)
            if not done:
                self._check_nothing_is_wiped()

    def _document(
        self, context: "Context", journal: "Journal", report: ProblemReport, progress: Progress | None
    ) -> None:
        from nmt.documents.rewriting import translate_document
        from nmt.text.inputs import open_input
        from nmt.translating.files.documents import translate_all

        file = open_input(self.path, self.encoding)
        if all(map(INVISIBLE.fullmatch, file.texts())):
            self._check_nothing_is_wiped()
        translate = partial(translate_all, context, journal, report, progress)
        existing = self.out if self._existing_catalogue() else None
        recall = context.memory.as_stored
        content = translate_document(file, self.kind, translate, *context.languages, self.encoding, recall, existing)
        with paths.writing(self.out) as write:
            write(content)
