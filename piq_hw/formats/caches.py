"""The formats of the key-value cache, as data."""

from dataclasses import dataclass

from piq_hw.errors import unknown_name
from piq_hw.formats.catalogue import FORMATS

DEFAULT_CACHE = "float32"


@dataclass(frozen=True)
class CacheFormat:
    name: str
    bits: int
    step_bytes: int = 0
    """Of each head's key, and of each head's value."""
    levels: tuple[int, ...] = ()
    """Of a coded format: rising, even about zero, and one for each code."""
    unit: float = 0
    """What a level of 1 stands for in a Gaussian vector, over its root mean square."""

    @property
    def number(self) -> int:
        """Its `piq_cache` in the C runtime."""
        return list(CACHE_FORMATS).index(self.name)

    @property
    def kernel(self) -> str:
        """Formats with the same name here run the same code."""
        return f"{self.bits}-bit cache" if self.levels else self.name

    def head_bytes(self, width: int, positions: int) -> int:
        """Of one key head, without padding. A coded one also has two keys in float32."""
        vector = -(-width * self.bits // 8) + self.step_bytes
        return 2 * positions * vector + 2 * 4 * width * bool(self.levels)


def _coded(name: str, bits: int, unit: float) -> CacheFormat:
    """On the weight format's codebook, or on twice its mid-rise levels."""
    odd = tuple(range(1 - 2**bits, 2**bits, 2))
    return CacheFormat(name, bits, 2, FORMATS[name].codebook or odd, unit)


# A test derives the units from `product_optimal`.
CACHE_FORMATS = {
    entry.name: entry
    for entry in (
        CacheFormat("float32", 32),
        CacheFormat("int8", 8, step_bytes=4),
        _coded("piq4", 4, 0.1676),
        _coded("piq3", 3, 0.2930),
        _coded("lloyd4", 4, 0.02152),
        _coded("lloyd3", 3, 0.01694),
    )
}


def get_cache_format(name: str) -> CacheFormat:
    """In any letter case."""
    if name.lower() not in CACHE_FORMATS:
        raise unknown_name("cache format", name, CACHE_FORMATS)
    return CACHE_FORMATS[name.lower()]
