"""One model for several languages, from the files to the exports."""

import json
import random
from pathlib import Path

import ctranslate2
import pytest
import sacrebleu
from sentencepiece import SentencePieceProcessor

import nmt
from nmt.corpus.parts import Origin, parts_from_counts
from nmt.corpus.prepared import PreparedData
from nmt.recipe.settings import TrainingSettings
from nmt.store import runs
from nmt.training.data.mixing import Mixture
from tests.corpus.helpers import training_pairs, write
from tests.server.helpers import serving

WORDS = {
    "en": ["cat", "dog", "bread", "house", "water", "tree", "book", "moon"],
    "de": ["Katze", "Hund", "Brot", "Haus", "Wasser", "Baum", "Buch", "Mond"],
    "fr": ["chat", "chien", "pain", "maison", "eau", "arbre", "livre", "lune"],
}
NUMBERS = [(a, b, c) for a in range(8) for b in range(8) for c in range(8) if len({a, b, c}) == 3]
ROWS = [
    {language: " ".join(words[n] for n in numbers) for language, words in WORDS.items()}
    for numbers in random.Random(0).sample(NUMBERS, 300)
]
THREE = {"source": "en", "target": "de,fr", "vocab_size": 400}


def column(rows, *languages):
    return [tuple(row[language] for language in languages) for row in rows]


