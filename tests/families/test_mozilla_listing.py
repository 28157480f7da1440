"""Reading Mozilla's registry, and finding a route in it. The entries have the form that `db/updater.py` gives them."""

import copy
import json
from functools import reduce
from itertools import permutations
from operator import getitem

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from nmt.families.mozilla.listing import read_listing
from nmt.families.mozilla.routing import find_route

LANGUAGES = ["de", "fr", "pt", "he", "nb", "ko", "az", "zh", "zh-Hant"]
PAIRS = {pair for code in LANGUAGES for pair in ((code, "en"), ("en", code))}
PAIRS |= {("hbs", "en"), ("en", "sr"), ("en", "hr"), ("be", "en")}


def entry(pair="de-en", architecture="base-memory", status="Release", size=31561787, comet=0.86):
    source, target = pair.split("-")
    folder = f"models/{pair}/retrain_{architecture}_WZOW24i4QJmIib61-eHfwg/exported"
    return {
        "architecture": architecture,
        "releaseStatus": status,
        "sourceLanguage": source,
        "targetLanguage": target,
        "files": {
            "lexicalShortlist": {"path": f"{folder}/lex.50.50.{source}{target}.s2t.bin.gz"},
            "model": {
                "path": f"{folder}/model.{source}{target}.intgemm.alphas.bin.gz",
                "uncompressedSize": size,
                "uncompressedHash": f"{size:064x}",
            },
            "vocab": {"path": f"{folder}/vocab.{source}{target}.spm.gz"},
        },
        "modelStatistics": {"parameters": 31246000, "encoderParameters": None, "decoderParameters": None},
        **({"metrics": {"flores200-plus": {"bleu": 40.5, "comet22": comet}}} if comet else {}),
    }


def read(*entries):
    listing = {"generated": "2026-01-01T00:00:00Z", "baseUrl": "none://host", "models": {"any": entries, "odd": 5}}
    return read_listing(json.dumps(listing).encode())


def test_an_entry_gives_its_languages_its_size_and_its_scores():
    split = entry("en-zh_hant") | {"newField": [1]}
    vocabulary = split["files"].pop("vocab")["path"]
    split["files"] |= {"srcVocab": {"path": f"{vocabulary}1"}, "trgVocab": {"path": f"{vocabulary}2"}}
    german, chinese = read(split, entry())
    assert (german.pair, german.size, german.licence) == (("de", "en"), 31561787, "MPL-2.0")
    assert german.scores == {"bleu": 40.5, "comet22": 0.86}
    assert chinese.pair == ("en", "zh-Hant")
    assert dict(chinese.files[1:]) == {
        "srcvocab.enzh_hant.spm": f"{vocabulary}1",
        "trgvocab.enzh_hant.spm": f"{vocabulary}2",
    }
    assert len({german, chinese, *read(entry(comet=0.5))}) == 2


@pytest.mark.parametrize(
    ("best", "others"),
    [
        (("tiny", "Release", 17, 0.8), [("base", "Nightly", 43, 0.9), ("base-memory", None, 32, 0.9)]),
        (("base", "Release Desktop", 43, 0.85), [("base-memory", "Release Android", 32, 0.86)]),
        (("base-memory", "Release", 32, 0.87), [("base", "Release Desktop", 43, 0.86), ("tiny", "Release", 17, 0.8)]),
        (("base", "Release", 43, None), [("tiny", "Release", 17, 0.8)]),
        (("tiny", "Release Android", 17, 0.8), [("base", "", 43, 0.9)]),
    ],
)
def test_the_best_release_for_a_desktop_is_chosen_in_any_order(best, others):
    for order in permutations([best, *others]):
        [model] = read(*(entry("de-en", *values) for values in order))
        assert model.architecture == best[0]


@pytest.mark.parametrize(
    "path", ["../x.gz", "a/../../x.gz", "/x.gz", "//x.gz", "none://host/x.gz", "a\\..\\x.gz", "a/\0", "a/x\n", "", "a/"]
)
@pytest.mark.parametrize("role", ["model", "vocab"])
def test_an_entry_with_a_path_that_leaves_the_host_is_passed_over(role, path):
    odd = entry("fr-en")
    odd["files"][role]["path"] = path
    assert [model.source for model in read(odd, entry())] == ["de"]


@pytest.mark.parametrize(
    "change", [{"sourceLanguage": "../fr"}, {"targetLanguage": "en/x"}, {"targetLanguage": "en\n"}]
)
def test_a_language_cannot_name_another_folder(change):
    assert [model.source for model in read(entry("fr-en") | change, entry())] == ["de"]


