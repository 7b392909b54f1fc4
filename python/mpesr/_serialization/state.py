"""The registry of type tags, conversion to and from state, and the pickle protocol."""

from collections.abc import Callable
from typing import Any, ClassVar

FORMAT_VERSION = 2

#: Stored fields by key. A value is plain data, an array or another Serializable.
type Fields = dict[str, Any]
#: Converts the attributes that format 1 stored to the current fields.
type Migration = Callable[[Fields], Fields]

_TYPES: dict[str, type[Serializable]] = {}
_TAGS: dict[type, str] = {}
_MIGRATIONS: dict[str, Migration] = {}


class NewerFormatError(ValueError):
    """The model was stored by a later release of mpesr."""


class Serializable:
    """The base class of stored types. A subclass registers with `class T(Base, tag="name")`."""

    _type_tag: ClassVar[str]

    def __init_subclass__(cls, tag: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if tag is not None:
            cls._type_tag, _TYPES[tag], _TAGS[cls] = tag, cls, tag

    def _export_fields(self) -> Fields:
        raise NotImplementedError

    def _import_fields(self, fields: Fields) -> None:
        raise NotImplementedError

    @classmethod
    def _check_fields(cls, fields: Fields) -> None:
        """Raise ValueError if a field is absent, unknown or of the wrong type."""
        raise NotImplementedError

    def _validate_fields(self) -> None:
        """Raise ValueError if the fields of a loaded object contradict each other."""

    def _create_pickle_tuple(self, fields: Fields, **state: Any) -> tuple[Any, ...]:
        state["format"], state["fields"] = FORMAT_VERSION, fields
        return create_instance, (_TAGS.get(type(self), type(self)),), state

    def __reduce__(self) -> tuple[Any, ...]:
        return self._create_pickle_tuple(self._export_fields())

    def __setstate__(self, state: dict[str, Any]) -> None:
        if check_version(state.get("format")) == FORMAT_VERSION:
            self._import_fields(state["fields"])
        else:
            self._import_fields(migrate_fields(self._type_tag, state["state"]))


def check_version(version: object) -> int:
    if type(version) is not int or version < 1:
        raise ValueError(f"format is {version!r}; expected a positive integer")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"the model has format version {version}, but this mpesr reads up to version "
            f"{FORMAT_VERSION}; upgrade mpesr"
        )
    return version


def get_type(tag: str) -> type[Serializable]:
    if tag not in _TYPES:
        raise ValueError(f"the type tag {tag!r} is unknown")
    return _TYPES[tag]


def is_registered(value: object) -> bool:
    """Return whether the type of `value` has its own tag, unlike a user's subclass."""
    return type(value) in _TAGS


def create_instance(tag_or_type: str | type[Serializable]) -> Serializable:
    """Return an empty instance for pickle to fill."""
    return object.__new__(get_type(tag_or_type) if isinstance(tag_or_type, str) else tag_or_type)


# Pickles refer to this function, so its path is part of the format.
create_instance.__module__ = "mpesr"


def to_state(value: Serializable) -> tuple[str, Fields]:
    """Return the tag and the checked fields, so that `save` writes nothing that `load` refuses."""
    fields = value._export_fields()
    value._check_fields(fields)
    return value._type_tag, fields


def from_state(tag: str, fields: Fields) -> Any:
    """Build and validate an object from fields that may be damaged."""
    value = create_instance(tag)
    value._check_fields(fields)
    value._import_fields(fields)
    value._validate_fields()
    return value


def register_migration(*tags: str) -> Callable[[Migration], Migration]:
    """Return a decorator that registers a function as the format 1 migration of `tags`."""

    def add_migration(migration: Migration) -> Migration:
        _MIGRATIONS.update(dict.fromkeys(tags, migration))
        return migration

    return add_migration


def migrate_fields(tag: str, attributes: Fields) -> Fields:
    return _MIGRATIONS[tag](attributes)
