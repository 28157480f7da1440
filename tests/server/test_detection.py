"""Detecting the source language. The sentences are model-written."""

from pathlib import Path

import pytest

from nmt.server.detection import ServedLanguages, detect_sources
from tests.server.helpers import ANNA, BREAD, BROT, MODEL

ENGLISH, GERMAN = "The children are playing in the garden.", "Das Haus ist rot und der Hund schläft im Garten."
FRENCH = "La maison est rouge et le chien dort dans le jardin."
RUSSIAN = "Собака бежит по улице и каждое утро лает на почтальона."
FOREIGN = [
    ("ru", "Russian", RUSSIAN),
    ("es", "Spanish", "El perro corre por la calle y ladra al cartero todas las mañanas."),
    ("it", "Italian", "Il cane corre per la strada e abbaia al postino ogni mattina."),
    ("ja", "Japanese", "犬が毎朝通りを走って郵便配達員に吠えます。"),
]


def deepl(server, texts, status=200, **fields):
    reply = server.post("/v2/translate", status, json={"text": texts, "target_lang": "DE"} | fields)
    return [(one["detected_source_language"], one["text"]) for one in reply["translations"]] if status == 200 else reply


def test_a_language_that_is_not_served_is_named_and_never_translated(server):
    for code, name, text in FOREIGN:
        message = f"seems to be in {name}, which this server does not translate to German."
        assert message in server.translate(text, 400, source="auto")["error"]
        assert message in deepl(server, [text, ""], 400)["message"]
        assert server.post("/detect", data={"q": text})[0]["language"] == code
        named = server.translate(f"{BREAD}\n\n{text}", problems=True)
        assert named["translatedText"] == f"{BROT}\n\n{text}"
        assert [problem["language"] for problem in named["problems"]] == [{"code": code, "name": name}]
    assert "file seems to be in Russian" in server.upload("a.md", RUSSIAN, 400, source="auto")["error"]


@pytest.mark.parametrize(
    ("sources", "target", "expected"),
    [
        (["de", "zh", "zh-Hant"], "en", ["zh", "zh-Hant"]),
        (["en", "zh"], "zh-Hant", ["zh", "zh-Hant"]),
        (["en", "zh-TW"], "zh-Hans", ["zh-Hans", "zh-TW"]),
        (["de", "zh"], "en", ["zh", "zh"]),
    ],
)
def test_chinese_goes_to_the_model_for_its_script(sources, target, expected):
    texts = ["孩子们在花园里玩——他们的狗在门口睡觉。", "孩子們在花園裡玩，他們的狗在門口睡覺。"]
    found = detect_sources(texts, ServedLanguages(sources, target, reads_target=False), together=True)
    assert [detection.language for detection in found] == expected
    assert min(detection.confidence for detection in found) > 90


def test_each_text_is_read_by_itself(server):
    texts = [BREAD, FRENCH, GERMAN, FRENCH, "12", ""]
    expected = [BROT, *texts[1:]]
    assert deepl(server, texts) == list(zip(["EN", "FR", "DE", "FR", "EN", "EN"], expected, strict=True))
    found = server.translate(texts, source="auto", problems=True)
    assert found["translatedText"] == expected
    assert [detected["language"] for detected in found["detectedLanguage"]][:3] == ["en", "fr", "de"]
    assert [len(problems) for problems in found["problems"]] == [0, 1, 0, 1, 0, 0]


def test_text_in_the_target_language_comes_back_as_it_is(server):
    text = f" {GERMAN}\r\n"
    for source in "auto", "de", "DE-at":
        assert server.translate(text, source=source)["translatedText"] == text
        assert deepl(server, [f"<p>{text}"], source_lang=source, tag_handling="html") == [("DE", f"<p>{text}")]
        reply = server.upload("a.txt", text.encode("utf-16"), source=source)
        assert server.download(reply).content == text.encode("utf-16") and "German already" in reply["warnings"][0]
    assert server.translate(BREAD, target="en") == {"translatedText": BREAD}


def test_names_and_single_words_get_the_benefit_of_the_doubt(server):
    for text in "Anna", "OK", "Hello", "Save", "Menu", "Start", "Status", "John Smith", "No problem", "123 :-)":
        assert deepl(server, [text])[0][0] == "EN", text
    assert server.post("/detect", data={"q": "123 :-)"}) == [{"confidence": 0, "language": "en"}]


def test_with_both_directions_the_target_is_as_likely_as_a_source(serve, backwards):
    server = serve(MODEL, backwards)
    assert deepl(server, ["Hello", ANNA], target_lang="EN") == [("EN", "Hello"), ("EN", ANNA)]


def test_a_short_text_in_a_list_is_not_drawn_into_the_others_language(server):
    texts = [ENGLISH, "Спасибо", "Dobrý den", "Guten Morgen", "Kein Problem"]
    assert server.translate(texts, source="auto")["translatedText"][1:] == texts[1:]


def test_a_passage_in_a_source_language_is_translated_wherever_it_lies(server):
    before = f"{GERMAN}\n" * 60
    found = server.translate(before + f"{BREAD}\n{ENGLISH}\n" * 8, source="auto")
    assert found["translatedText"].startswith(before + BROT) and found["detectedLanguage"]["language"] == "en"


def test_a_few_words_are_named_as_the_more_widespread_language(server):
    assert "in Russian" in server.translate("Собака бежит.", 400, source="auto")["error"]


def test_tags_and_a_catalogues_translations_do_not_count(serve, backwards):
    server = serve(MODEL, backwards)
    tagged = f'<p class="the-first-paragraph of-the-page" title="which is written with the others">{GERMAN}</p>'
    for text, language in (ENGLISH, "en"), (GERMAN, "de"), (tagged, "de"):
        best = server.post("/detect", data={"q": text})[0]
        assert best["language"] == language and best["confidence"] > 80
    assert deepl(server, [GERMAN], target_lang="EN-GB")[0][0] == "DE"
    done = "".join(f'msgid "a{number}"\nmsgstr "{GERMAN}"\n\n' for number in range(20))
    reply = server.upload("a.po", f'{done}msgid "{BREAD}"\nmsgstr ""\n', source="auto")
    assert BROT in server.download(reply).text


@pytest.mark.parametrize(("code", "text"), [("tlh", BREAD), ("nb", "Hunden løber ned ad gaden hver eneste morgen.")])
def test_a_source_language_that_the_identifier_lacks_or_confuses_is_never_ruled_out(serve, backwards, code, text):
    record = Path(backwards, "model.json")
    record.write_text(record.read_text().replace('"source_language": "de"', f'"source_language": "{code}"'))
    assert serve(backwards).translate(text, source="auto", target="en")["detectedLanguage"]["language"] == code