@pytest.mark.parametrize(
    "change", [{"uncompressedHash": None}, {"uncompressedSize": None}, {"uncompressedSize": 10**10}]
)
def test_a_model_that_cannot_be_verified_or_is_too_large_is_not_offered(change):
    odd = entry("fr-en")
    odd["files"]["model"] |= change
    assert [model.source for model in read(odd, entry())] == ["de"]


def places(content, above=()):
    for key, value in content.items():
        yield *above, key
        if isinstance(value, dict):
            yield from places(value, (*above, key))


def test_no_odd_value_in_one_entry_harms_the_others():
    whole = entry("fr-en")
    for *above, key in places(whole):
        for wrong in [..., None, "", "text", "\ud800", -1, 1.5, True, [1], {"a": 1}, 10**400, float("nan")]:
            odd = copy.deepcopy(whole)
            parent = reduce(getitem, above, odd)
            if wrong is ...:
                del parent[key]
            else:
                parent[key] = wrong
            models = read(odd, None, "text", entry())
            assert models[0].pair == ("de", "en")
            if "metrics" in (*above, key) or "modelStatistics" in (*above, key):
                assert len(models) == 2


@pytest.mark.parametrize("content", [b"", b"<html>", b"[]", b"5", b'{"models": []}', b'{"models": {}}', b"[" * 100_000])
def test_what_is_no_registry_is_refused(content):
    with pytest.raises(ValueError, match=r"not a list of models|lists no released"):
        read_listing(content)


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        *((typed, "de") for typed in ("de", "DE", " de ", "deu", "ger", "German", "de-AT", "de_DE.UTF-8", "deu_Latn")),
        *((typed, "zh") for typed in ("zh", "zh-CN", "zh-Hans", "zh-Hans-TW", "cmn_Hans", "zh_CN.UTF-8")),
        *((typed, "zh-Hant") for typed in ("zh-TW", "zh_HK", "zh_hant", "zho_Hant", "zh_TW.UTF-8", "zh-Hant-CN")),
        ("pt_BR", "pt"),
        ("iw", "he"),
        ("no", "nb"),
        ("kor_Hang", "ko"),
    ],
)
def test_a_language_is_found_however_it_is_typed(typed, code):
    assert find_route(typed, "en-GB", PAIRS) == ((code, "en"),)
    assert find_route("fr", typed, PAIRS) == (("fr", "en"), ("en", code))


@pytest.mark.parametrize("typed", ["sr-Latn", "sr@latin", "sr_RS@latin", "sr-ME", "az-IR", "az-Cyrl", "ko-Latn"])
def test_another_script_is_refused(typed):
    with pytest.raises(NmtError, match=r"is in the script .* is in "):
        find_route("en", typed, PAIRS)


@pytest.mark.parametrize("typed", ["zh-TW", "zh_TW.UTF-8", "Chinese (Traditional)", "zh-CHT", "zho_trad"])
def test_traditional_chinese_never_gets_the_model_for_simplified(typed):
    with pytest.raises(NmtError):
        find_route("en", typed, {("en", "zh")})


@pytest.mark.parametrize("typed", ["hr", "bs", "sr", "sr-Latn", "hbs"])
def test_one_model_reads_serbo_croatian(typed):
    assert find_route(typed, "en", PAIRS) == (("hbs", "en"),)


def test_a_direct_model_and_a_languages_own_come_first():
    assert find_route("de", "fr", PAIRS | {("de", "fr")}) == (("de", "fr"),)
    assert find_route("hr", "en", PAIRS | {("hr", "en")}) == (("hr", "en"),)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("de", "be", "`target='be'` is not among the target languages .*: az, de, en, fr,"),
        ("nn", "en", "`source='nn'` is not among the source languages .*: az, be, de,"),
        ("de", "de-AT", "are the same language"),
        ("en", "English", "are the same language"),
        ("hr", "hr-HR", "are the same language"),
        ("", "de", "is not a language"),
        ("de", 5, "is not a language"),
        ("fi", "de", "lead from fi to de. From fi, they translate into: sv."),
    ],
)
def test_a_pair_without_a_route_says_what_there_is(source, target, message):
    with pytest.raises(NmtError, match=message):
        find_route(source, target, PAIRS | {("fi", "sv")})


@given(st.text(max_size=12) | st.from_regex(r"(de|zh|sr|und|x)([-_@.][a-zA-Z0-9]{0,9}){0,3}", fullmatch=True))
def test_anything_typed_gives_a_route_or_a_message(typed):
    try:
        route = find_route("be", typed, PAIRS)
    except NmtError as error:
        assert "target" in error.arguments
    else:
        assert route[0] == ("be", "en") and set(route) <= PAIRS
