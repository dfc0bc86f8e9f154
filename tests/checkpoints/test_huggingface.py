import json
import pickle
import zipfile

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from piq_hw import InputError
from piq_hw.checkpoints.opening import open_checkpoint
from tests.checkpoints.float_model import logits
from tests.samples import GPT2, LLAMA, cut, gaussian, gpt2_tensors, llama_tensors, write_checkpoint

EMBEDDING = "model.embed_tokens.weight"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


def read(source):
    weights = open_checkpoint(source).weights()
    return {name: tensor.read().tolist() for name, tensor in weights.items()}


@pytest.fixture
def expected(tmp_path):
    return read(write_checkpoint(tmp_path / "plain"))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, np.float32, np.float64])
def test_each_float_type(tmp_path, dtype):
    tensors = {name: tensor.astype(dtype) for name, tensor in llama_tensors().items()}
    up = open_checkpoint(write_checkpoint(tmp_path, LLAMA, tensors)).weights()["layers.1.up"]
    stored = tensors["model.layers.1.mlp.up_proj.weight"]
    assert np.array_equal(up.read(slice(3, 9)), stored[3:9].astype(np.float32))


@pytest.mark.parametrize("prefix", ["", "transformer."])
def test_gpt2_is_transposed_and_loses_its_masks(tmp_path, prefix):
    tensors = gpt2_tensors()
    masks = {"h.0.attn.bias": np.ones((1, 1, 32, 32), bool), "h.0.attn.masked_bias": np.array(-1e4)}
    named = {prefix + name: tensor for name, tensor in (tensors | masks).items()}
    got = read(write_checkpoint(tmp_path, GPT2, named))
    assert len(got) == len(tensors)
    assert got["layers.1.attention_output"] == tensors["h.1.attn.c_proj.weight"].T.tolist()
    assert got["layers.0.qkv.bias"] == tensors["h.0.attn.c_attn.bias"].tolist()
    assert got["positions"] == tensors["wpe.weight"].tolist()


def write_shards(folder):
    write_checkpoint(folder, LLAMA, {})
    tensors = llama_tensors()
    shard_of = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        save_file({n: t for n, t in tensors.items() if shard_of[n] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    return folder


def test_shards_beside_a_consolidated_copy_behind_links(tmp_path, expected):
    blobs, snapshot = write_shards(tmp_path / "blobs"), tmp_path / "snapshot"
    save_file({EMBEDDING: gaussian(50, 16, seed=99)}, blobs / "consolidated.safetensors")
    snapshot.mkdir()
    for blob in blobs.iterdir():
        (snapshot / blob.name).symlink_to(blob)
    assert read(snapshot) == expected


def test_a_missing_shard_or_one_elsewhere_is_refused(tmp_path):
    (write_shards(tmp_path) / "model-1.safetensors").unlink()
    with pytest.raises(InputError, match="lacks its shard 'model-1"):
        open_checkpoint(tmp_path)
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../b"}}')
    with pytest.raises(InputError, match="files beside it"):
        open_checkpoint(tmp_path)


@pytest.mark.parametrize("keep_embedding", [True, False])
def test_a_tied_head_is_read_once(tmp_path, expected, keep_embedding):
    tensors = llama_tensors()
    tensors["lm_head.weight"] = tensors[EMBEDDING] if keep_embedding else tensors.pop(EMBEDDING)
    assert read(write_checkpoint(tmp_path, LLAMA, tensors)) == expected


def test_a_head_that_differs_is_kept_only_if_untied(tmp_path):
    tensors = llama_tensors() | {"lm_head.weight": gaussian(50, 16, seed=99)}
    with pytest.raises(InputError, match=r"lm_head\.weight differs"):
        read(write_checkpoint(tmp_path, LLAMA, tensors))
    got = read(write_checkpoint(tmp_path, LLAMA | {"tie_word_embeddings": False}, tensors))
    assert got["head"] == tensors["lm_head.weight"].tolist()
    assert got["embedding"] == tensors[EMBEDDING].tolist()


def test_a_file_is_a_model_only_beside_its_own_configuration(tmp_path, expected):
    assert read(write_checkpoint(tmp_path) / "model.safetensors") == expected
    save_file({"w": gaussian(2, 3)}, tmp_path / "other.safetensors")
    assert open_checkpoint(tmp_path / "other.safetensors").architecture is None


@pytest.mark.parametrize(
    ("config", "extra", "message"),
    [
        ({"tie_word_embeddings": False}, {}, "lacks the tensor lm_head.weight"),
        ({"intermediate_size": 44}, {}, r"gate_proj.weight has shape \(43, 16\)"),
        ({}, {"model.layers.0.mlp.up_proj.bias": gaussian(43)}, "up_proj.bias.*not call for"),
        ({}, {"norm.weight": gaussian(16)}, "two names"),
        ({}, {"model.layers.0.mlp.up_proj.qweight": np.int32([[1]])}, "GPTQ or AWQ"),
        ({}, {"model.layers.0.mlp.up_proj.weight_scale": gaussian(1)}, "BitNet"),
        ({}, {EMBEDDING: np.ones((50, 16), np.int8)}, "has type I8"),
    ],
)
def test_tensors_that_do_not_fit_are_refused(tmp_path, config, extra, message):
    with pytest.raises(InputError, match=message):
        open_checkpoint(write_checkpoint(tmp_path, LLAMA | config, llama_tensors() | extra))


def write_torch_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("pytorch_model/data.pkl", pickle.dumps({}))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("model.safetensors", lambda path: cut(path, -1), "cut short"),
        ("model.safetensors", lambda path: cut(path, 100), "cut short"),
        ("model.safetensors", lambda path: cut(path, 0), "is empty"),
        ("model.safetensors", lambda path: path.write_bytes(POINTER), "Git LFS pointer"),
        ("model.safetensors", lambda path: path.write_bytes(pickle.dumps({})), "is a pickle"),
        ("model.safetensors", write_torch_archive, "is a pickle"),
        ("model.safetensors", lambda p: p.rename(p.with_name("pytorch_model.bin")), "is a pickle"),
        ("config.json", lambda path: cut(path, 30), "not valid JSON"),
        ("config.json", lambda path: path.write_text("[]"), "not a JSON object"),
        ("config.json", lambda path: path.unlink(), "has no config.json"),
    ],
)
def test_spoilt_files_are_refused_on_opening(tmp_path, name, spoil, message):
    spoil(write_checkpoint(tmp_path) / name)
    with pytest.raises(InputError, match=message):
        open_checkpoint(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        "HuggingFaceTB/SmolLM2-135M",
        "openai-community/gpt2",
        LLAMA | {"tie_word_embeddings": False, "attention_bias": True, "mlp_bias": True},
        LLAMA | {"head_dim": 6, "rope_theta": 50.0},
        GPT2 | {"n_inner": 24, "tie_word_embeddings": False},
    ],
)
def test_logits_equal_those_of_transformers(tmp_path, source):
    import torch
    import transformers

    if isinstance(source, dict):
        torch.manual_seed(0)
        made = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.for_model(**source)
        )
        for parameter in made.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        made.save_pretrained(source := tmp_path, max_shard_size="8KB")
    oracle = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    tokens = [3, 14, 15, 9, 26, 35]
    expected = oracle(torch.tensor([tokens])).logits[0].detach().numpy()
    assert np.abs(logits(open_checkpoint(source), tokens) - expected).max() < 2e-3
