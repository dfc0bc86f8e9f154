"""The host's end of the UART: commands go out in frames, again until an answer comes whole."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from piq_hw.boards import protocol
from piq_hw.boards.protocol import END, FRAME_OVERHEAD, Command
from piq_hw.errors import ToolError

_ATTEMPTS = 40
_LONGEST_REPLY = 2048
_STRAY_BYTES = 8 * _LONGEST_REPLY
"""More than any answer and those to earlier attempts. Past it, something else is talking."""


class Port(Protocol):
    """What is used of pyserial's `Serial`. A read gives up after a short silence."""

    @property
    def in_waiting(self) -> int: ...
    def read(self, size: int = ..., /) -> bytes: ...
    def write(self, data: bytes, /) -> object: ...


class Link:
    """The first frame must only read: the board may have seen its number from an earlier host."""

    def __init__(self, port: Port, frame_bytes: int) -> None:
        self._port, self._room = port, frame_bytes - FRAME_OVERHEAD
        self._sequence = 0
        self.resent = 0

    def send(self, commands: Iterable[Command]) -> bytes:
        """Run commands, and give what they read."""
        return self.send_groups([command] for command in commands)

    def send_groups(self, groups: Iterable[Sequence[Command]]) -> bytes:
        """No group is split between frames, so one that is sent again starts from its start."""
        replies, code, reply_bytes = [], b"", 0
        for group in groups:
            more = b"".join(command.code for command in group)
            more_reply = sum(command.reply_bytes for command in group)
            if len(code) + len(more) > self._room or reply_bytes + more_reply > _LONGEST_REPLY:
                replies.append(self._exchange(code + protocol.stop().code, reply_bytes))
                code, reply_bytes = b"", 0
            code, reply_bytes = code + more, reply_bytes + more_reply
        return b"".join([*replies, self._exchange(code + protocol.stop().code, reply_bytes)])

    def start_self_test(self) -> None:
        self._exchange(protocol.stop(then_self_test=True).code, 0)

    def _exchange(self, code: bytes, reply_bytes: int) -> bytes:
        self._sequence = (self._sequence + 1) % 256
        request = protocol.framed(bytes([self._sequence]) + code)
        heard = b""
        for attempt in range(_ATTEMPTS):
            self.resent += attempt > 0
            self._port.write(request)
            budget = _STRAY_BYTES
            while budget > 0 and (more := self._port.read(max(1, self._port.in_waiting))):
                budget -= len(more)
                *frames, heard = (heard[-_STRAY_BYTES:] + more).split(bytes([END]))
                for body in map(protocol.unframed, frames):
                    if body and body[0] == self._sequence and len(body) == 1 + reply_bytes:
                        return body[1:]
        raise ToolError(
            "the board does not answer. Check the port, and that the board runs the bitstream "
            "of `piq-hw verilog` for this target."
        )
