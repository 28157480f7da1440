"""`nmt translate --source --target` and `nmt models`, against a registry on loopback."""

import errno
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import sacrebleu

import nmt
from nmt.families.mozilla import host
from nmt.families.mozilla.registry import Registry
from nmt.system import cache_folder, downloading
from tests.families.mozilla_mirror import LISTING, serving_models, tiny_files

RELEASE = Path(__file__).parents[1] / "releases/a7e3590"
LINES = ["The dog sleeps.", "She bought bread and tea."]
TEXT = "".join(f"{line}\n" for line in LINES)
SEEDS = {"de-en": 0, "en-de": 1, "en-fr": 2, "fr-en": 3}


@pytest.fixture
def mirror():
    with serving_models() as mirror:
        yield mirror


@pytest.fixture
def translate(cli, mirror):
    def run(source="de", target="en", *more, mirror=mirror.url, status=0):
        arguments = ["--source", source, "--target", target, "--mirror", mirror, "--bare", *more]
        outcome = cli("translate", *arguments, stdin=TEXT, status=status)
        assert "Traceback" not in outcome.err and (outcome.out == "") == bool(status)
        return outcome

    return run


@pytest.fixture
def models(cli, mirror):
    return lambda *arguments, status=0: cli("models", "--mirror", mirror.url, *arguments, status=status)


def by_folder(pair, lines=LINES, seed=None):
    """What the same model gives when it is opened from its files, with no registry."""
    seed = SEEDS[pair] if seed is None else seed
    folder = Path(f"files-{pair}-{seed}")
    folder.mkdir(exist_ok=True)
    for name, content in tiny_files(*pair.split("-"), seed).items():
        (folder / name).write_bytes(content)
    return nmt.Translator.load(folder).translate(lines, bare=True, quiet=True)


def cached(pattern="model.*.bin"):
    return sorted(cache_folder().glob(f"firefox/*/[!.]*/{pattern}"))


def test_a_pair_is_downloaded_once_and_then_needs_no_request(translate, mirror):
    first = translate()
    assert first.out.splitlines() == by_folder("de-en") != by_folder("fr-en")
    assert f"Using Firefox's model for de to en (tiny), from {mirror.url}. Licence: MPL-2.0.\n" in first.err
    assert mirror.requests == [LISTING, mirror.path("de-en", "vocab"), mirror.path("de-en")]

    second = translate("DE", "en-US")
    assert (second.out, len(mirror.requests)) == (first.out, 3)
    assert "Downloading" in first.err and "Downloading" not in second.err


def test_another_pair_goes_through_english(translate):
    outcome = translate("de", "fr")
    assert outcome.out.splitlines() == by_folder("en-fr", by_folder("de-en"))
    assert outcome.err.count("Licence") == 1
    assert "models for de to en (tiny) and then en to fr (tiny)" in outcome.err


def test_python_needs_the_languages_only_once(mirror):
    translator = nmt.Translator.load(source="German", target="fr_CA", mirror=mirror.url)
    assert translator.translate(LINES, bare=True) == by_folder("en-fr", by_folder("de-en"))
    translator.add_to_memory("Guten Tag.", "Bonjour.")
    assert translator.translate(["Guten Tag."]) == ["Bonjour."]
    with pytest.raises(nmt.NmtError, match="target='de'"):
        translator.translate(LINES, target="de")
    Path("in.pot").write_text('msgid "Guten Tag."\nmsgstr ""\n')
    translator.translate_file("in.pot", "out.po")
    assert "Language: fr_CA" in Path("out.po").read_text("utf-8")


def test_score_translates_by_pair(cli, mirror):
    references = [f"{line} x" for line in by_folder("en-fr", by_folder("de-en"))]
    Path("in").write_text(TEXT)
    Path("ref").write_text("".join(f"{line}\n" for line in references), "utf-8")
    arguments = ["--input", "in", "--ref", "ref", "--source", "de", "--target", "fr", "--mirror", mirror.url]
    scores = json.loads(cli("score", *arguments, "--bare", "--json").out)
    assert scores["chrf"] == pytest.approx(sacrebleu.corpus_chrf([r[:-2] for r in references], [references]).score)


