"""An output folder that belongs to one run, and remembers the steps that it has finished."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.heads import known_heads
from olid_hf.saving import read_json, write_json
from olid_hf.training.progress import processes, say

# Of run folders. 2 has `heads` where 1 had `levels`.
FORMAT_VERSION = 2


class RunFolder:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        self.settings = json.loads(json.dumps(settings))
        self._check_is_ours()
        processes().wait_for_everyone()

    def has(self, name: str) -> bool:
        return (self.path / "folds" / name).exists()

    def step(self, name: str, work: Callable[[Path], None]) -> Path:
        """Have `work` fill a folder, unless an earlier run did. Every process must call this."""
        done, draft = self.path / "folds" / name, self.path / "folds" / f"{name}.partial"
        if done.exists():
            say(f"{name}: already done.")
            return done
        # The folder is claimed only now, so that a mistyped option leaves nothing behind.
        if processes().is_main_process:
            write_json(self.path / "run.json", {"format_version": FORMAT_VERSION, **self.settings})
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
        processes().wait_for_everyone()
        started = time.monotonic()
        work(draft)
        processes().wait_for_everyone()
        if processes().is_main_process:
            write_json(draft / "seconds.json", time.monotonic() - started)
            draft.rename(done)
        processes().wait_for_everyone()
        return done

    @property
    def seconds(self) -> float:
        """The time that the finished steps took, whichever run did them."""
        return sum(read_json(path) for path in self.path.glob("folds/*/seconds.json"))

    def _check_is_ours(self) -> None:
        marker = self.path / "run.json"
        if not marker.exists():
            if self.path.exists() and any(p.name[0] != "." for p in self.path.iterdir()):
                raise OlidError(f"{self.path} holds other files. Choose a new or empty --output.")
            return
        saved = read_json(marker)
        if saved["format_version"] > FORMAT_VERSION:
            raise OlidError(f"{self.path} is from a newer release. Upgrade olid-hf to resume it.")
        if saved["format_version"] == 1:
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
