"""Reading `models.json`, which `db/updater.py` in mozilla/translations writes.

Under `models`, it has a list of entries for each pair, with at most one for each architecture. Its `baseUrl` is not
read, because a mirror's copy of the file still names Mozilla's host.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from nmt.system.checks import check
from nmt.text.languages import standard_tag

LICENCE = "MPL-2.0"  # The registry names none. The README of mozilla/translations gives this one for the model files.
TEST_SET = "flores200-plus"
MAX_MODEL_BYTES = 1_000_000_000

# The codes become names in the cache. A path is relative, and no part of it begins with a dot.
_Code = Annotated[str, Meta(pattern=r"\A[a-z]{2,3}(_[A-Za-z0-9]{2,8}){0,2}\Z")]
_Path = Annotated[str, Meta(max_length=1000, pattern=r"\A(?!\.)[^\x00-\x1f/\\]+(/(?!\.)[^\x00-\x1f/\\]+)*\Z")]


class _ListedFile(TypedDict):
    path: _Path


class _ListedWeights(_ListedFile):
    uncompressedSize: Annotated[int, Meta(gt=0, le=MAX_MODEL_BYTES)]
    uncompressedHash: Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{64}\Z")]


class _ListedFiles(TypedDict):
    model: _ListedWeights
    vocab: NotRequired[_ListedFile]
    srcVocab: NotRequired[_ListedFile]
    trgVocab: NotRequired[_ListedFile]


class _ListedModel(TypedDict):
    architecture: Annotated[str, Meta(max_length=40)] | None
    # This is `Release`, `Release Desktop` or `Release Android`. The other entries have `Nightly` or null.
    releaseStatus: Annotated[str, Meta(max_length=40, pattern=r"\ARelease")]
    sourceLanguage: _Code
    targetLanguage: _Code
    files: _ListedFiles


@dataclass(frozen=True)
class ReleasedModel:
    """A model that Firefox ships. Two are equal if they have the same languages and the same files."""

    source: str  # The languages are spelt as browsers do, such as `de` and `zh-Hant`.
    target: str
    size: int  # These are the bytes of the weights, unpacked.
    sha256: str
    # For the weights and then each vocabulary, this has its name in the cache and its path on the host.
    files: tuple[tuple[str, str], ...]
    architecture: str = field(compare=False)
    status: str = field(compare=False)
    scores: dict[str, float] = field(compare=False)  # These are Mozilla's, such as `bleu` and `comet22`.
    entry: dict[str, Any] = field(compare=False, repr=False)  # This is what it was read from.
    licence: str = LICENCE

    @property
    def pair(self) -> tuple[str, str]:
        return self.source, self.target

    def __str__(self) -> str:
        return f"{self.source} to {self.target} ({self.architecture})"


def read_listing(content: bytes) -> list[ReleasedModel]:
    """The best released model of each pair. Content that is no registry raises a `ValueError`."""
    try:
        lists = json.loads(content)["models"].values()
    except (ValueError, RecursionError, TypeError, KeyError, AttributeError):
        raise ValueError("it is not a list of models in Mozilla's format") from None
    by_pair = defaultdict(list)
    for entries in lists:
        for entry in entries if isinstance(entries, list) else ():
            if model := read_entry(entry):
                by_pair[model.pair].append(model)
    if not by_pair:
        raise ValueError("it lists no released model that nmt can verify")
    return [_best_for_a_desktop(by_pair[pair]) for pair in sorted(by_pair)]


def read_entry(entry: Any) -> ReleasedModel | None:
    """The model of one entry, or None if it is not released, lacks something, or names a path outside the host."""
    try:
        listed = check(entry, _ListedModel)
    except ValueError:
        return None
    files = listed["files"]
    roles = ("srcVocab", "trgVocab") if files.keys() >= {"srcVocab", "trgVocab"} else ("vocab",)
    if roles[0] not in files:
        return None
    source, target = listed["sourceLanguage"], listed["targetLanguage"]
    scores = _read_scores(entry.get("metrics"))
    return ReleasedModel(
        source=standard_tag(source),
        target=standard_tag(target),
        size=files["model"]["uncompressedSize"],
        sha256=files["model"]["uncompressedHash"].lower(),
        files=(
            (f"model.{source}{target}.intgemm.alphas.bin", files["model"]["path"]),
            *((f"{role.lower()}.{source}{target}.spm", files[role]["path"]) for role in roles),
        ),
        architecture=listed["architecture"] or "unnamed",
        status=listed["releaseStatus"],
        scores=scores,
        entry=listed | {"metrics": {TEST_SET: scores}},
    )


def _read_scores(metrics: Any) -> dict[str, float]:
    scores = metrics.get(TEST_SET) if isinstance(metrics, dict) else None
    if not isinstance(scores, dict):
        return {}
    return {name: score for name, score in scores.items() if type(score) in (int, float) and abs(score) < 1e6}


def _best_for_a_desktop(models: list[ReleasedModel]) -> ReleasedModel:
    """A model for phones comes last. COMET decides among the others if each has one, and else the larger one wins."""
    candidates = [model for model in models if model.status != "Release Android"] or models
    have_comet = all("comet22" in model.scores for model in candidates)
    return max(candidates, key=lambda model: (have_comet and model.scores["comet22"], model.size, model.sha256))
