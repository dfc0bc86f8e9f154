"""llama.cpp's speed, timed as its llama-bench does, with its default settings.

python -m piq_hw.bench._llama_cpp MODEL.gguf THREADS DECODED PROMPT
"""

import json
import logging
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from piq_hw.errors import ToolError
from piq_hw.toolchain.programs import require_module

TRIES = 3


def _library() -> Any:
    require_module("llama_cpp")
    llama = import_module("llama_cpp")
    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL + 1)
    return llama


def quantize_gguf(source: Path, output: Path, kind: str) -> None:
    llama = _library()
    options = llama.llama_model_quantize_default_params()
    options.ftype, options.allow_requantize = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}"), True
    if llama.llama_model_quantize(bytes(source), bytes(output), options):
        raise ToolError(f"llama.cpp could not quantize this model to {kind}.")


def _speeds(path: str, threads: int, decoded: int, prompt: int) -> list[float]:
    llama = _library()
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
    if not model:
        sys.exit("error: llama.cpp cannot load the model")
    speeds = []
    for batch, steps in ((1, decoded), (prompt, 1)):
        options = llama.llama_context_default_params()
        options.n_ctx, options.n_threads, options.n_threads_batch = batch * steps, threads, threads
        context = llama.llama_init_from_model(model, options)
        tokens, times = (llama.llama_token * batch)(*range(batch)), []
        for _ in range(TRIES):
            llama.llama_memory_clear(llama.llama_get_memory(context), False)
            start = time.perf_counter()
            for _ in range(steps):
                if llama.llama_decode(context, llama.llama_batch_get_one(tokens, batch)):
                    sys.exit("error: llama.cpp cannot decode")
                llama.llama_synchronize(context)
            times.append(time.perf_counter() - start)
        speeds.append(batch * steps / min(times))
        llama.llama_free(context)
    return speeds


if __name__ == "__main__":
    print(json.dumps(_speeds(sys.argv[1], *map(int, sys.argv[2:]))))
