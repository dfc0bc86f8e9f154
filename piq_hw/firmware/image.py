"""A model as the file that a device runs."""

import mmap
from pathlib import Path

import numpy as np

from piq_hw.checkpoints.checkpoint import TOKENIZER
from piq_hw.inference.c_tokenizer import tokenizer_tables
from piq_hw.inference.compiled import plan_image
from piq_hw.inference.generation import open_codec, stop_tokens
from piq_hw.piqfile.reader import PiqFile
from piq_hw.runtime.image import ImagePlan

IMAGE_NAME = "model.piqi"
_ZEROS_BYTES = 1 << 20


def plan_device_image(
    file: PiqFile, *, page_bytes: int | None = None, accelerated: bool = False
) -> ImagePlan:
    """With the tokenizer and the stop tokens, so that a device needs nothing else."""
    tables = required_tokenizer(file)
    return plan_image(
        file, tables, stop_tokens(file), page_bytes=page_bytes, accelerated=accelerated
    )


def required_tokenizer(file: PiqFile) -> bytes:
    """Its tables. A file with none that the runtime reads is refused."""
    vocabulary = file.whole_model().vocabulary
    open_codec(file)
    return tokenizer_tables(file.file(TOKENIZER), vocabulary)


def write_image(file: PiqFile, plan: ImagePlan, path: Path) -> None:
    """Only one tensor is in memory at a time."""
    with path.open("w+b") as output:
        # A full disk is an error here, but would be a crash when a mapped hole is filled.
        for start in range(0, plan.size, _ZEROS_BYTES):
            output.write(bytes(min(_ZEROS_BYTES, plan.size - start)))
        output.flush()
        mapped = mmap.mmap(output.fileno(), plan.size)

    def release_pages() -> None:
        file.release_pages()
        if hasattr(mmap, "MADV_DONTNEED"):
            mapped.madvise(mmap.MADV_DONTNEED)

    plan.write(np.frombuffer(mapped, np.uint8), release_pages)
    mapped.flush()
