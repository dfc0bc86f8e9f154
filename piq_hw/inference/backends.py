"""The back ends that run whole models. Each gives the same logits, to the bit."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from piq_hw.errors import unknown_name

if TYPE_CHECKING:
    from piq_hw.inference.decoder import Decoder, DecoderSettings
    from piq_hw.piqfile.reader import PiqFile

BACKENDS = {"reference": "piq_hw.inference.decoder:open_reference"}
"""Each names a function from a file and settings to a `Decoder`, imported when it is chosen."""
DEFAULT_BACKEND = "reference"


def open_decoder(backend: str, file: "PiqFile", settings: "DecoderSettings") -> "Decoder":
    if backend.lower() not in BACKENDS:
        raise unknown_name("back end", backend, BACKENDS)
    decoder: Decoder = resolve_name(BACKENDS[backend.lower()])(file, settings)
    return decoder
