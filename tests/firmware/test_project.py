import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from piq_hw import InputError, load_target, write_firmware
from piq_hw.cli import cli
from piq_hw.firmware import project
from tests.firmware.talking import talking_model
from tests.inference.models import CONFIGS, quantized, random_checkpoint


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return talking_model(tmp_path_factory.mktemp("model"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_memory(size):
    board = load_target("rpi5")
    return replace(board, memory=replace(board.memory, bytes=size))


def test_the_command_lists_what_it_wrote(model, tmp_path):
    words = ["firmware", str(model.file.path), "--target", "M4-Pro", "-o", str(tmp_path / "a/b")]
    result = json.loads(CliRunner().invoke(cli, [*words, "--json"]).stdout)
    assert set(map(Path, result["files"])) == set(contents(tmp_path))
    assert result["image_bytes"] == (tmp_path / "a/b/model.piqi").stat().st_size
    assert (result["target"], result["context"]) == ("m4-pro", 512)
    assert "context of 7 tokens" in CliRunner().invoke(cli, [*words, "--context", "7"]).stdout


def test_the_default_context_is_the_most_that_fits(model, tmp_path):
    board = with_memory(300_000)
    context = write_firmware(model, tmp_path, target=board).context
    assert 1 < context < 512
    with pytest.raises(InputError, match="Lower --context"):
        write_firmware(model, tmp_path, target=board, context=context + 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "kv260"}, "piq-hw verilog"),
        ({"target": "rpi"}, "Did you mean rpi5"),
        ({"target": with_memory(1000)}, "smaller model"),
        ({"target": "rpi5", "context": 8193}, "8,192"),
        ({"target": "rpi5", "context": 1}, "Raise --context"),
    ],
)
def test_a_refusal_leaves_nothing(model, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        write_firmware(model, tmp_path / "a/b", **options)
    assert not list(tmp_path.iterdir())


def test_a_model_needs_its_tokenizer(model, tmp_path):
    with pytest.raises(InputError, match="no tokenizer"):
        write_firmware(quantized(model.file.path.parent, files={}), tmp_path, target="rpi5")


def test_a_users_own_folder_is_left_alone(model, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    for folder, cause in ((tmp_path, "other files"), (tmp_path / "README.md/a", "is a file")):
        with pytest.raises(InputError, match=cause):
            write_firmware(model, folder, target="rpi5")
    assert contents(tmp_path) == {tmp_path / "README.md": b"mine"}


def test_an_interrupted_rewrite_changes_nothing(model, tmp_path, monkeypatch):
    write_firmware(model, tmp_path, target="rpi5")
    before = contents(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(project, "write_image", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_firmware(model, tmp_path, target="rpi5", context=9)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_memory_does_not_follow_the_models_size(tmp_path):
    # A child of this process would count this one's memory in its own peak.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peaks = []
    for layers in (2, 40):
        config = CONFIGS["llama"] | {"hidden_size": 512, "num_hidden_layers": layers}
        checkpoint = random_checkpoint(tmp_path / str(layers), config)
        path = quantized(checkpoint, gain=False, hadamard=False).file.path
        command = [sys.executable, "-m", "piq_hw", "firmware", path, "--target", "rpi5"]
        words = [sys.executable, "-c", measure, *command, "-o", checkpoint / "out"]
        peaks.append(int(subprocess.check_output(words).split()[-1]))
    unit = 1 if sys.platform == "darwin" else 1024
    assert (peaks[1] - peaks[0]) * unit < path.stat().st_size / 4
