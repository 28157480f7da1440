"""How scores are shown: as a table, sentence by sentence, or as JSON."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from nmt.cli import terminal
from nmt.system.records import to_json

if TYPE_CHECKING:
    from nmt.scoring.report import Score

METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "paper_bleu": "Paper's BLEU"}


def format_score(fields: Mapping[str, Any], metric: str) -> str:
    """Write one metric from the fields of a `Score` as `27.30 ± 0.61 (p = 0.012)`, leaving out what is missing."""
    text = f"{fields[metric]:.2f}"
    interval = fields.get(f"{metric}_interval")
    if interval is not None:
        text += f" ± {interval:.2f}"
    p_value = fields.get(f"{metric}_p_value")
    if p_value:
        text += f" (p = {p_value:.3f})"
    return text


def print_corpus_scores(systems: list["Score"], *, has_short_lines: bool) -> None:
    """Print a table of the systems' scores, followed by the sentences where they differ most, if there are any."""
    signatures = systems[0].signatures
    if has_short_lines:
        signatures = {"chrf": signatures["chrf"]} | signatures
    cells = [[_format_cell(system, metric, has_short_lines) for metric in signatures] for system in systems]
    if len(systems) == 1:
        titles = [METRIC_TITLES[metric] for metric in signatures]
        terminal.print_table(zip(titles, cells[0], signatures.values(), strict=True))
    else:
        _print_several_systems(systems, cells, signatures)
    if reported := systems[0].paper_reported:
        terminal.print_result(
            f"On newstest2014 the paper reports {reported['base']} (base) and {reported['big']} (big)."
        )
    _print_differences(systems)


def print_sentence_scores(systems: list["Score"]) -> None:
    """Print tab-separated values, with a row for each sentence of each system."""
    sentences_by_system = [system.sentences or [] for system in systems]
    metrics = list(sentences_by_system[0][0])
    terminal.print_result("\t".join(["line", "system", *metrics]))
    for line_number, sentences in enumerate(zip(*sentences_by_system, strict=True), 1):
        for system, sentence in zip(systems, sentences, strict=True):
            values = (f"{value:.2f}" for value in sentence.values())
            terminal.print_result("\t".join([str(line_number), terminal.printable(system.name), *values]))


def print_json(systems: list["Score"], search_settings: dict[str, Any]) -> None:
    """Print the scores as one JSON object, in which the fields that hold for all the systems appear only once."""
    last = systems[-1]
    shared: dict[str, Any] = {"signatures": last.signatures}
    if last.paper_bleu is not None:
        shared["paper_reported"] = last.paper_reported
    if last.differences is not None:
        shared["differences"] = [asdict(difference) for difference in last.differences]

    omitted = {*shared, "baseline"}
    records = [
        {key: value for key, value in vars(system).items() if value is not None and key not in omitted}
        for system in systems
    ]
    output: dict[str, Any] = {"systems": records} if len(systems) > 1 else records[0]
    output.update(shared)
    if search_settings:
        output["search"] = search_settings
    terminal.print_result(to_json(output, indent=2))


def _format_cell(system: "Score", metric: str, has_short_lines: bool) -> str:
    text = format_score(vars(system), metric)
    if has_short_lines and metric in ("bleu", "paper_bleu"):
        return f"{text} (lines too short)"
    return text


def _print_several_systems(systems: list["Score"], cells: list[list[str]], signatures: dict[str, str]) -> None:
    rows = [[system.name, *row] for system, row in zip(systems, cells, strict=True)]
    terminal.print_table(rows, header=["System", *(METRIC_TITLES[metric] for metric in signatures)])
    terminal.print_result("\n± is a 95% interval; p is from a paired bootstrap test against the first system.")
    terminal.print_result(
        "Both cover the choice of sentences, and not the luck of training: two seeds of one recipe can differ "
        "significantly.\nTo compare recipes, train several seeds of each with `nmt sweep`."
    )
    terminal.print_table([METRIC_TITLES[metric], signature] for metric, signature in signatures.items())


def _print_differences(systems: list["Score"]) -> None:
    for difference in systems[-1].differences or []:
        terminal.print_result(f"\nLine {difference.line:,}")
        rows = [["reference", "", reference] for reference in difference.references]
        for system, chrf, hypothesis in zip(systems, difference.chrf, difference.hypotheses, strict=True):
            rows.append([system.name, f"chrF {chrf:.1f}", hypothesis])
        terminal.print_table(rows)
