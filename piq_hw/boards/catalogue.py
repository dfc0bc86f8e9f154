"""The boards that get a whole project. A target names one as `fpga.board`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from piq_hw.hardware.standalone import ESP32_GPIO0_PINS
from piq_hw.toolchain.routing import PARTS, Part


@dataclass(frozen=True)
class Sdram:
    word_bytes: int
    row_bits: int
    column_bits: int
    refreshes: int
    """In 64 ms."""
    divider: int
    """Of the board's clock, 1 or 2."""
    pad_cycles: int
    """That the pads add on the way out."""
    bank_bits: int = 2

    @property
    def address_bits(self) -> int:
        return self.row_bits + self.bank_bits + self.column_bits


@dataclass(frozen=True)
class Board:
    """One that the open toolchain builds. Its top level is `templates/NAME.v.jinja`."""

    name: str
    chip: Part
    clock_mhz: int
    pins: Mapping[str, str]
    """Each port's pins, from bit 0 up."""
    memory_pins: Mapping[str, str]
    sdram: Sdram | None
    """Without one, the weights lie in the flash."""
    frame_bytes: int
    flashing: str
    pin_options: Mapping[str, str] = field(default_factory=dict)
    """By the start of a port's name."""

    @property
    def family(self) -> str:
        return self.chip.family


@dataclass(frozen=True)
class VivadoBoard:
    """Its block design is `templates/NAME.tcl.jinja`."""

    name: str
    part: str
    board_part: str
    family: str = "xc7"


_ALL: tuple[Board | VivadoBoard, ...] = (
    Board(
        "ulx3s",
        PARTS["ecp5"],
        100,
        {"oscillator": "G2", "rx": "M1", "tx": "L4", "led_passed": "C1", "led_failed": "B2"}
        | {"esp32_gpio0": ESP32_GPIO0_PINS},
        {
            "sdram_clk": "F19",
            "sdram_cke": "F20",
            "sdram_cs_n": "P20",
            "sdram_ras_n": "R20",
            "sdram_cas_n": "T19",
            "sdram_we_n": "T20",
            "sdram_dqm": "U19 E20",
            "sdram_ba": "P19 N20",
            "sdram_a": "M20 M19 L20 L19 K20 K19 K18 J20 J19 H20 N19 G20 G19",
            "sdram_dq": "J16 L18 M18 N18 P18 T18 T17 U20 E19 D20 D19 C20 E18 F18 J18 J17",
        },
        Sdram(2, row_bits=13, column_bits=9, refreshes=8192, divider=2, pad_cycles=1),
        2048,
        "openFPGALoader -b ulx3s",
        {"sdram": " PULLMODE=NONE DRIVE=4 SLEWRATE=FAST", "rx": " PULLMODE=UP"},
    ),
    Board(
        "tang-nano-20k",
        PARTS["gowin"],
        48,
        {"oscillator": "4", "rx": "70", "tx": "69", "led_passed_n": "15", "led_failed_n": "16"},
        {},  # the SDRAM is in the package, and the tools know its ports by name
        Sdram(4, row_bits=11, column_bits=8, refreshes=4096, divider=1, pad_cycles=0),
        2048,
        "openFPGALoader -b tangnano20k",
    ),
    Board(
        "icebreaker",
        PARTS["ice40"],
        24,
        {"oscillator": "35", "rx": "6", "tx": "9", "led_passed_n": "37", "led_failed_n": "11"},
        {"flash_cs_n": "16", "flash_clk": "15", "flash_io": "14 17 12 13"},
        None,
        512,
        "iceprog",
    ),
    VivadoBoard("arty-a7", "xc7a35ticsg324-1L", "digilentinc.com:arty-a7-35:part0:*"),
    VivadoBoard("kv260", "xck26-sfvc784-2LV-c", "xilinx.com:kv260_som:part0:*"),
)
BOARDS = {board.name: board for board in _ALL}
