"""Holds one channel of a module to AXI's rule for a handshake, and keeps what passes."""

from typing import Any


class Channel:
    def __init__(self, dut: Any, prefix: str, *payload: str) -> None:
        self.name = prefix
        self._valid, self._ready = getattr(dut, f"{prefix}valid"), getattr(dut, f"{prefix}ready")
        self._payload = [getattr(dut, prefix + part) for part in payload]
        self._waiting: tuple[int, ...] | None = None
        self.passed: list[tuple[int, ...]] = []

    def clear(self) -> None:
        self._waiting = None
        self.passed.clear()

    def sample(self) -> None:
        """At each clock edge."""
        offer = tuple(int(part.value) for part in self._payload) if self._valid.value else None
        assert self._waiting in (None, offer), f"{self.name} changed while it waited"
        self._waiting = offer
        if offer is not None and self._ready.value:
            self.passed.append(offer)
            self._waiting = None

    @property
    def offering(self) -> bool:
        return bool(self._valid.value)
