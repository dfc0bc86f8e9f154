import numpy as np
import pytest

from piq_hw.families.registry import read_config
from piq_hw.families.rotary import rotary_steps
from piq_hw.reference.layers import attend, normalize, rotate
from tests.inference import by_the_manual
from tests.samples import LLAMA, gaussian


@pytest.mark.parametrize(("position", "tolerance"), [(1, 3e-7), (32768, 2.5e-5), (2**20, 8e-4)])
def test_rotary_angles_stay_accurate(position, tolerance):
    steps = rotary_steps(read_config(LLAMA | {"head_dim": 128, "rope_theta": 1e6}))
    turned = rotate(np.float32([[1] * 64 + [0] * 64]), steps, position)[0]
    angles = position * 1e6 ** (-np.arange(64) / 64)
    assert np.abs(turned - np.append(np.cos(angles), np.sin(angles))).max() < tolerance


@pytest.mark.parametrize("sharpness", [1, 40])
@pytest.mark.parametrize(("heads", "kv_heads", "width"), [(4, 2, 6), (1, 1, 1), (1, 1, 40)])
def test_attention_has_the_manual_s_bits(heads, kv_heads, width, sharpness):
    queries = gaussian(1, heads, 3, width) * sharpness
    keys, values = (gaussian(1, kv_heads, 70, width, seed=seed) for seed in (1, 2))
    expected = [
        by_the_manual.attention(query, keys[0, shared, : 68 + at], values[0, shared, : 68 + at])
        for head, shared in enumerate(np.arange(heads) * kv_heads // heads)
        for at, query in enumerate(queries[0, head])
    ]
    assert attend(queries, keys, values).tobytes() == np.float32(expected).tobytes()


@pytest.mark.parametrize("centred", [False, True])
def test_norms_of_zero_and_tiny_vectors(centred):
    x = np.float32([[0, 0], [2.0**-140, -(2.0**-140)]])
    assert normalize(x, 2.0**-20, centred).tolist() == [[0, 0], [2.0**-130, -(2.0**-130)]]
