"""Choosing a model's languages by ordinary codes."""

import copy
from pathlib import Path

import pytest

import nmt
from nmt.corpus.prepared import PreparedData
from nmt.families.firefox.vocabulary import FirefoxVocabulary
from nmt.families.loading import open_model
from nmt.text.languages import best_matches, short_codes
from nmt.translating.pair_files import file_language_codes
from nmt.vocabulary.direction import Direction
from nmt.vocabulary.learned import learn_vocabulary
from tests.families.firefox_files import vocabulary_bytes
from tests.families.helpers import ENGLISH, our_vocabulary, sentences
from tests.families.pretrained import PROMPTS, write_m2m, write_t5

NLLB = "ace_Arab ace_Latn arb_Arab arz_Arab deu_Latn nno_Latn nob_Latn srp_Cyrl zho_Hans zho_Hant zsm_Latn".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("wanted", "found"),
    {
        **dict.fromkeys(["de", "DE", "ger", "de-AT", "German", "deu_Latn", "deu-latn"], "deu_Latn"),
        **dict.fromkeys(["zh", "zh-CN", "zh-Hans"], "zho_Hans"),
        **dict.fromkeys(["zh-TW", "zh_Hant"], "zho_Hant"),
        **{"ar": "arb_Arab", "arz": "arz_Arab", "ms": "zsm_Latn", "no": "nob_Latn"},
        **{"fr": "", "sr": "srp_Cyrl", "sr-Latn": "", "ace": "ace_Latn"},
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
        ("pt-BR", "pob por", "pob"),
        ("pt-PT", "pob por", "por"),
        ("pt", "pob por", "por"),
        ("pt-BR", "pt pt_BR pt_PT pt_br", "pt_BR"),
        ("pt_br", "pt pt_BR pt_PT pt_br", "pt_br"),
        ("fa-AF", "pes_Arab prs_Arab", "prs_Arab"),
        ("fa", "pes_Arab prs_Arab", "pes_Arab"),
        ("prs", "pes_Arab prs_Arab", "prs_Arab"),
        ("ms-BN", "ms ms_Arab ms_Arab_BN", "ms"),
        ("zh-TW", "zh zh_Hant zh_Latn", "zh_Hant"),
        ("zh-Hant", "zh_CN zh_TW", "zh_TW"),
        ("sr@latin", "srp_Cyrl srp_Latn", "srp_Latn"),
        ("az-Cyrl", "az az_RU", "az_RU"),
        ("ko-Kore", "kor_Hang", "kor_Hang"),
        ("de-Latn", "de", "de"),
        ("de_DE.UTF-8@euro", "de", "de"),
        ("crh", "crh_Latn", "crh_Latn"),
        ("nso", "no ns", "ns"),
        ("ak", "aka_Latn twi_Latn", "aka_Latn"),
        ("tw", "aka_Latn twi_Latn", "twi_Latn"),
        ("ks", "kas_Arab kas_Deva", "kas_Arab"),
        ("kr", "knc_Arab knc_Latn", "knc_Latn"),
        ("bm", "bam_Latn ban_Latn", "bam_Latn"),
        ("ff", "fra_Latn fuv_Latn", "fuv_Latn"),
        ("az-IR", "azb_Arab azj_Latn", "azb_Arab"),
        ("az", "azb_Arab azj_Latn", "azj_Latn"),
        ("ay", "ayr_Latn", "ayr_Latn"),
    ],
)
def test_the_closest_variety_is_found(wanted, offered, found):
    assert best_matches(wanted, offered.split()) == found.split()


OTHER_SCRIPTS = [
    *(
        (wanted, "zh")
        for wanted in ("zh-TW", "zh-HK", "zh-Hant", "zho_Hant", "zh_TW.UTF-8", "zh-rTW", "Chinese (Traditional)")
    ),
    *((wanted, "sr") for wanted in ("sr-Latn", "sr@latin", "sr-ME")),
    *[("uz-Cyrl", "uz"), ("pa-Arab", "pa"), ("pa-PK", "pan_Guru"), ("hi-Latn", "hi"), ("crh-Cyrl", "crh_Latn")],
    *[("zh", "zh-Hant"), ("zh-CN", "zh_TW"), ("sr", "sr-Latn"), ("hi", "hi_Latn")],
]


@pytest.mark.parametrize(("wanted", "offered"), OTHER_SCRIPTS)
def test_no_script_stands_in_for_another(wanted, offered):
    assert best_matches(wanted, [offered, "en"]) == []
    with pytest.raises(nmt.NmtError, match=f"only target language is {offered}"):
        Direction(FirefoxVocabulary({"vocab.spm": vocabulary_bytes()}), None, wanted, ("en", offered))
    vocabulary = copy.copy(our_vocabulary())
    vocabulary.sources = vocabulary.targets = ["en", offered]
    for languages in (wanted, "en"), ("en", wanted):
        with pytest.raises(nmt.NmtError, match=f"in a script that this model lacks.* give {offered}"):
            Direction(vocabulary, *languages)


def test_a_models_own_code_is_never_written_into_a_file():
    vocabulary = learn_vocabulary(sentences(ENGLISH), 340, pairs=[("en", code) for code in ("pob", "por", "ns")])
    codes = [file_language_codes(Direction(vocabulary, None, wanted))[1] for wanted in ("pt-BR", "pt", "nso")]
    assert codes == ["pt-BR", "pt", "nso"]


@pytest.mark.parametrize("codes", [NLLB, ["zho_Hant", "srp_Latn", "crh_Latn", "pob", "ns", "twi_Latn", "aka_Latn"]])
def test_every_code_that_is_listed_finds_its_own(codes):
    assert [best_matches(code, codes) for code in short_codes(codes)] == [[code] for code in codes]


@pytest.mark.parametrize("options", [{}, {"source": "en", "target": "zh-TW"}])
def test_fine_tuning_data_in_another_script_gets_the_tag_of_that_script(options):
    write_m2m(Path("nllb"), nllb=True)
    Path("mine.en").write_text("\n".join(sentences(ENGLISH)))
    Path("mine.zh-TW").write_text("\n".join(f"這是第{number}隻青蛙" for number in range(60)), "utf-8")
    nmt.prepare("mine.en", "mine.zh-TW", vocabulary="nllb", out="data", **options)
    data = PreparedData.open("data")
    assert (data.source_language, data.target_language) == ("en", "zh-hant")
    assert Direction(data.vocabulary, default=("en", data.target_language)).target == "zho_Hant"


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
