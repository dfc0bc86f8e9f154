"""The accelerator that suits a model on a board."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from piq_hw.formats.catalogue import Format, get_format
from piq_hw.fpga.weights import WeightImage
from piq_hw.hardware.boards import choose_accelerator, default_max_columns, weight_memory
from piq_hw.hardware.design import power_of_two_from
from piq_hw.hardware.image import Matrix, plan_jobs
from piq_hw.runtime.layout import slot_number
from piq_hw.targets.loading import list_targets, load_fpga_target
from piq_hw.targets.schema import FpgaTarget, Memory

_NARROWER = ("piq4", "piq3", "piq2", "ternary")


@dataclass(frozen=True)
class Placement:
    target: FpgaTarget
    matrices: Sequence[Matrix]
    image: WeightImage
    memory: Memory
    on_chip: bool

    @property
    def fits(self) -> bool:
        return self.image.size <= self.memory.bytes

    def shortfall(self) -> str:
        """Why the weights do not fit, and the widest format in which they would."""
        own = self.image.accelerator.engine.format
        problem = (
            f"the weights take {self.image.size:,} bytes, and the {self.memory.name} "
            f"holds {self.memory.bytes:,}."
        )
        for name in _NARROWER:
            format = get_format(name)
            narrower = [replace(m, format=format) if m.format == own else m for m in self.matrices]
            if place_weights(self.target, narrower, on_chip=self.on_chip).fits:
                return f"{problem} They would fit in {name}."
        for board in list_targets("fpga"):
            if place_weights(load_fpga_target(board), self.matrices).fits:
                return f"{problem} No format is narrow enough; they would fit on {board.name}."
        return f"{problem} Use a smaller model."


def place_weights(
    target: FpgaTarget,
    matrices: Sequence[Matrix],
    *,
    format: str | Format | None = None,
    on_chip: bool | None = None,
    **sizes: Any,
) -> Placement:
    """On chip if they fit there, unless `on_chip` says. `sizes` are those of `choose_design`."""
    if sizes.get("max_columns") is None:
        longest = power_of_two_from(max(matrix.columns for matrix in matrices))
        sizes["max_columns"] = max(longest, default_max_columns(target))
    chosen, numbers = format or _main_format(matrices), _numbers(matrices)

    def placed(inside: bool) -> Placement:
        accelerator = choose_accelerator(chosen, target=target, on_chip=inside, **sizes)
        image = WeightImage(accelerator, plan_jobs(accelerator, matrices), numbers)
        return Placement(target, matrices, image, weight_memory(target, inside), inside)

    # No format takes less than a bit a weight.
    least = sum(matrix.rows * matrix.columns for matrix in matrices) // 8
    might_fit = on_chip is None and target.on_chip and least <= target.on_chip.bytes
    if might_fit and (inside := placed(True)).fits:
        return inside
    return placed(bool(on_chip))


def _main_format(matrices: Sequence[Matrix]) -> Format:
    """The format of most weights outside the head; the engine is sized for it."""
    weights = Counter[Format]()
    for matrix in matrices:
        weights[matrix.format] += matrix.rows * matrix.columns * (matrix.kind != "head")
    return weights.most_common(1)[0][0]


def _numbers(matrices: Sequence[Matrix]) -> Mapping[str, int]:
    """The runtime's numbers for a model's matrices. Bare ones count from 0."""
    if matrices[-1].kind != "head":
        return {matrix.name: number for number, matrix in enumerate(matrices)}
    return {m.name: slot_number("head" if m.kind == "head" else m.name) for m in matrices}
