"""`nmt serve` translates over HTTP."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from nmt.cli import options, terminal
from nmt.cli.options import flag, panel_option
from nmt.errors import NmtError, import_extra
from nmt.server.limits import Limits
from nmt.system.cores import physical_cores, share_one_heap

_API_KEY_VARIABLE = "NMT_API_KEY"
_REQUIRED_MODULES = ("fastapi", "uvicorn", "python_multipart", "prometheus_client")
_TABLE_METAVAR = "[SOURCE:TARGET=]FILE"
_MAX_PAIRS_LISTED = 12


def serve(
    model: Annotated[
        list[str] | None,
        typer.Option(help="Serve this model. Repeat the option for more language pairs. Default: the newest run."),
    ] = None,
    languages: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODES",
            help="Serve every pair among these languages and English with Firefox's models, as in `de,fr` or `all`.",
        ),
    ] = None,
    mirror: options.Mirror = None,
    host: Annotated[str, typer.Option(help="Listen on this address. `0.0.0.0` means every address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Listen on this port. 0 takes any free one.")] = 5000,
    glossary: Annotated[
        list[str] | None,
        typer.Option(metavar=_TABLE_METAVAR, help="Use the terms in this file. Repeat it for more files."),
    ] = None,
    memory: Annotated[
        list[str] | None,
        typer.Option(metavar=_TABLE_METAVAR, help="Use this translation memory. Repeat it for more files."),
    ] = None,
    corrections: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Let clients correct translations, and keep the corrections in this file."),
    ] = None,
    recase: Annotated[bool, flag("--recase/--no-recase", "Read texts in capitals as ordinary text.")] = True,
    client_glossaries: Annotated[
        Path | None,
        typer.Option(help="Keep the glossaries that clients make in this file. Default: one in `~/.local/share/nmt`."),
    ] = None,
    api_key: Annotated[
        str | None, panel_option("Access", f"Require this key from clients. Default: `${_API_KEY_VARIABLE}`.")
    ] = None,
    open: Annotated[bool, flag("--open", "Let in anyone who can reach `--host`, with no key.", "Access")] = False,
    allow_host: Annotated[
        list[str] | None,
        panel_option("Access", "Answer to this name, as behind a proxy. Repeat it for more.", metavar="NAME"),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        panel_option("Access", "Let this origin's pages use the server, with CORS. Repeat it for more.", metavar="URL"),
    ] = None,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    threads: options.Threads = None,
    max_bytes: Annotated[
        int, panel_option("Limits", "Refuse a request whose body has more bytes than this.", min=1)
    ] = Limits.max_bytes,
    max_characters: Annotated[
        int, panel_option("Limits", "Refuse a request whose texts have more characters than this in all.", min=1)
    ] = Limits.max_characters,
    max_texts: Annotated[
        int, panel_option("Limits", "Refuse a request that has more texts than this.", min=1)
    ] = Limits.max_texts,
    max_queue: Annotated[
        int, panel_option("Limits", "Accept this many requests of each size at a time. Others wait for room.", min=1)
    ] = Limits.max_queue,
    max_model_memory: Annotated[
        str,
        panel_option("Limits", "Unload idle models of `--languages` to keep them within this memory.", metavar="SIZE"),
    ] = f"{Limits.max_model_memory / 1e9:g}GB",
) -> None:
    """Translate over HTTP, for clients of LibreTranslate and DeepL, and for a browser."""
    api_key = _resolve_api_key(api_key)
    for module in _REQUIRED_MODULES:
        import_extra(module, "serve", "The server")

    from nmt.families.mozilla.registry import Registry
    from nmt.server import running
    from nmt.server.access import Access
    from nmt.server.app import create_app
    from nmt.server.corrections.file import CorrectionFile
    from nmt.server.corrections.store import CorrectionStore
    from nmt.server.glossaries import GlossaryStore, default_path
    from nmt.server.models import released
    from nmt.server.pairs import LanguagePairs
    from nmt.server.service import TranslationService

    names = released.parse_languages(languages or ())
    if mirror and not names:
        raise NmtError("--mirror is only for the models of --languages.", "Add that, or leave it out.")
    access = Access.parse(api_key, allow_host or (), allow_origin or (), is_open=open)
    store = GlossaryStore((client_glossaries or default_path(access)).absolute())
    store.check()
    limits = Limits(max_bytes, max_characters, max_texts, max_queue, _parse_size(max_model_memory))
    with running.listen(host, port, access) as listener:
        file = CorrectionFile(corrections.absolute(), limits.max_correction_bytes) if corrections else None
        share_one_heap()  # Requests run in many threads, which the GIL lets allocate only one at a time anyway.
        threads = threads or physical_cores()
        registry = Registry(mirror)
        routes = released.find_routes(registry, names) if names else {}
        pairs = LanguagePairs.load(model or ([] if names else [None]), device, precision, threads, recase)
        pairs = released.add_routes(pairs, routes, registry, device, precision, threads, recase)
        pairs.check_memory(limits.max_model_memory)
        pairs.add_tables("glossary", glossary or ())
        pairs.add_tables("memory", memory or ())
        pairs.warm_up()
        terminal.print_message(f"Translating {_format_pairs(pairs.by_codes)}.")
        service = TranslationService(pairs, limits, store, threads, CorrectionStore(file, pairs) if file else None)
        running.run(create_app(service, access), listener)


def _resolve_api_key(api_key: str | None) -> str | None:
    """The key from the flag, or else from the environment. An empty key is an error, lest it leave the server open."""
    if api_key is None:
        api_key = os.environ.get(_API_KEY_VARIABLE)
    if api_key is None:
        return None
    if not api_key or " " in api_key or not (api_key.isascii() and api_key.isprintable()):
        raise NmtError(
            "The API key is empty, or has a space or a character that a header cannot hold.", "Keep to ASCII."
        )
    return api_key


def _parse_size(size: str) -> int:
    from pydantic import ByteSize, TypeAdapter

    try:
        return int(TypeAdapter(ByteSize).validate_python(size))
    except (ValueError, OverflowError):
        raise NmtError(f"--max-model-memory {size} is not a size.", "Give one such as 500MB or 2GB.") from None


def _format_pairs(pairs: Collection[tuple[str, str]]) -> str:
    if len(pairs) > _MAX_PAIRS_LISTED:
        return f"{len(pairs):,} pairs"
    return ", ".join(f"{source} to {target}" for source, target in pairs)
