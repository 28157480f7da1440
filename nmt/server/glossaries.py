"""The glossaries that clients make. They are kept in an SQLite file, so that their ids outlast a restart.

A glossary has a name, and a dictionary for each pair of languages. Several servers may share the file.
"""

import functools
import hashlib
import os
import sqlite3
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from nmt.errors import Argument, Message, NmtError
from nmt.server.access import Access
from nmt.server.errors import RequestError
from nmt.server.glossary_entries import format_entries, parse_entries
from nmt.system import data_folder
from nmt.text.languages import base_language
from nmt.translating.context import Context
from nmt.translating.glossary import Glossary

FORMAT_VERSION = 1
_QUOTA_EXCEEDED = 456  # This status is DeepL's.
_MAX_GLOSSARIES = 1000
_MAX_DICTIONARIES = 10_000
_MAX_TOTAL_BYTES = 500_000_000
_MAX_DICTIONARY_BYTES = 10 << 20
_KEY_DIGEST_LENGTH = 16
_LOCK_SECONDS = 30

_building = threading.Lock()

_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS glossaries (id TEXT PRIMARY KEY, name TEXT, creation_time TEXT);
    CREATE TABLE IF NOT EXISTS dictionaries (
        glossary TEXT REFERENCES glossaries ON DELETE CASCADE,
        source TEXT, target TEXT, entry_count INTEGER, size INTEGER, entries TEXT,
        PRIMARY KEY (glossary, source, target)
    );
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class NewDictionary(NamedTuple):
    """Entries as a client sent them. The languages have no region."""

    source: str
    target: str
    entries: str
    entries_format: str


class StoredDictionary(NamedTuple):
    source: str
    target: str
    entry_count: int
    size: int  # This counts the bytes of the entries.


class StoredGlossary(NamedTuple):
    id: str
    name: str
    creation_time: str
    dictionaries: list[StoredDictionary]


def default_path(access: Access) -> Path:
    """Servers share a file only if they admit the same clients, so that no other client can read a glossary."""
    if access.api_key:
        name = hashlib.sha256(access.api_key.encode()).hexdigest()[:_KEY_DIGEST_LENGTH]
    else:
        name = "open" if access.is_open else "local"
    return data_folder() / "glossaries" / f"{name}.sqlite"


