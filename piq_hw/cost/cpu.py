"""One decoded token on a CPU: each step takes the longer of its instructions and its reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from piq_hw.cost.context import choose_context
from piq_hw.cost.estimate import Estimate, MemoryUse, Part, Seconds
from piq_hw.cost.footprint import arena_bytes, image_bytes
from piq_hw.cost.work import Work, instructions, token_work
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.hardware.design import ceil_div
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.targets.schema import CpuTarget


def estimate_on_cpu(
    target: CpuTarget,
    tensors: Sequence[StoredTensor],
    model: Architecture | None = None,
    context: int | None = None,
    cache: str = "float32",
    threads: int | None = None,
) -> Estimate:
    cpu, memory, image = target.cpu, target.memory, image_bytes(tensors)
    threads = cpu.cores if threads is None else threads
    if not 1 <= threads <= cpu.cores:
        raise InputError(
            f"threads is {threads}. Give 1 to {cpu.cores}, the cores of {target.name}."
        )

    def memory_at(context: int | None) -> MemoryUse:
        if model and context:
            needed = image + arena_bytes(model, context, cache, threads)
            return MemoryUse(memory.name, "weights and cache", needed, memory.bytes)
        return MemoryUse(memory.name, "weights", image, memory.bytes)

    context = choose_context(model, context, lambda tokens: memory_at(tokens).fits)
    works = token_work(tensors, model, context, cache)
    # A token reads everything once and in order, so a cache that cannot hold it all never hits.
    cached = sum(work.read_bytes * work.times for work in works) <= (cpu.cache_bytes or 0)
    by_kind: dict[str, list[Work]] = defaultdict(list)
    for work in works:
        by_kind[work.kind].append(work)

    parts, seconds = [], Seconds()
    for kind, same in by_kind.items():
        own, counted = Seconds(), 0.0
        for work in same:
            each = instructions(work.units, cpu.kernels)
            own.add(_seconds(target, work, each, threads, cached), work.times)
            counted += each * work.times
        parts.append(_part(target, kind, same, own, round(counted)))
        seconds.add(own)

    layers = [part for part in parts if part.macs]
    payload = sum(part.bytes for part in layers)
    total = _part(target, "total", works, seconds, sum(part.instructions or 0 for part in parts))
    use = memory_at(context)
    return Estimate(
        target=target.name,
        design=f"{cpu.kernels} kernels on {threads} thread{'s' * (threads > 1)}",
        threads=threads,
        context=context,
        cache=cache if context else None,
        cycles=total.cycles,
        instructions=total.instructions,
        macs=total.macs,
        bytes=payload,
        stream_bytes=sum(work.read_bytes * work.times for work in works if work.macs),
        bus_utilization=min(1.0, payload / total.seconds / (memory.megabytes_per_second * 1e6)),
        tokens_per_second=total.tokens_per_second,
        bottleneck=total.bottleneck,
        seconds=dict(seconds),
        fits=use.fits,
        memories=[use],
        layers=layers,
        host_work=[part for part in parts if not part.macs],
        basis="instruction-count",
    )


def _seconds(target: CpuTarget, work: Work, counted: float, threads: int, cached: bool) -> Seconds:
    cpu, memory = target.cpu, target.memory
    busy = min(threads, work.tasks, work.most_threads)
    longest_share = ceil_div(work.tasks, busy) / work.tasks
    computing = counted * longest_share / (cpu.instructions_per_cycle * cpu.clock_mhz * 1e6)
    rate = memory.megabytes_per_second
    rate = min(rate, (memory.core_megabytes_per_second or rate) / longest_share)
    reading = 0 if cached else work.read_bytes / (rate * 1e6)
    seconds = Seconds(memory=reading) if reading > computing else Seconds(cpu=computing)
    if busy > 1:
        seconds["handover"] = work.handovers * cpu.handover_ns / 1e9
    return seconds


def _part(
    target: CpuTarget, kind: str, works: Sequence[Work], seconds: Seconds, counted: int
) -> Part:
    part = seconds.part(
        kind,
        sum(work.times for work in works),
        sum(work.macs * work.times for work in works),
        sum((work.weight_bytes or work.read_bytes) * work.times for work in works),
        round(sum(seconds.values()) * target.cpu.clock_mhz * 1e6),
    )
    return replace(part, instructions=counted)
