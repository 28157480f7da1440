"""The named corpora. WMT14 runs on look-alike archives: the real manifest, with only hosts, sums and counts changed."""

import gzip
import hashlib
import io
import json
import socket
import tarfile
from collections import defaultdict
from pathlib import Path

import pytest
import yaml

from nmt.corpus import published
from nmt.corpus.prepared import PreparedData
from tests.corpus.helpers import contents, pairs, serving, training_pairs, write

PUBLISHED = yaml.safe_load(published.MANIFEST.read_bytes())
LINES = 30
TRAINING_MEMBERS = {
    "training-parallel-europarl-v7.tgz": ["training/europarl-v7.{}-en.{}"],
    "training-parallel-commoncrawl.tgz": ["./commoncrawl.{}-en.{}"],
    "training-parallel-nc-v9.tgz": ["training/news-commentary-v9.{}-en.{}"],
    "training-parallel-un.tgz": ["un/undoc.2000.{}-en.{}"],
}


def text(origin, side, end="."):
    return [f"{origin} {pair[side != 'en'][:-1]}{end}" for pair in pairs(LINES)]


def look_alikes():
    members = defaultdict(dict)
    for language in "cs", "de", "fr":
        for side in language, "en":
            for archive, (pattern,) in TRAINING_MEMBERS.items():
                lines = text(f"{archive.split('-')[2][:2]}-{language}", side)
                if "nc-v9" in archive:  # each side has its own stray separators, and one pair an empty side
                    row = 3 if side == "en" else 9
                    lines[row] = lines[row].replace(" ", "\r", 1).replace(" ", "\u2028", 1)
                    lines[5] = lines[5].replace(" ", "\0", 1)  # which must read as a space
                    lines[-1] = "" if side == "en" else lines[-1]
                members[archive][pattern.format(language, side)] = "\n".join([*lines, ""]).encode()
            members["dev.tgz"][f"dev/newstest2013.{side}"] = "\n".join([*text("dev", side), ""]).encode()
            segments = [f'<seg id="{n}">{line}</seg>' for n, line in enumerate(text("test", side, " &amp; <x."), 1)]
            sgml = "\n".join(['<srcset setid="newstest2014">', '<doc docid="a">', "<p>", *segments, "</p>", "</doc>"])
            role = "src" if side == "en" else "ref"
            members["test-full.tgz"][f"test-full/newstest2014-{language}en-{role}.{side}.sgm"] = sgml.encode()
    for side in "en", "fr":
        packed = gzip.compress("\n".join([*text("giga", side), ""]).encode())
        members["training-giga-fren.tar"][f"giga-fren.release2.fixed.{side}.gz"] = packed
    return {name: tar(name, files) for name, files in members.items()}


