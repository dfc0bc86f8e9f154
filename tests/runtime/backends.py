"""Every set of kernels that this machine can run."""

from piq_hw.runtime.machines import NativeMachine

NATIVE = [f"native:{name}" for name in NativeMachine().kernels() if name != "scalar"]
EVERY_KERNEL = [*NATIVE, "scalar", "neon", "neon:neon", "wasm"]
