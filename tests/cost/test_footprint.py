import pytest

from piq_hw.cost.footprint import arena_bytes, image_bytes
from piq_hw.firmware.image import plan_device_image
from piq_hw.runtime.session import Session
from tests.inference.models import CONFIGS, quantized, random_checkpoint


@pytest.mark.parametrize("cache", ["float32", "int8", "lloyd4", "piq3"])
@pytest.mark.parametrize("family", ["qwen3", "gpt2"])
def test_sizes_are_the_runtimes(tmp_path, family, cache):
    file = quantized(random_checkpoint(tmp_path, CONFIGS[family]), "piq3").file
    plan, model = plan_device_image(file), file.whole_model()
    session = Session("native", plan)
    session.start(threads=3, context=333, cache=cache)
    # What is left out is the tables of tensors and pages, and the tokenizer.
    assert 0 < plan.size - image_bytes(list(file.stored.values())) < 8192
    # Room to encode a prompt is counted for a tokenizer that normalizes, which takes most.
    real = session.machine.call("arena_bytes") + 26 * (8 * 333 + 2)
    assert 0 <= arena_bytes(model, 333, cache, 3) - real < 512
