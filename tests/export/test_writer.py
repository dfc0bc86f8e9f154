import json

import numpy as np
import pytest
from click.testing import CliRunner
from gguf import GGUFReader
from msgspec.structs import replace

from piq_hw import InputError, export_model, quantize_model
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.cli import cli
from piq_hw.families.registry import FAMILIES
from piq_hw.families.rotary import rotary_steps
from tests.export.made import CONFIGS, LLAMA, LLAMA3_SCALING, UNTIED, floats_of, write_model
from tests.samples import gaussian


def types_in(path):
    return {tensor.name: tensor.tensor_type.name for tensor in GGUFReader(path).tensors}


def test_every_family_is_tried():
    assert {config["model_type"] for config in CONFIGS.values()} == set(FAMILIES)


@pytest.mark.parametrize("name", CONFIGS)
def test_an_export_reads_back_as_the_same_model(tmp_path, name):
    model = write_model(tmp_path / "m.piq", CONFIGS[name])
    export_model(model, tmp_path / "m.gguf")
    checkpoint = open_checkpoint(tmp_path / "m.gguf")
    ours, read = model.architecture, checkpoint.architecture
    assert replace(read, rope_scaling=None) == replace(ours, rope_scaling=None)
    if ours.rope_theta:
        np.testing.assert_allclose(rotary_steps(read), rotary_steps(ours), rtol=2e-5)
    for tensor, floats in floats_of(model).items():
        expected = floats.astype(np.float16) if floats.shape[1:] == (172,) else floats
        assert np.array_equal(checkpoint.weights()[tensor].read(), expected), tensor


@pytest.mark.parametrize(
    ("transformed", "block", "head"),
    [((), "Q3_K", "Q6_K"), (("head",), "Q3_K", "Q8_0"), (("head", "block"), "F16", "F16")],
)
def test_only_a_portable_models_head_is_requantized(tmp_path, transformed, block, head):
    export_model(write_model(tmp_path / "m.piq", transformed=transformed), tmp_path / "m.gguf")
    types = types_in(tmp_path / "m.gguf")
    assert (types["blk.1.attn_q.weight"], types["token_embd.weight"]) == (block, head)
    assert types["output_norm.weight"] == "F32"
    assert "output.weight" not in types


def test_the_same_input_gives_the_same_bytes(tmp_path):
    write_model(tmp_path / "m.piq")
    for name in ("a.gguf", "b.gguf"):
        export_model(tmp_path / "m.piq", tmp_path / name)
    assert (tmp_path / "a.gguf").read_bytes() == (tmp_path / "b.gguf").read_bytes()


def test_a_squared_relu_is_never_marked_as_llama_cpps_bitnet(tmp_path):
    result = export_model(write_model(tmp_path / "m.piq", CONFIGS["bitnet"]), tmp_path / "m.gguf")
    assert GGUFReader(result.output).fields["general.architecture"].contents() == "bitnet-b1.58"
    assert "will not load" in result.warnings[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "qwen2", "rope_scaling": LLAMA3_SCALING}, "llama3 rope scaling"),
        ({"model_type": "qwen2", "head_dim": 32}, "heads of another width"),
        ({"model_type": "qwen3", "attention_bias": True}, "biases in attention"),
        ({"model_type": "bitnet-silu"} | UNTIED, "a head apart"),
    ],
)
def test_what_llama_cpp_would_run_wrongly_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        export_model(write_model(tmp_path / "m.piq", LLAMA | changes), tmp_path / "m.gguf")


def test_a_family_without_a_dialect_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("piq_hw.export.metadata.DIALECTS", ())
    with pytest.raises(InputError, match="llama models cannot be written as GGUF"):
        export_model(write_model(tmp_path / "m.piq"), tmp_path / "m.gguf")


def test_a_refusal_leaves_the_old_file_and_nothing_else(tmp_path):
    write_model(tmp_path / "m.piq", files={"tokenizer.json": b'{"model": 3}'})
    np.save(tmp_path / "w.npy", gaussian(2, 32))
    quantize_model(tmp_path / "w.npy", tmp_path / "w.piq")
    (tmp_path / "old.gguf").write_bytes(b"old")
    before = set(tmp_path.iterdir())
    for source, output, message in (
        ("m.piq", "old.gguf", r"tokenizer\.json is not valid"),
        ("w.piq", "old.gguf", "bare matrices"),
        ("none.piq", "old.gguf", "does not exist"),
        ("m.piq", "m.piq", r"an input itself"),
    ):
        with pytest.raises(InputError, match=message):
            export_model(tmp_path / source, tmp_path / output)
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "old.gguf").read_bytes() == b"old"


@pytest.mark.parametrize("transformed", [(), ("block",)])
def test_the_command_says_what_it_multiplied_out(tmp_path, transformed):
    write_model(tmp_path / "m.piq", transformed=transformed)
    arguments = ["export", str(tmp_path / "m.piq"), "-o", str(tmp_path / "m.gguf")]
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 0
    assert ("14 of the blocks' matrices" in result.stderr) == bool(transformed)
    assert ("multiplied out" in result.stdout) == bool(transformed)
    summary = json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)
    assert summary["file_bytes"] == (tmp_path / "m.gguf").stat().st_size
    listed = {matrix["gguf_name"]: matrix["type"] for matrix in summary["matrices"]}
    assert listed == {n: t for n, t in types_in(tmp_path / "m.gguf").items() if t != "F32"}
