"""AXI4 and AXI4-Lite, seen from the master, with the signal names that vendors' tools infer."""

from typing import Any

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

_INCREMENTING = 1
_NORMAL_BUFFERABLE = 0b0011


def _address_channel(prefix: str, address_bits: int) -> dict[str, Any]:
    widths = {"id": 1, "addr": address_bits, "len": 8, "size": 3, "burst": 2, "lock": 1}
    widths |= {"cache": 4, "prot": 3, "valid": 1}
    return {prefix + name: Out(bits) for name, bits in widths.items()} | {f"{prefix}ready": In(1)}


def axi4(address_bits: int, data_bytes: int, *, writes: bool) -> wiring.Signature:
    members = _address_channel("ar", address_bits)
    members |= {"rid": In(1), "rdata": In(8 * data_bytes), "rresp": In(2), "rlast": In(1)}
    members |= {"rvalid": In(1), "rready": Out(1)}
    if writes:
        members |= _address_channel("aw", address_bits)
        members |= {"wdata": Out(8 * data_bytes), "wstrb": Out(data_bytes), "wlast": Out(1)}
        members |= {"wvalid": Out(1), "wready": In(1)}
        members |= {"bid": In(1), "bresp": In(2), "bvalid": In(1), "bready": Out(1)}
    return wiring.Signature(members)


def axi4_lite(address_bits: int) -> wiring.Signature:
    return wiring.Signature(
        {"awaddr": Out(address_bits), "awvalid": Out(1), "awready": In(1)}
        | {"wdata": Out(32), "wstrb": Out(4), "wvalid": Out(1), "wready": In(1)}
        | {"bresp": In(2), "bvalid": In(1), "bready": Out(1)}
        | {"araddr": Out(address_bits), "arvalid": Out(1), "arready": In(1)}
        | {"rdata": In(32), "rresp": In(2), "rvalid": In(1), "rready": Out(1)}
    )


def full_width_bursts(bus: Any, prefix: str) -> list[Any]:
    """The constant signals of an address channel."""
    data_bytes = len(bus.rdata) // 8
    fixed = {"size": data_bytes.bit_length() - 1, "burst": _INCREMENTING}
    fixed |= {"cache": _NORMAL_BUFFERABLE, "id": 0, "lock": 0, "prot": 0}
    return [getattr(bus, prefix + name).eq(value) for name, value in fixed.items()]


def is_error(response: Any) -> Any:
    """SLVERR or DECERR."""
    return response[1]
