"""`olid-hf push` and `model.push_to_hub`: a whole checkpoint on the Hub, in one commit."""

import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from huggingface_hub import CommitInfo, ModelCard, ModelCardData, snapshot_download
from huggingface_hub.utils import HFValidationError, validate_repo_id
from safetensors import safe_open
from transformers import AutoTokenizer

from olid_hf.errors import OlidError
from olid_hf.inference.checkpoint import WEIGHTS, read_config
from olid_hf.inference.graph_checksums import check_graph, check_weights
from olid_hf.inference.torch_backend import load_checkpoint
from olid_hf.models.integrity import changed_settings
from olid_hf.publishing.onnx import export_onnx
from olid_hf.publishing.uploading import HubRepo

TOKENIZER_FILES = ["tokenizer*.json", "vocab.json"]
# These files describe one set of weights, so they are pushed only if the model is unchanged.
COMPANIONS = ["README.md", "*.png", "model.onnx", "model.onnx.data"]
# A push deletes these files of an earlier one, which would override or misdescribe the new model.
SUPERSEDED = ["model.onnx*", "model*.safetensors*", "uploading.py", "confusion-*.png", "audit.png"]
# The tags of generated cards, whose whole text is about one set of weights.
_GENERATED_TAGS = {"olid-hf", "generated_from_trainer"}


def push_checkpoint(
    checkpoint: Path, repo_id: str, private: bool = False, dry_run: bool = False
) -> tuple[dict[str, int], str | None]:
    """Push a saved checkpoint. Return each file's size and, unless it is a dry run, the URL."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise OlidError(f"{repo_id!r} cannot name a repository. {error}") from error
    model, tokenizer = load_checkpoint(checkpoint)
    with TemporaryDirectory() as name:
        folder = Path(name)
        _write_hub_copy(model, tokenizer, checkpoint, folder)
        sizes = {path.name: path.stat().st_size for path in sorted(folder.iterdir())}
        if dry_run:
            return sizes, None
        # None leaves the choice to an organisation whose repositories are private by default.
        repo = HubRepo(repo_id, private=private or None)
        try:
            if "README.md" not in sizes and "README.md" in repo.files():
                _card_without_scores(repo).save(folder / "README.md")
            _commit(folder, repo)
        except ValueError as error:  # such as a card whose metadata the Hub rejects
            raise OlidError(f"Nothing was pushed to {repo_id}. {error}") from error
    return sizes, repo.url


def push_model(
    model: Any,
    repo_id: str,
    *,
    commit_message: str | None = None,
    private: bool | None = None,
    token: bool | str | None = None,
    max_shard_size: int | str | None = "50GB",
    tags: list[str] | None = None,
    revision: str | None = None,
    **options: Any,
) -> CommitInfo:
    """The implementation of `model.push_to_hub`. Saved checkpoints import it by this name."""
    repo = HubRepo(repo_id, private=private, token=token)
    if revision and not revision.startswith("refs/pr/") and not options.get("create_pr"):
        repo.create_branch(revision)
    source = _source_folder(model.origin, token)
    tokenizer = source and AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    with TemporaryDirectory() as name:
        folder = Path(name)
        _write_hub_copy(model, tokenizer, source, folder, max_shard_size=max_shard_size)
        if tokenizer is None:
            warnings.warn("This model came with no tokenizer: push yours too.", stacklevel=3)
        elif _has_users_tokenizer(repo, revision, tokenizer, model):
            for path in [path for pattern in TOKENIZER_FILES for path in folder.glob(pattern)]:
                path.unlink()
        readme = folder / "README.md"
        tags = [*(model.model_tags or []), *(tags or [])]
        if tags or not readme.exists():
            card: Any = (
                ModelCard.load(readme) if readme.exists() else _card_without_scores(repo, revision)
            )
            card.data.tags = list(dict.fromkeys([*(card.data.tags or []), *tags]))
            card.save(readme)
        return _commit(folder, repo, commit_message, revision=revision, **options)


def _commit(folder: Path, repo: HubRepo, message: str | None = None, **options: Any) -> CommitInfo:
    has_tokenizer = (folder / "tokenizer_config.json").exists()
    superseded = SUPERSEDED + TOKENIZER_FILES if has_tokenizer else SUPERSEDED
    return repo.commit(folder, message or "Upload model", superseded, **options)


def _source_folder(origin: dict[str, Any] | None, token: bool | str | None) -> Path | None:
    """The checkpoint that a model was loaded from, if it has a tokenizer."""
    if origin is None:
        return None
    name, subfolder = origin["name"], origin["subfolder"] or ""
    if not Path(name).is_dir():
        name = snapshot_download(
            name,
            revision=origin["revision"],
            cache_dir=origin["cache_dir"],
            token=token,
            allow_patterns=[
                Path(subfolder, x).as_posix() for x in ["*.json", WEIGHTS, *COMPANIONS]
            ],
        )
    folder = Path(name, subfolder)
    return folder if (folder / "tokenizer_config.json").is_file() else None


def _has_users_tokenizer(repo: HubRepo, revision: str | None, ours: Any, model: Any) -> bool:
    """Whether the user pushed the repository's tokenizer for this model, so that it must stay."""
    files = repo.files(revision)
    if "tokenizer_config.json" not in files:
        return False
    if "config.json" not in files:
        return True
    folder = repo.download(TOKENIZER_FILES, revision)
    try:
        theirs = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except ValueError:  # It needs code that is not ours.
        return False
    has_added_tokens = theirs.get_vocab().items() > ours.get_vocab().items()
    return has_added_tokens and len(theirs) <= model.get_input_embeddings().num_embeddings


