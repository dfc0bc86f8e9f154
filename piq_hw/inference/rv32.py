"""Whole models in the RV32 machine code, on an emulated ESP32-P4."""

import numpy as np

from piq_hw.inference.decoder import DecoderSettings, DeviceReport
from piq_hw.inference.devices import file_planner
from piq_hw.inference.transformer import Tokens
from piq_hw.piqfile.reader import PiqFile
from piq_hw.reference.functions import Floats
from piq_hw.runtime.placement import Placement
from piq_hw.runtime.rv32.device import Counts, boot, emulated_target, written
from piq_hw.runtime.rv32.program import Program


class Rv32Decoder:
    """The host takes the logits through a window, but the device keeps its own room for them."""

    def __init__(
        self,
        file: PiqFile,
        settings: DecoderSettings,
        placement: Placement | None = None,
        program: Program | None = None,
    ) -> None:
        self.placement = placement or file_planner(
            file, settings.cache, settings.page_bytes
        ).require(emulated_target(settings.psram), settings.context)
        storage = written(self.placement.image, file.release_pages)
        self.device = boot(self.placement, storage, settings.threads, program)
        self._vocabulary, window = file.whole_model().vocabulary, self.device.emulator.window
        self._tokens, self._logits = window(4 * settings.context), window(4 * self._vocabulary)
        self._first: Counts | None = None
        self._latest = Counts()

    def feed(self, tokens: Tokens, outputs: int = 1) -> Floats:
        device, size = self.device, 4 * outputs * self._vocabulary
        if size > len(self._logits.data):
            self._logits = device.emulator.window(size)
        # The runtime refuses more tokens than fit here, and any outside the vocabulary.
        held = self._tokens.data.view(np.uint32)[: len(tokens)]
        held[:] = tokens[: len(held)].astype(np.int64).clip(-1, self._vocabulary)
        before = device.counts
        device.check("feed", self._tokens.address, len(tokens), self._logits.address, outputs)
        logits = self._logits.data[:size].view(np.float32).reshape(outputs, self._vocabulary).copy()
        if outputs == 1:
            # A device would choose the token too, so that counts.
            device.check("choose_token", self._logits.address, self._tokens.address)
        self._latest = device.counts - before
        self._first = self._first or self._latest
        return logits

    def reset(self) -> None:
        self.device.call("reset")
        self._first = None

    def report(self) -> DeviceReport:
        emulator, first = self.device.emulator, self._first or Counts()
        return DeviceReport(
            instructions=self._latest.instructions,
            serial_instructions=self._latest.serial_instructions,
            bytes_read=self._latest.bytes_read,
            prompt_instructions=first.instructions,
            prompt_bytes_read=first.bytes_read,
            page_bytes=self.placement.image.page_bytes,
            ram_bytes=emulator.used["ram"],
            psram_bytes=emulator.used["psram"],
            stack_bytes=emulator.stack_bytes_used,
        )
