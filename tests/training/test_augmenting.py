import re
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt
from nmt.corpus.prepared import PreparedData
from nmt.recipe.settings import AUGMENTATIONS, TrainingSettings
from nmt.training.data import augmenting
from nmt.training.data.batches import Updates
from tests.corpus.helpers import pairs
from tests.families.pretrained import write_t5
from tests.training.helpers import stop_after, weights

ALL = dict.fromkeys(AUGMENTATIONS, 0.5)


def texts(update):
    return list(
        zip(*(update.vocabulary.decode(side.to_lists()) for side in (update.source, update.target)), strict=True)
    )


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (
            "in_capitals",
            ("Hi %(name)s, see https://a.b/c", "Grüß dich!"),
            ("HI %(name)s, SEE https://a.b/c", "GRÜSS DICH!"),
        ),
        ("in_title_case", ("it's the USA, {user}", "über www.x.de"), ("It's The USA, {user}", "Über www.x.de")),
        ("without_final_mark", ("Who is it?", "Qui est-ce\u202f?"), ("Who is it", "Qui est-ce")),
        ("without_final_mark", ("Wait...", "Warte."), ("Wait...", "Warte.")),
        ("without_final_mark", (".", "."), (".", ".")),
        ("with_typo", ("a 1234 %(name)s", "Wort"), ("a 1234 %(name)s", "Wort")),
    ],
)
def test_what_each_kind_does_and_spares(change, before, after):
    assert getattr(augmenting, change)(before, Random(0)) == after


def test_a_typo_is_one_slip_in_the_source():
    found = {augmenting.with_typo(("cat", "Katze"), Random(seed)) for seed in range(50)}
    assert found == {(source, "Katze") for source in ("cta", "ct", "caat", "cst")}


@given(st.integers())
def test_a_span_is_the_same_on_both_sides(seed):
    source, target = augmenting.with_span(("I saw Anna in town", "Anna sah ich in {0}"), Random(seed))
    assert target == re.fullmatch(r"I saw (\S+) in town", source)[1] + " sah ich in {0}" and "Anna" not in target
    source, target = augmenting.with_span(("Yes", "Ja"), Random(seed))
    assert source != "Yes" and source.replace("Yes", "Ja") == target


def test_the_share_that_is_asked_for_is_changed_and_tags_stay():
    data = PreparedData.open(
        nmt.prepare(pairs(400), source="en", target="de", both_directions=True, vocab_size=320).folder
    )
    plain, loud = (Updates(data, TrainingSettings(batch_tokens=10**6, capitals=share))[1] for share in (0, 0.3))
    changed = [(old, new) for old, new in zip(texts(plain), texts(loud), strict=True) if old != new]
    assert len(changed) / data.pairs == pytest.approx(0.3, abs=0.06)
    assert all(new == (old[0].upper(), old[1].upper()) for old, new in changed)
    assert [ids[0] for ids in plain.source.to_lists()] == [ids[0] for ids in loud.source.to_lists()]


def test_an_update_depends_on_its_step_alone_and_fits_the_model(small_data):
    data = PreparedData.open(small_data)
    one, other = (Updates(data, TrainingSettings(batch_tokens=10**6, **ALL), data.longest + 1) for _ in range(2))
    first, second = one[1], one[2]
    assert set(texts(first)) != set(texts(second)) and texts(second) == texts(other[2])
    assert max(first.source.lengths.max(), first.target.lengths.max()) <= data.longest


def test_a_stopped_run_ends_in_the_same_bytes(tiny):
    settings = [f"training.{key}={share}" for key, share in ALL.items()]
    nmt.train(tiny, out="plain")
    nmt.train(tiny, out="whole", overrides=settings)
    stop_after(3, tiny, out="broken", overrides=settings)
    nmt.train("broken")
    assert weights("whole") == weights("broken") != weights("plain")


def test_a_change_that_the_vocabulary_cannot_spell_is_dropped():
    write_t5(Path("t5"))
    vocabulary = nmt.Translator.load("t5", precision="float32").vocabulary
    pair = tuple(vocabulary.encode_line("an eel", target=side) for side in (False, True))
    assert vocabulary.unk not in pair[1]
    augment = augmenting.Augmenter(vocabulary, TrainingSettings(copied_spans=0.5, typos=0.5), 999)
    found = [augment(pair, Random(seed)) for seed in range(100)]
    assert any(each != pair for each in found) and not any(vocabulary.unk in target for _, target in found)
