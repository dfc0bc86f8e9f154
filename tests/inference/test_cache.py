import numpy as np
import pytest

from piq_hw import InputError
from piq_hw.families.registry import read_config
from piq_hw.formats.caches import CACHE_FORMATS
from piq_hw.inference.arithmetic import DEVICE
from piq_hw.inference.backends import open_decoder
from piq_hw.inference.cache import KeyValueCache
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.product_optimal import baselines
from tests.inference.by_the_manual import CODED, coded_attention
from tests.inference.models import CONFIGS, quantized, random_checkpoint
from tests.inference.test_compiled import logits_of
from tests.runtime.backends import EVERY_PRODUCT
from tests.samples import relative_error


def attended(cache, queries, keys, values):
    """Of one head, from [positions, width] of each."""
    positions, width = keys.shape
    shape = {"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": width}
    held = KeyValueCache(read_config(CONFIGS["llama"] | shape), positions, format=cache)
    return held.attend(0, *(x[None, None] for x in (queries, keys, values)), DEVICE)[0, 0]


def gaussians(positions, width):
    return np.random.default_rng(0).standard_normal((3, positions, width), np.float32)


@pytest.mark.parametrize("cache", CODED)
def test_the_manual_gives_every_bit(cache):
    q, k, v = gaussians(53, 22)
    v[3] = 0
    found = attended(cache, q, k, v)
    for t in (0, 15, 16, 52):
        keys, values = ([list(vector) for vector in x[: t + 1]] for x in (k, v))
        assert (
            np.float32(coded_attention(cache, q[t], keys, values)).tobytes() == found[t].tobytes()
        )


@pytest.mark.parametrize("cache", CODED)
def test_the_units_fit_a_gaussian(cache):
    format = CACHE_FORMATS[cache]
    design = baselines.lloyd_max if "lloyd" in cache else baselines.uniform
    expected = design(2**format.bits).levels
    assert np.multiply(format.levels, format.unit) == pytest.approx(expected, abs=0.011)


@pytest.mark.parametrize(("cache", "most"), [("lloyd4", 0.2), ("piq4", 0.22), ("lloyd3", 0.4)])
def test_outlier_channels_and_a_drifting_mean_cost_little(cache, most):
    """Each of the three would swamp a cache without the transform, or with a fixed centre."""
    q, k, v = gaussians(512, 64)
    k[:, 5] += 1000
    k[:, 9] += np.linspace(0, 40, 512)
    q[:, [5, 9]] = 0
    v[:, 2] *= 30
    assert relative_error(attended(cache, q, k, v)[256:], attended("float32", q, k, v)[256:]) < most


@pytest.mark.parametrize("cache", ["piq4", "lloyd3"])
def test_keys_and_values_of_zero_on_each_kernel(tmp_path, cache):
    def clear(name, weights):
        if name in ("layers.0.key", "layers.1.value"):
            weights *= 0

    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]), edit=clear)
    expected = logits_of(model, "reference", [35], cache)
    for backend in EVERY_PRODUCT:
        assert logits_of(model, backend, [33, 1, 1], cache) == expected, backend


def test_zeros_within_a_vector_on_each_kernel(tmp_path):
    def pair_up(name, weights):
        """The transform turns equal neighbours into zeros."""
        if name.endswith(".value"):
            weights[1::2] = weights[::2]

    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]), edit=pair_up)
    expected = logits_of(model, "reference", [5], "lloyd4")
    for backend in EVERY_PRODUCT:
        assert logits_of(model, backend, [5], "lloyd4") == expected, backend


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_a_reset_forgets_the_centre(tmp_path, backend):
    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]))
    decoder, tokens = (
        open_decoder(backend, model.file, DecoderSettings(40, "LLOYD4")),
        np.arange(40),
    )
    first = decoder.feed(tokens)
    for count in (40, 3):
        decoder.reset()
        decoder.feed(tokens[::-1][:count])
        decoder.reset()
        assert decoder.feed(tokens).tobytes() == first.tobytes()


def test_micropython_refuses_by_name(tmp_path):
    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]))
    with pytest.raises(InputError, match=r"cache is piq4\. Give float32 or int8"):
        open_decoder("micropython", model.file, DecoderSettings(8, "piq4"))
