import bz2
import gzip
import json
import lzma
import os
import pty
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from nmt.cli import main, terminal
from nmt.store.models import save_model
from nmt.translating.files import lines as file_lines
from nmt.translating.translation import Translation
from tests.engines.helpers import LINES, model, translator

TEXT = "".join(f"{line}\n" for line in LINES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_model(folder, model())
    return folder


@pytest.fixture
def translate(cli, folder):
    common = "--model", folder, "--precision", "float32", "--threads", 1
    return lambda *arguments, **given: cli("translate", *common, *arguments, **given)


def expected(lines=LINES, **options):
    return "".join(f"{line}\n" for line in translator().translate(lines, **options))


def test_one_line_comes_out_for_each_that_goes_in(translate):
    shown = translate(stdin=b"A\n\n \nfrog\rjumps\r\nno end")
    assert shown.out == expected(["A", "", "", "frog jumps", "no end"])
    assert translate().out == ""


def test_a_pipes_encoding_is_recognised_and_a_bad_byte_is_never_replaced(translate):
    assert translate(stdin="A frog in a café\n".encode("cp1252")).out == expected(["A frog in a café"])
    assert "line 2 is not valid UTF-8" in translate("--encoding", "utf-8", stdin=b"A\nbad \xff\n", status=1).err


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--beam 5 --alpha 3", {"beam": 5, "alpha": 3}),
        ("--max-length 2", {"max_length": 2}),
        ("--no-repeat-ngram 1", {"no_repeat_ngram": 1}),
        ("--sample --temperature 2 --top-k 9 --seed 4", {"sample": True, "temperature": 2, "top_k": 9, "seed": 4}),
        ("--no-retry --no-paragraphs", {"retry": False, "paragraphs": False}),
        ("--no-protect", {"protect": False}),
        ("--no-recase", {"recase": False}),
        ("--no-retry", {"retry": False}),
        ("--bare", {"bare": True}),
        ("--bare --protect", {"bare": True, "protect": True}),
        ("--bare --alpha 1.5 --fast", {"bare": True, "alpha": 1.5, "fast": True}),
    ],
)
def test_each_flag_reaches_the_search(translate, flags, options):
    lines = [*LINES, "A frog. The teacher.", "MAT WAS A FAT TAT", "frog {a}"]
    assert translate(*flags.split(), stdin="\n".join(lines)).out == expected(lines, **options)
    assert expected(lines, **options) != expected(lines, **dict([*options.items()][:-1]))


def test_several_models_are_an_ensemble(translate):
    save_model(Path("other"), model(1))
    assert translate("--model", "other", stdin=TEXT).out.splitlines() == translator([model(), model(1)]).translate(
        LINES
    )


def test_files_may_be_gzipped_and_in_any_encoding(translate):
    Path("in.gz").write_bytes(gzip.compress("Лягушка прыгает\r\nA\r\n".encode("cp1251")))
    assert translate("in.gz", "--encoding", "cp1251", "--out", "out.gz").out == ""
    assert gzip.decompress(Path("out.gz").read_bytes()).decode() == expected(["Лягушка прыгает", "A"])


@pytest.mark.parametrize(("name", "library"), [("out.GZ", gzip), ("out.bz2", bz2), ("out.xz", lzma)])
def test_the_output_is_compressed_as_its_name_says(translate, name, library):
    translate("--out", name, stdin="A\n")
    assert library.decompress(Path(name).read_bytes()).decode() == expected(["A"])


def redirected(monkeypatch, *arguments, **streams):
    """The exit status of the command, run with real files, or none, for its standard streams."""
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["nmt", "translate", "--precision", "float32", *map(str, arguments)])
        for name, stream in streams.items():
            patch.setattr(sys, name, stream)
        main()
    return ended.value.code


