import subprocess
from pathlib import Path

import numpy as np
import pytest

import piq_hw
from piq_hw.files import shipped
from piq_hw.fpga.header import registers_header, registers_manual
from piq_hw.rtl.verilog import accelerator_verilog
from piq_hw.toolchain.programs import find_program, run
from tests.runtime.harness import SANITIZED

STRICT = ("-Wall", "-Wextra", "-Werror")


def test_the_driver_refuses_bad_images_and_ports_and_survives_errors(tmp_path):
    firmware = shipped("firmware")
    sources = [firmware / "drivers/piq_fpga.c", firmware / "src/checksum.c"]
    sources += [Path(__file__).with_name("driver_test.c")]
    flags = [
        "-std=c11",
        *STRICT,
        *SANITIZED,
        *(f"-I{firmware / n}" for n in ("include", "drivers")),
    ]
    run("clang", [find_program("clang"), *flags, *sources, "-o", "test"], tmp_path)
    np.save(tmp_path / "w.npy", np.random.default_rng(0).normal(size=(100, 300)))
    piq_hw.quantize_model(tmp_path / "w.npy", tmp_path / "w.piq")
    for sizes in ({}, {"lanes": 64, "tile": 16, "scalers": 2}):
        piq_hw.write_weights(
            tmp_path / "w.piq", tmp_path / "w.bin", target="kv260", on_chip=False, **sizes
        )
        command = ["./test", "w.bin", str(piq_hw.load(tmp_path / "w.piq").file.fingerprint)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


def test_the_header_and_the_manual_are_current():
    header = shipped("firmware/drivers/piq_fpga_registers.h")
    assert header.read_text() == registers_header(), "run scripts/update-generated"
    assert (header.parents[2] / "docs/registers.md").read_text() == registers_manual()


@pytest.mark.parametrize(
    ("target", "format"), [("kv260", "ternary"), ("tang-nano-20k", "piq3"), ("icebreaker", "piq3")]
)
def test_the_accelerator_is_clean_verilog_with_names_that_vivado_infers(tmp_path, target, format):
    verilog = accelerator_verilog(piq_hw.choose_accelerator(format, target=target))
    (tmp_path / "a.v").write_text(verilog)
    assert not run("Verilator", [find_program("verilator"), "--lint-only", "a.v"], tmp_path)
    run("Icarus", [find_program("iverilog"), "-g2005", "-tnull", "a.v"], tmp_path)
    assert "ASSOCIATED_BUSIF s_axi:m_axi_weights0:" in verilog and "input aresetn;" in verilog
