"""Build and run a bench in the current folder, from its settings file."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from cocotb_tools.runner import Verilog, get_runner

from piq_hw.engines.benches import LOG_FILE, RESULTS_FILE, bench_of, read_settings


def main() -> None:
    settings = read_settings(Path())
    # The runner changes its ways when it sees that pytest started it.
    os.environ.pop("PYTEST_CURRENT_TEST", None)
    runner = get_runner("icarus")
    try:
        runner.build(
            sources=[Verilog(source) for source in settings.sources],
            includes=sorted({source.parent for source in settings.sources}),
            hdl_toplevel=settings.top,
            build_dir=Path.cwd(),
            always=True,
            timescale=("1ns", "1ps"),
            log_file=LOG_FILE,
        )
    except (subprocess.CalledProcessError, RuntimeError):
        sys.exit(Path(LOG_FILE).read_text(encoding="utf-8", errors="replace"))
    # What went wrong in the simulation is in the results file, or else in the log.
    with suppress(subprocess.CalledProcessError, RuntimeError, SystemExit):
        runner.test(
            test_module="mutant_bench" if settings.mutants else bench_of(settings.design),
            hdl_toplevel=settings.top,
            seed=settings.seed,
            test_filter=None if settings.mutants else rf"\.({'|'.join(settings.tests)})$",
            results_xml=str(Path(RESULTS_FILE).absolute()),
            log_file=LOG_FILE,
        )


if __name__ == "__main__":
    main()
