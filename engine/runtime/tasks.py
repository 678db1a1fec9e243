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

from msgspec import Struct

T = TypeVar("T")


class Future(Struct, Generic[T], eq=False):
    done: bool = False
    error: Exception | None = None
    value: T | None = None
    watchers: "list[Callable[[Future[T]], None]]" = []

    def resolve(self, value: T) -> None:
        if not self.done:
            self.done, self.value = True, value
            while self.watchers:
                self.watchers.pop(0)(self)

    def fail(self, error: Exception) -> None:
        if not self.done:
            self.error = error
            self.resolve(cast(T, None))

    def result(self) -> T:
        if self.error is not None:
            raise self.error
        return cast(T, self.value)

    def watch(self, watcher: Callable[["Future[T]"], None]) -> None:
        if self.done:
            watcher(self)
        else:
            self.watchers.append(watcher)


Steps = Generator[Future[Any], Any, T]


def wait(future: Future[T]) -> Steps[T]:
    """`yield future`, for when the type of the result matters."""
    return cast(T, (yield future))
