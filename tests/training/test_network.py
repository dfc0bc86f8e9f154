import numpy as np
import pytest
import torch

from piq_hw.families.registry import tensor_specs
from piq_hw.inference.transformer import Transformer
from piq_hw.tensor import QuantizedTensor
from piq_hw.training.network import Network
from piq_hw.training.parameters import Trainable
from piq_hw.training.starts import near_own_codes
from tests.inference.models import CONFIGS, quantized, random_checkpoint, random_tokens
from tests.samples import gaussian

CPU = torch.device("cpu")


@pytest.mark.parametrize("learn_codes", [False, True])
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_what_is_trained_is_what_is_exported(tmp_path, config, learn_codes):
    file = quantized(random_checkpoint(tmp_path, config), "piq3").file
    model, tensors = file.architecture, {name: file.tensor(name) for name in file.stored}
    specs = [s for s in tensor_specs(model) if s.role != "embedding" and s.name != "positions"]
    latent = {
        s.name: near_own_codes(tensors[s.name], gaussian(*s.shape))
        for s in specs
        if s.role == "block" and learn_codes
    }
    part = Trainable(specs, tensors, CPU, latent)
    for name, tensor in part.exported().items():
        if isinstance(tensor, QuantizedTensor):
            assert np.array_equal(tensor.dequantize(), tensors[name].dequantize()), name

    torch.manual_seed(0)
    for parameter in part.parameters.values():
        parameter.data.normal_(0, 0.1)
    plain, tokens = Transformer(model, (tensors | part.exported()).get), random_tokens(2, 12)
    network, weights, x = Network(model, 12, CPU), part.weights(), torch.tensor(plain.embed(tokens))
    for layer in range(model.layers):
        x = network.block(weights, layer, x)
    logits = network.head(weights, specs[-1].name, x)
    np.testing.assert_allclose(logits.detach(), plain.head(plain.body(tokens)), atol=0.02)
    logits.square().sum().backward()
    assert all(parameter.grad is not None for parameter in part.parameters.values())
