"""Converts between Python values and the JSON that the core speaks."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Mapping
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from ._errors import SquadsError

if TYPE_CHECKING:
    import typing_extensions

    # With a default, so that a bare `RunResult` passes a strict check.
    Details = typing_extensions.TypeVar("Details", default=Any)
    Value = typing_extensions.TypeVar("Value", default=Any)
else:
    Details = TypeVar("Details")
    Value = TypeVar("Value")

Loader = Callable[[Any], Any]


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
    loader = _loader(kind)
    return loader(value) if loader and value is not None else value


@functools.cache
def _loader(kind: Any) -> Loader | None:
    """Worked out once for each type, since a result can hold many thousand records. Plain data needs none."""
    origin, members = get_origin(kind), get_args(kind)
    if _is_record(kind):
        return functools.partial(_load_record, kind)
    if not any(map(_loader, members)):
        return None
    if origin in (Union, UnionType):
        return lambda value: load(next((member for member in members if _describes(member, value)), Any), value)
    inner = _loader(members[-1])
    assert inner
    if origin is list:
        return lambda items: list(map(inner, items))
    return lambda items: {key: inner(item) for key, item in items.items()}


@functools.cache
def _inner_loaders(record: type[Record]) -> list[tuple[str, Loader]]:
    return [(key, loader) for key, kind in _fields(record).items() if (loader := _loader(kind))]


def _load_record(kind: type[Record], value: dict[str, Any]) -> Record:
    record = kind(value)
    for key, loader in _inner_loaders(kind):
        if (item := value.get(key)) is not None:
            record[key] = loader(item)
    return record


def _is_record(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Record)


def _describes(kind: Any, value: Any) -> bool:
    if not isinstance(value, dict) or not _is_record(kind):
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
        return json.dumps(value, default=plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise SquadsError(str(error)) from None


def plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    # A reply from OpenAI's or Anthropic's SDK, as those send it back.
    if hasattr(value, "model_dump"):
        return value.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude=getattr(value, "__api_exclude__", None)
        )
    # A number from NumPy or pandas.
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"squads cannot take a value of type {type(value).__name__} here")
