"""Scalar quantizers that keep the error of a product low, after Ang, Kim and Pilanci.

`docs/product-quantizers.md` describes them.
"""

from piq_hw.product_optimal import baselines
from piq_hw.product_optimal.density import (
    CRITICAL_RHO,
    PointDensity,
    density_peaks,
    predicted_error,
    split_levels,
)
from piq_hw.product_optimal.designs import (
    compander,
    fit_quantizers,
    lloyd_max,
    product_quantizer,
    product_quantizers,
)
from piq_hw.product_optimal.gaussian import product_error
from piq_hw.product_optimal.heads import HeadQuantizer, logit_errors, tune_heads
from piq_hw.product_optimal.matrices import quantized_least_squares, quantized_matmul
from piq_hw.product_optimal.quantizer import ScalarQuantizer

__all__ = [
    "CRITICAL_RHO",
    "HeadQuantizer",
    "PointDensity",
    "ScalarQuantizer",
    "baselines",
    "compander",
    "density_peaks",
    "fit_quantizers",
    "lloyd_max",
    "logit_errors",
    "predicted_error",
    "product_error",
    "product_quantizer",
    "product_quantizers",
    "quantized_least_squares",
    "quantized_matmul",
    "split_levels",
    "tune_heads",
]
