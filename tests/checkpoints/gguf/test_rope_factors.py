import itertools

import msgspec
import numpy as np
import pytest

from piq_hw.checkpoints.gguf.rope_factors import find_scaling, rope_factors
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.families.architecture import RopeScaling
from piq_hw.families.registry import read_config
from tests.checkpoints.gguf.written import write_gguf
from tests.export.made import LLAMA, LLAMA3_SCALING


def test_llama_3s_parameters_come_back_from_its_table(tmp_path):
    wavelengths = 2 * np.pi * 500000 ** (np.arange(32) / 32)
    kept = (8192 / wavelengths - 1) / 3
    between = 1 / ((1 - kept) / 32 + kept)
    table = np.select([wavelengths < 2048, wavelengths > 8192], [1, 32], between).astype("f4")
    config = LLAMA | {"rope_theta": 500000.0}
    path = write_gguf(tmp_path / "m.gguf", config, extra={"rope_freqs.weight": table})
    model = open_checkpoint(path).architecture
    assert model == read_config(config | {"rope_scaling": LLAMA3_SCALING})
    np.testing.assert_allclose(rope_factors(model), table, rtol=1e-6)


def test_any_llama3_table_is_matched():
    cases = itertools.product((4, 8, 64, 128), (1e4, 5e5), (2.5, 32), (1, 1.3, 4), (20, 3000, 8192))
    for width, theta, factor, high, context in cases:
        plain = LLAMA | {"head_dim": width, "rope_theta": theta}
        scaling = LLAMA3_SCALING | {"factor": factor, "high_freq_factor": high}
        scaling["original_max_position_embeddings"] = context
        table = rope_factors(read_config(plain | {"rope_scaling": scaling}))
        found = find_scaling(read_config(plain), table)
        assert found, (width, theta, scaling)
        again = rope_factors(read_config(plain | {"rope_scaling": msgspec.to_builtins(found)}))
        np.testing.assert_allclose(again, table, rtol=1e-5)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"scaling.type": "linear", "scaling.factor": 4.0}, RopeScaling("linear", 4)),
        ({"scale_linear": 2.0}, RopeScaling("linear", 2)),
        ({"scaling.type": "linear", "scaling.factor": 1.0}, None),
        ({"scaling.type": "none", "scaling.factor": 4.0}, None),
    ],
)
def test_linear_scaling(tmp_path, keys, expected):
    keys = {f"llama.rope.{key}": value for key, value in keys.items()}
    model = open_checkpoint(write_gguf(tmp_path / "m.gguf", keys=keys)).architecture
    assert model.rope_scaling == expected
