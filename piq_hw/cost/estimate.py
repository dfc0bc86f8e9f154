"""One decoded token on an FPGA board: the engine's cycles, the link and the host, in turn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from piq_hw.cost.boards import bus_bytes, word_supply
from piq_hw.cost.cycles import job_cycles
from piq_hw.cost.host import attention_work, cache_bytes, pointwise_work, product_work
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.hardware.design import SUM_BITS, Design
from piq_hw.hardware.job import JOB_BITS, Job
from piq_hw.targets.schema import FpgaTarget

DEFAULT_CONTEXT = 512
_MEMORY_BOUND = 0.9
"""The memory is the limit, and not the engine, when it is busy on this share of the cycles."""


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


@dataclass(frozen=True)
class MemoryUse:
    name: str
    holds: str
    needed: int
    available: int


@dataclass(frozen=True)
class Estimate:
    target: str
    design: str
    lanes: float
    context: int | None
    cycles: int
    macs: int
    bytes: int
    stream_bytes: int
    """`bytes` with the padding."""
    bus_utilization: float
    tokens_per_second: float
    engine_tokens_per_second: float
    """From `cycles` alone."""
    bottleneck: str
    seconds: dict[str, float]
    """A token's time, by what it waits for."""
    fits: bool
    memories: list[MemoryUse]
    layers: list[Part]
    host_work: list[Part]
    basis: str


def estimate_token(
    target: FpgaTarget,
    design: Design,
    jobs: Sequence[tuple[str, Job]],
    model: Architecture | None = None,
    other_bytes: int = 0,
    context: int | None = None,
) -> Estimate:
    """`jobs` has each product of the token, with its kind."""
    by_kind: dict[str, list[Job]] = defaultdict(list)
    for kind, job in jobs:
        by_kind[kind].append(job)
    cost_of = cache(lambda job: _job_cost(target, job))

    layers, host_work, seconds = [], [], _Seconds()
    for kind, same in by_kind.items():
        own, cycles = _Seconds(), 0
        for job, count in Counter(same).items():
            each_cycles, each_seconds = cost_of(job)
            cycles += count * each_cycles
            own.add(each_seconds, count)
        macs = sum(job.rows * job.columns for job in same)
        layers.append(own.part(kind, len(same), macs, sum(j.payload_bytes for j in same), cycles))
        seconds.add(own)

    stream_bytes = sum(job.stream_bytes for _, job in jobs)
    context = _choose_context(target, model, stream_bytes, other_bytes, context)
    if model and context:
        works = {
            "attention": attention_work(model, context),
            "norms and the rest": pointwise_work(model),
        }
        for kind, work in works.items():
            own = _Seconds(host=work.seconds(target.host))
            host_work.append(own.part(kind, model.layers, 0, work.bytes, 0))
            seconds.add(own)

    host_bytes = other_bytes + (cache_bytes(model, context) if model and context else 0)
    memories = _memories(target, stream_bytes, host_bytes)
    cycles, payload = sum(p.cycles for p in layers), sum(p.bytes for p in layers)
    total = seconds.part("total", len(jobs), sum(p.macs for p in layers), payload, cycles)
    return Estimate(
        target=target.name,
        design=design.describe(),
        lanes=design.lanes,
        context=context,
        cycles=cycles,
        macs=total.macs,
        bytes=payload,
        stream_bytes=stream_bytes,
        bus_utilization=float(payload / (cycles * bus_bytes(target))),
        tokens_per_second=total.tokens_per_second,
        engine_tokens_per_second=target.fpga.clock_mhz * 1e6 / cycles,
        bottleneck=total.bottleneck,
        seconds=dict(seconds),
        fits=all(memory.needed <= memory.available for memory in memories),
        memories=memories,
        layers=layers,
        host_work=host_work,
        basis="cycle-exact",
    )


class _Seconds(dict[str, float]):
    """Time, by what is waited for."""

    def add(self, other: "_Seconds", times: int = 1) -> None:
        for resource, seconds in other.items():
            self[resource] = self.get(resource, 0.0) + times * seconds

    def part(self, kind: str, count: int, macs: int, size: int, cycles: int) -> Part:
        total = sum(self.values())
        return Part(
            kind, count, macs, size, cycles, total, 1 / total, max(self, key=self.__getitem__)
        )


def _job_cost(target: FpgaTarget, job: Job) -> tuple[int, _Seconds]:
    design = job.design
    supply = word_supply(target, design)
    cycles = job_cycles(job, supply)
    memory_busy = supply.latency + job.weight_words * supply.cycles_per_word
    limit = "memory" if memory_busy >= _MEMORY_BOUND * cycles else "engine"
    moved = (JOB_BITS + job.sum_beats * design.scalers * SUM_BITS) // 8
    moved += job.activation_beats * design.tables
    link = target.link
    return cycles, _Seconds(
        {limit: cycles / (target.fpga.clock_mhz * 1e6)},
        link=2 * link.latency_ns / 1e9 + moved / (link.megabytes_per_second * 1e6),
        host=product_work(job.rows, job.columns).seconds(target.host),
    )


def _memories(target: FpgaTarget, stream_bytes: int, host_bytes: int) -> list[MemoryUse]:
    memory, host = target.memory, target.host
    if host.memory_bytes is None:
        return [
            MemoryUse(memory.name, "weights and cache", stream_bytes + host_bytes, memory.bytes)
        ]
    return [
        MemoryUse(memory.name, "weights", stream_bytes, memory.bytes),
        MemoryUse(host.name, "cache", host_bytes, host.memory_bytes),
    ]


def _choose_context(
    target: FpgaTarget,
    model: Architecture | None,
    stream_bytes: int,
    other_bytes: int,
    asked: int | None,
) -> int | None:
    """What was asked; else 512 or the most that fits. If none fits, less would not help."""
    if model is None:
        if asked is not None:
            raise InputError("bare matrices have no key-value cache. Leave the context out.")
        return None
    if asked is not None:
        if not 1 <= asked <= model.max_context:
            raise InputError(
                f"this model takes a context of 1 to {model.max_context:,} tokens, not {asked:,}."
            )
        return asked
    usual = min(DEFAULT_CONTEXT, model.max_context)
    holder = _memories(target, stream_bytes, other_bytes)[-1]
    most = (holder.available - holder.needed) // cache_bytes(model, 1)
    return min(usual, most) if most >= 1 else usual
