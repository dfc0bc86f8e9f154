"""The names of the back ends."""

REFERENCE = "reference"
DEFAULT_BACKEND = "native"
MICROPYTHON = "micropython"
RTL = "rtl"
BACKENDS = (REFERENCE, DEFAULT_BACKEND, "scalar", "neon", "wasm", MICROPYTHON, RTL)
