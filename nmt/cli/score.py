"""`nmt score`."""

import select
import sys
from contextlib import suppress
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.cli.options import flag, option
from nmt.errors import NmtError
from nmt.store import runs
from nmt.system.cores import keep_freed_memory
from nmt.system.records import to_json
from nmt.translating.options import REMEDIES

if TYPE_CHECKING:
    from nmt.scoring.report import Score
    from nmt.scoring.texts import Text

_TITLES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "paper_bleu": "Paper's BLEU"}
_SECONDS_BEFORE_A_NOTE = 3
_METRICS, _DETAIL, _SEARCH = "Metrics", "Detail", "Search"


class Split(StrEnum):
    valid = "valid"
    test = "test"


@options.searching("source", "beam", "alpha", "fast", *REMEDIES, "bare")
def score(
    hypotheses: Annotated[
        list[Path] | None, typer.Argument(help="Translations, one file per system. Default: standard input.")
    ] = None,
    ref: Annotated[list[Path] | None, typer.Option(help="References; repeatable. Default: the run's split.")] = None,
    model: options.Models = None,
    split: Annotated[
        list[Split] | None, typer.Option(help="The run's held-out text; repeatable. Default: `test`.")
    ] = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
    target: Annotated[
        str | None,
        option(
            _METRICS,
            "The references' language, and so the model's. Default: from the run, their name or script.",
        ),
    ] = None,
    tokenize: Annotated[
        str | None,
        option(_METRICS, "BLEU's tokeniser: `13a`, `moses`, `none`, `intl`, `char`, `zh`, `ja-mecab` or `ko-mecab`."),
    ] = None,
    lowercase: Annotated[bool, flag("--lowercase", "Ignore case.", _METRICS)] = False,
    paper: Annotated[bool, flag("--paper", "Use the bare search, and add the paper's own BLEU.", _METRICS)] = False,
    ter: Annotated[bool, flag("--ter", "Add TER, the edit rate, for lines of up to 500 words.", _METRICS)] = False,
    confidence: Annotated[bool, flag("--confidence", "Give 95% intervals for a single system.", _DETAIL)] = False,
    sentences: Annotated[bool, flag("--sentences", "Score each sentence, in tab-separated rows.", _DETAIL)] = False,
    differences: Annotated[
        int, option(_DETAIL, "Show the N sentences where two systems differ most.", min=0, metavar="N")
    ] = 0,
    inputs: Annotated[
        list[Path] | None, option(_SEARCH, "Translate this instead of a split; repeatable.", "--input")
    ] = None,
    precision: Annotated[str | None, option(_SEARCH, "As for `translate`, but `float32` with `--paper`.")] = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    **search: Any,
) -> None:
    """Score translations with sacreBLEU and chrF, or compare several systems.

    With nothing to read, it translates the newest run's test set and scores that. Several files are compared
    with the first, by 95% intervals and a paired bootstrap test.
    """
    from nmt.scoring.metrics import Scorer
    from nmt.scoring.report import report
    from nmt.scoring.texts import language_in_name, read_text
    from nmt.scoring.tokenizers import check_tokenizer, language_of
    from nmt.translating.evaluating import Evaluation

    if tokenize:
        check_tokenizer(tokenize)
    must_translate = bool(search or inputs or precision)
    may_translate = must_translate or model or split or not ref
    if hypotheses and must_translate:
        raise NmtError("--input, --precision and the search's options are for a model.", "Drop them, or the files.")
    if inputs and (split or not ref):
        raise NmtError("--input takes its references from --ref, and goes without --split.")
    if [*(hypotheses or []), *(ref or []), *(inputs or [])].count(Path("-")) > 1:
        raise NmtError("Standard input (-) can be read only once.", "Name a file for the others.")
    if hypotheses and not (ref or model or runs.RUNS.is_dir()):
        raise NmtError("There are no references, and no run to take them from.", "Name their file with --ref.")
    references, systems = ([read_text(path, encoding) for path in paths or []] for paths in (ref, hypotheses))
    if not (systems or must_translate):
        systems = _piped(encoding, bool(may_translate))
    if not (systems or may_translate):
        raise NmtError(
            "No translations to score.", "Name a file, pipe them in, or have a model translate --input FILE."
        )

    texts = Evaluation(systems, references, model or [])
    if inputs:
        texts.use_inputs([read_text(path, encoding) for path in inputs])
    elif not (ref and systems):
        texts.use_splits(split or ["test"], search.get("source"), target)
    elif systems and (model or split):
        terminal.warn("--model and --split are not used when translations and --ref are given.")
    if not systems:
        keep_freed_memory()
        if paper:
            precision, search = precision or "float32", {"bare": True} | search
        with terminal.progress() as progress:
            texts.translate(progress, precision or "auto", search, target, device=device, threads=threads)
    if texts.lowercase:
        terminal.say("The model's vocabulary is in lower case, so the score ignores case.")
    language = target or language_of(texts.references[0], texts.language, language_in_name(ref[0]) if ref else None)
    scorer = Scorer(texts.systems, texts.references, language, lowercase or texts.lowercase, tokenize, ter)
    scorer.warn_of_other_conventions()
    with terminal.progress() as progress:
        scores = report(scorer, progress, paper, confidence, sentences, differences)
    if as_json:
        terminal.result(to_json(_as_json(scores) | ({"search": texts.search} if texts.search else {}), indent=2))
    elif sentences:
        _show_sentences(scores)
    else:
        _show_scores(scores)


