"""Template code in the source of a page: finding it, and keeping new text from becoming any.

A file does not say which engine will render it, so the delimiters of all the common ones are known at once: Jinja,
Django, Liquid, Handlebars, Go and Hugo, Vue, Angular, Blade, Razor, ERB, EJS, PHP and `${...}`. Every pattern stops
at the next place where it could begin, so a search takes linear time.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt.markup import syntax


class TemplateCode(NamedTuple):
    """A stretch of source that must keep its bytes."""

    start: int
    end: int
    is_value: bool  # It prints something, and stands where a word would. No word may cross any other code.


def delimited(opening: str, closing: str) -> str:
    """The pattern for anything between two delimiters."""
    return rf"{opening}(?:(?!{opening}|{closing}).)*+{closing}"


def _expression(opening: str, closing: str) -> str:
    """The pattern for code between delimiters that prose has too. Outside its strings, it holds no end tag."""
    character = rf"(?!{opening}|{closing}|</[A-Za-z])."
    return rf"""{opening}(?:(?:"[^"]*+"|'[^']*+'|{character})*+{closing}|(?:{character})*+{closing})"""


# What these blocks hold is a comment or a listing, and no text of the page.
_LITERAL_BLOCKS = "comment highlight codeblock schema javascript stylesheet style mermaid math katex"
_BLOCKS = [
    *(delimited(rf"\{{%-?\s*+{name}\b", rf"\{{%-?\s*+end{name}\s*+-?%\}}") for name in _LITERAL_BLOCKS.split()),
    *(
        delimited(rf"\{{\{{[<%]\s*+{name}\b", rf"\{{\{{[<%]\s*+/\s*+{name}\s*+[>%]\}}\}}")
        for name in _LITERAL_BLOCKS.split()
    ),
    # A block of this name is put into an attribute, a script or a style by the template that it extends.
    r"\{%-?\s*+block\s++\w*(?:class|css|js)\s*+-?%\}(?:(?!\{%)[^<])*+\{%-?\s*+endblock\b[\s\w]*+-?%\}",
]
_COMMENTS = [
    delimited(r"\{\{~?!?--", r"--~?\}\}"),
    delimited(r"\{#", r"#\}"),
    delimited("<%--", "--%>"),
    delimited(r"(?<!\S)@\*(?=\s)", r"\*@"),
]
_BRACED = [
    delimited(r"\{\{\{\{?+", r"\}\}\}\}?+"),
    _expression(r"\{\{", r"\}\}"),
    _expression(r"\{%", r"%\}"),
    _expression(r"\{!!", r"!!\}"),
]
# A raw block around prose is two statements with text between them. Around nothing but code, it shows that code.
_SHOWN_CODE = (
    r"\{%-?\s*+(?:raw|verbatim)\s*+-?%\} *+"
    r"(?:\{[{%](?:(?!\{[{%]|[%}]\}).)*+(?:[%}]\}++)? *+){1,10}?"
    r"\{%-?\s*+end(?:raw|verbatim)\s*+-?%\}"
)
_DOLLAR_BRACES = r"\$\{(?!\{)(?:[^{}]|\{[^{}]*+\})*+\}"
_BRACED_ATTRIBUTE = rf"(?<=\w=)(?!\{{[{{%#!]){syntax.BRACES}"  # JSX and Svelte give an attribute its value like this.
_SCRIPTLETS = [delimited("<%", "%>"), delimited(r"<\?(?:php\b|=|\s)", r"\?>")]

_PARENTHESES = r"\([^()]*+\)"
for _ in range(3):
    _PARENTHESES = rf"\((?:[^()]|{_PARENTHESES})*+\)"
# Angular and Razor enclose a block in braces. Razor writes its `else` without the `@`.
_BLOCK_KEYWORDS = "if|else if|else|foreach|for|while|using|empty|switch|case|default|defer|placeholder|loading|error"
_BLOCK_START = rf"\s*+(?:{_PARENTHESES}\s*+)?\{{(?![{{%!])"
_BRACED_BLOCK = rf"(?<!\w)@(?:{_BLOCK_KEYWORDS}|section \w++){_BLOCK_START}"
_RAZOR_ELSE = rf"\}}\s*+else(?: if)?{_BLOCK_START}"
_RAZOR_STATEMENT = (
    rf"(?<!\w)@(?:(?:code|functions)\s*+)?(?=\{{\s){syntax.BRACES}"
    r'|(?<![^\n])@(?:model|using|inject|inherits|implements|layout|page) (?=[A-Z"])[^\r\n]*+'
)
_RAZOR_VALUE = rf"(?<!\w)@(?:{_PARENTHESES}|(?:await )?[^\W\d]\w*+(?:\.\w++|{_PARENTHESES}|\[[^\[\]]*+\])++)"
_ANGULAR_LET = r"(?<!\w)@let\s++\w++\s*+=[^;@]*+;"
_BLADE_KEYWORDS = "if|elseif|unless|isset|for|foreach|forelse|while|switch|case|section|extends|include|yield|can|push"
_BLADE_DIRECTIVE = rf"@(?:{_BLADE_KEYWORDS}) ?{_PARENTHESES}|@(?:else|csrf|end(?:{_BLADE_KEYWORDS}))\b"

_CODE = re.compile(
    r"(?=[{}<$@])(?:"
    rf"(?P<statement>{'|'.join(_BLOCKS + _COMMENTS)}|{_ANGULAR_LET}|{_RAZOR_STATEMENT})"
    rf"|(?P<braced_block>{_BRACED_BLOCK})"
    rf"|(?P<razor_else>{_RAZOR_ELSE})"
    rf"|(?P<directive>(?<!\w)(?:{_BLADE_DIRECTIVE}))"
    rf"|(?P<value>{_SHOWN_CODE}|{_DOLLAR_BRACES}|{_BRACED_ATTRIBUTE}|{_RAZOR_VALUE})"
    rf"|(?P<either>{'|'.join(_BRACED + _SCRIPTLETS)})"
    r"|(?P<brace>[{}]))",
    re.S,
)

_CONTROL_WORD = r"(?:if|else|elsif|unless|end|range|with|define|block|for|foreach|while|case|when|switch)\b"
_VALUE = re.compile(
    rf"\{{\{{++(?![-~]?\s*+(?:[#/^!>]|{_CONTROL_WORD}|\$\w++\s*+:?=))"
    r"|\{%-?\s*+(?:trans(?:late)?\s*+[\"']|(?:t|url|static|now|cycle|firstof|widthratio|echo|link|post_url)\b)"
    r"|\{!!"
    rf"|<%[=-](?!\s*+(?:{_CONTROL_WORD}|\}}))(?!.*(?:\bdo\b[^\"']{{0,80}}|\{{\s*+)-?%>)"
    rf"|<\?(?:=|(?:php)?\s++(?:echo\b|print\b|(?!{_CONTROL_WORD})\w++\s*+\())[^{{}}]*+\Z",
    re.S,
)
_SHORTCODE = re.compile(r"\{\{[<%]\s*+(?P<slash>/?)\s*+(?P<name>[\w./-]++)")

# A name in single braces is left readable, since no engine here runs it.
_LIVE_SIGN = re.compile(
    r"(?P<harmless>(?<![{$#])\{\w++\}(?!\}))"
    r"|[{}]"
    r"|(?<=\{)[%#!]|(?<=<)[%?]"
    rf"|(?<!\w)@(?=(?:let|csrf|(?:end)?(?:{_BLOCK_KEYWORDS}|{_BLADE_KEYWORDS}))\b|[(*]|\w++(?:[(\[]|\.\w))"
)


def find_template_code(text: str, start: int = 0, end: int | None = None) -> Iterator[TemplateCode]:
    """The template code that lies wholly within `text[start:end]`, in order."""
    end = len(text) if end is None else end
    paired_shortcodes = {match["name"] for match in _SHORTCODE.finditer(text, start, end) if match["slash"]}
    open_braces: list[bool] = []  # For each brace that is open, this says whether it began a block.
    for match in _CODE.finditer(text, start, end):
        sort = match.lastgroup
        if sort == "braced_block":
            open_braces.append(True)
        elif sort == "razor_else":
            if open_braces[-1:] != [True]:
                continue
        elif match[0] == "{":
            if open_braces:
                open_braces.append(False)
            continue
        elif match[0] == "}" and not (open_braces and open_braces.pop()):
            continue

        is_value = sort == "value"
        if shortcode := _SHORTCODE.match(match[0]):
            is_value = sort == "either" and shortcode["name"] not in paired_shortcodes
        elif sort == "either":
            is_value = bool(_VALUE.match(match[0]))
        yield TemplateCode(match.start(), match.end(), is_value)


def escape_template_syntax(text: str, before: str = "") -> str:
    """New text, with a character reference for each sign that could begin or end template code.

    HTML and Markdown both read such references, so this comes after their own escaping. `before` is what the output
    has just before the text, of which the last character is enough.
    """
    joined = before[-1:] + text
    position = len(joined) - len(text)
    parts = []
    for sign in _LIVE_SIGN.finditer(joined, position):
        if not sign["harmless"]:
            parts += [joined[position : sign.start()], f"&#{ord(sign[0])};"]
            position = sign.end()
    return "".join(parts) + joined[position:]