def test_the_default_host_is_laid_out_as_a_mirror_is(cli, mirror, monkeypatch):
    monkeypatch.setattr(host, "MOZILLA", mirror.url)
    monkeypatch.delenv("NMT_MIRROR")
    outcome = cli("translate", "--source", "de", "--target", "en", "--bare", stdin=TEXT)
    assert outcome.out.splitlines() == by_folder("de-en")
    assert "for de to en (tiny). Licence" in outcome.err


def test_no_test_reaches_the_default_host(monkeypatch):
    assert not Registry().host.is_url
    monkeypatch.delenv("NMT_MIRROR")
    assert Registry().host.address == "none://mozilla"


def test_a_named_model_loads_no_code_for_downloading_or_pivoting():
    program = "import sys, nmt; nmt.Translator.load(sys.argv[1]).translate(['One.']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, RELEASE / "finished"], text=True).split()
    assert "nmt.translating.choosing" in loaded
    assert {"nmt.families.firefox", "nmt.system.downloading", "nmt.translating.pivoting"}.isdisjoint(loaded)


def test_a_mirror_may_be_a_folder_or_come_from_the_environment(cli, translate, mirror, monkeypatch):
    assert "db/models.json (there is no such file). Copy " in translate(mirror="copy", status=1).err
    mirror.write("copy")
    assert translate(mirror="copy").out.splitlines() == by_folder("de-en")
    Path("copy", mirror.path("en-fr")).write_bytes(gzip.compress(b"other"))
    assert "unpacks to 5 bytes" in translate("en", "fr", mirror="copy", status=1).err
    assert Path("copy", mirror.path("en-fr")).exists()

    shutil.rmtree("copy")
    monkeypatch.setenv("NMT_MIRROR", "./copy/")
    assert cli("translate", "--source=de", "--target=en", "--bare", stdin=TEXT).out.splitlines() == by_folder("de-en")
    assert mirror.requests == []


def test_one_mirrors_models_are_not_anothers(translate, models, mirror):
    translate()
    with serving_models(["fr-en", "de-en"]) as other:
        assert translate(mirror=other.url).out.splitlines() == by_folder("de-en", seed=1)
    assert translate().out.splitlines() == by_folder("de-en")
    assert f"also has models from {other.url}" in models("--remove").err
    assert len(cached()) == 1


def test_a_cached_language_does_not_stand_in_for_a_better_match(translate, mirror):
    for seed, pair in enumerate(["en-zh", "en-zh_hant", "en-nb", "en-no"]):
        mirror.add(pair, seed=seed)
    for typed, code in ("zh", "zh"), ("zh-TW", "zh-Hant"), ("nb", "nb"), ("no", "no"):
        assert f"for en to {code} (tiny)" in translate("en", typed).err


def test_an_unknown_pair_says_what_is_on_offer(translate, mirror):
    mirror.add("en-fi", status="Nightly")
    error = translate("de", "fi", status=1).err
    assert "--target fi is not among the target languages" in error and "one of: de, en, fr." in error
    assert mirror.requests == [LISTING]

    mirror.add("en-fi", architecture="base")
    assert "en to fi (base)" in translate("de", "fi").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.txt"], "does not exist"),
        (["--glossary", "absent.csv"], "--glossary absent.csv"),
        (["--memory", "absent.tmx"], "--memory absent.tmx"),
        (["--beam", "0"], "--beam is 0"),
        (["--n-best", "5"], "Add --beam 5"),
        (["--top-k", "3"], "needs --sample"),
        (["--device", "tpu"], "tpu"),
        (["--out", "."], "folder"),
        (["--model", "runs/any"], "--mirror is for Firefox's models"),
        (["--source", " "], "is not a language"),
    ],
)
def test_bad_arguments_cost_no_request(translate, mirror, arguments, message):
    assert message in translate("de", "en", *arguments, status=1).err
    assert mirror.requests == []


