"""Whether a translation has the numbers of its source, with their signs and units, however it writes them."""

import re
import unicodedata
from collections import Counter, defaultdict

from nmt.text.words import ALPHABETIC
from nmt.translating.checking.conventions import Conventions, conventions_of
from nmt.translating.checking.quantity_parsing import Quantity, find_quantities

RAISED_OR_FRACTION = "[²³¹⁰⁴-⁹₀-₉¼-¾⅐-⅞]"

_MINUS_BEFORE = re.compile(r"\b(?:minus|moins|menos|meno|n[eé]gati\w+|минус) ?$|(?:零下|マイナス)$")
_MINUS_AFTER = re.compile(r"(?:below|unter) (?:zero|null)|\bminus\b")
_PLUS_BEFORE = re.compile(r"\b(?:plus|más|più|плюс) ?$")
_OTHER_HALF = {"am": "pm", "pm": "am"}
# English has these words for numbers too.
_OTHER_NUMBER_WORDS = re.compile(
    "dozen|hundred|thousand|illion|half|quarter|noon|midnight|fortnight|decade|century|ties\\b|o.clock"
)
_ROMAN_NUMERALS = [
    tens + units for tens in ("", "X", "XX") for units in ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
]

_MAX_QUANTITIES = 100  # Where there are more, only the digits are compared, which takes linear time.
_MAX_CANDIDATES = 20  # A quantity is compared with this many of each value that it can mean.
_MAX_SPELT_DIGITS = 12  # A longer number is not looked for in words.
_DAY_PERIOD_DISTANCE = 14  # A word such as "evening" belongs to a time if it is within this many characters after it.


def numbers_differ(source: str, target: str, source_language: str, target_language: str) -> bool:
    """Whether the translation `target` has lost or invented a number, or has changed the sign or the unit of one."""
    source_conventions = conventions_of(source_language)
    target_conventions = conventions_of(target_language)
    for sign in set(re.findall(RAISED_OR_FRACTION, source)):
        if sign not in target:
            if _in_plain_digits(sign) not in target:
                return True
            source = source.replace(sign, f" {_in_plain_digits(sign)}")

    in_source = find_quantities(source, source_conventions)
    in_target = find_quantities(target, target_conventions)
    if len(in_source) > _MAX_QUANTITIES:
        return bool(_count_digit_runs(in_source) - _count_digit_runs(in_target))

    unpaired = _pair_by_value(in_source, in_target, target, target_conventions)
    if unpaired is None:
        return True
    missing, extra = unpaired
    if missing:
        return not all(_is_written_otherwise(quantity, extra, target, target_conventions) for quantity in missing)
    return any(_is_invented(quantity, in_source, source, source_conventions) for quantity in extra[:_MAX_QUANTITIES])


def _in_plain_digits(sign: str) -> str:
    """Write a fraction such as `½` as `1/2`. A raised digit stays, since no other spelling keeps its meaning."""
    plain = unicodedata.normalize("NFKC", sign)
    return plain.replace("\u2044", "/") if len(plain) > 1 else sign


def _count_digit_runs(quantities: list[Quantity]) -> Counter[str]:
    return Counter(run for quantity in quantities for run in quantity.digits)


def _pair_by_value(
    in_source: list[Quantity], in_target: list[Quantity], target: str, conventions: Conventions
) -> tuple[list[Quantity], list[Quantity]] | None:
    """Pair off the quantities of equal value, and return those that are left of the source and of the target.

    Returns None if the target has a value of the source only with another sign, time of day, magnitude or unit.
    """
    by_value: dict[str, list[Quantity]] = defaultdict(list)
    for quantity in reversed(in_target):
        for value in quantity.values:
            by_value[value].append(quantity)

    missing = []
    unused = set(in_target)
    for expected in in_source:
        if expected.twelve_hour_time:  # With a word such as "evening", the target may keep the twelve-hour clock.
            periods = conventions.day_periods[expected.half_of_day]
            if any(period in target.lower() for period in periods):
                expected.values.add(expected.twelve_hour_time)
        candidates = [
            actual
            for value in sorted(expected.values)
            for actual in by_value[value][-_MAX_CANDIDATES:]
            if actual in unused
        ]
        if not candidates:
            missing.append(expected)
            continue
        partner = next((actual for actual in candidates if _agree(expected, actual, target, conventions)), None)
        if partner is None:
            return None
        unused.remove(partner)
        for value in partner.values:
            by_value[value].remove(partner)
    return missing, [quantity for quantity in in_target if quantity in unused]