def _piped(encoding: str | None, may_translate: bool) -> list["Text"]:
    """What standard input holds, however long it takes to come. A terminal holds nothing."""
    from nmt.scoring.texts import read_text

    if sys.stdin is None or sys.stdin.isatty():
        return []
    with suppress(OSError):  # not every stream can be watched
        if may_translate and not select.select([sys.stdin], [], [], _SECONDS_BEFORE_A_NOTE)[0]:
            terminal.say("Waiting for translations on standard input. To score a model instead, add `< /dev/null`.")
    text = read_text(Path("-"), encoding)
    return [text] if len(text) else []


def _as_json(scores: list["Score"]) -> dict[str, Any]:
    """What holds for all the systems stands once."""
    last = scores[-1]
    shared: dict[str, Any] = {"signatures": last.signatures}
    if last.paper_bleu is not None:
        shared["paper_reported"] = last.paper_reported
    if last.differences is not None:
        shared["differences"] = list(map(asdict, last.differences))
    systems = [
        {key: value for key, value in vars(one).items() if value is not None and key not in (*shared, "baseline")}
        for one in scores
    ]
    return ({"systems": systems} if len(scores) > 1 else systems[0]) | shared


def _show_scores(scores: list["Score"]) -> None:
    signatures = scores[0].signatures
    if len(scores) == 1:
        terminal.table([_TITLES[metric], _cell(scores[0], metric), signatures[metric]] for metric in signatures)
    else:
        rows = [[one.name, *(_cell(one, metric) for metric in signatures)] for one in scores]
        terminal.table(rows, ["System", *(_TITLES[metric] for metric in signatures)])
        terminal.result("\n± is a 95% interval; p is from a paired bootstrap test against the first system.")
        terminal.table([_TITLES[metric], signature] for metric, signature in signatures.items())
    if reported := scores[0].paper_reported:
        terminal.result(f"On newstest2014 the paper reports {reported['base']} (base) and {reported['big']} (big).")
    for difference in scores[-1].differences or []:
        terminal.result(f"\nLine {difference.line:,}")
        rows = [["reference", "", line] for line in difference.references]
        for one, chrf, line in zip(scores, difference.chrf, difference.hypotheses, strict=True):
            rows.append([one.name, f"chrF {chrf:.1f}", line])
        terminal.table(rows)


def _cell(system: "Score", metric: str) -> str:
    figure, interval, p = (getattr(system, metric + part, None) for part in ("", "_interval", "_p_value"))
    return f"{figure:.2f}" + ("" if interval is None else f" ± {interval:.2f}") + (f" (p = {p:.3f})" if p else "")


def _show_sentences(scores: list["Score"]) -> None:
    columns = [one.sentences or [] for one in scores]
    terminal.result("\t".join(["line", "system", *columns[0][0]]))
    for number, row in enumerate(zip(*columns, strict=True), 1):
        for one, sentence in zip(scores, row, strict=True):
            figures = (f"{value:.2f}" for value in sentence.values())
            terminal.result("\t".join([str(number), terminal.printable(one.name), *figures]))
