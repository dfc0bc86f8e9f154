"""Quantize a matrix so that, on the calibration inputs, it gives the float model's outputs."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import BLOCK, Format, block_count
from piq_hw.formats.chunks import in_threads
from piq_hw.formats.trits import block_peaks
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.feedback import round_with_feedback
from piq_hw.quantizers.metric import ErrorMetric, Floats
from piq_hw.quantizers.statistics import InputStatistics
from piq_hw.quantizers.storage import store_scales
from piq_hw.reference.transform import InputTransform
from piq_hw.tensor import QuantizedTensor

_LEAST_DAMPING = 0.1  # Real text strays from any calibration text.
_DAMPING_PER_UNKNOWN = 0.3
_CENTRING = 0.99  # Centred wholly, a constant input would leave only rounding errors.
_SWEEPS = 2
_FINE_BITS = 6  # From here up, sweeps are not worth their time.
_ROWS_AT_ONCE = 2048


class CalibratedQuantizer:
    """For the matrices of one input. If they are `biased`, the bias takes the mean error."""

    def __init__(
        self,
        statistics: InputStatistics,
        transform: InputTransform,
        biased: bool = False,
        threads: int | None = None,
    ) -> None:
        self._statistics, self._transform = statistics, transform
        self._biased, self._threads = biased, threads
        moments = statistics.moments
        if biased:
            moments = moments - np.outer(_CENTRING * statistics.mean, statistics.mean)
        # The fewer samples there are for each unknown, the less the moments can be trusted.
        damping = _LEAST_DAMPING + _DAMPING_PER_UNKNOWN * len(moments) / statistics.samples
        transformed = transform.apply(np.ascontiguousarray(transform.apply(moments).T))
        self._metric = ErrorMetric(transformed, damping)

    def quantize(self, name: str, format: Format, weights: Weights) -> QuantizedTensor:
        rows, columns = weights.shape
        codes, wanted = np.empty((rows, columns), np.int8), np.empty((rows, block_count(columns)))
        shift = self._shift(name)
        sweeps = _SWEEPS if format.bits_per_weight < _FINE_BITS else 0

        def fill(chunk: slice) -> None:
            targets = self._transform.transform_weights(weights.read(chunk))
            if shift is not None:
                alive = (block_peaks(targets) != 0).repeat(BLOCK, axis=1)[:, :columns]
                targets = targets + shift[chunk] * alive  # What was pruned stays pruned.
            codes[chunk], wanted[chunk] = round_with_feedback(format, targets, self._metric, sweeps)

        chunks = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE)]
        list(in_threads(fill, chunks, self._threads))
        scales, exponent = store_scales(weights.name, format, wanted)
        return QuantizedTensor(format, codes, scales, exponent, self._transform)

    def mean_error(self, name: str, weights: Weights, matrix: QuantizedTensor) -> Floats:
        """What to add to the bias, so that the outputs have the float model's mean."""
        error: Floats = (weights.read() - matrix.dequantize()) @ self._statistics.mean
        drift = self._statistics.drifts.get(name)
        return error + drift.mean if drift else error

    def _shift(self, name: str) -> NDArray[np.float32] | None:
        """The change of weights that best undoes what quantizing did to the earlier layers."""
        if (drift := self._statistics.drifts.get(name)) is None:
            return None
        overlaps = drift.overlaps
        if self._biased:
            overlaps = overlaps - np.outer(_CENTRING * drift.mean, self._statistics.mean)
        return self._metric.regress(self._transform.apply(overlaps))
