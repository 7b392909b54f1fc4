"""Frozen dataclasses whose fields have explicit stored keys and types."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from mpesr._serialization.state import Fields, Serializable

#: A smaller array is pickled as bytes, which skips NumPy's overhead of microseconds per array but
#: costs one more copy.
MAX_BUFFER_BYTES = 2**16
_BUFFER_DTYPES = {np.dtype(code): np.dtype(code).str for code in "?bhiqBHIQfd"}

#: A class, None or a predicate.
type TypeSpec = type | Callable[[Any], bool] | None


def _matches_any(value: object, specs: tuple[TypeSpec, ...]) -> bool:
    return any(
        value is None
        if spec is None
        else isinstance(value, spec)
        if isinstance(spec, type)
        else spec(value)
        for spec in specs
    )


def array_of(dtype: type[np.generic] | None, ndim: int = 1) -> TypeSpec:
    """Match an array of `ndim` dimensions and of `dtype`, which may be abstract or None for any."""
    return lambda value: (
        type(value) is np.ndarray
        and value.ndim == ndim
        and (dtype is None or issubclass(value.dtype.type, dtype))
    )


def list_of(*specs: TypeSpec) -> TypeSpec:
    return lambda value: type(value) is list and all(_matches_any(item, specs) for item in value)


def dict_of(key_type: type, *specs: TypeSpec) -> TypeSpec:
    return lambda value: (
        type(value) is dict
        and all(type(key) is key_type and _matches_any(item, specs) for key, item in value.items())
    )


def stored(
    key: str,
    *specs: TypeSpec,
    default: Any = dataclasses.MISSING,
    default_factory: Any = dataclasses.MISSING,
) -> Any:
    """Declare a field of a Record, which is stored under `key` and must match one of `specs`."""
    return dataclasses.field(
        default=default, default_factory=default_factory, metadata={"key": key, "specs": specs}
    )


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(stored,))
class Record(Serializable):
    """Each subclass becomes a frozen dataclass whose array fields are read-only.

    Cached properties are neither stored nor copied. `copy.replace` and `_from_attributes` bypass
    `__init__`, so a subclass can define a constructor for users.
    """

    _stored_fields: ClassVar[dict[str, dataclasses.Field[Any]]]
    #: The attribute name of each stored key.
    _attribute_names: ClassVar[dict[str, str]]

    def __init_subclass__(cls, tag: str | None = None) -> None:
        super().__init_subclass__(tag=tag)
        if not any(isinstance(value, dataclasses.Field) for value in vars(cls).values()):
            # A subclass without new fields keeps the inherited constructor.
            return
        dataclass: Any = dataclasses.dataclass(
            cls, frozen=True, eq=False, repr=cls.__repr__ is object.__repr__
        )
        dataclass.__replace__ = Record.__replace__
        cls._stored_fields = {
            field.metadata["key"]: field for field in dataclasses.fields(dataclass)
        }
        cls._attribute_names = {key: field.name for key, field in cls._stored_fields.items()}

    def __post_init__(self) -> None:
        self._set_attributes(**vars(self))

    def _set_attributes(self, **attributes: Any) -> None:
        """Set fields during construction."""
        for value in attributes.values():
            if type(value) is np.ndarray:
                value.setflags(write=False)
        vars(self).update(attributes)

    @classmethod
    def _from_attributes(cls, **attributes: Any) -> Self:
        record = object.__new__(cls)
        record._set_attributes(**attributes)
        return record

    def __replace__(self, /, **changes: Any) -> Self:
        current = vars(self)
        record = object.__new__(type(self))
        vars(record).update({name: current[name] for name in self._attribute_names.values()})
        record._set_attributes(**changes)
        return record

    def _export_fields(self) -> Fields:
        attributes = vars(self)
        return {key: attributes[name] for key, name in self._attribute_names.items()}

    def _import_fields(self, fields: Fields) -> None:
        attributes, names = vars(self), self._attribute_names
        for key, value in fields.items():
            if type(value) is np.ndarray:
                # Dask unpickles arrays in place, at addresses that Rust cannot read.
                value = value if value.flags.aligned else value.copy()
                value.setflags(write=False)
            attributes[names[key]] = value

    def __reduce__(self) -> tuple[Any, ...]:
        attributes, fields, buffers = vars(self), {}, {}
        for key, name in self._attribute_names.items():
            value = attributes[name]
            if (
                type(value) is np.ndarray
                and (dtype_code := _BUFFER_DTYPES.get(value.dtype))
                and value.nbytes < MAX_BUFFER_BYTES
            ):
                buffers[key] = value.shape, dtype_code, value.tobytes()
            else:
                fields[key] = value
        return self._create_pickle_tuple(fields, buffers=buffers)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        attributes, names = vars(self), self._attribute_names
        # An array over bytes is read-only and aligned.
        for key, arguments in state.get("buffers", {}).items():
            attributes[names[key]] = np.ndarray(*arguments)

    @classmethod
    def _check_fields(cls, fields: Fields) -> None:
        for key in sorted(fields.keys() ^ cls._stored_fields.keys()):
            problem = "unknown" if key in fields else "missing"
            raise ValueError(f"the field {key!r} of {cls._type_tag!r} is {problem}")
        for key, field in cls._stored_fields.items():
            if not _matches_any(fields[key], field.metadata["specs"]):
                raise ValueError(f"the field {key!r} of {cls._type_tag!r} has the wrong type")


def replace_fields[T: Record](record: T, /, **changes: Any) -> T:
    """Like `copy.replace`, but the static return type is that of `record`.

    mypy gives each dataclass a `__replace__` that returns the declaring class instead of `Self`.
    """
    return record.__replace__(**changes)
