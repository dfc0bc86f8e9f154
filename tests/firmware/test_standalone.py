import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from piq_hw import InputError, boot, quantize_model, write_firmware
from piq_hw.cli import cli
from piq_hw.firmware.standalone import plan_standalone
from piq_hw.hardware.standalone import FLASH_OFFSET
from tests.inference.models import CONFIGS, quantized, random_checkpoint
from tests.samples import public_data


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Too large for the block RAM, and with a long context for the SDRAM."""
    config = CONFIGS["llama"] | {"intermediate_size": 2100, "max_position_embeddings": 200_000}
    return quantized(random_checkpoint(tmp_path_factory.mktemp("model"), config), "piq8")


def test_weights_that_do_not_fit_on_chip_lie_in_the_sdram(model):
    plan = plan_standalone(model.file, "ulx3s", None)
    assert (plan.system.weight_ram_bytes, plan.system.max_columns, plan.context) == (0, 4096, 512)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"context": 200_000}, "SDRAM has room for 33.55. Lower --context"),
        ({"on_chip": True}, "block RAM has room for 0.26. Leave out --on-chip"),
        ({"target": "icebreaker"}, "only ulx3s"),
        ({"prompt": "a" * 256}, "under 256 bytes"),
    ],
)
def test_what_the_board_cannot_run_is_refused(model, options, cause):
    with pytest.raises(InputError, match=cause):
        boot(model, **options)


def test_a_model_larger_than_the_flash_leaves_no_folder(model, tmp_path, monkeypatch):
    monkeypatch.setattr("piq_hw.cost.standalone.FLASH_BYTES", FLASH_OFFSET + 300_000)
    with pytest.raises(InputError, match=r"flash has room for 0\.30\. Use a smaller model"):
        write_firmware(model, tmp_path / "board", target="ulx3s")
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_folder_of_stories260k_builds_to_a_bitstream(tmp_path):
    quantize_model(public_data("stories260K.bin"), tmp_path / "stories.piq", fast=True)
    folder = tmp_path / "board"
    words = ["firmware", str(tmp_path / "stories.piq"), "--target", "ulx3s", "-o", str(folder)]
    files = json.loads(CliRunner().invoke(cli, [*words, "--json"]).stdout)["files"]
    assert set(map(Path, files)) == set(folder.iterdir())
    flash = (folder / "flash.bin").read_bytes()
    for name in ("program.bin", "model.piqi", "weights.bin"):
        assert (folder / name).read_bytes() in flash

    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    subprocess.run([folder / "build.sh"], env=os.environ | {"PATH": path}, check=True)
    assert re.search(r"PASS at 40\.00 MHz", (folder / "route.log").read_text())
    assert 0 < (folder / "piq.bit").stat().st_size < FLASH_OFFSET
