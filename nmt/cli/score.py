"""`nmt score` scores translations, or a model by its translations."""

import select
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nmt.cli import options, score_display, terminal
from nmt.cli.options import Split, flag, panel_option
from nmt.errors import NmtError
from nmt.store import runs
from nmt.system.cores import keep_freed_memory
from nmt.translating.options import ON_BY_DEFAULT

if TYPE_CHECKING:
    from nmt.scoring.metrics import Scorer
    from nmt.scoring.texts import NamedText
    from nmt.translating.evaluating import Evaluation

_STDIN = Path("-")
_SECONDS_BEFORE_WAITING_NOTE = 3


@options.with_translation_options("source", "beam", "alpha", "exact", "fast", *ON_BY_DEFAULT, "bare")
def score(
    hypotheses: Annotated[
        list[Path] | None,
        typer.Argument(help="Score the translations in these files, one for each system. Default: standard input."),
    ] = None,
    ref: Annotated[
        list[Path] | None,
        typer.Option(help="Read references from this file. Repeat it for more. Default: the run's held-out set."),
    ] = None,
    model: options.Models = None,
    split: Annotated[
        list[Split] | None, typer.Option(help="Use this held-out set of the run. Repeat it for both. Default: `test`.")
    ] = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
    target: Annotated[
        str | None,
        panel_option(
            "Metrics",
            "Name the language of the references, which a model then translates into. "
            "By default it comes from the run, or from the references' file name or script.",
        ),
    ] = None,
    tokenize: Annotated[
        str | None,
        panel_option(
            "Metrics",
            "Tokenise for BLEU with `13a`, `moses`, `none`, `intl`, `char`, `zh`, `ja-mecab` or `ko-mecab`.",
        ),
    ] = None,
    lowercase: Annotated[bool, flag("--lowercase", "Ignore case.", "Metrics")] = False,
    paper: Annotated[
        bool, flag("--paper", "Translate as with `--bare`, and add BLEU as the paper computes it.", "Metrics")
    ] = False,
    ter: Annotated[bool, flag("--ter", "Add TER, the edit rate, for lines of up to 500 words.", "Metrics")] = False,
    confidence: Annotated[bool, flag("--confidence", "Give 95% intervals for a single system too.", "Detail")] = False,
    sentences: Annotated[bool, flag("--sentences", "Score each sentence, in tab-separated rows.", "Detail")] = False,
    differences: Annotated[
        int, panel_option("Detail", "Show the N sentences where two systems differ most.", min=0, metavar="N")
    ] = 0,
    inputs: Annotated[
        list[Path] | None,
        panel_option("Search", "Translate this file instead of a held-out set. Repeat it for more files.", "--input"),
    ] = None,
    precision: Annotated[
        str | None,
        panel_option(
            "Search", "Translate in this precision, as `nmt translate` does. Default: `auto`; `float32` with `--paper`."
        ),
    ] = None,
    mirror: options.Mirror = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    **translation_options: Any,
) -> None:
    """Score translations with sacreBLEU and chrF, or compare several systems.

    With nothing to read, it translates the newest run's test set and scores that. Several files are compared
    with the first, by 95% intervals and a paired bootstrap test. That covers the choice of sentences, and not the
    luck of training.
    """
    from nmt.scoring.caveats import has_short_lines, warn_of_other_quotes, warn_of_short_lines
    from nmt.scoring.report import score_systems
    from nmt.scoring.texts import read_text
    from nmt.scoring.tokenizers import check_tokenizer
    from nmt.translating.evaluating import Evaluation

    if tokenize:
        check_tokenizer(tokenize)
    hypotheses = hypotheses or []
    ref = ref or []
    inputs = inputs or []
    must_translate = bool(translation_options or inputs or precision)
    may_translate = bool(must_translate or model or split or not ref)
    if hypotheses and must_translate:
        raise NmtError("--input, --precision and the search's options are for a model.", "Drop them, or the files.")
    if inputs and (split or not ref):
        raise NmtError("--input takes its references from --ref, and goes without --split.")
    if mirror and not inputs:
        raise NmtError("--mirror is for Firefox's models, which have no held-out set.", "Give --input and --ref.")
    if [*hypotheses, *ref, *inputs].count(_STDIN) > 1:
        raise NmtError("Standard input (-) can be read only once.", "Name a file for the others.")
    if hypotheses and not (ref or model or runs.RUNS.is_dir()):
        raise NmtError("There are no references, and no run to take them from.", "Name their file with --ref.")

    references = [read_text(path, encoding) for path in ref]
    systems = [] if must_translate else _read_systems(hypotheses, encoding, may_translate)
    evaluation = Evaluation(systems, references, model or [])
    if inputs:
        evaluation.use_inputs([read_text(path, encoding) for path in inputs])
    elif not (ref and systems):
        evaluation.use_splits(split or ["test"], translation_options.get("source"), target)
    elif model or split:
        terminal.print_warning("--model and --split are not used when translations and --ref are given.")

    if not systems:
        keep_freed_memory()
        if paper:
            translation_options = {"bare": True} | translation_options
        if not precision:
            precision = "float32" if paper else "auto"
        with terminal.progress() as progress:
            evaluation.translate(
                progress, precision, translation_options, target, mirror, device=device, threads=threads
            )

    scorer = _create_scorer(evaluation, ref, target=target, lowercase=lowercase, tokenize=tokenize, ter=ter)
    with terminal.progress() as progress:
        scores = score_systems(scorer, progress, paper, confidence, sentences, differences)
    is_short = has_short_lines(scorer, scores[0])
    if is_short and not sentences:  # The BLEU of a sentence leaves out the n-grams that it is too short for.
        warn_of_short_lines()
    warn_of_other_quotes(scorer, scores)
    if as_json:
        score_display.print_json(scores, evaluation.search)
    elif sentences:
        score_display.print_sentence_scores(scores)
    else:
        score_display.print_corpus_scores(scores, has_short_lines=is_short)


