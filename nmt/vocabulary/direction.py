"""From the languages that a user names, in any spelling, to the ids that tell a model so."""

from collections import Counter
from collections.abc import Sequence

from nmt.errors import NmtError, named
from nmt.text.languages import base_language, full_tag, known_language
from nmt.text.normalizing import normalize
from nmt.vocabulary import LanguageTokens, Vocabulary

# NLLB and OPUS-MT name the standard member of a macrolanguage, where people name the macrolanguage.
_MEMBERS = {"als": "sq", "azj": "az", "gaz": "om", "khk": "mn", "kmr": "ku", "lvs": "lv", "npi": "ne", "ory": "or"}
_MEMBERS |= {"pbt": "ps", "plt": "mg", "quy": "qu", "uzn": "uz", "ydd": "yi", "zsm": "ms"}
_NEAREST = {"no": "nb", "nb": "no", "fil": "tl", "tl": "fil"}


class Direction:
    """`source` and `target` are what was asked for, and `usual` is the pair that the model was last trained on.

    A tag that is typed at the start of a line wins over both.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        source: str | None = None,
        target: str | None = None,
        usual: tuple[str | None, str | None] = (None, None),
    ) -> None:
        self.vocabulary, self._usual = vocabulary, usual
        self.source, self.target = self._choose("source", source), self._choose("target", target)
        if source and not self.target and len(only := [t for s, t in vocabulary.pairs if s == self.source]) == 1:
            self.target = only[0]
        self._tokens_by_tag: dict[str, LanguageTokens] = {}
        if target:
            self.language_tokens("")  # what cannot be done is refused before any text is read

    def split(self, line: str) -> tuple[LanguageTokens, str]:
        """A line's frame, and its text without any tag. A line with no text needs no languages."""
        tag, text = self.vocabulary.split_tag(normalize(line))
        return (self.language_tokens(tag), text.lstrip()) if text else (LanguageTokens((), (self.vocabulary.bos,)), "")

    def encode(self, line: str, *, target: bool) -> list[int]:
        """A side of a training pair. A target's tag is learnt like the pieces after it."""
        if not self.vocabulary.targets:
            return self.vocabulary.encode_line(line, target=target)
        tag, text = ("", line) if target else self.vocabulary.split_tag(line)
        if not (ids := self.vocabulary.encode_line(text, target=target)):
            return []
        if target:
            return [*self.language_tokens().decoder_prompt[1:], *ids] if self.vocabulary.tags_target else ids
        return [*self.language_tokens(tag).source_prefix, *ids]

    def language_tokens(self, tag: str = "") -> LanguageTokens:
        if tag not in self._tokens_by_tag:
            source, target = self.source, self.target
            if tag:
                typed_source, typed = self.vocabulary.languages_of(tag)
                source, target = typed_source or source, self._choose("target", typed, f"The tag {tag}")
            self._tokens_by_tag[tag] = self._tokens_for(source, target)
        return self._tokens_by_tag[tag]

    def _tokens_for(self, source: str | None, target: str | None) -> LanguageTokens:
        vocabulary = self.vocabulary
        if pairs := vocabulary.pairs:
            fitting = [pair for pair in pairs if source in (None, pair[0]) and target in (None, pair[1])]
            if len({vocabulary.language_tokens(*pair) for pair in fitting}) == 1:  # a tag may serve several sources
                return vocabulary.language_tokens(*fitting[0])
            problem = "has several pairs of languages" if fitting else f"does not translate {source} to {target}"
            choices = ", ".join(" to ".join(pair) for pair in pairs)
            raise NmtError(f"This model {problem}. With {named('source')} and {named('target')}, choose: {choices}.")
        for side, chosen, offered in ("target", target, vocabulary.targets), ("source", source, vocabulary.sources):
            if offered and not chosen:
                raise NmtError(f"This model has several {side} languages. Give {named(side)}: {_listing(offered)}.")
        return vocabulary.language_tokens(
            source if vocabulary.sources else None, target if vocabulary.targets else None
        )

    def _choose(self, side: str, wanted: str | None, place: str | None = None) -> str | None:
        """The family's own code, where it has codes for this side."""
        offered, usual = getattr(self.vocabulary, f"{side}s"), self._usual[side == "target"]
        if wanted is None:
            found = matching(usual, offered) if usual and offered else []
            return found[0] if len(found) == 1 else offered[0] if len(offered) == 1 else None if offered else usual
        place = place or named(side, wanted)
        if not isinstance(wanted, str) or not wanted.strip():
            raise NmtError(f"{place} is not a language. Give a code such as de.")
        if not offered:  # a group of languages, such as `mul` or `gem`, may hold any
            if usual and known_language(usual) and not matching(wanted, [usual]):
                raise NmtError(f"{place} does not fit this model, whose only {side} language is {usual}. Leave it out.")
            return wanted
        if len(found := matching(wanted, offered)) != 1:
            problem = "fits several of this model's" if found else "is not among this model's"
            raise NmtError(f"{place} {problem} {side} languages. Give one of: {', '.join(found) or _listing(offered)}.")
        return found[0]


def matching(wanted: str, offered: Sequence[str]) -> list[str]:
    """Those of a family's codes that are closest to `wanted`: `de`, `ger` and `de-AT` all find `deu_Latn`."""
    if wanted in offered:
        return [wanted]
    language, *details = full_tag(wanted).split("-")
    language = _language(language)
    found = [code for code in offered if _language(code) == language]
    found = found or [code for code in offered if _language(code) == _NEAREST.get(language)]
    if language == "zh" and not {"hans", "hant"} & {*details}:
        details.append("hant" if {"tw", "hk", "mo"} & {*details} else "hans")
    if script := {part for part in details if len(part) == 4}:  # another region will do, but not another script
        found = [code for code in found if {part for part in full_tag(code).split("-")[1:] if len(part) == 4} <= script]
    distance = {
        code: (-len({*details} & {*full_tag(code).split("-")[1:]}), full_tag(code).count("-")) for code in found
    }
    return [code for code in found if distance[code] == min(distance.values())]


def ordinary(codes: Sequence[str]) -> list[str]:
    """The usual spelling of each of a family's codes: `de` for `deu_Latn`, where no other code shares it."""
    counts = Counter(map(_language, codes))
    return [_language(code) if counts[_language(code)] == 1 else code for code in codes]


def _language(code: str) -> str:
    return _MEMBERS.get(base := base_language(code), base)


def _listing(codes: Sequence[str]) -> str:
    return ", ".join(sorted(ordinary(codes)))


def offered(vocabulary: Vocabulary, usual: tuple[str | None, str | None]) -> tuple[list[str], list[str]]:
    """A model's source and target languages, in ordinary codes. A side that nothing names is empty."""
    sides = zip((vocabulary.sources, vocabulary.targets), usual, strict=True)
    sources, targets = (sorted(ordinary(codes)) or ([own] if own else []) for codes, own in sides)
    return sources, targets
