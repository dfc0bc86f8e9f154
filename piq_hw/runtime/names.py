"""The names of the back ends."""

REFERENCE = "reference"
DEFAULT_BACKEND = "native"
MICROPYTHON = "micropython"
BACKENDS = (REFERENCE, DEFAULT_BACKEND, "scalar", "neon", "wasm", MICROPYTHON)
