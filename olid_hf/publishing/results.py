"""Everything in a checkout that is generated from its records."""

import re
from pathlib import Path

from olid_hf.evaluation.committed import Records, read_audits, read_peer, read_records
from olid_hf.evaluation.comparisons import read_comparisons
from olid_hf.evaluation.figures import Panel, save_confusion_grid
from olid_hf.publishing.cards import BUILT_IN_USE, RECIPE_USE, Card, pictures_in, write_page
from olid_hf.publishing.headline import headline
from olid_hf.publishing.results_page import CONFUSION_PICTURE, PICTURED, results_page

# TF-IDF and the teachers' vote are scored, but make no checkpoint.
_USE = {"default": BUILT_IN_USE, "tfidf": "", "teacher": ""}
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
        card = Card(name, records[name], use, audits.get(name), pictures_in(folder))
        pages[folder / "README.md"] = card.text()

    readme = root / "README.md"
    if readme.exists() and _HEADLINE.search(text := readme.read_text(encoding="utf-8")):
        pages[readme] = _HEADLINE.sub(lambda _: f"\n{headline(records, peer)}\n", text, count=1)
    return pages


def confusion_grid(records: Records) -> list[list[Panel | None]]:
    def panel(name: str, level: str) -> Panel | None:
        test = records.get(name, {}).get(level, {}).get("test")
        return (f"{name}, {level.upper()}", test["labels"], test["confusion"]) if test else None

    grid = [[panel(name, level) for level, name in row.items()] for row in PICTURED]
    return [row for row in grid if any(row)]
