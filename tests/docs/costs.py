"""Which examples are run, and when. One that matches nothing here runs with the quick tests."""

import re
from enum import IntEnum


class Cost(IntEnum):
    QUICK = 0
    SLOW = 1
    NOT_RUN = 2
    """It is only held against the real options and signatures."""


NOT_RUN = {
    "needs a board": r"/dev/tty|/sd/|idf\.py|openFPGALoader",
    "needs another machine, or serves until it is stopped": (
        r"^scp |^ssh |http\.server|://|scheduler|^dask |distributed"
    ),
    "installs or runs these tests": r"pip install|-m venv|/activate$|^scripts/",
    "downloads": r"^hf download|gsm8k",
    "routes or proves, for minutes": r"^make |build\.sh|--route|--formal|--netlist|\.prove\(",
    "times real models": r"piq-hw bench ",
    "needs an engine of the reader's": r"--verilog ",
}
SLOW = {
    "writes Verilog": r"piq-hw verilog|write_verilog",
    "builds or runs it": (
        r"--rtl|rtl=True|piq-hw (verify|synth|boot)|\.(verify|synth|boot)\(|^iverilog|^vvp"
    ),
    "measures designs": r"--measure|measure=True",
    "cross-compiles": r"backend\W+(rtl|rv32|wasm|neon|micropython)|firmware .*(wasm|ulx3s)",
    "builds the firmware": r"^cmake |^build/",
    "needs PyTorch or lm-eval": r"piq-hw (train|tasks)|\.train\(|torch|lm_eval",
    "runs a study": r"piq-hw study [a-z]|run_study",
}


def cost_of(example):
    for cost, patterns in ((Cost.NOT_RUN, NOT_RUN), (Cost.SLOW, SLOW)):
        if any(re.search(pattern, example) for pattern in patterns.values()):
            return cost
    return Cost.QUICK
