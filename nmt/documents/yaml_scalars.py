"""Writing a translation as a scalar of YAML."""

import math
import re

import yaml

from nmt.documents.keyed.entries import line_end_of

_BLOCK_HEADER = re.compile(r"[|>][-+]?(?:[ \t][^\r\n]*+)?\r?\n(?P<indentation> ++)(?=\S)")


def spell_scalar(text: str, original: str) -> str:
    """A text in the style of the `original` scalar where that can hold it, and else in double quotes."""
    if header := _BLOCK_HEADER.match(original):
        lines = text.rstrip("\n")
        if original.startswith(">"):  # One line end would be folded into a space.
            lines = re.sub(r"\n+", r"\g<0>\n", lines)
        indented = re.sub(r"\n(?!\n)", "\n" + header["indentation"], lines)
        block = header[0] + indented.replace("\n", line_end_of(header[0]))
        if _loads_as(f"- {block}\n", text.rstrip("\n"), ignored_ending="\n"):
            return block
    elif original.startswith("'") and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    elif not original.startswith('"') and _can_be_plain(text, is_in_block="," in original):
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).rstrip("\n")


def _can_be_plain(text: str, *, is_in_block: bool) -> bool:
    """Whether a text needs no quotes. A comma needs them, unless the scalar is known to stand outside any brackets."""
    return text[:1].isalpha() and text.isprintable() and _loads_as(f"- {text}" if is_in_block else f"[{text}]", text)


def _loads_as(one_item_list: str, text: str, ignored_ending: str = "") -> bool:
    try:
        [item] = yaml.safe_load(one_item_list)
    except (yaml.YAMLError, ValueError, RecursionError):
        return False
    return isinstance(item, str) and item.rstrip(ignored_ending) == text
