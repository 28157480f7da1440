"""`nmt translate`."""

import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nmt.cli import options, terminal
from nmt.errors import NmtError, named
from nmt.system.claims import claim_file
from nmt.system.cores import keep_freed_memory
from nmt.text.lines import read_batches
from nmt.translating import files

if TYPE_CHECKING:
    from nmt.translating.translator import Translator

_TRANSLATIONS_AT_ONCE = 10_000


@options.searching()
def translate(
    path: Annotated[
        Path, typer.Argument(metavar="[INPUT]", help="Text or a document. Default: stdin.", show_default=False)
    ] = files.STANDARD,
    model: options.Models = None,
    out: Annotated[
        Path | None, typer.Option(help="Write to this file, compressed if it ends in `.gz`, `.bz2` or `.xz`.")
    ] = None,
    form: Annotated[
        Literal["text", "jsonl"], typer.Option("--format", help="`jsonl` adds scores, confidence and problems.")
    ] = "text",
    kind: Annotated[
        Literal["text", "po", "xliff", "srt", "vtt", "html", "markdown"] | None,
        typer.Option("--as", help="Read the input as this. Default: a document if both names have its extension."),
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
    if force and (given := [name for name in search if name not in ("alpha", "source", "target", "align")]):
        raise NmtError(f"{named(given[0])} does not go with --force, which does not search. Drop one.")
    if "align" in search and form != "jsonl":
        raise NmtError("--align needs --format jsonl, which has a place for the links. Add it.")
    force, out = force or [], None if out and files.is_standard_output(out) else out
    layout = "jsonl" if form == "jsonl" else "score" if force else "n-best" if "n_best" in search else "text"
    files.check_files(path, force, out)
    document = _kind_of_document(path, out, kind, layout)
    with claim_file(out, [path, *force, *files.tables(search)]) if out else nullcontext():
        total = None if document else files.count_lines(path, force, encoding)

        from nmt.translating.translator import Translator

        translator = Translator.load(model or None, device=device, precision=precision, threads=threads)
        keep_freed_memory()
        if document:
            counts: Counter[str] | None = _document(translator, path, out, document, encoding, search)
        else:
            counts = _lines(translator, path, out, force, layout, total, encoding, search)
    if counts is not None:
        from nmt.translating.problems import summary

        terminal.say(summary(counts))


def _kind_of_document(path: Path, out: Path | None, kind: str | None, layout: str) -> str | None:
    if kind not in (None, "text") and layout != "text":
        flag = {"jsonl": "--format jsonl", "score": "--force", "n-best": "--n-best"}[layout]
        raise NmtError(f"{flag} does not go with --as {kind}, which writes a document. Drop one.")
    if kind or layout != "text" or path == files.STANDARD:
        return None if kind == "text" else kind
    from nmt.text.kinds import kind_of

    read, written = kind_of(path), out and kind_of(out)
    if read and not written:
        terminal.warn(f"{path} is translated line by line. Add --as {read} to keep its structure, or --as text.")
    elif read and read != written:
        raise NmtError(f"{path} is {read}, and {out} would be {written}. Give both one extension, or add --as {read}.")
    return read if written else None


def _document(
    translator: "Translator", path: Path, out: Path | None, kind: str, encoding: str | None, search: Any
) -> Counter[str]:
    from nmt.translating.documents import translate_document

    with terminal.progress() as bar:
        content, counts = translate_document(translator, path, kind, encoding, bar, search)
    with files.writing(out) if out else nullcontext(sys.stdout.buffer) as file:
        file.write(content)
        file.flush()
    return counts


def _lines(
    translator: "Translator",
    path: Path,
    out: Path | None,
    force: list[Path],
    layout: str,
    total: int | None,
    encoding: str | None,
    search: Any,
) -> Counter[str] | None:
    """The counts of problems, but not for plain lines, which are not to wait for the checks."""
    from nmt.translating.records import counting, forced, records

    typed = path == files.STANDARD and sys.stdin.isatty()
    most = max(1, _TRANSLATIONS_AT_ONCE // (search.get("n_best") or 1))
    chunks = terminal.typed(encoding) if typed else read_batches(path, encoding=encoding, lenient=True, most=most)
    counts = Counter[str]() if layout == "jsonl" or search.keys() & {"protect", "glossary", "memory"} else None
    on_screen = typed or (not out and sys.stdout.isatty())  # where a bar would mix with the text
    output = files.writing_lines(out) if out else nullcontext(terminal.result)
    with output as write, nullcontext() if on_screen else terminal.progress() as bar:

        def show(stage: str, done: int, _: int | None) -> None:
            if bar:
                bar(stage, done, total)

        if force:
            results = forced(translator, files.paired(chunks, force, encoding), show, **search)
        else:
            results = translator.stream(chunks, progress=show, **search)
        for lines in records(results if counts is None else counting(results, counts), layout, translator.vocabulary):
            write(lines)
    return counts
