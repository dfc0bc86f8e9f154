"""One decoded token on an FPGA board: the accelerator's cycles, the link and the host, in turn."""

from collections import Counter, defaultdict
from functools import cached_property

from piq_hw.cost.accelerator import transfer_cycles
from piq_hw.cost.context import choose_context, memory_problem
from piq_hw.cost.estimate import Estimate, MemoryUse, Part, Roofs, Seconds
from piq_hw.cost.host import attention_work, cache_bytes, pointwise_work, product_work
from piq_hw.cost.part import part_problem, shortage, target_area
from piq_hw.families.architecture import Architecture
from piq_hw.fpga.choice import Placement
from piq_hw.hardware.accelerator import FLOAT_BYTES, Transfer
from piq_hw.hardware.boards import bus_bytes
from piq_hw.hardware.registers import DESCRIPTOR

_REGISTER_BYTES = 4 * (len(DESCRIPTOR) + 3)
"""A job's descriptor, two commands and a status."""
_MEMORY_BOUND = 0.9
"""The memory is the limit, and not the engine, when it is busy on this share of the cycles."""

_Jobs = Counter[tuple[Transfer, tuple[tuple[str, int], ...]]]
"""How many there are of each, with the kinds and rows of its matrices."""


class FpgaCost:
    """A placement's jobs and area, which no context or cache changes."""

    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        target, accelerator = placement.target, placement.image.accelerator
        self._jobs = _alike_jobs(placement)
        self._layers, self._seconds = _layers(placement, self._jobs)
        self._area = target_area(accelerator, target, placement.on_chip)
        self._too_large = not placement.fits or shortage(self._area, target) is not None
        self._bus_bytes = bus_bytes(target, placement.on_chip)

    def estimate(
        self,
        model: Architecture | None = None,
        other_bytes: int = 0,
        context: int | None = None,
        cache: str = "float32",
        advise: bool = True,
    ) -> Estimate:
        placement, layers = self.placement, self._layers
        target, accelerator = placement.target, placement.image.accelerator

        def memories_at(context: int | None) -> list[MemoryUse]:
            cached = cache_bytes(model, context, cache) if model and context else 0
            return _memories(
                placement, self._weights, {"norms and tables": other_bytes, "cache": cached}
            )

        context = choose_context(model, context, lambda tokens: memories_at(tokens)[-1].fits)
        host_work, seconds = [], Seconds(self._seconds)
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
        problem = self._problem(advise) or memory_problem(
            lambda tokens: memories_at(tokens)[-1], context, advise
        )
        cycles, payload = sum(p.cycles for p in layers), sum(p.bytes for p in layers)
        total = seconds.part("total", 0, sum(p.macs for p in layers), payload, cycles)
        return Estimate(
            target=target.name,
            design=accelerator.describe(),
            lanes=accelerator.engine.lanes,
            on_chip=placement.on_chip,
            context=context,
            cache=cache if context else None,
            cycles=cycles,
            macs=total.macs,
            bytes=payload,
            stream_bytes=self._stream_bytes,
            memory_bytes=sum(memory.needed for memory in memories),
            bus_utilization=payload / (cycles * float(self._bus_bytes)),
            roofs=self._roofs,
            tokens_per_second=total.tokens_per_second,
            engine_tokens_per_second=target.fpga.clock_mhz * 1e6 / cycles,
            bottleneck=total.bottleneck,
            seconds=dict(seconds),
            **vars(self._area),
            fits=problem is None,
            problem=problem,
            memories=memories,
            layers=layers,
            host_work=host_work,
            basis="cycle-exact",
        )

    @cached_property
    def _weights(self) -> dict[str, int]:
        sizes = {"blocks": 0, "head": 0}
        for part in self._layers:
            sizes["head" if part.kind == "head" else "blocks"] += part.bytes
        return sizes | {"padding": self.placement.image.size - sum(sizes.values())}

    @cached_property
    def _stream_bytes(self) -> int:
        return sum(n * transfer.padded.stream_bytes for (transfer, _), n in self._jobs.items())

    @cached_property
    def _roofs(self) -> Roofs:
        engine = self.placement.image.accelerator.engine
        hertz = self.placement.target.fpga.clock_mhz * 1e6
        planes = min(transfer.padded.planes for transfer, _ in self._jobs)
        return Roofs(hertz * engine.tile * engine.slices / planes, hertz * float(self._bus_bytes))

    def _problem(self, advise: bool) -> str | None:
        own = self.placement
        if not self._too_large:
            return None
        if not own.fits:
            return own.shortfall(advise)
        longest = max(transfer.columns for transfer, _ in self._jobs)
        return part_problem(
            own.image.accelerator, own.target, own.on_chip, columns=longest, advise=advise
        )


def _alike_jobs(placement: Placement) -> _Jobs:
    kinds = {matrix.name: matrix.kind for matrix in placement.matrices}
    return Counter(
        (job.transfer, tuple((kinds[s.name], s.stop - s.start) for s in job.shares))
        for job in placement.image.jobs
    )


def _layers(placement: Placement, jobs: _Jobs) -> tuple[list[Part], Seconds]:
    """By kind. Matrices that are stacked in one job share its time by their rows."""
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


def _memories(
    placement: Placement, weights: dict[str, int], of_host: dict[str, int]
) -> list[MemoryUse]:
    memory, main, host = placement.memory, placement.target.memory, placement.target.host
    own = MemoryUse.of(memory.name, "weights", memory.bytes, weights)
    if host.memory_bytes is not None:
        return [own, MemoryUse.of(host.name, "cache", host.memory_bytes, of_host)]
    if placement.on_chip:
        return [own, MemoryUse.of(main.name, "cache", main.bytes, of_host)]
    holds = "weights and cache" if any(of_host.values()) else "weights"
    return [MemoryUse.of(memory.name, holds, memory.bytes, weights | of_host)]
