"""Whole models in the C runtime."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import EMBEDDING, FAMILIES, HEAD
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.transformer import Tokens
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.piqfile.reader import PiqFile
from piq_hw.reference.functions import Floats
from piq_hw.runtime import layout
from piq_hw.runtime.image import Contents, Entry, ImagePlan
from piq_hw.runtime.session import Session

_BATCH = 64
_SHAPE = (
    "layers",
    "width",
    "heads",
    "kv_heads",
    "head_width",
    "hidden",
    "vocabulary",
    "max_context",
)


def plan_image(
    file: PiqFile,
    tokenizer: bytes | None = None,
    stop_tokens: Sequence[int] = (),
    *,
    page_bytes: int | None = None,
    accelerated: bool = False,
) -> ImagePlan:
    """`tokenizer` is the C tokenizer's tables, which only a device needs."""
    contents = file_contents(file, tokenizer, stop_tokens)
    return ImagePlan(*contents, page_bytes=page_bytes, accelerated=accelerated)


def file_contents(
    file: PiqFile, tokenizer: bytes | None = None, stop_tokens: Sequence[int] = ()
) -> Contents:
    model, steps = file.whole_model(), file.rotary_steps()
    contents = image_contents(model, file.stored, file.tensor, steps, tokenizer, stop_tokens)
    return contents._replace(header={**(contents.header or {}), "fingerprint": file.fingerprint})


def image_contents(
    model: Architecture,
    tensors: Mapping[str, StoredTensor],
    read: Callable[[str], Any],
    rotary_steps: NDArray[np.uint32] | None,
    tokenizer: bytes | None = None,
    stop_tokens: Sequence[int] = (),
) -> Contents:
    if len(stop_tokens) > layout.MAX_STOP_TOKENS:
        raise InputError(
            f"{len(stop_tokens)} stop tokens; an image holds {layout.MAX_STOP_TOKENS}."
        )

    entries = entries_of(tensors, read)
    if model.tied:
        # Last, so that a token reads the image from front to back.
        entries[HEAD] = entries.pop(EMBEDDING)
    order = list(entries.values())
    entries.setdefault(EMBEDDING, entries[HEAD])
    layers = (f"layers.{n}.{slot}" for n in range(model.layers) for slot in layout.LAYER_SLOTS)
    slots = [entries.pop(name, None) for name in (*layout.MODEL_SLOTS, *layers)]
    if entries:
        raise InputError(
            f"the C runtime cannot run {next(iter(entries))!r}. Use --backend reference."
        )

    family = FAMILIES[model.family]
    header: dict[str, Any] = {name: getattr(model, name) for name in (*_SHAPE, "norm_epsilon")}
    header["activation"] = layout.ACTIVATIONS.index(family.activation)
    header["centred_norms"] = family.centred_norms
    known = [token for token in stop_tokens if 0 <= token < model.vocabulary]
    header["stop_tokens"] = known + [layout.NO_TOKEN] * (layout.MAX_STOP_TOKENS - len(known))
    start = model.start_token
    header["start_token"] = (
        start if start is not None and 0 <= start < model.vocabulary else layout.NO_TOKEN
    )
    parts = {}
    if rotary_steps is not None:
        parts["rotary"] = rotary_steps.tobytes()
    if tokenizer:
        parts["tokenizer"], header["tokenizer_bytes"] = tokenizer, len(tokenizer)
    return Contents(slots, header, parts, order)


def entries_of(tensors: Mapping[str, StoredTensor], read: Callable[[str], Any]) -> dict[str, Entry]:
    """A bias is part of its tensor's entry."""
    return {
        name: Entry(
            stored.spec.shape,
            stored.format,
            partial(read, name),
            stored.gain,
            partial(read, f"{name}.bias") if f"{name}.bias" in tensors else None,
            input=stored.spec.input,
            looked_up=name in (EMBEDDING, "positions"),
            multiplied=stored.spec.role in ("block", "head"),
        )
        for name, stored in tensors.items()
        if not name.endswith(".bias")
    }


class CompiledDecoder:
    def __init__(
        self,
        backend: str,
        file: PiqFile,
        settings: DecoderSettings,
        accelerator: tuple[int, int] | None = None,
    ) -> None:
        plan = plan_image(file, accelerated=accelerator is not None)
        self._session = Session(backend, plan, file.release_pages)
        if accelerator:
            self._session.accelerator = accelerator
        self._session.start(
            threads=settings.threads,
            context=settings.context,
            batch=_BATCH,
            cache=settings.cache,
        )
        self._machine, self._vocabulary = self._session.machine, file.whole_model().vocabulary
        self._tokens = self._machine.allocate(4 * settings.context)
        self._logits = self._machine.allocate(4 * self._vocabulary)

    def feed(self, tokens: Tokens, outputs: int = 1) -> Floats:
        size = 4 * outputs * self._vocabulary
        if size > len(self._logits.data):
            self._logits = self._machine.allocate(size)
        # The runtime refuses more tokens than fit here, and any outside the vocabulary.
        held = self._tokens.data.view(np.uint32)[: len(tokens)]
        held[:] = tokens[: len(held)].astype(np.int64).clip(-1, self._vocabulary)
        self._machine.call(
            "feed",
            input=self._tokens.address,
            count=len(tokens),
            output=self._logits.address,
            outputs=outputs,
        )
        return self._logits.data[:size].view(np.float32).reshape(outputs, self._vocabulary).copy()

    def reset(self) -> None:
        self._machine.call("reset")

    def rewind(self, position: int) -> None:
        """Keep only the first `position` tokens."""
        self._machine.call("rewind", count=position)
