"""Lines that need more than a search: protection, a glossary, a memory, recasing or an alignment."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from nmt.engines.beams import Hypothesis
from nmt.formats.documents.segments import CHOICE, Segment
from nmt.text.normalizing import normalize
from nmt.translating import masking
from nmt.translating.attention import attend
from nmt.translating.drafts import Draft, Phrase, Sentence, force_phrases
from nmt.translating.recasing import in_capitals_like, is_in_capitals, raised, recased
from nmt.translating.restoring import Fragment, Restoring, changed_places, in_order
from nmt.translating.tables import Glossary, Memory, open_table
from nmt.translating.task import INVISIBLE, Task
from nmt.translating.tokens import PROTECTED, Token, tokenize, with_unreadable_kept, word_numbers
from nmt.translating.translation import Translation
from nmt.vocabulary import Frame

_SPACE = Fragment(" ")


class Line(NamedTuple):
    text: str
    tokens: list[Token]
    sentences: list[Sentence]
    with_tables: bool = True  # they are for the call's languages, and a typed tag may ask for others

    @property
    def protected(self) -> bool:
        return any(token.kind not in ("text", "space") for token in self.tokens)


class RealText:
    def __init__(self, task: Task, in_document: bool = False) -> None:
        self._in_document, self._stand_ins = in_document, masking.first_stand_ins(task.vocabulary)
        self._task, self._vocabulary, self._settings = task, task.vocabulary, task.settings
        self._glossary = open_table(Glossary, task.settings.glossary, "glossary", task.direction)
        self.memory = open_table(Memory, task.settings.memory, "memory", task.direction)

    def translate(self, lines: Sequence[str], before: int) -> list[list[Translation]]:
        settings = self._settings
        is_asked = settings.align or settings.recase or not (settings.glossary is settings.memory is None)
        if not (is_asked or any(map(PROTECTED.search, lines))):
            return self._task.translate(lines, before)
        return [[one for one, _ in found] for found in self.translate_segments([[line] for line in lines], before)]

    def translate_segments(self, segments: Sequence[Segment], before: int) -> list[list[tuple[Translation, Segment]]]:
        task, long = self._task, list[int]()
        lines = [self._read(segment, number, long) for number, segment in enumerate(segments, before + 1)]
        task.warn_of_input([" ".join(sentence.text for sentence in line.sentences) for line in lines], long, before)
        drafts = self._draft(lines, before)
        self._draft_again(lines, drafts, before)
        force_phrases(task, [draft for ranked in drafts for parts in ranked for draft in parts])
        work = [
            [[Restoring(draft, self._vocabulary.lowercase, line.protected) for draft in parts] for parts in ranked]
            for line, ranked in zip(lines, drafts, strict=True)
        ]
        wanting = [
            r.draft for ranked in work for parts in ranked for r in parts if r.needs_attention or self._settings.align
        ]
        for draft, seen in zip(wanting, attend(task, [draft.reading for draft in wanting]), strict=True):
            draft.attention = seen
        results = [[self._assemble(line, parts) for parts in ranked] for line, ranked in zip(lines, work, strict=True)]
        if not self._settings.sample:  # a phrase that is forced early can make several translations one
            results = [list({(one[0].text, *one[0].target_ids): one for one in found}.values()) for found in results]
        task.warn_of_cap([[found[0][0]] for found in results], before)
        return results

    def _read(self, segment: Segment, number: int, long: list[int]) -> Line:
        task, text = self._task, "".join(item if isinstance(item, str) else item.text for item in segment)
        is_plain = len(segment) == 1 and isinstance(segment[0], str)
        tag = self._vocabulary.split_tag(text.lstrip())[0] if is_plain else ""
        answer = self.memory.as_line(text) if is_plain else None
        tokens = tokenize([text.lstrip()[len(tag) :]] if tag else segment, self._settings.protect and answer is None)
        if answer is None and (self._in_document or Line(text, tokens, []).protected):
            tokens = with_unreadable_kept(tokens, self._is_readable)
        for token in tokens if tag else ():
            token.word += len(tag.split()) - (tokens[0].kind != "space")
        frame = (
            task.direction.frame(tag) if tag or not INVISIBLE.fullmatch(text) else Frame((), (self._vocabulary.bos,))
        )
        line = Line(text, tokens, [], not (tag and task.direction.target) or frame == task.direction.frame())
        if answer is not None and line.with_tables:
            whole = self._sentence(line, tokens, frame, self._stand_ins)
            return line._replace(sentences=[whole._replace(remembered=answer, phrases=[])])
        if self._settings.recase:
            words = [token for token in tokens if token.kind == "text"]
            for word, shown in zip(words, recased([word.shown for word in words], self._vocabulary), strict=True):
                word.shown = shown
        most, always = max(1, task.longest - len(frame.before)), self._settings.paragraphs
        parts, forced = masking.split(tokens, self._vocabulary, most, task.direction.source, always)
        long += [number] * forced
        sentences = [self._sentence(line, part, frame, self._stand_ins) for part in parts]
        if len(sentences) == 1 and not (always or self._settings.quiet):
            task.cautions.check_sentences(sentences[0].text, number)
        return line._replace(sentences=sentences)

    def _is_readable(self, word: str) -> bool:
        return self._vocabulary.unk not in self._vocabulary.encode_source([word])[0]

    def _is_recased(self, tokens: list[Token]) -> bool:
        return self._settings.recase and is_in_capitals(_typed(tokens))

    def _sentence(self, line: Line, tokens: list[Token], frame: Frame, stand_ins: masking.StandIns) -> Sentence:
        text, protected, with_tables = masking.mask(tokens, stand_ins), line.protected, line.with_tables
        words = [token for token in tokens if token.kind == "word"]
        prose = "".join(token.shown for token in tokens if token.kind == "text")
        if INVISIBLE.fullmatch(text) or (protected and not any(map(str.isalpha if words else str.isalnum, prose))):
            return Sentence(tokens, frame, text, [], [])
        room = max(1, self._task.decoder.engine.max_positions - len(frame.before) - 1)
        ids = self._vocabulary.encode_source([text])[0][:room]
        typed = _typed(tokens) if (is_recased := self._is_recased(tokens)) else text
        remembered = self.memory.as_line(typed) if with_tables else None
        if remembered and all(token.kind not in ("word", "character") for token in tokens):
            return Sentence(tokens, frame, text, ids, [], remembered)
        # A character that stands alone, such as the & of `&amp;`, would otherwise become a word.
        alone = [
            t for t in tokens if t.kind == "character" and text[max(0, t.start - 1) : t.span[1] + 1] == f" {t.shown} "
        ]
        lowercase = self._vocabulary.lowercase
        phrases = [Phrase(t.span, t.shown, masking.pattern_of(t, lowercase), False) for t in words + alone]
        for span, targets in self._glossary.find(raised(text) if is_recased else text) if with_tables else ():
            if not any(span[0] < word.span[1] and word.start < span[1] for word in words):
                forms = "|".join(r"\s".join(map(re.escape, target.split())) for target in targets)
                phrases.append(Phrase(span, targets[0], re.compile(forms, re.I), True))
        return Sentence(tokens, frame, text, ids, phrases)

    def _draft(self, lines: list[Line], before: int, again: bool = False) -> list[list[list[Draft]]]:
        """For each line and each of its translations, a draft for each sentence."""
        vocabulary = self._vocabulary

        def draft(sentence: Sentence, hypotheses: list[Hypothesis]) -> Draft:
            if sentence.remembered is not None:
                ids = [*vocabulary.encode_target([sentence.remembered])[0], vocabulary.eos]
                return Draft(sentence, Hypothesis(ids, [0.0] * len(ids), 0.0), sentence.remembered)
            if not sentence.ids:
                return Draft(
                    sentence, Hypothesis([], [], 0.0), "" if INVISIBLE.fullmatch(sentence.text) else sentence.text
                )
            return Draft(sentence, best := hypotheses.pop(0), vocabulary.decode([best.ids])[0])

        asked = [[s for s in line.sentences if s.ids and s.remembered is None] for line in lines]
        encoded = [(some[0].frame.start if some else (), [self._source(s) for s in some]) for some in asked]
        return [
            [[draft(sentence, parts) for sentence in line.sentences] for parts in ranked]
            for line, ranked in zip(lines, self._task.search(encoded, before, again), strict=True)
        ]

    def _draft_again(self, lines: list[Line], drafts: list[list[list[Draft]]], before: int) -> None:
        """With other stand-ins, for the sentences in which the model lost or repeated one."""
        failed = [[place for place, draft in enumerate(ranked[0]) if not draft.copied_stand_ins] for ranked in drafts]
        if not any(failed):
            return
        again = []
        for line, places in zip(lines, failed, strict=True):
            old = [line.sentences[place] for place in places]
            again.append(
                line._replace(sentences=[self._sentence(line, s.tokens, s.frame, masking.DIGITS) for s in old])
            )
        for ranked, places, new in zip(drafts, failed, self._draft(again, before, again=True), strict=True):
            for rank, parts in enumerate(ranked):
                for place, draft in zip(places, new[min(rank, len(new) - 1)], strict=True):
                    parts[place] = replace(draft, tried=[])

    def _source(self, sentence: Sentence) -> tuple[int, ...]:
        return (*sentence.frame.before, *sentence.ids, self._vocabulary.eos)

    def _assemble(self, line: Line, parts: list[Restoring]) -> tuple[Translation, Segment]:
        pieces, owners = self._pieces(parts)
        drafts = [part.draft for part in parts if part.draft.sentence.ids]
        made = [draft for draft in drafts if draft.sentence.remembered is None]
        finished = all(draft.hypothesis.ids[-1] == self._vocabulary.eos for draft in drafts)
        moved = line.protected and changed_places(pieces, line.tokens)
        pieces = in_order(pieces, line.tokens) if moved else pieces
        known = {
            "placeholder": moved or any(part.fell_back for part in parts),
            "term": any(phrase.is_term for draft in made for phrase in draft.missing),
            "untranslated": any(token.kind == "word" and CHOICE.search(token.text) for token in line.tokens),
        }
        texts = [piece.value if isinstance(piece.value, str) else piece.value.text for piece in pieces]
        alignment = None
        if self._settings.align:
            units: dict[Restoring, list] = {part: [] for part in parts}
            for piece, owner, word in zip(pieces, owners, word_numbers(texts), strict=True):
                units[owner] += [(word, piece.unit)] if piece.unit else []
            alignment = sorted({link for part in parts for link in part.links(units[part])})
        translation = Translation(
            "".join(texts),
            math.fsum(draft.hypothesis.score for draft in drafts),
            [piece for draft in drafts for piece in self._source(draft.sentence)],
            [piece for draft in drafts for piece in draft.hypothesis.ids],
            [value for draft in drafts for value in draft.hypothesis.log_probs],
            finished,
            line.text,
            alignment,
            from_memory=bool(drafts) and not made,
            _evidence=(
                " ".join(_prose(draft.sentence) for draft in made),
                " ".join(draft.text for draft in made),
                [name for name in known if known[name]],
            ),
        )
        segment: Segment = []
        for is_text, group in groupby((piece.value for piece in pieces), lambda value: isinstance(value, str)):
            values = list(group)
            segment += ["".join(map(str, values))] if is_text else values
        return translation, segment

    def _pieces(self, parts: list[Restoring]) -> tuple[list[Fragment], list[Restoring]]:
        """The sentences one after another, and the one that each piece is of."""
        pieces: list[Fragment] = []
        owners: list[Restoring] = []
        had_space = False
        for part in parts:
            own, tokens = part.pieces(), part.draft.sentence.tokens
            if self._is_recased(tokens) and part.draft.sentence.remembered is None:
                typed = _typed(tokens)
                own = [p if p.token else p._replace(value=in_capitals_like(str(p.value), typed)) for p in own]
            own = own[own[:1] == [_SPACE] : len(own) - (own[-1:] == [_SPACE])]
            had_space |= bool(tokens) and tokens[0].kind == "space"
            if pieces and own:
                parted = any(piece.token and piece.token.shown == " " for piece in (pieces[-1], own[0]))
                own = [_SPACE] * (had_space if parted else bool(self._task.space)) + own
            had_space = (had_space and not own) or (bool(tokens) and tokens[-1].kind == "space")
            pieces += own
            owners += [part] * len(own)
        return pieces, owners


def _typed(tokens: list[Token]) -> str:
    return normalize("".join(token.text for token in tokens if token.kind in ("text", "space")))


def _prose(sentence: Sentence) -> str:
    """Without the stand-ins, whose loss is a problem of its own."""
    text = sentence.text
    for token in sentence.tokens:
        if token.kind == "word":
            text = text[: token.start] + " " * len(token.shown) + text[token.span[1] :]
    return text
