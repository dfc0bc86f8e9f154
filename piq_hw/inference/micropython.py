"""Whole models on MicroPython."""

import numpy as np

from piq_hw.inference.compiled import file_contents
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.transformer import Tokens
from piq_hw.piqfile.reader import PiqFile
from piq_hw.reference.functions import Floats
from piq_hw.runtime.micropython import Interpreter


class MicroPythonDecoder:
    def __init__(self, file: PiqFile, settings: DecoderSettings) -> None:
        model = file.whole_model()
        self._vocabulary = model.vocabulary
        cached = 2 * (model.layers + 1) * model.kv_heads * model.head_width * settings.context
        self._interpreter = Interpreter(
            file_contents(file),
            context=settings.context,
            cache=settings.cache,
            session_bytes=4 * (cached + 2 * model.vocabulary),
            after_each=file.release_pages,
        )

    def feed(self, tokens: Tokens, outputs: int = 1) -> Floats:
        # The package gives only the last token's logits, and refuses tokens that it does not know.
        words = tokens.astype(np.int64).clip(-1, self._vocabulary).astype("<u4")
        parts = np.split(words, range(len(tokens) - outputs + 1, len(tokens)))
        return np.stack([self._interpreter.ask(b"f", part) for part in parts])

    def reset(self) -> None:
        self._interpreter.ask(b"r")
