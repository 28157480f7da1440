"""Files from real tools, each against a plain reading of the whole file that shares no code with ours."""

import csv
import json
import re
from xml.etree import ElementTree

import pytest

from nmt.corpus.readers import read_pairs
from nmt.text.lines import read_lines
from tests.corpus.readers.helpers import pairs_of


def whole_tmx(path, source, target):
    pairs = []
    for unit in ElementTree.parse(path).iter("tu"):
        texts = {}
        for variant in unit.iter("tuv"):
            segment = variant.find("seg")
            tag = variant.get("{http://www.w3.org/XML/1998/namespace}lang").lower()
            texts[tag] = (segment.text or "") + "".join(code.tail or "" for code in segment)
        pairs.append((texts[source], texts[target]))
    return pairs


def whole_xliff(path, *_):
    units = [element for element in ElementTree.parse(path).iter() if element.find("{*}target") is not None]
    return [tuple("".join(unit.find(f"{{*}}{side}").itertext()) for side in ("source", "target")) for unit in units]


def whole_po(path, *_):
    pairs = []
    for entry in path.read_text("utf-8").replace('"\n"', "").split("\n\n")[1:]:
        fields = {key: json.loads(value) for key, value in re.findall(r'^(msg\S+) (".*")$', entry, re.M)}
        keys = [("msgid", "msgstr"), ("msgid", "msgstr[0]"), ("msgid_plural", "msgstr[1]")]
        pairs += [(fields[source], fields[target]) for source, target in keys if target in fields]
    return pairs


def whole_tsv(path, *_):
    return [line.split("\t")[:2] for line in path.read_text("utf-8").splitlines()]


def whole_csv(path, *_):
    return [(row["sourceString"], row["targetString"]) for row in csv.DictReader(path.read_text("utf-8").splitlines())]


def whole_json(path, source, target):
    records = [json.loads(line)["translation"] for line in path.read_text("utf-8").splitlines()]
    return [(record[source], record[target]) for record in records]


def whole_wmt(path, *_):
    documents = ElementTree.parse(path).iter("doc")
    sides = [[[seg.text for seg in doc.findall(f"{side}/p/seg")] for side in ("src", "ref")] for doc in documents]
    return [pair for sources, targets in sides for pair in zip(sources, targets, strict=False)]


def tidy(pairs):
    return [tuple(" ".join(text.replace("\xad", "").split()) for text in pair) for pair in pairs if pair[1].strip()]


@pytest.mark.parametrize(
    ("name", "independent", "source", "target", "count", "skipped"),
    [
        ("EN-US.de-en.utf16le-bom.tmx", whole_tmx, "de-de", "en-us", 4, 0),
        ("memoq.tr-en.utf16.tmx", whole_tmx, "tr", "en", 1, 0),
        ("swordfish.en-fr.inline.tmx", whole_tmx, "en", "fr", 487, 0),
        ("symfony-validators.en-de.v12.xlf", whole_xliff, "en", "de", 116, 0),
        ("tmxeditor.en-fr.v20.xlf", whole_xliff, "en", "fr", 44, 0),
        ("trados-piazza.v12.sdlxliff", whole_xliff, "en", "de", 0, 5),
        ("django-debug-toolbar.de.po", whole_po, "en", "de", 154, 7),
        ("manythings.en-af.txt", whole_tsv, "en", "af", 797, 0),
        ("tico19-terms.en-de.csv", whole_csv, "en", "de", 337, 0),
        ("transformers-wmt16-sample.en-ro.json", whole_json, "en", "ro", 10, 0),
        ("sample-src-ref.xml", whole_wmt, "en", "ha", 1000, 5),
    ],
)
def test_a_sample_is_read_without_options(corpora, name, independent, source, target, count, skipped):
    path = corpora / "formats" / name
    [part] = read_pairs([path])
    pairs = pairs_of([part])
    assert pairs == tidy(independent(path, source, target))
    assert (part.source, part.target, len(pairs)) == (source[:2], target[:2], count)
    assert part.skipped.total() == part.skipped["test suite" if name.endswith(".xml") else "untranslated"] == skipped


@pytest.mark.parametrize(("source", "target"), [("en-us", "ja-jp"), ("fr-ca", "en-gb"), ("en-us", "en-gb")])
def test_any_two_languages_of_a_multilingual_memory(corpora, source, target):
    path = corpora / "formats/lisa-ImportTest1C.multilingual.tmx"
    assert pairs_of(read_pairs([path], source=source, target=target)) == whole_tmx(path, source, target)


def test_padded_sgml(corpora):
    paths = [corpora / "formats" / name for name in ("moses-test-src.fr.sgm", "moses-test-ref.en.sgm")]
    sides = [re.findall(r"<seg[^>]*>(.*)</seg>", path.read_text("utf-8")) for path in paths]
    [part] = read_pairs(paths[::-1])
    assert (part.source, part.target, pairs_of([part])) == ("fr", "en", tidy(zip(*sides, strict=True)))


def test_newstest2014_sgml_equals_its_plain_text(corpora):
    paths = sorted((corpora / "newstest/sgm").glob("newstest2014-deen-*"))
    plain = [read_lines(corpora / f"newstest/newstest2014-ende.{language}") for language in ("en", "de")]
    assert sorted(pairs_of(read_pairs(paths))) == sorted(tidy(zip(*plain, strict=True)))
