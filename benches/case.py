"""The types that describe a benchmark case."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Trial(NamedTuple):
    """A timed function `run`, and `format_quality`, which describes its result."""

    run: Callable[[], Any]
    format_quality: Callable[[Any], str] = lambda result: ""


class ExternalTiming(NamedTuple):
    """A result and its elapsed time, as measured by another process."""

    seconds: float
    result: Any


@dataclass
class Case:
    """Each contender maps the result of `load_inputs` to a `Trial`. The first is mpesr."""

    name: str
    load_inputs: Callable[[], tuple]
    contenders: dict[str, Callable[..., Trial]]
