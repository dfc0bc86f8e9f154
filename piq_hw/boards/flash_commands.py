"""What the loader tells a W25Q128JV, or another SPI flash with its instructions."""

from piq_hw.boards import protocol
from piq_hw.boards.protocol import Command, Condition, Space

CHIP_BYTES = 1 << 24
SECTOR = 4096
WEIGHTS_OFFSET = 128 * 1024
"""The weights follow the bitstream, and the self-test's sector lies between the two."""

_WAKE, _VOLATILE_WRITE, _WRITE_STATUS_2, _QUAD_ENABLE = 0xAB, 0x50, 0x31, 0x02
_WRITE_ENABLE, _ERASE_SECTOR, _PROGRAM, _READ_STATUS, _BUSY = 0x06, 0x20, 0x02, 0x05, 0x01


def prepare() -> list[Command]:
    """Wake the flash and allow quad reads until the power goes."""
    return [
        *_send(bytes([_WAKE])),
        *protocol.write(Space.VERDICT, 0, bytes(24)),  # it takes 3 us to wake
        *_send(bytes([_VOLATILE_WRITE])),
        *_send(bytes([_WRITE_STATUS_2, _QUAD_ENABLE])),
    ]


def erase(address: int, when: Condition = Condition.ALWAYS) -> list[Command]:
    """The sector at an address of the weights."""
    return _change(_ERASE_SECTOR, address, b"", when)


def program(address: int, page: bytes, when: Condition = Condition.ALWAYS) -> list[Command]:
    return _change(_PROGRAM, address, page, when)


def _change(instruction: int, address: int, data: bytes, when: Condition) -> list[Command]:
    place = ((address + WEIGHTS_OFFSET) % CHIP_BYTES).to_bytes(3)
    return [
        *_send(bytes([_WRITE_ENABLE]), when),
        *_send(bytes([instruction]) + place + data, when),
        *protocol.write(Space.FLASH, 0, bytes([_READ_STATUS]), when, final=False),
        *protocol.wait(Space.FLASH, 0, _BUSY, when),
    ]


def _send(data: bytes, when: Condition = Condition.ALWAYS) -> list[Command]:
    return protocol.write(Space.FLASH, 0, data, when)
