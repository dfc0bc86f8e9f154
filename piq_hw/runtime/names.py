"""The names of the back ends."""

REFERENCE = "reference"
DEFAULT_BACKEND = "native"
RV32 = "rv32"
MICROPYTHON = "micropython"
RTL = "rtl"
BACKENDS = (REFERENCE, DEFAULT_BACKEND, "scalar", "neon", "wasm", RV32, MICROPYTHON, RTL)
