import gzip
import math
import random
import unicodedata

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.significance import PairedTest

from nmt.errors import NmtError
from nmt.scoring import default_tokenizer, score
from nmt.scoring.paper import paper_tokenize
from nmt.scoring.texts import NamedText
from nmt.scoring.tokenizers import moses_tokenize

LINES = [f"Der müde Bär zählt {number} Äpfel im Garten." for number in range(20)]
CHINESE = ["今天下午我们一起去公园里散步和看花。"], ["今天下午我们一起去公园里散步和看鸟。"]


@pytest.fixture
def without_mecab(monkeypatch):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ko_mecab.MeCab", None)


def test_bleu_is_the_formula():
    found = score(["a b c d e x"], ["a b c d e f g h"])
    assert found.bleu == pytest.approx(100 * math.exp(1 - 8 / 6) * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25)
    assert (found.hypothesis_length, found.reference_length) == (6, 8)


def test_the_papers_bleu_counts_a_split_compound_as_three_words():
    texts = ["a-b c d x"], ["a-b c d e"]
    found = score(*texts, target="de", paper=True)
    assert found.paper_bleu == pytest.approx(100 * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25)
    assert "moses-de+compound-split" in found.signatures["paper_bleu"]
    assert (score(*texts).bleu, score(*texts).paper_bleu) == (found.bleu, None)


def test_ter_counts_a_moved_phrase_as_one_edit():
    assert score(["d e a b c"], ["a b c d e"], ter=True).ter == pytest.approx(20)


sentences = st.lists(st.sampled_from(["Bär", "bär", "a-b", ",", "🙂", "und", "3.5"]), min_size=1, max_size=9).map(
    " ".join
)


@given(st.lists(st.tuples(sentences, sentences, sentences), min_size=1, max_size=5), st.booleans())
def test_scores_are_sacrebleus(rows, lowercase):
    hypotheses, *references = map(list, zip(*rows, strict=True))
    found = score(hypotheses, references, lowercase=lowercase)
    assert found.bleu == pytest.approx(sacrebleu.corpus_bleu(hypotheses, references, lowercase=lowercase).score)
    assert found.chrf == sacrebleu.CHRF(lowercase=lowercase).corpus_score(hypotheses, references).score


@given(st.lists(st.text(), max_size=3).map(lambda lines: [*lines, "one two three four"]))
def test_any_text_is_a_perfect_translation_of_itself(lines):
    found = score(lines, lines, ter=True)
    assert (found.bleu, found.chrf, found.ter) == pytest.approx((100, 100, 0))
    assert found.bleu <= 100


@pytest.mark.parametrize(
    ("hypotheses", "references", "message"),
    [
        (LINES[:5], LINES, "20 in the references, 5 in the hypotheses"),
        (LINES, [LINES, LINES[:19]], "19 in reference 2"),
        (LINES, [[line] for line in LINES], "1 in reference 1"),  # transposed
        ([], [], "nothing to score"),
        (["a"], [" "], "only blank lines"),
        ("one sentence", "one sentence", "lists of sentences"),
    ],
)
def test_what_sacrebleu_would_cut_short_or_crash_on_is_refused(hypotheses, references, message):
    with pytest.raises(NmtError, match=message):
        score(hypotheses, references)


def test_an_empty_last_translation_counts_but_surplus_blank_lines_do_not():
    assert score([*LINES, "", " "], LINES).bleu == 100
    assert score([*LINES[:19], ""], LINES).bleu < 96


@pytest.mark.parametrize("language", ["zh", "zh-CN", "ZH", "zho", "zh_Hant", "mul", "sit", None])
def test_chinese_gets_its_tokeniser_however_it_is_named(language):
    found = score(*CHINESE, target=language)
    assert "tok:zh" in found.signatures["bleu"]
    assert found.bleu > 80
    assert score(*CHINESE, target=language, tokenize="13a").bleu == 0


@pytest.mark.parametrize("language", ["ja", "ko-KR"])
def test_a_missing_tokeniser_falls_back_by_default_and_is_named_when_asked_for(without_mecab, caplog, language):
    assert default_tokenizer(language) == "char"
    assert f"sacrebleu[{language[:2]}]" in caplog.text
    with pytest.raises(NmtError, match=r"sacrebleu\[.*tokenize='char'"):
        score(LINES, LINES, tokenize=f"{language[:2]}-mecab")


@pytest.mark.parametrize("name", ["spm", "flores200", "typo"])
def test_tokenisers_that_download_are_not_offered(name):
    with pytest.raises(NmtError, match="Choose from"):
        score(LINES, LINES, tokenize=name)


@pytest.mark.parametrize(
    ("line", "tokenizer"),
    [
        ("私は毎朝公園で犬と散歩します。", "char"),
        ("ฉันชอบกินข้าวกับเพื่อนทุกวัน", "char"),
        ("أنا أحب القراءة في المساء كثيرا", "13a"),
        ("मुझे शाम को किताब पढ़ना बहुत पसंद है", "13a"),
        ("Guten Morgen 🙂 liebe Familie 👨‍👩‍👧 heute", "13a"),
    ],
)
def test_a_near_match_scores_well_in_any_script(without_mecab, line, tokenizer):
    found = score([line[:-2]], [line])
    assert f"tok:{tokenizer}|" in found.signatures["bleu"]
    assert 60 < found.bleu < 100
    assert 60 < found.chrf < 100


