"""Check Firefox's published weights, as nmt runs them, against the scores that Mozilla publishes. It needs a network.

The registry's scores are on the devtest set of FLORES+, release 4.3, from a greedy search in int8 that takes a line
sentence by sentence. BLEU is sacreBLEU's, with the tokenizer 13a. Pairs with Chinese, Japanese or Korean have no BLEU
there, and are judged by chrF. FLORES+ comes from the Hugging Face hub, where you first accept the terms of
openlanguagedata/flores_plus, and then log in with `hf auth login`. `--wmt22` needs no account.

The exit status is 0 if every model passes, 1 if one fails, and 2 if the check could not be made.
"""

import argparse
import json
import sys
from pathlib import Path

import sacrebleu

from nmt import NmtError, Translator
from nmt.cli import terminal
from nmt.cli.wording import WORDING
from nmt.errors import import_extra
from nmt.families.mozilla.registry import Registry
from nmt.families.mozilla.routing import find_route
from nmt.text.languages import best_matches

FLORES = {"repo_id": "openlanguagedata/flores_plus", "repo_type": "dataset", "revision": "4.3"}
FLORES_SUFFIXES = (".jsonl", ".parquet", ".devtest")
METRICS = {"bleu": ("BLEU", sacrebleu.corpus_bleu), "chrf": ("chrF", sacrebleu.corpus_chrf)}
# These are from mozilla/firefox-translations-models, for English to German. They belong to an architecture, and not to
# a checksum, so a model that has been trained again since then may differ.
WMT22_BLEU = {"tiny": 32.1, "base-memory": 33.9}
# nmt rounds more finely than Firefox and has no shortlist, so it may score a little higher. A score that is far higher
# means that the test is not the same.
MAX_BELOW, MAX_ABOVE = 0.5, 2.0


def flores_lines(language, folder):
    """The sentences of a language, from a folder or else from the hub."""
    if folder:
        folder = folder / "devtest" if (folder / "devtest").is_dir() else folder
        return read_sentences(choose_file(language, sorted(folder.glob("*")), folder))
    from huggingface_hub import hf_hub_download, list_repo_files

    try:
        files = [Path(name) for name in list_repo_files(**FLORES) if name.startswith("devtest/")]
        path = hf_hub_download(filename=choose_file(language, files, "FLORES+").as_posix(), **FLORES)
    except NmtError:
        raise
    except Exception as error:  # The client lets through the errors of whichever HTTP library it uses.
        cause = str(error).strip().partition("\n")[0]
        raise NmtError(
            f"Could not download FLORES+ ({cause}).",
            f"Accept the terms of {FLORES['repo_id']} on the hub and run `hf auth login`. Or give --flores or --wmt22.",
        ) from error
    return read_sentences(Path(path))


def choose_file(language, files, place):
    language = "hr" if language == "hbs" else language  # Mozilla scores its Serbo-Croatian model on Croatian.
    by_code = {file.stem: file for file in files if file.suffix in FLORES_SUFFIXES}
    codes = best_matches(language, list(by_code))
    if not codes:
        raise NmtError(f"{place} has no devtest file for {language}.", "It would have a name like deu_Latn.jsonl.")
    return by_code[codes[0]]


def read_sentences(path):
    if path.suffix == ".parquet":
        return import_extra("pyarrow.parquet", "parquet", "This copy of FLORES+").read_table(path)["text"].to_pylist()
    lines = path.read_text("utf-8").removesuffix("\n").split("\n")
    return [json.loads(line)["text"] for line in lines] if path.suffix == ".jsonl" else lines


def flores_case(model, folder):
    """The sources, the references, the metric, and the published score."""
    metric = next((name for name in METRICS if name in model.scores), None)
    if not metric:
        raise NmtError(f"The registry has neither BLEU nor chrF for {model}.")
    return flores_lines(model.source, folder), flores_lines(model.target, folder), metric, model.scores[metric]


def wmt22_case(model):
    if model.pair != ("en", "de") or model.architecture not in WMT22_BLEU:
        raise NmtError(f"There is no published BLEU on WMT22 for {model}.", "Leave out --wmt22.")
    try:
        paths = sacrebleu.get_source_file("wmt22", "en-de"), sacrebleu.get_reference_files("wmt22", "en-de")[0]
    except (OSError, SystemExit) as error:  # sacreBLEU exits on some failures, with the status of a failed check.
        raise NmtError(f"sacreBLEU could not download WMT22 ({error}).", "Check the network.") from error
    return *(read_sentences(Path(path)) for path in paths), "bleu", WMT22_BLEU[model.architecture]


def check(registry, model, given):
    """Print a model's score beside the published one, and return whether it passes."""
    sources, references, metric, published = wmt22_case(model) if given.wmt22 else flores_case(model, given.flores)
    if len(sources) != len(references):
        raise NmtError(f"For {model}, there are {len(sources):,} sources and {len(references):,} references.")
    with terminal.progress() as progress:
        translator = Translator(registry.open(model, progress), device="cpu", precision=given.precision)
    translations = translator.translate(sources, beam=1, bare=True, paragraphs=True, quiet=True)
    name, corpus_score = METRICS[metric]
    score = corpus_score(translations, [references]).score
    passes = -MAX_BELOW <= score - published <= MAX_ABOVE
    print(
        f"{model}: {name} {score:.2f}, published {published:.2f} ({score - published:+.2f}), "
        f"{len(sources):,} lines in {translator.precision}: {'pass' if passes else 'FAIL'}",
        flush=True,
    )
    return passes


def choose_models(registry, names):
    released = registry.released()  # A cached model may be older than the scores.
    if names == ["all"]:
        return [model for model in released.values() if model.scores.keys() & METRICS.keys()]
    if odd := [name for name in names if name.count("-") != 1]:
        raise NmtError(f"{odd[0]} is not a pair.", "Write it as en-de or en-zh_hant.")
    pairs = (pair for name in names for pair in find_route(*name.split("-"), released))
    return [released[pair] for pair in dict.fromkeys(pairs)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", nargs="*", default=["en-de"], help="such as en-de, the default, or all")
    test_set = parser.add_mutually_exclusive_group()
    test_set.add_argument("--flores", type=Path, metavar="DIR", help="a copy of FLORES+, in place of the hub's")
    test_set.add_argument("--wmt22", action="store_true", help="check en-de on WMT22, which sacreBLEU downloads")
    parser.add_argument("--mirror", help="a folder or a URL in place of Mozilla's host")
    parser.add_argument("--precision", default="auto", help="int8 where the compiled core is built, or float32")
    given = parser.parse_args(arguments)
    try:
        with terminal.showing_log():
            registry = Registry(given.mirror)
            passed = [check(registry, model, given) for model in choose_models(registry, given.pairs)]
        if not passed:
            raise NmtError("The registry has no scores.")
    except (NmtError, OSError, ValueError, KeyError) as error:
        cause = WORDING.render(error.message) if isinstance(error, NmtError) else repr(error)
        print(f"NOT CHECKED. {cause}", file=sys.stderr)
        return 2
    verdict = "PASS" if all(passed) else "FAIL"
    print(f"{verdict}: {sum(passed)} of {len(passed)} are within -{MAX_BELOW} and +{MAX_ABOVE} of the published score.")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
