"""Noise is mended, dropped or refused, and what only looks like noise is spared. The sentences are model-written."""

import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpus.cleaning import clean
from nmt.corpus.noise.alignment import _SWITCH_COST, _carried_evidence
from nmt.corpus.noise.filtering import NoiseFilter
from nmt.corpus.noise.repairs import remove_stray_markup
from nmt.corpus.prepared import PreparedData
from nmt.corpus.preparing import prepare
from nmt.corpus.readers import Part
from nmt.corpus.spool import Spool
from nmt.errors import NmtError
from nmt.text.lines import read_lines
from tests.corpus.helpers import dropped, held_out, slipped, training_pairs, turned, write

PHRASES = [  # Each has English, German and French.
    "The farmer|Der Bauer|Le fermier, My sister|Meine Schwester|Ma sœur, A child|Ein Kind|Un enfant, "
    "Our old neighbour|Unser alter Nachbar|Notre vieux voisin, That nurse|Diese Pflegerin|Cette infirmière, "
    "Your uncle|Dein Onkel|Ton oncle",
    "washes|wäscht|lave, hides|versteckt|cache, draws|zeichnet|dessine, finds|findet|trouve, sells|verkauft|vend, "
    "forgets|vergisst|oublie",
    "apples|Äpfel|des pommes, two heavy boxes|zwei schwere Kisten|deux caisses lourdes, his coat|seinen Mantel|son "
    "manteau, some flowers|einige Blumen|quelques fleurs, every key|jeden Schlüssel|chaque clé, bread|Brot|du pain",
    "today|heute|aujourd'hui, near the river|am Fluss|près de la rivière, after work|nach der Arbeit|après le travail, "
    "without any hurry|ohne jede Eile|sans se presser, at night|nachts|la nuit, with great joy|voller Freude|avec joie",
]
TRIPLES = [
    tuple(" ".join(words) + "." for words in zip(*phrases, strict=True))
    for phrases in product(*([phrase.split("|") for phrase in slot.split(", ")] for slot in PHRASES))
]
random.Random(0).shuffle(TRIPLES)
ROWS = [(english, german) for english, german, _ in TRIPLES[:400]]
SPARE = TRIPLES[400:440]  # Noise is made of these, which are not among the rows.


def cleaned(*files, languages=("en", "de"), batch_size=1000, cores=1):
    """The pairs that are kept of these files."""

    def part(rows):
        batches = (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))
        return Part("file", *languages, lambda _: (tuple(map(list, zip(*batch, strict=True))) for batch in batches))

    parts = list(map(part, files))
    with tempfile.TemporaryFile() as file:
        noise = NoiseFilter(parts, Spool(file, lambda *_: None), cores)
        chunks = clean(parts, max_length=256, max_ratio=2.5, noise=noise, cores=cores, progress=lambda *_: None)
        return [(pair.source, pair.target) for chunk in chunks for pair in chunk.pairs(chunk.kept)]


def shuffled(rows):
    return random.Random(1).sample(rows, len(rows))


