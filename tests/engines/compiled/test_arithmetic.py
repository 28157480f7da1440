"""Single operations of the core against formulas in float64."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.engines.compiled import levels, library
from nmt.engines.compiled.program import NORMED, STATE, OperationSpec, Program
from nmt.engines.compiled.structures import ACTIVATIONS, OperationKind
from nmt.engines.compiled.team import Team
from nmt.engines.compiled.workspace import Workspace
from nmt.engines.threads import ContentionBackoff


def matmul(x, matrix, bias, activation=None):
    core = library.load(levels.library_path(library.chosen_level()))
    weights, scales = np.empty(matrix.shape, np.uint8), np.empty(len(matrix), np.float32)
    core.nmt_pack(matrix.ctypes.data, *matrix.shape, weights.ctypes.data, scales.ctypes.data)
    nothing = {"weights": np.zeros((64, x.shape[1]), np.uint8), "scales": np.zeros(64, np.float32)}
    sizes = {"inputs": x.shape[1], "outputs": len(matrix), "activation": ACTIVATIONS.index(activation)}
    arrays = {"weights": weights, "scales": scales, "bias": bias}
    # The embeddings are zeros and x is the table of positions, so the first operation writes x.
    program = Program(
        [
            OperationSpec(OperationKind.EMBED, out=STATE, outputs=x.shape[1], table=x, **nothing),
            OperationSpec(OperationKind.MATMUL, read=STATE, out=NORMED, **sizes, **arrays),
        ]
    )
    space, rows = Workspace(core, 0, 0, Team(core, lambda: 1, ContentionBackoff())), np.arange(len(x))
    space.reserve_buffers(program, max_sentence_rows=len(x), max_keys=0)
    space.set_rows(rows * 0, rows, rows * 0)
    space.run(program)
    return space._buffers[NORMED].reshape(-1, len(matrix) + 16)[: len(x), : len(matrix)]


def relative_error(x, matrix, bias):
    x, matrix, bias = (np.ascontiguousarray(array, np.float32) for array in (x, matrix, bias))
    exact = x.astype(float) @ matrix.T + bias
    return (np.linalg.norm(matmul(x, matrix, bias) - exact, axis=1) / np.linalg.norm(exact, axis=1)).max()


@given(st.integers(1, 40), st.sampled_from([64, 192, 1024]), st.sampled_from([64, 320]))
def test_a_matmul_is_close_to_the_exact_one_for_rows_of_any_size(level, rows, inputs, outputs):
    random = np.random.default_rng(rows)
    x = (random.normal(size=(rows, inputs)) + 1) * 10 ** np.linspace(-6, 6, rows)[:, None]
    matrix = random.normal(size=(outputs, inputs)) * random.random((outputs, 1))
    x[rows // 2] = matrix[1] = 0
    assert relative_error(x, matrix, random.normal(size=outputs) * 1e-6) < 0.03


@given(st.integers(0, 999), st.sampled_from([1, 2, 3, 4, 8, 32, 64]))
def test_no_sum_overflows_when_inputs_and_weights_are_parallel(level, seed, filled):
    """That is the worst case of the bound in quantize.c, and with few places filled, of AVX2's pairs."""
    random = np.random.default_rng(seed)
    rows = np.zeros((64, 64))
    for row in rows:
        places = np.arange(64).reshape(8, 8).T.ravel() if seed % 2 else random.permutation(64)
        row[places[:filled]] = random.choice([-1, 1], filled if seed % 3 else 1)
    assert relative_error(np.concatenate([rows, -rows]), rows, np.zeros(64)) < 0.03


@given(st.integers(10, 220), st.sampled_from([0, 0.01, 0.1, 0.5]), st.sampled_from([64, 320]))
def test_sparse_inputs_give_the_bits_that_they_give_as_dense_ones(level, rows, share, inputs):
    """Only a ReLU's outputs are ever taken for sparse, so the same numbers without one take the dense path."""
    random = np.random.default_rng(rows)
    x = (random.random((rows, inputs)) - 1 + share).astype(np.float32)
    matrix, bias = (random.normal(size=size).astype(np.float32) for size in ((128, inputs), 128))
    assert np.array_equal(matmul(x, matrix, bias, "relu"), matmul(x.clip(0), matrix, bias))


def test_an_outlier_costs_only_its_own_group_its_precision(level):
    """T5's feed-forward layers have such."""
    random = np.random.default_rng(0)
    x, matrix = random.normal(size=(3, 2048)), random.normal(size=(64, 2048))
    x[:, 5], matrix[:, :64] = 60_000, 0
    assert relative_error(x, matrix, np.zeros(64)) < 0.03


@pytest.mark.parametrize(
    ("name", "formula"),
    {
        "relu": lambda x: max(x, 0),
        "swish": lambda x: x * (1 + math.tanh(x / 2)) / 2,
        "gelu": lambda x: x * (1 + math.erf(x / 2**0.5)) / 2,
        "gelu_tanh": lambda x: x * (1 + math.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    }.items(),
)
def test_each_activation_follows_its_formula(level, name, formula):
    x = np.zeros((85, 64), np.float32)
    x[:, 0] = [*np.linspace(-8, 8, 81), -1e5, -50, 50, 1e5]  # alone in its group, a value is quantised exactly
    found = matmul(x, np.eye(64, dtype=np.float32), np.zeros(64, np.float32), name)[:, 0]
    assert found.tolist() == pytest.approx(list(map(formula, x[:, 0].tolist())), abs=5e-5, rel=1e-5)
