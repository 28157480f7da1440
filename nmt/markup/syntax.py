"""The syntax of placeholders, addresses, tags and layout. Each is written here once, as a regular expression.

A search with any of them takes linear time. Each can begin only where a word does, or stops at the next place
where it could begin, or has a bound on its length. `benchmarks/linear.py` runs them on their worst inputs.
"""

import re

from nmt.text.scripts import PICTURES, UNSPACED

# These are the placeholders that a program fills in.

_ARGUMENT_ID = r"(?:\d{1,3}\$|\([^()]{1,64}\)|<[a-z]\w*+>)"  # Examples are `1$`, `(name)` and `<name>`.
_FLAGS_AND_WIDTH = r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?"
# A rare conversion, such as `%m`, counts only where it does not run on into a word.
_TYPE = r"(?:(?:hh|ll|[hlLqzjt])?(?:[diouxXeEfFgGcrsp@]|[A-Za-z](?![A-Za-z]))|<PRI\w++>)"
_CONVERSION = rf"%{_ARGUMENT_ID}?{_FLAGS_AND_WIDTH}{_TYPE}"
_PERCENT_NAME = rf"(?!{_CONVERSION}%)%[A-Za-z_]\w++(?!{_CONVERSION})%"  # `%count%` is no `%c`, but `%ld%%` is `%ld`.
PRINTF = rf"(?!{_PERCENT_NAME}){_CONVERSION}"
POSITIONAL_PRINTF = rf"(?!%{_ARGUMENT_ID}){PRINTF}"

_MAX_NESTED_BRACES = 6  # ICU's choices nest, and a regular expression can follow that only to a fixed depth.
BRACES = r"\{[^{}]*+\}"
for _ in range(_MAX_NESTED_BRACES):
    BRACES = rf"\{{(?:[^{{}}]++|{BRACES})*+\}}"
POSITIONAL_BRACES = r"(?<!\{)\{(?:[:!][^{}]*+)?\}"
_PROSE_IN_BRACES = r"\{(?:[^\W\d_]++ ){2,}+[^\W\d_]++[.!?]?\}"
ICU_CHOICE = re.compile(r"\{\s*+[\w.]++\s*+,\s*+(?:plural|select|selectordinal)\s*+,")
_ERB = r"<%(?:(?!<%).){0,300}?%>"

PLACEHOLDER = "|".join(
    [
        "%%",
        _ERB,
        _PERCENT_NAME,
        r"%L[1-9](?!\d)",  # Qt writes a localised argument like this.
        rf"(?<!\d){_CONVERSION}|{_CONVERSION}(?![A-Za-z])",  # In `20%of`, the sign is a percentage.
        r"%[1-9](?!\d)",  # Qt numbers its arguments like this.
        rf"(?!{_PROSE_IN_BRACES})[%$#]?{BRACES}",
        r"(?<![\w$])\$[A-Za-z_]\w++",  # This is a variable of a shell or of PHP.
        r"\[X\d++X\]",
    ]
)
# These placeholders are filled with a number, so the noun after them is a plural.
_NUMERIC_CONVERSION = rf"%{_ARGUMENT_ID}?{_FLAGS_AND_WIDTH}l*[duif]"
_NAMED_COUNT = r"%\(\w*(?:count|num).*|%?\{\{? ?\w*(?:count|num)\w* ?\}?\}"
COUNT = re.compile(f"{_NUMERIC_CONVERSION}|{_NAMED_COUNT}", re.I)
# A plural form shows its count like this, with a number that takes that form. The model reads the number.
SAMPLE_COUNT = re.compile(r"#(?P<number>[0-9]{1,3})")

# These are addresses, and other names that only work as they are spelt.

_IN_URL = rf"[^\s<>\"`“”«»{UNSPACED}{PICTURES}\uff01-\uff20()]"
_URL_TAIL = rf"(?:{_IN_URL}|\({_IN_URL}*+\))+(?<![.,;:!?'’\]*])"
URL = rf"(?i:(?:https?|ftps?|sftp|ssh|git|s3|file|wss?)://|www\.|mailto:){_URL_TAIL}"
_IN_NAME = r"A-Za-z0-9_À-ÖØ-öø-ÿ"
EMAIL = rf"(?<![{_IN_NAME}.+-])[{_IN_NAME}.+-]{{1,64}}+@[{_IN_NAME}-]++(?:\.[{_IN_NAME}-]++)++"