NOISE = {
    "copies": [(english, english) for english, _, _ in SPARE],
    "near copies": [(english, english.upper().replace(".", "!")) for english, _, _ in SPARE],
    "French targets": [(english, french) for english, _, french in SPARE],
    "French sources": [(french, german) for _, german, french in SPARE],
    "lost characters": [(english, german.replace("e", "\ufffd")) for english, german, _ in SPARE],
    "subwords": [(english, german.replace("e", "e@@ ", 1)) for english, german, _ in SPARE],
}
DAMAGE = {
    "markup": lambda source, target: (f'<div class="a">{source}', f"<p>{target}&nbsp;</p>"),
    "Latin-1": lambda source, target: (source, target.encode().decode("latin-1")),
    "swapped": lambda source, target: (target, source),
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_is_dropped_among_good_pairs_and_from_a_file_of_its_own(kind):
    assert sorted(cleaned(shuffled(ROWS[:150] + NOISE[kind]))) == sorted(ROWS[:150])
    assert cleaned(NOISE[kind], ROWS[:150]) == ROWS[:150]


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("is_damaged", [lambda row: True, lambda row: row % 9 == 0, lambda row: row < 70])
def test_damage_is_mended_in_a_whole_file_in_single_pairs_and_in_a_stretch(kind, is_damaged):
    rows = ROWS[:120]
    assert cleaned([DAMAGE[kind](*pair) if is_damaged(row) else pair for row, pair in enumerate(rows)]) == rows


def test_pairs_too_short_to_tell_are_turned_with_their_file_and_not_by_themselves():
    short = [("Paris", "PARIS"), ("Gift", "Bread")]
    assert cleaned(ROWS[:100] + short, turned(ROWS[100:150] + short[::-1])) == ROWS[:100] + short + ROWS[100:150]


def test_without_language_codes_the_majority_decides_the_direction():
    rows = turned(ROWS[:30]) + ROWS[30:150] + NOISE["copies"]
    assert cleaned(rows, languages=(None, None)) == ROWS[:150]


def test_without_language_codes_a_side_is_held_to_the_language_that_prevails_in_it():
    assert cleaned(ROWS[:200] + NOISE["French targets"][:20], languages=(None, None)) == ROWS[:200]
    two_languages = ROWS[:60] + NOISE["French targets"]
    assert cleaned(two_languages, languages=(None, None)) == two_languages


def test_rare_words_do_not_confirm_each_other_in_turning_a_pair_round():
    # Each source has a word that is otherwise German, and the names are too short for the identifier.
    names = [(f"Kind {name} Xaver Yilmaz", f"Typ {name}er Zwerg Quirin") for name in ("Anton", "Berta", "Emil", "Ida")]
    assert cleaned(ROWS[:200] + names) == ROWS[:200] + names


def test_a_stray_space_before_a_full_stop_is_spared_unless_more_speaks_for_a_tokeniser():
    mistyped = [(english, german.replace(".", " .")) for english, german, _ in SPARE]
    tokenized = [("Yes , he sells bread .", "Ja, er verkauft Brot."), ("He sells bread .", "Er verkauft Brot .")]
    assert cleaned(ROWS[:150] + mistyped[:3] + tokenized) == ROWS[:150] + mistyped[:3]
    assert cleaned(ROWS[:150] + mistyped) == ROWS[:150]


def test_a_list_of_names_is_not_taken_for_a_slip_where_their_translations_are_longer():
    chance = random.Random(0)
    names = ["".join(chance.choices("abdeiklmnost", k=chance.randint(5, 8))).title() for _ in range(60)]
    rows = ROWS[:300] + [(name, f"Landkreis {name[::-1]}en") for name in names] + ROWS[300:]
    assert cleaned(rows) == rows


@pytest.mark.parametrize(("first", "last", "shift"), [(100, 160, 1), (300, 400, -2), (0, 80, 37)])
def test_a_slipped_stretch_is_dropped(first, last, shift):
    rows = ROWS[:first] + slipped(ROWS[first:last], 1, shift) + ROWS[last:]
    assert len(set(cleaned(rows)) ^ set(ROWS[:first] + ROWS[last:])) <= 4


def test_misaligned_pairs_are_dropped_from_among_good_ones_whose_sources_they_share():
    misaligned = slipped(ROWS, 1, 1)[:80]
    kept = set(cleaned(shuffled(ROWS + misaligned)))
    # Some share half of their phrases with the true translation, as this grammar has so few.
    assert len(kept & set(misaligned)) <= 12 and len(set(ROWS) - kept) <= 2


def test_the_verdicts_depend_on_neither_batches_nor_cores():
    rows = shuffled(ROWS + slipped(ROWS[:60], 1, 1) + turned(ROWS[:9]) + NOISE["French targets"] + NOISE["copies"])
    assert cleaned(rows) == cleaned(rows, batch_size=37, cores=2)


def test_short_lines_names_and_software_strings_are_spared():
    same = ["OK", "Status", "Made in Germany", "The Lord of the Rings", "%(count)d / %(total)d (%(percent)s)"]
    same += ["git commit --amend -m {message}", "https://example.org/some/long/path", "1, 2, 3, 4, 5, 6, 7, 8, 9"]
    others = [("Good morning!", "Bonjour !"), ("Press <Enter> now", "Jetzt <Eingabe> drücken")]
    others += [("He reads Les Misérables Du Pont Neuf.", "Er liest Les Misérables Du Pont Neuf.")]
    rows = shuffled(ROWS[:200] + [(line, line) for line in same] + others)
    assert cleaned(rows) == rows


@pytest.mark.parametrize("languages", [("en", "en"), ("pt", "pt-BR"), ("nb", "nn"), (None, None), ("wrong", "right")])
def test_a_task_within_one_language_keeps_its_copies(languages):
    rows = [(english.replace("draws", "drwas").replace("today", "tody"), english) for english, _ in ROWS[:150]]
    assert cleaned(rows, languages=languages) == rows


def test_restoring_case_and_punctuation_is_a_task_within_one_language():
    rows = [(english.lower().rstrip("."), english) for english, _ in ROWS[:150]]
    assert cleaned(rows, languages=(None, None)) == rows


def test_a_language_that_the_identifier_does_not_know_is_spared():
    rows = ROWS[:150] + NOISE["French targets"]
    assert cleaned(rows, languages=("en", "gsw")) == rows


def test_a_script_without_spaces_is_judged_too():
    people = {"My sister": "我的姐姐", "The farmer": "那个农民", "Our teacher": "我们的老师", "A child": "一个孩子"}
    times = {"today": "今天", "every morning": "每天早上", "after work": "下班以后", "at night": "晚上"}
    deeds = {"reads the newspaper": "在家里看报纸", "drinks green tea": "喜欢喝绿茶", "buys fruit": "去商店买水果"}
    choices = product(people.items(), times.items(), deeds.items())
    rows = [(f"{who[0]} {what[0]} {when[0]}.", f"{who[1]}{when[1]}{what[1]}。") for who, when, what in choices]
    noise = [("I would like to book a table.", "今晩テーブルを予約したいのですが。"), (rows[0][1], rows[0][1])]
    assert cleaned(turned(rows[:5]) + rows[5:] + noise, languages=("en", "zh")) == rows


def test_made_up_words_and_a_glossary_are_spared():
    cipher = str.maketrans("aeiounrst", "uoyiakzvq")
    rows = [(english, english.translate(cipher)) for english, _ in ROWS]
    assert cleaned(rows) == rows
    assert cleaned(turned(rows)) == turned(rows)  # Only one side looks as if it belonged on the other.
    chance = random.Random(0)
    terms = [tuple("".join(chance.choices("abcdeilmnost", k=chance.randint(4, 18))) for _ in "st") for _ in range(500)]
    assert cleaned(terms) == terms


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("Tom &amp; Ann", "Tom und Ann", ("Tom & Ann", "Tom und Ann")),
        ("&quot;Hi&quot;", "&amp;quot;Gr&uuml;&#223;e&amp;quot;", ('"Hi"', '"Grüße"')),
        ("Hi", "&lt;b&gt;Hallo&lt;/b&gt;", ("Hi", "Hallo")),
        ("One two.", "Eins<br/>zwei<br>.", ("One two.", "Eins zwei.")),
        ("Hi", "Hallo<!-- x --><script>go()</script>", ("Hi", "Hallo  ")),
        ("<b>Hi</b>", '<font size="2"><b>Hallo</b></font>', ("<b>Hi</b>", "<b>Hallo</b>")),
        ('A <g id="1">cat</g>', 'Eine&nbsp;<g id="1">Katze</g>', None),
        ("A &amp; B &gt; C", "A &amp; B &gt; C", None),
        ("Well <laugh/>", "Nun <lachen/>", None),
        ("Usage: cp <title> a<b", "Aufruf: cp <Titel> a < b", None),
        ("&Save; R&D", "&Speichern; F&E", None),
    ],
)
def test_only_stray_markup_is_removed(source, target, expected):
    assert remove_stray_markup(source, target) == (expected or (source, target))


