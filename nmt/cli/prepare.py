from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmt.cli import options, terminal
from nmt.cli.options import flag
from nmt.cli.wording import WORDING
from nmt.errors import NmtError
from nmt.system.records import to_json

if TYPE_CHECKING:
    from nmt.corpus.report import PrepareReport

_HELD_OUT = "a file of pairs, or the PREFIX of `PREFIX.en` and `PREFIX.de`. Repeatable. Default: drawn from the data."


def prepare(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CORPUS | RECIPE | FILE...]",
            help="`demo`, `multi30k-en-de`, `multi30k-en-fr`, `wmt14-en-de`, `wmt14-en-fr` or the reverse of one, "
            "such as `demo-de-en`; a recipe; or files and folders. Default: `base`, for WMT14 English-German.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Default: `prepared/CORPUS`, or `prepared/SOURCE-TARGET` for files.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="The languages to translate from. Default: the files'.")] = None,
    target: Annotated[
        str | None, typer.Option(help="Those to translate into, as in `de,fr`. Default: the files'.")
    ] = None,
    both_directions: Annotated[bool, flag("--both-directions", "Also learn every pair the other way round.")] = False,
    columns: Annotated[
        str | None, typer.Option(help="The source's and target's columns, by title or number, as in `2,3`.")
    ] = None,
    encoding: options.Encoding = None,
    unconfirmed: Annotated[
        bool, flag("--unconfirmed", "Also take translations that their file marks as fuzzy or unconfirmed.")
    ] = False,
    valid: Annotated[list[Path] | None, typer.Option(metavar="PREFIX", help=f"The validation set: {_HELD_OUT}")] = None,
    test: Annotated[list[Path] | None, typer.Option(metavar="PREFIX", help=f"The test set: {_HELD_OUT}")] = None,
    vocab_size: Annotated[
        int | None, typer.Option(min=1, max=1_000_000, help="Pieces to learn. Default: a size that suits the corpus.")
    ] = None,
    lowercase: Annotated[bool, flag("--lowercase", "Make a model that reads and writes no capitals.")] = False,
    vocabulary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL",
            help="Reuse the vocabulary of a run, model folder, prepared folder or pretrained model, to fine-tune it.",
        ),
    ] = None,
    max_length: Annotated[
        int | None, typer.Option(help="Drop pairs with more pieces than this on a side. Default: 256.")
    ] = None,
    max_ratio: Annotated[
        float | None,
        typer.Option(help="Drop pairs with one side this many times as long as the other, or `inf`. Default: 2.5."),
    ] = None,
    mirror: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="A folder or URL that has a named corpus's files. Default: `$NMT_MIRROR`."),
    ] = None,
    threads: options.Threads = None,
    dump: Annotated[
        bool, flag("--dump", "Print each pair that cleaning keeps as a JSON line, and write nothing.")
    ] = False,
) -> None:
    """Clean parallel text, learn a vocabulary, and write the data that `nmt train` reads.

    Files may be line-aligned pairs, TSV, CSV, xlsx, JSON, Parquet, TMX, XLIFF, gettext PO, or WMT's SGML and XML,
    alone or mixed, and inside gzip, bzip2, xz or zip.
    """
    from nmt.corpus import preparing
    from nmt.corpus.inputs import ReadOptions

    reading = ReadOptions(source, target, columns, encoding, unconfirmed, both_directions)
    shared: dict = {"max_length": max_length, "max_ratio": max_ratio, "mirror": mirror, "threads": threads}
    if dump:
        for pairs in filter(None, preparing.kept_pairs(*inputs or [], reading=reading, **shared)):
            terminal.result("\n".join(map(to_json, pairs)))
        return
    shared |= {"out": out, "valid": valid, "test": test, "vocab_size": vocab_size, "lowercase": lowercase}
    donor, *others = dict.fromkeys(vocabulary or [""])
    if others:
        raise NmtError(f"--vocabulary names both {donor} and {others[0]}, and the data can have only one.", "Drop one.")
    with terminal.progress() as progress:
        report = preparing.prepare(*inputs or [], **vars(reading), **shared, vocabulary=donor, progress=progress)
    _show(report)


def _show(report: "PrepareReport") -> None:
    from nmt.corpus.prepared import DROPPED

    entries, pair = report.read + sum(report.skipped.values()), f"{report.source_language} to {report.target_language}"
    rows = [("Read", entries, f"{'entries' if report.skipped else 'pairs'}, {pair}")]
    rows += [("  Skipped", count, reason) for reason, count in report.skipped.items()]
    rows += [("  Dropped", count, reason) for reason, count in report.dropped.items()]
    rows += [("  Training", report.pairs["train"], "pairs kept")]
    titles = {"valid": "Validation", "test": "Test"}
    rows += [(f"  {titles[s]}", report.pairs[s], "pairs held out") for s in titles if s not in report.overlap]
    for split, (sources, pairs) in report.overlap.items():
        note = f"pairs given; found in the training files: {sources:,} by source, {pairs:,} by pair"
        rows += [(titles[split], report.pairs[split], note)]
    if len(report.parts) > 1:
        rows += [(f"Part {name}", count, "training pairs") for name, count in report.parts.items()]
    rows += [("Vocabulary", report.vocabulary_size, "pieces")]
    if report.unknown_share is not None:
        added, share = report.added_characters, f"{report.unknown_share:.2%} of the text's pieces were unknown"
        rows += [("  Added", len(added), f"characters; {share}" + f": {' '.join(added[:40])}" * bool(added))]
    if len(report.files) > 1:
        counts = ((f.name, f.read + f.skipped, f.skipped, f.dropped, f.train, f.held_out) for f in report.files)
        header = ["File", "Read", "Skipped", "Dropped", "Training", "Held out"]
        terminal.table(([name, *(f"{count:,}" for count in numbers)] for name, *numbers in counts), header)
        terminal.result("")
    width = max(len(f"{count:,}") for _, count, _ in rows)
    terminal.table((title, f"{count:>{width},} {note}") for title, count, note in rows)
    dropped = f", with the dropped pairs in {DROPPED}" if report.dropped else ""
    terminal.result(terminal.printable(f"Wrote {report.folder}{dropped}."))
    terminal.result(terminal.printable(f"Next: {WORDING.call(report.next_step)}"))
