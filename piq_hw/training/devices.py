"""Where PyTorch computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from piq_hw.errors import InputError, ToolError


@contextmanager
def using_device(name: str | None, threads: int | None) -> Iterator[torch.device]:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"PyTorch has no device {name!r} here. Give cpu or cuda.") from error
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield device
    except torch.OutOfMemoryError as error:
        raise ToolError(f"{device} is full. Lower --tokens, or give --device cpu.") from error
    finally:
        torch.set_num_threads(before)
