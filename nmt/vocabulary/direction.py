"""From the languages that a user names, in any spelling, to the ids that tell a model about them."""

from collections.abc import Sequence

from nmt.errors import Argument, Message, MessageLike, NmtError
from nmt.text.languages import best_matches, differ_in_script, has_region, is_written_alike, known_language, short_codes
from nmt.text.normalizing import normalize
from nmt.vocabulary import LanguageTokens, Vocabulary
from nmt.vocabulary.learned import LearnedVocabulary

LanguageCodes = tuple[str | None, str | None]  # These are a source and a target.


class Direction:
    """The languages of one call. A tag that is typed at the start of a line overrides them for that line."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        source: str | None = None,
        target: str | None = None,
        default: LanguageCodes = (None, None),
    ) -> None:
        """`source` and `target` are what was asked for, and `default` is the pair that the model last learnt."""
        self.vocabulary = vocabulary
        self._offered = {"source": vocabulary.sources, "target": vocabulary.targets}
        self._default = {"source": default[0], "target": default[1]}
        self._tokens_by_tag: dict[str, LanguageTokens] = {}
        self.source = self._choose("source", source)
        self.target = self._choose("target", target)
        if source and not self.target:
            targets = [pair[1] for pair in vocabulary.pairs if pair[0] == self.source]
            if len(targets) == 1:
                self.target = targets[0]
        if target:
            self.language_tokens()  # A pair that the model cannot translate is refused before any text is read.

    def split(self, line: str) -> tuple[LanguageTokens, str]:
        """A line's language tokens, and its text without any tag. A line with no text needs no languages."""
        tag, text = self.vocabulary.split_tag(normalize(line))
        if not text:
            return LanguageTokens(source_prefix=(), decoder_prompt=(self.vocabulary.bos,)), ""
        return self.language_tokens(tag), text.lstrip()

    def encode(self, line: str, *, target: bool) -> list[int]:
        """Encode one side of a training pair, with its language tokens. A target's tag is learnt like any piece."""
        vocabulary = self.vocabulary
        if not vocabulary.targets:
            return vocabulary.encode_line(line, target=target)
        tag, text = ("", line) if target else vocabulary.split_tag(line)
        ids = vocabulary.encode_line(text, target=target)
        if not ids:
            return []
        if not target:
            return [*self.language_tokens(tag).source_prefix, *ids]
        if vocabulary.tags_target:
            return [*self.language_tokens().decoder_prompt[1:], *ids]
        return ids

    def language_tokens(self, tag: str = "") -> LanguageTokens:
        """The tokens for a line that began with `tag`, or by default for a line without one."""
        if tag not in self._tokens_by_tag:
            source, target = self.source, self.target
            if tag:
                typed_source, typed_target = self.vocabulary.languages_of(tag)
                source = typed_source or source
                target = self._choose("target", typed_target, origin=f"The tag {tag}")
            self._tokens_by_tag[tag] = self._tokens_for(source, target)
        return self._tokens_by_tag[tag]

    def _tokens_for(self, source: str | None, target: str | None) -> LanguageTokens:
        vocabulary = self.vocabulary
        if vocabulary.pairs:
            return self._tokens_for_pair(source, target)
        for side, chosen in (("target", target), ("source", source)):
            if self._offered[side] and not chosen:
                advice = Message("Give ", Argument(side), f": {_listing(self._offered[side])}.")
                raise NmtError(f"This model has several {side} languages.", advice)
        return vocabulary.language_tokens(
            source if vocabulary.sources else None, target if vocabulary.targets else None
        )

    def _tokens_for_pair(self, source: str | None, target: str | None) -> LanguageTokens:
        """The tokens in a model that translates only certain pairs. One tag may serve several of its sources."""
        pairs = self.vocabulary.pairs
        fitting = [pair for pair in pairs if source in (None, pair[0]) and target in (None, pair[1])]
        tokens = {self.vocabulary.language_tokens(*pair) for pair in fitting}
        if len(tokens) == 1:
            return tokens.pop()
        problem = "has several pairs of languages" if fitting else f"does not translate {source} to {target}"
        choices = ", ".join(" to ".join(pair) for pair in pairs)
        advice = Message("With ", Argument("source"), " and ", Argument("target"), f", choose: {choices}.")
        raise NmtError(f"This model {problem}.", advice)

    def _choose(self, side: str, wanted: str | None, origin: MessageLike | None = None) -> str | None:
        """The language of one side, in the model's own code if it has codes for that side."""
        offered, default = self._offered[side], self._default[side]
        if wanted is None:
            return _default_language(offered, default)
        origin = origin or Argument(side, wanted)
        check_language(side, wanted, origin)
        if not offered:
            if default and not self._may_stand_for(default, wanted):
                problem = f" does not fit this model, whose only {side} language is {default}."
                raise NmtError(Message(origin, problem), "Leave it out.")
            return wanted
        matches = best_matches(wanted, offered)
        if not matches and (others := [code for code in offered if differ_in_script(wanted, code)]):
            problem = f" is in a script that this model lacks for that {side} language."
            raise NmtError(Message(origin, problem), f"If another script will do, give {' or '.join(others)}.")
        if len(matches) != 1:
            problem = "fits several of this model's" if matches else "is not among this model's"
            choices = ", ".join(matches) or _listing(offered)
            raise NmtError(Message(origin, f" {problem} {side} languages."), f"Give one of: {choices}.")
        return matches[0]

    def _may_stand_for(self, only: str, wanted: str) -> bool:
        """Whether the `only` language of one side may be the `wanted` one."""
        if differ_in_script(wanted, only):
            # Only the user knows the script of a model that they trained on data which was called just `zh` or `sr`.
            return isinstance(self.vocabulary, LearnedVocabulary) and not has_region(only)
        # A group of languages, such as `mul` or `gem`, may hold any.
        return not known_language(only) or is_written_alike(wanted, only)


def check_language(side: str, wanted: object, origin: MessageLike | None = None) -> None:
    """Refuse what could be no model's language. By default, its `origin` is the argument for that side."""
    if not isinstance(wanted, str) or not wanted.strip():
        raise NmtError(Message(origin or Argument(side, wanted), " is not a language."), "Give a code such as de.")


def offered_languages(vocabulary: Vocabulary, default: LanguageCodes) -> tuple[list[str], list[str]]:
    """A model's source languages and its target languages, in short codes. A side that nothing names is empty."""

    def languages(offered: Sequence[str], only: str | None) -> list[str]:
        if offered:
            return sorted(short_codes(offered))
        return [only] if only else []

    return languages(vocabulary.sources, default[0]), languages(vocabulary.targets, default[1])


def _default_language(offered: Sequence[str], default: str | None) -> str | None:
    if not offered:
        return default
    if len(offered) == 1:
        return offered[0]
    matches = best_matches(default, offered) if default else []
    return matches[0] if len(matches) == 1 else None


def _listing(codes: Sequence[str]) -> str:
    return ", ".join(sorted(short_codes(codes)))
