"""What the readers say about a file, caught and reworded for someone who has no command line."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MOST_WARNINGS = 20
_IN_THE_PAGES_WORDS = {
    r"--encoding ?": "",
    r"add --no-header": "tick “No header row”",
    r"add --input-format (\w+)": r"end its name with .\1",
    r"give --text-column ": "choose the column ",
    r"--text-column (?=['\"])": "the text column ",
    r"\. --text-column": ". The Text column box",
    r"--text-column": "the Text column box",
    r"--skip-rows": "the rows to skip",
    r"--skip-bad-rows": "“Leave out bad rows”",
    r"--sheet": "the sheet",
}


def reworded(message: str, path: Path) -> str:
    """With the page's boxes in place of flags, and the file's name in place of its copy's path."""
    message = message.replace(str(path), path.name)
    for flag, words in _IN_THE_PAGES_WORDS.items():
        message = re.sub(flag, words, message)
    return message


@contextmanager
def caught_warnings(path: Path) -> Iterator[list[str]]:
    """Those that the package logs in this thread. They then do not reach the terminal."""
    logger, catcher = logging.getLogger("olid_hf"), _Catcher(path)
    logger.addHandler(catcher)
    try:
        yield catcher.messages
    finally:
        logger.removeHandler(catcher)
    if catcher.count > _MOST_WARNINGS:
        catcher.messages.append(f"And {catcher.count - _MOST_WARNINGS:,} more.")


class _Catcher(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__(logging.WARNING)
        self._path, self._thread = path, threading.get_ident()
        self.messages: list[str] = []
        self.count = 0

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.count += 1
            if self.count <= _MOST_WARNINGS:
                self.messages.append(reworded(record.getMessage(), self._path))
