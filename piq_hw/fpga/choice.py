"""The accelerator that suits a model on a board."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from piq_hw.errors import InputError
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

    def shortfall(self, advise: bool = True) -> str:
        """Why the weights do not fit, and the nearest choice with which they would."""
        cause = (
            f"the weights take {self.image.size:,} bytes, and the {self.memory.name} "
            f"holds {self.memory.bytes:,}."
        )
        return f"{cause} {self._remedy()}" if advise else cause

    def design_options(self, target: str, sizes: Mapping[str, Any]) -> list[str]:
        """With these, `verilog` and `synth` build its accelerator. `sizes` were those asked for."""
        engine = self.image.accelerator.engine
        words = ["-f", engine.format.name, "--target", target, *["--on-chip"] * self.on_chip]
        if engine.max_columns != default_max_columns(self.target):
            sizes = {**sizes, "max_columns": engine.max_columns}
        for name, value in sizes.items():
            if value is not None:
                words += [f"--{name.replace('_', '-')}", str(value)]
        return words

    def _remedy(self) -> str:
        if self.on_chip and _would_fit(self.target, self.matrices):
            return f"They would fit in the {self.target.memory.name}, with --off-chip."
        for kept in ("head", None):
            for name in _NARROWER:
                format = get_format(name)
                narrower = [
                    m if m.kind == kept else replace(m, format=format) for m in self.matrices
                ]
                if _would_fit(self.target, narrower):
                    return f"They would fit in {name}{'' if kept else ', with the head in it too'}."
        boards = map(load_fpga_target, list_targets("fpga"))
        for board in sorted(boards, key=lambda board: board.memory.bytes):
            if _would_fit(board, self.matrices):
                return f"No format is narrow enough; they would fit on {board.name}."
        return "Use a smaller model."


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
    chosen, numbers = format or main_format(matrices), _numbers(matrices)

    def placed(inside: bool) -> Placement:
        accelerator = choose_accelerator(chosen, target=target, on_chip=inside, **sizes)
        image = WeightImage(accelerator, plan_jobs(accelerator, matrices), numbers)
        return Placement(target, matrices, image, weight_memory(target, inside), inside)

    least = _least_bytes(matrices)
    might_fit = on_chip is None and target.on_chip and least <= target.on_chip.bytes
    if might_fit and (inside := placed(True)).fits:
        return inside
    return placed(bool(on_chip))


def _least_bytes(matrices: Sequence[Matrix]) -> int:
    """No format takes less than a bit a weight."""
    return sum(matrix.rows * matrix.columns for matrix in matrices) // 8


def _would_fit(target: FpgaTarget, matrices: Sequence[Matrix]) -> bool:
    if _least_bytes(matrices) > target.memory.bytes:
        return False
    try:
        return place_weights(target, matrices, on_chip=False).fits
    except InputError:  # the rows are too long for its vectors
        return False


def main_format(matrices: Sequence[Matrix]) -> Format:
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
