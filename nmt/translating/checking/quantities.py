"""Whether a translation has the numbers of its source, with their signs and units, however it writes them."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from nmt.text.words import ALPHABETIC
from nmt.translating.checking.conventions import CURRENCIES, Conventions, conventions_of

RAISED_OR_FRACTION = "[²³¹⁰⁴-⁹₀-₉¼-¾⅐-⅞]"

_MONEY = "".join(CURRENCIES)
_QUANTITY = re.compile(
    rf"(?P<sign>(?<![\w%)])(?<!\d )[-+−](?=[{_MONEY}]?\d)|(?<![^\s(])(?<!\d )–(?=\d)|[±<>≤≥] ?)?"
    rf"(?:(?P<currency>[{_MONEY}]) ?)?(?P<late_sign>(?<=[{_MONEY}])[-−])?"
    r"(?:(?<![\d.,:])(?P<hour>\d{1,2})(?::| ?h ?)(?P<minute>[0-5]\d)(?![:\d])"
    r"|(?P<grouped>\d{1,3}(?P<mark>[.,'’\s])\d{3}(?:(?P=mark)\d{3})*+(?!\d))(?:[.,](?P<fraction>\d++))?"
    r"|(?<!\d[.,])(?P<whole>\d++)[.,](?P<decimals>\d++)(?![.,]\d)"
    r"|(?P<plain>\d++))"
    r"(?: ?(?P<meridiem>(?i:[ap])(?:m|M|\.m|\.M))(?!\w))?"
)
_NEXT_WORD = re.compile(r"[\s-]?(°\s?[CF]\b|[^\W\d_]{1,30}|[^\w\s])\.?")
_PER = re.compile(r"/(\w{1,2})\b")  # This is the `/kg` of `mg/kg`.
_RANGE = re.compile(r" ?(?:[-–]|to|and|or) ?")
_DIGITS = re.compile(r"\d+")
_MINUS_BEFORE = re.compile(r"\b(?:minus|moins|menos|meno|n[eé]gati\w+|минус) ?$|(?:零下|マイナス)$")
_MINUS_AFTER = re.compile(r"(?:below|unter) (?:zero|null)|\bminus\b")
_PLUS_BEFORE = re.compile(r"\b(?:plus|más|più|плюс) ?$")
_OTHER_HALF = {"am": "pm", "pm": "am"}
# English has these words for numbers too.
_VAGUE = re.compile("dozen|hundred|thousand|illion|half|quarter|noon|midnight|fortnight|decade|century|ties\\b|o.clock")
_NEAR = 20  # So many characters beside a number may give its sign or its time of day in words.
_MOST_QUANTITIES = 100  # Where there are more, only the digits are compared, which takes linear time.
_ROMAN = [
    tens + units for tens in ("", "X", "XX") for units in ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
]


@dataclass(eq=False)
class _Quantity:
    digits: list[str]  # These are its runs of digits, without leading zeros.
    readings: set[str]  # These are the values, such as `1299.5`, and the times, such as `15:30`, that it can mean.
    sign: str
    units: set[str]  # An ambiguous word means several.
    magnitudes: set[str]
    has_symbol: bool  # Its unit is a sign or an abbreviation, which a translation has no reason to leave out.
    is_ambiguous: bool  # `1.500` means one thing in English and another in German.
    on_the_dial: str  # This is the `3:30` of `3:30 pm`.
    half_of_day: str  # It is `am`, `pm` or empty.
    is_decimal: bool
    per: str
    before: str  # These two are the text beside it, in small letters.
    after: str


def numbers_differ(source: str, text: str, source_language: str, target_language: str) -> bool:
    """Whether a number of `source` is missing from `text`, or has another sign or unit there."""
    theirs, ours = conventions_of(source_language), conventions_of(target_language)
    for sign in set(re.findall(RAISED_OR_FRACTION, source)):
        if sign not in text:
            if _spelt_out(sign) not in text:
                return True
            source = source.replace(sign, f" {_spelt_out(sign)}")
    given, written = _quantities(source, theirs), _quantities(text, ours)
    if len(given) > _MOST_QUANTITIES:
        return bool(_runs_of_digits(given) - _runs_of_digits(written))
    by_reading: dict[str, list[_Quantity]] = defaultdict(list)
    for quantity in reversed(written):
        for reading in quantity.readings:
            by_reading[reading].append(quantity)

    unmatched, unused = [], set(written)
    for wanted in given:
        if wanted.on_the_dial and any(period in text.lower() for period in ours.day_periods[wanted.half_of_day]):
            wanted.readings.add(wanted.on_the_dial)
        equal = [found for reading in sorted(wanted.readings) for found in by_reading[reading][-20:] if found in unused]
        match = next((found for found in equal if _agree(wanted, found, text, ours)), None)
        if match:
            unused.remove(match)
            for reading in match.readings:
                by_reading[reading].remove(match)
        elif equal:
            return True
        else:
            unmatched.append(wanted)
    left_over = [quantity for quantity in written if quantity in unused]
    if unmatched:
        return not all(_is_written_otherwise(wanted, left_over, text, ours) for wanted in unmatched)
    return any(_is_invented(found, given, source, theirs) for found in left_over[:_MOST_QUANTITIES])


def _quantities(text: str, conventions: Conventions) -> list[_Quantity]:
    text = text if text.isascii() else _DIGITS.sub(_in_ascii, text)
    matches = list(_QUANTITY.finditer(text))
    quantities = [_quantity(found, conventions) for found in matches]
    for (first, start), (second, end) in pairwise(zip(matches, quantities, strict=True)):
        if end.half_of_day == "pm" and not start.half_of_day and _RANGE.fullmatch(text, first.end(), second.start()):
            times = [reading.split(":") for reading in start.readings if ":" in reading]  # It is the 2 of `2-5 pm`.
            start.readings |= {f"{int(hour) + 12}:{minute}" for hour, minute in times}
    return quantities


def _spelt_out(sign: str) -> str:
    """`1/2` for `½`. A raised digit has no other spelling that keeps its meaning."""
    plain = unicodedata.normalize("NFKC", sign)
    return plain.replace("\u2044", "/") if len(plain) > 1 else sign


def _runs_of_digits(quantities: list[_Quantity]) -> Counter[str]:
    return Counter(run for quantity in quantities for run in quantity.digits)


def _in_ascii(digits: re.Match[str]) -> str:
    return "".join(str(unicodedata.decimal(digit)) for digit in digits[0])


def _quantity(found: re.Match[str], conventions: Conventions) -> _Quantity:
    digits = [run.lstrip("0") or "0" for run in _DIGITS.findall(found[0])]
    sign = (found["sign"] or found["late_sign"] or "").strip().replace("−", "-").replace("–", "-")
    units, magnitudes, has_symbol, per = _units(found, conventions)
    readings, is_ambiguous = _values(found, conventions.decimal_mark, is_money=not units.isdisjoint(CURRENCIES))
    readings |= {_scaled(value, int(magnitude[1:])) for value in readings for magnitude in magnitudes}
    if found["plain"] and len(found["plain"]) == 4 and re.match("'?s|er", found.string[found.end() : found.end() + 2]):
        readings.add(found["plain"][2:])  # The 1990s are the 90s, and no seconds.
        units, has_symbol = set(), False

    on_the_dial = half_of_day = ""
    hour, minute = found["hour"] or found["whole"] or found["plain"], found["minute"] or found["decimals"] or "00"
    if hour and len(hour) <= 2 and len(minute) == 2:
        # In other languages, "am" after a number is a word.
        if found["meridiem"] and int(hour) <= 12 and (conventions.decimal_mark != "," or found["meridiem"][0] in "pP"):
            half_of_day = "pm" if found["meridiem"][0] in "pP" else "am"
            hours = int(hour) % 12 + (12 if half_of_day == "pm" else 0)
            readings, on_the_dial = {f"{hours}:{minute}"}, f"{int(hour)}:{minute}"
        else:
            readings.add(f"{int(hour)}:{minute}")
    is_decimal = bool(found["decimals"]) and not magnitudes
    before = found.string[max(0, found.start() - _NEAR) : found.start()].lower()
    after = found.string[found.end() : found.end() + _NEAR].lower()
    if not sign and before.endswith("minus "):
        sign = "-"
    return _Quantity(
        digits,
        readings,
        sign,
        units,
        magnitudes,
        has_symbol,
        is_ambiguous,
        on_the_dial,
        half_of_day,
        is_decimal,
        per,
        before,
        after,
    )


def _values(found: re.Match[str], decimal_mark: str | None, is_money: bool) -> tuple[set[str], bool]:
    """What the digits can mean, and whether that depends on the language."""
    if found["hour"]:
        return set(), False
    if not found["grouped"]:
        return {_value(found["whole"] or found["plain"], found["decimals"] or "")}, False
    groups = _DIGITS.findall(found["grouped"])
    as_thousands = _value("".join(groups), found["fraction"] or "")
    if len(groups) > 2 or found["fraction"] or found["mark"] not in ".,":
        return {as_thousands}, False
    as_decimal = _value(*groups)
    if groups[0].startswith("0"):
        return {as_decimal}, False
    if decimal_mark is None or (is_money and found["mark"] == decimal_mark):  # No price has three decimals.
        return {as_thousands, as_decimal}, True
    return {as_decimal if found["mark"] == decimal_mark else as_thousands}, True


def _value(whole: str, decimals: str) -> str:
    return f"{whole.lstrip('0') or '0'}.{decimals}".rstrip("0").removesuffix(".")


def _scaled(value: str, power: int) -> str:
    whole, _, decimals = value.partition(".")
    decimals = decimals.ljust(power, "0")
    return _value(whole + decimals[:power], decimals[power:])


def _units(found: re.Match[str], conventions: Conventions) -> tuple[set[str], set[str], bool, str]:
    """The unit, the magnitude, whether a symbol gives the unit, and what it is divided by.

    Both a magnitude and a unit follow in `5 million euros`.
    """
    units, magnitudes = {found["currency"]} if found["currency"] else set(), set[str]()
    has_symbol, end = bool(units), found.end()
    while (word := _NEXT_WORD.match(found.string, end)) and not found["meridiem"]:
        meanings = conventions.units_of(word[1].replace(" ", ""))
        scales = {meaning for meaning in meanings if re.fullmatch(r"e\d+", meaning)}
        if scales and not magnitudes and (units or scales == meanings):
            magnitudes, end = scales, word.end()
            continue
        if not units:
            units, has_symbol = meanings, bool(meanings) and not scales and (len(word[1]) <= 2 or word[1][0] == "°")
        break
    per = _PER.match(found.string, word.end()) if word else None
    return units, magnitudes, has_symbol, per[1] if per else ""


def _agree(wanted: _Quantity, found: _Quantity, text: str, conventions: Conventions) -> bool:
    """Whether two numbers of equal value have the same sign, time of day, magnitude and unit."""
    if not _signs_agree(wanted, found) or (wanted.per and found.per and wanted.per != found.per):
        return False
    if wanted.half_of_day and wanted.on_the_dial in found.readings:
        right, wrong = (conventions.day_periods[half] for half in (wanted.half_of_day, _OTHER_HALF[wanted.half_of_day]))
        if any(period in found.after[:14] for period in wrong - right):
            return False
    if wanted.digits == found.digits and wanted.magnitudes and conventions.is_known:
        named = found.magnitudes or {unit for unit in wanted.magnitudes if conventions.mentions(text, unit)}
        if wanted.magnitudes.isdisjoint(named | found.units):
            return False
    if wanted.units and found.units:
        return not wanted.units.isdisjoint(found.units | found.magnitudes)
    if wanted.has_symbol and conventions.is_known:
        return any(conventions.mentions(text, unit) for unit in wanted.units)
    return True


def _signs_agree(wanted: _Quantity, found: _Quantity) -> bool:
    """One of them may have its sign in words. A plus before an amount says nothing that a verb could not."""
    if wanted.sign == found.sign or (wanted.sign and found.sign):
        return wanted.sign == found.sign
    signed, other = (wanted, found) if wanted.sign else (found, wanted)
    if signed.sign == "+":
        return bool(signed.units or _PLUS_BEFORE.search(other.before))
    return signed.sign == "-" and bool(_MINUS_BEFORE.search(other.before) or _MINUS_AFTER.search(other.after))


def _is_invented(found: _Quantity, given: list[_Quantity], source: str, conventions: Conventions) -> bool:
    """Whether a number of the translation is in the source neither in digits nor in words."""
    if not conventions.spellings(1) or not any(reading.isdecimal() for reading in found.readings):
        return False
    if set(found.digits) <= {run for quantity in given for run in quantity.digits}:
        return False
    leading = found.digits[0][:12].rstrip("0") or "0"  # `two hundred` begins as `two` does.
    numbers = {int(found.digits[0][:12]), int(leading) if len(found.digits) > 1 or len(found.digits[0]) > 2 else -1}
    spellings = {spelling for number in numbers - {-1} for spelling in conventions.spellings(number)}
    words = source.lower().replace("-", " ")
    return not any(spelling.replace("-", " ") in words for spelling in spellings) and not _VAGUE.search(words)


def _is_written_otherwise(wanted: _Quantity, left_over: list[_Quantity], text: str, conventions: Conventions) -> bool:
    """Whether a number has other marks between its digits, as a date or a score may, or is written in words."""
    marks_matter = wanted.on_the_dial or (wanted.is_ambiguous and any(found.is_ambiguous for found in left_over))
    if wanted.is_decimal:  # `3.25` may be a date or a time, but is not `3 25`.
        return not marks_matter and any(found.digits == wanted.digits for found in left_over)
    runs_left = " ".join(run for found in left_over for run in found.digits)
    if not marks_matter and f" {' '.join(wanted.digits)} " in f" {runs_left} ":
        return len(wanted.digits) > 1 or any(len(found.digits) > 1 for found in left_over)
    whole = [value for value in wanted.readings if value.isdecimal() and len(value) < 13]
    if left_over or wanted.sign or not whole:
        return False
    number, words = min(map(int, whole)), ALPHABETIC.findall(text)
    if 1 < number < len(_ROMAN) and any(word.rstrip("e") == _ROMAN[number] for word in words):
        return True
    stems = (spelling[:-1] if len(spelling) > 4 else spelling for spelling in conventions.spellings(number))
    return any(re.search(rf"(?<![a-zäöüß]){re.escape(stem)}", text.lower()) for stem in stems)
