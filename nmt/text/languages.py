"""Language tags, however they are spelt."""

import functools
import re

# ISO 639-1, then ISO 639-2 (both forms where there are two), then names in English and in the language itself.
_TABLE = """
af afr afrikaans; am amh amharic; ar ara arb arabic; as asm assamese; az aze azerbaijani; ba bak bashkir;
be bel belarusian; bg bul bulgarian; bn ben bengali; bo bod tib tibetan; br bre breton; bs bos bosnian;
ca cat catalan català; cs ces cze czech čeština; cy cym wel welsh; da dan danish dansk;
de deu ger german deutsch allemand; dv div dhivehi; dz dzo dzongkha; ee ewe; el ell gre greek;
en eng english englisch anglais inglés; eo epo esperanto; es spa spanish español spanisch espagnol;
et est estonian eesti; eu eus baq basque; fa fas per pes persian farsi; ff ful fula; fi fin finnish suomi;
fo fao faroese; fr fra fre french français französisch; fy fry frisian; ga gle irish; gd gla gaelic;
gl glg galician; gn grn guarani; gu guj gujarati; ha hau hausa; he heb iw hebrew; hi hin hindi;
hr hrv croatian hrvatski; ht hat haitian; hu hun hungarian magyar; hy hye arm armenian; id ind indonesian;
ig ibo igbo; is isl ice icelandic; it ita italian italiano italienisch; iu iku inuktitut; ja jpn japanese 日本語;
jv jav javanese; ka kat geo georgian; kk kaz kazakh; km khm khmer; kn kan kannada; ko kor korean 한국어;
ku kur kurdish; ky kir kyrgyz; la lat latin; lb ltz luxembourgish; lg lug ganda; ln lin lingala; lo lao;
lt lit lithuanian; lv lav latvian; mg mlg malagasy; mi mri mao maori; mk mkd mac macedonian; ml mal malayalam;
mn mon mongolian; mr mar marathi; ms msa may malay; mt mlt maltese; my mya bur burmese; nb nob bokmål;
ne nep nepali; nl nld dut dutch nederlands; nn nno nynorsk; no nor norwegian norsk; ny nya chichewa;
oc oci occitan; om orm oromo; or ori odia; pa pan punjabi; pl pol polish polski; ps pus pashto;
pt por portuguese português; qu que quechua; rm roh romansh; rn run kirundi; ro ron rum romanian română;
ru rus russian русский; rw kin kinyarwanda; sa san sanskrit; sd snd sindhi; se sme sami; si sin sinhala;
sk slk slo slovak; sl slv slovenian; sm smo samoan; sn sna shona; so som somali; sq sqi alb albanian;
sr srp serbian; ss ssw swati; st sot sotho; su sun sundanese; sv swe swedish svenska; sw swa swh swahili;
ta tam tamil; te tel telugu; tg tgk tajik; th tha thai; ti tir tigrinya; tk tuk turkmen; tl tgl tagalog;
tn tsn tswana; tr tur turkish türkçe; tt tat tatar; ug uig uyghur; uk ukr ukrainian українська; ur urd urdu;
uz uzb uzbek; vi vie vietnamese; wo wol wolof; xh xho xhosa; yi yid yiddish; yo yor yoruba;
zh zho chi cmn chinese 中文; zu zul zulu
"""
_BASE = {spelling: entry.split()[0] for entry in _TABLE.split(";") for spelling in entry.split()}
_TAG = re.compile(
    r"([^\W\d_]+)(?:[-_](?:latn|cyrl|hans|hant|arab|deva|hebr|grek|jpan|hang|kore|thai|beng|ethi|[a-z]{2}|\d{3})){0,2}"
)


def base_language(tag: str) -> str:
    """`EN-US`, `en_us`, `eng` and `English` are all `en`. An unknown language keeps its code."""
    first = re.split(r"[-_@.(\s]", tag.strip().lower(), maxsplit=1)[0]
    return _BASE.get(first, first)


def full_tag(tag: str) -> str:
    """One spelling that keeps the region or script: `EN_us` and `eng-US` are `en-us`."""
    first, *rest = re.split(r"[-_@()\s]+", tag.strip().lower().removesuffix(")"))
    return "-".join([_BASE.get(first, first), *rest])


def has_region(tag: str) -> bool:
    """Whether the tag names a region or a script."""
    return "-" in full_tag(tag)


def fits(tag: str, wanted: str) -> bool:
    """Whether `tag` says all that `wanted` does: `zh-Hans-CN` fits `zh`, `zh-Hans` and `zh-CN`."""
    (language, *own), (wanted_language, *asked) = full_tag(tag).split("-"), full_tag(wanted).split("-")
    return language == wanted_language and set(asked) <= set(own)


def known_language(word: str) -> str | None:
    """The language that a column's title or a piece of a file's name stands for, if it stands for one."""
    tag = _TAG.fullmatch(re.sub(r"\s*\([^()]*\)$", "", word.strip().lower()[:100]))
    return _BASE.get(tag[1]) if tag else None


def split_language_tag(line: str) -> tuple[str, str]:
    """The `>>deu<<` that tells a multilingual model which language to write, or "", and the rest of the line."""
    tag = re.match(">>[^<> ]{1,32}<<", line)
    return (tag[0], line[tag.end() :]) if tag else ("", line)


def language_named(name: str, asked: tuple[str, ...] = ()) -> str | None:
    """Any of the 600 languages that Unicode's CLDR names, by its name in a common language or in one of those `asked`.

    Many of their codes are everyday words, so a code counts only as another spelling of one that is asked for.
    """
    from babel.core import get_global

    def code(tag: str) -> str:
        return base_language(get_global("language_aliases").get(base_language(tag), tag))

    codes = {code(tag): tag for tag in asked}
    names = (_names(locale).get(name) for locale in ("en", *codes, "de", "fr", "es"))
    found = code(name) if len(name) == 3 and code(name) in codes else next(filter(None, names), None)
    return found and codes.get(code(found), found)


@functools.lru_cache(20)
def _names(locale: str) -> dict[str, str]:
    from babel import localedata

    names = localedata.load(locale).get("languages", {}) if locale.isalpha() and localedata.exists(locale) else {}
    return {
        "-".join(re.findall(r"[^\W_]+", name.lower())): full_tag(tag)
        for tag, name in names.items()
        if len(name) > 3 and tag not in ("root", "und", "mul", "zxx")
    }
