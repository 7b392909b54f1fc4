"""The decoder of format 1 files, whose arrays are concatenated in one member."""

from typing import Any

from mpesr._base.typing import Array
from mpesr._serialization.decoding import Decoder, read_array_data
from mpesr._serialization.format1.paths import CLASSES
from mpesr._serialization.routing import import_requests
from mpesr._serialization.state import from_state, migrate_fields

ARRAYS_NAME = "arrays.bin"


class Format1Decoder(Decoder):
    def _decode_tagged(self, kind: str, body: Any) -> Any:
        if kind == "requests":
            return import_requests(self._decode_value(body))
        if kind != "object":
            return super()._decode_tagged(kind, body)
        tag, attributes = CLASSES[body[0]][1], self._decode_fields(body[1])
        return attributes if tag is None else from_state(tag, migrate_fields(tag, attributes))

    def _read_array(self, reference: Any) -> Array:
        dtype, shape, offset = reference
        stream, byte_count, _ = self._open_member(ARRAYS_NAME, has_header=False)
        if offset != stream.tell():
            raise ValueError(f"an array starts at byte {offset}; expected {stream.tell()}")
        return read_array_data(stream, dtype, shape, byte_count - offset)
