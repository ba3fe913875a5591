"""Providers written in Python.

Each call gets a thread, so that steps run in parallel and a call that hangs can be timed out.
A coroutine runs on the caller's event loop, or on one of ours while the caller blocks.
"""

from __future__ import annotations

import contextvars
import functools
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._errors import SquadsError
from ._records import dump
from .types import Request

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future

Reply: TypeAlias = str | Mapping[str, Any]
Provider: TypeAlias = Callable[[Request], Reply | Awaitable[Reply]]

#: True while a run waits for this code, so that a run started here does not queue behind it.
IS_IN_A_RUN = contextvars.ContextVar("squads_is_in_a_run", default=False)


class Scripted:
    """A provider for tests. It costs nothing, and keeps the `requests` that it gets.

    Args:
        replies: The replies of each `squad/agent`, in order.
        otherwise: The reply when an agent has none left. Without it, such a call raises.
    """

    free = True

    def __init__(self, replies: Mapping[str, Sequence[Reply]] | None = None, *, otherwise: Reply | None = None) -> None:
        self.requests: list[Request] = []
        self._replies = {
            agent: iter([lines] if isinstance(lines, str) else lines) for agent, lines in (replies or {}).items()
        }
        self._otherwise = otherwise

    def __call__(self, request: Request) -> Reply:
        self.requests.append(request)
        reply = next(self._replies.get(request.agent, iter(())), self._otherwise)
        if reply is None:
            raise SquadsError(f"the script has no reply for {request.agent}")
        return reply


class Calls:
    """The calls that one run makes to its provider."""

    def __init__(self, run: _native.Run, provider: Provider) -> None:
        self.exception: BaseException | None = None
        self._run, self._provider = run, provider
        self._variables = contextvars.copy_context()
        self._lock = threading.Lock()
        self._open: dict[int, Future[Reply] | None] = {}
        # Code under a running loop may yet block it, as a notebook cell does. The loop is trusted once it turns.
        self._loop = _running_loop()
        self._loop_is_chosen = threading.Event()
        if self._loop:
            self._loop.call_soon(self._loop_is_chosen.set)
        else:
            self._loop_is_chosen.set()

    def make(self, call: int, request: Request) -> None:
        self._open[call] = None
        arguments = (self._answer, call, request)
        threading.Thread(target=self._variables.copy().run, args=arguments, name="squads-provider", daemon=True).start()

    def abandon(self, call: int) -> None:
        """Cancels a coroutine. A plain function cannot be stopped, so its reply is ignored."""
        with self._lock:
            pending = self._open.pop(call, None)
        if pending:
            pending.cancel()

    def before_blocking(self) -> None:
        """Takes coroutines off the loop that this thread is about to block."""
        with self._lock:
            if self._loop and self._loop is _running_loop():
                if any(self._open.values()):
                    raise SquadsError("waiting here would block the provider's event loop", hint="await the run")
                self._loop = None
                self._loop_is_chosen.set()

    def _answer(self, call: int, request: Request) -> None:
        IS_IN_A_RUN.set(True)
        try:
            reply = self._provider(request)
            self._run.answer(call, dump(self._await(call, reply) if isinstance(reply, Awaitable) else reply))
        except BaseException as exception:
            if call in self._open:
                if self.exception is None:
                    self.exception = exception
                self._run.fail(call, ascii(exception))
        finally:
            with self._lock:
                self._open.pop(call, None)

    def _await(self, call: int, reply: Awaitable[Reply]) -> Reply:
        import asyncio

        raised: list[BaseException] = []

        async def awaited() -> Reply:
            try:
                return await reply
            except BaseException as exception:
                # A future would swap some exceptions for its own, and let SystemExit stop the loop.
                raised.append(exception)
                return ""

        self._loop_is_chosen.wait()
        with self._lock:
            pending = asyncio.run_coroutine_threadsafe(awaited(), self._loop or _own_loop(os.getpid()))
            if call in self._open:
                self._open[call] = pending
            else:
                pending.cancel()
        answer = pending.result()
        if raised:
            raise raised[0]
        return answer


def _running_loop() -> AbstractEventLoop | None:
    # Importing asyncio takes longer than importing squads, and no loop runs without it.
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio.get_running_loop() if asyncio else None
    except RuntimeError:
        return None


@functools.cache
def _own_loop(process: int) -> AbstractEventLoop:
    """One loop for each process, since async clients stay tied to the loop that they first ran on."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="squads-loop", daemon=True).start()
    return loop
