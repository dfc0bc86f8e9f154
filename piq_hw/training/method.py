"""Train a `.piq` file against its float checkpoint, and keep the result only if it is better."""

import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from piq_hw.errors import InputError
from piq_hw.evaluation.report import open_original
from piq_hw.evaluation.scoring import Baseline, Progress, score
from piq_hw.files import replacing
from piq_hw.inference.backends import open_decoder
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.generation import open_codec
from piq_hw.inference.transformer import Transformer
from piq_hw.loading import Model
from piq_hw.piqfile.layout import SUFFIX
from piq_hw.piqfile.reader import PiqFile
from piq_hw.piqfile.writer import write_piq
from piq_hw.runtime.names import DEFAULT_BACKEND
from piq_hw.toolchain.programs import require_module
from piq_hw.training.settings import Settings
from piq_hw.training.text import FLUENT_KL, Windows, read_windows, with_continuations


@dataclass(frozen=True)
class Training:
    kl_before: float
    kl_after: float
    """Of the file written. Both are on the held-out windows, in the devices' arithmetic."""
    trained_kl: float
    improved: bool
    """If not, the file written is a copy of the one given."""
    blocks_improved: int
    k: dict[str, int]
    tokens: int
    held_out_tokens: int
    device: str
    resumed: bool
    seconds: float


def train(
    model: str | os.PathLike[str] | Model,
    against: str | os.PathLike[str],
    text: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    device: str | None = None,
    threads: int | None = None,
    progress: Progress = lambda label, done, total: None,
    **options: Any,
) -> Training:
    """`options` are the fields of `Settings`. `device` defaults to a CUDA GPU if there is one."""
    began, settings = time.perf_counter(), Settings(**options)
    file = model.file if isinstance(model, Model) else PiqFile(Path(model))
    windows = read_windows(Path(text), open_codec(file), file.whole_model(), settings.tokens)
    teacher = open_original(file, against)
    require_module("torch")
    from piq_hw.training.devices import using_device
    from piq_hw.training.distilling import Distillation
    from piq_hw.training.saving import saving

    baseline = Baseline(teacher, windows.held_out)
    decoding = DecoderSettings(windows.held_out.shape[1], threads=threads)

    def kl_of(scored: PiqFile) -> float:
        return score(open_decoder(DEFAULT_BACKEND, scored, decoding), baseline, progress).kl

    with (
        using_device(device, threads) as chosen,
        replacing(Path(output), SUFFIX) as partial,
        saving(_inputs(file, teacher, windows, settings)) as saves,
    ):
        before = kl_of(file)
        if before <= FLUENT_KL:
            decoder = open_decoder(DEFAULT_BACKEND, file, decoding)
            windows = with_continuations(windows, decoder, settings, progress)
            del decoder  # Training needs its memory.
        student = {name: file.tensor(name) for name in file.stored}
        run = Distillation(teacher, student, windows, settings, chosen, saves, progress)
        run.run()
        inner = {name: file.file(name) for name in file.file_sizes}
        with partial.open("wb") as opened:
            tensors = list(file.stored.values())
            write_piq(opened, file.architecture, tensors, inner, lambda t: student[t.spec.name])
        try:
            after = kl_of(PiqFile(partial))
        except InputError as error:
            raise InputError(f"training diverged: {error}") from error
        if not after < before:
            shutil.copyfile(file.path, partial)
    return Training(
        kl_before=before,
        kl_after=min(before, after),
        trained_kl=after,
        improved=after < before,
        blocks_improved=len(run.improved_blocks),
        k=run.ks,
        tokens=windows.training.size,
        held_out_tokens=windows.held_out.size,
        device=str(chosen),
        resumed=saves.resumed,
        seconds=time.perf_counter() - began,
    )


def _inputs(
    file: PiqFile, teacher: Transformer, windows: Windows, settings: Settings
) -> Iterator[bytes]:
    """All that the result depends on."""
    yield f"{version('piq-hw')} {settings} {windows.training.shape}".encode()
    yield windows.training.tobytes() + windows.checks.tobytes() + windows.held_out.tobytes()
    yield file.path.read_bytes()
    for name in file.stored:
        yield np.asarray(teacher.weights(name)).tobytes()
