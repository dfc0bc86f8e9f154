"""One decoded token on an FPGA board: the accelerator's cycles, the link and the host, in turn."""

from collections import Counter, defaultdict
from dataclasses import replace

from piq_hw.cost.accelerator import transfer_cycles
from piq_hw.cost.context import choose_context
from piq_hw.cost.estimate import Estimate, MemoryUse, Part, Seconds
from piq_hw.cost.host import attention_work, cache_bytes, pointwise_work, product_work
from piq_hw.cost.part import part_problem, target_area
from piq_hw.families.architecture import Architecture
from piq_hw.fpga.choice import Placement
from piq_hw.hardware.accelerator import FLOAT_BYTES, Transfer
from piq_hw.hardware.boards import bus_bytes
from piq_hw.hardware.registers import DESCRIPTOR

_REGISTER_BYTES = 4 * (len(DESCRIPTOR) + 3)
"""A job's descriptor, two commands and a status."""
_MEMORY_BOUND = 0.9
"""The memory is the limit, and not the engine, when it is busy on this share of the cycles."""


def estimate_on_fpga(
    placement: Placement,
    model: Architecture | None = None,
    other_bytes: int = 0,
    context: int | None = None,
    cache: str = "float32",
) -> Estimate:
    target, jobs = placement.target, placement.image.jobs
    accelerator = placement.image.accelerator
    layers, seconds = _layers(placement)
    host_work = []
    stream_bytes = sum(job.transfer.padded.stream_bytes for job in jobs)

    def memories_at(context: int | None) -> list[MemoryUse]:
        cached = cache_bytes(model, context, cache) if model and context else 0
        return _memories(placement, other_bytes + cached)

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
    longest = max(matrix.columns for matrix in placement.matrices)
    problem = part_problem(accelerator, target, placement.on_chip, columns=longest)
    if not placement.fits:
        problem = placement.shortfall()
    cycles, payload = sum(p.cycles for p in layers), sum(p.bytes for p in layers)
    total = seconds.part("total", len(jobs), sum(p.macs for p in layers), payload, cycles)
    return Estimate(
        target=target.name,
        design=accelerator.describe(),
        lanes=accelerator.engine.lanes,
        context=context,
        cache=cache if context else None,
        cycles=cycles,
        macs=total.macs,
        bytes=payload,
        stream_bytes=stream_bytes,
        bus_utilization=float(payload / (cycles * bus_bytes(target, placement.on_chip))),
        tokens_per_second=total.tokens_per_second,
        engine_tokens_per_second=target.fpga.clock_mhz * 1e6 / cycles,
        bottleneck=total.bottleneck,
        seconds=dict(seconds),
        **vars(target_area(accelerator, target, placement.on_chip)),
        fits=problem is None and all(memory.fits for memory in memories),
        problem=problem,
        memories=memories,
        layers=layers,
        host_work=host_work,
        basis="cycle-exact",
    )


def _layers(placement: Placement) -> tuple[list[Part], Seconds]:
    """By kind. Matrices that are stacked in one job share its time by their rows."""
    matrices = {matrix.name: matrix for matrix in placement.matrices}
    jobs = Counter(
        (job.transfer, tuple((matrices[s.name].kind, s.stop - s.start) for s in job.shares))
        for job in placement.image.jobs
    )
    times, total = defaultdict[str, Seconds](Seconds), Seconds()
    cycles, macs, payloads = Counter[str](), Counter[str](), Counter[str]()
    for (transfer, shares), count in jobs.items():
        own_cycles, own_seconds = _job_cost(placement, transfer)
        total.add(own_seconds, count)
        before = 0
        for kind, rows in shares:
            times[kind].add(own_seconds, count * rows / transfer.rows)
            macs[kind] += count * rows * transfer.columns
            for sums, whole in ((cycles, own_cycles), (payloads, transfer.unpadded.payload_bytes)):
                start, stop = (whole * n // transfer.rows for n in (before, before + rows))
                sums[kind] += count * (stop - start)
            before += rows
    counts = Counter(matrix.kind for matrix in placement.matrices)
    parts = [times[k].part(k, n, macs[k], payloads[k], cycles[k]) for k, n in counts.items()]
    return parts, total


def _job_cost(placement: Placement, transfer: Transfer) -> tuple[int, Seconds]:
    target, own = placement.target, transfer.accelerator
    cycles = transfer_cycles(transfer)
    # A real memory takes longer over the same beats, which shows once it is the slower side.
    streaming = float(transfer.weight_beats * own.cycles_per_beat)
    real_streaming = streaming / placement.memory.efficiency
    engine_busy = max(streaming, transfer.padded.weight_words)
    real_cycles = cycles + max(0, real_streaming - engine_busy)
    limit = "memory" if own.latency + real_streaming >= _MEMORY_BOUND * real_cycles else "engine"
    moved = _REGISTER_BYTES + transfer.activation_bytes + FLOAT_BYTES * transfer.rows
    link = target.link
    return cycles, Seconds(
        {limit: real_cycles / (target.fpga.clock_mhz * 1e6)},
        link=2 * link.latency_ns / 1e9 + moved / (link.megabytes_per_second * 1e6),
        host=product_work(transfer.rows, transfer.columns).seconds(target.host),
    )


def _memories(placement: Placement, host_bytes: int) -> list[MemoryUse]:
    memory, main, host = placement.memory, placement.target.memory, placement.target.host
    weights = MemoryUse(memory.name, "weights", placement.image.size, memory.bytes)
    if host.memory_bytes is not None:
        return [weights, MemoryUse(host.name, "cache", host_bytes, host.memory_bytes)]
    if placement.on_chip:
        return [weights, MemoryUse(main.name, "cache", host_bytes, main.bytes)]
    holds = "weights and cache" if host_bytes else "weights"
    return [replace(weights, holds=holds, needed=weights.needed + host_bytes)]
