"""`nmt serve`."""

import os
from typing import Annotated

import typer

from nmt.cli import options, terminal
from nmt.errors import NmtError, import_extra
from nmt.server.limits import Limits
from nmt.system.cores import physical_cores

_KEY = "NMT_API_KEY"
_LISTED = 12  # pairs


def serve(
    model: Annotated[
        list[str] | None, typer.Option(help="A model; repeat it for more pairs of languages. Default: the newest run.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on; `0.0.0.0` is every one.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 5000,
    glossary: Annotated[
        list[str] | None, typer.Option(metavar="[SOURCE:TARGET=]FILE", help="Terms to use; one for each pair.")
    ] = None,
    memory: Annotated[
        list[str] | None, typer.Option(metavar="[SOURCE:TARGET=]FILE", help="A translation memory; one for each pair.")
    ] = None,
    recase: Annotated[bool, options.flag("--recase/--no-recase", "Read texts in capitals as ordinary text.")] = True,
    api_key: Annotated[str | None, typer.Option(help=f"The key that clients must give. Default: `${_KEY}`.")] = None,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    threads: options.Threads = None,
    max_bytes: Annotated[int, options.option("Limits", "Of a request's body.", min=1)] = Limits.max_bytes,
    max_characters: Annotated[int, options.option("Limits", "In a request's texts.", min=1)] = Limits.max_characters,
    max_texts: Annotated[int, options.option("Limits", "In a request.", min=1)] = Limits.max_texts,
    max_queue: Annotated[int, options.option("Limits", "Requests accepted at once.", min=1)] = Limits.max_queue,
) -> None:
    """Translate over HTTP, for clients of LibreTranslate and DeepL, and for a browser."""
    api_key = os.environ.get(_KEY) if api_key is None else api_key  # set but empty, it must not open the server
    if api_key is not None and not (api_key.isascii() and api_key.isprintable() and api_key.split() == [api_key]):
        raise NmtError(
            "The API key is empty, or has a space or a character that a header cannot hold.", "Keep to ASCII."
        )
    for module in "fastapi", "uvicorn", "python_multipart", "prometheus_client":
        import_extra(module, "serve", "The server")

    from nmt.server import running
    from nmt.server.app import application
    from nmt.server.pairs import LanguagePairs
    from nmt.server.service import Service

    with running.listen(host, port, bool(api_key)) as listener:
        threads = threads or physical_cores()
        pairs = LanguagePairs.load(model or [None], device, precision, threads, recase)
        pairs.add("glossary", glossary or ())
        pairs.add("memory", memory or ())
        pairs.warm_up()
        listed = ", ".join(map(" to ".join, pairs.all)) if len(pairs.all) <= _LISTED else f"{len(pairs.all):,} pairs"
        terminal.say(f"Translating {listed}.")
        limits = Limits(max_bytes, max_characters, max_texts, max_queue)
        running.run(application(Service(pairs, limits, threads), api_key), listener)
