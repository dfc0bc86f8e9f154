"""An image's tensors, checked, as viper's pointers know no bounds."""

from . import generated
from .generated import BLOCK, CHUNK_COLUMNS, FLOAT_BITS, GROUP_ROWS, LINE_BYTES
from .image import MALFORMED, Image, Record


def require(condition) -> None:
    if not condition:
        raise ValueError(MALFORMED)


def ceil_div(count: int, step: int) -> int:
    return (count + step - 1) // step


class Tensor(Record):
    """`values`, `bias` and `gain` are bytes of the resident part, or None."""

    def __init__(self, image: Image, record) -> None:
        super().__init__(generated.TENSOR_FIELDS, record)
        rows, columns = self.rows, self.columns
        require(0 < rows <= generated.MAX_ROWS and 0 < columns <= generated.MAX_COLUMNS)
        self.is_matrix = self.bits != FLOAT_BITS
        self.bias = image.part(self.bias, 4 * (rows if self.is_matrix else columns))
        self.gain = image.part(self.gain, 4 * columns)
        self.values = None
        # A unit is the rows that no page splits.
        self.unit_rows, self.unit_bytes = 1, 4 * columns
        if self.is_matrix:
            require(self.bits in ((3, 4) if self.has_levels else (2, 3, 4, 6, 8)))
            if not self.page_rows:
                raise ValueError("the image was made for an accelerator")
            self.chunks, self.blocks = ceil_div(columns, CHUNK_COLUMNS), ceil_div(columns, BLOCK)
            self.unit_rows = GROUP_ROWS
            self.unit_bytes = self.chunks * self.bits * LINE_BYTES + self.blocks * 2 * GROUP_ROWS
        if self.page_rows:
            require(self.page_rows % self.unit_rows == 0)
            for page, _, count in self.pages():
                require(ceil_div(count, self.unit_rows) * self.unit_bytes <= image.page_bytes(page))
        else:
            self.values = image.part(self.data, 4 * rows * columns)

    def pages(self):
        """Each one's number, first row and count of rows."""
        for index, first in enumerate(range(0, self.rows, self.page_rows)):
            yield self.data + index, first, min(self.page_rows, self.rows - first)

    def place_of(self, row: int) -> tuple:
        """The page of a row's unit, and its offset there."""
        unit = row % self.page_rows // self.unit_rows
        return self.data + row // self.page_rows, unit * self.unit_bytes


class Slots:
    """Tensors by name, of which the absent are None."""

    def __init__(self, names: tuple, tensors: list) -> None:
        for name, tensor in zip(names, tensors):
            setattr(self, name, tensor)


def read_tensors(image: Image) -> list:
    table = image.part(generated.HEADER_BYTES // LINE_BYTES, image.header.tensors * LINE_BYTES)
    records = (table[start : start + LINE_BYTES] for start in range(0, len(table), LINE_BYTES))
    return [Tensor(image, record) if any(record[:4]) else None for record in records]


def name_tensors(header: Record, tensors: list) -> tuple:
    """The model's own slots, and each layer's."""
    first, each = len(generated.MODEL_SLOTS), len(generated.LAYER_SLOTS)
    require(len(tensors) == first + header.layers * each)
    require(header.kv_heads and header.heads % header.kv_heads == 0)
    require(header.activation <= generated.ACTIVATION_RELU2)
    model, width = Slots(generated.MODEL_SLOTS, tensors), header.width
    _matrix(model.embedding, header.vocabulary, width)
    _matrix(model.head, header.vocabulary, width)
    _norm(model.final_norm, width)
    if table := model.positions:
        require(table.page_rows and not table.is_matrix)
        require((table.rows, table.columns) == (header.max_context, width))
    starts = range(first, len(tensors), each)
    layers = [Slots(generated.LAYER_SLOTS, tensors[start : start + each]) for start in starts]
    for layer in layers:
        _check_layer(header, layer)
    return model, layers


def _check_layer(header: Record, layer: Slots) -> None:
    width, hidden, head_width = header.width, header.hidden, header.head_width
    queries, keys = header.heads * head_width, header.kv_heads * head_width
    if layer.qkv:
        _matrix(layer.qkv, queries + 2 * keys, width)
    else:
        for matrix, rows in ((layer.query, queries), (layer.key, keys), (layer.value, keys)):
            _matrix(matrix, rows, width)
    _matrix(layer.attention_output, width, queries)
    _matrix(layer.gate or layer.up, hidden, width)
    _matrix(layer.up, hidden, width)
    _matrix(layer.down, width, hidden)
    _norm(layer.attention_norm, width)
    _norm(layer.feed_forward_norm, width)
    for norm, columns in (
        (layer.query_norm, head_width),
        (layer.key_norm, head_width),
        (layer.attention_sub_norm, queries),
        (layer.feed_forward_sub_norm, hidden),
    ):
        if norm:
            _norm(norm, columns)


def _matrix(tensor, rows: int, columns: int) -> None:
    require(tensor and tensor.is_matrix and (tensor.rows, tensor.columns) == (rows, columns))


def _norm(tensor, columns: int) -> None:
    require(tensor and tensor.values and tensor.columns == columns)
