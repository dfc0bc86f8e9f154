"""Proofs of the stream and AXI rules, and of the arithmetic at small sizes."""

import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2

from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.engines.benches import Outcomes
from piq_hw.engines.modules import top_of
from piq_hw.engines.regression import Verification, check_pattern, summarize
from piq_hw.files import shipped
from piq_hw.formats.catalogue import BLOCK, get_format
from piq_hw.hardware.accelerator import NORMALIZING_SHIFTS, Accelerator
from piq_hw.hardware.design import ROW_TILE, Design
from piq_hw.hardware.job import Job
from piq_hw.hardware.ports import TOP
from piq_hw.rtl.accelerator.floats import ToFloat
from piq_hw.rtl.verilog import accelerator_verilog, engine_verilog, ports_of, verilog_of
from piq_hw.toolchain.harness import module_ports
from piq_hw.toolchain.prover import Circuit, Verdict, write_circuit

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(shipped("sim/formal")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.globals["lowest_bit"] = lambda number: number & -number
_COVER = "reaches_"
_SECONDS, _LONGEST_TRACE = 1200, 250
_ANY_RAM = "t:$mem_v2"
_ONE, _SIGN = 0x3C00, 0x8000
"""As float16."""


@dataclass(frozen=True)
class Properties:
    """A file of `sim/formal`, around one module."""

    template: str
    verilog: str
    top: str
    values: dict[str, Any]
    free: str = ""
    """Cells that may give any output at any time, as a Yosys selection."""
    bound: int | None = None
    """The cycles that the proof covers, if not all."""
    few_inputs: bool = False

    def monitor(self, *, with_module: bool) -> str:
        bits = {port: width for port, (_, width) in module_ports(self.verilog, self.top).items()}
        wires = "".join(f"wire [{width - 1}:0] {port};\n" for port, width in bits.items())
        instance = f"{self.top} checked({', '.join(f'.{port}({port})' for port in bits)});"
        body = _TEMPLATES.get_template(f"{self.template}.sv.jinja").render(self.values, bits=bits)
        return f"module monitor;\n{wires}{instance * with_module}\n{body}\nendmodule\n"


def prove(design: Design | Accelerator, *, only: str | None = None) -> Verification:
    """Prove the properties whose names match the pattern `only`, or all of them.

    A rule passes only if a module that did anything at all would break it. A name that starts
    with `reaches_` is a state that must be reached, which shows that the assumptions allow it.
    """
    check_pattern(only)
    tests: Outcomes = {}
    shown: dict[str, str] = {}
    for properties in all_properties(design):
        for label, passed, text in check(properties, only):
            tests[label] = None if passed else text
            shown |= {label: text} if passed else {}
    return summarize(design, tests, shown)


def all_properties(design: Design | Accelerator) -> Iterator[Properties]:
    engine = design.engine if isinstance(design, Accelerator) else design
    yield Properties("engine_streams", engine_verilog(engine), TOP, {"design": engine}, _ANY_RAM)

    small = Design(engine.format, ROW_TILE, 2, 1, 2 * BLOCK, engine.datapath)
    verilog = engine_verilog(small)
    # Sixteen free levels, or wide codes, are too many bits beside a scale or more columns.
    native, narrow = (Job(small, each, 1, 1) for each in (small.format, get_format("piq2")))
    if small.by_rows:
        yield Properties("engine_counts", verilog, TOP, {"design": small}, _ANY_RAM)
    for name, job, columns, activation_bits, scale_mask in (
        ("any_activation_is_exact", native, [9], 8, _SIGN),
        ("any_scale_is_exact", narrow, [0], 1, 0xFFFF),
        ("columns_add_exactly", narrow, [0, 5, 10, 15], 2, 0),
    ):
        values = {"design": small, "job": job, "name": name, "columns": columns}
        values |= {"activation_bits": activation_bits}
        values |= {"scale_mask": scale_mask, "scale_bits": _ONE & ~scale_mask}
        bound = job_cycles(job, WordSupply()) + 1
        yield Properties("engine_sums", verilog, TOP, values, bound=bound, few_inputs=True)

    if isinstance(design, Accelerator):
        readers = ["m_axi_vectors", *(f"m_axi_weights{port}" for port in range(design.ports))]
        values = {"accelerator": design, "readers": readers}
        free = f"t:*.engine {_ANY_RAM}"
        yield Properties(
            "accelerator_axi", accelerator_verilog(design), top_of(design), values, free
        )
        unit, latency = ToFloat(), len(NORMALIZING_SHIFTS) + 1
        verilog = verilog_of(unit, "to_float", ports_of(unit))
        yield Properties("rounding", verilog, "to_float", {"latency": latency}, bound=latency + 1)


def check(properties: Properties, only: str | None = None) -> Iterator[tuple[str, bool, str]]:
    """Each label, whether it passes, and what was found."""
    labels = re.findall(r"(\w+):\s+(?:assert|cover)\b", properties.monitor(with_module=False))
    labels = [label for label in labels if re.search(only or "", label)]
    with tempfile.TemporaryDirectory(prefix="piq-hw-") as scratch:
        circuit = cache(partial(_circuit, properties, Path(scratch)))
        rules = [label for label in labels if not label.startswith(_COVER)]
        proved = [] if properties.bound else [r for r in rules if circuit(True).is_inductive(r)]
        harder = [rule for rule in rules if rule not in proved]
        if len(harder) > 1 and not properties.bound and circuit(True).prove(harder, _SECONDS).holds:
            proved = rules
        for label in labels:
            yield label, *_judge(properties, label, circuit, label in proved)


def _judge(
    properties: Properties, label: str, circuit: Callable[[bool], Circuit], proved: bool
) -> tuple[bool, str]:
    bound = properties.bound

    def refute(with_module: bool) -> Verdict:
        return circuit(with_module).refute(label, bound or _LONGEST_TRACE, _SECONDS)

    if label.startswith(_COVER):
        cycle = refute(True).cycle
        return (False, "never reached") if cycle is None else (True, f"reached in cycle {cycle}")
    if proved:
        verdict = Verdict(True, None)
    elif bound:
        verdict = circuit(True).prove_for(label, bound, few_inputs=properties.few_inputs)
    else:
        verdict = circuit(True).prove([label], _SECONDS)
    if verdict.holds is None:
        return False, f"neither proved nor refuted in {_SECONDS} seconds"
    if not verdict.holds:
        return (
            False,
            f"broken within {bound} cycles" if bound else f"broken in cycle {verdict.cycle}",
        )
    if refute(False).holds is not False:
        return False, "no module could break it"
    return True, f"proved for {bound} cycles" if bound else "proved"


def _circuit(properties: Properties, folder: Path, with_module: bool) -> Circuit:
    script = ""
    if with_module:
        (folder / "design.v").write_text(properties.verilog, encoding="utf-8")
        script = "read_verilog design.v; "
        # Registers start with any value, so that nothing rests on what a reset does not set.
        script += "proc; memory_collect; setattr -unset init; "
        script += f"cutpoint {properties.free}; " * bool(properties.free)
    monitor = properties.monitor(with_module=with_module)
    (folder / "monitor.sv").write_text(monitor, encoding="utf-8")
    script += "read_verilog -formal -sv monitor.sv; hierarchy -top monitor; proc; flatten"
    return write_circuit(script, folder / ("whole.aig" if with_module else "alone.aig"))
