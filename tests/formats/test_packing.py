import numpy as np
import pytest

from piq_hw import InputError
from piq_hw.formats.catalogue import FORMATS
from piq_hw.formats.packing import check_packed, pack, unpack


@pytest.mark.parametrize(
    ("name", "codes", "expected"),
    [
        ("piq3", [-4, -3, -2, -1, 0, 1, 2, 3], "88C6FA"),
        ("piq3", [0] * 8, "244992"),
        ("piq2", [-2, -1, 0, 1], "E4"),
        ("ternary", [-1, 0, 1, -1], "24"),
        ("ternary5", [-1, 0, 1, -1, 1], "B7"),
    ],
)
def test_check_values(name, codes, expected):
    assert pack(FORMATS[name], np.int8([codes])).tobytes() == bytes.fromhex(expected)


def packed_by_hand(format, row):
    unsigned = [code - format.code_min for code in row]
    if format.name == "ternary5":
        fives = (unsigned[at : at + 5] for at in range(0, len(row), 5))
        return bytes(sum(digit * 3**i for i, digit in enumerate(five)) for five in fives)
    number = sum(value << i * format.pack_bits for i, value in enumerate(unsigned))
    return number.to_bytes((len(row) * format.pack_bits + 7) // 8, "little")


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize("columns", [1, 7, 172, 257, 576])
def test_rows_pack_without_padding_and_come_back(format, columns):
    rng = np.random.default_rng(columns)
    codes = rng.integers(format.code_min, format.code_max + 1, (columns, 3), np.int8).T
    packed = pack(format, codes)
    assert [row.tobytes() for row in packed] == [packed_by_hand(format, r) for r in codes.tolist()]
    assert np.array_equal(unpack(format, packed, columns), codes)
    check_packed("w", format, packed)


@pytest.mark.parametrize(("name", "byte"), [("ternary", 0x30), ("ternary5", 243)])
def test_bytes_that_are_no_trits_are_refused(name, byte):
    with pytest.raises(InputError, match="w holds bytes"):
        check_packed("w", FORMATS[name], np.uint8([[0, byte]]))