_IN_FOLDER = rf"[^\s\\<>\"|?*:“”«»{PICTURES}]"
_WINDOWS_ROOT = r"(?<![\w\\])(?:[A-Za-z]:\\|\\\\(?=\w)|%\w++%\\|\.{1,2}\\)"
_WINDOWS_FOLDER = rf"{_IN_FOLDER}++(?: {_IN_FOLDER}++){{0,2}}\\++"  # Its name may have up to three words.
_WINDOWS_PATH = rf"{_WINDOWS_ROOT}(?:{_WINDOWS_FOLDER})*+{_IN_FOLDER}*(?<![.,;!)'’])"
_UNIX_ROOT = r"(?<![^\s\"'“„«‘(\[=>])(?:~|\.{1,2}|\$\w++|[A-Z]:)?/"
_SPACED_FOLDER = r" [A-Z]\w++/[\w./+*~-]*(?<!\.)"  # A path goes on after the space in `Application Support/`.
_UNIX_PATH = rf"{_UNIX_ROOT}(?=\.?[^\W\d])[\w./+*~-]+(?<!\.)(?:{_SPACED_FOLDER})*+"
_DOMAINS_AND_EXTENSIONS = (
    "com org net edu gov info io dev app eu uk de fr ch nl ru cn jp "
    "es pt pl se dk fi cz gr tr br mx ca au nz kr co tv ai "
    "txt md pdf doc docx xls xlsx ppt pptx odt csv tsv json xml yml yaml toml ini cfg conf log html htm css js ts py "
    "rb go rs java cpp php sh bat exe dll zip tar gz png jpg jpeg gif svg mp3 mp4 wav epub po pot sql db"
)
_FILE_OR_DOMAIN = (
    rf"(?<![{_IN_NAME}./-])[{_IN_NAME}][{_IN_NAME}./-]{{0,2000}}"
    rf"\.(?:{_DOMAINS_AND_EXTENSIONS.replace(' ', '|')}|[a-z]{{2,12}}(?=/\w))(?![{_IN_NAME}])"
    rf"(?:/{_URL_TAIL})?"
)
ADDRESS = rf"<(?:{URL}|{EMAIL})>|{URL}|{EMAIL}|{_WINDOWS_PATH}|{_UNIX_PATH}|{_FILE_OR_DOMAIN}"

_HASHTAG = r"(?<![\w&#])#\d*+[^\W\d]\w*+(?:-\w++)*+#?"
_MENTION = r"(?<![\w@])@\w++(?:[.@-]\w++)*+"
HANDLE = f"{_HASHTAG}|{_MENTION}"

# These are tags and code.

_ATTRIBUTES = r"""(?:\s(?:"[^"]{0,2000}+"|'[^'<]*+'|[^<>"']++|["']){0,60}+)?"""
TAG = rf"</?(?P<name>[A-Za-z][\w:.-]*+|\d++(?=/?>)){_ATTRIBUTES}/?>"
COMMENT = r"<!--(?:(?!<!--).){0,2000}?-->"
ENTITY = r"&(?:[A-Za-z][\w.]*+|#\d{1,7}|#[xX][\da-fA-F]{1,6});"

_CODE_ELEMENT = (
    rf"<(?P<element>code|kbd|samp|var|ph|script|style){_ATTRIBUTES}>(?:(?!<(?P=element)\b).){{1,2000}}?</(?P=element)>"
)
_TWO_OLD_QUOTES = r"`[^`']{1,80}+'(?!\w)[^`]{0,2000}+(?<=\s)`\S"  # GNU's programs quote `this' and `that'.
_BACKTICKS = rf"(?<!`)(?!{_TWO_OLD_QUOTES})(?P<ticks>`{{1,3}}+)[^`].{{0,2000}}?(?P=ticks)"
_COMMAND_OPTION = r"(?<![^\s\"'“„«‘(\[|/>])--[a-z][a-z\d]++(?:[-_][a-z\d]++)*+(?:=\w++)?+(?!\w|--)"
_MENU_WORD = r"[A-Z][a-z]*+_[a-z]++\b"  # The underscore of `Pre_ferences` marks its shortcut.
_IDENTIFIER = rf"(?<![A-Za-z0-9_])(?!{_MENU_WORD})[A-Za-z][A-Za-z0-9]++(?:_++[A-Za-z0-9]++)++(?!\w)"
CODE = f"{_CODE_ELEMENT}|{_BACKTICKS}|{_COMMAND_OPTION}|{_IDENTIFIER}"
BLOB = r"(?<![A-Za-z0-9+/=])(?=[A-Za-z+/=]{0,40}\d|[A-Za-z+/=]{80})[A-Za-z0-9+/=]{32,}+"  # It may be a key or a hash.

BLOCK_ELEMENTS = frozenset(
    "article blockquote caption dd div dl dt figcaption footer h1 h2 h3 h4 h5 h6 header hr li ol option p section "  # noqa: SIM905
    "table tbody td th thead title tr ul".split()
)

# These make up the layout of plain text.

BOLD = r"(?<![\w*])\*\*(?=\w)|(?<=[\w.!?])\*\*(?![\w*])"  # Chats take this from Markdown.
COLOUR = r"\x1b\[[\d;]{0,40}+m"  # A terminal obeys this.
EMOTICON = r"(?<!\S)(?:[:;]-?[()DP]|<3)(?!\S)"
_RULE = r"(?<=[?!])[?!]{4,}+|[.。…]{5,}+|(?<![-=_*~#+])[-=_*~#+]{5,}+"  # The first `?` stays with its sentence.
_TABS = r"(?<![ \t]) *+\t[ \t]*+"
_TABLE_BAR = r"(?<! ) ++\|(?: ++|$)"
_WIDE_GAP = r"(?<=[^ .!?]) {3,}+(?=.)"
COLUMN = f"{_TABS}|{_TABLE_BAR}|{_WIDE_GAP}|{_RULE}"
_CHECKBOX = r"\[[ xX]\]"
_BRACKETED_NUMBER = r"\(?(?:\d{1,3}|[A-Za-z]|[ivx]{2,4})\)"
BULLET = rf"[-*+•◦▪▫‣⁃∙·●○■□➤►▶→✓✔–—|]|>++|#{{1,6}}|{_CHECKBOX}|{_BRACKETED_NUMBER}"
NUMBERED = r"(?:\d{1,3}\.){1,4}"
