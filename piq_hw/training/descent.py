"""Adam over seeded batches, with a rate that falls to zero."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from piq_hw.errors import InputError

_BATCH_TOKENS = 512
_WARM_UP_STEPS = 4
_DIVERGED = 30
"""A loss this many times the first will not come back."""


class Descent:
    def __init__(
        self, groups: list[dict[str, Any]], shape: tuple[int, ...], epochs: int, seed: list[int]
    ) -> None:
        """`shape` is the training tokens'."""
        windows, positions = shape
        random, batches = np.random.default_rng(seed), -(-windows * positions // _BATCH_TOKENS)
        self._batches = [
            torch.from_numpy(batch)
            for _ in range(epochs)
            for batch in np.array_split(random.permutation(windows), min(batches, windows))
        ]
        self._optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99), eps=1e-12, fused=True)
        self._rates = [group["lr"] for group in groups]
        self._first_loss = math.inf
        self.done, self.steps = 0, len(self._batches)

    def run(self, loss_of: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """Pauses after each step. `loss_of` takes the numbers of some windows."""
        while self.done < self.steps:
            share = min((self.done + 1) / _WARM_UP_STEPS, 1 - self.done / self.steps)
            for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
                group["lr"] = rate * share
            self._optimizer.zero_grad()
            loss = loss_of(self._batches[self.done])
            self._check(loss.item())
            loss.backward()
            self._optimizer.step()
            self.done += 1
            yield

    def _check(self, loss: float) -> None:
        if not self.done:
            self._first_loss = loss
        # A model that starts almost exact has a first loss that any step exceeds many times.
        if not loss <= _DIVERGED * max(self._first_loss, 0.1):
            raise InputError(
                f"training diverged: the loss went from {self._first_loss:.3g} to {loss:.3g}. "
                "Lower --learning-rate. Nothing was written."
            )

    def state(self) -> dict[str, Tensor]:
        moments = self._optimizer.state_dict()["state"]
        flat = {f"{n}/{key}": value for n, own in moments.items() for key, value in own.items()}
        return flat | {"progress": torch.tensor([self.done, self._first_loss], dtype=torch.float64)}

    def restore(self, saved: dict[str, Tensor]) -> None:
        done, self._first_loss = saved["progress"].tolist()
        self.done, whole = int(done), self._optimizer.state_dict()
        for key, value in saved.items():
            number, slash, name = key.partition("/")
            if slash:
                whole["state"].setdefault(int(number), {})[name] = value
        self._optimizer.load_state_dict(whole)
