"""The metadata requests that `set_fit_request` and similar methods store on an estimator."""

from typing import Any

from sklearn.utils.metadata_routing import MetadataRequest

type Requests = dict[str, dict[str, Any]]


def export_requests(request: Any) -> Requests:
    """Return {method: {parameter: alias}}. It reads requests pickled by any scikit-learn."""
    return {
        method: dict(value.requests)
        for method, value in vars(request).items()
        if getattr(value, "requests", None)
    }


def import_requests(requests: Requests) -> Any:
    """Build a MetadataRequest in which an alias of None is unset, so auto-requests apply to it."""
    request = MetadataRequest(owner="the loaded estimator")
    for method, aliases in requests.items():
        method_request = vars(request)[method]
        for parameter, alias in aliases.items():
            if alias is None:
                method_request.requests[parameter] = None
            else:
                method_request.add_request(param=parameter, alias=alias)
    return request
