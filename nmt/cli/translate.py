"""`nmt translate` translates lines of text, or a document."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import typer

from nmt.cli import options, terminal
from nmt.documents.registry import FORMATS
from nmt.errors import Argument, Message, NmtError
from nmt.system.cores import keep_freed_memory
from nmt.translating.files.job import FileJob, create_job
from nmt.translating.files.paths import STANDARD_STREAM, is_standard_output
from nmt.translating.options import Options

_ALLOWED_WITH_FORCE = ("alpha", "source", "target", "align", "bare")
InputKind: Any = Literal["text", *FORMATS]


@options.with_translation_options()
def translate(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="[INPUT]",
            help="Translate this text file, document or folder. Default: standard input.",
            show_default=False,
        ),
    ] = STANDARD_STREAM,
    model: options.Models = None,
    out_name: Annotated[
        str | None,
        typer.Option(
            "--out",
            metavar="PATH",
            help="Write to this folder, or this file, which may end in `.gz`, `.bz2` or `.xz`. "
            "An existing catalogue is merged with the new translations.",
        ),
    ] = None,
    output_format: Annotated[
        Literal["text", "jsonl"],
        typer.Option("--format", help="Write the output in this format. `jsonl` adds scores, confidence and problems."),
    ] = "text",
    kind: Annotated[
        InputKind | None,
        typer.Option(
            "--as",
            help="Read the input as this kind of file. `prose` joins wrapped lines. By default its extension decides.",
        ),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            metavar="NAME",
            help="Translate this column of a table into a new column. Give its title, letter or number. "
            "Repeat it for more columns.",
        ),
    ] = None,
    force: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="TARGETS",
            help="Score the translations in this file, line by line, instead of translating. Repeat it for more files.",
        ),
    ] = None,
    encoding: options.Encoding = None,
    mirror: options.Mirror = None,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    threads: options.Threads = None,
    **translation_options: Any,
) -> None:
    """Translate documents, or plain text with one line of output for each line of input."""
    if force:
        _check_allowed_with_force(translation_options)
    if "align" in translation_options and output_format != "jsonl":
        raise NmtError("--align needs --format jsonl, which has a place for the links.", "Add it.")
    out = _output_path(out_name, path)

    layout = _choose_layout(output_format, is_forced=bool(force), is_n_best="n_best" in translation_options)
    job = create_job(
        path,
        out,
        cast(Options, translation_options),
        kind=kind,
        encoding=encoding,
        layout=layout,
        force=force or (),
        columns=columns or (),
    )
    with job.claimed(), _reporting_on_output(job.kind, out):
        from nmt.translating.translator import Translator

        may_download = not model and translation_options.keys() >= {"source", "target"}
        with terminal.progress() if may_download else nullcontext() as progress:
            translator = Translator.for_options(
                model or None, job.options, mirror, progress, device=device, precision=precision, threads=threads
            )
        keep_freed_memory()
        # Where the text is on the screen there is no progress bar, which would mix with it.
        if isinstance(job, FileJob) and job.kind == "text" and path == STANDARD_STREAM and sys.stdin.isatty():
            job.run(translator, None, terminal.prompt_for_lines(encoding))
        elif job.kind == "text" and not out and sys.stdout.isatty():
            job.run(translator, None)
        else:
            with terminal.progress() as progress:
                job.run(translator, progress)


def _output_path(name: str | None, source: Path) -> Path | None:
    """Where the translation goes, or None for standard output. A `Path` would forget the slash that marks a folder."""
    if name is None or is_standard_output(Path(name)):
        return None
    if name.endswith(("/", "/.")) and not source.is_dir():
        example = Path(name, "translation.txt" if source == STANDARD_STREAM else source.name)
        raise NmtError(f"{name} is a folder.", Message("Name a file, as in ", Argument("out", example), "."))
    return Path(name)


def _reporting_on_output(kind: str, out: Path | None) -> AbstractContextManager[None]:
    if out is None:
        return terminal.writing_results()
    if kind in FORMATS and FORMATS[kind].is_catalogue:  # It is merged, and loses nothing.
        return nullcontext()
    return terminal.noting_replacement(out)


def _check_allowed_with_force(translation_options: dict[str, Any]) -> None:
    """Refuse the options of the search. Turning one off, as with `--no-retry`, does no harm."""
    for name, value in translation_options.items():
        if name not in _ALLOWED_WITH_FORCE and value is not False:
            raise NmtError(Message(Argument(name), " does not go with --force, which does not search."), "Drop one.")


def _choose_layout(output_format: str, *, is_forced: bool, is_n_best: bool) -> str:
    """The name of the layout in which `FileJob` writes each line's result."""
    if output_format == "jsonl":
        return "jsonl"
    if is_forced:
        return "score"
    if is_n_best:
        return "n-best"
    return "text"
