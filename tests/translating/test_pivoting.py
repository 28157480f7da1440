"""Two models in a row, against the same models run one after the other, and against attention that is known."""

import io
import pickle
import string
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from sentencepiece import SentencePieceTrainer

from nmt.engines.beams import Hypothesis
from nmt.engines.compiled import library
from nmt.errors import NmtError
from nmt.translating.context import Context
from nmt.translating.model_calls import run_call
from nmt.translating.pipeline import translate_lines
from nmt.translating.pivoting import pivot_profile, pivot_runner
from nmt.translating.protecting.stand_ins import default_stand_ins
from nmt.translating.translator import Translator
from nmt.vocabulary.learned import MODEL, LearnedVocabulary, learn_vocabulary
from tests.engines.helpers import LINES, model, translator
from tests.translating.mirror import Mirror, mirror

SENTENCE = "The small green frog jumps"
SHORT_LINES = LINES[::2]


@cache
def other_vocabulary():
    """It cuts words elsewhere than the tests' other vocabularies do, ends with id 0, and has no `ü`, `ß` or `€`."""
    written = io.BytesIO()
    signs = " ".join(string.ascii_letters + string.digits + string.punctuation + "é")
    SentencePieceTrainer.train(
        sentence_iterator=iter([*LINES[2:], "smart greed from jumble all mallets", signs] * 3),
        model_writer=written,
        model_type="bpe",
        vocab_size=400,
        byte_fallback=True,
        character_coverage=1.0,
        minloglevel=2,
        **{"eos_id": 0, "unk_id": 1, "bos_id": 3, "pad_id": 2},
    )
    return LearnedVocabulary({MODEL: written.getvalue()}, pad=2, bos=3, eos=0)


def between(made, source, target):
    made.profile.metadata = replace(made.profile.metadata, source_language=source, target_language=target)
    return made


@cache
def _babblers(precision):
    known = other_vocabulary()
    second = replace(model(1, 250, biases={0: 4.8}, vocab_size=len(known), max_positions=256), vocabulary=known)
    first = translator(model(max_positions=256), precision=precision)
    return between(first, "en", "de"), between(translator(second, precision=precision), "de", "fr")


@pytest.fixture(params=["float32", "int8"])
def babblers(request):
    if request.param == "int8" and not library.available_levels():
        pytest.skip("the core is not built")
    return _babblers(request.param)


class Rotator(Mirror):
    """It moves the first word to the end, which does not commute with mirroring. Every head shows that."""

    def _answer(self, request):
        source, prefix = self.vocabulary.decode([request.source, request.prefix])
        first, *rest = source.split()
        words = [*rest, first]
        text = " ".join([prefix, *words[len(prefix.split()) :]]) if prefix else self.edit(" ".join(words))
        ids = [*self.vocabulary.encode_target([text])[0], self.vocabulary.eos]
        return Hypothesis(ids, [-0.2] * len(ids), -2.0)

    def _attention(self, pair):
        source, target = self.words(pair.source[:-1]), self.words(pair.target[:-1])
        weights = np.full((2, 3, len(pair.target), len(pair.source)), 1e-4, np.float32)
        weights[:, :, :-1, :-1] += (target[:, None] + 1) % (source[-1] + 1) == source
        return weights / weights.sum(3, keepdims=True)


def toys(edit_first=str, edit_second=str):
    """A mirror and then a rotator, which make `a b c d` into `d c b a` and that into `c b a d`."""
    first = mirror(edit_first)
    second = mirror(known=other_vocabulary())
    second.generator = Rotator(second.generator, edit_second, head=None, late=False)
    at_writing = np.array([1 / 6] * 6 + [0] * 6, np.float32)
    second.profile.head_weights = {other_vocabulary().language_tokens(None, None): at_writing}
    return between(first, "en", "de"), between(second, "de", "fr")


def translate(translators, line, **options):
    [[best]] = Translator.chain(*translators).search([line], quiet=True, **options)
    return best


def searched(made):
    return made.vocabulary.decode([request.source for request in made.generator.searched])