def _agree(expected: Quantity, actual: Quantity, target: str, conventions: Conventions) -> bool:
    """Whether two numbers of equal value have the same sign, time of day, magnitude and unit."""
    if not _signs_agree(expected, actual):
        return False
    if expected.per_unit and actual.per_unit and expected.per_unit != actual.per_unit:
        return False
    if expected.half_of_day and expected.twelve_hour_time in actual.values:
        periods = conventions.day_periods
        wrong_periods = periods[_OTHER_HALF[expected.half_of_day]] - periods[expected.half_of_day]
        if any(period in actual.text_after[:_DAY_PERIOD_DISTANCE] for period in wrong_periods):
            return False
    if expected.digits == actual.digits and expected.magnitudes and conventions.is_known:
        named = actual.magnitudes or {power for power in expected.magnitudes if conventions.mentions(target, power)}
        if expected.magnitudes.isdisjoint(named | actual.units):
            return False
    if expected.units and actual.units:
        return not expected.units.isdisjoint(actual.units | actual.magnitudes)
    if expected.has_symbol and conventions.is_known:
        return any(conventions.mentions(target, unit) for unit in expected.units)
    return True


def _signs_agree(expected: Quantity, actual: Quantity) -> bool:
    """Whether two quantities have the same sign, which one of them may give in words."""
    if bool(expected.sign) == bool(actual.sign):
        return expected.sign == actual.sign
    signed, unsigned = (expected, actual) if expected.sign else (actual, expected)
    if signed.sign == "+":  # A plus before an amount with a unit says nothing that a verb could not.
        return bool(signed.units or _PLUS_BEFORE.search(unsigned.text_before))
    if signed.sign == "-":
        return bool(_MINUS_BEFORE.search(unsigned.text_before) or _MINUS_AFTER.search(unsigned.text_after))
    return False


def _is_invented(actual: Quantity, in_source: list[Quantity], source: str, conventions: Conventions) -> bool:
    """Whether a number of the translation is in the source neither in digits nor in words."""
    can_spell_numbers = bool(conventions.spellings(1))
    if not can_spell_numbers or not any(value.isdecimal() for value in actual.values):
        return False
    if set(actual.digits) <= {run for quantity in in_source for run in quantity.digits}:
        return False
    first_run = actual.digits[0][:_MAX_SPELT_DIGITS]
    numbers = {int(first_run)}
    if len(actual.digits) > 1 or len(first_run) > 2:
        numbers.add(int(first_run.rstrip("0") or "0"))  # `two hundred` begins as `two` does.
    spellings = {spelling for number in numbers for spelling in conventions.spellings(number)}
    words = source.lower().replace("-", " ")
    is_spelt_out = any(spelling.replace("-", " ") in words for spelling in spellings)
    return not is_spelt_out and not _OTHER_NUMBER_WORDS.search(words)


def _is_written_otherwise(expected: Quantity, extra: list[Quantity], target: str, conventions: Conventions) -> bool:
    """Whether the target has a number with other marks between its digits, as a date or a score may, or in words.

    `extra` has the target's quantities that match nothing in the source.
    """
    marks_matter = expected.twelve_hour_time or (expected.is_ambiguous and any(actual.is_ambiguous for actual in extra))
    if expected.is_decimal:  # `3.25` may be a date or a time, but is not `3 25`.
        return not marks_matter and any(actual.digits == expected.digits for actual in extra)
    extra_runs = " ".join(run for actual in extra for run in actual.digits)
    if not marks_matter and f" {' '.join(expected.digits)} " in f" {extra_runs} ":
        return len(expected.digits) > 1 or any(len(actual.digits) > 1 for actual in extra)
    integers = [value for value in expected.values if value.isdecimal() and len(value) <= _MAX_SPELT_DIGITS]
    if extra or expected.sign or not integers:
        return False
    return _is_written_in_letters(min(map(int, integers)), target, conventions)


def _is_written_in_letters(number: int, text: str, conventions: Conventions) -> bool:
    """Whether a text has a number as a Roman numeral or as a word, with any ending."""
    words = ALPHABETIC.findall(text)
    if 1 < number < len(_ROMAN_NUMERALS) and any(word.rstrip("e") == _ROMAN_NUMERALS[number] for word in words):
        return True
    stems = (spelling[:-1] if len(spelling) > 4 else spelling for spelling in conventions.spellings(number))
    return any(re.search(rf"(?<![a-zäöüß]){re.escape(stem)}", text.lower()) for stem in stems)
