"""An output folder that belongs to one run, and remembers the steps that it has finished."""

import errno
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from olid_hf.errors import OlidError
from olid_hf.heads import known_heads
from olid_hf.saving import read_json, write_json
from olid_hf.training.trainer import processes, say

# The format of `run.json`. Version 2 has `heads` where version 1 had `levels`.
FORMAT_VERSION = 2
# A full disk is known by its message, since libraries written in Rust raise no OSError.
_NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


class RunFolder:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        self.settings = json.loads(json.dumps(settings))
        self._check_is_ours()
        processes().wait_for_everyone()

    def step_path(self, name: str) -> Path:
        return self.path / "folds" / name

    def has(self, name: str) -> bool:
        return self.step_path(name).exists()

    def step(self, name: str, work: Callable[[Path], None]) -> Path:
        """Have `work` fill a folder, unless an earlier run did. Every process must call this."""
        done, draft = self.step_path(name), self.step_path(f"{name}.partial")
        is_main = processes().is_main_process
        if is_main:
            self._check_is_ours()  # Another run may have claimed it since.
        if done.exists():
            _check_is_readable(done)
            say(f"{name}: already done.")
            return done
        # The folder is claimed only now, so that a mistyped option leaves nothing behind.
        with self.writing() if is_main else nullcontext():
            if is_main:
                settings = {"format_version": FORMAT_VERSION, **self.settings}
                write_json(self.path / "run.json", settings)
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir(parents=True)
            processes().wait_for_everyone()
            started = time.monotonic()
            work(draft)
            processes().wait_for_everyone()
            if is_main:
                write_json(draft / "seconds.json", time.monotonic() - started)
                draft.rename(done)
        processes().wait_for_everyone()
        return done

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other runs out of the folder, and name it if the disk fills up."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".lock", blocking=False):
                yield
        except Timeout:
            raise OlidError(
                f"Another run is writing to {self.path}. Wait for it, or choose another --output."
            ) from None
        except Exception as error:
            if reason := next((text for text in _NO_ROOM if text in str(error)), None):
                raise OlidError(
                    f"Cannot write to {self.path}: {reason}. Make room, then repeat the command "
                    "to resume the run."
                ) from error
            raise

    @property
    def seconds(self) -> float:
        """The time that the finished steps took, whichever run did them."""
        return sum(read_json(path) for path in self.path.glob("folds/*/seconds.json"))

    def _check_is_ours(self) -> None:
        marker = self.path / "run.json"
        if not marker.exists():
            # Earlier releases left a TF-IDF run's results without this file.
            results = (".", "record-", "out-of-fold-", "confusion-")
            if any(not path.name.startswith(results) for path in self.path.glob("*")):
                raise OlidError(f"{self.path} holds other files. Choose a new or empty --output.")
            return
        try:
            saved = read_json(marker)
            version = saved["format_version"]
        except (ValueError, KeyError, TypeError):
            raise OlidError(
                f"{marker} is empty or damaged, so the run cannot be resumed. Restore that file, "
                "or choose another --output."
            ) from None
        if version > FORMAT_VERSION:
            raise OlidError(f"{self.path} is from a newer release. Upgrade olid-hf to resume it.")
        if version == 1:
            saved["heads"] = known_heads(saved.pop("levels")).to_settings()["heads"]
        # Settings that a later release adds are absent from the saved ones, and do not count.
        changes = [
            f"{key} was {saved[key]!r}, not {value!r}"
            for key, value in self.settings.items()
            if saved.get(key, value) != value
        ]
        if changes:
            raise OlidError(
                f"{self.path} holds a different run: {'; '.join(changes[:3])}. "
                "Choose another --output, or repeat that run's options to resume it."
            )


def _check_is_readable(step: Path) -> None:
    """A power cut or a broken copy can leave a finished step with empty or cut files."""
    for path in sorted(step.iterdir()):
        try:
            if path.suffix == ".json":
                read_json(path)
            elif path.suffix == ".npz":
                with ZipFile(path) as archive:
                    for name in archive.namelist():
                        archive.read(name)
            elif path.suffix == ".safetensors":
                safe_open(path, "numpy")
        except (ValueError, BadZipFile, SafetensorError):
            raise OlidError(
                f"{path} is empty or damaged. Delete the folder {step}, then repeat the command "
                "to train it again."
            ) from None
