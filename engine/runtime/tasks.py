"""Futures and tasks for virtual time.

Work of several steps is a generator that yields the futures it waits for:

    def greet(node: Node) -> Steps[str]:
        response = yield from node.ask(address, request)
        yield node.sleep(1000)
        return response.remark

They are generators, not coroutines, so that they cannot be mixed up with asyncio's at the edges.
"""

from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class Future(Generic[T]):
    __slots__ = ("_value", "_watchers", "done", "error")

    def __init__(self) -> None:
        self.done = False
        self.error: Exception | None = None
        self._value: T | None = None
        self._watchers: list[Callable[[Future[T]], None]] = []

    def resolve(self, value: T) -> None:
        if not self.done:
            self._value = value
            self._finish()

    def fail(self, error: Exception) -> None:
        if not self.done:
            self.error = error
            self._finish()

    def _finish(self) -> None:
        self.done = True
        for watcher in self._watchers:
            watcher(self)
        self._watchers.clear()

    def result(self) -> T:
        if self.error is not None:
            raise self.error
        return cast(T, self._value)

    def watch(self, watcher: Callable[["Future[T]"], None]) -> None:
        if self.done:
            watcher(self)
        else:
            self._watchers.append(watcher)


Steps = Generator[Future[Any], Any, T]


def wait(future: Future[T]) -> Steps[T]:
    """`yield future`, for when the type of the result matters."""
    return cast(T, (yield future))
