"""Language codes, however they are spelt. Babel has Unicode's tables of codes and names, and langcodes matches tags."""

import functools
import re
from collections import Counter
from collections.abc import Sequence

# Only these languages are recognised in a file's name or a column's title. Many other codes are everyday words.
_COMMON = frozenset(
    """
    af am ar as az ba be bg bn bo br bs ca cs cy da de dv dz ee el en eo es et eu fa ff fi fo fr fy ga gd gl gn gu ha
    he hi hr ht hu hy id ig is it iu ja jv ka kk km kn ko ku ky la lb lg ln lo lt lv mg mi mk ml mn mr ms mt my nb ne
    nl nn no ny oc om or pa pl ps pt qu rm rn ro ru rw sa sd se si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti
    tk tl tn tr tt ug uk ur uz vi wo xh yi yo zh zu
    """.split()  # noqa: SIM905
)
# These spellings are in use too, besides the codes and the English names that Babel has.
_OTHER_SPELLINGS = {
    "bn": "bengali",
    "ca": "català",
    "cs": "čeština",
    "da": "dansk",
    "de": "deutsch allemand",
    "dv": "dhivehi",
    "en": "englisch anglais inglés",
    "es": "español spanisch espagnol",
    "et": "eesti",
    "fa": "farsi",
    "fi": "suomi",
    "fr": "français französisch",
    "fy": "frisian",
    "gd": "gaelic",
    "he": "iw",
    "hr": "hrvatski",
    "ht": "haitian",
    "hu": "magyar",
    "it": "italiano italienisch",
    "ja": "日本語",
    "ko": "한국어",
    "mi": "maori",
    "nb": "bokmål",
    "nl": "nederlands",
    "nn": "nynorsk",
    "no": "norsk",
    "ny": "chichewa",
    "pl": "polski",
    "ps": "pbt",
    "pt": "português",
    "qu": "quy",
    "rn": "kirundi",
    "ro": "română",
    "ru": "русский",
    "se": "sami",
    "st": "sotho",
    "sv": "svenska",
    "tl": "tgl",
    "tr": "türkçe",
    "uk": "українська",
    "zh": "中文",
}
_CODE_OF_SPELLING = {spelling: code for code, spellings in _OTHER_SPELLINGS.items() for spelling in spellings.split()}
_SCRIPT_OR_REGION = r"latn|cyrl|hans|hant|arab|deva|hebr|grek|jpan|hang|kore|thai|beng|ethi|[a-z]{2}|\d{3}"
_LANGUAGE_WITH_SUBTAGS = re.compile(rf"([^\W\d_]+)(?:[-_](?:{_SCRIPT_OR_REGION})){{0,2}}")
_ENCODING_OR_CURRENCY = re.compile(r"\.[\w-]*|@euro")  # A POSIX locale may have these, as `de_DE.UTF-8@euro` does.
_EVERYDAY_WORDS = ("als", "cls", "mol", "plt", "scr")  # These are codes too, but hardly ever meant so in a name.
_NO_LANGUAGE = ("root", "und", "mul", "zxx")
_SAME_LANGUAGE_DISTANCE = 1  # By CLDR's measure, this separates only `no` from `nb`, and `tl` from `fil`.
# A script may be spelt as in gettext's `sr@latin`, .NET's `zh-CHT`, `Chinese (Traditional)` or NLLB's `kor_Hang`.
_SCRIPT_SPELLINGS = {
    **{"latin": "latn", "cyrillic": "cyrl", "hang": "kore"},
    **{"simplified": "hans", "simpl": "hans", "chs": "hans", "traditional": "hant", "trad": "hant", "cht": "hant"},
}
# Models have these codes of their own, for which CLDR has no equivalent, or only that of a wider language.
_OWN_CODES = {
    "aka_Latn": "ak-Latn",
    "azb_Arab": "az-Arab",
    "fuv_Latn": "ff-Latn-NG",
    "ns": "nso",
    "pob": "pt-BR",
    "prs": "fa-AF",
    "prs_Arab": "fa-Arab-AF",
    "swc": "sw-CD",
    "twi_Latn": "tw-Latn",
}


def base_language(tag: str) -> str:
    """The language alone. `EN-US`, `en_us`, `eng` and `English` are all `en`. An unknown one keeps its code."""
    return _two_letter_code(re.split(r"[-_@.(\s]", tag.strip().lower(), maxsplit=1)[0])


