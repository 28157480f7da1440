"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nmt.translating.options import OPTIONS, REMEDIES, Table


def option(panel: str, text: str, *names: str, **details: Any) -> Any:
    """An option that `--help` lists under `panel`."""
    return typer.Option(*names, help=text, rich_help_panel=panel, **details)


def flag(name: str, text: str, panel: str | None = None, **details: Any) -> Any:
    """An option with no value, which typer would otherwise show as taking a `<bool>`."""
    return typer.Option(name, help=text, rich_help_panel=panel, metavar="", **details)


def searching(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command flags for these options of the search, or for all. Its `**search` gets those that were used."""
    flags = []
    for name in names or [name for name, (_, declared) in OPTIONS.items() if declared.group]:
        kind, declared = OPTIONS[name]
        spelt = name.replace("_", "-")
        hint: Any = Annotated[Path | None if kind == Table else kind, option(declared.group, declared.meaning)]
        unused = None
        if name in REMEDIES:
            hint = Annotated[
                kind, flag(f"--{spelt}/--no-{spelt}", declared.meaning, declared.group, show_default=False)
            ]
        elif kind == bool | None:
            hint, unused = Annotated[bool, flag(f"--{spelt}", declared.meaning, declared.group)], False
        flags.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=unused, annotation=hint))

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            unused = {added.name for added in flags if given[added.name] is added.default}
            command(**{name: value for name, value in given.items() if name not in unused})

        *own, _ = inspect.signature(command).parameters.values()
        vars(run)["__signature__"] = inspect.Signature([*own, *flags])
        return run

    return decorate


Device = Annotated[str, typer.Option(help="`auto`, `cpu`, `cuda`, `cuda:N` or `mps`.")]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16", "int8"],
    typer.Option(help="`auto` is the fastest here; `float32` is the reference."),
]
Threads = Annotated[int | None, typer.Option(min=1, help="Processor cores to use. Default: all that are available.")]
_MODEL = "A run, a model folder, or the hub name of a pretrained model."
Models = Annotated[list[str] | None, typer.Option(help=f"{_MODEL} Several are an ensemble. Default: the newest run.")]
Encoding = Annotated[str | None, typer.Option(help="The text's encoding, such as `cp1251`. Default: recognised.")]
Json = Annotated[bool, flag("--json", "Print JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe key, as in `training.steps=200`. Repeatable."),
]
