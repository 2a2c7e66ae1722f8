"""Uploads a folder to the Hub in one commit, and turns failures into errors that say what to do."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx

_LOG_IN = "Run `hf auth login`, or set HF_TOKEN to a token with write access."
# Xet, the Hub's storage for large files, gives a status only in its error's text.
_XET_STATUS = re.compile("401 Unauthorized|403 Forbidden|Authentication error")


class HubRepo:
    """A repository on the Hub, created if it is not there."""

    def __init__(
        self,
        repo_id: str,
        repo_type: str = "model",
        private: bool | None = None,
        token: bool | str | None = None,
    ) -> None:
        if not isinstance(token, str) and get_token() is None:
            raise PermissionError(f"No Hugging Face token was found. {_LOG_IN}")
        self._api = HfApi(token=token)
        with _explaining_errors(repo_id):
            created = self._api.create_repo(
                repo_id, repo_type=repo_type, private=private, exist_ok=True
            )
            self.repo_id: str = created.repo_id
            self.url = str(created)
            self._where: dict[str, Any] = {"repo_id": self.repo_id, "repo_type": repo_type}
            # `create_repo` leaves an existing repository's visibility as it is.
            is_exposed = private and not self._api.repo_info(**self._where).private
        if is_exposed:
            raise PermissionError(
                f"{self.repo_id} exists and is public, so nothing was uploaded. "
                "Make it private in its settings, or choose another name."
            )

    def files(self, revision: str | None = None) -> list[str]:
        with _explaining_errors(self.repo_id):
            return self._api.list_repo_files(**self._where, revision=revision)

    def download(self, patterns: list[str], revision: str | None = None) -> Path:
        """Download the files that match, and return their folder, which may hold others too."""
        with _explaining_errors(self.repo_id):
            options: dict[str, Any] = {"allow_patterns": patterns, "revision": revision}
            return Path(self._api.snapshot_download(**self._where, **options))

    def create_branch(self, name: str) -> None:
        with _explaining_errors(self.repo_id):
            self._api.create_branch(**self._where, branch=name, exist_ok=True)

    def commit(
        self,
        folder: Path,
        message: str,
        supersedes: Sequence[str] = (),
        revision: str | None = None,
        **options: Any,
    ) -> CommitInfo:
        """Add the folder's files, and delete any older ones that match a `supersedes` pattern.

        `upload_folder` may make several commits, so a broken push could leave two models mixed.
        """
        files = {
            path.relative_to(folder).as_posix(): path
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        }
        deletions = [
            CommitOperationDelete(name)
            for name in self.files(revision)
            if name not in files and any(fnmatch(name, pattern) for pattern in supersedes)
        ]
        additions = [CommitOperationAdd(name, path) for name, path in files.items()]
        with _explaining_errors(self.repo_id):
            return self._api.create_commit(
                **self._where,
                operations=[*deletions, *additions],
                commit_message=message,
                revision=revision,
                **options,
            )


@contextmanager
def _explaining_errors(repo_id: str) -> Iterator[None]:
    try:
        yield
    except JSONDecodeError as error:
        # The card's validator reads an outage page as JSON before it looks at the status.
        raise _refusal(repo_id, 503, "its answer could not be read") from error
    except (httpx.HTTPError, ConnectionError, PermissionError, RuntimeError) as error:
        # The client wraps whatever stops a large file in a RuntimeError.
        cause = error.__cause__ or error if isinstance(error, RuntimeError) else error
        if isinstance(cause, HfHubHTTPError):
            status = cause.response.status_code
            reason = cause.server_message or cause.response.reason_phrase
            raise _refusal(repo_id, status, f"{status}: {reason}") from error
        if isinstance(cause, OfflineModeIsEnabled):
            raise ConnectionError("Nothing can be pushed while HF_HUB_OFFLINE is set.") from error
        if found := _XET_STATUS.search(str(cause)):
            raise _refusal(
                repo_id, 403 if "403 Forbidden" in str(cause) else 401, found[0]
            ) from error
        if isinstance(cause, PermissionError):  # of a local file
            raise
        raise ConnectionError(
            f"The connection to the Hub broke ({cause}). A push is one commit, so "
            f"{repo_id} is not left half-written. Check the network and push again."
        ) from error


def _refusal(repo_id: str, status: int, answer: str) -> OSError:
    if status == 401:
        return PermissionError(f"The Hub did not accept the token ({answer}). {_LOG_IN}")
    if status == 429 or status >= 500:
        return ConnectionError(f"The Hub cannot take {repo_id} now ({answer}). Push again later.")
    return PermissionError(
        f"The Hub refused to write to {repo_id} ({answer}). Check the name, and that your token "
        "may write to that namespace."
    )