def test_a_redirected_file_gets_a_bar_with_a_total_and_one_warning(folder, monkeypatch, capsys):
    Path("in").write_bytes(b"skipped\rA\rcaf\xe9\rA")
    shown = []
    monkeypatch.setattr(terminal, "progress", lambda: nullcontext(lambda *report: shown.append(report)))
    with open("in") as stdin:
        stdin.buffer.seek(8)
        assert redirected(monkeypatch, "--model", folder, stdin=stdin) == 0
    out, err = capsys.readouterr()
    assert (out, err.count("Windows-1252")) == (expected(["A", "café", "A"]), 1)
    assert shown[-1] == ("Translating", 3, 3)


def test_standard_output_is_never_replaced_and_may_be_neither_the_input_nor_closed(folder, monkeypatch, capsys):
    Path("in").write_text("A\n")
    Path("log").write_text("kept\n")
    with open("log", "a") as log, open("in", "a") as same:
        assert redirected(monkeypatch, "in", "--model", folder, "--out", f"/dev/fd/{log.fileno()}", stdout=log) == 0
        assert redirected(monkeypatch, "in", "--model", folder, stdout=same) == 1
    assert redirected(monkeypatch, "in", "--model", folder, stdout=None) == 1
    assert (Path("in").read_text(), Path("log").read_text()) == ("A\n", "kept\n" + expected(["A"]))
    err = capsys.readouterr().err
    assert "also the input" in err and "output is closed" in err


def test_many_translations_of_each_line_make_for_smaller_chunks(translate, monkeypatch):
    sizes = []
    monkeypatch.setattr(file_lines, "translate_lines", lambda _, lines, *__: sizes.append(len(lines)) or [])
    translate("--sample", "--n-best", 1000, stdin="A\n" * 25)
    assert sizes == [10, 10, 5]


def test_n_best_and_jsonl_carry_the_scores(translate):
    _, found = translator().search(["", LINES[0]], n_best=2)
    rows = translate("--n-best", 2, stdin=f"\n{LINES[0]}\n").out.splitlines()
    assert rows == ["1\t0.0000\t", *(f"2\t{one.score:.4f}\t{one.text}" for one in found)]
    record = json.loads(translate("--n-best", 2, "--format", "jsonl", stdin=LINES[0]).out)
    for written, one in zip(record["translations"], found, strict=True):
        assert (written["text"], written["finished"]) == (one.text, one.finished)
        assert written["log_probs"] == pytest.approx(one.log_probs, abs=1e-5)
        assert len(written["pieces"]) == len(one.target_ids)


def test_force_prints_a_score_for_each_line_and_null_where_there_is_none(translate):
    Path("targets").write_text("Der Frosch\n" + "x " * 99)
    [scored] = translator().score(["A"], ["Der Frosch"])
    shown = translate("--force", "targets", stdin="A\nA\n")
    assert shown.out == f"{scored.score:.4f}\nnan\n"
    assert "Line 2" in shown.err
    last = translate("--force", "targets", "--format", "jsonl", stdin="A\nA\n").out.splitlines()[1]
    assert json.loads(last)["translations"][0]["score"] is None


def test_force_scores_every_file_that_it_is_given(translate):
    for name, text in {"in": "A\nA frog\n", "one": "Der\nFrosch\n", "two": "drei\nFlüsse\n", "short": "Der\n"}.items():
        Path(name).write_text(text, "utf-8")
    columns = [translate("in", "--force", name).out.split() for name in ("one", "two")]
    both = "in", "--force", "one", "--force", "two"
    assert translate(*both).out.splitlines() == ["\t".join(row) for row in zip(*columns, strict=True)]
    first = json.loads(translate(*both, "--format", "jsonl").out.splitlines()[0])
    assert [one["text"] for one in first["translations"]] == ["Der", "drei"]
    assert "has 2 lines, but short has 1" in translate(*both, "--force", "short", status=1).err
    assert "also the input" in translate(*both, "--out", "one", status=1).err


def test_force_allows_blank_lines_at_the_end_of_either_file(translate):
    Path("plain").write_text("A frog\n")
    Path("padded").write_text("A frog\n\n  \n")
    score = translate("plain", "--force", "plain").out
    assert translate("plain", "--force", "padded").out == score
    shown = translate("padded", "--force", "plain")
    assert (shown.out, shown.err) == (score + "0.0000\n" * 2, "")


