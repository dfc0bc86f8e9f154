"""From a `.piq` file to a `.gguf` file."""

import math
import os
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from gguf import GGML_QUANT_VERSION, GGMLQuantizationType, GGUFWriter, LlamaFileType

from piq_hw.checkpoints.gguf.dialects import Dialect, gguf_name, row_places
from piq_hw.errors import InputError
from piq_hw.export.matrices import Encoded, Treatment, encode_matrix
from piq_hw.export.metadata import SQUARED_RELU_WARNING, add_architecture, choose_dialect
from piq_hw.export.vocabulary import add_vocabulary
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import FAMILIES, tensor_specs
from piq_hw.files import replacing
from piq_hw.loading import Model, load
from piq_hw.tensor import QuantizedTensor

SUFFIX = ".gguf"

_FILE_TYPES = {"F32": "ALL_F32", "Q3_K": "MOSTLY_Q3_K_S", "Q4_K": "MOSTLY_Q4_K_S"}
_MOST_SPOOLED = 1 << 20


@dataclass(frozen=True)
class ExportedMatrix:
    name: str
    gguf_name: str
    role: str
    format: str
    type: str
    treatment: Treatment
    bytes: int


@dataclass(frozen=True)
class Export:
    output: str
    architecture: str
    """As GGUF names it."""
    file_bytes: int
    matrices: list[ExportedMatrix]
    warnings: list[str]
    """Where llama.cpp will not do as we do."""


def export_model(
    source: str | os.PathLike[str] | Model,
    output: str | os.PathLike[str],
    *,
    progress: Callable[[str, int, int], None] = lambda name, done, total: None,
) -> Export:
    """Write a quantized model as GGUF, one tensor at a time, whole or not at all.

    `progress` is told each tensor's name, the weights done and the weights in all.
    """
    path = Path(output)
    with replacing(path, SUFFIX, [source]) as partial:
        model = source if isinstance(source, Model) else load(source)
        if (architecture := model.architecture) is None:
            raise InputError(
                f"{model.file.path} holds bare matrices, which llama.cpp cannot run. "
                "Quantize a whole checkpoint."
            )
        dialect = choose_dialect(architecture)
        # The header comes first and needs each tensor's type, so the tensors wait on disk.
        with (
            closing(GGUFWriter(partial, dialect.name, use_temp_file=True)) as writer,
            SpooledTemporaryFile(_MOST_SPOOLED, dir=str(partial.parent)) as writer.temp_file,
        ):
            writer.add_name(model.file.path.stem.encode(errors="replace").decode())
            add_architecture(writer, architecture)
            warnings = add_vocabulary(writer, architecture, model.files)
            matrices = _add_tensors(writer, dialect, architecture, model, progress)
            writer.add_file_type(_file_type(matrices))
            writer.add_quantization_version(GGML_QUANT_VERSION)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
    if FAMILIES[architecture.family].activation == "relu2":
        warnings.append(SQUARED_RELU_WARNING)
    return Export(str(path), dialect.name, path.stat().st_size, matrices, warnings)


class _PlainlyWritten(np.ndarray[Any, Any]):
    """NumPy's own `tofile`, which `gguf` calls, does not say that a disk is full."""

    def tofile(self, file: Any, *_: Any, **__: Any) -> None:
        file.write(self.data)


def _add_tensors(
    writer: GGUFWriter,
    dialect: Dialect,
    architecture: Architecture,
    model: Model,
    progress: Callable[[str, int, int], None],
) -> list[ExportedMatrix]:
    specs = tensor_specs(architecture)
    blocks = (model.tensors[spec.name] for spec in specs if spec.role == "block")
    portable = not any(isinstance(block, QuantizedTensor) and block.transform for block in blocks)
    matrices = []
    done, total = 0, sum(math.prod(spec.shape) for spec in specs)
    for spec in specs:
        progress(spec.name, done, total)
        done += math.prod(spec.shape)
        tensor, name = model.file.passing_tensor(spec.name), gguf_name(spec.name)
        if isinstance(tensor, QuantizedTensor):
            encoded = encode_matrix(spec.name, tensor, portable and spec.role != "block")
            kinds = (spec.role, tensor.format.name, encoded.type.name, encoded.treatment)
            matrices.append(ExportedMatrix(spec.name, name, *kinds, encoded.data.nbytes))
        else:
            encoded = Encoded(GGMLQuantizationType.F32, tensor, "exact")
        places = row_places(dialect, architecture, spec.name)
        data = encoded.data if places is None else encoded.data[np.argsort(places)]
        writer.add_tensor(
            name, np.ascontiguousarray(data).view(_PlainlyWritten), raw_dtype=encoded.type
        )
    return matrices


def _file_type(matrices: list[ExportedMatrix]) -> LlamaFileType:
    """The label that llama.cpp shows: the type of most of the blocks' matrices."""
    [(kind, _)] = Counter(m.type for m in matrices if m.role == "block").most_common(1)
    return LlamaFileType[_FILE_TYPES.get(kind, f"MOSTLY_{kind}")]
