"""Sharing a translated sentence out among the cues, lines and styles that its original was spread over."""

from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise

import regex

from nmt.documents.subtitles.fragments import ELLIPSIS, CueFragment, CueLine, all_tags
from nmt.documents.subtitles.markup import CueRun, CueStyle, text_of
from nmt.text.scripts import HAN, KANA, UNSPACED
from nmt.text.sentences import STOPS

# Chinese and Japanese can be cut after any character, but not before punctuation.
_WORD_OR_SPACE = regex.compile(rf"\s+|[{HAN}{KANA}][^\w\s]*|[^\s{HAN}{KANA}]+")
_UNSPACED_LETTER = regex.compile(f"[{HAN}{KANA}]")
_UNSPACED_CHARACTER = regex.compile(rf"[{UNSPACED}\p{{InHalfwidthAndFullwidthForms}}]")
_CLOSING_SIGNS = tuple("!?:;%»")  # French puts a space before these.
_PAUSE = regex.compile(f"[{STOPS},;:،，、；：]")
_PAUSE_AT_END = regex.compile(rf"{_PAUSE.pattern}\W*$")
_PAUSE_BONUS = 8  # A cut at a pause may lie this many characters further from the ideal one.
_REACH = _PAUSE_BONUS + 1  # The best cut is therefore among this many on either side of the ideal one.


def space_between(before: str, after: str) -> str:
    """What parts two texts on one line. Chinese and Japanese have no space."""
    return "" if _UNSPACED_CHARACTER.match(before[-1:]) and _UNSPACED_CHARACTER.match(after) else " "


def share_out(translation: list[CueRun], cues: list[list[CueFragment]]) -> None:
    """Give each fragment of a sentence its share of the translation. `cues` has the fragments of each cue.

    With too few words, a cue shows the last ones again. A line then gets none, unless a later cue needs it.
    """
    shares = _split_like(translation, [" ".join(fragment.text for fragment in fragments) for fragments in cues])
    shares += [shares[-1]] * (len(cues) - len(shares))
    for fragments, share in zip(cues, shares, strict=True):
        parts = _split_like(share, [fragment.text for fragment in fragments])
        for index, fragment in enumerate(fragments):
            if index < len(parts) or fragment.is_repeated:
                fragment.translation = _without_leading_space(parts[min(index, len(parts) - 1)])
            else:
                fragment.translation = []
        for previous, following in pairwise(fragments):
            _restyle_gap(previous, following)


def lay_out(lines: list[CueLine]) -> list[CueRun]:
    """The runs of a cue, with the translations of its fragments."""
    result: list[CueRun] = []
    for line in lines:
        runs: list[CueRun] = []
        for fragment in line:
            body = _translated_body(fragment)
            if fragment.text and not body:
                runs += [run for run in fragment.leading + fragment.trailing if run.kind != "text" or not run.is_blank]
                continue
            is_touching = runs and body and not runs[-1].is_blank and not text_of(fragment.leading)
            if is_touching and _UNSPACED_CHARACTER.match(text_of(fragment.body)):
                runs.append(CueRun("text", space_between(runs[-1].text, text_of(body)), None, runs[-1].styles))
            runs += fragment.leading + body + fragment.trailing
        if all(fragment.translation == [] for fragment in line):
            runs = [run for run in runs if run.kind != "break"]  # An empty line would end the cue.
        result += runs
    return result


def _restyle_gap(previous: CueFragment, following: CueFragment) -> None:
    """Take a style that has followed its words elsewhere off the break between two fragments."""
    around = (previous.translation or [])[-1:] + (following.translation or [])[:1]

    def restyle(run: CueRun) -> CueRun:
        def stays(style: CueStyle) -> bool:
            return style.opening in previous.frame or all(style in word.styles for word in around)

        return run._replace(styles=tuple(filter(stays, run.styles))) if run.is_blank and run.raw else run

    previous.trailing = list(map(restyle, previous.trailing))
    following.leading = list(map(restyle, following.leading))


def _translated_body(fragment: CueFragment) -> list[CueRun]:
    original = fragment.repeats or fragment
    translation, frame = original.translation, original.frame
    if translation is None:
        return fragment.body
    if fragment.repeats and _styled_text(fragment) != _styled_text(original):
        # A line that is shown again with other styles, such as a highlight that moves on, keeps them in their places.
        translation = [run._replace(styles=()) for run in translation]
        frame = all_tags(fragment)
    if ELLIPSIS.match(text_of(fragment.trailing).lstrip()) and translation and translation[-1].raw is None:
        last = translation[-1]
        translation = [*translation[:-1], last._replace(text=last.text.rstrip(".,…。，") or last.text)]
    return _fill(fragment.body, translation, frame)