@given(st.lists(st.integers(-60, 60), max_size=7))
def test_the_evidence_before_a_line_is_the_difference_of_the_best_paths_to_it(evidence):
    def best(last_state):
        paths = ((True, *states, last_state) for states in product((True, False), repeat=len(evidence)))
        return max(np.dot(path[1:-1], evidence) - _SWITCH_COST * np.diff(path).sum() for path in paths)

    assert _carried_evidence(np.array(evidence, np.int8))[-1] == best(True) - best(False)


def test_what_was_dropped_and_cleaned_is_counted_and_saved_and_never_held_out(cli):
    marked = (ROWS[0][0], f"<i>{ROWS[0][1]}</i>")
    rows = [marked, ROWS[1][::-1], *ROWS[2:100], *NOISE["copies"], *NOISE["French targets"]]
    shown = " ".join(cli("prepare", *write("train", rows), "--out", "data").out.split())
    assert "Dropped 40 copy Dropped 40 wrong language" in shown
    assert "Cleaned 1 stray markup Cleaned 1 swapped sides" in shown
    everything = training_pairs(PreparedData.open("data")) + held_out("data", "valid") + held_out("data", "test")
    assert sorted(everything) == sorted(ROWS[:100])
    assert [entry["line"] for entry in dropped("data")] == list(range(101, 181))
    first, second = dropped("data", "cleaned.jsonl")
    assert (first["line"], first["target_before"], first["target"]) == (1, marked[1], ROWS[0][1])
    assert (second["line"], second["source_before"], second["source"]) == (2, ROWS[1][1], ROWS[1][0])

    kept = cli("prepare", "train.en", "train.de", "--keep-noise", "--dump").out.splitlines()
    assert [tuple(json.loads(line).values()) for line in kept] == rows


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (slipped(ROWS, 1, 1), "(?s)Most of the pairs are noise.*near line [12]\\..*1 line below"),
        (NOISE["copies"], "(?s)Most of the pairs are noise.*same text on both sides"),
        ([(source, target.replace(".", " . ")) for source, target in ROWS[:40]], "tokenised already"),
    ],
)
def test_data_that_is_faulty_throughout_is_refused_with_a_way_out(rows, message):
    with pytest.raises(NmtError, match=message) as refusal:
        prepare(rows, source="en", target="de")
    assert "keep_noise" in str(refusal.value)


def test_a_side_that_is_all_in_another_language_is_refused(corpora):
    english, french = (read_lines(corpora / f"multi30k/val.{language}.gz") for language in ("en", "fr"))
    with pytest.raises(NmtError, match="should be German, but the text is mostly French"):
        prepare(list(zip(english, french, strict=True))[:200], source="en", target="de")


@pytest.mark.slow
def test_nearly_all_noise_goes_from_a_dirty_multi30k_and_nearly_no_good_pair(corpora):
    command = [sys.executable, "-m", "benchmarks.dirty", Path("dirty").resolve()]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    sources, targets, kinds = (read_lines(Path("dirty", name)) for name in ("train.en", "train.de", "kinds.txt"))
    rows = [
        (" ".join(source.split()), " ".join(target.split())) for source, target in zip(sources, targets, strict=True)
    ]
    kept = {(source, " ".join(target.split())) for source, target in cleaned(rows)}
    counts = Counter(kind for row, kind in zip(rows, kinds, strict=True) if row in kept)
    assert counts.pop("clean") > 0.99 * 29_000
    assert counts.total() < 0.02 * 8700
