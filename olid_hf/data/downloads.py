"""Pinned files: downloaded once, checked against their SHA-256, then read from the cache."""

import hashlib
from pathlib import Path

from huggingface_hub import cached_assets_path, constants, get_session
from huggingface_hub.errors import OfflineModeIsEnabled
from huggingface_hub.utils import httpx, tqdm

from olid_hf.errors import OlidError
from olid_hf.saving import staged


def fetch(url: str, sha256: str, advice: str = "") -> Path:
    """The cached copy of `url`. `advice` ends the error message if the download fails."""
    name = url.rpartition("/")[2]
    path = cached_assets_path("olid_hf", "downloads", sha256) / name
    if path.is_file() and _sha256(path) == sha256:
        return path

    with staged(path) as draft:
        try:
            _download(url, draft)
        except (httpx.HTTPError, OfflineModeIsEnabled) as error:
            cause = "HF_HUB_OFFLINE is set" if isinstance(error, OfflineModeIsEnabled) else error
            raise OlidError(
                f"Could not download {name} from {url} ({cause}). "
                f"Connect to the network and try again. {advice}".strip()
            ) from error
        if _sha256(draft) != sha256:
            raise OlidError(
                f"{name} arrived cut or altered from {url}: its SHA-256 is not {sha256}. "
                f"Try again. {advice}".strip()
            )
    return path


def check_sha256(path: Path, sha256: str, advice: str = "Get a fresh copy.") -> None:
    if not path.is_file():
        raise OlidError(f"{path} is missing. {advice}")
    if (found := _sha256(path)) != sha256:
        raise OlidError(f"{path} is cut or altered: its SHA-256 is {found}, not {sha256}. {advice}")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(url: str, path: Path) -> None:
    # The Hub's session honours offline mode and proxies, and adds no token of its own.
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", url, timeout=timeout) as response:
        if response.is_error:
            raise httpx.HTTPError(f"the server answered {response.status_code}")
        with path.open("wb") as file, tqdm(desc=path.name, unit="B", unit_scale=True) as progress:
            for chunk in response.iter_bytes():
                progress.update(file.write(chunk))