def test_force_finds_files_of_unequal_length_before_it_scores_and_a_pipe_when_it_ends(translate):
    Path("two").write_text("a\nb\n")
    Path("four").write_text("a\nb\n\nc\n")
    assert translate("two", "--force", "four", status=1).out == ""
    assert "has 2 lines, but four has 4" in translate("--force", "four", stdin="a\nb\n", status=1).err
    assert "standard input has 2" in translate("four", "--force", "-", stdin="a\nb\n", status=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("five --out five", "also the input"),
        ("five --force two --out ./two", "also the input"),
        ("five --out .", "is a folder"),
        (".", "give a model as --model ."),
        ("absent", "absent does not exist"),
        ("cut.gz --out two", "cut.gz: it is damaged or cut short"),
        ("five --force two", "has 5 lines, but two has 2"),
        ("two --force five", "has 2 lines, but five has 5"),
        ("two --force two --beam 2", "--beam does not go with --force"),
        ("--force -", "both be standard input"),
        ("five --n-best 9 --out two", "Add --beam 9"),
    ],
)
def test_a_mistake_gets_one_message_and_costs_no_file(translate, arguments, message):
    files = {"five": TEXT.encode(), "two": b"a\nb\n", "cut.gz": gzip.compress(TEXT.encode())[:-9]}
    for name, content in files.items():
        Path(name).write_bytes(content)
    assert message in translate(*arguments.split(), status=1).err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == files


def test_translations_are_written_untouched(translate, monkeypatch):
    text = "[laughs] [/data] :smile: 日本語 " * 20
    monkeypatch.setattr(file_lines, "translate_lines", lambda *_: [[Translation(text, 0, [], [], [], True)]])
    assert translate(stdin="A").out == f"{text}\n"


def start(folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "nmt", "translate", "--model", folder, "--precision", "float32", "--threads", "2"]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    pipes = {"stdin": stdin, "stdout": stdout, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, **pipes, env=ascii_only, bufsize=0, start_new_session=True)


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [("closed pipe", 1), ("Ctrl-C", 130), ("kill", -9)])
def test_a_caller_gets_each_answer_at_once_and_no_worker_outlives_the_command(folder, ending, status):
    with start(folder) as process:
        for lines in (["A"], [f"A frog {number}" for number in range(40)], LINES[:1]):
            process.stdin.write("".join(f"{line}\n" for line in lines).encode())
            assert b"".join(process.stdout.readline() for _ in lines).decode() == expected(lines)
        if ending == "closed pipe":
            process.stdout.close()
            process.stdin.write(b"A\n")
        elif ending == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.kill()
        assert process.wait(30) == status
        assert b"Traceback" not in process.stderr.read()  # which ends only once every worker has


@pytest.mark.slow
def test_a_terminal_gets_a_prompt_and_a_warning_when_it_cuts_a_line(folder):
    keyboard, device = pty.openpty()
    with start(folder, device) as process:
        os.write(keyboard, b"A frog\n" + b" " * 5000 + b"lost\n\x04")
        out, err = process.communicate(timeout=60)
    os.close(keyboard)
    os.close(device)
    assert out.decode() == expected(["A frog", ""])
    assert err.count(b"> ") == 3
    assert b"cuts a line off" in err


@pytest.mark.slow
def test_a_typed_line_can_be_edited_and_be_of_any_length(folder):
    pytest.importorskip("readline")
    keyboard, device = pty.openpty()
    with start(folder, device, device) as process, open(keyboard, "r+b", buffering=0) as screen:
        os.close(device)

        def until_prompt():
            shown = b""
            while not shown.endswith(b"> "):
                shown += screen.read(1 << 16)
            return shown.decode()

        until_prompt()
        for keys, line in (
            (b"The fog\x02\x02r\x05 jumps.", LINES[0]),
            (b"A" + b" " * 5000 + b"frog", "A" + " " * 5000 + "frog"),
        ):  # Ctrl-B, Ctrl-E
            screen.write(keys + b"\n")
            assert until_prompt().splitlines()[-2] == expected([line]).strip()
        screen.write(b"\x04")
        assert process.wait(30) == 0
