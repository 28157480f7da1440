"""Translating one file into another, for the command line and for `Translator.translate_file` alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.documents.recognition import KIND_OF_STRUCTURE, kind_of_file, recognize, structure_of, uncompressed
from nmt.documents.registry import FORMATS, kind_of
from nmt.errors import Argument, Message, NmtError
from nmt.store.claims import claim_file
from nmt.system import Progress
from nmt.text.inputs import open_input
from nmt.text.lines import read_batches
from nmt.text.streams import display_name
from nmt.text.words import INVISIBLE
from nmt.translating.files import paths
from nmt.translating.options import Options
from nmt.translating.problems import ProblemReport
from nmt.translating.progress import with_total

if TYPE_CHECKING:
    from nmt.translating.context import Context, ContextProvider
    from nmt.translating.files.folder import FolderJob
    from nmt.translating.files.journal import Journal

_MAX_TRANSLATIONS_PER_CHUNK = 10_000
_LINES_TO_RECOGNIZE = 100
_ARGUMENT_BY_LAYOUT = {"jsonl": Argument("format", "jsonl"), "score": Argument("force"), "n-best": Argument("n_best")}
_AS_TEXT = Argument("kind", "text")


def create_job(path: Path, out: Path | None, options: Options, **settings: Any) -> "FileJob | FolderJob":
    """The job for a file or for a folder. `FileJob` has the `settings`."""
    if path == paths.STANDARD_STREAM or not path.is_dir():
        return FileJob(path, out, options, **settings)
    from nmt.translating.files.folder import FolderJob

    layout = settings.get("layout", "text")
    if settings.get("kind") or layout != "text":
        argument = Argument("kind") if settings.get("kind") else _ARGUMENT_BY_LAYOUT[layout]
        raise NmtError(Message(argument, f" is for one file, and {path} is a folder."), "Drop it.")
    return FolderJob(path, out, options, encoding=settings["encoding"], columns=settings["columns"])


class FileJob:
    """The translation of one file. Create the job, enter `claimed`, load the model, and then call `run`.

    Whatever can be refused is refused before the model loads. With no `out`, the translation goes to standard output.
    Two arguments apply only to a file of lines: `layout` is one of those in `layouts.py`, and `force` names files of
    translations that are to be scored instead of searching.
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
        columns: Sequence[str] = (),
    ) -> None:
        self.path = path
        self.out = out
        self.options = options
        self.encoding = encoding
        self.layout = layout
        self.force = list(force)
        self.columns = list(columns)
        paths.check_files(path, self.force, out)
        self.kind = self._choose_kind(kind)
        self._may_be_structured = not kind and uncompressed(path).suffix.lower() != ".txt"
        self._line_count: int | None = None
        self._catalogue: Path | None = None  # This is the output, if it is a catalogue that exists.
        if columns and not (self.kind in FORMATS and FORMATS[self.kind].is_table):
            problem = Message(Argument("columns"), f" is for tables, and {display_name(path)} is read as {self.kind}.")
            raise NmtError(problem, Message("Drop it, or add ", Argument("kind", "csv"), "."))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Claim the output, so that no other process writes it meanwhile, and check the files ahead of the work."""
        inputs = [*self.force, *paths.glossary_and_memory_files(self.options)]
        if self.kind != "xcstrings":  # That holds every language and only gains one, so it may be its own output.
            inputs.insert(0, self.path)
        with claim_file(self.out, inputs) if self.out else nullcontext():
            self._catalogue = paths.catalogue_to_merge(self.path, self.kind, self.out)
            if self.kind == "text":
                self._line_count = paths.count_lines(self.path, self.force, self.encoding, self._read_chunks())
            yield

    def run(
        self, translator: "ContextProvider", progress: Progress | None, typed: Iterator[list[str]] | None = None
    ) -> Counter[str]:
        """Write the translation, and return how many lines or segments have each problem.

        `typed` has the lines that a user types at a terminal, which are then read instead of the file.
        """
        from nmt.translating.files.journal import open_journal

        options = self.options
        if self.kind != "text":
            from nmt.translating.files.documents import REQUIRED_OPTIONS

            options = options | REQUIRED_OPTIONS
        context = translator.context(options)
        report = ProblemReport()
        document_problems: Counter[str] = Counter()
        job_key = self.kind, self.layout, paths.settings_key(context, self.options)
        with open_journal(None if typed else self.out, context, job_key) as journal:
            if self.kind == "text":
                self._translate_lines(context, journal, report, progress, typed)
            else:
                document_problems = self._translate_document(context, journal, report, progress)
        if not context.options.quiet:
            report.log()
        return report.counts + document_problems

    def _choose_kind(self, requested: str | None) -> str:
        """The format to read the input as: the one that was requested, or else the one that its name shows."""
        name = uncompressed(self.path)
        if requested and requested not in (*FORMATS, "text"):
            raise NmtError(Message(Argument("kind", requested), " is unknown."), f"Use {', '.join(FORMATS)} or text.")
        kind = requested or kind_of(name)
        if not requested and kind and FORMATS[kind].shares_extension and self.path.is_file():
            kind = kind_of_file(open_input(self.path, self.encoding))
        if not kind:
            if structure := structure_of(name):
                raise self._structured_input_error(structure)
            return "text"
        if kind == "text":
            return kind

        if self.layout != "text":
            raise NmtError(
                Message(
                    _ARGUMENT_BY_LAYOUT[self.layout], f" is for lines, and {display_name(self.path)} is read as {kind}."
                ),
                Message("Drop it, or give ", _AS_TEXT, "."),
            )
        output_kind = kind_of(uncompressed(self.out)) if self.out else None
        if not requested and output_kind not in (None, kind):
            raise NmtError(
                f"{self.path} is {kind}, and {self.out} would be {output_kind}.",
                Message("Give both one extension, or add ", Argument("kind", kind), "."),
            )
        return kind

    def _structured_input_error(self, structure: str) -> NmtError:
        """The error for an input that would be translated line by line, but looks like a structured format."""
        name = display_name(self.path)
        kind = structure if structure in FORMATS else KIND_OF_STRUCTURE.get(structure)
        if kind and not structure_of(uncompressed(self.path)):
            return NmtError(
                f"{name} looks like {structure}.",
                Message("Add ", Argument("kind", kind), ", or ", _AS_TEXT, " for lines."),
            )
        return NmtError(
            f"{name} looks like {structure}, which nmt cannot write back, and which translating its lines would break.",
            Message("Extract its text first, or add ", _AS_TEXT, " if its lines are prose."),
        )

    def _read_chunks(self) -> Iterator[list[str]]:
        """Yield the input's lines as they arrive. The first chunk with text is checked for a structured format."""
        max_lines = max(1, _MAX_TRANSLATIONS_PER_CHUNK // (self.options.get("n_best") or 1))
        is_blank = True
        for lines in read_batches(self.path, encoding=self.encoding, max_lines=max_lines):
            if is_blank and not all(map(INVISIBLE.fullmatch, lines)):
                is_blank = False
                self._check_is_not_structured(lines)
            yield lines
        if is_blank:
            paths.check_output_is_not_wiped(self.path, self.out)

    def _check_is_not_structured(self, lines: list[str]) -> None:
        if not self._may_be_structured:
            return
        beginning = "\n".join([*lines[:_LINES_TO_RECOGNIZE], ""])
        if structure := recognize(beginning):
            raise self._structured_input_error(structure)

    def _translate_lines(
        self,
        context: "Context",
        journal: "Journal",
        report: ProblemReport,
        progress: Progress | None,
        typed: Iterator[list[str]] | None,
    ) -> None:
        from nmt.translating.files.journal import in_chunks
        from nmt.translating.files.lines import translate_chunk, warn_if_wrapped

        chunks = typed or self._read_chunks()
        if not (typed or self.force or context.options.quiet or context.options.bare):
            chunks = warn_if_wrapped(chunks)
        if self.out and not typed:
            chunks = in_chunks(chain.from_iterable(chunks), len, context)

        on_progress = with_total(progress, self._line_count)
        line_offset = 0
        with paths.open_output(self.out) as write:
            for chunk in paths.with_forced_lines(chunks, self.force, self.encoding):
                work = partial(translate_chunk, context, self.layout, chunk, line_offset, on_progress)
                results = journal.replay_or_run(chunk, work)
                write("".join(f"{text}\n" for text, _ in results).encode(errors="backslashreplace"))
                for number, (_, problems) in enumerate(results, line_offset + 1):
                    report.add(number, problems)
                line_offset += len(results)
            if line_offset == 0:
                paths.check_output_is_not_wiped(self.path, self.out)

    def _translate_document(
        self, context: "Context", journal: "Journal", report: ProblemReport, progress: Progress | None
    ) -> Counter[str]:
        """Write the document, and count its own problems. The `report` gets those of its segments."""
        from nmt.documents.rewriting import DocumentTranslation, fill_translations
        from nmt.translating.files.documents import log_matches, translate_document_segments

        file = open_input(self.path, self.encoding)
        if not FORMATS[self.kind].is_archive and all(map(INVISIBLE.fullmatch, file.text_chunks())):
            paths.check_output_is_not_wiped(self.path, self.out)
        translate = partial(translate_document_segments, context, journal, report, progress)
        paths.check_named_language(self.path, self.kind, self._catalogue, context.language_codes[1])
        document = DocumentTranslation(
            file,
            self.kind,
            *context.language_codes,
            encoding=self.encoding,
            memory_lookup=context.memory.match,
            existing=self._catalogue,
            columns=self.columns,
        )
        fill_translations(document.segments, translate)
        content = document.finish()
        with paths.open_output(self.out) as write:
            write(content)
        log_matches(context, document.matches)
        return document.problems
