"""One decoded token on an FPGA board: the engine's cycles, the link and the host, in turn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from piq_hw.cost.boards import bus_bytes, word_supply
from piq_hw.cost.context import choose_context
from piq_hw.cost.cycles import job_cycles
from piq_hw.cost.estimate import Estimate, MemoryUse, Seconds
from piq_hw.cost.host import attention_work, cache_bytes, pointwise_work, product_work
from piq_hw.families.architecture import Architecture
from piq_hw.hardware.design import SUM_BITS, Design
from piq_hw.hardware.job import JOB_BITS, Job
from piq_hw.targets.schema import FpgaTarget

_MEMORY_BOUND = 0.9
"""The memory is the limit, and not the engine, when it is busy on this share of the cycles."""


def estimate_on_fpga(
    target: FpgaTarget,
    design: Design,
    jobs: Sequence[tuple[str, Job]],
    model: Architecture | None = None,
    other_bytes: int = 0,
    context: int | None = None,
    cache: str = "float32",
) -> Estimate:
    """`jobs` has each product of the token, with its kind."""
    by_kind: dict[str, list[Job]] = defaultdict(list)
    for kind, job in jobs:
        by_kind[kind].append(job)
    cost_of = lru_cache(None)(lambda job: _job_cost(target, job))

    layers, host_work, seconds = [], [], Seconds()
    for kind, same in by_kind.items():
        own, cycles = Seconds(), 0
        for job, count in Counter(same).items():
            each_cycles, each_seconds = cost_of(job)
            cycles += count * each_cycles
            own.add(each_seconds, count)
        macs = sum(job.rows * job.columns for job in same)
        layers.append(own.part(kind, len(same), macs, sum(j.payload_bytes for j in same), cycles))
        seconds.add(own)

    stream_bytes = sum(job.stream_bytes for _, job in jobs)

    def memories_at(context: int | None) -> list[MemoryUse]:
        cached = cache_bytes(model, context, cache) if model and context else 0
        return _memories(target, stream_bytes, other_bytes + cached)

    context = choose_context(model, context, lambda tokens: memories_at(tokens)[-1].fits)
    if model and context:
        works = {
            "attention": attention_work(model, context, cache),
            "norms and the rest": pointwise_work(model),
        }
        for kind, work in works.items():
            own = Seconds(host=work.seconds(target.host))
            host_work.append(own.part(kind, model.layers, 0, work.bytes, 0))
            seconds.add(own)

    memories = memories_at(context)
    cycles, payload = sum(p.cycles for p in layers), sum(p.bytes for p in layers)
    total = seconds.part("total", len(jobs), sum(p.macs for p in layers), payload, cycles)
    return Estimate(
        target=target.name,
        design=design.describe(),
        lanes=design.lanes,
        context=context,
        cache=cache if context else None,
        cycles=cycles,
        macs=total.macs,
        bytes=payload,
        stream_bytes=stream_bytes,
        bus_utilization=float(payload / (cycles * bus_bytes(target))),
        tokens_per_second=total.tokens_per_second,
        engine_tokens_per_second=target.fpga.clock_mhz * 1e6 / cycles,
        bottleneck=total.bottleneck,
        seconds=dict(seconds),
        fits=all(memory.fits for memory in memories),
        memories=memories,
        layers=layers,
        host_work=host_work,
        basis="cycle-exact",
    )


def _job_cost(target: FpgaTarget, job: Job) -> tuple[int, Seconds]:
    design = job.design
    supply = word_supply(target, design)
    cycles = job_cycles(job, supply)
    memory_busy = supply.latency + job.weight_words * supply.cycles_per_word
    limit = "memory" if memory_busy >= _MEMORY_BOUND * cycles else "engine"
    moved = (JOB_BITS + job.sum_beats * design.scalers * SUM_BITS) // 8
    moved += job.activation_beats * design.tables
    link = target.link
    return cycles, Seconds(
        {limit: cycles / (target.fpga.clock_mhz * 1e6)},
        link=2 * link.latency_ns / 1e9 + moved / (link.megabytes_per_second * 1e6),
        host=product_work(job.rows, job.columns).seconds(target.host),
    )


def _memories(target: FpgaTarget, stream_bytes: int, host_bytes: int) -> list[MemoryUse]:
    memory, host = target.memory, target.host
    if host.memory_bytes is None:
        holds = "weights and cache" if host_bytes else "weights"
        return [MemoryUse(memory.name, holds, stream_bytes + host_bytes, memory.bytes)]
    return [
        MemoryUse(memory.name, "weights", stream_bytes, memory.bytes),
        MemoryUse(host.name, "cache", host_bytes, host.memory_bytes),
    ]
