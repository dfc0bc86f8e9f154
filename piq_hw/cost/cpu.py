"""One decoded token on a CPU: each step takes the longer of its instructions and its reads."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from piq_hw.cost.context import choose_context, memory_problem
from piq_hw.cost.estimate import Estimate, MemoryUse, Part, Roofs, Seconds
from piq_hw.cost.footprint import image_parts, session_parts
from piq_hw.cost.work import Work, float_work, instructions, products_work
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.hardware.design import ceil_div
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.targets.schema import CpuTarget, McuTarget


class CpuCost:
    """A model's work, which is the same on every CPU."""

    def __init__(self, tensors: Sequence[StoredTensor], model: Architecture | None = None) -> None:
        self._model, self._weights = model, image_parts(tensors)
        self._products = products_work(tensors)
        self._floats = functools.cache(functools.partial(float_work, tensors))

    def estimate(
        self,
        target: CpuTarget,
        context: int | None = None,
        cache: str = "float32",
        threads: int | None = None,
        advise: bool = True,
    ) -> Estimate:
        cpu, memory, model = target.cpu, target.memory, self._model
        threads = checked_threads(target, threads)

        def memory_at(context: int | None) -> MemoryUse:
            if model and context:
                contents = self._weights | session_parts(model, context, cache, threads)
                return MemoryUse.of(memory.name, "weights and cache", memory.bytes, contents)
            return MemoryUse.of(memory.name, "weights", memory.bytes, self._weights)

        context = choose_context(model, context, lambda tokens: memory_at(tokens).fits)
        works = self._products + (self._floats(model, context, cache) if model else [])
        # A token reads everything once and in order, so a cache that cannot hold it all never hits.
        cached = sum(work.read_bytes * work.times for work in works) <= (cpu.cache_bytes or 0)
        parts, seconds = _parts(target, works, threads, cached)
        layers = [part for part in parts if part.macs]
        payload = sum(part.bytes for part in layers)
        total = _part(target, "total", works, seconds, sum(p.instructions or 0 for p in parts))
        use, rate = memory_at(context), _read_rate(target, 1 / threads)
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
            memory_bytes=use.needed,
            bus_utilization=min(1.0, payload / total.seconds / (memory.megabytes_per_second * 1e6)),
            roofs=Roofs(peak_macs(target, layers, threads), None if cached else rate),
            tokens_per_second=total.tokens_per_second,
            bottleneck=total.bottleneck,
            seconds=dict(seconds),
            fits=use.fits,
            problem=None if use.fits else memory_problem(memory_at, context, advise),
            memories=[use],
            layers=layers,
            host_work=[part for part in parts if not part.macs],
            basis="instruction-count",
        )


def checked_threads(target: CpuTarget | McuTarget, threads: int | None) -> int:
    """By default, one a core."""
    cores = target.cpu.cores
    if threads is not None and not 1 <= threads <= cores:
        raise InputError(f"threads is {threads}. Give 1 to {cores}, the cores of {target.name}.")
    return threads or cores


def peak_macs(target: CpuTarget | McuTarget, layers: Sequence[Part], threads: int) -> float:
    """In a second, with every thread on the layer that takes the fewest instructions a MAC."""
    each = max(part.macs / (part.instructions or 1) for part in layers)
    return each * threads * target.cpu.instructions_per_cycle * target.cpu.clock_mhz * 1e6


def _parts(
    target: CpuTarget, works: Sequence[Work], threads: int, cached: bool
) -> tuple[list[Part], Seconds]:
    by_kind: dict[str, list[Work]] = defaultdict(list)
    for work in works:
        by_kind[work.kind].append(work)
    parts, seconds = [], Seconds()
    for kind, same in by_kind.items():
        own, counted = Seconds(), 0.0
        for work in same:
            each = instructions(work.units, target.cpu.kernels)
            own.add(_seconds(target, work, each, threads, cached), work.times)
            counted += each * work.times
        parts.append(_part(target, kind, same, own, round(counted)))
        seconds.add(own)
    return parts, seconds


def _read_rate(target: CpuTarget, longest_share: float) -> float:
    """Bytes a second, where one core reads that share of them."""
    rate = target.memory.megabytes_per_second
    return 1e6 * min(rate, (target.memory.core_megabytes_per_second or rate) / longest_share)


def _seconds(target: CpuTarget, work: Work, counted: float, threads: int, cached: bool) -> Seconds:
    cpu = target.cpu
    busy = min(threads, work.tasks, work.most_threads)
    longest_share = ceil_div(work.tasks, busy) / work.tasks
    computing = counted * longest_share / (cpu.instructions_per_cycle * cpu.clock_mhz * 1e6)
    reading = 0 if cached else work.read_bytes / _read_rate(target, longest_share)
    seconds = Seconds(memory=reading) if reading > computing else Seconds(cpu=computing)
    if busy > 1:
        seconds["handover"] = work.handovers * cpu.handover_ns / 1e9
    return seconds


def _part(
    target: CpuTarget, kind: str, works: Sequence[Work], seconds: Seconds, counted: int
) -> Part:
    return seconds.part(
        kind,
        sum(work.times for work in works),
        sum(work.macs * work.times for work in works),
        sum((work.weight_bytes or work.read_bytes) * work.times for work in works),
        round(sum(seconds.values()) * target.cpu.clock_mhz * 1e6),
        counted,
    )