def full_tag(tag: str) -> str:
    """One spelling that keeps the region or the script. `EN_us` and `eng-US` are both `en-us`."""
    language, *subtags = re.split(r"[-_@()\s]+", tag.strip().lower().removesuffix(")"))
    return "-".join([_two_letter_code(language), *subtags])


def standard_tag(tag: str, separator: str = "-") -> str:
    """The spelling that browsers use. `zho_hant` is `zh-Hant`, and `pt_br` is `pt-BR`."""
    import langcodes

    try:
        return langcodes.Language.get(full_tag(tag), normalize=False).to_tag().replace("-", separator)
    except ValueError:  # A model may have a name of its own for a language, such as `source`.
        return full_tag(tag).replace("-", separator)


def has_region(tag: str) -> bool:
    """Whether the tag names a region or a script."""
    return "-" in full_tag(tag)


def fits(tag: str, wanted: str) -> bool:
    """Whether `tag` says all that `wanted` does. `zh-Hans-CN` fits `zh`, `zh-Hans` and `zh-CN`."""
    language, *subtags = full_tag(tag).split("-")
    wanted_language, *wanted_subtags = full_tag(wanted).split("-")
    return language == wanted_language and set(wanted_subtags) <= set(subtags)


def script_of(tag: str) -> str | None:
    """The script that a tag names, or else the usual one. That is `hant` for `zh-TW`, and `cyrl` for a plain `sr`."""
    language, *subtags = full_tag(_ENCODING_OR_CURRENCY.sub("", tag)).split("-")
    for subtag in subtags:
        script = _SCRIPT_SPELLINGS.get(subtag, subtag)
        if len(script) == 4 and script.title() in _scripts():  # gettext's `en@quot` names none.
            return script
    language = _aliases().get(language, language)
    regions = [subtag[-2:].upper() for subtag in subtags if re.fullmatch("r?[a-z]{2}", subtag)]  # Android has `rTW`.
    for locale in *(f"{language}_{region}" for region in regions), language:
        if locale in _likely_locales():
            return _likely_locales()[locale].split("_")[1].lower()
    return None


def language_with_script(tag: str) -> str:
    """The language alone, or with its script if that is not its usual one. `de-AT` is `de`, and `zh-TW` `zh-hant`."""
    language = base_language(tag)
    if not has_region(tag) or script_of(language) in (None, script_of(tag)):
        return language
    return f"{language}-{script_of(tag)}"


def best_matches(wanted: str, offered: Sequence[str]) -> list[str]:
    """Those of a model's codes that are closest to `wanted`. `de`, `ger` and `de-AT` all find `deu_Latn`.

    Another region will do, but never another script, whether a code names its script or only implies it. Several codes
    are returned where nothing tells them apart, as for `pt` among `pt-BR` and `pt-PT`.
    """
    if wanted in offered:
        return [wanted]
    tags = {code: public_code(code) for code in offered}
    language, script = base_language(wanted), script_of(wanted)
    same_language = [code for code in offered if language in (base_language(code), base_language(tags[code]))]
    if not same_language:
        same_language = [code for code in offered if _is_same_language(language, base_language(code))]
    candidates = [code for code in same_language if script_of(tags[code]) == script]
    if not candidates and language not in _COMMON and not has_region(wanted):
        candidates = same_language  # For a rare language, CLDR's usual script is only a guess, and none was asked for.

    def rank(code: str) -> tuple[int, int]:
        """Codes that share more with `wanted` come first, and of those the ones that add less to it."""
        subtags = _subtags(tags[code])
        return -len(subtags & _subtags(wanted)), len(subtags - {script})

    closest = [code for code in candidates if rank(code) == min(map(rank, candidates))]
    closest = [code for code in closest if script in _subtags(code)] or closest
    if len({code.lower() for code in closest}) == 1:  # One of OPUS-MT's models has both `pt_BR` and `pt_br`.
        return [min(closest)]
    return closest


def differ_in_script(tag: str, other: str) -> bool:
    """Whether two tags are for one language in different scripts, as `zh-TW` and a plain `zh` are."""
    return base_language(tag) == base_language(other) and not best_matches(tag, [other])


@functools.lru_cache(1000)
def is_written_alike(tag: str, other: str) -> bool:
    """Whether two tags are for one language in one script, as `pt-BR` and `pt` are."""
    return bool(best_matches(tag, [other]))


def public_code(code: str) -> str:
    """The tag that others use for a code of a model's own, such as `pt-BR` for `pob`. Any other code stays."""
    return _OWN_CODES.get(code, code)


