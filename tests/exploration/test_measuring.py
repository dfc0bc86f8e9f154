import errno
import json
import random
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import LocalCluster

import piq_hw
from piq_hw import InputError, explore
from piq_hw.exploration import executors, store
from piq_hw.exploration.jobs import QualityJob, SynthesisJob
from tests.exploration.tiny import piq, run_printed

QUICK = {"targets": "rpi5", "head_formats": "piq6", "fast": True, "measure": True, "chunks": 1}
ONE_JOB = ("--target", "wasm", "-f", "piq4", "--head-format", "piq6", "--fast", "--measure")


class Recording(ThreadPoolExecutor):
    """Runs jobs in this process, but for those that `fake` answers."""

    def __init__(self, fake=lambda job: None):
        super().__init__(1)
        self.jobs, self._fake = [], fake

    def submit(self, run, threads):
        self.jobs.append(run.__self__)
        return super().submit(lambda: self._fake(run.__self__) or run(1))


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    """Only results start afresh, and not the builds."""
    monkeypatch.setattr(store, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache" / "measured"


def write_text(path, seed=0):
    path.write_text("".join(random.Random(seed).choices("abcdefgh ", k=600)))
    return path


def scoring_as(kls):
    return lambda job: {key: {"kl": kls[job.format]} for key in job.result_keys()}


def test_a_measured_kl_is_what_the_printed_commands_give(checkpoint, tmp_path):
    text, calibration = write_text(tmp_path / "a text"), write_text(tmp_path / "other", 1)
    options = QUICK | {"fast": False, "calibrate": calibration, "text": text, "chunks": 99}
    result = explore(checkpoint, formats="piq3", caches="lloyd4", executor=Recording(), **options)
    point = result.choices[0].point
    run_printed(point.commands[0])
    scores = run_printed(point.commands[-1])
    assert point.kl_basis == "measured" and point.kl == pytest.approx(scores["kl"], rel=1e-4)
    assert scores["cache"] == "lloyd4" and f"{scores['chunks']} chunks" in result.bases["measured"]


def test_it_chooses_again_until_the_best_is_measured(checkpoint):
    options = QUICK | {"caches": "float32", "front_jobs": 0, "max_kl": 1, "targets": "esp32-p4"}
    formats, said = ["piq2-mid", "piq3", "piq4", "piq8"], []
    guessed = explore(checkpoint, formats=formats, targets="esp32-p4", max_kl=1, fast=True)
    first = guessed.choices[0].point.format
    executor = Recording(scoring_as(dict.fromkeys(formats, 0.9) | {first: 1.1}))
    result = explore(
        checkpoint, formats=formats, executor=executor, announce=said.append, **options
    )
    best = result.choices[0].point
    assert best.format != first and (best.kl, best.kl_basis) == (0.9, "measured")
    assert [job.format for job in executor.jobs] == [first, best.format]
    assert said[0].startswith("Measuring takes 1 job (1 to score") and "changed" in said[1]
    assert "rescaled" in result.bases and not result.notes


def test_the_rest_are_rescaled_by_what_was_measured(checkpoint):
    options = {"formats": ["piq6", "piq2"], "caches": "float32", "max_kl": 0.5}
    before = explore(checkpoint, targets="rpi5", head_formats="piq6", fast=True, **options).points
    executor = Recording(scoring_as({"piq6": 2 * before[0].kl}))
    after = explore(checkpoint, executor=executor, front_jobs=0, **QUICK, **options).points
    assert (after[-1].kl_basis, after[-1].kl) == ("rescaled", pytest.approx(2 * before[-1].kl))


def test_a_failed_job_loses_no_other_and_alone_runs_again(checkpoint, results):
    def fail_piq3(job):
        if job.format == "piq3":
            raise OSError(errno.EIO, "it broke")

    options = QUICK | {"formats": ["piq3", "piq4", "piq8"], "caches": "int8"}
    failed = explore(checkpoint, executor=Recording(fail_piq3), **options)
    assert failed.failures == ["scoring piq3 with a piq6 head failed: it broke"]
    kept = {p.format: p.kl for p in failed.points if p.kl_basis == "measured"}
    assert 0 < kept["piq8"] < kept["piq4"] and len(kept) == 2

    resumed = explore(checkpoint, executor=(executor := Recording()), **options)
    assert [job.format for job in executor.jobs] == ["piq3"] and not resumed.failures
    assert kept.items() < {p.format: p.kl for p in resumed.points}.items()

    next(results.glob("*.json")).write_text('{"kl": 0.')
    mended = explore(checkpoint, executor=(executor := Recording()), **options)
    assert len(executor.jobs) == 1 and mended.as_dict() == resumed.as_dict()


def test_an_interrupted_sweep_keeps_what_it_has(checkpoint, results):
    def interrupt(label, done, total):
        if label == "Measuring" and done == 1:
            raise KeyboardInterrupt

    options = QUICK | {"formats": ["piq3", "piq8"], "caches": "int8"}
    fake = scoring_as({"piq3": 0.2, "piq8": 0.1})
    with pytest.raises(KeyboardInterrupt):
        explore(checkpoint, executor=Recording(fake), progress=interrupt, **options)
    explore(checkpoint, executor=(executor := Recording(fake)), **options)
    assert len(executor.jobs) == 1 and len(list(results.iterdir())) == 2


def test_results_go_by_content_and_not_by_name(checkpoint, tmp_path):
    def jobs(model, **changes):
        executor = Recording(scoring_as({"piq4": 0.1}))
        explore(model, formats="piq4", executor=executor, **QUICK | {"text": text} | changes)
        return len(executor.jobs)

    text, moved = write_text(tmp_path / "t"), shutil.copytree(checkpoint, tmp_path / "moved")
    assert [jobs(checkpoint), jobs(moved), jobs(moved, text=shutil.copy(text, "u"))] == [1, 0, 0]
    assert [jobs(moved, chunks=2), jobs(moved, fast=False), jobs(moved, text=None)] == [1, 1, 1]
    write_text(text, seed=1)
    assert jobs(moved) == 1
    weights = moved / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert jobs(moved) == 1


def test_a_worker_with_other_files_gives_no_result(checkpoint, tmp_path, results):
    text = write_text(tmp_path / "t")
    executor = Recording(lambda job: write_text(text, seed=1) and None)
    result = explore(checkpoint, formats="piq4", text=text, executor=executor, **QUICK)
    assert "the worker had another" in result.failures[0] and not list(results.iterdir())


def test_a_short_text_is_refused_before_any_job(checkpoint, tmp_path):
    (tmp_path / "t").write_text("abc")
    with pytest.raises(InputError, match="longer text"):
        explore(checkpoint, text=tmp_path / "t", executor=Recording(), **QUICK)


def test_a_piq_is_scored_only_against_its_checkpoint(checkpoint):
    piq_hw.quantize_model(checkpoint, "m.piq", fast=True)
    options = {"targets": "wasm", "measure": True, "executor": Recording()}
    assert "--against" in explore("m.piq", **options).notes[0]
    (point,) = explore("m.piq", against=checkpoint, chunks=1, **options).points
    (fresh,) = explore(checkpoint, formats="piq3", **QUICK | options).points
    assert (point.kl_basis, point.kl) == ("measured", fresh.kl)


def test_a_design_that_synthesis_finds_too_large_is_chosen_no_more(checkpoint):
    def fake(job):
        if isinstance(job, QualityJob):
            return scoring_as({"piq4": 0.1})(job)
        first = job is next(job for job in executor.jobs if isinstance(job, SynthesisJob))
        area = {"luts": 9999 if first else 1, "flip_flops": 2, "dsps": 3, "block_rams": 4}
        return {job.key(): area | {"fits": not first, "problem": "too many LUTs"}}

    executor, options = Recording(fake), QUICK | {"targets": "icebreaker", "front_jobs": 0}
    result = explore(checkpoint, formats="piq4", executor=executor, **options)
    best = result.choices[0].point
    assert (best.luts, best.area_basis) == (1, "synthesized")
    assert {(p.fits, p.problem) for p in result.points if p.luts == 9999} == {
        (False, "too many LUTs")
    }


def test_local_processes_and_a_dask_cluster_give_the_same_figures(checkpoint, results):
    def measured(*words):
        shutil.rmtree(results, ignore_errors=True)
        result = piq("explore", checkpoint, *ONE_JOB, "--chunks", "1", "--json", *words)
        assert result.exit_code == 0 and "1 to score, 0 to synthesize, 0 cached" in result.stderr
        (point,) = json.loads(result.stdout)["points"]
        assert point["kl_basis"] == "measured"
        return point["kl"]

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster:
        remote = measured("--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 1
    assert remote == pytest.approx(measured("--jobs", "1"), rel=1e-4)


def test_a_scheduler_that_does_not_answer_is_named(checkpoint, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*own.getsockname())
        result = piq("explore", checkpoint, *ONE_JOB, "--scheduler", address)
    assert result.exit_code == 1 and f"no Dask scheduler answers at {address}" in result.stderr


def test_failures_end_the_command_with_1_after_its_report(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(executors.ProcessPerJob, "_call", lambda *_: 1 / 0)
    result = piq("explore", checkpoint, *ONE_JOB, "-o", "r.json")
    assert result.exit_code == 1 and "scoring piq4 with a piq6 head failed" in result.stderr
    assert json.loads((tmp_path / "r.json").read_text())["failures"]


@pytest.mark.slow
def test_a_synthesized_area_is_what_the_printed_command_counts(checkpoint):
    options = QUICK | {"targets": "icebreaker", "front_jobs": 0, "jobs": 1}
    point = explore(checkpoint, formats="piq3", lanes=5, **options).choices[0].point
    counted = run_printed(next(line for line in point.commands if " synth " in line))
    assert point.area_basis == "synthesized" and counted["design"] == point.design
    assert (counted["luts"], counted["block_rams"]) == (point.luts, point.block_rams)