@pytest.mark.parametrize("options", [{}, {"beam": 1}, {"beam": 5, "exact": True}])
def test_a_chain_equals_its_models_one_after_the_other(babblers, options):
    first, second = babblers
    options = {"bare": True, "quiet": True, **options}
    middles = [best for [best] in first.search(SHORT_LINES, **options)]
    expected = [best for [best] in second.search([middle.text for middle in middles], **options)]
    assert len({each.text for each in expected}) > 1

    chained = [best for [best] in Translator.chain(first, second).search(SHORT_LINES, **options)]
    assert [each.text for each in chained] == [each.text for each in expected]
    for ours, middle, final in zip(chained, middles, expected, strict=True):
        assert (ours.source_ids, ours.target_ids) == (middle.source_ids, final.target_ids)
        assert ours.log_probs == pytest.approx(final.log_probs, abs=1e-4)
        assert ours.score == pytest.approx(middle.score + final.score, abs=1e-3)
        assert ours.confidence == pytest.approx(middle.confidence * final.confidence, rel=1e-3)


@pytest.mark.parametrize(
    "options",
    [{"n_best": 3}, {"sample": True, "n_best": 2, "seed": 5}, {"max_length": 3}, {"min_length": 9}, {"alpha": 2.0}],
)
def test_options_of_the_result_leave_the_middle_text_alone(babblers, options):
    first, second = babblers
    middles = first.translate(SHORT_LINES, bare=True, quiet=True)
    expected = second.search(middles, bare=True, quiet=True, **options)
    chained = Translator.chain(first, second).search(SHORT_LINES, bare=True, quiet=True, **options)
    assert [[each.text for each in n_best] for n_best in chained] == [
        [each.text for each in n_best] for n_best in expected
    ]


def test_a_given_translation_is_scored_against_the_middle_text(babblers):
    first, second = babblers
    [[middle]] = first.search(["Who"], quiet=True)
    [final] = second.score([middle.text], ["Three rivers"])
    [ours] = Translator.chain(first, second).score(["Who"], ["Three rivers"])
    assert ours.log_probs == pytest.approx(final.log_probs, abs=1e-4)
    assert ours.score == pytest.approx(middle.score + final.score, abs=1e-3)
    assert ours.confidence == pytest.approx(middle.confidence * final.confidence, rel=1e-3)


def test_a_blank_pair_scores_zero_and_a_blank_side_is_a_problem(babblers):
    blank, omitted, added = Translator.chain(*babblers).score(["", "The frog.", ""], ["", "", "Who"])
    assert (blank.score, blank.target_ids) == (0, [])
    assert "omission" in omitted.problems and "addition" in added.problems


def test_attention_is_composed_through_two_ways_of_cutting_the_middle_text():
    first, second = toys()
    [pieces, other_pieces] = (
        made.vocabulary.source_pieces(made.vocabulary.encode_source([SENTENCE])[0]) for made in (first, second)
    )
    assert len(pieces) != len(other_pieces)

    best = translate((first, second), SENTENCE, align=True)
    assert best.text == "frog green small The jumps"
    assert best.alignment == [(0, 3), (1, 2), (2, 1), (3, 0), (4, 4)]
    [scored] = Translator.chain(first, second).score([SENTENCE], [best.text], align=True)
    assert scored.alignment == best.alignment


def test_tags_and_placeholders_follow_their_words():
    best = translate(toys(), "The <b>small green</b> frog {name} <i>jumps</i> high")
    assert best.text == "<i>jumps</i> {name} frog <b>green small</b> The high"
    assert "placeholder" not in best.problems


def test_a_glossary_goes_from_the_source_to_the_final_text():
    first, second = toys(edit_first=lambda text: text.replace("green", "verdant"))
    best = translate((first, second), SENTENCE, glossary={"green": "vert"}, retry=False)
    assert best.text == "frog vert small The jumps"


