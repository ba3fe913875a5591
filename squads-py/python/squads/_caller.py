"""What the generated methods are built on."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from . import _native
from ._provider import IS_IN_A_RUN
from ._records import dump, load
from ._run import Run

T = TypeVar("T")


class Caller:
    _native: _native.Workspace

    def _call(self, name: str, parameters: Mapping[str, Any], output: type[T]) -> T:
        return cast(T, load(output, json.loads(self._native.call(name, dump(parameters)))))

    def _start(self, name: str, parameters: Mapping[str, Any], options: Mapping[str, Any], details: object) -> Run:
        provider = options.get("provider")
        if IS_IN_A_RUN.get():
            options = {**options, "nested": True}
        if not callable(provider):
            return Run(self._native.start(name, dump(parameters), dump(options), None), None, details)
        is_free = getattr(provider, "free", False) is True
        native = self._native.start(name, dump(parameters), dump({**options, "provider": None}), is_free)
        return Run(native, provider, details)
