"""The back ends that run whole models. Each gives the same logits, to the bit."""

from piq_hw.errors import InputError
from piq_hw.inference.compiled import CompiledDecoder
from piq_hw.inference.decoder import Decoder, DecoderSettings, open_reference
from piq_hw.inference.micropython import MicroPythonDecoder
from piq_hw.piqfile.reader import PiqFile
from piq_hw.runtime.names import MICROPYTHON, REFERENCE, RTL, RV32, split_backend


def open_decoder(backend: str, file: PiqFile, settings: DecoderSettings) -> Decoder:
    name, _ = split_backend(backend)
    if name == RV32:
        from piq_hw.inference.rv32 import Rv32Decoder

        return Rv32Decoder(file, settings)
    if (settings.psram, settings.page_bytes) != (None, None):
        raise InputError("--psram and --page-size are for --backend rv32. Add it, or drop them.")
    if name == REFERENCE:
        return open_reference(file, settings)
    if name == MICROPYTHON:
        return MicroPythonDecoder(file, settings)
    if name == RTL:
        from piq_hw.inference.rtl import RtlDecoder

        return RtlDecoder(backend, file, settings)
    return CompiledDecoder(backend, file, settings)