def test_a_source_is_searched_once_however_often_its_middle_text_is_needed():
    first, second = toys()
    translate((first, second), "frog", align=True)  # This estimates the weights of the heads.
    first.generator.searched.clear()
    options = {"glossary": {"green": "vert", "small": "petit"}, "align": True, "retry": False, "n_best": 2}
    Translator.chain(first, second).search([SENTENCE, SENTENCE], quiet=True, **options)
    assert searched(first) == [SENTENCE]
    assert len(second.generator.searched) > 2


def test_a_stand_in_that_the_first_model_drops_is_retried_as_a_digit():
    best = translate(toys(edit_first=lambda text: text.replace("X ", "")), "The {name} frog jumps")
    assert best.text == "frog {name} The jumps"


def test_a_stand_in_that_the_first_model_always_drops_is_forced_into_the_middle_text():
    first, second = toys(edit_first=lambda text: text.replace("X ", "").replace("7 ", ""))
    best = translate((first, second), "The {name} frog jumps")
    assert best.text.count("{name}") == 1
    assert "7" in searched(second)[-1].split()
    assert not any(request.prefix for request in second.generator.searched)


def test_a_number_is_not_forced_because_another_line_has_it_as_a_stand_in():
    def spell(text):
        return text.replace("X ", "").replace("7 ", "sieben ")

    lines = ["The {name} Frogs Jump", "The 7 Frogs Jump"]
    together = Translator.chain(*toys(spell)).translate(lines, retry=False, quiet=True)
    assert together == ["Frogs {name} The Jump", "Frogs sieben The Jump"]


def test_printf_stand_ins_are_used_only_if_both_models_know_them():
    printf = mirror(known=learn_vocabulary(["a %(name)s and %(title)s", *LINES] * 3, 340))
    first, second = between(printf, "en", "en"), between(mirror(), "en", "en")
    for legs, stand_in in [((first, first), "%(name)s"), ((first, second), "X"), ((second, first), "X")]:
        assert default_stand_ins(Translator.chain(*legs).context({})).names[0] == stand_in


def test_a_number_that_the_first_model_changes_is_protected():
    translators = toys(edit_first=lambda text: text.replace("4711", "4117"))
    assert "number" in translate(translators, "The 4711 Frogs Jump", retry=False).problems
    best = translate(translators, "The 4711 Frogs Jump")
    assert (best.text, best.problems) == ("Frogs 4711 The Jump", [])


def test_a_loop_in_the_middle_is_reported_though_the_second_model_hides_it():
    translators = toys(lambda text: text + " again" * 5, lambda text: text.replace(" again", ""))
    best = translate(translators, "Green Frogs Jump")
    assert "again" not in best.text and "loop" in best.problems


def test_a_loop_in_the_middle_is_mended_before_the_second_model_reads_it():
    first, second = toys(edit_first=lambda text: text if "." in text else text + " again" * 5)
    best = translate((first, second), "Green Frogs Jump")
    assert "loop" not in best.problems
    assert not any("again" in text for text in searched(second))


def test_a_first_leg_that_is_cut_off_is_reported():
    first, second = toys()
    answer = first.generator._answer
    first.generator._answer = lambda request: answer(request)._replace(ids=answer(request).ids[:-1])
    assert "cut-off" in translate((first, second), "Green Frogs Jump").problems


def test_an_empty_middle_text_is_reported():
    assert "omission" in translate(toys(edit_first=lambda text: ""), "Frogs").problems


def test_a_source_is_cut_until_the_second_model_has_room_for_its_middle_text():
    first, second = toys(edit_first=lambda text: text.replace("Who", "Qzxwvkqzxwvkjqzjxw"))
    line = "Who Was Reading, Who Was Quiet, Who Was Three."
    second.profile.max_positions = 60
    assert "cut-off" in translate((first, second), line, retry=False).problems

    best = translate((first, second), line)
    assert "cut-off" not in best.problems and best.text.count("Qzxwvkqzxwvkjqzjxw") == 3
    assert max(len(request.source) for request in second.generator.searched) == 60


def test_a_sign_that_only_the_first_model_reads_bypasses_both():
    first, second = toys()
    assert first.profile.alphabet.is_readable("€") and not second.profile.alphabet.is_readable("€")
    best = translate((first, second), "Frogs Cost 5 € Today")
    assert (best.text, best.problems) == ("5 € Cost Frogs Today", [])
    assert not any("€" in text for text in searched(second))


