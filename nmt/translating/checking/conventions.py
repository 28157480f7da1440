"""How a language writes numbers, units and times of day. The data is CLDR's, through Babel and unicode-rbnf."""

import functools
import re
from collections import defaultdict
from typing import Any

from nmt.text.words import ALPHABETIC

# Each unit is given by its symbols, and by CLDR's name for it if that is of use.
_UNITS = {
    "%": "concentr-percent",
    "‰": "concentr-permille",
    "µg μg mcg": "mass-microgram",
    "mg": "mass-milligram",
    "g": "mass-gram",
    "kg": "mass-kilogram",
    "t": "mass-tonne",
    "oz": "mass-ounce",
    "lb lbs": "mass-pound",
    "nm": "length-nanometer",
    "µm μm": "length-micrometer",
    "mm": "length-millimeter",
    "cm": "length-centimeter",
    "m": "length-meter",
    "km": "length-kilometer",
    "inch": "length-inch",
    "ft": "length-foot",
    "yd": "length-yard",
    "mi mph": "length-mile",
    "ml mL": "volume-milliliter",
    "l L": "volume-liter",
    "gal": "volume-gallon",
    "ha": "area-hectare",
    "acre": "area-acre",
    "ms": "duration-millisecond",
    "sec": "duration-second",
    "min": "duration-minute",
    "hr hrs": "duration-hour",
    "day": "duration-day",
    "wk": "duration-week",
    "mth": "duration-month",
    "yr": "duration-year",
    "°C ℃": "temperature-celsius",
    "°F ℉": "temperature-fahrenheit",
    "kB KB": "digital-kilobyte",
    "MB": "digital-megabyte",
    "GB": "digital-gigabyte",
    "TB": "digital-terabyte",
    "W": "power-watt",
    "mW": "power-milliwatt",
    "kWh": "",
    "MWh": "",
    "mA": "electric-milliampere",
    "kV": "",
    "mV": "",
    "psi": "",
    "bar": "pressure-bar",
    "kcal": "energy-kilocalorie",
    "kJ": "energy-kilojoule",
    "kW": "power-kilowatt",
    "MW": "power-megawatt",
    "V": "electric-volt",
    "Hz": "frequency-hertz",
    "kHz": "frequency-kilohertz",
    "MHz": "frequency-megahertz",
    "GHz": "frequency-gigahertz",
}
CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_MAGNITUDES = (3, 4, 6, 8, 9, 12)  # These are the powers of ten that have names. Chinese and Japanese count in 10⁴.
_MAX_ENDING_LENGTH = 2
_MIN_STEM_LENGTH = 4


