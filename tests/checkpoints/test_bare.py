import numpy as np
import pytest
from safetensors.numpy import save_file

from piq_hw import InputError
from piq_hw.checkpoints.opening import open_checkpoint
from tests.samples import cut, gaussian

WRITERS = {
    "w.npy": lambda path, w: np.save(path, w),
    "w.npz": lambda path, w: np.savez(path, w=w),
    "packed.npz": lambda path, w: np.savez_compressed(path, w=w),
    "w.safetensors": lambda path, w: save_file({"w": np.ascontiguousarray(w)}, path),
}
every_file = pytest.mark.parametrize("name", WRITERS)


@every_file
def test_rows_of_a_column_major_matrix(tmp_path, name):
    weights = gaussian(7, 5).astype(np.float16).T
    WRITERS[name](tmp_path / name, weights)
    checkpoint = open_checkpoint(tmp_path / name)
    assert [(spec.kind, spec.shape) for spec in checkpoint.specs] == [("matrix", (5, 7))]
    assert np.array_equal(checkpoint.weights()["w"].read(slice(1, 3)), weights[1:3])


@every_file
@pytest.mark.parametrize("keep", [3, 40, -1])
def test_a_cut_file_is_refused_on_opening(tmp_path, name, keep):
    WRITERS[name](tmp_path / name, gaussian(20, 20))
    cut(tmp_path / name, keep)
    with pytest.raises(InputError, match="cut short"):
        open_checkpoint(tmp_path / name)


@every_file
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (gaussian(5), "holds no matrix"),
        (gaussian(1, 40000), "w is 1x40000"),
        (np.ones((2, 2), np.uint8), "'w' in .* has type"),
    ],
)
def test_what_is_no_float_matrix_is_refused(tmp_path, name, weights, message):
    WRITERS[name](tmp_path / name, weights)
    with pytest.raises(InputError, match=message):
        open_checkpoint(tmp_path / name)


@pytest.mark.parametrize("name", ["w.npy", "w.npz"])
def test_objects_are_never_unpickled(tmp_path, name):
    WRITERS[name](tmp_path / name, np.array([[{}]]))
    with pytest.raises(InputError, match="is a pickle"):
        open_checkpoint(tmp_path / name)


def test_a_flipped_bit_in_an_archive_is_refused(tmp_path):
    np.savez(path := tmp_path / "w.npz", w=gaussian(100, 100))
    data = bytearray(path.read_bytes())
    data[30000] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        open_checkpoint(path).weights()["w"].read()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.safetensors", b"GGUF\3\0\0\0", "GGUF file"),
        ("m.pt", b"\x80\x02\x8a\x0a", "is a pickle"),
        ("m.txt", b"words", "no kind of file"),
        ("m.safetensors", None, "does not exist"),
        ("no/such/folder", None, "does not exist"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, monkeypatch, name, content, message):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_checkpoint(name)
