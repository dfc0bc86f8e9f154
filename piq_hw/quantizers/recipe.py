"""Which format and which rule each tensor of a model gets."""

from dataclasses import dataclass, field

from piq_hw.families.architecture import TensorSpec
from piq_hw.formats.catalogue import Format
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.nearest import MatrixQuantizer
from piq_hw.quantizers.rules import ScaleOptions


@dataclass(frozen=True)
class Recipe:
    block_format: Format
    head_format: Format
    """Also that of an untied embedding."""
    block_options: ScaleOptions = field(default_factory=ScaleOptions)

    def format_of(self, spec: TensorSpec) -> Format | None:
        """None for a tensor that stays float."""
        return None if spec.role == "array" else self._matrix_format(spec)

    def quantizer(self, spec: TensorSpec, weights: Weights) -> MatrixQuantizer:
        # The plain formula's steps are too coarse for a head's wide codes.
        options = self.block_options if spec.role == "block" else ScaleOptions(search=True)
        return MatrixQuantizer(weights, self._matrix_format(spec), options)

    def _matrix_format(self, spec: TensorSpec) -> Format:
        return self.block_format if spec.role == "block" else self.head_format