class Conventions:
    """The words and signs that one language uses around numbers.

    A unit is identified by its first symbol in `_UNITS`, a currency by its sign, and a magnitude by a name like `e6`.
    """

    def __init__(self, language: str) -> None:
        from babel import Locale, localedata

        self._language = language
        self._data: Any = Locale(language)._data if language.isalpha() and localedata.exists(language) else None
        self._symbols: dict[str, set[str]] = defaultdict(set)  # Case counts in a symbol, and not in a name.
        self._names: dict[str, set[str]] = defaultdict(set)
        self.decimal_mark: str | None = None
        self.day_periods: dict[str, set[str]] = {"am": set(), "pm": set()}  # These are words such as "evening".
        for symbols in _UNITS:
            for symbol in symbols.split():
                self._symbols[symbol].add(symbols.split()[0])
        for sign, code in CURRENCIES.items():
            self._symbols[sign].add(sign)
            self._symbols[code].add(sign)
        if self._data:
            self.decimal_mark = self._data["number_symbols"]["latn"]["decimal"]
            self._add_units()
            self._add_currencies()
            self._add_magnitudes()
            self._add_day_periods()
            if language == "en":
                self._add_english_variants()

    @property
    def is_known(self) -> bool:
        """Whether CLDR has data for the language."""
        return self._data is not None

    def units_of(self, word: str) -> set[str]:
        """The units, currencies and magnitudes that a word or a sign can mean. A name may have an ending."""
        if word in self._symbols:
            return self._symbols[word]
        word = word.lower()
        if word in self._names:
            return self._names[word]
        for ending_length in range(1, _MAX_ENDING_LENGTH + 1):
            stem = word[:-ending_length]
            if len(stem) >= _MIN_STEM_LENGTH and stem in self._names:
                return self._names[stem]
        return set()

    def mentions(self, text: str, unit: str) -> bool:
        """Whether `text` names a unit anywhere, perhaps within a compound."""
        lower = text.lower()
        tokens = re.findall(r"°?[^\W\d_]+|\S", text)
        names = (name for name, units in self._names.items() if unit in units and len(name) > 2)
        return any(name in lower for name in names) or any(unit in self.units_of(token) for token in tokens)

    def spellings(self, number: int) -> set[str]:
        """The ways to write a number in words, as a cardinal and as an ordinal, in small letters."""
        engine = _spelling_engine(self._language)
        if engine is None:
            return set()
        from unicode_rbnf import FormatPurpose
        from unicode_rbnf.engine import RbnfError

        words = set()
        for purpose in FormatPurpose.CARDINAL, FormatPurpose.ORDINAL:
            try:
                words |= set(engine.format_number(number, purpose).text_by_ruleset.values())
            except (RbnfError, ValueError):
                continue
        return {word.lower().replace("\xad", "") for word in words}

    def _add_units(self) -> None:
        for symbols, cldr_name in _UNITS.items():
            unit = symbols.split()[0]
            patterns = self._data["unit_patterns"].get(cldr_name, {})
            for pattern in patterns.get("long", {}).values():
                if words := ALPHABETIC.findall(pattern):  # The last word of "degrees Celsius" identifies the unit.
                    self._names[words[-1].lower()].add(unit)
            for pattern in patterns.get("short", {}).values():
                words = ALPHABETIC.findall(pattern)
                if len(words) == 1 and words[0] != "in":
                    self._symbols[words[0]].add(unit)

    def _add_currencies(self) -> None:
        for sign, code in CURRENCIES.items():
            name = self._data["currency_names"].get(code, "")
            plurals = self._data["currency_names_plural"].get(code, {}).values()
            for form in (name, *plurals):
                if words := [word for word in ALPHABETIC.findall(form) if not word.isupper()]:
                    self._names[min(words, key=len).lower()].add(sign)  # This is the "dollar" of "US dollar".

    def _add_magnitudes(self) -> None:
        for length in ("long", "short"):
            for patterns in self._data["compact_decimal_formats"].get(length, {}).values():
                for power in _MAGNITUDES:
                    pattern = getattr(patterns.get(str(10**power)), "pattern", "")
                    words = ALPHABETIC.findall(pattern)
                    if pattern.count("0") != 1 or not words:
                        continue
                    if words[0].isascii() and len(words[0]) <= 2:
                        self._symbols[words[0]].add(f"e{power}")
                    else:
                        self._names[words[0].lower()].add(f"e{power}")

    def _add_day_periods(self) -> None:
        periods_by_half = {"am": ("morning", "night"), "pm": ("afternoon", "evening", "night")}
        for names_by_width in self._data["day_periods"].values():
            names = names_by_width.get("wide", {})
            for half, periods in periods_by_half.items():
                self.day_periods[half] |= {names[key].lower().split()[-1] for key in names if key.startswith(periods)}

    def _add_english_variants(self) -> None:
        """Add British spellings and the abbreviations of newspapers, which CLDR's English lacks."""
        for name in list(self._names):
            self._names[name.replace("meter", "metre").replace("liter", "litre")] |= self._names[name]
        self._symbols["m"].add("e6")
        self._symbols["bn"].add("e9")
        self._symbols["k"].add("e3")
        self._names["per"].add("%")


@functools.lru_cache(20)
def conventions_of(language: str) -> Conventions:
    return Conventions(language)


@functools.lru_cache(20)
def _spelling_engine(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None
