"""The stored fields of a scikit-learn estimator."""

import inspect
from functools import cache
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import AutoRequestMixin

from mpesr._serialization.records import Record
from mpesr._serialization.routing import export_requests, import_requests
from mpesr._serialization.state import Fields, Serializable, get_type

#: The private attributes in which scikit-learn keeps `set_output` and `set_*_request` settings.
OUTPUT_ATTRIBUTE, REQUESTS_ATTRIBUTE = "_sklearn_output_config", "_metadata_request"
_FIELD_TYPES = {
    "parameters": dict,
    "attributes": dict,
    "output": dict | None,
    "requests": dict | None,
    "fit": Record | None,
}


@cache
def _get_parameter_defaults(tag: str) -> dict[str, Any]:
    parameters = inspect.signature(get_type(tag)).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


class SerializableEstimator(Serializable, AutoRequestMixin, BaseEstimator):
    """An estimator whose fitted state is one Record. Its fitted attributes are properties."""

    _fit_result: Any = None

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit_result is not None

    def _get_parameter_default(self, name: str) -> Any:
        return _get_parameter_defaults(self._type_tag)[name]

    def _export_fields(self) -> Fields:
        # What remains after the pops is the attributes that a user or a subclass has set.
        attributes = vars(self).copy()
        requests = attributes.pop(REQUESTS_ATTRIBUTE, None)
        names = [name for name in _get_parameter_defaults(self._type_tag) if name in attributes]
        return {
            "parameters": {name: attributes.pop(name) for name in names},
            "output": attributes.pop(OUTPUT_ATTRIBUTE, None),
            "requests": None if requests is None else export_requests(requests),
            "fit": attributes.pop("_fit_result", None),
            "attributes": attributes,
        }

    def _import_fields(self, fields: Fields) -> None:
        attributes: dict[str, Any] = self.__dict__
        attributes.update(_get_parameter_defaults(self._type_tag))
        attributes.update(fields["parameters"] | fields["attributes"])
        if fields["output"] is not None:
            attributes[OUTPUT_ATTRIBUTE] = dict(fields["output"])
        if fields["requests"] is not None:
            attributes[REQUESTS_ATTRIBUTE] = import_requests(fields["requests"])
        if fields["fit"] is not None:
            self._fit_result = fields["fit"]

    @classmethod
    def _check_fields(cls, fields: Fields) -> None:
        for key in sorted(fields.keys() | _FIELD_TYPES.keys()):
            if key not in fields or not isinstance(fields[key], _FIELD_TYPES.get(key, ())):
                raise ValueError(f"the field {key!r} of {cls._type_tag!r} is missing or invalid")
        for name in fields["parameters"] | fields["attributes"]:
            if hasattr(cls, name):
                raise ValueError(f"the stored attribute {name!r} would hide one of {cls.__name__}")
