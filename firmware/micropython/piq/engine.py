"""The forward pass of docs/arithmetic.md. The C module's `Engine` has the same methods."""

import math
import struct

from .attention import Attention
from .float32 import add, largest, multiply, zeros
from .functions import Functions
from .generated import LINE_BYTES
from .image import Image
from .products import Products
from .sampling import sample
from .tensors import Slots, Tensor, name_tensors, read_tensors
from .tokenizer import Tokenizer


class _Token:
    """The vectors of one token of a batch."""

    def __init__(self, header) -> None:
        heads = header.heads + 2 * header.kv_heads
        self.state = zeros(header.width)
        self.projected = zeros(max(heads * header.head_width, 2 * header.hidden, header.width))
        self.cosines, self.sines = zeros(header.head_width // 2), zeros(header.head_width // 2)
        self.position = 0


class Engine:
    """`Model` checks the arguments."""

    def __init__(self, image: Image, context: int, batch: int, cache: int, on_page) -> None:
        self._image, self._on_page, self._header = image, on_page, image.header
        header = image.header
        self._buffer = memoryview(bytearray(header.page_lines * LINE_BYTES))
        self._pinned = {}
        self._tensors = read_tensors(image)
        longest = max(tensor.columns for tensor in self._tensors if tensor)
        self._input, self._functions = zeros(longest), Functions(longest)
        self._products = Products(self._take_page, self._functions, batch, longest)
        if header.tokenizer:
            self._tokenizer = Tokenizer(image.part(header.tokenizer, header.tokenizer_bytes))
        if header.layers:
            self._model, self._layers = name_tensors(header, self._tensors)
            self._attention = Attention(header, self._functions, context, int8=bool(cache))
            self._batch = [_Token(header) for _ in range(batch)]
            rotary = image.part(header.rotary, 2 * header.head_width)
            self._rotary = struct.unpack(f"<{header.head_width // 2}I", rotary) if rotary else ()
        self._position = 0

    def pin(self, page: int, memory: bytearray) -> None:
        self._pinned[page] = self._image.load(page, memoryview(memory))

    def encode(self, text: str, special: bool) -> list:
        return self._tokenizer.encode(text, special)

    def decode(self, token: int, starts_text: bool) -> bytes:
        return self._tokenizer.decode(token, starts_text)

    def position(self) -> int:
        return self._position

    def reset(self) -> None:
        self._position = 0

    def sample(self, logits, index: int, temperature, top_k: int, top_p, seed: int) -> int:
        _require_finite(logits)
        return sample(self._functions, logits, index, temperature, top_k, top_p, seed)

    def multiply(self, tensor: int, x, y) -> None:
        self._input[: len(x)] = x
        self._products.set_input(0, self._input, self._tensors[tensor])
        self._products.multiply(self._tensors[tensor], [y])

    def feed(self, tokens, logits) -> None:
        for start in range(0, len(tokens), len(self._batch)):
            batch = self._batch[: len(tokens) - start]
            self._embed(batch, tokens[start : start + len(batch)], self._position + start)
            for number, layer in enumerate(self._layers):
                self._attend(batch, layer, number)
                self._feed_forward(batch, layer)
        self._project([batch[-1].state], self._model.final_norm, [self._model.head], [logits])
        _require_finite(logits)
        self._position += len(tokens)

    def _take_page(self, page: int) -> memoryview:
        if self._on_page:
            self._on_page()
        if page in self._pinned:
            return self._pinned[page]
        return self._image.load(page, self._buffer)

    def _rows(self, table: Tensor, rows):
        """Each row's index, and the bytes from its unit on. A page is taken once for all."""
        places = [table.place_of(row) for row in rows]
        for number in {number for number, _ in places}:
            page = self._take_page(number)
            for index, (own, offset) in enumerate(places):
                if own == number:
                    yield index, page[offset:]

    def _embed(self, batch: list, tokens, first: int) -> None:
        embedding, positions = self._model.embedding, range(first, first + len(batch))
        for index, group in self._rows(embedding, tokens):
            self._products.look_up(batch[index].state, embedding, group, tokens[index])
        if table := self._model.positions:
            for index, row in self._rows(table, positions):
                add(batch[index].state, batch[index].state, row, table.columns)
        for own, position in zip(batch, positions):
            own.position = position
            self._functions.turns(own.cosines, own.sines, [position * s for s in self._rotary])

    def _normalize(self, out, x, norm) -> None:
        header = self._header
        self._functions.normalize(out, x, norm, header.norm_epsilon, header.centred_norms)

    def _project(self, inputs: list, norm, matrices: list, outputs: list) -> None:
        """The matrices share their input, and their products follow each other in the output."""
        for index, x in enumerate(inputs):
            if norm:
                self._normalize(self._input, x, norm)
            self._products.set_input(index, self._input if norm else x, matrices[0])
        for matrix in matrices:
            self._products.multiply(matrix, outputs)
            outputs = [out[matrix.rows :] for out in outputs]

    def _project_onto_state(self, batch: list, norm, matrix) -> None:
        projected = [own.projected for own in batch]
        self._project(projected, norm, [matrix], projected)
        for own in batch:
            add(own.state, own.state, own.projected, matrix.rows)

    def _project_state(self, batch: list, norm, matrices: list) -> None:
        self._project([own.state for own in batch], norm, matrices, [t.projected for t in batch])

    def _attend(self, batch: list, layer: Slots, number: int) -> None:
        heads, width = self._header.heads, self._header.head_width
        matrices = [layer.qkv] if layer.qkv else [layer.query, layer.key, layer.value]
        self._project_state(batch, layer.attention_norm, matrices)
        for own in batch:
            for head in range(heads + self._header.kv_heads):
                if norm := layer.query_norm if head < heads else layer.key_norm:
                    x = own.projected[head * width :]
                    self._normalize(x, x, norm)
            if self._rotary:
                self._attention.rotate(own.projected, own.cosines, own.sines)
            self._attention.attend(number, own.position, own.projected)
        self._project_onto_state(batch, layer.attention_sub_norm, layer.attention_output)

    def _feed_forward(self, batch: list, layer: Slots) -> None:
        hidden = self._header.hidden
        matrices = [layer.gate, layer.up] if layer.gate else [layer.up]
        self._project_state(batch, layer.feed_forward_norm, matrices)
        for own in batch:
            self._functions.activate(self._header.activation, own.projected, hidden)
            if layer.gate:
                multiply(own.projected, own.projected, own.projected[hidden:], hidden)
        self._project_onto_state(batch, layer.feed_forward_sub_norm, layer.down)


def _require_finite(logits) -> None:
    if not math.isfinite(logits[largest(logits, len(logits), 0)]):
        raise ValueError("the model overflows float32, so its logits are not finite")
