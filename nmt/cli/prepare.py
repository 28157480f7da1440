"""`nmt prepare` turns parallel text into data to train on."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.cli.options import flag
from nmt.cli.prepare_display import print_report
from nmt.errors import NmtError
from nmt.system.records import to_json

_HELD_OUT_HELP = (
    "this file of pairs, or from files such as `PREFIX.en` and `PREFIX.de`. Repeat the option for more. "
    "By default the set is sampled from the data."
)


def prepare(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CORPUS | RECIPE | FILE...]",
            help="Prepare a named corpus, a recipe's corpus, or your own files, folders and prepared data. The names "
            "are `demo`, `multi30k-en-de`, `multi30k-en-fr`, `wmt14-en-de`, `wmt14-en-fr` and their reverses, such as "
            "`demo-de-en`. Default: the recipe `base`, for WMT14 English-German.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write to this folder. Default: `prepared/CORPUS`, or `prepared/SOURCE-TARGET` for files."),
    ] = None,
    source: Annotated[
        str | None, typer.Option(help="Translate from these languages. By default the files decide.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="Translate into these languages, as in `de,fr`. By default the files decide.")
    ] = None,
    both_directions: Annotated[bool, flag("--both-directions", "Also learn every pair the other way round.")] = False,
    columns: Annotated[
        str | None,
        typer.Option(help="Read the source and the target from these columns, by title or number, as in `2,3`."),
    ] = None,
    encoding: options.Encoding = None,
    unconfirmed: Annotated[
        bool, flag("--unconfirmed", "Also take translations that their file marks as fuzzy or unconfirmed.")
    ] = False,
    valid: Annotated[
        list[Path] | None, typer.Option(metavar="PREFIX", help=f"Read the validation set from {_HELD_OUT_HELP}")
    ] = None,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="PREFIX", help=f"Read the test set from {_HELD_OUT_HELP}")
    ] = None,
    vocab_size: Annotated[
        int | None,
        typer.Option(
            min=1, max=1_000_000, help="Learn this many subword pieces. Default: a number that suits the corpus."
        ),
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
        int | None, typer.Option(help="Drop pairs with more subword pieces than this on either side. Default: 256.")
    ] = None,
    max_ratio: Annotated[
        float | None,
        typer.Option(
            help="Drop pairs with one side this many times as long as the other. `inf` drops none. Default: 2.5."
        ),
    ] = None,
    keep_noise: Annotated[
        bool,
        flag(
            "--keep-noise",
            "Keep copies, stray markup, and pairs that are garbled, tokenised, swapped, misaligned or in another "
            "language as they are.",
        ),
    ] = False,
    mirror: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Fetch a named corpus's files from this folder or URL. Default: `$NMT_MIRROR`."
        ),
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

    inputs = inputs or []
    reading = ReadOptions(source, target, columns, encoding, unconfirmed, both_directions)
    common: dict[str, Any] = {
        "max_length": max_length,
        "max_ratio": max_ratio,
        "keep_noise": keep_noise,
        "mirror": mirror,
        "threads": threads,
    }
    if dump:
        for pairs in preparing.kept_pairs(*inputs, reading=reading, **common):
            if pairs:
                terminal.print_result("\n".join(map(to_json, pairs)))
        return

    reused_vocabulary = _single_vocabulary(vocabulary)
    with terminal.progress() as progress:
        report = preparing.prepare(
            *inputs,
            **vars(reading),
            **common,
            out=out,
            valid=valid,
            test=test,
            vocab_size=vocab_size,
            lowercase=lowercase,
            vocabulary=reused_vocabulary,
            progress=progress,
        )
    print_report(report)


def _single_vocabulary(names: list[str] | None) -> str:
    """The value of `--vocabulary`, which may be repeated only with the same name. It is empty if there is none."""
    if not names:
        return ""
    first, *others = dict.fromkeys(names)
    if others:
        raise NmtError(f"--vocabulary names both {first} and {others[0]}, and the data can have only one.", "Drop one.")
    return first