def by_direction(data, split):
    rows = training_pairs(data) if split == "train" else list(zip(*data.text(split), strict=True))
    return {part.origin.languages: sorted(rows[row] for row in part.rows) for part in data.parts(split)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    data = nmt.prepare(ROWS, **THREE, both_directions=True, out=folder / "data").folder
    settings = ["model.layers=1", "model.decoder_layers=1", "model.d_model=32", "model.d_ff=64", "decoding.beam=1"]
    settings += ["training.steps=90", "training.batch_tokens=256", "training.learning_rate=0.02"]
    settings += ["training.precision=float32", "model.max_positions=32"]
    return nmt.train("demo", data=data, out=folder / "run", overrides=settings).folder


@pytest.mark.parametrize("form", ["jsonl", "aligned", "two pairs", "two tables"])
def test_every_form_gives_each_direction_its_own_pairs(cli, form):
    Path("three.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    for target in "de", "fr":
        Path(f"t.en-{target}.tsv").write_text("".join(f"{row['en']}\t{row[target]}\n" for row in ROWS))
    files = {
        "jsonl": ["three.jsonl"],
        "aligned": write("train", column(ROWS, *WORDS), WORDS),
        "two pairs": write("a", column(ROWS, "en", "de")) + write("b", column(ROWS, "fr", "en"), ("fr", "en")),
        "two tables": ["t.en-de.tsv", "t.en-fr.tsv"],
    }[form]
    assert "left out" not in cli("prepare", *files, "--source", "en", "--target", "German, fr", "--vocab-size", 400).err
    data = PreparedData.open("prepared/en-de+fr")
    for target in "de", "fr":
        found = [pair for split in ("train", "valid", "test") for pair in by_direction(data, split)["en", target]]
        assert sorted(found) == sorted(column(ROWS, "en", target))
    for part in data.parts("train"):
        firsts = data.source.ids[data.source.offsets[part.rows.start : part.rows.stop]]
        assert set(data.vocabulary.source_pieces(firsts)) == {f">>{part.origin.target}<<"}


@pytest.mark.parametrize("given", [False, True])
def test_no_held_out_sentence_comes_in_by_another_direction(given):
    write("test", column(ROWS[:10], "en", "de"))
    more = [row | {"en": f"a {row['en']}"} for row in ROWS]  # another way to each German and French sentence
    asked = THREE | {"source": "en,de", "test": "test" if given else None}
    report = nmt.prepare(ROWS + more, **asked, both_directions=True)
    data = PreparedData.open(report.folder)
    assert len(by_direction(data, "train")) == 6
    held = {line for split in ("valid", "test") for side in data.text(split) for line in side}
    assert held and not held & {line for pair in training_pairs(data) for line in pair}
    assert report.read == report.pairs["train"] + report.held_out + sum(report.dropped.values())
    test = by_direction(data, "test")
    assert test["en", "de"] == sorted(pair[::-1] for pair in test["de", "en"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plain.tsv --source en --target de,fr", "does not say whether"),
        ("train.en train.de --source en --target de,fr", "No input has pairs with fr"),
        ("train.en train.de --target de,fr", "give both"),
        ("plain.tsv --both-directions", "languages' names"),
        ("train.en train.de --both-directions --vocabulary {}", "cannot be told which language"),
    ],
)
def test_what_is_ambiguous_or_missing_is_refused(cli, small_data, arguments, message):
    write("train", column(ROWS, "en", "de"))
    Path("plain.tsv").write_text("".join(f"{row['en']}\t{row['de']}\n" for row in ROWS))
    assert message in cli("prepare", *arguments.format(small_data).split(), status=1).err


@pytest.mark.parametrize(
    ("settings", "counts"),
    [({}, [1275, 425]), ({"language_temperature": 1}, [1530, 170]), ({"weights": "en-fr=3"}, [850, 850])],
)
def test_a_small_language_is_sampled_up(settings, counts):
    parts = parts_from_counts([(Origin("a", "en", "de"), 1530), (Origin("a", "en", "fr"), 170)])
    assert Mixture(parts, TrainingSettings(**settings)).counts == counts


def test_the_model_writes_the_language_that_is_asked_for(cli, run):
    for source, options, target in (
        ("en", ["--target", "fr"], "fr"),
        ("en", ["--target", "deu"], "de"),
        ("de", ["--source", "de"], "en"),
        ("fr", ["--target", "en"], "en"),
    ):
        words = cli("translate", "--model", run, *options, stdin=ROWS[0][source]).out.split()
        assert words and set(words) <= set(WORDS[target])
    assert "en to de, en to fr" in cli("translate", "--model", run, stdin="cat", status=1).err
    assert "not translate de to fr" in cli("translate", "--model", run, "--source=de", "--target=fr", status=1).err


def test_each_direction_has_its_score(cli, run):
    logged, valid = runs.read_log(run)[-1]["parts"], by_direction(PreparedData.open(run.parent / "data"), "valid")
    compared = json.loads(cli("compare", run, run, "--json").out)["runs"][0]["scores"]
    for source, target in ("en", "fr"), ("de", "en"):
        sources, references = zip(*valid[source, target], strict=True)
        found = nmt.Translator.load(run, precision="float32").translate(sources, target=target, bare=True)
        flags = "--split=valid", "--source", source, "--target", target, "--bare", "--precision=float32", "--json"
        shown = cli("score", "--model", run, *flags)
        figures = [json.loads(shown.out), logged[f"{source}-{target}"], compared[f"{source}-{target}"]]
        wanted = sacrebleu.corpus_chrf(found, [references]).score
        assert wanted > 10 and [each["chrf"] for each in figures] == pytest.approx([wanted] * 3, abs=0.01)
    assert "en to de, en to fr" in cli("score", "--model", run, status=1).err


def test_the_server_offers_the_directions_that_were_trained(run):
    with serving([str(run)]) as server:
        offered = {language["code"]: language["targets"] for language in server.get("/languages")}
        assert offered == {"en": ["de", "fr"], "de": ["en"], "fr": ["en"]}
        for source, target in ("en", "de"), ("en", "fr"), ("fr", "en"):
            words = server.translate(ROWS[0][source], source=source, target=target)["translatedText"].split()
            assert words and set(words) <= set(WORDS[target])


def test_the_exports_take_the_tag(run):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    for to in "ctranslate2", "huggingface":
        nmt.export(run, to=to, out=to)
    tokenizer, model = (kind.from_pretrained("huggingface") for kind in (AutoTokenizer, AutoModelForSeq2SeqLM))
    pieces, line = SentencePieceProcessor(model_file="ctranslate2/sentencepiece.model"), ROWS[0]["en"]
    for target in "de", "fr":
        ours, again = (
            nmt.Translator.load(each, precision="float32").translate([line], target=target, bare=True)
            for each in (run, "huggingface")
        )
        [found] = ctranslate2.Translator("ctranslate2").translate_batch(
            [[f">>{target}<<", *pieces.encode(line, out_type=str)]], beam_size=1
        )
        written = model.generate(**tokenizer([f">>{target}<< {line}"], return_tensors="pt"))
        assert (
            ours
            == again
            == [pieces.decode(found.hypotheses[0])]
            == tokenizer.batch_decode(written, skip_special_tokens=True)
        )


def test_it_can_be_tuned_on_one_of_its_directions_in_a_given_time(run):
    data = nmt.prepare(ROWS, source="en", target="fr", vocabulary=run).folder
    tuned = nmt.train(data=data, start_from=run, minutes=0.02).folder
    assert set(nmt.Translator.load(tuned).translate([ROWS[0]["en"]])[0].split()) <= set(WORDS["fr"])
    with pytest.raises(nmt.NmtError, match="not among this model's"):
        nmt.prepare([{"en": row["en"], "it": row["fr"]} for row in ROWS], vocabulary=run)


def test_a_language_that_a_file_begins_late_is_found():
    rows = [{language: row[language] for language in ("en", "de" if n < 250 else "fr")} for n, row in enumerate(ROWS)]
    report = nmt.prepare([{"translation": row} for row in rows], **THREE)
    assert [file.read for file in report.files] == [250, 50]


def test_both_directions_earn_each_warning_once():
    pairs = column(ROWS[:100] * 2, "en", "de")
    report = nmt.prepare(pairs, source="en", target="de", vocab_size=400, both_directions=True)
    assert sum("repeat an earlier pair" in warning for warning in report.warnings) == 1


def test_several_languages_get_advice_that_works_and_a_dump_that_names_them(cli):
    Path("bare.tsv").write_text("".join("\t".join(row.values()) + "\n" for row in ROWS))
    with pytest.raises(nmt.NmtError, match="give it a header that names them"):
        nmt.prepare("bare.tsv", **THREE)
    Path("named.tsv").write_text("en\tde\tfr\n" + Path("bare.tsv").read_text())
    dumped = cli("prepare", "named.tsv", "--source", "en", "--target", "de,fr", "--dump").out.splitlines()
    assert json.loads(dumped[-1]) == {"source": ROWS[-1]["en"], "target": ROWS[-1]["fr"], "direction": "en-fr"}
    with pytest.raises(nmt.NmtError, match="not a string"):
        nmt.prepare("named.tsv", source="en", target=["de", "fr"])


def test_validation_scores_each_direction_with_its_own_tokenizer_and_takes_the_mean(monkeypatch):
    characters = dict(zip(WORDS["en"], ["小猫", "小狗", "面包", "房子", "清水", "大树", "书本", "月亮"], strict=True))
    rows = [row | {"zh": "".join(characters[word] for word in row["en"].split())} for row in ROWS]
    data = PreparedData.open(nmt.prepare(rows, source="en", target="de,zh", vocab_size=400, out="data").folder)
    ending = {"de": " Mond", "zh": "月亮"}
    references = {target: [] for target in ending}

    def nearly_right(_, lines, target, **options):
        found = [row[target] for line in lines for row in rows if row["en"] == line]
        references[target] += found
        return [line + ending[target] for line in found]

    monkeypatch.setattr(nmt.Translator, "translate", nearly_right)
    small = ["model.layers=1", "model.decoder_layers=1", "model.d_model=16", "training.steps=1"]
    final = nmt.train("demo", data=data.folder, overrides=small).final
    scores = [
        sacrebleu.corpus_bleu([line + ending[target] for line in lines], [lines], tokenize=tokenizer).score
        for (target, lines), tokenizer in zip(references.items(), ("13a", "zh"), strict=True)
    ]
    assert scores[1] > 50 and final.bleu == pytest.approx(sum(scores) / 2)
    assert "tok:13a" in final.signature and "tok:zh" in final.signature
