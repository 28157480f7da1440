"""Fields, which have an instruction such as `PAGE`, and then the result that Word has last worked out for it."""

import re
from dataclasses import dataclass

from nmt.markup.inline import Inline

# The result of these is what someone has written, or repeats text that is translated elsewhere in the document.
_PROSE_FIELDS = ("HYPERLINK", "TOC", "REF", "STYLEREF", "FORMTEXT", "INCLUDETEXT")
_NUMBER_FIELDS = ("PAGE", "NUMPAGES", "SECTIONPAGES", "PAGEREF", "SEQ")
_NUMBER_SWITCH = re.compile(r"\\[nrw]\b")  # With this, a reference shows the number of a paragraph, such as `4.2(a)`.
_KEPT_INSTRUCTION_LENGTH = 100


@dataclass
class OpenField:
    """A field whose end is still to come."""

    beginning: Inline
    is_in_prose: bool  # The text around the field is translated.
    instruction: str = ""
    has_separator: bool = False  # The instruction is over, and the result has begun.
    has_result: bool = False

    @property
    def keyword(self) -> str:
        return self.instruction.partition(" ")[0].upper()

    @property
    def is_prose(self) -> bool:
        """Whether the text that comes next in the field is translated."""
        shows_number = self.keyword in ("REF", "STYLEREF") and _NUMBER_SWITCH.search(self.instruction)
        return self.is_in_prose and self.has_separator and self.keyword in _PROSE_FIELDS and not shows_number

    @property
    def lacks_its_number(self) -> bool:
        """Whether the field will show a number that the program which wrote it has not worked out."""
        return not self.has_result and self.keyword in _NUMBER_FIELDS

    def add_instruction(self, text: str) -> None:
        self.instruction = (self.instruction + text).lstrip()[:_KEPT_INSTRUCTION_LENGTH]


class OpenFields(list[OpenField]):
    """The fields around the current position, of which the last is the innermost."""

    @property
    def is_prose(self) -> bool:
        """Whether text at this position is translated."""
        return not self or self[-1].is_prose

    def begin(self, beginning: Inline) -> OpenField:
        self.append(OpenField(beginning, self.is_prose))
        return self[-1]
