import json
import zlib

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from piq_hw import InputError, load, quantize, quantize_model
from tests.samples import cut, gaussian, write_checkpoint

WEIGHTS = gaussian(3, 257) * 1e-9


@pytest.fixture
def path(tmp_path):
    np.savez(tmp_path / "w.npz", w=WEIGHTS, b=gaussian(3))
    quantize_model(tmp_path / "w.npz", tmp_path / "w.piq")
    return tmp_path / "w.piq"


def split(path):
    data = path.read_bytes()
    length = 8 + int.from_bytes(data[:8], "little")
    return data[:length], data[length:]


def entries(header):
    found = json.loads(header[8:])
    del found["__metadata__"]
    return dict(sorted(found.items(), key=lambda item: item[1]["data_offsets"]))


def write_sealed(path, header, body):
    """Write the file with checksums that fit it, as the specification gives them."""
    spans = [entry["data_offsets"] for entry in entries(header).values()]
    sums = [zlib.crc32(header)] + [zlib.crc32(body[start:stop]) for start, stop in spans[1:]]
    path.write_bytes(header + np.array(sums, "<u4").tobytes() + body[spans[0][1] :])


def test_the_safetensors_library_reads_it(path):
    parts, tensor = load_file(path), quantize(WEIGHTS)
    assert parts["codes/w"].shape == (3, 97)
    assert np.array_equal(parts["codes/w"], tensor.packed)
    assert np.array_equal(parts["scales/w"], tensor.scales)
    assert parts["exponent/w"] == tensor.exponent != 0
    assert np.array_equal(parts["array/b"], gaussian(3))


def test_checksums_and_alignment_are_as_specified(tmp_path):
    quantize_model(write_checkpoint(tmp_path), path := tmp_path / "m.piq")
    header, body = split(path)
    write_sealed(path, header, body)
    assert path.read_bytes() == header + body
    assert len(header) % 64 == 0
    for entry in entries(header).values():
        assert entry["data_offsets"][0] % (int(entry["dtype"][1:]) // 8) == 0


def test_a_flipped_bit_in_any_byte_is_refused(path):
    data = path.read_bytes()
    for at in range(len(data)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        with pytest.raises(InputError):
            load(path)


@pytest.mark.parametrize("keep", [4, 100, -1])
def test_a_cut_file_is_refused(path, keep):
    cut(path, keep)
    with pytest.raises(InputError, match="cut short"):
        load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version":"1"', b'"version":"2"', "format version '2'"),
        (b'\\"format', b'\\"rotate', "unknown field `rotate`"),
        (b"piq3", b"piq5", "unknown format"),
        (b"piq3", b"piq4", "do not match its manifest"),
    ],
)
def test_a_sound_file_that_we_do_not_understand_is_refused(path, old, new, message):
    header, body = split(path)
    write_sealed(path, header.replace(old, new), body)
    with pytest.raises(InputError, match=message):
        load(path)


def test_scales_outside_their_span_are_refused(path):
    header, body = split(path)
    start = entries(header)["scales/w"]["data_offsets"][0]
    write_sealed(path, header, body[:start] + np.float16([1, 1e-5]).tobytes() + body[start + 4 :])
    with pytest.raises(InputError, match=r"'w' in .*binary orders"):
        load(path)


def test_plain_safetensors_are_no_piq(path):
    save_file({"w": WEIGHTS}, path)
    with pytest.raises(InputError, match=r"no \.piq file"):
        load(path)


def test_loading_and_running_checks_each_byte_once(monkeypatch, tmp_path):
    quantize_model(write_checkpoint(tmp_path), path := tmp_path / "m.piq", fast=True)
    crc32, counts = zlib.crc32, []
    monkeypatch.setattr(zlib, "crc32", lambda data: counts.append(len(bytes(data))) or crc32(data))
    model = load(path)
    assert sum(counts) <= path.stat().st_size
    counts.clear()
    model.run([1], 1)
    assert len(counts) == 3  # The rotary steps, the fingerprint, and the image's own tables.
