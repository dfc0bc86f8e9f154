"""Whole models with every weight product done by the accelerator's Verilog."""

from piq_hw.errors import InputError
from piq_hw.fpga.backend import loaded_board
from piq_hw.inference.compiled import CompiledDecoder
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.transformer import Tokens
from piq_hw.piqfile.layout import multiplied_matrices
from piq_hw.piqfile.reader import PiqFile
from piq_hw.reference.functions import Floats
from piq_hw.runtime.names import DEFAULT_BACKEND


class RtlDecoder(CompiledDecoder):
    cycles = 0
    """The accelerator's, in the last `feed`."""

    def __init__(self, backend: str, file: PiqFile, settings: DecoderSettings) -> None:
        file.whole_model()
        matrices = multiplied_matrices(file.stored.values())
        self._board = loaded_board(backend, matrices, file.codes_and_scales)
        super().__init__(DEFAULT_BACKEND, file, settings, self._board.hook)

    def feed(self, tokens: Tokens, outputs: int = 1) -> Floats:
        try:
            logits = super().feed(tokens, outputs)
        except InputError:
            self._board.raise_fault()
            raise
        self.cycles = self._board.take_cycles()
        return logits
