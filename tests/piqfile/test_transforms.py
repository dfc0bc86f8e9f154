import io
import math

import numpy as np
import pytest
from safetensors.numpy import load_file

from piq_hw import InputError, QuantizedTensor, inspect
from piq_hw.families.architecture import TensorSpec
from piq_hw.formats.catalogue import get_format
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.piqfile.writer import write_piq
from piq_hw.reference.transform import InputTransform
from tests.inference.models import CONFIGS, quantized, random_checkpoint


def test_gains_are_stored_and_counted_once_for_each_input(tmp_path):
    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]))
    parts = load_file(model.file.path)
    owners = {key.rpartition(".")[2] for key in parts if key.startswith("gain/layers.")}
    assert owners == {"query", "attention_output", "gate", "down"}
    assert model.tensors["layers.1.up"].transform == InputTransform(
        parts["gain/layers.1.gate"], True
    )
    listed, plain = inspect(model.file.path), inspect(quantized(tmp_path, gain=False).file.path)
    weights = sum(math.prod(t.shape) for t in listed.tensors if t.gain and t.name != "embedding")
    block_gains = 2 * (3 * 24 + 299)
    assert listed.gain_bytes == 2 * (block_gains + 24)
    assert listed.bits_per_weight - plain.bits_per_weight == pytest.approx(
        16 * block_gains / weights
    )


@pytest.mark.parametrize(
    ("declared", "transform", "error"),
    [
        ((True, False), InputTransform([1, 3]), InputError),
        ((True, True), InputTransform([1, 2], True), InputError),
        ((True, False), InputTransform([1, 2], True), ValueError),
    ],
)
def test_the_writer_loses_no_transform(declared, transform, error):
    format = get_format("piq3")
    tensors = [
        StoredTensor(TensorSpec("a", (1, 2), "block"), format, gain=True),
        StoredTensor(TensorSpec("b", (1, 2), "block", reads_like="a"), format, *declared),
    ]

    def produce(stored):
        own = InputTransform([1, 2]) if stored.spec.name == "a" else transform
        return QuantizedTensor(format, np.ones((1, 2), int), [[1]], transform=own)

    with pytest.raises(ValueError, match=r"^b ") as raised:
        write_piq(io.BytesIO(), None, tensors, {}, produce)
    assert raised.type is error
