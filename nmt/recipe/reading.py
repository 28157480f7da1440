"""From YAML and `--set` to a checked recipe.

Every scalar is read as text and converted by its key's declared type, because YAML's own guesses make `no` false and
leave `1e-4` a string. No tag is ever acted on.
"""

import difflib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, asdict, fields, replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml

from nmt.errors import NmtError, named, on_command_line
from nmt.recipe.settings import Recipe, read_weights
from nmt.system import shipped
from nmt.text.lines import read_lines

MAX_CHARACTERS = 100_000
KEYS: dict[str, Field[Any]] = {
    f"{section.name}.{key.name}": key for section in fields(Recipe) for key in fields(getattr(Recipe(), section.name))
}
LENGTHS = {"training.steps", "training.passes"}
_NULLS = ("", "~", "null", "none")
_BOOLEANS = yaml.SafeLoader.bool_values


def find_recipe(name: str | Path, beside: Path = Path()) -> Path:
    """A recipe file, or else the shipped recipe of that name."""
    path = Path(os.path.expanduser(name))  # Path's own raises for a name such as ~draft
    places = [beside / path, beside / f"{path}.yaml"]
    if path.parent in (Path(), Path("recipes")):
        places += [
            beside / "recipes" / f"{path.name}.yaml",
            shipped("recipes") / f"{path.name.removesuffix('.yaml')}.yaml",
        ]
    for place in places:
        if place.exists() and not place.is_dir():
            return place
    names = ", ".join(sorted(recipe.stem for recipe in shipped("recipes").glob("*.yaml")))
    raise NmtError(f"There is no recipe {beside / path}. Give a YAML file, or one of the shipped recipes: {names}.")


def load_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    path = find_recipe(name)
    return override(reduce(changed, _layers(path, ()).values(), Recipe()), overrides, str(path))


def keys_given(path: Path | None, overrides: Sequence[str]) -> set[str]:
    """The keys that the user set, in `overrides` or in a file of their own, and not by way of a shipped recipe."""
    layers = _layers(path, ()) if path else {}
    own = [values for file, values in layers.items() if file.parent != shipped("recipes").resolve()]
    return {text.partition("=")[0].strip() for text in overrides}.union(*own)


def override(recipe: Recipe, overrides: Sequence[str], origin: str | None = None) -> Recipe:
    """Apply `key=value` texts, then check the keys against each other."""
    for text in overrides:
        name, equals, value = text.partition("=")
        if not equals:
            raise NmtError(f"{as_override(text)}: a value is missing. Write KEY=VALUE, as in training.steps=200.")
        recipe = changed(recipe, {name.strip(): _convert(named("overrides"), name.strip(), value.strip())})
    if conflict := recipe.conflict():
        raise NmtError(f"{origin or named('overrides')}: {conflict}")
    return recipe


def as_override(text: str) -> str:
    """`key=value`, as this user would give it."""
    return named("overrides", text if on_command_line() else [text])


def changed(recipe: Recipe, values: Mapping[str, Any]) -> Recipe:
    """A copy with other values, by full name. Steps and passes both give the length, so either clears the other."""
    if any(values.get(name) for name in LENGTHS):
        values = dict.fromkeys(LENGTHS) | dict(values)
    for name, value in values.items():
        section, key = name.split(".")
        recipe = replace(recipe, **{section: replace(getattr(recipe, section), **{key: value})})
    return recipe


def dump_recipe(recipe: Recipe) -> str:
    """Every key. Text is quoted and escaped, so that it reads back as it is."""

    def scalar(value: object) -> str:
        style = '"' if isinstance(value, str) else None
        return yaml.safe_dump(value, default_style=style, width=math.inf).removesuffix("...\n").strip()

    return "".join(
        f"{section}:\n" + "".join(f"  {name}: {scalar(value)}\n" for name, value in keys.items())
        for section, keys in asdict(recipe).items()
    )


def _layers(path: Path, extended_by: tuple[Path, ...]) -> dict[Path, dict[str, Any]]:
    """The values that each file sets, from the furthest one that is extended to `path` itself."""
    if path.resolve() in extended_by:
        raise NmtError(f"{path} extends itself, directly or through others. Remove one `extends`.")
    extended, values = {}, {}
    for place, section, node in _entries(path, _compose(path), "the recipe"):
        if section == "extends":
            parent = _text(place, section, node)
            # `extends: base.yaml` in a user's own base.yaml means the shipped one.
            own_name = parent.removesuffix(".yaml") == path.stem and path.parent != shipped("recipes")
            found = find_recipe(parent, shipped("recipes") if own_name else path.parent)
            extended = _layers(found, (*extended_by, path.resolve()))
        elif section not in Recipe.__dataclass_fields__:
            raise _unknown(place, section)
        elif node.value:  # a section may be empty
            for inner_place, key, value in _entries(path, node, section):
                name = f"{section}.{key}"
                text = _text(inner_place, name, value)
                values[name] = _convert(inner_place, name, text, quoted=bool(getattr(value, "style", None)))
    return extended | {path.resolve(): values}


