"""The names of the back ends."""

from piq_hw.errors import unknown_name

REFERENCE = "reference"
DEFAULT_BACKEND = "native"
RV32 = "rv32"
MICROPYTHON = "micropython"
RTL = "rtl"
BACKENDS = (REFERENCE, DEFAULT_BACKEND, "scalar", "neon", "wasm", RV32, MICROPYTHON, RTL)


def split_backend(backend: str) -> tuple[str, str]:
    """Its name, and the kernels or the target after a colon, as in `native:avx2`."""
    name, _, detail = backend.partition(":")
    if name.lower() not in BACKENDS or (detail and name.lower() in (REFERENCE, RV32, MICROPYTHON)):
        raise unknown_name("back end", backend, BACKENDS)
    return name.lower(), detail
