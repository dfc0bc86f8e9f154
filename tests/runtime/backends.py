"""Every set of kernels that this machine can run."""

from piq_hw.runtime.machines import NativeMachine

NATIVE = [f"native:{name}" for name in NativeMachine().kernels() if name != "scalar"]
EVERY_KERNEL = [*NATIVE, "scalar", "neon", "neon:neon", "wasm"]
EVERY_PRODUCT = [*EVERY_KERNEL, "rv32"]
"""The emulated ESP32-P4 has two cores, and memories of fixed sizes."""
