"""The accelerator: the engine, with AXI masters, a queue of jobs and registers."""

from piq_hw.rtl.accelerator.core import AcceleratorCore

__all__ = ["AcceleratorCore"]
