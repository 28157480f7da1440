"""Choosing a model's languages by ordinary codes."""

from pathlib import Path

import pytest

import nmt
from nmt.families.loading import open_model
from nmt.text.languages import best_matches, short_codes
from nmt.vocabulary.direction import Direction
from tests.families.helpers import our_vocabulary
from tests.families.pretrained import PROMPTS, write_t5

NLLB = "ace_Arab ace_Latn arb_Arab arz_Arab deu_Latn nno_Latn nob_Latn srp_Cyrl zho_Hans zho_Hant zsm_Latn".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("wanted", "found"),
    {
        **dict.fromkeys(["de", "DE", "ger", "de-AT", "German", "deu_Latn", "deu-latn"], "deu_Latn"),
        **dict.fromkeys(["zh", "zh-CN", "zh-Hans"], "zho_Hans"),
        **dict.fromkeys(["zh-TW", "zh_Hant"], "zho_Hant"),
        **{"ar": "arb_Arab", "arz": "arz_Arab", "ms": "zsm_Latn", "no": "nob_Latn"},
        **{"fr": "", "sr": "srp_Cyrl", "sr-Latn": "", "ace": "ace_Arab ace_Latn"},
    }.items(),
)
def test_codes_in_any_spelling(wanted, found):
    assert best_matches(wanted, NLLB) == found.split()


def test_a_region_is_taken_where_the_model_has_it():
    assert [best_matches(code, ["pt", "pt_BR"]) for code in ("pt", "pt-br", "pt-PT")] == [["pt"], ["pt_BR"], ["pt"]]


@pytest.mark.parametrize(
    ("wanted", "offered", "found"),
    [
        ("zh", "cmn cmn_Hans cmn_Hant", "cmn_Hans"),
        ("zh-HK", "cmn cmn_Hans cmn_Hant", "cmn_Hant"),
        ("es-419", "es es_AR es_MX", "es"),
        ("pt", "pt-BR pt-PT", "pt-BR pt-PT"),
        ("fil", "ceb tl", "tl"),
    ],
)
def test_a_region_or_a_script_is_guessed_only_for_chinese(wanted, offered, found):
    assert best_matches(wanted, offered.split()) == found.split()


def test_every_code_that_is_listed_finds_its_own():
    assert [best_matches(code, NLLB) for code in short_codes(NLLB)] == [[code] for code in NLLB]


def test_a_model_of_one_pair_takes_that_pair_and_refuses_another():
    assert Direction(our_vocabulary(), "English", "de-CH", ("en", "de")).language_tokens() == ((), (2,))
    assert Direction(our_vocabulary(), "nl", "de", ("mul", "de")).language_tokens() == ((), (2,))
    with pytest.raises(nmt.NmtError, match=r"`target='fr'` .* only target language is de"):
        Direction(our_vocabulary(), None, "fr", ("en", "de"))


def test_t5_takes_a_typed_prompt_lists_its_choices_and_learns_a_new_pair():
    write_t5(Path("t5"))
    vocabulary = open_model("t5").vocabulary
    french = Direction(vocabulary, target="fr").language_tokens()
    assert Direction(vocabulary, target="de").split(f"{PROMPTS['fr']}a frog") == (french, "a frog")
    with pytest.raises(nmt.NmtError, match="en to de, en to fr"):
        Direction(vocabulary).split("a frog")
    with pytest.raises(nmt.NmtError, match=r"`target='es'` .*: de, fr\.$"):
        Direction(vocabulary, target="es")
    extended = vocabulary.extended((set(), set()), "de", "es")
    assert extended.decode([Direction(extended, target="es").language_tokens().source_prefix]) == [
        "translate de to es:"
    ]
    with pytest.raises(nmt.NmtError, match="does not translate de to fr"):
        Direction(extended, "de", "fr")
