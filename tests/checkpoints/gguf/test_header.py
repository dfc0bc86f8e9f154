import contextlib
import struct

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import GGUFReader

from piq_hw import InputError
from piq_hw.checkpoints.gguf.header import LazyList, read_header
from piq_hw.checkpoints.opening import open_checkpoint
from tests.checkpoints.gguf.written import write_gguf
from tests.export.made import LLAMA

SMALL = LLAMA | {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
KEYS = {
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.tokens": ["<unk>", "", "é", "éé"],
    "tokenizer.ggml.scores": [0.5, -1.0, 2.0, 3.0],
    "tokenizer.ggml.bos_token_id": 1,
    "flag": True,
}


@pytest.fixture
def path(tmp_path):
    return write_gguf(tmp_path / "m.gguf", SMALL, kind=Type.Q8_0, keys=KEYS)


def test_it_agrees_with_the_packages_reader(path):
    header, reader = read_header(path), GGUFReader(path)
    values = {k: v.read() if isinstance(v, LazyList) else v for k, v in header.metadata.items()}
    assert values == {k: f.contents() for k, f in reader.fields.items() if not k.startswith("GGUF")}
    assert [
        (name, entry.type, entry.shape, header.data_start + entry.offset)
        for name, entry in header.tensors.items()
    ] == [(t.name, t.tensor_type, tuple(t.shape[::-1]), t.data_offset) for t in reader.tensors]


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for keep in (*range(0, read_header(path).data_start, 7), len(whole) - 1):
        path.write_bytes(whole[:keep])
        with pytest.raises(InputError, match=r"cut short|is empty"):
            open_checkpoint(path)


def test_a_changed_byte_of_the_header_gives_a_model_or_a_refusal(path):
    whole, random, opened = path.read_bytes(), np.random.default_rng(0), 0
    end = read_header(path).data_start
    for place in range(end):
        path.write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        with contextlib.suppress(InputError):
            checkpoint = open_checkpoint(path)
            checkpoint.tokenizer()
            opened += all(weights.read().size for weights in checkpoint.weights().values())
    assert 0 < opened < end / 2


def test_other_versions_and_types_are_named(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:4] + struct.pack(">I", 3) + whole[8:])
    with pytest.raises(InputError, match="not little-endian"):
        open_checkpoint(path)
    at = whole.index(b"ffn_up.weight") + len("ffn_up.weight") + struct.calcsize("<I2Q")
    path.write_bytes(whole[:at] + struct.pack("<I", 36) + whole[at + 4 :])
    with pytest.raises(InputError, match=r"type 36.*I2_S"):
        open_checkpoint(path)
