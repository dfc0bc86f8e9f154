"""Read a `.piq` file where it lies."""

import mmap
import zlib
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from piq_hw.containers import read_container
from piq_hw.errors import InputError, did_you_mean_beside, unknown_name
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import bare_spec, tensor_specs
from piq_hw.families.rotary import ROTARY
from piq_hw.formats.catalogue import get_format
from piq_hw.formats.floats import finite_float32
from piq_hw.hardware.stream import Codes, Scales
from piq_hw.piqfile.layout import (
    CHECKSUMS,
    DTYPES,
    FILE_PREFIX,
    MAGIC,
    SUFFIX,
    VERSION,
    Manifest,
    MatrixRecord,
    Part,
    StoredTensor,
    arrange,
)
from piq_hw.reference.transform import InputTransform
from piq_hw.tensor import QuantizedTensor


class PiqFile:
    """Opening checks the header. A tensor or an inner file is checked when it is first taken."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.suffix.lower() != SUFFIX and not path.is_file():
            raise InputError(
                f"{path} is no {SUFFIX} file. {did_you_mean_beside(path)}"
                "`piq-hw quantize` makes one from a checkpoint."
            )
        container = read_container(path)
        self._entries = container.entries
        self._tensors: dict[str, QuantizedTensor | NDArray[np.float32]] = {}
        self._sound: set[str] = set()
        if container.metadata.get("format") != MAGIC:
            raise InputError(f"{path} is no .piq file, or is damaged. `piq-hw quantize` makes one.")
        if (version := container.metadata.get("version")) != VERSION:
            raise InputError(
                f"{path} has format version {version!r}, and this piq-hw reads {VERSION}. "
                "Upgrade piq-hw, or quantize the model again."
            )
        found = {key: Part(entry.dtype, entry.shape) for key, entry in self._entries.items()}
        if next(iter(found.items()), None) != (CHECKSUMS, Part("U32", (len(found),))):
            raise self._damaged("its table of checksums is missing")
        with path.open("rb") as opened:
            self._mapped = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
        self._bytes = np.frombuffer(self._mapped, np.uint8)
        self._checksums = dict(zip(found, self._view(CHECKSUMS).tolist(), strict=True))
        if zlib.crc32(container.header) != self._checksums[CHECKSUMS]:
            raise self._damaged("its header fails its checksum")

        manifest = self._parse(container.metadata.get("manifest", ""))
        self.architecture = manifest.architecture
        self.stored = self._stored_tensors(manifest)
        self.file_sizes = {
            key.removeprefix(FILE_PREFIX): entry.stop - entry.start
            for key, entry in self._entries.items()
            if key.startswith(FILE_PREFIX)
        }
        if found != arrange(self.architecture, list(self.stored.values()), self.file_sizes):
            raise self._damaged("its parts do not match its manifest")

    @property
    def nbytes(self) -> int:
        return len(self._bytes)

    @property
    def fingerprint(self) -> int:
        """32 bits that follow from all of the file, and never 0. Images made from it carry them."""
        return zlib.crc32(self._view(CHECKSUMS).data) or 1

    def whole_model(self) -> Architecture:
        if self.architecture is None:
            raise InputError(
                f"{self.path} holds bare matrices, which cannot be run. Quantize a whole model."
            )
        return self.architecture

    def tensor(self, name: str) -> QuantizedTensor | NDArray[np.float32]:
        """A read-only view of the file."""
        if name not in self.stored:
            raise unknown_name("tensor", name, self.stored)
        if name not in self._tensors:
            self._tensors[name] = self._open_tensor(name)
        return self._tensors[name]

    def passing_tensor(self, name: str) -> QuantizedTensor | NDArray[np.float32]:
        """As `tensor`, for one pass over a model: those taken before leave memory."""
        self.release_pages()
        return self.tensor(name)

    def codes_and_scales(self, name: str, start: int, stop: int) -> tuple[Codes, Scales]:
        """A range of a matrix's rows."""
        rows = cast(QuantizedTensor, self.passing_tensor(name)).rows(start, stop)
        return rows.codes, rows.scales

    def _open_tensor(self, name: str) -> QuantizedTensor | NDArray[np.float32]:
        stored, label = self.stored[name], f"{name!r} in {self.path}"
        parts = [self._checked(key) for key in stored.parts]
        if stored.format is None:
            return finite_float32(label, parts[0])
        packed, scales, exponent, *gain = parts
        transform = InputTransform(gain[0] if gain else None, stored.hadamard, label)
        columns = stored.spec.shape[1]
        return QuantizedTensor.from_packed(
            stored.format, packed, columns, scales, int(exponent), label, transform
        )

    def release_pages(self) -> None:
        """Let the pages read so far leave this process's memory. They return when they are used."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._mapped.madvise(mmap.MADV_DONTNEED)

    def rotary_steps(self) -> NDArray[np.uint32] | None:
        return self._checked(ROTARY) if ROTARY in self._entries else None

    def file(self, name: str) -> bytes:
        return self._checked(FILE_PREFIX + name).tobytes()

    def _parse(self, text: str) -> Manifest:
        try:
            return msgspec.json.decode(text, type=Manifest)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{self.path} has a manifest that this piq-hw cannot read ({error}). "
                "Upgrade piq-hw, or quantize the model again."
            ) from error

    def _stored_tensors(self, manifest: Manifest) -> dict[str, StoredTensor]:
        records = manifest.tensors
        if manifest.architecture:
            specs = tensor_specs(manifest.architecture)
        else:
            specs = [bare_spec(name, record.shape) for name, record in records.items()]
        storage = {
            name: (get_format(record.format), record.gain, record.hadamard)
            for name, record in records.items()
            if isinstance(record, MatrixRecord)
        }
        shapes = {name: record.shape for name, record in records.items()}
        matrices = {spec.name for spec in specs if spec.role != "array"}
        if shapes != {s.name: s.shape for s in specs} or matrices != set(storage) or not matrices:
            raise self._damaged("its tensors are not those of its model")
        return {
            spec.name: StoredTensor(spec, *storage.get(spec.name, (None, False, False)))
            for spec in specs
        }

    def _view(self, key: str) -> NDArray[Any]:
        entry = self._entries[key]
        return self._bytes[entry.start : entry.stop].view(DTYPES[entry.dtype]).reshape(entry.shape)

    def _checked(self, key: str) -> NDArray[Any]:
        view = self._view(key)
        if key not in self._sound and zlib.crc32(view.ravel().data) != self._checksums[key]:
            raise self._damaged(f"{key!r} fails its checksum")
        self._sound.add(key)
        return view

    def _damaged(self, reason: str) -> InputError:
        return InputError(
            f"{self.path} is damaged: {reason}. Get a sound copy, or quantize the model again."
        )
