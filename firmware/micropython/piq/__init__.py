"""piq-hw's models on MicroPython, with the reference's logits to the bit.

with piq.Model("model.piqi") as model:
    for text in model.generate("Once upon a time", 32):
        print(text, end="")
"""

import gc
import sys
from array import array

from . import generated
from .image import Image, Record
from .text import as_text

_DEFAULT_CONTEXT = 128
_HOTTEST = 1_000_000


class Model:
    """An image and one sequence of tokens. docs/micropython.md describes the arguments."""

    def __init__(
        self,
        source,
        *,
        context: int | None = None,
        cache: str = "float32",
        batch: int = 8,
        pinned_bytes: int | None = None,
        on_page=None,
        engine: str | None = None,
    ) -> None:
        _require(cache in generated.CACHES, "cache", cache, "one of " + ", ".join(generated.CACHES))
        _require(batch >= 1, "batch", batch, "1 or more")
        self.engine, make_engine = _find_engine(engine)
        runs = self.engine == "c" or cache in ("float32", "int8")
        _require(runs, "cache", cache, "float32 or int8, as the others need the C module")
        self._own_file = open(source, "rb") if isinstance(source, str) else None  # noqa: SIM115
        try:
            self._image = Image(self._own_file or source)
            self._header = header = self._image.header
            most = header.max_context
            self.context = min(_DEFAULT_CONTEXT, most) if context is None else context
            _require(min(1, most) <= self.context <= most, "context", context, f"1 to {most}")
            self.vocabulary = header.vocabulary
            self._logits = memoryview(array("f", bytearray(4 * self.vocabulary)))
            batch = max(1, min(batch, self.context))
            number = generated.CACHES.index(cache)
            self._engine = make_engine(self._image, self.context, batch, number, on_page)
            self.pinned_bytes = self._pin(pinned_bytes)
        except BaseException:
            self.close()
            raise

    def _pin(self, budget: int | None) -> int:
        """From the last page back, as the first are only looked up in."""
        if budget is None:
            gc.collect()
            budget = gc.mem_free() // 2
        used = 0
        for page in range(self._header.pages - 1, -1, -1):
            size = self._image.page_bytes(page)
            if used + size <= budget:
                try:
                    self._engine.pin(page, bytearray(size))
                except MemoryError:  # A fragmented heap: the rest is read when it is needed.
                    break
                used += size
        return used

    def close(self) -> None:
        """Closes the file, if it was given by name."""
        if self._own_file:
            self._own_file.close()

    def __enter__(self):
        return self

    def __exit__(self, *_) -> None:
        self.close()

    @property
    def position(self) -> int:
        """The number of tokens that have been fed."""
        return self._engine.position()

    def reset(self) -> None:
        self._sequence = None
        self._engine.reset()

    def encode(self, text: str, special: bool = False) -> list:
        """A name such as <s> is plain text unless `special`."""
        _require(isinstance(text, str), "the text", type(text).__name__, "a str")
        self._require_tokenizer()
        return self._engine.encode(text, special)

    def decode(self, token: int, starts_text: bool = False) -> bytes:
        """They may be part of a character. `starts_text` says that no bytes came before."""
        self._require_tokenizer()
        self._require_known([token])
        return self._engine.decode(token, starts_text)

    def feed(self, tokens) -> memoryview:
        """Appends tokens, and gives the last one's logits, which the next call overwrites.

        After an error the sequence is as it was before.
        """
        _require(len(tokens) > 0, "the number of tokens", 0, "1 or more")
        self._require_known(tokens)
        if self.position + len(tokens) > self.context:
            raise ValueError("there are more tokens than the context holds")
        self._sequence = None
        self._engine.feed(array("I", list(tokens)), self._logits)
        return self._logits

    def sample(self, logits, index: int, temperature=0, top_k: int = 0, top_p=1, seed: int = 0):
        """Generated token number `index`. It overwrites the logits."""
        _require_sampling(temperature, top_k, top_p, seed)
        logits, top_k = _floats("logits", logits, self.vocabulary), min(top_k, self.vocabulary)
        return self._engine.sample(logits, index, temperature, top_k, top_p, seed)

    def multiply(self, tensor: int, x) -> array:
        """Matrix number `tensor` of the image, times an `array("f")`."""
        _require(0 <= tensor < self._header.tensors, "tensor", tensor, "a matrix's number")
        start = generated.HEADER_BYTES + tensor * generated.LINE_BYTES
        record = Record(generated.TENSOR_FIELDS, self._image.resident, start)
        _require(0 < record.bits < generated.FLOAT_BITS, "tensor", tensor, "a matrix's number")
        y = array("f", bytearray(4 * record.rows))
        self._engine.multiply(tensor, _floats("x", x, record.columns), memoryview(y))
        return y

    def generate(
        self,
        prompt: str = "",
        max_tokens: int = 64,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int = 0,
        special: bool = False,
        on_logits=None,
    ):
        """Forgets all tokens, and yields the text that follows the prompt, a token at a time."""
        sampling = temperature, top_k, top_p, seed
        _require_sampling(*sampling)
        _require(max_tokens >= 1, "max_tokens", max_tokens, "1 or more")
        tokens = self.encode(prompt, special) or [self._header.start_token]
        if tokens == [generated.NO_TOKEN]:
            raise ValueError("the prompt is empty, and the model has no start token")
        if len(tokens) >= self.context:
            raise ValueError(
                f"the prompt has {len(tokens)} tokens, which leaves no room in a context of "
                f"{self.context}. Shorten it."
            )
        count = min(max_tokens, self.context - len(tokens))
        return as_text(self._pieces(tokens, count, sampling, on_logits))

    def _pieces(self, tokens: list, count: int, sampling: tuple, on_logits):
        starts_text = not any(self.decode(token) for token in tokens)
        self.reset()
        own = self._sequence = object()
        for index in range(count):
            if self._sequence is not own:
                raise ValueError("the model has had other tokens since this text began")
            logits = self.feed(tokens)
            self._sequence = own
            if on_logits:
                on_logits(logits)
            tokens = [self.sample(logits, index, *sampling)]
            if tokens[0] in self._header.stop_tokens:
                return
            yield self.decode(tokens[0], starts_text)
            starts_text = starts_text and not self.decode(tokens[0])

    def _require_tokenizer(self) -> None:
        if not self._header.tokenizer:
            raise ValueError("the image has no tokenizer")

    def _require_known(self, tokens) -> None:
        if not all(0 <= token < self.vocabulary for token in tokens):
            raise ValueError("a token is outside the vocabulary")


