"""Changes the policy of a running service, for all its workers at once."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from olid_hf.errors import OlidError
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import Policy
from olid_hf.saving import staged

logger = logging.getLogger("uvicorn.error")


def reload_policy(source: str | None, adopt: Callable[[Policy], None]) -> None:
    if source is None:
        return logger.warning("There is no policy to reload. Start the service with --policy.")
    try:
        adopt(Policy.from_file(source))
    except (OlidError, OSError) as error:
        logger.error("The old policy stays in force. %s", error)
    else:
        logger.info("Reloaded the policy %s.", source)


def publish(policy: Policy, shared: Path) -> None:
    with staged(shared) as draft:
        draft.write_text(policy.to_toml(), encoding="utf-8")


class Follower:
    """Gives a worker's classifier with the policy last published, which it checks at each call."""

    def __init__(self, classifier: Classifier, shared: Path) -> None:
        self._shared, self._version = shared, _version(shared)
        self._classifier = classifier.with_policy(Policy.from_file(shared))

    def __call__(self) -> Classifier:
        with suppress(FileNotFoundError):  # Some systems clear out old temporary files.
            if (version := _version(self._shared)) != self._version:
                self._classifier = self._classifier.with_policy(Policy.from_file(self._shared))
                self._version = version
        return self._classifier


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns
