import numpy as np
from amaranth.sim import Simulator

from piq_hw.hardware.standalone import RAM_LATENCY
from piq_hw.rtl.shared_ram import SharedRam

WORDS = np.random.default_rng(0).integers(0, 1 << 32, 48).tolist()
BEATS = [low | high << 32 for low, high in zip(WORDS[::2], WORDS[1::2], strict=True)]


def simulate(ram, *benches):
    simulator = Simulator(ram)
    simulator.add_clock(1e-6)
    for bench in benches:
        simulator.add_testbench(bench)
    simulator.run()


async def access(ctx, bus, word, value=None, lanes=0b1111):
    for port, level in {"adr": word, "dat_w": value or 0, "we": value is not None}.items():
        ctx.set(getattr(bus, port), level)
    ctx.set(bus.sel, lanes)
    ctx.set(bus.cyc, 1)
    ctx.set(bus.stb, 1)
    (answer,) = await ctx.tick().sample(bus.dat_r).until(bus.ack)
    ctx.set(bus.stb, 0)
    return answer


async def send(ctx, axi, channel, **fields):
    for name, value in (fields | {"valid": 1}).items():
        ctx.set(getattr(axi, channel + name), value)
    await ctx.tick().until(getattr(axi, f"{channel}ready"))
    ctx.set(getattr(axi, f"{channel}valid"), 0)


def test_bursts_follow_without_a_gap_while_the_core_waits():
    ram, filled = SharedRam(4 * len(WORDS), 8, writes=False), []

    async def core(ctx):
        for place, word in enumerate(WORDS):
            await access(ctx, ram.bus, place, word ^ 0xFF00)
            await access(ctx, ram.bus, place, word ^ 0xFFFF00FF, lanes=0b0010)
        filled.append(True)
        assert [await access(ctx, ram.bus, place) for place in range(len(WORDS))] == WORDS

    async def requests(ctx):
        while not filled:
            await ctx.tick()
        for start, beats in ((16, 8), (3, 1), (0, 4)):
            await send(ctx, ram.axi, "ar", addr=8 * start, len=beats - 1)

    async def replies(ctx):
        await ctx.tick().until(ram.axi.arvalid)
        await ctx.tick().repeat(RAM_LATENCY - 1)
        for place in (*range(16, 24), 3, *range(4)):
            *_, valid, data, last = await ctx.tick().sample(
                ram.axi.rvalid, ram.axi.rdata, ram.axi.rlast
            )
            assert (valid, data, last) == (1, BEATS[place], place in (23, 3))
        assert not ctx.get(ram.axi.rvalid)

    simulate(ram, core, requests, replies)


def test_the_core_reads_what_bursts_wrote():
    ram, responses = SharedRam(4 * len(WORDS), 8, writes=True), []

    async def addresses(ctx):
        for start in (8, 0):
            await send(ctx, ram.axi, "aw", addr=8 * start)

    async def data(ctx):
        for place in (*range(8, 24), *range(8)):
            await send(ctx, ram.axi, "w", data=BEATS[place], strb=0xFF, last=place in (23, 7))
            responses.append(ctx.get(ram.axi.bvalid))
            if place % 5 == 0:
                await ctx.tick()
        assert np.flatnonzero(responses).tolist() == [15, 23]
        assert [await access(ctx, ram.bus, place) for place in range(len(WORDS))] == WORDS

    simulate(ram, addresses, data)
