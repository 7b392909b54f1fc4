"""Conversion of objects to JSON values and arrays."""

import datetime
import inspect
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.pipeline import Pipeline

from mpesr._base.typing import Array
from mpesr._serialization.state import Serializable, is_registered, to_state

#: The dtypes that are stored as raw bytes: booleans, numbers, times and fixed-width text.
PLAIN_DTYPE_KINDS = "biufmMSU"
SPLITTER_TYPES: dict[str, Any] = {
    name: value
    for name, value in vars(model_selection).items()
    if isinstance(value, type) and hasattr(value, "get_n_splits")
}
#: These are paired with the classes by label, so a series or frame is stored as a dict.
LABELLED_PARAMETERS = ("priors", "loss", "class_weight")


def _has_pandas_labels(value: Any) -> bool:
    return any(type(axis).__name__ != "RangeIndex" for axis in getattr(value, "axes", ()))


class Encoder:
    """Lists each object and array once, after those that it refers to. The model comes last."""

    def __init__(self, model: Any) -> None:
        if not is_registered(model) and type(model) is not Pipeline:
            raise TypeError(
                f"save takes mpesr's estimators, trees, frontiers and models, not "
                f"{type(model).__name__}; store a scikit-learn model with pickle or skops"
            )
        self.objects: list[Any] = []
        #: By dtype, a member's name and arrays. Each member adds 0.1 ms to a round trip.
        self.members: dict[np.dtype[Any], tuple[str, list[Array]]] = {}
        # The value is kept beside its index so that its id is not reused.
        self._references: dict[int, tuple[int, object]] = {}
        self._encode_value(model, "model")

    def _encode_value(self, value: Any, location: str) -> Any:
        """`location` names the enclosing field or parameter, for error messages."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [self._encode_value(item, location) for item in value]
        if not isinstance(value, np.ndarray | Serializable | Pipeline):
            return dict([self._encode_tagged(value, location)])
        if id(value) not in self._references:
            self.objects.append(dict([self._encode_tagged(value, location)]))
            self._references[id(value)] = len(self.objects) - 1, value
        return {"ref": self._references[id(value)][0]}

    def _encode_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self._encode_value(item, key) for key, item in fields.items()}

    def _encode_pairs(self, pairs: Any, location: str) -> list[Any]:
        return [
            [
                self._encode_value(part, key if type(key) is str else location)
                for part in (key, item)
            ]
            for key, item in pairs
        ]

    def _append_array(self, array: Array) -> str:
        """Return the name of the member that will hold `array`."""
        dtype = array.dtype.newbyteorder("<")
        name, arrays = self.members.setdefault(dtype, (f"arrays/{len(self.members)}.npy", []))
        arrays.append(np.asarray(array, dtype).ravel())
        return name

    def _encode_tagged(self, value: Any, location: str) -> tuple[str, Any]:
        value_type = type(value)
        match value:
            case Serializable() if is_registered(value):
                tag, fields = to_state(value)
                return "object", [tag, self._encode_fields(fields)]
            case Pipeline() if value_type is Pipeline:
                return "pipeline", self._encode_pairs(value.steps, location)
            case _ if SPLITTER_TYPES.get(value_type.__name__) is value_type:
                # A repeated splitter keeps some arguments in `cvargs`.
                attributes = vars(value) | getattr(value, "cvargs", {})
                names = inspect.signature(value_type).parameters
                arguments = self._encode_fields({name: attributes[name] for name in names})
                return "splitter", [value_type.__name__, arguments]
            case np.generic():
                return "scalar", self._encode_value(np.asarray(value), location)
            case Mapping():
                return "dict", self._encode_pairs(value.items(), location)
            case set():
                return "set", self._encode_value(list(value), location)
            case tuple() | range():
                return "tuple", self._encode_value(list(value), location)
            case np.random.RandomState():
                return "random_state", self._encode_value(value.get_state(legacy=False), location)
            case datetime.datetime():
                return "datetime", value.isoformat()
            case datetime.date():
                return "date", value.isoformat()
            case datetime.timedelta():
                return "timedelta", [value.days, value.seconds, value.microseconds]
            case bytes():
                return "bytes", value.hex()
            case Decimal():
                return "decimal", str(value)
            case _ if location in LABELLED_PARAMETERS and _has_pandas_labels(value):
                entries = value if value.ndim == 1 else value.stack()
                return "dict", self._encode_pairs(entries.to_dict().items(), location)
            case _ if hasattr(value_type, "__array__"):
                array = np.asarray(value)
                if array.dtype.kind in PLAIN_DTYPE_KINDS:
                    return "array", [self._append_array(array), array.shape]
                if array.dtype.kind in "OT":
                    items = self._encode_value(array.ravel().tolist(), location)
                    return "objects", [array.shape, items]
        raise TypeError(
            f"cannot save {location!r}: it holds an object of type {value_type.__name__}, and a "
            f"file holds only plain data and scikit-learn's splitters. Replace it with "
            f"set_params, or use pickle"
        )
