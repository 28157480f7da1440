"""What a folder holds: its files, which of them are documents, and how those link to each other."""

import logging
import os
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from nmt.corpus.readers.file_names import split_locale
from nmt.documents.recognition import kind_of_file, uncompressed
from nmt.documents.registry import FORMATS
from nmt.errors import NmtError
from nmt.text.inputs import open_input
from nmt.text.languages import base_language
from nmt.text.streams import SYSTEM_FILE

log = logging.getLogger(__name__)

_OFFICE_LOCK_PREFIX = "~$"
# Files whose names begin like this are read by programs, or must keep their wording.
_UNTRANSLATED_TEXTS = ("cmakelists", "constraints", "licence", "license", "requirements", "robots")
# Settings are written in these formats too, so a file needs a name that shows it to hold messages.
_GENERAL_EXTENSIONS = (".json", ".yml", ".yaml", ".properties")
_NAMES_OF_MESSAGES = {"messages", "strings", "labels", "locale", "locales", "lang", "i18n", "l10n", "translations"}


def find_files(folder: Path, out: Path) -> Iterator[Path]:
    """Yield the files in order, without hidden ones, and without the output if that lies among them."""

    def refuse(error: OSError) -> None:
        raise NmtError(f"Cannot read {error.filename}: {error.strerror}.", "Check its permissions.")

    real_out = out.resolve()
    for parent, subfolders, names in os.walk(folder, onerror=refuse):
        visible = (name for name in sorted(subfolders) if not SYSTEM_FILE.search(f"{name}/x"))
        subfolders[:] = [name for name in visible if Path(parent, name).resolve() != real_out]
        for path in (Path(parent, name) for name in [*sorted(names), *subfolders]):
            if SYSTEM_FILE.search(path.name) or path.name.startswith(_OFFICE_LOCK_PREFIX):
                continue
            if path.is_file():
                yield path
            elif path.is_symlink() or not path.is_dir():
                log.warning(f"{path} is left out, since it is neither a file nor a link to one.")


def is_private(folder: Path, path: Path) -> bool:
    """Whether other users cannot read a file, be it for its own permissions or for those of a folder around it."""
    places = [path, *(folder / parent for parent in path.relative_to(folder).parents)]
    return any(not place.stat().st_mode & stat.S_IROTH for place in places)


def kind_in_folder(folder: Path, path: Path, source: str, target: str, encoding: str | None) -> str | None:
    """The format to translate a file as, or None if it is no document, or is a catalogue of another language."""
    name = uncompressed(path)
    if name.suffix.lower() == ".txt":
        return None if name.stem.lower().startswith(_UNTRANSLATED_TEXTS) else "prose"
    kind = kind_of_file(open_input(path, encoding))
    if kind is None or not FORMATS[kind].is_catalogue:
        return kind

    shown_name = Path(folder.resolve().name, name.relative_to(folder))
    language = base_language(split_locale(shown_name.as_posix()).language or "")
    is_to_be_filled = language == target and FORMATS[kind].holds_originals
    if language not in ("", source or "en") and not is_to_be_filled:
        return None
    if name.suffix.lower() in _GENERAL_EXTENSIONS and not language:
        return kind if _NAMES_OF_MESSAGES.intersection(map(str.lower, shown_name.with_suffix("").parts)) else None
    return None if kind == "android" and not _has_android_strings(path, encoding) else kind


def is_android_language(folder: Path) -> bool:
    """Whether a folder is one such as `values-de`. Colours or sizes in it would overrule those of `values-night`."""
    name = folder.resolve().name
    return name.startswith("values-") and split_locale(f"{name}/strings.xml").language is not None


def _has_android_strings(path: Path, encoding: str | None) -> bool:
    from nmt.documents.rewriting import read_stored_texts

    if path.stem == "donottranslate":  # Android's tools obey this name.
        return False
    with suppress(NmtError):  # A file's fault is reported when it is translated.
        return any(read_stored_texts(open_input(path, encoding), "android"))
    return True


def linked_anchors(folder: Path, kinds: dict[Path, str], encoding: str | None) -> dict[str, set[str]]:
    """For the absolute path of each page, the fragments by which other pages link into it."""
    from nmt.documents.rewriting import read_links

    anchors: dict[str, set[str]] = defaultdict(set)
    for path, kind in kinds.items():
        with suppress(NmtError):  # A file's fault is reported when it is translated.
            for link in read_links(open_input(path, encoding), kind):
                address, _, fragment = link.partition("#")
                if address and fragment and ":" not in address:
                    for page in _pages_at(folder, path, unquote(address)):
                        anchors[os.path.abspath(page)].add(unquote(fragment))
    return anchors


def _pages_at(folder: Path, origin: Path, address: str) -> Iterator[str]:
    """The files that an address may stand for. A site shows `guide.md` as `guide.html`, `guide` or `guide/`."""
    for base in (folder,) if address.startswith("/") else (origin.parent, origin.with_suffix("")):
        page = os.path.normpath(base / address.lstrip("/"))
        yield from (page, page.removesuffix(".html") + ".md", f"{page}/index.md", f"{page}/README.md")
