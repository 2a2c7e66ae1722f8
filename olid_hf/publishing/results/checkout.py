"""Which of a checkout's files are generated from its records, and writing them."""

import re
from pathlib import Path

from olid_hf.evaluation.comparisons import read_comparisons
from olid_hf.evaluation.figures import save_confusion_grid
from olid_hf.evaluation.saved_records import read_audits, read_peer, read_records
from olid_hf.publishing.cards.card import card_text
from olid_hf.publishing.cards.usage import BUILT_IN_USE, RECIPE_USE
from olid_hf.publishing.markdown import write_page
from olid_hf.publishing.results.headline import headline
from olid_hf.publishing.results.page import results_page
from olid_hf.publishing.results.picture import CONFUSION_PICTURE, confusion_grid

# TF-IDF and the teachers' vote are scored, but make no checkpoint.
_USE = {"default": BUILT_IN_USE, "tfidf": "", "teacher": ""}
_TITLES = {"default": "olid-hf default model"}
_HEADLINE = re.compile(r"(?<=<!-- results -->).*?(?=<!-- /?results -->)", re.DOTALL)


def write_results(root: Path) -> None:
    """Write docs/results.md and its picture, every card, and the README's headline table."""
    if grid := confusion_grid(read_records(root)):
        save_confusion_grid(grid, root / "docs" / CONFUSION_PICTURE)
    for path, text in generated_pages(root).items():
        write_page(path, text)


def generated_pages(root: Path) -> dict[Path, str]:
    records, audits, peer = read_records(root), read_audits(root), read_peer(root)
    page = results_page(records, audits, read_comparisons(root), peer)
    pages = {root / "docs" / "results.md": page}

    folders = [(name, root / "model_cards" / name) for name in records]
    if "default" in records and (built_in := root / "olid_hf" / "default_model").is_dir():
        folders.append(("default", built_in))
    for name, folder in folders:
        use = _USE.get(name, RECIPE_USE)
        title = _TITLES.get(name, name)
        pages[folder / "README.md"] = card_text(title, records[name], use, audits.get(name), folder)

    readme = root / "README.md"
    if readme.exists() and _HEADLINE.search(text := readme.read_text(encoding="utf-8")):
        figures = f"\n{headline(records, audits, peer)}\n"
        pages[readme] = _HEADLINE.sub(lambda _: figures, text, count=1)
    return pages
