"""Translators that stand in for a model."""

import random
from pathlib import Path

from hypothesis import strategies as st

from nmt.formats.documents import kind_of, translate_document
from nmt.formats.documents.segments import Code

# What a model might write that is syntax somewhere.
SYNTAX = ["<b>", "</p>", "&amp;", "&", '"', "'", "*", "_", "`", "[x](y)", "|", "\\", "# ", "1. ", "- ", "> ", "!", "~~"]
SYNTAX += ["-->", "{\\an8}", "]]>", "<!--", "\n\n", "\0", "$a$", "%", "%d", "{", "}", " ", "ü", "語", "w"]
NOISE = st.lists(st.sampled_from(SYNTAX), max_size=4).map("".join)


def same(segment):
    return segment


def upper(segment):
    return [item.upper() if isinstance(item, str) else item for item in segment]


def backwards(segment):
    """The words and the codes in the opposite order."""
    turned = {"open": "close", "close": "open", "alone": "alone"}
    return [
        " ".join(item.split(" ")[::-1]) if isinstance(item, str) else Code(item.id, turned[item.kind], item.text)
        for item in segment[::-1]
    ]


def noisy(noise):
    """Puts `noise` before and after each run of text."""
    return lambda segment: [f"{noise}{item}{noise}" if isinstance(item, str) else item for item in segment]


def careless(seed):
    """Loses, repeats and shuffles codes."""
    return lambda segment: [*random.Random(seed).choices(segment, k=len(segment)), "w", Code(99, "open")]


def translated(name, content, translate=upper, seen=None, target="de"):
    """The text of the translated document. `seen` collects the segments, as text with <1>, </1> and <1/>."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    calls = []

    def translate_all(segments):
        calls.append(segments)
        return [translate(segment) for segment in segments]

    result = translate_document(Path(name), kind_of(name), translate_all, "en", target)
    assert len(calls) <= 1
    if seen is not None:
        forms = {"open": "<{}>", "close": "</{}>", "alone": "<{}/>"}
        for segment in calls[0] if calls else ():
            seen.append(
                "".join(item if isinstance(item, str) else forms[item.kind].format(item.id) for item in segment)
            )
    return result.decode() if isinstance(content, str) else result
