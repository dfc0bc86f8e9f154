import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from vcd.reader import TokenKind, tokenize

import piq_hw
from piq_hw import InputError, ToolError, simulate
from piq_hw.cli import cli
from piq_hw.hardware import image
from piq_hw.hardware.boards import accelerator_for
from piq_hw.simulators import token
from piq_hw.targets.loading import target_text

SMOL = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}
CACHE_BYTES_A_TOKEN = 2 * 30 * 192 * 4


@pytest.fixture
def smol(tmp_path):
    """Shapes alone: there are no weights in this folder."""
    (tmp_path / "config.json").write_text(json.dumps(SMOL))
    return tmp_path


@pytest.fixture
def matrices(tmp_path):
    random = np.random.default_rng(0)
    np.savez(tmp_path / "w.npz", a=random.normal(size=(70, 172)), b=random.normal(size=(9, 257)))
    return tmp_path / "w.npz"


def command(*arguments):
    return CliRunner().invoke(cli, ["simulate", *map(str, arguments)])


def test_a_token_counts_scales_and_the_head(smol):
    result = simulate(smol, target="kv260")
    blocks = 30 * (4608 * (576 * 3 // 8 + 3 * 2) + 576 * (1536 * 3 // 8 + 6 * 2))
    assert result.macs == 134_479_872
    assert result.bytes == result.stream_bytes == blocks + 49152 * (576 * 6 // 8 + 3 * 2)
    assert result.bus_utilization == result.bytes / (64 * result.cycles) >= 0.97
    assert result.cycles == sum(layer.cycles for layer in result.layers)
    assert result.fits and result.context == 512


def test_the_arty_keeps_its_bus_busy_and_a_real_memory_slows_only_the_tokens(smol):
    result = simulate(smol, target="arty-a7")
    assert result.bus_utilization == result.bytes / (16 * result.cycles) >= 0.95
    assert result.seconds["memory"] == pytest.approx(result.cycles / 83e6 / 0.89, rel=0.01)


def test_the_host_the_link_and_the_cache_slow_a_token(smol):
    short, long = (simulate(smol, target="kv260", context=n) for n in (1, 4096))
    assert short.cycles == long.cycles
    assert long.tokens_per_second < short.tokens_per_second < 300e6 / short.cycles
    assert (short.bottleneck, long.bottleneck) == ("memory", "host")
    assert long.host_work[0].bytes == 4096 * CACHE_BYTES_A_TOKEN
    assert sum(long.seconds.values()) == pytest.approx(1 / long.tokens_per_second)
    assert simulate(smol, target="ulx3s").bottleneck == "link"
    assert simulate(smol, target="kv260", lanes=32, context=1).bottleneck == "engine"


def test_a_model_that_does_not_fit_still_gets_every_figure(smol):
    result = command(smol, "--target", "ulx3s", "--json")
    figures = json.loads(result.stdout)
    assert result.exit_code == 0 and figures["fits"] is False
    assert figures["tokens_per_second"] > 0 and figures["basis"] == "cycle-exact"
    assert "Does not fit" in command(smol, "--target", "ulx3s").stdout


def test_the_context_defaults_to_the_most_that_fits(smol):
    board = smol / "small.toml"
    board.write_text(target_text("kv260").replace("4_294_967_296", "70_000_000"))
    result = simulate(smol, target=board)
    assert result.fits and 100 < result.context < 512
    assert not simulate(smol, target=board, context=result.context + 1).fits


def test_the_engine_grows_to_the_longest_row_unless_told_not_to():
    assert "rows up to 16,384" in simulate(shape=(4, 8960), target="kv260").design
    with pytest.raises(InputError, match="--max-columns"):
        simulate(shape=(4, 8960), target="kv260", max_columns=8192)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("--shape 0x5 --target kv260", 1, "1 to 1,048,576 rows"),
        ("--shape 5x32769 --target kv260", 1, "32,768 columns"),
        ("--shape 5,5 --target kv260", 2, "ROWSxCOLUMNS"),
        ("--shape 5x5 --target kv26", 1, "Did you mean kv260"),
        ("--shape 5x5 --target kv260 -f piq5", 1, "unknown format"),
        ("--shape 5x5 --target kv260 --context 9", 1, "no key-value cache"),
        ("--target kv260", 2, "MODEL or --shape"),
        ("absent.piq --target kv260", 1, "absent.piq"),
    ],
)
def test_bad_input_names_its_cause(arguments, code, cause):
    result = command(*arguments.split())
    assert result.exit_code == code and cause in result.stderr and not result.stdout


def test_a_context_past_the_models_is_refused(smol):
    with pytest.raises(InputError, match="1 to 8,192"):
        simulate(smol, target="kv260", context=8193)


def test_matrices_and_their_piq_file_go_through_the_verilog(matrices, tmp_path):
    piq_hw.quantize_model(matrices, tmp_path / "w.piq")
    for model in (matrices, piq_hw.load(tmp_path / "w.piq")):
        result = simulate(model, target="ulx3s", on_chip=False, rtl=True)
        assert (result.mismatches, result.rtl_cycles) == (0, result.cycles)
        assert result.macs == 70 * 172 + 9 * 257


def test_a_matrix_of_many_pieces(monkeypatch):
    monkeypatch.setattr(image, "_PIECE_WEIGHTS", 5000)
    figures = json.loads(
        command("--shape", "333x300", "--target", "ulx3s", "--off-chip", "--rtl", "--json").stdout
    )
    assert (figures["mismatches"], figures["rtl_cycles"]) == (0, figures["cycles"])


def test_a_mismatch_is_counted_and_fails_the_command(monkeypatch):
    exact_sums = token.exact_sums
    monkeypatch.setattr(token, "exact_sums", lambda *given: exact_sums(*given) + (np.arange(9) < 2))
    result = command("--shape", "9x9", "--target", "ulx3s", "--off-chip", "--rtl", "--json")
    assert result.exit_code == 1 and json.loads(result.stdout)["mismatches"] == 2


def test_waves_show_the_sums_leaving(tmp_path):
    result = simulate(shape=(4, 20), target="icebreaker", waves=tmp_path / "w.vcd")
    assert (result.mismatches, result.rtl_cycles) == (0, result.cycles)
    with (tmp_path / "w.vcd").open("rb") as file:
        tokens = list(tokenize(file))
    names = {t.var.reference: t.var.id_code for t in tokens if t.kind is TokenKind.VAR}
    changes = [t.scalar_change for t in tokens if t.kind is TokenKind.CHANGE_SCALAR]
    assert changes.count((names["aclk"], "1")) > result.cycles
    assert (names["m_axi_vectors_wvalid"], "1") in changes


def test_a_weight_that_is_not_finite_leaves_no_trace(tmp_path):
    np.savez(tmp_path / "w.npz", good=np.ones((4, 4)), bad=np.full((4, 4), np.nan))
    with pytest.raises(InputError, match="bad"):
        simulate(tmp_path / "w.npz", target="icebreaker", waves=tmp_path / "w.vcd")
    assert [path.name for path in tmp_path.iterdir()] == ["w.npz"]


def test_a_missing_compiler_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))
    with pytest.raises(ToolError, match="apt install g"):
        simulate(shape=(1, 1), target="icebreaker", rtl=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "macs"),
    [("HuggingFaceTB/SmolLM2-135M", 134_479_872), ("openai-community/gpt2", 123_532_032)],
)
def test_a_real_checkpoint_through_the_verilog(model, macs):
    result = simulate(model, target="kv260", rtl=True)
    assert (result.macs, result.mismatches, result.rtl_cycles) == (macs, 0, result.cycles)
    assert result.busy_share >= 0.97 and result.bytes > 0.98 * result.stream_bytes


