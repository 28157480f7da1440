import math
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt import NmtError, Translator
from nmt.engines.generator import Generator
from nmt.engines.pytorch import batch_sizes
from nmt.engines.search_config import DEFAULT, EXACT, FAST
from nmt.model.arrays import load_network
from nmt.vocabulary.learned import learn_vocabulary
from tests.engines.helpers import LINES, distributions, log_probs, model, translator, vocabulary

EOS = vocabulary().eos
MANY = [f"{line} {number}" for number in range(8) for line in LINES]


@pytest.fixture(scope="module")
def shared():
    return translator()


def ids_of(results):
    return [[one.target_ids for one in found] for found in results]


def test_a_line_has_the_same_translation_alone_and_in_any_batch(shared, monkeypatch):
    alone = [shared.translate([line])[0] for line in LINES]
    assert len(set(alone)) > 3
    assert shared.translate(LINES) == alone
    monkeypatch.setattr(batch_sizes, "_MAX_CPU_BEAMS", 6)
    assert shared.translate(LINES[::-1]) == alone[::-1]


def test_workers_change_no_translation_and_leave_no_thread_behind(shared):
    before = threading.enumerate()
    assert translator(threads=2).translate(MANY, max_length=9) == shared.translate(MANY, max_length=9)
    assert threading.enumerate() == before


def test_several_threads_may_call_one_translator(shared):
    with ThreadPoolExecutor(3) as pool:
        assert [text for [text] in pool.map(shared.translate, [[line] for line in LINES])] == shared.translate(LINES)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_weights_and_torchs_settings_are_left_as_they_were(workers):
    def state():
        arrays = {name: weight.tobytes() for name, weight in trained.weights.items()}
        return arrays, torch.get_num_threads(), torch.get_rng_state().tolist(), torch.backends.cuda.cudnn_sdp_enabled()

    trained = model(dropout=0.5)
    before, expected = state(), translator(trained).translate(MANY, beam=1, max_length=2)
    with torch.autocast("cpu"):
        assert translator(trained, threads=3, workers=workers).translate(MANY, beam=1, max_length=2) == expected
    translator(trained, precision="auto").translate(LINES, sample=True)
    assert state() == before


@settings(max_examples=15)
@given(st.lists(st.text(max_size=90) | st.sampled_from(["", " \t", "\ud800", "a\nb", "</s>", "▁"]), max_size=4))
def test_any_line_gives_exactly_one_line(shared, lines):
    translations = shared.translate(lines, max_length=3)
    for line, text in zip(lines, translations, strict=True):
        assert len(text.splitlines()) == 1 or not (text or any(map(str.isalnum, line)))


def test_blank_and_repeated_lines_do_not_reach_the_model(shared, monkeypatch):
    read, search = [], Generator.search
    monkeypatch.setattr(
        Generator, "search", lambda self, batch, settings: read.extend(batch) or search(self, batch, settings)
    )
    first, *blank, again = shared.translate(["A frog", "", " \u00a0\t", "\u200b \u200f", "A  frog "], retry=False)
    assert (blank, again, len(read)) == (["", "", ""], first, 1)


@pytest.mark.parametrize("options", [{"beam": 1}, {"beam": 4, "n_best": 4}, {"sample": True}])
def test_a_model_that_favours_special_and_blank_pieces_still_writes_text(options):
    biases = dict.fromkeys(vocabulary().banned, 60) | {EOS: 50} | dict.fromkeys(vocabulary().blank, 40)
    [found] = translator(model(biases=biases)).search(["A frog"], max_length=6, **options)
    assert all(one.text and not set(one.target_ids) & set(vocabulary().banned) for one in found)


def test_separators_spelt_by_several_bytes_become_spaces(shared):
    separator = [4 + byte for byte in "a\u2028b".encode()]
    assert shared.score(["A"], [separator])[0].text == "a b"


def test_asking_for_more_translations_never_changes_the_best(shared):
    many = shared.search(LINES, beam=4, n_best=4)
    assert [found[0].text for found in many] == shared.translate(LINES, beam=4)
    for found in shared.search(LINES, beam=4, n_best=4, retry=False):
        assert len({tuple(one.target_ids) for one in found}) == 4
        assert found == sorted(found, key=lambda one: (not one.finished, -one.score))


def test_beam_one_is_greedy(shared):
    for [found] in shared.search(LINES, beam=1, bare=True):
        chances = distributions(load_network(model()), found.source_ids, found.target_ids)
        chances[:, vocabulary().banned] = chances[0, EOS] = -math.inf
        assert found.target_ids == chances.argmax(1).tolist()