def test_a_name_that_only_the_first_model_reads_bypasses_both_and_other_such_words_are_translated():
    first, second = toys(edit_first=lambda text: text.replace("Flüsse", "Rivers"))
    best = translate((first, second), "Müller Sees Flüsse Today")
    assert (best.text, best.problems) == ("Rivers Sees Müller Today", [])
    assert searched(second)[-1] == "Today Rivers Sees X"


def test_a_letter_that_the_first_model_adds_and_the_second_cannot_read_is_reported():
    best = translate(toys(edit_first=lambda text: text.replace("Mueller", "Müller")), "Mueller Sees Rivers")
    assert (best.text, best.problems) == ("Sees Muller Rivers", ["spelling"])


def test_a_memory_holds_the_outer_languages_and_steers_by_the_middle_texts_of_its_sources():
    first, second = toys()
    memory = {"The small green frog sits": "La petite grenouille verte"}
    exact = translate((first, second), "The small green frog sits", memory=memory)
    assert (exact.text, exact.from_memory, searched(first)) == ("La petite grenouille verte", True, [])

    translate((first, second), SENTENCE, memory=memory)
    [neighbour] = second.generator.searched[0].neighbours
    texts = second.vocabulary.decode([neighbour.ids.source, neighbour.ids.target])
    assert texts == ["sits frog green small The", "La petite grenouille verte"]
    assert not any(request.neighbours for request in first.generator.searched)


def test_progress_rises_through_both_legs():
    reported = []
    lines = [f"{SENTENCE} {number}" for number in range(10)]
    chunks = Translator.chain(*toys()).stream(
        [lines], progress=lambda _, done, __: reported.append(done), bare=True, quiet=True
    )
    list(chunks)
    assert reported == sorted(reported) and set(reported) == set(range(11))


def test_a_pickled_profile_translates_with_the_runners_of_its_models():
    first, second = _babblers("float32")
    profile = pickle.loads(pickle.dumps(pivot_profile(first.profile, second.profile)))
    runner = pivot_runner(profile, partial(run_call, first.generator), partial(run_call, second.generator))

    def across_processes(*arguments):
        return pickle.loads(pickle.dumps(runner(*arguments)))

    [[ours]] = translate_lines(Context(profile, across_processes, {}), ["The frog jumps."], 0)
    expected = translate((first, second), "The frog jumps.")
    assert (ours, ours.problems, ours.confidence) == (expected, expected.problems, expected.confidence)


def test_a_journal_can_tell_a_chain_from_each_model_and_from_their_ensemble():
    first, second = (replace(made.profile, fingerprints=[name]) for made, name in zip(toys(), "ab", strict=True))
    fingerprints = pivot_profile(first, second).fingerprints
    assert all(fingerprints) and fingerprints not in (["a"], ["b"], ["a", "b"])
    assert pivot_profile(replace(first, fingerprints=["c"]), second).fingerprints != fingerprints
    assert not all(pivot_profile(first, replace(second, fingerprints=[None])).fingerprints)


def test_a_document_keeps_its_markup(tmp_path):
    page, out = tmp_path / "page.html", tmp_path / "out.html"
    page.write_text('<p>The <a href="x">Green</a> Frog Jumps</p><pre>as it is</pre>')
    Translator.chain(*toys()).translate_file(page, out, quiet=True)
    assert out.read_text() == '<p>Frog <a href="x">Green</a> The Jumps</p><pre>as it is</pre>'


def test_only_the_outer_languages_may_be_named():
    assert translate(toys(), "Frogs Jump", source="en", target="fr").text == "Frogs Jump"
    with pytest.raises(NmtError, match="only target language is fr"):
        translate(toys(), "Frogs Jump", target="de")


def test_models_without_a_common_language_are_refused():
    first, second = toys()
    with pytest.raises(NmtError, match="into fr, but the second from en"):
        Translator.chain(second, first)