def _card_without_scores(repo: HubRepo, revision: str | None = None) -> ModelCard:
    """A card for a model that has none. A card that the repository's owner wrote keeps its text."""
    blank = ModelCardData(library_name="transformers", pipeline_tag="text-classification")
    if "README.md" in repo.files(revision):
        path = repo.download(["README.md"], revision) / "README.md"
        card = ModelCard.load(path, ignore_metadata_errors=True)
        card.data.eval_results = None
        if not _GENERATED_TAGS.intersection(card.data.tags or []):
            return card
        blank.license = card.data.license
    return ModelCard.from_template(blank)


def _write_hub_copy(
    model: Any, tokenizer: Any, source: Path | None, folder: Path, **options: Any
) -> None:
    """Save a model and its tokenizer. If it is unchanged from `source`, add its `COMPANIONS`."""
    _forget_paths(model.config)
    model.save_pretrained(folder, **options)
    if source is None:
        return
    tokenizer.save_pretrained(folder)
    config = read_config(folder)
    if changed_settings(read_config(source), config) or not _has_saved_weights(model, source):
        return
    check_weights(source)

    # The saved weights may be stored in fewer bits than the loaded ones.
    patterns = [WEIGHTS, *COMPANIONS] if (folder / WEIGHTS).exists() else COMPANIONS
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        shutil.copyfile(path, folder / path.name)
    if (folder / "model.onnx").exists():
        try:
            check_graph(folder, config)
        except OlidError:  # It is stale, damaged, or from before graphs had checksums.
            for path in folder.glob("model.onnx*"):
                path.unlink()
            export_onnx(folder, folder / "model.onnx")


def _forget_paths(config: Any) -> None:
    # transformers leaves a config's path out of the file, but not its sub-configs' paths.
    for name in config.sub_configs:
        part = getattr(config, name)
        part.name_or_path = ""
        _forget_paths(part)


def _has_saved_weights(model: Any, source: Path) -> bool:
    if not (source / WEIGHTS).is_file():
        return False
    current = model.state_dict()
    with safe_open(source / WEIGHTS, "pt") as saved:
        return all(
            key in current and torch.equal(saved.get_tensor(key).to(current[key]), current[key])
            for key in saved.keys()  # noqa: SIM118 (not a dict)
        )
