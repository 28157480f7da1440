"""What translates when no model is named: a run that fits the languages, or else Firefox's released models."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nmt.engines.selection import check_hardware
from nmt.errors import Argument, Call, Message, NmtError
from nmt.families.loading import load_vocabulary, open_model
from nmt.store import runs
from nmt.store.models import TrainedModel, read_model_record
from nmt.system import Progress
from nmt.system.records import DamagedFileError
from nmt.text.languages import best_matches, language_name
from nmt.translating.options import Options, TranslationConfig
from nmt.translating.pair_files import check_pair_files
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.direction import Direction, LanguageCodes, check_language

log = logging.getLogger(__name__)

ModelNames = str | Path | Sequence[str | Path] | None
_SIDES = ("source", "target")
_ANY_LANGUAGE = ("mul", "und")


def open_models(
    names: ModelNames, options: Options, mirror: str | Path | None, progress: Progress | None, **hardware: Any
) -> list[list[TrainedModel]]:
    """The ensemble of each step of a translation. There are two steps only on the way through English.

    The `options` and the `hardware` are those of the translation to come.
    """
    if names is not None:
        if mirror:
            problem = Message(Argument("mirror"), " is for Firefox's models, and does not go with ", Argument("model"))
            raise NmtError(Message(problem, "."), "Drop one.")
        return [[open_model(name) for name in ([names] if isinstance(names, str | Path) else names)]]

    source, target = wanted = options.get("source"), options.get("target")
    for side, language in zip(_SIDES, wanted, strict=True):
        if language is not None:
            check_language(side, language)
    trained = runs.trained_runs()
    if trained and _newest_will_do(trained[0], wanted):
        return [[open_model(None)]]
    for run in trained[1:]:
        if _older_fits(run, wanted):
            log.info("Using %s, the newest run that translates %s.", run, _in_words(wanted))
            return [[open_model(run)]]
    if not (source and target):
        raise _no_model_error(trained, wanted)

    _check_before_download(options, **hardware)
    if trained:
        log.info("No run under %s/ translates %s.", runs.RUNS, _in_words(wanted))
    return _open_released(source, target, mirror, progress)


def _check_before_download(options: Options, **hardware: Any) -> None:
    """Refuse the faults that can be told without a model, so that they cost no download."""
    from nmt.families import firefox

    check_hardware(**hardware)
    TranslationConfig.from_options(options, firefox.BEAM, firefox.ALPHA)
    check_pair_files(options)


def _open_released(
    source: str, target: str, mirror: str | Path | None, progress: Progress | None
) -> list[list[TrainedModel]]:
    from nmt.families.mozilla.registry import Registry

    registry = Registry(mirror)
    route = registry.route(source, target)
    noun = "models" if len(route) > 1 else "model"
    origin = f", from {registry.host.address}" if registry.host.is_mirror else ""
    steps = " and then ".join(map(str, route))
    log.info("Using Firefox's %s for %s%s. Licence: %s.", noun, steps, origin, route[0].licence)
    return [[registry.open(model, progress)] for model in route]


def _newest_will_do(run: Path, wanted: LanguageCodes) -> bool:
    """The newest run is used unless it is known to have other languages."""
    if wanted == (None, None):
        return True
    try:
        vocabulary, languages = _read_languages(run)
    except NmtError:
        return True  # Opening it reports the damage. To pass over it would hide that.
    if _refusal(vocabulary, languages, wanted):
        return False
    unconfirmed = _unconfirmed(vocabulary, languages, wanted)
    if any(code and code not in _ANY_LANGUAGE and language_name(code) != code for code in unconfirmed):
        return False
    if unconfirmed and all(wanted):
        log.warning(
            "%s does not name its languages, and is taken to translate %s. For Firefox's models, work in a folder "
            "that has no such run.",
            run,
            _in_words(wanted),
        )
    return True


def _older_fits(run: Path, wanted: LanguageCodes) -> bool:
    """Any other run is used only if it is known to have the languages."""
    try:
        vocabulary, languages = _read_languages(run)
    except NmtError as error:
        log.warning(Message(error.problem, f" {run} is passed over."))
        return False
    return not _refusal(vocabulary, languages, wanted) and not _unconfirmed(vocabulary, languages, wanted)


def _read_languages(run: Path) -> tuple[Vocabulary, LanguageCodes]:
    """The vocabulary and the default languages of a run, for which its weights need not be read."""

    def read(folder: Path) -> tuple[Vocabulary, LanguageCodes]:
        about = read_model_record(folder)["about"]
        return load_vocabulary(folder), (about["source_language"], about["target_language"])

    *newer, oldest = runs.model_folders(run)
    for folder in newer:
        with suppress(DamagedFileError):
            return read(folder)
    return read(oldest)


def _refusal(vocabulary: Vocabulary, languages: LanguageCodes, wanted: LanguageCodes) -> NmtError | None:
    """The error that a model gives for these languages, unless it only asks which of its own is meant."""
    try:
        Direction(vocabulary, *wanted, languages)
    except NmtError as error:
        offered = vocabulary.sources, vocabulary.targets
        matches = [best_matches(code, codes) for code, codes in zip(wanted, offered, strict=True) if code and codes]
        is_unclear = matches and all(matches) and (not all(wanted) or any(len(codes) > 1 for codes in matches))
        return None if is_unclear else error
    return None


def _unconfirmed(vocabulary: Vocabulary, languages: LanguageCodes, wanted: LanguageCodes) -> list[str | None]:
    """What a model calls the language of each side on which it takes the wanted one without having it."""
    sides = zip((vocabulary.sources, vocabulary.targets), languages, wanted, strict=True)
    return [own for offered, own, code in sides if code and not offered and not (own and best_matches(code, [own]))]


def _no_model_error(trained: list[Path], wanted: LanguageCodes) -> NmtError:
    source, target = wanted
    name_one = Message(". Or name a ", Argument("model"))
    if not (source or target):
        example = Message(Argument("source", "de"), " and ", Argument("target", "en"))
        make_one = Message(", or make one: ", Call("prepare", "demo"), ", ", Call("train", "demo"), ".")
        advice = Message("For Firefox's models, give two languages, such as ", example, name_one, make_one)
        return NmtError(f"No trained model under {runs.RUNS}/.", advice)
    problem = Message(f"No run under {runs.RUNS}/ translates {_in_words(wanted)}.")
    if trained and (refusal := _refusal(*_read_languages(trained[0]), wanted)):
        problem = Message(problem, f" The newest is {trained[0]}, and ", refusal.problem)
    advice = Message("For Firefox's models, give ", Argument("target" if source else "source"), " too", name_one, ".")
    return NmtError(problem, advice)


def _in_words(wanted: LanguageCodes) -> str:
    source, target = wanted
    if source and target:
        return f"{source} to {target}"
    return f"from {source}" if source else f"into {target}"
