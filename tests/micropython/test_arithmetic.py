"""The kernels, against NumPy and the reference."""

from itertools import product

import numpy as np
import pytest

from piq_hw import QuantizedTensor, quantize
from piq_hw.formats.catalogue import MAX_COLUMNS, get_format
from piq_hw.reference import functions
from piq_hw.reference.sampling import Sampling, sample
from piq_hw.reference.transform import InputTransform
from piq_hw.simulators.cases import random_weights
from tests.samples import gaussian

pytestmark = pytest.mark.usefixtures("word_size")

# One for each path of the kernels.
KINDS = [get_format(name) for name in ("piq2", "piq3-mid", "piq4", "piq6", "piq8", "nf3", "nf4")]
LOAD = """
        from piq.float32 import *
        from piq.functions import Functions

        def load(name):
            with open(name, "rb") as file:
                return memoryview(array("f", file.read()))

        def save(name, values):
            with open(name, "wb") as file:
                file.write(bytes(values))
"""


def awkward_pairs(count):
    """Edges against edges, then random floats of near and far sizes, with few bits and many."""
    random = np.random.default_rng(0)
    exponents, fractions = (0, 1, 2, 24, 103, 126, 127, 128, 253, 254, 255), (0, 1, 1 << 22, ~0)
    edges = [s << 31 | e << 23 | f & 0x7FFFFF for s in (0, 1) for e in exponents for f in fractions]
    fields = random.integers(0, 256, (2, count))
    near, inverse = fields[0] + random.integers(-27, 28, count), random.integers(100, 130, count)
    fields[1] = (
        np.choose(random.integers(0, 3, count), (fields[1], near, inverse - fields[0])) % 256
    )
    bits = random.integers(0, 1 << 23, (2, count)) & -1 << random.integers(0, 23, (2, count))
    bits ^= random.choice([0, 0, 1, 0x7FFFFF], (2, count))
    bits |= random.integers(0, 2, (2, count)) << 31 | fields << 23
    return np.hstack([np.transpose(list(product(edges, edges))), bits]).astype("u4").view("f4")


def assert_same(path, expected):
    got, nan = np.fromfile(path, np.float32), np.isnan(expected)
    assert np.array_equal(np.isnan(got), nan), path.name
    assert np.array_equal(got[~nan].view("u4"), expected[~nan].view("u4")), path.name


def test_the_four_operations_are_ieee_754s(run, tmp_path):
    a, b = awkward_pairs(100_000)
    a.tofile(tmp_path / "a")
    b.tofile(tmp_path / "b")
    script = """
        a, b = load("a"), load("b")
        out = zeros(len(a))
        for name in ("add", "subtract", "multiply", "divide"):
            globals()[name](out, a, b, len(a))
            save(name, out)
    """
    run(LOAD + script)
    with np.errstate(all="ignore"):
        for name in ("add", "subtract", "multiply", "divide"):
            assert_same(tmp_path / name, getattr(np, name)(a, b))


def test_functions_at_their_edges(run, tmp_path):
    limits = np.array([64, np.nextafter(64, 99, dtype="f4"), 0, 1e-45, 1e30, np.inf, np.nan], "f4")
    x = np.concatenate([limits, -limits, gaussian(300), 40 * gaussian(300)])
    x.tofile(tmp_path / "x")
    script = """
        for activation, name in enumerate(("silu", "gelu", "relu2", "exp")):
            x = load("x")
            if name == "exp":
                Functions(1).exp(x, x, len(x))
            else:
                Functions(len(x)).activate(activation, x, len(x))
            save(name, x)
    """
    run(LOAD + script)
    with np.errstate(all="ignore"):
        for name in ("silu", "gelu", "relu2", "exp"):
            assert_same(tmp_path / name, getattr(functions, name)(x))


def assert_same_product(tensor, *inputs):
    for x in inputs:
        assert tensor.matvec(x, "micropython").tobytes() == tensor.matvec(x, "reference").tobytes()


@pytest.mark.parametrize("format", KINDS, ids=lambda format: format.name)
def test_products(format):
    random, rows, columns = np.random.default_rng(0), 37, 639
    transform = InputTransform(random.normal(size=columns), hadamard=True)
    tensor = QuantizedTensor(format, *random_weights(random, format, rows, columns), -2, transform)
    assert_same_product(tensor, *gaussian(3, columns))


@pytest.mark.parametrize("format", KINDS[:5], ids=lambda format: format.name)
def test_no_sum_overflows_at_the_longest_row(format):
    codes = np.array([format.code_min, format.code_max], np.int8)[:, None].repeat(MAX_COLUMNS, 1)
    scales = np.full((2, MAX_COLUMNS // 256), 65504.0)
    scales[:, 0] = 8
    ones = np.ones(MAX_COLUMNS)
    assert_same_product(QuantizedTensor(format, codes, scales), ones, -ones)


def test_a_totals_lowest_bits_break_a_tie():
    """Each row's total is 2^32 + 2^8, which is halfway, give or take a little."""
    x, codes = np.zeros((4, 256)), np.zeros((3, 4, 256), np.int8)
    x[0], x[1:, 0], x[3, 1] = 64, 1, 127
    codes[:, 0], codes[:, 1:, 0] = 64, (1, 1, -1)
    scales = [[4096, 256, 2 + rest, 2] for rest in (2**-9, 0, -(2**-10))]
    assert_same_product(
        QuantizedTensor(get_format("piq8"), codes.reshape(3, -1), scales), x.ravel()
    )


def test_zero_tiny_huge_and_tied_inputs():
    ties = np.append(np.arange(-127, 127) / 2, 127).astype(np.float32)
    below_ties = np.append(np.nextafter(ties[:-1], 0, dtype=np.float32), ties[-1])
    clamped = np.linspace(-180, 180, 255).round() * 2.0**-149
    scaled = [gaussian(255) * np.float32(n) for n in (0, 1e-44, 1e-43, 1e-41, 1e37)]
    assert_same_product(quantize(gaussian(20, 255), "piq3"), ties, below_ties, clamped, *scaled)


def test_sampling_picks_the_references_token(run, tmp_path):
    random, count, vocabulary = np.random.default_rng(0), 200, 90
    # Rounding makes ties at the limits, and zeros of both signs.
    logits = np.array(
        [(gaussian(vocabulary, seed=n) * 9 ** (n % 2)).round(n % 3) for n in range(count)]
    )
    logits.tofile(tmp_path / "logits")
    choices = [0, 1e-40, 0.3, 1, 1e6], [0, 1, 5, 45, 999], [1, 0.9, 0.5, 1e-9], [0, 7, 2**32 - 1]
    settings = [[each[random.integers(len(each))] for each in choices] for _ in range(count)]
    script = """
        from piq.sampling import sample
        logits, functions = load("logits"), Functions(1)
        for n, sampling in enumerate(settings):
            print(sample(functions, logits[n * vocabulary :][:vocabulary], n, *sampling))
    """
    expected = [sample(logits[n], Sampling(*sampling), n) for n, sampling in enumerate(settings)]
    assert run(LOAD + script, settings=settings, vocabulary=vocabulary) == expected
