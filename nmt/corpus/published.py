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
from nmt.system import Progress, shipped_folder
from nmt.text.lines import read_batches, stream_batches

log = logging.getLogger(__name__)

MANIFEST = shipped_folder("data") / "corpora.yaml"

_DEMO_ENTRY = {"recipe": "demo", "vocab_size": 1000}
_DISK_PER_TEXT_BYTE = 1.5  # The cleaned text lies on the disk until its ids are written.


@dataclass(frozen=True)
class NamedCorpus:
    """A corpus of the manifest, or the demo, in one of its two directions."""

    name: str
    source: str
    target: str
    vocab_size: int
    recipe: str | None  # This is the shipped recipe that trains on the corpus in this direction.
    entry: dict[str, Any]  # This is what the manifest says about the corpus.

    def open(self, mirror: str | None, out: Path | None, progress: Progress) -> Corpus:
        """Fetch the files that are needed, after making sure of room for prepared data at `out`."""
        if self.entry is _DEMO_ENTRY:
            return _demo_corpus(self.source, self.target)
        part_entries = [*self.entry["train"], self.entry["valid"], self.entry["test"]]
        # A side is given as the name of a file, followed by that of a member if the file is an archive.
        needed_names = {entry[language][0] for entry in part_entries for language in (self.source, self.target)}
        group = self.entry["downloads"]
        available = [Download(**fields) for fields in _read_manifest()["downloads"][group]]
        downloads = [download for download in available if download.name in needed_names]
        room = {out: int(_DISK_PER_TEXT_BYTE * self.entry["text_bytes"])} if out else {}
        files = fetch(downloads, group, mirror=mirror, room=room, progress=progress)

        *train, valid, test = (_published_part(entry, files, self.source, self.target) for entry in part_entries)
        return Corpus(self.source, self.target, train, {"valid": [valid], "test": [test]}, published=True)


def names() -> list[str]:
    """The name of each corpus, in the direction that the manifest lists."""
    return ["demo", *_read_manifest()["corpora"]]


def find(name: str) -> NamedCorpus | None:
    """Look up a corpus in either direction: `multi30k-de-en` is `multi30k-en-de` with its sides exchanged."""
    entries = {"demo-en-de": _DEMO_ENTRY, **_read_manifest()["corpora"]}
    for entry_name, entry in entries.items():
        stem, source, target = entry_name.rsplit("-", 2)
        if name == entry_name or (name == "demo" and entry is _DEMO_ENTRY):
            return NamedCorpus(name, source, target, entry["vocab_size"], entry.get("recipe"), entry)
        if name == f"{stem}-{target}-{source}":
            return NamedCorpus(name, target, source, entry["vocab_size"], recipe=None, entry=entry)
    return None


def _read_manifest() -> dict[str, Any]:
    return yaml.safe_load(MANIFEST.read_bytes())


def _demo_corpus(source: str, target: str) -> Corpus:
    """Generate the demo's sentences from its grammar."""
    grammar = runpy.run_path(str(shipped_folder("data") / "demo_grammar.py"))
    splits = grammar["corpus"]()
    if source == "de":
        # One German sentence can have several English ones, and a held-out one must stay unseen.
        held_out = {german for _, german in splits["valid"] + splits["test"]}
        splits["train"] = [(english, german) for english, german in splits["train"] if german not in held_out]

    def make_part(split: str) -> Part:
        english, german = map(list, zip(*splits[split], strict=True))
        batch = (english, german) if source == "en" else (german, english)
        return Part(split, source, target, lambda _: iter([batch]))

    train = [make_part("train")]
    return Corpus(source, target, train, {"valid": [make_part("valid")], "test": [make_part("test")]}, published=True)


def _published_part(entry: dict[str, Any], files: dict[str, Path], source: str, target: str) -> Part:
    """A part of the manifest. Reading it to the end checks that it has the number of lines that `entry` gives."""

    def read_side(language: str) -> Iterator[list[str]]:
        file_name, *member = entry[language]
        return _line_batches(files[file_name], *member)

    def read(_: object) -> Iterator[tuple[list[str], list[str]]]:
        source_name, target_name = ": ".join(entry[source]), ": ".join(entry[target])
        lines = 0
        for sources, targets in pair_batches(read_side(source), read_side(target), source_name, target_name):
            lines += len(sources)
            yield sources, targets
        if lines != entry["lines"]:
            raise NmtError(
                f"{source_name} has {lines:,} lines, but {MANIFEST} expects {entry['lines']:,}. "
                "Its pairs cannot be trusted, so nothing was prepared."
            )

    return Part(entry["name"], source, target, read)


def _line_batches(path: Path, member: str | None = None) -> Iterator[list[str]]:
    """The lines of a file, or of a member as it streams out of a tar archive. Nothing is unpacked onto the disk."""
    name = f"{path}: {member}" if member else str(path)

    def warn(_: str) -> None:
        # The file has its published checksum, so there is nothing for the user to mend.
        log.info(f"{name} was published with bytes that are not text. They are replaced.")

    if member is None:
        yield from read_batches(path, encoding="utf-8", errors="replace", warn=warn)
        return
    try:
        with tarfile.open(path) as archive:
            for entry in archive:
                if entry.name.removeprefix("./") != member:
                    continue
                stream = archive.extractfile(entry)
                if stream is None:
                    continue
                batches = stream_batches(stream, name, encoding="utf-8", errors="replace", warn=warn)
                if member.endswith(".sgm"):
                    yield list(sgml_segments(chain.from_iterable(batches), name))
                else:
                    yield from batches
                return
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise NmtError(f"{path} is damaged ({error}).", "Delete it and run the same command again.") from error
    raise NmtError(f"{path} does not hold {member}, though {MANIFEST} says so.", "Correct that entry.")
