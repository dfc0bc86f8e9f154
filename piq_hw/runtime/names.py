"""The names of the back ends."""

REFERENCE = "reference"
DEFAULT_BACKEND = "native"
BACKENDS = (REFERENCE, DEFAULT_BACKEND, "scalar", "neon", "wasm")
