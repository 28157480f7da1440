"""Options that several commands share, and the means to declare others."""

import functools
import inspect
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

from nmt.errors import NmtError
from nmt.translating.options import ON_BY_DEFAULT, OPTIONS, PathOrPairs

Command = Callable[..., None]
Value = TypeVar("Value")


def panel_option(panel: str, help_text: str, *names: str, **typer_arguments: Any) -> Any:
    """Declare an option that `--help` lists under the title `panel`."""
    return typer.Option(*names, help=help_text, rich_help_panel=panel, **typer_arguments)


def flag(name: str, help_text: str, panel: str | None = None, **typer_arguments: Any) -> Any:
    """Declare an option with no value, which typer would otherwise show as taking a `<bool>`."""
    return typer.Option(name, help=help_text, rich_help_panel=panel, metavar="", **typer_arguments)


class Split(StrEnum):
    """The held-out sets of prepared data."""

    valid = "valid"
    test = "test"


MODEL_HELP = "this run, model folder or pretrained model (by its hub name)"

Device = Annotated[str, typer.Option(help="Run on this device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.")]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16", "float16", "int8"],
    typer.Option(help="Compute in this precision. `auto` is the fastest on this machine, and `float32` the reference."),
]
Threads = Annotated[int | None, typer.Option(min=1, help="Use this many CPU cores. Default: all that are available.")]
Models = Annotated[
    list[str] | None,
    typer.Option(help=f"Use {MODEL_HELP}. Repeat the option for an ensemble. Default: the newest run."),
]
Mirror = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="Fetch Firefox's models from this folder or URL. Default: `$NMT_MIRROR`."),
]
Encoding = Annotated[
    str | None, typer.Option(help="Read text in this encoding, such as `cp1251`. By default it is detected.")
]
Json = Annotated[bool, flag("--json", "Print the result as JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a recipe key, as in `training.steps=200`. Repeat it for more keys."
    ),
]
TrainingData = Annotated[
    list[Path] | None, typer.Option(help="Train on this folder of prepared data. Default: the recipe's.")
]
StartFrom = Annotated[list[str] | None, typer.Option("--from", help=f"Fine-tune {MODEL_HELP}.")]


def at_most_one(values: Sequence[Value] | None, problem: str, advice: str) -> Value | None:
    """The value of an option that may not be repeated, or None if it was not used.

    Such an option is declared as a list, because typer would otherwise drop all but the last value without a word.
    """
    if not values:
        return None
    if len(values) > 1:
        raise NmtError(problem, advice)
    return values[0]


def single_data_folder(folders: Sequence[Path] | None) -> Path | None:
    """The value of `--data`, which may not be repeated."""
    return at_most_one(
        folders, "A run trains on one prepared folder.", "Give --data once, or prepare the files together."
    )


def single_initial_model(names: Sequence[str] | None) -> str | None:
    """The value of `--from`, which may not be repeated."""
    return at_most_one(names, "A run starts from one model.", "Give --from once.")


def with_translation_options(*names: str) -> Callable[[Command], Command]:
    """Give a command a flag for each named option of `Translator.translate`, or for all of them if none is named.

    The command's last parameter must be a `**keywords`. It receives only the options that the user gave.
    """
    public_names = [name for name, (_, declaration) in OPTIONS.items() if declaration.group]
    added_parameters = [_translation_parameter(name) for name in names or public_names]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            for parameter in added_parameters:
                if arguments[parameter.name] is parameter.default:
                    del arguments[parameter.name]
            command(**arguments)

        # typer builds the flags from the signature, so the added parameters take the place of `**keywords` there.
        *declared_parameters, _ = inspect.signature(command).parameters.values()
        vars(run)["__signature__"] = inspect.Signature([*declared_parameters, *added_parameters])
        return run

    return decorate


def _translation_parameter(name: str) -> inspect.Parameter:
    """The parameter from which typer makes the flag for one option. Its default means that the flag was not used."""
    value_type, declaration = OPTIONS[name]
    help_text = declaration.meaning
    panel = declaration.group
    flag_name = name.replace("_", "-")

    default = None
    if name in ON_BY_DEFAULT:
        typer_option = flag(f"--{flag_name}/--no-{flag_name}", help_text, panel, show_default=False)
    elif value_type == bool | None:
        typer_option = flag(f"--{flag_name}", help_text, panel)
        value_type = bool
        default = False
    else:
        typer_option = panel_option(panel, help_text)
        if value_type == PathOrPairs:
            value_type = list[Path] | None
    annotation: Any = Annotated[value_type, typer_option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
