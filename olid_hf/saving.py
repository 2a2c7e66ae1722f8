"""Writes files and folders so that they appear whole or not at all."""

import errno
import json
import os
import shutil
import signal
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

_PREFIX = ".partial-"
_LOCK = ".partial-lock"
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
_ENDING_SIGNALS = [found for found in signal.Signals if found.name in ("SIGTERM", "SIGHUP")]


class WriteError(OSError):
    """A failure to write, whose message names the user's path and not the draft's."""

    def __str__(self) -> str:
        advice = "Make room, or choose" if self.errno in _NO_ROOM else "Choose"
        return f"Cannot write {self.filename}: {self.strerror}. {advice} another place."


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which moves to `path` if nothing goes wrong."""
    is_started = False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _exiting_on_signals(), _folder_for_draft(path) as folder:
            draft, is_started = folder / path.name, True
            yield draft
            _keep_permissions(path, draft)
            draft.replace(path)
    except OSError as error:
        # The caller may also be reading or downloading, and those errors are not about `path`.
        is_ours = not is_started or error.errno in _NO_ROOM or _PREFIX in str(error.filename)
        if not (is_ours and error.errno):
            raise
        raise WriteError(error.errno, os.strerror(error.errno), str(path)) from error


@contextmanager
def _folder_for_draft(path: Path) -> Iterator[Path]:
    """A hidden folder beside `path`. Those that killed processes left for `path` are deleted.

    A folder's lock shows that it is in use, since the system frees a lock when its process dies.
    """
    from filelock import FileLock  # It is slow to import, and most commands write no file.

    prefix = f"{_PREFIX}{zlib.crc32(os.fsencode(path.name)):08x}-"
    for lock in list(path.parent.glob(f"{prefix}*/{_LOCK}")):
        with suppress(OSError):
            # A folder that holds nothing else may be about to be locked.
            if len(os.listdir(lock.parent)) > 1:
                with FileLock(lock, timeout=0):
                    pass
                shutil.rmtree(lock.parent)
    with (
        TemporaryDirectory(dir=path.parent, prefix=prefix) as folder,
        FileLock(Path(folder, _LOCK)),
    ):
        yield Path(folder)


def _keep_permissions(path: Path, draft: Path) -> None:
    """Give the draft the group and mode of the file that it replaces."""
    if path.is_file():
        # Only a member of the group may give a file to it, and Windows has no groups.
        with suppress(OSError, AttributeError):
            os.chown(draft, -1, path.stat().st_gid)
        shutil.copymode(path, draft)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Raise `SystemExit` on SIGTERM and SIGHUP, which by default would leave the draft behind."""

    def leave(number: int, _: object) -> NoReturn:
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [x for x in _ENDING_SIGNALS if is_main and signal.getsignal(x) is signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def save_model(model: Any, folder: Path, **options: Any) -> None:
    """`save_pretrained`, but whoever may read the config may read the weights too.

    safetensors lets only the owner read them, which would shut out a service's account.
    """
    model.save_pretrained(folder, **options)
    for weights in folder.glob("model*.safetensors"):
        shutil.copymode(folder / "config.json", weights)


def write_json(path: Path, content: Any) -> None:
    with staged(path) as draft:
        draft.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
