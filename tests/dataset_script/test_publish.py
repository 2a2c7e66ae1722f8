import html
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from datasets import load_dataset
from stand_in_hub import Repo, stand_in_hub

from olid_hf.data.builder import OLID_CONFIGS
from olid_hf.data.catalogue import read_olid
from olid_hf.data.papers import OLID_PAPER
from olid_hf.heads import LABELS

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("olid_dir")

LOAD_WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["olid_hf"] = None
import datasets
datasets.config.USE_PARQUET_EXPORT = False
found = {
    config: {
        split: [rows.features.to_dict(), rows.to_list()]
        for split, rows in datasets.load_dataset("someone/olid", config).items()
    }
    for config in datasets.get_dataset_config_names("someone/olid")
}
print(json.dumps(found))
"""


@pytest.fixture
def hub(tmp_path):
    with stand_in_hub(tmp_path) as hub:
        yield hub


@pytest.fixture
def python(hub, tmp_path):
    def run(*arguments):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=hub.environment(tmp_path),
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture
def publish(python, corpora_dir):
    return lambda *arguments: python(ROOT / "dataset_script" / "publish.py", *arguments)


def test_the_pushed_copy_is_private_and_gives_the_builders_rows(hub, publish, python, tmp_path):
    pushed = publish("olid")
    assert pushed.returncode == 0, pushed.stderr
    repo = hub.repos["dataset", "someone/olid"]
    assert (repo.private, repo.commits) == (True, 1)
    assert b'load_dataset("someone/olid", "subtask_b")' in repo.files["README.md"]

    loaded = python("-c", LOAD_WITHOUT_THE_PACKAGE)
    assert loaded.returncode == 0, loaded.stderr
    assert json.loads(loaded.stdout) == {
        config: {
            split: [rows.features.to_dict(), rows.to_list()]
            for split, rows in load_dataset("olid_hf", config, cache_dir=str(tmp_path)).items()
        }
        for config in OLID_CONFIGS
    }


def test_a_public_repository_takes_the_tweets_only_when_asked_to(hub, publish):
    repo = hub.repos["dataset", "someone/olid"] = Repo("someone/olid", private=False)
    refused = publish("someone/olid")
    assert refused.stderr.startswith("Error: someone/olid exists and is public")
    assert (refused.returncode, repo.commits) == (1, 0)
    assert publish("someone/olid", "--public").returncode == 0
    assert repo.commits == 1


def test_a_dry_run_sends_nothing(hub, publish):
    assert publish("someone/olid", "--dry-run").stdout.count(".parquet") == 17
    assert hub.requests == 0


def test_the_cards_figures_are_the_datas():
    card = " ".join((ROOT / "dataset_script" / "README.md").read_text(encoding="utf-8").split())
    train, test = read_olid("train"), read_olid("test")
    for level, labels in LABELS.items():
        for label in labels:
            n, m = (sum(row[f"subtask_{level}"] == label for row in rows) for rows in (train, test))
            assert re.search(rf"`subtask_{level}` \| {label} \|[^|]+\| {n:,} \| {m:,} \|", card)

    def share(pattern, rows):
        return sum(bool(re.search(pattern, row["text"])) for row in rows) / len(rows)

    labels_of = defaultdict(list)
    for row in train:
        labels_of[row["text"]].append(tuple(row[f"subtask_{level}"] for level in LABELS))
    repeated = [labels for labels in labels_of.values() if len(labels) > 1]
    hashtag, reply, topic = r"#\w", "^@USER", "(?i)liberal|conservative|gun control|antifa|maga"
    for fact in [
        f"has {len(repeated)} groups of identical texts",
        f"and {sum(len(set(labels)) > 1 for labels in repeated)} of those groups",
        f"- {sum(row['text'] in labels_of for row in test)} test texts also occur",
        f"- {sum(html.unescape(row['text']) != row['text'] for row in train)} training texts hold",
        f"{share(hashtag, train):.1%} of training tweets have a hashtag",
        f"hashtag against {share(hashtag, test):.1%}",
        f"{share(reply, train):.1%} start with `@USER` against {share(reply, test):.1%}",
        f"{share(topic, train):.0%} of training tweets contain",
        " ".join(OLID_PAPER.bibtex.split()),
    ]:
        assert fact in card
