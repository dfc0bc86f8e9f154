"""The pi proposal's eight methods on a real model, with the controls that it lacks."""

import filecmp
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from piq_hw.conversion import quantize_model
from piq_hw.errors import InputError
from piq_hw.inference.arithmetic import as_floats
from piq_hw.loading import load
from piq_hw.studies._comparison import Comparison
from piq_hw.studies._methods import from_tensor, k_quant, piq
from piq_hw.studies._study import Result, Settings
from piq_hw.tensor import QuantizedTensor
from piq_hw.toolchain.programs import require_module
from piq_hw.training.method import train

_TRAINING_TOKENS = 4096
_LEARNING_RATE = 5.0  # The built-in rates are for runs sixteen times as long.


@dataclass(frozen=True)
class _Entry:
    label: str
    has: str
    format: str
    k: int | None = None
    trains: bool = False


_ENTRIES = (
    _Entry("Q3_K", "fitted scale per 16", "Q3_K"),
    _Entry("NF3", "searched scale per 256", "nf3"),
    _Entry("piq3, no pi", "searched scale per 256", "piq3", trains=True),
    _Entry("Pi-Q3", "row's deviation x pi/4", "piq3", k=4, trains=True),
    _Entry("Q2_K", "fitted scale and offset per 16", "Q2_K"),
    _Entry("piq2, no pi", "searched scale per 256", "piq2"),
    _Entry("Pi-Q2", "row's deviation x pi/3", "piq2", k=3),
    _Entry("BitNet 1.58", "mean magnitude", "ternary", trains=True),
    _Entry("Pi-BitNet", "mean magnitude x pi/4", "pi-ternary", trains=True),
)


def run(settings: Settings) -> Result:
    text, tuning = settings.scored_text(), settings.calibration
    require_module("llama_cpp")
    if tuning:
        require_module("torch")
        if filecmp.cmp(text, tuning, shallow=False):
            raise InputError(
                "--calibrate and --text are one text. Train on another than is scored."
            )
    comparison, tokens = Comparison(settings), 0
    if tuning:
        _load_pytorch()
    for entry in _ENTRIES:
        method = k_quant(entry.format) if "_K" in entry.format else piq(entry.format, k=entry.k)
        comparison.quantize(entry.label, entry.has, method)
        if tuning and entry.trains:
            tokens = _add_trained(comparison, entry, tuning, settings)
    training = (
        f"Trained rows saw {tokens:,} tokens once in each stage, at {_LEARNING_RATE:g} times the "
        "built-in rates, and have a learned scale for each 256 weights."
        if tuning
        else "Give a text in --calibrate to add the trained rows."
    )
    return comparison.result(
        f"No row has calibration, gains or a transform. {training} The K types are by llama.cpp's "
        "quantizer and kernels. Where rows are no multiple of 256, their blocks run on into the "
        "next row, which llama.cpp cannot run."
    )


def _load_pytorch() -> None:
    """With all that its first optimizer imports, which would count in the first row's time."""
    import torch

    torch.optim.Adam([torch.zeros(1)])


def _add_trained(comparison: Comparison, entry: _Entry, text: Path, settings: Settings) -> int:
    """The head stays as it is in training, and at 8 bits is near the float one that is scored."""
    label, began = f"{entry.label}, trained", time.process_time()
    with TemporaryDirectory() as folder:
        start, end = Path(folder, "start.piq"), Path(folder, "end.piq")
        source = comparison.name
        quantize_model(source, start, entry.format, head_format="piq8", nearest=True, k=entry.k)
        training = train(
            start,
            source,
            text,
            end,
            tokens=_TRAINING_TOKENS,
            learning_rate=_LEARNING_RATE,
            k=entry.k,
            seed=settings.seed,
            progress=lambda _, *work: settings.progress(label, *work),
        )
        seconds, tensors = time.process_time() - began, load(end).tensors
        matrices, arrays = {}, {}
        for spec in comparison.specs:
            if spec.role == "array":
                arrays[spec.name] = as_floats(tensors[spec.name])
            elif spec.role == "block" and isinstance(tensor := tensors[spec.name], QuantizedTensor):
                matrices[spec.name] = from_tensor(tensor, 0.0)
        has = "that, then training" if training.improved else "that; training gained nothing"
        comparison.add_matrices(label, has, matrices, arrays, seconds)
    return training.tokens