def tar(name, members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz" if name.endswith("tgz") else "w") as archive:
        for member, content in members.items():
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def use_manifest(monkeypatch, url, files, lines=LINES):
    manifest = yaml.safe_load(yaml.safe_dump(PUBLISHED))
    for download in manifest["downloads"]["wmt14"]:
        name, algorithm = download["url"].rpartition("/")[2], download["checksum"].partition(":")[0]
        checksum = f"{algorithm}:{hashlib.new(algorithm, files[name]).hexdigest()}"
        download.update(url=f"{url}/{name}", size=len(files[name]), checksum=checksum)
    for corpus in manifest["corpora"].values():
        corpus["text_bytes"] = 1000
        for part in *corpus["train"], corpus["valid"], corpus["test"]:
            part["lines"] = lines
    Path("corpora.yaml").write_text(yaml.safe_dump(manifest))
    monkeypatch.setattr(published, "MANIFEST", Path("corpora.yaml"))
    monkeypatch.delenv("NMT_MIRROR", raising=False)


@pytest.fixture
def statmt(monkeypatch):
    with serving(look_alikes()) as server:
        use_manifest(monkeypatch, server.url, server.files)
        yield server


def test_the_manifest_adds_up_to_the_published_totals():
    totals = {name: sum(part["lines"] for part in entry["train"]) for name, entry in PUBLISHED["corpora"].items()}
    assert (totals["wmt14-en-de"], totals["wmt14-en-fr"]) == (4_520_620, 40_842_333)


def test_bare_prepare_makes_wmt14_en_de_through_a_bad_connection(cli, statmt):
    statmt.redirects, statmt.honours_ranges, statmt.cuts = True, False, [200]
    outcome = cli("prepare")
    data = PreparedData.open("prepared/wmt14-en-de")
    expected = [zip(text(part, "en"), text(part, "de"), strict=True) for part in ("eu-de", "co-de", "nc-de")]
    assert training_pairs(data) == [pair for part in expected for pair in part][:-1]
    assert data.text("valid") == (text("dev", "en"), text("dev", "de"))
    assert data.text("test") == (text("test", "en", " &amp; <x."), text("test", "de", " &amp; <x."))
    assert outcome.err.startswith("Downloading ") and " kB into " in outcome.err
    assert outcome.out.endswith("Next: nmt train base\n")
    assert not {"training-parallel-un.tgz", "training-giga-fren.tar"} & {name for name, _ in statmt.requests}


def test_french_reads_the_nested_gzip_and_reuses_the_cache(cli, statmt):
    cli("prepare", "wmt14-en-de")
    statmt.requests.clear()
    cli("prepare", "wmt14-fr-en")
    assert {name for name, _ in statmt.requests} == {"training-parallel-un.tgz", "training-giga-fren.tar"}
    data = PreparedData.open("prepared/wmt14-fr-en")
    assert (data.source_language, data.pairs) == ("fr", 5 * LINES - 1)
    assert training_pairs(data)[-LINES:] == list(zip(text("giga", "fr"), text("giga", "en"), strict=True))


def test_a_mirror_gives_the_same_bytes_as_a_download(cli, statmt, monkeypatch):
    Path("mirror").mkdir()
    for name, content in statmt.files.items():
        Path("mirror", name).write_bytes(content)
    with monkeypatch.context() as patch:
        patch.setenv("NMT_MIRROR", "mirror")
        assert cli("prepare", "wmt14-en-fr", "--out", "mirrored").out.endswith("base-en-fr --data mirrored\n")
    assert statmt.requests == []
    cli("prepare", "wmt14-en-fr", "--out", "downloaded")
    assert contents("mirrored") == contents("downloaded")


def test_a_wrong_line_count_prepares_nothing(cli, statmt, monkeypatch):
    use_manifest(monkeypatch, statmt.url, statmt.files, lines=LINES + 1)
    assert "has 30 lines, but corpora.yaml expects 31" in cli("prepare", status=1).err
    assert not Path("prepared/wmt14-en-de").exists()


def test_a_missing_member_is_named(cli, statmt, monkeypatch):
    statmt.files["dev.tgz"] = tar("dev.tgz", {"../dev/newstest2013.en": b"Outside.\n"})
    use_manifest(monkeypatch, statmt.url, statmt.files)
    assert "does not hold dev/newstest2013.en" in cli("prepare", status=1).err


def test_without_a_network_one_message_names_the_files_the_mirror_and_the_demo(cli, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_manifest(monkeypatch, f"http://127.0.0.1:{closed.getsockname()[1]}", look_alikes())
        message = cli("prepare", status=1).err
    assert message.count("Error:") == 1
    for needed in "europarl-v7.tgz", "commoncrawl.tgz", "nc-v9.tgz", "test-full.tgz", "--mirror", "nmt prepare demo":
        assert needed in message


@pytest.mark.parametrize(("name", "source", "ending"), [("demo", "en", "demo"), ("demo-de-en", "de", "--minutes 10")])
def test_the_demo_needs_no_network_and_its_test_sentences_are_unseen(cli, name, source, ending):
    assert cli("prepare", name).out.endswith(f" {ending}\n")
    data = PreparedData.open(f"prepared/{name}")
    sources = {source for source, _ in training_pairs(data)}
    assert data.source_language == source
    assert any(line.startswith({"en": "The ", "de": "Der "}[source]) for line in sources)
    assert not sources & set(data.text("test")[0])


def test_a_recipe_gives_the_corpus_its_settings_and_the_folder(cli, statmt):
    Path("mine.yaml").write_text(
        "data: {corpus: wmt14-de-en, folder: here, vocab_size: 350, lowercase: true, max_length: 20}"
    )
    assert cli("prepare", "mine.yaml").out.endswith("Next: nmt train mine.yaml\n")
    data = PreparedData.open("here")
    assert (data.source_language, len(data.vocabulary), data.vocabulary.lowercase) == ("de", 350, True)
    assert data.longest <= 20


@pytest.mark.parametrize(
    ("file", "name"), [("my.yaml", "my"), ("recipes/my.yaml", "my"), ("recipes/my.yaml", "recipes/my")]
)
def test_a_recipe_is_found_under_the_names_that_train_takes(cli, statmt, file, name):
    Path("recipes").mkdir()
    Path(file).write_text("data: {corpus: wmt14-de-en, folder: here, vocab_size: 350}")
    assert cli("prepare", name).out.endswith(f"Next: nmt train {name}\n")
    assert PreparedData.open("here").source_language == "de"


def test_a_recipes_max_ratio_decides_which_pairs_stay_unless_the_option_is_given(cli, statmt):
    def kept(*options):
        shown = cli("prepare", "mine.yaml", "--dump", *options).out
        return [tuple(json.loads(line).values()) for line in shown.splitlines()]

    Path("mine.yaml").write_text("data: {corpus: wmt14-en-de, max_ratio: 1.0625}")
    every = kept("--max-ratio", "inf")
    close = [pair for pair in every if 16 * (max(map(len, pair)) + 10) <= 17 * (min(map(len, pair)) + 10)]
    assert kept() == close
    assert 0 < len(close) < len(every) == 3 * LINES - 1
    cli("prepare", "mine.yaml")
    assert training_pairs(PreparedData.open("prepared/wmt14-en-de")) == close


def test_mistaken_names_get_a_way_out(cli):
    assert "no such file, corpus or recipe" in cli("prepare", "~$terms.xlsx", status=1).err
    assert "no recipe my.yaml" in cli("prepare", "my.yaml", status=1).err
    assert "Did you mean multi30k-en-de?" in cli("prepare", "multi30-en-de", status=1).err
    assert "demo-de-en" in cli("prepare", "demo", "--source", "de", status=1).err


def test_multi30k_has_its_published_counts(cli, corpora):
    outcome = cli("prepare", "multi30k-en-de", "--mirror", corpora / "multi30k")
    data = PreparedData.open("prepared/multi30k-en-de")
    assert (data.pairs, len(data.text("valid")[0]), len(data.text("test")[0])) == (29_000 - 5, 1014, 1000)
    assert data.path("test", "target").read_bytes() == gzip.decompress(
        (corpora / "multi30k/test_2016_flickr.de.gz").read_bytes()
    )
    assert "1 by source, 0 by pair" in outcome.out
    assert outcome.out.endswith("Next: nmt train multi30k\n")
    assert "Warning" not in outcome.err


def test_a_named_corpus_keeps_the_pairs_that_a_given_set_shares_with_it(cli, statmt):
    write("seen", list(zip(text("eu-de", "en"), text("eu-de", "de"), strict=True)))
    assert f"{LINES} by source, {LINES} by pair" in cli("prepare", "wmt14-en-de", "--test", "seen").out
    assert PreparedData.open("prepared/wmt14-en-de").pairs == 3 * LINES - 1
