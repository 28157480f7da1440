"""A catalogue for one script of a language is not filled in another."""

from dataclasses import replace
from pathlib import Path

import polib
import pytest

import nmt
from nmt.store.models import save_model
from tests.corpus.readers.helpers import po, xliff1
from tests.documents.helpers import translated
from tests.families.firefox_files import write_tiny_model
from tests.families.helpers import our_model

ENTRY = 'msgid "frog"\nmsgstr ""\n'
CATALOGUES = {
    "a.po": lambda tag: po(ENTRY, f"Language: {tag}"),
    "a.xlf": lambda tag: xliff1(
        '<trans-unit id="1"><source>frog</source></trans-unit>', f'source-language="en" target-language="{tag}"'
    ),
    "a.ts": lambda tag: (
        f'<TS version="2.1" language="{tag}"><context><name>A</name><message><source>frog</source>'
        '<translation type="unfinished"/></message></context></TS>'
    ),
}


def own_model(target):
    model = our_model()
    save_model(Path("runs/mine"), replace(model, metadata=replace(model.metadata, target_language=target)))
    return nmt.Translator.load("runs/mine")


@pytest.mark.parametrize("name", CATALOGUES)
@pytest.mark.parametrize(("declared", "target"), [("zh_TW", "zh"), ("sr@latin", "sr"), ("zh_CN", "zh-hant")])
def test_another_script_is_refused(name, declared, target):
    with pytest.raises(nmt.NmtError, match=f"into {declared}, and the model writes {target}"):
        translated(name, CATALOGUES[name](declared), target=target)


@pytest.mark.parametrize("name", CATALOGUES)
@pytest.mark.parametrize(
    ("declared", "target"),
    [
        ("zh_CN", "zh"),
        ("zh_HK", "zh-hant"),
        ("pt_BR", "pt"),
        ("bm", "bam"),
        ("de@quot", "de"),
        ("Spanish (Peru)", "es"),
    ],
)
def test_another_region_or_variant_is_filled(name, declared, target):
    assert "FROG" in translated(name, CATALOGUES[name](declared), target=target)


def test_a_catalogues_name_shows_its_script_too():
    translator = own_model("zh")
    Path("en.json").write_text('{"a": "frog", "b": "pond"}')
    for name in "zh-TW.json", "zh-CN.json":
        Path(name).write_text('{"a": "x"}')
    with pytest.raises(nmt.NmtError, match=r"By its name.*into zh-TW"):
        translator.translate_file("en.json", "zh-TW.json")
    translator.translate_file("en.json", "zh-CN.json")
    assert '"b"' in Path("zh-CN.json").read_text("utf-8")


def test_the_user_may_name_the_script_of_their_own_model_if_it_has_none_on_record(caplog):
    Path("a.po").write_text(po(ENTRY, "Language: zh_MO"))
    translator = own_model("zh")
    with pytest.raises(nmt.NmtError, match=r"If you trained it on that script, give .target=.zh_MO"):
        translator.translate_file("a.po", "out.po")
    translator.translate_file("a.po", "out.po", target="zh_MO")
    assert polib.pofile("out.po")[0].msgstr
    assert caplog.text.count("on record only as zh") == 1

    write_tiny_model("firefox", "en", "zh")
    for other in own_model("zh-hans"), nmt.Translator.load("firefox"):
        with pytest.raises(nmt.NmtError, match="does not fit this model"):
            other.translate_file("a.po", "other.po", target="zh_MO")
