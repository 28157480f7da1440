"""The corpora that have a name: the demo, and the published ones that data/corpora.yaml describes."""

import logging
import runpy
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from nmt.corpus.download import Download, fetch
from nmt.corpus.inputs import Corpus
from nmt.corpus.readers import Part, pair_batches, sgml_segments
from nmt.errors import NmtError
from nmt.system import Progress, shipped
from nmt.text.lines import read_batches, stream_batches

log = logging.getLogger(__name__)

MANIFEST = shipped("data") / "corpora.yaml"

_DEMO = {"recipe": "demo", "vocab_size": 1000}
_ROOM_PER_BYTE = 1.5  # the cleaned text lies on the disk until its ids are written


@dataclass(frozen=True)
class NamedCorpus:
    name: str
    source: str
    target: str
    vocab_size: int
    recipe: str | None  # the shipped recipe that trains on it, in this direction
    entry: dict[str, Any]

    def open(self, mirror: str | None, out: Path | None, progress: Progress) -> Corpus:
        """Fetch what is needed, after making sure of room for prepared data at `out`."""
        if self.entry is _DEMO:
            return _demo(self.source, self.target)
        described = [*self.entry["train"], self.entry["valid"], self.entry["test"]]
        needed = {part[language][0] for part in described for language in (self.source, self.target)}
        group = self.entry["downloads"]
        downloads = [each for facts in _manifest()["downloads"][group] if (each := Download(**facts)).name in needed]
        room = {out: int(_ROOM_PER_BYTE * self.entry["text_bytes"])} if out else {}
        files = fetch(downloads, group, mirror=mirror, room=room, progress=progress)
        *train, valid, test = (_published(part, files, self.source, self.target) for part in described)
        return Corpus(self.source, self.target, train, {"valid": [valid], "test": [test]}, published=True)


def names() -> list[str]:
    return ["demo", *_manifest()["corpora"]]


def find(name: str) -> NamedCorpus | None:
    """Look up a corpus in either direction: `multi30k-de-en` is `multi30k-en-de` with its sides exchanged."""
    entries = {"demo-en-de": _DEMO, **_manifest()["corpora"]}
    for listed, entry in entries.items():
        family, first, second = listed.rsplit("-", 2)
        if name == listed or (name == "demo" and entry is _DEMO):
            return NamedCorpus(name, first, second, entry["vocab_size"], entry.get("recipe"), entry)
        if name == f"{family}-{second}-{first}":
            return NamedCorpus(name, second, first, entry["vocab_size"], None, entry)
    return None


def _manifest() -> dict[str, Any]:
    return yaml.safe_load(MANIFEST.read_bytes())


def _demo(source: str, target: str) -> Corpus:
    splits = runpy.run_path(str(shipped("data") / "demo_grammar.py"))["corpus"]()
    if source == "de":  # one German sentence can have several English ones, and a held-out one must stay unseen
        held_out = {german for _, german in splits["valid"] + splits["test"]}
        splits["train"] = [pair for pair in splits["train"] if pair[1] not in held_out]

    def part(name: str) -> Part:
        english, german = map(list, zip(*splits[name], strict=True))
        return Part(name, source, target, lambda _: iter([(english, german) if source == "en" else (german, english)]))

    return Corpus(source, target, [part("train")], {"valid": [part("valid")], "test": [part("test")]}, published=True)


def _published(part: dict[str, Any], files: dict[str, Path], source: str, target: str) -> Part:
    def read(_: object) -> Iterator[tuple[list[str], list[str]]]:
        sides = [_batches(files[file], *member) for file, *member in (part[source], part[target])]
        lines = 0
        for batch in pair_batches(sides[0], sides[1], ": ".join(part[source]), ": ".join(part[target])):
            lines += len(batch[0])
            yield batch
        if lines != part["lines"]:
            raise NmtError(
                f"{': '.join(part[source])} has {lines:,} lines, but {MANIFEST} expects {part['lines']:,}. "
                "Its pairs cannot be trusted, so nothing was prepared."
            )

    return Part(part["name"], source, target, read)


def _batches(path: Path, member: str | None = None) -> Iterator[list[str]]:
    """The lines of a file, or of a member as it streams out of a tar archive. Nothing is unpacked onto the disk."""
    name = f"{path}: {member}" if member else str(path)

    def warn(_: str) -> None:  # the file has its published checksum, so there is nothing for the user to mend
        log.info(f"{name} was published with bytes that are not text. They are replaced.")

    if member is None:
        yield from read_batches(path, encoding="utf-8", errors="replace", warn=warn)
        return
    try:
        with tarfile.open(path) as archive:
            for entry in archive:
                if entry.name.removeprefix("./") == member and (stream := archive.extractfile(entry)):
                    batches = stream_batches(stream, name, encoding="utf-8", errors="replace", warn=warn)
                    is_sgml = member.endswith(".sgm")
                    yield from [list(sgml_segments(chain.from_iterable(batches), name))] if is_sgml else batches
                    return
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise NmtError(f"{path} is damaged ({error}).", "Delete it and run the same command again.") from error
    raise NmtError(f"{path} does not hold {member}, though {MANIFEST} says so.", "Correct that entry.")
