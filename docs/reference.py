"""Write commands.md and recipes.md from the code. Run by `make docs`; a test fails when they are out of date."""

import inspect
import re
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Literal, get_args, get_origin

from typer.main import get_command

from nmt.cli import app
from nmt.recipe.reading import KEYS
from nmt.system import shipped_folder
from nmt.system.records import to_json

MARK = "<!-- `make docs` writes the rest of this page from the code. -->\n"


def entry(name, default, meaning):
    return f"- `{name}`{f' ({default})' if default else ''}: {meaning}\n"


def described(parameter):
    is_option = parameter.param_type_name == "option"
    spelling = (
        ", ".join(parameter.opts + parameter.secondary_opts)
        if is_option
        else parameter.metavar or parameter.name.upper()
    )
    default = "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"
    return spelling, "required" if parameter.required else default, parameter.help or ""


def commands():
    """An option that several commands describe in the same words is described once."""
    found = get_command(app).commands
    rows = {name: [described(parameter) for parameter in command.params] for name, command in found.items()}
    shared = [row for row, count in Counter(chain(*rows.values())).items() if count > 1]
    yield "\n## Shared options\n\nSeveral commands take these options. A default stands in parentheses.\n\n"
    yield from (entry(*row) for row in shared)
    for name, command in found.items():
        summary = inspect.cleandoc(command.help).split("\n\n")[0]  # The rest is on the command's own page.
        common = ", ".join(f"`{row[0]}`" for row in rows[name] if row in shared)
        yield f"\n## nmt {name}\n\n{summary}{f' It also takes {common}.' if common else ''}\n\n"
        yield from (entry(*row) for row in rows[name] if row not in shared)


def recipes():
    yield "\n## Shipped recipes\n\n"
    paths = sorted(shipped_folder("recipes").glob("*.yaml"), key=lambda path: path.stem)
    openings = (re.match(r"(# .*\n)+", path.read_text(encoding="utf-8"))[0] for path in paths)
    summaries = (" ".join(opening.replace("# ", "").split()) for opening in openings)
    yield from (entry(path.stem, "", summary) for path, summary in zip(paths, summaries, strict=True))
    for section in dict.fromkeys(name.split(".")[0] for name in KEYS):
        yield f"\n## {section}\n\n"
        for key in (key for name, key in KEYS.items() if name.startswith(f"{section}.")):
            meaning = key.metadata["meaning"]
            if get_origin(key.type) is Literal:
                meaning += f" It is one of {', '.join(f'`{value}`' for value in get_args(key.type))}."
            yield entry(key.name, "`" + to_json(key.default).strip('"') + "`", meaning)


def pages():
    for name, write in {"commands.md": commands, "recipes.md": recipes}.items():
        path = Path(__file__).with_name(name)
        yield path, path.read_text(encoding="utf-8").split(MARK)[0] + MARK + "".join(write())


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