# Broken downloads


@pytest.mark.parametrize("faults", [["cut"], ["cut", "cut", "cut", "cut"], ["stall"], ["cut", "hang up"]], ids=str)
def test_a_download_that_breaks_off_resumes(translate, mirror, monkeypatch, faults):
    monkeypatch.setattr(downloading, "_TIMEOUT_SECONDS", 1)
    mirror.fail("model.deen", *faults)
    if "hang up" in faults:
        assert "Could not download" in translate(status=1).err
    assert translate().out.splitlines() == by_folder("de-en")
    assert mirror.requests.count(mirror.path("de-en")) == len(faults) + 1
    assert not list(cache_folder().rglob("*.part"))


@pytest.mark.parametrize("file", ["models.json", "vocab.deen", "model.deen"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(404, "404"), (500, "500"), ("hang up", "closed"), ("html", " not a "), ("cut", "stop")],
)
def test_a_failed_download_names_its_cause_and_the_next_one_works(translate, mirror, file, fault, cause):
    mirror.fail(file, fault, forever=True)
    Path("out.txt").write_text("Earlier work.")
    error = translate("de", "en", "--out", "out.txt", status=1).err.splitlines()[-1]
    assert error.startswith(f"Error: Could not download {mirror.url}/") and file in error and cause in error
    assert (cached("*"), Path("out.txt").read_text()) == ([], "Earlier work.")
    mirror.faults.clear()
    assert translate().out.splitlines() == by_folder("de-en")


def flipped(content):
    return content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]


@pytest.mark.parametrize(
    ("role", "change", "cause"),
    [
        ("model", lambda content: gzip.compress(flipped(content), 1), "does not have the registry's SHA-256"),
        ("model", lambda content: gzip.compress(content[:-1], 1), "and the registry says"),
        ("model", lambda content: gzip.compress(content + bytes(5_000_000), 1), "unpacks to more than"),
        ("model", lambda content: gzip.compress(content * 3, 0), "were expected"),
        ("vocab", lambda content: flipped(gzip.compress(content, 0)), "not a whole gzip file"),
        ("vocab", lambda content: gzip.compress(bytes(21_000_000), 1), "unpacks to more than"),
        ("vocab", lambda content: gzip.compress(b"<html></html>"), "cannot be used"),
        ("vocab", lambda content: b"", "cannot be used"),
    ],
)
def test_another_file_than_the_registrys_is_never_used_or_kept(translate, mirror, role, change, cause):
    path = mirror.path("de-en", role)
    mirror.files[path] = change(gzip.decompress(mirror.files[path]))
    assert cause in translate(status=1).err
    assert [file.name for file in cache_folder().rglob("*") if file.is_file()] == ["models.json"]


def test_a_path_is_asked_for_as_it_is_spelt(translate, mirror):
    odd = "models/%2e%2e/a b?c#ü.gz"
    mirror.files[odd] = mirror.files.pop(mirror.path("de-en"))
    mirror.models["de-en"][0]["files"]["model"]["path"] = odd
    assert translate().out.splitlines() == by_folder("de-en")


# The cache


def test_offline_a_cached_pair_works_and_another_is_refused(translate, models, mirror):
    expected = translate("de", "fr").out
    mirror.fail("", "hang up", forever=True)
    mirror.requests.clear()
    assert translate("de", "fr").out == expected
    assert translate("en", "fr").out.splitlines() == by_folder("en-fr")
    assert mirror.requests == []

    assert "Could not download" in translate("fr", "de", status=1).err.splitlines()[-1]
    listed = models()
    assert [line.split()[:2] for line in listed.out.splitlines()[1:]] == [["de", "en"], ["en", "fr"]]
    assert "Only the cached models are listed" in listed.err
    assert "Could not download" in models("--download", status=1).err
    assert len(cached()) == 2


