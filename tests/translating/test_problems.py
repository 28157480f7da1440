import pytest

from nmt.translating.problems import problems_of


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("It costs 1,250.50 in 2014.", "Es kostet 1.250,50 im Jahr 2014.", []),
        ("25,000 people on 03 May", "25\u202f000 Menschen am ٣ Mai", []),
        ("It costs 15.", "Es kostet 51.", ["number"]),
        ("The end.", "Das Ende Ende Ende.", ["loop"]),
        ("Terms & Conditions", "& & & & & & &", ["loop"]),
        ("Note: never share your API key.", "Hinweis: Never share your API key.", ["untranslated"]),
        ("No, no, no.", "Nein, nein, nein.", []),
        ("Please enter your password now.", "Please enter your password now.", ["untranslated"]),
        ("He met Bank Of New York Mellon.", "Er traf Bank Of New York Mellon.", []),
        ("", "", []),
    ],
)
def test_signs_of_a_wrong_translation(source, text, expected):
    assert problems_of(source, text, True) == expected
    assert "cut-off" in problems_of(source, text, False)
