"""What an estimate holds, for any kind of target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    """One kind of layer, or of host work, over a whole token."""

    kind: str
    count: int
    macs: int
    bytes: int
    cycles: int
    seconds: float
    tokens_per_second: float
    """If there were nothing else to do."""
    bottleneck: str
    instructions: int | None = None


@dataclass(frozen=True)
class MemoryUse:
    name: str
    holds: str
    needed: int
    available: int
    contents: dict[str, int]
    """What `needed` is made of."""

    @classmethod
    def of(cls, name: str, holds: str, available: int, contents: dict[str, int]) -> "MemoryUse":
        held = {kind: size for kind, size in contents.items() if size}
        return cls(name, holds, sum(held.values()), available, held)

    @property
    def fits(self) -> bool:
        return self.needed <= self.available


@dataclass(frozen=True)
class Paging:
    """A microcontroller's plan."""

    page_bytes: int
    pages: int
    pinned_pages: int
    batch: int
    lifts: dict[str, float]
    """Tokens a second after each change that would help. None changes the logits."""


@dataclass(frozen=True)
class Roofs:
    """The most that the products could reach, if nothing else took time."""

    macs_per_second: float
    bytes_per_second: float | None
    """None if the weights lie in a CPU's cache or its internal RAM."""


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A figure that the target's kind lacks is None."""

    target: str
    design: str
    lanes: float | None = None
    on_chip: bool | None = None
    threads: int | None = None
    context: int | None
    cache: str | None
    cycles: int
    instructions: int | None = None
    macs: int
    bytes: int
    bytes_read: int | None = None
    """From a microcontroller's flash and card."""
    paging: Paging | None = None
    stream_bytes: int
    """`bytes` with the padding."""
    memory_bytes: int
    """The weights, the cache and the working space, each once, wherever they lie."""
    bus_utilization: float
    roofs: Roofs
    tokens_per_second: float
    engine_tokens_per_second: float | None = None
    """From `cycles` alone."""
    bottleneck: str
    seconds: dict[str, float]
    """A token's time, by what it waits for."""
    luts: int | None = None
    """Predicted, like the next three, for all that `synth --target` counts."""
    flip_flops: int | None = None
    dsps: int | None = None
    block_rams: float | None = None
    fits: bool
    problem: str | None = None
    """What runs out, and the nearest choice that fits."""
    memories: list[MemoryUse]
    layers: list[Part]
    host_work: list[Part]
    basis: str


class Seconds(dict[str, float]):
    """Time, by what is waited for."""

    def add(self, other: "Seconds", times: float = 1) -> None:
        for resource, seconds in other.items():
            self[resource] = self.get(resource, 0.0) + times * seconds

    def part(
        self,
        kind: str,
        count: int,
        macs: int,
        size: int,
        cycles: int,
        instructions: int | None = None,
    ) -> Part:
        total, longest = sum(self.values()), max(self, key=self.__getitem__)
        return Part(kind, count, macs, size, cycles, total, 1 / total, longest, instructions)
