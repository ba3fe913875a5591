"""Converts between Python values and the JSON that the core speaks."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ._errors import SquadsError


class Record(dict[str, Any]):
    """A `dict`, so that pandas and `json` take it as it is, whose declared keys are attributes too."""

    def __init_subclass__(cls) -> None:
        for name in cls.__annotations__:
            setattr(cls, name, _attribute(_key(name)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self.items())})"


def _key(attribute: str) -> str:
    """The attribute for the key `from` is `from_`."""
    return attribute.removesuffix("_")


def _attribute(key: str) -> property:
    return property(lambda record: record.get(key), lambda record, value: record.__setitem__(key, value))


@functools.cache
def _fields(record: type[Record]) -> dict[str, Any]:
    return {_key(name): kind for name, kind in get_type_hints(record).items()}


def load(kind: Any, value: Any) -> Any:
    """Parsed JSON as the annotation `kind` describes it. Objects whose keys are the user's own stay plain."""
    if not isinstance(value, (dict, list)):
        return value
    origin, members = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return load(next((member for member in members if _describes(member, value)), Any), value)
    if origin is list:
        return [load(members[0], item) for item in value]
    if isinstance(value, dict) and origin is dict:
        return {key: load(members[1], item) for key, item in value.items()}
    if isinstance(value, dict) and _is_record(kind):
        return kind((key, load(_fields(kind).get(key), item)) for key, item in value.items())
    return value


def _is_record(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Record)


def _describes(kind: Any, value: dict[str, Any] | list[Any]) -> bool:
    if isinstance(value, list) or not _is_record(kind):
        return get_origin(kind) is type(value)
    return all(
        value.get(key) in get_args(field) if get_origin(field) is Literal else key in value or _is_optional(field)
        for key, field in _fields(kind).items()
    )


def _is_optional(kind: Any) -> bool:
    return type(None) in get_args(kind)


def dump(value: Any) -> str:
    """JSON for the core. A keyword that is `None` was not given."""
    if isinstance(value, Mapping):
        value = {key: item for key, item in value.items() if item is not None}
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise SquadsError(str(error)) from None


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    # A number from NumPy or pandas.
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"squads cannot take a value of type {type(value).__name__} here")