def test_decomposed_references_are_kept_with_a_warning_and_decomposed_hypotheses_are_composed(caplog):
    decomposed = [unicodedata.normalize("NFD", line) for line in LINES]
    assert score(decomposed, LINES).bleu == 100
    assert "not Unicode NFC" not in caplog.text
    assert score(LINES, decomposed).bleu == sacrebleu.corpus_bleu(LINES, [decomposed]).score < 50
    assert "not Unicode NFC" in caplog.text
    assert score(decomposed, decomposed).bleu == 100


def test_the_papers_words_split_compounds_in_one_pass_and_for_german_only():
    assert list(paper_tokenize(["Das a-b-c der U-Bahn."], "de")) == [
        "Das a ##AT##-##AT## b-c der U ##AT##-##AT## Bahn ."
    ]
    assert list(paper_tokenize(["Die U @-@ Bahn ."], "de")) == ["Die U ##AT##-##AT## Bahn ."]
    assert list(paper_tokenize(["L'arc-en-ciel."], "fr")) == ["L&apos; arc-en-ciel ."]
    assert list(paper_tokenize(["„Ja“, sagte er…"], "de", ascii_punctuation=True)) == ["„ Ja &quot; , sagte er ..."]


@pytest.mark.parametrize(("language", "tokens"), [("de", 12_103), ("fr", 13_988)])
def test_moses_gives_the_tokens_that_multi30k_papers_score(corpora, language, tokens):
    raw = gzip.decompress((corpora / f"multi30k/test_2016_flickr.{language}.gz").read_bytes()).decode().splitlines()
    published = (corpora / f"multi30k/tok/test_2016_flickr.lc.norm.tok.{language}").read_text("utf-8").splitlines()
    assert list(moses_tokenize([line.lower() for line in raw], language, normalize=True)) == published
    found = score(raw, published, target=language, lowercase=True, tokenize="moses")
    assert (found.bleu, found.hypothesis_length, found.reference_length) == (100, tokens, tokens)


@pytest.mark.parametrize(("count", "seed"), [(1, "12345"), (37, "12345"), (20, "7")])
def test_every_figure_of_a_comparison_is_sacrebleus_to_the_last_digit(monkeypatch, count, seed):
    monkeypatch.setenv("SACREBLEU_SEED", seed)
    rng = random.Random(count)
    old, new, *references = (
        [" ".join(rng.choices(["Bär", "und", "a-b", "Eis."], k=rng.randint(4, 7))) for _ in range(count)]
        for _ in range(5)
    )
    metrics = {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF(), "ter": sacrebleu.TER()}
    signatures, columns = PairedTest([("old", old), ("new", new)], metrics, references, "bs")()
    found = score(new, references, baseline=old, ter=True, sentences=True)
    for name, (title, signature) in zip(metrics, signatures.items(), strict=True):
        for ours, theirs in zip((found.baseline, found), columns[title], strict=True):
            figures = [getattr(ours, name + part) for part in ("", "_interval", "_p_value")]
            tied = ours is found and theirs.score == columns[title][0].score
            assert figures == [theirs.score, theirs.ci, 1.0 if tied else theirs.p_value]
        assert found.signatures[name] == str(signature)
        last = getattr(sacrebleu, f"sentence_{name}")(new[-1], [lines[-1] for lines in references])
        assert found.sentences[-1][name] == round(last.score, 4)


@given(st.lists(st.text(st.characters()), max_size=7))
def test_a_text_gives_back_its_lines_whatever_they_hold(lines):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nmt.scoring.texts._LINES_PER_CHUNK", 3)
        text = NamedText("any", iter(lines))
    assert (list(text), list(text), len(text)) == (lines, lines, len(lines))


def test_sacrebleus_tokenisers_do_not_keep_a_long_text():
    lines = [f"Nummer {number}" for number in range(2100)]
    score(lines, lines)
    assert type(sacrebleu.BLEU().tokenizer).__call__.cache_info().currsize <= 1000


@pytest.mark.parametrize(("word", "target"), [("Wort ", "de"), ("花", "zh")])
def test_ter_has_a_limit_that_is_checked_before_any_work_and_reports_each_line(word, target):
    told = []
    options = {"target": target, "ter": True, "progress": lambda *report: told.append(report)}
    with pytest.raises(NmtError, match=r"Line 2 of the references has 501 words.* at most 500 .*`ter=True`"):
        score(["a", "b"], ["a", word * 501], **options)
    assert told == []
    assert score(["a", word], ["a", word * 500], **options).ter == pytest.approx(100 * 499 / 501)
    assert told[-2:] == [("TER of the hypotheses", 0, 2), ("TER of the hypotheses", 1, 2)]


@pytest.mark.parametrize(
    ("hypotheses", "references", "said"),
    [
        (["a", None], ["a", "b"], "Item 2 of the hypotheses is None"),
        (["a", "b"], ["a", float("nan")], "Item 2 of the references is nan"),
        (["a"], [["a"], "b"], "Item 1 of the references"),
        (["a"], [["a"], [None]], "Item 1 of reference 2"),
    ],
)
def test_what_is_no_string_is_named(hypotheses, references, said):
    with pytest.raises(NmtError, match=said):
        score(hypotheses, references)
