"""Reading a live stream, where a row that has come must not wait for those that have not."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread

from olid_hf.files.rows import Row

_MOST_WAITING = 2048
_SECONDS_BETWEEN_LOOKS = 0.1


def as_they_come(rows: Iterable[Row], is_stopped: Callable[[], bool]) -> Iterator[Row | None]:
    """Each row, and None whenever no other is waiting. Once stopped, only those already read."""
    waiting: Queue[Row | Exception | None] = Queue(_MOST_WAITING)

    def read() -> None:
        try:
            for row in rows:
                waiting.put(row)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    def arrivals() -> Iterator[Row | Exception | None]:
        while not is_stopped():
            with suppress(Empty):
                yield waiting.get(timeout=_SECONDS_BETWEEN_LOOKS)
        yield from [waiting.get() for _ in range(waiting.qsize())]

    Thread(target=read, daemon=True).start()
    for item in arrivals():
        if item is None:
            return
        if isinstance(item, Exception):
            yield None
            raise item
        yield item
        if waiting.empty():
            yield None
