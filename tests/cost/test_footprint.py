import pytest

from piq_hw.cost.footprint import arena_bytes, image_bytes
from piq_hw.inference.compiled import plan_image
from piq_hw.runtime.session import Session
from tests.inference.models import CONFIGS, quantized, random_checkpoint


@pytest.mark.parametrize("cache", ["float32", "int8"])
@pytest.mark.parametrize("family", ["qwen3", "gpt2"])
def test_sizes_are_the_runtimes(tmp_path, family, cache):
    file = quantized(random_checkpoint(tmp_path, CONFIGS[family]), "piq3").file
    plan, model = plan_image(file), file.whole_model()
    session = Session("native", plan)
    session.start(threads=3, context=333, int8_cache=cache == "int8")
    # What is left out is the table of tensors, the session itself and alignment.
    assert 0 < plan.size - image_bytes(list(file.stored.values())) < 4096
    real = session.machine.call("arena_bytes") + 4 * model.vocabulary
    assert 0 < real - arena_bytes(model, 333, cache, 3) < 4096
