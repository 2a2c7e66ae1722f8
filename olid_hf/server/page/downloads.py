"""What a moderator takes away: the labelled file, and the corrections alone."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from olid_hf.inference.policy import Policy
from olid_hf.server.page.queue import (
    LABEL,
    REVIEWED_PREFIX,
    Correction,
    Queue,
    Upload,
    columns_from_page,
)
from olid_hf.tables.headers import ID_COLUMNS, names_any
from olid_hf.tables.labelling import Labelled, Labelling
from olid_hf.tables.output import AddedColumns, format_of, save
from olid_hf.tables.reading import format_of_name, read_rows
from olid_hf.tables.source import unpacked_name
from olid_hf.tables.stream import RowStream
from olid_hf.tables.values import value_at
from olid_hf.tables.writing import text_file, write_jsonl


def save_labelled(
    queue: Queue, policy: Policy, corrections: Mapping[int, Correction], folder: Path
) -> Path:
    """Write the file as `predict` would. Corrections get columns, and decide their actions."""
    upload, categories = queue.upload, queue.classifier.categories
    path = folder / f"{_stem(upload)}-labelled{_suffix(upload)}"
    stale = _stale_columns(queue)
    added = _free_names(upload, stale, [LABEL, *categories]) if corrections else {}
    verdicts = queue.verdicts(policy, corrections)

    posts = []
    for index, post in enumerate(upload.posts):
        cells = corrections[index].cells(categories) if index in corrections else {}
        fields = {key: value for key, value in post.fields.items() if key not in stale}
        fields |= {column: cells.get(key) for key, column in added.items()}
        action, rule = verdicts[index]
        prediction = replace(queue.prediction(index), action=action, rule=rule)
        posts.append(Labelled(post.line, fields, post.text, prediction, None))

    kept = [column for column in upload.rows.columns if column not in stale]
    rows = replace(upload.rows, columns=[*kept, *added.values()])
    if rows.arrow and (stale or added):
        rows = _parquet_with(rows, kept, posts, folder / "own-columns.parquet")
    labelling = Labelling(queue.classifier, rows, upload.text_column)
    save(labelling, [posts], path, format_of(path), escape_formulas=True)
    return path


def save_corrections(queue: Queue, corrections: Mapping[int, Correction], folder: Path) -> Path:
    """Write the judged posts as JSON, which alters none. A post without an id gets its number."""
    upload, id_column = queue.upload, _id_column(queue.upload)
    records = [
        {
            "id": value_at(upload.posts[index].fields, id_column) if id_column else index + 1,
            "text": upload.posts[index].text,
        }
        | own.cells(queue.classifier.categories)
        for index, own in sorted(corrections.items())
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
    return (
        ".jsonl" if (name.suffix.lower(), upload.rows.format) == (".json", "jsonl") else name.suffix
    )


def _id_column(upload: Upload) -> str | None:
    """A nested post's id is the one beside it, if there is one."""
    holder = upload.text_column.rpartition(".")[0]
    beside = value_at(upload.posts[0].fields, holder) if holder and upload.posts else None
    if isinstance(beside, dict) and (found := [x for x in ID_COLUMNS if x in beside]):
        return f"{holder}.{found[0]}"
    return upload.rows.find_column(*ID_COLUMNS)


def _stale_columns(queue: Queue) -> set[str]:
    """What the page added to this file last time. It is written anew, and not a second time."""
    upload = queue.upload
    bare = Labelling(queue.classifier, replace(upload.rows, columns=[]), upload.text_column)
    ours = {LABEL, *queue.classifier.categories}
    ours.update(*(AddedColumns(bare, flat).names for flat in (True, False)))
    prefixes = re.compile(f"^({REVIEWED_PREFIX}|predicted_)+")
    return {name for name in columns_from_page(upload) if prefixes.sub("", name) in ours}


def _free_names(upload: Upload, stale: set[str], names: list[str]) -> dict[str, str]:
    """All get a prefix if the file uses any of them."""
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