def test_a_beam_may_be_wider_than_the_vocabulary(shared):
    [found] = shared.search(["A"], beam=500, n_best=500, max_length=1)
    assert len(found) == len(vocabulary()) - len({*vocabulary().banned, *vocabulary().blank, EOS})


def test_output_that_never_ends_is_cut_at_input_plus_fifty_or_the_last_position_and_reported(caplog):
    endless = translator(model(biases={EOS: -100}))
    [short], _, [long] = endless.search(["A", "", LINES[1]], beam=2, bare=True)
    assert (len(short.target_ids), len(long.target_ids)) == (len(short.source_ids) - 1 + 50, 64)
    assert not short.finished
    assert "2 with a cut-off (lines 1, 3)" in caplog.text
    caplog.clear()
    endless.translate(["A"], max_length=2, quiet=True)
    assert not caplog.text


def test_min_length_holds_back_the_end():
    [[found]] = translator(model(biases={EOS: 50})).search(["A"], min_length=5)
    assert len(found.target_ids) == 6


@pytest.mark.parametrize("n", [1, 2, 3])
def test_no_repeat_ngram_bans_exactly_the_repeats(n):
    looping = model(biases={EOS: -100, 300: 30, 301: 20})
    [[found]] = translator(looping).search(["A"], beam=1, no_repeat_ngram=n, max_length=12)
    ids, chances = found.target_ids, distributions(load_network(looping), found.source_ids, found.target_ids)
    chances[:, vocabulary().banned] = -math.inf
    for place in range(len(ids)):
        for start in range(place - n + 1):
            if ids[start : start + n - 1] == ids[place - n + 1 : place]:
                chances[place, ids[start + n - 1]] = -math.inf
    assert ids == chances.argmax(1).tolist()
    assert ids[:n] == [300] * n != ids[1 : n + 1]


def test_forced_scores_agree_with_the_search_and_with_the_plain_model(shared):
    found = [best for [best] in shared.search(LINES, alpha=1.1, bare=True)]
    forced = shared.score(LINES, [one.target_ids for one in found], alpha=1.1)
    assert [one.score for one in forced] == pytest.approx([one.score for one in found], abs=1e-3)
    [given, too_long] = shared.score(["A frog", "A"], ["Der Frosch", "x " * 64])
    plain = log_probs(load_network(model()), given.source_ids, given.target_ids)
    assert given.log_probs == pytest.approx(plain, abs=1e-3)
    assert given.target_ids[-1] == EOS
    assert math.isnan(too_long.score)


def test_a_blank_pair_scores_as_a_blank_line_does_in_a_search(shared):
    [[found]] = shared.search([""])
    by_ids, by_text, untranslated, invented = shared.score(["", " ", "A", ""], [found.target_ids, "", "", "A"])
    assert by_ids == by_text == found
    assert untranslated.score < 0 and invented.score < 0


def test_an_ensemble_averages_probabilities():
    models = [model(0), model(1, d_model=18, decoder_layers=1)]
    for [found] in translator(models).search(LINES, max_length=8):
        each = torch.tensor([log_probs(load_network(one), found.source_ids, found.target_ids) for one in models])
        assert found.log_probs == pytest.approx(each.exp().mean(0).log().tolist(), abs=1e-3)


def test_an_ensemble_needs_one_vocabulary_and_one_direction():
    with pytest.raises(NmtError, match="different vocabularies"):
        Translator([model(), replace(model(), vocabulary=learn_vocabulary(LINES, 300))])
    with pytest.raises(NmtError, match="different languages"):
        Translator([model(), replace(model(), metadata=replace(model().metadata, target_language="en"))])


@pytest.mark.parametrize(("temperature", "top_k"), [(1.0, None), (0.5, None), (3.0, 3)])
def test_samples_follow_the_distribution(shared, temperature, top_k):
    [found] = shared.search(["A"], sample=True, n_best=1000, max_length=1, temperature=temperature, top_k=top_k)
    [logits] = distributions(load_network(model()), found[0].source_ids, [EOS])
    logits[[*vocabulary().banned, *vocabulary().blank, EOS]] = -math.inf
    logits[logits < logits.topk(top_k or len(logits)).values[-1]] = -math.inf
    counts = Counter(one.target_ids[0] for one in found)
    shares = torch.tensor([counts[piece] / 1000 for piece in range(len(logits))])
    assert (shares - (logits / temperature).softmax(0)).abs().max() < 0.04
    assert all(logits[piece] > -math.inf for piece in counts)


