"""From YAML files and overrides to a checked recipe.

Every scalar is read as text and converted by its key's declared type, because YAML's own guesses make `no` false and
leave `1e-4` a string. No tag is ever acted on.
"""

import difflib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, asdict, fields, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml

from nmt.errors import Argument, Call, Message, MessageLike, NmtError
from nmt.recipe.settings import Recipe, parse_weights
from nmt.system import shipped_folder
from nmt.system.checks import check, describe
from nmt.text.lines import read_lines

MAX_CHARACTERS = 100_000
SECTIONS = [section.name for section in fields(Recipe)]
KEYS: dict[str, Field[Any]] = {
    f"{section}.{key.name}": key for section in SECTIONS for key in fields(getattr(Recipe(), section))
}
LENGTH_KEYS = {"training.steps", "training.passes"}
SWEEP = "sweep"  # This section is no part of a `Recipe`, and `recipe/sweeps.py` reads it.

_NULLS = ("", "~", "null", "none")
_MAX_NUMBER = 1e15  # Beyond this, a float no longer holds every whole number.
_SEE_THE_FORM = "See recipes/base.yaml for the form."


def find_recipe(name: str | Path, beside: Path = Path()) -> Path:
    """The recipe file of this name, or else the shipped recipe."""
    path = Path(os.path.expanduser(name))  # `Path.expanduser` would raise an error for a name such as ~draft.
    places = [beside / path, beside / f"{path}.yaml"]
    if path.parent in (Path(), Path("recipes")):
        places.append(beside / "recipes" / f"{path.name}.yaml")
        places.append(shipped_folder("recipes") / f"{path.name.removesuffix('.yaml')}.yaml")
    for place in places:
        if place.exists() and not place.is_dir():
            return place
    names = ", ".join(sorted(recipe.stem for recipe in shipped_folder("recipes").glob("*.yaml")))
    raise NmtError(f"There is no recipe {beside / path}.", f"Give a YAML file, or one of the shipped recipes: {names}.")


def load_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    path = find_recipe(name)
    recipe = Recipe()
    for values in _values_by_file(path).values():
        recipe = with_values(recipe, values)
    return apply_overrides(recipe, overrides, origin=str(path))


def keys_given(path: Path | None, overrides: Sequence[str]) -> set[str]:
    """The keys that the user set, in `overrides` or in a file of their own, and not by way of a shipped recipe."""
    keys = {text.partition("=")[0].strip() for text in overrides}
    if path:
        for file, values in _values_by_file(path).items():
            if file.parent != shipped_folder("recipes").resolve():
                keys.update(values)
    return keys


def sweep_section(path: Path) -> tuple[Path, yaml.Node] | None:
    """The `sweep` section of the recipe, or of the nearest one that it extends, with the file that holds it."""
    for file in reversed(_values_by_file(path)):
        for _, section, node in mapping_entries(file, _parse_yaml(file), "the recipe"):
            if section == SWEEP:
                return (path if file == path.resolve() else file), node
    return None


def apply_overrides(recipe: Recipe, overrides: Sequence[str], origin: str | None = None) -> Recipe:
    """Apply texts of the form `key=value`, and then check the keys against each other."""
    for text in overrides:
        name, value = split_override(text)
        recipe = with_values(recipe, {name: read_value(Argument("overrides"), name, value)})
    if conflict := recipe.conflict():
        raise NmtError(Message(origin or Argument("overrides"), f": {conflict}"))
    return recipe


def split_override(text: str) -> tuple[str, str]:
    """The key and the value in `key=value`."""
    name, equals_sign, value = (part.strip() for part in text.partition("="))
    if not equals_sign:
        problem = Message(Argument("overrides", [text]), ": a value is missing.")
        raise NmtError(problem, "Write KEY=VALUE, as in training.steps=200.")
    return name, value


def with_values(recipe: Recipe, values: Mapping[str, Any]) -> Recipe:
    """A copy with other values, by their full names. Setting either key of the length clears the other."""
    if any(values.get(name) for name in LENGTH_KEYS):
        values = dict.fromkeys(LENGTH_KEYS) | dict(values)
    for name, value in values.items():
        section, key = name.split(".")
        recipe = replace(recipe, **{section: replace(getattr(recipe, section), **{key: value})})
    return recipe


def dump_recipe(recipe: Recipe) -> str:
    """The recipe as YAML, with every key. Text is quoted and escaped, so that it reads back as it is."""
    lines = []
    for section, values in asdict(recipe).items():
        lines.append(f"{section}:\n")
        for name, value in values.items():
            style = '"' if isinstance(value, str) else None
            scalar = yaml.safe_dump(value, default_style=style, width=math.inf).removesuffix("...\n").strip()
            lines.append(f"  {name}: {scalar}\n")
    return "".join(lines)


