"""`olid-hf push`: a checkpoint on the Hub, in a form that loads without this package."""

from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub.utils import HFValidationError, validate_repo_id

from olid_hf.errors import OlidError
from olid_hf.inference.torch_backend import load_checkpoint
from olid_hf.models.portable import push_portable_copy, write_portable_copy
from olid_hf.models.uploading import HubRepo


def push_checkpoint(
    checkpoint: Path, repo_id: str, private: bool = False, dry_run: bool = False
) -> tuple[dict[str, int], str | None]:
    """The size of each file of the commit, and the repository's address unless it is a dry run."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise OlidError(f"{repo_id!r} cannot name a repository. {error}") from error
    model, _ = load_checkpoint(checkpoint)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_portable_copy(model, checkpoint, folder)
        sizes = {path.name: path.stat().st_size for path in sorted(folder.iterdir())}
        if dry_run:
            return sizes, None
        # None leaves the choice to an organisation whose repositories are private by default.
        repo = HubRepo(repo_id, private=private or None)
        try:
            push_portable_copy(folder, repo, message=None)
        except ValueError as error:  # such as a card whose metadata the Hub rejects
            raise OlidError(f"Nothing was pushed to {repo_id}. {error}") from error
    return sizes, repo.url
