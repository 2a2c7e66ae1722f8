from pathlib import Path

import pytest
from datasets import load_dataset

from olid_hf import OlidError

# Each split's posts, and how many of them are OFF, as the task's organisers published them.
COUNTS = {
    "arabic": {"train": (7000, 1410), "validation": (1000, 179), "test": (2000, 402)},
    "danish": {"train": (2960, 384), "test": (329, 41)},
    "greek": {"train": (8743, 2486), "test": (1544, 242)},
    "turkish": {"train": (31_756, 6131), "test": (3528, 716)},
}


@pytest.mark.parametrize("language", COUNTS)
def test_a_language_has_the_published_counts_and_the_card_gives_them(
    language, corpora_dir, tmp_path
):
    splits = load_dataset("olid_hf", language, cache_dir=str(tmp_path))
    assert splits["train"].column_names == ["id", "text", "label"]
    assert splits["train"].features["label"].names == ["NOT", "OFF"]
    found = {name: (len(rows), sum(rows["label"][:])) for name, rows in splits.items()}
    assert found == COUNTS[language]
    card = (Path(__file__).parents[2] / "dataset_script" / "README.md").read_text("utf-8")
    (line,) = (line for line in card.splitlines() if line.startswith(f"| `{language}`"))
    assert all(f"{posts:,} ({offensive:,})" in line for posts, offensive in found.values())


def test_a_folder_of_olid_is_not_taken_for_another_language(tmp_path):
    with pytest.raises(OlidError, match="OLID_CORPORA_DIR"):
        load_dataset("olid_hf", "danish", data_dir=str(tmp_path), cache_dir=str(tmp_path))
