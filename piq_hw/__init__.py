"""Hardware co-design for language models at 3, 2 and 1.58 bits a weight."""

from importlib import import_module
from typing import Any

# Names load on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "boot": "firmware.booting",
    "choose_accelerator": "hardware.boards",
    "choose_design": "hardware.boards",
    "doctor": "toolchain.checkup",
    "bring_up": "boards.bring_up",
    "open_board": "boards.host",
    "list_targets": "targets.loading",
    "load_target": "targets.loading",
    "prove": "engines.formal",
    "simulate": "simulation",
    "explore": "exploration.exploring",
    "place_model": "estimator",
    "write_report": "report.writing",
    "synth": "engines.area",
    "verify": "engines.regression",
    "write_firmware": "firmware.project",
    "write_verilog": "engines.project",
    "write_weights": "engines.weights",
    "InputError": "errors",
    "ToolError": "errors",
    "QuantizedTensor": "tensor",
    "Model": "loading",
    "export_model": "export.writer",
    "evaluate": "evaluation.report",
    "score_tasks": "tasks.running",
    "HarnessModel": "tasks.harness",
    "train": "training.method",
    "FakeQuantize": "training.estimator",
    "inspect": "inspection",
    "load": "loading",
    "open_model": "models",
    "quantize_model": "conversion",
    "list_formats": "formats.catalogue",
    "quantize": "quantizers.nearest",
    "product_quantizer": "product_optimal.designs",
    "list_studies": "studies._running",
    "run_study": "studies._running",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'piq_hw' has no attribute {name!r}")
    return getattr(import_module(f"piq_hw.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