def test_sampling_takes_a_beam_of_one_and_any_temperature(shared):
    options = {"sample": True, "max_length": 4}
    assert shared.translate(LINES, beam=1, **options) == shared.translate(LINES, **options)
    assert all(shared.translate(LINES, temperature=1e300, **options))
    assert shared.translate(LINES, temperature=1e-300, **options) == shared.translate(LINES, beam=1, max_length=4)


def test_a_sample_depends_on_the_seed_and_the_line_number_but_not_on_the_chunks(shared):
    lines = [LINES[0]] * 3 + LINES
    whole = ids_of(shared.search(lines, sample=True, seed=7))
    assert ids_of(found for [found] in shared.stream([[line] for line in lines], sample=True, seed=7)) == whole
    assert ids_of(shared.search(lines, sample=True, seed=8)) != whole
    assert not whole[0] == whole[1] == whole[2]


def test_a_stream_answers_each_chunk_before_it_reads_the_next(shared):
    chunks, seen = iter([LINES[:2], LINES[2:]]), []
    results = shared.stream(chunks, progress=lambda stage, done, total: seen.append(done))
    assert (len(next(results)), seen[-1]) == (2, 2)
    assert next(chunks) == LINES[2:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 0}, "`beam` is 0"),
        ({"beam": 2.5}, "Give a whole number"),
        ({"alpha": "1"}, "Give a number"),
        ({"beam": 10**6}, "at most 1,000"),
        ({"n_best": 4}, "Add `beam=4`"),
        ({"alpha": -1}, "`alpha` is -1"),
        ({"alpha": math.nan}, "`alpha` is nan"),
        ({"sample": True, "temperature": 0}, "`temperature` is 0"),
        ({"sample": True, "beam": 2}, "does not go with `sample=True`"),
        ({"top_k": 3}, "`top_k` needs `sample=True`"),
    ],
)
def test_bad_options_are_refused_by_name(shared, options, message):
    with pytest.raises(NmtError, match=message):
        shared.translate([], **options)


def test_one_string_is_not_taken_for_a_list_of_characters(shared):
    with pytest.raises(TypeError, match="list of lines"):
        shared.translate("A frog")
    with pytest.raises(TypeError, match="list of lines"):
        next(shared.stream(["A frog"]))
    with pytest.raises(TypeError, match="list of lines"):
        shared.score(["A", "B"], "ab")


def test_a_model_of_nans_is_an_error():
    broken = translator(model(biases={300: math.nan}))
    with pytest.raises(NmtError, match="NaN"):
        broken.translate(LINES)
    with pytest.raises(NmtError, match="NaN"):
        broken.score(LINES, LINES)


def with_alpha(trained, alpha):
    return replace(trained, metadata=replace(trained.metadata, alpha=alpha))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("alpha", [0.6, 1.2])
def test_an_n_best_list_is_full_and_begins_with_the_plain_translation(seed, alpha):
    """These models are sure of themselves, so the margin alone would leave most lists short."""
    sure = translator(with_alpha(model(seed, biases={300: 4, 301: 3}), alpha))
    options = {"bare": True, "max_length": 12}
    for [plain], n_best in zip(sure.search(LINES, **options), sure.search(LINES, n_best=3, **options), strict=True):
        assert n_best[0].target_ids == plain.target_ids
        ranks = [(translation.finished, translation.score) for translation in n_best[1:]]
        assert len(ranks) == 2 and ranks == sorted(ranks, reverse=True)


def test_exact_and_fast_choose_their_rules_and_exclude_each_other(shared):
    rules = [shared.context(options).search_config.stopping for options in ({"exact": True}, {}, {"fast": True})]
    assert rules == [EXACT, DEFAULT, FAST]
    with pytest.raises(NmtError, match="does not go with"):
        shared.translate(LINES, exact=True, fast=True)


@pytest.mark.parametrize(
    ("model_alpha", "options", "rule"),
    [
        (1.2, {}, DEFAULT),
        (1.2, {"alpha": 0.6}, DEFAULT),
        (0.6, {"alpha": 1.2}, EXACT),
        (2.0, {}, EXACT),
        (0.6, {"min_length": 30}, EXACT),
    ],
)
def test_the_search_is_exact_where_a_hypothesis_may_win_from_far_behind(model_alpha, options, rule):
    assert translator(with_alpha(model(), model_alpha)).context(options).search_config.stopping == rule
