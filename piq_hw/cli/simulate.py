from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from piq_hw.cli import _decoding, _design, _options, _paging
from piq_hw.cli._output import plain, print_json, print_table, progress_bar, rate, size
from piq_hw.simulators.waves import DEFAULT_WAVE_CYCLES

if TYPE_CHECKING:
    from piq_hw.cost.estimate import Paging
    from piq_hw.simulation import Simulation


@click.command("simulate")
@click.argument("model", required=False)
@click.option(
    "--shape", metavar="ROWSxCOLUMNS", callback=_options.shape, help="One matrix, not a model."
)
@click.option("--target", metavar="TARGET", required=True, help=_design.TARGET_HELP)
@click.option(
    "-f", "--format", metavar="FORMAT", help="Of the blocks.  [default: piq3, or a .piq file's own]"
)
@click.option(
    "--head-format",
    metavar="FORMAT",
    help="Of the output head.  [default: piq6, or a .piq file's own]",
)
@click.option("--context", type=int, help="Tokens in the cache.  [default: 512, or what fits]")
@_decoding.cache
@click.option("--threads", type=int, help="On a CPU or an ESP32-P4.  [default: one a core]")
@_paging.psram
@_paging.page_size
@click.option("--standalone", is_flag=True, help="On ulx3s, with a soft core for the host.")
@_design.on_chip
@_design.sizes
@click.option("--rtl", is_flag=True, help="Also stream every weight through the Verilog.")
@_design.seed
@click.option(
    "--waves",
    metavar="[FILE]",
    type=click.Path(path_type=Path),
    is_flag=False,
    flag_value="waves.vcd",
    help="As --rtl, and write a VCD trace.  [default name: waves.vcd]",
)
@click.option(
    "--wave-cycles",
    type=click.IntRange(1, 1 << 40),
    default=DEFAULT_WAVE_CYCLES,
    show_default=True,
    help="Cycles that the trace covers.",
)
@click.option(
    "--report",
    "reports",
    metavar="FILE",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Also write `explore`'s report for this design: .html, .csv or .json.",
)
@_options.as_json
def command(model: str | None, reports: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Cost one decoded token on a board: bytes, cycles, speed and fit.

    \b
    Examples:
      piq-hw simulate HuggingFaceTB/SmolLM2-135M --target kv260 --rtl
      piq-hw simulate smol.piq --target rpi5 --context 2048 --cache int8
      piq-hw simulate smol.piq --target esp32-p4 --psram 32 --context 128
      piq-hw simulate --shape 1536x576 --target arty-a7 -f ternary
    """
    if (model is None) == (options["shape"] is None):
        raise click.UsageError("Give either MODEL or --shape.")
    from piq_hw.report.writing import reporting
    from piq_hw.simulation import simulate

    with reporting(*reports) as write, progress_bar() as progress:
        result = simulate(model, progress=progress, **options)
        write(result)
    if as_json:
        print_json(asdict(result, dict_factory=_without_none))
    else:
        _print(result)
    if result.rtl_cycles is not None and (result.mismatches or result.rtl_cycles != result.cycles):
        raise click.ClickException(
            "the Verilog differs from the reference or from the estimate. "
            "That is a fault in piq-hw: please report it with this command."
        )


def _without_none(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in fields if value is not None}


def _print(result: "Simulation") -> None:
    click.echo(f"{plain(result.target)}, {result.design}\n")
    unit = "tokens/s" if result.context else "products/s"
    parts = [
        (p.kind, p.count, p.bytes, p.instructions or p.cycles, p.tokens_per_second, p.bottleneck)
        for p in (*result.layers, *result.host_work)
    ]
    read = sum(part[2] for part in parts)
    counted, total = (
        ("instructions", result.instructions) if result.instructions else ("cycles", result.cycles)
    )
    total += result.core_cycles or 0
    parts.append(("total", 0, read, total, result.tokens_per_second, result.bottleneck))
    print_table(
        (
            "layer",
            ">count",
            ">weights" if result.paging else ">bytes read",
            f">{counted}",
            ">ms",
            f">{unit}",
            "bottleneck",
        ),
        (
            (
                kind,
                str(count or ""),
                size(read) if read else "",
                f"{work:,}" if work else "",
                f"{1000 / speed:,.3f}",
                rate(speed),
                limit,
            )
            for kind, count, read, work, speed, limit in parts
        ),
    )
    if result.paging:
        _print_paging(result, result.paging, unit)
        return
    padding = 1 - result.bytes / result.stream_bytes
    if result.core_cycles:
        click.echo(
            f"\n{result.macs:,} MACs. The soft core takes {result.core_cycles / total:.1%} of the "
            "cycles, which are estimated from its profile in simulation."
        )
    elif result.engine_tokens_per_second is None:
        click.echo(
            f"\n{result.macs:,} MACs. The weights use {result.bus_utilization:.1%} of the memory's "
            f"rate; {padding:.1%} of what is read of them is padding.\nInstructions are counted "
            "from the compiled kernels. Times are estimates from the target's rates."
        )
    else:
        click.echo(
            f"\n{result.macs:,} MACs. The engine alone gives "
            f"{rate(result.engine_tokens_per_second)} {unit} and uses "
            f"{result.bus_utilization:.1%} of the bus; {padding:.1%} of its stream is padding.\n"
            "Cycles are exact for the target's memory rate and latency. "
            "Times are estimates, which allow for a real memory's losses."
        )
    memories = "; ".join(
        f"{size(m.needed)} of {m.holds} in {size(m.available)} ({plain(m.name)})"
        for m in result.memories
        if m.needed
    )
    at_context = f" at a context of {result.context:,}" if result.context else ""
    verdict = "Fits" if result.fits else "Does not fit"
    if result.problem and all(memory.fits for memory in result.memories):
        verdict = "The memory suffices"
    click.echo(f"{verdict}{at_context}: {memories}.")
    if result.luts is not None:
        click.echo(
            f"Area, predicted: {result.luts:,} LUTs, {result.flip_flops:,} flip-flops, "
            f"{result.dsps:,} DSPs and {result.block_rams:,g} block RAMs."
        )
    if result.problem:
        click.echo("Does not fit the board: " + " ".join(map(plain, result.problem.splitlines())))
    elif result.verilog_command:
        click.echo(f"This writes the design: {plain(result.verilog_command)}")
    if result.rtl_cycles is not None:
        agreement = "exactly as" if result.rtl_cycles == result.cycles else "NOT as"
        click.echo(
            f"Verilog, simulated: {result.mismatches:,} mismatches with the reference; "
            f"{result.rtl_cycles:,} cycles, {agreement} predicted; "
            f"a word taken on {result.busy_share:.1%} of them."
        )


def _print_paging(result: "Simulation", paging: "Paging", unit: str) -> None:
    click.echo()
    print_table(
        ("memory", ">used", ">of", "holds"),
        ((m.name, size(m.needed), size(m.available), m.holds) for m in result.memories if m.needed),
    )
    at_context = f" at a context of {result.context:,}" if result.context else ""
    fit = f"Does not fit: {plain(result.problem)}" if result.problem else f"Fits{at_context}."
    share = result.seconds[result.bottleneck] * result.tokens_per_second
    click.echo(
        f"\n{fit}\n{paging.pinned_pages:,} of {paging.pages:,} pages of up to "
        f"{paging.page_bytes:,} bytes are pinned. {result.bytes_read:,} bytes come from storage."
    )
    # Only changes that fit are tried, so an empty list says nothing of a model that does not.
    advice = " Only less work would lift it." * result.fits
    advice = " These would lift it:" if paging.lifts else advice
    click.echo(f"The bottleneck is the {result.bottleneck}, at {share:.0%} of the time.{advice}")
    for change, speed in paging.lifts.items():
        click.echo(f"  {rate(speed)} {unit} with {change}")
    click.echo(
        "Bytes are exact, and instructions are priced from the compiled kernels. "
        "Times are estimates from the target's rates."
    )
