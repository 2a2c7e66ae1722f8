"""Build OLID and OffensEval 2020 as Parquet, and push it to your own namespace on the Hub.

python dataset_script/publish.py you/olid
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import datasets
import typer
from huggingface_hub import DatasetCard

from olid_hf.data.builder import OLID_CONFIGS, OlidBuilder
from olid_hf.data.catalogue import OFFENSEVAL
from olid_hf.publishing.uploading import HubRepo

CARD = Path(__file__).with_name("README.md")


def build(folder: Path, repo_id: str, data_dir: Path | None = None) -> None:
    """Write the files of a repository that `load_dataset` reads with no code of ours."""
    configs = []
    for config in OLID_CONFIGS:
        folder_of_olid = str(data_dir) if data_dir and config not in OFFENSEVAL else None
        splits = datasets.load_dataset("olid_hf", config, data_dir=folder_of_olid)
        (folder / config).mkdir()
        files = []
        for split, rows in splits.items():
            files.append({"split": str(split), "path": f"{config}/{split}.parquet"})
            rows.to_parquet(folder / files[-1]["path"])
        default = {"default": True} if config == OlidBuilder.DEFAULT_CONFIG_NAME else {}
        configs.append({"config_name": config, "data_files": files, **default})

    card = DatasetCard(CARD.read_text(encoding="utf-8").replace("you/olid", repo_id))
    card.data["configs"] = configs
    card.save(folder / "README.md")


def main(
    repo: Annotated[str, typer.Argument(help="The Hub repository, such as you/olid.")],
    public: Annotated[
        bool, typer.Option("--public", help="OLID states no licence, so the default is private.")
    ] = False,
    data_dir: Annotated[
        Path | None, typer.Option("--data-dir", help="A local copy of the release.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Build and list the files.")] = False,
) -> None:
    """Build OLID and OffensEval 2020 as Parquet, and push it with the card in one commit."""
    try:
        with TemporaryDirectory() as name:
            folder = Path(name)
            hub = None if dry_run else HubRepo(repo, "dataset", private=not public)
            build(folder, hub.repo_id if hub else repo, data_dir)
            for path in sorted(folder.rglob("*.*")):
                typer.echo(f"{path.stat().st_size:>13,}  {path.relative_to(folder).as_posix()}")
            if hub:
                hub.commit(folder, "Upload OLID v1.0 and OffensEval 2020")
    except (ValueError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
    typer.echo(f"Pushed to {hub.url}" if hub else f"A dry run: nothing was sent to {repo}.")


if __name__ == "__main__":
    typer.run(main)
