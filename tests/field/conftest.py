import shlex

import numpy as np
import pytest
from click.testing import CliRunner

from piq_hw import quantize_model
from piq_hw.cli import cli
from tests.field.users import CONFIG
from tests.inference.models import random_checkpoint


@pytest.fixture
def piq(tmp_path, monkeypatch):
    """Runs a command line in a folder with the checkpoint `tiny`, `tiny.piq` and `text.txt`."""
    monkeypatch.chdir(tmp_path)
    quantize_model(random_checkpoint(tmp_path / "tiny", CONFIG), "tiny.piq", nearest=True)
    letters = np.random.default_rng(0).choice(list("abcdefgé hij\n"), 1500)
    (tmp_path / "text.txt").write_text("".join(letters), encoding="utf-8")

    def run(line):
        return CliRunner().invoke(
            cli, shlex.split(line), catch_exceptions=False, prog_name="piq-hw"
        )

    return run