def _read_systems(paths: list[Path], encoding: str | None, may_translate: bool) -> list["NamedText"]:
    """Read each system's translations from its file, or else from standard input. With none, a model translates."""
    from nmt.scoring.texts import read_text

    if paths:
        return [read_text(path, encoding) for path in paths]
    systems = _read_piped_system(encoding, may_translate)
    if not (systems or may_translate):
        raise NmtError(
            "No translations to score.", "Name a file, pipe them in, or have a model translate --input FILE."
        )
    return systems


def _read_piped_system(encoding: str | None, may_translate: bool) -> list["NamedText"]:
    """Read translations from standard input, however long they take. A terminal or an empty stream gives no system."""
    from nmt.scoring.texts import read_text

    if sys.stdin is None or sys.stdin.isatty():
        return []
    if may_translate:
        with suppress(OSError):  # Not every stream can be watched.
            readable, _, _ = select.select([sys.stdin], [], [], _SECONDS_BEFORE_WAITING_NOTE)
            if not readable:
                terminal.print_message(
                    "Waiting for translations on standard input. To score a model instead, add `< /dev/null`."
                )
    text = read_text(_STDIN, encoding)
    return [text] if len(text) else []


def _create_scorer(
    evaluation: "Evaluation",
    reference_paths: list[Path],
    *,
    target: str | None,
    lowercase: bool,
    tokenize: str | None,
    ter: bool,
) -> "Scorer":
    """Set up the metrics. The model and the references decide the case and the language where the flags do not."""
    from nmt.scoring.metrics import Scorer
    from nmt.scoring.texts import language_in_suffixes
    from nmt.scoring.tokenizers import reference_language

    if evaluation.lowercase:
        terminal.print_message("The model's vocabulary is in lower case, so the score ignores case.")
        lowercase = True
    if not target:
        named_language = language_in_suffixes(reference_paths[0]) if reference_paths else None
        target = reference_language(evaluation.references[0], evaluation.language, named_language)
    scorer = Scorer(evaluation.systems, evaluation.references, target, lowercase, tokenize, ter)
    scorer.warn_of_other_conventions()
    return scorer
