"""Readers of calm prose, which nobody rated. Each row is one document."""

import html
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import cycle, groupby
from pathlib import Path
from xml.etree import ElementTree

from olid_hf.data.readers import json_lines, table
from olid_hf.data.rows import Row

# A book or a run of articles is cut into documents of about these lengths in words, in turn.
_DOCUMENT_WORDS = (200, 400, 800, 1600)


def stack_exchange(*paths: Path) -> Iterator[Row]:
    files = (zipfile.Path(path, path.stem) if path.suffix == ".zip" else path for path in paths)
    return ({"text": _without_tags(row["content"])} for row in table(*files))


def stack_exchange_dump(path: Path) -> Iterator[Row]:
    return ({"text": _without_tags(row["Body"])} for row in json_lines(path) if row.get("Body"))


def wikinews(*paths: Path) -> Iterator[Row]:
    return ({"text": row["text"]} for row in table(*paths))


def wikitext(*paths: Path) -> Iterator[Row]:
    """Its files have spaces round punctuation, and `<unk>` for rare words."""
    text = "".join(path.read_text("utf-8") for path in paths)
    text = re.sub(r" @(.)@ ", r"\1", re.sub(" ?<unk>", "", text))
    text = re.sub(r" (?=[.,;:!?)]|'s\b)|(?<=\() ", "", text)
    return _documents(line for line in text.split("\n") if not line.startswith(" ="))


def squality(path: Path) -> Iterator[Row]:
    stories = (row["document"] for row in json_lines(path))
    return _documents(part for story in stories for part in re.split(r"\n\s*\n", story))


def support_english(path: Path, agent: str = "source", customer: str = "target") -> Iterator[Row]:
    """The agent wrote English and the customer German, and each turn has its translation."""
    side = {"agent": agent, "customer": customer}
    for turns in json.loads(path.read_bytes()).values():
        yield {"text": "\n".join(turn[side[turn["speaker"]]] for turn in turns)}


def support_german(path: Path) -> Iterator[Row]:
    return support_english(path, agent="target", customer="source")


def wikipedia_articles(path: Path) -> Iterator[Row]:
    rows = table(zipfile.Path(path, f"{path.stem}.csv"))
    sentences = (line for row in rows for line in row["SECTION_TEXT"].split("\n"))
    return _documents((re.sub(r"==+[^=]*==+", " ", line) for line in sentences), " ")


def eltec(*paths: Path) -> Iterator[Row]:
    found = (p for path in paths for p in ElementTree.parse(path).iterfind(".//{*}body//{*}p"))
    return _documents("".join(paragraph.itertext()) for paragraph in found)


def ntrex(sentences: Path, document_ids: Path) -> Iterator[Row]:
    columns = (path.read_text("utf-8").strip().split("\n") for path in (document_ids, sentences))
    for _, lines in groupby(zip(*columns, strict=True), lambda line: line[0]):
        yield {"text": "\n".join(sentence for _, sentence in lines)}


def _without_tags(markup: str) -> str:
    return html.unescape(re.sub(r"<[^<>]*>", "", markup)).strip()


def _documents(parts: Iterable[str], separator: str = "\n") -> Iterator[Row]:
    """Join paragraphs or sentences into documents. An unfinished last one is dropped."""
    targets = cycle(_DOCUMENT_WORDS)
    missing, gathered = next(targets), []
    for words in filter(None, map(str.split, parts)):
        gathered.append(" ".join(words))
        missing -= len(words)
        if missing <= 0:
            yield {"text": separator.join(gathered)}
            missing, gathered = next(targets), []
