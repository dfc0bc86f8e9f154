"""The board that needs no host, simulated from reset to text and checked against the reference."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from piq_hw.cost.standalone import token_cycles
from piq_hw.firmware.self_test import least_context
from piq_hw.firmware.standalone import FIRST_PROMPT, Settings, make_flash, plan_standalone
from piq_hw.hardware.standalone import CLOCK_MHZ
from piq_hw.inference.generation import Generation, generate
from piq_hw.loading import Model
from piq_hw.piqfile.reader import PiqFile
from piq_hw.soc.gateware import make_gateware
from piq_hw.soc.profile import cycles_by_part
from piq_hw.soc.program import build_program
from piq_hw.soc.simulator import Run, build_simulator, run_system
from piq_hw.targets.loading import TargetLike

DEFAULT_TOKENS = 4
_OUTPUT = re.compile(r"^> (.*)\n\d+ tokens[^\n]*\nlogits_sha256 (\w+)\n> \Z", re.M | re.S)
_CYCLES_A_BYTE, _CYCLES_A_WEIGHT = 200, 200
"""More than loading takes, and a token in soft float. Past that, the program has hung."""


@dataclass(frozen=True)
class Boot:
    design: str
    uart: str
    """All that the board printed."""
    logits_sha256: str | None
    matches: bool
    """Whether the text and the hash are the reference's."""
    boot_cycles: int
    """From reset to the self-test."""
    position: int
    """The tokens in the cache at the last token, which the figures below are for."""
    cycles: dict[str, int]
    """By part, without hashing and printing."""
    estimated_cycles: dict[str, int] | None
    """The estimate knows only the program with both units."""
    tokens_per_second: float | None


def boot(
    model: str | os.PathLike[str] | Model,
    prompt: str = FIRST_PROMPT,
    max_tokens: int = DEFAULT_TOKENS,
    *,
    target: TargetLike = "ulx3s",
    context: int | None = None,
    on_chip: bool | None = None,
    float_unit: bool = True,
    rounding_unit: bool = True,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Boot:
    """Runs what `write_firmware` writes, told to stop after `max_tokens` and to print its hash.

    The context defaults to the prompt and those tokens. Leaving a unit out shows what it saves.
    """
    file = model.file if isinstance(model, Model) else PiqFile(Path(model))
    settings = Settings(prompt, max_tokens, prints_hash=True, uses_rounding_unit=rounding_unit)
    plan_standalone(file, target, context or 1, on_chip)  # A refusal comes before the slow work.
    reference = generate(file, prompt, max_tokens, backend="reference", context=context)
    context = context or max(reference.context, least_context(file))
    plan = plan_standalone(file, target, context, on_chip)
    progress("Generating the system, once for each design", 0, 0)
    gateware = make_gateware(plan.system, simulated=True)
    progress("Compiling the program", 0, 0)
    program = build_program(gateware.constants, float_unit=float_unit)
    flash = make_flash(plan, gateware, program, settings)
    progress("Building the simulator, once for each design", 0, 0)
    simulator = build_simulator(gateware)

    def report(run: Run) -> None:
        progress(f"Simulating: {len(run.spans)} steps of the model so far", 0, 0)

    progress("Simulating the start from reset", 0, 0)
    weights = sum(matrix.rows * matrix.columns for matrix in plan.placement.matrices)
    patience = _CYCLES_A_BYTE * len(flash) + _CYCLES_A_WEIGHT * weights
    run = run_system(simulator, flash, program, patience=patience, on_event=report)

    uart = run.uart.decode(errors="replace").replace("\r", "")
    found = _OUTPUT.search(uart)
    position = len(reference.prompt_tokens) + len(reference.tokens) - 1
    cycles = cycles_by_part(run.spans[-1]) if found else {}
    estimate = token_cycles(plan.placement, file.whole_model(), [*file.stored.values()], position)
    return Boot(
        design=plan.system.describe(),
        uart=uart,
        logits_sha256=found[2] if found else None,
        matches=found is not None and found.groups() == _expected(prompt, reference),
        boot_cycles=run.spans[0].total(),
        position=position,
        cycles=cycles,
        estimated_cycles=estimate if float_unit and rounding_unit else None,
        tokens_per_second=CLOCK_MHZ * 1e6 / sum(cycles.values()) if found else None,
    )


def _expected(prompt: str, reference: Generation) -> tuple[str, str]:
    """The board prints a question mark for a control character, or for its second byte."""
    text = re.sub("[\x80-\x9f]", "\ufffd?", prompt + reference.text)
    return re.sub("[\0-\x08\x0b-\x1f\x7f]", "?", text), reference.logits_sha256
