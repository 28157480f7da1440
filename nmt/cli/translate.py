"""`nmt translate`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import typer

from nmt.cli import options, terminal
from nmt.documents.registry import FORMATS
from nmt.errors import Argument, Message, NmtError
from nmt.system.cores import keep_freed_memory
from nmt.translating.files.job import FileJob
from nmt.translating.files.paths import STANDARD, is_standard_output
from nmt.translating.options import Options

_ALLOWED_WITH_FORCE = ("alpha", "source", "target", "align", "bare")
Kind: Any = Literal["text", *FORMATS]


@options.searching()
def translate(
    path: Annotated[
        Path, typer.Argument(metavar="[INPUT]", help="Text or a document. Default: stdin.", show_default=False)
    ] = STANDARD,
    model: options.Models = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write to this file, also `.gz`, `.bz2` or `.xz`. PO and XLIFF are merged."),
    ] = None,
    form: Annotated[
        Literal["text", "jsonl"], typer.Option("--format", help="`jsonl` adds scores, confidence and problems.")
    ] = "text",
    kind: Annotated[
        Kind | None,
        typer.Option("--as", help="Read the input as this. `prose` joins wrapped lines. Default: by its extension."),
    ] = None,
    force: Annotated[
        list[Path] | None,
        typer.Option(metavar="TARGETS", help="Score these translations of the input, line by line; repeatable."),
    ] = None,
    encoding: options.Encoding = None,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    threads: options.Threads = None,
    **search: Any,
) -> None:
    """Translate text, a line out for each line in, or a document."""
    if force and (given := [name for name in search if name not in _ALLOWED_WITH_FORCE and search[name] is not False]):
        raise NmtError(Message(Argument(given[0]), " does not go with --force, which does not search."), "Drop one.")
    if "align" in search and form != "jsonl":
        raise NmtError("--align needs --format jsonl, which has a place for the links.", "Add it.")
    out = None if out and is_standard_output(out) else out
    layout = "jsonl" if form == "jsonl" else "score" if force else "n-best" if "n_best" in search else "text"
    job = FileJob(path, out, cast(Options, search), kind=kind, encoding=encoding, layout=layout, force=force or ())
    with job.claimed():
        from nmt.translating.translator import Translator

        translator = Translator.load(model or None, device=device, precision=precision, threads=threads)
        keep_freed_memory()
        is_typed = job.kind == "text" and path == STANDARD and sys.stdin.isatty()
        is_on_screen = is_typed or (job.kind == "text" and not out and sys.stdout.isatty())
        with nullcontext() if is_on_screen else terminal.progress() as bar:  # A bar would mix with the text.
            job.run(translator, bar, terminal.typed(encoding) if is_typed else None)
