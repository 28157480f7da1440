"""The signs of a wrong translation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.translating.checking.quantities import numbers_differ
from nmt.translating.checking.repetition import has_loop, is_copied
from tests.translating.mirror import mirror


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("It costs 1,250.50 in 2014.", "Es kostet 1.250,50 im Jahr 2014.", "Es kostet 1.250,05 im Jahr 2014."),
        ("25,000 people on 03 May", "25\u202f000 Menschen am ٣ Mai", "2500 Menschen am 3. Mai"),
        ("The balance is −20 euros.", "Der Saldo beträgt -20 Euro.", "Der Saldo beträgt 20 Euro."),
        ("It is -5 today.", "Es sind heute minus 5.", "Es sind heute +5."),
        ("It is 20 today.", "Es sind heute 20.", "Es sind heute -20."),
        ("We meet at 3:30 pm.", "Wir treffen uns um 15:30 Uhr.", "Wir treffen uns um 3:30 Uhr."),
        ("Come at 9 am.", "Komm um 9 Uhr.", "Komm um 21 Uhr."),
        ("Take 50 µg.", "Nimm 50 Mikrogramm.", "Nimm 50 g."),
        ("It is 20 µm thick.", "Es ist 20 µm dick.", "Es ist 20 mm dick."),
        ("It is 1,250 miles long.", "Es ist 1.250 Meilen lang.", "Es ist 1.250 Kilometer lang."),
        ("It weighs 1,500 kg.", "Es wiegt 1.500 kg.", "Es wiegt 1,500 kg."),
        ("He paid $12.5 billion.", "Er zahlte 12,5 Milliarden Dollar.", "Er zahlte 12,5 Billionen Dollar."),
        ("She won $250.", "Sie gewann 250 Dollar.", "Sie gewann 250 Euro."),
        ("It rose by 7%.", "Es stieg um 7 Prozent.", "Es stieg um 7."),
        ("I have 2 dogs.", "Ich habe zwei Hunde.", "Ich habe drei Hunde."),
        ("It is 3.25 long.", "Es ist 3,25 lang.", "Es ist 3 25 lang."),
        ("It holds 10⁶ cells.", "Es hat 10⁶ Zellen.", "Es hat 10 Zellen."),
        ("Add ½ cup.", "Gib 1/2 Tasse dazu.", "Gib eine Tasse dazu."),
        ("It draws 20 mA.", "Es zieht 20 mA.", "Es zieht 20 A."),
        ("Give 5 mg/kg.", "Gib 5 mg/kg.", "Gib 5 mg/g."),
        ("He drove 50 mph.", "Er fuhr 50 Meilen pro Stunde.", "Er fuhr 50 km/h."),
        ("Come at 9 pm.", "Komm um 9 Uhr abends.", "Komm um 9 Uhr morgens."),
        ("Come at 7 am.", "Komm um 7 Uhr morgens.", "Komm um 7 Uhr abends."),
        ("We open 2-5 pm.", "Wir öffnen von 14 bis 17 Uhr.", "Wir öffnen von 15 bis 17 Uhr."),
        ("It is -5 under the roof.", "Es sind 5 unter null.", "Es sind 5 unter dem Dach."),
        ("It is minus 5.", "Es sind -5.", "Es sind 5."),
        ("Sales: +5%", "Der Umsatz stieg um 5 Prozent", "Umsatz: -5%"),
        ("Take two tablets.", "Nimm 2 Tabletten.", "Nimm 20 Tabletten."),
        ("In the 1950s", "In den 1950ern", "In den 1960ern"),
        ("Pages 10-20", "Seiten 10 bis 20", "Seiten 10 bis 30"),
        ("1 " * 200, "1 " * 200, "1 " * 199),
    ],
)
def test_a_number_is_followed_with_its_sign_and_unit_however_it_is_written(source, right, wrong):
    assert (numbers_differ(source, right, "en", "de"), numbers_differ(source, wrong, "en", "de")) == (False, True)


@given(st.integers(-(10**9), 10**9), st.integers(1, 99), st.sampled_from(["de", "fr", "ru", "hi"]))
def test_a_number_as_cldr_writes_it_is_the_same_and_another_is_not(cents, difference, language):
    from babel.numbers import format_decimal

    def written(amount, locale):
        return f"x {format_decimal(amount / 100, '#,##0.00', locale=locale)} x"

    source = written(cents, "en")
    assert not numbers_differ(source, written(cents, language), "en", language)
    assert numbers_differ(source, written(cents + difference, language), "en", language)


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("The end.", "Das Ende Ende Ende.", True),
        ("Terms & Conditions", "& & & & & & &", True),
        ("No, no, no.", "Nein, nein, nein.", False),
    ],
)
def test_a_loop_repeats_what_the_source_does_not(source, text, expected):
    assert has_loop(source, text) == expected


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("Note: never share your API key.", "Hinweis: Never share your API key.", True),
        ("He said, “Don’t go” and left.", "Er sagte „Don’t go“ und ging.", True),
        ("He met Bank Of New York Mellon.", "Er traf Bank Of New York Mellon.", False),
        ('He read "Moby Dick" today.', 'Er las heute "Moby Dick".', False),
        ("ok", "ok", False),
    ],
)
def test_copied_words_are_told_from_names(source, text, expected):
    assert is_copied(source, text) == expected


def test_a_given_translation_is_checked_for_omissions_and_additions():
    source = "My old teacher was reading while a small green frog jumped over three rivers"
    words = source.upper().split()[::-1]
    targets = " ".join(words), " ".join(words[:6]), " ".join(words + ["Der Frosch springt über stille Flüsse"] * 2), ""
    whole, *damaged = (one.problems for one in mirror().score([source] * 4, targets))
    assert (whole, damaged) == ([], [["omission"], ["addition"], ["omission"]])