def short_codes(codes: Sequence[str]) -> list[str]:
    """The usual spelling of each of a model's codes, such as `de` for `deu_Latn`, wherever that would find the code."""
    counts = Counter(map(base_language, codes))

    def is_enough(language: str, code: str) -> bool:
        return counts[language] == 1 and (language not in _COMMON or language_with_script(code) == language)

    return [base_language(code) if is_enough(base_language(code), code) else code for code in codes]


@functools.lru_cache(1000)
def language_name(code: str) -> str:
    """The English name of a language, such as `Portuguese (BR)` for `pt-BR`. An unknown code stands for itself."""
    from babel import Locale

    language, *subtags = code.split("-")
    names = Locale("en").languages
    name = names.get(language) or names.get(_aliases().get(language, language))
    if not name:
        return code
    return " ".join([name, *(f"({subtag})" for subtag in subtags)])


def known_language(word: str) -> str | None:
    """The common language that a column's title or a piece of a file's name stands for, if it stands for one."""
    without_parentheses = re.sub(r"\s*\([^()]*\)$", "", word.strip().lower()[:100])
    match = _LANGUAGE_WITH_SUBTAGS.fullmatch(without_parentheses)
    if not match or match[1] in _EVERYDAY_WORDS:
        return None
    code = _two_letter_code(match[1])
    return code if code in _COMMON else None


def language_named(name: str, asked: tuple[str, ...] = ()) -> str | None:
    """Any of the 600 languages that CLDR knows, by its name in a common language or in one of those `asked` for.

    Many of their codes are everyday words, so a code counts only as another spelling of one that is asked for.
    """

    def canonical(tag: str) -> str:
        return base_language(_aliases().get(base_language(tag), tag))

    asked_by_code = {canonical(tag): tag for tag in asked}
    if len(name) == 3 and canonical(name) in asked_by_code:
        return asked_by_code[canonical(name)]
    for locale in ("en", *asked_by_code, "de", "fr", "es"):
        if tag := _tags_by_name(locale).get(name):
            return asked_by_code.get(canonical(tag), full_tag(tag))
    return None


def split_language_tag(line: str) -> tuple[str, str]:
    """The `>>deu<<` that tells a multilingual model which language to write, or "", and the rest of the line."""
    match = re.match(">>[^<> ]{1,32}<<", line)
    return (match[0], line[match.end() :]) if match else ("", line)


def _two_letter_code(spelling: str) -> str:
    """The code of a common language, given any of its codes or names. Anything else comes back as it is."""
    if spelling in _CODE_OF_SPELLING:
        return _CODE_OF_SPELLING[spelling]
    if len(spelling) <= 2:  # Most calls end here, and never load Babel's tables.
        return spelling
    code = _aliases().get(spelling) if len(spelling) == 3 else _tags_by_name("en").get(spelling)
    return code if code in _COMMON else spelling


def _subtags(tag: str) -> set[str]:
    return set(full_tag(tag).split("-")[1:])


def _is_same_language(wanted: str, offered: str) -> bool:
    """Whether two different codes are for one language by CLDR's rules, as `bm` and `bam` are, or `no` and `nb`."""
    import langcodes

    try:
        return langcodes.tag_distance(wanted, offered) <= _SAME_LANGUAGE_DISTANCE
    except ValueError:  # One of them is no tag.
        return False


@functools.cache
def _likely_locales() -> dict[str, str]:
    """CLDR's likeliest script and region for each language, such as `sr_Cyrl_RS` for `sr`."""
    from babel.core import get_global

    return dict(get_global("likely_subtags"))


@functools.cache
def _scripts() -> frozenset[str]:
    from babel import Locale

    return frozenset(Locale("en").scripts)


@functools.cache
def _aliases() -> dict[str, str]:
    """CLDR's preferred code for each other one, such as `de` for `ger`, and `ms` for its standard member `zsm`."""
    from babel.core import get_global

    return dict(get_global("language_aliases"))


@functools.lru_cache(20)
def _tags_by_name(locale: str) -> dict[str, str]:
    """Every language's tag by its name in `locale`, in lower case and with hyphens between its words."""
    from babel import localedata

    if not (locale.isalpha() and localedata.exists(locale)):
        return {}
    names = localedata.load(locale).get("languages", {})
    return {
        "-".join(re.findall(r"[^\W_]+", name.lower())): tag
        for tag, name in names.items()
        if len(name) > 3 and tag not in _NO_LANGUAGE
    }
