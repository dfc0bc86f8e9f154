"""The two stages: each block against the float block, then the whole model against its logits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from piq_hw.evaluation.scoring import Progress
from piq_hw.families.architecture import TensorSpec
from piq_hw.families.registry import tensor_specs
from piq_hw.inference.arithmetic import Tensor as Stored
from piq_hw.inference.transformer import Transformer
from piq_hw.tensor import QuantizedTensor
from piq_hw.training.descent import Descent
from piq_hw.training.network import Network, Weights
from piq_hw.training.parameters import Trainable, float_weights
from piq_hw.training.saving import Saves
from piq_hw.training.settings import Settings
from piq_hw.training.starts import by_the_formula, near_own_codes
from piq_hw.training.text import Windows

_BLOCK_RATE, _LATENT_RATE, _MODEL_RATE = 1e-3, 1e-2, 2e-3
_WORTH_KEEPING = 0.99
_SAVE_EVERY = 16
_PATIENCE = 3
"""A well calibrated model leaves its blocks nothing to learn. So many in a row show that."""


@dataclass
class Distillation:
    teacher: Transformer
    student: dict[str, Stored]
    """Changed in place."""
    windows: Windows
    settings: Settings
    device: torch.device
    saves: Saves
    progress: Progress
    ks: dict[str, int] = field(default_factory=dict)
    improved_blocks: list[int] = field(default_factory=list)

    def run(self) -> None:
        model, training = self.teacher.architecture, self.windows.training
        self._network = Network(model, training.shape[1], self.device)
        self._specs = tensor_specs(model)
        tokens = np.concatenate([training, self.windows.checks])
        taught, start = (
            torch.from_numpy(each.embed(tokens)).to(self.device)
            for each in (self.teacher, Transformer(model, self.student.__getitem__))
        )
        learnt = start
        for layer in range(model.layers):
            self.progress("distilling blocks", layer, model.layers)
            specs = [spec for spec in self._specs if spec.name.startswith(f"layers.{layer}.")]
            floats = {spec.name: self.teacher.weights(spec.name) for spec in specs}
            taught = self._through(float_weights(specs, floats, self.device), layer, taught)
            hopeful = layer <= max([-1, *self.improved_blocks]) + _PATIENCE
            if self.settings.k or (self.settings.block_epochs and hopeful):
                learnt = self._distil_block(layer, specs, floats, learnt, taught)
        if self.settings.epochs:
            self._tune(start, taught)

    def _through(self, weights: Weights, layer: int, x: Tensor) -> Tensor:
        with torch.no_grad():
            return torch.cat([self._network.block(weights, layer, one) for one in x.split(1)])

    def _distil_block(
        self, layer: int, specs: list[TensorSpec], floats: Mapping[str, Any], x: Tensor, y: Tensor
    ) -> Tensor:
        """Takes the quantized model's states, so each block also makes up for those before it."""
        latent = {}
        for name in floats:
            if not isinstance(tensor := self.student[name], QuantizedTensor):
                continue
            if self.settings.k:
                begun = by_the_formula(name, tensor, floats[name], self.settings.k)
                self.student[name], latent[name], self.ks[name] = begun
            else:
                latent[name] = near_own_codes(tensor, floats[name])
        part = Trainable(specs, self.student, self.device, latent)

        def loss_of(windows: Tensor | slice) -> Tensor:
            errors = self._network.block(part.weights(), layer, x[windows]) - y[windows]
            # Every reader of a state normalizes it, and a few tokens' states are huge.
            sizes = y[windows].square().mean(-1) + self.teacher.architecture.norm_epsilon
            return (errors.square().mean(-1) / sizes).mean()

        saved = self.saves.get(name := f"block-{layer}")
        if saved is None:
            saved = dict(part.parameters) if self._improves(part, loss_of, layer) else {}
            self.saves.put(name, saved)
        for key, parameter in part.parameters.items():
            parameter.data = saved[key].to(self.device) if saved else torch.zeros_like(parameter)
        self.improved_blocks += [layer] * bool(saved)
        self.student |= part.exported()
        with torch.no_grad():
            return self._through(part.weights(), layer, x)

    def _improves(self, part: Trainable, loss_of: Callable[[Any], Tensor], layer: int) -> bool:
        own, training = self.settings, self.windows.training
        check = torch.no_grad()(partial(loss_of, slice(len(training), None)))
        before = check()
        groups = part.groups(_BLOCK_RATE * own.learning_rate, _LATENT_RATE * own.learning_rate)
        for _ in Descent(groups, training.shape, own.block_epochs, [own.seed, layer]).run(loss_of):
            pass
        return bool(check() < _WORTH_KEEPING * before)

    def _tune(self, start: Tensor, taught: Tensor) -> None:
        """Scales, gains, norms and biases, by the KL divergence from the float model."""
        own, model = self.settings, self.teacher.architecture
        specs = [s for s in self._specs if s.role != "embedding" and s.name != "positions"]
        ends = [spec for spec in specs if not spec.name.startswith("layers.")]
        floats = {spec.name: self.teacher.weights(spec.name) for spec in ends}
        float_head, head = float_weights(ends, floats, self.device), ends[-1].name
        whole = Trainable(specs, self.student, self.device)

        def loss_of(windows: Tensor) -> Tensor:
            weights, x = whole.weights(), start[windows]
            for layer in range(model.layers):
                x = self._network.block(weights, layer, x)
            found, wanted = (
                self._network.head(*side).flatten(0, 1).log_softmax(-1)
                for side in ((weights, head, x), (float_head, head, taught[windows]))
            )
            return functional.kl_div(found, wanted, reduction="batchmean", log_target=True)

        groups = whole.groups(_MODEL_RATE * own.learning_rate)
        descent = Descent(groups, self.windows.training.shape, own.epochs, [own.seed, model.layers])
        if saved := self.saves.get("model"):
            descent.restore(saved)
            for key, parameter in whole.parameters.items():
                parameter.data = saved[key].to(self.device)
        for _ in descent.run(loss_of):
            if descent.done % _SAVE_EVERY == 0:
                self.saves.put("model", descent.state() | dict(whole.parameters))
            self.progress("tuning the model", descent.done, descent.steps)
        self.student |= whole.exported()
