"""OffensEval 2020 (Zampieri et al., 2020): OLID's level A in four more languages."""

from collections.abc import Iterator
from pathlib import Path

from olid_hf.corpora.entry import Entry, Row

_DEEP_OFFENSE = ("TharinduDR/DeepOffense", "838fd09a8898f053fe4e69582c39aaad85a0dfac")
_MUDES = ("TharinduDR/MUDES", "433ef72648dc852b430efbab062d20154ad0cda8")
_TURKISH_TEST = (
    "Nickisdope/11785_Baseline_Implementation",
    "284e7696fa58705f3dce6020049b731d2ac8d04e",
)


def _read(texts: Path, labels: Path | None = None) -> Iterator[Row]:
    """Most test sets keep their labels in a second file."""
    by_id = dict(_table(labels, ",")) if labels else {}
    for post_id, text, *label in _table(texts, "\t"):
        if post_id != "id":  # Some of the files have a header.
            yield {"id": post_id, "text": text, "subtask_a": label[0] if label else by_id[post_id]}


def _table(path: Path, delimiter: str) -> list[list[str]]:
    # These files have no quoting, and a post may hold what `splitlines` would break at.
    lines = path.read_bytes().decode().split("\n")
    return [line.removesuffix("\r").split(delimiter) for line in lines if line]


def _entry(
    name: str, language: str, authors: str, test_source: tuple[str, str], **splits: dict[str, str]
) -> Entry:
    return Entry(
        name,
        f"OffensEval 2020, {name.title()}",
        f"{authors}, for OffensEval 2020",
        "CC BY 4.0" + "; its own card says CC BY 2.0" * (name == "turkish"),
        *_DEEP_OFFENSE,
        splits=splits,
        read=_read,
        labels=("NOT", "OFF"),
        language=language,
        mirror=True,
        kept_elsewhere={"test": test_source},
    )


ENTRIES = (
    _entry(
        "arabic",
        "ar",
        "Mubarak et al.",
        _MUDES,
        train={
            "examples/arabic/data/offenseval-ar-training-v1.tsv": "b7f4151d0573534696f8e2a568c016e78366992d9d20a6b5219dba467ca55dfd",
        },
        validation={
            "examples/arabic/data/offenseval-ar-dev-v1.tsv": "c36869c56178dda557e00a411edf7e8e36259504c71768f32be6f966699182b8",
        },
        test={
            "examples/arabic/data/offenseval-ar-test-v1.tsv": "7111d80e3c0b2b54110de0388720652e2ccb3ecfcc45621c8d75fce6d49d0c8b",
            "examples/arabic/data/offenseval-ar-labela-v1.csv": "a6bdef49799f4578343cf081ce324cb27a6c4aaa98e5dc0f3c73421be416b278",
        },
    ),
    _entry(
        "danish",
        "da",
        "Sigurbergsson and Derczynski",
        _MUDES,
        train={
            "examples/danish/data/offenseval-da-training-v1.tsv": "9eb081c3d86d6da78ff18bf9583f317a80cca0fec5a01045e949385504345514",
        },
        test={
            "examples/danish/data/offenseval-da-test-v1.tsv": "407a78f145d74fe6a2f80986b2a67f5247667393bdb4a46b85d20eb46e3299f9",
        },
    ),
    _entry(
        "greek",
        "el",
        "Pitenis et al.",
        _MUDES,
        train={
            "examples/greek/data/offenseval-greek-training-v1.tsv": "3a6fb2951ccd2700d686225a9fac4f1a10b6d86905c3d885ae5443ffaa6777e6",
        },
        test={
            "examples/greek/data/offenseval-gr-test-v1.tsv": "b69b3f98feb0fbde0f8070462f2eab96db5a435959c9b83c1c3526dd8d82e1b8",
            "examples/greek/data/offenseval-gr-labela-v1.csv": "78ccbe32fae6938200c61a62df1abd8aa3b438e5e53b3f7ea63dbc83b89e238b",
        },
    ),
    _entry(
        "turkish",
        "tr",
        "Çöltekin",
        _TURKISH_TEST,
        train={
            "examples/turkish/data/offenseval-tr-training-v1.tsv": "8509c01c4bf387d9e387c4637829585431cc045adaf7d0413c0022bf2bcd4baa",
        },
        test={
            "offenseval-tr-testset-v1.tsv": "43d96cc7764d9a6c81206091bc625a3026c9fce21688866ec13127231615689f",
            "offenseval-tr-labela-v1.tsv": "ae9b0837e948c3d9c3a147d2a415989a4940a7756d5821b3289276574941c9e3",
        },
    ),
)
LANGUAGES = {entry.language: entry.name.title() for entry in ENTRIES} | {"en": "English"}
