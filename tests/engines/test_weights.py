import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

import piq_hw
from piq_hw import InputError
from piq_hw.cli import cli
from piq_hw.fpga import weights
from piq_hw.targets.loading import target_text


@pytest.fixture
def model(tmp_path):
    random = np.random.default_rng(0)
    np.savez(tmp_path / "w.npz", a=random.normal(size=(700, 172)), b=random.normal(size=(9, 2570)))
    piq_hw.quantize_model(tmp_path / "w.npz", tmp_path / "w.piq")
    return tmp_path / "w.piq"


def test_each_job_starts_on_a_stripe_of_bursts(model):
    output = model.with_suffix(".bin")
    arguments = ["weights", str(model), "--target", "kv260", "--off-chip", "-o", str(output)]
    figures = json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)
    image = output.read_bytes()
    header = np.frombuffer(image, weights.HEADER, 1)[0]
    jobs = np.frombuffer(
        image, weights.JOB, 2, weights.HEADER.itemsize + 2 * weights.MATRIX.itemsize
    )
    assert (figures["file_bytes"], figures["alignment"]) == (len(image), 4096)
    assert header["design"] == piq_hw.choose_accelerator("piq3", target="kv260").signature
    assert jobs["rows"].tolist() == [700, 9] and not (jobs["offset"] % 4096).any()


@pytest.mark.parametrize("options", [{}, {"on_chip": False, "lanes": 16, "format": "piq2"}])
def test_the_command_that_it_names_builds_the_accelerator_for_it(model, monkeypatch, options):
    monkeypatch.chdir(model.parent)
    result = piq_hw.write_weights(model, "w.bin", target="arty-a7", **options)
    assert result.memory == ("DDR3" if options else "block RAM")
    built = CliRunner().invoke(cli, shlex.split(result.verilog_command)[1:])
    assert built.exit_code == 0, built.output
    design = int(np.fromfile("w.bin", weights.HEADER, 1)[0]["design"])
    assert f"32'd{design}" in (model.parent / "project/piq_accelerator.v").read_text()


def test_weights_that_do_not_fit_name_the_memory_and_a_format_that_would(model):
    board = model.with_name("small.toml")
    board.write_text(target_text("ulx3s").replace("33_554_432", "45_000"))
    with pytest.raises(InputError, match=r"SDRAM holds 45,000\. They would fit in piq2"):
        piq_hw.write_weights(model, model.with_suffix(".bin"), target=board, on_chip=False)
    assert not model.with_suffix(".bin").exists()


def test_a_row_longer_than_the_engines_is_refused_and_the_model_is_never_replaced(model):
    with pytest.raises(InputError, match="--max-columns"):
        piq_hw.write_weights(model, model.with_suffix(".bin"), target="kv260", max_columns=2048)
    with pytest.raises(InputError, match="an input itself"):
        piq_hw.write_weights(model, model, target="kv260")


def test_it_prints_the_exact_room_for_vectors_and_its_alignment(model):
    output = model.with_suffix(".bin")
    result = CliRunner().invoke(
        cli, ["weights", str(model), "--target", "kv260", "-o", str(output)]
    )
    header = np.fromfile(output, weights.HEADER, 1)[0]
    size, alignment = header["vector_bytes"], header["vector_alignment"]
    assert f"{size:,} bytes for vectors, at a multiple of {alignment:,}." in result.stdout


def test_no_image_is_written_for_a_design_that_the_part_cannot_hold(model):
    output = model.with_suffix(".bin")
    with pytest.raises(InputError, match=r"DSPs, and arty-a7 has 90.\nThe nearest choice"):
        piq_hw.write_weights(model, output, target="arty-a7", format="nf3", lanes=128)
    assert not output.exists()