def _find_engine(name: str | None) -> tuple:
    _require(name in (None, "c", "viper"), "engine", name, "c or viper")
    if name != "viper":
        try:
            from _piq import Engine

            return "c", Engine
        except ImportError:
            _require(name is None, "engine", name, "viper, as this firmware lacks the C module")
    if sys.implementation.version[:2] < (1, 28):
        # On RISC-V its viper destroys an index that is held in a register.
        raise ValueError("this MicroPython miscompiles the kernels. Install 1.28 or later.")
    from .engine import Engine

    return "viper", Engine


def _require(condition: bool, name: str, value, remedy: str) -> None:
    if not condition:
        raise ValueError(f"{name} is {value}. Give {remedy}.")


def _require_sampling(temperature: float, top_k: int, top_p: float, seed: int) -> None:
    _require(0 <= temperature <= _HOTTEST, "temperature", temperature, f"0 to {_HOTTEST}")
    _require(top_k >= 0, "top_k", top_k, "a count, or 0 for no limit")
    _require(0 < top_p <= 1, "top_p", top_p, "more than 0 and at most 1")
    _require(0 <= seed <= 0xFFFFFFFF, "seed", seed, "0 to 4294967295")


def _floats(name: str, values, count: int) -> memoryview:
    view = memoryview(values)
    if not (len(view) == count > 0 and isinstance(view[0], float) and len(bytes(view[:1])) == 4):
        raise ValueError(f'{name} must be an array("f") of {count} values')
    return view
