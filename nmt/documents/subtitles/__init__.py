"""SRT and WebVTT. A sentence that spans cues is translated whole, and shared out by the lengths of their texts."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, pairwise

import regex

from nmt.documents.document import Document, has_new_text
from nmt.documents.plain_text import split_off_line_ends
from nmt.documents.subtitles.cues import Cue, read_cues
from nmt.documents.subtitles.fragments import CueLine, all_tags, enclosing_tags, link_repeats, read_lines
from nmt.documents.subtitles.grouping import Sentence, find_habits, group_into_sentences
from nmt.documents.subtitles.layout import lay_out, share_out, space_between
from nmt.documents.subtitles.markup import CueRun, CueStyle, style_changes, text_of, write_runs
from nmt.markup.inline import Inline, Kind

_MAX_PAUSE_SECONDS = 2.0  # A longer pause between two cues ends a scene.
_MAX_SCENE_LENGTH = 500_000  # A scene is held in memory in a form that is far larger than its text.

# A cue may hold the place of a thumbnail, JSON for a script, or a drawing in ASS.
_DATA = re.compile(r'\S*?#xywh=|\s*+(?:\[\s*+)?\{\s*+"|\{[^{}]*?\\p[1-9]')
_RIGHT_TO_LEFT = regex.compile(r"(?=\p{L})[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_OPPOSITE_MARKS = [("&lrm;", "&rlm;"), ("\u200e", "\u200f"), ("\u202a", "\u202b"), ("\u2066", "\u2067")]


def rewrite(document: Document) -> str:
    """The subtitles with the text of their cues translated. Numbers, times and settings keep their bytes."""
    lines, line_ends = split_off_line_ends(document.text)
    cues = []
    for cue in read_cues(document, lines):
        if _DATA.match(cue.text):
            document.note("left for holding data", cue.first_line + 1)
        else:
            cues.append(cue)
    habits = find_habits(cues, document.source)

    has_changed = False
    for scene in _split_into_scenes(cues):
        lines_of_cues = [read_lines(cue, document) for cue in scene]
        for previous, current in pairwise(lines_of_cues):
            link_repeats(previous, current)
        fragments = [fragment for cue_lines in lines_of_cues for line in cue_lines for fragment in line]
        for sentence in group_into_sentences(fragments, habits):
            _translate_sentence(sentence, document)
        for cue, cue_lines in zip(scene, lines_of_cues, strict=True):
            if _has_translation(cue_lines):
                _replace_text(cue, write_runs(_turn_marks(lay_out(cue_lines), cue), document.kind), lines, line_ends)
                has_changed = True
    if not has_changed:
        return document.text
    if document.kind == "vtt" and document.target:
        _set_language(lines, document.target)
    return "".join(chain.from_iterable(zip(lines, line_ends, strict=True)))


def _split_into_scenes(cues: list[Cue]) -> Iterator[list[Cue]]:
    """Cut the cues at their pauses. No sentence runs from one scene into the next."""
    scene: list[Cue] = []
    length = 0
    for cue in cues:
        if scene and (cue.start - scene[-1].end > _MAX_PAUSE_SECONDS or length > _MAX_SCENE_LENGTH):
            yield scene
            scene = []
            length = 0
        scene.append(cue)
        length += len(cue.text)
    if scene:
        yield scene


def _translate_sentence(sentence: Sentence, document: Document) -> None:
    """Give the fragments of a sentence their translations, unless the translator returns it as it is."""
    cues = [list(fragments) for _, fragments in groupby(sentence, lambda fragment: fragment.cue)]
    for fragments in cues:
        enclosing = enclosing_tags(fragments)
        for fragment in fragments:
            # The styles of timed words tell when those are shown, so they stay with the times.
            is_timed = any(run.kind == "time" for run in fragment.body)
            fragment.frame = all_tags(fragment) if is_timed else enclosing
    translation = document.translate(_to_inlines(sentence), sentence[0].line)
    if has_new_text(translation):
        share_out(_to_runs(translation), cues)


def _to_inlines(sentence: Sentence) -> list[Inline]:
    """The sentence as running text, with a pair around the words of each style that is no part of a frame."""
    inlines: list[Inline] = []
    open_styles: tuple[CueStyle, ...] = ()
    spaces: list[Inline] = []
    last_text = ""
    for fragment in sentence:
        if last_text:
            spaces = [Inline("text", space_between(last_text, fragment.text), "")]
        last_text = fragment.text
        for run in fragment.body:
            if run.is_blank:
                spaces.append(Inline("text", run.text, ""))
                continue
            styles = tuple(style for style in run.styles if style.opening not in fragment.frame)
            closed, opened = style_changes(open_styles, styles)
            inlines += [*(_tag("close", style) for style in closed), *spaces]
            inlines += [_tag("open", style) for style in opened]
            inlines.append(Inline("placeholder" if run.is_foreign else "text", run.text, run.raw))
            open_styles = styles
            spaces = []
    return inlines + [_tag("close", style) for style in reversed(open_styles)]


def _tag(kind: Kind, style: CueStyle) -> Inline:
    return Inline(kind, "", style, style.name)


def _to_runs(inlines: list[Inline]) -> list[CueRun]:
    runs = []
    styles: tuple[CueStyle, ...] = ()
    for inline in inlines:
        if inline.kind == "open":
            styles = (*styles, inline.raw)
        elif inline.kind == "close":
            styles = styles[:-1]
        elif inline.text:
            runs.append(CueRun("text", inline.text, inline.raw or None, styles))
    return runs


def _has_translation(lines: list[CueLine]) -> bool:
    return any((fragment.repeats or fragment).translation is not None for line in lines for fragment in line)


def _turn_marks(runs: list[CueRun], cue: Cue) -> list[CueRun]:
    """Turn the direction marks round if the translation is written in the other direction than the cue was."""
    is_right_to_left = bool(_RIGHT_TO_LEFT.search(text_of(runs)))
    if is_right_to_left == bool(_RIGHT_TO_LEFT.search(cue.text)):
        return runs
    marks = dict(_OPPOSITE_MARKS) if is_right_to_left else {right: left for left, right in _OPPOSITE_MARKS}
    return [run._replace(raw=marks[run.raw]) if run.raw in marks else run for run in runs]


def _replace_text(cue: Cue, text: str, lines: list[str], line_ends: list[str]) -> None:
    """Put a cue's new text in the place of its last line, and empty the others, so that no later line moves."""
    first, last = cue.first_line, cue.first_line + cue.text.count("\n")
    lines[first : last + 1] = [""] * (last - first) + [text.replace("\n", line_ends[first])]
    line_ends[first:last] = [""] * (last - first)


def _set_language(lines: list[str], language: str) -> None:
    """Make the header of a WebVTT file name this language, if it names one."""
    for index, line in enumerate(lines):
        if not line or "-->" in line:
            return
        if line.startswith("Language:"):
            lines[index] = f"Language: {language}"
