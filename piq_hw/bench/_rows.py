"""What the `commands` benchmark runs. Each row runs in a scratch folder, as it is written here."""

import math
from dataclasses import dataclass

MODEL, QUANTIZED = "MODEL", "m.piq"
TEXT, TASK = "text.txt", "task.yaml"

_NONE, _TINY, _SMALL = 0, 1e6, 2e8


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    """The arguments of `piq-hw`, or with `setup` a Python expression."""
    most_weights: float = math.inf
    """Beyond these it is slow or does not fit, and runs only if it is named."""
    setup: str | None = None
    """Python that is not timed."""
    cold: bool = False
    """It gets an empty cache folder."""

    @property
    def takes_model(self) -> bool:
        return MODEL in self.work or QUANTIZED in self.work


_MATRIX = "w = numpy.random.default_rng(0).standard_normal((4096, 4096), 'f'); x = w[0]"
_TENSOR = f"{_MATRIX}; t = piq_hw.quantize(w, k=4)"
_LAYER = f"{_MATRIX}; import torch; w = torch.tensor(w); fake = piq_hw.FakeQuantize(w, k=4)"
_RUN = "run m.piq -p Once"
_AGAINST = f"m.piq --against MODEL --text {TEXT}"

FIRST = Row("quantize-fast", "quantize MODEL --fast -o m.piq")
"""It writes the file that later rows read."""

ROWS = (
    FIRST,
    Row(
        "quantize-text",
        f"quantize MODEL --calibrate {TEXT} --calibration-tokens 512 -o out.piq",
        _SMALL,
    ),
    Row("quantize", "quantize MODEL -o out.piq", _TINY),
    Row("inspect-float", "inspect MODEL"),
    Row("inspect", "inspect m.piq"),
    Row("open-model", "piq_hw.open_model(MODEL)", setup="piq_hw.open_model"),
    Row("load", "piq_hw.load('m.piq')", setup="piq_hw.load"),
    Row("first-token", f"{_RUN} -n 1"),
    Row("run", f"{_RUN} -n 64 --ignore-stop"),
    Row("run-reference", f"{_RUN} -n 1 --backend reference"),
    Row("run-scalar", f"{_RUN} -n 1 --backend scalar"),
    Row("run-wasm", f"{_RUN} -n 1 --backend wasm"),
    Row("run-neon", f"{_RUN} -n 1 --backend neon", _SMALL),
    Row("run-rtl", f"{_RUN} -n 1 --backend rtl", _SMALL),
    Row("run-rv32", f"{_RUN} -n 1 --backend rv32", _TINY),
    Row("run-micropython", f"{_RUN} -n 1 --backend micropython", _TINY),
    Row("eval-short", f"eval {_AGAINST} --chunks 1 --context 64 --no-layers"),
    Row("eval-layers", f"eval {_AGAINST} --chunks 1 --context 64", _SMALL),
    Row("eval", f"eval {_AGAINST}", _TINY),
    Row("tasks", f"tasks m.piq {TASK}", _SMALL),
    Row("train", f"train {_AGAINST} --tokens 2048 -o out.piq", _TINY),
    Row("simulate-fpga", "simulate MODEL --target kv260"),
    Row("simulate-cpu", "simulate MODEL --target rpi5"),
    Row("simulate-mcu", "simulate MODEL --target esp32-p4"),
    Row("simulate-rtl", "simulate m.piq --target kv260 --off-chip --rtl"),
    Row("simulate-rtl-float", "simulate MODEL --target kv260 --off-chip --rtl", _SMALL),
    Row("explore", "explore MODEL -o out.html"),
    Row("export", "export m.piq -o out.gguf"),
    Row("weights", "weights m.piq --target kv260 --off-chip -o out.bin"),
    Row("firmware-cpu", "firmware m.piq --target rpi5 -o out"),
    Row("firmware-web", "firmware m.piq --target wasm -o out", _SMALL),
    Row("firmware-mcu", "firmware m.piq --target esp32-p4 --psram 32 -o out", _SMALL),
    Row("firmware-fpga", "firmware m.piq --target ulx3s -o out", _TINY),
    Row("boot", "boot m.piq -p Once -n 1", _TINY),
    Row("help", "--help"),
    Row("formats", "formats"),
    Row("targets", "targets"),
    Row("doctor", "doctor"),
    Row("studies", "study --list"),
    Row("study", "study phase-transition"),
    Row("verilog", "verilog --target ulx3s -o out"),
    Row("verify-one", "verify --lanes 16 --only odd_shapes"),
    Row("verify", "verify", _NONE),
    Row("prove", "verify --formal", _NONE),
    Row("synth", "synth --lanes 16 --family ice40", cold=True),
    Row("route", "synth --target icebreaker --route", _NONE, cold=True),
    Row("first-rtl", "simulate --shape 64x64 --target kv260 --off-chip --rtl", cold=True),
    Row("choose-design", "piq_hw.choose_design('piq3', target='kv260')", setup=""),
    Row("choose-accelerator", "piq_hw.choose_accelerator('piq3', target='kv260')", setup=""),
    Row("quantize-matrix", "piq_hw.quantize(w)", setup=f"{_MATRIX}; piq_hw.quantize"),
    Row("dequantize", "t.dequantize()", setup=_TENSOR),
    Row("first-matvec", "t.matvec(x)", setup=_TENSOR),
    Row("matvec", "t.matvec(x)", setup=f"{_TENSOR}; t.matvec(x)"),
    Row("fake-quantize", "fake(w).sum().backward()", setup=_LAYER),
    Row(
        "product-quantizer",
        "piq_hw.product_quantizer(levels=256, rho=0.95)",
        setup="piq_hw.product_quantizer",
    ),
)
