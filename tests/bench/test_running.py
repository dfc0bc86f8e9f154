import json

import numpy as np
from click.testing import CliRunner

from piq_hw.cli import cli


def bench(*arguments):
    return CliRunner().invoke(cli, ["bench", *map(str, arguments)])


def test_a_benchmark_reports_the_figures_of_a_fresh_run(tmp_path):
    np.save(tmp_path / "w.npy", np.ones((32, 32)))
    result = bench("rtl", "--model", tmp_path / "w.npy", "--json")
    figures = {figure["name"]: figure["value"] for figure in json.loads(result.stdout)["figures"]}
    assert figures["mismatches"] == 0 and figures["its peak memory"] > 10
    assert figures["padding in the stream"] == 100 * (1 - (32 * 12 + 64) / 64 / 13)


def test_a_failed_run_or_unknown_name_is_an_error(tmp_path):
    result = bench("estimate", "--model", tmp_path / "absent.npy")
    assert result.exit_code == 1 and "absent.npy" in result.stderr
    assert "Did you mean estimate" in bench("estimat").stderr
