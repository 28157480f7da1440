import pytest

from nmt.errors import NmtError
from tests.corpus.readers.helpers import read, sides, table, tmx, unit


def memory(*tags):
    return {"a.tmx": tmx("".join(unit(**{"en": "one", tag: tag}) for tag in tags))}


def xliff(*tags):
    one = '<file source-language="en" target-language="{}"><trans-unit>{}</trans-unit></file>'
    return {"a.xlf": f"<xliff>{''.join(one.format(tag, sides('one', tag)) for tag in tags)}</xliff>"}


def columns(*tags):
    return {"a.csv": table([("en", *tags), ("one", *(f"{tag} " for tag in tags))])}


def aligned(*tags):
    return {"a.en": "one\n"} | {f"a.{tag}": f"{tag}\n" for tag in tags}


@pytest.mark.parametrize("files", [memory, xliff, columns, aligned])
class TestARegionThatTheUserNames:
    @pytest.mark.parametrize("target", ["zh-Hant", "zh_TW", "zh-Hant-TW"])
    def test_is_the_only_one_read(self, files, target, caplog):
        assert read(files("zh-Hans-CN", "zh-Hant-TW"), source="en", target=target)[0] == [("one", "zh-Hant-TW")]
        assert caplog.messages == []

    def test_draws_a_warning_if_the_file_has_another(self, files, caplog):
        assert read(files("pt-PT"), source="en", target="pt-BR")[0] == [("one", "pt-PT")]
        (warning,) = caplog.messages
        assert "has no pt-BR, so its pt-pt is read" in warning

    def test_is_refused_if_the_file_has_several_others(self, files):
        with pytest.raises(NmtError, match=r"has no zh-Hans, but zh-cn, zh-tw\. .* --target"):
            read(files("zh-CN", "zh-TW"), source="en", target="zh-Hans")


@pytest.mark.parametrize("files", [memory, xliff])
def test_a_region_is_found_however_late_it_comes(files, caplog):
    assert read(files(*["pt-PT"] * 1100, "pt-BR"), source="en", target="pt-BR")[0] == [("one", "pt-BR")]
    assert caplog.messages == []
