"""A translation memory: the translations that the user prescribes for whole lines and sentences."""

from collections.abc import Iterable

from nmt.text.normalizing import normalize


class TranslationMemory:
    """Sources and their translations. A source must match exactly, apart from its spacing.

    If a source has several translations, the last counts, because files grow at their end.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._targets = {normalize(source): target for source, target in pairs if normalize(target)}
        self._targets.pop("", None)

    def __bool__(self) -> bool:
        return bool(self._targets)

    def as_stored(self, source: str) -> str | None:
        """The translation of `source` with its line breaks and tabs, or None if the memory has none."""
        return self._targets.get(normalize(source)) if self._targets else None

    def as_line(self, source: str) -> str | None:
        """The translation of `source` on a single line, or None if the memory has none."""
        target = self.as_stored(source)
        return normalize(target, target=True) if target else None
