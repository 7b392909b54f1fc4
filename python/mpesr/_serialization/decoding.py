"""Conversion of JSON values and `.npy` members to validated objects."""

import datetime
import math
import zipfile
from collections.abc import Callable
from decimal import Decimal
from typing import IO, Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from mpesr._base.typing import Array
from mpesr._serialization.encoding import PLAIN_DTYPE_KINDS, SPLITTER_TYPES
from mpesr._serialization.state import Fields, Serializable, from_state

#: Arrays are read in chunks that stay in cache between the checksum and the copy.
CHUNK_BYTES = 2**17


def _decode_random_state(state: dict[str, Any]) -> np.random.RandomState:
    if not 0 <= state["state"]["pos"] <= 624:
        raise ValueError("the position of a random state is out of range")
    random_state = np.random.RandomState()
    random_state.set_state(state)
    return random_state


_CONSTRUCTORS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "scalar": lambda array: array[()],
    "objects": lambda pair: np.fromiter(pair[1], object).reshape(pair[0]),
    "pipeline": lambda steps: Pipeline([(name, step) for name, step in steps]),
    "random_state": _decode_random_state,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "bytes": bytes.fromhex,
    "decimal": Decimal,
}


def read_array_data(stream: IO[bytes], dtype: Any, shape: Any, max_bytes: int) -> Array:
    """Read a C-ordered array, and refuse bit patterns that NumPy or Rust cannot handle."""
    dtype = np.dtype(dtype)
    if dtype.kind not in PLAIN_DTYPE_KINDS or not dtype.itemsize or min(shape, default=0) < 0:
        raise ValueError(f"an array has dtype {dtype} and shape {shape}")
    if math.prod(shape) * dtype.itemsize > max_bytes:
        raise ValueError(f"an array of shape {shape} is longer than its archive member")
    array: Array = np.empty(math.prod(shape), dtype)
    raw = array.view(np.uint8)
    for start in range(0, len(raw), CHUNK_BYTES):
        raw.data[start : start + CHUNK_BYTES] = stream.read(min(CHUNK_BYTES, len(raw) - start))
    array = array.astype(dtype.newbyteorder("="), copy=False)
    if dtype.kind == "U" and array.view(np.uint32).max(initial=0) > 0x10FFFF:
        raise ValueError("a text array has an invalid code point")
    return np.asarray(raw != 0 if dtype.kind == "b" else array).reshape(shape)


class _MemberReader(NamedTuple):
    stream: IO[bytes]
    byte_count: int
    dtype: np.dtype[Any] | None


class Decoder:
    """Decodes objects in order. Each can refer only to earlier ones, so there are no cycles."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._readers: dict[str, _MemberReader] = {}
        self._objects: list[Any] = []

    def decode_model(self, entries: list[Any]) -> Any:
        for entry in entries:
            self._objects.append(self._decode_value(entry))
        for name, reader in self._readers.items():
            # Reading to the end verifies the checksum.
            if reader.stream.read(1):
                raise ValueError(f"{name} is longer than its arrays")
        if not isinstance(self._objects[-1], Serializable | Pipeline):
            raise ValueError("the last object is not a model")
        return self._objects[-1]

    def _decode_value(self, item: Any) -> Any:
        if not isinstance(item, dict):
            return list(map(self._decode_value, item)) if isinstance(item, list) else item
        ((kind, body),) = item.items()
        return self._decode_tagged(kind, body)

    def _decode_tagged(self, kind: str, body: Any) -> Any:
        match kind:
            case "ref":
                return self._objects[body]
            case "array":
                return self._read_array(body)
            case "object":
                return from_state(body[0], self._decode_fields(body[1]))
            case "splitter":
                return SPLITTER_TYPES[body[0]](**self._decode_fields(body[1]))
        return _CONSTRUCTORS[kind](self._decode_value(body))

    def _decode_fields(self, fields: dict[str, Any]) -> Fields:
        return {key: self._decode_value(item) for key, item in fields.items()}

    def _open_member(self, name: str, *, has_header: bool) -> _MemberReader:
        if name not in self._readers:
            stream, dtype = self._archive.open(name), None
            if has_header:
                np.lib.format.read_magic(stream)
                dtype = np.lib.format.read_array_header_1_0(stream)[2]
            self._readers[name] = _MemberReader(
                stream, self._archive.getinfo(name).file_size, dtype
            )
        return self._readers[name]

    def _read_array(self, reference: Any) -> Array:
        """Read the next array of a member."""
        name, shape = reference
        stream, byte_count, dtype = self._open_member(name, has_header=True)
        return read_array_data(stream, dtype, shape, byte_count - stream.tell())
