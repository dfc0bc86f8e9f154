"""The ECP5's block RAM with its output register, which Yosys does not infer.

Without that register, a read alone takes 5.8 ns in the slowest speed grade.
"""

from amaranth import Cat, ClockSignal, Const, Instance, Module, Signal

from piq_hw.rtl.parts import Port

_ADDRESS_PINS, _DATA_PINS = 14, 18
MAX_DEPTH = 1 << _ADDRESS_PINS
_WIDTHS = (1, 2, 4, 9, 18)
"""Bits of a word, by the address pins left unused."""


def registered_ram(m: Module, name: str, write: Port, read: Port) -> None:
    """Port A writes and port B reads. `read.en` moves both steps of a read."""
    unused = min(_ADDRESS_PINS - len(write.addr), len(_WIDTHS) - 1)
    width = _WIDTHS[unused]
    # At 18 bits, the two lowest address pins enable the writing of each half.
    halves = Const(0b11 * (width == _DATA_PINS), unused)
    for start in range(0, len(write.data), width):
        part = slice(start, start + width)
        out = Signal(_DATA_PINS, name=f"{name}_{start}_out")
        buses = {
            "i_ADA": (Cat(halves, write.addr), _ADDRESS_PINS),
            "i_ADB": (Cat(Const(0, unused), read.addr), _ADDRESS_PINS),
            "i_DIA": (write.data[part], _DATA_PINS),
            "i_DIB": (Cat(), _DATA_PINS),
            "i_CSA": (Cat(), 3),
            "i_CSB": (Cat(), 3),
            "o_DOB": (out, _DATA_PINS),
        }
        m.submodules[f"{name}_{start}"] = Instance(
            "DP16KD",
            p_DATA_WIDTH_A=width,
            p_DATA_WIDTH_B=width,
            p_REGMODE_A="OUTREG",
            p_REGMODE_B="OUTREG",
            i_CLKA=ClockSignal(),
            i_CEA=write.en,
            i_OCEA=Const(0, 1),
            i_WEA=Const(1, 1),
            i_RSTA=Const(0, 1),
            i_CLKB=ClockSignal(),
            i_CEB=read.en,
            i_OCEB=read.en,
            i_WEB=Const(0, 1),
            i_RSTB=Const(0, 1),
            **{
                f"{bus}{n}": value[n] if n < len(value) else Const(0, 1)
                for bus, (value, pins) in buses.items()
                for n in range(pins)
            },
        )
        m.d.comb += read.data[part].eq(out[:width])
