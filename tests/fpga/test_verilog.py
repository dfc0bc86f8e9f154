import subprocess
import sys
from dataclasses import replace

from piq_hw.fpga.verilog import GENERATOR, kept_verilog
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import design_engine
from piq_hw.rtl import verilog


def test_each_design_is_written_once(monkeypatch, tmp_path):
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))
    written = []
    monkeypatch.setattr(verilog, "accelerator_verilog", lambda a: written.append(a) or repr(a))
    own = Accelerator(design_engine("piq2", 16), 1, 2)
    other = replace(own, latency=own.latency + 1)
    for design in (own, other, own):
        assert kept_verilog(design) == (repr(design), verilog.accelerator_pins(design))
    assert written == [own, other]


def test_the_key_covers_the_code_that_writes_it():
    code = "import sys, piq_hw.rtl.verilog; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    used = {name.split(".")[1] for name in modules if name.startswith("piq_hw.")}
    assert "rtl" in used and used <= {*GENERATOR, "errors"}