def _values_by_file(path: Path, extended_by: tuple[Path, ...] = ()) -> dict[Path, dict[str, Any]]:
    """The values that each file sets, from the furthest one that is extended to `path` itself."""
    if path.resolve() in extended_by:
        raise NmtError(f"{path} extends itself, directly or through others.", "Remove one `extends`.")
    inherited, values = {}, {}
    for place, section, node in mapping_entries(path, _parse_yaml(path), "the recipe"):
        if section == "extends":
            parent = scalar_text(place, section, node)
            # In a user's own base.yaml, `extends: base.yaml` means the shipped one.
            is_own_name = parent.removesuffix(".yaml") == path.stem and path.parent != shipped_folder("recipes")
            parent_path = find_recipe(parent, shipped_folder("recipes") if is_own_name else path.parent)
            inherited = _values_by_file(parent_path, (*extended_by, path.resolve()))
        elif section == SWEEP:
            continue
        elif section not in SECTIONS:
            raise _unknown_key_error(place, section)
        elif node.value:  # A section may be empty.
            for key_place, key, value in mapping_entries(path, node, section):
                name = f"{section}.{key}"
                is_quoted = bool(getattr(value, "style", None))
                values[name] = read_value(key_place, name, scalar_text(key_place, name, value), is_quoted)
    return inherited | {path.resolve(): values}


def _parse_yaml(path: Path) -> yaml.Node | None:
    text = ""
    for line in read_lines(path, advice="save it as UTF-8"):  # No argument names the encoding of a recipe.
        text += line + "\n"
        if len(text) > MAX_CHARACTERS:
            raise NmtError(f"{path} has over {MAX_CHARACTERS:,} characters, so it is no recipe.", _SEE_THE_FORM)
    try:
        # A recipe that was copied from a web page may be indented with no-break spaces or tabs.
        return yaml.compose(text.replace("\u00a0", " ").expandtabs(4), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise NmtError(f"{path}{line}: not valid YAML ({error.problem}).", "Check the colons and the indent.") from None
    except (yaml.YAMLError, RecursionError):
        raise NmtError(f"{path} is not a YAML recipe.", _SEE_THE_FORM) from None


def mapping_entries(path: Path, node: yaml.Node | None, description: str) -> Iterator[tuple[str, str, yaml.Node]]:
    """Yield the place in the file, the key and the value of each entry of a mapping."""
    if not isinstance(node, yaml.MappingNode):
        line = f", line {node.start_mark.line + 1}" if node else ""
        raise NmtError(f"{path}{line}: {description} must be lines of `key: value`.", _SEE_THE_FORM)
    seen = set()
    for key, value in node.value:
        place = f"{path}, line {key.start_mark.line + 1}"
        name = scalar_text(place, "a key", key)
        if name in seen:
            raise NmtError(f"{place}: {name} is given twice.", "Keep one.")
        seen.add(name)
        yield place, name, value


def scalar_text(place: str, name: str, node: yaml.Node) -> str:
    """The text of a single value. The weights may also be written as a mapping."""
    if name == "training.weights" and isinstance(node, yaml.MappingNode):
        entries = (
            f"{scalar_text(place, 'a weight', part)}={scalar_text(place, 'a weight', weight)}"
            for part, weight in node.value
        )
        return ",".join(entries)
    if not isinstance(node, yaml.ScalarNode):
        raise NmtError(f"{place}: {name} must be a single value, not a list or a section.", "Check the indent.")
    return node.value


def _unknown_key_error(place: MessageLike, name: str) -> NmtError:
    key = name.rpartition(".")[2]
    in_another_section = [known for known in KEYS if known.endswith(f".{key}")]
    similar = in_another_section or difflib.get_close_matches(name, [*KEYS, *SECTIONS, SWEEP, "extends"], n=1)
    problem = Message(place, f": unknown key {name}.")
    if not similar:
        return NmtError(problem, Message(Call("info", "base"), " lists the keys."))
    if similar[0] == name:
        return NmtError(problem, f"Write {key} indented under its section.")
    return NmtError(problem, f"Did you mean {similar[0]}?")


def read_value(place: MessageLike, name: str, text: str, is_quoted: bool = False) -> Any:
    """The value that `text` stands for, checked against the declaration of the key."""
    if name not in KEYS:
        raise _unknown_key_error(place, name)
    declared = KEYS[name].type
    if type(None) in get_args(declared) and text.lower() in _NULLS and not is_quoted:
        return None
    try:
        if name == "training.weights":
            return ",".join(f"{part}={weight:g}" for part, weight in sorted(parse_weights(text).items())) or None
        return check(_parse_scalar(text, declared), declared)
    except (ValueError, OverflowError) as error:
        wanted = describe(declared)
        if name == "training.weights":
            wanted = "names, each once, with numbers from 0 to a million, such as own=10,web=0.5"
        advice: MessageLike = ""
        if "," in text and name != "training.weights":
            advice = Message(
                "Write a number as in 4000, 0.1 or 1e-4. ", Call("sweep"), " trains each of several values."
            )
        if isinstance(error, OverflowError):
            advice = f"No number in a recipe may reach {_MAX_NUMBER:.0e}."
        raise NmtError(Message(place, f": {name} is {text or 'empty'}, but must be {wanted}."), advice) from None


def _parse_scalar(text: str, declared: Any) -> Any:
    """Read text as the kind of value that a key takes. A bad number raises `ValueError` or `OverflowError`."""
    if get_origin(declared) is Literal:
        return text.lower()
    if declared in (str, str | None):
        return text
    if declared in (bool, bool | None):
        return yaml.SafeLoader.bool_values.get(text.lower(), text)
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    if abs(number) >= _MAX_NUMBER:
        raise OverflowError(text)
    return int(number) if number.is_integer() else number