@dataclass(frozen=True)
class GlossaryStore:
    """The file is made when the first glossary is. Each method is one transaction, and may run in any process."""

    path: Path

    def check(self) -> None:
        """Refuse a file that is there and cannot be used, before any client needs it."""
        try:
            self.all()
        except RequestError as error:
            raise NmtError(error.log_message) from None

    def create(self, name: str, dictionaries: Sequence[NewDictionary]) -> StoredGlossary:
        glossary_id = str(uuid.uuid4())
        creation_time = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
        with self._transaction(writes=True, creates=True) as database:
            database.execute("INSERT INTO glossaries VALUES (?, ?, ?)", (glossary_id, name, creation_time))
            _write_dictionaries(database, glossary_id, dictionaries, merges=True)
            return _find(database, glossary_id)

    def update(
        self, glossary_id: str, name: str | None, dictionaries: Sequence[NewDictionary], merges: bool
    ) -> StoredGlossary:
        """Rename a glossary, and give it dictionaries. One that it has already is replaced, unless this `merges`."""
        with self._transaction(writes=True) as database:
            _find(database, glossary_id)
            if name:
                database.execute("UPDATE glossaries SET name = ? WHERE id = ?", (name, glossary_id))
            _write_dictionaries(database, glossary_id, dictionaries, merges)
            return _find(database, glossary_id)

    def delete(self, glossary_id: str) -> None:
        with self._transaction(writes=True) as database:
            _find(database, glossary_id)
            database.execute("DELETE FROM glossaries WHERE id = ?", (glossary_id,))

    def delete_dictionary(self, glossary_id: str, source: str, target: str) -> None:
        with self._transaction(writes=True) as database:
            _require_entries(database, glossary_id, source, target)
            database.execute(
                "DELETE FROM dictionaries WHERE (glossary, source, target) = (?, ?, ?)", (glossary_id, source, target)
            )

    def all(self) -> list[StoredGlossary]:
        with self._transaction() as database:
            rows = database.execute("SELECT id FROM glossaries ORDER BY creation_time").fetchall()
            return [_find(database, glossary_id) for (glossary_id,) in rows]

    def find(self, glossary_id: str) -> StoredGlossary:
        with self._transaction() as database:
            return _find(database, glossary_id)

    def entries(self, glossary_id: str, source: str, target: str) -> str:
        """One dictionary's entries as TSV."""
        with self._transaction() as database:
            return _require_entries(database, glossary_id, source, target)

    def choose(self, glossary_ids: Sequence[str], source: str, target: str) -> "GlossaryChoice":
        """Check that each of these glossaries has a dictionary for a pair of languages."""
        languages = (base_language(source), base_language(target))
        size = 0
        for glossary_id in glossary_ids:
            dictionaries = self.find(glossary_id).dictionaries
            sizes = [one.size for one in dictionaries if (one.source, one.target) == languages]
            if not sizes:
                raise RequestError(400, f"The glossary {glossary_id} has no entries for {source} to {target}.")
            size += sizes[0]
        return GlossaryChoice(self, tuple(glossary_ids), *languages, size)

    @contextmanager
    def _transaction(self, writes: bool = False, creates: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if creates:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
            # Until there is a file, an empty database in memory gives the right answers.
            location = self.path if os.path.exists(self.path) else ":memory:"
            with closing(sqlite3.connect(location, timeout=_LOCK_SECONDS)) as database:
                _prepare(database)
                with database:
                    database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                    yield database
        except (OSError, sqlite3.Error) as error:
            advice = Message("Mend that, or give another ", Argument("client_glossaries"), ".")
            log_message = Message(f"Cannot keep glossaries in {self.path}: {error}. ", advice)
            raise RequestError(500, "The server cannot use its file of glossaries.", log_message) from None


class GlossaryChoice(NamedTuple):
    """The dictionaries that a request uses. Only the job that translates reads their entries."""

    store: GlossaryStore
    glossary_ids: tuple[str, ...]
    source: str
    target: str
    size: int

    def apply(self, context: Context) -> None:
        """Add the terms to the server's own. A client's term outranks those, and its first glossary its later ones."""
        for glossary_id in reversed(self.glossary_ids):
            entries = self.store.entries(glossary_id, self.source, self.target)
            with _building:  # Of many requests with a new glossary, only the first builds it.
                context.glossary = _build_glossary(entries).over(context.glossary)


@functools.lru_cache(16)
def _build_glossary(entries: str) -> Glossary:
    return Glossary(parse_entries(entries, "tsv").items())


def _prepare(database: sqlite3.Connection) -> None:
    """Make the tables in a new file. A file of a later release is left as it is."""
    [version] = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise sqlite3.DatabaseError(f"it has format version {version}, so upgrade nmt")
    if version == 0:
        if database.execute(
            "SELECT 1 FROM sqlite_master WHERE tbl_name NOT IN ('glossaries', 'dictionaries')"
        ).fetchone():
            raise sqlite3.DatabaseError("it is another program's database")
        database.executescript(_SCHEMA)
    database.execute("PRAGMA foreign_keys = ON")
    database.execute("PRAGMA secure_delete = ON")


def _find(database: sqlite3.Connection, glossary_id: str) -> StoredGlossary:
    row = database.execute("SELECT id, name, creation_time FROM glossaries WHERE id = ?", (glossary_id,)).fetchone()
    if row is None:
        raise RequestError(404, "There is no glossary with this id. Make it again.")
    query = "SELECT source, target, entry_count, size FROM dictionaries WHERE glossary = ? ORDER BY rowid"
    return StoredGlossary._make([*row, list(map(StoredDictionary._make, database.execute(query, (glossary_id,))))])


def _read_entries(database: sqlite3.Connection, glossary_id: str, source: str, target: str) -> str:
    """The entries as TSV, which is empty if there is no such dictionary."""
    query = "SELECT entries FROM dictionaries WHERE (glossary, source, target) = (?, ?, ?)"
    row = database.execute(query, (glossary_id, source, target)).fetchone()
    return row[0] if row else ""


def _require_entries(database: sqlite3.Connection, glossary_id: str, source: str, target: str) -> str:
    _find(database, glossary_id)
    entries = _read_entries(database, glossary_id, source, target)
    if not entries:
        raise RequestError(404, f"The glossary has no entries for {source} to {target}.")
    return entries


def _write_dictionaries(
    database: sqlite3.Connection, glossary_id: str, dictionaries: Sequence[NewDictionary], merges: bool
) -> None:
    by_languages: dict[tuple[str, str], dict[str, str]] = {}
    for source, target, text, entries_format in dictionaries:
        if (source, target) not in by_languages:
            old_text = _read_entries(database, glossary_id, source, target) if merges else ""
            by_languages[source, target] = parse_entries(old_text, "tsv") if old_text else {}
        by_languages[source, target] |= parse_entries(text, entries_format, (source, target))

    for (source, target), entries in by_languages.items():
        text = format_entries(entries)
        size = len(text.encode())
        if size > _MAX_DICTIONARY_BYTES:
            raise RequestError(413, f"A pair of languages may have {_MAX_DICTIONARY_BYTES:,} bytes of entries.")
        row = (glossary_id, source, target, len(entries), size, text)
        database.execute("INSERT OR REPLACE INTO dictionaries VALUES (?, ?, ?, ?, ?, ?)", row)

    [glossary_count] = database.execute("SELECT count(*) FROM glossaries").fetchone()
    dictionary_count, total_size = database.execute("SELECT count(*), total(size) FROM dictionaries").fetchone()
    if glossary_count > _MAX_GLOSSARIES or dictionary_count > _MAX_DICTIONARIES or total_size > _MAX_TOTAL_BYTES:
        raise RequestError(_QUOTA_EXCEEDED, "Too many glossaries are stored. Delete one that is no longer needed.")
