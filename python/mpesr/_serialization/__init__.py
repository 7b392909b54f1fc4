"""The stored form of models, which files and pickles share.

An object is stored as a type tag and a dict of fields. Tags and field keys are explicit strings, so
renaming a class, module or attribute changes no file and no pickle.
"""

from mpesr._serialization.archive import load, save
from mpesr._serialization.estimator import SerializableEstimator
from mpesr._serialization.records import Record, array_of, dict_of, list_of, replace_fields, stored
from mpesr._serialization.state import (
    FORMAT_VERSION,
    Serializable,
    create_instance,
    from_state,
    to_state,
)

__all__ = [
    "FORMAT_VERSION",
    "Record",
    "Serializable",
    "SerializableEstimator",
    "array_of",
    "create_instance",
    "dict_of",
    "from_state",
    "list_of",
    "load",
    "replace_fields",
    "save",
    "stored",
    "to_state",
]