@pytest.mark.parametrize("target", ["arty-a7", "wasm"])
def test_a_context_that_is_too_long_gets_the_longest_that_fits(smol, tmp_path, target):
    path = tmp_path / "board.toml"
    path.write_text(target_text(target).replace("4_294_967_296", "200_000_000"))
    problem = simulate(smol, target=path, context=8192).problem
    most = int(problem.rpartition("Lower --context to ")[2].strip(".").replace(",", ""))
    assert [simulate(smol, target=path, context=most + n).fits for n in (0, 1)] == [True, False]
    assert problem in command(smol, "--target", path, "--context", 8192).stdout


def test_weights_go_on_chip_only_if_the_part_then_fits(matrices, tmp_path):
    piq_hw.quantize_model(matrices, tmp_path / "w.piq")
    outside, inside = (simulate(matrices, target="ulx3s", on_chip=n) for n in (False, None))
    assert inside.on_chip and inside.block_rams > outside.block_rams
    path = tmp_path / "board.toml"
    fewer = f"block_rams = {outside.block_rams:g}"
    path.write_text(target_text("ulx3s").replace("block_rams = 208", fewer))
    result = simulate(matrices, target=path)
    assert result.fits and not result.on_chip and "--on-chip" not in result.verilog_command
    assert (
        piq_hw.write_weights(tmp_path / "w.piq", tmp_path / "w.bin", target=path).memory == "SDRAM"
    )
    assert not simulate(matrices, target=path, on_chip=True).fits


@pytest.mark.parametrize(
    ("words", "options"),
    [([], {}), (["--off-chip", "-f", "piq4"], {"on_chip": False, "format": "piq4"})],
)
def test_verilog_for_a_model_builds_what_simulate_costs(matrices, monkeypatch, words, options):
    def record(design, folder, *, target, on_chip, **_):
        raise InputError(f"{accelerator_for(design, target, on_chip).describe()} {on_chip}")

    monkeypatch.setattr("piq_hw.engines.project.write_verilog", record)
    result = simulate(matrices, target="kv260", **options)
    for_model = ["verilog", "--model", str(matrices), "--target", "kv260", *words, "-o", "x"]
    for arguments in (for_model, shlex.split(result.verilog_command)[1:]):
        assert f"{result.design} {not words}" in CliRunner().invoke(cli, arguments).stderr
