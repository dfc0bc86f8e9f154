"""Where jobs run: in local processes, or on a Dask cluster."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from piq_hw.errors import InputError, ToolError
from piq_hw.signals import unwind_on_signals
from piq_hw.toolchain.programs import first_error, require_extra

_Result = TypeVar("_Result")
_CONNECT_SECONDS = 10


class ProcessPerJob(Executor):
    """Unlike in a pool, a process that is killed for its memory takes no other job with it."""

    def __init__(self, workers: int) -> None:
        self._threads, self._lock = ThreadPoolExecutor(workers), threading.Lock()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._stopped = False

    def submit(self, fn: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> Future[_Result]:
        return self._threads.submit(self._call, pickle.dumps(partial(fn, *args, **kwargs)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, running jobs are ended too."""
        if cancel_futures:
            with self._lock:
                self._stopped = True
                for process in self._processes:
                    process.terminate()
        self._threads.shutdown(wait, cancel_futures=cancel_futures)

    def _call(self, call: bytes) -> Any:
        # The worker imports from where this process does, and never from the working folder.
        path = os.pathsep.join(filter(None, sys.path))
        with self._lock:
            if self._stopped:
                raise ToolError("it was stopped.")
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": path},
            )
            self._processes.append(process)
        output, log = process.communicate(call)
        if process.returncode < 0:
            raise ToolError("its process was killed, perhaps for lack of memory. Lower --jobs.")
        if process.returncode:
            raise ToolError(first_error(log.decode(errors="replace")))
        result, error = pickle.loads(output)
        if error:
            raise error
        return result


@contextmanager
def local_processes(workers: int) -> Iterator[Executor]:
    executor = ProcessPerJob(workers)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def dask_cluster(scheduler: str) -> Iterator[Executor]:
    require_extra("dask")
    import distributed

    connect: Callable[..., Any] = distributed.Client
    try:
        client = connect(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` "
            "prints, such as tcp://10.0.0.5:8786."
        ) from error
    with client:
        yield client.get_executor(pure=False)


def _serve() -> None:
    """Run the call on standard input. A job's own printing goes to standard error."""
    unwind_on_signals()
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)
        answer: tuple[object, Exception | None]
        try:
            answer = pickle.load(sys.stdin.buffer)(), None
        except (InputError, ToolError, OSError, MemoryError) as error:
            answer = None, error
        pickle.dump(answer, answers)


if __name__ == "__main__":
    _serve()
