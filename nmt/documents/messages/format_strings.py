"""The format strings of programming languages, under the names that gettext gives them in its flags."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from nmt.markup import syntax


class MessageSyntax(NamedTuple):
    """What a catalogue knows about the program that will show a message."""

    # These are gettext's names for format strings, such as `c`, `java` and `qt`, or else `icu` or `i18next`.
    formats: tuple[str, ...] = ()
    placeholders: re.Pattern[str] | None = None  # These are placeholders too, such as `$NAME$` in a browser extension.
    keeps_line_ends: bool = False  # A line end within a sentence is meant, and is not where a long text was wrapped.
    has_mnemonics: bool = True  # Phones and web pages have none, so there `drag&drop` is only text.
    has_icu_quotes: bool = True  # Flutter shows the apostrophes with which ICU quotes a `#`.


class FormatString(NamedTuple):
    """How one kind of format string spells its directives."""

    directive: re.Pattern[str]  # This matches the escapes too.
    escapes: Mapping[str, str]  # Each sign that would begin a directive is written like this in text.
    positional: re.Pattern[str] | None  # A directive that begins like this takes whichever argument is next.
    can_number: bool  # A directive may instead say which argument it takes, as `%2$s` does.


def _format_string(
    directive: str, escapes: Mapping[str, str] | None = None, positional: str = "", *, can_number: bool = False
) -> FormatString:
    pattern = "|".join([*map(re.escape, (escapes or {}).values()), directive])
    return FormatString(re.compile(pattern), escapes or {}, re.compile(positional) if positional else None, can_number)


_WIDTH = r"(?:\*(?:\d++\$)?|\d++)?"
_CONVERSION = rf"{_WIDTH}(?:\.{_WIDTH})?(?:(?:hh|ll|[hlLqjzZt])?[A-Za-z@]|<PRI\w++>)"
_PRINTF = rf"%(?:\d++\$)?(?:[-+#0'I]*+{_CONVERSION}|[-+#0' ]++{_CONVERSION}(?![a-z]))"  # `% done` is no `% d`.
_UNNUMBERED = r"%(?![%m]|\d++\$)"


def _printf(own_directives: str = "", own_unordered: str = "", *, can_number: bool = True) -> FormatString:
    """A dialect of printf, with its own directives, and the beginnings of those whose order does not matter."""
    directive = f"{own_directives}|{_PRINTF}" if own_directives else _PRINTF
    positional = f"(?!{own_unordered}){_UNNUMBERED}" if own_unordered else _UNNUMBERED
    return _format_string(directive, {"%": "%%"}, positional, can_number=can_number)


APPLE_VARIABLE = r"%(?:\d++\$)?#@\w++@"
_FIELD = r"\{[^{}]*+(?:\{[^{}]*+\}[^{}]*+){0,2}\}"  # Its width and its precision may be fields too.
_BRACE_FORMAT = _format_string(_FIELD, {"{": "{{", "}": "}}"}, r"\{[:!}]")
_LISP_FORMAT = _format_string(r"~(?:[-+\d,#vV]|'.){0,40}[:@]{0,2}(?:/[\w:-]++/|(?s:.))", {"~": "~~"}, r"~(?![~%&\n])")
_NUMBERED_FORMAT = _format_string(r"%L?(?:\d\d?|n)")
_SMALLTALK_FORMAT = _format_string(r"%[1-9]", {"%": "%%"})
_QUOTED_BRACE = r"'[{}#|](?:[^']|''){0,200}+'"
_MESSAGE_FORMAT = rf"{_QUOTED_BRACE}|{syntax.BRACES}"

FORMAT_STRINGS = {
    **dict.fromkeys(("c", "awk", "elisp", "javascript", "librep", "tcl"), _printf()),
    **dict.fromkeys(("lua", "modula2", "ocaml", "d"), _printf(can_number=False)),
    **dict.fromkeys(("python-brace", "csharp", "c++", "rust"), _BRACE_FORMAT),
    **dict.fromkeys(("lisp", "scheme"), _LISP_FORMAT),
    **dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit"), _NUMBERED_FORMAT),
    **dict.fromkeys(("smalltalk", "ycp"), _SMALLTALK_FORMAT),
    **dict.fromkeys(("icu", "icu-message"), _format_string(f"{_MESSAGE_FORMAT}|#", {"'": "''"})),
    "boost": _printf(r"%\d++%|%\|[^|%]*+\|", r"%\d++%|%\|\d++\$", can_number=False),
    "gcc-internal": _printf(r"%[<>'{}]|%(?:\d++\$)?[q+#]++(?:\.\*|ll?|w)?[A-Za-z]", "%'", can_number=False),
    "gfc-internal": _printf(r"%(?:\d++\$)?[LC]", "%C"),
    "go": _printf(rf"%[-+#0]*+[\d.]*+\[\d++\]{_CONVERSION}", r"%[^[]*+\[", can_number=False),
    "i18next": _format_string(r"\{\{[^{}]*+\}\}|\$t\((?:[^()]++|\([^()]*+\)){1,20}+\)"),
    "java": _format_string(_MESSAGE_FORMAT, {"'": "''"}),
    "java-printf": _printf(r"%n|%(?:\d++\$|<)?[-+#0,(]*+\d*+(?:\.\d++)?[tT]?[A-Za-z]", "%n"),
    "objc": _printf(rf"{APPLE_VARIABLE}|%arg\b", r"%arg"),
    "object-pascal": _printf(rf"%(?:\d++|\*):-?{_CONVERSION}", can_number=False),
    "perl": _printf(rf"%(?:\d++\$)?[-+#0]*+\*?v{_CONVERSION}"),
    "perl-brace": _format_string(r"\{[A-Za-z_]\w*+\}"),
    "php": _printf(rf"%(?:\d++\$)?-?'.-?{_CONVERSION}"),
    "python": _printf(rf"%\([^()]*+\)[-+#0 ]*+{_CONVERSION}", r"%\(", can_number=False),
    "ruby": _printf(rf"%[-+#0]*+[\d.]*+(?:\{{\w++\}}|<\w++>[-+#0 ]*+{_CONVERSION})", r"%[^<{]*+[<{]"),
    "sh": _format_string(r"\$[A-Za-z_][A-Za-z0-9_]*+|\$\{\w++\}", {"$": "＄"}),  # There is no escape but a look-alike.
}

# A catalogue that names no format may still hold these. Which language reads them is not known, so none is numbered.
UNNAMED_PRINTF = _format_string(syntax.PRINTF, {"%": "%%"}, syntax.POSITIONAL_PRINTF)
UNNAMED_BRACES = _format_string(syntax.POSITIONAL_BRACES, positional=r"\{")