def test_offline_a_cached_route_will_do_though_a_better_one_is_known(translate, models, mirror):
    expected = translate("de", "fr").out
    mirror.add("de-fr", seed=5)
    models()
    mirror.fail("", "hang up", forever=True)
    assert translate("de", "fr").out == expected
    mirror.faults.clear()
    assert translate("de", "fr").out.splitlines() == by_folder("de-fr", seed=5)


def test_offline_with_no_cache_is_one_message(translate, models, mirror):
    mirror.stop()
    for outcome in translate(status=1), models(status=1):
        assert outcome.err.count("\n") == 1 and "refused" in outcome.err and "--mirror" in outcome.err


@pytest.mark.parametrize("pattern", ["model.*", "vocab.*", "released.json"])
@pytest.mark.parametrize("damage", [flipped, lambda content: content[: len(content) // 2], None])
def test_a_damaged_cache_is_fetched_again(translate, mirror, pattern, damage):
    expected = translate().out
    [path] = cached(pattern)
    original = path.read_bytes()
    path.write_bytes(damage(original)) if damage else path.unlink()
    outcome = translate()
    assert "is damaged, and is fetched again" in outcome.err
    assert (outcome.out, path.read_bytes()) == (expected, original)


def test_a_damaged_copy_of_the_registry_does_no_harm(translate, mirror):
    expected = translate().out
    next(cache_folder().rglob("models.json")).write_text("{")
    assert (translate().out, len(mirror.requests)) == (expected, 3)


def test_a_read_only_cache_serves_what_it_has(translate, models, monkeypatch):
    """Root may write anywhere, so the system's refusal is simulated."""
    expected = translate().out

    def refusing(call):
        def guarded(path, *arguments, **keywords):
            if str(cache_folder()) in str(path) and (call is not os.open or arguments[0] & os.O_CREAT):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))
            return call(path, *arguments, **keywords)

        return guarded

    for name in ("open", "mkdir", "utime"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    assert translate().out == expected
    assert len(models().out.splitlines()) == 5
    assert "Read-only file system. Point XDG_CACHE_HOME elsewhere" in translate("en", "fr", status=1).err


def test_a_cache_that_cannot_be_made_is_named(translate):
    Path(".cache").write_text("This is a file.")
    assert "Point XDG_CACHE_HOME elsewhere" in translate(status=1).err


def test_a_full_disk_is_noticed_before_the_download(translate, mirror, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "has 1 kB free" in translate(status=1).err
    assert mirror.requests == [LISTING]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", [".bin.gz.part", ".bin"])
def test_a_disk_that_fills_up_is_not_blamed_on_the_network(translate, monkeypatch, suffix):
    def open_full(path, mode="r", *arguments, real=Path.open, **keywords):
        is_full = path.name.endswith(suffix) and mode == "wb"
        return real(Path("/dev/full") if is_full else path, mode, *arguments, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_full)
        assert "No space left on device. Make room" in translate(status=1).err
    assert translate().out.splitlines() == by_folder("de-en")


def test_threads_share_one_download(mirror):
    registry = Registry(mirror.url)
    with ThreadPoolExecutor(6) as threads:
        opened = list(threads.map(lambda _: registry.open(*registry.route("de", "en")), range(6)))
    assert {(model.metadata.languages, model.metadata.licence) for model in opened} == {(("de", "en"), "MPL-2.0")}
    assert len(mirror.requests) == 3


def start(mirror):
    Path("in.txt").write_text(TEXT)
    command = [sys.executable, "-m", "nmt", "translate", "in.txt", "--source=de", "--target=en", "--bare"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "encoding": "utf-8"}
    return subprocess.Popen([*command, "--mirror", mirror.url], **pipes)


@pytest.mark.slow
def test_a_second_process_waits_for_the_firsts_download(mirror):
    mirror.fail("model.deen", "stall")
    with start(mirror) as first:
        assert mirror.stalled.wait(60)
        mirror.fail("model.deen", "stall", forever=True)  # The first may time out and ask again meanwhile.
        with start(mirror) as second:
            assert any(line.startswith("Waiting for another download of de to en") for line in second.stderr)
            mirror.resume.set()
            assert first.communicate()[0].splitlines() == second.stdout.read().splitlines() == by_folder("de-en")
    assert (first.returncode, second.returncode) == (0, 0)
    assert mirror.requests.count(mirror.path("de-en", "vocab")) == 1


@pytest.mark.parametrize("signum", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_an_interrupted_download_resumes(translate, mirror, signum):
    mirror.fail("model.deen", "stall")
    with start(mirror) as process:
        while process.poll() is None and not any(part.stat().st_size for part in cache_folder().rglob("model*.part")):
            time.sleep(0.02)
        process.send_signal(signum)
        out, err = process.communicate()
    assert (process.returncode, out, cached()) == (130 if signum == signal.SIGINT else -signum, "", [])
    assert "Traceback" not in err
    assert translate().out.splitlines() == by_folder("de-en")
    assert mirror.starts[-1] > 0


# `nmt models`


def test_models_lists_what_is_released_and_what_is_cached(translate, models, mirror):
    mirror.add("en-ja", scores={"chrf": 38.04})
    mirror.add("en-fi", status=None)
    translate()
    rows = [" ".join(line.split()) for line in models().out.splitlines()]
    size = f"{mirror.models['de-en'][0]['files']['model']['uncompressedSize'] / 1000:.0f} kB"
    assert rows[0] == "Source Target Architecture Size BLEU chrF COMET Licence Cached"
    assert rows[1] == f"de en tiny {size} 31.2 60.5 86.5 MPL-2.0 yes"
    assert rows[4:] == [f"en ja tiny {size} 38.0 MPL-2.0", f"fr en tiny {size} 31.2 60.5 86.5 MPL-2.0"]

    [row] = json.loads(models("--source", "deu", "--json").out)
    assert nmt.Translator.load(row["folder"]).translate(LINES, bare=True) == by_folder("de-en")
    assert "--target fi is not among" in models("--target", "fi", status=1).err


def test_models_downloads_ahead_and_removes(translate, models, mirror):
    assert "No model is cached" in models("--download").err
    assert "does not go with" in models("--download", "--remove", status=1).err
    assert mirror.requests == []
    models("--source=de", "--source=fr", "--target=de", "--target=fr", "--download")
    mirror.fail("", "hang up", forever=True)
    mirror.requests.clear()
    assert translate("fr", "de").out.splitlines() == by_folder("en-de", by_folder("fr-en"))

    assert "Removed de to en, en to fr (" in models("--source=de", "--target=fr", "--remove").err
    assert "No such model is cached" in models("--source=de", "--remove").err
    assert [path.name.split(".")[1] for path in cached()] == ["ende", "fren"]
    assert mirror.requests == []

    mirror.faults = {"model.deen": ["cut", 500]}
    translate(status=1)
    models("--remove")
    assert [file.name for file in cache_folder().rglob("*") if file.is_file()] == ["models.json"]


def test_a_newer_release_is_used_only_once_it_is_asked_for(translate, models, mirror):
    translate()
    mirror.add("de-en", seed=7, architecture="base-memory", scores={"comet22": 0.9})
    assert "an older one" in models().out
    assert translate().out.splitlines() == by_folder("de-en")

    mirror.fail("base-memory", 500)
    models("--download", status=1)
    assert translate().out.splitlines() == by_folder("de-en")
    assert "an older one" not in models("--download").out
    assert translate().out.splitlines() == by_folder("de-en", seed=7)
    assert len(cached()) == 1


# Runs


def add_run(name, source="en", target="de"):
    """A copy of a real run, which claims these languages, and is the newest."""
    record = shutil.copytree(RELEASE / "finished", Path("runs", name)) / "model.json"
    content = json.loads(record.read_bytes())
    content["about"] |= {"source_language": source, "target_language": target}
    record.write_text(json.dumps(content))
    os.utime(record, (len(os.listdir("runs")),) * 2)


@pytest.mark.parametrize(
    ("runs", "languages", "note"),
    [
        ([("en", "de")], ["--source=en", "--target=de-AT"], "Using runs/0, the newest run."),
        ([("en", "de")], ["--source=de", "--target=en"], "No run under runs/ translates de to en.\nUsing Firefox's"),
        ([("en", "fr"), ("en", "fr"), ("en", "de")], ["--source=en", "--target=fr"], "Using runs/1, the newest run t"),
        ([("en", "fr"), ("en", "de")], ["--target=fr"], "Using runs/0, the newest run that translates into fr."),
        ([("en", "fr"), ("en", "de")], ["--source=en"], "Using runs/1, the newest run."),
        ([("en", "fr"), ("en", "de")], [], "Using runs/1, the newest run."),
        ([("en", "fr"), (None, None)], ["--source=en", "--target=fr"], "runs/1 does not name its languages"),
        ([("source", "target")], ["--source=en", "--target=fr"], "runs/0 does not name its languages"),
        ([(None, None), ("en", "de")], ["--source=en", "--target=fr"], "Using Firefox's"),
        ([("en", "fur")], ["--source=en", "--target=fr"], "Using Firefox's"),
        ([("en", "fur")], ["--source=en", "--target=fur"], "Using runs/0"),
    ],
)
def test_a_run_that_fits_comes_before_firefox(cli, mirror, runs, languages, note):
    for number, pair in enumerate(runs):
        add_run(str(number), *pair)
    outcome = cli("translate", *languages, "--mirror", mirror.url, "--bare", stdin=TEXT)
    assert note in outcome.err
    assert bool(mirror.requests) == ("Firefox's" in note)
    assert (outcome.out == cli("translate", "--model=runs/0", "--bare", stdin=TEXT).out) == ("Firefox's" not in note)


@pytest.mark.parametrize(
    ("run", "languages", "status", "message"),
    [
        ("both", ["--source=de", "--target=en"], 0, "Using runs/both"),
        ("both", ["--target=de"], 0, "Using runs/both"),
        ("both", [], 1, "several pairs of languages"),
        ("both", ["--source=en", "--target=fr"], 0, "Using Firefox's"),
        ("both", ["--target=fr"], 1, "not among this model's target languages"),
        ("nllb", ["--source=fr", "--target=de"], 0, "Using runs/nllb"),
        ("t5", ["--source=de", "--target=en"], 0, "Using Firefox's"),
    ],
)
def test_a_run_with_several_languages_fits_each_of_its_pairs(cli, mirror, run, languages, status, message):
    shutil.copytree(RELEASE.with_name("8ed1684") / run, Path("runs", run))
    assert message in cli("translate", *languages, "--mirror", mirror.url, "--bare", stdin=TEXT, status=status).err


def test_a_damaged_run_is_never_passed_over_in_silence(translate, mirror):
    add_run("old", "de", "en")
    add_run("new")
    Path("runs/old/vocabulary.json").write_text("{")
    for checkpoints in Path("runs").glob("*/checkpoints"):
        shutil.rmtree(checkpoints)
    assert "runs/old is passed over" in translate().err
    Path("runs/new/vocabulary.json").write_text("{")
    assert "runs/new/vocabulary.json is damaged" in translate(status=1).err


def test_too_few_languages_get_the_way_to_firefox(cli):
    assert "such as --source de and --target en" in cli("translate", status=1).err
    assert "give --source too" in cli("translate", "--target=fr", status=1).err
    add_run("mine")
    error = cli("translate", "--source=fr", status=1).err
    assert "only source language is en" in error and "give --target too" in error
