"""The command line adds flags and display to the library, and nothing else."""

import ast
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nmt
from nmt.cli import COMMANDS
from nmt.cli.wording import WORDING
from nmt.errors import Argument, Call, Hint, Message, Topic
from nmt.server.wording import for_client
from nmt.translating.options import TranslationConfig


def test_info_gives_python_what_the_command_prints(cli, tiny):
    printed = json.loads(cli("info", tiny, "--set", "model.d_ff=24", "--json").out)
    found = nmt.info(tiny, overrides=["model.d_ff=24"])
    assert (found.parameters, found.shape.d_ff, found.data.pairs) == (printed["parameters"], 24, 300)
    assert (found.run, found.model, found.settings.training.steps) == (None, None, 6)
    assert list(printed) == ["name", "parameters", "shape", "data", "settings", "kernels", "estimate"]
    assert json.loads(cli("info", "base", "--json").out)["data"].keys() == {"folder", "prepared"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_best": 9}, "`n_best=9` is more than the beam of 4. Add `beam=9`."),
        ({"top_k": 3}, "`top_k` needs `sample=True`. Add it."),
        ({"beam": 2.5}, "`beam` is 2.5. Give a whole number, at least 1 and at most 1,000."),
        ({"alpha": 11}, "`alpha` is 11. Give a number, at least 0 and at most 10."),
    ],
)
def test_python_is_told_of_its_arguments(options, message):
    with pytest.raises(nmt.NmtError, match=re.escape(message)):
        TranslationConfig.from_options(options, 4, 0.6)


def test_translating_loads_no_other_command_and_draws_nothing_into_a_pipe():
    program = (
        "import sys, nmt.cli as cli; cli._create_app(['translate']); "
        "cli.terminal.progress().__enter__()('Translating', 1, 2); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "nmt.cli.translate" in loaded
    assert {"torch", "sacrebleu", "yaml", "rich", "nmt.cli.train", "nmt.cli.score"}.isdisjoint(loaded)


def test_the_library_names_no_flag_and_no_command():
    """A command of another program, in backticks, may hold flags."""
    package, found = Path(nmt.__file__).parent, []
    for path in set(package.rglob("*.py")) - set(package.glob("cli/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value:
                text = re.sub(r"`(?!nmt )[a-z]+ [^`]*`", "", node.value)
                if re.search(rf"(?<![\w-])--[a-z]|`nmt ({'|'.join(COMMANDS)})\b", text):
                    found.append(f"{path.relative_to(package)}:{node.lineno}")
    assert sorted(found) == []


def test_one_error_is_worded_for_python_for_the_command_line_and_for_a_client():
    advice = Message("Try ", Call("train", "my run", start_from=Path("old"), overrides=["a=1", "b=2"]), ".")
    error = nmt.NmtError(Message(Argument("n_best", 9), " is {too} many."), Message(advice, Hint(Topic.SEE_THE_PAIRS)))
    assert error.arguments == ["n_best"]
    assert str(error) == str(pickle.loads(pickle.dumps(error)))
    assert (
        str(error) == "`n_best=9` is {too} many. Try `nmt.train('my run', start_from='old', overrides=['a=1', 'b=2'])`."
    )
    assert WORDING.render(error.message) == (
        "--n-best 9 is {too} many. Try `nmt train 'my run' --from old --set a=1 --set b=2`. "
        "`nmt prepare --dump` shows the pairs that are read."
    )
    assert for_client(error).endswith("9 is {too} many. Send less or other text, or ask whoever runs the server.")