def _compose(path: Path) -> yaml.Node | None:
    text = ""
    for line in read_lines(path, remedy="save it as UTF-8"):  # --encoding is never for a recipe
        text += line + "\n"
        if len(text) > MAX_CHARACTERS:
            raise NmtError(f"{path} has over {MAX_CHARACTERS:,} characters, so it is no recipe. See recipes/base.yaml.")
    try:
        return yaml.compose(text.replace("\u00a0", " ").expandtabs(4), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise NmtError(f"{path}{line}: not valid YAML ({error.problem}). Check the colons and the indent.") from None
    except (yaml.YAMLError, RecursionError):
        raise NmtError(f"{path} is not a YAML recipe. See recipes/base.yaml for the form.") from None


def _entries(path: Path, node: yaml.Node | None, what: str) -> Iterator[tuple[str, str, yaml.Node]]:
    if not isinstance(node, yaml.MappingNode):
        line = f", line {node.start_mark.line + 1}" if node else ""
        raise NmtError(f"{path}{line}: {what} must be lines of `key: value`. See recipes/base.yaml for the form.")
    seen = set()
    for key, value in node.value:
        place = f"{path}, line {key.start_mark.line + 1}"
        name = _text(place, "a key", key)
        if name in seen:
            raise NmtError(f"{place}: {name} is given twice. Keep one.")
        seen.add(name)
        yield place, name, value


def _text(place: str, name: str, node: yaml.Node) -> str:
    if name == "training.weights" and isinstance(node, yaml.MappingNode):
        return ",".join("=".join(_text(place, "a weight", each) for each in entry) for entry in node.value)
    if not isinstance(node, yaml.ScalarNode):
        raise NmtError(f"{place}: {name} must be a single value, not a list or a section. Check the indent.")
    return node.value


def _unknown(place: str, name: str) -> NmtError:
    last = name.rpartition(".")[2]
    misplaced = [key for key in KEYS if key.endswith(f".{last}")]
    close = misplaced or difflib.get_close_matches(name, [*KEYS, *Recipe.__dataclass_fields__, "extends"], n=1)
    hint = "`nmt info base` lists the keys."
    if close:
        hint = f"Did you mean {close[0]}?" if close[0] != name else f"Write {last} indented under its section."
    return NmtError(f"{place}: unknown key {name}. {hint}")


def _convert(place: str, name: str, text: str, quoted: bool = False) -> Any:
    if name not in KEYS:
        raise _unknown(place, name)
    declared, limits = KEYS[name].type, KEYS[name].metadata
    kinds = get_args(declared) or (declared,)

    def wrong(wanted: str) -> NmtError:
        return NmtError(f"{place}: {name} is {text or 'empty'}, but must be {wanted}.")

    if get_origin(declared) is Literal:
        if text.lower() not in kinds:
            raise wrong(" or ".join(kinds))
        return text.lower()
    if type(None) in kinds and text.lower() in _NULLS and not quoted:
        return None
    if name == "training.weights":
        try:
            return ",".join(f"{part}={weight:g}" for part, weight in sorted(read_weights(text).items())) or None
        except ValueError:
            raise wrong("names, each once, with numbers from 0 to a million, such as own=10,web=0.5") from None
    if str in kinds:
        return text
    if bool in kinds:
        if text.lower() not in _BOOLEANS:
            raise wrong("true or false")
        return _BOOLEANS[text.lower()]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (int in kinds and not number.is_integer()):
        raise wrong("a whole number, such as 4000" if int in kinds else "a number, such as 0.1 or 1e-4")
    if limits["least"] is not None and number < limits["least"]:
        raise wrong(f"at least {limits['least']}")
    if limits["above"] is not None and number <= limits["above"]:
        raise wrong(f"above {limits['above']}")
    if number >= (below := limits["below"] or 1e15):
        raise wrong(f"below {below:,.0f}")
    return int(number) if int in kinds else number
