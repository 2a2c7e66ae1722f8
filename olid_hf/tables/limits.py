"""How much of a file may be held in memory at once."""

from olid_hf.errors import OlidError

# For one row of any text file, and for a JSON document, which is read whole.
MOST_CHARACTERS = 100_000_000
# A value may take one character in a file, and a hundred bytes in memory.
MOST_VALUES_IN_A_ROW = 1_000_000
MOST_VALUES_IN_A_DOCUMENT = 10_000_000
MOST_COLUMNS = 16_384
MOST_WORKBOOK_BYTES = 250_000_000
# Real text compresses about five to one. Up to `HARMLESS_BYTES`, any ratio is allowed.
MOST_COMPRESSION = 100
HARMLESS_BYTES = 10_000_000
# A batch, a sample or a queue of rows is full once it holds about this many characters.
MOST_SIZE_GATHERED = 2_000_000


def check_compression(name: str, packed: int, unpacked: int, leeway: int = 1) -> None:
    """Refuse a small archive that unpacks to a huge one."""
    harmless, ratio = HARMLESS_BYTES * leeway, MOST_COMPRESSION * leeway
    if unpacked > harmless and unpacked > ratio * packed:
        raise OlidError(
            f"{name} unpacks to over {harmless // 10**6} MB and over {ratio:,} times its own "
            "size, which real posts do not. If you trust it, save it as a plain .csv or .jsonl."
        )


def check_repeats(name: str, packed: int, expanded: int) -> None:
    """The same check, but looser, for Parquet and workbooks, which store a repeated value once."""
    check_compression(name, packed, expanded, leeway=10)
