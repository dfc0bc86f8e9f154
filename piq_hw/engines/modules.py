"""The two modules that can be checked, an engine and an accelerator, treated alike."""

from piq_hw.hardware import accelerator, ports
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import Design
from piq_hw.rtl.verilog import accelerator_verilog, engine_verilog


def modules_of(design: Design | Accelerator) -> list[Design | Accelerator]:
    return [design.engine, design] if isinstance(design, Accelerator) else [design]


def top_of(module: Design | Accelerator) -> str:
    return accelerator.TOP if isinstance(module, Accelerator) else ports.TOP


def verilog_for(module: Design | Accelerator, family: str | None = None) -> str:
    if isinstance(module, Accelerator):
        return accelerator_verilog(module, family)
    return engine_verilog(module, family)
