"""Off a terminal, messages are written without rich, and just as rich would write them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

MESSAGES = ["", "[red]a[/red] :smile: \x1b[2J\t", "ü 中 \udc80  ", "two\n\nlines\n", "long " * 100]
WRITE_MESSAGES = f"for message in {MESSAGES!a}: terminal.print_message(message, 'red')"
MODEL = Path(__file__).parents[1] / "releases/8ed1684/finished"
WITH_RICH = "terminal.console()\n"


def run(program, stderr=subprocess.PIPE, **variables):
    """Run `program` in a new process, which then prints whether it has loaded rich."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("FORCE_COLOR", "TTY_COMPATIBLE")}
    code = f"import sys\nfrom nmt.cli import terminal\n{program}\nprint('rich' in sys.modules)"
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=inherited | variables, stdout=subprocess.PIPE, stderr=stderr)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_a_pipe_gets_the_same_bytes_without_rich(encoding):
    plain = run(WRITE_MESSAGES, PYTHONIOENCODING=encoding)
    drawn = run(WITH_RICH + WRITE_MESSAGES, PYTHONIOENCODING=encoding)
    assert (plain.stdout, drawn.stdout) == (b"False\n", b"True\n")
    assert plain.stderr == drawn.stderr and b"[red]a[/red]" in plain.stderr


def test_colour_can_still_be_forced():
    assert b"\x1b[31m" in run(WRITE_MESSAGES, FORCE_COLOR="1", NO_COLOR="", TERM="xterm").stderr


def test_the_work_goes_on_without_standard_error():
    finished = run("sys.stderr = None\n" + WRITE_MESSAGES)
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, b"False\n", b"")


def test_the_work_goes_on_when_no_one_reads_standard_error():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as broken:
        plain = run(WRITE_MESSAGES, broken)
        drawn = run(WITH_RICH + WRITE_MESSAGES, broken)
    assert (plain.returncode, plain.stdout) == (drawn.returncode, b"True\n")


needs_a_full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


@needs_a_full_disk
@pytest.mark.parametrize("start", ["", WITH_RICH], ids=["plain", "rich"])
def test_the_work_goes_on_when_standard_error_is_on_a_full_disk(start):
    with open("/dev/full", "wb") as full:
        finished = run(start + WRITE_MESSAGES, full)
    assert finished.returncode == 0 and finished.stdout


@needs_a_full_disk
@pytest.mark.parametrize("command", [["score", "a.txt", "--ref", "a.txt"], ["translate", "a.txt", "--model", MODEL]])
def test_a_full_disk_under_standard_output_is_named(command):
    Path("a.txt").write_text("I need a new map.\n")
    with open("/dev/full", "wb") as full:
        failed = subprocess.run([sys.executable, "-m", "nmt", *command], stdout=full, stderr=subprocess.PIPE, text=True)
    assert failed.returncode == 1
    assert failed.stderr.splitlines()[-1].startswith("Error: Could not write standard output: No space left on device.")


def test_translating_says_when_it_replaces_a_file_and_takes_no_folders_name_for_a_files(cli):
    arguments = "translate", "--model", MODEL, "--out"
    assert "Replaced" not in cli(*arguments, "a.de", stdin="I need a map.").err
    Path("a.de").write_text("old")
    assert "Replaced a.de, which held 3 bytes." in cli(*arguments, "a.de", stdin="I need a map.").err
    assert "new/ is a folder" in cli(*arguments, "new/", stdin="I need a map.", status=1).err
    assert not Path("new").exists()
