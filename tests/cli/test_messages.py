"""Off a terminal, messages are written without rich, and just as rich would write them."""

import os
import subprocess
import sys

import pytest

MESSAGES = ["", "[red]a[/red] :smile: \x1b[2J\t", "ü 中 \udc80  ", "two\n\nlines\n", "long " * 100]
WRITE_MESSAGES = f"for message in {MESSAGES!a}: terminal.print_message(message, 'red')"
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
