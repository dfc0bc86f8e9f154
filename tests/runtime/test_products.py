import copy
import ctypes
import os
import platform
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from piq_hw import InputError, QuantizedTensor, quantize
from piq_hw.formats.catalogue import MAX_COLUMNS, get_format, list_formats
from piq_hw.reference.transform import InputTransform
from piq_hw.runtime import builds, machines, recipe
from piq_hw.runtime.header import generated_header
from piq_hw.simulators.cases import random_weights
from tests.runtime.backends import EVERY_PRODUCT
from tests.samples import gaussian

# The last is tall enough for the tables of the rv32 kernels, and too wide to have them throughout.
SHAPES = [(1, 1), (17, 172), (40, 257), (100, 1000), (131, 1600)]


def assert_same_bits(tensor, x, backend, threads=1):
    got, expected = tensor.matvec(x, backend, threads), tensor.matvec(x, "reference")
    assert got.tobytes() == expected.tobytes(), (tensor, backend)


def check_every_format(backend):
    random = np.random.default_rng(0)
    for format in list_formats():
        for number, (rows, columns) in enumerate(SHAPES):
            gain = random.normal(size=columns) if number % 2 else None
            weights = random_weights(random, format, rows, columns)
            tensor = QuantizedTensor(format, *weights, number - 2, InputTransform(gain, number > 0))
            assert_same_bits(tensor, random.normal(size=columns), backend)


def check_extremes(backend):
    for format in list_formats():
        codes = np.array([format.code_min, format.code_max], np.int8)[:, None].repeat(
            MAX_COLUMNS, 1
        )
        tensor = QuantizedTensor(format, codes, np.full((2, MAX_COLUMNS // 256), 65504))
        for sign in (1, -1):
            assert_same_bits(tensor, np.full(MAX_COLUMNS, sign), backend)


@pytest.mark.parametrize("backend", EVERY_PRODUCT)
def test_every_format_gives_the_reference_bits(backend):
    check_every_format(backend)


@pytest.mark.parametrize("backend", EVERY_PRODUCT)
def test_no_sum_overflows_at_the_longest_row(backend):
    check_extremes(backend)


@pytest.mark.parametrize("backend", EVERY_PRODUCT)
def test_zero_tiny_huge_and_tied_inputs(backend):
    tensor = quantize(gaussian(20, 255), "piq3")
    halves = np.arange(-127, 128) / 2
    ties = np.append(halves[:-1], 127).astype(np.float32)
    # The largest stays, so that the step is still 1.
    below_ties = np.append(np.nextafter(ties[:-1], 0, dtype=np.float32), ties[-1])
    # The step rounds down to the least subnormal, so quotients pass 127.
    clamped = np.linspace(-180, 180, 255).round() * 2.0**-149
    inputs = [np.zeros(255), ties, below_ties, clamped]
    for x in (*inputs, *(gaussian(255) * np.float32(n) for n in (1e-44, 1e-43, 1e-41, 1e37))):
        assert_same_bits(tensor, x, backend)


@pytest.mark.parametrize("backend", ["native", "neon"])
def test_threads_change_no_bit(backend):
    tensor = quantize(gaussian(5001, 900), "piq2", alpha=1.0)
    for threads in (1, 2, 3, 7):
        assert_same_bits(tensor, gaussian(900), backend, threads)


def test_callers_may_share_tensors_and_the_pool():
    tensors = [quantize(gaussian(700, 300, seed=n), "piq3", alpha=1.0) for n in range(2)]
    jobs = [(tensors[n % 2], gaussian(300, seed=n)) for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda job: job[0].matvec(job[1], threads=2), jobs))
    assert np.array_equal(results, [tensor.matvec(x, "reference") for tensor, x in jobs])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_still_use_threads():
    tensor, x = quantize(gaussian(700, 300), "piq3", alpha=1.0), gaussian(300)
    expected = tensor.matvec(x, threads=2)
    if not (child := os.fork()):
        os._exit(0 if np.array_equal(tensor.matvec(x, threads=2), expected) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_start_that_fails_keeps_the_arena_in_use(monkeypatch):
    tensor, x = quantize(gaussian(4, 9), "piq3"), gaussian(9)
    expected = tensor.matvec(x)
    session = tensor._products["native"]._session
    arena, call = weakref.ref(session._arena), session.machine.call

    def interrupted(operation, **fields):
        if operation == "start":
            raise KeyboardInterrupt
        return call(operation, **fields)

    monkeypatch.setattr(session.machine, "call", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tensor.matvec(x, threads=2)
    assert arena() is not None
    assert np.array_equal(tensor.matvec(x), expected)


@pytest.mark.skipif(platform.system() != "Linux", reason="elsewhere NumPy allocates")
def test_too_little_memory_names_a_remedy():
    with pytest.raises(InputError, match="shorter context"):
        machines.NativeMachine().allocate(1 << 60)


def test_a_tensor_cannot_drift_from_its_laid_out_copy():
    codes, x = np.ones((4, 9), np.int8), gaussian(9)
    tensor = QuantizedTensor("piq3", codes, np.ones((4, 1)))
    before = tensor.matvec(x)
    codes[:] = 0
    for array in (tensor.codes, tensor.scales):
        with pytest.raises(ValueError, match="read-only"):
            array[0, 0] = 1
    assert np.array_equal(copy.deepcopy(tensor).matvec(x), before)


def test_the_emulated_arm_needs_no_disk_for_its_memory(monkeypatch, tmp_path):
    kernels = machines.open_machine("neon")[1]  # This builds it, which does need one.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert machines.open_machine("neon")[1] == kernels


def test_an_arm_core_without_sdot_takes_the_other_kernels(monkeypatch):
    for core, best in (("cortex-a72", "neon"), ("cortex-a76", "neon-sdot")):
        monkeypatch.setenv("QEMU_CPU", core)
        machine, kernels = machines.open_machine("neon")
        assert kernels == best or isinstance(machine, machines.NativeMachine)
        assert_same_bits(quantize(gaussian(33, 300), "piq3"), gaussian(300), "neon")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the stand-in is x86 code")
@pytest.mark.parametrize("lanes", [8, 16])
def test_the_vnni_kernels_with_their_instruction_written_in_c(lanes, monkeypatch):
    """Few test machines have both kinds of VNNI, and QEMU has neither."""
    stand_in = Path(__file__).with_name("vnni_in_c.c")
    arguments = recipe.library_arguments(builds.firmware_folder())
    arguments = [str(stand_in) if a.endswith("/avx2.c") else a for a in arguments]
    arguments += [
        f"-DTESTED_LANES={lanes}",
        f"-I{builds.firmware_folder()}/src/kernels",
        "-O0",
        "-Wno-psabi",
    ]
    folder = builds.build_firmware(builds.c_compiler, arguments)
    entry = ctypes.CDLL(str(folder / recipe.LIBRARY)).piq_host_call
    entry.argtypes = [ctypes.c_void_p]
    monkeypatch.setattr(machines, "_native_entry", lambda: entry)
    check_every_format("native:vnni-in-c")
    check_extremes("native:vnni-in-c")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backend": "natve"}, "Did you mean native"),
        ({"backend": "scalar:avx2"}, "Choose from scalar"),
        ({"backend": "native:sse"}, "no kernels 'sse'"),
        ({"threads": 0}, "1 to 255"),
        ({"threads": 1.5}, "1 to 255"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        QuantizedTensor(get_format("piq3"), [[1]], [[1]]).matvec([1], **options)


def test_the_generated_header_is_current():
    stored = (builds.firmware_folder() / "src/generated.h").read_text()
    assert stored == generated_header(), "run scripts/update-generated"
