"""ZigZag's estimate for matrices of the shapes given as JSON, on its own TPU-like example."""

import json
import sys
import tempfile
from contextlib import redirect_stdout
from importlib import import_module
from importlib.resources import files

if __name__ == "__main__":
    workload = [
        {
            "id": number,
            "operator_type": "Gemm",
            "equation": "O[k]+=W[k][c]*I[c]",
            "loop_dims": ["K", "C"],
            "loop_sizes": shape,
            "operand_precision": {"W": 3, "I": 8, "O": 16, "O_final": 8},
            "operand_source": {"I": number, "W": number},
        }
        for number, shape in enumerate(json.loads(sys.argv[1]))
    ]
    examples = files("zigzag") / "inputs"
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        _energy, cycles, _details = import_module("zigzag.api").get_hardware_performance_zigzag(
            workload,
            str(examples / "hardware/tpu_like.yaml"),
            str(examples / "mapping/tpu_like.yaml"),
            dump_folder=scratch,
            loma_show_progress_bar=False,
        )
    print(json.dumps(cycles))
