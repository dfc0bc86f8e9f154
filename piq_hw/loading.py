"""A quantized model, loaded from its `.piq` file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.families.architecture import Architecture
from piq_hw.inference.generation import DEFAULT_MAX_TOKENS, Generation, generate
from piq_hw.piqfile.reader import PiqFile
from piq_hw.tensor import QuantizedTensor


@dataclass(frozen=True, eq=False)
class Model:
    architecture: Architecture | None
    """None for bare matrices."""
    tensors: Mapping[str, QuantizedTensor | NDArray[np.float32]] = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)
    """The tokenizer and the source's configuration, under their Hugging Face names."""
    file: PiqFile = field(repr=False)

    def generate(
        self, prompt: str | Sequence[int] = "", max_tokens: int = DEFAULT_MAX_TOKENS, **options: Any
    ) -> str:
        """The text that follows a prompt. It takes the options of `run`."""
        return self.run(prompt, max_tokens, **options).text

    def run(
        self, prompt: str | Sequence[int] = "", max_tokens: int = DEFAULT_MAX_TOKENS, **options: Any
    ) -> Generation:
        """Continue a text or a list of tokens, and report the tokens, their hash and the speed.

        The options are those of `piq-hw run`: `temperature`, `top_k`, `top_p`, `seed`, `context`,
        `special`, `chat`, `system`, `ignore_stop`, `backend`, `cache`, `threads`, `psram` and
        `page_bytes`. `on_text` is called with each piece of text as it comes.
        """
        return generate(self.file, prompt, max_tokens, **options)


def load(path: str | os.PathLike[str]) -> Model:
    """Map a `.piq` file and check all of it. Its tensors are read-only, and stay packed."""
    file = PiqFile(Path(path))
    tensors = {name: file.passing_tensor(name) for name in file.stored}
    file.release_pages()
    files = {name: file.file(name) for name in file.file_sizes}
    return Model(file.architecture, MappingProxyType(tensors), MappingProxyType(files), file)
