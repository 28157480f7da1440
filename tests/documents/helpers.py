"""Translators that stand in for a model."""

import random
from pathlib import Path

from hypothesis import strategies as st

from nmt.documents.registry import kind_of
from nmt.documents.rewriting import translate_document
from nmt.markup.inline import Inline, find_partners
from nmt.text.inputs import open_input

# What a model might write that is syntax somewhere.
SYNTAX = ["<b>", "</p>", "&amp;", "&", '"', "'", "*", "_", "`", "[x](y)", "|", "\\", "# ", "1. ", "- ", "> ", "!", "~~"]
SYNTAX += ["-->", "{\\an8}", "]]>", "<!--", "\n\n", "\0", "$a$", "%", "%d", "{", "}", " ", "ü", "語", "w"]
NOISE = st.lists(st.sampled_from(SYNTAX), max_size=4).map("".join)


def same(segment):
    return segment


def on_text(change):
    """A translator that changes each run of text, and leaves the codes where they are."""
    return lambda segment: [Inline("text", change(item.text)) if item.kind == "text" else item for item in segment]


upper = on_text(str.upper)


def always(text):
    return lambda _: [Inline("text", text)]


def backwards(segment):
    """The words and the codes in the opposite order."""
    partners = find_partners(segment)
    return [partners.get(item, item) for item in on_text(lambda text: " ".join(text.split(" ")[::-1]))(segment[::-1])]


def noisy(noise):
    """Puts `noise` before and after each run of text."""
    return on_text(lambda text: f"{noise}{text}{noise}")


def careless(seed):
    """Loses, repeats and shuffles codes."""
    invented = [Inline("text", "w"), Inline("open", "", 99, "99")]
    return lambda segment: [*random.Random(seed).choices(segment, k=len(segment)), *invented]


def shown(segment):
    """A segment as text, with <1>, </1> and <1/> for its codes."""
    forms = {"open": "<{}>", "close": "</{}>"}
    return "".join(
        item.text if item.kind == "text" else forms.get(item.kind, "<{}/>").format(item.name) for item in segment
    )


def translated(name, content, translate=upper, seen=None, target="de", existing=None, columns=(), warnings=None):
    """The text of the translated document. `seen` collects the segments. `existing` is a catalogue to merge with."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    if existing is not None:
        Path("existing").write_bytes(existing.encode() if isinstance(existing, str) else existing)
    calls = []

    def translate_all(segments, lines):
        calls.append(segments)
        return [translate(segment) for segment in segments]

    file, old = open_input(Path(name), None), None if existing is None else Path("existing")
    kind = kind_of(name) or "prose"
    result = translate_document(file, kind, translate_all, "en", target, existing=old, columns=columns)
    if warnings is not None:
        warnings += file.warnings
    assert len(calls) <= 1
    if seen is not None and calls:
        seen += map(shown, calls[0])
    return result.decode() if isinstance(content, str) else result
