import csv
import json

import pytest
from click.testing import CliRunner

from piq_hw.cli import cli


def study(*arguments):
    return CliRunner().invoke(cli, ["study", *map(str, arguments)])


def test_a_study_writes_its_table_and_plot(tmp_path):
    result = json.loads(study("Phase_Transition", "-o", tmp_path / "new", "--json").stdout)
    table, plot = (tmp_path / "new" / f"phase-transition.{kind}" for kind in ("csv", "png"))
    assert result["files"] == [str(table), str(plot)]
    written = list(csv.DictReader(table.read_text().splitlines()))
    assert written == [{name: str(value) for name, value in row.items()} for row in result["rows"]]
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "centre over peak" in study("phase-transition").stdout


def test_the_seed_decides():
    first, again, other = (study("error-law", "--seed", seed).stdout for seed in (1, 1, 2))
    assert first == again != other


def test_the_list_describes_each():
    assert "K^-2" in json.loads(study("--list", "--json").stdout)["studies"]["error-law"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eror-law"], "Did you mean error-law"),
        (["attention-logits"], "Name a file with --text"),
        (["attention-logits", "--text", "absent.txt"], "absent.txt is not a file"),
    ],
)
def test_a_refusal_leaves_nothing(tmp_path, arguments, message):
    result = study(*arguments, "-o", tmp_path / "new")
    assert result.exit_code == 1 and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_without_matplotlib_it_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("piq_hw.toolchain.programs.find_spec", lambda name: None)
    assert "'.[plots]'" in study("error-law", "-o", tmp_path).stderr
