"""The folder that `piq-hw verilog` writes: the engine, a C header, a testbench and its vectors."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import jinja2
import numpy as np

from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.files import write_folder
from piq_hw.hardware.design import SUM_BITS, SUM_FRACTION_BITS, Design
from piq_hw.hardware.job import JOB_BITS, JOB_FIELDS, Job
from piq_hw.hardware.ports import TOP, stream_bits
from piq_hw.hardware.stream import Bytes
from piq_hw.rtl.verilog import engine_verilog
from piq_hw.simulators.cases import every_format, random_case

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("piq_hw.engines"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)


@dataclass(frozen=True)
class Project:
    top: str
    design: str
    files: list[str]


def write_verilog(design: Design, folder: str | os.PathLike[str], *, seed: int = 0) -> Project:
    files = write_folder(Path(folder), project_files(design, seed))
    return Project(TOP, design.describe(), [str(path) for path in files])


def project_files(design: Design, seed: int = 0) -> dict[str, str]:
    random = np.random.default_rng(seed)
    panels = Job(
        design,
        design.format,
        2 * design.max_panel_sets * design.slices + 1,
        min(576, design.max_columns),
    )
    cases = [
        random_case(random, Job(design, design.format, 1, 1)),
        random_case(random, panels),
        *every_format(random, design),
    ]
    vectors = {
        "job": [f"{case.job.word:0{JOB_BITS // 4}x}" for case in cases],
        "activations": _hex_lines(case.activations for case in cases),
        "weights": _hex_lines(case.words for case in cases),
        "sums": _hex_lines(case.sums for case in cases),
    }
    ends = set(accumulate(case.job.sum_beats for case in cases))
    vectors["sums"] = [f"{n in ends:d}{line}" for n, line in enumerate(vectors["sums"], 1)]

    cycles = sum(job_cycles(case.job, WordSupply(Fraction(1))) for case in cases)
    values = {
        "top": TOP,
        "design": design,
        "bits": stream_bits(design),
        "counts": {name: len(lines) for name, lines in vectors.items()},
        "cycles": cycles,
        "job_shifts": dict(
            zip(JOB_FIELDS, accumulate(JOB_FIELDS.values(), initial=0), strict=False)
        ),
        "sum_bits": SUM_BITS,
        "fraction_bits": SUM_FRACTION_BITS,
    }
    return {
        f"{TOP}.v": engine_verilog(design),
        f"{TOP}.h": _TEMPLATES.get_template("engine.h.jinja").render(values),
        f"{TOP}_tb.v": _TEMPLATES.get_template("testbench.v.jinja").render(values),
        **{f"{name}.hex": "\n".join(lines) + "\n" for name, lines in vectors.items()},
    }


def _hex_lines(streams: Iterable[Bytes]) -> list[str]:
    return [beat[::-1].tobytes().hex() for stream in streams for beat in stream]
