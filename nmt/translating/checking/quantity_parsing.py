"""Finding the numbers in a text, each with its sign, its unit and every value that it could mean."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from nmt.translating.checking.conventions import CURRENCIES, Conventions

_MONEY = "".join(CURRENCIES)
_PLUS_OR_MINUS = rf"(?<![\w%)])(?<!\d )[-+−](?=[{_MONEY}]?\d)"
_DASH_AS_MINUS = r"(?<![^\s(])(?<!\d )–(?=\d)"
_SIGN = rf"(?P<sign>{_PLUS_OR_MINUS}|{_DASH_AS_MINUS}|[±<>≤≥] ?)?"
_CURRENCY = rf"(?:(?P<currency>[{_MONEY}]) ?)?(?P<late_sign>(?<=[{_MONEY}])[-−])?"  # The sign of `$-5` comes late.
_TIME = r"(?<![\d.,:])(?P<hour>\d{1,2})(?::| ?h ?)(?P<minute>[0-5]\d)(?![:\d])"  # This is `15:30` or `15 h 30`.
_GROUPED = r"(?P<grouped>\d{1,3}(?P<mark>[.,'’\s])\d{3}(?:(?P=mark)\d{3})*+(?!\d))(?:[.,](?P<fraction>\d++))?"
_DECIMAL = r"(?<!\d[.,])(?P<whole>\d++)[.,](?P<decimals>\d++)(?![.,]\d)"
_INTEGER = r"(?P<plain>\d++)"
_MERIDIEM = r"(?: ?(?P<meridiem>(?i:[ap])(?:m|M|\.m|\.M))(?!\w))?"
_QUANTITY = re.compile(f"{_SIGN}{_CURRENCY}(?:{_TIME}|{_GROUPED}|{_DECIMAL}|{_INTEGER}){_MERIDIEM}")

_NEXT_WORD = re.compile(r"[\s-]?(°\s?[CF]\b|[^\W\d_]{1,30}|[^\w\s])\.?")
_PER_UNIT = re.compile(r"/(\w{1,2})\b")  # This is the `/kg` of `mg/kg`.
_RANGE_WORD = re.compile(r" ?(?:[-–]|to|and|or) ?")
_DIGITS = re.compile(r"\d+")
_CONTEXT_LENGTH = 20  # This many characters beside a number may give its sign or its time of day in words.


@dataclass(eq=False)
class Quantity:
    """A number as it occurs in a text."""

    digits: list[str]  # These are its runs of digits, without leading zeros.
    values: set[str]  # These are the numbers, such as `1299.5`, and the times, such as `15:30`, that it can mean.
    sign: str
    units: set[str]  # An ambiguous word means several.
    magnitudes: set[str]  # A million is `e6`.
    has_symbol: bool  # Its unit is a sign or an abbreviation, which a translation has no reason to leave out.
    per_unit: str
    is_ambiguous: bool  # `1.500` means one thing in English and another in German.
    is_decimal: bool
    twelve_hour_time: str  # This is the `3:30` of `3:30 pm`, and is otherwise empty.
    half_of_day: str  # This is `am`, `pm` or empty.
    text_before: str  # These two are in small letters.
    text_after: str


class _UnitInfo(NamedTuple):
    """What the signs and words around a number say about it. The fields are those of `Quantity`."""

    units: set[str]
    magnitudes: set[str]
    has_symbol: bool
    per_unit: str


def find_quantities(text: str, conventions: Conventions) -> list[Quantity]:
    """The quantities in a text, in order, read by the conventions of its language."""
    if not text.isascii():
        text = _DIGITS.sub(_to_ascii_digits, text)
    matches = list(_QUANTITY.finditer(text))
    quantities = [_parse_quantity(match, conventions) for match in matches]

    # The 2 of `2-5 pm` may be in the afternoon too.
    for (first_match, first), (second_match, second) in pairwise(zip(matches, quantities, strict=True)):
        only_second_is_pm = second.half_of_day == "pm" and not first.half_of_day
        if only_second_is_pm and _RANGE_WORD.fullmatch(text, first_match.end(), second_match.start()):
            times = [value.split(":") for value in first.values if ":" in value]
            first.values |= {f"{int(hour) + 12}:{minute}" for hour, minute in times}
    return quantities


def _to_ascii_digits(match: re.Match[str]) -> str:
    return "".join(str(unicodedata.decimal(digit)) for digit in match[0])


def _parse_quantity(match: re.Match[str], conventions: Conventions) -> Quantity:
    text = match.string
    start, end = match.span()
    text_before = text[max(0, start - _CONTEXT_LENGTH) : start].lower()
    sign = (match["sign"] or match["late_sign"] or "").strip().replace("−", "-").replace("–", "-")
    if not sign and text_before.endswith("minus "):
        sign = "-"

    unit = _parse_unit(match, conventions)
    is_money = not unit.units.isdisjoint(CURRENCIES)
    values, is_ambiguous = _possible_values(match, conventions.decimal_mark, is_money)
    values |= {_scale(value, int(magnitude[1:])) for value in values for magnitude in unit.magnitudes}
    quantity = Quantity(
        digits=[run.lstrip("0") or "0" for run in _DIGITS.findall(match[0])],
        values=values,
        sign=sign,
        units=unit.units,
        magnitudes=unit.magnitudes,
        has_symbol=unit.has_symbol,
        per_unit=unit.per_unit,
        is_ambiguous=is_ambiguous,
        is_decimal=bool(match["decimals"]) and not unit.magnitudes,
        twelve_hour_time="",
        half_of_day="",
        text_before=text_before,
        text_after=text[end : end + _CONTEXT_LENGTH].lower(),
    )
    _read_as_decade(quantity, match)
    _read_as_time(quantity, match, conventions)
    return quantity


def _read_as_decade(quantity: Quantity, match: re.Match[str]) -> None:
    """If the number names a decade, add its short form. The 1990s are the 90s, and the `s` does not mean seconds."""
    year = match["plain"]
    if year and len(year) == 4 and match.string.startswith(("s", "'s", "er"), match.end()):
        quantity.values.add(year[2:])
        quantity.units = set()
        quantity.has_symbol = False


def _read_as_time(quantity: Quantity, match: re.Match[str], conventions: Conventions) -> None:
    """If the number could be a time of day, add that value. With `am` or `pm`, it can be nothing else."""
    hour = match["hour"] or match["whole"] or match["plain"]
    minute = match["minute"] or match["decimals"] or "00"
    if not (hour and len(hour) <= 2 and len(minute) == 2):
        return
    meridiem = match["meridiem"] or ""
    is_pm = meridiem.startswith(("p", "P"))
    # In the languages that write a decimal comma, "am" after a number is an ordinary word.
    if meridiem and int(hour) <= 12 and (is_pm or conventions.decimal_mark != ","):
        hour_of_day = int(hour) % 12 + (12 if is_pm else 0)
        quantity.values = {f"{hour_of_day}:{minute}"}
        quantity.twelve_hour_time = f"{int(hour)}:{minute}"
        quantity.half_of_day = "pm" if is_pm else "am"
    else:
        quantity.values.add(f"{int(hour)}:{minute}")


def _possible_values(match: re.Match[str], decimal_mark: str | None, is_money: bool) -> tuple[set[str], bool]:
    """The numbers that the digits can mean, and whether that depends on the language."""
    if match["hour"]:
        return set(), False
    if not match["grouped"]:
        return {_canonical(match["whole"] or match["plain"], match["decimals"] or "")}, False
    groups = _DIGITS.findall(match["grouped"])
    as_thousands = _canonical("".join(groups), match["fraction"] or "")
    if len(groups) > 2 or match["fraction"] or match["mark"] not in ".,":
        return {as_thousands}, False
    as_decimal = _canonical(*groups)
    if groups[0].startswith("0"):
        return {as_decimal}, False
    if decimal_mark is None or (is_money and match["mark"] == decimal_mark):  # No price has three decimals.
        return {as_thousands, as_decimal}, True
    return {as_decimal if match["mark"] == decimal_mark else as_thousands}, True


def _canonical(whole: str, decimals: str) -> str:
    """Write a number with a decimal point, and without leading or trailing zeros."""
    return f"{whole.lstrip('0') or '0'}.{decimals}".rstrip("0").removesuffix(".")


def _scale(value: str, power: int) -> str:
    """Multiply a canonical number by 10 to the `power`, exactly."""
    whole, _, decimals = value.partition(".")
    decimals = decimals.ljust(power, "0")
    return _canonical(whole + decimals[:power], decimals[power:])


def _parse_unit(match: re.Match[str], conventions: Conventions) -> _UnitInfo:
    """Read the currency before a number and the words after it. In `5 million euros`, a unit follows a magnitude."""
    units = {match["currency"]} if match["currency"] else set()
    magnitudes: set[str] = set()
    has_symbol = bool(units)
    next_word = _NEXT_WORD.match(match.string, match.end())
    while next_word and not match["meridiem"]:
        word = next_word[1]
        meanings = conventions.units_of(word.replace(" ", ""))
        powers = {meaning for meaning in meanings if re.fullmatch(r"e\d+", meaning)}
        if powers and not magnitudes and (units or powers == meanings):
            magnitudes = powers
            next_word = _NEXT_WORD.match(match.string, next_word.end())
            continue
        if not units:
            units = meanings
            has_symbol = bool(meanings) and not powers and (len(word) <= 2 or word.startswith("°"))
        break
    per_unit = _PER_UNIT.match(match.string, next_word.end()) if next_word else None
    return _UnitInfo(units, magnitudes, has_symbol, per_unit[1] if per_unit else "")
