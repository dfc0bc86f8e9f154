import json
import tracemalloc

import numpy as np
import pytest
from safetensors.numpy import save_file

from piq_hw import InputError, load, quantize, quantize_model
from tests.samples import LLAMA, TOKENIZER, gaussian, llama_tensors, write_checkpoint


def test_a_model_travels_whole(tmp_path):
    folder, tensors = write_checkpoint(tmp_path / "source"), llama_tensors()
    (folder / "tokenizer.json").write_text(
        json.dumps(TOKENIZER, ensure_ascii=False), encoding="utf-8"
    )
    result = quantize_model(folder, tmp_path / "m.piq", "piq2", k=5, nearest=True)
    model = load(tmp_path / "m.piq")
    assert model.files == {p.name: p.read_bytes() for p in folder.glob("*.json")}
    assert len(model.tensors) == len(tensors)
    assert np.array_equal(model.tensors["final_norm"], tensors["model.norm.weight"])
    down = quantize(tensors["model.layers.1.mlp.down_proj.weight"], "piq2", k=5)
    assert np.array_equal(model.tensors["layers.1.down"].dequantize(), down.dequantize())
    head = quantize(tensors["model.embed_tokens.weight"], "piq6")
    assert np.array_equal(model.tensors["embedding"].dequantize(), head.dequantize())
    assert result.bits_per_weight == 8 * (134 * (4 + 2) + 16 * (11 + 2)) / (134 * 16 + 16 * 43)


def test_the_same_input_gives_the_same_bytes(tmp_path):
    quantize_model(write_checkpoint(tmp_path / "a"), tmp_path / "a.piq", threads=1)
    quantize_model(write_checkpoint(tmp_path / "b"), tmp_path / "b.piq", threads=2)
    assert (tmp_path / "a.piq").read_bytes() == (tmp_path / "b.piq").read_bytes()


def test_bare_tensors_keep_any_name_and_shape(tmp_path):
    arrays = {"w/scales": gaussian(2, 3, 4), "checksums": np.array(2.5), "empty": gaussian(0)}
    save_file(arrays | {"w": gaussian(2, 3), '猫 "[b]': gaussian(1, 1)}, tmp_path / "w.safetensors")
    quantize_model(tmp_path / "w.safetensors", tmp_path / "w.piq")
    tensors = load(tmp_path / "w.piq").tensors
    assert tensors['猫 "[b]'].shape == (1, 1)
    for name, array in arrays.items():
        assert np.array_equal(tensors[name], array)


@pytest.mark.parametrize("name", ["model.layers.1.mlp.up_proj.weight", "model.norm.weight"])
def test_a_late_refusal_names_the_tensor_and_keeps_the_old_output(tmp_path, name):
    tensors = llama_tensors()
    tensors[name].flat[-1] = np.nan
    source, output = write_checkpoint(tmp_path / "source", LLAMA, tensors), tmp_path / "m.piq"
    output.write_text("old")
    with pytest.raises(InputError, match=f"{name} holds a value that is not finite"):
        quantize_model(source, output)
    assert output.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, output}


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        (".", "model.safetensors", "does not end in .piq"),
        (".", "nowhere/m.piq", "does not exist"),
        ("m.piq", "n.piq", "already quantized"),
    ],
)
def test_wrong_paths_are_refused(tmp_path, source, output, message):
    write_checkpoint(tmp_path)
    with pytest.raises(InputError, match=message):
        quantize_model(tmp_path / source, tmp_path / output)


def test_memory_follows_the_largest_tensor(tmp_path):
    def peak(count):
        save_file({f"w{i}": gaussian(256, 1024) for i in range(count)}, tmp_path / "w.safetensors")
        tracemalloc.start()
        quantize_model(tmp_path / "w.safetensors", tmp_path / "w.piq", "piq8")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(24) < 1.2 * peak(2)


@pytest.mark.parametrize(
    "name", ["config.json", "generation_config.json", "chat_template.jinja", "tokenizer.json"]
)
def test_files_saved_on_windows_give_the_same_bytes_or_a_refusal(tmp_path, name):
    folder = write_checkpoint(tmp_path / "source")
    content = TOKENIZER if name == "tokenizer.json" else LLAMA | {"model": "é"}
    text = json.dumps(content, indent=1, ensure_ascii=False)

    def converted(**saving):
        (folder / name).write_text(text, **saving)
        quantize_model(folder, tmp_path / "m.piq", nearest=True)
        return (tmp_path / "m.piq").read_bytes()

    clean = converted(encoding="utf-8", newline="\n")
    assert converted(encoding="utf-8-sig", newline="\r\n") == clean
    with pytest.raises(InputError, match=f"{name} is not UTF-8"):
        converted(encoding="utf-16")
