import io
import os
import runpy
import signal
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of those of our modules that are imported by then, and has no setting against it.
# A test's examples would thus depend on the tests before it, and change with any edit to the source.
providers.is_local_module_file = lambda path: False

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the models here are too small for more, and tests run side by side
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, as would all it starts
# With this mirror in place of the real hosts, neither a test nor a process that it starts downloads a corpus or one of
# Firefox's models by default. It is set here too for the fixtures that several tests share.
NO_MIRROR = os.environ["NMT_MIRROR"] = "/nonexistent/mirror"
CORPORA = Path(os.environ["NMT_CORPORA"]).resolve() if os.environ.get("NMT_CORPORA") else None


def pytest_addoption(parser):
    parser.addoption("--simulated-cuda", action="store_true", help="run the tests marked gpu on a simulated H100")


def pytest_configure(config):
    if config.getoption("--simulated-cuda"):
        from tests.gpu.driver import load_driver

        load_driver(config.cache.mkdir("simulated-cuda"))


@pytest.fixture
def simulate(request):
    """`with simulate("T4") as card:` gives torch that card for a while."""
    if not request.config.getoption("--simulated-cuda"):
        pytest.skip("needs a process of its own, which `make test-simulated` starts")
    from tests.gpu.driver import missing_requirement
    from tests.gpu.simulator import simulated_card

    if reason := missing_requirement():
        pytest.skip(reason)
    return simulated_card


@pytest.fixture(autouse=True)
def _gpu_if_marked(request):
    """A test that is marked `gpu` runs on a real one, or on a simulated one if that was asked for, or else skips."""
    if not request.node.get_closest_marker("gpu"):
        yield
    elif request.config.getoption("--simulated-cuda"):
        with request.getfixturevalue("simulate")("H100"):
            yield
    else:
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        yield


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test names. An archive holds the time it was made, and parallel workers must agree on names."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def corpora():
    if CORPORA is None:
        pytest.skip("set NMT_CORPORA to the folder of real corpora")
    return CORPORA


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    """Every test works in an empty folder, with an empty download cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / ".local/share"))
    monkeypatch.setenv("NMT_MIRROR", NO_MIRROR)
    # In case a test unsets that variable, the default host is an address that urllib refuses without connecting.
    monkeypatch.setattr("nmt.families.mozilla.host.MOZILLA", "none://mozilla")


@pytest.fixture(autouse=True)
def _no_message_in_an_f_string(monkeypatch):
    """An f-string would fix a message in Python's wording before the command line or the server could word it."""
    from nmt.errors import Message, NmtError

    def refuse(message, _):
        pytest.fail(f"{message!r} is formatted into a string. Make it a part of a Message.")

    for kind in (Message, NmtError):
        monkeypatch.setattr(kind, "__format__", refuse, raising=False)


# These functions run the probe. Each has its module, and what its result depends on while `nmt/model/` is unedited.
PROBING = {
    "probe_network": ("engines.pytorch.probing", lambda config, shapes, length: (config, length, *shapes.items())),
    "choose_search_paths": ("engines.pytorch.engine", lambda model: (model.config, model.metadata.longest_source)),
    "check_fast_paths": ("training.execution", lambda *arguments: arguments),
}
PROBED = {}


@pytest.fixture(autouse=True)
def _each_network_probed_once(request, monkeypatch):
    """The same few networks are loaded a thousand times, and only the tests in `tests/model/` edit them."""

    def once(probe, key, *arguments):
        found = (probe, key(*arguments))
        if found not in PROBED:
            PROBED[found] = probe(*arguments)
        return PROBED[found]

    for name, (module_name, key) in PROBING.items():
        module = sys.modules.get(f"nmt.{module_name}")  # Importing it would load torch for every test.
        if module and request.path.parent.name != "model":
            monkeypatch.setattr(module, name, partial(once, getattr(module, name), key))


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsysbinary):
    """Run `nmt ARGUMENTS` in this process, through the real entry point."""
    from nmt.cli import main

    def run(*arguments, stdin=b"", status=0):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "argv", ["nmt", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        capsysbinary.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsysbinary.readouterr()
        outcome = Outcome(ended.value.code or 0, out.decode(), err.decode())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    """A few hundred pairs of the demo's grammar, prepared."""
    from nmt.corpus.preparing import prepare
    from nmt.system import shipped_folder

    folder = tmp_path_factory.mktemp("small")
    corpus = runpy.run_path(str(shipped_folder("data") / "demo_grammar.py"))["corpus"]()
    for split, count in (("train", 300), ("valid", 6), ("test", 6)):
        for language, lines in zip(("en", "de"), zip(*corpus[split][:count], strict=True), strict=True):
            (folder / f"{split}.{language}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    held_out = {"valid": folder / "valid", "test": folder / "test"}
    prepare(folder / "train.en", folder / "train.de", **held_out, vocab_size=500, out=folder / "small", threads=1)
    return folder / "small"


@pytest.fixture
def tiny(small_data):
    """Writes tiny.yaml, a recipe that trains in a blink, and returns its name."""
    Path("tiny.yaml").write_text(
        f"data: {{folder: '{small_data}'}}\n"
        "model: {layers: 1, d_model: 16, d_ff: 32, heads: 2, max_positions: 96}\n"
        "training: {steps: 6, batch_tokens: 600, warmup_steps: 2, learning_rate: 0.01, validation_pairs: 2}\n"
        "decoding: {beam: 1}\n"
    )
    return "tiny.yaml"
