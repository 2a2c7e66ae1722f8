"""Writes the page's two downloads: the whole labelled file, and the corrections alone."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from olid_hf.inference.policy import Policy
from olid_hf.server.page.corrections import LABEL, REVIEWED_PREFIX, Correction
from olid_hf.server.page.queue import Queue
from olid_hf.server.page.uploads import Upload, result_columns
from olid_hf.tables.headers import names_any
from olid_hf.tables.labelling import Labelled, Labelling
from olid_hf.tables.output import PREFIX, AddedColumns, format_of, save
from olid_hf.tables.reading import format_of_name, read_rows
from olid_hf.tables.source import unpacked_name
from olid_hf.tables.stream import RowStream
from olid_hf.tables.writing import text_file, write_jsonl


def save_labelled(
    queue: Queue, policy: Policy, corrections: Mapping[int, Correction], folder: Path
) -> Path:
    """Write the file as `predict` would. Corrections get columns, and decide their actions."""
    upload, categories = queue.upload, queue.classifier.categories
    path = folder / f"{_stem(upload)}-labelled{_suffix(upload)}"
    stale, unreadable = _stale_columns(queue), queue.in_file.unreadable
    added = _free_names(upload, stale, [LABEL, *categories]) if corrections or unreadable else {}
    verdicts = queue.verdicts(policy, corrections)

    posts = []
    for index, post in enumerate(upload.posts):
        cells = corrections[index].cells(categories) if index in corrections else {}
        if post.key in unreadable and not cells.get(LABEL):
            cells = {key: post.fields.get(column) for key, column in added.items()}
        fields = {key: value for key, value in post.fields.items() if key not in stale}
        fields |= {column: cells.get(key) for key, column in added.items()}
        action, rule = verdicts[index]
        prediction = replace(queue.prediction(index), action=action, rule=rule)
        posts.append(Labelled(post.line, fields, post.text or "", prediction, None))

    kept = [column for column in upload.rows.columns if column not in stale]
    rows = replace(upload.rows, columns=[*kept, *added.values()])
    if rows.arrow and (stale or added):
        rows = _parquet_with(rows, kept, posts, folder / "own-columns.parquet")
    labelling = Labelling(queue.classifier, rows, upload.text_column)
    save(labelling, [posts], path, format_of(path), escape_formulas=True)
    return path


def save_corrections(queue: Queue, corrections: Mapping[int, Correction], folder: Path) -> Path:
    """Write the corrected posts as JSON, which needs no escaping of formulas in their text."""
    upload = queue.upload
    records = [
        {"id": index + 1 if post.id is None else post.id, "text": post.text or ""}
        | own.cells(queue.classifier.categories)
        for index, post in enumerate(upload.posts)
        if (own := corrections.get(index)) and own.label
    ]
    path = folder / f"{_stem(upload)}-corrections.jsonl"
    with text_file(path) as stream:
        write_jsonl([records], stream)
    return path


def _stem(upload: Upload) -> str:
    return unpacked_name(Path(upload.name)).stem.removesuffix("-labelled")


def _suffix(upload: Upload) -> str:
    name = unpacked_name(Path(upload.name))
    if format_of_name(name) in (None, "lines"):
        return ".jsonl" if upload.rows.ragged else ".csv"
    is_misnamed = name.suffix.lower() == ".json" and upload.rows.format == "jsonl"
    return ".jsonl" if is_misnamed else name.suffix


def _stale_columns(queue: Queue) -> set[str]:
    """The columns that the page or `predict` added to this file, which are written anew."""
    upload = queue.upload
    bare = Labelling(queue.classifier, replace(upload.rows, columns=[]), upload.text_column)
    ours = {name for flat in (True, False) for name in AddedColumns(bare, flat).names}
    results = (x for x in result_columns(upload.rows) if re.sub(f"^({PREFIX})+", "", x) in ours)
    return {*queue.in_file.columns, *results}


def _free_names(upload: Upload, stale: set[str], names: list[str]) -> dict[str, str]:
    """A column for each name. If the file uses any of the names, all get a prefix."""
    taken = {key for post in upload.posts for key in post.fields} - stale
    prefix = ""
    while names_any(taken, [prefix + name for name in names]):
        prefix += REVIEWED_PREFIX
    return {name: prefix + name for name in names}


def _parquet_with(rows: RowStream, kept: list[str], posts: list[Labelled], path: Path) -> RowStream:
    """A copy with the moderator's columns after those `kept`, which stay in Arrow's own types."""
    import pyarrow.parquet

    assert rows.arrow
    table = pyarrow.Table.from_batches(rows.arrow.batches(), rows.arrow.schema).select(kept)
    by_line: dict[int, dict[str, Any]] = {post.line: post.fields for post in posts}
    for column in rows.columns[len(kept) :]:
        values = [by_line.get(line, {}).get(column) for line in range(1, len(table) + 1)]
        table = table.append_column(column, pyarrow.array(values))
    pyarrow.parquet.write_table(table, path)
    return read_rows(path)
