import signal
import time

import pytest

from piq_hw import InputError, ToolError
from piq_hw.exploration.executors import local_processes
from piq_hw.formats.catalogue import get_format


def test_a_job_that_is_killed_or_fails_takes_no_other_with_it():
    with local_processes(1) as executor:
        killed = executor.submit(signal.raise_signal, signal.SIGKILL)
        refused, crashed = executor.submit(get_format, "piq33"), executor.submit(pow, 0, -1)
        noisy, plain = executor.submit(print, "noise"), executor.submit(pow, 2, 5)
        assert (noisy.result(), plain.result()) == (None, 32)
    for future, kind, cause in (
        (killed, ToolError, "Lower --jobs"),
        (refused, InputError, "Did you mean"),
        (crashed, ToolError, "ZeroDivisionError"),
    ):
        with pytest.raises(kind, match=cause):
            future.result()


def test_leaving_ends_the_jobs_that_run_and_those_that_wait():
    with local_processes(1) as executor:
        running, waiting = (executor.submit(time.sleep, 600) for _ in range(2))
        while not executor._processes:
            time.sleep(0.01)
    assert running.exception() and waiting.cancelled()


def test_a_worker_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    with local_processes(1) as executor:
        assert executor.submit(abs, -1).result() == 1