def _styled_text(fragment: CueFragment) -> list[tuple[str, list[str]]]:
    return [(run.text, [style.opening for style in run.styles]) for run in fragment.body]


def _fill(body: list[CueRun], translation: list[CueRun], frame: frozenset[str]) -> list[CueRun]:
    """Put a translation into the slots that a body's times, points and framing styles leave, in their proportions."""

    def framing(run: CueRun) -> tuple[CueStyle, ...]:
        return tuple(style for style in run.styles if style.opening in frame)

    gaps: list[list[CueRun]] = [[]]  # These are the blank runs before each slot.
    slot_styles = [framing(next(run for run in body if run.has_word))]
    slot_texts: list[list[str]] = [[]]
    gap: list[CueRun] = []
    for run in body:
        if run.is_blank:
            gap.append(run._replace(styles=framing(run)))
            continue
        if any(blank.kind != "text" for blank in gap) or (run.has_word and framing(run) != slot_styles[-1]):
            gaps.append(gap)
            slot_styles.append(framing(run))
            slot_texts.append([])
        else:
            slot_texts[-1].append(text_of(gap))
        slot_texts[-1].append(run.text)
        gap = []

    parts = _split_like(translation, ["".join(texts) for texts in slot_texts])
    parts += [[]] * (len(gaps) - len(parts))
    result: list[CueRun] = []
    for gap, styles, part in zip(gaps, slot_styles, parts, strict=True):
        if text_of(gap) and part and part[0].is_blank:
            result += gap
            part = _without_leading_space(part)
        else:
            result += [run for run in gap if run.kind != "text"]
        result += [run._replace(styles=styles + run.styles) for run in part]
    return result


def _split_like(runs: list[CueRun], originals: list[str]) -> list[list[CueRun]]:
    """Cut between words, near to the proportions of the `originals` and best at a pause.

    Too few words give fewer parts. The space at a cut goes to the later part.
    """
    if len(originals) == 1:
        return [runs]
    tokens = _split_into_words(runs)
    offsets = list(accumulate((len(token.text) for token in tokens), initial=0))
    is_pause = _possible_cuts(tokens)
    possible = list(is_pause)
    original = " ".join(originals)
    cuts = [0]
    original_offset = -1
    for number, text in enumerate(originals[:-1], 1):
        original_offset += len(text) + 1
        ideal_offset = offsets[-1] * original_offset / len(original)
        # Where the original passed over a pause close by, the translation is not drawn to that pause either.
        nearby = original[max(0, original_offset - _REACH - 1) : original_offset + _REACH]
        bonus = _PAUSE_BONUS if _PAUSE_AT_END.search(text[-_REACH:]) or not _PAUSE.search(nearby) else 0
        first = bisect_right(possible, cuts[-1])
        if first == len(possible):
            break
        later_cuts = len(originals) - 1 - number
        limit = max(first + 1, len(possible) - later_cuts)  # This leaves a word for each later part.
        nearest = bisect_left(possible, ideal_offset, first, limit, key=offsets.__getitem__)
        candidates = possible[max(first, nearest - _REACH) : min(limit, nearest + _REACH)]
        cuts.append(min(candidates, key=lambda cut: abs(offsets[cut] - ideal_offset) - bonus * is_pause[cut]))
    return [tokens[start:stop] for start, stop in pairwise([*cuts, len(tokens)])]


def _split_into_words(runs: list[CueRun]) -> list[CueRun]:
    tokens: list[CueRun] = []
    for run in runs:
        if run.raw is None:
            tokens += [CueRun("text", word, None, run.styles) for word in _WORD_OR_SPACE.findall(run.text)]
        else:
            tokens.append(run)
    return tokens


def _possible_cuts(tokens: list[CueRun]) -> dict[int, bool]:
    """The indices of the tokens that a part may begin with, and whether there is a pause before each."""
    words = [index for index, token in enumerate(tokens) if not token.is_blank]
    is_pause = {}
    for word, next_word in pairwise(words):
        before, after = tokens[word].text, tokens[next_word].text
        is_spaced = next_word > word + 1
        belong_together = before == "«" or after in _CLOSING_SIGNS
        if (is_spaced or _UNSPACED_LETTER.match(after)) and not belong_together:
            is_pause[word + 1] = bool(_PAUSE_AT_END.search(before[-_REACH:]))
    return is_pause


def _without_leading_space(runs: list[CueRun]) -> list[CueRun]:
    first_word = next((index for index, run in enumerate(runs) if not run.is_blank), len(runs))
    return runs[first_word:]
