"""Reading a live stream, where a row that has come must not wait for those that have not."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread

from olid_hf.files import limits
from olid_hf.files.rows import Row, Rows

_MOST_WAITING = 2048
_SECONDS_BETWEEN_LOOKS = 0.1


def as_they_come(rows: Rows, is_stopped: Callable[[], bool]) -> Iterator[Row | None]:
    """Each row, and None whenever no other is waiting. Once stopped, only those already read."""
    waiting: Queue[Row | Exception | None] = Queue(_MOST_WAITING)

    def read() -> None:
        size_when_empty = 0
        try:
            for row in rows:
                waiting.put(row)
                if rows.size_read() - size_when_empty > limits.MOST_SIZE_GATHERED:
                    waiting.join()
                    size_when_empty = rows.size_read()
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    def arrivals() -> Iterator[Row | Exception | None]:
        while not is_stopped():
            with suppress(Empty):
                yield waiting.get(timeout=_SECONDS_BETWEEN_LOOKS)
                waiting.task_done()
        yield from [waiting.get() for _ in range(waiting.qsize())]

    Thread(target=read, daemon=True).start()
    for item in arrivals():
        # The signal that stops us may also cut off the program that writes the stream.
        if item is None or (isinstance(item, Exception) and is_stopped()):
            return
        if isinstance(item, Exception):
            yield None
            raise item
        yield item
        if waiting.empty():
            yield None
